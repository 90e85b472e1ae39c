#ifndef MARKVAL_SERVER_FORMATS_REWARD_TABLE_H_
#define MARKVAL_SERVER_FORMATS_REWARD_TABLE_H_

#include <string>
#include <vector>

#include "server/core/model/outcomes.h"
#include "server/formats/companions.h"

namespace markval {

// Adds the rewards of a second table to a model's transitions, and returns whether they are costs.
//
// Its columns are some of `state`, `action` and `next_state`, and one of numbers; or else `state`,
// perhaps `action`, and one for each action or next state. What it leaves out pays 0, which is then
// added to the `notes`.
absl::StatusOr<bool> AddRewards(const Companion& table, const Spaces& spaces,
                                std::span<Transition> transitions, std::vector<std::string>& notes);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_REWARD_TABLE_H_
