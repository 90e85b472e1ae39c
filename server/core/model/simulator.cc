#include "server/core/model/simulator.h"

#include <algorithm>
#include <utility>

namespace markval::inline model {

absl::Status SimulateOptions::Check() const {
  if (episodes >= 1 && max_steps >= 1) return absl::OkStatus();
  return Error(kBadOption, "episodes is {} and max_steps is {}; both must be at least 1", episodes,
               max_steps);
}

absl::StatusOr<Simulator> Simulator::Create(const Model& model, const Policy& policy,
                                            const SimulateOptions& options) {
  RETURN_IF_ERROR(options.Check());
  ASSIGN_OR_RETURN(Array<double> taken, PairWeights(policy, model));
  Simulator simulator(model, std::move(taken), options);
  if (simulator.start_.back() == 0)
    return Error(kNoAnswer, "every episode is over before it starts");
  return simulator;
}

Simulator::Simulator(const Model& model, Array<double> taken, const SimulateOptions& options)
    : model_(&model), taken_(std::move(taken)), options_(options), random_(options.seed) {
  const Dynamics& dynamics = model.dynamics;
  double total = 0;
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    over_.push_back(std::ranges::all_of(dynamics.pairs(state), [&](uint32_t pair) {
      const PairOutcomes outcomes(model, state, pair);
      return outcomes.size() == 1 && outcomes[0].reward == 0 && outcomes[0].next_state == state;
    }));
    // An episode that starts in a terminal state has no steps to log.
    const bool may_start = model.start.empty() ? !over_.back() : !dynamics.terminal(state);
    start_.push_back(total += !may_start ? 0 : model.start.empty() ? 1 : model.start[state]);
  }
}

Simulator::Step Simulator::Next() {
  if (steps_ == 0)
    state_ = std::ranges::upper_bound(start_, Uniform() * start_.back()) - start_.begin();
  const Dynamics& dynamics = model_->dynamics;
  const uint32_t first = dynamics.first_pair[state_];
  const uint32_t pair =
      first + Draw(View<double>(taken_).subspan(first, dynamics.pairs(state_).size()), Uniform());
  Step step{PairOutcomes(*model_, state_, pair).Draw(Uniform()), taken_[pair], episode_};
  state_ = step.transition.reached();
  step.terminated = step.transition.terminated() || over_[state_];
  step.truncated = ++steps_ == options_.max_steps && !step.terminated;
  if (step.terminated || step.truncated) {
    ++episode_;
    steps_ = 0;
  }
  return step;
}

}  // namespace markval::inline model
