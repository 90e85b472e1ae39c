#include "server/core/numeric/ordering.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace markval::numeric {
namespace {

// Calls `visit(row)` for some evenly spread rows.
template <typename Visit>
void ForSampledRows(const RowMix& matrix, const Visit& visit) {
  constexpr size_t kEntries = 1021;  // A prime, so that the rows do not line up on a grid.
  const auto step = static_cast<int32_t>(1 + matrix.entries() / kEntries);
  for (int32_t row = std::min(step, matrix.size()) / 2; row < matrix.size(); row += step)
    visit(row);
}

// Calls `visit(row, column, value)` for their entries off the diagonal.
template <typename Visit>
void Sample(const RowMix& matrix, const Visit& visit) {
  ForSampledRows(matrix, [&](int32_t row) {
    const SparseRows& one = DraftRows(row, row + 1, matrix.size(),
                                      [&](size_t i, RowSum& sum) { matrix.Merge(i, sum); });
    for (const uint32_t entry : one.entries(0)) {
      if (one.column[entry] != row) visit(row, one.column[entry], one.value[entry]);
    }
  });
}

// Whether nearly every row has its entries on one side, as where the rows go by the time of day.
bool Layered(const RowMix& matrix) {
  constexpr int kRowsToAnException = 20;
  int32_t last_row = -1;
  int rows = 0;
  int turns = 0;
  bool upward = false;
  Sample(matrix, [&](int32_t row, int32_t column, double /*value*/) {
    const bool turned = std::exchange(upward, column > row) != (column > row);
    row != std::exchange(last_row, row) ? ++rows : turns += turned ? 1 : 0;
  });
  return turns * kRowsToAnException <= rows && std::abs(UpwardShare(matrix) - 0.5) > 0.3;
}

void Invert(Ordering& ordering, Job& job) {
  ordering.rank.resize(ordering.rows.size());
  ForEach(ordering.rows.size(), job,
          [&](size_t place) { ordering.rank[ordering.rows[place]] = static_cast<int32_t>(place); });
}

}  // namespace

bool NumberedLocally(const RowMix& matrix) {
  int64_t near = 0;
  int64_t all = 0;
  Sample(matrix, [&](int32_t row, int32_t column, double /*value*/) {
    ++all;
    near += std::abs(column - row) <= matrix.size() / 16 ? 1 : 0;
  });
  return 3 * near >= all;  // One in eight would be near by chance.
}

bool NumberedSmoothly(const RowMix& matrix) {
  constexpr int32_t kSampled = 61;
  constexpr int32_t kLine = 8;  // Of the cache, in values.
  const int32_t step = 1 + matrix.size() / kSampled;
  int64_t again = 0;
  int64_t all = 0;
  absl::flat_hash_set<int32_t> lines;
  for (int32_t row = step / 2; row + 1 < matrix.size(); row += step) {
    lines.clear();
    matrix.ForEachColumn(row, [&](int32_t column) { lines.insert(column / kLine); });
    matrix.ForEachColumn(row + 1, [&](int32_t column) {
      ++all;
      again += lines.contains(column / kLine) ? 1 : 0;
    });
  }
  return 3 * again >= all;
}

bool Scattered(const RowMix& matrix) {
  constexpr int32_t kLeastRows = 1 << 12;  // Fewer are multiplied by one thread, or stay in cache.
  constexpr int32_t kSampled = 61;
  const int32_t size = matrix.size();
  if (size < kLeastRows) return false;
  int32_t far = 0;
  for (int32_t row = size / kSampled / 2; row < size; row += size / kSampled)
    matrix.ForEachColumn(row,
                         [&](int32_t column) { far += std::abs(column - row) > size / 4 ? 1 : 0; });
  return 4 * far > kSampled;
}

bool Separable(const RowMix& matrix) {
  constexpr int64_t kEntriesToACrossing = 40;
  const int32_t half = matrix.size() / 2;
  int64_t crossing = 0;
  int64_t all = 0;
  Sample(matrix, [&](int32_t row, int32_t column, double /*value*/) {
    ++all;
    crossing += (row < half) != (column < half) ? 1 : 0;
  });
  return crossing * kEntriesToACrossing <= all;
}

double Reversibility(const RowMix& matrix) {
  // Walks of two or three steps count as leading back.
  constexpr size_t kWidestSearched = 8;
  const auto leads = [&](int32_t from, int32_t to) {
    int32_t count = 0;
    matrix.ForEachColumn(from, [&](int32_t column) { count += column == to ? 1 : 0; });
    return count > 0;
  };
  double back = 0;
  double all = 0;
  Sample(matrix, [&](int32_t row, int32_t column, double value) {
    bool returns = leads(column, row);
    size_t searched = 0;
    matrix.ForEachTerm(column, [&](size_t term, double /*weight*/) {
      const View<int32_t> next = matrix.stored().columns(term);
      returns = returns || ((searched += next.size()) <= kWidestSearched &&
                            std::ranges::any_of(next, [&](int32_t y) { return leads(y, row); }));
    });
    all += value;
    back += returns ? value : 0;
  });
  return all > 0 ? back / all : 0;
}

double UpwardShare(const RowMix& matrix, int32_t first) {
  const SparseRows& stored = matrix.stored();
  double up = 0;
  double all = 0;
  ForSampledRows(matrix, [&](int32_t row) {
    matrix.ForEachTerm(row, [&](size_t term, double weight) {
      for (const uint32_t entry : stored.entries(term)) {
        const int32_t step = stored.column[entry] - first - row;
        up += step > 0 ? weight * stored.value[entry] : 0;
        all += step != 0 ? weight * stored.value[entry] : 0;
      }
    });
  });
  return all > 0 ? up / all : 0;
}

