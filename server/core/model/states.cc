#include "server/core/model/states.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/core/numeric/dense.h"

namespace markval::inline model {

bool Box::Contains(const double* point) const {
  bool inside = true;
  for (size_t j = 0; j < low.size(); ++j) inside &= (point[j] >= low[j]) & (point[j] <= high[j]);
  return inside;
}

bool Box::Holds(View<double> points) const {
  return low.empty() ||
         numeric::AllWithin(points.data(), points.size(), low.data(), high.data(), low.size());
}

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
