#include "server/core/bellman/components.h"

#include <algorithm>

namespace markval::bellman {

bool LeadsUpward(const Dynamics& dynamics) {
  constexpr int32_t kSampled = 251;
  int32_t votes = 0;
  for (int32_t state = 0; state < dynamics.states(); state += 1 + dynamics.states() / kSampled) {
    if (dynamics.terminal(state)) continue;
    const View<int32_t> next = dynamics.successors(dynamics.first_pair[state + 1] - 1);
    if (!next.empty()) votes += (next.front() >= state ? 1 : 0) - (next.back() <= state ? 1 : 0);
  }
  return votes > 0;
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
  Array<int32_t> place(size, kNew);  // In `open`.
  for (size_t s = 0; s < search.left_out.size(); ++s) place[s] = search.left_out[s] ? kDone : kNew;
  Array<int32_t> open;   // The states that have been entered, and are in no finished component.
  Array<int32_t> roots;  // The places where a component may start.
  Array<Frame> path;
  size_t steps = 0;
  const auto enter = [&](int32_t state) {
    roots.push_back(place[state] = static_cast<int32_t>(open.size()));
    open.push_back(state);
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
          if (open.size() - roots.back() > search.largest) return false;
        }
      } else if (top.pair < dynamics.first_pair[top.state + 1]) {
        job.PollAt(++steps);
        const uint32_t pair = top.pair++;
        if (!search.allowed.empty() && !search.allowed[pair]) continue;
        top.entry = rows.begin[dynamics.row(pair)];
        top.end = rows.begin[dynamics.row(pair) + 1];
      } else {
        if (const int32_t first = roots.back(); first == place[top.state]) {
          const View<int32_t> states = View<int32_t>(open).subspan(first);
          if (!visit(states)) return false;
          for (const int32_t state : states) place[state] = kDone;
          open.resize(first);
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
