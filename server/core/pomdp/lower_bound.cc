#include "server/core/pomdp/lower_bound.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace markval::pomdp {

void LowerBound::Stage::Use(int32_t plan, View<double> values) {
  table.Add(values);
  plans.push_back(plan);
}

LowerBound::LowerBound(const Problem& problem)
    : problem_(problem),
      observations_(problem.pomdp.sensor->observations.size()),
      stages_(problem.stages(), {VectorTable(problem.states)}) {
  std::vector<Plan> blind;
  for (int32_t stage = problem.stages(); stage-- > 0;) {
    for (int32_t action = 0; action < problem.actions; ++action) {
      Plan plan{action, {problem.start, stage}, {}, std::vector<double>(problem.states, 0)};
      const auto same =
          problem.horizon == 0 ? action : static_cast<int32_t>(plans_.size()) - problem.actions;
      if (!problem.Last(stage)) plan.next.assign(observations_, same);
      if (problem.horizon == 0) {
        blind.push_back(std::move(plan));
        continue;
      }
      BackUp(plan, [&](int32_t next) { return plans_[next].values.data(); }, plan.values);
      Add(std::move(plan));
    }
  }
  const auto [least, most] = std::ranges::minmax(problem.pomdp.reward);
  if (!blind.empty()) AddLoop(std::move(blind), 1e-3 * (most - least), 2000);
}

size_t LowerBound::size() const {
  size_t count = 0;
  for (const Stage& stage : stages_) count += stage.plans.size();
  return count;
}

VectorTable::Best LowerBound::Greatest(const Belief& belief, int32_t stage) const {
  const VectorTable::Best best = stages_[stage].table.Greatest(belief);
  return {stages_[stage].plans[best.index], best.value};
}

double LowerBound::Choose(Plan& plan) const {
  const auto& [belief, stage] = plan.witness;
  const double reward = problem_.Reward(belief, plan.action);
  plan.next.clear();
  if (problem_.Last(stage)) return reward;
  const Stage& next = stages_[problem_.Next(stage)];
  plan.next.assign(next.usual.begin() + int64_t{plan.action} * observations_,
                   next.usual.begin() + int64_t{plan.action + 1} * observations_);
  double future = 0;
  size_t work = 0;
  for (const Branch& branch : Branches(problem_.pomdp, belief, plan.action)) {
    const auto [best, value] = Greatest(branch.belief, problem_.Next(stage));
    plan.next[branch.observation] = best;
    future += branch.chance * value;
    work += (branch.belief.size() + 2) * (next.plans.size() / 4 + 16);
  }
  work_ += work;
  return reward + problem_.gamma * future;
}

template <typename ValuesOf>
void LowerBound::BackUp(const Plan& plan, const ValuesOf& values_of,
                        std::vector<double>& values) const {
  thread_local std::vector<double> futures;
  thread_local std::vector<const double*> vectors;
  const Model& pomdp = problem_.pomdp;
  const size_t states = problem_.states;
  const size_t actions = problem_.actions;
  futures.assign(states, 0);
  vectors.resize(plan.next.size());
  std::ranges::transform(plan.next, vectors.begin(), values_of);
  double* const future = futures.data();
  const double* const* const next = vectors.data();
  const SparseRows& seen = pomdp.sensor->rows;
  for (size_t y = 0; y < states && !plan.next.empty(); ++y) {
    double sum = 0;
    for (const uint32_t e : seen.entries(y * actions + plan.action))
      sum += seen.value[e] * next[seen.column[e]][y];
    future[y] = sum;
  }
  values.resize(states);
  const SparseRows& rows = pomdp.dynamics.rows;
  uint32_t last = UINT32_MAX;
  double sum = 0;
  for (size_t s = 0; s < states; ++s) {
    const size_t pair = s * actions + plan.action;
    if (const uint32_t row = pomdp.dynamics.row(pair); std::exchange(last, row) != row) {
      sum = 0;
      for (const uint32_t e : rows.entries(row)) sum += rows.value[e] * future[rows.column[e]];
    }
    values[s] = problem_.sign * pomdp.reward[pair] + problem_.gamma * sum;
  }
  work_ += 4 * states + (seen.column.size() + rows.column.size()) / actions;
}

