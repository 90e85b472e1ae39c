// A batch of states goes through the actions one at a time. What does not depend on the events has
// a lane for each state, and the rest a lane for each state and outcome, which is a combination of
// the events' values. Sums are split by what their terms depend on. So where the action only moves
// the next state by a fixed amount and adds to the reward, a state's outcomes are worked out once.

#include "server/core/rules/step.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/core/numeric/rounding.h"
#include "server/core/rules/evaluator.h"
#include "server/core/rules/step_parts.h"

namespace markval::rules {
namespace {

constexpr double kMostOutcomes = 1 << 22;
constexpr size_t kLanes = 1024;         // Of a batch's outcomes, so that its columns stay in cache.
constexpr size_t kMostStates = 256;     // Of a batch.
constexpr size_t kMostPairs = 1 << 16;  // Of a batch.

// A weighted sum, and that of its terms' magnitudes.
struct Mean {
  double sum = 0;
  double size = 0;
};

class StepExpander final : public Expander {
 public:
  explicit StepExpander(const Rules& rules)
      : rules_(rules),
        step_(std::get<Step>(rules.moves)),
        words_(rules.states.words()),
        actions_(static_cast<size_t>(step_.actions.combinations())),
        outcomes_(static_cast<size_t>(step_.events.combinations())),
        lanes_(std::max<size_t>(
            1, std::min({kLanes / outcomes_, kMostPairs / actions_, kMostStates}))),
        graph_(rules.graph),
        changes_(KeyChanges(rules, graph_)),
        terms_(RewardTerms(rules, graph_)),
        of_pair_(Compile(/*outcomes=*/false)),
        of_outcome_(Compile(/*outcomes=*/true)),
        slots_(lanes_ * actions_),
        slot_rewards_(slots_.size() * terms_.size()),
        rows_(lanes_),
        means_(lanes_ * terms_.size()) {
    for (const auto& chances : step_.chances) {
      for (const NodeId chance : chances) {
        fixed_chances_ &= graph_.IsConstant(chance);
        same_chances_ &= !graph_.Uses(chance, Op::kAction);
      }
    }
    // A generator's row has an entry for its own state, which no shift may move.
    shifts_ = !rules.reachable && !rules.rates && step_.ends == kNone;
    same_rows_ = shifts_ && same_chances_ && !graph_.Uses(changes_[0].second, Op::kAction);
    for (size_t r = 0; r < terms_.size(); ++r)
      sure_.emplace_back(of_pair_[terms_[r][0]], of_pair_[rules_.rewards[r].flow]);
    if (double* outcome = of_outcome_.input(Op::kEvent, 0)) {
      for (size_t i = 0; i < lanes_ * outcomes_; ++i)
        outcome[i] = static_cast<double>(i % outcomes_);
    }
  }

  size_t batch() const override { return lanes_; }

  absl::Status Expand(View<double> keys, Expansion& out) override {
    for (size_t at = 0; at < keys.size(); at += lanes_ * words_)
      RETURN_IF_ERROR(
          ExpandBatch(keys.subspan(at, std::min(lanes_ * words_, keys.size() - at)), out));
    return absl::OkStatus();
  }

 private:
  static constexpr uint32_t kNoRow = UINT32_MAX;

  Evaluator Compile(bool outcomes) const {
    std::vector<NodeId> roots = {outcomes ? step_.ends : step_.allowed};
    for (const auto& [sure, random] : changes_) roots.push_back(outcomes ? random : sure);
    for (size_t r = 0; r < terms_.size(); ++r)
      roots.insert(roots.end(),
                   {terms_[r][outcomes ? 1 : 0], outcomes ? terms_[r][2] : rules_.rewards[r].flow});
    for (const auto& chances : step_.chances)
      roots.insert(roots.end(), chances.begin(), outcomes ? chances.begin() : chances.end());
    return {graph_,
            rules_.parameters,
            {&rules_.states, &step_.actions, &step_.events, /*one_action=*/true},
            roots,
            lanes_ * (outcomes ? outcomes_ : 1)};
  }

