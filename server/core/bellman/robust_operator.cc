#include "server/core/bellman/robust_operator.h"

#include <cmath>

#include "absl/container/inlined_vector.h"

namespace markval::bellman {

RobustOperator::RobustOperator(const Problem& nominal, const Sets& sets, bool optimistic, Job& job)
    : nominal_(nominal),
      sets_(sets),
      nature_(optimistic ? 1 : -1),
      job_(job),
      choice_(nominal.control() ? size() : 0, -1),
      ranked_(sets.next.size()),
      future_(size() + 2, 0) {
  numeric::ForEach(ranked_.size(), job, [&](size_t i) {
    const int32_t next = sets.next[i] < 0 ? ended() : sets.next[i];
    ranked_[i] = {sets.reward[i], kUnranked, next, static_cast<uint32_t>(i)};
  });
  for (size_t s = 0; s < size(); ++s)
    most_pairs_ = std::max<size_t>(most_pairs_, nominal.dynamics.pairs(s).size());
  terms_ = 2.0 * sets.most_outcomes + (nominal.control() ? 0 : static_cast<double>(most_pairs_));
}

double RobustOperator::work() const {
  constexpr size_t kWorkOfAnOutcome = 6;
  return ProductWork(size() + nominal_.dynamics.pair_count(), kWorkOfAnOutcome * ranked_.size());
}

void RobustOperator::Begin(double gamma, View<double> v) {
  numeric::ForEach(size(), job_, [&](size_t s) { future_[s] = v.empty() ? 0 : gamma * v[s]; });
  if (!sets_.goes_anywhere) return;
  const auto liking = [&](double value) { return nature_ * value; };
  const auto chosen = std::ranges::max_element(future_.begin(), future_.end() - 2, {}, liking);
  if (*chosen != future_[anywhere_]) {
    anywhere_ = static_cast<int32_t>(chosen - future_.begin());
    ++revision_;
  }
  future_[sets_.anywhere] = *chosen;
}

void RobustOperator::Rank(uint32_t pair) {
  const uint32_t first = sets_.begin[pair];
  const std::span<Outcome> outcomes(&ranked_[first], sets_.outcomes(pair).size());
  std::ranges::sort(outcomes, {}, [&](const Outcome& own) { return -nature_ * Worth(own); });
  constexpr size_t kUsualOutcomes = 16;
  absl::InlinedVector<uint32_t, kUsualOutcomes> order;
  absl::InlinedVector<double, kUsualOutcomes> chances(outcomes.size());
  for (const Outcome& own : outcomes) order.push_back(own.index);
  sets_.Choose(pair, order, chances.data());
  for (Outcome& own : outcomes) own.chance = chances[own.index - first];
}

// The order seldom changes from one backup to the next, and the chances then stand.
inline RobustOperator::Valued RobustOperator::Value(uint32_t pair) {
  const std::span<const Outcome> outcomes(&ranked_[sets_.begin[pair]], sets_.outcomes(pair).size());
  for (bool changed = false;; changed = true) {
    Valued found{.changed = changed};
    bool sorted = outcomes[0].chance != kUnranked;
    for (double last = HUGE_VAL; const Outcome& outcome : outcomes) {
      const double own = Worth(outcome);
      sorted &= nature_ * own <= last;
      last = nature_ * own;
      found.value += outcome.chance * own;
      found.size += outcome.chance * std::abs(own);
    }
    if (sorted || changed) return found;
    Rank(pair);
  }
}

RobustOperator::Valued RobustOperator::Best(size_t state, View<double> upper, double slack,
                                            std::span<Valued> all) {
  const auto pairs = nominal_.dynamics.pairs(state);
  if (pairs.empty()) return {};
  const uint32_t incumbent = choice_[state] < 0 ? pairs.front() : choice_[state];
  Valued best = all[incumbent - pairs.front()] = Value(incumbent);
  for (const uint32_t pair : pairs) {
    if (pair == incumbent) continue;
    const bool screened = !upper.empty() && upper[pair] < best.value - slack;
    const Valued own = all[pair - pairs.front()] = screened ? Valued{-HUGE_VAL} : Value(pair);
    best.value = std::max(best.value, own.value);
    best.screened += screened ? 1 : 0;
  }
  const double relative = numeric::RelativeRounding(terms_);
  int32_t chosen = choice_[state];
  for (size_t k = pairs.size(); k-- > 0;) {
    const bool may_be_best = all[k].value + relative * all[k].size >= best.value;
    best.size = std::max(best.size, may_be_best ? all[k].size : 0);
    chosen = all[k].value >= best.value - slack ? static_cast<int32_t>(pairs.front() + k) : chosen;
  }
  choice_[state] = chosen;
  return best;
}

RobustOperator::Valued RobustOperator::Mean(size_t state) {
  Valued mean;
  for (const uint32_t pair : nominal_.dynamics.pairs(state)) {
    const double weight = nominal_.weights[pair];
    const Valued own = weight > 0 ? Value(pair) : Valued();
    mean = {mean.value + weight * own.value, mean.size + weight * own.size,
            mean.changed || own.changed};
  }
  return mean;
}

Residual RobustOperator::Apply(double gamma, View<double> v, std::span<double> out, double slack) {
  struct Part {
    Part operator+(const Part& other) const {
      return {change + other.change, std::max(size, other.size), changed || other.changed,
              screened + other.screened};
    }

    numeric::Change change;
    double size = 0;
    bool changed = false;
    size_t screened = 0;
  };
  Begin(gamma, v);
  // A worst case is no better than the nominal one, which is quicker to find. That screen pays only
  // if it spares most pairs. After it fails to, it rests for as many backups as there have been.
  constexpr double kShareToSpare = 0.75;
  const bool screens = nature_ < 0 && nominal_.control() && ++backups_ > rest_until_;
  const Array<double> upper =
      screens ? PairValues(nominal_, 1, View<double>(future_).first(size()), job_)
              : Array<double>();
  const size_t grain = numeric::Grain(size(), static_cast<size_t>(work()));
  const Part all = job_.Sum(size(), grain, [&](size_t begin, size_t end) {
    Part part;
    std::vector<Valued> of_pairs(most_pairs_);
    for (size_t state = begin; state < end; ++state) {
      const Valued own = nominal_.control() ? Best(state, upper, slack, of_pairs) : Mean(state);
      out[state] = own.value;
      part.size = std::max(part.size, own.size);
      part.changed |= own.changed;
      part.screened += own.screened;
    }
    part.change = numeric::Compare(v.empty() ? nullptr : &v[begin], &out[begin], end - begin);
    return part;
  });
  revision_ += all.changed ? 1 : 0;
  if (screens && static_cast<double>(all.screened) <=
                     kShareToSpare * static_cast<double>(nominal_.dynamics.pair_count()))
    rest_until_ = 2 * backups_;
  return {all.change, numeric::RelativeRounding(terms_) * (all.change.magnitude + all.size)};
}

Transitions RobustOperator::Linearize() {
  const Choices choices{choice_, nominal_.weights};
  const size_t entries = ranked_.size() * size() / nominal_.dynamics.pair_count();
  const auto fill = [&](size_t state, numeric::RowSum& sum) {
    choices.ForEach(nominal_.dynamics, static_cast<int32_t>(state),
                    [&](uint32_t pair, double weight) {
                      sum.Reserve(sets_.outcomes(pair).size());
                      for (const uint32_t i : sets_.outcomes(pair)) {
                        const auto& [reward, chance, next, index] = ranked_[i];
                        if (next != ended() && chance > 0)
                          sum.Add(next == sets_.anywhere ? anywhere_ : next, weight * chance);
                      }
                    });
  };
  return {numeric::SumRows(size(), size(), entries, job_, fill), !leaks(), job_};
}

Array<double> RobustOperator::Respond(double gamma, View<double> v) {
  Begin(gamma, v);
  numeric::ForEach(nominal_.dynamics.pair_count(), job_, [&](size_t pair) { Value(pair); });
  Array<double> chances(ranked_.size());
  for (const Outcome& outcome : ranked_) chances[outcome.index] = outcome.chance;
  return chances;
}

}  // namespace markval::bellman
