#include "server/core/engine/in_order.h"

#include <algorithm>
#include <cmath>

#include "server/core/bellman/derived.h"
#include "server/core/bellman/finite_operator.h"
#include "server/core/engine/engine.h"
#include "server/core/engine/small.h"
#include "server/core/engine/tuning.h"

namespace markval::engine {
namespace {

constexpr double kWorkToBackUp = 2;  // For each transition, on one thread.
constexpr double kWorkToSearch = 8;

// A state that is not yet solved has the value NaN, which shows in any backup that needs it.
class Pass {
 public:
  Pass(const bellman::Problem& problem, double gamma, double goal, Monitor& monitor)
      : problem_(problem),
        dynamics_(problem.dynamics),
        gamma_(gamma),
        goal_(goal),
        monitor_(monitor),
        v_(dynamics_.states(), NAN) {}

  std::optional<Array<double>> Solve(size_t largest) && {
    bool solved = false;
    monitor_.Interruptibly([&] {
      const Flags done = FollowNumbering();
      const auto visit = [&](View<int32_t> states) {
        SolveComponent(states);
        return states.size() == 1 || !monitor_.OutOfTime();
      };
      solved = done.empty() ||
               (!dynamics_.shifted() &&
                bellman::ForEachComponent(dynamics_, {{}, done, largest}, monitor_.job(), visit));
    });
    monitor_.Spend(Method::kComponents,
                   work_ * static_cast<double>(dynamics_.transitions) / dynamics_.states());
    return solved ? std::optional(std::move(v_)) : std::nullopt;
  }

 private:
  // Most acyclic models are numbered by time, and need no search. This solves states by their
  // numbers for as long as it can, and returns which it solved, or nothing if that was all.
  Flags FollowNumbering() {
    const int32_t size = dynamics_.states();
    const bool upward = bellman::LeadsUpward(dynamics_);
    if (dynamics_.SharesRows()) row_values_.assign(dynamics_.rows.size(), NAN);
    for (int32_t i = 0; i < size; ++i) {
      monitor_.job().PollAt(i);
      const int32_t state = upward ? size - 1 - i : i;
      if (BackUp(state)) continue;
      Flags done(size, 0);
      std::fill_n(upward ? done.end() - i : done.begin(), i, 1);
      return done;
    }
    return {};
  }

  // Returns whether the state needed only solved ones, or itself.
  bool BackUp(int32_t state) {
    work_ += kWorkToBackUp;
    const SparseRows& rows = dynamics_.rows;
    const uint32_t first = dynamics_.first_pair[state];
    futures_.resize(dynamics_.pairs(state).size());
    if (dynamics_.shifted()) {
      numeric::MultiplyShiftedRows(
          rows.begin.data(), dynamics_.row_of_pair.data() + first, dynamics_.shifts.data() + first,
          futures_.size(), rows.column.data(), rows.value.data(), v_.data(), futures_.data());
    } else if (row_values_.empty()) {
      const bool own_rows = dynamics_.row_of_pair.empty();
      numeric::MultiplyRows(rows.begin.data() + (own_rows ? first : 0),
                            own_rows ? nullptr : dynamics_.row_of_pair.data() + first,
                            futures_.size(), rows.column.data(), rows.value.data(), v_.data(),
                            futures_.data());
    }
    double best = futures_.empty() ? 0 : -HUGE_VAL;
    double sum = 0;
    for (const uint32_t pair : dynamics_.pairs(state)) {
      double& future =
          row_values_.empty() ? futures_[pair - first] : row_values_[dynamics_.row(pair)];
      if (!row_values_.empty() && std::isnan(future))
        future = rows.Times(dynamics_.row(pair), v_.data());
      const double value = problem_.reward[pair] + gamma_ * future;
      best = std::max(best, value);
      sum += problem_.control() ? value : problem_.weights[pair] * value;
    }
    v_[state] = std::isnan(sum)      ? bellman::SolveState(problem_, gamma_, state, v_.data())
                : problem_.control() ? best
                                     : sum;
    return !std::isnan(v_[state]);
  }

  void SolveComponent(View<int32_t> found) {
    work_ += kWorkToSearch * static_cast<double>(found.size());
    if (found.size() == 1) {
      BackUp(found[0]);
      return;
    }
    Array<int32_t> states(found.begin(), found.end());
    std::ranges::sort(states);
    rank_.resize(v_.size(), -1);
    for (size_t i = 0; i < states.size(); ++i) rank_[states[i]] = static_cast<int32_t>(i);
    const bellman::Derived part = bellman::Restrict(
        problem_, states, rank_, {.outside = v_, .gamma = gamma_}, monitor_.job());
    Array<double> values;
    if (states.size() <= Tuning::kSmall) {
      values = SolveSmall(part.problem(), gamma_, monitor_);
    } else {
      bellman::FiniteOperator bellman(part.problem(), monitor_.job());
      const auto target = [&](const bellman::Residual& /*residual*/) { return goal_; };
      Engine::Result result =
          Engine(monitor_, {.connected = true}).Run(bellman, gamma_, {}, target);
      values = std::move(result.backed_up);
      const double shift = bellman.leaks() ? 0 : gamma_ / (1 - gamma_) * result.residual.middle();
      for (double& value : values) value += shift;
    }
    for (size_t i = 0; i < states.size(); ++i) {
      v_[states[i]] = values[i];
      rank_[states[i]] = -1;
    }
  }

  const bellman::Problem& problem_;
  const Dynamics& dynamics_;
  const double gamma_;
  const double goal_;
  Monitor& monitor_;
  Array<double> v_;
  Array<double> futures_;     // Of one state's pairs.
  Array<double> row_values_;  // Each shared row times v, or NaN until that is known.
  Array<int32_t> rank_;
  double work_ = 0;  // In the transitions of an average state.
};

}  // namespace

std::optional<Array<double>> SolveInOrder(const bellman::Problem& problem, double gamma,
                                          size_t largest, double goal, Monitor& monitor) {
  return Pass(problem, gamma, goal, monitor).Solve(largest);
}

}  // namespace markval::engine