  absl::Status ExpandBatch(View<double> keys, Expansion& out) {
    const size_t count = keys.size() / words_;
    of_pair_.SetKeys(Op::kState, keys, words_);
    of_pair_.RunWithoutAction(count);
    of_outcome_.SetKeys(Op::kState, keys, words_, outcomes_);
    of_outcome_.RunWithoutAction(count * outcomes_);
    std::ranges::fill(rows_, kNoRow);
    for (size_t action = 0; action < actions_; ++action) {
      action_ = static_cast<double>(action);
      of_pair_.SetKeys(Op::kAction, {&action_, 1}, 1, kPadding);
      of_pair_.RunWithAction(count);
      const Column allowed = of_pair_[step_.allowed];
      const Column shift = of_pair_[shifts_ ? changes_[0].first : kNone];
      bool computed = false;
      for (size_t lane = 0, slot = action; lane < count; ++lane, slot += actions_) {
        if (step_.allowed != kNone && allowed[lane] == 0) {
          slots_[slot].row = kNoRow;
          continue;
        }
        lane_ = lane;
        key_ = &keys[lane * words_];
        if (std::isnan(allowed[lane])) return Fail(nullptr, "allowed is " + Described(NAN));
        if (!std::exchange(computed, true)) {
          of_outcome_.SetKeys(Op::kAction, {&action_, 1}, 1, kPadding);
          of_outcome_.RunWithAction(count * outcomes_);
        }
        const bool has_row = same_rows_ && rows_[lane] != kNoRow;
        if (!(has_row || AddChances(out)) || !AddRewards(lane, slot) || std::isnan(shift[lane]))
          return Diagnose();
        slots_[slot] = {static_cast<int32_t>(action), rows_[lane], shift[lane]};
        if (out.wants_outcomes) ListOutcomes(shift[lane], out);
      }
    }
    Collect(count, out);
    return absl::OkStatus();
  }

  void ListOutcomes(double shift, Expansion& out) const {
    Array<double>& numbers = out.outcome_numbers;
    for (size_t outcome = 0, lane = lane_ * outcomes_; outcome < outcomes_; ++outcome, ++lane) {
      if (weights()[outcome] == 0) continue;
      out.outcomes.push_back(
          {static_cast<int32_t>(action_), of_outcome_[step_.ends][lane] != 0, weights()[outcome]});
      Append(numbers, View<double>(key_, words_));
      numbers.resize(numbers.size() + words_);
      double* const next = &numbers[numbers.size() - words_];
      if (!NextKey(outcome, next)) std::copy_n(key_, words_, next);
      *next += shift;
      for (size_t r = 0; r < terms_.size(); ++r)
        numbers.push_back(sure_[r].first[lane_] + sure_[r].second[lane_] +
                          of_outcome_[terms_[r][1]][lane] + of_outcome_[terms_[r][2]][lane]);
    }
  }

  // Appends the batch's pairs in the order of their states.
  void Collect(size_t count, Expansion& out) const {
    const size_t rewards = terms_.size();
    size_t size = out.pairs.size();
    out.pairs.resize(size + count * actions_);
    out.rewards.resize(out.pairs.size() * rewards);
    for (size_t lane = 0, slot = 0; lane < count; ++lane) {
      for (const size_t end = slot + actions_; slot < end; ++slot) {
        if (slots_[slot].row == kNoRow) continue;
        for (size_t r = 0; r < rewards; ++r)
          out.rewards[size * rewards + r] = slot_rewards_[slot * rewards + r];
        out.pairs[size++] = slots_[slot];
      }
      out.first_pair.push_back(size);
    }
    out.pairs.resize(size);
    out.rewards.resize(size * rewards);
  }

  // These return false if the pair has a fault.
  bool AddChances(Expansion& out) {
    const bool first = rows_[lane_] == kNoRow;
    if (!FindWeights(first) || !AddRow(out)) return false;
    for (size_t r = 0; (first || !same_chances_) && r < terms_.size(); ++r)
      means_[lane_ * terms_.size() + r] = MeanOf(terms_[r][1]);
    return true;
  }

  bool AddRewards(size_t lane, size_t slot) {
    const double total = totals_[fixed_chances_ ? 0 : lane];
    const size_t count = terms_.size();
    for (size_t r = 0; r < count; ++r) {
      const Mean shared = means_[lane * count + r];
      const Mean own = terms_[r][2] == kNone ? Mean() : MeanOf(terms_[r][2]);
      const double sure = total == 0 ? 0 : total * sure_[r].first[lane];
      const double reward = sure_[r].second[lane] + sure + shared.sum + own.sum;
      if (!(std::abs(reward) <= kMaxReward)) return false;
      // A mean that is zero but for rounding must not make a total infinite.
      slot_rewards_[slot * count + r] =
          std::abs(reward) <= rounding_ * (shared.size + own.size) ? 0 : reward;
    }
    return true;
  }

