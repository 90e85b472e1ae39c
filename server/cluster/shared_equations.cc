#include "server/cluster/shared_equations.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/engine/linear_run.h"
#include "server/core/engine/tuning.h"
#include "server/pool/machine.h"

namespace markval::cluster {
namespace {

using engine::Method;
using engine::Scheduler;
using engine::Tuning;

// The memory of the methods, in copies of the matrix.
constexpr double kCopiesToSweep = 2.5;
constexpr double kCopiesToFactorize = 3.5;
constexpr double kCopiesOfMultigrid = 10;
// Up to so many unknowns, each rank may factorise the whole matrix.
constexpr size_t kMostToEliminate = 5000;

#ifdef PETSC_HAVE_HYPRE
constexpr PCType kMultigrid = PCHYPRE;
#else
constexpr PCType kMultigrid = PCGAMG;
#endif

PCType PreconditionerOf(Method method) {
  switch (method) {
    case Method::kGaussSeidel:
      return PCSOR;  // Within each rank.
    case Method::kModifiedIlu:
      return PCBJACOBI;  // Its blocks are the ranks, with ILU(0) on each.
    case Method::kMultigrid:
      return kMultigrid;
    case Method::kElimination:
      return PCREDUNDANT;
    default:
      return PCNONE;
  }
}

double CopiesThatFit(const bellman::Transitions& own) {
  const double bytes = 12.0 * static_cast<double>(own.entries() + 3 * own.size());
  return (static_cast<double>(limits().memory) - ResidentMemory()) / bytes;
}

}  // namespace

SharedEquations::SharedEquations(bellman::Transitions own, double gamma, Team& team,
                                 Scheduler& scheduler, engine::Monitor& monitor)
    : own_(std::move(own)),
      gamma_(gamma),
      team_(team),
      scheduler_(scheduler),
      monitor_(monitor),
      entries_(team.Mean(static_cast<double>(own_.entries()))),
      product_work_(team.Mean(own_.product_work()) + team.ExchangeWork()),
      copies_(team.Join({.low = CopiesThatFit(own_)}).low),
      upward_share_(team.Mean(
          own_.readable() ? numeric::UpwardShare(own_.Read(), team.halo().first_own()) : 0.5)) {}

// The multiples of rows and entries in these costs are rough. The scheduler measures the gains.
Scheduler::Offers SharedEquations::Offers() const {
  const double n = static_cast<double>(unknowns()) / team_.size();
  const bool one_way = std::abs(upward_share_ - 0.5) > Tuning::kOneWay;
  Scheduler::Offers offers =
      engine::PlainOffers(scheduler_, gamma_, n, product_work_, /*many_slow=*/one_way, prepared_);
  const double assembly = *matrix_ == nullptr ? 15 * entries_ + 100 * n : 0;
  const double step = product_work_ + 2 * engine::kVectorWork * n;
  const double sweeps = 3 * entries_ + 20 * n;
  const auto offer = [&](Method method, bool fits, double setup, double each, double hope,
                         int trial) {
    if (fits || method == scheduler_.current())
      offers[static_cast<size_t>(method)] =
          engine::UsualOffer(assembly + setup, method == prepared_, step + each, hope, trial);
  };
  offer(Method::kGaussSeidel, copies_ > kCopiesToSweep, 10 * n, 1.5 * sweeps,
        one_way ? Tuning::kSeidelHopeOneWay : Tuning::kSeidelHope, Tuning::kLongTrial);
  offer(Method::kModifiedIlu, copies_ > kCopiesToFactorize, 5 * sweeps, sweeps,
        Tuning::kIluHopeInADiffusion, Tuning::kLongTrial);
  offer(Method::kMultigrid, copies_ > kCopiesOfMultigrid, 40 * sweeps, 5 * sweeps,
        Tuning::kMultigridHope / 2, Tuning::kTrial);
  const auto all = static_cast<double>(unknowns());
  offer(Method::kElimination, unknowns() <= kMostToEliminate, all * all * all / 100 + 50 * step,
        all * all / 10, Tuning::kEliminationHope, Tuning::kShortTrial);
  return offers;
}

bool SharedEquations::deflated() const {
  return own_.stochastic() && prepared_ < Method::kMultigrid;
}

PetscErrorCode SharedEquations::MultiplyShell(Mat shell, Vec x, Vec product) {
  SharedEquations* self = nullptr;
  const double* from = nullptr;
  double* to = nullptr;
  Check(MatShellGetContext(shell, static_cast<void*>(&self)));
  Check(VecGetArrayRead(x, &from));
  Check(VecGetArrayWrite(product, &to));
  double shift = self->deflated() && self->team_.first() ? self->gamma_ * from[0] : 0;
  if (self->deflated())
    MPI_Allreduce(MPI_IN_PLACE, &shift, 1, MPI_DOUBLE, MPI_SUM, self->team_.ranks());
  self->own_.Multiply(self->team_.halo().Extend(from).data(), to,
                      [=, gamma = self->gamma_](size_t begin, size_t end) {
                        for (size_t i = begin; i < end; ++i)
                          to[i] = from[i] - gamma * to[i] + shift;
                        return numeric::Change();
                      });
  Check(VecRestoreArrayWrite(product, &to));
  return VecRestoreArrayRead(x, &from);
}

void SharedEquations::WriteOut() {
  const numeric::SparseRows& rows = own_.rows();
  const StateRange own = team_.own();
  const Halo& halo = team_.halo();
  Array<PetscInt> inside(own.count, 1);  // For the diagonal.
  Array<PetscInt> outside(own.count, 0);
  for (int32_t i = 0; i < own.count; ++i) {
    for (const int32_t column : rows.columns(i)) {
      const int32_t state = halo.StateOf(column);
      if (state != own.first + i) ++(own.contains(state) ? inside : outside)[i];
    }
  }
  Check(MatCreateAIJ(team_.ranks(), own.count, own.count, team_.states(), team_.states(), 0,
                     inside.data(), 0, outside.data(), matrix_.get()));
  Check(MatSetOption(*matrix_, MAT_NO_OFF_PROC_ENTRIES, PETSC_TRUE));
  Array<PetscInt> columns;
  Array<double> values;
  for (int32_t i = 0; i < own.count; ++i) {
    const PetscInt row = own.first + i;
    columns.clear();
    values.clear();
    for (const uint32_t entry : rows.entries(i)) {
      columns.push_back(halo.StateOf(rows.column[entry]));
      values.push_back(-gamma_ * rows.value[entry]);
    }
    columns.push_back(row);
    values.push_back(1);
    Check(MatSetValues(*matrix_, 1, &row, static_cast<PetscInt>(columns.size()), columns.data(),
                       values.data(), ADD_VALUES));
  }
  Check(MatAssemblyBegin(*matrix_, MAT_FINAL_ASSEMBLY));
  Check(MatAssemblyEnd(*matrix_, MAT_FINAL_ASSEMBLY));
}

void SharedEquations::Prepare(Method method) {
  if (prepared_ == method) return;
  const double work = Offers()[static_cast<size_t>(method)].setup;
  prepared_ = method;
  krylov_.Reset();
  if (method == Method::kIteration) return;
  if (*shell_ == nullptr) {
    const PetscInt count = team_.own().count;
    Check(MatCreateShell(team_.ranks(), count, count, team_.states(), team_.states(), this,
                         shell_.get()));
    Check(MatShellSetOperation(*shell_, MATOP_MULT, reinterpret_cast<void (*)()>(MultiplyShell)));
  }
  if (method != Method::kKrylov && *matrix_ == nullptr) WriteOut();
  Check(KSPCreate(team_.ranks(), krylov_.get()));
  Check(KSPSetOperators(*krylov_, *shell_, method == Method::kKrylov ? *shell_ : *matrix_));
  Check(KSPSetType(*krylov_, KSPBCGS));
  Check(KSPSetPCSide(*krylov_, PC_RIGHT));  // So that it sees the true residual.
  Check(KSPSetTolerances(*krylov_, 0, 0, PETSC_DEFAULT, PETSC_MAX_INT));
  PC preconditioner = nullptr;
  Check(KSPGetPC(*krylov_, &preconditioner));
  Check(PCSetType(preconditioner, PreconditionerOf(method)));
  monitor_.Spend(method, work, 0);
  scheduler_.Charge(work);
}

class SharedEquations::Run final : public engine::LinearRun {
 public:
  Run(SharedEquations& equations, Array<double> b, const Goal& goal)
      : LinearRun({equations.gamma_, equations.own_.stochastic(), equations.unknowns(),
                   equations.Offers()},
                  std::move(b), goal, equations.scheduler_, equations.monitor_),
        equations_(equations),
        team_(equations.team_) {}

