#ifndef MARKVAL_SERVER_CORE_BELLMAN_TRANSITIONS_H_
#define MARKVAL_SERVER_CORE_BELLMAN_TRANSITIONS_H_

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "server/core/numeric/kernels.h"
#include "server/core/numeric/ordering.h"

namespace markval::bellman {

// Work is counted, and not timed, so that answers repeat. The unit is one entry of a sparse
// product.
inline double ProductWork(size_t rows, size_t entries) {
  constexpr size_t kWorkOfARow = 3;
  return static_cast<double>(entries + kWorkOfARow * rows);
}

// The matrix P of one policy's equations (I - gamma P) x = b. It may start as only a way to
// multiply, and is written out when its entries are needed or would have saved the work of that.
class Transitions {
 public:
  // Is called on each range of a product as soon as that is ready.
  using Finish = absl::FunctionRef<numeric::Change(size_t begin, size_t end)>;

  struct Implicit {
    size_t size;
    size_t entries;  // About how many it has.
    std::function<numeric::Change(const double* x, double* out, Finish finish)> multiply;
    double product_work;
    std::function<numeric::SparseRows()> assemble;
    double assembly_work;
    double upward_share = 0.5;           // Of its mass off the diagonal, if that is known.
    std::optional<numeric::RowMix> mix;  // A way to read its entries without assembling it.
  };

  // `stochastic` says that each row sums to 1.
  Transitions(numeric::SparseRows rows, bool stochastic, Job& job);
  Transitions(std::shared_ptr<const numeric::SparseRows> rows, bool stochastic, Job& job);
  Transitions(Implicit implicit, bool stochastic, Job& job);

  size_t size() const { return implicit_.size; }
  size_t entries() const { return implicit_.entries; }
  bool stochastic() const { return stochastic_; }
  bool assembled() const { return rows_ != nullptr; }
  double UpwardShare() const {
    return assembled() ? numeric::UpwardShare(numeric::RowMix(*rows_)) : implicit_.upward_share;
  }
  double product_work() const;
  double assembly_work() const { return assembled() ? 0 : implicit_.assembly_work; }
  // Returns the work done since the last call.
  double TakeWork() { return std::exchange(work_, 0); }

  // Sets out = P x, and returns the sum of what `finish` does.
  numeric::Change Multiply(const double* x, double* out, Finish finish);
  const numeric::SparseRows& rows();
  // Its entries, and whether they can be had without assembling it now.
  numeric::RowMix Read() {
    return assembled() || !readable() ? numeric::RowMix(rows()) : *implicit_.mix;
  }
  bool readable() const { return assembled() || implicit_.mix; }

 private:
  Implicit implicit_;
  std::shared_ptr<const numeric::SparseRows> rows_;
  bool stochastic_;
  std::optional<bool> scattered_;
  Job* job_;
  double work_ = 0;
  double missed_savings_ = 0;
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_TRANSITIONS_H_
