#include "server/core/learn/estimate.h"

#include <cmath>

namespace markval::learn {

absl::StatusOr<MeanValue> Estimate::Mean(const Start& start, Baseline against, Job& /*job*/) const {
  if (against) {
    return Error(kNoAnswer,
                 "only model, lstd and monte-carlo compare policies, on tabular features; on "
                 "others, model can still compare with logged");
  }
  const auto& [states, chances, count, of_data] = start;
  std::vector<Knowledge> known(states.size());
  Assess(states, /*exploring=*/false, known, {});
  MeanValue mean;
  for (size_t i = 0; i < known.size(); ++i) {
    if (chances[i] == 0) continue;
    mean.value += chances[i] * known[i].value;
    mean.coverage += chances[i] * known[i].coverage;
  }
  mean.coverage = std::min(mean.coverage, 1.0);
  return mean;
}

absl::StatusOr<Weights> Estimate::weights() const {
  return Error(kNoAnswer, "the session keeps samples, and has no weights");
}

absl::StatusOr<approximate::FeatureModel> Estimate::feature_model(Job& /*job*/) const {
  return Error(kNoAnswer, "only model, and lstd with lambda 0, estimate a feature-level model");
}

absl::StatusOr<Model> Estimate::model(Job& /*job*/) const {
  return Error(kNoAnswer, "only the method model estimates a model");
}

absl::StatusOr<ShortRules> Estimate::Rules(Job& /*job*/) const {
  return Error(kNoAnswer, "rules are for a policy that is learned from a log's columns");
}

Knowledge Greedy(View<double> q, double sign, double coverage) {
  Knowledge best;
  for (int32_t action = 0; action < std::ssize(q); ++action) {
    if (std::isnan(q[action]) || (best.action >= 0 && !(sign * q[action] > sign * best.value)))
      continue;
    best = {q[action], action, coverage};
  }
  return best;
}

}  // namespace markval::learn
