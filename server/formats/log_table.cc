#include "server/formats/log_table.h"

#include <bit>
#include <span>
#include <utility>

#include "server/core/limits.h"
#include "server/formats/cells.h"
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
std::vector<Column> LogColumns(const Spaces& spaces, bool observed) {
  std::vector<Column> all = {columns::State(),
                             columns::Action(),
                             columns::Reward(),
                             columns::NextState(),
                             columns::Terminated(),
                             Column{{"truncated", "timeout", "timeouts"}, false},
                             columns::Probability(false),
                             Column{{"episode", "episode_id", "trajectory"}, false}};
  all[kState].point = all[kNextState].point = spaces.box.dimension() > 0;
  all[kNextState].required = false;
  if (!observed) return all;
  all[kState] = {{}, false};
  all[kReward].required = false;
  all[kNextState] = {{"observation", "obs", "o", "z"}};
  return all;
}

}  // namespace

LogTable::LogTable(Spaces& spaces, const LogOptions& options,
                   std::function<absl::Status(const Batch&)> on_batch)
    : spaces_(spaces),
      options_(options),
      on_batch_(std::move(on_batch)),
      table_(
          LogColumns(spaces, options.observations != nullptr), [this] { return ReadRow(); },
          options.reading),
      new_states_(spaces.states.size() == 0 && spaces.box.dimension() == 0),
      new_actions_(spaces.actions.size() == 0),
      old_states_(spaces.states.size()),
      old_actions_(spaces.actions.size()) {}

absl::Status LogTable::ReadRow() {
  if (step_.line == 0 && !options_.costs && columns::AreCosts(table_, kReward)) {
    return Error(kNeedsMinimize, "the log has costs, so its session must be made with minimize");
  }
  if (step_.line == 0 && !table_.Has(kNextState) && table_.Ignores("next")) {
    return Error(kBadFile,
                 "the header has no column next_state, but has {}; if one of those is meant, name "
                 "it with --column, and else remove it",
                 table_.ignored());
  }
  step_.line = table_.line();
  // Two episodes under way at once share a lane only by a chance of 1 in 2^31.
  if (table_.Has(kEpisode))
    step_.lane =
        static_cast<int32_t>(std::hash<std::string_view>()(LabelOf(table_.Text(kEpisode))) >> 33);
  if (table_.Has(kState)) RETURN_IF_ERROR(ReadPlace(kState, step_.state));
  if (!table_.Has(kNextState)) {
    RETURN_IF_ERROR(Chain());
  } else {
    RETURN_IF_ERROR(ReadStep());
    const bool nowhere = step_.terminated && table_.Has(kState) && table_.Text(kNextState).empty();
    if (!nowhere) RETURN_IF_ERROR(ReadPlace(kNextState, next_));
    Add(step_, nowhere ? step_.state : next_);
  }
  return size_ + 2 > kBatchRows ? Flush() : absl::OkStatus();
}

absl::Status LogTable::ReadPlace(int column, Place& place) {
  if (options_.observations != nullptr) {
    ASSIGN_OR_RETURN(place.index, table_.KnownLabel(column, *options_.observations));
  } else if (const size_t dimension = spaces_.box.dimension(); dimension > 0) {
    place.point.clear();
    return table_.Point(column, dimension, place.point);
  } else {
    ASSIGN_OR_RETURN(place.index, table_.Label(column, spaces_.states));
  }
  return absl::OkStatus();
}

absl::Status LogTable::ReadStep() {
  ASSIGN_OR_RETURN(step_.action, options_.observations != nullptr
                                     ? table_.KnownLabel(kAction, spaces_.actions)
                                     : table_.Label(kAction, spaces_.actions));
  if (table_.Has(kReward)) {
    ASSIGN_OR_RETURN(step_.reward, table_.Number(kReward));
  }
  ASSIGN_OR_RETURN(step_.terminated, table_.Flag(kTerminated));
  ASSIGN_OR_RETURN(step_.truncated, table_.Flag(kTruncated));
  if (table_.Has(kProbability)) {
    ASSIGN_OR_RETURN(step_.probability, table_.Chance(kProbability));
  }
  return absl::OkStatus();
}

absl::Status LogTable::Chain() {
  // A row with no action only says where its episode stopped.
  const bool last = table_.Text(kAction).empty();
  if (!last) RETURN_IF_ERROR(ReadStep());
  const auto before = waiting_.find(step_.lane);
  if (before != waiting_.end()) {
    if (last && table_.Has(kTerminated) && !table_.Text(kTerminated).empty()) {
      ASSIGN_OR_RETURN(before->second.terminated, table_.Flag(kTerminated));
    }
    before->second.truncated =
        !before->second.terminated && (last || (step_.truncated && !step_.terminated));
    Add(before->second, step_.state);
  }
  if (last || step_.terminated || step_.truncated) {
    if (before != waiting_.end()) waiting_.erase(before);
    if (!last && step_.terminated) Add(step_, step_.state);
    unfinished_ += !last && !step_.terminated ? 1 : 0;
    return absl::OkStatus();
  }
  if (before == waiting_.end() &&
      std::ssize(waiting_) >= 2 * limits().lanes) {  // Most have long since ended.
    std::vector<int64_t> lines;
    for (const auto& [lane, step] : waiting_) lines.push_back(step.line);
    std::ranges::nth_element(lines, lines.begin() + limits().lanes);
    unfinished_ += absl::erase_if(
        waiting_, [&](const auto& entry) { return entry.second.line < lines[limits().lanes]; });
  }
  waiting_[step_.lane] = step_;
  return absl::OkStatus();
}

