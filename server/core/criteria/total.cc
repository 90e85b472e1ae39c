// The total reward, one strongly connected component at a time, each after those that it leads to.
// Leaving a component ends its episode, and pays the value of the state entered. That happens at
// most once, so a component's values inherit no more than the largest error among those states or,
// where all have one sign, the largest relative error.
//
// A component of middle size is too small to keep several workers busy. Such ones are put off, with
// all that leads to them, and those that do not depend on each other are then solved side by side.

#include "server/core/criteria/total.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <utility>

#include "server/core/bellman/derived.h"
#include "server/core/engine/tuning.h"

namespace markval::criteria {
namespace {

using Accuracy = TotalRules::Accuracy;

constexpr double kWorkOfATransition = 20;
// A component's errors are made this much smaller than its largest value needs, so that most of its
// smaller ones are accurate too.
constexpr double kHeadroom = 0.1;

// The states of a component of middle size.
constexpr size_t kLeastToBranch = 64;
constexpr size_t kMostToBranch = 50'000;

// The share of a tolerance that a component may use, where so much of it is `used`. Along any chain
// of components these add up to less than 1, and the nth is about 8 / n^2.
double Share(double used) { return std::pow(std::max(1 - used, 0.0), 2) / 8; }

class Pass {
 public:
  Pass(const bellman::Problem& problem, const TotalRules& rules, StateNames names,
       engine::Monitor& monitor)
      : problem_(problem),
        dynamics_(problem.dynamics),
        rules_(rules),
        names_(names),
        monitor_(monitor),
        tolerance_(rules.tightening * monitor.Tolerance(0, 0)),
        rounding_(2 * numeric::RelativeRounding(dynamics_.terms)),
        endless_(rules.endless == Endless::kItsRewards ? 0
                 : rules.endless == Endless::kInfinity ? HUGE_VAL
                                                       : -HUGE_VAL) {
    values_.resize(dynamics_.states());
    errors_.assign(dynamics_.states(), kUnsolved);
    policy_.resize(dynamics_.states());
    for (size_t s = 0; s < rules.target.size(); ++s) {
      if (rules.target[s])
        Set(s, !rules.missed.empty() && rules.missed[s] ? 0 : rules.at_target, 0,
            dynamics_.FirstPair(s));
    }
  }

  absl::StatusOr<Solution> Solve() && {
    const auto visit = [&](View<int32_t> states) { return PutOff(states) || SolveNow(states); };
    monitor_.Spend(engine::Method::kComponents,
                   kWorkOfATransition * static_cast<double>(dynamics_.transitions));
    monitor_.Interruptibly([&] {
      if (bellman::ForEachComponent(dynamics_, {{}, rules_.target}, monitor_.job(), visit))
        std::ranges::find_if_not(waves_, std::bind_front(&Pass::SolveWave, this));
    });
    RETURN_IF_ERROR(status_);

    double magnitude = 0;
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      if (errors_[s] == kUnsolved) Guess(s);
      solution_.error_bound = std::max(solution_.error_bound, errors_[s]);
      if (std::isfinite(values_[s])) magnitude = std::max(magnitude, std::abs(values_[s]));
    }
    solution_.tolerance = monitor_.Tolerance(0, 0);
    if (solution_.error_bound > solution_.tolerance && !stalled_ && !monitor_.OutOfTime())
      solution_.tolerance = monitor_.Tolerance(solution_.error_bound, magnitude);
    solution_.Conclude(monitor_,
                       stalled_ ? engine::StopReason::kStalled : engine::StopReason::kRounding);
    return std::move(solution_);
  }

 private:
  static constexpr double kUnsolved = -1;  // As an error.

  // What a component inherits from the states that it leads to.
  struct Boundary {
    double error = 0;
    double relative_error = 0;
    double magnitude = 0;  // Of the finite values, and of its own rewards.
    bool finite = true;
  };

  // Components that wait for those of the waves before. The others come after those of middle size,
  // and in their order.
  struct Wave {
    numeric::Lists middle{{0}};
    numeric::Lists others{{0}};
  };

  // Returns whether the component has joined a wave.
  bool PutOff(View<int32_t> states) {
    const bool middle = states.size() >= kLeastToBranch && states.size() <= kMostToBranch;
    if (waves_.empty() && !middle) return false;
    wave_of_.resize(dynamics_.states(), 0);
    uint32_t wave = 0;
    for (const int32_t state : states) {
      for (const uint32_t pair : dynamics_.pairs(state)) {
        for (const int32_t next : dynamics_.successors(pair)) wave = std::max(wave, wave_of_[next]);
      }
    }
    wave += middle ? 1 : 0;
    if (wave == 0) return false;
    waves_.resize(std::max<size_t>(waves_.size(), wave));
    numeric::Lists& list = middle ? waves_[wave - 1].middle : waves_[wave - 1].others;
    for (const int32_t state : states) wave_of_[state] = wave;
    Append(list.items, states);
    list.begin.push_back(list.items.size());
    return true;
  }

