#include "server/core/engine/engine.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "server/core/engine/core_states.h"
#include "server/core/engine/in_order.h"
#include "server/core/engine/plain_sweeps.h"
#include "server/core/engine/ranks.h"
#include "server/core/engine/sweeps.h"
#include "server/core/engine/tuning.h"

namespace markval::engine {
namespace {

// A residual this far below the allowance for rounding proves nothing more.
constexpr double kBelowRounding = 1.0 / 16;

// Tells when the radius of the residual has stopped falling.
class StallDetector {
 public:
  void See(double radius, double work) {
    if (!(radius < mark_ / 2)) return;
    mark_ = radius;
    marked_ = work;
    idle_ = setbacks_ = 0;
  }
  // REQUIRES: the radius is within the allowance for rounding. Returns true once two calls in a row
  // fail to reduce it by 10%.
  bool AtFloor(double radius) {
    tries_at_floor_ = radius < 0.9 * floor_ ? 0 : tries_at_floor_ + 1;
    floor_ = std::min(floor_, radius);
    return tries_at_floor_ > 1;
  }

  void Spend(int steps) { idle_ += steps; }
  // Starts to count again, and returns how many setbacks there have been since the radius halved.
  int SetBack() {
    idle_ = 0;
    return ++setbacks_;
  }
  int idle() const { return idle_; }
  double marked() const { return marked_; }
  bool stalled() const { return idle_ > Tuning::kPolicyPatience << setbacks_; }
  bool hopeless() const { return setbacks_ > Tuning::kMostSetbacks; }

 private:
  double mark_ = HUGE_VAL;  // The radius as of its last halving,
  double marked_ = 0;       // and the work by then.
  int idle_ = 0;
  int setbacks_ = 0;
  double floor_ = HUGE_VAL;
  int tries_at_floor_ = 0;
};

}  // namespace

// One run of the engine. Each method starts from Tv, in `next_`, and leaves its values there.
class Engine::Search {
 public:
  Search(Engine& engine, bellman::Operator& bellman, double gamma, Array<double> v, Target target)
      : engine_(engine),
        monitor_(engine.monitor_),
        job_(monitor_.job()),
        bellman_(bellman),
        problem_(bellman.problem() && !bellman.problem()->dynamics.shifted() ? bellman.problem()
                                                                             : nullptr),
        gamma_(gamma),
        target_(target),
        cold_(v.empty()),
        v_(std::move(v)) {}

  Result Run() {
    for (;;) {
      BackUp();
      if (goal_ > 0 && radius_ <= goal_) return Finish(StopReason::kConverged);
      stalls_.See(radius_, monitor_.work());
      if (radius_ <= residual_.rounding &&
          (stalls_.AtFloor(radius_) || (goal_ <= 0 && radius_ <= Finest())))
        return Finish(StopReason::kRounding);
      if (monitor_.OutOfTime() || stalls_.hopeless() ||
          !monitor_.Interruptibly([&] { Improve(); })) {
        if (best_radius_ < radius_) v_ = std::move(best_);
        BackUp();
        return Finish(monitor_.OutOfTime() ? StopReason::kTimeLimit : StopReason::kStalled);
      }
      if (radius_ < best_radius_) {
        best_.swap(v_);
        best_radius_ = radius_;
      }
      v_.swap(next_);
    }
  }

 private:
  // The radius to aim for.
  double Finest() const { return std::max(goal_ / 2, kBelowRounding * residual_.rounding); }
  // Actions closer than this tie. Choosing any of them costs no more than the goal allows.
  double Slack() const {
    if (!engine_.options_.breaks_ties || !bellman_.chooses()) return 0;
    return std::max(gamma_ * goal_ / 4, kBelowRounding * residual_.rounding);
  }

