// Control on the beliefs of a POMDP whose rewards are the model's. The data then tells nothing that
// the model does not, so the learner's limit is computed and not waited for.
//
// That limit, the fixed point q = GHq, gives the weights. It is not a value that any policy need
// earn: interpolating between anchors gives information for free, and rounding to the nearest can
// lose a slow change. So the policy and the values come from plans backed up at the same anchors,
// which the policy is proven to earn.

#include <mutex>
#include <utility>

#include "server/core/learn/learner.h"
#include "server/core/pomdp/belief_maps.h"
#include "server/core/pomdp/solve_pomdp.h"

namespace markval::learn {
namespace {

// About how many numbers planning may read. It is a count and not a time, so that a stored policy
// comes back the same.
constexpr double kPlanningWork = 1e9;
constexpr int32_t kMostAnchorsToPlanAt = 500;

struct Plan {
  pomdp::PomdpSolution fixed_point;
  pomdp::PomdpSolution found;
  pomdp::VectorTable vectors;
};

absl::StatusOr<std::shared_ptr<const Plan>> MakePlan(const Setup& setup,
                                                     const pomdp::BeliefMap& map, Job& job) {
  const Model& pomdp = *setup.features.pomdp;
  const bool minimize = setup.minimize || pomdp.costs;
  constexpr double kMostSeconds = 60;
  engine::Monitor limited({.time_limit = kMostSeconds}, job);
  ASSIGN_OR_RETURN(
      pomdp::PomdpSolution fixed_point,
      Solve(pomdp, pomdp::AnchorQuery{setup.features, setup.gamma, minimize}, limited));
  pomdp::BoundsQuery query{.gamma = setup.gamma, .minimize = minimize, .work = kPlanningWork};
  const int32_t size = map.traits().size;
  for (int32_t anchor = 0; anchor < size; anchor += 1 + size / kMostAnchorsToPlanAt)
    query.beliefs.push_back(map.Anchor(anchor));
  engine::Monitor unlimited({}, job);
  ASSIGN_OR_RETURN(pomdp::PomdpSolution found, Solve(pomdp, query, unlimited));
  const size_t states = pomdp.dynamics.states();
  pomdp::VectorTable vectors(states);
  for (size_t i = 0; i < found.vectors.action.size(); ++i)
    vectors.Add(View<double>(found.vectors.values).subspan(i * states, states));
  return std::make_shared<const Plan>(
      Plan{std::move(fixed_point), std::move(found), std::move(vectors)});
}

class Planned final : public Estimate {
 public:
  // `counted` fits the data, if the learner can.
  Planned(std::shared_ptr<const Setup> setup, std::shared_ptr<const Plan> plan,
          Learner::Fit counted)
      : setup_(std::move(setup)),
        pomdp_(*setup_->features.pomdp),
        plan_(std::move(plan)),
        counted_(std::move(counted)) {}

  void Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
              std::span<double> q) const override {
    const int32_t actions = pomdp_.spaces->actions.size();
    for (size_t i = 0; i < states.size(); ++i) {
      const pomdp::Belief belief = pomdp::Belief::Of(states.Part(i, 1).numbers);
      const auto [best, value] = plan_->vectors.Greatest(belief);
      known[i] = {setup_->sign() * value, plan_->found.vectors.action[best], 1};
      for (int32_t action = 0; !q.empty() && action < actions; ++action)
        q[i * actions + action] = LookAhead(belief, action);
    }
  }

  absl::StatusOr<MeanValue> Mean(const Start& start, Baseline against, Job& job) const override {
    ASSIGN_OR_RETURN(MeanValue mean, Estimate::Mean(start, against, job));
    if (!std::ranges::equal(start.states.numbers, pomdp_.start)) {
      mean.no_interval =
          "the value is one that the policy is proven to earn, and only the start belief has a "
          "bound on the other side";
      return mean;
    }
    mean.fitted = plan_->fixed_point.solution.start_value;
    mean.interval = {plan_->found.lower_bound, plan_->found.upper_bound};
    mean.interval->Include(mean.value);
    return mean;
  }

  absl::StatusOr<Weights> weights() const override {
    return Weights{plan_->fixed_point.weights, plan_->fixed_point.features};
  }
  absl::StatusOr<approximate::FeatureModel> feature_model(Job& job) const override {
    if (!counted_) return Estimate::feature_model(job);
    ASSIGN_OR_RETURN(const auto fit, counted_(job));
    ASSIGN_OR_RETURN(const auto judged, fit->Judged(job));
    return judged->feature_model(job);
  }
  absl::StatusOr<Model> model(Job& job) const override {
    if (!counted_) return Estimate::model(job);
    ASSIGN_OR_RETURN(const auto fit, counted_(job));
    return fit->model(job);
  }

 private:
  double LookAhead(const pomdp::Belief& belief, int32_t action) const {
    double later = 0;
    for (const pomdp::Branch& branch : pomdp::Branches(pomdp_, belief, action))
      later += branch.chance * plan_->vectors.Greatest(branch.belief).value;
    return pomdp::ExpectedReward(pomdp_, belief, action) + setup_->gamma * setup_->sign() * later;
  }

  const std::shared_ptr<const Setup> setup_;
  const Model& pomdp_;
  const std::shared_ptr<const Plan> plan_;
  const Learner::Fit counted_;
};

// It passes the data on to the method's own learner, so that none is lost.
class Planner final : public Learner {
 public:
  Planner(const std::shared_ptr<const Setup>& setup, const pomdp::BeliefMap& map,
          std::unique_ptr<Learner> learner)
      : Learner(setup), map_(map), learner_(std::move(learner)) {}

  bool controls() const override { return true; }
  bool learns_anchors() const override { return learner_->learns_anchors(); }
  std::string guarantee() const override {
    return "the policy earns at least these values, as proven from the model";
  }

  absl::Status Grow(int32_t features, int32_t actions) override {
    return learner_->Grow(features, actions);
  }
  void Learn(const Steps& steps, Health& health) override { learner_->Learn(steps, health); }
  void Exchange(Archive& archive) override { learner_->Exchange(archive); }

  Fit BeginFit() override {
    return [setup = shared_setup(), &map = map_, kept = kept_, counted = learner_->BeginFit()](
               Job& job) -> absl::StatusOr<std::shared_ptr<const Estimate>> {
      std::unique_lock lock(kept->mutex);
      std::shared_ptr<const Plan> plan = kept->plan;
      lock.unlock();
      if (!plan) {
        ASSIGN_OR_RETURN(plan, MakePlan(*setup, map, job));
      }
      lock.lock();
      return std::make_shared<Planned>(setup, kept->plan = plan, counted);
    };
  }

 private:
  struct Kept {
    std::mutex mutex;
    std::shared_ptr<const Plan> plan;
  };

  const pomdp::BeliefMap& map_;
  const std::unique_ptr<Learner> learner_;
  const std::shared_ptr<Kept> kept_ = std::make_shared<Kept>();
};

}  // namespace

MadeLearner WithPlanning(const std::shared_ptr<const Setup>& setup,
                         std::unique_ptr<Learner> learner) {
  const Setup& s = *setup;
  const auto* const map = dynamic_cast<const pomdp::BeliefMap*>(&s.map());
  const bool has_limit = learner->controls() && s.method != "sarsa" && !s.semi_gradient;
  const bool by_default = s.plans && s.caution != 0 && !s.step_size && !s.initial_weights;
  if (map == nullptr || !has_limit || s.sampled_rewards || s.gamma == 1 || !by_default)
    return learner;
  return std::make_unique<Planner>(setup, *map, std::move(learner));
}

}  // namespace markval::learn
