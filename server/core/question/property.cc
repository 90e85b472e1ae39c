#include "server/core/question/property.h"

#include <algorithm>
#include <utility>

namespace markval::question {
namespace {

using prism::Property;
using Filter = Property::Filter;
using Measure = Property::Measure;
using Path = Property::Path;

criteria::Reach ReachOf(Property& property) {
  criteria::Reach reach{.target = std::move(property.goal),
                        .avoided = std::move(property.condition),
                        .delay = property.from};
  for (uint8_t& flag : reach.avoided) flag ^= 1;
  if (property.until < HUGE_VAL) reach.horizon = property.until - property.from;
  return reach;
}

// What each state pays for being in it.
absl::StatusOr<Array<double>> StateRewards(const Property& property, const Variant& variant) {
  const Model& model = *variant.model;
  if (property.measure == Measure::kTime) return Array<double>(model.dynamics.states(), 1);
  if (!model.named_rewards.empty() && !variant.named(property.reward).of_state.empty())
    return variant.named(property.reward).of_state;
  if (!model.definition.program.empty()) return Array<double>(model.dynamics.states(), 0);
  return Error(kNoAnswer,
               "I= needs rewards for being in a state, and the model's are for its transitions");
}

// In a property, a terminal state stays where it is. This is what each then earns, or nothing where
// that makes no difference.
absl::StatusOr<Array<double>> Absorbed(const Property& property, const Model& model) {
  const bool share = property.measure == Measure::kShare;
  const bool later = share || property.from > 0;
  if (later && !model.dynamics.termination.empty())
    return Error(kNoAnswer,
                 "the property is about where the model is later on, and some of its steps end the "
                 "episode; let them lead to a state with no actions instead");
  if (!model.dynamics.leaks || !model.dynamics.termination.empty() ||
      !(later || property.path == Path::kInstant))
    return Array<double>();
  return share ? Array<double>(property.goal.begin(), property.goal.end())
               : Array<double>(model.dynamics.states(), 0);
}

// In Pmaxmin, the policy maximises and nature minimises. Where the policy has no say, a lone min or
// max is nature's.
absl::Status SetNature(const Property& property, bool chooses, criteria::Query& query) {
  if (!query.uncertainty) {
    if (!property.nature_minimizes) return absl::OkStatus();
    return Error(kBadOption, "a second min or max is for a model with intervals, or for a radius");
  }
  if (property.path == Path::kSteady || property.from > 0 || !query.absorbed.empty())
    return Error(
        kBadOption,
        "uncertain probabilities do not go with a long run, or with a bound on the earliest time");
  const std::optional<bool> nature =
      chooses || property.nature_minimizes ? property.nature_minimizes : property.minimize;
  if (nature) query.uncertainty->optimistic = *nature == query.minimize;
  return absl::OkStatus();
}

Array<double> Scaled(View<double> numbers, double factor) {
  Array<double> scaled(numbers.size());
  std::ranges::transform(numbers, scaled.begin(), [=](double number) { return factor * number; });
  return scaled;
}

// Sets the value of the start from those of the initial states, or of the filter's.
void ApplyFilter(const Property& property, const Model& model, criteria::Solution& solution) {
  const View<double> values = solution.gains.empty() ? solution.values : solution.gains;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  long double sum = 0;
  double first = 0;
  double count = 0;
  double error = 0;
  for (size_t s = 0; s < (property.filter ? values.size() : model.start.size()); ++s) {
    if (property.filter ? !property.filtered[s] : model.start[s] == 0) continue;
    if (count++ == 0) first = values[s];
    low = std::min(low, values[s]);
    high = std::max(high, values[s]);
    sum += values[s];
    error = std::max(error, solution.errors.empty() ? solution.error_bound : solution.errors[s]);
  }
  solution.start_value = solution.start_error_bound = solution.gain = std::nullopt;
  if (count == 0) return;
  if (count > 1) solution.start_range = {low, high};
  const Filter filter = property.filter.value_or(Filter::kRange);
  if (filter == Filter::kRange && high - low > 2 * error) return;
  solution.start_value = filter == Filter::kMinimum   ? low
                         : filter == Filter::kMaximum ? high
                         : filter == Filter::kFirst
                             ? first
                             : static_cast<double>(filter == Filter::kSum ? sum : sum / count);
  const double scale = filter == Filter::kSum                  ? count
                       : filter == Filter::kRange && count > 1 ? 3
                                                               : 1;
  solution.start_error_bound = scale * error;
}

}  // namespace

absl::Status PoseProperty(const std::string& text, const Policy* policy,
                          const std::optional<bellman::Uncertainty>& uncertainty, Posed& posed,
                          Job& job) {
  const Model& model = *posed.variant.model;
  const Dynamics& dynamics = model.dynamics;
  ASSIGN_OR_RETURN(posed.property, prism::ReadProperty(text, model, posed.variant.parameters, job));
  Property& property = *posed.property;
  if (!property.minimize && policy == nullptr && dynamics.HasChoices())
    return Error(kBadOption,
                 "the model has choices, so the property needs min or max, as in Pmax=? or "
                 "R{{\"name\"}}min=?");
  criteria::Query& query = posed.question.emplace<criteria::Query>();
  query.policy = policy;
  query.minimize = property.minimize.value_or(false) && dynamics.HasChoices();
  if (property.path == Path::kUntil) RETURN_IF_ERROR(CheckEndings(model));
  ASSIGN_OR_RETURN(posed.absorbed, Absorbed(property, model));
  query.absorbed = posed.absorbed;
  query.uncertainty = uncertainty;
  RETURN_IF_ERROR(SetNature(property, policy == nullptr && dynamics.HasChoices(), query));
  if (property.measure == Measure::kProbability) {
    query.criterion = ReachOf(property);
    return absl::OkStatus();
  }
  if (property.measure == Measure::kReward) RETURN_IF_ERROR(CheckRewards(model, /*needed=*/true));
  if (property.measure != Measure::kReward || property.path == Path::kInstant)
    posed.reward.assign(dynamics.pair_count(), property.path == Path::kInstant ? 0 : 1);
  for (int32_t s = 0; property.measure == Measure::kShare && s < dynamics.states(); ++s) {
    for (const uint32_t pair : dynamics.pairs(s)) posed.reward[pair] = property.goal[s];
  }
  query.reward = posed.reward.empty() ? posed.variant.Reward(property.reward) : posed.reward;
  if (posed.reward.empty())
    query.outcome_reward = posed.variant.PayoffOf(property.reward).of_outcome;
  if (property.path == Path::kInstant) {
    ASSIGN_OR_RETURN(posed.terminal_values, StateRewards(property, posed.variant));
  }
  if (property.path == Path::kUntil) {
    query.criterion = criteria::RewardUntil{std::move(property.goal)};
  } else if (property.path == Path::kSteady) {
    query.criterion = criteria::Average{};
  } else if (property.until == HUGE_VAL) {
    query.criterion = criteria::Discounted{1};
  } else {
    query.criterion = criteria::Horizon{
        .horizon = property.until, .terminal_values = posed.terminal_values, .relative = true};
  }
  return absl::OkStatus();
}

absl::StatusOr<criteria::Solution> AnswerProperty(const Posed& posed, engine::Monitor& monitor) {
  const Model& model = *posed.variant.model;
  const auto& query = std::get<criteria::Query>(posed.question);
  ASSIGN_OR_RETURN(criteria::Solution solution, criteria::Solve(model, query, monitor));
  ApplyFilter(*posed.property, model, solution);
  const double size = std::abs(solution.start_value.value_or(1));
  const bool accurate = solution.start_error_bound.value_or(0) <= monitor.Tolerance(0, 0) * size;
  if (accurate || size >= 1 || monitor.effort().tolerance || monitor.OutOfTime() ||
      query.uncertainty || posed.property->measure == Measure::kProbability)
    return solution;
  // A small value is made accurate for its size by solving again in smaller units.
  constexpr double kLeastSize = 1e-12;
  const double scale =
      std::exp2(std::ceil(-std::log2(std::max(size - *solution.start_error_bound, kLeastSize))));
  criteria::Query finer = query;
  const Array<double> reward = Scaled(query.reward, scale);
  const Array<double> terminal_values = Scaled(posed.terminal_values, scale);
  const Array<double> absorbed = Scaled(posed.absorbed, scale);
  finer.reward = reward;
  finer.absorbed = absorbed;
  if (auto* const horizon = std::get_if<criteria::Horizon>(&finer.criterion))
    horizon->terminal_values = terminal_values;
  ASSIGN_OR_RETURN(criteria::Solution again, criteria::Solve(model, finer, monitor));
  solution.TakeCounts(monitor);
  if (!(again.error_bound / scale < solution.error_bound)) return solution;
  solution.error_bound = again.error_bound / scale;
  solution.policy = std::move(again.policy);
  for (const auto column :
       {&criteria::Solution::values, &criteria::Solution::gains, &criteria::Solution::errors})
    solution.*column = Scaled(again.*column, 1 / scale);
  ApplyFilter(*posed.property, model, solution);
  return solution;
}

}  // namespace markval::question