void LowerBound::Add(Plan plan) {
  stages_[plan.witness.stage].Use(static_cast<int32_t>(plans_.size()), plan.values);
  plans_.push_back(std::move(plan));
}

void LowerBound::ChooseUsual() {
  const Belief any = Belief::Of(std::vector<double>(problem_.states, 1));
  for (Stage& stage : stages_)
    stage.usual.assign(int64_t{problem_.actions} * observations_, stage.plans[0]);
  problem_.monitor.job().pool().For(problem_.actions, [&](size_t action) {
    for (const Branch& branch : Branches(problem_.pomdp, any, static_cast<int32_t>(action))) {
      for (int32_t stage = 0; stage < problem_.stages(); ++stage) {
        stages_[stage].usual[action * observations_ + branch.observation] =
            Greatest(branch.belief, stage).index;
      }
    }
  });
}

void LowerBound::Improve(View<Point> points, double gap) {
  const double least_gain = 0.02 * problem_.rate() * gap;
  const size_t actions = problem_.actions;
  Job& job = problem_.monitor.job();
  const double work_before = work();
  const double before = Value(problem_.start, 0);
  ChooseUsual();
  // Points that are backed up together cannot build on each other.
  const size_t together = std::min<size_t>(1 + points.size() / 256, 8);
  const size_t grain = problem_.states * size() > 2048 ? 1 : together * actions;
  std::vector<Plan> plans(together * actions);
  std::vector<double> values(plans.size());
  for (size_t first = 0; first < points.size() && !problem_.monitor.OutOfTime();
       first += together) {
    const size_t count = std::min(together, points.size() - first) * actions;
    job.For(count, grain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        plans[i].action = static_cast<int32_t>(i % actions);
        plans[i].witness = points[first + i / actions];
        values[i] = Choose(plans[i]);
      }
    });
    for (auto row = values.begin(); row < values.begin() + count; row += actions) {
      const auto best = std::max_element(row, row + actions);
      Plan& plan = plans[best - values.begin()];
      if (*best <= Value(plan.witness.belief, plan.witness.stage) + least_gain) continue;
      BackUp(plan, [&](int32_t next) { return plans_[next].values.data(); }, plan.values);
      Add(std::exchange(plan, {}));
    }
  }
  Prune();
  // Loops may cost a third of the work, or any amount while they gain more for it.
  const double backed = Value(problem_.start, 0);
  const double spent = work() - work_before;
  loop_credit_ += spent / 2;
  if (problem_.horizon > 0 || loop_credit_ < 0 || problem_.monitor.OutOfTime()) return;
  TryLoop(gap);
  const double looped = work() - work_before - spent;
  loop_credit_ =
      (Value(problem_.start, 0) - backed) * spent > (backed - before) * looped ? 0 : -looped;
}

// Backups alone would carry a gain round a cycle one step at a time.
void LowerBound::TryLoop(double gap) {
  ChooseUsual();
  const std::vector<int32_t>& used = stages_[0].plans;
  std::vector<int32_t> place(plans_.size());
  for (int32_t i = 0; i < std::ssize(used); ++i) place[used[i]] = i;
  std::vector<Plan> loop(used.size());
  problem_.monitor.job().For(used.size(), 4, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      Choose(loop[i] = plans_[used[i]]);
      for (int32_t& next : loop[i].next) next = place[next];
    }
  });
  AddLoop(std::move(loop), 0.02 * gap, 200);
  Prune();
}

