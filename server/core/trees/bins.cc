#include "server/core/trees/bins.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "server/core/base/scramble.h"

namespace markval::trees {
namespace {

constexpr size_t kGrain = 4096;          // Points.
constexpr size_t kMostSampled = 20'000;  // Points, to find quantiles by.

bool Missing(float value) { return value <= static_cast<float>(kMissing); }

// The share of the points that lie before bin i of so many. The bins halve towards each end, since
// a policy may spend long where the log seldom is.
double Level(size_t i, size_t bins) {
  constexpr size_t kHalvings = 7;
  if (2 * i > bins) return 1 - Level(bins - i, bins);
  const double width = 1 / static_cast<double>(bins - 2 * kHalvings);
  if (i > kHalvings) return width * static_cast<double>(i - kHalvings);
  return i == 0 ? 0 : std::ldexp(width, static_cast<int>(i) - static_cast<int>(kHalvings) - 1);
}

std::vector<float> Cuts(std::vector<float> sample) {
  std::erase_if(sample, Missing);
  std::ranges::sort(sample);
  std::vector<float> cuts = sample;
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  if (cuts.size() >= kBins) {
    cuts.resize(kBins - 1);
    for (size_t i = 0; i < cuts.size(); ++i)
      cuts[i] =
          sample[static_cast<size_t>(Level(i, cuts.size()) * static_cast<double>(sample.size()))];
    // A value that many share, such as 0, gets a bin to itself.
    for (size_t i = 1; i < cuts.size(); ++i) {
      const auto above = std::ranges::upper_bound(sample, cuts[i]);
      if (cuts[i] == cuts[i - 1] && above != sample.end()) cuts[i] = *above;
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  }
  if (!cuts.empty()) cuts.erase(cuts.begin());
  return cuts;
}

std::vector<uint8_t> Ranks(View<float> sample, size_t categories) {
  std::vector<int32_t> counts(categories, 0);
  for (const float value : sample) {
    if (value >= 0 && value < static_cast<float>(categories)) ++counts[static_cast<size_t>(value)];
  }
  std::vector<size_t> order(categories);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return counts[i]; });
  std::vector<uint8_t> bins(categories);
  for (size_t rank = 0; rank < categories; ++rank)
    bins[order[rank]] = std::min<size_t>(rank + 1, kBins - 1);
  return bins;
}

}  // namespace

void Bins::Column::Exchange(Archive& archive) {
  archive("nominal", nominal);
  archive("cuts", cuts);
  archive("of_category", of_category);
  archive.Require(cuts.size() <= kBins - 2, "cuts");
  archive.Within(of_category, kBins, "of_category");
}

uint8_t Bins::Column::Of(float value) const {
  if (nominal) {
    const bool known = value >= 0 && value < static_cast<float>(of_category.size());
    return known ? of_category[static_cast<size_t>(value)] : 0;
  }
  int bin = 1;
  for (const float cut : cuts) bin += value >= cut ? 1 : 0;
  return Missing(value) ? 0 : bin;
}

Bins Bins::Of(View<float> points, const Spaces& spaces) {
  const size_t width = spaces.box.dimension();
  const size_t count = points.size() / width;
  Bins bins{std::vector<Column>(width)};
  std::vector<float> sample(std::min(count, kMostSampled));
  for (size_t c = 0; c < width; ++c) {
    for (size_t i = 0; i < sample.size(); ++i)
      sample[i] = points[(count == sample.size() ? i : Scramble(i) % count) * width + c];
    Column& column = bins.columns[c];
    column.nominal = !spaces.columns.empty() && spaces.columns[c].nominal();
    if (column.nominal) column.of_category = Ranks(sample, spaces.columns[c].categories.size());
    if (!column.nominal) column.cuts = Cuts(sample);
  }
  return bins;
}

Array<uint8_t> Bins::Encode(View<float> points, Job& job) const {
  const size_t width = columns.size();
  Array<uint8_t> bins(points.size());
  job.For(points.size() / width, kGrain, [&](size_t begin, size_t end) {
    for (size_t c = 0; c < width; ++c) {
      for (size_t i = begin; i < end; ++i)
        bins[i * width + c] = columns[c].Of(points[i * width + c]);
    }
  });
  return bins;
}

void Bins::Encode(const double* point, uint8_t* bins) const {
  for (size_t c = 0; c < columns.size(); ++c) bins[c] = columns[c].Of(static_cast<float>(point[c]));
}

Array<uint8_t> Bins::Places(View<float> points, View<uint8_t> bins, Job& job) const {
  const size_t width = columns.size();
  Array<uint8_t> places(points.size());
  job.For(points.size() / width, kGrain, [&](size_t begin, size_t end) {
    for (size_t c = 0; c < width; ++c) {
      const std::vector<float>& cuts = columns[c].cuts;
      for (size_t at = begin * width + c; at < end * width; at += width) {
        const size_t bin = bins[at];
        const double low = bin >= 2 && bin <= cuts.size() ? cuts[bin - 2] : NAN;
        const double share = std::isnan(low) ? 0 : (points[at] - low) / (cuts[bin - 1] - low);
        places[at] = static_cast<uint8_t>(std::fmin(kPlaces * share, kPlaces - 1));
      }
    }
  });
  return places;
}

std::string Bins::Describe(size_t column, BinSet set, const Spaces& spaces) const {
  const Column& own = columns[column];
  const std::string name = spaces.AxisName(column);
  const bool missing = (set & 1) != 0 && !spaces.columns.empty() && spaces.columns[column].has_gaps;
  std::string text;
  if (own.nominal) {
    std::array<std::vector<std::string>, 2> sides;  // Out of the set, and in it.
    for (int32_t i = 0; i < std::ssize(own.of_category); ++i)
      sides[set >> own.of_category[i] & 1].push_back(spaces.columns[column].categories[i]);
    const bool negated = !sides[0].empty() && sides[0].size() < sides[1].size();
    if (!sides[1].empty())
      text = fmt::format("{} is {}{}", name, negated ? "not " : "",
                         fmt::join(sides[negated ? 0 : 1], negated ? " nor " : " or "));
  } else if (const BinSet numbers = set >> 1 & ((BinSet{2} << own.cuts.size()) - 1); numbers != 0) {
    const size_t first = std::countr_zero(numbers);
    const size_t last = std::bit_width(numbers) - 1;
    text = first == 0 && last == own.cuts.size() ? name + " is known"
           : first == 0                          ? fmt::format("{} < {:.5g}", name, own.cuts[last])
           : last == own.cuts.size()
               ? fmt::format("{} >= {:.5g}", name, own.cuts[first - 1])
               : fmt::format("{:.5g} <= {} < {:.5g}", own.cuts[first - 1], name, own.cuts[last]);
  }
  return text.empty() ? name + " is missing" : missing ? "(" + text + " or missing)" : text;
}

}  // namespace markval::trees
