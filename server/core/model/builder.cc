#include "server/core/model/builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/model/rates.h"
#include "server/core/model/start.h"

namespace markval::inline model {
namespace {

// The most that a hint reserves. A larger model grows from there.
constexpr int64_t kLargestHint = int64_t{1} << 28;

// Dividing by the sum would hide a missing or mistyped entry, so it is advised only where the row
// itself shows counts, percentages or rounding.
const char* NormalizeAdvice(const RawRow& row) {
  const auto has_only_decimals = [&](double unit) {
    return std::ranges::all_of(
        row.weights, [&](double p) { return std::abs(p / unit - std::round(p / unit)) < 1e-6; });
  };
  const double error = std::abs(row.total - 1);
  const auto entries =
      static_cast<double>(std::ranges::count_if(row.weights, [](double p) { return p > 0; }));
  if (row.total > 0 && has_only_decimals(1) && row.total > entries)
    return "; if they are counts, and not rates, --normalize makes shares of them";
  if (std::abs(row.total - 100) <= 0.5 * entries)
    return "; if they are percentages, --normalize makes shares of them";
  // Rounding to a `unit` moves each entry by under half of it. Tenths are too coarse to tell.
  for (const double unit : {1e-2, 1e-3, 1e-4, 1e-5}) {
    if (!has_only_decimals(unit)) continue;
    if (has_only_decimals(0.1) || error > 0.499 * unit * entries) break;
    return "; if they are only rounded, and none is missing, --normalize divides them by their sum";
  }
  return "; is one missing, repeated or mistyped?";
}

}  // namespace

absl::Status CheckSizes(const ModelChunk& chunk) {
  const size_t pairs = chunk.state.size();
  if (chunk.action.size() != pairs || chunk.reward.size() != pairs ||
      chunk.successors.size() != pairs ||
      (!chunk.termination.empty() && chunk.termination.size() != pairs)) {
    return Error(kBadModel,
                 "state, action, reward, successors and termination have {}, {}, {}, {} and {} "
                 "entries; each needs one for every pair",
                 pairs, chunk.action.size(), chunk.reward.size(), chunk.successors.size(),
                 chunk.termination.size());
  }
  if (chunk.next_state.size() != chunk.probability.size()) {
    return Error(kBadModel, "next_state has {} entries and probability has {}; they must match",
                 chunk.next_state.size(), chunk.probability.size());
  }
  return absl::OkStatus();
}

void NoteTerminalStates(Model& model) {
  constexpr int kShown = 5;
  std::string names;
  int32_t& count = model.terminal_states = 0;
  for (int32_t state = 0; state < model.dynamics.states(); ++state) {
    if (model.dynamics.terminal(state) && count++ < kShown)
      names += (count > 1 ? ", " : "") + Quote(model.spaces->states[state]);
  }
  if (count == 0) return;
  model.notes.push_back(
      fmt::format("terminal states, which have no actions and are worth 0: {}{}", names,
                  count > kShown ? fmt::format(" and {} more", count - kShown) : ""));
}

ModelBuilder::ModelBuilder(int32_t states, int64_t expected_pairs, int64_t expected_transitions)
    : states_(states) {
  const size_t pairs = std::clamp<int64_t>(expected_pairs, 0, kLargestHint);
  state_.reserve(pairs);
  successors_.reserve(pairs);
  model_.action.reserve(pairs);
  model_.reward.reserve(pairs);
  rows_.Reserve(pairs, std::clamp<int64_t>(expected_transitions, 0, kLargestHint));
}

absl::Status ModelBuilder::Add(const ModelChunk& chunk) {
  RETURN_IF_ERROR(CheckLimit("transitions", rows_.entries() + std::ssize(chunk.next_state),
                             limits().transitions));
  RETURN_IF_ERROR(CheckSizes(chunk));
  if (state_.size() + chunk.state.size() > kMaxEntries ||
      rows_.entries() + waiting_next_state_.size() + chunk.next_state.size() > kMaxEntries) {
    return Error(kOverLimit, "a model may have at most {} pairs and as many transitions",
                 kMaxEntries);
  }
  Append(model_.start, chunk.start);
  RETURN_IF_ERROR(AddPairs(chunk));
  return AddSuccessors(chunk.next_state, chunk.probability);
}

absl::Status ModelBuilder::AddPairs(const ModelChunk& chunk) {
  const size_t first = state_.size();
  Append(state_, chunk.state);
  Append(model_.action, chunk.action);
  Append(model_.reward, chunk.reward);
  Append(successors_, chunk.successors);
  if (!chunk.termination.empty()) termination_.resize(first, 0);
  Append(termination_, chunk.termination);

  const auto key = [&](size_t pair) { return int64_t{state_[pair]} << 32 | model_.action[pair]; };
  int64_t previous = first > 0 ? key(first - 1) : -1;
  int32_t actions = actions_;
  bool sorted = sorted_;
  for (size_t i = 0; i < chunk.state.size(); ++i) {
    const size_t pair = first + i;
    if (chunk.state[i] < 0 || chunk.state[i] >= states_) {
      return PairError(pair, fmt::format("the state must be from 0 to {}", states_ - 1));
    }
    if (chunk.action[i] < 0 || chunk.action[i] >= kMaxActions) {
      return PairError(pair, fmt::format("the action must be from 0 to {}", kMaxActions - 1));
    }
    if (!(std::abs(chunk.reward[i]) <= kMaxReward)) {
      return PairError(pair, fmt::format("reward is {}; it must be finite and within {} of zero",
                                         chunk.reward[i], kMaxReward));
    }
    if (chunk.successors[i] < 0) {
      return PairError(pair, fmt::format("successors is {}; it is a count", chunk.successors[i]));
    }
    actions = std::max(actions, chunk.action[i] + 1);
    sorted &= std::exchange(previous, key(pair)) < key(pair);
  }
  actions_ = actions;
  sorted_ = sorted;
  return absl::OkStatus();
}

absl::Status ModelBuilder::AddSuccessors(View<int32_t> next_state, View<double> probability) {
  const bool waiting = !waiting_next_state_.empty();
  if (waiting) {
    Append(waiting_next_state_, next_state);
    Append(waiting_probability_, probability);
    next_state = waiting_next_state_;
    probability = waiting_probability_;
  }
  size_t used = 0;
  const bool plain = !rates_ && !normalizes_ && termination_.empty();
  for (;;) {
    if (plain) {
      used += rows_.AddWhilePlain(View<int32_t>(successors_).subspan(rows_.pairs()),
                                  next_state.subspan(used), probability.subspan(used), states_);
    }
    const size_t pair = rows_.pairs();
    if (pair == successors_.size()) break;
    const size_t size = successors_[pair];
    if (size > next_state.size() - used) break;
    const View<int32_t> columns = next_state.subspan(used, size);
    const View<double> weights = probability.subspan(used, size);
    const double termination = pair < termination_.size() ? termination_[pair] : 0;
    used += size;
    if (rates_) {
      RETURN_IF_ERROR(AddRates(columns, weights, termination));
      continue;
    }
    if (normalizes_) Count(weights, termination);
    if (rows_.AddIfExpected(columns, weights, termination)) continue;
    const RawRow row(columns, weights, termination);
    const bool whole = std::abs(row.total - 1) <= 1e-12;
    if (!(whole && row.clean && row.termination >= 0 &&
          (size == 0 || row.columns.back() < states_))) {
      RETURN_IF_ERROR(CheckRow(row));
      if (!whole) ++renormalised_;
      if (termination < 0 || std::ranges::any_of(weights, [](double p) { return p < 0; })) {
        std::vector<double> clamped(size);
        std::ranges::transform(weights, clamped.begin(), [](double p) { return std::max(p, 0.0); });
        rows_.Add(RawRow(columns, clamped, std::max(termination, 0.0)));
        continue;
      }
    }
    rows_.Add(row);
  }
  if (waiting) {
    const auto count = static_cast<ptrdiff_t>(used);
    waiting_next_state_.erase(waiting_next_state_.begin(), waiting_next_state_.begin() + count);
    waiting_probability_.erase(waiting_probability_.begin(), waiting_probability_.begin() + count);
  } else {
    Append(waiting_next_state_, next_state.subspan(used));
    Append(waiting_probability_, probability.subspan(used));
  }
  return absl::OkStatus();
}

void ModelBuilder::Count(View<double> weights, double termination) {
  const auto is_count = [](double weight) { return weight == std::floor(weight); };
  counted_ &= is_count(termination) && std::ranges::all_of(weights, is_count);
  if (counted_) model_.counts.push_back(std::reduce(weights.begin(), weights.end(), termination));
}

// The diagonal of a generator matrix is not needed, and so can show whether a rate is missing.
absl::Status ModelBuilder::AddRates(View<int32_t> columns, View<double> rates, double termination) {
  const size_t pair = rows_.pairs();
  const auto is_rate = [](double rate) { return rate >= 0 && rate <= kMaxFactor; };
  if (normalizes_)
    return Error(kBadOption, "--normalize does not go with rates, such as those of a CTMC");
  if (!is_rate(termination))
    return PairError(
        pair, fmt::format("the rate of termination is {}; it must be from 0 to 1e30", termination));
  double leaving = termination;
  double diagonal = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i] < 0 || columns[i] >= states_)
      return PairError(
          pair, fmt::format("next_state is {}; it must be from 0 to {}", columns[i], states_ - 1));
    const bool own = columns[i] == state_[pair];
    if (!is_rate(own ? std::abs(rates[i]) : rates[i]))
      return PairError(pair, fmt::format("a rate is {}; it must be from 0 to 1e30", rates[i]));
    (own ? diagonal : leaving) += own ? std::min(rates[i], 0.0) : rates[i];
  }
  if (diagonal < 0 && std::abs(leaving + diagonal) > kSumTolerance * leaving) {
    return PairError(pair, fmt::format("its own entry is {:.10g}, and the other rates sum to "
                                       "{:.10g}; is one missing, repeated or mistyped?",
                                       diagonal, leaving));
  }
  rows_.AddRates(RawRow(columns, rates, termination), state_[pair]);
  return absl::OkStatus();
}

