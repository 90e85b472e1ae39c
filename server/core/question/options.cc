#include "server/core/question/options.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"

namespace markval::question {
namespace {

struct Option {
  bool Among(Names names) const {
    return std::ranges::count(names, name) + std::ranges::count(names, group) > 0;
  }

  std::string_view name;
  bool given;
  std::string_view group;
  std::string_view home;  // Where it belongs, if its name does not make that plain.
};

// Each option that only some kinds of question take.
std::vector<Option> Listed(const Options& o) {
  const char* const horizon = o.horizon ? "" : "; it needs a horizon";
  const char* const features = "; it is for evaluating with features, where states are seen";
  const char* const episodes = "; it is for quantiles, or for evaluating a policy in a POMDP";
  const char* const drawn = o.quantiles.empty() ? "" : "spread";
  return {{"gamma", o.gamma.has_value()},
          {"horizon", o.horizon.has_value()},
          {"average", o.average},
          {"q", o.q},
          {"occupancy", o.occupancy},
          {"stages", o.stages, "", horizon},
          {"terminal_values", !o.terminal_values.empty(), "", horizon},
          {"target", !o.targets.empty() || o.target_formula != nullptr},
          {"reach", o.reach},
          {"features", !o.features.empty()},
          {"lambda", o.lambda.has_value(), "", features},
          {"weighting", !o.weighting.empty(), "", features},
          {"state_weights", o.state_weights != nullptr, "", features},
          {"feature_model", o.feature_model, "", features},
          {"rewards", !o.changes.rewards.empty(), "changes"},
          {"probabilities", o.changes.probabilities.has_value(), "changes"},
          {"initial_values", !o.initial_values.empty(), "",
           "; it needs a gamma below 1, or the average"},
          {"at_most", !o.at_most.empty(), "constraints"},
          {"at_least", !o.at_least.empty(), "constraints"},
          {"temperature", o.temperature.has_value()},
          {"radius", o.uncertainty.radius.has_value(), "uncertainty"},
          {"confidence", o.uncertainty.confidence.has_value(), "uncertainty"},
          {"optimistic", o.uncertainty.optimistic, "uncertainty"},
          {"adversary", o.uncertainty.adversary, "uncertainty"},
          {"totals", o.totals},
          {"gradient", o.gradient},
          {"spread", o.spread},
          {"quantiles", !o.quantiles.empty(), "spread"},
          {"rules", o.rules},
          {"episodes", o.episodes != 0, drawn, episodes},
          {"seed", o.seed != 0, drawn, episodes}};
}

absl::Status Refuse(const Options& options, std::string_view kind, Names names, bool among) {
  for (const Option& option : Listed(options)) {
    if (option.given && option.Among(names) == among)
      return Error(kBadOption, "{} does not go with {}{}", option.name, kind,
                   among ? "" : option.home);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckTakes(const Options& options, std::string_view kind, Names names) {
  return Refuse(options, kind, names, /*among=*/false);
}

absl::Status CheckLacks(const Options& options, std::string_view kind, Names names) {
  return Refuse(options, kind, names, /*among=*/true);
}

absl::Status CheckNumbers(const Options& o) {
  constexpr size_t kMostQuantiles = 1000;
  const auto bad = [](std::string_view name, double value, std::string_view rule) {
    return Error(kBadOption, "{} is {}; it must {}", name, value, rule);
  };
  if (o.tolerance && !(*o.tolerance > 0 && std::isfinite(*o.tolerance)))
    return bad("tolerance", *o.tolerance, "be above 0 and finite");
  if (o.time_limit && !(*o.time_limit >= 0))
    return bad("time_limit", *o.time_limit, "not be negative");
  if (o.temperature && !(*o.temperature > 0 && *o.temperature <= kMaxFactor))
    return bad("temperature", *o.temperature, "be above 0, and at most 1e30");
  if (const auto radius = o.uncertainty.radius; radius && !(*radius >= 0 && *radius <= 2))
    return bad("radius", *radius, "be from 0 to 2");
  if (const auto confidence = o.uncertainty.confidence;
      confidence && !(*confidence > 0 && *confidence < 1))
    return bad("confidence", *confidence, "be between 0 and 1, as 0.95 is");
  if (o.quantiles.size() > kMostQuantiles)
    return Error(kOverLimit, "there are more than {} quantiles", kMostQuantiles);
  for (const double level : o.quantiles) {
    if (!(level > 0 && level < 1)) return bad("a quantile's level", level, "be between 0 and 1");
  }
  if (o.episodes < 0) return bad("episodes", o.episodes, "not be negative");
  if (o.at_most.size() + o.at_least.size() > kMaxRewards)
    return Error(kOverLimit, "there are more than {} constraints", kMaxRewards);
  for (const Parameters* bounds : {&o.at_most, &o.at_least}) {
    for (const auto& [name, bound] : *bounds) {
      if (!(std::abs(bound) <= kMaxReward))
        return bad("the bound on " + Quote(name), bound, "be finite");
    }
  }
  RETURN_IF_ERROR(CheckShare("gamma", o.gamma.value_or(1)));
  return CheckShare("lambda", o.lambda.value_or(0));
}

}  // namespace markval::question
