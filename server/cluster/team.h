#ifndef MARKVAL_SERVER_CLUSTER_TEAM_H_
#define MARKVAL_SERVER_CLUSTER_TEAM_H_

#include <chrono>
#include <memory>

#include "server/cluster/channel.h"
#include "server/cluster/halo.h"
#include "server/core/engine/ranks.h"

namespace markval::cluster {

// The ranks that share one model: all of them, unless it has fewer states. Each has as many states
// as any other, to within one. Each call that is not const is one for all its members.
class Team final : public engine::Ranks {
 public:
  using Clock = std::chrono::steady_clock;

  // A call for all ranks. Null for one that is left out.
  static std::unique_ptr<Team> Of(int32_t states, Channel& channel);
  ~Team() override;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  MPI_Comm ranks() const { return ranks_; }
  int size() const { return Size(ranks_); }
  int32_t states() const { return states_; }
  StateRange own() const { return own_; }

  // Starts on a command. `halo` is that of the dynamics which it is about, if it has any yet.
  void Begin(Halo* halo, Clock::time_point deadline = Clock::time_point::max());
  Halo& halo() const { return *halo_; }
  // The work of one exchange and one joining, for a rank.
  double ExchangeWork();
  // Hears whether the time is out or the server has cancelled, and returns whether neither is so.
  // It never throws.
  bool MayGoOn();
  double Greatest(double own) { return Join({.high = own}).high; }
  double Mean(double own) { return static_cast<double>(Total(own)) / size(); }
  // Join, which also finds whether `flag` is set on any rank.
  numeric::Change Join(const numeric::Change& own, bool& flag);

  bool first() const override { return own_.first == 0; }
  bool out_of_time() const override { return out_of_time_; }
  numeric::Change Join(const numeric::Change& own) override;
  long double Total(long double own) override;
  absl::Status Agree(const absl::Status& own) override;
  std::unique_ptr<bellman::Operator> OperatorOf(const bellman::Problem& problem, Job& job) override;
  std::unique_ptr<engine::Equations> EquationsOf(bellman::Transitions transitions, double gamma,
                                                 engine::Scheduler& scheduler,
                                                 engine::Monitor& monitor) override;

 private:
  Team(MPI_Comm ranks, int32_t states, Channel& channel);

  numeric::Change Reduce(const numeric::Change& own, bool& flag);

  MPI_Comm ranks_;
  const int32_t states_;
  StateRange own_;
  Channel& channel_;
  MPI_Datatype news_ = MPI_DATATYPE_NULL;
  MPI_Op join_ = MPI_OP_NULL;
  Halo* halo_ = nullptr;
  Clock::time_point deadline_ = Clock::time_point::max();
  bool out_of_time_ = false;
  bool cancelled_ = false;
};

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_TEAM_H_
