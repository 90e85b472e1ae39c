#ifndef MARKVAL_SERVER_CLUSTER_SHARE_H_
#define MARKVAL_SERVER_CLUSTER_SHARE_H_

#include <deque>
#include <memory>

#include "server/cluster/team.h"
#include "server/core/model/outcomes.h"

namespace markval::cluster {

// One rank's part of a model. Its states are numbered from 0, and its dynamics have ghosts.
struct Share {
  std::shared_ptr<const Model> model;
  std::unique_ptr<Halo> halo;
  link::Sizes sizes;  // Of the whole.
};

// These are for all members of the `team`, and fail on all or none. `outline` is as in
// link::Command.

// From its rules, with these `parameters`.
absl::StatusOr<Share> BuildShare(const Model& outline, const Parameters& parameters, Team& team,
                                 Job& job, const rules::Watcher& watcher);

// From the pieces of its upload, all of which each rank sees.
class ShareBuilder {
 public:
  ShareBuilder(const Model& outline, Team& team);

  // This alone is no call for all. A failure is kept for Finish.
  void Add(const link::Piece& piece);
  absl::StatusOr<Share> Finish(Job& job) &&;

 private:
  // Some successors in a row, which are all of this rank's pairs or all of others'.
  struct Run {
    size_t count;
    bool own;
  };

  // The first rank also takes the states that are no rank's, and refuses them.
  bool Takes(int32_t state) const;
  absl::StatusOr<Model> Assemble();

  const Model& outline_;
  Team& team_;
  ModelBuilder builder_;
  absl::Status status_;
  std::deque<Run> runs_;  // That have yet to come.
  // Successors that have come before their pairs.
  Array<int32_t> next_state_;
  Array<double> probability_;
  Array<Transition> outcomes_;
  std::vector<Array<double>> other_rewards_;
  Array<double> start_;
  size_t starts_ = 0;  // How many have come, for all ranks.
};

// Appends a rank's `own` part of a column with an entry for each state. `seen` counts those that
// have come.
void KeepOwn(View<double> part, StateRange own, size_t& seen, Array<double>& kept);

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_SHARE_H_
