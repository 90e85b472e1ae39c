#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/features/matrix.h"
#include "server/core/model/look_alikes.h"
#include "server/core/model/shifts.h"
#include "server/core/question/property.h"
#include "server/core/question/question.h"

namespace markval::question {
namespace {

using Names = std::initializer_list<std::string_view>;

// Each option that only some kinds of question take, and whether it was given.
std::vector<std::pair<std::string_view, bool>> Given(const Options& o) {
  return {{"gamma", o.gamma.has_value()},
          {"horizon", o.horizon.has_value()},
          {"average", o.average},
          {"q", o.q},
          {"occupancy", o.occupancy},
          {"stages", o.stages},
          {"terminal_values", !o.terminal_values.empty()},
          {"target", !o.targets.empty() || o.target_formula != nullptr},
          {"reach", o.reach},
          {"features", !o.features.empty()},
          {"lambda", o.lambda.has_value()},
          {"weighting", !o.weighting.empty()},
          {"state_weights", o.state_weights != nullptr},
          {"feature_model", o.feature_model},
          {"episodes", o.episodes != 0},
          {"seed", o.seed != 0}};
}

// Where an option belongs, if its name does not make that plain.
std::string_view Home(std::string_view option) {
  const auto among = [&](Names names) { return std::ranges::count(names, option) > 0; };
  return among({"stages", "terminal_values"}) ? "; it needs a horizon"
         : among({"lambda", "weighting", "state_weights", "feature_model"})
             ? "; it is for evaluating with features, where states are seen"
         : among({"episodes", "seed"}) ? "; it is for evaluating a policy in a POMDP"
                                       : "";
}

class Validator {
 public:
  Validator(Posed& posed, const Options& options, Job& job)
      : posed_(posed),
        shared_(posed.variant.model),
        model_(*shared_),
        o_(options),
        job_(job),
        minimize_(options.minimize || model_.costs) {}

  absl::Status Validate() {
    RETURN_IF_ERROR(CheckRanges());
    if (!o_.property.empty()) {
      RETURN_IF_ERROR(Takes("a property", {}));
      if (model_.sensor) return Error(kBadOption, "a POMDP cannot be asked a property");
      if (o_.minimize || !o_.reward.empty())
        return Error(kBadOption,
                     "a property says itself which reward it is about, and whether to minimize, as "
                     "in R{{\"cost\"}}min=?");
      return PoseProperty(o_.property, o_.policy, posed_, job_);
    }
    ASSIGN_OR_RETURN(const size_t reward, FindReward(model_, o_.reward));
    reward_ = posed_.variant.Reward(reward);
    ASSIGN_OR_RETURN(posed_.question, OfOptions());
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Question> OfOptions() const {
    if (model_.sensor) return OfPomdp();
    // With no rewards, every policy is the best, so only a given one has an occupancy.
    const bool one_policy = o_.policy != nullptr || model_.spaces->actions.size() == 1;
    if (!o_.reach)
      RETURN_IF_ERROR(
          CheckRewards(model_, !(o_.occupancy && one_policy) && o_.terminal_values.empty()));
    if (HasTarget() || o_.reach) return OfTarget();
    if (!o_.features.empty()) return WithFeatures();
    ASSIGN_OR_RETURN(criteria::Criterion criterion, Criterion());
    return criteria::Query{std::move(criterion), o_.policy, minimize_, reward_};
  }

  bool HasTarget() const { return !o_.targets.empty() || o_.target_formula != nullptr; }

  absl::Status CheckRanges() const {
    if (o_.tolerance && !(*o_.tolerance > 0 && std::isfinite(*o_.tolerance)))
      return Error(kBadOption, "tolerance is {}; it must be above 0 and finite", *o_.tolerance);
    if (o_.time_limit && !(*o_.time_limit >= 0))
      return Error(kBadOption, "time_limit is {}; it must not be negative", *o_.time_limit);
    if (o_.horizon) RETURN_IF_ERROR(CheckHorizon(*o_.horizon));
    if (o_.stages && !o_.horizon) return Error(kBadOption, "stages needs a horizon");
    RETURN_IF_ERROR(CheckShare("gamma", o_.gamma.value_or(1)));
    return CheckShare("lambda", o_.lambda.value_or(0));
  }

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
    if (o_.stages && horizon * model_.dynamics.states() > kMaxStates) {
      return Error(kOverLimit, "{} stages of {} states are more than the limit of {} values",
                   horizon, model_.dynamics.states(), kMaxStates);
    }
    return absl::OkStatus();
  }