  // Policies that take a pair which is not quite the best can circle. So ties are broken only in a
  // backup that is expected to be the last, and only a few times if that proves wrong.
  void BackUp() {
    constexpr double kNearTheGoal = 4;
    constexpr int kMostWrongGuesses = 2;
    const bool last = left_ <= kNearTheGoal * goal_ && guesses_++ < kMostWrongGuesses;
    const double slack = last ? Slack() : 0;
    BackUp(slack);
    // The goal can change with the values, and the last policy must be chosen under the last goal.
    if (radius_ <= goal_ && (slack > 2 * Slack() || slack < Slack() / 2)) BackUp(Slack());
  }

  void BackUp(double slack) {
    next_.resize(bellman_.size());
    residual_ = bellman_.Apply(gamma_, v_, next_, slack);
    monitor_.Spend(Method::kBackup, bellman_.work());
    radius_ = residual_.Radius(bellman_.leaks());
    goal_ = target_(residual_);
  }

  Result Finish(StopReason reason) { return {std::move(next_), residual_, reason}; }

  void Improve() {
    if (stalls_.stalled()) return Retreat();
    if (Wanders() && StartAgainExactly()) return;
    if (bellman_.problem() != nullptr && next_.size() > Tuning::kSmall) {
      if (const size_t largest = ComponentLimit(); largest > 0 && SolveComponents(largest)) return;
      if (problem_ != nullptr && SweepsMayPay()) {
        engine_.sweeps_lost_ = SpreadsFast(problem_->dynamics);
        if (!engine_.sweeps_lost_ && !ExactComesFirst()) {
          engine_.sweeps_lost_ = Order().depth <= Tuning::kShortWay;
          const double hope =
              Tuning::kSweepsHope * static_cast<double>(problem_->dynamics.transitions);
          if (!engine_.sweeps_lost_) return Sweep({Tuning::kSweepPatience, ShareOfSweeps(), hope});
        }
      }
    }
    const bool steady = std::abs(std::log(radius_ / last_radius_)) < Tuning::kSteady;
    const bool crawls = steady && !cut_short_ && stalls_.idle() >= Tuning::kCrawlingPolicies;
    EvaluatePolicy();
    if (problem_ == nullptr || !bellman_.chooses()) return;
    // A backup passes an improvement on by one step, and a sweep along a whole path.
    const auto sweep = [&](bool falling) {
      SweepOnce(*problem_, gamma_, next_, monitor_, falling);
    };
    const double upward = engine_.memory_.upward_share - 0.5;
    const double affordable = evaluation_products_ * solver_->product_work() / SweepWork(*problem_);
    if (engine_.options_.swept) {
      for (int i = 0; i < Tuning::kSweepsToAPolicy; ++i) sweep(false);
    } else if (std::abs(upward) > Tuning::kLeastTrend) {
      if (crawls && affordable > 1) sweep(upward > 0);
    } else if (steady && affordable > 2 && stalls_.idle() >= Tuning::kPoliciesToSweepBothWays) {
      sweep(policies_ % 2 == 1);
      sweep(policies_ % 2 == 0);
    }
  }

  // Rough evaluations can mislead each policy into a worse one, where exact ones never do.
  bool Wanders() const {
    return solver_ && !solver_->exact() && bellman_.chooses() &&
           stalls_.idle() >= Tuning::kWanderingPolicies &&
           radius_ > Tuning::kWandering * best_radius_ && !best_.empty();
  }

  // Goes back to the best values, if evaluations can be exact from here on.
  bool StartAgainExactly() {
    if (!solver_->BeExactAfter(monitor_.work() - stalls_.marked())) return false;
    next_ = best_;
    solver_.reset();
    stalls_.SetBack();
    return true;
  }

  // The work still to do, at the pace so far, or at worst by plain iteration of the policy.
  double Forecast() const {
    if (!solver_) return 0;
    const double pace =
        (monitor_.work() - began_) / std::max(std::log(first_radius_ / radius_), 0.0);
    return std::min(pace, solver_->product_work() / (1 - gamma_)) * std::log(radius_ / Finest());
  }

  // Whether to try a method that may finish with so much work for each transition.
  bool WorthTrying(double hope) const {
    return Scheduler::WorthTrying(hope * static_cast<double>(problem_->dynamics.transitions),
                                  Forecast(), monitor_.work() - began_);
  }

