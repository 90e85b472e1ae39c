#ifndef MARKVAL_SERVER_FORMATS_COLUMNS_H_
#define MARKVAL_SERVER_FORMATS_COLUMNS_H_

#include "server/formats/header.h"

// The columns that models, policies and logs share. docs/files.md lists the names for users.
namespace markval::columns {

inline Column State() {
  return {{"state", "s", "obs", "observation", "states", "observations", "current_state",
           "from_state", "state_from", "from", "idstatefrom", "idstate"}};
}
inline Column Action(bool required) { return {{"action", "a", "actions", "idaction"}, required}; }
inline Column NextState(bool required) {
  return {{"next_state", "sp", "s'", "next_obs", "obs_next", "next_observation",
           "next_observations", "next_states", "s_next", "state_next", "new_state", "new_obs",
           "to_state", "state_to", "to", "idstateto"},
          required};
}
inline Column Reward(bool required) {
  return {{"reward", "r", "rewards", "cost", "costs"}, required, Column::Holds::kNumbers};
}
inline Column Probability(bool required) {
  return {{"probability", "prob", "p"}, required, Column::Holds::kNumbers};
}
// Nothing more can be earned.
inline Column Terminated() {
  return {{"terminated", "terminateds", "terminal", "terminals", "termination", "terminations"},
          false};
}
// The episode is over, which in a log may be by a time limit.
inline Column Done() { return {{"done", "dones", "is_done", "episode_terminals"}, false}; }

inline bool AreCosts(const Header& header, int reward) {
  return header.Called(reward).starts_with("cost");
}

}  // namespace markval::columns

#endif  // MARKVAL_SERVER_FORMATS_COLUMNS_H_
