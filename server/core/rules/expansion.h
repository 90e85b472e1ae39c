#ifndef MARKVAL_SERVER_CORE_RULES_EXPANSION_H_
#define MARKVAL_SERVER_CORE_RULES_EXPANSION_H_

#include <memory>
#include <vector>

#include "server/core/rules/rules.h"

namespace markval::rules {

// Rows of weights for states that are known by their keys.
struct KeyedRows {
  size_t size() const { return begin.size() - 1; }
  void Clear() {
    begin.resize(1);
    key.clear();
    weight.clear();
  }

  Array<uint32_t> begin = {0};
  Array<double> key;
  Array<double> weight;
};

// The choices of some states.
struct Expansion {
  struct Pair {
    int32_t action;
    uint32_t row;
    double shift;  // To add to the keys of its row. It is 0 unless they are the states' indices.
  };

  // One combination of a Step's events.
  struct Outcome {
    int32_t action;
    bool ends;
    double weight;
  };

  // Empties it, for keys of so many words.
  void Reset(size_t key_words);
  // Ends the row of the entries that were appended since the last one, and returns its number. They
  // are sorted by key, and those of one key are added up. Probabilities are divided by their total.
  // With rates, `own` is the state's key, and the row becomes that of a generator, as Uniformise
  // needs.
  uint32_t EndRow(double ending, const double* own);

  Array<uint32_t> first_pair;
  Array<Pair> pairs;
  Array<double> rewards;  // For each pair, and then each named reward.
  KeyedRows rows;
  Array<double> termination;  // For each row.
  KeyedRows endings;          // For each row, if episodes can end: the states that they end in.
  size_t terms = 0;           // The most entries that were added up in a row.
  Array<uint32_t> deadlocks;  // The states that had no command, and so stay where they are.
  bool overruns = false;      // As in Model.
  size_t words = 1;
  bool normalises = true;  // If not, probabilities are left as they are.
  bool wants_rows = true;  // If not, they are left empty.
  // If wanted, a Step's outcomes. For each, `outcome_numbers` has the keys of its state and of the
  // next, and then each named reward.
  bool wants_outcomes = false;
  Array<Outcome> outcomes;
  Array<double> outcome_numbers;

 private:
  void SortAndMerge(size_t first);

  Array<uint32_t> order_;
  KeyedRows unsorted_;
};

// Applies a model's rules. Each thread needs its own.
class Expander {
 public:
  virtual ~Expander() = default;
  // Appends the choices of the states with these keys, or says which of them breaks the rules.
  virtual absl::Status Expand(View<double> keys, Expansion& out) = 0;
  // About how many states it takes at once.
  virtual size_t batch() const = 0;
};

// The rules must outlive it.
absl::StatusOr<std::unique_ptr<Expander>> MakeExpander(const Rules& rules);

// Whether a number can be a rate or, but for rounding, a probability.
inline bool IsWeight(bool rates, double weight) {
  return rates ? weight >= 0 && weight <= kMaxFactor
               : weight >= -kNegativeTolerance && weight <= 1 + kSumTolerance;
}

// A computed number, for a message.
std::string Described(double value);
// The fault of a reward or a weight, for a message. Empty if it has none.
std::string RewardFault(const Reward& named, double reward);
std::string WeightFault(bool rates, double weight);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_EXPANSION_H_