  // These two return whether to go on.
  bool SolveNow(View<int32_t> states) {
    if (states.size() == 1 && SolveAlone(states[0])) return true;
    rank_.resize(dynamics_.states(), -1);
    status_ = states.size() == 1 ? RisksBothInfinities(names_(states[0]))
                                 : SolveComponent(states, monitor_);
    return status_.ok() && !monitor_.OutOfTime();
  }
  bool SolveWave(const Wave& wave) {
    rank_.resize(dynamics_.states(), -1);
    std::vector<absl::Status> statuses(wave.middle.begin.size() - 1);
    monitor_.Branch(statuses.size(), [&](size_t i, engine::Monitor& own) {
      if (!own.OutOfTime()) statuses[i] = SolveComponent(wave.middle[i], own);
    });
    for (const absl::Status& status : statuses) status_.Update(status);
    bool going = status_.ok() && !monitor_.OutOfTime();
    for (size_t i = 0; going && i + 1 < wave.others.begin.size(); ++i) {
      monitor_.job().PollAt(i);
      going = SolveNow(wave.others[i]);
    }
    return going;
  }

  void Set(size_t state, double value, double error, int32_t pair) {
    values_[state] = value;
    errors_[state] = std::isfinite(value) ? error : 0;
    policy_[state] = pair;
  }
  // For a state that time did not allow.
  void Guess(int32_t state) {
    const int32_t pair = dynamics_.FirstPair(state);
    const bool pays = pair >= 0 && std::isfinite(problem_.reward[pair]);
    Set(state, pays ? problem_.reward[pair] : 0, HUGE_VAL, pair);
  }

  // For a component of one state. Returns false if its total is undefined.
  bool SolveAlone(int32_t state) {
    const SparseRows& rows = dynamics_.rows;
    double best = dynamics_.terminal(state) ? endless_ : -HUGE_VAL;
    double best_error = 0;
    int32_t choice = dynamics_.FirstPair(state);
    bool may_win = false;
    int32_t paying_loop = -1;
    for (const uint32_t pair : dynamics_.pairs(state)) {
      const double reward = problem_.reward[pair];
      double leaving = dynamics_.ending(pair);
      double future = 0;
      double error = problem_.reward_error + rounding_ * std::abs(reward);
      for (const uint32_t entry : rows.entries(dynamics_.row(pair))) {
        const int32_t next = rows.column[entry];
        if (next == state) continue;
        leaving += rows.value[entry];
        future += rows.value[entry] * values_[next];
        error += rows.value[entry] * (errors_[next] + rounding_ * std::abs(values_[next]));
      }
      double value = (reward + future) / leaving;
      error = error * (1 + rounding_) / leaving;
      if (leaving == 0) value = endless_ != 0 || reward == 0 ? endless_ : reward * HUGE_VAL;
      if (leaving == 0 || !std::isfinite(value)) error = 0;
      if (leaving == 0 && reward > 0) paying_loop = static_cast<int32_t>(pair);
      may_win |= std::isnan(value);
      if (!(value > -HUGE_VAL) || best == HUGE_VAL) continue;
      // The true best is at most the greatest of value + error, and at least that of value - error.
      const double gain = value - best;
      if (gain > rounding_ * std::abs(value) || value == HUGE_VAL) {
        best_error = std::fmax(error, best_error - gain);
        best = value;
        choice = static_cast<int32_t>(pair);
      } else {
        best_error = std::max(best_error, error + gain);
      }
    }
    // Where the episode must end, it may first go round such a loop as often as it likes.
    if (paying_loop >= 0 && std::isfinite(best))
      std::tie(best, choice) = std::pair(HUGE_VAL, paying_loop);
    Set(state, best, best_error, choice);
    return !may_win || best == HUGE_VAL || rules_.endless != Endless::kItsRewards;
  }

  // Small values may need several rounds. Each keeps the states that are accurate enough, and
  // solves the others again, on their own scale.
  absl::Status SolveComponent(View<int32_t> found, engine::Monitor& monitor) {
    Array<int32_t> states(found.begin(), found.end());
    for (size_t before = SIZE_MAX; !states.empty() && states.size() < before;) {
      before = states.size();
      ASSIGN_OR_RETURN(states, SolveStates(states, monitor));
      if (monitor.OutOfTime()) break;
    }
    return absl::OkStatus();
  }

  void Rank(View<int32_t> states) {
    for (size_t i = 0; i < states.size(); ++i) rank_[states[i]] = static_cast<int32_t>(i);
  }