  // The largest component to accept in a search now, or 0 for no search.
  size_t ComponentLimit() const {
    if (!engine_.largest_component_) return 0;
    const size_t last = *engine_.largest_component_;
    if (engine_.components_won_) return solved_components_ ? 0 : last;
    if (last == 0) return Tuning::kLargestAtFirst;
    const auto later =
        static_cast<size_t>(Tuning::kLargestLater * static_cast<double>(next_.size()));
    return problem_ != nullptr && later > last && WorthTrying(Tuning::kComponentsHope) ? later : 0;
  }

  bool SolveComponents(size_t largest) {
    engine_.largest_component_ = largest;
    auto values = SolveInOrder(*bellman_.problem(), gamma_, largest, Finest(), monitor_);
    solved_components_ = engine_.components_won_ = values.has_value();
    if (!values) return false;
    next_ = *std::move(values);
    left_ = 0;
    cold_ = false;
    return true;
  }

  // Sweeps start afresh, so they come too late once the residual has fallen far.
  bool SweepsMayPay() {
    constexpr double kTooLate = 0.01;
    return !engine_.sweeps_lost_ && !swept_ && !solved_components_ && bellman_.chooses() &&
           problem_->dynamics.pair_count() <= Tuning::kMostPairsToSweep * next_.size() &&
           (!core_ || 2 * core_->states().size() > next_.size()) &&
           radius_ > kTooLate * first_radius_ && WorthTrying(Tuning::kSweepsHope) &&
           (!solver_->Diffuses() || WorthTrying(Tuning::kSweepsHopeInADiffusion));
  }

  // Along one axis, a few exact evaluations cost less than is hoped of sweeps. They go on while
  // they gain.
  bool ExactComesFirst() {
    if (stalls_.idle() >= Tuning::kExactPolicies) return false;
    if (solver_->exact()) return true;
    const double cheap = Tuning::kSweepsHope / Tuning::kExactPolicies *
                         static_cast<double>(problem_->dynamics.transitions);
    return (solver_->BandWork() <= cheap ||
            Order().depth * Tuning::kThinLayer >= std::ssize(next_)) &&
           solver_->BeExact(cheap);
  }
  // Exact policy iteration never loses ground, so sweeps do not get all the work beside it.
  double ShareOfSweeps() const {
    return solver_ && solver_->exact() ? Tuning::kStaleAfter * (monitor_.work() - began_)
                                       : HUGE_VAL;
  }

  const engine::Order& Order() {
    if (!engine_.order_) engine_.order_ = OutwardOrder(*problem_, gamma_, monitor_);
    return *engine_.order_;
  }

  void Sweep(const Patience& patience) {
    solver_.reset();
    matrix_.reset();
    swept_ = true;
    if (std::exchange(cold_, false)) std::ranges::fill(next_, PessimisticValue(*problem_, gamma_));
    engine_.sweeps_lost_ =
        !SweepInOrder(*problem_, gamma_, Order(), Finest(), patience, next_, monitor_);
    left_ = engine_.sweeps_lost_ ? HUGE_VAL : 0;
  }

  // Policy iteration is getting nowhere. Value iteration cannot fail, only be slow. It starts from
  // the values of least residual, unless evaluations have been exact: those values only ever rise.
  void Retreat() {
    const bool exact =
        solver_ && (solver_->exact() || -residual_.low < Tuning::kAsGoodAsExact * radius_);
    if (!exact && best_radius_ < radius_ && !best_.empty()) next_ = best_;
    const int setbacks = stalls_.SetBack();
    const int patience = Tuning::kSweepPatience << 2 * setbacks;
    engine_.budget_ = HUGE_VAL;
    if (problem_ != nullptr && bellman_.chooses())
      return Sweep({patience, setbacks < Tuning::kMostSetbacks ? ShareOfSweeps() : HUGE_VAL});
    solver_.reset();
    matrix_.reset();
    Array<double> before(next_.size());
    for (int i = 0; i < patience; ++i) {
      before.swap(next_);
      bellman_.Apply(gamma_, before, next_, 0);
      monitor_.Spend(Method::kBackup, bellman_.work());
    }
  }

