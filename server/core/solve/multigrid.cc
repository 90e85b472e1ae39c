#include "server/core/solve/multigrid.h"

#include <Eigen/LU>
#include <bit>
#include <optional>
#include <utility>

namespace markval {
namespace {

// Each border between blocks slows a flow across it, so there are few, however many the workers.
size_t BlockSize(size_t rows) {
  return Level::OneBlock(
      rows < 1 << 14 ? rows : rows / std::bit_floor(std::clamp<size_t>(rows >> 18, 2, 16)));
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
  Prepare();
}

Multigrid::~Multigrid() = default;

bool Multigrid::Deepen(bool frugal) {
  Job& job = monitor_.job();
  while (!stages_.back().factors) {
    Groups groups = Group(*last_, gamma_, BlockSize(last_->size()), job);
    Lumped merged = Merge(*last_, groups, job);
    const double share = static_cast<double>(merged.work()) / static_cast<double>(last_->work());
    if (merged.size() == 0 || 10 * merged.size() > 9 * last_->size() ||
        (frugal && stages_.size() == 1 && share > 0.65)) {
      break;
    }
    coarsest_ = std::move(merged);
    last_ = &coarsest_;
    stages_.back().groups = std::move(groups);
    Stage& coarse = stages_.emplace_back();
    coarse.twice = share < 0.45 && last_->size() > kDenseSize;
    for (auto* vector : {&coarse.b, &coarse.y, &coarse.product})
      vector->resize(last_->transitions.size());
    Prepare();
  }
  return stages_.size() > 1;
}

void Multigrid::Prepare() {
  if (last_->size() > kDenseSize) {
    stages_.back().x.resize(last_->size());
    stages_.back().level.emplace(last_->transitions, last_->mass, gamma_, BlockSize(last_->size()),
                                 monitor_.job());
    return;
  }
  const SparseRows& rows = last_->transitions;
  Eigen::MatrixXd matrix = Eigen::VectorXd::Map(last_->mass.data(), rows.size()).asDiagonal();
  for (int32_t row = 0; row < rows.size(); ++row) {
    for (const uint32_t e : rows.entries(row))
      matrix(row, rows.column[e]) -= gamma_ * rows.value[e];
  }
  stages_.back().factors.emplace(matrix);
}

void Multigrid::Apply(bool sweeps_only, const double* b, double* y, double* product) {
  const size_t deepest = sweeps_only ? 0 : stages_.size() - 1;
  monitor_.Used(stages_[0].factors ? Method::kDirect
                : deepest == 0     ? Method::kKrylov
                                   : Method::kMultigrid);
  Cycle(0, deepest, b, y, product);
}

void Multigrid::Cycle(size_t depth, size_t deepest, const double* b, double* y, double* product) {
  Stage& stage = stages_[depth];
  if (stage.factors) {
    const Eigen::Index size = stage.factors->rows();

    Eigen::VectorXd::Map(y, size) = stage.factors->solve(Eigen::VectorXd::Map(b, size));
    if (product != nullptr) std::copy_n(b, size, product);
    return;
  }
  const bool last = depth == deepest;

  double* const x = stage.x.data();
  stage.level->Forward(b, x);
  if (!last) {
    Stage& coarse = stages_[depth + 1];
    stage.level->Restrict(x, stage.groups, coarse.b.data());
    Cycle(depth + 1, deepest, coarse.b.data(), coarse.y.data(),
          coarse.twice ? coarse.product.data() : nullptr);
    if (coarse.twice) {
      coarse.b -= coarse.product;
      Cycle(depth + 1, deepest, coarse.b.data(), coarse.product.data(), nullptr);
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
