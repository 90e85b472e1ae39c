#include "server/core/numeric/dissection.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace markval::numeric {
namespace {

// The mean rows of a layer. A part that has been cut out also borders on separators, and so fills
// more as a band.
constexpr size_t kThinWhole = 20;
constexpr size_t kThinPart = 2;
// A row with so many times the root of all rows as neighbours is a hub, and comes last.
constexpr double kHub = 4;

class Dissection {
 public:
  Dissection(const RowMix& matrix, size_t widest, Job& job)
      : widest_(widest),
        job_(job),
        neighbours_(GroupBy(matrix.size(),
                            [&](const auto& add) {
                              for (int32_t row = 0; row < matrix.size(); ++row) {
                                job.PollAt(row);
                                matrix.ForEachColumn(row, [&](int32_t column) {
                                  add(column, row);
                                  add(row, column);
                                });
                              }
                            })),
        seen_(matrix.size(), 0) {}

  // The order, from its last row to its first.
  std::optional<Array<int32_t>> Backwards() && {
    Array<int32_t> rest;
    const double most = kHub * std::sqrt(seen_.size());
    for (int32_t row = 0; row < std::ssize(seen_); ++row) {
      if (static_cast<double>(neighbours_[row].size()) > most) {
        Place({&row, 1});
      } else {
        rest.push_back(row);
      }
    }
    if (placed_.size() > widest_ || !Order(rest, 0)) return std::nullopt;
    return std::move(placed_);
  }

 private:
  static constexpr uint32_t kPlaced = UINT32_MAX;

  // The rows that are not placed and can be reached from `root`, by their distance from it.
  Lists Layers(int32_t root) {
    Lists layers{{0}, {root}};
    seen_[root] = ++searches_;
    for (size_t done = 0; done < layers.items.size();) {
      for (const size_t end = layers.begin.emplace_back(layers.items.size()); done < end; ++done) {
        job_.PollAt(++visits_);
        for (const int32_t next : neighbours_[layers.items[done]]) {
          if (seen_[next] >= searches_) continue;
          seen_[next] = searches_;
          layers.items.push_back(next);
        }
      }
    }
    return layers;
  }

  void Place(View<int32_t> rows) {
    for (const int32_t row : rows) seen_[row] = kPlaced;
    Append(placed_, rows);
  }

  // Places all that is connected to these rows. Returns false at a separator that is too wide.
  bool Order(View<int32_t> rows, int depth) {
    for (const int32_t row : rows) {
      if (seen_[row] == kPlaced) continue;
      const Lists layers = Layers(Layers(row).items.back());
      const size_t thin = depth == 0 ? kThinWhole : kThinPart;
      if (layers.items.size() <= thin * (layers.begin.size() - 1)) {
        Place(layers.items);
        continue;
      }
      const auto past_middle = std::ranges::upper_bound(layers.begin, layers.items.size() / 2);
      const View<int32_t> separator = layers[past_middle - layers.begin.begin() - 1];
      Place(separator);
      if (separator.size() > widest_ || !Order(layers.items, depth + 1)) return false;
    }
    return true;
  }

  const size_t widest_;
  Job& job_;
  const Lists neighbours_;
  Array<uint32_t> seen_;  // The last search that reached each row.
  uint32_t searches_ = 0;
  size_t visits_ = 0;
  Array<int32_t> placed_;
};

}  // namespace

std::optional<Ordering> NestedDissection(const RowMix& matrix, size_t widest, Job& job) {
  std::optional<Array<int32_t>> rows = Dissection(matrix, widest, job).Backwards();
  if (!rows) return std::nullopt;
  std::ranges::reverse(*rows);
  Ordering order{*std::move(rows), Array<int32_t>(matrix.size())};
  for (int32_t place = 0; place < matrix.size(); ++place) order.rank[order.rows[place]] = place;
  return order;
}

}  // namespace markval::numeric
