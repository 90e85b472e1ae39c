#include "server/core/model/simulator.h"

#include <algorithm>
#include <utility>

#include "server/core/model/rates.h"

namespace markval::inline model {

absl::Status SimulateOptions::Check() const {
  if (episodes >= 1 && max_steps >= 1) return absl::OkStatus();
  return Error(kBadOption, "episodes is {} and max_steps is {}; both must be at least 1", episodes,
               max_steps);
}

bool IsOver(const Model& model, View<double> reward, int32_t state) {
  return std::ranges::all_of(model.dynamics.pairs(state), [&](uint32_t pair) {
    const PairOutcomes outcomes(model, state, pair);
    return outcomes.size() == 1 && (reward.empty() ? outcomes[0].reward : reward[pair]) == 0 &&
           outcomes[0].next_state == state;
  });
}

absl::StatusOr<Simulator> Simulator::Create(const Model& model, const Policy& policy,
                                            const SimulateOptions& options, View<double> reward) {
  RETURN_IF_ERROR(options.Check());
  RETURN_IF_ERROR(CheckExact(model, "simulation"));
  ASSIGN_OR_RETURN(Plan plan, Plan::Of(policy, model));
  if (plan.stages() > 0 && model.uniform_rate > 0)
    return Error(kBadPolicy, "a policy with stages does not go with continuous time");
  Simulator simulator(model, std::move(plan), options, reward);
  if (simulator.start_.back() == 0)
    return Error(kNoAnswer, "every episode is over before it starts");
  return simulator;
}

Simulator::Simulator(const Model& model, Plan plan, const SimulateOptions& options,
                     View<double> reward)
    : model_(&model),
      plan_(std::move(plan)),
      taken_(plan_.Weights()),
      reward_(reward),
      options_(options) {
  const Dynamics& dynamics = model.dynamics;
  double total = 0;
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    over_.push_back(IsOver(model, reward, state) ? 1 : 0);
    // An episode that starts in a terminal state has no steps to log.
    const bool may_start = model.start.empty() ? over_.back() == 0 : !dynamics.terminal(state);
    start_.push_back(total += !may_start ? 0 : model.start.empty() ? 1 : model.start[state]);
  }
}

// Under a random policy, the transitions of all actions race, each at its rate times the action's
// chance.
Simulator::Step Simulator::Jump(Lane& lane) const {
  std::vector<Step> jumps;
  std::vector<double> rates;
  double flow = 0;
  double total = 0;
  Step stay{.episode = lane.episode, .truncated = true};
  for (const uint32_t pair : model_->dynamics.pairs(lane.state)) {
    if (taken_[pair] == 0) continue;
    flow += taken_[pair] * (reward_.empty() ? model_->reward[pair] : reward_[pair]);
    stay.transition = {lane.state, model_->action[pair], lane.state};
    stay.chance = taken_[pair];
    const PairOutcomes outcomes(*model_, lane.state, pair);
    for (int64_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].next_state == lane.state) continue;
      jumps.push_back({outcomes[i], taken_[pair], lane.episode});
      total += rates.emplace_back(taken_[pair] * outcomes[i].probability * model_->uniform_rate);
    }
  }
  Step step = jumps.empty() ? stay : jumps[Draw(rates, total * lane.Uniform())];
  step.holding_time = HoldingTime(total, lane.Uniform());
  step.transition.reward = flow * step.holding_time;
  return step;
}

Simulator::Step Simulator::Move(Lane& lane) {
  const Dynamics& dynamics = model_->dynamics;
  const uint32_t first = dynamics.first_pair[lane.state];
  if (plan_.stages() > 0) {
    const View<int32_t> pairs = plan_.pairs(lane.steps);
    for (const uint32_t k : dynamics.pairs(lane.state)) {
      const auto found = std::ranges::lower_bound(pairs, static_cast<int32_t>(k));
      const bool taken = found != pairs.end() && std::cmp_equal(*found, k);
      taken_[k] = taken ? plan_.chances(lane.steps)[found - pairs.begin()] : 0;
    }
  }
  const uint32_t pair =
      first +
      Draw(View<double>(taken_).subspan(first, dynamics.pairs(lane.state).size()), lane.Uniform());
  Step step{PairOutcomes(*model_, lane.state, pair).Draw(lane.Uniform()), taken_[pair],
            lane.episode};
  if (!reward_.empty()) step.transition.reward = reward_[pair];
  return step;
}

void Simulator::Begin(int32_t episode, Lane& lane) const {
  lane.episode = episode;
  lane.steps = 0;
  lane.going = true;
  lane.key = Scramble(Scramble(options_.seed) + episode);
  lane.state = std::ranges::upper_bound(start_, lane.Uniform() * start_.back()) - start_.begin();
  lane.held.clear();
}

[[gnu::flatten]] void Simulator::Run() {
  constexpr size_t kMostHeld = 1024;
  const int32_t first = given_ % kLanes;
  const int32_t end = first + std::min(kLanes - first, options_.episodes - given_);
  if (lanes_[first].episode != given_) {
    for (int32_t i = first; i < end; ++i) Begin(given_ + i - first, lanes_[i]);
  }
  lanes_[first].held.clear();
  read_ = 0;
  for (bool going = true; std::exchange(going, false);) {
    for (Lane& lane : std::span(lanes_).subspan(first, end - first)) {
      if (!lane.going || lane.held.size() == kMostHeld) continue;
      Step& step = lane.held.emplace_back(model_->uniform_rate > 0 ? Jump(lane) : Move(lane));
      lane.state = step.transition.reached();
      step.terminated = step.transition.terminated() || over_[lane.state];
      step.truncated = (++lane.steps == options_.max_steps || step.truncated) && !step.terminated;
      going |= lane.going = !step.terminated && !step.truncated;
    }
  }
}

}  // namespace markval::inline model
