// The return less the value is a sum of surprises r + gamma v(next) - v(state), which are
// uncorrelated. So its variance is the value of their squares, with the discount gamma^2 (Sobel
// 1982). In continuous time, a jump's surprise is v(next) - v(state).

#include "server/core/criteria/spread.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "server/core/base/memory.h"
#include "server/core/base/scramble.h"
#include "server/core/model/transition_columns.h"

namespace markval::criteria {
namespace {

constexpr double kTightening = 1e-4;  // A square root magnifies small errors.
constexpr double kNormalQuantile = 1.96;

class Returns {
 public:
  Returns(const Model& model, const Query& query, engine::Monitor& monitor)
      : model_(model), query_(query), monitor_(monitor), states_(model.dynamics.states()) {
    if (const auto* const discounted = std::get_if<Discounted>(&query.criterion))
      gamma_ = discounted->gamma;
    if (horizon_ != nullptr) gamma_ = horizon_->gamma;
  }

  absl::Status FindDeviations(Solution& solution) {
    Query asked = query_;
    if (horizon_ != nullptr)
      asked.criterion = Horizon{horizon_->horizon, gamma_, false, true, horizon_->terminal_values};
    if (const auto* const discounted = std::get_if<Discounted>(&asked.criterion);
        discounted != nullptr && discounted->gamma < 1)
      asked.initial_values = solution.values;
    ASSIGN_OR_RETURN(values_, Values(asked, solution));
    if (horizon_ != nullptr) Append(values_, horizon_->terminal_values);
    values_.resize((steps_ + 1) * states_, 0);

    RETURN_IF_ERROR(ReserveMemory("the spread",
                                  8.0 * static_cast<double>((steps_ + 1) * model_.action.size())));
    std::vector<Array<double>> squares;
    squares.reserve(steps_ + 1);
    asked.stages.clear();
    for (size_t stage = 0; stage < std::max<size_t>(steps_, 1); ++stage) {
      squares.push_back(SquaredSurprises(stage));
      if (horizon_ != nullptr) asked.stages.push_back({StageAt(stage).model, {squares.back()}});
    }
    asked.reward = squares[0];
    asked.outcome_reward = asked.initial_values = {};
    if (horizon_ != nullptr) asked.criterion = Horizon{horizon_->horizon, gamma_ * gamma_};
    if (auto* const discounted = std::get_if<Discounted>(&asked.criterion))
      discounted->gamma *= gamma_;
    ASSIGN_OR_RETURN(deviations_, Values(asked, solution));
    for (size_t s = 0; s < states_; ++s)
      deviations_[s] =
          std::isfinite(values_[s]) ? std::sqrt(std::max(deviations_[s], 0.0)) : HUGE_VAL;
    solution.deviation = deviations_;
    return absl::OkStatus();
  }

  // In increasing order. If time runs out, there are fewer.
  absl::StatusOr<Array<double>> Simulate(size_t episodes, uint64_t seed) {
    constexpr size_t kBlock = 64;
    constexpr double kNegligible = 1e-3;  // Of the start's deviation.
    if (!std::isfinite(
            StartValue(model_.start, View<double>(values_).first(states_)).value_or(NAN)))
      return Error(kNoAnswer, "the start value is not finite, so it has no quantiles");
    RETURN_IF_ERROR(ReserveMemory("the episodes", 8.0 * static_cast<double>(episodes)));
    double widest = 0;
    for (const double deviation : deviations_)
      widest = std::max(widest, std::isinf(deviation) ? 0 : deviation);
    least_discount_ = kNegligible * *StartValue(model_.start, deviations_) / widest;
    Array<double> start(states_);
    std::partial_sum(model_.start.begin(), model_.start.end(), start.begin());
    Array<double> returns(episodes, NAN);
    monitor_.Branch((episodes + kBlock - 1) / kBlock, [&](size_t block, engine::Monitor& own) {
      std::mt19937_64 random(Scramble(seed) + block);
      if (block > 0 && own.OutOfTime()) return;
      for (size_t i = block * kBlock; i < std::min(episodes, (block + 1) * kBlock); ++i) {
        const auto first = std::ranges::upper_bound(start, Fraction(random()) * start.back());
        returns[i] = Episode(static_cast<int32_t>(first - start.begin()), random, own.job());
      }
    });
    std::erase_if(returns, [](double x) { return std::isnan(x); });
    std::ranges::sort(returns);
    return returns;
  }

 private:
  Stage StageAt(size_t stage) const {
    return query_.stages.empty() ? Stage{&model_, query_.payoff(model_)} : query_.stages[stage];
  }

  absl::StatusOr<Array<double>> Values(const Query& query, Solution& solution) {
    ASSIGN_OR_RETURN(Solution found, monitor_.Tightened(kTightening, [&] {
      return Solve(model_, query, monitor_);
    }));
    if (found.stop_reason != engine::StopReason::kRounding) solution.Inherit(found);
    return std::move(found.values);
  }

  Array<double> SquaredSurprises(size_t stage) const {
    const double* const now = &values_[stage * states_];
    const double* const later = now + (horizon_ != nullptr ? states_ : 0);
    const double rate = model_.uniform_rate;
    Array<double> squares(model_.action.size(), 0);
    const Stage own = StageAt(stage);
    ForEachPair(*own.model, own.payoff, [&](uint32_t pair, const PairOutcomes& outcomes) {
      for (int64_t i = 0; i < outcomes.size(); ++i) {
        const Transition step = outcomes[i];
        const double next = step.terminated() ? 0 : later[step.next_state];
        const double surprise = (rate > 0 ? next : step.reward + gamma_ * next) - now[step.state];
        // An infinite one is of a pair that is not taken, or of a state with no finite value.
        if (std::isfinite(surprise))
          squares[pair] += (rate > 0 ? rate : 1) * step.probability * surprise * surprise;
      }
    });
    return squares;
  }

