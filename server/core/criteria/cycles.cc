// What a policy can do for ever decides which totals are finite: gain without limit, idle for
// nothing, or lose without limit. The graph also shows which states surely attain the greatest
// total that there can be, however long that takes. Of the others, each set in which a policy can
// idle becomes one state, and what is left goes to SolveTransient.

#include "server/core/criteria/cycles.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/bellman/derived.h"
#include "server/core/bellman/graph.h"
#include "server/core/criteria/class_gains.h"

namespace markval::criteria {
namespace {

using bellman::Components;
using bellman::Derived;
using bellman::Problem;

// For each transition.
constexpr double kWorkToSweep = 10;
constexpr double kWorkToSearch = 60;

// The same total in every state, within rounding.
Totals Constant(const Problem& problem, double value) {
  const Dynamics& dynamics = problem.dynamics;
  const double error = 4 * numeric::RelativeRounding(dynamics.terms) * std::abs(value);
  return {Array<double>(dynamics.states(), value), Array<double>(dynamics.states(), error),
          Array<int32_t>(dynamics.first_pair.begin(), dynamics.first_pair.end() - 1)};
}

// If every allowed pair pays at most c times its chance of ending the episode, no total passes c.
// That is so for a probability, with c = 1. The least such c is the ceiling.
class Ceiling {
 public:
  // An empty `allowed` is all. The ceiling is at least `least`.
  Ceiling(const Problem& problem, View<uint8_t> allowed, double least)
      : problem_(problem), value_(problem.reward_error > 0 ? HUGE_VAL : least) {
    for (size_t pair = 0; pair < problem.reward.size(); ++pair) {
      if (allowed.empty() || allowed[pair]) value_ = std::fmax(value_, Ratio(pair));
    }
  }

  double value() const { return value_; }
  // Whether a pair gives up nothing of it.
  bool Keeps(size_t pair) const {
    return std::isfinite(value_) &&
           !(Ratio(pair) <
             value_ - numeric::RelativeRounding(problem_.dynamics.terms) * std::abs(value_));
  }

 private:
  // NaN for a pair that neither pays nor ends.
  double Ratio(size_t pair) const { return problem_.reward[pair] / problem_.dynamics.ending(pair); }

  const Problem& problem_;
  double value_;
};

class Cycles {
 public:
  Cycles(const Problem& problem, Endless endless, engine::Monitor& monitor)
      : problem_(problem),
        dynamics_(problem.dynamics),
        states_(dynamics_.states()),
        endless_(endless),
        monitor_(monitor),
        safe_(dynamics_.pair_count()),
        winning_(states_, 0),
        open_(states_, 1),
        totals_{Array<double>(states_, 0), Array<double>(states_, 0), Array<int32_t>(states_, -1)} {
    std::ranges::transform(problem.reward, safe_.begin(), [](double r) { return r > -HUGE_VAL; });
    monitor.Spend(engine::Method::kGraph,
                  kWorkToSweep * static_cast<double>(dynamics_.transitions));
  }

  absl::StatusOr<Totals> Solve(double allowance, View<double> guess, StateNames names) && {
    if (endless_ == Endless::kMinusInfinity) DropLosing(Flags(states_, 0));
    FindFreeCycles();
    const std::vector<int32_t> undecided = FindPayingCycles();
    Flags may_win = winning_;
    if (endless_ == Endless::kItsRewards) {
      Flags goal = winning_;
      for (int32_t s = 0; s < states_; ++s) goal[s] |= idle_.of[s] >= 0;
      DropLosing(goal);
      MarkChancesOfWinning(may_win);
    }
    SpreadWinning();
    RETURN_IF_ERROR(CheckDefined(undecided, may_win, names));
    SettleAtCeiling();
    SolveOpen(allowance, guess);
    // A state still without a choice either stays idle, or is lost whatever it does.
    for (int32_t s = 0; s < states_; ++s) {
      for (const uint32_t pair : dynamics_.pairs(s)) {
        if (policy_[s] < 0 && (inside_[pair] || std::isinf(totals_.values[s])))
          policy_[s] = static_cast<int32_t>(pair);
      }
    }
    return std::move(totals_);
  }

 private:
  const bellman::Graph& graph() {
    if (graph_) return *graph_;
    monitor_.Spend(engine::Method::kGraph,
                   kWorkToSearch * static_cast<double>(dynamics_.transitions));
    return graph_.emplace(dynamics_, monitor_.job());
  }

