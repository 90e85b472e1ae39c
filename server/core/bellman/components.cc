#include "server/core/bellman/components.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace markval::bellman {

bool LeadsUpward(const Dynamics& dynamics) {
  constexpr int32_t kSampled = 251;
  int32_t votes = 0;
  for (int32_t state = 0; state < dynamics.states(); state += 1 + dynamics.states() / kSampled) {
    if (dynamics.terminal(state)) continue;
    const uint32_t pair = dynamics.first_pair[state + 1] - 1;
    const View<int32_t> next = dynamics.rows.columns(dynamics.row(pair));
    const int32_t own = state - dynamics.shift(pair);
    if (!next.empty()) votes += (next.front() >= own ? 1 : 0) - (next.back() <= own ? 1 : 0);
  }
  return votes > 0;
}

bool NearlyAcyclic(const Dynamics& dynamics, View<int32_t> states, View<int32_t> rank) {
  constexpr size_t kSampled = 251;
  constexpr double kMostUp = 0.43;  // Of the transitions. In a diffusion it is a half.
  const size_t size = states.empty() ? dynamics.states() : states.size();
  int64_t up = 0;
  int64_t all = 0;
  for (size_t i = 0; i < size; i += 1 + size / kSampled) {
    for (const uint32_t pair : dynamics.pairs(states.empty() ? i : states[i])) {
      for (const int32_t next : dynamics.successors(pair)) {
        const int32_t place = rank.empty() ? next : rank[next];
        up += std::cmp_greater(place, i) ? 1 : 0;
        all += place >= 0 && std::cmp_not_equal(place, i) ? 1 : 0;
      }
    }
  }
  return static_cast<double>(up) <= kMostUp * static_cast<double>(all);
}

std::optional<Flags> QuickInvariantSet(const Dynamics& dynamics, const Flags& allowed,
                                       Array<int32_t>& choice, Job& job) {
  constexpr size_t kMostSweeps = 6;  // Of all the states. Later ones are of those that are left.
  Flags inside(dynamics.states(), 1);
  Array<int32_t> left(inside.size());
  std::iota(left.begin(), left.end(), 0);
  std::copy_n(dynamics.first_pair.begin(), inside.size(), choice.begin());
  // A pair that has failed stays so, and the search goes on from it.
  const auto falls_out = [&](int32_t state) {
    job.PollAt(state + 1);
    for (int32_t& pair = choice[state]; std::cmp_less(pair, dynamics.first_pair[state + 1]);
         ++pair) {
      if (allowed[pair] &&
          std::ranges::all_of(dynamics.successors(pair), [&](int32_t y) { return inside[y]; }))
        return false;
    }
    inside[state] = 0;
    return true;
  };
  for (size_t visits = 0; visits <= kMostSweeps * inside.size();) {
    visits += left.size();
    if (std::erase_if(left, falls_out) == 0) return inside;
  }
  return std::nullopt;
}

// The path-based algorithm (Gabow 2000), which knows the size of a component while it grows. The
// stack is our own, since paths can be millions of states long.
bool ForEachComponent(const Dynamics& dynamics, const ComponentSearch& search, Job& job,
                      absl::FunctionRef<bool(View<int32_t> states)> visit) {
  constexpr int32_t kNew = -1;
  constexpr int32_t kDone = INT32_MAX;
  struct Frame {
    int32_t state;
    uint32_t pair;   // The next to follow.
    uint32_t entry;  // What is left of the one before.
    uint32_t end;
  };
  const int32_t size = dynamics.states();
  const SparseRows& rows = dynamics.rows;
  // The open states have been entered, and are in no finished component. They have a place in
  // order.
  size_t open = 0;
  Array<int32_t> place(size, kNew);
  for (size_t s = 0; s < search.left_out.size(); ++s) place[s] = search.left_out[s] ? kDone : kNew;
  Array<int32_t> finished;  // The open states whose successors have all been followed.
  Array<int32_t> roots;     // The places where a component may start.
  Array<Frame> path;
  size_t steps = 0;
  const auto enter = [&](int32_t state) {
    roots.push_back(place[state] = static_cast<int32_t>(open++));
    return Frame{state, dynamics.first_pair[state], 0, 0};
  };

  // Starting from the far end keeps paths short, and the memory that they touch close together.
  const bool upward = LeadsUpward(dynamics);
  for (int32_t i = 0; i < size; ++i) {
    const int32_t root = upward ? size - 1 - i : i;
    if (place[root] != kNew) continue;
    for (Frame top = enter(root);;) {
      if (top.entry < top.end) {
        const int32_t next = rows.column[top.entry++];
        if (place[next] == kNew) {
          path.push_back(top);
          top = enter(next);
        } else if (place[next] < roots.back()) {
          while (place[next] < roots.back()) roots.pop_back();
          if (open - roots.back() > search.largest) return false;
        }
      } else if (top.pair < dynamics.first_pair[top.state + 1]) {
        job.PollAt(++steps);
        const uint32_t pair = top.pair++;
        if (!search.allowed.empty() && !search.allowed[pair]) continue;
        top.entry = rows.begin[dynamics.row(pair)];
        top.end = rows.begin[dynamics.row(pair) + 1];
      } else {
        finished.push_back(top.state);
        if (const size_t first = roots.back(); roots.back() == place[top.state]) {
          const View<int32_t> states = View<int32_t>(finished).last(open - first);
          if (!visit(states)) return false;
          for (const int32_t state : states) place[state] = kDone;
          finished.resize(finished.size() - states.size());
          open = first;
          roots.pop_back();
        }
        if (path.empty()) break;
        top = path.back();
        path.pop_back();
      }
    }
  }
  return true;
}

}  // namespace markval::bellman
