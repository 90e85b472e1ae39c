#ifndef MARKVAL_SERVER_CORE_MODEL_SIMULATOR_H_
#define MARKVAL_SERVER_CORE_MODEL_SIMULATOR_H_

#include <random>
#include <vector>

#include "server/core/base/scramble.h"
#include "server/core/model/outcomes.h"
#include "server/core/model/plan.h"

namespace markval::inline model {

// The fields mean what they do in SimulateRequest, in model.proto.
struct SimulateOptions {
  absl::Status Check() const;

  int32_t episodes;
  int32_t max_steps;
  uint64_t seed;
};

// Whether all of a state's actions stay in it for no reward. `reward` is as in Simulator::Create.
bool IsOver(const Model& model, View<double> reward, int32_t state);

// Runs a policy's episodes in a model, which must outlive it.
class Simulator {
 public:
  struct Step {
    Transition transition;
    double chance;  // Of the action.
    int32_t episode;
    bool terminated;
    bool truncated;
    int32_t observation = -1;  // In a POMDP.
    double holding_time = 0;   // In continuous time.
  };

  // `reward` has one for each pair, in place of the model's, unless it is empty. A policy with
  // stages must have one for each step.
  static absl::StatusOr<Simulator> Create(const Model& model, const Policy& policy,
                                          const SimulateOptions& options, View<double> reward = {});

  bool done() const { return episode_ == options_.episodes; }
  Step Next();

 private:
  Simulator(const Model& model, Plan plan, const SimulateOptions& options, View<double> reward);

  Step Move();
  Step Jump();

  // The same on every platform, as the standard's distributions are not.
  double Uniform() { return Fraction(random_()); }

  const Model* model_;
  Plan plan_;
  Array<double>
      taken_;  // The policy's chance of each pair; with stages, only in the state at hand.
  View<double> reward_;
  SimulateOptions options_;
  std::vector<bool> over_;
  Array<double> start_;  // Cumulative.
  std::mt19937_64 random_;
  int32_t episode_ = 0;
  int32_t steps_ = 0;
  int32_t state_ = 0;
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_SIMULATOR_H_
