// Constraints, by generating columns (Dantzig and Wolfe 1960). A small linear program finds the
// best mixture of the policies known so far, and a price for each constraint. The plain solver then
// finds the best policy when each constraint's reward is charged at its price. Its value, plus the
// prices times the bounds, is at least that of any policy that meets them. So it either joins the
// mixture or proves it best.
//
// With no discount, a cycle may pay without limit at some prices. It then joins the program as a
// ray: any number of steps may be spent on it.
//
// Any policy that improves the mixture will do until the last, which gives the proof. So where the
// known policies visit few of the states, one is first sought near those.
//
// A first phase lessens the amounts by which the bounds are missed, in the same way. In the end,
// the mixture's occupancy is that of one random policy (Altman 1999), which is evaluated afresh.

#include "server/core/criteria/constrained.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/core/criteria/neighbourhood.h"
#include "server/core/criteria/occupancy.h"
#include "server/core/model/transition_columns.h"
#include "server/core/numeric/rounding.h"
#include "server/core/numeric/simplex.h"

namespace markval::criteria {
namespace {

using numeric::Simplex;

constexpr double kTightening = 0.05;  // The errors of several solves must fit in the tolerance.
constexpr double kGap = 0.25;         // The share of it that is left between the two bounds.
constexpr double kSlip = 1e-3;        // The share by which the mixture may miss a constraint.
constexpr double kRoughness = 0.03;   // The share of the gap that a rough solve may miss by.
// A cycle's gain is overstated by this share, so that at the next prices it surely loses.
constexpr double kCycleMargin = 1e-10;
constexpr size_t kMostPolicies = 2000;
constexpr double kNeverVisited = 1e-14;  // Of all visits. Fewer are only rounding.

Query WithOccupancy(Query query, bool wanted) {
  std::visit(
      [&](auto& criterion) {
        if constexpr (requires { criterion.occupancy; }) criterion.occupancy = wanted;
      },
      query.criterion);
  return query;
}

class Master {
 public:
  Master(const Model& model, const ConstrainedQuery& asked, engine::Monitor& monitor)
      : model_(model),
        query_(asked.query),
        constraints_(asked.constraints),
        monitor_(monitor),
        count_(std::ssize(constraints_)),
        sign_(query_.minimize ? -1 : 1),
        tolerance_(monitor.Tolerance(0, 0)) {}

  absl::StatusOr<Solution> Solve() && {
    // The columns are the slack of each constraint, then its excess, and then the policies.
    program_.b.setOnes(count_ + 1);
    for (const long double side : {1, -1}) {
      for (Eigen::Index k = 0; k < count_; ++k)
        program_.columns.push_back({side * Simplex::Vector::Unit(count_ + 1, k)});
    }
    program_.duals.setZero(count_ + 1);
    ASSIGN_OR_RETURN(upper_, AddPolicy(1));
    if (policies_.back().cycle)
      RETURN_IF_ERROR(AddBestFor(Array<double>(model_.action.size(), 1), 1).status());
    for (Eigen::Index k = 0; k < count_; ++k) {
      const long double bound = program_.b[k] = constraints_[k].sign * constraints_[k].bound;
      const long double total = program_.columns.back().entries[k];
      program_.basis.push_back(total <= bound ? k : count_ + k);
      program_.columns[count_ + k].gain = -1 / std::max({std::abs(bound), std::abs(total), 1e-30L});
    }
    program_.basis.push_back(program_.columns.size() - 1);
    ASSIGN_OR_RETURN(const bool feasible, MeetConstraints());
    if (feasible) RETURN_IF_ERROR(Optimise());
    ASSIGN_OR_RETURN(Solution solution, Evaluated(feasible, /*by_first_visits=*/false));
    if (solution.stop_reason != engine::StopReason::kStalled || solution.gains.empty())
      return solution;
    return Evaluated(feasible, /*by_first_visits=*/true);
  }

 private:
  struct Known {
    Array<int32_t> actions;
    Array<double> occupancy;  // A policy's is dropped while it is not in the mixture.
    bool cycle;               // If so, that is the share of its steps in each state.
    double objective;
    double margin;
  };

  double Price(Eigen::Index k) const {
    return std::max(static_cast<double>(program_.duals[k]), 0.0);
  }
  // How far the mixture is past a bound.
  double Excess(Eigen::Index k) const {
    const auto place = std::ranges::find(program_.basis, count_ + k);
    return place == program_.basis.end()
               ? 0
               : static_cast<double>(program_.x[place - program_.basis.begin()]);
  }