absl::Status ModelBuilder::CheckRow(const RawRow& row) const {
  const size_t pair = rows_.pairs();
  if (!(row.termination >= -kNegativeTolerance)) {
    return PairError(pair,
                     fmt::format("termination is {}; it must be from 0 to 1", row.termination));
  }
  for (size_t i = 0; i < row.columns.size(); ++i) {
    if (row.columns[i] < 0 || row.columns[i] >= states_) {
      return PairError(pair, fmt::format("next_state is {}; it must be from 0 to {}",
                                         row.columns[i], states_ - 1));
    }
    if (!(row.weights[i] >= -kNegativeTolerance)) {
      return PairError(pair,
                       fmt::format("probability is {} for next_state {}; it must be from 0 to 1",
                                   row.weights[i], row.columns[i]));
    }
  }
  if (normalizes_ ? row.total > 1 / kMaxReward && row.total < kMaxReward
                  : std::abs(row.total - 1) <= kSumTolerance)
    return absl::OkStatus();
  return PairError(pair,
                   fmt::format("the probabilities sum to {:.10g}; they must sum to 1 within {}{}",
                               row.total, kSumTolerance, NormalizeAdvice(row)));
}

absl::Status ModelBuilder::PairError(size_t pair, const std::string& text) const {
  const auto name = [](const Labels& labels, int32_t index) {
    return index >= 0 && index < labels.size() ? Quote(labels[index]) : std::to_string(index);
  };
  return AtRow(pair, Error(kBadModel, "state {}, action {}: {}", name(spaces_.states, state_[pair]),
                           name(spaces_.actions, model_.action[pair]), text));
}

