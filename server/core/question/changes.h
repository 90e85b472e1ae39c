#ifndef MARKVAL_SERVER_CORE_QUESTION_CHANGES_H_
#define MARKVAL_SERVER_CORE_QUESTION_CHANGES_H_

#include <optional>
#include <string>
#include <vector>

#include "server/core/features/spec.h"
#include "server/core/question/definition.h"

// Other numbers for a model, for one question.
namespace markval::question {

// An array, whose last axis runs fastest. REQUIRES: the shape fits the values.
struct Numbers {
  // The part at one index of the first axis.
  Numbers At(size_t index) const {
    const size_t size = values.size() / shape[0];
    return {name, {shape.begin() + 1, shape.end()}, values.subspan(index * size, size)};
  }

  std::string name;
  std::vector<int32_t> shape;
  View<double> values;
};

// The fields mean what they do in Question, in solve.proto.
struct Changes {
  bool empty() const { return rewards.empty() && !probabilities && varied.empty(); }

  std::vector<Numbers> rewards;
  std::optional<Numbers> probabilities;
  std::vector<Numbers> varied;
  bool by_event = false;  // Rules are to give each event its own reward.
};

// The model at each of so many `steps` if some change is by stage, and otherwise just one.
absl::StatusOr<std::vector<Variant>> Vary(const std::shared_ptr<const Model>& model,
                                          const Parameters& parameters, const Changes& changes,
                                          int32_t steps, Job& job, const rules::Watcher& watcher);

// The columns of a table, whose numbers are kept in `storage`. Those of rewards are in the order of
// the model's states, and perhaps actions.
absl::StatusOr<std::vector<Numbers>> ColumnsOf(const features::FeatureTable& table,
                                               Array<double>& storage);
absl::StatusOr<std::vector<Numbers>> RewardsOf(const features::FeatureTable& table,
                                               const Model& model, Array<double>& storage);

// The sum of some rewards, each times its weight.
absl::StatusOr<NamedReward> Mixture(const Variant& variant, const Parameters& weights);

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_CHANGES_H_
