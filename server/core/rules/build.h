#ifndef MARKVAL_SERVER_CORE_RULES_BUILD_H_
#define MARKVAL_SERVER_CORE_RULES_BUILD_H_

#include "server/core/rules/explorer.h"

namespace markval::rules {

// The model of some rules, without its definition. `own` is as in Explore.
absl::StatusOr<Model> Build(const Rules& rules, Job& job, const Watcher& watcher = nullptr,
                            std::optional<StateRange> own = std::nullopt);

// The same without its states, which are the points of a box.
absl::StatusOr<Model> Outline(const Rules& rules, Job& job);

// The least box that holds their values, and has some width on each axis.
Box BoxOf(const Variables& variables);

// Whether a model of `before` differs from one of `after` only in its rewards, where the two differ
// only in their parameters and what follows from those.
bool SameStructure(const Rules& before, const Rules& after);

// The rewards that `rules` give a model with the same structure. The first has its `of_pair` too.
absl::StatusOr<std::vector<NamedReward>> BuildRewards(const Rules& rules, const Model& model,
                                                      Job& job);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_BUILD_H_
