#ifndef MARKVAL_SERVER_CORE_LEARN_TRIALS_H_
#define MARKVAL_SERVER_CORE_LEARN_TRIALS_H_

#include <vector>

#include "server/core/learn/learner.h"

namespace markval::learn {

// Where each action has been tried, for features that cannot tell, since data from anywhere gives
// them a value everywhere.
//
// An action is far from its data at a point that is well past all of that on some axis. So it is in
// a cell where other actions were tried often and it never was. The cells are the finite states, or
// those of coarse grids on each axis of the box and each pair of its first axes.
class Trials {
 public:
  // Whether the features of a box are so few that each reaches over a fifth of it.
  static bool Coarse(const Setup& setup);

  explicit Trials(const Box& box);

  int32_t actions() const { return actions_; }
  void Grow(int32_t actions);
  void Add(const States& state, int32_t action);
  // Sets to NaN the values in `q` of the actions that are far from one state, unless all are.
  void Strike(const States& state, std::span<double> q) const;

  void Exchange(Archive& archive);

 private:
  // Calls `visit(cell)` for each cell that holds one state.
  template <typename Visit>
  void ForEachCell(const States& state, const Visit& visit) const;
  bool Far(const States& state, int32_t action) const;

  const Box& box_;
  std::vector<size_t> bounded_;  // The axes that have grids.
  int32_t actions_ = 0;
  std::vector<double> totals_;  // For each action.
  std::vector<double> counts_;  // For each cell and action.
  std::vector<Range> reach_;    // For each axis and action.
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_TRIALS_H_
