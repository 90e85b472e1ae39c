// The total reward. What a policy can do for ever decides which totals are finite: gain without
// limit, idle for nothing, or lose without limit. Each set of states in which it can idle becomes
// one state that may stop, and what is left goes to SolveTransient.

#include <algorithm>
#include <utility>

#include "server/core/solve/criteria.h"
#include "server/core/solve/derived.h"
#include "server/core/solve/relaxation.h"

namespace markval {
namespace {

// The sign of the best gain of each of `classes`, which are the only states of `problem` and cannot
// be left; 0 where it cannot be told from zero. `choice` gets a policy that earns the positive
// ones.
std::vector<int> GainSigns(const Problem& problem, const Components& classes,
                           Array<int32_t>& choice, Monitor& monitor) {
  Relaxation relaxation(problem, monitor);
  std::vector<int> signs(classes.count, 0);
  choice.resize(classes.of.size());
  for (;;) {
    const double rounding = relaxation.Measure(0).rounding;
    std::vector<Residual> gain(classes.count);
    std::vector<double> level(classes.count);
    for (int32_t state = 0; state < problem.dynamics.states(); ++state) {
      const int32_t c = classes.of[state];
      gain[c] = gain[c] + Residual{relaxation.Excess(state), relaxation.Excess(state)};

      if (signs[c] == 0) choice[state] = relaxation.choice()[state];
    }
    double miss = 0;
    for (int32_t c = 0; c < classes.count; ++c) {
      if (signs[c] == 0) signs[c] = gain[c].low > rounding ? 1 : gain[c].high < -rounding ? -1 : 0;
      if (signs[c] == 0) miss = std::max(miss, gain[c].Radius(problem.dynamics));
    }
    const auto offset = [&](int32_t state) { return -gain[classes.of[state]].middle(); };
    if (miss <= rounding || !relaxation.Step(offset, miss, rounding)) return signs;
    for (size_t state = 0; state < choice.size(); ++state)
      level[classes.of[state]] = relaxation.values()[state];
    for (size_t state = 0; state < choice.size(); ++state)
      relaxation.values()[state] -= level[classes.of[state]];
  }
}

class Total {
 public:
  Total(const Problem& problem, const Spaces& spaces, Monitor& monitor)
      : problem_(problem),
        dynamics_(problem.dynamics),
        spaces_(spaces),
        monitor_(monitor),
        graph_(dynamics_, monitor.job()),
        winning_(dynamics_.states(), 0),
        policy_(dynamics_.states(), -1) {}

  absl::StatusOr<Solution> Solve() && {
    FindFreeCycles();
    const std::vector<int32_t> undecided = FindPayingCycles();

    Flags goal = winning_;
    for (int32_t state = 0; state < dynamics_.states(); ++state)
      goal[state] |= idle_.of[state] >= 0;
    Flags safe = graph_.AllPairs();
    Flags finite = graph_.SurelyEnding(goal, safe);
    Flags may_win = winning_;
    Array<int32_t> unused(may_win.size());
    graph_.Attract(graph_.AllPairs(), may_win, unused);
    graph_.Attract(safe, winning_, policy_);
    for (const int32_t state : undecided) {
      if (winning_[state]) continue;
      if (monitor_.OutOfTime()) {
        return Error(kNoAnswer,
                     "time ran out before it was known whether the total of {} is finite",
                     spaces_.Name(state));
      }
      return Error(kNoAnswer,
                   "the total reward of {} is undefined: it is on a cycle whose gains and losses "
                   "cancel, so their sum need never settle; change its rewards, or ask for a "
                   "discounted value instead",
                   spaces_.Name(state));
    }
    for (int32_t state = 0; state < dynamics_.states(); ++state) {
      if (may_win[state] && !winning_[state]) {
        return Error(kNoAnswer,
                     "the total reward of {} is undefined: from there it can grow without "
                     "limit, but only at the risk of falling without limit; ask for a discounted "
                     "value instead",
                     spaces_.Name(state));
      }
      finite[state] &= !winning_[state] && !dynamics_.terminal(state);
    }
    return SolveFinite(finite, safe);
  }

 private:
  // Among the sets that can be kept to without a loss, tells those with a gain from the idle ones.
  void FindFreeCycles() {
    inside_.resize(dynamics_.pair_count());
    std::ranges::transform(problem_.reward, inside_.begin(), [](double r) { return r >= 0; });
    idle_ = graph_.EndComponents(inside_);
    for (int32_t pair = 0; pair < std::ssize(inside_); ++pair) {
      if (inside_[pair] && problem_.reward[pair] > 0) Adopt(pair, winning_);
    }
    graph_.Attract(inside_, winning_, policy_);
  }

