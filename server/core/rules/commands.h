#ifndef MARKVAL_SERVER_CORE_RULES_COMMANDS_H_
#define MARKVAL_SERVER_CORE_RULES_COMMANDS_H_

#include "server/core/rules/expansion.h"

namespace markval::rules {

// For rules that have Commands. A pair's action is that of its commands, so a state may have
// several pairs with one action. A state with no enabled command has the action after the last.
// Where choices are merged, the action is 0.
absl::StatusOr<std::unique_ptr<Expander>> MakeCommandExpander(const Rules& rules);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_COMMANDS_H_
