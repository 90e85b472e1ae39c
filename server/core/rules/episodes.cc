#include "server/core/rules/episodes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <valarray>

#include "server/core/base/memory.h"
#include "server/core/model/rates.h"
#include "server/core/rules/evaluator.h"
#include "server/core/rules/expansion.h"
#include "server/core/rules/step_parts.h"

namespace markval::rules {
namespace {

absl::Status NotAllowed(const Rules& rules, const double* key, const std::string& action) {
  return Error(kBadPolicy, "in the state {}: the policy takes the action {}, which is not allowed",
               rules.states.Label(key), action);
}

// For a Step in discrete time. It draws each event, so it pays what really happens, and events may
// have any number of combinations.
class DrawnEpisodes final : public Episodes {
 public:
  DrawnEpisodes(const Rules& rules, size_t reward, Array<double> starts, uint64_t seed)
      : Episodes(rules, std::move(starts), seed),
        step_(std::get<Step>(rules.moves)),
        words_(rules.states.words()),
        actions_(static_cast<size_t>(step_.actions.combinations())),
        reward_(rules.rewards.empty() ? Reward{"", kNone, {kNone}} : rules.rewards[reward]),
        graph_(rules.graph),
        changes_(KeyChanges(rules, graph_)),
        of_state_(Compile({step_.allowed})),
        of_pair_(Compile(PairRoots())),
        of_outcome_(Compile(OutcomeRoots())) {}

  absl::Status Advance(const Chooser& choose, Steps& steps) override {
    const size_t count = steps.keys.size() / words_;
    if (!std::ranges::equal(steps.keys, allowed_keys_)) RETURN_IF_ERROR(FindAllowed(steps.keys));
    steps.choices.clear();
    RETURN_IF_ERROR(choose(steps.keys,
                           {std::begin(allowed_), step_.allowed == kNone ? 0 : count * actions_},
                           steps.choices));
    action_keys_.resize(count);
    std::ranges::transform(steps.choices, action_keys_.begin(), &Choice::action);
    for (Evaluator* const evaluator : {&of_pair_, &of_outcome_}) {
      evaluator->SetKeys(Op::kState, steps.keys, words_);
      evaluator->SetKeys(Op::kAction, action_keys_, 1);
    }
    of_pair_.Run(count);
    event_keys_.assign(count * step_.events.words(), 0);
    for (size_t lane = 0; lane < count; ++lane)
      RETURN_IF_ERROR(DrawEvents(&steps.keys[lane * words_], lane));
    of_outcome_.SetKeys(Op::kEvent, event_keys_, step_.events.words());
    of_outcome_.Run(count);
    steps.next_keys = steps.keys;
    steps.reward.resize(count);
    steps.truncated.assign(count, 0);
    for (size_t lane = 0; lane < count; ++lane) RETURN_IF_ERROR(Move(lane, steps));
    // The state in which an episode has ended need not obey the rules.
    Array<double> going_on = steps.next_keys;
    const Column ends = of_outcome_[step_.ends];
    for (size_t i = 0; i < going_on.size(); ++i)
      going_on[i] = ends[i / words_] != 0 ? steps.keys[i] : going_on[i];
    RETURN_IF_ERROR(FindOver(going_on, steps.terminated));
    for (size_t lane = 0; lane < count; ++lane) steps.terminated[lane] |= ends[lane] != 0 ? 1 : 0;
    return absl::OkStatus();
  }

 private:
  std::vector<NodeId> PairRoots() const {
    std::vector<NodeId> roots = {step_.allowed};
    for (const auto& chances : step_.chances)
      roots.insert(roots.end(), chances.begin(), chances.end());
    return roots;
  }
  std::vector<NodeId> OutcomeRoots() const {
    std::vector<NodeId> roots = {step_.ends, reward_.earned[0]};
    for (const auto& [sure, random] : changes_) roots.insert(roots.end(), {sure, random});
    return roots;
  }
  Evaluator Compile(const std::vector<NodeId>& roots) const {
    return {graph_,
            rules().parameters,
            {&rules().states, &step_.actions, &step_.events},
            roots,
            kMostLanes};
  }