  double TotalOf(const Known& policy, View<double> reward) const {
    long double total = 0;
    for (int32_t s = 0; s < model_.dynamics.states(); ++s) {
      if (policy.occupancy[s] == 0 || policy.actions[s] < 0) continue;
      const double paid = reward[FindPair(model_, s, policy.actions[s])];
      if (paid != 0) total += static_cast<long double>(policy.occupancy[s]) * paid;
    }
    return static_cast<double>(total);
  }

  // Adds a policy that is good for `weight` times the objective, less the constraints at `markup`
  // times their prices. Returns the bound that this proves, if any. While a wide `gap` is left, a
  // rough one will do.
  absl::StatusOr<double> AddPolicy(double weight, double gap = 0, double markup = 1) {
    const View<double> objective = query_.payoff(model_).of_pair;
    Array<double> cost(objective.size());
    double owed = 0;
    for (size_t pair = 0; pair < cost.size(); ++pair)
      cost[pair] = 0 - sign_ * weight * objective[pair];
    for (Eigen::Index k = 0; k < count_; ++k) {
      const Constraint& constraint = constraints_[k];
      const double charge = markup * Price(k) * constraint.sign;
      owed += charge * constraint.bound;
      for (size_t pair = 0; pair < cost.size(); ++pair)
        cost[pair] += charge * constraint.reward[pair];
    }
    if (const std::optional<Neighbourhood> near = NearVisits()) {
      ASSIGN_OR_RETURN(rough_, AddBestWithin(*near, cost));
      if (rough_) return HUGE_VAL;
      gap = 0;  // The prices are likely to be the last.
    }
    if (std::exchange(last_weight_, weight) != weight) last_values_.clear();
    const double share = std::max(kTightening, kRoughness * gap / tolerance_);
    rough_ = share > kTightening;
    ASSIGN_OR_RETURN(const double value, AddBestFor(cost, share));
    floor_ += 4 * numeric::kUnitRoundoff * std::abs(owed);
    return value + owed + floor_;
  }

  // The least cost, within a `share` of the tolerance. It is asked for as a cost, since that takes
  // only policies that reach a target.
  absl::StatusOr<Solution> Cheapest(const Model& model, View<double> cost, View<double> start,
                                    double share) {
    Query priced = WithOccupancy(query_, &model == &model_);
    priced.minimize = true;
    priced.reward = cost;
    priced.outcome_reward = {};
    priced.initial_values = start;
    return monitor_.Tightened(share, [&] { return criteria::Solve(model, priced, monitor_); });
  }

  // Adds the policy or cycle of least cost, and returns that cost's negative.
  absl::StatusOr<double> AddBestFor(View<double> cost, double share) {
    ASSIGN_OR_RETURN(Solution best, Cheapest(model_, cost, last_values_, share));
    const double value =
        -StartValue(start_, best.gains.empty() ? best.values : best.gains).value_or(NAN);
    Known policy{std::move(best.policy), std::move(best.occupancy), value == HUGE_VAL};
    if (policy.cycle) {
      for (double& visits : policy.occupancy) visits = std::isinf(visits) ? 1 : 0;
      policy.occupancy =
          StationaryShares(model_.dynamics, {PairsOf(policy), {}}, policy.occupancy, monitor_)
              .states;
    }
    last_values_ = policy.cycle ? Array<double>() : std::move(best.values);
    floor_ =
        policy.cycle ? 0 : best.headline_error() + 4 * numeric::kUnitRoundoff * std::abs(value);
    const Simplex::Column& column = Add(std::move(policy));
    if (!(value > -HUGE_VAL) || !std::isfinite(policies_.back().objective) ||
        !column.entries.allFinite()) {
      return Error(kNoAnswer, "constraints need finite totals, and {}",
                   std::holds_alternative<RewardUntil>(query_.criterion)
                       ? "no policy is sure to reach the target"
                       : "some policy goes on for ever; give a target, or a gamma below 1");
    }
    return value;
  }

