#include "server/core/solve/multigrid.h"

#include <Eigen/LU>
#include <bit>
#include <optional>
#include <utility>

namespace markval {
namespace {

// Each border between blocks slows a flow across it, so there are few, however many the workers.
size_t BlockSize(size_t rows) {
  return Level::OneBlock(rows < 1 << 14 ? rows : rows / std::bit_floor(std::clamp<size_t>(rows >> 18, 2, 16)));
}

}  // namespace

// A level, and its room to work.
struct Multigrid::Stage {
  std::optional<Level> level;
  Groups groups;
  std::optional<Eigen::PartialPivLU<Eigen::MatrixXd>> factors;  // In place of `level`.
  bool twice = false;  // Whether it is cheap enough to visit twice for each visit to the one above.
  Array<double> x;
  Eigen::VectorXd b, y, product;
};

Multigrid::Multigrid(const Lumped& matrix, double gamma, Monitor& monitor)
    : gamma_(gamma), monitor_(monitor), stages_(1), last_(&matrix) {
  stages_[0].x.resize(last_->size());
  Extend(/*frugal=*/true);
}

Multigrid::~Multigrid() = default;

bool Multigrid::Deepen() {
  const size_t depth = stages_.size();
  if (!stages_.back().factors) Extend(/*frugal=*/false);
  return stages_.size() > depth;
}



void Multigrid::Extend(bool frugal) {
  Job& job = monitor_.job();
  while (last_->size() > kDenseSize) {
    const size_t block = BlockSize(last_->size());
    Stage& fine = stages_.back();
    fine.level.emplace(last_->transitions, last_->mass, gamma_, block, job);
    fine.groups = Group(*last_, gamma_, block, job);
    Lumped merged = Merge(*last_, fine.groups, job);
    const double share = static_cast<double>(merged.work()) / static_cast<double>(last_->work());
    if (merged.size() == 0 || 10 * merged.size() > 9 * last_->size() ||
        (frugal && stages_.size() == 1 && share > 0.65)) {
      return;
    }
    coarsest_ = std::move(merged);
    last_ = &coarsest_;
    Stage& coarse = stages_.emplace_back();
    coarse.twice = share < 0.45 && last_->size() > kDenseSize;
    coarse.x.resize(last_->size());
    for (auto* vector : {&coarse.b, &coarse.y, &coarse.product}) {
 vector->resize(last_->transitions.size());
    }
  }
  const SparseRows& rows = last_->transitions;
  Eigen::MatrixXd matrix = Eigen::VectorXd::Map(last_->mass.data(), rows.size()).asDiagonal();
  for (int32_t row = 0; row < rows.size(); ++row) {
    for (const uint32_t e : rows.entries(row)) matrix(row, rows.column[e]) -= gamma_ * rows.value[e];
  }
  stages_.back().factors.emplace(matrix);
}

void Multigrid::Cycle(size_t depth, const double* b, double* y, double* product) {
  Stage& stage = stages_[depth];
  if (stage.factors) {
    const Eigen::Index size = stage.factors->rows();
    if (depth == 0) monitor_.Used(Method::kDirect);
    Eigen::VectorXd::Map(y, size) = stage.factors->solve(Eigen::VectorXd::Map(b, size));
    if (product != nullptr) std::copy_n(b, size, product);
    return;
  }
  const bool last = depth + 1 == stages_.size();
  if (depth == 0) monitor_.Used(last ? Method::kKrylov : Method::kMultigrid);
  double* const x = stage.x.data();
  stage.level->Forward(b, x);
  if (!last) {
    Stage& coarse = stages_[depth + 1];
    stage.level->Restrict(x, stage.groups, coarse.b.data());
    Cycle(depth + 1, coarse.b.data(), coarse.y.data(), coarse.twice ? coarse.product.data() : nullptr);
    if (coarse.twice) {
      coarse.b -= coarse.product;
      Cycle(depth + 1, coarse.b.data(), coarse.product.data(), nullptr);
      coarse.y += coarse.product;
    }
    monitor_.job().For(stage.x.size(), 4 * Level::kRun, [&](size_t begin, size_t end) {
      const int32_t* const group = stage.groups.of.data();
      for (size_t i = begin; i < end; ++i) x[i] += group[i] >= 0 ? coarse.y[group[i]] : 0;
    });
  }
  stage.level->Backward(b, x, /*untouched=*/last, y);
  if (product != nullptr) stage.level->Product(b, x, y, product);
}

}  // namespace markval
