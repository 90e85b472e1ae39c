#include "server/core/solve/policy_system.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "server/core/solve/kernels.h"

namespace markval {

PolicySystem::PolicySystem(const Problem& problem, double gamma, Choices choices,
                           const Order* order, Effort effort, Monitor& monitor)
    : problem_(problem),
      gamma_(gamma),
      choices_(choices),
      monitor_(monitor),
      job_(monitor.job()),
      core_size_(problem.dynamics.states()) {
  if (effort != Effort::kNone && core_size_ > Multigrid::kDenseSize) FindCore(effort);
  Array<int32_t> own_rank;
  View<int32_t> rank;
  if (!entered_.empty()) {
    monitor.Used(Method::kCore);
    core_size_ = core_.size();
    if (core_.empty()) return;
    if (order != nullptr) {
      Flags in_core(entered_.size(), 0);
      for (const int32_t state : core_) in_core[state] = 1;
      job_.Poll();
      std::ranges::copy_if(order->states, core_.begin(), [&](int32_t s) { return in_core[s]; });
    }
    own_rank.resize(entered_.size());
    for (size_t i = 0; i < core_.size(); ++i) own_rank[core_[i]] = static_cast<int32_t>(i);
    rank = own_rank;
  } else if (order != nullptr) {
    core_ = order->states;
    rank = order->rank;
  }
  rows_ = PolicyRows(problem.dynamics, choices, core_, rank, job_);
}

template <typename Visit>
void PolicySystem::ForEachSuccessor(int32_t state, const Visit& visit) const {
  choices_.ForEach(problem_.dynamics, state, [&](uint32_t pair, double /*weight*/) {
    for (const int32_t next : problem_.dynamics.successors(pair)) {
      if (next != state) visit(next);
    }
  });
}

// Kahn's topological sort, as far as it goes, with its first round in parallel.
void PolicySystem::FindCore(Effort effort) {
  const int32_t size = problem_.dynamics.states();
  Flags entered(size, 0);
  job_.For(size, Grain(size, problem_.dynamics.transitions), [&](size_t begin, size_t end) {
    for (size_t state = begin; state < end; ++state) {
      ForEachSuccessor(static_cast<int32_t>(state), [&](int32_t next) {
        const std::atomic_ref flag(entered[next]);
        if (flag.load(std::memory_order_relaxed) == 0) flag.store(1, std::memory_order_relaxed);
      });
    }
  });
  const int64_t count = std::ranges::count(entered, 1);
  if (count == size || (effort == Effort::kIfObvious && 10 * count > int64_t{7} * size)) return;

  Array<int32_t> entries(size);  // How many lead to each entered state, of those not yet removed.
  core_.reserve(count);
  for (int32_t state = 0; state < size; ++state) {
    if (entered[state]) entries[core_.emplace_back(state)] = 0;
  }
  for (const int32_t state : core_) {
    job_.PollAt(state);
    ForEachSuccessor(state, [&](int32_t next) { ++entries[next]; });
  }
  std::ranges::copy_if(core_, std::back_inserter(tail_),
                       [&](int32_t s) { return entries[s] == 0; });
  for (size_t i = 0; i < tail_.size(); ++i) {
    job_.PollAt(i);
    ForEachSuccessor(tail_[i], [&](int32_t next) {
      if (--entries[next] == 0) tail_.push_back(next);
    });
  }
  std::erase_if(core_, [&](int32_t state) { return entries[state] == 0; });
  entered_ = std::move(entered);
}

double PolicySystem::Excess(int32_t state, const Array<double>& v, double& pivot) const {
  const Dynamics& dynamics = problem_.dynamics;
  double value = 0;
  double stay = 0;
  choices_.ForEach(dynamics, state, [&](uint32_t pair, double weight) {
    double future = 0;
    for (const uint32_t entry : dynamics.rows.entries(dynamics.row(pair))) {
      const int32_t next = dynamics.rows.column[entry];
      future += dynamics.rows.value[entry] * v[next];
      if (next == state) stay += weight * dynamics.rows.value[entry];
    }
    value += weight * (problem_.reward[pair] + gamma_ * future);
  });
  pivot = 1 - gamma_ * std::min(stay, 1.0);
  return value - v[state];
}

void PolicySystem::Scatter(Array<double> core, Array<double>& v) const {
  if (core_.empty() && entered_.empty()) return v.swap(core);
  for (size_t i = 0; i < core.size(); ++i) v[core_[i]] = core[i];
  const auto solve = [&](int32_t state) {
    double pivot = 1;
    const double excess = Excess(state, v, pivot);
    v[state] += excess / pivot;
  };
  for (size_t i = tail_.size(); i-- > 0; job_.PollAt(i)) solve(tail_[i]);
  job_.For(entered_.size(), Grain(v.size(), problem_.dynamics.transitions),
           [&](size_t begin, size_t end) {
             for (size_t state = begin; state < end; ++state) {
               if (!entered_[state]) solve(static_cast<int32_t>(state));
             }
           });
}

bool PolicySystem::Iterate(double target, size_t free_work, Array<double>& v) {
  monitor_.Used(Method::kIteration);
  const size_t size = core_size();
  Array<double> reward(size);
  Array<double> x(size);
  Array<double> next(size);
  job_.For(size, Grain(size, 0), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const int32_t pair = choices_.pair[State(i)];
      reward[i] = pair < 0 ? 0 : problem_.reward[pair];
      x[i] = v[State(i)];
    }
  });
  Pace pace(work(), free_work);
  double radius = kInfinity;
  do {
    const Residual change =
        job_.Sum(size, Grain(size, rows_.column.size()), [&](size_t begin, size_t end) {
          kernels::MultiplyRows(&rows_.begin[begin], nullptr, end - begin, rows_.column.data(),
                                rows_.value.data(), x.data(), &next[begin]);
          for (size_t i = begin; i < end; ++i) next[i] = reward[i] + gamma_ * next[i];
          const kernels::Change part = kernels::Compare(&x[begin], &next[begin], end - begin);
          return Residual{part.low, part.high};
        });
    x.swap(next);
    radius = change.Radius(problem_.dynamics);
  } while (radius > target && !pace.Slow(radius, target) && !monitor_.OutOfTime());
  Scatter(std::move(x), v);
  return radius <= target;
}

bool PolicySystem::Solve(double target, LinearSolver::Rung& rung, Array<double>& v) {
  const size_t size = core_size();
  Array<double> residual(size);
  job_.For(size, Grain(v.size(), problem_.dynamics.transitions), [&](size_t begin, size_t end) {
    double unused = 0;
    for (size_t i = begin; i < end; ++i) residual[i] = Excess(State(i), v, unused);
  });
  if (!solver_) solver_.emplace(std::move(rows_), gamma_, rung, monitor_);
  LinearSolver::Result correction = solver_->Solve(std::move(residual), target);
  job_.For(size, Grain(size, 0), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) correction.x[i] += v[State(i)];
  });
  Scatter(std::move(correction.x), v);
  return correction.solved;
}

}  // namespace markval
