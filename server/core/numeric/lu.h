#ifndef MARKVAL_SERVER_CORE_NUMERIC_LU_H_
#define MARKVAL_SERVER_CORE_NUMERIC_LU_H_

#include <memory>
#include <optional>

#include "server/core/numeric/ordering.h"
#include "server/core/numeric/row_mix.h"

namespace markval::numeric {

// The LU factors of I - gamma P, in an order that is fixed beforehand. That is many times quicker
// than Elimination, which chooses its order as it goes. Its pivots are sums in the same way.
class LuFactors {
 public:
  // An order, with the work and entries that are expected of it.
  struct Plan {
    bool reversed;
    double work;
    double entries;
    std::shared_ptr<const Ordering> order;  // Null for the rows' own, or its reverse.
    bool hopeful = false;  // Nothing speaks for it, so it ends at the first run of dear rows.
  };
  // The cheaper of those two, as a sample of rows predicts it. They suit a chain along one axis,
  // whose entries lie in a narrow band and a few full columns. The work is infinite if the factors
  // would take much memory.
  static Plan OfBand(const RowMix& matrix);
  // One of those two again, in the hope that the factors are hardly larger than the matrix. That is
  // so where all cycles pass through a few states near at hand, as when a round can start again. No
  // sample shows it, but a false hope is soon given up.
  static Plan OfLittleFill(double rows, double entries, bool reversed);
  // Nested dissection, for any other matrix. Its work is not predicted, and is given as `most`.
  // Returns nothing if the factors would surely take more than that, or much memory.
  static std::optional<Plan> OfDissection(const RowMix& matrix, double most, Job& job);

  // Returns nothing as soon as the work is well beyond the plan's, or the memory is too much. Adds
  // to `work`.
  static std::optional<LuFactors> Of(const RowMix& matrix, double gamma, const Plan& plan,
                                     double& work, Job& job);

  size_t entries() const { return lower_.column.size() + upper_.column.size(); }
  // Adds the inverse of the matrix times b to x.
  void AddSolution(View<double> b, std::span<double> x) const;

 private:
  LuFactors(size_t size, const Plan& plan)
      : last_(size - 1), reversed_(plan.reversed), order_(plan.order) {}

  class Row;

  size_t Place(size_t row) const {
    return order_ ? order_->rank[row] : reversed_ ? last_ - row : row;
  }
  size_t RowAt(size_t place) const { return order_ ? order_->rows[place] : Place(place); }
  bool Factorize(const RowMix& matrix, double gamma, const Plan& plan, double& work, Job& job);

  size_t last_;
  bool reversed_;
  std::shared_ptr<const Ordering> order_;
  // These go by place. The rows of `upper_` have been divided by their pivots.
  Array<double> inverse_pivot_;
  SparseRows lower_;
  SparseRows upper_;
  // How many entries at the start of each of those follow the diagonal in a run.
  Array<uint8_t> run_;
  Flags continues_;  // Whether each has just the columns of the one before, less its own.
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_LU_H_