  // Refuses the first option that was given and is not among those that `kind` takes.
  absl::Status Takes(std::string_view kind, Names names) const {
    for (const auto& [name, given] : Given(o_)) {
      if (given && std::ranges::count(names, name) == 0)
        return Error(kBadOption, "{} does not go with {}{}", name, kind,
                     o_.horizon && name == "terminal_values" ? "" : Home(name));
    }
    return absl::OkStatus();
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
      RETURN_IF_ERROR(Takes("average", {"average", "q", "occupancy"}));
      return criteria::Average{o_.q, o_.occupancy};
    }
    if (o_.horizon) {
      RETURN_IF_ERROR(Takes("a horizon", {"horizon", "gamma", "q", "stages", "terminal_values"}));
      RETURN_IF_ERROR(CheckTerminalValues());
      return criteria::Horizon{*o_.horizon, *Discount(), o_.q, o_.stages, o_.terminal_values};
    }
    RETURN_IF_ERROR(Takes("this question", {"gamma", "q", "occupancy"}));
    ASSIGN_OR_RETURN(const double gamma, Discount());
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

  absl::StatusOr<Question> OfTarget() const {
    if (!HasTarget()) return Error(kBadOption, "reach needs a target");
    if (o_.gamma.value_or(1) != 1)
      return Error(kBadOption, "gamma is {}; a target goes with no discount", *o_.gamma);
    if (o_.horizon && !o_.reach)
      return Error(kBadOption, "a target goes with a horizon only for reach");
    RETURN_IF_ERROR(Takes("a target", {"target", "reach", "gamma", "horizon", "stages"}));
    RETURN_IF_ERROR(CheckEndings(model_));
    ASSIGN_OR_RETURN(Flags target, FindTarget());
    // A probability has nothing to do with the model's costs.
    if (o_.reach)
      return criteria::Query{criteria::Reach{std::move(target), o_.horizon, o_.stages}, o_.policy,
                             o_.minimize};
    return criteria::Query{criteria::RewardUntil{std::move(target)}, o_.policy, minimize_, reward_};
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
    const bool rates = model_.uniform_rate > 0;
    if (rates)
      RETURN_IF_ERROR(Takes("features in continuous time",
                            {"features", "gamma", "weighting", "state_weights"}));
    ASSIGN_OR_RETURN(const criteria::Step step, criteria::StepOf(model_, gamma));
    ASSIGN_OR_RETURN(posed_.variant.model, Unshifted(shared_, job_));
    if (!rates && reward_.data() == model_.reward.data()) return gamma;
    const auto plain = std::make_shared<Model>(*posed_.variant.model);
    std::ranges::transform(reward_, plain->reward.begin(),
                           [&](double reward) { return step.time * reward; });
    plain->uniform_rate = 0;
    posed_.variant.model = plain;
    return step.gamma;
  }

  absl::StatusOr<Question> WithFeatures() const {
    if (o_.policy == nullptr) {
      RETURN_IF_ERROR(Takes("solving with features", {"features", "gamma", "q"}));
      ASSIGN_OR_RETURN(const double gamma, PlainModel());
      if (gamma == 1) return Error(kBadOption, "solving with features needs a gamma below 1");
      return approximate::AnchorQuery{o_.features, gamma, minimize_, o_.q};
    }
    RETURN_IF_ERROR(Takes("evaluating with features", {"features", "gamma", "lambda", "weighting",
                                                       "state_weights", "feature_model"}));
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
  View<double> reward_;
};

}  // namespace

absl::StatusOr<Posed> Pose(std::shared_ptr<const Model> model, Options options, Job& job,
                           const rules::Watcher& watcher) {
  if (options.property.empty()) RETURN_IF_ERROR(CheckBuilt(*model));
  Posed posed;
  ASSIGN_OR_RETURN(posed.variant,
                   WithParameters(std::move(model), options.parameters, job, watcher));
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
  RETURN_IF_ERROR(Validator(posed, options, job).Validate());
  return posed;
}

}  // namespace markval::question
