#include "server/core/rules/conditions.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/memory.h"
#include "server/core/rules/expansion.h"

namespace markval::rules {
namespace {

constexpr size_t kLanes = 256;

absl::StatusOr<Array<double>> GivenStart(const Rules& rules) {
  Array<double> key(rules.states.words(), 0);
  for (size_t i = 0; i < rules.states.size(); ++i) {
    const Variable& variable = rules.states[i];
    Graph graph;
    const NodeId index = graph.IndexIn(variable, graph.Number(rules.start[i]));
    const double digit = ValueOf(graph, {}, index);
    if (std::isnan(digit)) {
      return Error(kBadModel, "{} starts at {}; it must be {}", variable.name, rules.start[i],
                   variable.Range());
    }
    rules.states.SetDigit(key.data(), i, static_cast<int64_t>(digit));
  }
  return key;
}

// Gives the variables values one after another. The rest are undefined meanwhile, so the condition
// is 0 only where none of their values could make it hold.
absl::StatusOr<Array<double>> SearchForStarts(const Rules& rules, Job& job) {
  const Variables& states = rules.states;
  const size_t words = states.words();
  Evaluator evaluator(rules.graph, rules.parameters, {}, {&rules.initial, 1}, kLanes);
  Array<double> found(words, 0);
  for (size_t next = 0; next < states.size(); ++next) {
    const auto size = static_cast<size_t>(states[next].size);
    const size_t partial = found.size() / words;
    const size_t candidates = partial * size;
    if (static_cast<double>(partial) * static_cast<double>(size) > kMaxEntries)
      return Error(kOverLimit, "there are too many values of {} to search for the initial states",
                   states[next].name);
    const Array<double> before = std::exchange(found, {});
    Array<double> keys;
    for (size_t first = 0; first < candidates; first += kLanes) {
      job.Poll();
      RETURN_IF_ERROR(
          ReserveMemory("the initial states", 16.0 * static_cast<double>(found.size())));
      const size_t count = std::min(kLanes, candidates - first);
      keys.clear();
      for (size_t i = first; i < first + count; ++i) {
        Append(keys, {&before[i / size * words], words});
        states.SetDigit(&keys[keys.size() - words], next, static_cast<int64_t>(i % size));
      }
      for (size_t v = 0; v < states.size(); ++v) {
        double* const column = evaluator.input(Op::kState, v);
        for (size_t i = 0; column != nullptr && i < count; ++i)
          column[i] = v > next ? NAN : states[v].Value(states.Digit(&keys[i * words], v));
      }
      evaluator.Run(count);
      for (size_t i = 0; i < count; ++i) {
        const double holds = evaluator[rules.initial][i];
        if (holds == 0) continue;
        if (std::isnan(holds) && next + 1 == states.size())
          return Error(kBadModel, "in the state {}: init is {}", states.Label(&keys[i * words]),
                       Described(holds));
        Append(found, {&keys[i * words], words});
      }
    }
  }
  if (found.empty()) return Error(kBadModel, "no state meets the condition of init");
  return found;
}

void SetLabels(const Model& model, View<int32_t> singled, size_t first, size_t count,
               Evaluator& evaluator) {
  for (size_t set = 0; set < model.sets.size() + singled.size(); ++set) {
    double* const column = evaluator.input(Op::kLabel, set);
    if (column == nullptr) continue;
    std::fill_n(column, count, 0);
    const View<int32_t> states =
        set < model.sets.size() ? model.sets[set] : singled.subspan(set - model.sets.size(), 1);
    for (auto state = std::ranges::lower_bound(states, static_cast<int32_t>(first));
         state != states.end(); ++state) {
      if (static_cast<size_t>(*state) - first >= count) break;
      column[*state - first] = 1;
    }
  }
}

}  // namespace

absl::StatusOr<Array<double>> StartKeys(const Rules& rules, Job& job) {
  if (rules.initial != kNone) return SearchForStarts(rules, job);
  return rules.start.empty() ? Array<double>() : GivenStart(rules);
}

void ForEachRun(const Graph& graph, const Parameters& parameters, View<NodeId> roots,
                const Model& model, Job& job,
                absl::FunctionRef<void(const Evaluator&, size_t, size_t)> take,
                View<int32_t> singled) {
  constexpr size_t kGrain = 128 * kLanes;  // Enough to repay making an evaluator.
  const auto valuations = model.spaces->states.valuations();
  job.For(model.dynamics.states(), kGrain, [&](size_t begin, size_t end) {
    Evaluator evaluator(graph, parameters, {valuations ? &valuations->variables : nullptr}, roots,
                        kLanes);
    Array<double> buffer;
    for (size_t first = begin; first < end; first += kLanes) {
      const size_t count = std::min(kLanes, end - first);
      if (valuations)
        evaluator.SetKeys(Op::kState, valuations->Keys(first, count, buffer),
                          valuations->variables.words());
      SetLabels(model, singled, first, count, evaluator);
      evaluator.Run(count);
      take(evaluator, first, count);
    }
  });
}

absl::StatusOr<std::vector<Flags>> StatesWhere(const Graph& graph, const Parameters& parameters,
                                               const std::vector<Label>& conditions,
                                               const Model& model, Job& job,
                                               View<int32_t> singled) {
  constexpr uint8_t kUndefined = 2;
  const size_t states = model.dynamics.states();
  RETURN_IF_ERROR(
      ReserveMemory("the labels", 5.0 * static_cast<double>(states * conditions.size())));
  std::vector<NodeId> roots;
  roots.reserve(conditions.size());
  for (const Label& condition : conditions) roots.push_back(condition.holds);
  std::vector<Flags> all(roots.size(), Flags(states));
  ForEachRun(
      graph, parameters, roots, model, job,
      [&](const Evaluator& evaluator, size_t first, size_t count) {
        for (size_t k = 0; k < roots.size(); ++k) {
          const Column holds = evaluator[roots[k]];
          uint8_t* const flags = &all[k][first];
          for (size_t i = 0; i < count; ++i)
            flags[i] = (holds[i] != 0 ? 1 : 0) + (std::isnan(holds[i]) ? 1 : 0);
        }
      },
      singled);
  for (size_t k = 0; k < roots.size(); ++k) {
    const auto state = static_cast<size_t>(std::ranges::find(all[k], kUndefined) - all[k].begin());
    if (state == states) continue;
    return Error(kBadModel, "in the {}: {} is {}", model.spaces->Name(static_cast<int32_t>(state)),
                 Quote(conditions[k].name), Described(NAN));
  }
  return all;
}

}  // namespace markval::rules
