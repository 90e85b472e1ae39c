#ifndef MARKVAL_SERVER_CORE_RULES_FORMULAS_H_
#define MARKVAL_SERVER_CORE_RULES_FORMULAS_H_

#include "server/core/base/archive.h"
#include "server/core/model/policy.h"
#include "server/core/rules/evaluator.h"

namespace markval::rules {

// Expressions of a model's state variables and parameters, as in rules.proto.
struct Formulas {
  // Refuses them unless there are `count`, of so many inputs.
  absl::Status Check(size_t count, size_t states, size_t parameters) const;

  void Exchange(Archive& archive) {
    archive("graph", graph);
    archive("results", results);
  }

  Graph graph;
  std::vector<NodeId> results;
};

// Flags the states of a built model where the one formula holds.
absl::StatusOr<Flags> StatesWhere(const Formulas& formulas, const Parameters& parameters,
                                  const Model& model, Job& job);

// The policy that has a formula for each action variable.
class FormulaPolicy {
 public:
  // The variables must outlive it.
  static absl::StatusOr<FormulaPolicy> Create(Formulas formulas, const Parameters& parameters,
                                              const Variables& states, const Labels& actions);

  // Appends the action of each state. Refuses one that is not an action.
  absl::Status Act(View<double> keys, std::vector<Choice>& choices);

 private:
  FormulaPolicy(const Variables& states, std::shared_ptr<const Valuations> actions,
                Formulas formulas, const Parameters& parameters);

  const Variables* states_;
  std::shared_ptr<const Valuations> actions_;
  Formulas formulas_;
  NodeId action_ = kNone;
  std::optional<Evaluator> evaluator_;
};

// The same as a table, for the states of a built model that are not terminal.
absl::StatusOr<Policy> TableOf(const Formulas& formulas, const Parameters& parameters,
                               const Model& model, Job& job);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_FORMULAS_H_
