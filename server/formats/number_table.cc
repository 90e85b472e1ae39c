#include "server/formats/number_table.h"

#include <utility>

#include "server/formats/cells.h"

namespace markval {
namespace {

enum : uint8_t { kState, kAction, kGroup };

}  // namespace

// Short names such as `a` and `s` are left free for features. Labels are taken as written, since
// they are then matched to a model's or a log's.
NumberTable::NumberTable()
    : table_({{Column{{"state", "idstate"}, false}, Column{{"action", "idaction"}, false},
               Column{{"group", "block", "cluster", "partition"}, false}},
              [this](const TableStart& start) { return Start(start); },
              [this] { return ReadRow(); }},
             {.exact_labels = true}) {}

absl::Status NumberTable::Start(const TableStart& start) {
  // A numbered column, such as the one axis `state_0`, holds numbers here.
  std::set<int> numbered;
  for (int position = 0; position < std::ssize(start.names); ++position) {
    const std::string name = Folded(start.names[position]);
    if (name.find('0') != std::string::npos && !name.starts_with("unnamed:"))
      numbered.insert(position);
  }
  ASSIGN_OR_RETURN(Header header, table_.Match(start, numbered));
  numbered.insert(header.others().begin(), header.others().end());
  positions_.assign(numbered.begin(), numbered.end());
  if (header.Has(kGroup) == !positions_.empty() || (header.Has(kAction) && !header.Has(kState))) {
    return Error(kBadFile,
                 "the header must be state[,action] and then either group or columns of numbers");
  }
  for (const int position : positions_) numbers_.names.push_back(start.names[position]);
  table_.SetHeader(std::move(header), start, positions_);
  return absl::OkStatus();
}

absl::Status NumberTable::ReadRow() {
  if (table_.Has(kState)) {
    ASSIGN_OR_RETURN(numbers_.state.emplace_back(), table_.Label(kState, spaces_.states));
  }
  if (table_.Has(kAction)) {
    ASSIGN_OR_RETURN(numbers_.action.emplace_back(), table_.Label(kAction, spaces_.actions));
  }
  SparseRows& rows = numbers_.rows;
  if (table_.Has(kGroup)) {
    ASSIGN_OR_RETURN(rows.column.emplace_back(), table_.Label(kGroup, groups_));
    rows.value.push_back(1);
  }
  for (int32_t column = 0; column < std::ssize(positions_); ++column) {
    ASSIGN_OR_RETURN(const double number, table_.NumberAt(positions_[column]));
    if (number == 0) continue;
    rows.column.push_back(column);
    rows.value.push_back(number);
  }
  rows.begin.push_back(rows.column.size());
  return absl::OkStatus();
}

absl::StatusOr<features::FeatureTable> NumberTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  numbers_.columns = groups_.size() + static_cast<int32_t>(positions_.size());
  if (table_.Has(kGroup)) {
    const std::vector<int32_t> number = groups_.SortIfIntegers();
    for (int32_t& group : numbers_.rows.column) group = number[group];
  }
  if (table_.Has(kState)) numbers_.spaces = std::make_shared<Spaces>(std::move(spaces_));
  return std::move(numbers_);
}

}  // namespace markval
