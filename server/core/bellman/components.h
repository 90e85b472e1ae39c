#ifndef MARKVAL_SERVER_CORE_BELLMAN_COMPONENTS_H_
#define MARKVAL_SERVER_CORE_BELLMAN_COMPONENTS_H_

#include <cstdint>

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

struct ComponentSearch {
  View<uint8_t> allowed;      // For each pair, whether to follow it. Empty for all.
  View<uint8_t> left_out;     // For each state, whether to pass over it. Empty for none.
  size_t largest = SIZE_MAX;  // The search stops once it knows of a component with more states.
};

// Calls `visit` with the states of each strongly connected component, after all those that it leads
// to. Stops if that returns false. Returns whether it visited them all.
bool ForEachComponent(const Dynamics& dynamics, const ComponentSearch& search, Job& job,
                      absl::FunctionRef<bool(View<int32_t> states)> visit);

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_COMPONENTS_H_
