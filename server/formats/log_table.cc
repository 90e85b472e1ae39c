#include "server/formats/log_table.h"

#include <utility>

#include "server/formats/columns.h"

namespace markval {
namespace {

enum : uint8_t {
  kState,
  kAction,
  kReward,
  kNextState,
  kTerminated,
  kTruncated,
  kProbability,
  kEpisode
};

}  // namespace

LogTable::LogTable(Spaces& spaces, std::function<absl::Status(const Batch&)> on_batch)
    : spaces_(spaces),
      on_batch_(std::move(on_batch)),
      table_({columns::State(), columns::Action(), columns::Reward(), columns::NextState(),
              columns::Terminated(), Column{{"truncated", "timeout"}, false},
              columns::Probability(false), Column{{"episode", "episode_id"}, false}},
             [this] { return ReadRow(); }) {}

absl::Status LogTable::ReadRow() {
  Rows& rows = *rows_;
  const size_t i = size_;
  rows.line[i] = table_.line();
  ASSIGN_OR_RETURN(rows.state[i], table_.Label(kState, spaces_.states));
  ASSIGN_OR_RETURN(rows.action[i], table_.Label(kAction, spaces_.actions));
  ASSIGN_OR_RETURN(rows.reward[i], table_.Number(kReward));
  ASSIGN_OR_RETURN(rows.terminated[i], table_.Flag(kTerminated));
  ASSIGN_OR_RETURN(rows.truncated[i], table_.Flag(kTruncated));
  if (rows.terminated[i] && table_.Text(kNextState).empty()) {
    rows.next_state[i] = rows.state[i];
  } else {
    ASSIGN_OR_RETURN(rows.next_state[i], table_.Label(kNextState, spaces_.states));
  }
  if (table_.Has(kProbability)) {
    ASSIGN_OR_RETURN(rows.probability[i], table_.Number(kProbability));
  }
  return ++size_ == kBatchRows ? Flush() : absl::OkStatus();
}

absl::Status LogTable::Flush() {
  const Rows& rows = *rows_;
  const size_t size = std::exchange(size_, 0);
  absl::Status status = on_batch_({
      .state = {rows.state.data(), size},
      .action = {rows.action.data(), size},
      .reward = {rows.reward.data(), size},
      .next_state = {rows.next_state.data(), size},
      .terminated = {rows.terminated.data(), size},
      .truncated = {rows.truncated.data(), size},
      .probability = {rows.probability.data(), table_.Has(kProbability) ? size : 0},
  });
  if (const auto row = RowOf(status)) {
    return Prefixed(fmt::format("line {}", rows.line[*row]), status);
  }
  return status;
}

absl::StatusOr<std::vector<std::string>> LogTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  RETURN_IF_ERROR(Flush());
  std::vector<std::string> notes;
  if (!table_.Has(kTerminated)) {
    notes.emplace_back("there is no terminated column, so no transition ends its episode");
  }
  if (!table_.ignored().empty()) notes.push_back("ignored columns: " + table_.ignored());
  return notes;
}

}  // namespace markval
