#ifndef MARKVAL_SERVER_CORE_ENGINE_RANKS_H_
#define MARKVAL_SERVER_CORE_ENGINE_RANKS_H_

#include <memory>

#include "absl/status/status.h"
#include "server/core/bellman/operator.h"
#include "server/core/engine/equations.h"
#include "server/core/engine/monitor.h"
#include "server/core/engine/scheduler.h"

namespace markval::engine {

// The processes of a cluster, each of which holds a range of a model's states, and that part of
// every vector. All run the same solve. They stay in step because every choice rests on numbers
// that they have joined, so each call that is not const must be made by all, in the same order. Any
// of those may throw Cancelled, and then does on all.
class Ranks {
 public:
  virtual ~Ranks() = default;

  // Whether this one holds state 0.
  virtual bool first() const = 0;
  // As of the last call that joined anything.
  virtual bool out_of_time() const = 0;

  virtual numeric::Change Join(const numeric::Change& own) = 0;
  virtual long double Total(long double own) = 0;
  // The first failure of any.
  virtual absl::Status Agree(const absl::Status& own) = 0;

  // These two take a rank's own rows, with ghosts, and act for the whole model.
  virtual std::unique_ptr<bellman::Operator> OperatorOf(const bellman::Problem& problem,
                                                        Job& job) = 0;
  virtual std::unique_ptr<Equations> EquationsOf(bellman::Transitions transitions, double gamma,
                                                 Scheduler& scheduler, Monitor& monitor) = 0;
};

// The same over the ranks of a solve or, if it has none, for this process alone.
numeric::Change Join(const numeric::Change& own, const Monitor& monitor);
long double Total(long double own, const Monitor& monitor);
absl::Status Agree(const absl::Status& own, const Monitor& monitor);
std::unique_ptr<bellman::Operator> OperatorOf(const bellman::Problem& problem,
                                              const Monitor& monitor);
// The `own` of the process that holds state 0.
double FromFirst(double own, const Monitor& monitor);

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_RANKS_H_
