#include "server/core/engine/ranks.h"

#include "server/core/bellman/finite_operator.h"

namespace markval::engine {

numeric::Change Join(const numeric::Change& own, const Monitor& monitor) {
  return monitor.ranks() != nullptr ? monitor.ranks()->Join(own) : own;
}

long double Total(long double own, const Monitor& monitor) {
  return monitor.ranks() != nullptr ? monitor.ranks()->Total(own) : own;
}

absl::Status Agree(const absl::Status& own, const Monitor& monitor) {
  return monitor.ranks() != nullptr ? monitor.ranks()->Agree(own) : own;
}

std::unique_ptr<bellman::Operator> OperatorOf(const bellman::Problem& problem,
                                              const Monitor& monitor) {
  if (monitor.ranks() != nullptr) return monitor.ranks()->OperatorOf(problem, monitor.job());
  return std::make_unique<bellman::FiniteOperator>(problem, monitor.job());
}

double FromFirst(double own, const Monitor& monitor) {
  const bool first = monitor.ranks() == nullptr || monitor.ranks()->first();
  return static_cast<double>(Total(first ? own : 0, monitor));
}

}  // namespace markval::engine
