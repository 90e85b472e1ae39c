#ifndef MARKVAL_SERVER_CORE_LEARN_TRAINER_H_
#define MARKVAL_SERVER_CORE_LEARN_TRAINER_H_

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "server/core/base/limits.h"
#include "server/core/learn/evidence.h"
#include "server/core/learn/lanes.h"
#include "server/core/learn/learner.h"
#include "server/core/learn/tracker.h"

namespace markval::learn {

// A learner with all that its batches have changed. It checks them, follows their episodes, and
// keeps the diagnostics, which mean what they do in Session, in session.proto. Not thread-safe.
class Trainer {
 public:
  // A stretch of the history.
  struct Period {
    int64_t transitions = 0;  // Through its end.
    Endings endings;
    double squared_errors = 0;
  };
  struct Totals {
    int64_t transitions = 0;
    int64_t episodes = 0;
    int64_t clamped = 0;
    int64_t period = 256;     // The length of each. It doubles when there are too many.
    int64_t diverged_at = 0;  // The end of the period in which the learner stopped, or 0.
    double ratios = 0;        // The sums of the importance ratios and of their squares.
    double squared_ratios = 0;
  };

  // What a trainer is made from. With no states in `spaces`, it starts from the labels of the
  // policy and the features.
  struct Definition {
    void Exchange(Archive& archive);

    LearnerOptions options;
    Spaces spaces;
    int64_t most_lanes = limits().lanes;  // Episodes under way at once.
  };

  static absl::StatusOr<std::unique_ptr<Trainer>> Create(Definition definition, Pool& pool);
  // Refuses features on a box whose weights would leave no room for the copies that a fit, a log or
  // a checkpoint makes. It takes none of that memory.
  static absl::Status CheckRoom(const Definition& definition);

  // A trainer with the same definition, in the state of a snapshot.
  absl::StatusOr<std::unique_ptr<Trainer>> Restored(const Snapshot& snapshot) const;
  void Exchange(Archive& archive);

  const Definition& definition() const { return *definition_; }
  const Setup& setup() const { return *setup_; }
  // Labels may be added between batches, while nobody else holds these.
  const std::shared_ptr<Spaces>& spaces() const { return spaces_; }
  // Whether the first log may give those columns, in place of finite states.
  bool MayTakeColumns() const;
  Learner& learner() const { return *learner_; }
  Evidence::Copy TakeEvidence() const {
    return evidence_->Take(totals_.transitions, totals_.clamped);
  }
  const Lanes& lanes() const { return lanes_; }
  // Null unless the states are beliefs.
  const Tracker* tracker() const { return tracker_.get(); }
  const Totals& totals() const { return totals_; }
  const std::vector<Period>& history() const { return history_; }
  // Why the estimate cannot be trusted; empty if there is no sign of that.
  std::string Warning() const;

  size_t most_lanes() const { return most_lanes_; }

  // Applies a batch whole or not at all. Each `producer`, from 0, has lanes of its own. Before a
  // valid batch would pass the limit `lanes`, `make_room` is called for as long as it returns true.
  absl::Status Apply(
      int32_t producer, const Batch& batch,
      absl::FunctionRef<bool()> make_room = [] { return false; });
  // The same with no limit, for a batch that was once accepted.
  absl::Status Replay(int32_t producer, const Batch& batch);
  // Cuts the episodes that a producer has under way.
  void Close(int32_t producer);

 private:
  static constexpr size_t kLongestRun = 512;
  static constexpr size_t kMostPeriods = 256;

  Trainer() = default;
  absl::Status Start();
  // Starts again on the columns that a log has given its spaces, if those are new.
  absl::Status TakeColumns();
  absl::Status Grow();
  absl::Status Check(int32_t producer, const Batch& batch) const;
  void BeginPeriod();
  absl::Status Learn(int32_t producer, const Batch& batch);
  bool NeedsRatios() const;
  void Run(int32_t producer, const Batch& run);
  void Record(Health health);

  std::shared_ptr<const Definition> definition_;
  std::shared_ptr<const Setup> setup_;
  std::shared_ptr<const Spaces> first_spaces_;
  std::shared_ptr<Spaces> spaces_;
  std::unique_ptr<Learner> learner_;
  std::unique_ptr<Evidence> evidence_;
  std::pair<int32_t, int32_t> grown_ = {-1, -1};  // The features and actions that it has room for.
  std::unique_ptr<Tracker> tracker_;
  const pomdp::BeliefMap* anchors_ = nullptr;  // Those that steps are moved to, if any.
  Lanes lanes_;
  size_t most_lanes_ = 0;
  Totals totals_;
  std::vector<Period> history_;

  std::array<int32_t, kLongestRun> slots_;
  std::array<bool, kLongestRun> fresh_;
  std::array<double, kLongestRun> ratios_;
  Array<double> clamped_, next_clamped_;
  SparseRows chances_;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_TRAINER_H_
