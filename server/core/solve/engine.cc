#include "server/core/solve/engine.h"

#include <algorithm>
#include <utility>

#include "server/core/solve/sweeps.h"

namespace markval {
namespace {

// Backups in a row that may fail to halve the residual. Policy iteration can need many.
constexpr int kPolicyPatience = 40;
constexpr int kSweepPatience = 8;
constexpr int kLongestWait = 16;  // Policies whose plain iteration may be slow.
constexpr int kShortWay = 32;     // Over fewer steps than this, the order of sweeps hardly matters.
// Changes of method without progress, each with four times the patience, before giving up.
constexpr int kMostSetbacks = 5;

// Tells when the radius of the residual has stopped falling.
class Headway {
 public:
  void See(double radius) {
    if (!(radius < mark_ / 2)) return;
    mark_ = radius;
    idle_ = setbacks_ = 0;
  }
  // Below the rounding allowance a smaller residual proves little more, and may never come. Takes
  // one that is there, and says whether to stop trying.
  bool Settled(double radius) {
    tries_at_floor_ = radius < 0.9 * floor_ ? 0 : tries_at_floor_ + 1;
    floor_ = std::min(floor_, radius);
    return tries_at_floor_ > 1;
  }

  void Spend(int steps) { idle_ += steps; }
  // A new method starts with full patience.
  void Restart() { idle_ = 0; }
  // Returns how many setbacks there have been since the last headway.
  int SetBack() {
    Restart();
    return ++setbacks_;
  }
  bool stuck() const { return idle_ > kPolicyPatience << setbacks_; }
  bool hopeless() const { return setbacks_ > kMostSetbacks; }

 private:
  double mark_ = kInfinity;  // The radius as of its last halving.
  int idle_ = 0;
  int setbacks_ = 0;
  double floor_ = kInfinity;
  int tries_at_floor_ = 0;
};

}  // namespace

// One run of the engine.
class Engine::Search {
 public:
  Search(Engine& engine, const Problem& problem, double gamma, Array<double> v)
      : engine_(engine),
        monitor_(engine.monitor_),
        problem_(problem),
        dynamics_(problem.dynamics),
        gamma_(gamma),
        bellman_(problem, monitor_.job()),
        cold_(v.empty()),
        v_(std::move(v)),
        next_(dynamics_.states()),
        pace_(bellman_.work(),
              12 * (std::max(dynamics_.transitions, bellman_.work()) - bellman_.work())) {
    if (cold_) v_.assign(next_.size(), 0);
  }

  Result Run(Target target) {
    for (;;) {
      Backup(target);
      const double radius = residual_.Radius(dynamics_);
      if (goal_ > 0 && radius <= goal_) return Finish(StopReason::kConverged);
      headway_.See(radius);
      if (radius <= residual_.rounding &&
          (headway_.Settled(radius) || (goal_ <= 0 && radius <= residual_.rounding / 16)))
        return Finish(StopReason::kRounding);
      if (monitor_.OutOfTime() || headway_.hopeless()) {
        if (kept_radius_ < radius) {
          v_ = std::move(kept_);
          Backup(target);
        }
        return Finish(monitor_.OutOfTime() ? StopReason::kTimeLimit : StopReason::kStalled);
      }
      Improve(radius);
    }
  }

 private:
  // Actions closer than this tie. Choosing any of them costs no more than the goal allows.
  double Slack() const { return std::max(gamma_ * goal_ / 4, residual_.rounding / 16); }

  void Backup(Target target) {
    const double slack = Slack();
    residual_ = v_is_zero_ ? bellman_.ApplyToZero(next_) : bellman_.Apply(gamma_, v_, next_, slack);
    v_is_zero_ = false;
    goal_ = target(residual_);
    monitor_.Tick();
    // The goal can shrink with the values, and the last policy must be chosen under the last goal.
    if (problem_.control() && slack > 2 * Slack() && residual_.Radius(dynamics_) <= goal_)
      Backup(target);
  }

  Result Finish(StopReason reason) {
    return {std::move(next_), std::move(bellman_).choice(), residual_, reason};
  }