 private:
  Method Choose() {
    if (scheduler_.current() <= Method::kKrylov) offers_ = equations_.Offers();
    return scheduler_.Choose(offers_, Task());
  }

  void TakeTurn() override {
    const Method method = Choose();
    equations_.Prepare(method);
    offers_ = equations_.Offers();
    method == Method::kIteration ? Iterate() : Accelerate();
    if (method != Method::kIteration || !Done()) Measure();
  }

  numeric::Change Multiply(const double* x, double* out,
                           bellman::Transitions::Finish finish) override {
    return equations_.own_.Multiply(team_.halo().Extend(x).data(), out, finish);
  }

  bool Continue(Method method, double before, double after) override {
    monitor_.Spend(method, offers_[static_cast<size_t>(method)].step);
    Record(method, before, after);
    return !Done() && !monitor_.OutOfTime() && Choose() == method;
  }

  // Is told the 2-norm of the residual, at the start and after each two products. Returns whether
  // to go on.
  bool Watch(PetscInt iteration, double norm) {
    if (iteration == 0) {
      first_ = least_ = norm;
      return norm > 0;
    }
    if (!std::isfinite(norm) || !team_.MayGoOn()) return false;
    size_ = spread_.norm() * norm / first_;
    const double before = std::exchange(least_, std::min(least_, norm));
    const double between = std::sqrt(before) * std::sqrt(least_);
    const Method method = equations_.prepared_;
    const bool going = Continue(method, before, between);
    if (scheduler_.current() == method) return Continue(method, between, least_);
    return going;
  }

