#include "server/core/bellman/robust_operator.h"

#include <cmath>
#include <numeric>

namespace markval::bellman {

RobustOperator::RobustOperator(const Problem& nominal, const Sets& sets, bool optimistic, Job& job)
    : nominal_(nominal),
      sets_(sets),
      nature_(optimistic ? 1 : -1),
      job_(job),
      choice_(nominal.control() ? size() : 0, -1),
      order_(sets.next.size()),
      chances_(sets.next.size(), -1),
      future_(size() + 1) {
  std::iota(order_.begin(), order_.end(), 0);
  size_t most_pairs = 0;
  for (size_t s = 0; !nominal.control() && s < size(); ++s)
    most_pairs = std::max<size_t>(most_pairs, nominal.dynamics.pairs(s).size());
  terms_ = 2.0 * sets.most_outcomes + static_cast<double>(most_pairs);
}

double RobustOperator::work() const {
  constexpr size_t kWorkOfAnOutcome = 6;
  return ProductWork(size() + nominal_.dynamics.pair_count(), kWorkOfAnOutcome * order_.size());
}

void RobustOperator::Begin(double gamma, View<double> v) {
  numeric::ForEach(size(), job_, [&](size_t s) { future_[s] = v.empty() ? 0 : gamma * v[s]; });
  if (!sets_.goes_anywhere) return;
  const auto liking = [&](double value) { return nature_ * value; };
  const auto chosen = std::ranges::max_element(future_.begin(), future_.end() - 1, {}, liking);
  if (*chosen != future_[anywhere_]) {
    anywhere_ = static_cast<int32_t>(chosen - future_.begin());
    ++revision_;
  }
  future_.back() = *chosen;
}

// The order seldom changes from one backup to the next, and the chances then stand.
RobustOperator::Valued RobustOperator::Value(uint32_t pair) {
  const uint32_t first = sets_.begin[pair];
  const std::span<uint32_t> order(&order_[first], sets_.outcomes(pair).size());
  const auto worth = [&](uint32_t i) {
    return sets_.reward[i] + (sets_.next[i] < 0 ? 0 : future_[sets_.next[i]]);
  };
  Valued found;
  const auto add_up = [&] {
    found.value = found.size = 0;
    bool sorted = true;
    for (double last = HUGE_VAL; const uint32_t i : order) {
      const double own = worth(i);
      sorted &= nature_ * own <= last;
      last = nature_ * own;
      found.value += chances_[i] * own;
      found.size += chances_[i] * std::abs(own);
    }
    return sorted;
  };
  if (chances_[first] >= 0 && add_up()) return found;
  std::ranges::sort(order, {}, [&](uint32_t i) { return -nature_ * worth(i); });
  sets_.Choose(pair, order, &chances_[first]);
  found.changed = true;
  add_up();
  return found;
}

RobustOperator::Valued RobustOperator::Best(size_t state, View<double> upper, double slack) {
  const auto pairs = nominal_.dynamics.pairs(state);
  if (pairs.empty()) return {};
  const uint32_t incumbent = choice_[state] < 0 ? pairs.front() : choice_[state];
  thread_local std::vector<Valued> all;
  all.assign(pairs.size(), {-HUGE_VAL});
  Valued best = all[incumbent - pairs.front()] = Value(incumbent);
  for (const uint32_t pair : pairs) {
    if (pair == incumbent || (!upper.empty() && upper[pair] < best.value - slack)) continue;
    const Valued own = all[pair - pairs.front()] = Value(pair);
    best.value = std::max(best.value, own.value);
  }
  const double relative = numeric::RelativeRounding(terms_);
  for (size_t k = all.size(); k-- > 0;) {
    if (all[k].value + relative * all[k].size >= best.value)
      best.size = std::max(best.size, all[k].size);
    if (all[k].value >= best.value - slack)
      choice_[state] = static_cast<int32_t>(pairs[static_cast<int64_t>(k)]);
  }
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
      return {change + other.change, std::max(size, other.size), changed || other.changed};
    }

    numeric::Change change;
    double size = 0;
    bool changed = false;
  };
  Begin(gamma, v);
  // A worst case is no better than the nominal one, which is far quicker to find.
  const bool screens = nature_ < 0 && nominal_.control() && nominal_.dynamics.pair_count() > size();
  const Array<double> upper =
      screens ? PairValues(nominal_, 1, View<double>(future_).first(size()), job_)
              : Array<double>();
  const size_t grain = numeric::Grain(size(), static_cast<size_t>(work()));
  const Part all = job_.Sum(size(), grain, [&](size_t begin, size_t end) {
    Part part;
    for (size_t state = begin; state < end; ++state) {
      const Valued own = nominal_.control() ? Best(state, upper, slack) : Mean(state);
      out[state] = own.value;
      part.size = std::max(part.size, own.size);
      part.changed |= own.changed;
    }
    part.change = numeric::Compare(v.empty() ? nullptr : &v[begin], &out[begin], end - begin);
    return part;
  });
  revision_ += all.changed ? 1 : 0;
  return {all.change, numeric::RelativeRounding(terms_) * (all.change.magnitude + all.size)};
}

Transitions RobustOperator::Linearize() {
  const Choices choices{choice_, nominal_.weights};
  const size_t entries = order_.size() * size() / nominal_.dynamics.pair_count();
  const auto fill = [&](size_t state, numeric::RowSum& sum) {
    choices.ForEach(nominal_.dynamics, static_cast<int32_t>(state),
                    [&](uint32_t pair, double weight) {
                      sum.Reserve(sets_.outcomes(pair).size());
                      for (const uint32_t i : sets_.outcomes(pair)) {
                        const int32_t next = sets_.next[i];
                        if (next >= 0 && chances_[i] > 0)
                          sum.Add(next == sets_.anywhere ? anywhere_ : next, weight * chances_[i]);
                      }
                    });
  };
  return {numeric::SumRows(size(), size(), entries, job_, fill), !leaks(), job_};
}

const Array<double>& RobustOperator::Respond(double gamma, View<double> v) {
  Begin(gamma, v);
  numeric::ForEach(nominal_.dynamics.pair_count(), job_, [&](size_t pair) { Value(pair); });
  return chances_;
}

}  // namespace markval::bellman
