#include "server/core/approximate/moments.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>

#include "server/core/approximate/panel.h"
#include "server/core/base/limits.h"
#include "server/core/bellman/graph.h"
#include "server/core/bellman/problem.h"

namespace markval::approximate {
namespace {

// Both matrices are cut into panels of columns, those of `own` first.
class DenseSums final : public MomentSums {
 public:
  DenseSums(int32_t size, bool symmetric, Pool& pool)
      : symmetric_(symmetric),
        pool_(pool),
        rows_(RoundUp(size, panel::kRowStep)),
        panels_(RoundUp(size, kWidth) / kWidth),
        sums_(2 * panels_ * rows_ * kWidth, 0),
        left_(kBlock * rows_, 0),
        right_(hwy::AllocateAligned<double>(2 * panels_ * kBlock * kWidth)),
        spread_(panels_ * kWidth) {}

  void Exchange(Archive& archive) override {
    Flush();
    MomentSums::Exchange(archive);
    archive.Fixed("panels", sums_);
  }

 private:
  static constexpr size_t kWidth = panel::kWidth;
  static constexpr size_t kBlock = 252;

  // Sets `spread_` to a multiple of a row.
  void Spread(const features::Row& row, double scale) {
    std::ranges::fill(spread_, 0);
    row.ForEach([&, scale](int32_t i, double x) { spread_[i] += scale * x; });
  }

  void AddProducts(const Term& term) override {
    Spread(term.trace, term.weight);
    std::copy_n(spread_.begin(), size(), &left_[terms_ * rows_]);
    for (size_t p = 0; p < 2 * panels_; ++p) {
      if (p == 0) Spread(term.own, 1);
      if (p == panels_) Spread(term.next, term.carry);
      std::copy_n(&spread_[p % panels_ * kWidth], kWidth, &right_[(p * kBlock + terms_) * kWidth]);
    }
    if (++terms_ == kBlock) Flush();
  }

  void Flush() {
    const auto add = [&](size_t task) {
      const size_t p = 2 * panels_ - 1 - task;  // The longest first.
      const size_t upper = RoundUp((p + 1) * kWidth, panel::kRowStep);
      panel::AddProducts(left_.data(), rows_, &right_[p * kBlock * kWidth], terms_,
                         symmetric_ ? std::min(rows_, upper) : rows_, &sums_[p * rows_ * kWidth]);
    };
    if (panels_ > 2) {
      pool_.For(2 * panels_, add);
    } else {
      for (size_t task = 0; task < 2 * panels_; ++task) add(task);
    }
    terms_ = 0;
  }

  void ReadProducts(Moments& moments) override {
    Flush();
    const auto read = [&](size_t first_panel, bool mirrored, SparseRows& rows) {
      for (int32_t i = 0; i < size(); ++i) {
        for (int32_t j = 0; j < size(); ++j) {
          const auto [row, column] = mirrored && j < i ? std::pair(j, i) : std::pair(i, j);
          const double sum =
              sums_[((first_panel + column / kWidth) * rows_ + row) * kWidth + column % kWidth];
          if (sum == 0) continue;
          rows.column.push_back(j);
          rows.value.push_back(sum);
        }
        rows.begin.push_back(rows.column.size());
      }
    };
    read(0, symmetric_, moments.own);
    read(panels_, false, moments.next);
  }

  const bool symmetric_;
  Pool& pool_;
  const size_t rows_;
  const size_t panels_;  // Of each matrix.
  Array<double> sums_;

  size_t terms_ = 0;  // That wait for a block to fill.
  Array<double> left_;
  const hwy::AlignedFreeUniquePtr<double[]> right_;
  std::vector<double> spread_;
};

// One matrix, with column j of `own` as 2j and of `next` as 2j + 1. A block is multiplied into it a
// row at a time (Gustavson 1978), once it holds enough work to pay for copying the matrix.
class SparseSums final : public MomentSums {
 public:
  explicit SparseSums(Pool& pool) : pool_(pool) {}

  void Exchange(Archive& archive) override {
    Flush();
    MomentSums::Exchange(archive);
    sums_.column.resize(sums_.begin.back());
    sums_.value.resize(sums_.begin.back());
    archive("products", sums_);
    archive.Require(sums_.size() == size(), "products");
    archive.Within(sums_.column, 2 * size(), "products");
  }

 private:
  struct Factor {
    int32_t row;
    int32_t term;
    double value;
  };

  void AddProducts(const Term& term) override {
    const int32_t number = right_.size();
    const size_t first = left_.size();
    left_.resize(first + term.trace.size);
    for (int32_t k = 0; k < term.trace.size; ++k) {
      left_[first + k] = {term.trace.index(k), number, term.weight * term.trace.value[k]};
    }
    const int32_t next = term.carry == 0 ? 0 : term.next.size;
    const size_t end = right_.column.size() + term.own.size + next;
    right_.column.resize(end);
    right_.value.resize(end);
    size_t at = right_.begin.back();
    for (int32_t k = 0; k < term.own.size; ++k, ++at) {
      right_.column[at] = 2 * term.own.index(k);
      right_.value[at] = term.own.value[k];
    }
    for (int32_t k = 0; k < next; ++k, ++at) {
      right_.column[at] = 2 * term.next.index(k) + 1;
      right_.value[at] = term.carry * term.next.value[k];
    }
    right_.begin.push_back(end);
    work_ += static_cast<size_t>(term.trace.size) * (term.own.size + next);
    if (left_.size() + end >= 1 << 16 && work_ >= 4 * (sums_.column.size() + size())) Flush();
  }

  void Flush() {
    if (left_.empty() && sums_.size() == size()) return;
    const numeric::Lists factors = numeric::GroupBy(size(), [&](const auto& add) {
      for (int32_t k = 0; k < std::ssize(left_); ++k) add(left_[k].row, k);
    });
    Job job(pool_);
    sums_ = numeric::SumRows(size(), 2 * size(), work_ + sums_.column.size(), job,
                             [&](int32_t row, numeric::RowSum& sum) {
                               if (row < sums_.size()) sum.Add(sums_, row, 1);
                               for (const int32_t k : factors[row]) {
                                 const auto& [unused, term, value] = left_[k];
                                 sum.Add(right_, term, value);
                               }
                             });
    left_.clear();
    right_.begin.resize(1);
    right_.column.clear();
    work_ = 0;
  }

  void ReadProducts(Moments& moments) override {
    Flush();
    for (int32_t row = 0; row < size(); ++row) {
      for (const uint32_t e : sums_.entries(row)) {
        SparseRows& part = sums_.column[e] % 2 == 0 ? moments.own : moments.next;
        part.column.push_back(sums_.column[e] / 2);
        part.value.push_back(sums_.value[e]);
      }
      moments.own.begin.push_back(moments.own.column.size());
      moments.next.begin.push_back(moments.next.column.size());
    }
  }

  Pool& pool_;
  SparseRows sums_;
  Array<Factor> left_;
  SparseRows right_;
  size_t work_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MomentSums>> MomentSums::Make(int32_t size, bool dense,
                                                             bool symmetric, Pool& pool) {
  if (dense && size > kMaxDenseSystem) {
    return Error(kOverLimit,
                 "there would be {} weights; least squares on dense features takes at most {}",
                 size, kMaxDenseSystem);
  }

  std::unique_ptr<MomentSums> sums = std::make_unique<SparseSums>(pool);
  if (dense) sums = std::make_unique<DenseSums>(size, symmetric, pool);
  sums->Grow(size);
  return sums;
}

}  // namespace markval::approximate