  // Only where every policy has finite totals.
  std::optional<Neighbourhood> NearVisits() const {
    const auto* const discounted = std::get_if<Discounted>(&query_.criterion);
    const bool finite =
        discounted ? discounted->gamma < 1 : std::holds_alternative<Average>(query_.criterion);
    if (!finite || !query_.absorbed.empty() || policies_.empty()) return std::nullopt;
    return Neighbourhood::Of(model_, visited_);
  }

  // Adds the latest policy, changed to have the least cost within a neighbourhood. Returns whether
  // that improves the mixture.
  absl::StatusOr<bool> AddBestWithin(const Neighbourhood& near, View<double> cost) {
    Array<double> own(near.pairs.size());
    for (size_t k = 0; k < own.size(); ++k) own[k] = cost[near.pairs[k]];
    ASSIGN_OR_RETURN(const Solution best, Cheapest(near.model, own, {}, kTightening));
    Known policy{policies_.back().actions};
    for (size_t i = 0; i < near.states.size(); ++i) policy.actions[near.states[i]] = best.policy[i];
    if (policy.actions == policies_.back().actions) return false;
    const Array<int32_t> pairs = PairsOf(policy);
    const auto* const discounted = std::get_if<Discounted>(&query_.criterion);
    ASSIGN_OR_RETURN(const Step step, StepOf(model_, discounted ? discounted->gamma : 1));
    Occupancy found =
        discounted ? ExpectedVisits(model_.dynamics, {pairs, {}}, start_, step.gamma, monitor_)
                   : StationaryShares(model_.dynamics, {pairs, {}}, start_, monitor_);
    if (!found.settled) return false;
    policy.occupancy = std::move(found.states);
    for (double& visits : policy.occupancy) visits *= discounted ? step.time : 1;
    const Simplex::Column& column = Add(std::move(policy));
    return column.gain - program_.duals.dot(column.entries) > kSlip * tolerance_;
  }

  // REQUIRES: the policy has its occupancy.
  const Simplex::Column& Add(Known known) {
    Known& policy = policies_.emplace_back(std::move(known));
    policy.objective = sign_ * TotalOf(policy, query_.payoff(model_).of_pair);
    Simplex::Column& column =
        program_.columns.emplace_back(Simplex::Vector::Constant(count_ + 1, policy.cycle ? 0 : 1));
    for (Eigen::Index k = 0; k < count_; ++k)
      column.entries[k] = constraints_[k].sign * TotalOf(policy, constraints_[k].reward);
    const auto priced_size =
        static_cast<double>(program_.duals.cwiseAbs().dot(column.entries.cwiseAbs()));
    policy.margin = policy.cycle ? kCycleMargin * (std::abs(policy.objective) + priced_size) : 0;
    column.gain = policy.margin + (feasible_ ? policy.objective : 0);
    const double least =
        kNeverVisited * std::reduce(policy.occupancy.begin(), policy.occupancy.end());
    for (size_t s = 0; s < visited_.size(); ++s) visited_[s] |= policy.occupancy[s] > least ? 1 : 0;
    return column;
  }

  Array<int32_t> PairsOf(const Known& policy) const {
    Array<int32_t> pairs(policy.actions.size());
    numeric::ForEach(pairs.size(), monitor_.job(), [&](size_t s) {
      pairs[s] = static_cast<int32_t>(FindPair(model_, static_cast<int32_t>(s), policy.actions[s]));
    });
    return pairs;
  }

  // Finds the best mixture, and returns whether to go on.
  bool Mix() {
    const long double before = program_.value;
    const std::vector<size_t> basis = program_.basis;
    program_.Solve();
    for (size_t i = 0; i < policies_.size(); ++i) {
      if (!policies_[i].cycle && std::ranges::count(program_.basis, 2 * count_ + i) == 0)
        policies_[i].occupancy = Array<double>();
    }
    return (std::exchange(restarted_, false) || program_.basis != basis ||
            program_.value > before) &&
           policies_.size() < kMostPolicies && !monitor_.OutOfTime();
  }

  bool Meets() const {
    for (Eigen::Index k = 0; k < count_; ++k) {
      if (Excess(k) >
          kSlip * tolerance_ + numeric::RelativeRounding(1e3) * std::abs(constraints_[k].bound))
        return false;
    }
    return true;
  }

