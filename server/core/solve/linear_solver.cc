#include "server/core/solve/linear_solver.h"

#include <utility>

#include "server/core/solve/bellman.h"
#include "server/core/solve/krylov.h"

namespace markval {
namespace {

// Steps that may pass without the residual falling to a third.
constexpr int kShortPatience = 5;
constexpr int kPatience = 40;

}  // namespace

LinearSolver::LinearSolver(SparseRows transitions, double gamma, Rung& rung, Monitor& monitor)
    : gamma_(gamma),
      rung_(rung),
      monitor_(monitor),
      matrix_{.mass = Array<double>(transitions.size(), 1)} {
  matrix_.transitions = std::move(transitions);
  const size_t size = matrix_.size();
  if (size <= Multigrid::kDenseSize || ReversalRate(matrix_.transitions) > 0.05) return;
  sweeps_.emplace(matrix_.transitions, matrix_.mass, gamma, Level::OneBlock(size), monitor.job());
  turns_ = sweeps_->Turns();
  if (4 * turns_.size() > size) sweeps_.reset();
}

// With g = U x at the turns, sweeping gives x from b and g, and so a new g: g = c + G g. The
// residual of x is at most the change in g.
bool LinearSolver::SolveAtTurns(const Array<double>& b, double target, Array<double>& x) {
  monitor_.Used(Method::kTurningPoints);
  Array<double> g(turns_.size(), 0);
  Array<double> change(g.size());
  sweeps_->RoundTrip(b.data(), turns_, g.data(), x.data(), change.data());
  const auto apply = [&](const double* from, double* step, double* product) {
    sweeps_->RoundTrip(nullptr, turns_, from, x.data(), product);
    for (size_t i = 0; i < g.size(); ++i) product[i] = (step[i] = from[i]) - product[i];
  };
  const bool solved = Correct(apply, kPatience, target, change, g, monitor_);
  if (!g.empty()) sweeps_->RoundTrip(b.data(), turns_, g.data(), x.data(), change.data());
  return solved;
}

LinearSolver::Result LinearSolver::Solve(Array<double> b, double target) {
  Result result{Array<double>(b.size(), 0), true};
  if (b.empty()) return result;
  if (sweeps_) {
    result.solved = SolveAtTurns(b, target, result.x);
    if (result.solved || monitor_.OutOfTime()) return result;
    sweeps_.reset();
    std::ranges::fill(result.x, 0);
  }
  for (;; rung_ = static_cast<Rung>(static_cast<int>(rung_) + 1)) {
    result.solved = SolveOnRung(target, b, result.x);
    if (result.solved || monitor_.OutOfTime() || rung_ == Rung::kElimination) return result;
  }
}

bool LinearSolver::SolveOnRung(double target, Array<double>& residual, Array<double>& x) {
  const size_t size = x.size();
  if (rung_ == Rung::kElimination && size > Multigrid::kDenseSize) {
    monitor_.Used(Method::kElimination);
    multigrid_.reset();
    if (!elimination_) elimination_.emplace(matrix_.transitions, gamma_, monitor_.job());
    const auto eliminate = [&](const double* from, double* step, double* product) {
      elimination_->Solve(from, step);
      Multiply(matrix_.transitions, {step, size}, {product, size}, monitor_.job());
      for (size_t i = 0; i < size; ++i) product[i] = step[i] - gamma_ * product[i];
    };
    return Correct(eliminate, kPatience, target, residual, x, monitor_);
  }
  if (!multigrid_) multigrid_.emplace(matrix_, gamma_, monitor_);
  const bool sweeps_only = rung_ == Rung::kSweeps || size <= Multigrid::kDenseSize;
  const bool first = rung_ == Rung::kMultigrid;
  if (!sweeps_only && !multigrid_->Deepen(/*frugal=*/first)) return false;
  const auto cycle = [&](const double* from, double* step, double* product) {
    multigrid_->Apply(sweeps_only, from, step, product);
  };
  return Correct(cycle, first ? kShortPatience : kPatience, target, residual, x, monitor_);
}

}  // namespace markval