  absl::Status FindAllowed(View<double> keys) {
    if (step_.allowed == kNone) return absl::OkStatus();
    const size_t count = keys.size() / words_;
    RETURN_IF_ERROR(ReserveMemory("the allowed actions", static_cast<double>(count * actions_)));
    allowed_keys_.clear();
    if (allowed_.size() < count * actions_) allowed_.resize(count * actions_);
    of_state_.SetKeys(Op::kState, keys, words_);
    of_state_.RunWithoutAction(count);
    const Column allowed = of_state_[step_.allowed];
    for (size_t action = 0; action < actions_; ++action) {
      const auto key = static_cast<double>(action);
      of_state_.SetKeys(Op::kAction, {&key, 1}, 1, count);
      of_state_.RunWithAction(count);
      for (size_t lane = 0; lane < count; ++lane) {
        if (std::isnan(allowed[lane]))
          return StepError(rules(), &keys[lane * words_], &key, nullptr,
                           "allowed is " + Described(NAN));
        allowed_[lane * actions_ + action] = allowed[lane] != 0;
      }
    }
    Append(allowed_keys_, keys);
    return absl::OkStatus();
  }

  absl::Status FindOver(View<double> keys, Flags& over) override {
    RETURN_IF_ERROR(FindAllowed(keys));
    over.assign(keys.size() / words_, 0);
    for (size_t lane = 0; step_.allowed != kNone && lane < over.size(); ++lane)
      over[lane] =
          std::ranges::none_of(View<bool>(&allowed_[lane * actions_], actions_), std::identity())
              ? 1
              : 0;
    return absl::OkStatus();
  }

  absl::Status DrawEvents(const double* key, size_t lane) {
    if (step_.allowed != kNone && of_pair_[step_.allowed][lane] == 0)
      return NotAllowed(rules(), key, step_.actions.Label(&action_keys_[lane]));
    for (size_t event = 0; event < step_.chances.size(); ++event) {
      std::vector<double>& chances = chances_[event];
      if (chances.empty() || of_pair_varies_) {
        chances.clear();
        for (const NodeId chance : step_.chances[event]) chances.push_back(of_pair_[chance][lane]);
        if (const std::string fault = ChancesFault(rules(), event, chances); !fault.empty())
          return StepError(rules(), key, &action_keys_[lane], nullptr, fault);
        for (double total = 0; double& chance : chances) chance = total += std::max(chance, 0.0);
      }
      const auto drawn =
          std::ranges::upper_bound(chances, Uniform() * chances.back()) - chances.begin();
      step_.events.SetDigit(&event_keys_[lane * step_.events.words()], event, drawn);
    }
    return absl::OkStatus();
  }

  absl::Status Move(size_t lane, Steps& steps) const {
    const double* const key = &steps.keys[lane * words_];
    const double* const event = &event_keys_[lane * step_.events.words()];
    double* const next = &steps.next_keys[lane * words_];
    bool known = true;
    for (size_t word = 0; word < words_; ++word) {
      next[word] +=
          of_outcome_[changes_[word].first][lane] + of_outcome_[changes_[word].second][lane];
      known &= !std::isnan(next[word]);
    }
    const double ends = of_outcome_[step_.ends][lane];
    if (std::isnan(ends) || (ends == 0 && !known))
      return StepError(rules(), key, &action_keys_[lane], event,
                       NextStateFault(rules(), key, &action_keys_[lane], event));
    if (!known) std::copy_n(key, words_, next);
    const double reward = steps.reward[lane] = of_outcome_[reward_.earned[0]][lane];
    if (std::abs(reward) <= kMaxReward) return absl::OkStatus();
    return StepError(rules(), key, &action_keys_[lane], event, RewardFault(reward_, reward));
  }