  // Finds the sets in which gains outweigh losses, and returns the states of those in which they
  // cancel.
  std::vector<int32_t> FindPayingCycles() {
    std::vector<int32_t> undecided;
    bool gains = false;
    for (size_t pair = 0; pair < inside_.size(); ++pair) {
      gains |= problem_.reward[pair] > 0 && dynamics_.ending(pair) == 0;
    }
    if (!gains || std::ranges::min(problem_.reward) >= 0) return undecided;

    Flags rest(winning_.size());
    std::ranges::transform(winning_, rest.begin(), std::logical_not());
    int32_t idlers = 0;
    const Derived merged =
        Quotient(problem_, Nodes(rest, idlers), Outside(graph_.AllPairs()), 0, monitor_.job());
    const Graph graph(merged.dynamics, monitor_.job());
    Flags staying = graph.AllPairs();
    const Components cycles = graph.EndComponents(staying);
    std::vector<int32_t> number(cycles.count, -1);  // Of those that have a gain in them.
    Components classes;
    for (size_t pair = 0; pair < staying.size(); ++pair) {
      if (!staying[pair] || merged.reward[pair] <= 0) continue;
      if (int32_t& own = number[cycles.of[graph.StateOf(pair)]]; own < 0) own = classes.count++;
    }
    if (classes.count == 0) return undecided;
    Components kept;
    for (const int32_t cycle : cycles.of) {
      const bool mixed = cycle >= 0 && number[cycle] >= 0;
      kept.of.push_back(mixed ? kept.count++ : -1);
      if (mixed) classes.of.push_back(number[cycle]);
    }

    const Derived mixed = Quotient(merged.problem(), kept, staying, 0, monitor_.job());
    Array<int32_t> choice;
    const std::vector<int> signs = GainSigns(mixed.problem(), classes, choice, monitor_);
    for (size_t node = 0; node < choice.size(); ++node) {
      const int32_t pair = merged.origin[mixed.origin[choice[node]]];
      const int sign = signs[classes.of[node]];
      if (sign > 0) Adopt(pair, winning_);
      if (sign == 0) undecided.push_back(graph_.StateOf(pair));
    }
    graph_.Attract(inside_, winning_, policy_);
    return undecided;
  }

  Solution SolveFinite(const Flags& finite, const Flags& safe) {
    int32_t idlers = 0;
    const Components nodes = Nodes(finite, idlers);
    const bool all_finite = std::ranges::all_of(
        std::views::iota(0, dynamics_.states()),
        [&](int32_t state) { return finite[state] || dynamics_.terminal(state); });
    if (all_finite && idlers == 0 && nodes.count > 0) return SolveTransient(problem_, monitor_);
    Solution solution{.tolerance = monitor_.Tolerance(0, 0)};
    if (nodes.count > 0) {
      const Derived rest = Quotient(problem_, nodes, Outside(safe), idlers, monitor_.job());
      solution = SolveTransient(rest.problem(), monitor_);
      // Within an idle set, the policy walks to the way out; a merely greedy one could circle.
      Flags leaving(finite.size(), 0);
      for (const int32_t pair : solution.policy) {
        if (rest.origin[pair] >= 0) Adopt(rest.origin[pair], leaving);
      }
      graph_.Attract(inside_, leaving, policy_);
    }
    Array<double> values(finite.size());
    for (int32_t state = 0; state < dynamics_.states(); ++state) {
      values[state] = finite[state]               ? solution.values[nodes.of[state]]
                      : dynamics_.terminal(state) ? 0
                      : winning_[state]           ? kInfinity
                                                  : -kInfinity;
      // A state still without a choice either stays idle, or is lost whatever it does.
      for (const uint32_t pair : dynamics_.pairs(state)) {
        if (policy_[state] < 0 && (inside_[pair] || !finite[state]))
          policy_[state] = static_cast<int32_t>(pair);
      }
    }
    solution.values = std::move(values);
    solution.policy = std::move(policy_);
    return solution;
  }

  // A node for each idle set among `states`, which come first and number `idlers`, and for each of
  // the other `states`.
  Components Nodes(const Flags& states, int32_t& idlers) const {
    Components nodes{Array<int32_t>(states.size(), -1)};
    std::vector<int32_t> number(idle_.count, -1);
    for (size_t state = 0; state < states.size(); ++state) {
      if (!states[state] || idle_.of[state] < 0) continue;
      int32_t& own = number[idle_.of[state]];
      nodes.of[state] = own = own < 0 ? nodes.count++ : own;
    }
    idlers = nodes.count;
    for (size_t state = 0; state < states.size(); ++state) {
      if (states[state] && idle_.of[state] < 0) nodes.of[state] = nodes.count++;
    }
    return nodes;
  }

  Flags Outside(Flags pairs) const {
    for (size_t pair = 0; pair < pairs.size(); ++pair) pairs[pair] &= !inside_[pair];
    return pairs;
  }

  // Makes a pair its state's choice, and flags the state.
  void Adopt(int32_t pair, Flags& states) {
    if (!std::exchange(states[graph_.StateOf(pair)], 1)) policy_[graph_.StateOf(pair)] = pair;
  }

  const Problem problem_;
  const Dynamics& dynamics_;
  const Spaces& spaces_;
  Monitor& monitor_;
  const Graph graph_;
  Components idle_;  // The sets that can be kept to without a loss; idle unless they are winning.
  Flags inside_;     // The pairs that keep to them.
  Flags winning_;    // The states whose total is infinite.
  Array<int32_t> policy_;
};

}  // namespace

absl::StatusOr<Solution> SolveTotal(const Problem& problem, const Spaces& spaces,
                                    Monitor& monitor) {
  return Total(problem, spaces, monitor).Solve();
}

}  // namespace markval
