#ifndef MARKVAL_SERVER_CORE_APPROXIMATE_EQUATIONS_H_
#define MARKVAL_SERVER_CORE_APPROXIMATE_EQUATIONS_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "server/core/approximate/moments.h"
#include "server/pool/job.h"

namespace markval::approximate {

using LinearMap = absl::FunctionRef<Array<double>(const Array<double>&)>;

// The equations (own - discount * next) w = b of some moments. Where features depend on one another
// they have many solutions, and the one sought is the shortest, with each feature scaled by its
// size in the data. A feature that was never seen gets 0.
class Equations {
 public:
  Equations(const Moments& moments, double discount, Job& job);
  ~Equations();

  Array<double> Times(const Array<double>& weights) const;
  // Solves them with a slight ridge.
  Array<double> Guess(const Array<double>& b);
  // Fails where they have no solution.
  absl::StatusOr<Array<double>> Solve(const Array<double>& b);
  // The same for other equations in the same features, given a good `guess` at their inverse.
  absl::StatusOr<Array<double>> Solve(LinearMap times, LinearMap guess,
                                      const Array<double>& b) const;

  // How many features are independent. The equations must be symmetric, as with a discount of 0.
  int32_t Rank() const;

 private:
  struct Matrix;
  const std::unique_ptr<Matrix> matrix_;
  Job& job_;
};

// A reward for each feature, and the expected next features of each: w = reward + gamma P w.
struct FeatureModel {
  Array<double> reward;
  SparseRows transitions;
};

// The least-squares model of moments whose traces are their own rows.
absl::StatusOr<FeatureModel> ModelOf(const Moments& moments, Job& job);

// The square matrix with these columns, unless it is too large to be dense.
absl::StatusOr<SparseRows> MatrixOf(
    int32_t size, Job& job, absl::FunctionRef<absl::StatusOr<Array<double>>(int32_t)> column);

}  // namespace markval::approximate

#endif  // MARKVAL_SERVER_CORE_APPROXIMATE_EQUATIONS_H_