  // Extends some states to those that may reach them, with the policy that does.
  void Attract(const Flags& allowed, Flags& states) {
    if (std::ranges::count(states, 1) > 0) graph().Attract(allowed, states, policy_);
  }

  // Gives up the states from which no policy surely ends the episode or reaches `goal`.
  void DropLosing(const Flags& goal) {
    if (dynamics_.leaks && std::ranges::count(safe_, 0) == 0) return;
    Array<int32_t> unused(states_);
    open_ = graph().SurelyEnding(goal, safe_, unused);
    for (int32_t s = 0; s < states_; ++s) {
      if (open_[s]) continue;
      totals_.values[s] = -HUGE_VAL;
      for (const uint32_t pair : dynamics_.pairs(s)) safe_[pair] = 0;
    }
  }

  // Among the sets that can be kept to without a loss, tells those with a gain from the idle ones.
  void FindFreeCycles() {
    const bool all_win = endless_ == Endless::kInfinity;
    inside_ = safe_;
    for (size_t pair = 0; pair < inside_.size(); ++pair)
      inside_[pair] &= (all_win || problem_.reward[pair] >= 0) && dynamics_.ending(pair) == 0;
    Array<int32_t> unused(states_);
    const auto lasting = bellman::QuickInvariantSet(dynamics_, inside_, unused, monitor_.job());
    if (lasting && std::ranges::count(*lasting, 1) == 0) {
      std::ranges::fill(inside_, 0);
      idle_.of.assign(states_, -1);
      return;
    }
    idle_ = graph().EndComponents(inside_);
    if (idle_.count == 0) return;
    for (int32_t pair = 0; pair < std::ssize(inside_); ++pair) {
      if (inside_[pair] && (all_win || problem_.reward[pair] > 0)) Adopt(pair, winning_);
    }
    Attract(inside_, winning_);
  }

  // Finds the sets in which gains outweigh losses, and returns the states of those in which they
  // cancel.
  std::vector<int32_t> FindPayingCycles() {
    bool gains = false;
    bool losses = false;
    for (size_t pair = 0; pair < safe_.size(); ++pair) {
      if (!safe_[pair] || dynamics_.ending(pair) > 0) continue;
      gains |= problem_.reward[pair] > 0;
      losses |= problem_.reward[pair] < 0;
    }
    if (!gains || !losses || endless_ == Endless::kInfinity) return {};

    Flags rest(states_);
    std::ranges::transform(winning_, rest.begin(), std::logical_not());
    int32_t idlers = 0;
    const Derived merged =
        Quotient(problem_, Nodes(rest, idlers), {.allowed = SafeExits()}, monitor_.job());
    const bellman::Graph of_merged(merged.dynamics, monitor_.job());
    Flags staying = of_merged.AllPairs();
    const Components cycles = of_merged.EndComponents(staying);
    std::vector<int32_t> number(cycles.count, -1);  // Of those that have a gain in them.
    Components classes;
    for (size_t pair = 0; pair < staying.size(); ++pair) {
      if (!staying[pair] || merged.reward[pair] <= 0) continue;
      if (int32_t& own = number[cycles.of[of_merged.StateOf(pair)]]; own < 0) own = classes.count++;
    }
    if (classes.count == 0) return {};
    Components kept;
    for (const int32_t cycle : cycles.of) {
      const bool mixed = cycle >= 0 && number[cycle] >= 0;
      kept.of.push_back(mixed ? kept.count++ : -1);
      if (mixed) classes.of.push_back(number[cycle]);
    }

    const Derived mixed = Quotient(merged.problem(), kept, {.allowed = staying}, monitor_.job());
    const ClassGains found =
        FindClassGains(mixed.problem(), classes, {.sign_will_do = true}, monitor_);
    std::vector<int32_t> undecided;
    for (size_t node = 0; node < found.policy.size(); ++node) {
      const int32_t pair = merged.origin[mixed.origin[found.policy[node]]];
      const bellman::Residual& gain = found.gains[classes.of[node]];
      if (gain.low > gain.rounding) {
        Adopt(pair, winning_);
      } else if (gain.high >= -gain.rounding) {
        undecided.push_back(graph().StateOf(pair));
      }
    }
    Attract(inside_, winning_);
    return undecided;
  }

