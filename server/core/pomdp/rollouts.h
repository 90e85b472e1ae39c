#ifndef MARKVAL_SERVER_CORE_POMDP_ROLLOUTS_H_
#define MARKVAL_SERVER_CORE_POMDP_ROLLOUTS_H_

#include <optional>

#include "server/core/model/simulator.h"
#include "server/core/pomdp/solve_pomdp.h"

// Running a policy over beliefs in its POMDP.
namespace markval::pomdp {

// A policy that has been checked against a POMDP. Both must outlive it. Thread-safe.
class BeliefPolicy {
 public:
  static absl::StatusOr<BeliefPolicy> Match(const Policy& policy, const Model& pomdp);

  Choice Choose(Episode& episode, int32_t step) const;

 private:
  BeliefPolicy(const Policy& policy, const Model& pomdp) : policy_(&policy), pomdp_(&pomdp) {}

  const Policy* policy_;
  const Model* pomdp_;
};

// Like Simulator, but a step has an observation and no states.
class PomdpSimulator {
 public:
  static absl::StatusOr<PomdpSimulator> Create(const Model& pomdp, const Policy& policy,
                                               const SimulateOptions& options);

  bool done() const { return number_ == options_.episodes; }
  Simulator::Step Next();

 private:
  PomdpSimulator(const Model& pomdp, BeliefPolicy policy, const SimulateOptions& options)
      : pomdp_(&pomdp), policy_(policy), options_(options) {}

  const Model* pomdp_;
  BeliefPolicy policy_;
  SimulateOptions options_;
  std::optional<Episode> episode_;
  int32_t number_ = 0;
  int32_t steps_ = 0;
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_ROLLOUTS_H_
