// A total against nature, enclosed by the totals of plain problems, which have their own proofs.
//
// With nature's distributions held fixed, what is left is a plain problem. With the policy held
// fixed, or where nature helps, it is one in which each corner of a set is an action. Only the
// corners that can be best near the present values are listed. If the values of that problem show
// that no other could be, they solve the whole of it.
//
// In the worst case the first bounds the value from above, and the second from below. The policy is
// improved against nature's reply until they meet (Hoffman and Karp 1966). Each round is a
// whole proof, so the first is made where Newton's method, which proves nothing, has come to rest.

#include "server/core/criteria/game.h"

#include <algorithm>
#include <cmath>

#include "server/core/bellman/robust_operator.h"
#include "server/core/criteria/corners.h"
#include "server/core/criteria/solve.h"
#include "server/core/engine/engine.h"

namespace markval::criteria {
namespace {

constexpr double kTightening = 0.1;  // The errors of both bounds must fit in the tolerance.
constexpr int kMostRounds = 200;     // Ties could otherwise make corners or policies alternate.
constexpr int kMostLeaps = 8;
// For the approach: its discount, its most backups, and some multiples of the tolerance.
constexpr double kSlightestDiscount = 1 - 0x1p-40;
constexpr int kMostBackups = 100;
constexpr double kRough = 1e4;        // For the plain solve that it starts from.
constexpr double kNearEnough = 1e-6;  // Its last residual.
constexpr double kWidening = 1e-3;    // About the error that this leaves.

void Negate(Array<double>& values) {
  for (double& value : values) value = 0 - value;
}

class Game {
 public:
  Game(const Model& model, const bellman::Sets& sets, View<double> weights, const TotalRules& rules,
       bool optimistic, engine::Monitor& monitor)
      : model_(model),
        dynamics_(model.dynamics),
        sets_(sets),
        given_(weights),
        rules_(rules),
        nature_(optimistic ? 1 : -1),
        monitor_(monitor),
        chances_(sets.nominal) {}

  absl::StatusOr<RobustSolution> Solve() && {
    ASSIGN_OR_RETURN(Solution plain, monitor_.Tightened(kRough, [&] { return Fixed(); }));
    Approach(plain.values);
    if (nature_ < 0 && given_.empty() && dynamics_.HasChoices()) {
      ASSIGN_OR_RETURN(plain, Fixed());
      RETURN_IF_ERROR(Alternate(std::move(plain)));
      return *std::move(best_);
    }
    if (!guess_.empty()) plain = {.values = guess_, .errors = Array<double>(guess_.size(), 0)};
    Solution reply = Widened(std::move(plain));
    for (int round = 0; round < 2 && !(best_ && Done()); ++round) {
      ASSIGN_OR_RETURN(reply, Reply(given_, reply));
      ASSIGN_OR_RETURN(plain, exact_ ? reply : Fixed());
      Keep(nature_ > 0 ? plain : reply, nature_ > 0 ? reply : plain);
    }
    return *std::move(best_);
  }

 private:
  // Solves the game with the slightest discount, from `values`, and takes nature's chances and the
  // guess from that.
  void Approach(const Array<double>& values) {
    const auto finite = [](double x) { return std::isfinite(x); };
    if (!std::ranges::all_of(values, finite) || !std::ranges::all_of(sets_.reward, finite)) return;
    bellman::Sets stopping = sets_;
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      for (uint32_t i = sets_.begin[dynamics_.first_pair[s]];
           Stops(s) && i < sets_.begin[dynamics_.first_pair[s + 1]]; ++i) {
        stopping.next[i] = ~s;
        stopping.reward[i] = values[s];
      }
    }
    // A terminal state is worth 0 to the operator, so its value is paid on the way in.
    for (size_t i = 0; i < stopping.next.size(); ++i) {
      const int32_t next = stopping.next[i];
      if (next >= 0 && next != sets_.anywhere && dynamics_.terminal(next))
        stopping.reward[i] += values[next];
    }
    Array<double> start = values;
    for (int32_t s = 0; s < dynamics_.states(); ++s)
      start[s] = dynamics_.terminal(s) ? 0 : start[s];
    const bellman::Derived nominal = Plain(stopping);
    bellman::RobustOperator bellman({nominal.dynamics, nominal.reward, given_}, stopping,
                                    nature_ > 0, monitor_.job());
    int backups = 0;
    const auto goal = [&](const bellman::Residual& /*residual*/) {
      return ++backups < kMostBackups ? kNearEnough * monitor_.Tolerance(0, 0) : HUGE_VAL;
    };
    guess_ = engine::Engine(monitor_, {})
                 .Run(bellman, kSlightestDiscount, std::move(start), goal)
                 .backed_up;
    chances_ = bellman.Respond(1, guess_);
    anywhere_ = bellman.anywhere();
    for (int32_t s = 0; s < dynamics_.states(); ++s)
      guess_[s] = dynamics_.terminal(s) ? values[s] : guess_[s];
  }

