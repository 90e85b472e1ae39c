#include "server/core/approximate/equations.h"

#include <Eigen/Dense>
#include <Eigen/Sparse>
#include <cmath>
#include <optional>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/bellman/problem.h"

namespace markval::approximate {
namespace {

using Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;
using ByRows = Eigen::SparseMatrix<double, Eigen::RowMajor>;  // Quicker to multiply.

constexpr double kRidge = 1e-10;

Eigen::Map<const VectorXd> AsVector(const Array<double>& x) { return {x.data(), std::ssize(x)}; }

}  // namespace

// The equations of the features that were seen, scaled to have squares of 1.
struct Equations::Matrix {
  bool dense() const { return a.rows() <= 256 || 8 * a.nonZeros() > a.rows() * a.rows(); }

  Sparse Ridged(double ridge) const {
    ByRows identity(a.rows(), a.rows());
    identity.setIdentity();
    return a + ridge * identity;
  }

  // Each multiplies by the scale to a `power` of 1 or -1.
  VectorXd Gather(const Array<double>& x, int power) const {
    const VectorXd part = AsVector(x)(seen);
    return power > 0 ? part.cwiseProduct(scale).eval() : part.cwiseQuotient(scale).eval();
  }
  Array<double> Scatter(const VectorXd& x, int power) const {
    Array<double> all(size, 0);
    for (int i = 0; i < x.size(); ++i) all[seen[i]] = power > 0 ? x[i] * scale[i] : x[i] / scale[i];
    return all;
  }

  // Whether a dense factorisation costs less than the Krylov steps so far and so many `more`, or
  // than the few hundred that any solve takes.
  bool DenseIsCheaper(double more = 0) const {
    constexpr double kLeastSteps = 250;
    // A step takes as long, for each entry, as so much of n^3.
    constexpr double kCubesToAnEntry = 32;
    return a.rows() <= kMaxDenseSystem &&
           std::pow(a.rows(), 3) < kCubesToAnEntry * std::max(krylov_steps + more, kLeastSteps) *
                                       static_cast<double>(a.nonZeros());
  }

  VectorXd SolveDensely(const VectorXd& b) {
    if (!dense_lu) {
      ReserveOrThrow(8 * std::pow(a.rows(), 2) + 24.0 * static_cast<double>(a.nonZeros()));
      dense_lu.emplace(Ridged(kRidge));
    }
    return dense_lu->solve(b);
  }

  // Elimination would fill in without end on a graph that mixes well, which is just where a Krylov
  // method is quick. So that is tried first.
  VectorXd Solve(const VectorXd& b, Job& job) {
    if (b.size() == 0) return b;
    if (dense_lu || dense() || DenseIsCheaper()) return SolveDensely(b);
    constexpr double kAccuracy = 1e-7;  // Of one solve. Two of them reach the level of rounding.
    constexpr double kStepsToAForecast = 100;
    if (!sparse_lu) {
      Eigen::BiCGSTAB<ByRows, Eigen::IdentityPreconditioner> krylov(a);
      krylov.setTolerance(kAccuracy).setMaxIterations(kStepsToAForecast);
      VectorXd x = VectorXd::Zero(b.size());
      for (double last = 1;; last = krylov.error()) {
        job.Poll();
        x = krylov.solveWithGuess(b, x).eval();
        krylov_steps += static_cast<double>(krylov.iterations());
        if (krylov.info() == Eigen::Success && x.allFinite()) return x;
        // At this pace, but no more than a few times what has been spent, since paces vary.
        const double forecast = kStepsToAForecast *
                                std::log(krylov.error() / kAccuracy / kAccuracy) /
                                std::fmax(std::log(last / krylov.error()), 0.0);
        if (DenseIsCheaper(std::fmin(forecast, 3 * krylov_steps))) return SolveDensely(b);
        if (!(krylov.error() < last / 2)) break;
      }
      sparse_lu.emplace(Ridged(kRidge));
    }
    return sparse_lu->info() == Eigen::Success ? VectorXd(sparse_lu->solve(b)) : b;
  }

