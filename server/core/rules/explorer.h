#ifndef MARKVAL_SERVER_CORE_RULES_EXPLORER_H_
#define MARKVAL_SERVER_CORE_RULES_EXPLORER_H_

#include <functional>

#include "server/core/rules/rules.h"

namespace markval::rules {

// The fields mean what they do in BuildProgress, in rules.proto.
struct Progress {
  int64_t states_done;
  int64_t states_found;
  int64_t transitions;
};
// Called now and then, by the thread that builds. Reports thin out with time, so all of them fit
// the buffers of a client that reads none.
using Watcher = std::function<void(const Progress&)>;

// The states, pairs and rows of a model, as its Expander gives them.
struct Explored {
  Valuations states;
  Dynamics dynamics;  // With rates, its rows are a generator's.
  Array<int32_t> action;
  std::vector<Array<double>> rewards;
  SparseRows endings;
  bool overruns = false;
  std::vector<int32_t> deadlocks;
};

// Applies the rules to all states or, if the rules say so, to those that `starts` lead to. It works
// on all workers, and the result does not depend on how many there are. With `own`, it finds only
// the pairs of those among all states. They are numbered from 0, and the columns as in the whole
// model.
absl::StatusOr<Explored> Explore(const Rules& rules, View<double> starts,
                                 std::optional<StateRange> own, const Watcher& watcher, Job& job);

// The rewards of each pair of a model that was built from rules with the same Structure.
absl::StatusOr<std::vector<Array<double>>> ExploreRewards(const Rules& rules, const Model& model,
                                                          Job& job);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_EXPLORER_H_