  // Where a target is all but out of reach, nature's choices tie, and some of them take ages to
  // decide anything. A lower bound may count those states as lost.
  void GiveUpHopeless(const Solution& upper) {
    if (!(rules_.at_target > 0)) return;
    const double negligible = kTightening * upper.tolerance * Scale(upper);
    hopeless_.resize(dynamics_.states());
    for (size_t s = 0; s < hopeless_.size(); ++s)
      hopeless_[s] = !Stops(s) && upper.values[s] + upper.errors[s] < negligible;
  }

  // With such errors, the corners that are listed still cover values that are a little different.
  Solution Widened(Solution near) const {
    for (double& error : near.errors) error += kWidening * monitor_.Tolerance(0, 0);
    return near;
  }

  // As in a plain problem, the default tolerance of a probability is relative, at the start.
  double Scale(const Solution& solution) const {
    const bool relative =
        rules_.accuracy != TotalRules::Accuracy::kAbsolute && !monitor_.effort().tolerance;
    return relative ? std::abs(StartValue(model_.start, solution.values).value_or(1)) : 1;
  }
  bool Accurate(const Solution& solution) const {
    return solution.error_bound <= solution.tolerance &&
           StartValue(model_.start, solution.errors) <= solution.tolerance * Scale(solution);
  }
  bool Done() const { return Accurate(best_->solution) || monitor_.OutOfTime(); }

  absl::Status Alternate(Solution upper) {
    GiveUpHopeless(upper);
    Solution lower = Widened(upper);
    Array<int32_t> policy = upper.policy;
    for (int round = 1, leaps = 0;; ++round) {
      Array<double> weights(dynamics_.pair_count(), 0);
      for (const int32_t pair : policy) {
        if (pair >= 0) weights[pair] = 1;
      }
      ASSIGN_OR_RETURN(lower, Reply(weights, lower));
      lower.policy = policy;
      Keep(lower, upper);
      if (Done() || round == kMostRounds) return absl::OkStatus();
      if (Improve(lower, policy)) continue;
      ASSIGN_OR_RETURN(upper, Fixed());
      Keep(lower, upper);
      if (Done() || ++leaps == kMostLeaps) return absl::OkStatus();
      // No single switch gains, as where a cycle is best never left. The plain problem sees that.
      for (int32_t s = 0; s < dynamics_.states(); ++s) {
        if (upper.values[s] - upper.errors[s] > lower.values[s] + lower.errors[s])
          policy[s] = upper.policy[s];
      }
    }
  }

  // Switches each state to its best pair under nature's chances, if that surely gains.
  bool Improve(const Solution& now, Array<int32_t>& policy) const {
    const Solution padded = WithAnywhere(now, 1);
    const Worth worth{sets_, 1, padded.values, padded.errors};
    bool changed = false;
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      double best = now.values[s] + now.errors[s];
      for (const uint32_t pair : Stops(s) ? decltype(dynamics_.pairs(s))() : dynamics_.pairs(s)) {
        const double own = worth.Mean(pair, &chances_[sets_.begin[pair]], -2);
        if (!(own > best) || std::cmp_equal(pair, now.policy[s])) continue;
        best = own;
        policy[s] = static_cast<int32_t>(pair);
        changed = true;
      }
    }
    return changed;
  }

  bool Stops(size_t state) const {
    return (!rules_.target.empty() && rules_.target[state]) ||
           (!hopeless_.empty() && hopeless_[state]);
  }

  // The values times `sign`, and one more for the state that nature likes best.
  Solution WithAnywhere(const Solution& solution, double sign) const {
    Solution padded{.values = solution.values, .errors = solution.errors};
    const auto liking = [&](double value) { return nature_ * value; };
    padded.values.push_back(std::ranges::max(solution.values, {}, liking));
    padded.errors.push_back(std::ranges::max(solution.errors));
    if (sign < 0) Negate(padded.values);
    return padded;
  }

  // The greatest total of a problem whose first states are the model's.
  absl::StatusOr<Solution> Total(const bellman::Problem& problem, double sign) {
    Flags target(rules_.target.begin(), rules_.target.end());
    Flags missed(rules_.missed.begin(), rules_.missed.end());
    for (Flags* flags : {&target, &missed})
      flags->resize(flags->empty() ? 0 : problem.dynamics.states());
    if (sign < 0) missed.resize(target.size());
    for (size_t s = 0; sign < 0 && s < hopeless_.size(); ++s) {
      if (hopeless_[s]) target[s] = missed[s] = 1;
    }
    Array<double> guess = guess_;
    guess.resize(guess.empty() ? 0 : problem.dynamics.states(), 0);
    if (sign < 0) Negate(guess);
    const Endless opposite =
        rules_.endless == Endless::kInfinity ? Endless::kMinusInfinity : Endless::kInfinity;
    const TotalRules rules{
        target,
        sign * rules_.at_target,
        sign > 0 || rules_.endless == Endless::kItsRewards ? rules_.endless : opposite,
        rules_.accuracy,
        missed,
        kTightening,
        guess};
    const auto names = [&](int32_t state) {
      return state < dynamics_.states() ? model_.spaces->Name(state) : "a state";
    };
    return SolveTotal(problem, rules, names, monitor_);
  }