  Core::Policy CurrentPolicy() {
    return {*problem_, choice_, matrix_ ? &matrix_->rows() : nullptr};
  }

  // The states where the operator has left the latest policy, if they are few and all that differs.
  std::optional<Array<int32_t>> FewChanges() const {
    if (!solver_ || core_ || problem_ == nullptr || choice_.empty()) return std::nullopt;
    const Array<int32_t>& now = bellman_.choice();
    Array<int32_t> changed;
    for (int32_t s = 0; s < std::ssize(now); ++s) {
      if (now[s] == choice_[s]) continue;
      changed.push_back(s);
      if (changed.size() * Tuning::kStatesToAPatch > now.size()) return std::nullopt;
    }
    return changed;
  }

  void SetEquations(bellman::Transitions matrix) {
    solver_.reset();
    LinearSolver::Memory& memory = engine_.memory_;
    solver_ =
        monitor_.ranks() != nullptr
            ? monitor_.ranks()->EquationsOf(std::move(matrix), gamma_, memory.scheduler, monitor_)
            : std::make_unique<LinearSolver>(std::move(matrix), gamma_, memory, monitor_);
  }

  // The core is sought while there is one or evaluations are dear, and otherwise ever more seldom.
  void BeginPolicy() {
    const std::optional<Array<int32_t>> changed = FewChanges();
    choice_ = bellman_.choice();
    revision_ = bellman_.revision();
    const bool seek = (core_ || policies_ == next_core_search_ ||
                       products_since_search_ > Tuning::kProductsToSeekACore) &&
                      problem_ != nullptr && problem_->control() && next_.size() > Tuning::kSmall;
    if (policies_++ == next_core_search_) next_core_search_ = 3 * policies_;
    if (seek) products_since_search_ = 0;
    const bool wanted = seek && Core::WantsMatrix(problem_->dynamics);
    matrix_ = wanted ? std::optional(bellman_.Linearize()) : std::nullopt;
    if (!core_ || !core_->has_long_tail()) {
      largest_core_ =
          std::clamp(evaluation_products_ / (evaluation_products_ + Tuning::kProductsToCutACore),
                     Tuning::kLargestCoreAtFirst, Tuning::kLargestCore);
    }
    core_ = seek ? Core::Find(CurrentPolicy(), largest_core_, job_) : std::nullopt;
    if (core_) {
      SetEquations(bellman::Transitions(core_->Rows(), !bellman_.leaks(), job_));
      const Dynamics& dynamics = problem_->dynamics;
      const size_t entries = dynamics.transitions * next_.size() / dynamics.pair_count();
      monitor_.Spend(Method::kCore, 3 * bellman::ProductWork(next_.size(), entries));
    } else {
      const bellman::Transitions matrix = matrix_ ? *matrix_ : bellman_.Linearize();
      if (!changed || !solver_->Patch(matrix, *changed)) SetEquations(matrix);
    }
    if (!choice_.empty()) monitor_.Spend(Method::kBackup, 2 * solver_->product_work(), 0);
    engine_.memory_.scheduler.Charge(bellman_.work());
  }

  // How well to evaluate the greedy policy, and at what cost. This follows Eisenstat and Walker
  // (1996): what the last evaluation left of its residual is compared with what the backup found.
  Equations::Goal EvaluationGoal(bool same_policy) {
    if (!bellman_.chooses()) return {Finest()};
    double& budget = engine_.budget_;
    budget = std::max({budget, Tuning::kFirstBackups * bellman_.work(),
                       Tuning::kFirstProducts * solver_->product_work() *
                           (engine_.options_.swept ? Tuning::kFirstProducts : 1)});
    const bool limited = same_policy || left_ >= Tuning::kLimitingShare * radius_;
    if (limited && cut_short_) budget *= Tuning::kBudgetGrowth;
    const bool settling = !cut_short_ && radius_ <= 2 * forcing_ * last_radius_;
    last_radius_ = radius_;
    forcing_ = settling ? std::max(forcing_ * forcing_, Tuning::kLeastForcing) : Tuning::kForcing;
    const double tightening =
        std::pow(Tuning::kTightening, std::max(stalls_.idle() - Tuning::kLoosePolicies, 0));
    const bool exact = (same_policy && !cut_short_) || solver_->unknowns() <= Tuning::kSmall;
    return {std::max(Finest(), exact ? 0 : tightening * forcing_ * radius_), Finest(), !exact,
            budget, bellman_.work() + 2 * solver_->product_work()};
  }

