#include "server/core/engine/order.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace markval::engine {
namespace {

// How much one backup raises a state above `floor`, with its self-loops followed to their end.
double Promise(const bellman::Problem& problem, double gamma, double floor, int32_t state) {
  const Dynamics& dynamics = problem.dynamics;
  double best = dynamics.terminal(state) ? -floor : 0;
  for (const uint32_t pair : dynamics.pairs(state)) {
    const View<int32_t> next = dynamics.successors(pair);
    const bool stays = next.size() == 1 && next[0] == state;
    const double kept = gamma * (1 - dynamics.ending(pair));
    best = std::max(best, (problem.reward[pair] - (1 - kept) * floor) / (stays ? 1 - kept : 1));
  }
  return best;
}

}  // namespace

double PessimisticValue(const bellman::Problem& problem, double gamma) {
  const Dynamics& dynamics = problem.dynamics;
  double worst = dynamics.leaks ? 0 : HUGE_VAL;
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    double best = -HUGE_VAL;
    for (const uint32_t pair : dynamics.pairs(state)) best = std::max(best, problem.reward[pair]);
    if (!dynamics.terminal(state)) worst = std::min(worst, best);
  }
  return worst / (1 - gamma);
}

Order OutwardOrder(const bellman::Problem& problem, double gamma, Monitor& monitor) {
  constexpr double kWorkOfATransition = 20;
  Job& job = monitor.job();
  const Dynamics& dynamics = problem.dynamics;
  const int32_t size = dynamics.states();
  Flags sink(size, 1);  // Whether the state leads to no other.
  Array<double> promise(size);
  const double floor = PessimisticValue(problem, gamma);
  job.For(size, numeric::Grain(size, dynamics.pair_count()), [&](size_t begin, size_t end) {
    for (auto state = static_cast<int32_t>(begin); state < static_cast<int32_t>(end); ++state) {
      promise[state] = Promise(problem, gamma, floor, state);
      sink[state] = std::ranges::all_of(dynamics.pairs(state), [&](uint32_t pair) {
        return std::ranges::all_of(dynamics.successors(pair),
                                   [&](int32_t y) { return y == state; });
      });
    }
  });
  const numeric::Lists before = numeric::GroupBy(size, [&](const auto& add) {
    for (int32_t state = 0; state < size; ++state) {
      for (const uint32_t pair : dynamics.pairs(state)) {
        job.PollAt(pair);
        for (const int32_t next : dynamics.successors(pair)) add(next, state);
      }
    }
  });

  Order order{Array<int32_t>(size), Array<int32_t>(size, -1)};
  int32_t placed = 0;
  int32_t expanded = 0;
  const auto place = [&](int32_t state) {
    if (order.rank[state] < 0) order.states[order.rank[state] = placed++] = state;
  };
  const auto spread = [&] {
    for (int32_t layer_end = expanded, depth = 0; expanded < placed; ++expanded) {
      if (expanded == layer_end) {
        layer_end = placed;
        order.depth = std::max(order.depth, depth++);
      }
      job.PollAt(expanded);
      __builtin_prefetch(before[order.states[std::min(expanded + 8, placed - 1)]].data());
      for (const int32_t state : before[order.states[expanded]]) place(state);
    }
  };
  // Where a large part of the model ties for best, starting from all of it would order nothing.
  const double top = 0.999 * std::ranges::max(promise);
  const bool few = 4 * std::ranges::count_if(promise, [&](double p) { return p >= top; }) <= size;
  for (int32_t state = 0; state < size; ++state) {
    if (sink[state] ? promise[state] > 1e-3 * top : promise[state] >= top && (few || placed == 0)) {
      place(state);
    }
  }
  spread();
  for (int32_t state = 0; state < size; ++state) {
    if (sink[state]) place(state);
  }
  for (int32_t state = size; state-- > 0; place(state)) spread();
  monitor.Spend(Method::kSweeps, kWorkOfATransition * static_cast<double>(dynamics.transitions), 0);
  return order;
}

bool SpreadsFast(const Dynamics& dynamics) {
  constexpr int kSteps = 10;  // On a grid of three dimensions these reach about 1,500 states.
  const size_t many = std::min(std::max(4096, dynamics.states() / 32), dynamics.states() / 2);
  std::vector<int32_t> reached = {dynamics.states() / 3};
  Flags seen(dynamics.states(), 0);
  for (size_t done = 0, step = 0; step < kSteps; ++step) {
    for (const size_t layer_end = reached.size(); done < layer_end; ++done) {
      for (const uint32_t pair : dynamics.pairs(reached[done])) {
        for (const int32_t next : dynamics.successors(pair)) {
          if (!std::exchange(seen[next], 1)) reached.push_back(next);
        }
      }
      if (reached.size() > many) return true;
    }
  }
  return false;
}

}  // namespace markval::engine
