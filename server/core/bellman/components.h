#ifndef MARKVAL_SERVER_CORE_BELLMAN_COMPONENTS_H_
#define MARKVAL_SERVER_CORE_BELLMAN_COMPONENTS_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "server/core/model/model.h"

namespace markval::bellman {

// Sets of states, numbered from 0.
struct Components {
  Array<int32_t> of;  // For each state, or -1.
  int32_t count = 0;
};

// Whether most transitions lead to states with higher numbers, from a sample.
bool LeadsUpward(const Dynamics& dynamics);

// For a loop that has come to `states[i]`, asks for the rows of later ones to be brought into the
// cache.
inline void FetchAhead(const Dynamics& dynamics, View<int32_t> states, size_t i) {
  constexpr size_t kStride = 6;  // Each look-up has this many steps to arrive.
  if (i + 4 * kStride >= states.size()) return;
  const auto first_pair = [&](size_t strides) {
    return std::min<size_t>(dynamics.first_pair[states[i + strides * kStride]],
                            dynamics.pair_count() - 1);
  };
  __builtin_prefetch(&dynamics.first_pair[states[i + 4 * kStride]]);
  if (!dynamics.row_of_pair.empty()) __builtin_prefetch(&dynamics.row_of_pair[first_pair(3)]);
  __builtin_prefetch(&dynamics.rows.begin[dynamics.row(first_pair(2))]);
  dynamics.rows.Prefetch(dynamics.row(first_pair(1)));
}

// Whether few transitions lead up in some order of the states, from a sample. A sweep in that order
// then carries values a long way. `rank` is -1 outside `states`. If both are empty, it is their
// own.
bool NearlyAcyclic(const Dynamics& dynamics, View<int32_t> states = {}, View<int32_t> rank = {});

// The largest set in which some policy of `allowed` pairs stays until the episode ends, if a few
// sweeps find it. `choice` gets that policy.
std::optional<Flags> QuickInvariantSet(const Dynamics& dynamics, const Flags& allowed,
                                       Array<int32_t>& choice, Job& job);

struct ComponentSearch {
  View<uint8_t> allowed;      // For each pair, whether to follow it. Empty for all.
  View<uint8_t> left_out;     // For each state, whether to pass over it. Empty for none.
  size_t largest = SIZE_MAX;  // The search stops once it knows of a component with more states.
};

// Calls `visit` with the states of each strongly connected component, after all those that it leads
// to. They are in depth-first postorder, so each comes after its successors except where a cycle
// closes. Stops if that returns false. Returns whether it visited them all.
bool ForEachComponent(const Dynamics& dynamics, const ComponentSearch& search, Job& job,
                      absl::FunctionRef<bool(View<int32_t> states)> visit);

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_COMPONENTS_H_
