#include "server/core/engine/linear_solver.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "server/core/engine/linear_run.h"
#include "server/core/engine/tuning.h"

namespace markval::engine {
namespace {

using numeric::Change;

// The share of the fill that modified ILU moves to the diagonal. All of it is best for a pure
// diffusion, but fragile where there is also a flow.
constexpr double kCompensation = 0.97;

// For BiCGStab on Gauss-Seidel, which is chosen for flows. On a diffusion any such limit is slower.
constexpr double kLeastCosine = 0.3;

// These methods share one splitting.
bool InLocalOrder(Method method) {
  return method == Method::kGaussSeidel || method == Method::kModifiedIlu ||
         method == Method::kMultigrid;
}

}  // namespace

LinearSolver::LinearSolver(bellman::Transitions transitions, double gamma, Memory& memory,
                           Monitor& monitor)
    : transitions_(std::move(transitions)),
      gamma_(gamma),
      memory_(memory),
      monitor_(monitor),
      job_(monitor.job()) {
  if (!std::has_single_bit(++memory.systems) || size() <= Tuning::kSmall) return;
  memory.upward_share = transitions_.UpwardShare();
  if (memory.lu_work == HUGE_VAL) memory.lu_work.reset();
  if (!memory.survey || !transitions_.readable()) return;
  memory.survey.reset();
  Look();
}

void LinearSolver::Look() {
  if (memory_.survey) return;
  const numeric::RowMix rows = transitions_.Read();
  memory_.survey = {numeric::NumberedLocally(rows), numeric::Separable(rows),
                    numeric::Scattered(rows), numeric::Reversibility(rows),
                    numeric::Dominance(rows)};
}

bool LinearSolver::Diffuses() {
  Look();
  return memory_.survey->reversibility > 0.5 && memory_.survey->dominance < 0.6;
}

const numeric::LuFactors::Plan& LinearSolver::LuPlan() {
  if (lu_plan_) return *lu_plan_;
  lu_plan_ = numeric::LuFactors::OfBand(transitions_.Read());
  const auto& other = memory_.proven;
  if (other && (!other->order || other->order->rows.size() == size()) &&
      other->work < lu_plan_->work)
    lu_plan_ = other;
  return *lu_plan_;
}

double LinearSolver::BandWork() { return transitions_.readable() ? LuPlan().work : HUGE_VAL; }

bool LinearSolver::Try(numeric::LuFactors::Plan plan) {
  double spent = 0;
  lu_ = numeric::LuFactors::Of(transitions_.Read(), gamma_, plan, spent, job_);
  Spend(Method::kElimination, spent, 0);
  if (!lu_) return false;
  memory_.lu_work = plan.work = spent;
  plan.entries = static_cast<double>(lu_->entries());
  plan.hopeful = false;
  lu_plan_ = memory_.proven = std::move(plan);
  return true;
}

// Each row then follows most of those that it leads to.
numeric::LuFactors::Plan LinearSolver::HopefulPlan() const {
  return numeric::LuFactors::OfLittleFill(static_cast<double>(size()),
                                          static_cast<double>(transitions_.entries()),
                                          /*reversed=*/memory_.upward_share > 0.5);
}

void LinearSolver::TryLittleFill() {
  memory_.work_at_last_hope = memory_.scheduler.work();
  numeric::LuFactors::Plan plan = HopefulPlan();
  if (Try(plan) || std::abs(memory_.upward_share - 0.5) > Tuning::kLeastTrend) return;
  plan.reversed = !plan.reversed;
  Try(plan);
}

bool LinearSolver::BeExact(double work) {
  if (memory_.only) return false;
  memory_.proven.reset();
  lu_plan_.reset();
  if (LuPlan().work <= work) {
    memory_.lu_work = lu_plan_->work;
    return true;
  }
  const auto plan = numeric::LuFactors::OfDissection(transitions_.Read(), work, job_);
  Spend(Method::kElimination, Tuning::kProductsToSeekAnOrder * product_work(), 0);
  return plan && Try(*plan);
}

bool LinearSolver::BeExactAfter(double lost) {
  const double most = Tuning::kShareOfLostWork * lost;
  if (most < Tuning::kProductsToSeekAnOrder * product_work() ||
      lost < Tuning::kStaleAfter * memory_.lost_at_last_try)
    return false;
  memory_.lost_at_last_try = lost;
  return BeExact(most);
}

// The multiples of rows and entries in these costs are fitted to timings on two cores.
Scheduler::Offers LinearSolver::Offers() const {
  const auto n = static_cast<double>(transitions_.size());
  const auto entries = static_cast<double>(transitions_.entries());
  const Survey survey = memory_.survey.value_or(Survey{true, true, false, 1, 1});
  const double product = transitions_.product_work();
  const double assembly = transitions_.assembly_work();
  const double vectors = kVectorWork * n;
  const double sweeps = entries + 10 * n;
  const double serial_sweeps = 2 * sweeps;
  const bool serial = splitting_ ? ordering_.parts.size() == 2 : !survey.separable;
  const double split = (splitting_ ? 0 : assembly) + 6 * entries + 25 * n;
  const double step = (serial ? serial_sweeps : sweeps) + vectors;
  const bool diffuses = survey.reversibility > 0.5;
  const bool one_way = std::abs(memory_.upward_share - 0.5) > Tuning::kOneWay;
  const double cycle =
      2.2 * (memory_.multigrid ? memory_.multigrid->complexity() : 2) * (step - vectors);
  const double factors = elimination_ ? static_cast<double>(elimination_->entries()) : entries;

  // BiCGStab gains most where only a few errors are slow, which is not so where all moves go one
  // way or are short.
  const bool many_slow =
      one_way || (memory_.survey && !survey.scattered && entries < Tuning::kWidestDiffusion * n);
  Scheduler::Offers offers =
      PlainOffers(memory_.scheduler, gamma_, n, product, many_slow, prepared_);
  const auto offer = [&](Method method, double setup, double each, double hope, int trial) {
    offers[static_cast<size_t>(method)] = UsualOffer(setup, method == prepared_, each, hope, trial);
  };
  offer(Method::kGaussSeidel, split, step,
        one_way    ? Tuning::kSeidelHopeOneWay
        : diffuses ? Tuning::kSeidelHopeInADiffusion
                   : Tuning::kSeidelHope,
        Tuning::kLongTrial);
  offer(Method::kModifiedIlu, split, step,
        diffuses ? Tuning::kIluHopeInADiffusion : Tuning::kIluHope, Tuning::kLongTrial);
  // If as many moves go one way as are their rows' likeliest, the rows are in flow order already.
  const bool ordered = memory_.in_flow_order || (std::abs(memory_.upward_share - 0.5) + 0.5 >
                                                 survey.dominance - Tuning::kSampledShare);
  const bool flows = survey.dominance > Tuning::kNearlyCertain && !ordered;
  offer(Method::kFlowOrder, split + 10 * entries + 100 * n, serial_sweeps + vectors,
        flows ? Tuning::kFlowHopeIfCertain : Tuning::kFlowHope, Tuning::kFlowTrial);
  offer(Method::kMultigrid, 4 * split, cycle + vectors, Tuning::kMultigridHope, Tuning::kTrial);
  // Elimination makes little fill in a graph that is nearly a set of paths, and very much beyond.
  const double fill = std::clamp(std::pow(entries / n / 1.5, 3), 1.0, 10.0);
  offer(Method::kElimination, assembly + 600 * entries * fill,
        10 * factors + 40 * n + product + vectors, Tuning::kEliminationHope, Tuning::kShortTrial);
  const Scheduler::Offer& krylov = offers[static_cast<size_t>(Method::kKrylov)];
  const bool slow = memory_.scheduler.StepsToADigit(Method::kKrylov, krylov) > Tuning::kSlowKrylov;
  for (const Method method : {Method::kGaussSeidel, Method::kModifiedIlu}) {
    offers[static_cast<size_t>(method)].ready = InLocalOrder(prepared_);
    offers[static_cast<size_t>(method)].risk = slow ? Tuning::kSplittingRisk : 1;
  }
  return offers;
}

void LinearSolver::Spend(Method method, double work, int64_t steps) {
  monitor_.Spend(method, work + transitions_.TakeWork(), steps);
}

numeric::Ordering LinearSolver::LocalOrder() {
  const numeric::RowMix rows = transitions_.Read();
  // Another order helps a diffusion, but a flow only if it makes the reads less scattered.
  const bool flows = memory_.survey->reversibility <= 0.5;
  if (memory_.survey->local || (flows && numeric::NumberedSmoothly(rows)))
    return numeric::Dissect(rows, {}, job_);
  if (memory_.local_order.rows.size() != transitions_.size())
    memory_.local_order = numeric::BreadthFirst(rows, job_);
  return numeric::Dissect(rows, memory_.local_order, job_);
}

// Exact elimination is kept where it makes little fill. Each later trial drops less.
void LinearSolver::Eliminate(const numeric::MMatrix& matrix) {
  const auto size = static_cast<double>(transitions_.entries() + transitions_.size());
  const int trials = std::min(memory_.scheduler.trials(), 3);
  constexpr double kWorkOfASmallSystem = 1e6;
  const double work = std::pow(30, trials) * std::min(size, 1e5) + 10 * size + kWorkOfASmallSystem;
  elimination_.emplace(matrix, numeric::Elimination::Limits{.work = work}, job_);
  if (elimination_->finished()) return;
  elimination_.emplace(
      matrix, numeric::Elimination::Limits{std::pow(1e-3, trials), size_t{4} << 2 * trials}, job_);
}

void LinearSolver::Prepare(Method method) {
  const Scheduler::Offer offer = Offers()[static_cast<size_t>(method)];
  const Method before = std::exchange(prepared_, method);
  if (method != Method::kMultigrid) memory_.multigrid.reset();
  if (before == method) return;
  elimination_.reset();
  scratch_ = Array<double>();
  if (!InLocalOrder(before) || !InLocalOrder(method)) {
    splitting_.reset();
    ordering_ = {};
  }
  if (method == Method::kIteration || method == Method::kKrylov) return;
  Spend(method, 0, 0);
  if (method == Method::kElimination) {
    Eliminate({transitions_.rows(), gamma_});
  } else if (!splitting_) {
    Look();
    ordering_ =
        method == Method::kFlowOrder ? numeric::FlowOrder(transitions_.rows(), job_) : LocalOrder();
    splitting_.emplace(transitions_.Read(), gamma_, View<double>(), ordering_, job_);
  }
  if (splitting_) PrepareSweeps();
  transitions_.TakeWork();  // The offer includes any assembly.
  const double work = offer.ready ? offer.step : offer.setup;
  Spend(method, work, 0);
  memory_.scheduler.Charge(work);
}

void LinearSolver::PrepareSweeps() {
  if (prepared_ != Method::kMultigrid) {
    splitting_->Factorize(prepared_ == Method::kModifiedIlu ? kCompensation : 0);
    scratch_.resize(size(), 0);
    return;
  }
  splitting_->ResetPivots();
  if (!memory_.multigrid || !memory_.multigrid->Adopt(*splitting_))
    memory_.multigrid.emplace(*splitting_, job_);
}

bool LinearSolver::Patch(const bellman::Transitions& transitions, View<int32_t> rows) {
  if (!splitting_) return false;
  transitions_ = transitions;
  lu_plan_.reset();
  lu_.reset();
  if (!splitting_->Patch(transitions_.Read(), gamma_, ordering_, rows)) return false;
  PrepareSweeps();
  Spend(prepared_, Offers()[static_cast<size_t>(prepared_)].step, 0);
  return true;
}

void LinearSolver::Multiply(const double* x, double shift, double* product) {
  transitions_.Multiply(x, product, [=, gamma = gamma_](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) product[i] = x[i] - gamma * product[i] + shift;
    return Change();
  });
}

