#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_LOG_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_LOG_H_

#include <vector>

#include "server/core/learn/adaptive/kept_rows.h"
#include "server/core/trees/tree.h"

namespace markval::learn::adaptive {

using Row = KeptRows::Row;
using Rows = Array<int32_t>;  // Some of a log's, by number.

// Kept rows, made ready for trees.
struct Log {
  static constexpr int kFolds = 4;

  Log(KeptRows kept, const Spaces& spaces, const LearnerOptions& options, Job& job);

  // With few episodes there is one, and nothing is held out.
  int folds() const { return episodes < 2 * kFolds ? 1 : kFolds; }
  // The rows of the episodes in a fold, and those that its fits learn from.
  Rows HeldOut(int fold) const;
  Rows Training(int fold) const;
  Rows All() const;
  // The TD error of a row, by the `values` of points.
  float Surprise(int32_t row, View<float> values) const {
    const Row& own = rows[row];
    return reward[row] + (own.to < 0 ? 0 : gamma * values[own.to]) - values[own.from];
  }

  Array<Row> rows;
  trees::Binned points;
  Array<uint8_t> places;  // For each of their codes, as in Bins::Places.
  int32_t actions;
  float gamma;
  double unit = 1;         // A reward of the user's is this times its entry of `reward`,
  Array<float> reward;     // which is to be maximised, and is about 1 in size.
  Array<int32_t> episode;  // For each row.
  int32_t episodes = 0;
  std::vector<double> share;  // Of the rows that take each action.
  // Some states are only ever seen as episodes are cut, such as the longest tenure. A row that
  // leads to one has here that state's leaf of `edges`, and others have 0. The columns that put it
  // there are taken to keep the values that they had.
  Array<uint8_t> edge;
  trees::Tree edges;

 private:
  void FindEdges();
};

// How often the log takes an action, in the states of some rows.
struct Propensity {
  static Propensity Of(const Log& log, int32_t action, View<int32_t> rows);

  trees::Tree tree;
  Flags untried;  // For each leaf: it is too seldom there to be chance, and to learn from.
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_LOG_H_
