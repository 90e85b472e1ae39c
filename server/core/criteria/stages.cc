#include "server/core/criteria/stages.h"

#include <algorithm>
#include <memory>

#include "server/core/base/memory.h"
#include "server/core/bellman/finite_operator.h"
#include "server/core/bellman/robust_operator.h"
#include "server/core/bellman/soft_operator.h"
#include "server/core/criteria/horizon.h"
#include "server/core/criteria/robust.h"
#include "server/core/criteria/target.h"

namespace markval::criteria {
namespace {

Stage StageOf(const Model& model, const Query& query, int32_t stage) {
  return query.stages.empty() ? Stage{&model, query.payoff(model)} : query.stages[stage];
}

bool HasStagedPlan(const Query& query) { return query.plan != nullptr && query.plan->stages() > 0; }

class Stages {
 public:
  Stages(const Model& model, const Query& query, View<double> weights, double sign,
         engine::Monitor& monitor)
      : model_(model), query_(query), weights_(weights), sign_(sign), monitor_(monitor) {}

  Solution Solve() && {
    const Horizon asked = reach_ != nullptr
                              ? Horizon{.horizon = *reach_->horizon, .stages = reach_->stages}
                              : std::get<Horizon>(query_.criterion);
    last_.assign(model_.dynamics.states(), 0);
    for (size_t s = 0; s < last_.size(); ++s) {
      if (reach_ != nullptr && reach_->target[s]) last_[s] = sign_;
      if (!asked.terminal_values.empty()) last_[s] = 0 + sign_ * asked.terminal_values[s];
    }
    const size_t runs = asked.stages ? static_cast<size_t>(asked.horizon) : 1;
    if (query_.temperature > 0) {
      ReserveOrThrow(24.0 * static_cast<double>(runs * model_.action.size()));
      chances_.assign(runs * model_.action.size(), 0);
    }
    Array<double> next = last_;
    Solution solution = Induce({std::bind_front(&Stages::OperatorAt, this),
                                std::bind_front(&Stages::After, this), !query_.evaluates()},
                               {asked.horizon, asked.gamma, asked.stages}, next, monitor_);
    solution.chances = std::move(chances_);
    if (asked.q) solution.q = bellman::PairValues(problem(), asked.gamma, next, monitor_.job());
    if (query_.uncertainty && query_.uncertainty->adversary) {
      auto& robust = static_cast<bellman::RobustOperator&>(*bellman_);
      const Array<double> chances = robust.Respond(asked.gamma, next);
      solution.adversary = bellman::Sets(*stage_.model, stage_.payoff, sign_, *query_.uncertainty)
                               .Transitions(model_, chances, robust.anywhere(), sign_);
    }
    for (size_t i = 0; reach_ != nullptr && i < solution.values.size(); ++i)
      solution.values[i] = sign_ * std::clamp(sign_ * solution.values[i], 0.0, 1.0);
    return solution;
  }

 private:
  bellman::Problem problem() const { return {stage_.model->dynamics, reward_, weights_}; }

  bellman::Operator& OperatorAt(int32_t at) {
    if (bellman_ && query_.stages.empty() && !HasStagedPlan(query_)) return *bellman_;
    Job& job = monitor_.job();
    if (!bellman_ || !query_.stages.empty()) {
      stage_ = StageOf(model_, query_, at);
      reward_.resize(model_.action.size());
      for (size_t k = 0; k < reward_.size(); ++k) reward_[k] = 0 + sign_ * stage_.payoff.of_pair[k];
      if (reach_ != nullptr) reward_ = EndingHits(*stage_.model, reach_->target, sign_, job);
      if (query_.uncertainty) sets_ = SetsFor(stage_, query_, sign_);
    }
    if (HasStagedPlan(query_)) weights_ = own_weights_ = query_.plan->Weights(at);
    if (sets_) {
      bellman_ = std::make_unique<bellman::RobustOperator>(problem(), *sets_,
                                                           query_.uncertainty->optimistic, job);
    } else if (query_.temperature > 0) {
      bellman_ = std::make_unique<bellman::SoftOperator>(problem(), query_.temperature, job);
    } else {
      bellman_ = std::make_unique<bellman::FiniteOperator>(problem(), job);
    }
    return *bellman_;
  }

  void After(int32_t at, std::span<double> values) {
    for (size_t s = 0; reach_ != nullptr && s < values.size(); ++s) {
      if (reach_->target[s] || (!reach_->avoided.empty() && reach_->avoided[s]))
        values[s] = last_[s];
    }
    if (chances_.empty()) return;
    const Array<double>& own = static_cast<bellman::SoftOperator&>(*bellman_).chances();
    std::ranges::copy(own, &chances_[chances_.size() > own.size() ? at * own.size() : 0]);
  }

  const Model& model_;
  const Query& query_;
  const Reach* const reach_ = std::get_if<Reach>(&query_.criterion);
  View<double> weights_;
  const double sign_;
  engine::Monitor& monitor_;
  Array<double> last_;
  Array<double> chances_;

  // Of the stage at hand.
  Stage stage_{};
  Array<double> reward_;
  Array<double> own_weights_;
  std::optional<bellman::Sets> sets_;
  std::unique_ptr<bellman::Operator> bellman_;
};

}  // namespace

bool NeedsStages(const Query& query) {
  return StepsOf(query.criterion) > 0 && (!query.stages.empty() || HasStagedPlan(query) ||
                                          query.temperature > 0 || query.uncertainty);
}

Solution SolveStages(const Model& model, const Query& query, View<double> weights, double sign,
                     engine::Monitor& monitor) {
  return Stages(model, query, weights, sign, monitor).Solve();
}

void AddTrace(const Model& model, const Query& query, const Plan& plan, Solution& solution,
              engine::Monitor& monitor) {
  const int32_t steps = StepsOf(query.criterion);
  const size_t states = model.dynamics.states();
  const Reach* const reach = std::get_if<Reach>(&query.criterion);
  Array<double>& trace = solution.occupancy = StartOrUniform(model);
  trace.resize((steps + size_t{1}) * states, 0);
  double error = 0;
  for (int32_t stage = 0; stage < steps; ++stage) {
    monitor.job().Poll();
    const Dynamics& dynamics = StageOf(model, query, stage).model->dynamics;
    const double* const now = &trace[stage * states];
    double* const next = &trace[(stage + 1) * states];
    const View<int32_t> pairs = plan.pairs(stage);
    for (size_t state = 0, i = 0; state < states; ++state) {
      const bool stays = dynamics.terminal(state) || (reach != nullptr && reach->target[state]);
      if (stays) next[state] += now[state];
      for (; i < pairs.size() && std::cmp_less(pairs[i], dynamics.first_pair[state + 1]); ++i) {
        const double mass = stays ? 0 : now[state] * plan.chances(stage)[i];
        if (mass == 0) continue;
        for (const uint32_t entry : dynamics.rows.entries(dynamics.row(pairs[i])))
          next[dynamics.rows.column[entry] + dynamics.shift(pairs[i])] +=
              mass * dynamics.rows.value[entry];
      }
    }
    // No term is negative, and no state gets more of them than there are pairs.
    error += numeric::RelativeRounding(dynamics.terms + static_cast<double>(pairs.size()));
  }
  solution.occupancy_error = error;
}

}  // namespace markval::criteria