  void Improve(double radius) {
    const bool stuck = headway_.stuck();
    if ((engine_.slow_ || stuck) && radius < kept_radius_) {
      kept_ = v_;
      kept_radius_ = radius;
    }
    const double finest = std::max(goal_ / 2, residual_.rounding / 16);
    if (stuck) return Retreat(finest);
    v_.swap(next_);
    if (!problem_.control() && !engine_.slow_ && v_.size() > Multigrid::kDenseSize &&
        !pace_.Slow(radius, goal_)) {
      return monitor_.Used(Method::kIteration);
    }
    // Where no mass leaks, the part of the residual that all states share is a constant error.
    const double common = dynamics_.leaks ? 0 : std::clamp(0.0, residual_.low, residual_.high);
    if (common != 0) AddToAll(gamma_ / (1 - gamma_) * common);

    const bool same_policy = system_ && (!problem_.control() || choice_ == bellman_.choice());
    // A policy that will change again is evaluated only roughly. A residual that has grown must not
    // loosen that, or errors would choose the next policy.
    most_radius_ = std::max(most_radius_, radius);
    least_radius_ = std::min(least_radius_, radius);
    const bool final = same_policy || !problem_.control() || dynamics_.pair_count() <= v_.size();
    const double accuracy =
        std::max(finest, final ? 0 : least_radius_ * (engine_.slow_ ? 0.3 : 0.1));
    if (problem_.control() && !engine_.slow_) {
      if (!same_policy) NewSystem();
      if (system_->core_size() <= Multigrid::kDenseSize) return Solve(finest);
      headway_.Spend(1);
      // Iteration often speeds up once values have crossed the model. The stronger the discount,
      // the sooner they must have, and so the longer it is worth waiting.
      const bool wait = slow_steps_ + 2 < kLongestWait * std::min(1.0, 100 * (1 - gamma_));
      const size_t least_work = std::max(bellman_.work(), wait ? 24 * system_->work() : 0);
      if (system_->Iterate(accuracy, least_work, v_) || monitor_.OutOfTime()) return;
      ++slow_steps_;
      if (wait || (slow_steps_ < kLongestWait && EndIsNear())) return;
    }
    const bool just_slowed = !std::exchange(engine_.slow_, true);
    if (just_slowed) headway_.Restart();

    // Sweeps start afresh, so they come too late once the residual has fallen far.
    if (SweepsMayPay() && radius > most_radius_ / 100 && !std::exchange(swept_, true) &&
        order().depth > kShortWay)
      return Sweep(finest, kSweepPatience);
    if (just_slowed || !same_policy) NewSystem();
    Solve(accuracy);
  }

  // Whether episodes can end within a few steps from anywhere, which acts as a strong discount
  // once the policy has found the way.
  bool EndIsNear() { return dynamics_.leaks && SweepsMayPay() && order().depth <= kShortWay; }

  bool SweepsMayPay() const {
    return engine_.sweeps_pay_ && problem_.control() && dynamics_.pair_count() <= 16 * v_.size() &&
           dynamics_.pair_count() > v_.size() && (!system_ || 2 * system_->core_size() > v_.size());
  }

  void NewSystem() {
    using Effort = PolicySystem::Effort;
    const bool reorder = engine_.slow_ && v_.size() > 16384 && !NumberedLocally(dynamics_);
    system_.reset();
    choice_ = bellman_.choice();
    system_.emplace(problem_, gamma_, Choices{choice_, problem_.weights},
                    reorder ? &order() : nullptr,
                    engine_.slow_        ? Effort::kFull
                    : engine_.seek_core_ ? Effort::kIfObvious
                                         : Effort::kNone,
                    monitor_);
    engine_.seek_core_ = system_->core_size() < v_.size();
  }

  void Solve(double accuracy) {
    headway_.Spend(system_->Solve(accuracy, engine_.rung_, v_) ? 1 : kPolicyPatience / 4);
  }

  void Sweep(double threshold, int patience) {
    system_.reset();
    if (std::exchange(cold_, false)) v_.assign(v_.size(), PessimisticValue(problem_, gamma_));
    engine_.sweeps_pay_ =
        SweepInOrder(problem_, gamma_, order(), threshold, patience, v_, monitor_);
  }

  // Policy iteration is getting nowhere. Value iteration cannot fail, only be slow.
  void Retreat(double threshold) {
    if (!kept_.empty()) v_ = kept_;
    engine_.slow_ = true;
    const int patience = kSweepPatience << 2 * headway_.SetBack();
    if (problem_.control()) return Sweep(threshold, patience);
    for (int i = 0; i < patience && !monitor_.OutOfTime(); ++i, v_.swap(next_)) {
      bellman_.Apply(gamma_, v_, next_);
    }
  }

  const Order& order() {
    if (!engine_.order_) engine_.order_ = OutwardOrder(problem_, gamma_, monitor_.job());
    return *engine_.order_;
  }

  void AddToAll(double shift) {
    monitor_.job().For(v_.size(), Grain(v_.size(), 0), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) v_[i] += shift;
    });
  }

  Engine& engine_;
  Monitor& monitor_;
  const Problem problem_;
  const Dynamics& dynamics_;
  const double gamma_;
  Bellman bellman_;
  bool cold_;
  bool v_is_zero_ = cold_;
  Array<double> v_;
  Array<double> next_;
  Residual residual_;
  double goal_ = 0;

  Pace pace_;
  Array<int32_t> choice_;  // The policy of `system_`.
  std::optional<PolicySystem> system_;
  int slow_steps_ = 0;
  bool swept_ = false;

  double most_radius_ = 0;
  double least_radius_ = kInfinity;

  Array<double> kept_;  // The best v since the methods stopped being monotone.
  double kept_radius_ = kInfinity;
  Headway headway_;
};

Engine::Result Engine::Run(const Problem& problem, double gamma, Array<double> v, Target target) {
  return Search(*this, problem, gamma, std::move(v)).Run(target);
}

}  // namespace markval
