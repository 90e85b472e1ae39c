#ifndef MARKVAL_SERVER_CLUSTER_QUESTION_H_
#define MARKVAL_SERVER_CLUSTER_QUESTION_H_

#include "server/cluster/share.h"

namespace markval::cluster {

// One rank's part of a question. All but Add are calls for the whole team.
class Question {
 public:
  Question(link::Asked asked, Team& team);

  const link::Asked& asked() const { return asked_; }
  void Add(const link::Piece& piece);
  // This rank's part of the answer. `share` is built from the `outline` with its own parameters.
  absl::StatusOr<criteria::Solution> Answer(const Model& outline, const Share& share,
                                            const Channel& channel, Job& building, Job& job);
  // Sends the summary of an answer, and the columns that are asked for.
  void Send(const criteria::Solution& solution, Channel& channel);

 private:
  void SendChosen(const criteria::Solution& solution, Channel& channel);
  void SendAll(const criteria::Solution& solution, Channel& channel);

  const link::Asked asked_;
  Team& team_;
  Team::Clock::time_point deadline_ = Team::Clock::time_point::max();
  Policy policy_;
  Array<double> terminal_values_, initial_values_;
  size_t terminal_seen_ = 0;
  size_t initial_seen_ = 0;
};

// Reports how far the first rank has come, as if the others had come as far.
rules::Watcher WatcherOf(const Team& team, const Channel& channel);

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_QUESTION_H_
