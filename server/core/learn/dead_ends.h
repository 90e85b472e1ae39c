#ifndef MARKVAL_SERVER_CORE_LEARN_DEAD_ENDS_H_
#define MARKVAL_SERVER_CORE_LEARN_DEAD_ENDS_H_

#include <map>
#include <vector>

#include "server/core/learn/anchor_table.h"

namespace markval::learn {

// Keeps a state from looking good to Q-learning because it has no data.
//
// A step into such a state learns as if that were worth nothing, and is then charged as if it paid
// the worst reward seen, for ever. The charge is paid back when the state gets data. It is also
// paid back if the state is entered often and the data has no marked ends, since it is then an end
// that was not marked.
//
// On a trajectory the state gets data at the next step, but other values that had learned from the
// charge by then would keep it. So each slot's latest charge is held: readers of the table see it,
// and targets do not.
class DeadEnds {
 public:
  explicit DeadEnds(AnchorTable& table) : table_(table), options_(*table.setup) {}

  // Each step's reward, and whether it terminated.
  void See(double reward, bool ends) {
    facts_.ends |= static_cast<int64_t>(ends);
    if (sign_ * reward < facts_.worst) [[unlikely]]
      Worsen(reward);
  }
  // A step into a state with no data, whose greatest feature is given. Returns whether to charge
  // it.
  bool Enter(int32_t slot, int32_t feature);
  // An anchor that has just taken a `step` towards that state, in a visit of this `weight`.
  void Charge(int32_t slot, int32_t feature, int32_t anchor, double step, double weight);
  // A feature has got data.
  void Leave(int32_t feature);

  // Takes the held charges out of the table before learning, exactly, and puts them in after it.
  void Hide();
  void Show();

  void Widen(int32_t old_actions, int32_t actions);
  void Exchange(Archive& archive);

 private:
  struct Debt {
    int32_t feature;
    int32_t anchor;
    double share;   // Of the state's value, in the anchor's.
    double visits;  // The anchor's, at the time.
    double keeps;   // The share of its value that a whole visit then left in place.
    double price;   // The value that it has been charged by.
  };
  struct Held {
    Debt debt;
    int64_t slot;
    double uncharged;  // The anchor's value before Show.
  };
  struct DeadEnd {
    double entries = 0;
    std::vector<Debt> debts;
  };

  void Worsen(double reward);
  void Reprice(Debt& debt, double price);
  double Price() const;
  bool HasData(int32_t feature) const;
  bool IsUnmarkedEnd(int32_t feature) const;

  AnchorTable& table_;
  const LearnerOptions& options_;
  const double sign_ = options_.sign();
  struct {
    double worst;  // As a reward to maximise, and never above 0.
    int64_t ends;
  } facts_{};
  std::map<int32_t, DeadEnd> by_feature_;
  std::multimap<int64_t, Held> held_;  // By slot.
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_DEAD_ENDS_H_
