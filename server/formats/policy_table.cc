#include "server/formats/policy_table.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "server/formats/cells.h"
#include "server/formats/columns.h"

namespace markval {
namespace {

enum : uint8_t { kState, kAction, kProbability, kStage };

// As pandas names a second column `action`.
bool IsAnotherAction(const std::string& header) {
  const std::string name = Folded(header);
  return name.starts_with("action") &&
         name.find_first_not_of(".0123456789", 6) == std::string::npos && name.size() > 6;
}

}  // namespace

PolicyTable::PolicyTable(const ReadOptions& options)
    : table_({{columns::State(), columns::Action(true), columns::Probability(false),
               Column{{"stage", "step", "period", "time", "t"}, false}},
              [this](const TableStart& start) -> absl::Status {
                ASSIGN_OR_RETURN(Header header, table_.Match(start));
                if (std::ranges::any_of(header.others(), [&](int position) {
                      return IsAnotherAction(header.name(position));
                    }))
                  return StagesError();
                table_.SetHeader(std::move(header), start);
                return absl::OkStatus();
              },
              [this] { return ReadRow(); }},
             options) {}

absl::Status PolicyTable::ReadRow() {
  if (table_.Blank(kAction)) return absl::OkStatus();
  Policy::Entry entry{.probability = 1};
  ASSIGN_OR_RETURN(entry.state, table_.Label(kState, spaces_.states));
  ASSIGN_OR_RETURN(entry.action, table_.Label(kAction, spaces_.actions));
  if (table_.Has(kProbability)) {
    ASSIGN_OR_RETURN(entry.probability, table_.Chance(kProbability));
  }
  if (table_.Has(kStage)) {
    const int32_t stage = stage_.emplace_back(stages_.Intern(table_.Text(kStage)));
    stage_of_.resize(spaces_.states.size(), stage);
    staged_ |= stage_of_[entry.state] != stage;
  }
  entries_.push_back(entry);
  lines_.push_back(table_.line());
  return absl::OkStatus();
}

absl::Status PolicyTable::NumberStages() {
  if (!staged_) stage_.clear();
  std::vector<int64_t> numbers(staged_ ? stages_.size() : 0);
  for (int32_t i = 0; i < std::ssize(numbers); ++i) {
    if (absl::SimpleAtoi(std::string(LabelOf(stages_[i])), &numbers[i]) && numbers[i] >= 0 &&
        numbers[i] <= INT32_MAX)
      continue;
    return Error(kBadFile,
                 "the policy has the stage {}; stages must be 0, 1, 2, ... or 1, 2, 3, ...",
                 Quote(stages_[i]));
  }
  const int64_t first = std::ranges::count(numbers, 0) > 0 ? 0 : 1;
  for (int32_t& stage : stage_) stage = static_cast<int32_t>(numbers[stage] - first);
  return absl::OkStatus();
}

absl::StatusOr<Policy> PolicyTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  const auto spaces = std::make_shared<Spaces>(std::move(spaces_));
  RETURN_IF_ERROR(NumberStages());
  auto policy = MakePolicy(std::move(entries_), stage_, spaces);
  const ReadOptions& options = table_.options();
  if (!options.exact_labels && !(options.for_a_model && policy.ok()))
    RETURN_IF_ERROR(CheckNoLookAlikes(*spaces));
  if (const auto row = RowOf(policy.status()))
    return Prefixed(fmt::format("line {}", lines_[*row]), policy.status());
  return policy;
}

}  // namespace markval
