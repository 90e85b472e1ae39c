#include "server/core/model/states.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/core/base/compiler.h"

namespace markval::inline model {
namespace {

// Few axes are compared several points at a time, so that the loop vectorises.
MARKVAL_CLONED bool AllInside(const Box& box, View<double> numbers) {
  constexpr size_t kBlock = 24;
  const size_t axes = box.dimension();
  size_t at = 0;
  int64_t faults = 0;
  if (kBlock % axes == 0 && numbers.size() >= 4 * kBlock) {
    std::array<double, kBlock> low, high;
    for (size_t k = 0, j = 0; k < kBlock; ++k, j = j + 1 == axes ? 0 : j + 1) {
      low[k] = box.low[j];
      high[k] = box.high[j];
    }
    std::array<int64_t, kBlock> outside{};
    for (; at + kBlock <= numbers.size(); at += kBlock) {
      for (size_t k = 0; k < kBlock; ++k)
        outside[k] += (numbers[at + k] < low[k]) | (numbers[at + k] > high[k]) ? 1 : 0;
    }
    faults = std::reduce(outside.begin(), outside.end());
  }
  while (at < numbers.size() && box.Contains(&numbers[at])) at += axes;
  return faults == 0 && at == numbers.size();
}

}  // namespace

bool Box::Contains(const double* point) const {
  bool inside = true;
  for (size_t j = 0; j < low.size(); ++j) inside &= (point[j] >= low[j]) & (point[j] <= high[j]);
  return inside;
}

bool Box::Holds(View<double> points) const { return low.empty() || AllInside(*this, points); }

States Box::Clamp(const States& states, Array<double>& copy) const {
  const size_t axes = dimension();
  if (Holds(states.numbers)) return states;
  copy.assign(states.numbers.begin(), states.numbers.end());
  for (size_t at = 0; at < copy.size(); at += axes) {
    for (size_t j = 0; j < axes; ++j) copy[at + j] = std::clamp(copy[at + j], low[j], high[j]);
  }
  return {{}, copy, axes};
}

bool AppendPoint(std::string_view text, Array<double>& numbers) {
  const size_t before = numbers.size();
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view(text.data(), text.size()), absl::ByAnyChar("()[], \n"),
                      absl::SkipEmpty())) {
    double number = 0;
    if (!absl::SimpleAtod(part, &number) || !std::isfinite(number)) return false;
    numbers.push_back(number);
  }
  return numbers.size() > before;
}

}  // namespace markval::inline model