// With no preconditioner, a stochastic P is first deflated. Adding gamma x[0] to the product moves
// the eigenvalue 1 - gamma of a constant x to 1, and leaves the others (Brauer 1952).
const double* LinearSolver::Precondition(const double* b, double* room, double* product) {
  if (memory_.multigrid) {
    memory_.multigrid->Apply(b, room, product);
  } else if (splitting_) {
    splitting_->Precondition(b, room, product, scratch_.data());
  } else if (elimination_) {
    elimination_->Solve(b, room);
    Multiply(room, 0, product);
  } else {
    Multiply(b, transitions_.stochastic() ? gamma_ * b[0] : 0, product);
    return b;
  }
  return room;
}

class LinearSolver::Run final : public LinearRun {
 public:
  Run(LinearSolver& solver, Array<double> b, const Goal& goal)
      : LinearRun({solver.gamma_, solver.transitions_.stochastic(), solver.size(), solver.Offers()},
                  std::move(b), goal, solver.memory_.scheduler, solver.monitor_),
        solver_(solver) {}

 private:
  void TakeTurn() override {
    if (WantsLu()) return SolveByLu();
    const Method method = Choose();
    if (WantsLu()) return;  // The choice may have made the entries readable.
    solver_.Prepare(method);
    offers_ = solver_.Offers();
    method == Method::kIteration ? Iterate() : Accelerate(method);
    if (!Done()) Measure();
  }