  // Returns those that need another round.
  absl::StatusOr<Array<int32_t>> SolveStates(Array<int32_t>& states, engine::Monitor& monitor) {
    Rank(states);
    // Postorder suits a flow. A diffusion is better off in the user's order, which is often a
    // grid's.
    if (states.size() > engine::Tuning::kSmall &&
        !bellman::NearlyAcyclic(dynamics_, states, rank_)) {
      std::ranges::sort(states);
      Rank(states);
    }
    const Boundary boundary = Survey(states, monitor.job());
    if (boundary.finite && boundary.magnitude == 0 && endless_ == 0 && problem_.reward_error == 0) {
      for (const int32_t state : states) {
        Set(state, 0, boundary.error, dynamics_.FirstPair(state));
        rank_[state] = -1;
      }
      return Array<int32_t>();
    }
    const bellman::Derived part = bellman::Restrict(
        problem_, states, rank_, {.outside = values_, .skip_loops = true}, monitor.job());
    for (const int32_t state : states) rank_[state] = -1;

    const auto names = [&](int32_t i) { return names_(states[i]); };
    Array<double> guess(rules_.guess.empty() ? 0 : states.size());
    for (size_t i = 0; i < guess.size(); ++i) guess[i] = rules_.guess[states[i]];
    ASSIGN_OR_RETURN(const Totals totals,
                     SolveWithCycles(part.problem(), rules_.endless, Allowance(boundary), guess,
                                     names, monitor));
    if (totals.stalled) stalled_ = true;
    const double enough = tolerance_ * Share(boundary.relative_error / tolerance_);
    Array<int32_t> inaccurate;
    for (size_t i = 0; i < states.size(); ++i) {
      const double size = std::abs(totals.values[i]);
      const double own = totals.errors[i];
      const double inherited =
          rules_.accuracy == Accuracy::kAbsolute
              ? boundary.error
              : std::fmin(boundary.error, boundary.relative_error * (size + own));
      Set(states[i], totals.values[i], (own + inherited) * numeric::kOutward,
          part.origin[totals.policy[i]]);
      if (rules_.accuracy == Accuracy::kRelative && own > enough * size)
        inaccurate.push_back(states[i]);
    }
    return inaccurate;
  }

  // Adding up what leaving pays is as if those values were rounded once more.
  Boundary Survey(View<int32_t> states, Job& job) const {
    Boundary boundary;
    for (size_t i = 0; i < states.size(); ++i) {
      const int32_t state = states[i];
      job.PollAt(i + 1);
      bellman::FetchAhead(dynamics_, states, i);
      for (const uint32_t pair : dynamics_.pairs(state)) {
        boundary.magnitude = std::max(boundary.magnitude, std::abs(problem_.reward[pair]));
        for (const int32_t next : dynamics_.successors(pair)) {
          if (rank_[next] >= 0) continue;
          if (!std::isfinite(values_[next])) {
            boundary.finite = false;
            continue;
          }
          const double size = std::abs(values_[next]);
          const double error = errors_[next] + 2 * rounding_ * size;
          boundary.error = std::max(boundary.error, error);
          if (error > boundary.relative_error * size) boundary.relative_error = error / size;
          boundary.magnitude = std::max(boundary.magnitude, size);
        }
      }
    }
    return boundary;
  }

  double Allowance(const Boundary& boundary) const {
    if (rules_.accuracy == Accuracy::kAbsolute)
      return tolerance_ * Share(boundary.error / tolerance_);
    if (rules_.accuracy == Accuracy::kRelative || boundary.magnitude == 0) return 0;
    const double tolerance = tolerance_ * boundary.magnitude;
    return kHeadroom * tolerance * Share(boundary.error / tolerance);
  }

  const bellman::Problem& problem_;
  const Dynamics& dynamics_;
  const TotalRules& rules_;
  const StateNames names_;
  engine::Monitor& monitor_;
  const double tolerance_;
  const double rounding_;  // Of one pair's value, relative to its terms.
  const double endless_;
  Solution solution_;
  Array<double>& values_ = solution_.values;
  Array<double>& errors_ = solution_.errors;
  Array<int32_t>& policy_ = solution_.policy;
  Array<int32_t> rank_;  // Within each component that is being solved, and -1 elsewhere.
  std::vector<Wave> waves_;
  Array<uint32_t> wave_of_;  // From 1, for each state that has been put off.
  absl::Status status_;
  std::atomic<bool> stalled_ = false;
};

}  // namespace

absl::StatusOr<Solution> SolveTotal(const bellman::Problem& problem, const TotalRules& rules,
                                    StateNames names, engine::Monitor& monitor) {
  return Pass(problem, rules, names, monitor).Solve();
}

}  // namespace markval::criteria
