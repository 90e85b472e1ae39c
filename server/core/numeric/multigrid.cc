#include "server/core/numeric/multigrid.h"

#include <cmath>
#include <utility>

#include "server/core/numeric/aggregation.h"

namespace markval::numeric {
namespace {

constexpr size_t kMostFactorized = 64;
// A level must have fewer rows than this share of the last.
constexpr double kLeastShrinking = 0.9;
// A level with less than this share of the last one's work is visited twice, as in a W-cycle.
constexpr double kCheapLevel = 0.45;

double Work(const Splitting& level) {
  return static_cast<double>(level.entries() + 4 * level.size());
}

}  // namespace

Multigrid::Marks::Marks(const Splitting& matrix) : parts(matrix.parts()) {
  constexpr size_t kSampled = 1021;  // A prime, so that they do not line up on a grid.
  parts.push_back(matrix.size());
  for (size_t i = 0; i < matrix.size(); ++i) sum += matrix.row_sum(i);
  for (size_t k = 0; k < kSampled; ++k) {
    const size_t i = k * matrix.size() / kSampled;
    double& mark = of_rows.emplace_back(0);
    matrix.ForEachEntry(i, [&](int32_t column, double entry) { mark += entry * (column + 1); });
  }
}

bool Multigrid::Adopt(const Splitting& finest) {
  constexpr double kMostChange = 0.02;  // Of the rows, and of the sum.
  const Marks now(finest);
  if (now.parts != marks_.parts || std::abs(now.sum - marks_.sum) > kMostChange * marks_.sum)
    return false;
  double changed = 0;
  for (size_t k = 0; k < now.of_rows.size(); ++k)
    changed += now.of_rows[k] != marks_.of_rows[k] ? 1 : 0;
  if (changed > kMostChange * static_cast<double>(now.of_rows.size())) return false;
  levels_[0].sweeps = &finest;
  return true;
}

Multigrid::Multigrid(const Splitting& finest, Job& job) : job_(job), marks_(finest) {
  levels_.push_back({&finest});
  for (double visits = 1;;) {
    Level& fine = levels_.back();
    fine.x.assign(fine.sweeps->size(), 0);
    Aggregation coarser(*fine.sweeps, job);
    const size_t size = coarser.row_sums.size();
    if (size == 0 ||
        static_cast<double>(size) > kLeastShrinking * static_cast<double>(fine.x.size()))
      break;
    fine.group = std::move(coarser.group);
    Level& coarse = levels_.emplace_back();
    for (Array<double>* vector : {&coarse.b, &coarse.y, &coarse.product}) vector->assign(size, 0);
    if (size <= kMostFactorized) {
      coarse.factors.emplace(coarser.matrix(), Elimination::Limits(), job);
      break;
    }
    coarse.sweeps =
        &coarser_.emplace_back(RowMix(coarser.rates), 1, coarser.row_sums, coarser.ordering, job);
    coarse.twice = Work(*coarse.sweeps) < kCheapLevel * Work(*fine.sweeps);
    visits *= coarse.twice ? 2 : 1;
    complexity_ += visits * Work(*coarse.sweeps) / Work(*levels_[0].sweeps);
  }
}

void Multigrid::Cycle(size_t depth, const double* b, double* y, double* product) {
  Level& level = levels_[depth];
  if (level.factors) return level.factors->Solve(b, y);
  double* const x = level.x.data();
  level.sweeps->Forward(b, x);
  if (depth + 1 < levels_.size()) {
    Level& coarse = levels_[depth + 1];
    std::ranges::fill(coarse.b, 0);
    level.sweeps->Restrict(x, level.group.data(), coarse.b.data());
    Cycle(depth + 1, coarse.b.data(), coarse.y.data(),
          coarse.twice ? coarse.product.data() : nullptr);
    if (coarse.twice) {
      ForEach(coarse.b.size(), job_, [&](size_t i) { coarse.b[i] -= coarse.product[i]; });
      Cycle(depth + 1, coarse.b.data(), coarse.product.data(), nullptr);
      ForEach(coarse.y.size(), job_, [&](size_t i) { coarse.y[i] += coarse.product[i]; });
    }
    const int32_t* const group = level.group.data();
    const double* const correction = coarse.y.data();
    ForEach(level.x.size(), job_,
            [=](size_t i) { x[i] += group[i] >= 0 ? correction[group[i]] : 0; });
  }
  level.sweeps->Backward(b, x, y, product);
}

}  // namespace markval::numeric
