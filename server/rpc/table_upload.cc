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

}  // namespace markval
