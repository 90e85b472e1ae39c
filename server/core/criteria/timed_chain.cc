// Uniformisation (Jensen 1953). If steps of a matrix P come at the times of a Poisson process, and
// N of them fall within the span, the value of a last payment x is the sum over k of Pr(N = k) P^k
// x, and that of a reward x for each step is the sum of Pr(N > k) P^k x. The discount is a chance
// of ending. The positive and negative parts of x are summed apart, so that no term cancels another
// and small values keep their digits.
//
// If l x <= P x <= h x in every state, the same holds of every later power. That bounds the rest of
// the sum, and closely once the chain has settled, which can be long before the span ends.

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/base/memory.h"
#include "server/core/bellman/transitions.h"
#include "server/core/criteria/timed.h"

namespace markval::criteria {
namespace {

using Wide = long double;

constexpr double kNegligible =
    1e-290;  // A Poisson weight that is left out, relative to the greatest.

// Pr(N = k) or Pr(N > k), for a Poisson N (Fox and Glynn 1988).
class Weights {
 public:
  Weights(double mean, bool tails) : before_(tails ? 1 : 0) {
    constexpr double kBytesOfADeviation = 2400;
    ReserveOrThrow(kBytesOfADeviation * std::sqrt(mean));
    first_ = std::floor(mean);
    std::vector<Wide> chances = {1};
    for (; first_ > 0 && chances.back() > kNegligible; --first_)
      chances.push_back(chances.back() * first_ / mean);
    std::ranges::reverse(chances);
    while (chances.back() > kNegligible)
      chances.push_back(chances.back() * mean / (first_ + static_cast<double>(chances.size())));
    const Wide total = std::accumulate(chances.begin(), chances.end(), Wide{0});
    weights_.resize(chances.size());
    Wide above = 0;
    for (size_t i = chances.size(); i-- > 0; above += chances[i])
      weights_[i] = static_cast<double>((tails ? above : chances[i]) / total);
  }

  double operator[](double k) const {
    return k < first_ ? before_ : k < end() ? weights_[static_cast<size_t>(k - first_)] : 0;
  }
  double end() const { return first_ + static_cast<double>(weights_.size()); }

  // The sum over j of weight k + j times ratio^j.
  double Rest(double k, double ratio) const {
    const double gap = std::max(first_ - k, 0.0);
    Wide sum = 0;
    for (size_t i = weights_.size(); i-- > static_cast<size_t>(std::max(k - first_, 0.0));)
      sum = weights_[i] + ratio * sum;
    if (gap == 0) return static_cast<double>(sum);
    const Wide exponent = gap * std::log(Wide{ratio});
    const Wide run = ratio == 1 ? gap : std::expm1(exponent) / (Wide{ratio} - 1);
    return static_cast<double>((before_ > 0 ? run : 0) + std::exp(exponent) * sum);
  }

 private:
  const double before_;  // The weight of each k below `first_`.
  double first_;
  std::vector<double> weights_;
};

// A policy's chain, uniformised again at just above its own greatest rate, so that it takes few
// steps.
struct Chain {
  Chain(const bellman::Problem& problem, const Span& span, Job& job)
      : reward(problem.dynamics.states(), 0) {
    const Dynamics& from = problem.dynamics;
    const size_t size = from.states();
    Array<int32_t> only(size);
    for (size_t s = 0; s < size; ++s) only[s] = from.FirstPair(s);
    const bellman::Choices choices{only, problem.weights};
    const SparseRows given = bellman::PolicyRows(from, choices, {}, {}, job);
    Array<double> leaving(size, DiscountRate(span.gamma) / span.rate);
    size_t terms = 0;
    for (int32_t s = 0; s < from.states(); ++s) {
      double size_of_rewards = 0;
      choices.ForEach(from, s, [&](uint32_t pair, double weight) {
        reward[s] += weight * problem.reward[pair];
        size_of_rewards += weight * std::abs(problem.reward[pair]);
        leaving[s] += weight * from.ending(pair);
      });
      cancelled = std::max(cancelled, size_of_rewards - std::abs(reward[s]));
      for (const uint32_t entry : given.entries(s))
        leaving[s] += given.column[entry] == s ? 0 : given.value[entry];
      terms = std::max(terms, given.columns(s).size() + from.pairs(s).size());
    }
    constexpr double kMargin = 1.02;  // It keeps the chain from having a period.
    const double scale =
        std::max(kMargin * std::ranges::max(leaving), 1 / (span.rate * span.length));
    steps = scale * span.rate * span.length;
    rounding = 2 * numeric::RelativeRounding(static_cast<double>(terms));
    rows = numeric::SumRows(size, size, given.column.size() + size, job,
                            [&](size_t s, numeric::RowSum& sum) {
                              sum.Reserve(given.columns(s).size() + 1);
                              sum.AddNew(static_cast<int32_t>(s), 1 - leaving[s] / scale);
                              for (const uint32_t entry : given.entries(s)) {
                                if (std::cmp_not_equal(given.column[entry], s))
                                  sum.AddNew(given.column[entry], given.value[entry] / scale);
                              }
                              reward[s] /= scale;
                            });
    cancelled /= scale;
  }

  SparseRows rows;
  Array<double> reward;
  double cancelled = 0;  // The most by which a state's rewards have cancelled each other.
  double steps;          // The mean of N.
  double rounding;       // What one step adds to the relative error.
};

// One of the sums, for an x that is nowhere negative.
class Series {
 public:
  Series(const Chain& chain, bool tails, Array<double> x, engine::Monitor& monitor)
      : chain_(chain),
        weights_(chain.steps, tails),
        monitor_(monitor),
        x_(std::move(x)),
        next_(x_.size()),
        sum_(x_.size(), 0) {}

