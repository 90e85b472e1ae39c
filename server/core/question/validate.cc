#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/features/matrix.h"
#include "server/core/model/look_alikes.h"
#include "server/core/model/shifts.h"
#include "server/core/question/options.h"
#include "server/core/question/property.h"
#include "server/core/question/question.h"

namespace markval::question {
namespace {

// A sum that takes a model's cost away is a net benefit.
bool AsksAboutCosts(const Model& model, const Options& options) {
  if (!model.costs) return false;
  const auto is_first = [&](const std::string& name) {
    return FindReward(model, name).value_or(0) == 0;
  };
  const auto first = std::ranges::find_if(options.mixture, is_first, &Parameter::name);
  if (first != options.mixture.end()) return !std::signbit(first->value);
  return !model.one_cost || (options.mixture.empty() && is_first(options.reward));
}

class Validator {
 public:
  Validator(Posed& posed, const Options& options, Job& job)
      : posed_(posed),
        shared_(posed.variant.model),
        model_(*shared_),
        o_(options),
        job_(job),
        minimize_(options.minimize || AsksAboutCosts(model_, options)) {}

  absl::Status Validate() {
    if (o_.horizon) RETURN_IF_ERROR(CheckHorizon(*o_.horizon));
    if (o_.stages && !o_.horizon) return Error(kBadOption, "stages needs a horizon");
    if (!o_.property.empty()) return OfProperty();
    ASSIGN_OR_RETURN(payoff_, Objective(posed_.variant));
    ASSIGN_OR_RETURN(posed_.question, OfOptions());
    return absl::OkStatus();
  }

 private:
  absl::Status OfProperty() {
    RETURN_IF_ERROR(Takes("a property", {"uncertainty"}));
    if (model_.sensor) return Error(kBadOption, "a POMDP cannot be asked a property");
    if (o_.minimize || !o_.reward.empty() || !o_.mixture.empty())
      return Error(kBadOption,
                   "a property says itself which reward it is about, and whether to minimize, as "
                   "in R{{\"cost\"}}min=?");
    ASSIGN_OR_RETURN(const auto uncertainty, Uncertainty());
    return PoseProperty(o_.property, o_.policy, uncertainty, posed_, job_);
  }

  absl::StatusOr<Payoff> Objective(const Variant& variant) const {
    if (o_.mixture.empty()) {
      ASSIGN_OR_RETURN(const size_t reward, FindReward(model_, o_.reward));
      return variant.PayoffOf(reward);
    }
    if (!o_.reward.empty()) return Error(kBadOption, "give one reward or a mixture, and not both");
    ASSIGN_OR_RETURN(NamedReward sum, Mixture(variant, o_.mixture));
    const NamedReward& kept = posed_.mixtures.emplace_back(std::move(sum));
    return Payoff{kept.of_pair, kept.of_outcome};
  }

  absl::StatusOr<Question> OfOptions() const {
    if (model_.sensor) return OfPomdp();
    // With no rewards, every policy is the best, so only a given one has an occupancy.
    const bool one_policy = o_.policy != nullptr || model_.spaces->actions.size() == 1;
    if (!o_.reach && o_.changes.rewards.empty())
      RETURN_IF_ERROR(
          CheckRewards(model_, !(o_.occupancy && one_policy) && o_.terminal_values.empty()));
    const bool targets = HasTarget() || o_.reach;
    if (!targets && !o_.features.empty()) return WithFeatures();
    ASSIGN_OR_RETURN(criteria::Criterion criterion, targets ? OfTarget() : Criterion());
    // A probability has nothing to do with the model's costs.
    criteria::Query query{.criterion = std::move(criterion),
                          .policy = o_.policy,
                          .minimize = o_.reach ? o_.minimize : minimize_,
                          .reward = payoff_.of_pair,
                          .outcome_reward = payoff_.of_outcome,
                          .initial_values = o_.initial_values,
                          .temperature = o_.temperature.value_or(0)};
    RETURN_IF_ERROR(CheckCombinations());
    ASSIGN_OR_RETURN(query.uncertainty, Uncertainty());
    RETURN_IF_ERROR(AddStages(query));
    const bool constrained = !o_.at_most.empty() || !o_.at_least.empty();
    posed_.follow_ups = {o_.totals || constrained, o_.gradient, o_.occupancy && o_.horizon,
                         o_.rules};
    if (o_.spread || !o_.quantiles.empty())
      posed_.follow_ups.spread = {o_.quantiles, o_.episodes, o_.seed};
    if (model_.start.empty() &&
        ((posed_.follow_ups.totals && !o_.average) || !o_.quantiles.empty()))
      return Error(kBadOption,
                   "totals, constraints and quantiles are about the start; give the model one");
    if (!constrained) return query;
    criteria::ConstrainedQuery all{std::move(query)};
    for (const auto& [bounds, sign] : {std::pair(&o_.at_most, 1.0), {&o_.at_least, -1.0}}) {
      for (const auto& [name, bound] : *bounds) {
        ASSIGN_OR_RETURN(const size_t reward, FindReward(model_, name));
        all.constraints.push_back(
            {posed_.variant.names()[reward], posed_.variant.Reward(reward), sign, bound});
      }
    }
    return all;
  }

