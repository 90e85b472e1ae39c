#ifndef MARKVAL_SERVER_CORE_RULES_STEP_H_
#define MARKVAL_SERVER_CORE_RULES_STEP_H_

#include "server/core/rules/expansion.h"

namespace markval::rules {

// For rules that have a Step. A pair's action is the index of its combination of values.
absl::StatusOr<std::unique_ptr<Expander>> MakeStepExpander(const Rules& rules);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_STEP_H_
