#include "server/core/bellman/graph.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace markval::bellman {
namespace {

// Rounds of search over the whole graph, after which an erosion also searches locally.
constexpr int kPlainRounds = 2;

// Renumbers the components that `keep` flags, and drops the rest.
Components Select(Components all, const Flags& keep) {
  std::vector<int32_t> number(all.count, -1);
  int32_t count = 0;
  for (int32_t& component : all.of) {
    if (component < 0) continue;
    if (keep[component] && number[component] < 0) number[component] = count++;
    component = number[component];
  }
  return {std::move(all.of), count};
}

}  // namespace

// A trap is a set of states, none of them `safe`, that no allowed pair leaves or ends the episode
// from. This forbids every pair that may enter a trap from outside, which can make more traps.
//
// Traps of one state are found by counting. Larger ones would take a search of the whole graph
// each, so short searches from the states that have lost a pair look for them too (Chatterjee and
// Henzinger 2011).
class Graph::Erosion {
 public:
  Erosion(const Graph& graph, const Flags& safe, Flags& allowed)
      : graph_(graph),
        dynamics_(graph.dynamics_),
        safe_(safe),
        allowed_(allowed),
        moving_(dynamics_.states(), 0),
        trapped_(dynamics_.states(), 0),
        found_(dynamics_.states(), 0) {
    for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
      graph.job_.PollAt(pair);
      if (allowed[pair] && Moves(pair)) ++moving_[graph.StateOf(pair)];
    }
    for (int32_t state = 0; state < dynamics_.states(); ++state) {
      if (moving_[state] == 0) Trap(state);
    }
  }

  const Flags& trapped() const { return trapped_; }

  // Takes a state to be a trap of its own.
  void Trap(int32_t state) {
    if (!safe_[state] && !std::exchange(trapped_[state], 1)) waiting_.push_back(state);
  }

  void Forbid(uint32_t pair) {
    if (!std::exchange(allowed_[pair], 0)) return;
    const int32_t state = graph_.StateOf(pair);
    if (--moving_[state] == 0) {
      Trap(state);
    } else {
      touched_.push_back(state);
    }
  }

  // Searches that fail may together read the graph once, and each about the square root of that.
  void Run(bool search_locally) {
    const auto size = static_cast<int64_t>(dynamics_.transitions + dynamics_.pair_count());
    const auto longest = static_cast<int64_t>(2 * std::sqrt(size));
    for (int64_t left = search_locally ? size : 0, steps = 0;;) {
      graph_.job_.PollAt(++steps);
      if (!waiting_.empty()) {
        const int32_t state = waiting_.back();
        waiting_.pop_back();
        for (const int32_t pair : graph_.entering_[state]) Forbid(pair);
      } else if (!touched_.empty() && left > 0) {
        const int32_t state = touched_.back();
        touched_.pop_back();
        if (!trapped_[state] && !CutOffTrap(state, longest)) left -= longest;
      } else {
        return touched_.clear();
      }
    }
  }

 private:
  bool Moves(uint32_t pair) const {
    const View<int32_t> next = dynamics_.successors(pair);
    return next.size() != 1 || next[0] != graph_.StateOf(pair) || dynamics_.ending(pair) > 0;
  }

  // Looks for all that `root` leads to, within so many `steps`, and cuts it off if it is a trap.
  bool CutOffTrap(int32_t root, int64_t steps) {
    std::vector<int32_t> trap = {root};
    found_[root] = 1;
    for (size_t i = 0; i < trap.size() && steps >= 0; ++i) {
      if (safe_[trap[i]]) steps = -1;
      for (const uint32_t pair : dynamics_.pairs(trap[i])) {
        if (--steps < 0 || !allowed_[pair]) continue;
        steps -= dynamics_.ending(pair) > 0 ? steps + 1 : std::ssize(dynamics_.successors(pair));
        for (const int32_t next : dynamics_.successors(pair)) {
          if (!std::exchange(found_[next], 1)) trap.push_back(next);
        }
      }
    }
    for (size_t i = 0; i < trap.size() && steps >= 0; ++i) {
      for (const int32_t pair : graph_.entering_[trap[i]]) {
        if (!found_[graph_.StateOf(pair)]) Forbid(pair);
      }
    }
    for (const int32_t state : trap) found_[state] = 0;
    return steps >= 0;
  }

  const Graph& graph_;
  const Dynamics& dynamics_;
  const Flags& safe_;
  Flags& allowed_;
  Array<int32_t> moving_;         // How many allowed pairs of each state may leave it.
  Flags trapped_;                 // The traps of one state.
  Flags found_;                   // By the search under way.
  std::vector<int32_t> waiting_;  // Trapped, with the pairs that enter them still to forbid.
  std::vector<int32_t> touched_;  // They have lost a pair.
};