absl::Status ModelBuilder::FinishLabels() {
  if (spaces_.states.size() == 0) spaces_.states = Labels(states_);
  if (spaces_.actions.size() == 0) spaces_.actions = Labels(actions_);
  if (spaces_.states.size() != states_ || spaces_.actions.size() < actions_) {
    return Error(kBadModel,
                 "there are {} state labels and {} action labels, for {} states and {} "
                 "actions",
                 spaces_.states.size(), spaces_.actions.size(), states_, actions_);
  }
  return absl::OkStatus();
}

absl::Status ModelBuilder::FinishStart() {
  Array<double>& start = model_.start;
  if (start.empty()) return absl::OkStatus();
  if (std::cmp_not_equal(start.size(), states_)) {
    return Error(kBadModel, "start has {} entries; it needs one for each of the {} states",
                 start.size(), states_);
  }
  return NormalizeStart(start, spaces_, std::identity());
}

absl::StatusOr<Array<uint32_t>> ModelBuilder::SortPairs(View<uint32_t> first_pair) {
  Array<uint32_t> order(state_.size());
  Array<uint32_t> next(first_pair.begin(), first_pair.end());
  const int32_t first = own_ ? own_->first : 0;
  for (uint32_t pair = 0; pair < state_.size(); ++pair) order[next[state_[pair] - first]++] = pair;

  Array<int32_t> action(order.size());
  Array<double> reward(order.size());
  for (size_t state = 0; state + 1 < first_pair.size(); ++state) {
    std::sort(order.begin() + first_pair[state], order.begin() + first_pair[state + 1],
              [&](uint32_t a, uint32_t b) {
                return std::pair(model_.action[a], a) < std::pair(model_.action[b], b);
              });
    for (uint32_t k = first_pair[state]; k < first_pair[state + 1]; ++k) {
      action[k] = model_.action[order[k]];
      reward[k] = model_.reward[order[k]];
      if (k > first_pair[state] && action[k] == action[k - 1]) {
        return PairError(order[k],
                         own_ ? "the pair is given twice"
                              : fmt::format("the pair is already given in row {}", order[k - 1]));
      }
    }
  }
  model_.action = std::move(action);
  model_.reward = std::move(reward);
  return order;
}

