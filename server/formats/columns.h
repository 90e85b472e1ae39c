#ifndef MARKVAL_SERVER_FORMATS_COLUMNS_H_
#define MARKVAL_SERVER_FORMATS_COLUMNS_H_

#include "server/formats/table.h"

// The columns that models, policies and logs share. docs/files.md lists the names for users.
namespace markval::columns {

inline Column State() { return {{"state", "s", "obs", "observation", "from", "idstatefrom"}}; }
inline Column Action() { return {{"action", "a", "idaction"}}; }
inline Column NextState() {
  return {{"next_state", "sp", "s'", "next_obs", "next_observation", "to", "idstateto"}};
}
inline Column Reward() { return {{"reward", "r"}}; }
inline Column Probability(bool required) { return {{"probability", "prob", "p"}, required}; }
inline Column Terminated() { return {{"terminated", "terminal", "done"}, false}; }

}  // namespace markval::columns

#endif  // MARKVAL_SERVER_FORMATS_COLUMNS_H_