  // A step of Newton's method: the policy's equations give the change in v that cancels the
  // residual.
  void EvaluatePolicy() {
    if (policies_ == 0) first_radius_ = radius_;
    const bool same_policy =
        solver_ && revision_ == bellman_.revision() && choice_ == bellman_.choice();
    if (!same_policy) BeginPolicy();
    const Equations::Goal goal = EvaluationGoal(same_policy);
    const auto state = [&](size_t i) { return core_ ? core_->states()[i] : i; };
    const auto value = [&](size_t s) { return v_.empty() ? 0 : v_[s]; };
    Array<double> residual(solver_->size());
    numeric::ForEach(residual.size(), job_,
                     [&](size_t i) { residual[i] = next_[state(i)] - value(state(i)); });
    const double before = monitor_.work();
    const Equations::Result step = solver_->Solve(std::move(residual), goal);
    numeric::ForEach(step.x.size(), job_,
                     [&](size_t i) { next_[state(i)] = value(state(i)) + step.x[i]; });
    if (core_) core_->Complete(CurrentPolicy(), gamma_, next_, job_);

    evaluation_products_ = (monitor_.work() - before) / solver_->product_work();
    products_since_search_ += evaluation_products_;
    left_ = step.size;
    cold_ &= !solver_->exact();
    cut_short_ = !step.reached;
    stalls_.Spend(step.gave_up ? Tuning::kPolicyPatience / 2 : 1);
  }

  Engine& engine_;
  Monitor& monitor_;
  Job& job_;
  bellman::Operator& bellman_;
  const bellman::Problem* const problem_;  // Null unless its rows are written out.
  const double gamma_;
  const Target target_;
  const double began_ = monitor_.work();
  bool cold_;  // No values were given, and no method has made any that are worth keeping.

  Array<double> v_;  // Empty for zero.
  Array<double> next_;
  bellman::Residual residual_;
  double radius_ = HUGE_VAL;
  double goal_ = 0;
  double first_radius_ = 0;
  Array<double> best_;  // The earlier v with the least radius.
  double best_radius_ = HUGE_VAL;
  StallDetector stalls_;
  bool solved_components_ = false;
  bool swept_ = false;

  // The latest policy, and how its evaluation went.
  int64_t policies_ = 0;
  int64_t next_core_search_ = 0;
  Array<int32_t> choice_;
  uint64_t revision_ = 0;
  std::optional<bellman::Transitions> matrix_;
  std::optional<Core> core_;
  double largest_core_ = 0;  // As a share of the states.
  std::unique_ptr<Equations> solver_;
  double forcing_ = Tuning::kForcing;
  double last_radius_ = 0;
  double evaluation_products_ = 0;    // Its work, in products of its matrix.
  double products_since_search_ = 0;  // For a core.
  double left_ = HUGE_VAL;            // About the residual that the last method left.
  int guesses_ = 0;
  bool cut_short_ = false;
};

Engine::Engine(Monitor& monitor, Options options) : monitor_(monitor), options_(options) {
  if (!options.connected && !options.swept) largest_component_ = 0;
  if (!options.swept) return;
  sweeps_lost_ = true;
  memory_.in_flow_order = true;
  memory_.scheduler = Scheduler(Method::kGaussSeidel);
}

Engine::Result Engine::Run(bellman::Operator& bellman, double gamma, Array<double> v,
                           Target target) {
  assert(gamma >= 0 && gamma < 1 && (v.empty() || v.size() == bellman.size()));
  return Search(*this, bellman, gamma, std::move(v), target).Run();
}

}  // namespace markval::engine