  size_t size;
  std::vector<int> seen;
  VectorXd scale;
  ByRows a;
  double krylov_steps = 0;
  std::optional<Eigen::PartialPivLU<Eigen::MatrixXd>> dense_lu;
  std::optional<Eigen::SparseLU<Sparse>> sparse_lu;
};

Equations::Equations(const Moments& moments, double discount, Job& job)
    : matrix_(std::make_unique<Matrix>()), job_(job) {
  Matrix& m = *matrix_;
  m.size = moments.squares.size();
  std::vector<int> place(m.size, -1);
  for (int i = 0; i < std::ssize(place); ++i) {
    if (!(moments.squares[i] > 0)) continue;
    place[i] = static_cast<int>(m.seen.size());
    m.seen.push_back(i);
  }
  m.scale = AsVector(moments.squares)(m.seen).cwiseSqrt().cwiseInverse();
  const size_t most = moments.own.column.size() + (discount != 0 ? moments.next.column.size() : 0);
  ReserveOrThrow(40.0 * static_cast<double>(most));
  std::vector<Eigen::Triplet<double>> entries;
  entries.reserve(most);
  for (const auto& [rows, factor] : {std::pair(&moments.own, 1.0), {&moments.next, -discount}}) {
    for (int i = 0; factor != 0 && i < std::ssize(m.seen); ++i) {
      job.PollAt(i);
      for (const uint32_t e : rows->entries(m.seen[i])) {
        const int j = place[rows->column[e]];
        if (j >= 0) entries.emplace_back(i, j, factor * rows->value[e] * m.scale[i] * m.scale[j]);
      }
    }
  }
  m.a.resize(m.scale.size(), m.scale.size());
  m.a.setFromTriplets(entries.begin(), entries.end());
}

Equations::~Equations() = default;

Array<double> Equations::Times(const Array<double>& weights) const {
  return matrix_->Scatter(matrix_->a * matrix_->Gather(weights, -1), -1);
}

Array<double> Equations::Guess(const Array<double>& b) {
  return matrix_->Scatter(matrix_->Solve(matrix_->Gather(b, 1), job_), 1);
}

absl::StatusOr<Array<double>> Equations::Solve(const Array<double>& b) {
  return Solve([&](const auto& x) { return Times(x); }, [&](const auto& x) { return Guess(x); }, b);
}

// The generalised conjugate residual method (Eisenstat, Elman and Schultz 1983). It stops at the
// level of rounding, past which it would chase noise along the dependent directions.
absl::StatusOr<Array<double>> Equations::Solve(LinearMap times, LinearMap guess,
                                               const Array<double>& b) const {
  const Matrix& m = *matrix_;
  VectorXd residual = m.Gather(b, 1);
  const double size = residual.stableNorm();
  VectorXd x = VectorXd::Zero(residual.size());
  std::vector<std::pair<VectorXd, VectorXd>> steps;  // With their products, which are orthonormal.
  const auto missed = [&](double part) { return !(residual.stableNorm() <= part * size); };
  while (steps.size() < 200 && missed(1e-14)) {
    job_.Poll();
    const Array<double> guessed = guess(m.Scatter(residual / size, -1));
    VectorXd step = m.Gather(guessed, -1);
    VectorXd product = m.Gather(times(guessed), 1);
    for (const auto& [earlier, its_product] : steps) {
      const double overlap = its_product.dot(product);
      step -= overlap * earlier;
      product -= overlap * its_product;
    }
    const double length = product.norm();
    if (!(length > (missed(1e-9) ? 1e-13 : 1e-2 * kRidge) * step.norm())) break;
    const auto& [direction, change] = steps.emplace_back(step / length, product / length);
    const double amount = change.dot(residual);
    if (!missed(1e-9) && std::abs(amount) < 0.3 * residual.stableNorm()) break;
    x += amount * direction;
    residual -= amount * change;
  }
  if (!missed(1e-6) && x.allFinite()) return m.Scatter(x, 1);
  return Error(kNoAnswer,
               "the features' equations have no solution: at gamma 1 some episodes may never end, "
               "or else the states are weighted far from how the policy visits them");
}

int32_t Equations::Rank() const {
  if (matrix_->seen.empty()) return 0;
  if (matrix_->dense()) {
    const VectorXd sizes =
        Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(matrix_->a, Eigen::EigenvaluesOnly)
            .eigenvalues();
    return static_cast<int32_t>((sizes.array() > 1e-13 * sizes.maxCoeff()).count());
  }
  // A feature that depends on those before it leaves a pivot of about the ridge.
  const Eigen::SimplicialLDLT<Sparse> factors(matrix_->Ridged(1e-14));
  return static_cast<int32_t>((factors.vectorD().array() > 1e-8).count());
}

absl::StatusOr<FeatureModel> ModelOf(const Moments& moments, Job& job) {
  const int32_t size = moments.own.size();
  FeatureModel model{moments.reward, moments.next};
  const auto alone = [&](int32_t i) {
    return std::ranges::all_of(moments.own.columns(i), [i](int32_t j) { return i == j; });
  };
  if (std::ranges::all_of(std::views::iota(0, size), alone)) {  // As in a partition: means of rows.
    for (int32_t i = 0; i < size; ++i) {
      if (moments.squares[i] == 0) continue;
      model.reward[i] /= moments.squares[i];
      for (const uint32_t e : model.transitions.entries(i))
        model.transitions.value[e] /= moments.squares[i];
    }
    return model;
  }
  Equations gram(moments, 0, job);
  ASSIGN_OR_RETURN(model.reward, gram.Solve(moments.reward));
  const SparseRows columns = numeric::Transpose(moments.next, job);
  ASSIGN_OR_RETURN(model.transitions, MatrixOf(size, job, [&](int32_t j) {
                     Array<double> column(size, 0);
                     for (const uint32_t e : columns.entries(j))
                       column[columns.column[e]] = columns.value[e];
                     return gram.Solve(column);
                   }));
  return model;
}

absl::StatusOr<SparseRows> MatrixOf(
    int32_t size, Job& job, absl::FunctionRef<absl::StatusOr<Array<double>>(int32_t)> column) {
  if (size > kMaxDenseSystem) {
    return Error(kOverLimit, "the model of {} overlapping features would be dense; the limit is {}",
                 size, kMaxDenseSystem);
  }
  SparseRows columns;
  for (int32_t j = 0; j < size; ++j) {
    ASSIGN_OR_RETURN(const Array<double> entries, column(j));
    for (int32_t i = 0; i < size; ++i) {
      if (entries[i] == 0) continue;
      columns.column.push_back(i);
      columns.value.push_back(entries[i]);
    }
    columns.begin.push_back(columns.column.size());
  }
  return numeric::Transpose(columns, job);
}

}  // namespace markval::approximate
