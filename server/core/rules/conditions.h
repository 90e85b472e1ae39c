#ifndef MARKVAL_SERVER_CORE_RULES_CONDITIONS_H_
#define MARKVAL_SERVER_CORE_RULES_CONDITIONS_H_

#include "absl/functional/function_ref.h"
#include "server/core/rules/evaluator.h"
#include "server/core/rules/rules.h"

// Expressions of the state alone.
namespace markval::rules {

// The keys of the states that episodes start in, in order. Empty if the rules give none.
absl::StatusOr<Array<double>> StartKeys(const Rules& rules, Job& job);

// Computes `roots` in all of a model's states, on all workers. `take(evaluator, first, count)` gets
// them for each run of states. kLabel stands for the model's sets, and then for each of `singled`
// alone.
void ForEachRun(const Graph& graph, const Parameters& parameters, View<NodeId> roots,
                const Model& model, Job& job,
                absl::FunctionRef<void(const Evaluator&, size_t, size_t)> take,
                View<int32_t> singled = {});

// Flags the states of a model in which each of `conditions` holds. Refuses one that is undefined
// somewhere.
absl::StatusOr<std::vector<Flags>> StatesWhere(const Graph& graph, const Parameters& parameters,
                                               const std::vector<Label>& conditions,
                                               const Model& model, Job& job,
                                               View<int32_t> singled = {});

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_CONDITIONS_H_
