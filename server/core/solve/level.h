#ifndef MARKVAL_SERVER_CORE_SOLVE_LEVEL_H_
#define MARKVAL_SERVER_CORE_SOLVE_LEVEL_H_

#include <cstdint>
#include <vector>

#include "server/core/model/model.h"
#include "server/pool/job.h"

namespace markval {

// Rows in groups, each of which lies within one block.
struct Groups {
  Array<int32_t> of;           // For each row, or -1 for one that the sweeps alone solve.
  std::vector<int32_t> first;  // For each block, and one past the last.
};

// The Gauss-Seidel passes over one matrix of a multigrid, A = diag(mass) - gamma P.
//
// Rows are swept in blocks, in parallel. A = D (I - L - O - U), where L holds each row's entries
// for the earlier rows of its block, U for the later ones, and O for other blocks. A sweep takes
// new values from within its block and old ones from outside.
class Level {
 public:
  static constexpr size_t kRun = 1024;  // The rows of a block are a multiple of this.

  static size_t OneBlock(size_t rows) { return (rows / kRun + 1) * kRun; }

  Level(const SparseRows& transitions, View<double> mass, double gamma, size_t block, Job& job);

  size_t size() const { return diagonal_.size(); }

  // x = the forward sweep from zero.
  void Forward(const double* b, double* x) const;
  // Sums b - A x over each group, for the x of Forward.
  void Restrict(const double* x, const Groups& groups, double* coarse) const;
  // y = the backward sweep from x. `untouched` says that x is still that of Forward.
  void Backward(const double* b, const double* x, bool untouched, double* y) const;
  // A y, for the y of Backward. Spoils x.
  void Product(const double* b, double* x, const double* y, double* product) const;

  // The rows that have entries in U and appear in L. This and RoundTrip need a single block.
  Array<int32_t> Turns() const;
  // Sweeps forward, taking U x to be `before` at the turns, and then backward. Sets `after` to U x
  // at the turns. A null `b` is zero.
  void RoundTrip(const double* b, View<int32_t> turns, const double* before, double* x,
                 double* after) const;

 private:
  // Entries come in twos, padded with zeros, so that short rows all take the same path.
  struct Couple {
    int32_t column[2];
    double value[2];
  };
  struct Triangle {
    Array<uint32_t> begin;
    Array<Couple> couples;

    // `start` plus row i times x. It fetches what lies ahead, in the direction of `kStep`.
    template <int kStep>
    double Add(double start, size_t i, const double* x) const;
  };
  struct Outer {
    int32_t row;
    int32_t column;
    double value;
  };

  void Fill(const SparseRows& transitions, double gamma, size_t begin, size_t end);

  Job* job_;
  size_t block_;
  Array<double> diagonal_;
  Triangle lower_;
  Triangle upper_;
  std::vector<std::vector<Outer>> outer_;  // For each run of kRun rows.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_LEVEL_H_
