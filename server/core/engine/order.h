#ifndef MARKVAL_SERVER_CORE_ENGINE_ORDER_H_
#define MARKVAL_SERVER_CORE_ENGINE_ORDER_H_

#include <cstdint>

#include "server/core/bellman/problem.h"
#include "server/core/engine/monitor.h"

namespace markval::engine {

// A numbering of the states.
struct Order {
  Array<int32_t> states;
  Array<int32_t> rank;  // The inverse.
  int32_t depth = 0;    // The most steps from a state to where the order starts.
};

// A constant that is no larger than any optimal value, and that no backup lowers.
double PessimisticValue(const bellman::Problem& problem, double gamma);

// The states by their distance in steps to where value comes from: the best rewards, and good ways
// to end. Values travel outward in this order, and neighbours in the graph get nearby numbers.
Order OutwardOrder(const bellman::Problem& problem, double gamma, Monitor& monitor);

// Whether a few steps lead from one state to a good part of all, as in a random graph. No order
// helps there.
bool SpreadsFast(const Dynamics& dynamics);

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_ORDER_H_