  const double* weights() const { return &weights_[fixed_chances_ ? 0 : lane_ * outcomes_]; }

  std::vector<double>& Chances(size_t event) {
    chances_.clear();
    for (const NodeId chance : step_.chances[event]) chances_.push_back(of_pair_[chance][lane_]);
    return chances_;
  }

  // Finds the chance or rate of each outcome, unless that is known.
  bool FindWeights(bool first) {
    if (fixed_chances_ ? !weights_.empty() : same_chances_ && !first) return true;
    const size_t lane = fixed_chances_ ? 0 : lane_;
    weights_.resize(lanes_ * outcomes_);
    totals_.resize(lanes_);
    double* const weight = &weights_[lane * outcomes_];
    weight[0] = 1;
    for (size_t event = step_.chances.size(), size = 1; event-- > 0; size *= chances_.size()) {
      if (!ChancesFault(rules_, event, Chances(event)).empty()) return false;
      const double total = rules_.rates ? 1 : std::reduce(chances_.begin(), chances_.end());
      for (size_t value = chances_.size(); value-- > 0;) {
        const double chance = std::max(chances_[value], 0.0) / total;
        for (size_t i = 0; i < size; ++i) weight[value * size + i] = chance * weight[i];
      }
    }
    totals_[lane] = rules_.rates ? std::reduce(weight, weight + outcomes_) : 1;
    return true;
  }

  Mean MeanOf(NodeId node) const {
    Mean mean;
    if (node == kNone) return mean;
    const double* const weight = weights();
    const double* const value = of_outcome_[node].data + lane_ * outcomes_;
    for (size_t i = 0; i < outcomes_; ++i) {
      const double term = weight[i] > 0 ? weight[i] * value[i] : 0;
      mean.sum += term;
      mean.size += std::abs(term);
    }
    return mean;
  }

  // The key of an outcome's next state, but for the pair's shift.
  bool NextKey(size_t outcome, double* next) const {
    for (size_t word = 0; word < words_; ++word) {
      next[word] = key_[word] + (shifts_ ? 0 : of_pair_[changes_[word].first][lane_]) +
                   of_outcome_[changes_[word].second][lane_ * outcomes_ + outcome];
      if (std::isnan(next[word])) return false;
    }
    return true;
  }

  bool AddRow(Expansion& out) {
    KeyedRows& rows = out.rows;
    const size_t first = rows.weight.size();
    rows.weight.resize(first + outcomes_);
    rows.key.resize(rows.weight.size() * words_);
    double ending = 0;
    const int64_t size =
        words_ == 1 && step_.ends == kNone
            ? AddOutcomesQuickly(&rows.key[first], &rows.weight[first])
            : AddOutcomes(&rows.key[first * words_], &rows.weight[first], ending, out);
    if (size < 0) return false;
    rows.weight.resize(first + size);
    rows.key.resize(rows.weight.size() * words_);
    out.terms = std::max(out.terms, outcomes_);
    rows_[lane_] = out.EndRow(ending, rules_.rates ? key_ : nullptr);
    return true;
  }

  // These two write an entry for each outcome that goes on, and return how many, or -1 for a fault.
  int64_t AddOutcomes(double* key, double* sum, double& ending, Expansion& out) const {
    KeyedRows& endings = out.endings;
    const Column ends = of_outcome_[step_.ends];
    int64_t size = 0;
    for (size_t outcome = 0; outcome < outcomes_; ++outcome) {
      const double weight = weights()[outcome];
      if (weight == 0) continue;
      double* const next = key + size * words_;
      const bool known = NextKey(outcome, next);
      const double over = ends[lane_ * outcomes_ + outcome];
      if (std::isnan(over) || (over == 0 && !known)) return -1;
      if (over == 0) {
        sum[size++] = weight;
        continue;
      }
      ending += weight;
      out.overruns |= !known;
      const View<double> last(known ? next : key_, words_);
      if (endings.weight.size() == endings.begin.back() ||
          !std::ranges::equal(last, View<double>(endings.key).last(words_))) {
        Append(endings.key, last);
        endings.weight.push_back(0);
      }
      endings.weight.back() += weight;
    }
    if (step_.ends != kNone) endings.begin.push_back(endings.weight.size());
    return size;
  }