Graph::Graph(const Dynamics& dynamics, Job& job)
    : dynamics_(dynamics), job_(job), state_of_pair_(dynamics.pair_count()) {
  entering_ = numeric::GroupBy(dynamics.states(), [&](const auto& add) {
    for (int32_t state = 0; state < dynamics.states(); ++state) {
      for (const uint32_t pair : dynamics.pairs(state)) {
        job.PollAt(pair);
        state_of_pair_[pair] = state;
        for (const int32_t next : dynamics.successors(pair)) {
          if (next != state) add(next, static_cast<int32_t>(pair));
        }
      }
    }
  });
}

Components Graph::StrongComponents(const Flags& allowed, const Flags& left_out) const {
  Components result{Array<int32_t>(dynamics_.states(), -1)};
  ForEachComponent(dynamics_, {allowed, left_out}, job_, [&](View<int32_t> states) {
    for (const int32_t state : states) result.of[state] = result.count;
    ++result.count;
    return true;
  });
  return result;
}

bool Graph::Leaves(uint32_t pair, const Array<int32_t>& component) const {
  job_.PollAt(pair);
  return dynamics_.ending(pair) > 0 ||
         std::ranges::any_of(dynamics_.successors(pair), [&](int32_t next) {
           return component[next] != component[StateOf(pair)];
         });
}

Components Graph::ClosedClasses(const Flags& allowed) const {
  Components strong = StrongComponents(allowed, {});
  Flags closed(strong.count, 1);
  for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
    if (allowed[pair] && Leaves(pair, strong.of)) closed[strong.of[StateOf(pair)]] = 0;
  }
  return Select(std::move(strong), closed);
}

Components Graph::EndComponents(Flags& allowed) const {
  for (uint32_t pair = 0; pair < allowed.size(); ++pair)
    allowed[pair] &= dynamics_.ending(pair) == 0;
  const Flags none(dynamics_.states(), 0);
  Erosion erosion(*this, none, allowed);
  for (int round = 0;; ++round) {
    erosion.Run(round >= kPlainRounds);
    Components strong = StrongComponents(allowed, erosion.trapped());
    std::vector<uint32_t> leaving;
    Flags stays(strong.count, 0);
    for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
      if (!allowed[pair]) continue;
      int32_t& component = strong.of[StateOf(pair)];
      if (component < 0) {  // A trap of one state, with a loop.
        component = strong.count++;
        stays.push_back(1);
      }
      if (Leaves(pair, strong.of)) leaving.push_back(pair);
      stays[component] = 1;
    }
    if (leaving.empty()) return Select(std::move(strong), stays);
    for (const uint32_t pair : leaving) erosion.Forbid(pair);
  }
}

void Graph::Attract(const Flags& allowed, Flags& reached, Array<int32_t>& choice) const {
  std::vector<int32_t> queue;
  for (int32_t state = 0; state < dynamics_.states(); ++state) {
    if (reached[state]) queue.push_back(state);
  }
  for (size_t i = 0; i < queue.size(); ++i) {
    job_.PollAt(i);
    for (const int32_t pair : entering_[queue[i]]) {
      if (!allowed[pair] || std::exchange(reached[StateOf(pair)], 1)) continue;
      choice[StateOf(pair)] = pair;
      queue.push_back(StateOf(pair));
    }
  }
}

Flags Graph::SurelyEnding(const Flags& goal, Flags& allowed, Array<int32_t>& choice) const {
  Flags ends = goal;
  for (int32_t state = 0; state < dynamics_.states(); ++state)
    ends[state] |= dynamics_.terminal(state);
  Erosion erosion(*this, ends, allowed);
  for (int round = 0;; ++round) {
    erosion.Run(round >= kPlainRounds);
    Flags reached = ends;
    for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
      if (allowed[pair] && dynamics_.ending(pair) > 0 && !std::exchange(reached[StateOf(pair)], 1))
        choice[StateOf(pair)] = static_cast<int32_t>(pair);
    }
    Attract(allowed, reached, choice);
    bool narrowed = false;
    for (int32_t state = 0; state < dynamics_.states(); ++state) {
      if (reached[state]) continue;
      narrowed |= !erosion.trapped()[state];
      erosion.Trap(state);
    }
    if (!narrowed) return reached;
  }
}

}  // namespace markval::bellman