void LowerBound::AddLoop(std::vector<Plan> loop, double slack, int sweeps) {
  const double reach = problem_.gamma / (1 - problem_.gamma);
  std::vector<std::vector<double>> backed(loop.size());
  std::vector<std::pair<double, double>> changes(loop.size());
  double least = 0;
  double most = 0;
  do {
    problem_.monitor.job().For(
        loop.size(), 4096 / problem_.states + 1, [&](size_t begin, size_t end) {
          for (size_t i = begin; i < end; ++i) {
            BackUp(loop[i], [&](int32_t next) { return loop[next].values.data(); }, backed[i]);
            double low = HUGE_VAL;
            double high = -HUGE_VAL;
            for (int32_t s = 0; s < problem_.states; ++s) {
              low = std::min(low, backed[i][s] - loop[i].values[s]);
              high = std::max(high, backed[i][s] - loop[i].values[s]);
            }
            changes[i] = {low, high};
          }
        });
    least = HUGE_VAL;
    most = -HUGE_VAL;
    for (size_t i = 0; i < loop.size(); ++i) {
      loop[i].values.swap(backed[i]);
      least = std::min(least, changes[i].first);
      most = std::max(most, changes[i].second);
    }
  } while ((most - least) * reach > slack && --sweeps > 0 && !problem_.monitor.OutOfTime());
  // This shift makes each vector at most its backup (MacQueen 1966).
  const auto first = static_cast<int32_t>(plans_.size());
  for (Plan& plan : loop) {
    for (double& value : plan.values) value += least * reach;
    for (int32_t& next : plan.next) next += first;
    Add(std::move(plan));
  }
}

std::vector<bool> LowerBound::Reached(std::vector<int32_t> from) const {
  std::vector<bool> reached(plans_.size());
  for (const int32_t plan : from) reached[plan] = true;
  for (size_t i = 0; i < from.size(); ++i) {
    for (const int32_t next : plans_[from[i]].next) {
      if (!reached[next]) from.push_back(next);
      reached[next] = true;
    }
  }
  return reached;
}

void LowerBound::Prune() {
  std::vector<int32_t> used;
  for (const Stage& stage : stages_)
    used.insert(used.end(), stage.plans.begin(), stage.plans.end());
  problem_.monitor.job().For(used.size(), 32, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const auto& [belief, stage] = plans_[used[i]].witness;
      work_ += belief.size() * stages_[stage].plans.size() / 4;
      used[i] = Greatest(belief, stage).index;
    }
  });
  used.push_back(Greatest(problem_.start, 0).index);
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());

  const std::vector<bool> reached = Reached(used);
  std::vector<int32_t> number(plans_.size());
  std::vector<Plan> kept;
  for (size_t i = 0; i < plans_.size(); ++i) {
    number[i] = static_cast<int32_t>(kept.size());
    if (reached[i]) kept.push_back(std::move(plans_[i]));
  }
  plans_ = std::move(kept);
  for (Plan& plan : plans_) {
    for (int32_t& next : plan.next) next = number[next];
  }
  for (Stage& stage : stages_) {
    stage.table.Clear();
    stage.plans.clear();
  }
  for (const int32_t old : used)
    stages_[plans_[number[old]].witness.stage].Use(number[old], plans_[number[old]].values);
}

Vectors LowerBound::Export(bool all) const {
  const std::vector<bool> reached =
      Reached(all ? stages_[0].plans : std::vector{Greatest(problem_.start, 0).index});
  std::vector<const Plan*> plans;
  for (size_t i = 0; i < plans_.size(); ++i) {
    if (reached[i]) plans.push_back(&plans_[i]);
  }
  std::ranges::stable_sort(plans, {}, [](const Plan* plan) { return plan->witness.stage; });
  Vectors vectors{problem_.states};
  for (const Plan* plan : plans) {
    Append(vectors.values, plan->values);
    vectors.action.push_back(plan->action);
    if (problem_.horizon > 0) vectors.stage.push_back(plan->witness.stage);
  }
  return vectors;
}

}  // namespace markval::pomdp
