#ifndef MARKVAL_SERVER_CORE_LEARN_SAMPLES_H_
#define MARKVAL_SERVER_CORE_LEARN_SAMPLES_H_

#include <ranges>
#include <vector>

#include "server/core/learn/tally_table.h"
#include "server/core/model/model.h"

namespace markval::learn {

// A cycle, or a state that is never left, is taken for what it seems once it is seen so often.
inline constexpr double kVisitsToTrust = 10;

// Transitions that stand in for those behind some tallies. Their states are a session's features.
//
// The rewards of each outcome are replaced by at most two values, with the same mean and variance
// and as near the same skew as whole counts allow. That is exact for rewards that take two values,
// as a rare loss or a sale does, and it lets tallies be split as if the samples had been kept.
struct Samples {
  // So many samples that are alike.
  struct Atom {
    int32_t next_state;  // Or Outcome::kEnd.
    double reward;
    double count;
  };
  // A state and action that were tried.
  struct Pair {
    auto atoms() const { return std::views::iota(first_atom, end_atom); }

    int32_t action;
    uint32_t first_atom;
    uint32_t end_atom;
    double count;
  };

  static Samples Of(TallyTable::Copy tallies, int32_t states);

  int32_t states() const { return static_cast<int32_t>(first_pair.size()) - 1; }
  auto PairsOf(int32_t state) const {
    return std::views::iota(first_pair[state], first_pair[state + 1]);
  }
  auto AtomsOf(int32_t state) const {
    return PairsOf(state).empty() ? std::views::iota(0U, 0U)
                                  : std::views::iota(pairs[first_pair[state]].first_atom,
                                                     pairs[first_pair[state + 1] - 1].end_atom);
  }
  // How often a state was left.
  double Visits(int32_t state) const;
  // The atom's reward and the discounted value of where it led.
  static double Target(const Atom& atom, View<double> values, double gamma) {
    return atom.reward +
           (atom.next_state == Outcome::kEnd || gamma == 0 ? 0 : gamma * values[atom.next_state]);
  }
  double MeanTarget(const Pair& pair, View<double> values, double gamma) const;

  // The model of the pairs that were tried.
  absl::StatusOr<Model> Tried() const;

  Array<uint32_t> first_pair;  // For each state, and one past the last.
  Array<Pair> pairs;           // In order of state and action.
  Array<Atom> atoms;
  Range rewards;      // The least and greatest seen; both 0 if there are none.
  bool ends = false;  // Whether any transition terminated.
};

// Builds a model from weighted atoms, a pair at a time.
class PairColumns {
 public:
  void Add(const Samples::Atom& atom, double weight);
  double weight() const { return weight_; }
  double mean_reward() const { return pay_ / weight_; }
  // Makes a pair of the atoms added since the last, and adds `extra` to its reward.
  void EndPair(int32_t state, int32_t action, double extra = 0);
  absl::StatusOr<Model> Build(int32_t states) const;

 private:
  double weight_ = 0;
  double pay_ = 0;
  double ending_ = 0;
  size_t first_ = 0;
  Array<int32_t> state_, action_, successors_, next_state_;
  Array<double> reward_, termination_, probability_;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_SAMPLES_H_
