#include "server/formats/number_table.h"

#include <utility>

namespace markval {
namespace {

enum : uint8_t { kState, kAction, kGroup };

}  // namespace

// Short names such as `a` and `s` are left free for features.
NumberTable::NumberTable()
    : table_({Column{{"state"}, false}, Column{{"action"}, false},
              Column{{"group", "block", "cluster", "partition"}, false}},
             [this] { return ReadRow(); }) {}

absl::Status NumberTable::ReadRow() {
  if (table_.Has(kGroup) == !table_.others().empty() ||
      (table_.Has(kAction) && !table_.Has(kState))) {
    return Error(kBadFile,
                 "the header must be state[,action] and then either group or columns of numbers");
  }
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
  for (int32_t column = 0; column < std::ssize(table_.others()); ++column) {
    ASSIGN_OR_RETURN(const double number, table_.NumberAt(table_.others()[column]));
    if (number == 0) continue;
    rows.column.push_back(column);
    rows.value.push_back(number);
  }
  rows.begin.push_back(rows.column.size());
  return absl::OkStatus();
}

absl::StatusOr<FeatureTable> NumberTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  numbers_.columns = groups_.size() + static_cast<int32_t>(table_.others().size());
  if (table_.Has(kGroup)) {
    const std::vector<int32_t> number = groups_.SortIfIntegers();
    for (int32_t& group : numbers_.rows.column) group = number[group];
  }
  if (table_.Has(kState)) numbers_.spaces = std::make_shared<Spaces>(std::move(spaces_));
  return std::move(numbers_);
}

}  // namespace markval