  // Extends `may_win` to all the states that have some chance of an infinite total.
  void MarkChancesOfWinning(Flags& may_win) {
    for (size_t pair = 0; pair < safe_.size(); ++pair) {
      if (!(problem_.reward[pair] < HUGE_VAL)) may_win[graph().StateOf(pair)] = 1;
    }
    if (std::ranges::count(may_win, 1) == 0) return;
    Array<int32_t> unused(states_);
    graph().Attract(graph().AllPairs(), may_win, unused);
  }

  // A state wins if it can take that chance at no risk of losing.
  void SpreadWinning() {
    for (int32_t pair = 0; pair < std::ssize(safe_); ++pair) {
      if (safe_[pair] && problem_.reward[pair] == HUGE_VAL) Adopt(pair, winning_);
    }
    Attract(safe_, winning_);
    for (int32_t s = 0; s < states_; ++s) {
      if (winning_[s]) Close(s, HUGE_VAL);
    }
  }

  absl::Status CheckDefined(const std::vector<int32_t>& undecided, const Flags& may_win,
                            StateNames names) const {
    for (const int32_t state : undecided) {
      if (winning_[state]) continue;
      if (monitor_.OutOfTime()) {
        return Error(kNoAnswer,
                     "time ran out before it was known whether the total of {} is finite",
                     names(state));
      }
      return Error(kNoAnswer,
                   "the total reward of {} is undefined: it is on a cycle whose gains and losses "
                   "cancel, so their sum need never settle; change its rewards, or ask for a "
                   "discounted value instead",
                   names(state));
    }
    for (int32_t s = 0; s < states_; ++s) {
      if (may_win[s] && !winning_[s]) return RisksBothInfinities(names(s));
    }
    return absl::OkStatus();
  }

  // For a probability, these are the states that reach the target surely, or can surely avoid it.
  void SettleAtCeiling() {
    const bool may_idle = idle_.count > 0 && endless_ == Endless::kItsRewards;
    const Ceiling ceiling(problem_, safe_, may_idle ? 0 : -HUGE_VAL);
    if (!std::isfinite(ceiling.value())) return;
    Flags keeping(safe_.size());
    for (size_t pair = 0; pair < safe_.size(); ++pair)
      keeping[pair] = safe_[pair] && ceiling.Keeps(pair);
    Flags goal(states_, 0);
    for (int32_t s = 0; may_idle && ceiling.value() == 0 && s < states_; ++s)
      goal[s] = open_[s] && idle_.of[s] >= 0;
    Array<int32_t> choice(states_, -1);
    // With nowhere to idle, every policy of such pairs ends the episode.
    std::optional<Flags> found;
    if (idle_.count == 0)
      found = bellman::QuickInvariantSet(dynamics_, keeping, choice, monitor_.job());
    if (!found) std::ranges::fill(choice, -1);
    const Flags sure = found ? *std::move(found) : graph().SurelyEnding(goal, keeping, choice);
    ceiling_error_ = 4 * numeric::RelativeRounding(dynamics_.terms) * std::abs(ceiling.value());
    for (int32_t s = 0; s < states_; ++s) {
      if (!sure[s]) continue;
      Close(s, ceiling.value());
      totals_.errors[s] = ceiling_error_;
      policy_[s] = choice[s];
    }
  }

  void SolveOpen(double allowance, View<double> guess) {
    int32_t idlers = 0;
    const Components nodes = Nodes(open_, idlers);
    if (nodes.count == 0) return;
    Array<double> start(guess.empty() ? 0 : nodes.count);
    for (size_t s = 0; s < guess.size(); ++s) {
      if (open_[s]) start[nodes.of[s]] = guess[s];
    }
    Totals found;
    const auto solve = [&](const Problem& problem) {
      monitor_.Uninterrupted([&] { found = SolveTransient(problem, allowance, start, monitor_); });
    };
    if (nodes.count == states_ && idlers == 0 && std::ranges::count(safe_, 0) == 0) {
      solve(problem_);
      totals_ = std::move(found);
      return;
    }
    const Derived rest = Quotient(problem_, nodes,
                                  {.allowed = SafeExits(),
                                   .outside = totals_.values,
                                   .stoppers = endless_ == Endless::kItsRewards ? idlers : 0,
                                   .skip_loops = true},
                                  monitor_.job());
    solve(rest.problem());
    // Within an idle set, the policy walks to the way out; a merely greedy one could circle.
    Flags leaving(states_, 0);
    for (int32_t s = 0; s < states_; ++s) {
      const int32_t pair = open_[s] ? rest.origin[found.policy[nodes.of[s]]] : -1;
      if (pair < 0 || std::cmp_less(pair, dynamics_.first_pair[s]) ||
          std::cmp_greater_equal(pair, dynamics_.first_pair[s + 1]))
        continue;
      policy_[s] = pair;
      leaving[s] = 1;
    }
    if (idlers > 0) Attract(inside_, leaving);
    for (int32_t s = 0; s < states_; ++s) {
      if (!open_[s]) continue;
      totals_.values[s] = found.values[nodes.of[s]];
      totals_.errors[s] = found.errors[nodes.of[s]] + 2 * ceiling_error_;
    }
    totals_.stalled = found.stalled;
  }

