#include "server/core/engine/sweeps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace markval::engine {
namespace {

constexpr size_t kBlock = 16;  // States that are skipped or revisited together.

// The model, renumbered and discounted, with each self-loop followed to its end. All of a state's
// rows are padded to one width, so that the loop over them is predictable.
class Sweeper {
 public:
  Sweeper(const bellman::Problem& problem, double gamma, const Order& order, Job& job);

  struct Result {
    double change = 0;   // In total.
    size_t entries = 0;  // That were read.
    size_t settled = 0;  // Blocks whose change has fallen far below its peak.
  };
  Result Sweep(double threshold, double* v);

 private:
  struct State {
    size_t first_entry;
    uint32_t first_pair;
    uint32_t width;  // 0 where the rows differ too much to pad; each then has its own.
  };

  void Copy(const bellman::Problem& problem, double gamma, const Order& order, size_t i);
  void FindInputs();
  double Backup(size_t i, const double* v) const;
  template <uint32_t kWidth>
  double Best(const State& state, uint32_t last_pair, const double* v) const;

  Job& job_;
  size_t size_;
  Array<State> states_;
  Array<double> reward_;
  Array<uint32_t> width_;  // Of each pair of a state that is not padded.
  Array<int32_t> column_;
  Array<double> value_;

  std::vector<numeric::Lists> inputs_;  // For each run of blocks, the blocks that each one reads.
  std::vector<int64_t> changed_;        // When each block last changed.
  std::vector<int64_t> visited_;
  std::vector<double> peak_;  // Of its change in a sweep.
  int64_t clock_ = 0;
};

constexpr size_t kRun = 256;

Sweeper::Sweeper(const bellman::Problem& problem, double gamma, const Order& order, Job& job)
    : job_(job), size_(order.states.size()), states_(size_ + 1) {
  const Dynamics& dynamics = problem.dynamics;
  const size_t grain = numeric::Grain(size_, dynamics.transitions);
  job.For(size_, grain, [&](size_t begin, size_t end) {
    for (size_t state = begin; state < end; ++state) {
      size_t widest = 0;
      size_t entries = 0;
      for (const uint32_t pair : dynamics.pairs(state)) {
        widest = std::max(widest, dynamics.successors(pair).size());
        entries += dynamics.successors(pair).size();
      }
      const auto pairs = static_cast<uint32_t>(dynamics.pairs(state).size());
      const bool pad = widest <= 4;
      states_[order.rank[state]] = {pad ? widest * pairs : entries, pairs,
                                    pad ? static_cast<uint32_t>(widest) : 0};
    }
  });
  State total{};
  states_[size_] = total;
  for (State& state : states_) {
    total.first_entry += std::exchange(state.first_entry, total.first_entry);
    total.first_pair += std::exchange(state.first_pair, total.first_pair);
  }
  reward_.resize(total.first_pair);
  const auto ragged = [](const State& state) { return state.width == 0; };
  if (std::any_of(states_.begin(), states_.end() - 1, ragged)) width_.resize(total.first_pair);
  column_.resize(total.first_entry);
  value_.resize(total.first_entry);
  job.For(size_, grain, [&](size_t begin, size_t end) {
    for (size_t state = begin; state < end; ++state) Copy(problem, gamma, order, order.rank[state]);
  });
  FindInputs();
}

void Sweeper::Copy(const bellman::Problem& problem, double gamma, const Order& order, size_t i) {
  const Dynamics& dynamics = problem.dynamics;
  const int32_t state = order.states[i];
  size_t to = states_[i].first_entry;
  uint32_t k = states_[i].first_pair;
  for (const uint32_t pair : dynamics.pairs(state)) {
    const View<int32_t> next = dynamics.successors(pair);
    const double* chance = dynamics.chances(pair).data();
    double stay = 0;
    for (size_t j = 0; j < next.size(); ++j) stay += next[j] == state ? chance[j] : 0;
    const double scale = 1 / (1 - gamma * std::min(stay, 1.0));
    reward_[k] = scale * problem.reward[pair];
    const uint32_t width = std::max<uint32_t>(states_[i].width, next.size());
    if (states_[i].width == 0) width_[k] = width;
    for (size_t j = 0; j < width; ++j, ++to) {
      const bool real = j < next.size();
      column_[to] = real ? order.rank[next[j]] : static_cast<int32_t>(i);
      value_[to] = real && next[j] != state ? scale * gamma * chance[j] : 0;
    }
    ++k;
  }
}

void Sweeper::FindInputs() {
  const size_t blocks = (size_ + kBlock - 1) / kBlock;
  changed_.assign(blocks, 0);
  visited_.assign(blocks, 0);
  peak_.assign(blocks, 0);
  inputs_.resize((blocks + kRun - 1) / kRun);
  job_.For(blocks, kRun, [&](size_t begin, size_t end) {
    thread_local Flags listed;
    listed.resize(std::max(listed.size(), blocks), 0);
    numeric::Lists& lists = inputs_[begin / kRun];
    lists.begin = {0};
    for (size_t block = begin; block < end; ++block) {
      const size_t first = states_[block * kBlock].first_entry;
      const size_t last = states_[std::min(size_, (block + 1) * kBlock)].first_entry;
      size_t count = lists.begin.back();
      lists.items.resize(count + (last - first));
      for (size_t entry = first; entry < last; ++entry) {
        const size_t input = column_[entry] / kBlock;
        lists.items[count] = static_cast<int32_t>(input);
        count += 1 - std::exchange(listed[input], 1);
      }
      lists.begin.push_back(count);
      for (const int32_t input : lists[block - begin]) listed[input] = 0;
    }
  });
}

template <uint32_t kWidth>
double Sweeper::Best(const State& state, uint32_t last_pair, const double* v) const {
  const int32_t* column = column_.data() + state.first_entry;
  const double* value = value_.data() + state.first_entry;
  __builtin_prefetch(value + 256);
  __builtin_prefetch(value + 264);
  __builtin_prefetch(column + 256);
  __builtin_prefetch(reward_.data() + state.first_pair + 96);
  double best = state.first_pair < last_pair ? -HUGE_VAL : 0;
  for (uint32_t k = state.first_pair; k < last_pair; ++k) {
    const uint32_t width = kWidth > 0 ? kWidth : width_[k];
    double sum = reward_[k];
    for (uint32_t j = 0; j < width; ++j) sum += value[j] * v[column[j]];
    best = std::max(best, sum);
    column += width;
    value += width;
  }
  return best;
}

double Sweeper::Backup(size_t i, const double* v) const {
  const uint32_t last_pair = states_[i + 1].first_pair;
  switch (states_[i].width) {
    case 1:
      return Best<1>(states_[i], last_pair, v);
    case 2:
      return Best<2>(states_[i], last_pair, v);
    case 3:
      return Best<3>(states_[i], last_pair, v);
    case 4:
      return Best<4>(states_[i], last_pair, v);
    default:
      return Best<0>(states_[i], last_pair, v);
  }
}

Sweeper::Result Sweeper::Sweep(double threshold, double* v) {
  Result result;
  for (size_t block = 0; block < changed_.size(); ++block) {
    job_.PollAt(block);
    const auto stale = [&](int32_t input) { return changed_[input] >= visited_[block]; };
    if (visited_[block] > 0 && std::ranges::none_of(inputs_[block / kRun][block % kRun], stale)) {
      result.settled += peak_[block] > 0 ? 1 : 0;
      continue;
    }
    visited_[block] = ++clock_;
    result.entries += states_[std::min(size_, (block + 1) * kBlock)].first_entry -
                      states_[block * kBlock].first_entry;
    double change = 0;
    for (size_t i = block * kBlock; i < std::min(size_, (block + 1) * kBlock); ++i) {
      // A change too small to pass on is not made, so such changes cannot pile up unseen.
      const double value = Backup(i, v);
      if (const double step = std::abs(value - v[i]); step > threshold) {
        change += step;
        v[i] = value;
      }
    }
    if (change > 0) changed_[block] = clock_;
    result.change += change;
    result.settled += 100 * change < peak_[block] ? 1 : 0;
    peak_[block] = std::max(peak_[block], change);
  }
  return result;
}

}  // namespace