  // These two take nature's chances as they stand.
  bellman::Derived Plain(const bellman::Sets& sets) const {
    PlainBuilder builder;
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      monitor_.job().PollAt(s);
      for (const uint32_t pair : dynamics_.pairs(s))
        builder.Add(sets, pair, &chances_[sets_.begin[pair]], 1, anywhere_);
      builder.EndState();
    }
    return std::move(builder).Finish();
  }
  absl::StatusOr<Solution> Fixed() {
    const bellman::Derived plain = Plain(sets_);
    if (given_.empty()) return Total(plain.problem(), 1);
    return Total(bellman::ChainOf({plain.dynamics, plain.reward, given_}, monitor_.job()).problem(),
                 1);
  }

  // The problem of the corners. After the model's states come one for Sets::anywhere, and one for
  // each pair of a state in which the policy draws lots.
  struct Listed {
    bellman::Derived plain;
    Array<double> chances;
    Array<size_t> first_chance;  // For each of its pairs.
    Flags exact;                 // Likewise.
    Array<int32_t> node;         // For each of the model's pairs, or -1 if it plays no part.
  };

  Listed List(View<double> weights, const Worth& worth, Corners& corners) const {
    Listed listed{.node = Array<int32_t>(dynamics_.pair_count(), -1)};
    PlainBuilder builder;
    const auto add_corners = [&](uint32_t pair) {
      size_t at = listed.chances.size();
      const bool exact = corners.List(pair, worth, listed.chances);
      for (; at < listed.chances.size(); at += sets_.outcomes(pair).size()) {
        builder.Add(sets_, pair, &listed.chances[at], nature_, sets_.anywhere);
        listed.first_chance.push_back(at);
        listed.exact.push_back(exact ? 1 : 0);
      }
    };
    const auto add_moves = [&](View<std::pair<int32_t, double>> moves) {
      builder.AddMoves(moves);
      listed.first_chance.push_back(0);
      listed.exact.push_back(1);
    };
    std::vector<uint32_t> drawn;
    std::vector<std::pair<int32_t, double>> lots;
    for (int32_t s = 0; s < dynamics_.states(); builder.EndState(), ++s) {
      monitor_.job().PollAt(s);
      lots.clear();
      for (const uint32_t pair : dynamics_.pairs(s)) {
        if (Stops(s) || (!weights.empty() && weights[pair] == 0)) continue;
        const bool sure = weights.empty() || weights[pair] == 1;
        listed.node[pair] = sure ? s : sets_.anywhere + 1 + static_cast<int32_t>(drawn.size());
        if (sure) add_corners(pair);
        if (!sure) lots.emplace_back(listed.node[drawn.emplace_back(pair)], weights[pair]);
      }
      if (!lots.empty()) add_moves(lots);
    }
    for (int32_t s = 0; sets_.goes_anywhere && s < dynamics_.states(); ++s)
      add_moves(std::array{std::pair(s, 1.0)});
    builder.EndState();
    for (const uint32_t pair : drawn) {
      add_corners(pair);
      builder.EndState();
    }
    listed.plain = std::move(builder).Finish();
    return listed;
  }

  // Whether no corner that was left out can be as good as the best.
  bool Complete(const Listed& listed, const Corners& corners, const Worth& worth) const {
    std::vector<double> best(sets_.most_outcomes);
    for (size_t pair = 0; pair < listed.node.size(); ++pair) {
      const int32_t node = listed.node[pair];
      if (node < 0 || worth.values[node] == HUGE_VAL || corners.Cover(pair, worth)) continue;
      worth.Choose(pair, best.data(), 2);
      if (!(worth.Mean(pair, best.data(), 2) < worth.values[node] - 2 * worth.errors[node]))
        return false;
    }
    return true;
  }

  // The values when nature does its best against the policy with these weights or, with none, along
  // with the best policy. It also sets nature's chances, and `exact_` if those give these values.
  absl::StatusOr<Solution> Reply(View<double> weights, const Solution& guess) {
    Corners corners(sets_);
    Solution found = WithAnywhere(guess, nature_);
    Listed listed;
    bool complete = false;
    for (int round = 0; !complete && round < kMostRounds && (round == 0 || !monitor_.OutOfTime());
         ++round) {
      listed = List(weights, {sets_, nature_, found.values, found.errors}, corners);
      ASSIGN_OR_RETURN(found, Total(listed.plain.problem(), nature_));
      complete = Complete(listed, corners, {sets_, nature_, found.values, found.errors});
      for (size_t s = 0; s < guess_.size(); ++s)
        guess_[s] = std::isfinite(found.values[s]) ? nature_ * found.values[s] : 0;
    }
    TakeChances(listed, found);
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      int32_t& pair = found.policy[s];
      pair = pair < 0 ? dynamics_.FirstPair(s) : listed.plain.origin[pair];
    }
    found.policy.resize(dynamics_.states());
    found.values.resize(dynamics_.states());
    found.errors.resize(dynamics_.states());
    if (!complete) std::ranges::fill(found.errors, HUGE_VAL);
    if (nature_ < 0) Negate(found.values);
    return found;
  }

  // A pair that was not taken keeps its chances unless others surely suit nature better. A corner
  // that merely ties could keep the episode from ever ending.
  void TakeChances(const Listed& listed, const Solution& found) {
    const Worth worth{sets_, nature_, found.values, found.errors};
    numeric::ForEach(dynamics_.pair_count(), monitor_.job(), [&](size_t pair) {
      thread_local std::vector<double> best;
      best.resize(sets_.outcomes(pair).size());
      worth.Choose(pair, best.data());
      double* const own = &chances_[sets_.begin[pair]];
      if (worth.Mean(pair, best.data()) > worth.Mean(pair, own) + Noise(worth, pair))
        std::ranges::copy(best, own);
    });
    exact_ = true;
    for (const int32_t chosen : found.policy) {
      const int32_t pair = chosen < 0 ? -1 : listed.plain.origin[chosen];
      if (pair < 0) continue;
      exact_ &= listed.exact[chosen] != 0;
      if (listed.exact[chosen])
        std::copy_n(&listed.chances[listed.first_chance[chosen]], sets_.outcomes(pair).size(),
                    &chances_[sets_.begin[pair]]);
    }
    if (const int32_t move = found.policy[sets_.anywhere]; move >= 0)
      anywhere_ = listed.plain.dynamics.successors(move)[0];
  }

  double Noise(const Worth& worth, size_t pair) const {
    double size = 0;
    for (const uint32_t i : sets_.outcomes(pair))
      size = std::max(size, std::isinf(worth(i)) ? 0 : std::abs(worth(i)));
    return numeric::RelativeRounding(sets_.most_outcomes) * size;
  }

  // Takes the answer that these bounds give, if it is the best so far. The policy earns `lower`.
  void Keep(const Solution& lower, const Solution& upper) {
    Solution solution{.values = lower.values, .policy = lower.policy, .errors = lower.errors};
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      const double gap = upper.values[s] == lower.values[s] ? 0 : upper.values[s] - lower.values[s];
      solution.errors[s] = std::max(lower.errors[s], (gap + upper.errors[s]) * numeric::kOutward);
      solution.error_bound = std::max(solution.error_bound, solution.errors[s]);
    }
    solution.tolerance = std::max(lower.tolerance, upper.tolerance);
    solution.Conclude(monitor_, lower.stop_reason == engine::StopReason::kRounding ||
                                        upper.stop_reason == engine::StopReason::kRounding
                                    ? engine::StopReason::kRounding
                                    : engine::StopReason::kStalled);
    const auto rank = [&](const Solution& one) {
      return std::pair(std::max(one.error_bound, one.tolerance),
                       StartValue(model_.start, one.errors));
    };
    if (solution.stop_reason == engine::StopReason::kConverged && !Accurate(solution))
      solution.stop_reason =
          monitor_.OutOfTime() ? engine::StopReason::kTimeLimit : engine::StopReason::kRounding;
    if (!best_ || rank(solution) <= rank(best_->solution))
      best_ = {std::move(solution), chances_, anywhere_};
  }

  const Model& model_;
  const Dynamics& dynamics_;
  const bellman::Sets& sets_;
  const View<double> given_;
  const TotalRules& rules_;
  const double nature_;  // 1 if it maximises, and else -1.
  engine::Monitor& monitor_;
  Array<double> chances_;
  int32_t anywhere_ = 0;
  Array<double> guess_;  // These two are empty for none.
  Flags hopeless_;
  bool exact_ = false;
  std::optional<RobustSolution> best_;
};

}  // namespace

absl::StatusOr<RobustSolution> SolveGame(const Model& model, const bellman::Sets& sets,
                                         View<double> weights, const TotalRules& rules,
                                         bool optimistic, engine::Monitor& monitor) {
  return Game(model, sets, weights, rules, optimistic, monitor).Solve();
}

}  // namespace markval::criteria
