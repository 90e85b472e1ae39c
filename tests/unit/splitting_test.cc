// Sweeps over a splitting, beside products with the plain matrix, on each vector extension.

#include "server/core/numeric/splitting.h"

#include <hwy/targets.h>

#include <Eigen/Sparse>
#include <map>
#include <random>

#include "tests/unit/oracle.h"

namespace markval::numeric {
namespace {

using Matrix = Eigen::SparseMatrix<double, Eigen::RowMajor>;
using Vector = Eigen::VectorXd;

// Stretches of rows share some offsets, which may be tiny, or have random ones of their own. The
// entries need no rounding.
SparseRows RandomRows(int32_t size, std::mt19937_64& random) {
  const auto draw = [&](int32_t reach) {
    return std::uniform_int_distribution(-reach, reach)(random);
  };
  SparseRows rows;
  std::vector<int32_t> offsets;
  bool shared = true;
  for (int32_t i = 0; i < size; ++i) {
    if (i % 61 == 0) shared = random() % 4 > 0;
    if (i % 61 == 0 || !shared) {
      offsets = {-1, 0, 1};
      for (uint64_t k = random() % 18; k-- > 0;) offsets.push_back(draw(200));
    }
    std::map<int32_t, double> row;
    for (const int32_t offset : offsets) {
      if (random() % 10 > 0) row[std::clamp(i + offset, 0, size - 1)] = (41 + draw(40)) / 2048.0;
    }
    for (const auto& [column, value] : row) rows.Append(column, value);
    rows.EndRow();
  }
  return rows;
}

// I less the rows, by place.
Matrix Placed(const SparseRows& rows, const Ordering& ordering) {
  std::vector<Eigen::Triplet<double>> entries;
  for (int32_t i = 0; i < rows.size(); ++i) {
    entries.emplace_back(i, i, 1);
    for (const uint32_t e : rows.entries(i))
      entries.emplace_back(ordering.Place(i), ordering.Place(rows.column[e]), -rows.value[e]);
  }
  Matrix matrix(rows.size(), rows.size());
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

void CheckSweeps(int32_t size, std::mt19937_64& random) {
  Job job(TestPool());
  SparseRows rows = RandomRows(size, random);
  const Ordering ordering = Dissect(RowMix(rows), {}, job);
  Splitting splitting(RowMix(rows), 1, {}, ordering, job);
  if (size > 1000) {
    const std::array changed = {0, 17, size / 2, size - 1};
    for (const int32_t row : changed) rows.value[rows.begin[row]] /= 2;
    ASSERT_TRUE(splitting.Patch(RowMix(rows), 1, ordering, changed));
  }
  const Matrix a = Placed(rows, ordering);
  const Matrix lower = a.triangularView<Eigen::Lower>();
  const auto expect_near = [](const Vector& found, const Vector& expected) {
    EXPECT_LE((found - expected).lpNorm<Eigen::Infinity>(), 1e-12);
  };
  const Vector b = Vector::Random(size);
  Vector x = Vector::Zero(size);
  Vector y = x;
  Vector product = x;
  splitting.Forward(b.data(), x.data());
  expect_near(lower * x, b);
  EXPECT_NEAR(splitting.ForwardNorm(x.data()), b.lpNorm<Eigen::Infinity>(), 1e-12);
  splitting.Backward(b.data(), x.data(), y.data(), product.data());
  expect_near(a.triangularView<Eigen::Upper>() * y + a.triangularView<Eigen::StrictlyLower>() * x,
              b);
  expect_near(product, a * y);

  splitting.Factorize(0.9);
  splitting.Precondition(b.data(), y.data(), product.data(), x.data());
  splitting.Forward(Vector(a * y).data(), x.data());
  expect_near(product, x);

  if (ordering.parts.size() == 2) return;
  rows.column[0] = size - 1;
  EXPECT_FALSE(splitting.Patch(RowMix(rows), 1, ordering, std::array{0}));
}

TEST(Splitting, SweepsAgreeWithThePlainMatrix) {
  std::mt19937_64 random(5);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int32_t size : {1, 7, 8, 9, 500, 3001, 20'003}) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", " << size << " rows");
      CheckSweeps(size, random);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace markval::numeric