bool SweepInOrder(const bellman::Problem& problem, double gamma, const Order& order,
                  double threshold, const Patience& patience, Array<double>& v, Monitor& monitor) {
  constexpr double kWorkToCopy = 8;  // For each transition.
  constexpr double kWorkToSweep = 3;
  Sweeper sweeper(problem, gamma, order, monitor.job());
  monitor.Spend(Method::kSweeps, kWorkToCopy * static_cast<double>(problem.dynamics.transitions),
                0);
  Array<double> ordered(v.size());
  for (size_t i = 0; i < v.size(); ++i) ordered[i] = v[order.states[i]];
  const auto sweep = [&] {
    const Sweeper::Result result = sweeper.Sweep(threshold, ordered.data());
    monitor.Spend(Method::kSweeps, kWorkToSweep * static_cast<double>(result.entries));
    return result;
  };

  // Progress is a wave of change that is still growing, one that is dying fast, or more ground that
  // it has left settled. A diffusion shows none of them.
  constexpr double kGrowing = 1.1;
  constexpr double kMoreGround = 0.05;  // Of all.
  constexpr int kLayersToASweep = 50;   // A wave takes longer to cross a deeper model.
  const auto more_ground =
      static_cast<size_t>(kMoreGround * static_cast<double>(v.size()) / kBlock);
  const int most_idle = std::max(patience.sweeps, order.depth / kLayersToASweep);
  const double end = monitor.work() + patience.work;
  Sweeper::Result now = sweep();
  Sweeper::Result mark = now;
  double peak = now.change;
  // Once the change dies at a steady rate, the work that is left can be forecast.
  constexpr double kSteady = 0.8;
  double halved_at = monitor.work();
  double last_halving = HUGE_VAL;  // Its work.
  const auto too_slow = [&] {
    const double work = monitor.work() - std::exchange(halved_at, monitor.work());
    const double left = std::log2(now.change / threshold / static_cast<double>(v.size()));
    return work > kSteady * std::exchange(last_halving, work) && work * left > patience.forecast;
  };
  monitor.Interruptibly([&] {
    for (int idle = 0; now.change > 0 && idle < most_idle && monitor.work() < end; ++idle) {
      now = sweep();
      if (now.change < mark.change / 2 && too_slow()) return;
      if (now.change > kGrowing * peak || now.change < mark.change / 2 ||
          now.settled > mark.settled + more_ground) {
        mark = {.change = now.change, .settled = std::max(mark.settled, now.settled)};
        peak = std::max(peak, now.change);
        idle = -1;
      }
    }
  });
  for (size_t i = 0; i < v.size(); ++i) v[order.states[i]] = ordered[i];
  return now.change == 0;
}

}  // namespace markval::engine