absl::StatusOr<Model> ModelBuilder::Finish() && {
  const StateRange own = own_.value_or(StateRange{0, states_});
  RETURN_IF_ERROR(CheckLimit("states", own.count, limits().states));
  RETURN_IF_ERROR(
      ReserveMemory("the model", 16.0 * own.count + 16.0 * static_cast<double>(state_.size())));
  if (const size_t pair = rows_.pairs(); pair < successors_.size()) {
    return PairError(pair, fmt::format("successors is {}, but only {} were sent", successors_[pair],
                                       waiting_next_state_.size()));
  }
  if (!waiting_next_state_.empty()) {
    return Error(kBadModel, "next_state has {} more entries than the successors column counts",
                 waiting_next_state_.size());
  }
  if (state_.empty() && !own_) return Error(kBadModel, "the model has no state-action pairs");
  RETURN_IF_ERROR(FinishLabels());
  RETURN_IF_ERROR(FinishStart());

  Array<uint32_t> first_pair(own.count + 1, 0);
  for (const int32_t state : state_) ++first_pair[state - own.first + 1];
  std::partial_sum(first_pair.begin(), first_pair.end(), first_pair.begin());
  Array<uint32_t> order;
  if (!sorted_) {
    ASSIGN_OR_RETURN(order, SortPairs(first_pair));
  }

  const Array<double> counts = std::exchange(model_.counts, {});
  for (size_t k = 0; counted_ && k < counts.size(); ++k)
    model_.counts.push_back(counts[order.empty() ? k : order[k]]);
  model_.dynamics = std::move(rows_).Finish(std::move(first_pair), order);
  if (rates_) model_.uniform_rate = Uniformise(model_.dynamics);
  model_.spaces = std::make_shared<const Spaces>(std::move(spaces_));
  NoteTerminalStates(model_);
  if (renormalised_ > 0) {
    model_.notes.push_back(fmt::format("rows renormalised to sum to 1: {}", renormalised_));
  }
  return std::move(model_);
}

}  // namespace markval::inline model
