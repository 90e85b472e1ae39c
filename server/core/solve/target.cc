#include "server/core/solve/target.h"

#include <algorithm>
#include <cmath>

#include "server/core/model/builder.h"
#include "server/core/model/look_alikes.h"
#include "server/core/model/outcomes.h"
#include "server/core/solve/graph.h"
#include "server/core/solve/monitor.h"

namespace markval {
namespace {

absl::StatusOr<Flags> FindTarget(const Model& model, View<std::string> names) {
  Flags target(model.dynamics.states(), 0);
  for (const std::string& name : names) {
    if (const auto set = std::ranges::find(model.set_names, name); set != model.set_names.end()) {
      for (const int32_t state : model.sets[set - model.set_names.begin()]) target[state] = 1;
    } else if (const auto state = model.spaces->states.Find(name)) {
      target[*state] = 1;
    } else {
      std::string known;
      for (const std::string& label : model.set_names | std::views::take(20))
        known += (known.empty() ? "; the labels are " : ", ") + Quote(label);
      return Error(kBadOption, "target is {}, which is not a label or a state{}{}", Quote(name),
                   known, LookAlikeHint(model.spaces->states, name));
    }
  }
  return target;
}

// A model, the states to reach, and the pairs that may be taken on the way.
class Quest {
 public:
  Quest(const Model& model, Flags target, const Array<double>& taken, Job& job)
      : model_(model),
        dynamics_(model.dynamics),
        graph_(dynamics_, job),
        target_(std::move(target)),
        allowed_(dynamics_.pair_count()),
        lost_(dynamics_.states(), 0),
        choice_(dynamics_.states(), -1),
        hits_(allowed_.size(), 0),
        misses_(allowed_.size(), 0) {
    for (uint32_t pair = 0; pair < allowed_.size(); ++pair) {
      allowed_[pair] = !target_[graph_.StateOf(pair)] && (taken.empty() || taken[pair] > 0);
      const PairOutcomes outcomes(model, graph_.StateOf(pair), pair);
      for (int64_t i = 0; i < outcomes.size(); ++i) {
        const Transition outcome = outcomes[i];
        if (target_[outcome.reached()]) hits_[pair] += outcome.probability;
        misses_[pair] |= !target_[outcome.reached()] &&
                         (outcome.terminated() || dynamics_.terminal(outcome.reached()));
      }
    }
  }

  // Keeps the pairs of the policies that surely reach the target.
  void KeepSure() {
    for (size_t pair = 0; pair < allowed_.size(); ++pair) allowed_[pair] &= !misses_[pair];
    const Flags sure = graph_.SurelyEnding(target_, allowed_);
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      lost_[s] = !target_[s] && (!sure[s] || dynamics_.terminal(s));
      if (lost_[s] && !dynamics_.terminal(s))
        choice_[s] = static_cast<int32_t>(dynamics_.first_pair[s]);
    }
  }

  // Gives up the states from which the target can be missed. Where there is no choice, a cycle that
  // has a way out is left.
  void DropAvoidable(bool chooses) {
    Flags staying = allowed_;
    const Components cycles =
        chooses ? graph_.EndComponents(staying) : graph_.ClosedClasses(allowed_);
    for (uint32_t pair = 0; pair < allowed_.size(); ++pair) {
      const int32_t state = graph_.StateOf(pair);
      if (!allowed_[pair] || !(misses_[pair] || (staying[pair] && cycles.of[state] >= 0))) continue;
      lost_[state] = 1;
      choice_[state] = static_cast<int32_t>(pair);
    }
    for (int32_t s = 0; s < dynamics_.states(); ++s)
      lost_[s] |= dynamics_.terminal(s) && !target_[s];
    graph_.Attract(allowed_, lost_, choice_);
  }

  // Whether a policy could circle for ever at no cost.
  bool HasFreeCycle() const {
    Flags free = allowed_;
    for (size_t pair = 0; pair < free.size(); ++pair)
      free[pair] &= model_.reward[pair] == 0 && !lost_[graph_.StateOf(pair)];
    return graph_.EndComponents(free).count > 0;
  }

  // The pairs that are kept, with `scale` times their rewards and a `prize` for reaching the
  // target.
  absl::StatusOr<Model> Stopped(double scale, double prize) const {
    ModelBuilder builder(dynamics_.states(), std::ssize(allowed_),
                         std::ssize(dynamics_.rows.column));
    builder.spaces() = *model_.spaces;
    bool any = false;
    for (uint32_t pair = 0; pair < allowed_.size(); ++pair) {
      const int32_t state = graph_.StateOf(pair);
      if (!allowed_[pair] || lost_[state]) continue;
      const View<int32_t> next = dynamics_.successors(pair);
      const auto count = static_cast<int32_t>(next.size());
      const double reward = scale * model_.reward[pair] + prize * hits_[pair];
      const double ending = dynamics_.ending(pair);
      RETURN_IF_ERROR(builder.Add({{&state, 1},
                                   {&model_.action[pair], 1},
                                   {&reward, 1},
                                   {&count, 1},
                                   {&ending, 1},
                                   next,
                                   dynamics_.chances(pair)}));
      any = true;
    }
    if (!any) {  // A model needs a pair, and this one changes no value.
      RETURN_IF_ERROR(builder.Add({{{0}}, {{0}}, {{0.0}}, {{0}}, {{1.0}}}));
    }
    return std::move(builder).Finish();
  }

