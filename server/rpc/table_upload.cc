#include "server/rpc/table_upload.h"

#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/rpc/columns.h"

namespace markval {

absl::Status TableUpload::Add(const v1::NumberTable& chunk) {
  if (chunk.columns() != 0) table_.columns = chunk.columns();
  Append(entries_, ViewOf(chunk.entries()));
  Append(table_.rows.column, ViewOf(chunk.column()));
  Append(table_.rows.value, ViewOf(chunk.value()));
  const size_t longest =
      std::max({entries_.size(), table_.rows.column.size(), table_.rows.value.size()});
  if (longest > kMaxEntries)
    return Error(kOverLimit, "{} has more than {} entries", name_, kMaxEntries);
  RETURN_IF_ERROR(ReserveMemory(name_, 36.0 * static_cast<double>(longest)));
  if (chunk.file().empty() && !chunk.has_frame()) return absl::OkStatus();
  if (!file_) file_.emplace();
  absl::Status status = file_->Feed(chunk.file());
  if (status.ok()) status = file_->Feed(Decode(chunk.frame()));
  return status.ok() ? status : Prefixed(name_, status);
}

absl::StatusOr<features::FeatureTable> TableUpload::FromColumns() {
  SparseRows& rows = table_.rows;
  const int32_t columns = table_.columns;
  if (file_) return Error(kBadOption, "it must come either as a file or as columns");
  if (columns < 1 || columns > kMaxStates)
    return Error(kBadOption, "columns is {}; it must be from 1 to {}", columns, kMaxStates);
  if (entries_.empty() && rows.column.empty()) {
    entries_.assign(rows.value.size() / columns, columns);
    for (size_t e = 0; e < rows.value.size(); ++e)
      rows.column.push_back(static_cast<int32_t>(e % columns));
  }
  int64_t total = 0;
  for (const int32_t entries : entries_)
    rows.begin.push_back(total += entries < 0 ? kMaxEntries : entries);
  if (entries_.empty() || total != std::ssize(rows.value) || total != std::ssize(rows.column)) {
    return Error(kBadOption, "its {} values do not make whole rows", rows.value.size());
  }
  for (const int32_t column : rows.column) {
    if (column < 0 || column >= columns)
      return Error(kBadOption, "column is {}; it must be from 0 to {}", column, columns - 1);
  }
  return std::move(table_);
}

absl::StatusOr<std::shared_ptr<const features::FeatureTable>> TableUpload::Finish() && {
  const bool has_columns = table_.columns != 0 || !table_.rows.value.empty() || !entries_.empty();
  if (!has_columns && !file_) return nullptr;
  absl::StatusOr<features::FeatureTable> table =
      has_columns ? FromColumns() : std::move(*file_).Finish();
  if (!table.ok()) return Prefixed(name_, table.status());
  for (int32_t row = 0; row < table->rows.size(); ++row) {
    for (const uint32_t e : table->rows.entries(row)) {
      if (std::abs(table->rows.value[e]) <= kMaxFactor) continue;
      return Error(kBadOption,
                   "{}: row {} has {}; each number must be finite and within 1e30 of zero", name_,
                   row, table->rows.value[e]);
    }
  }
  return std::make_shared<const features::FeatureTable>(*std::move(table));
}

absl::Status NumbersUpload::Add(const v1::Numbers& chunk) {
  constexpr size_t kMostArrays = 100'000;
  const auto [place, is_new] = index_.try_emplace(chunk.name(), held_.size());
  if (is_new) held_.push_back({chunk.name(), {chunk.shape().begin(), chunk.shape().end()}});
  if (held_.size() > kMostArrays)
    return Error(kOverLimit, "there are more than {} arrays", kMostArrays);
  Array<double>& values = held_[place->second].values;
  if (const size_t size = values.size() + chunk.values_size(); size > values.capacity()) {
    RETURN_IF_ERROR(ReserveMemory("the numbers", 16.0 * static_cast<double>(size)));
    values.reserve(is_new ? size : 16 * size);
  }
  Append(values, ViewOf(chunk.values()));
  return absl::OkStatus();
}

absl::Status NumbersUpload::Add(const google::protobuf::RepeatedPtrField<v1::Numbers>& chunks) {
  for (const v1::Numbers& chunk : chunks) RETURN_IF_ERROR(Add(chunk));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<question::Numbers>> NumbersUpload::Arrays() const {
  std::vector<question::Numbers> arrays;
  for (const Held& one : held_) {
    double size = 1;
    for (const int32_t length : one.shape) size *= std::max(length, 0);
    if (size == 0 || size != static_cast<double>(one.values.size()))
      return Error(kBadOption,
                   "the array {} has {} numbers, and its shape needs {}; it must not be empty",
                   Quote(one.name), one.values.size(), size);
    arrays.push_back({one.name, one.shape, one.values});
  }
  return arrays;
}

TransitionColumns NumbersUpload::TakeRewards() && {
  TransitionColumns columns;
  for (Held& one : held_) {
    columns.names.push_back(std::move(one.name));
    columns.rewards.push_back(std::move(one.values));
  }
  if (!held_.empty()) columns.rewards[0].clear();
  return columns;
}

}  // namespace markval
