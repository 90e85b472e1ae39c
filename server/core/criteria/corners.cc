#include "server/core/criteria/corners.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "server/core/numeric/kernels.h"

namespace markval::criteria {
namespace {

// Outcomes tie if they are within so many times their errors. It leaves room for the next errors.
constexpr double kTie = 4;
constexpr size_t kMostPermuted = 5;

void Sort(std::vector<uint32_t>& order, const bellman::Sets& sets, size_t pair, const auto& worth) {
  order.assign(sets.outcomes(pair).begin(), sets.outcomes(pair).end());
  std::ranges::sort(order, {}, [&](uint32_t i) { return std::pair(-worth(i), i); });
}

}  // namespace

double Worth::Error(uint32_t outcome) const {
  const double own = (*this)(outcome);
  const int32_t next = sets.next[outcome];
  return std::isinf(own)
             ? 0
             : (next < 0 ? 0 : errors[next]) + 2 * numeric::kUnitRoundoff * std::abs(own);
}

double Worth::Mean(size_t pair, const double* chances, double times) const {
  double mean = 0;
  for (const uint32_t i : sets.outcomes(pair)) {
    if (const double chance = *chances++; chance > 0)
      mean += chance * ((*this)(i) + (times == 0 ? 0 : times * Error(i)));
  }
  return mean;
}

void Worth::Choose(size_t pair, double* chances, double times) const {
  thread_local std::vector<uint32_t> order;
  Sort(order, sets, pair,
       [&](uint32_t i) { return (*this)(i) + (times == 0 ? 0 : times * Error(i)); });
  sets.Choose(pair, order, chances);
}

bool Corners::List(size_t pair, const Worth& worth, Array<double>& chances) {
  Sort(order_, sets_, pair, worth);
  const size_t size = order_.size();
  scratch_.resize(size);
  double width = 0;
  for (const uint32_t i : order_) width = std::max(width, kTie * worth.Error(i));
  const auto ties_with_next = [&](size_t at) {
    return at + 1 < size && !(worth(order_[at]) - worth(order_[at + 1]) > 2 * width);
  };
  size_t begin = sets_.Choose(pair, order_, scratch_.data());
  size_t end = begin + 1;
  while (begin > 0 && ties_with_next(begin - 1)) --begin;
  while (ties_with_next(end - 1)) ++end;
  const bool radius = sets_.low.empty();
  size_t favourites = radius ? 1 : 0;
  while (radius && ties_with_next(favourites - 1)) ++favourites;
  for (size_t at = 0; at < size; ++at)
    rank_[order_[at]] = at < favourites ? kFavourite
                        : at < begin    ? kBefore
                        : at < end      ? kMarginal
                                        : kAfter;

  if (end - begin > kMostPermuted) {
    for (size_t at = 0; at < (begin == 0 ? 1 : std::max<size_t>(favourites, 1)); ++at) {
      std::swap(order_[0], order_[at]);
      AddExtremes(pair, begin, end, chances);
    }
    return false;
  }
  const size_t first_run = chances.size();
  for (size_t at = 0; at < (begin == 0 ? 1 : std::max<size_t>(favourites, 1)); ++at) {
    std::swap(order_[0], order_[at]);
    AddOrders(pair, begin, end, first_run, chances);
  }
  return true;
}

void Corners::AddOrders(size_t pair, size_t begin, size_t end, size_t first_run,
                        Array<double>& chances) {
  const std::span<uint32_t> tied = std::span(order_).subspan(begin, end - begin);
  const auto alike = [](double a, double b) {
    return std::abs(a - b) <= 16 * numeric::kUnitRoundoff * a;
  };
  std::ranges::sort(tied);
  do {
    sets_.Choose(pair, order_, scratch_.data());
    bool known = false;
    for (size_t run = first_run; !known && run < chances.size(); run += scratch_.size())
      known = std::equal(scratch_.begin(), scratch_.end(), &chances[run], alike);
    if (!known) Append(chances, scratch_);
  } while (std::ranges::next_permutation(tied).found);
}

void Corners::AddExtremes(size_t pair, size_t begin, size_t end, Array<double>& chances) {
  const uint32_t first = sets_.begin[pair];
  const View<uint32_t> tied = View<uint32_t>(order_).subspan(begin, end - begin);
  sets_.Choose(pair, order_, scratch_.data());
  double free = 0;
  for (const uint32_t i : tied) {
    const double least =
        sets_.low.empty() ? std::max(sets_.nominal[i] - sets_.radius / 2, 0.0) : sets_.low[i];
    free += std::max(std::exchange(scratch_[i - first], least) - least, 0.0);
  }
  for (const uint32_t i : tied) {
    Append(chances, scratch_);
    chances[chances.size() - scratch_.size() + i - first] += free;
  }
}

bool Corners::Cover(size_t pair, const Worth& worth) const {
  std::array<numeric::Change, kRanks> ranges;
  for (const uint32_t i : sets_.outcomes(pair))
    ranges[rank_[i]] =
        ranges[rank_[i]] + numeric::Change{worth(i) - worth.Error(i), worth(i) + worth.Error(i)};
  std::optional<double> least;
  for (const numeric::Change& range : ranges) {
    if (range.low > range.high) continue;
    if (least && !(range.high < *least)) return false;
    least = range.low;
  }
  return true;
}

void PlainBuilder::Add(const bellman::Sets& sets, size_t pair, const double* chances, double sign,
                       int32_t anywhere) {
  numeric::Change paid;
  double reward = 0;
  double size = 0;
  double ending = 0;
  moves_.clear();
  for (const uint32_t i : sets.outcomes(pair)) {
    const double chance = *chances++;
    if (chance == 0) continue;
    paid = paid + numeric::Change{sets.reward[i], sets.reward[i]};
    reward += chance * sets.reward[i];
    size += chance * std::abs(sets.reward[i]);
    if (sets.next[i] < 0) ending += chance;
    if (sets.next[i] >= 0)
      moves_.emplace_back(sets.next[i] == sets.anywhere ? anywhere : sets.next[i], chance);
  }
  // A mean that is zero but for rounding must not make a total infinite.
  if (std::isfinite(size) &&
      std::abs(reward) <= numeric::RelativeRounding(sets.most_outcomes) * size)
    reward = 0;
  made_.dynamics.terms = std::max(made_.dynamics.terms, 2 * sets.most_outcomes);
  EndPair(static_cast<int32_t>(pair), 0 + sign * (paid.low == paid.high ? paid.low : reward),
          ending);
}

void PlainBuilder::AddMoves(View<std::pair<int32_t, double>> moves) {
  moves_.assign(moves.begin(), moves.end());
  made_.dynamics.terms = std::max(made_.dynamics.terms, static_cast<int32_t>(moves.size()));
  EndPair(-1, 0, 0);
}

void PlainBuilder::EndPair(int32_t origin, double reward, double ending) {
  SparseRows& rows = made_.dynamics.rows;
  std::ranges::sort(moves_);
  for (int32_t last = -1; const auto& [next, chance] : moves_) {
    if (std::exchange(last, next) != next) rows.Append(next, 0);
    rows.value.back() += chance;
  }
  rows.EndRow();
  made_.dynamics.termination.push_back(ending);
  made_.reward.push_back(reward);
  made_.origin.push_back(origin);
}

void PlainBuilder::EndState() { made_.dynamics.first_pair.push_back(made_.reward.size()); }

bellman::Derived PlainBuilder::Finish() && {
  Dynamics& dynamics = made_.dynamics;
  if (std::ranges::count(dynamics.termination, 0) == std::ssize(dynamics.termination))
    dynamics.termination.clear();
  dynamics.leaks = !dynamics.termination.empty() ||
                   std::ranges::adjacent_find(dynamics.first_pair) != dynamics.first_pair.end();
  dynamics.transitions = dynamics.rows.column.size();
  return std::move(made_);
}

}  // namespace markval::criteria
