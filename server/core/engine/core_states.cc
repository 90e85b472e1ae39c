#include "server/core/engine/core_states.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "server/core/engine/tuning.h"

namespace markval::engine {
namespace {

size_t PolicyGrain(const Dynamics& dynamics) {
  const size_t width = 1 + dynamics.transitions / dynamics.pair_count();
  return numeric::Grain(dynamics.states(), dynamics.states() * width);
}

// A policy's rows are far apart where there are many choices, so a loop over states fetches ahead.
void FetchAhead(const Dynamics& dynamics, View<int32_t> choice, size_t state) {
  constexpr size_t kAhead = 16;
  const int32_t pair = choice[std::min(state + kAhead, choice.size() - 1)];
  if (pair >= 0) dynamics.rows.Prefetch(dynamics.row(pair));
}
bool Scattered(const Dynamics& dynamics) {
  constexpr size_t kEntriesToAState = 16;
  return dynamics.rows.column.size() > kEntriesToAState * dynamics.states();
}

}  // namespace

// Kahn's topological sort, as far as it goes, with its first round in parallel.
std::optional<Core> Core::Find(const Dynamics& dynamics, View<int32_t> choice, Job& job) {
  const auto for_each_successor = [&](size_t state, const auto& visit) {
    if (choice[state] < 0) return;
    for (const int32_t next : dynamics.successors(choice[state])) {
      if (static_cast<size_t>(next) != state) visit(next);
    }
  };
  const int32_t size = dynamics.states();
  const bool scattered = Scattered(dynamics);
  Core core;
  Flags& entered = core.entered_;
  entered.assign(size, 0);
  // Where there is no core, a few of the states often lead to most.
  constexpr size_t kStages = 6;
  int64_t count = 0;
  for (size_t stage = 0; stage < kStages; ++stage) {
    const size_t first = size * stage / kStages;
    job.For(size * (stage + 1) / kStages - first, PolicyGrain(dynamics),
            [&](size_t begin, size_t end) {
              for (size_t state = first + begin; state < first + end; ++state) {
                if (scattered) FetchAhead(dynamics, choice, state);
                for_each_successor(state, [&](int32_t next) {
                  const std::atomic_ref flag(entered[next]);
                  if (flag.load(std::memory_order_relaxed) == 0)
                    flag.store(1, std::memory_order_relaxed);
                });
              }
            });
    count = std::accumulate(entered.begin(), entered.end(), 0);
    if (static_cast<double>(count) > Tuning::kLargestCore * size) return std::nullopt;
  }

  Array<int32_t> entries(size);  // How many lead to each entered state, of those not yet removed.
  core.states_.reserve(count);
  for (int32_t state = 0; state < size; ++state) {
    if (entered[state]) entries[core.states_.emplace_back(state)] = 0;
  }
  for (const int32_t state : core.states_) {
    job.PollAt(state);
    for_each_successor(state, [&](int32_t next) { ++entries[next]; });
  }
  std::ranges::copy_if(core.states_, std::back_inserter(core.tail_),
                       [&](int32_t s) { return entries[s] == 0; });
  for (size_t i = 0; i < core.tail_.size(); ++i) {
    job.PollAt(i);
    for_each_successor(core.tail_[i], [&](int32_t next) {
      if (--entries[next] == 0) core.tail_.push_back(next);
    });
  }
  std::erase_if(core.states_, [&](int32_t state) { return entries[state] == 0; });
  return core;
}

SparseRows Core::Rows(const Dynamics& dynamics, View<int32_t> choice, Job& job) const {
  if (states_.empty()) return {};
  Array<int32_t> rank(entered_.size());
  for (size_t i = 0; i < states_.size(); ++i) rank[states_[i]] = static_cast<int32_t>(i);
  return bellman::PolicyRows(dynamics, {choice}, states_, rank, job);
}

void Core::Complete(const bellman::Problem& problem, double gamma, View<int32_t> choice,
                    Array<double>& v, Job& job) const {
  const Dynamics& dynamics = problem.dynamics;
  const auto solve = [&](size_t state) {
    const int32_t pair = choice[state];
    v[state] =
        pair < 0
            ? 0
            : bellman::Onward(dynamics, state, pair, v.data()).Value(problem.reward[pair], gamma);
  };
  for (size_t i = tail_.size(); i-- > 0; job.PollAt(i)) solve(tail_[i]);
  const bool scattered = Scattered(dynamics);
  job.For(v.size(), PolicyGrain(dynamics), [&](size_t begin, size_t end) {
    for (size_t state = begin; state < end; ++state) {
      if (scattered) FetchAhead(dynamics, choice, state);
      if (!entered_[state]) solve(state);
    }
  });
}

}  // namespace markval::engine
