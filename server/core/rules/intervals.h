#ifndef MARKVAL_SERVER_CORE_RULES_INTERVALS_H_
#define MARKVAL_SERVER_CORE_RULES_INTERVALS_H_

#include "server/core/rules/rules.h"

namespace markval::rules {

// Gives a model the intervals of its commands. It was built from their high ends, which show where
// each pair can lead. Where modules act together, their ends are multiplied, as in PRISM.
absl::Status AddIntervals(const Rules& rules, Model& model, Job& job);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_INTERVALS_H_