  absl::Status CheckCombinations() const {
    if (o_.policy != nullptr)
      RETURN_IF_ERROR(CheckLacks(o_, "a given policy", {"constraints", "temperature"}));
    if (!o_.at_most.empty() || !o_.at_least.empty())
      RETURN_IF_ERROR(
          CheckLacks(o_, "constraints", {"q", "temperature", "gradient", "initial_values"}));
    if (model_.uniform_rate == 0) return absl::OkStatus();
    RETURN_IF_ERROR(CheckLacks(o_, "continuous time", {"temperature"}));
    if (!o_.horizon) return absl::OkStatus();
    RETURN_IF_ERROR(
        CheckLacks(o_, "a horizon in continuous time", {"occupancy", "spread", "gradient"}));
    if (o_.policy != nullptr || !model_.dynamics.HasChoices()) return absl::OkStatus();
    return CheckLacks(o_, "a horizon in continuous time, unless a policy is given", {"totals"});
  }

  absl::StatusOr<std::optional<bellman::Uncertainty>> Uncertainty() const {
    const bellman::Uncertainty& asked = o_.uncertainty;
    const int kinds =
        (asked.radius ? 1 : 0) + (asked.confidence ? 1 : 0) + (model_.has_intervals() ? 1 : 0);
    if (kinds == 0) {
      RETURN_IF_ERROR(
          CheckLacks(o_, "exact probabilities; give a radius or a confidence", {"uncertainty"}));
      return std::nullopt;
    }
    if (kinds > 1)
      return Error(kBadOption,
                   "give only one of a radius, a confidence and a model with intervals");
    if (asked.confidence && model_.counts.empty())
      return Error(kBadOption,
                   "confidence needs a model of whole counts: a column count, or --normalize");
    const char* const kind =
        model_.has_intervals() ? "a model with intervals" : "uncertain probabilities";
    if (model_.uniform_rate > 0)
      return Error(kBadOption, "continuous time does not go with {}", kind);
    RETURN_IF_ERROR(CheckLacks(o_, kind,
                               {"average", "q", "occupancy", "constraints", "temperature", "totals",
                                "gradient", "spread", "rules"}));
    return asked;
  }

  absl::Status AddStages(criteria::Query& query) const {
    const bool staged_policy = o_.policy != nullptr && !o_.policy->stages.empty();
    if (model_.uniform_rate > 0 && (staged_policy || !posed_.stages.empty()))
      return Error(kBadOption, "a policy or numbers with stages do not go with continuous time");
    if (staged_policy && std::ssize(o_.policy->stages) == StepsOf(query.criterion)) {
      ASSIGN_OR_RETURN(Plan plan, Plan::Of(*o_.policy, model_));
      posed_.plan = std::make_unique<const Plan>(std::move(plan));
      query.plan = posed_.plan.get();
      query.policy = nullptr;
    }
    for (const Variant& stage : posed_.stages) {
      ASSIGN_OR_RETURN(const Payoff payoff, Objective(stage));
      query.stages.push_back({stage.model.get(), payoff});
    }
    return absl::OkStatus();
  }

  bool HasTarget() const { return !o_.targets.empty() || o_.target_formula != nullptr; }