  // Returns false if it could neither meet them nor prove that no policy does.
  absl::StatusOr<bool> MeetConstraints() {
    // Policies that also heed the objective serve the second phase, and are quicker to find. The
    // prices are for a shortfall of about 1 at the most, so they are put in the objective's units.
    const double unit = std::abs(policies_[0].objective);
    for (const double markup : {unit, 8 * unit, 64 * unit}) {
      if (!Mix() || Meets() || unit == 0) break;
      ASSIGN_OR_RETURN(const double bound, AddPolicy(1, kRoughness * unit, markup));
      upper_ = std::min(upper_, bound);
      restarted_ = true;
    }
    restarted_ = true;
    double least_shortfall = -HUGE_VAL;
    while (Mix() && !Meets()) {
      ASSIGN_OR_RETURN(const double bound, AddPolicy(0));
      least_shortfall = std::max(least_shortfall, -bound);
      if (-static_cast<double>(program_.value) - least_shortfall <= 2 * floor_) {
        Mix();
        break;
      }
    }
    if (Meets() || least_shortfall <= 0) return Meets() || !monitor_.OutOfTime();
    std::vector<std::string> nearest;
    for (Eigen::Index k = 0; k < count_; ++k) {
      const Constraint& constraint = constraints_[k];
      if (Excess(k) == 0) continue;
      nearest.push_back(fmt::format("{} = {:.7g}, where {} {:.7g} is asked", Quote(constraint.name),
                                    constraint.bound + constraint.sign * Excess(k),
                                    constraint.sign > 0 ? "at most" : "at least",
                                    constraint.bound));
    }
    return Error(
        kNoAnswer, "the constraints are infeasible: no policy meets them. The nearest has {}{}",
        fmt::join(nearest, ", and "), std::ssize(nearest) < count_ ? ", and meets the rest" : "");
  }

  absl::Status Optimise() {
    for (Eigen::Index k = 0; k < count_; ++k) {
      program_.b[k] += Excess(k);
      std::ranges::replace(program_.basis, count_ + k, k);
      program_.columns[count_ + k].barred = true;
    }
    for (size_t i = 0; i < policies_.size(); ++i)
      program_.columns[2 * count_ + i].gain = policies_[i].objective + policies_[i].margin;
    feasible_ = restarted_ = true;
    for (bool gained = Mix(); gained || (rough_ && !monitor_.OutOfTime()); gained = Mix()) {
      const double gap = upper_ - static_cast<double>(program_.value);
      if (gap <= std::max(kGap * tolerance_, rough_ ? 0 : 2 * floor_)) break;
      ASSIGN_OR_RETURN(const double bound, AddPolicy(1, gained ? gap : 0));
      upper_ = std::min(upper_, bound);
    }
    if (upper_ == HUGE_VAL && policies_.back().cycle && !monitor_.OutOfTime())
      return Error(kNoAnswer,
                   "the best total is infinite: some cycle pays, and no constraint limits it");
    return absl::OkStatus();
  }

  // In each state, each policy's action has a chance in proportion to its share of the visits.
  // Under the average, that says nothing of the states that are left for good. They may instead go
  // by the visits before that, which decide how often each closed class is entered (Kallenberg
  // 1983).
  absl::StatusOr<Array<double>> Chances(bool by_first_visits) {
    Array<double> chances(model_.action.size(), 0);
    Array<double> visits(model_.dynamics.states(), 0);
    Array<double> early(by_first_visits ? chances.size() : 0, 0);
    const Known* main = nullptr;
    double main_share = -1;
    double all = 0;
    for (Eigen::Index i = 0; i <= count_; ++i) {
      if (std::cmp_less(program_.basis[i], 2 * count_)) continue;
      Known& policy = policies_[program_.basis[i] - 2 * count_];
      const auto share = static_cast<double>(program_.x[i]);
      if (!policy.cycle && share > main_share)
        std::tie(main, main_share) = std::pair(&policy, share);
      if (policy.occupancy.empty()) {
        const Plan plan = Plan::OfActions(model_, policy.actions, /*staged=*/false);
        Query again = WithOccupancy(query_, true);
        again.plan = &plan;
        ASSIGN_OR_RETURN(Solution found, criteria::Solve(model_, again, monitor_));
        policy.occupancy = std::move(found.occupancy);
      }
      for (int32_t s = 0; s < model_.dynamics.states(); ++s) {
        const double own = std::isinf(policy.occupancy[s]) ? 0 : share * policy.occupancy[s];
        if (policy.actions[s] < 0) continue;
        chances[FindPair(model_, s, policy.actions[s])] += own;
        visits[s] += own;
        all += own;
      }
      if (by_first_visits) AddFirstVisits(policy, share, early);
    }
    for (int32_t s = 0; s < model_.dynamics.states(); ++s) {
      double passing = 0;
      for (const uint32_t pair : model_.dynamics.pairs(s))
        passing += early.empty() ? 0 : early[pair];
      for (const uint32_t pair : model_.dynamics.pairs(s)) {
        chances[pair] = visits[s] > kNeverVisited * all           ? chances[pair] / visits[s]
                        : passing > 0                             ? early[pair] / passing
                        : model_.action[pair] == main->actions[s] ? 1
                                                                  : 0;
      }
    }
    return chances;
  }

