#ifndef MARKVAL_SERVER_FORMATS_COLUMNS_H_
#define MARKVAL_SERVER_FORMATS_COLUMNS_H_

#include "server/formats/table.h"

// The columns that models, policies and logs share. docs/files.md lists the names for users.
namespace markval::columns {

inline Column State() {
  return {{"state", "s", "obs", "observation", "states", "from_state", "from", "idstatefrom"}};
}
inline Column Action() { return {{"action", "a", "actions", "idaction"}}; }
inline Column NextState() {
  return {{"next_state", "sp", "s'", "next_obs", "next_observation", "next_states", "s_next",
           "new_state", "new_obs", "to_state", "to", "idstateto"}};
}
inline Column Reward() { return {{"reward", "r", "rewards", "cost", "costs"}}; }
inline Column Probability(bool required) { return {{"probability", "prob", "p"}, required}; }
inline Column Terminated() {
  return {{"terminated", "terminal", "terminals", "done", "dones"}, false};
}

inline bool AreCosts(const Table& table, int reward) {
  return table.Called(reward, "cost") || table.Called(reward, "costs");
}

}  // namespace markval::columns

#endif  // MARKVAL_SERVER_FORMATS_COLUMNS_H_
