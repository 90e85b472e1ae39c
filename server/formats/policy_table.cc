#include "server/formats/policy_table.h"

#include <utility>

#include "server/formats/columns.h"

namespace markval {
namespace {

enum : uint8_t { kState, kAction, kProbability };

}  // namespace

PolicyTable::PolicyTable(const ReadOptions& options)
    : table_(
          {columns::State(), columns::Action(), columns::Probability(false)},
          [this] { return ReadRow(); }, options) {}

absl::Status PolicyTable::ReadRow() {
  if (table_.Text(kAction).empty()) return absl::OkStatus();
  Policy::Entry entry{.probability = 1};
  ASSIGN_OR_RETURN(entry.state, table_.Label(kState, spaces_.states));
  ASSIGN_OR_RETURN(entry.action, table_.Label(kAction, spaces_.actions));
  if (table_.Has(kProbability)) {
    ASSIGN_OR_RETURN(entry.probability, table_.Chance(kProbability));
  }
  entries_.push_back(entry);
  lines_.push_back(table_.line());
  return absl::OkStatus();
}

absl::StatusOr<Policy> PolicyTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  auto policy = MakePolicy(std::move(entries_), std::make_shared<Spaces>(std::move(spaces_)));
  if (const auto row = RowOf(policy.status())) {
    return Prefixed(fmt::format("line {}", lines_[*row]), policy.status());
  }
  return policy;
}

}  // namespace markval
