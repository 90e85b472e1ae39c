#ifndef MARKVAL_SERVER_CORE_QUESTION_DEFINITION_H_
#define MARKVAL_SERVER_CORE_QUESTION_DEFINITION_H_

#include <memory>

#include "server/core/rules/build.h"

// Models that keep what they were built from, and are built again with other parameters.
namespace markval::question {

// With `parameters` in place of the definition's. REQUIRES: it has rules.
absl::StatusOr<rules::Rules> RulesOf(const Definition& definition, const Parameters& parameters);

// Builds the model of a definition that has rules or, unless `build`, only its outline.
absl::StatusOr<Model> Define(Definition definition, bool build, Job& job,
                             const rules::Watcher& watcher = nullptr);

// Gives a model that was read from elsewhere the start, properties and parameters of a definition.
absl::Status Attach(Definition definition, Model& model);

// A model with other values for some of its parameters.
struct Variant {
  const NamedReward& named(size_t i) const {
    return (rewards.empty() ? model->named_rewards : rewards)[i];
  }
  View<double> Reward(size_t i) const {
    return rewards.empty() ? model->Reward(i) : rewards[i].of_pair;
  }
  Payoff PayoffOf(size_t i) const {
    return rewards.empty() ? model->PayoffOf(i) : Payoff{rewards[i].of_pair, rewards[i].of_outcome};
  }
  // The name of each reward, where one with none is called what it is.
  std::vector<std::string> names() const;

  std::shared_ptr<const Model> model;  // The first one again, unless its structure has changed.
  std::vector<NamedReward> rewards;    // In place of the model's, unless it is empty.
  Parameters parameters;               // All that have been given.
};
absl::StatusOr<Variant> WithParameters(const std::shared_ptr<const Model>& model,
                                       const Parameters& parameters, Job& job,
                                       const rules::Watcher& watcher = nullptr);

// Builds as much of an unbuilt model as a property needs.
absl::StatusOr<Variant> BuildFor(const std::string& property, const Variant& unbuilt, Job& job,
                                 const rules::Watcher& watcher);

// The state with a `label`. `what` names that in the error.
absl::StatusOr<int32_t> FindState(std::string_view what, const std::string& label,
                                  const Labels& states);

// The place of a named reward, or 0 for an empty name.
absl::StatusOr<size_t> FindReward(const Model& model, const std::string& name);

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_DEFINITION_H_