  // Once what is left of an episode can hardly vary, its value takes its place.
  double Episode(int32_t state, std::mt19937_64& random, Job& job) const {
    const Dynamics& dynamics = model_.dynamics;
    const double rate = model_.uniform_rate;
    double total = 0;
    double discount = 1;
    size_t stage = 0;
    for (size_t step = 1; !dynamics.terminal(state); ++step) {
      if (horizon_ != nullptr ? stage == steps_
                              : deviations_[state] == 0 || discount < least_discount_)
        break;
      job.PollAt(step);
      const auto at = static_cast<int32_t>(stage);
      const View<int32_t> pairs = query_.plan->pairs(at);
      const size_t first =
          std::ranges::lower_bound(pairs, dynamics.FirstPair(state)) - pairs.begin();
      const View<double> chances = query_.plan->chances(at).subspan(first);
      size_t chosen = 0;
      for (double drawn = chances[0] == 1 ? 0 : Fraction(random());
           drawn >= chances[chosen] && chosen + 1 < chances.size() &&
           std::cmp_less(pairs[first + chosen + 1], dynamics.first_pair[state + 1]);)
        drawn -= chances[chosen++];
      const Stage own = StageAt(stage);
      const Transition move = PairOutcomes(*own.model, state, pairs[first + chosen], own.payoff)
                                  .Draw(Fraction(random()));
      const double time = rate > 0 ? -std::log1p(-Fraction(random())) / rate : 1;
      const double fade = rate > 0 ? std::pow(gamma_, time) : gamma_;
      total += discount *
               (rate > 0 ? Flow(state, first) * (gamma_ == 1 ? time : (fade - 1) / std::log(gamma_))
                         : move.reward);
      if (move.terminated()) return total;
      discount *= fade;
      state = move.next_state;
      stage += horizon_ != nullptr ? 1 : 0;
    }
    return total + discount * values_[stage * states_ + state];
  }

  // In continuous time a random policy mixes its actions at every moment.
  double Flow(int32_t state, size_t first) const {
    const View<int32_t> pairs = query_.plan->pairs(0);
    double flow = 0;
    for (size_t i = first;
         i < pairs.size() && std::cmp_less(pairs[i], model_.dynamics.first_pair[state + 1]); ++i)
      flow += query_.plan->chances(0)[i] * query_.payoff(model_).of_pair[pairs[i]];
    return flow;
  }

  const Model& model_;
  const Query& query_;
  engine::Monitor& monitor_;
  const size_t states_;
  const Horizon* const horizon_ = std::get_if<Horizon>(&query_.criterion);
  const size_t steps_ = StepsOf(query_.criterion);
  double gamma_ = 1;
  Array<double> values_;  // With a horizon, a run for each stage and for the end.
  Array<double> deviations_;
  double least_discount_ = 0;
};

// The number of returns below the quantile is binomial, which gives its interval. The tail mean is
// the quantile plus the mean overshoot over the tail's share (Rockafellar and Uryasev 2000).
Quantile QuantileOf(View<double> sorted, double level) {
  const auto count = static_cast<double>(sorted.size());
  const auto ranked = [&](double rank) {
    return rank < 1 ? -HUGE_VAL : rank > count ? HUGE_VAL : sorted[static_cast<size_t>(rank) - 1];
  };
  const double reach = kNormalQuantile * std::sqrt(count * level * (1 - level));
  Quantile found{
      level,
      ranked(std::ceil(count * level)),
      {ranked(std::floor(count * level - reach)), ranked(std::ceil(count * level + reach) + 1)}};
  const double share = std::min(level, 1 - level);
  double sum = 0;
  double squares = 0;
  for (const double x : sorted) {
    const double overshoot =
        (level > 0.5 ? std::max(x - found.value, 0.0) : std::min(x - found.value, 0.0)) / share;
    sum += overshoot;
    squares += overshoot * overshoot;
  }
  found.tail_mean = found.value + sum / count;
  constexpr double kLeastInATail = 30;  // With fewer, their mean is far from normal.
  const double margin =
      count * share < kLeastInATail
          ? HUGE_VAL
          : kNormalQuantile * std::sqrt(std::max(squares - sum * sum / count, 0.0)) / count;
  found.tail_interval = {found.tail_mean - margin, found.tail_mean + margin};
  return found;
}

}  // namespace

absl::Status AddSpread(const Model& model, const Query& query, const SpreadOptions& options,
                       Solution& solution, engine::Monitor& monitor) {
  constexpr int32_t kUsualEpisodes = 10'000;
  Returns returns(model, query, monitor);
  RETURN_IF_ERROR(returns.FindDeviations(solution));
  if (query.payoff(model).of_outcome.empty()) {
    solution.notes.emplace_back(
        "the model holds one reward for each state and action; where that is a mean, the spread "
        "leaves out how the reward varies around it");
  }
  if (options.quantiles.empty()) return absl::OkStatus();
  const size_t episodes = options.episodes == 0 ? kUsualEpisodes : options.episodes;
  ASSIGN_OR_RETURN(const Array<double> sorted, returns.Simulate(episodes, options.seed));
  if (sorted.size() < episodes) solution.Inherit({.stop_reason = engine::StopReason::kTimeLimit});
  for (const double level : options.quantiles)
    solution.quantiles.push_back(QuantileOf(sorted, level));
  return absl::OkStatus();
}

}  // namespace markval::criteria