  Change Multiply(const double* x, double* out, bellman::Transitions::Finish finish) override {
    return solver_.transitions_.Multiply(x, out, finish);
  }

  // LU factors solve a system exactly, so few more systems follow. They are tried as any
  // other method is, and kept while they cost about the same.
  bool WantsLu() const {
    const Memory& memory = solver_.memory_;
    if (memory.only || b_.size() <= Tuning::kSmall || !solver_.transitions_.readable() ||
        memory.lu_work == HUGE_VAL)
      return false;
    const Scheduler::Task task = Task();
    const double forecast = scheduler_.LeastForecast(offers_, task);
    const auto pays = [&](double work) {
      return memory.lu_work
                 ? work <= 2 * *memory.lu_work
                 : Scheduler::WorthTrying(work * std::min(task.systems, Tuning::kExactPolicies),
                                          forecast, scheduler_.work(), Tuning::kBandRisk);
    };
    if (!pays(Tuning::kLeastProductsOfABand * solver_.product_work())) return false;
    return pays(solver_.LuPlan().work);
  }

  // The hope is mostly false, so it waits until the other methods have proved slow.
  bool HopesForLittleFill() const {
    const Memory& memory = solver_.memory_;
    if (memory.only || b_.size() <= Tuning::kSmall || !memory.survey || !memory.survey->local ||
        solver_.exact() ||
        scheduler_.work() < Tuning::kStaleAfterAFalseHope * memory.work_at_last_hope || Done())
      return false;
    const Scheduler::Task task = Task();
    return Scheduler::WorthTrying(
        solver_.HopefulPlan().work * std::min(task.systems, Tuning::kExactPolicies),
        scheduler_.LeastForecast(offers_, task), scheduler_.work(), Tuning::kLittleFillRisk);
  }

