#include "server/core/criteria/neighbourhood.h"

#include <algorithm>

namespace markval::criteria {
namespace {

constexpr size_t kStatesToOneOfTheCentre = 3;
constexpr size_t kLeastSaving = 4;  // The whole must have so many times as many states.

auto Successors(const Dynamics& dynamics, uint32_t pair) {
  const auto shifted = [shift = dynamics.shift(pair)](int32_t column) { return column + shift; };
  return dynamics.rows.columns(dynamics.row(pair)) | std::views::transform(shifted);
}

// The centre, and whole layers of a breadth-first search from it, in increasing order. Empty if
// they are too many.
Array<int32_t> NearestStates(const Dynamics& dynamics, Flags reached) {
  Array<int32_t> states;
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    if (reached[s]) states.push_back(s);
  }
  const size_t wanted = kStatesToOneOfTheCentre * states.size();
  const size_t most = reached.size() / kLeastSaving;
  if (wanted > most) return {};
  for (size_t done = 0; done < states.size() && states.size() < wanted;) {
    for (const size_t layer_end = states.size(); done < layer_end; ++done) {
      for (const uint32_t pair : dynamics.pairs(states[done])) {
        for (const int32_t next : Successors(dynamics, pair)) {
          if (!std::exchange(reached[next], 1)) states.push_back(next);
        }
      }
      if (states.size() > most) return {};
    }
  }
  std::ranges::sort(states);
  return states;
}

}  // namespace

std::optional<Neighbourhood> Neighbourhood::Of(const Model& whole, const Flags& centre) {
  const Dynamics& from = whole.dynamics;
  Neighbourhood near{NearestStates(from, centre)};
  if (near.states.empty()) return std::nullopt;
  Array<int32_t> rank(from.states(), -1);
  for (int32_t i = 0; i < std::ssize(near.states); ++i) rank[near.states[i]] = i;
  const auto stays = [&](uint32_t pair) {
    return std::ranges::all_of(Successors(from, pair), [&](int32_t s) { return rank[s] >= 0; });
  };

  Dynamics& dynamics = near.model.dynamics;
  for (const int32_t state : near.states) {
    const bool may_stay = std::ranges::any_of(from.pairs(state), stays);
    for (const uint32_t pair : from.pairs(state)) {
      if (may_stay && !stays(pair)) continue;
      double kept = 0;
      for (const double* chance = from.chances(pair).data();
           const int32_t next : Successors(from, pair)) {
        if (rank[next] < 0 || next == state) {
          kept += *chance++;
        } else {
          dynamics.rows.Append(rank[next], *chance++);
        }
      }
      if (kept > 0) dynamics.rows.Append(rank[state], kept);
      dynamics.rows.EndRow();
      if (from.leaks) dynamics.termination.push_back(from.ending(pair));
      near.pairs.push_back(pair);
      near.model.action.push_back(whole.action[pair]);
    }
    dynamics.first_pair.push_back(near.pairs.size());
  }
  dynamics.transitions = dynamics.rows.column.size();
  dynamics.terms = from.terms;
  dynamics.leaks = from.leaks;
  near.model.uniform_rate = whole.uniform_rate;
  return near;
}

}  // namespace markval::criteria
