#ifndef MARKVAL_SERVER_CORE_MODEL_MODEL_H_
#define MARKVAL_SERVER_CORE_MODEL_MODEL_H_

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "server/core/base/array.h"
#include "server/core/model/labels.h"
#include "server/core/numeric/sparse_rows.h"

namespace markval::inline model {

using numeric::SparseRows;

// Some states in a row. On a cluster, each rank holds the pairs of one such range.
struct StateRange {
  int32_t end() const { return first + count; }
  bool contains(int32_t state) const { return state >= first && state < end(); }

  int32_t first = 0;
  int32_t count = 0;
};

// How many columns stand, before and after those of a rank's own states, for the states of other
// ranks. A whole model has none.
struct Ghosts {
  int32_t before = 0;
  int32_t after = 0;
};

// Where each state-action pair leads. Pairs are sorted by state, and a state with none is terminal.
struct Dynamics {
  Array<uint32_t> first_pair = {0};  // For each state, and one past the last.
  SparseRows rows;                   // Positive probabilities of successors.
  Array<uint32_t> row_of_pair;       // Empty where pair k has row k.
  // For each pair, a number to add to the columns of its row, so that rows which differ only by
  // that are stored once. Empty for none. Only code that says so takes shifts; the rest needs
  // Unshifted.
  Array<int32_t> shifts;
  Array<double> termination;  // The rest of each row's mass. Empty where all are zero.
  size_t transitions = 0;     // Entries over all pairs, as if no row were shared.
  // The most terms that were or will be summed in one row's product, which scales rounding error.
  int32_t terms = 0;
  // Whether an episode can end, by termination or at a terminal state.
  bool leaks = false;
  Ghosts ghosts;  // Only code that says so takes any.

  int32_t states() const { return static_cast<int32_t>(first_pair.size()) - 1; }
  size_t columns() const { return size_t{1} * ghosts.before + states() + ghosts.after; }
  size_t pair_count() const { return first_pair.back(); }
  auto pairs(size_t state) const {
    return std::views::iota(first_pair[state], first_pair[state + 1]);
  }
  bool terminal(size_t state) const { return first_pair[state] == first_pair[state + 1]; }
  // -1 in a terminal state.
  int32_t FirstPair(size_t state) const {
    return terminal(state) ? -1 : static_cast<int32_t>(first_pair[state]);
  }
  uint32_t row(size_t pair) const { return row_of_pair.empty() ? pair : row_of_pair[pair]; }
  bool shifted() const { return !shifts.empty(); }
  int32_t shift(size_t pair) const { return shifted() ? shifts[pair] : 0; }
  View<int32_t> successors(size_t pair) const {
    assert(!shifted());
    return rows.columns(row(pair));
  }
  View<double> chances(size_t pair) const { return rows.values(row(pair)); }
  double ending(size_t pair) const { return termination.empty() ? 0 : termination[row(pair)]; }
  // Whether so many pairs share their rows that it pays to work row by row.
  bool SharesRows() const { return !shifted() && 3 * rows.column.size() < 2 * transitions; }
  // Whether some state has more than one pair.
  bool HasChoices() const {
    const auto several = [](uint32_t first, uint32_t next) { return next - first > 1; };
    return std::ranges::adjacent_find(first_pair, several) != first_pair.end();
  }
};

// What is seen of the hidden state of a POMDP.
struct Sensor {
  Labels observations;
  // Row y * actions + a has the chances of the observations when action a has led to state y.
  SparseRows rows;
};

struct NamedReward {
  std::string name;
  Array<double> of_pair;     // Empty for a model's first, which is its `reward`.
  Array<double> of_state;    // The part of that which is for being in the state. Empty for none.
  Array<double> of_outcome;  // For each entry of the model's `outcomes`. Empty for the pair's mean.
};

// One reward, as in NamedReward.
struct Payoff {
  View<double> of_pair;
  View<double> of_outcome;
};

struct Parameter {
  std::string name;
  double value = 0;

  bool operator==(const Parameter&) const = default;
};
using Parameters = std::vector<Parameter>;

// What a model was built from, if that can build it again. Higher layers read these.
struct Definition {
  bool has_rules() const { return !rules.empty() || !program.empty(); }

