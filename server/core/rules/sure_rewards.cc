#include "server/core/rules/sure_rewards.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/rules/evaluator.h"
#include "server/core/rules/step_parts.h"

namespace markval::rules {
namespace {

constexpr size_t kLanes = 512;           // So that the columns stay in the nearest cache.
constexpr size_t kGrain = 128 * kLanes;  // Enough to repay making an evaluator.

// Gives the evaluator a lane for each of `count` pairs from `first` on.
void SetPairs(const Model& model, size_t first, size_t count, Evaluator& evaluator) {
  const Array<uint32_t>& first_pair = model.dynamics.first_pair;
  const auto state_of = [&](size_t pair) -> size_t {
    return std::ranges::upper_bound(first_pair, pair) - first_pair.begin() - 1;
  };
  const size_t low = state_of(first);
  const size_t states = state_of(first + count - 1) + 1 - low;
  const auto valuations = model.spaces->states.valuations();
  const size_t words = valuations->variables.words();
  Array<double> buffer;
  const View<double> keys = valuations->Keys(low, states, buffer);
  for (size_t word = 0; word < words; ++word) {
    double* const lanes = evaluator.input(Op::kState, word);
    for (size_t i = 0, lane = 0; lanes != nullptr && i < states; ++i) {
      const size_t end = std::min(first_pair[low + i + 1] - first, count);
      std::fill(lanes + std::exchange(lane, end), lanes + end, keys[i * words + word]);
    }
  }
  if (double* const lanes = evaluator.input(Op::kAction, 0))
    std::copy_n(&model.action[first], count, lanes);
}

}  // namespace

bool FindSureRewards(const Rules& rules, const Model& model, std::vector<Array<double>>& rewards,
                     Job& job) {
  const Step* const step = std::get_if<Step>(&rules.moves);
  if (step == nullptr || rules.rates) return false;
  Graph graph = rules.graph;
  std::vector<NodeId> roots;  // Two for each reward.
  for (const auto& [sure, shared, own] : RewardTerms(rules, graph)) {
    if (shared != kNone || own != kNone) return false;
    roots.insert(roots.end(), {rules.rewards[roots.size() / 2].flow, sure});
  }
  const auto count_faults = [&](size_t begin, size_t end) {
    Evaluator evaluator(graph, rules.parameters, {&rules.states, &step->actions}, roots, kLanes);
    size_t faults = 0;
    for (size_t first = begin; first < end; first += kLanes) {
      const size_t count = std::min(kLanes, end - first);
      SetPairs(model, first, count, evaluator);
      evaluator.Run(count);
      for (size_t r = 0; r < rewards.size(); ++r) {
        const Column flow = evaluator[roots[2 * r]];
        const Column sure = evaluator[roots[2 * r + 1]];
        double* const out = &rewards[r][first];
        for (size_t i = 0; i < count; ++i) {
          out[i] = flow[i] + sure[i];
          faults += std::abs(out[i]) <= kMaxReward ? 0 : 1;
        }
      }
    }
    return faults;
  };
  return job.Sum(model.dynamics.pair_count(), kGrain, count_faults) == 0;
}

}  // namespace markval::rules
