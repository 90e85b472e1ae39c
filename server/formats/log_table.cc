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

// An observation takes the place of the next state.
std::vector<Column> Columns(const Spaces& spaces, bool observed) {
  std::vector<Column> all = {columns::State(),
                             columns::Action(),
                             columns::Reward(),
                             columns::NextState(),
                             columns::Terminated(),
                             Column{{"truncated", "timeout"}, false},
                             columns::Probability(false),
                             Column{{"episode", "episode_id"}, false}};
  all[kState].point = all[kNextState].point = spaces.box.dimension() > 0;
  if (!observed) return all;
  all[kState] = {{}, false};
  all[kReward].required = false;
  all[kNextState] = {{"observation", "obs", "o", "z"}};
  return all;
}

}  // namespace

LogTable::LogTable(Spaces& spaces, const Labels* observations,
                   std::function<absl::Status(const Batch&)> on_batch)
    : spaces_(spaces),
      observations_(observations),
      on_batch_(std::move(on_batch)),
      table_(Columns(spaces, observations != nullptr), [this] { return ReadRow(); }),
      new_states_(spaces.states.size() == 0 && spaces.box.dimension() == 0),
      new_actions_(spaces.actions.size() == 0) {}

absl::Status LogTable::ReadRow() {
  Rows& rows = *rows_;
  const size_t i = size_;
  rows.line[i] = table_.line();
  ASSIGN_OR_RETURN(rows.action[i], observations_ != nullptr
                                       ? table_.KnownLabel(kAction, spaces_.actions)
                                       : table_.Label(kAction, spaces_.actions));
  if (table_.Has(kReward)) {
    ASSIGN_OR_RETURN(rows.reward[i], table_.Number(kReward));
  }
  ASSIGN_OR_RETURN(rows.terminated[i], table_.Flag(kTerminated));
  ASSIGN_OR_RETURN(rows.truncated[i], table_.Flag(kTruncated));
  RETURN_IF_ERROR(ReadStates());
  // Two episodes under way at once share a lane only by a chance of 1 in 2^30.
  if (table_.Has(kEpisode))
    rows.lane[i] = std::hash<std::string_view>()(table_.Text(kEpisode)) >> 34;
  if (table_.Has(kProbability)) {
    ASSIGN_OR_RETURN(rows.probability[i], table_.Number(kProbability));
  }
  return ++size_ == kBatchRows ? Flush() : absl::OkStatus();
}

absl::Status LogTable::ReadStates() {
  Rows& rows = *rows_;
  if (observations_ != nullptr) {
    ASSIGN_OR_RETURN(rows.next_state[size_], table_.KnownLabel(kNextState, *observations_));
    return absl::OkStatus();
  }
  const bool no_next = rows.terminated[size_] && table_.Text(kNextState).empty();
  if (const size_t dimension = spaces_.box.dimension(); dimension > 0) {
    RETURN_IF_ERROR(table_.Point(kState, dimension, rows.point));
    return table_.Point(no_next ? kState : kNextState, dimension, rows.next_point);
  }
  ASSIGN_OR_RETURN(rows.state[size_], table_.Label(kState, spaces_.states));
  ASSIGN_OR_RETURN(rows.next_state[size_],
                   table_.Label(no_next ? kState : kNextState, spaces_.states));
  return absl::OkStatus();
}

void LogTable::Renumber() {
  const auto renumber = [&](Labels& labels, std::initializer_list<Cells<int32_t>*> columns) {
    const std::vector<int32_t> number = labels.SortIfIntegers();
    for (Cells<int32_t>* column : columns) {
      for (int32_t& index : std::span(*column).first(number.empty() ? 0 : size_))
        index = number[index];
    }
  };
  if (std::exchange(new_states_, false))
    renumber(spaces_.states, {&rows_->state, &rows_->next_state});
  if (std::exchange(new_actions_, false)) renumber(spaces_.actions, {&rows_->action});
}

absl::Status LogTable::Flush() {
  Renumber();
  Rows& rows = *rows_;
  const size_t size = std::exchange(size_, 0);
  const size_t dimension = spaces_.box.dimension();
  absl::Status status = on_batch_({
      .state = {{rows.state.data(), dimension == 0 ? size : 0}, rows.point, dimension},
      .action = {rows.action.data(), size},
      .reward = {rows.reward.data(), table_.Has(kReward) ? size : 0},
      .next_state = {{rows.next_state.data(), dimension == 0 ? size : 0},
                     rows.next_point,
                     dimension},
      .terminated = {rows.terminated.data(), size},
      .truncated = {rows.truncated.data(), size},
      .lane = {rows.lane.data(), table_.Has(kEpisode) ? size : 0},
      .probability = {rows.probability.data(), table_.Has(kProbability) ? size : 0},
      .observation = {rows.next_state.data(), observations_ != nullptr ? size : 0},
  });
  rows.point.clear();
  rows.next_point.clear();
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