  absl::Status CheckHorizon(double horizon) const {
    const bool rates = model_.uniform_rate > 0;
    if (!(rates ? horizon > 0 : horizon >= 1) || horizon > INT32_MAX)
      return Error(kBadOption, "horizon is {}; it must be {}, and at most {}", horizon,
                   rates ? "above 0" : "at least 1", INT32_MAX);
    if (horizon != std::floor(horizon) && (!rates || o_.stages))
      return Error(kBadOption, "horizon is {}; it must be whole {}", horizon,
                   rates ? "to give stages" : "in discrete time");
    if (rates && o_.q)
      return Error(kBadOption,
                   "q does not go with a horizon in continuous time, where no action need last");
    const bool keeps_stages = o_.stages || o_.occupancy || o_.spread || !o_.quantiles.empty();
    if (keeps_stages && horizon * model_.dynamics.states() > kMaxStates) {
      return Error(kOverLimit, "{} stages of {} states are more than the limit of {} values",
                   horizon, model_.dynamics.states(), kMaxStates);
    }
    return absl::OkStatus();
  }

  absl::Status Takes(std::string_view kind, Names names) const {
    return CheckTakes(o_, kind, names);
  }

  absl::StatusOr<double> Discount() const {
    const std::optional<double> gamma = o_.gamma ? o_.gamma : model_.gamma;
    if (gamma || o_.horizon) return gamma.value_or(1);
    return Error(kBadOption, "there is no discount: give gamma, or a horizon{}",
                 model_.sensor ? "" : ", or ask for the average");
  }

  absl::StatusOr<criteria::Criterion> Criterion() const {
    if (o_.average) {
      if (o_.gamma || o_.horizon)
        return Error(kBadOption, "average takes the place of gamma and horizon; give only one");
      RETURN_IF_ERROR(Takes("average", {"average", "q", "occupancy", "changes", "initial_values",
                                        "constraints", "totals", "rules"}));
      return criteria::Average{o_.q, o_.occupancy};
    }
    if (o_.horizon) {
      RETURN_IF_ERROR(Takes(
          "a horizon", {"horizon", "gamma", "q", "stages", "terminal_values", "occupancy",
                        "changes", "temperature", "uncertainty", "totals", "gradient", "spread"}));
      RETURN_IF_ERROR(CheckTerminalValues());
      return criteria::Horizon{*o_.horizon, *Discount(), o_.q, o_.stages, o_.terminal_values};
    }
    RETURN_IF_ERROR(Takes("this question",
                          {"gamma", "q", "occupancy", "changes", "initial_values", "constraints",
                           "temperature", "uncertainty", "totals", "gradient", "spread", "rules"}));
    ASSIGN_OR_RETURN(const double gamma, Discount());
    if (gamma == 1) RETURN_IF_ERROR(CheckLacks(o_, "gamma = 1", {"initial_values", "temperature"}));
    return criteria::Discounted{gamma, o_.q, o_.occupancy};
  }

