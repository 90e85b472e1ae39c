#ifndef MARKVAL_SERVER_CORE_SOLVE_ORDER_H_
#define MARKVAL_SERVER_CORE_SOLVE_ORDER_H_

#include <cstdint>

#include "server/core/solve/bellman.h"

namespace markval {

// A numbering of the states.
struct Order {
  Array<int32_t> states;
  Array<int32_t> rank;  // The inverse.
  int32_t depth = 0;    // The most steps from a state to where the order starts.
};

// A constant that is no larger than any optimal value, and that no backup lowers.
double PessimisticValue(const Problem& problem, double gamma);

// The states by their distance in steps to where value comes from: the best rewards, and good ways
// to end. Values travel outward in this order, and neighbours in the graph get nearby numbers.
Order OutwardOrder(const Problem& problem, double gamma, Job& job);

// Whether the states' own numbers already keep most transitions close.
bool NumberedLocally(const Dynamics& dynamics);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_ORDER_H_