  // BiCGStab on the residual.
  void Accelerate() {
    RemoveConstant(&residual_);
    const double first_gained = gained_;
    const double first_work = monitor_.work();
    const PetscInt count = team_.own().count;
    Array<double> step(count);
    Owned<Vec, VecDestroy> right;
    Owned<Vec, VecDestroy> left;
    Check(VecCreateMPIWithArray(team_.ranks(), 1, count, team_.states(), residual_.data(),
                                right.get()));
    Check(VecCreateMPIWithArray(team_.ranks(), 1, count, team_.states(), step.data(), left.get()));
    const auto watch = [](KSP /*krylov*/, PetscInt iteration, PetscReal norm,
                          KSPConvergedReason* reason, void* run) -> PetscErrorCode {
      *reason = static_cast<Run*>(run)->Watch(iteration, norm) ? KSP_CONVERGED_ITERATING
                                                               : KSP_CONVERGED_ITS;
      return 0;
    };
    KSP krylov = *equations_.krylov_;
    Check(KSPSetConvergenceTest(krylov, watch, this, nullptr));
    Check(KSPSolve(krylov, *right, *left));
    KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
    PetscReal norm = 0;
    Check(KSPGetConvergedReason(krylov, &reason));
    Check(KSPGetResidualNorm(krylov, &norm));
    const bool finite =
        std::isfinite(team_.Join(numeric::Compare(nullptr, step.data(), step.size())).mass);
    const Method method = equations_.prepared_;
    if (monitor_.work() == first_work)
      monitor_.Spend(method, offers_[static_cast<size_t>(method)].step);
    const bool broke_down = reason < 0 || !finite || !std::isfinite(norm);
    if (broke_down && scheduler_.current() == method) scheduler_.Fail();
    // A run that has lost ground is taken back.
    gained_ = first_gained;
    if (broke_down || !(norm < first_)) return;
    gained_ += std::log10(first_ / norm);
    const double shift =
        equations_.deflated() ? gamma_ / (1 - gamma_) * FromFirst(step[0], monitor_) : 0;
    for (size_t i = 0; i < x_.size(); ++i) x_[i] += step[i] + shift;
  }

  SharedEquations& equations_;
  Team& team_;
  double first_ = 0;  // Of the norms of a Krylov run.
  double least_ = 0;
};

engine::Equations::Result SharedEquations::Solve(Array<double> b, const Goal& goal) {
  return Run(*this, std::move(b), goal).Solve();
}

}  // namespace markval::cluster