  absl::Status CheckTerminalValues() const {
    const Dynamics& dynamics = model_.dynamics;
    const View<double> values = o_.terminal_values;
    if (!values.empty() && std::ssize(values) != dynamics.states()) {
      return Error(kBadOption,
                   "terminal_values has {} entries; it needs one for each of the {} states",
                   values.size(), dynamics.states());
    }
    for (int32_t state = 0; state < std::ssize(values); ++state) {
      if (std::abs(values[state]) <= (dynamics.terminal(state) ? 0 : kMaxReward)) continue;
      return Error(kBadOption, "terminal_values is {} for {}; it must be {}", values[state],
                   model_.spaces->Name(state),
                   dynamics.terminal(state) ? "0, since the episode ends there" : "finite");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<criteria::Criterion> OfTarget() const {
    if (!HasTarget()) return Error(kBadOption, "reach needs a target");
    if (o_.gamma.value_or(1) != 1)
      return Error(kBadOption, "gamma is {}; a target goes with no discount", *o_.gamma);
    if (o_.horizon && !o_.reach)
      return Error(kBadOption, "a target goes with a horizon only for reach");
    RETURN_IF_ERROR(
        Takes("a target", {"target", "reach", "gamma", "horizon", "stages", "occupancy", "changes",
                           "constraints", "uncertainty", "totals", "spread", "rules"}));
    if (o_.reach)
      RETURN_IF_ERROR(CheckLacks(
          o_, "reach",
          {"rewards", "constraints", "totals", "spread", o_.horizon ? "rules" : "occupancy"}));
    RETURN_IF_ERROR(CheckEndings(model_));
    ASSIGN_OR_RETURN(Flags target, FindTarget());
    if (o_.reach) return criteria::Reach{std::move(target), o_.horizon, o_.stages};
    return criteria::RewardUntil{std::move(target), o_.occupancy};
  }

  absl::StatusOr<Flags> FindTarget() const {
    const Parameters& parameters = posed_.variant.parameters;
    Flags target(model_.dynamics.states(), 0);
    if (o_.target_formula != nullptr) {
      ASSIGN_OR_RETURN(target, rules::StatesWhere(*o_.target_formula, parameters, model_, job_));
    }
    for (const std::string& name : o_.targets) {
      if (const auto set = std::ranges::find(model_.set_names, name);
          set != model_.set_names.end()) {
        for (const int32_t state : model_.sets[set - model_.set_names.begin()]) target[state] = 1;
      } else if (const auto state = model_.spaces->states.Find(name)) {
        target[*state] = 1;
      } else if (model_.spaces->states.valuations() ||
                 name.find_first_of("|&!") != std::string::npos) {
        ASSIGN_OR_RETURN(const Flags more, prism::ReadTarget(name, model_, parameters, job_));
        std::ranges::transform(target, more, target.begin(), std::bit_or());
      } else {
        std::string known;
        for (const std::string& label : model_.set_names | std::views::take(20))
          known += (known.empty() ? "; the labels are " : ", ") + Quote(label);
        return Error(kBadOption, "target is {}, which is not a label or a state{}{}", Quote(name),
                     known, LookAlikeHint(model_.spaces->states, name));
      }
    }
    return target;
  }

  // Features need a model with the chosen reward, no shifts and steps of its own. Returns a step's
  // discount.
  absl::StatusOr<double> PlainModel() const {
    ASSIGN_OR_RETURN(const double gamma, Discount());
    RETURN_IF_ERROR(CheckExact(model_, "features"));
    const bool rates = model_.uniform_rate > 0;
    if (rates)
      RETURN_IF_ERROR(Takes("features in continuous time",
                            {"features", "gamma", "weighting", "state_weights"}));
    ASSIGN_OR_RETURN(const criteria::Step step, criteria::StepOf(model_, gamma));
    ASSIGN_OR_RETURN(posed_.variant.model, Unshifted(shared_, job_));
    if (!rates && payoff_.of_pair.data() == model_.reward.data()) return gamma;
    const auto plain = std::make_shared<Model>(*posed_.variant.model);
    std::ranges::transform(payoff_.of_pair, plain->reward.begin(),
                           [&](double reward) { return step.time * reward; });
    plain->uniform_rate = 0;
    posed_.variant.model = plain;
    return step.gamma;
  }

  absl::StatusOr<Question> WithFeatures() const {
    if (o_.policy == nullptr) {
      RETURN_IF_ERROR(Takes("solving with features", {"features", "gamma", "q", "changes"}));
      ASSIGN_OR_RETURN(const double gamma, PlainModel());
      if (gamma == 1) return Error(kBadOption, "solving with features needs a gamma below 1");
      return approximate::AnchorQuery{o_.features, gamma, minimize_, o_.q};
    }
    RETURN_IF_ERROR(Takes(
        "evaluating with features",
        {"features", "gamma", "lambda", "weighting", "state_weights", "feature_model", "changes"}));
    const bool uniform = o_.weighting == "uniform";
    if (!o_.weighting.empty() && (o_.state_weights || !(uniform || o_.weighting == "stationary"))) {
      return Error(
          kBadOption,
          "weighting is {}; it must be stationary or uniform, or be left out for state_weights",
          Quote(o_.weighting));
    }
    ASSIGN_OR_RETURN(const double gamma, PlainModel());
    return approximate::ProjectionQuery{
        o_.policy, o_.features,      gamma,           o_.lambda.value_or(0),
        uniform,   o_.state_weights, o_.feature_model};
  }

  absl::StatusOr<Question> OfPomdp() const {
    if (payoff_.of_pair.data() != model_.reward.data())
      return Error(kBadOption, "a POMDP is solved only for its own first reward");
    const bool anchored = !o_.features.empty();
    std::optional<int32_t> horizon;
    if (o_.horizon) horizon = static_cast<int32_t>(*o_.horizon);
    if (o_.policy != nullptr && anchored) {
      return Error(kBadOption,
                   "a POMDP's policy is evaluated by simulation; for features, use a session");
    }
    if (o_.policy != nullptr) {
      RETURN_IF_ERROR(Takes("a POMDP", {"gamma", "horizon", "stages", "episodes", "seed"}));
    } else if (anchored) {
      RETURN_IF_ERROR(Takes("a POMDP's features", {"gamma", "features"}));
    } else {
      RETURN_IF_ERROR(Takes("solving a POMDP", {"gamma", "horizon", "stages"}));
    }
    ASSIGN_OR_RETURN(const double gamma, Discount());
    if (gamma == 1 && !o_.horizon)
      return Error(kBadOption, "the discount is 1; a POMDP needs a gamma below 1, or a horizon");
    if (anchored) {
      features::FeatureSource source = o_.features;
      source.pomdp = shared_;
      return pomdp::AnchorQuery{std::move(source), gamma, minimize_};
    }
    if (o_.policy == nullptr) return pomdp::BoundsQuery{gamma, horizon, minimize_};
    constexpr int32_t kLeastEpisodes = 100;
    if (o_.episodes != 0 && (o_.episodes < kLeastEpisodes || o_.tolerance)) {
      return Error(kBadOption,
                   "episodes is {}; it must be at least {}, and cannot go with a tolerance",
                   o_.episodes, kLeastEpisodes);
    }
    return pomdp::SimulationQuery{o_.policy, gamma, horizon, o_.episodes, o_.seed};
  }

  Posed& posed_;
  const std::shared_ptr<const Model> shared_;
  const Model& model_;
  const Options& o_;
  Job& job_;
  const bool minimize_;
  Payoff payoff_;
};

}  // namespace

absl::StatusOr<Posed> Pose(const std::shared_ptr<const Model>& model, Options options, Job& job,
                           const rules::Watcher& watcher) {
  RETURN_IF_ERROR(CheckNumbers(options));
  if (options.property.empty() || options.reward_table || !options.changes.rewards.empty() ||
      options.changes.probabilities)
    RETURN_IF_ERROR(CheckBuilt(*model));
  if (model->sensor) RETURN_IF_ERROR(CheckLacks(options, "a POMDP", {"changes"}));
  Posed posed;
  Array<double> of_stages;
  Array<double> of_rewards;
  if (options.stage_table) {
    ASSIGN_OR_RETURN(const std::vector<Numbers> columns,
                     ColumnsOf(*options.stage_table, of_stages));
    options.changes.varied.insert(options.changes.varied.end(), columns.begin(), columns.end());
  }
  if (options.reward_table) {
    ASSIGN_OR_RETURN(const std::vector<Numbers> columns,
                     RewardsOf(*options.reward_table, *model, of_rewards));
    options.changes.rewards.insert(options.changes.rewards.end(), columns.begin(), columns.end());
  }
  options.changes.by_event = options.uncertainty.radius && !options.changes.probabilities;
  const double steps = options.horizon.value_or(0);
  ASSIGN_OR_RETURN(
      posed.stages,
      Vary(model, options.parameters, options.changes,
           steps >= 1 && steps <= INT32_MAX ? static_cast<int32_t>(steps) : 0, job, watcher));
  posed.variant = posed.stages.size() == 1 ? std::move(posed.stages[0]) : posed.stages[0];
  if (posed.stages.size() == 1) posed.stages.clear();
  if (!posed.variant.model->built()) {
    ASSIGN_OR_RETURN(posed.variant, BuildFor(options.property, posed.variant, job, watcher));
  }
  const Model& own = *posed.variant.model;
  if (options.policy_formulas != nullptr) {
    ASSIGN_OR_RETURN(Policy table,
                     rules::TableOf(*options.policy_formulas, posed.variant.parameters, own, job));
    posed.policy = std::make_unique<const Policy>(std::move(table));
    options.policy = posed.policy.get();
  }
  if (options.terminal_table) {
    ASSIGN_OR_RETURN(posed.terminal_values,
                     features::ByState("terminal_values", *options.terminal_table, own));
    options.terminal_values = posed.terminal_values;
  }
  if (options.initial_table) {
    ASSIGN_OR_RETURN(posed.initial_values,
                     features::ByState("initial_values", *options.initial_table, own));
    options.initial_values = posed.initial_values;
  }
  RETURN_IF_ERROR(Validator(posed, options, job).Validate());
  return posed;
}

}  // namespace markval::question
