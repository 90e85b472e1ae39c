#ifndef MARKVAL_SERVER_FORMATS_REWARD_STRUCTURE_H_
#define MARKVAL_SERVER_FORMATS_REWARD_STRUCTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/error.h"
#include "server/formats/companions.h"

namespace markval {

// One of a model checker's reward structures: a file of state rewards, one of transition rewards,
// or both, which then add up.
struct RewardStructure {
  std::string name;  // The one that its files declare, or else their own without its ending.
  std::string_view state_rewards;
  std::string_view transition_rewards;
  std::vector<std::string> files;  // The names of those that were found nearby.
};

// The structure of the reward files that were named, made whole, or else every one that is nearby.
// The results point into `companions`.
absl::StatusOr<std::vector<RewardStructure>> FindRewardStructures(const Companions& companions);

// The rest of the first of a file's opening comments that has `words`; empty if none has.
std::string_view CommentAfter(std::string_view words, std::string_view text);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_REWARD_STRUCTURE_H_
