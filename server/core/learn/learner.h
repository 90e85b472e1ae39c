#ifndef MARKVAL_SERVER_CORE_LEARN_LEARNER_H_
#define MARKVAL_SERVER_CORE_LEARN_LEARNER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "server/core/learn/batch.h"
#include "server/core/learn/estimate.h"
#include "server/core/model/exchange.h"

namespace markval::learn {

// All that a learner is made from. It never changes.
struct Setup : LearnerOptions {
  features::Representation representation;
  Pool* pool = nullptr;
  Box box;                // Empty for finite states.
  bool adaptive = false;  // The learner chooses its own features, and the map is only the points.

  const features::Features& map() const { return *representation.features; }
};

// A short run of checked transitions, whose points lie within the box.
struct Steps : Batch {
  View<int32_t> slot;  // A small number for each episode under way, which is later used again.
  View<bool> fresh;    // The step does not continue the one before it in its slot.
  View<double> ratio;  // The policy's chance of the action over the behaviour's. Empty means 1.
  int64_t first = 0;   // How many transitions came before.

  double Ratio(size_t i) const { return ratio.empty() ? 1 : ratio[i]; }
};

// How a learner is faring.
struct Health {
  double squared_errors = 0;  // Of its updates, since they were last collected.
  bool diverged = false;      // It has stopped, with the weights it had.
};

// Turns transitions into an estimate. Its state is a function of its steps, in order, and does not
// depend on where they are cut. Not thread-safe.
class Learner {
 public:
  using Fit = std::function<absl::StatusOr<std::shared_ptr<const Estimate>>(Job&)>;

  explicit Learner(std::shared_ptr<const Setup> setup) : setup_(std::move(setup)) {}
  virtual ~Learner() = default;

  // Whether it seeks the optimal policy, rather than the value of one.
  virtual bool controls() const { return false; }
  // Whether its weights are values at anchors, learned from single steps.
  virtual bool learns_anchors() const { return false; }
  // Whether it needs behaviour probabilities to evaluate a given policy.
  virtual bool needs_ratios() const { return false; }
  // What theory says of these settings, in a sentence that starts with "none" if nothing.
  virtual std::string guarantee() const = 0;

  // Why its estimate cannot be trusted; empty if there is no sign of that.
  virtual std::string warning() const { return ""; }

  // Makes room for so many features and actions, which never shrink.
  virtual absl::Status Grow(int32_t features, int32_t actions) = 0;
  // Refuses so many more transitions, if it has no room to keep them.
  virtual absl::Status Admit(size_t /*rows*/) const { return absl::OkStatus(); }
  virtual void Learn(const Steps& steps, Health& health) = 0;
  // The episode in a slot will not go on.
  virtual void Cut(int32_t /*slot*/, Health& /*health*/) {}

  // A learner either keeps its estimate current, or returns null here and must be fitted.
  virtual const Estimate* current() const { return nullptr; }
  // Copies what a fit needs, so that the result can run while learning goes on.
  virtual Fit BeginFit() { return nullptr; }

  virtual void Exchange(Archive& archive) = 0;

 protected:
  const Setup& setup() const { return *setup_; }
  const std::shared_ptr<const Setup>& shared_setup() const { return setup_; }

 private:
  const std::shared_ptr<const Setup> setup_;
};

// Unlike std::min and std::max, which return references, these compile to one instruction.
inline double Least(double a, double b) { return a < b ? a : b; }
inline double Greatest(double a, double b) { return a > b ? a : b; }

// Says when an update is so far beyond any true value that the weights are running away.
class Runaway {
 public:
  explicit Runaway(const LearnerOptions& options);

  // Takes note of a step's reward, before its error is judged.
  void See(double reward) { largest_ = std::max(largest_, std::abs(reward)); }
  bool Beyond(double error) const { return !(std::abs(error) <= largest_ * factor_); }

 private:
  double largest_ = 0;
  double factor_;
};

// Puts in new places the entries of a table with a row for each feature, which gains columns.
template <typename Table, typename T = typename Table::value_type>
void Widen(Table& table, int32_t old_columns, size_t rows, int32_t columns, const T& fill = {}) {
  if (old_columns == columns || table.empty()) return table.resize(rows * columns, fill);
  Table wider(rows * columns, fill);
  for (size_t i = 0; i < table.size(); ++i)
    wider[i / old_columns * columns + i % old_columns] = table[i];
  table = std::move(wider);
}

// The same for indices into such a table.
inline void WidenIndices(std::span<int32_t> indices, int32_t old_columns, int32_t columns) {
  for (int32_t& i : indices) i = i / old_columns * columns + i % old_columns;
}

// Refuses initial weights that are given and are not `count` in number.
absl::Status CheckInitialWeights(const LearnerOptions& options, size_t count);

// Refuses features with a row for each pair, for a method that learns the values of states.
absl::Status CheckPerState(const Setup& setup);

using MadeLearner = absl::StatusOr<std::unique_ptr<Learner>>;

// Checks the options against the method, and makes a learner that has yet to grow.
MadeLearner MakeLearner(const std::shared_ptr<const Setup>& setup,
                        std::shared_ptr<const Spaces> spaces);

// On the beliefs of a POMDP, a learner of the optimal policy on anchors becomes one that works out
// its limit from the model. Any other is returned as it is.
MadeLearner WithPlanning(const std::shared_ptr<const Setup>& setup,
                         std::unique_ptr<Learner> learner);

// The methods, listed in learner.cc.
MadeLearner MakeAdaptive(const std::shared_ptr<const Setup>& setup,
                         std::shared_ptr<const Spaces> spaces);
MadeLearner MakeAnchored(const std::shared_ptr<const Setup>& setup);
MadeLearner MakeCounts(const std::shared_ptr<const Setup>& setup);
MadeLearner MakeLstd(const std::shared_ptr<const Setup>& setup);
MadeLearner MakeMonteCarlo(const std::shared_ptr<const Setup>& setup);
MadeLearner MakeTd(const std::shared_ptr<const Setup>& setup);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_LEARNER_H_