void LogTable::Add(const Step& step, const Place& next) {
  Columns& rows = *rows_;
  const size_t i = size_++;
  rows.state[i] = step.state.index;
  rows.next_state[i] = next.index;
  if (!next.point.empty()) {
    Append(rows.point, step.state.point);
    Append(rows.next_point, next.point);
  }
  rows.action[i] = step.action;
  rows.lane[i] = step.lane;
  rows.reward[i] = step.reward;
  rows.probability[i] = step.probability;
  rows.terminated[i] = step.terminated;
  rows.truncated[i] = step.truncated;
  rows.line[i] = step.line;
}

void LogTable::Renumber() {
  if (std::exchange(new_states_, false)) {
    const std::vector<int32_t> number = spaces_.states.SortIfIntegers();
    for (size_t i = 0; i < size_; ++i) {
      rows_->state[i] = number[rows_->state[i]];
      rows_->next_state[i] = number[rows_->next_state[i]];
    }
    for (auto& [lane, step] : waiting_) step.state.index = number[step.state.index];
  }
  if (std::exchange(new_actions_, false)) {
    const std::vector<int32_t> number = spaces_.actions.SortIfIntegers();
    for (int32_t& action : std::span(rows_->action).first(size_)) action = number[action];
    for (auto& [lane, step] : waiting_) step.action = number[step.action];
  }
}

absl::Status LogTable::Flush() {
  Renumber();
  Columns& rows = *rows_;
  const size_t size = std::exchange(size_, 0);
  const size_t dimension = spaces_.box.dimension();
  const size_t indices = dimension == 0 ? size : 0;
  tried_.resize(spaces_.states.size());
  entered_.resize(tried_.size());
  for (size_t i = 0; i < indices; ++i) {
    tried_[rows.state[i]] |= uint64_t{1} << rows.action[i] % 64;
    if (!rows.terminated[i] && tried_[rows.next_state[i]] == 0)
      entered_[rows.next_state[i]] = rows.line[i];
  }
  absl::Status status = on_batch_({
      .state = {{rows.state.data(), indices}, rows.point, dimension},
      .action = {rows.action.data(), size},
      .reward = {rows.reward.data(), table_.Has(kReward) ? size : 0},
      .next_state = {{rows.next_state.data(), indices}, rows.next_point, dimension},
      .terminated = {rows.terminated.data(), size},
      .truncated = {rows.truncated.data(), size},
      .lane = {rows.lane.data(), table_.Has(kEpisode) ? size : 0},
      .probability = {rows.probability.data(), table_.Has(kProbability) ? size : 0},
      .observation = {rows.next_state.data(), options_.observations != nullptr ? size : 0},
  });
  rows.point.clear();
  rows.next_point.clear();
  if (const auto row = RowOf(status))
    return Prefixed(fmt::format("line {}", rows.line[*row]), status);
  return status;
}

absl::Status LogTable::Summarise(std::vector<std::string>& notes) const {
  const Labels& states = spaces_.states;
  std::vector<bool> lonely(states.size());
  std::vector<bool> known(states.size());
  int64_t pairs = 0;
  int64_t left = 0;
  for (int32_t s = 0; s < states.size(); ++s) {
    pairs += std::popcount(tried_[s]);
    left += tried_[s] != 0 ? 1 : 0;
    known[s] = tried_[s] != 0 || s < old_states_;
    lonely[s] = !known[s] && entered_[s] != 0;
  }
  if (const auto twins = FindTwins(states, lonely, known))
    return TwinError(entered_[twins->first], states, *twins);
  // One misspelt action would be learned from a row or two, and could then seem the best.
  // Single letters are symbols, whose case matters.
  std::vector<bool> added(spaces_.actions.size());
  for (int32_t a = old_actions_; a < spaces_.actions.size(); ++a)
    added[a] = spaces_.actions[a].size() > 1;
  if (const auto twins = FindTwins(spaces_.actions, added, std::vector<bool>(added.size(), true))) {
    return Error(
        kBadFile,
        "the actions {} and {} look alike; spell them alike, or more differently if they are two",
        Quote(spaces_.actions[twins->first]), Quote(spaces_.actions[twins->second]));
  }
  if (left > 0 && spaces_.actions.size() <= 64) {
    notes.push_back(fmt::format("coverage: {} of the {} pairs of the {} states that are left",
                                pairs, left * spaces_.actions.size(), left));
  }
  if (const auto first = std::ranges::find(lonely, true); first != lonely.end()) {
    notes.push_back(fmt::format("states that are entered and never left: {}, such as {}",
                                std::ranges::count(lonely, true),
                                Quote(states[first - lonely.begin()])));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> LogTable::Finish() && {
  RETURN_IF_ERROR(table_.Finish());
  RETURN_IF_ERROR(Flush());
  std::vector<std::string> notes;
  RETURN_IF_ERROR(Summarise(notes));
  if (!table_.Has(kNextState)) {
    notes.push_back(
        fmt::format("there is no next_state column, so each is the state of its episode's next "
                    "row; rows left out for having none: {}",
                    unfinished_ + waiting_.size()));
  }
  if (!table_.Has(kTerminated))
    notes.emplace_back("there is no terminated column, so no transition ends its episode");
  if (!table_.ignored().empty()) notes.push_back("ignored columns: " + table_.ignored());
  return notes;
}

}  // namespace markval
