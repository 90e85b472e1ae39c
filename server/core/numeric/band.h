#ifndef MARKVAL_SERVER_CORE_NUMERIC_BAND_H_
#define MARKVAL_SERVER_CORE_NUMERIC_BAND_H_

#include <optional>

#include "server/core/numeric/row_mix.h"

namespace markval::numeric {

// The LU factors of I - gamma P, in the order of the rows or its reverse. That suits a chain along
// one axis, whose entries lie in a narrow band and a few full columns. It costs a few products,
// where Elimination spends hundreds on finding an order. Its pivots are sums in the same way.
class BandFactors {
 public:
  // The cheaper order, with its work and entries as a sample of rows predicts them. The work is
  // infinite if they would take much memory.
  struct Plan {
    bool reversed;
    double work;
    double entries;
  };
  static Plan Forecast(const RowMix& matrix);

  // Returns nothing as soon as the work is well beyond the plan's. Adds to `work`.
  static std::optional<BandFactors> Of(const RowMix& matrix, double gamma, const Plan& plan,
                                       double& work, Job& job);

  size_t entries() const { return lower_.column.size() + upper_.column.size(); }
  // Adds the inverse of the matrix times b to x.
  void AddSolution(View<double> b, std::span<double> x) const;

 private:
  BandFactors(size_t size, bool reversed) : last_(size - 1), reversed_(reversed) {}

  class Row;

  size_t Place(size_t i) const { return reversed_ ? last_ - i : i; }
  bool Factorize(const RowMix& matrix, double gamma, const Plan& plan, double& work, Job& job);

  size_t last_;
  bool reversed_;
  // These go by place. The rows of `upper_` have been divided by their pivots.
  Array<double> inverse_pivot_;
  SparseRows lower_;
  SparseRows upper_;
  Array<uint8_t>
      run_;  // How many entries at the start of each of those follow the diagonal in a run.
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_BAND_H_
