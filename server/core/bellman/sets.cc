#include "server/core/bellman/sets.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "server/core/base/memory.h"
#include "server/core/model/transition_columns.h"
#include "server/core/numeric/rounding.h"

namespace markval::bellman {
namespace {

// The furthest q from a share p, towards an `end` of [0, 1], with KL(p, q) <= divergence. If p is
// of n draws, the truth is beyond that with a chance of at most exp(-n divergence) (Chernoff 1952).
double Furthest(double p, double end, double divergence) {
  constexpr int kHalvings = 50;
  const auto term = [](double a, double b) { return a > 0 ? a * std::log(a / b) : 0; };
  double within = p;
  for (int i = 0; i < kHalvings && within != end; ++i) {
    const double q = (within + end) / 2;
    (term(p, q) + term(1 - p, 1 - q) <= divergence ? within : end) = q;
  }
  return end;
}

// Gives the last pair intervals that each miss with a chance of at most 2 exp(-n divergence), and
// one more outcome for all the states that it has not been seen to lead to. That pays what suits
// nature among the rewards that were seen.
void AddIntervals(double divergence, bool optimistic, Sets& sets) {
  const size_t first = sets.begin.back();
  std::set<int32_t> seen;
  for (size_t i = first; i < sets.next.size(); ++i) {
    sets.low.push_back(Furthest(sets.nominal[i], 0, divergence));
    sets.high.push_back(Furthest(sets.nominal[i], 1, divergence));
    seen.insert(sets.next[i] < 0 ? ~sets.next[i] : sets.next[i]);
  }
  const auto unseen = static_cast<double>(sets.anywhere - std::ssize(seen));
  if (unseen == 0) return;
  const auto [least, most] = std::ranges::minmax(View<double>(sets.reward).subspan(first));
  sets.goes_anywhere = true;
  sets.next.push_back(sets.anywhere);
  sets.reward.push_back(optimistic ? most : least);
  sets.nominal.push_back(0);
  sets.low.push_back(0);
  sets.high.push_back(std::min(-unseen * std::expm1(-divergence), 1.0));
}

}  // namespace

Sets::Sets(const Model& model, const Payoff& payoff, double sign, const Uncertainty& uncertainty)
    : low(model.low),
      high(model.high),
      radius(uncertainty.radius.value_or(0)),
      anywhere(model.dynamics.states()) {
  constexpr double kBytesOfAnOutcome = 80;  // With what a solve adds.
  const Dynamics& dynamics = model.dynamics;
  const auto listed = static_cast<double>(dynamics.transitions + model.outcomes.column.size());
  ReserveOrThrow(kBytesOfAnOutcome * listed);
  // The chance of a miss is shared among both ends of every transition that there could be.
  const double ends = 2 * (static_cast<double>(dynamics.pair_count()) * anywhere + listed);
  const double surprise = std::log(ends / (1 - uncertainty.confidence.value_or(0)));
  ForEachPair(model, payoff, [&](uint32_t pair, const PairOutcomes& outcomes) {
    for (int64_t i = 0; i < outcomes.size(); ++i) {
      const Transition outcome = outcomes[i];
      next.push_back(outcome.next_state);
      reward.push_back(0 + sign * outcome.reward);
      nominal.push_back(outcome.probability);
    }
    if (uncertainty.confidence)
      AddIntervals(surprise / model.counts[pair], uncertainty.optimistic, *this);
    most_outcomes = std::max(most_outcomes, static_cast<int32_t>(next.size() - begin.back()));
    begin.push_back(next.size());
  });
}

// Within intervals, each outcome gets its low end, and the rest goes to the favourites. Within a
// radius, the favourite gains half of it from those that nature likes least.
size_t Sets::Choose(size_t pair, View<uint32_t> order, double* chances) const {
  const uint32_t first = begin[pair];
  const bool intervals = !low.empty();
  // What only rounding leaves must not make a transition possible, or keep it so.
  const double rounding = numeric::kUnitRoundoff * static_cast<double>(order.size());
  double left = intervals ? 1 : radius / 2;
  for (const uint32_t i : outcomes(pair)) {
    chances[i - first] = intervals ? low[i] : nominal[i];
    left -= intervals ? low[i] : 0;
  }
  size_t last = intervals ? 0 : order.size() - 1;
  if (intervals) {
    for (size_t at = 0; at < order.size() && left > rounding; last = at++) {
      const uint32_t i = order[at];
      const double moved = std::min(high[i] - low[i], left);
      chances[i - first] += moved;
      left -= moved;
    }
    return last;
  }
  for (size_t at = order.size() - 1; at > 0 && left > rounding * radius; last = at--) {
    double& chance = chances[order[at] - first];
    const double moved = chance <= left + rounding * radius ? chance : left;
    chances[order[0] - first] += moved;
    chance -= moved;
    left -= moved;
  }
  return last;
}

Array<Transition> Sets::Transitions(const Model& model, View<double> chances, int32_t chosen,
                                    double sign) const {
  Array<Transition> all;
  for (int32_t state = 0; state < model.dynamics.states(); ++state) {
    for (const uint32_t pair : model.dynamics.pairs(state)) {
      for (const uint32_t i : outcomes(pair)) {
        if (chances[i] == 0) continue;
        all.push_back({state, model.action[pair], next[i] == anywhere ? chosen : next[i], 0,
                       chances[i], 0 + sign * reward[i]});
      }
    }
  }
  return all;
}

}  // namespace markval::bellman