double Dominance(const RowMix& matrix) {
  int32_t last_row = -1;
  double largest = 0;
  double sum = 0;
  double all = 0;
  Sample(matrix, [&](int32_t row, int32_t /*column*/, double value) {
    if (row != std::exchange(last_row, row)) largest = 0;
    sum += std::max(value - largest, 0.0);
    largest = std::max(largest, value);
    all += value;
  });
  return all > 0 ? sum / all : 1;
}

Ordering BreadthFirst(const RowMix& matrix, Job& job) {
  const int32_t size = matrix.size();
  const Lists entering = GroupBy(size, [&](const auto& add) {
    for (int32_t row = 0; row < size; ++row) {
      job.PollAt(row);
      matrix.ForEachColumn(row, [&](int32_t column) { add(column, row); });
    }
  });
  Ordering ordering{Array<int32_t>(size), Array<int32_t>(size, -1), {0, entering.begin.size() - 1}};
  int32_t placed = 0;
  const auto place = [&](int32_t row) {
    if (ordering.rank[row] < 0) ordering.rows[ordering.rank[row] = placed++] = row;
  };
  // A row with the fewest neighbours is likely to be a corner, from which the layers are thinnest.
  place(std::ranges::min(std::views::iota(0, size), {}, [&](int32_t row) {
    size_t neighbours = entering[row].size();
    matrix.ForEachColumn(row, [&](int32_t /*column*/) { ++neighbours; });
    return neighbours;
  }));
  for (int32_t done = 0, root = 0; done < size; ++done) {
    job.PollAt(done);
    while (done == placed) place(root++);
    std::ranges::for_each(entering[ordering.rows[done]], place);
    matrix.ForEachColumn(ordering.rows[done], place);
  }
  return ordering;
}

Ordering Dissect(const RowMix& matrix, const Ordering& whole, Job& job) {
  constexpr size_t kLeastRows = 1 << 13;  // Fewer are swept before a second thread could start.
  constexpr size_t kRowsToAPart = 1 << 18;
  constexpr size_t kMostParts = 16;
  constexpr size_t kRowsToASeparator = 8;
  const size_t size = matrix.size();
  const auto uncut = [&] { return Ordering{whole.rows, whole.rank, {0, size}}; };
  if (size < kLeastRows) return uncut();
  const size_t parts = std::bit_floor(std::clamp<size_t>(size / kRowsToAPart, 2, kMostParts));
  const size_t length = (size + parts - 1) / parts;

  Flags separates(size, 0);  // For each place, whether an entry of another part leads to it.
  job.For(size, Grain(size, matrix.entries()), [&](size_t begin, size_t end) {
    for (size_t place = begin, first = begin / length * length; place < end; ++place) {
      if (place == first + length) first = place;
      matrix.ForEachColumn(whole.Row(place), [&](int32_t column) {
        const size_t other = whole.Place(column);
        if (other - first >= length)
          std::atomic_ref(separates[other]).store(1, std::memory_order_relaxed);
      });
    }
  });
  const size_t separator = std::ranges::count(separates, 1);
  if (separator * kRowsToASeparator > size) return uncut();

  const bool twisted = !whole.rows.empty() || !Layered(matrix);
  Ordering cut{Array<int32_t>(size), {}, {0}};
  size_t ends[2] = {0, size - separator};
  for (size_t part = 0; part < parts; ++part) {
    const size_t first = part * length;
    const size_t last = std::min(size, first + length);
    for (size_t i = first; i < last; ++i) {
      const size_t place = twisted && part % 2 == 1 ? first + last - 1 - i : i;
      cut.rows[separates[place] ? ends[1]++ : ends[0]++] = whole.Row(place);
    }
    cut.parts.push_back(ends[0]);
  }
  Invert(cut, job);
  return cut;
}

Ordering FlowOrder(const SparseRows& matrix, Job& job) {
  constexpr double kLarge = 0.3;  // As a share of the row's largest entry.
  struct Frame {
    int32_t row;
    uint32_t entry;  // The next to follow.
    double large;
  };
  const size_t size = matrix.size();
  Ordering ordering{.parts = {0, size}};
  ordering.rows.reserve(size);
  Flags seen(size, 0);
  Array<Frame> path;
  // Follows largest entries from a row for as long as they lead to new rows.
  const auto descend = [&](int32_t row) {
    while (!std::exchange(seen[row], 1)) {
      job.PollAt(row);
      int32_t next = row;
      double largest = 0;
      for (const uint32_t entry : matrix.entries(row)) {
        const double value = matrix.column[entry] == row ? 0 : matrix.value[entry];
        next = value > largest ? matrix.column[entry] : next;
        largest = std::max(largest, value);
      }
      path.push_back({row, matrix.begin[row], kLarge * largest});
      row = next;
    }
  };
  for (int32_t root = 0; root < matrix.size(); ++root) {
    for (descend(root); !path.empty();) {
      Frame& top = path.back();
      const uint32_t end = matrix.begin[top.row + 1];
      while (top.entry < end &&
             (matrix.value[top.entry] < top.large || seen[matrix.column[top.entry]]))
        ++top.entry;
      if (top.entry < end) {
        descend(matrix.column[top.entry]);
      } else {
        ordering.rows.push_back(top.row);
        path.pop_back();
      }
    }
  }
  Invert(ordering, job);
  return ordering;
}

}  // namespace markval::numeric