  // A node for each idle set among `states`, which come first and number `idlers`, and for each of
  // the other `states`.
  Components Nodes(const Flags& states, int32_t& idlers) const {
    Components nodes{Array<int32_t>(states_, -1)};
    std::vector<int32_t> number(idle_.count, -1);
    for (int32_t s = 0; s < states_; ++s) {
      if (!states[s] || idle_.of[s] < 0) continue;
      int32_t& own = number[idle_.of[s]];
      nodes.of[s] = own = own < 0 ? nodes.count++ : own;
    }
    idlers = nodes.count;
    for (int32_t s = 0; s < states_; ++s) {
      if (states[s] && idle_.of[s] < 0) nodes.of[s] = nodes.count++;
    }
    return nodes;
  }

  // The safe pairs that do not idle.
  Flags SafeExits() const {
    Flags pairs = safe_;
    for (size_t pair = 0; pair < pairs.size(); ++pair) pairs[pair] &= !inside_[pair];
    return pairs;
  }

  void Close(int32_t state, double value) {
    open_[state] = 0;
    totals_.values[state] = value;
    for (const uint32_t pair : dynamics_.pairs(state)) safe_[pair] = 0;
  }

  // Makes a pair its state's choice, and flags the state.
  void Adopt(int32_t pair, Flags& states) {
    if (!std::exchange(states[graph().StateOf(pair)], 1)) policy_[graph().StateOf(pair)] = pair;
  }

  const Problem problem_;
  const Dynamics& dynamics_;
  const int32_t states_;
  const Endless endless_;
  engine::Monitor& monitor_;
  std::optional<bellman::Graph> graph_;
  Flags safe_;       // The pairs of open states that do not risk losing without limit.
  Components idle_;  // The sets that can be kept to without a loss; idle unless they are winning.
  Flags inside_;     // The pairs that keep to them.
  Flags winning_;    // The states whose total is infinite.
  Flags open_;       // Those whose total is not yet known.
  double ceiling_error_ = 0;
  Totals totals_;
  Array<int32_t>& policy_ = totals_.policy;
};

}  // namespace

absl::Status RisksBothInfinities(const std::string& state) {
  return Error(
      kNoAnswer,
      "the total reward of {} is undefined: from there it can grow without limit, but only "
      "at the risk of falling without limit; ask for a discounted value instead",
      state);
}

// Most problems need no search of their graph.
absl::StatusOr<Totals> SolveWithCycles(const Problem& problem, Endless endless, double allowance,
                                       View<double> guess, StateNames names,
                                       engine::Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const double largest =
      numeric::Compare(nullptr, problem.reward.data(), problem.reward.size()).norm();
  const auto pairs = std::views::iota(size_t{0}, dynamics.pair_count());
  const auto may_circle_freely = [&](size_t pair) {
    return dynamics.ending(pair) == 0 &&
           (problem.reward[pair] >= 0 || endless == Endless::kInfinity);
  };
  const bool chain = !dynamics.HasChoices();
  // Only the graph proves a total exactly, which is what no allowance asks of one that is 0.
  if (largest == HUGE_VAL || !dynamics.leaks ||
      (!chain && (allowance == 0 || std::ranges::any_of(pairs, may_circle_freely))))
    return Cycles(problem, endless, monitor).Solve(allowance, guess, names);
  if (chain) {
    const Ceiling ceiling(problem, {}, -HUGE_VAL);
    if (std::ranges::all_of(pairs, [&](size_t pair) { return ceiling.Keeps(pair); }))
      return Constant(problem, ceiling.value());
  }
  Totals totals;
  monitor.Uninterrupted([&] { totals = SolveTransient(problem, allowance, guess, monitor); });
  return totals;
}

}  // namespace markval::criteria