  bool Over(int32_t state) const { return target_[state] || lost_[state]; }

  // Whether each state that is still open has been paid most of a prize.
  bool AllPaid(View<double> values, double prize) const {
    return std::ranges::all_of(std::views::iota(0, dynamics_.states()), [&](int32_t s) {
      return target_[s] || lost_[s] || values[s] < prize / 2;
    });
  }

  // Takes the prize back, and fills in the states that were stopped.
  void Finish(double prize, double at_target, Solution& solution) const {
    const size_t states = dynamics_.states();
    for (size_t i = 0; i < solution.values.size(); ++i) {
      const size_t s = i % states;
      solution.values[i] = target_[s] ? at_target
                           : lost_[s] ? HUGE_VAL
                                      : solution.values[i] - prize;
      if (solution.policy.empty() || (!target_[s] && !lost_[s])) continue;
      const int32_t pair = choice_[s] >= 0 || dynamics_.terminal(s)
                               ? choice_[s]
                               : static_cast<int32_t>(dynamics_.first_pair[s]);
      solution.policy[i] = pair < 0 ? -1 : model_.action[pair];
    }
    solution.start_value = StartValue(model_.start, solution.values);
  }

 private:
  const Model& model_;
  const Dynamics& dynamics_;
  const Graph graph_;
  const Flags target_;
  Flags allowed_;
  Flags lost_;             // The states whose value is infinite.
  Array<int32_t> choice_;  // A pair for each of those.
  Array<double> hits_;     // For each pair, the chance that it reaches the target.
  Flags misses_;           // For each pair, whether it may end the episode elsewhere.
};

}  // namespace

absl::StatusOr<Solution> AnswerToTarget(const Model& model, const Policy* policy,
                                        SolveOptions options, Job& job) {
  if (options.targets.empty()) return Error(kBadOption, "reach needs a target");
  if (options.gamma.value_or(1) != 1 || options.average || options.q || options.occupancy ||
      !options.terminal_values.empty() || (options.horizon && !options.reach)) {
    return Error(kBadOption,
                 "a target goes with no discount, average, q, occupancy or terminal_values, and "
                 "with a horizon only for reach");
  }
  options.gamma = 1;
  RETURN_IF_ERROR(Discount(model, options).status());
  const Monitor clock(options, job);
  const std::optional<double> limit = options.time_limit;
  ASSIGN_OR_RETURN(Flags target, FindTarget(model, options.targets));
  Array<double> taken;
  if (policy != nullptr) {
    ASSIGN_OR_RETURN(taken, PairWeights(*policy, model));
  }
  Quest quest(model, std::move(target), taken, job);
  options.minimize |= model.costs && !options.reach;
  const bool least = policy == nullptr && options.minimize;
  if (!options.reach) least ? quest.KeepSure() : quest.DropAvoidable(policy == nullptr);
  const auto answer = [&](double prize) -> absl::StatusOr<Solution> {
    ASSIGN_OR_RETURN(const Model stopped, quest.Stopped(options.reach ? 0 : 1, prize));
    if (limit) options.time_limit = std::max(0.0, *limit - clock.seconds());
    if (policy == nullptr) return Solve(stopped, options, job);
    ASSIGN_OR_RETURN(Policy own, Translate(*policy, *model.spaces));
    std::erase_if(own.entries, [&](const Policy::Entry& entry) { return quest.Over(entry.state); });
    return Evaluate(stopped, own, options, job);
  };
  double prize = options.reach ? 1 : 0;
  ASSIGN_OR_RETURN(Solution solution, answer(prize));
  // The least total would settle in a free cycle. A large enough prize makes leaving it pay.
  if (!options.reach && least && quest.HasFreeCycle()) {
    for (const double value : solution.values)
      prize = std::min(prize, -4 * (1 + (std::isfinite(value) ? std::abs(value) : 0)));
    for (;; prize *= 8) {
      ASSIGN_OR_RETURN(solution, answer(prize));
      if (quest.AllPaid(solution.values, prize) || solution.stop_reason == StopReason::kTimeLimit)
        break;
    }
  }
  quest.Finish(options.reach ? 0 : prize, options.reach ? 1 : 0, solution);
  if (options.reach) {
    for (double& chance : solution.values) chance = std::clamp(chance, 0.0, 1.0);
  }
  solution.seconds = clock.seconds();
  return solution;
}

}  // namespace markval