  std::map<std::string, std::string> rules;  // A Snapshot of rules::Rules, or else
  std::string program;                       // text in PRISM's language.
  std::string properties;                    // A file of PRISM's properties.
  std::string start;                         // The label of a start, in place of its own.
  Parameters parameters;                     // The values given to those of all these.
};

// What a server keeps of a model whose pairs are on the ranks of a cluster, beside its labels.
struct OnCluster {
  int32_t states = 0;
  Variables variables;  // If the states are all their combinations.
  int64_t pairs = 0;
  int64_t transitions = 0;
  int64_t stored_rows = 0;
  bool has_start = false;
  int32_t start = -1;  // A state to start in, in place of the start that its source gives.
  // Unless it is built from rules, the number of the server's copy of its upload.
  uint64_t upload = 0;
  bool normalize = false;
};

// A validated Markov decision process. Make one with ModelBuilder, or from rules.
struct Model {
  // If not, it is on a cluster, or has only its definition, its actions, and a box in place of its
  // states.
  bool built() const { return dynamics.states() > 0; }
  View<double> Reward(size_t named) const {
    return named == 0 ? reward : named_rewards[named].of_pair;
  }
  Payoff PayoffOf(size_t named) const {
    return {Reward(named), named == 0 ? outcome_reward : named_rewards[named].of_outcome};
  }
  bool has_intervals() const { return !low.empty(); }

  std::shared_ptr<const Spaces> spaces;
  Dynamics dynamics;
  Array<int32_t> action;  // For each pair; increasing within a state.
  Array<double> reward;   // For each pair.
  Array<double> start;    // For each state, or empty.
  // The transitions of those pairs that the above cannot give back: a row for each pair, or no
  // rows. The column of one that terminates is the complement of its next state.
  SparseRows outcomes;
  Array<double> outcome_reward;
  // If probabilities are known only within intervals, their ends for each entry of `outcomes`,
  // which then has all transitions. The probabilities above are then some that lie within.
  Array<double> low;
  Array<double> high;
  Array<double> counts;  // If it was given as counts, their sum for each pair.
  // In place of those, the states that pairs end the episode in, and the chances of that.
  SparseRows endings;
  // Some episodes end with a variable out of its range. `endings` then has the state that they
  // left.
  bool overruns = false;
  std::vector<NamedReward> named_rewards;  // Empty if its one reward has no name.
  // In continuous time, the power of two by which all rates were divided to give `dynamics`, where
  // the rest of each row stays in its state (uniformisation). Rewards are then for a unit of time.
  // It is 0 in discrete time.
  double uniform_rate = 0;
  Definition definition;
  std::optional<OnCluster> cluster;
  // Makes it a POMDP. It then has a start, no ends, and action a of state s as pair s * actions +
  // a.
  std::optional<Sensor> sensor;
  // Named sets of states, such as the labels of a model checker. Each is in order.
  std::vector<std::string> set_names;
  std::vector<std::vector<int32_t>> sets;
  std::optional<double> gamma;
  bool costs = false;
  bool one_cost = false;  // That is said only of its first reward.
  // If not empty, the rewards are all 0 because the model's source gave none, or several to choose
  // from. The text says so, and what to do.
  std::string no_rewards;
  std::string several_rewards;

  int32_t terminal_states = 0;
  std::vector<std::string> notes;  // The import summary.
};

inline absl::Status CheckNotOnCluster(const Model& model) {
  if (!model.cluster) return absl::OkStatus();
  return Error(kNoAnswer, "the model is on the cluster, so it can only be solved or evaluated");
}

inline absl::Status CheckBuilt(const Model& model) {
  if (model.built()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckNotOnCluster(model));
  return Error(kNoAnswer,
               "the model's states were not built, so it can only be asked a property, be "
               "simulated, or train a session");
}

// Refuses a use of a model that needs its probabilities, if it has only intervals.
inline absl::Status CheckExact(const Model& model, std::string_view use) {
  if (!model.has_intervals()) return absl::OkStatus();
  return Error(kNoAnswer,
               "the model has intervals in place of probabilities, so it does not go with {}; ask "
               "for the adversary, and use that as a model",
               use);
}

// Refuses a target, if it is not known whether an episode ends there.
inline absl::Status CheckEndings(const Model& model) {
  if (!model.overruns) return absl::OkStatus();
  return Error(kNoAnswer,
               "some steps end the episode with a variable out of its range, so it is not known "
               "whether they reach the target; widen the range, or clip the variable");
}

// Refuses a use of a model's rewards if they are in doubt or, where they are `needed`, missing.
inline absl::Status CheckRewards(const Model& model, bool needed) {
  const std::string& problem =
      needed && !model.no_rewards.empty() ? model.no_rewards : model.several_rewards;
  return problem.empty() ? absl::OkStatus() : Error(kBadOption, "{}", problem);
}

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_MODEL_H_
