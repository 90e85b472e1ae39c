#include "server/core/engine/core_states.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

namespace markval::engine {
namespace {

// Calls `visit(state, rows, row)` in parallel, with the policy's row of each state from `first` to
// `last` that is not terminal.
template <typename Visit>
void ForEachRow(const Core::Policy& policy, size_t first, size_t last, Job& job,
                const Visit& visit) {
  const Dynamics& dynamics = policy.problem.dynamics;
  const int32_t* const choice = policy.choice.data();
  const size_t width = 1 + dynamics.transitions / dynamics.pair_count();
  job.For(last - first, numeric::Grain(1, width), [&](size_t begin, size_t end) {
    for (size_t state = first + begin; state < first + end; ++state) {
      if (choice[state] < 0) continue;
      policy.matrix != nullptr ? visit(state, *policy.matrix, state)
                               : visit(state, dynamics.rows, dynamics.row(choice[state]));
    }
  });
}

}  // namespace

bool Core::WantsMatrix(const Dynamics& dynamics) {
  constexpr size_t kEntriesToAState = 8;  // With fewer, the rows are read nearly in order.
  return !dynamics.SharesRows() && dynamics.transitions > kEntriesToAState * dynamics.states();
}

std::optional<Core> Core::Find(const Policy& policy, double largest, Job& job) {
  const View<int32_t> choice = policy.choice;
  const size_t size = choice.size();
  Core core;
  core.is_entered_.assign(size, 0);
  uint8_t* const entered = core.is_entered_.data();
  const auto mark = [entered](size_t state, const SparseRows& rows, size_t row) {
    for (const int32_t next : rows.columns(row)) {
      const std::atomic_ref flag(entered[next]);
      if (flag.load(std::memory_order_relaxed) == 0 && static_cast<size_t>(next) != state)
        flag.store(1, std::memory_order_relaxed);
    }
  };
  // Where there is no core, a few of the states often lead to most.
  for (size_t done = 0, sixths = 1; done < size; sixths += 5) {
    ForEachRow(policy, done, size * sixths / 6, job, mark);
    done = size * sixths / 6;
    if (std::accumulate(entered, entered + size, 0) > largest * static_cast<double>(size))
      return std::nullopt;
  }

  Array<int32_t> place(size);
  for (const uint8_t* at = entered;
       (at = static_cast<const uint8_t*>(std::memchr(at, 1, entered + size - at))); ++at) {
    place[at - entered] = static_cast<int32_t>(core.entered_.size());
    core.entered_.push_back(static_cast<int32_t>(at - entered));
  }
  if (!core.entered_.empty())
    core.rows_ = bellman::PolicyRows(policy.problem.dynamics, {choice}, core.entered_, place, job);
  core.Peel(job);
  return core;
}

// Kahn's topological sort, as far as it goes.
void Core::Peel(Job& job) {
  Array<int32_t> entries(entered_.size(), 0);  // How many lead to each, of those not yet removed.
  for (int32_t place = 0; place < rows_.size(); ++place) {
    job.PollAt(place);
    for (const int32_t next : rows_.columns(place)) entries[next] += next != place ? 1 : 0;
  }
  const auto all = std::views::iota(0, rows_.size());
  std::ranges::copy_if(all, std::back_inserter(tail_),
                       [&](int32_t place) { return entries[place] == 0; });
  for (size_t i = 0; i < tail_.size(); ++i) {
    job.PollAt(i);
    for (const int32_t next : rows_.columns(tail_[i])) {
      if (next != tail_[i] && --entries[next] == 0) tail_.push_back(next);
    }
  }
  std::ranges::copy_if(all, std::back_inserter(places_),
                       [&](int32_t place) { return entries[place] > 0; });
  for (const int32_t place : places_) states_.push_back(entered_[place]);
}

SparseRows Core::Rows() const {
  if (tail_.empty()) return rows_;
  Array<int32_t> rank(entered_.size());
  for (size_t i = 0; i < places_.size(); ++i) rank[places_[i]] = static_cast<int32_t>(i);
  SparseRows rows;
  for (const int32_t place : places_) {
    Append(rows.column, rows_.columns(place));
    Append(rows.value, rows_.values(place));
    rows.EndRow();
  }
  for (int32_t& column : rows.column) column = rank[column];
  return rows;
}

void Core::Complete(const Policy& policy, double gamma, Array<double>& v, Job& job) const {
  const View<int32_t> choice = policy.choice;
  const auto reward = [&](size_t state) {
    return choice[state] < 0 ? 0 : policy.problem.reward[choice[state]];
  };
  if (!tail_.empty()) {
    // Each place of the tail holds its reward until it is solved.
    Array<double> own(entered_.size());
    numeric::ForEach(own.size(), job, [&](size_t place) { own[place] = reward(entered_[place]); });
    for (const int32_t place : places_) own[place] = v[entered_[place]];
    for (size_t i = tail_.size(); i-- > 0; job.PollAt(i)) {
      const int32_t place = tail_[i];
      own[place] = bellman::Onward(rows_, place, place, own.data()).Value(own[place], gamma);
    }
    numeric::ForEach(own.size(), job, [&](size_t place) { v[entered_[place]] = own[place]; });
  }
  ForEachRow(policy, 0, v.size(), job, [&](size_t state, const SparseRows& rows, size_t row) {
    if (is_entered_[state]) return;
    v[state] = bellman::Onward(rows, row, static_cast<int64_t>(state), v.data())
                   .Value(reward(state), gamma);
  });
}

}  // namespace markval::engine
