#ifndef MARKVAL_SERVER_CORE_LEARN_EVIDENCE_H_
#define MARKVAL_SERVER_CORE_LEARN_EVIDENCE_H_

#include <memory>
#include <optional>

#include "server/core/learn/drift.h"
#include "server/core/learn/episode_returns.h"
#include "server/core/learn/markov.h"
#include "server/core/learn/tally_table.h"

namespace markval::learn {

// What is kept beside a learner, to say how far its estimate can be trusted.
class Evidence {
 public:
  // The evidence as it stood, which can be used while learning goes on.
  struct Copy {
    // The estimate's mean value, with an interval or the reason why there is none.
    absl::StatusOr<MeanValue> Mean(const Estimate& estimate, const Start& start, Baseline against,
                                   Job& job) const;

    std::shared_ptr<const Setup> setup;
    int32_t states = 0;
    int32_t actions = 0;
    bool controls = false;
    std::optional<TallyTable::Copy> tallies;
    absl::StatusOr<MeanValue> episodes =
        absl::UnknownError("");  // What they earned, or why that is no guide.
    std::optional<Drift::Left> left;
    double clamped = 0;  // The share of the transitions.
    FirstSteps first_steps;

   private:
    absl::StatusOr<MeanValue> FromTallies(const Start& start, Baseline against, Job& job) const;
    absl::StatusOr<MeanValue> OfGreedy(const Estimate& estimate, const Start& start,
                                       Baseline against, Job& job) const;
    void AddInterval(const MeanValue& source, MeanValue& mean) const;
    void AddWarnings(MeanValue& mean) const;
    const char* Whose() const;
  };

  Evidence(std::shared_ptr<const Setup> setup, const Learner& learner);

  absl::Status Grow(int32_t features, int32_t actions);
  // To be called when the learner has learned the steps. They must not pass Drift::NextStop.
  void Add(const Steps& steps);
  Copy Take(int64_t transitions, int64_t clamped);

  // For a learner that was stored with no evidence, since later counts would be of part of its
  // data.
  void StopCounting() { counts_ = false; }
  void Exchange(Archive& archive);

 private:
  // Whether the values are the behaviour's, and the learner gives them no interval of its own.
  bool NeedsReturns() const;

  const std::shared_ptr<const Setup> setup_;
  const Learner& learner_;
  int32_t features_ = 0;
  int32_t actions_ = 0;
  // Of real states, for the methods that need them and can afford them.
  bool counts_;
  TallyTable tallies_;
  EpisodeReturns returns_;
  Drift drift_;
  FirstSteps first_steps_;  // Where an interval comes from counts.
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_EVIDENCE_H_