  void SolveByLu() {
    Memory& memory = solver_.memory_;
    std::optional<numeric::LuFactors>& lu = solver_.lu_;
    const numeric::LuFactors::Plan& plan = solver_.LuPlan();
    double work = 0;
    if (!lu) lu = numeric::LuFactors::Of(solver_.transitions_.Read(), gamma_, plan, work, job_);
    memory.lu_work = HUGE_VAL;
    if (!lu) {
      solver_.Spend(Method::kElimination, work, 0);
      // The order was for another matrix. One for this may do as well.
      if (plan.order && !std::exchange(reordered_, true))
        solver_.BeExact(Tuning::kStaleAfter * plan.work);
      return;
    }
    const double before = size_;
    RemoveConstant(&residual_);
    lu->AddSolution(residual_, x_);
    Measure();
    solver_.Spend(Method::kElimination, work + 2 * bellman::ProductWork(x_.size(), lu->entries()),
                  1);
    if (size_ <= std::max(Target(), before / 2))
      memory.lu_work = std::max(plan.work, memory.proven ? memory.proven->work : 0);
  }

  Method Choose() {
    if (solver_.memory_.only) return *solver_.memory_.only;
    if (b_.size() <= Tuning::kSmall) return Method::kElimination;
    const Scheduler::Task task = Task();
    // What the plain methods show changes the hopes. Other hopes need a survey, and so the entries.
    if (scheduler_.current() <= Method::kKrylov) offers_ = solver_.Offers();
    const Method unseen = solver_.transitions_.readable() ? Method::kIteration : Method::kKrylov;
    if (!solver_.memory_.survey && Scheduler(scheduler_).Choose(offers_, task) > unseen) {
      solver_.Look();
      offers_ = solver_.Offers();
    }
    return scheduler_.Choose(offers_, task);
  }

