#ifndef MARKVAL_SERVER_CORE_MODEL_SIMULATOR_H_
#define MARKVAL_SERVER_CORE_MODEL_SIMULATOR_H_

#include <array>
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

// Runs a policy's episodes in a model, which must outlive it. Each step of an episode waits for the
// one before, so a few episodes are run side by side, and are then given one after another.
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

  bool done() const { return given_ == options_.episodes; }
  // It lasts until the next call.
  const Step& Next() {
    Lane& lane = lanes_[given_ % kLanes];
    if (read_ == lane.held.size()) Run();
    const Step& step = lane.held[read_++];
    if (step.terminated || step.truncated) {
      ++given_;
      read_ = 0;
      if (given_ % kLanes == 0) lanes_[0].held.clear();
    }
    return step;
  }

 private:
  static constexpr int32_t kLanes = 8;

  // An episode, with its own stream of random numbers.
  struct Lane {
    // The same on every platform, as the standard's distributions are not.
    double Uniform() { return Fraction(Scramble(key++)); }

    int32_t episode = -1;
    int32_t steps = 0;
    int32_t state = 0;
    bool going = false;
    uint64_t key = 0;
    std::vector<Step> held;  // Its latest steps.
  };

  Simulator(const Model& model, Plan plan, const SimulateOptions& options, View<double> reward);

  // Makes more steps of the episode that is being given, and of those beside it.
  void Run();
  void Begin(int32_t episode, Lane& lane) const;
  Step Move(Lane& lane);
  Step Jump(Lane& lane) const;

  const Model* model_;
  Plan plan_;
  // The policy's chance of each pair; with stages, only in the state at hand.
  Array<double> taken_;
  View<double> reward_;
  SimulateOptions options_;
  Flags over_;
  Array<double> start_;  // Cumulative.
  std::array<Lane, kLanes> lanes_;
  int32_t given_ = 0;  // Episodes.
  size_t read_ = 0;    // Of the steps that the next one holds.
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_SIMULATOR_H_
