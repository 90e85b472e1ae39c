#ifndef MARKVAL_SERVER_CORE_QUESTION_SIMULATION_H_
#define MARKVAL_SERVER_CORE_QUESTION_SIMULATION_H_

#include <memory>

#include "server/core/question/definition.h"
#include "server/core/rules/episodes.h"
#include "server/core/rules/formulas.h"

namespace markval::question {

// Episodes of a hosted model, run from its rules, with its states as indices or as points.
class Simulation {
 public:
  // The fields mean what they do in Transitions, in common.proto.
  struct Log {
    size_t size() const { return action.size(); }

    StateList state;
    Array<int32_t> action;
    Array<double> reward;
    StateList next_state;
    Flags terminated;
    Flags truncated;
    Array<int32_t> lane;
    Array<double> probability;
    Array<double> holding_time;
  };
  // Chooses as Session::Act does.
  using Actor =
      std::function<absl::StatusOr<std::vector<Choice>>(const States&, View<bool> allowed)>;

  struct Options {
    size_t reward = 0;
    int32_t max_steps;
    uint64_t seed;
    bool points;  // It must be set for a model that was not built.
    // One of these three acts. A policy with stages must have one for each step.
    const Policy* policy = nullptr;
    const rules::Formulas* formulas = nullptr;
    Actor actor;
  };

  // Whether a model is better simulated so than from its transitions, which keep only mean rewards.
  static bool Suits(const Model& model) {
    return !model.built() || (!model.definition.rules.empty() && model.uniform_rate == 0);
  }
  // REQUIRES: the model has rules.
  static absl::StatusOr<std::unique_ptr<Simulation>> Create(Variant variant, const Options& options,
                                                            Job& job);

  // The episodes under way.
  size_t size() const { return lanes_.size(); }
  // Starts another. There may be Episodes::kMostLanes at once.
  absl::Status Begin(int32_t lane);
  // Takes a step in each, and appends those to the log.
  absl::Status Advance(Log& log);

 private:
  Simulation(Variant variant, rules::Rules rules, const Options& options);
  absl::Status Prepare(const Options& options, Job& job);
  absl::Status Add(View<double> keys, bool points, StateList& states) const;
  absl::Status Choose(View<double> keys, View<bool> allowed, std::vector<Choice>& choices);

  const Variant variant_;
  const Model& model_ = *variant_.model;
  const rules::Rules rules_;
  const int32_t max_steps_;
  const bool points_;
  View<double> reward_;
  std::unique_ptr<rules::Episodes> episodes_;
  std::optional<rules::FormulaPolicy> formulas_;
  std::vector<Policy> policies_;  // For each stage, or one for all.
  Actor actor_;
  bool acts_on_points_ = points_;
  std::mt19937_64 random_;
  rules::Episodes::Steps steps_;
  std::vector<int32_t> lanes_;
  std::vector<int32_t> ages_;
};

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_SIMULATION_H_
