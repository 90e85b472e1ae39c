#include "server/core/pomdp/report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "server/core/bellman/graph.h"
#include "server/core/pomdp/belief.h"

namespace markval::pomdp {
namespace {

// The greatest common divisor of the lengths of the cycles of an irreducible chain.
int32_t Period(const Dynamics& dynamics, Job& job) {
  std::vector<int32_t> level(dynamics.states(), -1);
  std::vector<int32_t> queue = {0};
  level[0] = 0;
  int32_t period = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    job.PollAt(i);
    const int32_t state = queue[i];
    for (const uint32_t pair : dynamics.pairs(state)) {
      for (const int32_t next : dynamics.successors(pair)) {
        if (level[next] < 0) {
          level[next] = level[state] + 1;
          queue.push_back(next);
        }
        period = std::gcd(period, level[state] + 1 - level[next]);
      }
    }
  }
  return period;
}

// An action and observation reset the belief if what follows them is the same from every state.
void FindResets(const Model& pomdp, ChainReport& report, Job& job) {
  const auto same = [](const Belief& a, const Belief& b) {
    return a.state == b.state && std::ranges::equal(a.chance, b.chance, [](double x, double y) {
             return std::abs(x - y) <= 1e-9 * x;
           });
  };
  for (int32_t action = 0; action < pomdp.spaces->actions.size(); ++action) {
    std::map<int32_t, Belief> after;  // With no states where they differ.
    for (int32_t state = 0; state < pomdp.dynamics.states(); ++state) {
      job.Poll();
      for (const Branch& branch : Branches(pomdp, {{state}, {1}}, action)) {
        Belief& known = after.try_emplace(branch.observation, branch.belief).first->second;
        if (!same(known, branch.belief)) known = {};
      }
    }
    for (const auto& [observation, belief] : after) {
      if (belief.size() == 0) continue;
      report.reset_action.push_back(action);
      report.reset_observation.push_back(observation);
      if (belief.size() == 1) report.distinguishable.push_back(belief.state[0]);
    }
  }
  std::vector<int32_t>& states = report.distinguishable;
  std::ranges::sort(states);
  states.erase(std::unique(states.begin(), states.end()), states.end());
}

}  // namespace

ChainReport Inspect(const Model& model, Job& job) {
  const Dynamics& dynamics = model.dynamics;
  const bellman::Graph graph(dynamics, job);
  const bellman::Components classes = graph.ClosedClasses(graph.AllPairs());
  ChainReport report{.irreducible = !dynamics.leaks && classes.count == 1 &&
                                    std::ranges::count(classes.of, -1) == 0,
                     .closed_classes = classes.count};
  if (report.irreducible) report.period = Period(dynamics, job);
  if (model.sensor) FindResets(model, report, job);
  const bool forgets = !model.sensor || !report.reset_action.empty();
  report.guaranteed = report.period == 1 && forgets;
  report.reason = dynamics.leaks        ? "episodes can end, so it depends on where they restart"
                  : !report.irreducible ? "some states cannot be reached from others"
                  : report.period > 1   ? fmt::format("the chain has period {}", report.period)
                  : !forgets            ? "no action and observation reset the belief"
                  : model.sensor
                      ? "the chain is irreducible and aperiodic, and the belief can be reset"
                      : "the chain is irreducible and aperiodic";
  return report;
}

}  // namespace markval::pomdp
