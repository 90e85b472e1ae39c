// With t of the span left, the best values solve v' = F(v), where F(v) is the greatest over actions
// of r + Q v, less the discount's rate times v (Miller 1968). Solutions of that equation never move
// apart, so a curve w is within the integral of |w' - F(w)| of the true one.
//
// Each step keeps the greedy policy, and takes as w a Taylor polynomial of that policy's values. F
// is at least the policy's own, which w misses only by the first term left out. And F is convex, so
// F(w) - w' is at most the mean of its values at the polynomial's Bezier control points. Steps
// shorten where an action is about to change.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "server/core/bellman/finite_operator.h"
#include "server/core/criteria/solve.h"
#include "server/core/criteria/timed.h"

namespace markval::criteria {
namespace {

constexpr size_t kDegree = 4;

// Row i has what control point i takes of each Taylor coefficient k: C(i, k) / C(kDegree, k).
constexpr auto kShares = [] {
  std::array<std::array<double, kDegree + 1>, kDegree + 1> shares{};
  for (size_t i = 0; i <= kDegree; ++i) {
    shares[i][0] = 1;
    for (size_t k = 1; k <= i; ++k)
      shares[i][k] =
          shares[i][k - 1] * static_cast<double>(i - k + 1) / static_cast<double>(kDegree - k + 1);
  }
  return shares;
}();

// Time is counted in steps of the uniformised chain, so that F(v) = Tv - (1 + discount) v.
class Integrator {
 public:
  Integrator(const bellman::Problem& problem, const Span& span, engine::Monitor& monitor)
      : dynamics_(problem.dynamics),
        bellman_(problem, monitor.job()),
        monitor_(monitor),
        decay_(1 + DiscountRate(span.gamma) / span.rate),
        length_(span.length * span.rate),
        point_(dynamics_.states()),
        backed_up_(point_.size()) {
    terms_.fill(point_);
  }

  // Each step may add `allowed` to the error, beside its rounding.
  Solution Run(View<double> last, double allowed) {
    Solution solution;
    point_.assign(last.begin(), last.end());
    BackUp();
    double step = 1 / decay_;
    for (long double left = length_; left > 0;) {
      if (monitor_.OutOfTime()) {
        solution.stop_reason = engine::StopReason::kTimeLimit;
        solution.error_bound = HUGE_VAL;
        break;
      }
      terms_[0] = point_;
      policy_ = bellman_.choice();
      numeric::ForEach(point_.size(), monitor_.job(),
                       [&](size_t s) { terms_[1][s] = backed_up_[s] - decay_ * point_[s]; });
      Differentiate();
      step = std::min(step, static_cast<double>(left));
      double error = Try(step);
      while (error > allowed + Rounding(step))
        error = Try(step *= std::max(0.8 * std::sqrt(allowed / error), 0.1));
      solution.error_bound += error + Rounding(step);
      solution.tolerance += 2 * Rounding(step);
      left = step >= static_cast<double>(left) ? 0 : left - step;
      constexpr double kLongest = 2;  // Beyond this, the polynomial magnifies rounding.
      step = std::min(
          step * std::clamp(0.9 * std::pow(allowed / error, 1.0 / (kDegree + 1)), 1.0, 4.0),
          kLongest / decay_);
    }
    solution.values = point_;
    solution.policy = bellman_.choice();
    return solution;
  }

 private:
  void BackUp() {
    rounding_ = bellman_.Apply(1, point_, backed_up_, 0).rounding;
    monitor_.Spend(engine::Method::kTaylor, bellman_.work());
  }

  // The terms of a step hold at most exp(2 * step) times the rounding of one backup.
  double Rounding(double step) const {
    return std::max(step * decay_, 0.5) * std::exp(2 * step * decay_) * rounding_;
  }

  // From term 1, makes each term k the kth derivative over k!.
  void Differentiate() {
    for (size_t k = 2; k < terms_.size(); ++k) {
      const double* const before = terms_[k - 1].data();
      monitor_.job().For(point_.size(), numeric::Grain(point_.size(), dynamics_.transitions),
                         [&](size_t begin, size_t end) {
                           for (size_t s = begin; s < end; ++s) {
                             const int32_t pair = policy_[s];
                             const double onward =
                                 pair < 0 ? 0
                                          : dynamics_.rows.Times(dynamics_.row(pair),
                                                                 before + dynamics_.shift(pair));
                             terms_[k][s] = (onward - decay_ * before[s]) / static_cast<double>(k);
                           }
                         });
    }
  }

  // Takes a step, to end with `point_` backed up there, and returns the error that it adds.
  double Try(double step) {
    std::array<double, kDegree + 2> power{1};
    for (size_t k = 1; k < power.size(); ++k) power[k] = power[k - 1] * step;
    const size_t size = point_.size();
    double above = 0;
    for (size_t i = 1; i <= kDegree; ++i) {
      const auto control = [&](size_t s, const auto& coefficient) {
        double sum = 0;
        for (size_t k = i + 1; k-- > 0;) sum += kShares[i][k] * power[k] * coefficient(k, s);
        return sum;
      };
      numeric::ForEach(size, monitor_.job(), [&](size_t s) {
        point_[s] = control(s, [&](size_t k, size_t at) { return terms_[k][at]; });
      });
      BackUp();
      const numeric::Change excess =
          monitor_.job().Sum(size, numeric::Grain(size, 0), [&](size_t begin, size_t end) {
            numeric::Change part{0, 0};
            for (size_t s = begin; s < end; ++s) {
              const double slope = control(s, [&](size_t k, size_t at) {
                return k < kDegree ? static_cast<double>(k + 1) * terms_[k + 1][at] : 0;
              });
              part.high = std::max(part.high, backed_up_[s] - decay_ * point_[s] - slope);
            }
            return part;
          });
      above += step * excess.high / (kDegree + 1);
    }
    return std::max(above,
                    power.back() * numeric::Compare(nullptr, terms_.back().data(), size).magnitude);
  }

  const Dynamics& dynamics_;
  bellman::FiniteOperator bellman_;
  engine::Monitor& monitor_;
  const double decay_;
  const double length_;
  Array<double> point_;
  Array<double> backed_up_;
  double rounding_ = 0;
  Array<int32_t> policy_;
  std::array<Array<double>, kDegree + 2> terms_;
};

}  // namespace

// The number of steps is not known in advance, so a first pass measures it.
Solution SolveTimedControl(const bellman::Problem& problem, const Span& span, View<double> last,
                           double share, engine::Monitor& monitor) {
  constexpr double kFirstSteps = 100;
  const double tolerance = share * monitor.Tolerance(0, 0);
  Integrator integrator(problem, span, monitor);
  double allowed = tolerance / kFirstSteps;
  Solution best = integrator.Run(last, allowed);
  for (;;) {
    const double size = std::abs(StartValue(span.start, best.values).value_or(1));
    const double goal = size > 0 ? tolerance * std::min(size, 1.0) : tolerance;
    if (best.error_bound <= std::max(goal, 2 * best.tolerance) || best.error_bound == HUGE_VAL)
      return best;
    monitor.Proved(best.error_bound, tolerance);
    allowed *= std::max(std::pow(goal / best.error_bound / 2, 1.3), 1e-4);
    Solution again = integrator.Run(last, allowed);
    if (!(again.error_bound < best.error_bound)) {
      best.stop_reason = again.stop_reason;
      return best;
    }
    best = std::move(again);
  }
}

}  // namespace markval::criteria
