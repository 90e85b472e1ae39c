#include "server/core/solve/graph.h"

#include <algorithm>
#include <utility>

namespace markval {
namespace {

// Renumbers the components that `keep` flags, and drops the rest.
Components Select(Components all, const Flags& keep) {
  std::vector<int32_t> number(all.count, -1);
  int32_t count = 0;
  for (int32_t& component : all.of) {
    if (keep[component] && number[component] < 0) number[component] = count++;
    component = number[component];
  }
  return {std::move(all.of), count};
}

}  // namespace

Graph::Graph(const Dynamics& dynamics, Job& job)
    : dynamics_(dynamics), job_(job), state_of_pair_(dynamics.pair_count()) {
  entering_ = GroupBy(dynamics.states(), [&](const auto& add) {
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

// Tarjan's algorithm, with a stack of our own, since paths can be millions of states long.
Components Graph::StrongComponents(const Flags& allowed) const {
  struct Frame {
    int32_t state;
    int32_t index;
    uint32_t pair;
    uint32_t successor;
  };
  Components result{Array<int32_t>(dynamics_.states(), -1)};
  Array<int32_t> low(dynamics_.states(), -1);
  std::vector<Frame> path;
  std::vector<int32_t> open;
  int32_t visited = 0;
  const auto enter = [&](int32_t state) {
    job_.PollAt(visited);
    path.push_back({state, low[state] = visited++, dynamics_.first_pair[state], 0});
    open.push_back(state);
  };
  for (int32_t root = 0; root < dynamics_.states(); ++root) {
    if (low[root] < 0) enter(root);
    while (!path.empty()) {
      Frame& top = path.back();
      if (top.pair == dynamics_.first_pair[top.state + 1]) {
        if (low[top.state] == top.index) {
          for (; result.of[top.state] < 0; open.pop_back()) result.of[open.back()] = result.count;
          ++result.count;
        }
        path.pop_back();
        continue;
      }
      const View<int32_t> next =
          allowed[top.pair] ? dynamics_.successors(top.pair) : View<int32_t>();
      for (; top.successor < next.size() && low[next[top.successor]] >= 0; ++top.successor) {
        const int32_t seen = next[top.successor];
        if (result.of[seen] < 0) low[top.state] = std::min(low[top.state], low[seen]);
      }
      if (top.successor < next.size()) {
        enter(next[top.successor]);
      } else {
        job_.PollAt(top.pair++);
        top.successor = 0;
      }
    }
  }
  return result;
}

bool Graph::Leaves(uint32_t pair, const Array<int32_t>& component) const {
  job_.PollAt(pair);
  return dynamics_.ending(pair) > 0 ||
         std::ranges::any_of(dynamics_.successors(pair), [&](int32_t next) {
           return component[next] != component[StateOf(pair)];
         });
}

bool Graph::Moves(uint32_t pair) const {
  const View<int32_t> next = dynamics_.successors(pair);
  return next.size() != 1 || next[0] != StateOf(pair) || dynamics_.ending(pair) > 0;
}

Components Graph::ClosedClasses(const Flags& allowed) const {
  Components strong = StrongComponents(allowed);
  Flags closed(strong.count, 1);
  for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
    if (allowed[pair] && Leaves(pair, strong.of)) closed[strong.of[StateOf(pair)]] = 0;
  }
  return Select(std::move(strong), closed);
}

void Graph::Erode(std::vector<int32_t> doomed, const Flags& safe, Flags& allowed) const {
  Array<int32_t> moving(dynamics_.states(), 0);
  for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
    if (allowed[pair] && Moves(pair)) ++moving[StateOf(pair)];
  }
  for (int32_t state = 0; state < dynamics_.states(); ++state) {
    if (moving[state] == 0 && !safe[state]) doomed.push_back(state);
  }
  for (size_t i = 0; i < doomed.size(); ++i) {
    job_.PollAt(i);
    for (const int32_t pair : entering_[doomed[i]]) {
      const int32_t state = StateOf(pair);
      if (std::exchange(allowed[pair], 0) && --moving[state] == 0 && !safe[state]) {
        doomed.push_back(state);
      }
    }
  }
}

Components Graph::EndComponents(Flags& allowed) const {
  const Flags none(dynamics_.states(), 0);
  for (;;) {
    Erode({}, none, allowed);  // Saves a round for each layer that would peel off.
    Components strong = StrongComponents(allowed);
    Flags stays(strong.count, 0);
    bool narrowed = false;
    for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
      if (!allowed[pair]) continue;
      if (Leaves(pair, strong.of)) {
        allowed[pair] = 0;
        narrowed = true;
      }
      stays[strong.of[StateOf(pair)]] = 1;
    }
    if (!narrowed) return Select(std::move(strong), stays);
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

Flags Graph::SurelyEnding(const Flags& goal, Flags& allowed) const {
  Flags ends = goal;
  for (int32_t state = 0; state < dynamics_.states(); ++state)
    ends[state] |= dynamics_.terminal(state);
  Array<int32_t> unused(ends.size());
  for (size_t lost = 0;;) {
    Flags reached = ends;
    for (uint32_t pair = 0; pair < allowed.size(); ++pair) {
      if (allowed[pair] && dynamics_.ending(pair) > 0) reached[StateOf(pair)] = 1;
    }
    Attract(allowed, reached, unused);
    std::vector<int32_t> doomed;
    for (int32_t state = 0; state < dynamics_.states(); ++state) {
      if (!reached[state]) doomed.push_back(state);
    }
    if (doomed.size() == std::exchange(lost, doomed.size())) return reached;
    Erode(std::move(doomed), ends, allowed);
  }
}

}  // namespace markval