  const Step& step_;
  const size_t words_;
  const size_t actions_;
  const Reward reward_;
  Graph graph_;
  const std::vector<std::pair<NodeId, NodeId>> changes_;
  Evaluator of_state_;
  Evaluator of_pair_;
  Evaluator of_outcome_;
  const bool of_pair_varies_ = !std::ranges::all_of(
      step_.chances | std::views::join, [this](NodeId id) { return graph_.IsConstant(id); });
  std::vector<std::vector<double>> chances_{step_.chances.size()};  // Cumulative.
  std::valarray<bool> allowed_;
  Array<double> allowed_keys_;  // The states that those are of.
  Array<double> action_keys_;
  Array<double> event_keys_;
};

// For other rules. It expands each state, and draws from the chosen row.
class ExpandedEpisodes final : public Episodes {
 public:
  ExpandedEpisodes(const Rules& rules, size_t reward, Array<double> starts, uint64_t seed,
                   std::unique_ptr<Expander> expander)
      : Episodes(rules, std::move(starts), seed),
        words_(rules.states.words()),
        reward_(reward),
        expander_(std::move(expander)) {}

  absl::Status Advance(const Chooser& choose, Steps& steps) override {
    const size_t count = steps.keys.size() / words_;
    RETURN_IF_ERROR(Expand(steps.keys));
    const Step* const step = std::get_if<Step>(&rules().moves);
    const auto actions = step != nullptr ? static_cast<size_t>(step->actions.combinations()) : 1;
    std::valarray<bool> allowed(false, count * actions);
    for (size_t lane = 0; lane < count; ++lane) {
      for (const Expansion::Pair& pair : PairsOf(lane))
        allowed[lane * actions + pair.action] = true;
    }
    steps.choices.clear();
    RETURN_IF_ERROR(choose(steps.keys, {std::begin(allowed), allowed.size()}, steps.choices));
    steps.next_keys = steps.keys;
    steps.reward.resize(count);
    steps.holding_time.resize(rules().rates ? count : 0);
    steps.terminated.assign(count, 0);
    steps.truncated.assign(count, 0);
    for (size_t lane = 0; lane < count; ++lane) {
      const auto [action, chance] = steps.choices[lane];
      const View<Expansion::Pair> pairs = PairsOf(lane);
      const auto pair = std::ranges::find(pairs, action, &Expansion::Pair::action);
      const auto key = static_cast<double>(action);
      if (pair == pairs.end())
        return NotAllowed(rules(), &steps.keys[lane * words_], step->actions.Label(&key));
      if (rules().rates && chance < 1)
        return Error(
            kBadPolicy,
            "in continuous time, a model that was not built needs a policy that is not random");
      Move(*pair, lane, steps);
    }
    Array<double> going_on = steps.next_keys;
    for (size_t i = 0; i < going_on.size(); ++i)
      going_on[i] = steps.terminated[i / words_] ? steps.keys[i] : going_on[i];
    Flags over;
    RETURN_IF_ERROR(FindOver(going_on, over));
    for (size_t lane = 0; lane < count; ++lane) steps.terminated[lane] |= over[lane];
    return absl::OkStatus();
  }

 private:
  absl::Status Expand(View<double> keys) {
    if (std::ranges::equal(keys, expanded_)) return absl::OkStatus();
    expanded_.assign(keys.begin(), keys.end());
    found_.Reset(words_);
    return expander_->Expand(keys, found_);
  }
  View<Expansion::Pair> PairsOf(size_t lane) const {
    return View<Expansion::Pair>(found_.pairs)
        .subspan(found_.first_pair[lane], found_.first_pair[lane + 1] - found_.first_pair[lane]);
  }
  double RewardOf(const Expansion::Pair& pair) const {
    const size_t rewards = rules().rewards.size();
    return rewards == 0 ? 0 : found_.rewards[(&pair - found_.pairs.data()) * rewards + reward_];
  }
  View<double> WeightsOf(const Expansion::Pair& pair) const {
    const KeyedRows& rows = found_.rows;
    return View<double>(rows.weight)
        .subspan(rows.begin[pair.row], rows.begin[pair.row + 1] - rows.begin[pair.row]);
  }
  const double* KeyOf(const Expansion::Pair& pair, size_t entry) const {
    return &found_.rows.key[(found_.rows.begin[pair.row] + entry) * words_];
  }

