#include "server/cluster/team.h"

#include "server/cluster/shared_equations.h"
#include "server/cluster/shared_operator.h"

namespace markval::cluster {
namespace {

// What one reduction carries.
struct News {
  numeric::Change change;
  int32_t flag;
  int16_t out_of_time;
  int16_t cancelled;
};

// NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the type.
void JoinNews(void* earlier, void* later, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i) {
    const News& from = static_cast<const News*>(earlier)[i];
    News& to = static_cast<News*>(later)[i];
    to = {from.change + to.change, from.flag | to.flag, std::max(from.out_of_time, to.out_of_time),
          std::max(from.cancelled, to.cancelled)};
  }
}

}  // namespace

std::unique_ptr<Team> Team::Of(int32_t states, Channel& channel) {
  MPI_Comm ranks = MPI_COMM_NULL;
  const int rank = Rank(MPI_COMM_WORLD);
  MPI_Comm_split(MPI_COMM_WORLD, rank < states ? 0 : MPI_UNDEFINED, rank, &ranks);
  return std::unique_ptr<Team>(ranks == MPI_COMM_NULL ? nullptr : new Team(ranks, states, channel));
}

Team::Team(MPI_Comm ranks, int32_t states, Channel& channel)
    : ranks_(ranks), states_(states), channel_(channel) {
  PetscInt count = PETSC_DECIDE;
  PetscInt all = states;
  Check(PetscSplitOwnership(ranks_, &count, &all));
  own_.count = static_cast<int32_t>(count);
  MPI_Scan(&own_.count, &own_.first, 1, MPI_INT32_T, MPI_SUM, ranks_);
  own_.first -= own_.count;
  MPI_Type_contiguous(sizeof(News), MPI_BYTE, &news_);
  MPI_Type_commit(&news_);
  // It does not commute, so all ranks add in one order, and get the same last bits.
  MPI_Op_create(JoinNews, /*commute=*/0, &join_);
}

Team::~Team() {
  MPI_Op_free(&join_);
  MPI_Type_free(&news_);
  MPI_Comm_free(&ranks_);
}

void Team::Begin(Halo* halo, Clock::time_point deadline) {
  halo_ = halo;
  deadline_ = deadline;
  out_of_time_ = cancelled_ = false;
}

// Measured between the cores of one machine. A network takes longer.
double Team::ExchangeWork() {
  constexpr double kWorkOfAWait = 3000;
  constexpr double kWorkOfAValue = 2;
  return kWorkOfAWait + Mean(kWorkOfAValue * static_cast<double>(halo_->size()) + own_.count);
}

numeric::Change Team::Reduce(const numeric::Change& own, bool& flag) {
  News news{own, flag ? 1 : 0, static_cast<int16_t>(first() && Clock::now() >= deadline_),
            static_cast<int16_t>(channel_.Interrupted())};
  MPI_Allreduce(MPI_IN_PLACE, &news, 1, news_, join_, ranks_);
  flag = news.flag != 0;
  out_of_time_ = news.out_of_time != 0;
  cancelled_ = news.cancelled != 0;
  return news.change;
}

bool Team::MayGoOn() {
  bool unused = false;
  Reduce({}, unused);
  return !out_of_time_ && !cancelled_;
}

numeric::Change Team::Join(const numeric::Change& own, bool& flag) {
  const numeric::Change all = Reduce(own, flag);
  if (cancelled_) throw Cancelled();
  return all;
}

numeric::Change Team::Join(const numeric::Change& own) {
  bool unused = false;
  return Join(own, unused);
}

long double Team::Total(long double own) {
  long double all = 0;
  MPI_Reduce(&own, &all, 1, MPI_LONG_DOUBLE, MPI_SUM, 0, ranks_);
  MPI_Bcast(&all, 1, MPI_LONG_DOUBLE, 0, ranks_);
  return all;
}

absl::Status Team::Agree(const absl::Status& own) {
  int failed = own.ok() ? size() : Rank(ranks_);
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MIN, ranks_);
  if (failed == size()) return absl::OkStatus();
  std::string line = link::LineOf(link::Reply{.status = own});
  line.pop_back();
  Broadcast(line, failed, ranks_);
  const absl::Status status = link::MessageOf<link::Reply>(line)->status;
  return absl::IsResourceExhausted(status)
             ? Prefixed(fmt::format("rank {} of {}", failed, size()), status)
             : status;
}

std::unique_ptr<bellman::Operator> Team::OperatorOf(const bellman::Problem& problem, Job& job) {
  return std::make_unique<SharedOperator>(problem, *this, job);
}

std::unique_ptr<engine::Equations> Team::EquationsOf(bellman::Transitions transitions, double gamma,
                                                     engine::Scheduler& scheduler,
                                                     engine::Monitor& monitor) {
  return std::make_unique<SharedEquations>(std::move(transitions), gamma, *this, scheduler,
                                           monitor);
}

}  // namespace markval::cluster
