#ifndef MARKVAL_SERVER_CORE_POMDP_LOWER_BOUND_H_
#define MARKVAL_SERVER_CORE_POMDP_LOWER_BOUND_H_

#include <atomic>
#include <vector>

#include "server/core/pomdp/problem.h"
#include "server/core/pomdp/vectors.h"

namespace markval::pomdp {

// A lower bound on a POMDP's value: the greatest of some plans' values, which are linear in the
// belief. A plan is an action and a next plan for each observation, and its vector is at most the
// backup of theirs. So whoever always takes the action of the greatest vector, among a plan and all
// that it leads to, earns at least that plan's value.
class LowerBound {
 public:
  // Starts from the plans that repeat one action.
  explicit LowerBound(const Problem& problem);

  double Value(const Belief& belief, int32_t stage) const { return Greatest(belief, stage).value; }
  int32_t Action(const Belief& belief, int32_t stage) const {
    return plans_[Greatest(belief, stage).index].action;
  }
  // How many plans are in use.
  size_t size() const;
  double bytes() const {
    return 8.0 * static_cast<double>(plans_.size() + size()) * (problem_.states + observations_);
  }
  // About how many numbers it has read so far.
  double work() const { return static_cast<double>(work_); }

  // Backs up the points in order (Pineau, Gordon and Thrun 2003), keeping what gains more than a
  // little of the `gap`, and then tries the plans as a closed controller.
  void Improve(View<Point> points, double gap);

  // The best plan at the start, or else `all` that are in use, and all that those lead to.
  Vectors Export(bool all = false) const;

 private:
  struct Plan {
    int32_t action = 0;
    Point witness;              // Where it was made.
    std::vector<int32_t> next;  // Empty in the last stage.
    std::vector<double> values;
  };
  struct Stage {
    void Use(int32_t plan, View<double> values);

    VectorTable table;
    std::vector<int32_t> plans;  // Those in the table.
    // For each action and observation, the next plan where a witness rules that observation out.
    std::vector<int32_t> usual;
  };

  // Its index is that of a plan.
  VectorTable::Best Greatest(const Belief& belief, int32_t stage) const;
  // Gives a plan the best next plans for its witness and action, and returns its value there.
  double Choose(Plan& plan) const;
  // Sets `values` to the backup of the vectors that `values_of` gives for the next plans.
  template <typename ValuesOf>
  void BackUp(const Plan& plan, const ValuesOf& values_of, std::vector<double>& values) const;
  void Add(Plan plan);
  void ChooseUsual();
  // Adds plans that lead only to each other, by their places in `loop`, once their values are
  // within about `slack` or have had so many sweeps.
  void AddLoop(std::vector<Plan> loop, double slack, int sweeps);
  void TryLoop(double gap);
  // Keeps in use the plans that are greatest at some witness, and frees those that none leads to.
  void Prune();
  std::vector<bool> Reached(std::vector<int32_t> from) const;

  const Problem& problem_;
  const int32_t observations_;
  std::vector<Plan> plans_;
  std::vector<Stage> stages_;
  double loop_credit_ = 0;
  mutable std::atomic<int64_t> work_ = 0;
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_LOWER_BOUND_H_