  bool Continue(Method method, double before, double after) override {
    const double step = offers_[static_cast<size_t>(method)].step;
    const bool multiplies = !solver_.splitting_;
    solver_.Spend(method, step - (multiplies ? solver_.product_work() : 0), 1);
    Record(method, before, after);
    if (goal_.budget == HUGE_VAL && !solver_.exact())
      solver_.BeExactAfter(monitor_.work() - marked_);
    if (HopesForLittleFill()) {
      const double began = monitor_.work();
      solver_.TryLittleFill();
      marked_ += monitor_.work() - began;
    }
    return !Done() && !WantsLu() && Choose() == method;
  }

  // With a splitting alone, BiCGStab sees the residual after a forward sweep.
  const numeric::Splitting* Sweeps() const {
    return solver_.splitting_ && !solver_.memory_.multigrid ? &*solver_.splitting_ : nullptr;
  }

  // The residual as it sees it, in the method's order. This uses up `residual_`.
  Array<double> KrylovResidual() {
    const numeric::Ordering& order = solver_.ordering_;
    Array<double> right(b_.size());
    numeric::ForEach(right.size(), job_, [&](size_t i) { right[i] = residual_[order.Row(i)]; });
    if (Sweeps() == nullptr) return right;
    Sweeps()->Forward(right.data(), residual_.data());
    right.swap(residual_);
    return right;
  }

  void AddStep(const Array<double>& step, double shift) {
    const numeric::Ordering& order = solver_.ordering_;
    numeric::ForEach(x_.size(), job_, [&](size_t i) { x_[order.Row(i)] += step[i] + shift; });
  }

  // BiCGStab on the residual. A splitting's entries are rounded, so its residual is measured afresh
  // before that could show.
  void Accelerate(Method method) {
    constexpr double kTrusted = 3e-5;  // Of the last true residual.
    RemoveConstant(&residual_);
    const numeric::Splitting* const splitting = Sweeps();
    const auto precondition = std::bind_front(&LinearSolver::Precondition, &solver_);
    numeric::BiCgStab krylov(precondition, KrylovResidual(),
                             method == Method::kGaussSeidel ? kLeastCosine : 0, job_);

    double first_size = size_;
    double first_gained = gained_;
    double first = krylov.norms().mass;
    double least = first;
    double scale = spread_.norm() / krylov.norms().largest;  // From its residual to the true one.
    monitor_.Interruptibly([&] {
      for (double before = 0;;) {
        krylov.Step();
        if (solver_.splitting_ && krylov.norms().mass < kTrusted * first) {
          first_gained += std::log10(first / krylov.norms().mass);
          AddStep(krylov.x(), 0);
          Measure();
          krylov.Replace(KrylovResidual());
          first = krylov.norms().mass;
          first_size = size_;
          scale = spread_.norm() / krylov.norms().largest;
        }
        const auto [largest, mass] = krylov.norms();
        if (splitting != nullptr && scale * largest <= Target() && largest > 0)
          scale = splitting->ForwardNorm(krylov.residual().data()) / largest;
        size_ = scale * largest;
        before = std::exchange(least, std::min(least, mass));
        if (mass == HUGE_VAL) {
          scheduler_.Fail();
          return solver_.Spend(method, offers_[static_cast<size_t>(method)].step, 1);
        }
        if (!Continue(method, before, least)) return;
      }
    });
    // A run that has lost ground is taken back.
    if (!(krylov.norms().mass < first || size_ <= Target())) {
      size_ = first_size;
      gained_ = first_gained;
      return;
    }
    gained_ = first_gained + std::log10(first / krylov.norms().mass);
    const bool deflated = method == Method::kKrylov && !from_zero_;
    AddStep(krylov.x(), deflated ? gamma_ / (1 - gamma_) * krylov.x()[0] : 0);
    spread_ = {-size_, size_};
  }

  LinearSolver& solver_;
  bool reordered_ = false;
};

LinearSolver::Result LinearSolver::Solve(Array<double> b, const Goal& goal) {
  if (b.empty()) return {};
  return Run(*this, std::move(b), goal).Solve();
}

}  // namespace markval::engine
