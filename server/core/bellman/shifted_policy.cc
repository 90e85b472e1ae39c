#include "server/core/bellman/shifted_policy.h"

#include <memory>

namespace markval::bellman {
namespace {

// The row and shift of each state. A terminal state has those of the first pair, and is set to 0
// after each product.
struct Chosen {
  Array<int32_t> pair;
  Array<uint32_t> row;
  Array<int32_t> shift;
};

// Writing an entry to fresh memory takes as long as so many products with one that is in cache.
constexpr double kWorkToWriteAnEntry = 8;

}  // namespace

Transitions ShiftedPolicy(const Dynamics& dynamics, View<int32_t> choice, Job& job) {
  const size_t size = choice.size();
  const auto chosen =
      std::make_shared<Chosen>(Array<int32_t>(size), Array<uint32_t>(size), Array<int32_t>(size));
  const size_t entries = job.Sum(size, numeric::Grain(size, 0), [&](size_t begin, size_t end) {
    size_t count = 0;
    for (size_t s = begin; s < end; ++s) {
      const int32_t pair = std::max(chosen->pair[s] = choice[s], 0);
      chosen->row[s] = dynamics.row_of_pair[pair];
      chosen->shift[s] = dynamics.shifts[pair];
      count += dynamics.chances(pair).size();
    }
    return count;
  });
  const auto multiply = [&dynamics, &job, chosen, size, entries](const double* x, double* out,
                                                                 Transitions::Finish finish) {
    const SparseRows& rows = dynamics.rows;
    return job.Sum(size, numeric::Grain(size, entries), [&](size_t begin, size_t end) {
      numeric::MultiplyShiftedRows(rows.begin.data(), &chosen->row[begin], &chosen->shift[begin],
                                   end - begin, rows.column.data(), rows.value.data(), x,
                                   out + begin);
      for (size_t s = begin; dynamics.leaks && s < end; ++s)
        out[s] = chosen->pair[s] < 0 ? 0 : out[s];
      return finish(begin, end);
    });
  };
  const auto assemble = [&dynamics, &job, chosen] {
    return PolicyRows(dynamics, {chosen->pair}, {}, {}, job);
  };
  return {Transitions::Implicit{size, entries, multiply, ProductWork(size, entries), assemble,
                                kWorkToWriteAnEntry * static_cast<double>(entries)},
          !dynamics.leaks, job};
}

}  // namespace markval::bellman