  // Adds `sign` times the sum to a solution, and its errors too.
  void AddTo(Solution& solution, double sign, double goal, View<double> start) {
    constexpr double kBetweenLooks = 1.0 / 32;  // As a share of the steps so far.
    const double deviation = std::sqrt(chain_.steps);
    for (double look = 0;; ++k_, x_.swap(next_)) {
      Step();
      if (k_ < look && !monitor_.OutOfTime()) continue;
      look = k_ + 4 + (k_ > chain_.steps ? deviation / 4 : kBetweenLooks * k_);
      BoundTheRest();
      if (k_ >= weights_.end() || Enough(goal, start)) break;
      if (!monitor_.OutOfTime()) continue;
      solution.stop_reason = engine::StopReason::kTimeLimit;
      break;
    }
    const double relative = std::expm1(chain_.rounding * (k_ + 8));
    double rounding = 0;
    for (size_t s = 0; s < x_.size(); ++s) {
      const auto [value, error] = Estimate(s);
      solution.values[s] += sign * value;
      solution.errors[s] += error + relative * (value + error) +
                            (value + error > 0 ? kNegligible * first_ * (k_ + 1) : 0);
      rounding = std::max(rounding, relative * value + (Settled() ? error : 0));
    }
    solution.tolerance += rounding;
  }

 private:
  // Adds term k, and sets next = P x.
  void Step() {
    const SparseRows& rows = chain_.rows;
    const double weight = weights_[k_];
    monitor_.job().For(
        x_.size(), numeric::Grain(x_.size(), rows.column.size()), [&](size_t begin, size_t end) {
          numeric::MultiplyRows(&rows.begin[begin], nullptr, end - begin, rows.column.data(),
                                rows.value.data(), x_.data(), &next_[begin]);
          for (size_t s = begin; weight > 0 && s < end; ++s) sum_[s] += weight * x_[s];
        });
    monitor_.Spend(engine::Method::kUniformisation,
                   bellman::ProductWork(x_.size(), rows.column.size()));
  }

  void BoundTheRest() {
    double largest = 0;
    low_ = 1;
    high_ = 0;
    for (size_t s = 0; s < x_.size(); ++s) {
      largest = std::max(largest, next_[s]);
      if (x_[s] == 0 && next_[s] == 0) continue;
      low_ = std::min(low_, next_[s] / x_[s]);
      high_ = std::max(high_, next_[s] / x_[s]);
    }
    least_ = weights_.Rest(k_ + 1, low_ * (1 - chain_.rounding));
    most_ = high_ < 2 ? weights_.Rest(k_ + 1, high_ * (1 + chain_.rounding)) : HUGE_VAL;
    ceiling_ = largest * weights_.Rest(k_ + 1, 1);
  }
  // Whether only rounding keeps the ratios apart.
  bool Settled() const { return high_ - low_ <= chain_.rounding; }

  // The whole sum in one state, and its error.
  std::pair<double, double> Estimate(size_t s) const {
    const double low = least_ * next_[s];
    const double high = std::max(low, std::fmin(most_ * next_[s], ceiling_));
    return {sum_[s] + (low + high) / 2, (high - low) / 2};
  }

  bool Enough(double goal, View<double> start) const {
    double worst = 0;
    double at_start = 0;
    double error_at_start = 0;
    for (size_t s = 0; s < x_.size(); ++s) {
      const auto [value, error] = Estimate(s);
      worst = std::max(worst, error);
      at_start += start.empty() ? 0 : start[s] * value;
      error_at_start += start.empty() ? 0 : start[s] * error;
    }
    return Settled() || (worst <= goal && error_at_start <= goal * at_start);
  }

  const Chain& chain_;
  const Weights weights_;
  engine::Monitor& monitor_;
  Array<double> x_;  // P^k x.
  Array<double> next_;
  Array<double> sum_;
  const double first_ = std::ranges::max(x_);
  double k_ = 0;
  // The ratios l and h, and what they make of the rest for each unit of next. `ceiling_` bounds it
  // too.
  double low_ = 0, high_ = 0, least_ = 0, most_ = 0, ceiling_ = 0;
};

}  // namespace

Solution SolveTimedChain(const bellman::Problem& problem, const Span& span, View<double> last,
                         double share, engine::Monitor& monitor) {
  const Chain chain(problem, span, monitor.job());
  const double goal =
      share * monitor.Tolerance(0, 0) / 8;  // For each of up to four sums, and rounding.
  const double cancelled = chain.steps * (chain.rounding * chain.cancelled + problem.reward_error);
  Solution solution{.values = Array<double>(last.size(), 0),
                    .tolerance = cancelled,
                    .errors = Array<double>(last.size(), cancelled)};
  for (const bool tails : {false, true}) {
    for (const double sign : {1.0, -1.0}) {
      Array<double> x(last.size());
      std::ranges::transform(tails ? chain.reward : last, x.begin(),
                             [&](double own) { return std::max(0.0, sign * own); });
      if (std::ranges::max(x) > 0)
        Series(chain, tails, std::move(x), monitor).AddTo(solution, sign, goal, span.start);
    }
  }
  solution.error_bound = std::ranges::max(solution.errors) * numeric::kOutward;
  return solution;
}

}  // namespace markval::criteria