  absl::Status FindOver(View<double> keys, Flags& over) override {
    RETURN_IF_ERROR(Expand(keys));
    over.resize(keys.size() / words_);
    for (size_t lane = 0; lane < over.size(); ++lane) {
      over[lane] = std::ranges::all_of(PairsOf(lane), [&](const Expansion::Pair& pair) {
        return WeightsOf(pair).size() == 1 && found_.termination[pair.row] == 0 &&
               RewardOf(pair) == 0 &&
               std::equal(KeyOf(pair, 0), KeyOf(pair, 0) + words_, &keys[lane * words_]);
      });
    }
    return absl::OkStatus();
  }

  void Move(const Expansion::Pair& pair, size_t lane, Steps& steps) {
    const View<double> given = WeightsOf(pair);
    weights_.resize(given.size());
    std::ranges::transform(given, weights_.begin(),
                           [](double weight) { return std::max(weight, 0.0); });
    weights_.push_back(found_.termination[pair.row]);
    const double total = std::reduce(weights_.begin(), weights_.end());
    steps.reward[lane] = RewardOf(pair);
    if (rules().rates)
      steps.reward[lane] *= steps.holding_time[lane] = HoldingTime(total, Uniform());
    steps.truncated[lane] = total == 0 ? 1 : 0;
    if (total == 0) return;
    const size_t drawn = Draw(weights_, total * Uniform());
    steps.terminated[lane] = drawn == given.size() ? 1 : 0;
    if (drawn < given.size())
      std::copy_n(KeyOf(pair, drawn), words_, &steps.next_keys[lane * words_]);
  }

  const size_t words_;
  const size_t reward_;
  const std::unique_ptr<Expander> expander_;
  Array<double> expanded_;  // The states that `found_` is of.
  Expansion found_;
  std::vector<double> weights_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Episodes>> Episodes::Create(const Rules& rules, size_t reward,
                                                           Array<double> starts, uint64_t seed) {
  if (std::holds_alternative<Step>(rules.moves) && !rules.rates)
    return std::make_unique<DrawnEpisodes>(rules, reward, std::move(starts), seed);
  if (const auto* const commands = std::get_if<Commands>(&rules.moves);
      commands != nullptr && commands->chooses)
    return Error(kBadOption,
                 "an mdp in PRISM's language runs only once it is built; simulate it then, and "
                 "learn from the log");
  ASSIGN_OR_RETURN(auto expander, MakeExpander(rules));
  return std::make_unique<ExpandedEpisodes>(rules, reward, std::move(starts), seed,
                                            std::move(expander));
}

absl::Status Episodes::Start(Array<double>& keys) {
  constexpr int kTries = 10'000;
  const Variables& states = rules_.states;
  const size_t words = states.words();
  const auto pick = [&](size_t count) {
    return static_cast<size_t>(Uniform() * static_cast<double>(count));
  };
  Array<double> key;
  Flags over;
  for (int i = 0; i < kTries; ++i) {
    key.assign(words, 0);
    for (size_t v = 0; starts_.empty() && v < states.size(); ++v)
      states.SetDigit(key.data(), v, static_cast<int64_t>(pick(states[v].size)));
    if (!starts_.empty())
      std::copy_n(&starts_[pick(starts_.size() / words) * words], words, key.begin());
    RETURN_IF_ERROR(FindOver(key, over));
    if (over[0]) continue;
    Append(keys, key);
    return absl::OkStatus();
  }
  return Error(kNoAnswer, "every episode is over before it starts");
}

}  // namespace markval::rules
