#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/model/look_alikes.h"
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
          {"target", !o.targets.empty()},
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
  Validator(const std::shared_ptr<const Model>& model, const Options& options)
      : shared_(model), model_(*model), o_(options), minimize_(options.minimize || model->costs) {}

  absl::StatusOr<Question> Validate() const {
    RETURN_IF_ERROR(CheckRanges());
    if (model_.sensor) return OfPomdp();
    // With no rewards, every policy is the best, so only a given one has an occupancy.
    const bool one_policy = o_.policy != nullptr || model_.spaces->actions.size() == 1;
    if (!o_.reach)
      RETURN_IF_ERROR(
          CheckRewards(model_, !(o_.occupancy && one_policy) && o_.terminal_values.empty()));
    if (!o_.targets.empty() || o_.reach) return OfTarget();
    if (!o_.features.empty()) return WithFeatures();
    ASSIGN_OR_RETURN(criteria::Criterion criterion, Criterion());
    return criteria::Query{std::move(criterion), o_.policy, minimize_};
  }

 private:
  absl::Status CheckRanges() const {
    if (o_.tolerance && !(*o_.tolerance > 0 && std::isfinite(*o_.tolerance)))
      return Error(kBadOption, "tolerance is {}; it must be above 0 and finite", *o_.tolerance);
    if (o_.time_limit && !(*o_.time_limit >= 0))
      return Error(kBadOption, "time_limit is {}; it must not be negative", *o_.time_limit);
    if (o_.horizon && *o_.horizon < 1)
      return Error(kBadOption, "horizon is {}; it must be at least 1", *o_.horizon);
    if (o_.horizon && o_.stages && int64_t{*o_.horizon} * model_.dynamics.states() > kMaxStates) {
      return Error(kOverLimit, "{} stages of {} states are more than the limit of {} values",
                   *o_.horizon, model_.dynamics.states(), kMaxStates);
    }
    if (o_.stages && !o_.horizon) return Error(kBadOption, "stages needs a horizon");
    RETURN_IF_ERROR(CheckShare("gamma", o_.gamma.value_or(1)));
    return CheckShare("lambda", o_.lambda.value_or(0));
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
    if (o_.targets.empty()) return Error(kBadOption, "reach needs a target");
    if (o_.gamma.value_or(1) != 1)
      return Error(kBadOption, "gamma is {}; a target goes with no discount", *o_.gamma);
    if (o_.horizon && !o_.reach)
      return Error(kBadOption, "a target goes with a horizon only for reach");
    RETURN_IF_ERROR(Takes("a target", {"target", "reach", "gamma", "horizon", "stages"}));
    ASSIGN_OR_RETURN(Flags target, FindTarget());
    // A probability has nothing to do with the model's costs.
    if (o_.reach)
      return criteria::Query{criteria::Reach{std::move(target), o_.horizon, o_.stages}, o_.policy,
                             o_.minimize};
    return criteria::Query{criteria::RewardUntil{std::move(target)}, o_.policy, minimize_};
  }

  absl::StatusOr<Flags> FindTarget() const {
    Flags target(model_.dynamics.states(), 0);
    for (const std::string& name : o_.targets) {
      if (const auto set = std::ranges::find(model_.set_names, name);
          set != model_.set_names.end()) {
        for (const int32_t state : model_.sets[set - model_.set_names.begin()]) target[state] = 1;
      } else if (const auto state = model_.spaces->states.Find(name)) {
        target[*state] = 1;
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

  absl::StatusOr<Question> WithFeatures() const {
    if (o_.policy == nullptr) {
      RETURN_IF_ERROR(Takes("solving with features", {"features", "gamma", "q"}));
      ASSIGN_OR_RETURN(const double gamma, Discount());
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
    ASSIGN_OR_RETURN(const double gamma, Discount());
    return approximate::ProjectionQuery{
        o_.policy, o_.features,      gamma,           o_.lambda.value_or(0),
        uniform,   o_.state_weights, o_.feature_model};
  }

  absl::StatusOr<Question> OfPomdp() const {
    const bool anchored = !o_.features.empty();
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
    if (o_.policy == nullptr) return pomdp::BoundsQuery{gamma, o_.horizon, minimize_};
    constexpr int32_t kLeastEpisodes = 100;
    if (o_.episodes != 0 && (o_.episodes < kLeastEpisodes || o_.tolerance)) {
      return Error(kBadOption,
                   "episodes is {}; it must be at least {}, and cannot go with a tolerance",
                   o_.episodes, kLeastEpisodes);
    }
    return pomdp::SimulationQuery{o_.policy, gamma, o_.horizon, o_.episodes, o_.seed};
  }

  const std::shared_ptr<const Model>& shared_;
  const Model& model_;
  const Options& o_;
  const bool minimize_;
};

}  // namespace

absl::StatusOr<Question> Validate(const std::shared_ptr<const Model>& model,
                                  const Options& options) {
  return Validator(model, options).Validate();
}

}  // namespace markval::question
