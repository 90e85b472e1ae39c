#include "server/core/learn/learner.h"

#include <array>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/learn/near_data.h"

namespace markval::learn {
namespace {

// The options that only some methods take.
enum Takes : uint16_t {
  kPolicy = 1,
  kLambda = 2,
  kReplacing = 4,
  kEveryVisit = 8,
  kSemiGradient = 16,
  kSteps = 32,
  kExploration = 64,
  kCaution = 128,
  kNetwork = 256,
  kNeighbors = 512,
  kControl = kSteps | kExploration,
  kGradient = kLambda | kReplacing | kSteps | kNetwork,
};

struct Maker {
  std::string_view name;
  MadeLearner (*make)(const std::shared_ptr<const Setup>&);
  int takes;
};

constexpr std::array kMethods = {
    Maker{"model", MakeCounts, kPolicy | kExploration | kCaution},
    Maker{"monte-carlo", MakeMonteCarlo, kPolicy | kEveryVisit | kSteps | kNetwork | kNeighbors},
    Maker{"td", MakeTd, kPolicy | kGradient},
    Maker{"lstd", MakeLstd, kPolicy | kLambda},
    Maker{"q", MakeAnchored, kControl | kLambda | kReplacing},
    Maker{"sarsa", MakeTd, kControl | kGradient},
    Maker{"melo-ribeiro", MakeAnchored, kControl},
    Maker{"interpolated-q", MakeAnchored, kControl},
    Maker{"soft-aggregation", MakeAnchored, kControl},
    Maker{"tiled", nullptr, kExploration},
};
constexpr Maker kSemiGradientQ{"q", MakeTd, kControl | kGradient | kSemiGradient};

absl::Status CheckTaken(const Setup& s, const Maker& method) {
  const bool explores = s.epsilon || s.temperature || s.exploration_decay != 0;
  struct Use {
    Takes option;
    bool given;
    const char* name;
  };
  for (const auto [option, given, name] : {
           Use{kPolicy, s.policy != nullptr, "policy to evaluate"},
           Use{kLambda, s.lambda != 0, "lambda"},
           Use{kReplacing, s.replacing_traces, "replacing_traces"},
           Use{kEveryVisit, s.every_visit, "every_visit"},
           Use{kSemiGradient, s.semi_gradient, "semi_gradient"},
           Use{kSteps, s.step_size.has_value(), "step_size"},
           Use{kSteps, s.initial_weights != nullptr, "initial_weights"},
           Use{kExploration, explores, "epsilon, temperature or exploration_decay"},
           Use{kCaution, s.caution.has_value(), "caution"},
           Use{kNetwork, !s.representation.hidden.empty(),
               "mlp; to find the best policy, semi-gradient q does, and to value a given one, td "
               "and monte-carlo do"},
           Use{kNeighbors, s.representation.neighbors > 0,
               "knn; monte-carlo does, but it values a given policy and does not find the best"},
       }) {
    if (given && (method.takes & option) == 0) {
      return Error(kBadOption, "method {} takes no {}", method.name, name);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNumbers(const LearnerOptions& o) {
  RETURN_IF_ERROR(CheckShare("gamma", o.gamma));
  RETURN_IF_ERROR(CheckShare("lambda", o.lambda));
  RETURN_IF_ERROR(CheckShare("step_decay", o.step_decay));
  RETURN_IF_ERROR(CheckShare("epsilon", o.epsilon.value_or(0)));
  RETURN_IF_ERROR(CheckShare("exploration_decay", o.exploration_decay));
  if (o.step_size && !(*o.step_size > 0 && *o.step_size <= 1)) {
    return Error(kBadOption, "step_size is {}; it must be above 0 and at most 1", *o.step_size);
  }
  if (o.step_decay != 0 && !o.step_size) return Error(kBadOption, "step_decay needs a step_size");
  if (o.temperature && !(*o.temperature >= 1 / kMaxFactor && *o.temperature <= kMaxReward)) {
    return Error(kBadOption, "temperature is {}; it must be above 0 and finite", *o.temperature);
  }
  for (const auto& [name, range] :
       {std::pair("reward_range", o.reward_range), {"return_range", o.return_range}}) {
    if (range &&
        !(range->low <= range->high && range->low <= kMaxReward && range->high >= -kMaxReward)) {
      return Error(kBadOption, "{} is from {} to {}; low must not be above high", name, range->low,
                   range->high);
    }
  }
  if (o.caution && !(*o.caution >= 0 && *o.caution <= kMaxFactor))
    return Error(kBadOption, "caution is {}; it must be finite and not negative", *o.caution);
  if (o.caution && o.policy)
    return Error(kBadOption, "caution is for learning a policy, and one is given");
  if (o.sampled_rewards && !o.features.pomdp)
    return Error(kBadOption, "sampled_rewards needs a POMDP as the model");
  for (const double weight :
       o.initial_weights ? View<double>(*o.initial_weights) : View<double>()) {
    if (std::abs(weight) <= kMaxReward || std::isnan(weight)) continue;
    return Error(kBadOption,
                 "initial_weights has {}; each must be within 1e100 of zero, or NaN for no value",
                 weight);
  }
  return absl::OkStatus();
}

}  // namespace

Runaway::Runaway(const LearnerOptions& options) : factor_(1e3 / std::max(1 - options.gamma, 1e-6)) {
  if (!options.initial_weights) return;
  for (const double weight : *options.initial_weights) See(std::isnan(weight) ? 0 : weight);
}

absl::Status CheckInitialWeights(const LearnerOptions& options, size_t count) {
  if (!options.initial_weights || options.initial_weights->size() == count) return absl::OkStatus();
  return Error(kBadOption, "initial_weights has {} entries, and there are {} weights",
               options.initial_weights->size(), count);
}

absl::Status CheckPerState(const Setup& setup) {
  if (!setup.map().traits().per_pair) return absl::OkStatus();
  return Error(kBadOption, "method {} needs features with one row for each state", setup.method);
}

MadeLearner MakeLearner(const std::shared_ptr<const Setup>& setup,
                        std::shared_ptr<const Spaces> spaces) {
  RETURN_IF_ERROR(CheckNumbers(*setup));
  const Maker* method = std::ranges::find(kMethods, setup->method, &Maker::name);
  if (method == kMethods.end()) {
    std::string names;
    for (const Maker& known : kMethods)
      names += (names.empty() ? "" : ", ") + std::string(known.name);
    return Error(kBadOption, "method is {}; it must be one of {}", Quote(setup->method), names);
  }
  if (setup->semi_gradient && method->name == kSemiGradientQ.name) method = &kSemiGradientQ;
  RETURN_IF_ERROR(CheckTaken(*setup, *method));
  if (setup->adaptive || method->make == nullptr) return MakeAdaptive(setup, std::move(spaces));
  ASSIGN_OR_RETURN(auto learner, method->make(setup));
  return WithPlanning(setup, KeepingNearData(setup, std::move(learner)));
}

}  // namespace markval::learn
