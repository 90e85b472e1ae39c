#include "server/core/rules/expansion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/numeric/rounding.h"
#include "server/core/rules/commands.h"
#include "server/core/rules/step.h"

namespace markval::rules {

void Expansion::Reset(size_t key_words) {
  words = key_words;
  first_pair.assign(1, 0);
  pairs.clear();
  rewards.clear();
  rows.Clear();
  termination.clear();
  endings.Clear();
  deadlocks.clear();
  terms = 0;
  overruns = false;
}

void Expansion::SortAndMerge(size_t first) {
  const size_t count = rows.weight.size() - first;
  double* const key = rows.key.data() + first * words;
  double* const weight = rows.weight.data() + first;
  const auto less = [n = words](const double* a, const double* b) {
    return n == 1 ? *a < *b : std::lexicographical_compare(a, a + n, b, b + n);
  };
  size_t rises = 0;
  size_t falls = 0;
  for (size_t i = 1; i < count; ++i) {
    rises += less(key + (i - 1) * words, key + i * words) ? 1 : 0;
    falls += less(key + i * words, key + (i - 1) * words) ? 1 : 0;
  }
  if (rises + 1 >= count) return;
  if (falls + 1 == count && words == 1) {
    std::reverse(key, key + count);
    return std::reverse(weight, weight + count);
  }
  unsorted_.Clear();
  Append(unsorted_.key, {key, count * words});
  Append(unsorted_.weight, {weight, count});
  const auto old_key = [&](uint32_t i) { return &unsorted_.key[i * words]; };
  order_.resize(count);
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, less, old_key);
  size_t kept = 0;
  for (const uint32_t i : order_) {
    if (kept > 0 && !less(key + (kept - 1) * words, old_key(i))) {
      weight[kept - 1] += unsorted_.weight[i];
      continue;
    }
    for (size_t word = 0; word < words; ++word) key[kept * words + word] = old_key(i)[word];
    weight[kept++] = unsorted_.weight[i];
  }
  rows.key.resize((first + kept) * words);
  rows.weight.resize(first + kept);
}

uint32_t Expansion::EndRow(double ending, const double* own) {
  const size_t first = rows.begin.back();
  if (!wants_rows) rows.Clear();
  if (!wants_rows) return 0;
  if (own != nullptr) {
    Append(rows.key, {own, words});
    rows.weight.push_back(0);
  }
  terms = std::max(terms, rows.weight.size() - first);
  SortAndMerge(first);
  const std::span<double> weights = std::span(rows.weight).subspan(first);
  size_t diagonal = 0;
  if (own != nullptr) {
    while (!std::equal(own, own + words, &rows.key[(first + diagonal) * words])) ++diagonal;
    weights[diagonal] = 0;
  }
  const double total = std::reduce(weights.begin(), weights.end(), ending);
  if (own != nullptr) {
    weights[diagonal] = -total;
  } else if (normalises && std::abs(total - 1) > 4 * numeric::kUnitRoundoff) {
    for (double& weight : weights) weight /= total;
    ending /= total;
  }
  termination.push_back(ending);
  rows.begin.push_back(rows.weight.size());
  return rows.size() - 1;
}

absl::StatusOr<std::unique_ptr<Expander>> MakeExpander(const Rules& rules) {
  return std::holds_alternative<Step>(rules.moves) ? MakeStepExpander(rules)
                                                   : MakeCommandExpander(rules);
}

std::string RewardFault(const Reward& named, double reward) {
  if (std::abs(reward) <= kMaxReward) return "";
  return fmt::format("the reward{} is {}; it must be finite and within 1e100 of zero",
                     named.name.empty() ? "" : fmt::format(" {}", Quote(named.name)),
                     Described(reward));
}

std::string WeightFault(bool rates, double weight) {
  if (IsWeight(rates, weight)) return "";
  return fmt::format("a {} is {}; it must be {}", rates ? "rate" : "probability", Described(weight),
                     rates ? "from 0 to 1e30" : "from 0 to 1");
}

std::string Described(double value) {
  return std::isnan(value) ? "undefined (as from 0 / 0, the root or logarithm of a negative "
                             "number, or an index outside its table)"
                           : fmt::to_string(value + 0.0);
}

}  // namespace markval::rules