  void AddFirstVisits(const Known& policy, double share, Array<double>& of_pair) {
    const Array<double> visits =
        ExpectedVisits(model_.dynamics, {PairsOf(policy), {}}, start_, 1, monitor_).states;
    for (int32_t s = 0; s < std::ssize(visits); ++s) {
      if (policy.actions[s] >= 0 && std::isfinite(visits[s]))
        of_pair[FindPair(model_, s, policy.actions[s])] += share * visits[s];
    }
  }

  absl::StatusOr<Solution> Evaluated(bool feasible, bool by_first_visits) {
    ASSIGN_OR_RETURN(Array<double> chances, Chances(by_first_visits));
    const Plan plan = Plan::OfChances(model_, chances, /*staged=*/false);
    Query own = query_;
    own.plan = &plan;
    const auto evaluate = [&] {
      return monitor_.Tightened(kTightening,
                                [&] { return criteria::Solve(model_, own, monitor_); });
    };
    ASSIGN_OR_RETURN(Solution solution, evaluate());
    const double value =
        sign_ * *StartValue(start_, solution.gains.empty() ? solution.values : solution.gains);
    solution.error_bound =
        std::max(solution.error_bound, upper_ - value + solution.headline_error());
    solution.tolerance =
        monitor_.Tolerance((rough_ ? 0 : floor_) + solution.headline_error(), std::abs(value));
    if (solution.start_error_bound) solution.start_error_bound = solution.error_bound;
    own = WithOccupancy(own, false);
    own.outcome_reward = {};
    for (Eigen::Index k = 0; k < count_; ++k) {
      const Constraint& constraint = constraints_[k];
      own.reward = constraint.reward;
      ASSIGN_OR_RETURN(const Solution part, evaluate());
      const double total = *StartValue(start_, part.gains.empty() ? part.values : part.gains);
      solution.totals.push_back({constraint.name, total, part.headline_error(), Price(k)});
      const double excess = constraint.sign * (total - constraint.bound) + part.headline_error();
      if (feasible && excess <= monitor_.Tolerance(part.headline_error(), std::abs(total)))
        continue;
      solution.error_bound = HUGE_VAL;
      solution.notes.push_back(
          fmt::format("the policy does not meet the constraint on {}{}", Quote(constraint.name),
                      monitor_.OutOfTime() ? ""
                                           : "; the best may have to draw lots once and for all, "
                                             "or go on for ever, which no table of chances does"));
    }
    solution.Conclude(monitor_, engine::StopReason::kStalled);
    solution.policy = plan.Likeliest(model_);
    solution.chances = std::move(chances);
    return solution;
  }

  const Model& model_;
  const Query& query_;
  const std::vector<Constraint>& constraints_;
  engine::Monitor& monitor_;
  const Eigen::Index count_;
  const double sign_;
  const double tolerance_;
  const Array<double> start_ = StartOrUniform(model_);
  Simplex program_;
  std::vector<Known> policies_;
  Flags visited_ = Flags(start_.size(), 0);  // By any of them.
  bool feasible_ = false;                    // The second phase has begun.
  bool restarted_ = true;                    // The program has changed in more than a new column.
  double upper_ = HUGE_VAL;
  // Of the last solve.
  Array<double> last_values_;
  double last_weight_ = NAN;
  double floor_ = 0;
  bool rough_ = false;
};

}  // namespace

absl::StatusOr<Solution> Solve(const Model& model, const ConstrainedQuery& query,
                               engine::Monitor& monitor) {
  return Master(model, query, monitor).Solve();
}

}  // namespace markval::criteria