  // For keys of one word, and no ends. Neighbouring outcomes often lead to the same state.
  int64_t AddOutcomesQuickly(double* key, double* sum) const {
    const double* const weight = weights();
    const Column change = of_outcome_[changes_[0].second];
    const double base = *key_ + (shifts_ ? 0 : of_pair_[changes_[0].first][lane_]);
    const size_t first = lane_ * outcomes_;
    int64_t last = -1;
    double previous = NAN;
    double mass = 0;
    double check = 0;
    for (size_t outcome = 0; outcome < outcomes_; ++outcome) {
      if (weight[outcome] == 0) continue;
      const double next = base + change[first + outcome];
      const bool same = next == previous;
      last += same ? 0 : 1;
      mass = (same ? mass : 0) + weight[outcome];
      check += next;
      key[last] = previous = next;
      sum[last] = mass;
    }
    return std::isnan(check) ? -1 : last + 1;
  }

  absl::Status Fail(const double* event, const std::string& fault) const {
    return StepError(rules_, key_, &action_, event, fault);
  }

  // Says what is wrong with the pair at hand.
  absl::Status Diagnose() {
    for (size_t event = 0; event < step_.chances.size(); ++event) {
      if (const std::string fault = ChancesFault(rules_, event, Chances(event)); !fault.empty())
        return Fail(nullptr, fault);
    }
    std::vector<double> next(words_);
    for (size_t outcome = 0; outcome < outcomes_; ++outcome) {
      if (weights()[outcome] == 0) continue;
      const auto event = static_cast<double>(outcome);
      const size_t lane = lane_ * outcomes_ + outcome;
      const double over = of_outcome_[step_.ends][lane];
      const bool known =
          NextKey(outcome, next.data()) && !std::isnan(of_pair_[changes_[0].first][lane_]);
      if (std::isnan(over) || (over == 0 && !known))
        return Fail(&event, NextStateFault(rules_, key_, &action_, &event));
      for (size_t r = 0; r < terms_.size(); ++r) {
        const auto [sure, shared, own] = terms_[r];
        const std::string fault =
            RewardFault(rules_.rewards[r],
                        of_pair_[sure][lane_] + of_outcome_[shared][lane] + of_outcome_[own][lane]);
        if (!fault.empty()) return Fail(&event, fault);
      }
    }
    for (const Reward& reward : rules_.rewards) {
      if (const std::string fault = RewardFault(reward, of_pair_[reward.flow][lane_]);
          !fault.empty())
        return Fail(nullptr, fault);
    }
    return Fail(nullptr, "a mean reward is not within 1e100 of zero");
  }

  const Rules& rules_;
  const Step& step_;
  const size_t words_;
  const size_t actions_;
  const size_t outcomes_;
  const size_t lanes_;
  Graph graph_;
  const std::vector<std::pair<NodeId, NodeId>> changes_;
  const std::vector<Terms> terms_;  // Of each reward.
  Evaluator of_pair_;
  Evaluator of_outcome_;
  std::vector<std::pair<Column, Column>> sure_;  // Each reward's terms with no event, and its flow.
  const double rounding_ = 4 * numeric::kUnitRoundoff * static_cast<double>(outcomes_);
  bool fixed_chances_ = true;  // They are the same for all pairs.
  bool same_chances_ = true;   // They are the same for a state's pairs.
  bool shifts_ = false;        // What the action adds to the key for sure is left out of the row.
  bool same_rows_ = false;     // A state's pairs then share one row.

  // For each lane and action.
  Array<Expansion::Pair> slots_;
  Array<double> slot_rewards_;
  // For each lane, as of its latest pair.
  std::vector<uint32_t> rows_;
  std::vector<Mean> means_;
  std::vector<double> weights_;
  std::vector<double> totals_;

  // The pair at hand.
  size_t lane_ = 0;
  const double* key_ = nullptr;
  double action_ = 0;
  std::vector<double> chances_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Expander>> MakeStepExpander(const Rules& rules) {
  const double outcomes = std::get<Step>(rules.moves).events.combinations();
  if (outcomes > kMostOutcomes) {
    return Error(kOverLimit, "the events have {:.4g} combinations of values; the limit is {}",
                 outcomes, kMostOutcomes);
  }
  return std::make_unique<StepExpander>(rules);
}

}  // namespace markval::rules
