#ifndef MARKVAL_SERVER_CORE_CRITERIA_CORNERS_H_
#define MARKVAL_SERVER_CORE_CRITERIA_CORNERS_H_

#include <vector>

#include "server/core/bellman/derived.h"
#include "server/core/bellman/sets.h"

// The parts of a game against nature that turn its sets into plain problems.
namespace markval::criteria {

// What each outcome is worth to whoever maximises `sign` times the reward. `values` are in the same
// sense, and have an entry for Sets::anywhere.
struct Worth {
  double operator()(uint32_t outcome) const {
    const int32_t next = sets.next[outcome];
    return sign * sets.reward[outcome] + (next < 0 ? 0 : values[next]);
  }
  double Error(uint32_t outcome) const;
  // The mean by one pair's `chances`, where each term is moved by so many times its error.
  double Mean(size_t pair, const double* chances, double errors = 0) const;
  // Sets one pair's `chances` to those with the greatest such mean.
  void Choose(size_t pair, double* chances, double errors = 0) const;

  const bellman::Sets& sets;
  double sign;
  View<double> values;
  View<double> errors;
};

// The distributions of each set that can be best at values near some given ones. Outcomes whose
// worth is too close to tell apart are tried in every order, where that matters. Where there are
// too many orders, each is tried as if it could take all of their chance, which can only raise the
// value.
class Corners {
 public:
  explicit Corners(const bellman::Sets& sets) : sets_(sets), rank_(sets.next.size()) {}

  // Appends a run of chances for each. Returns whether they all lie in the set.
  bool List(size_t pair, const Worth& worth, Array<double>& chances);
  // Whether those that were listed include all that are best at the true values.
  bool Cover(size_t pair, const Worth& worth) const;

 private:
  // In the order of worth: the outcomes that may gain within a radius, those before the place at
  // which the chance that may be moved runs out, those at it, and those after.
  enum Rank : uint8_t { kFavourite, kBefore, kMarginal, kAfter, kRanks };

  void AddOrders(size_t pair, size_t begin, size_t end, size_t first_run, Array<double>& chances);
  void AddExtremes(size_t pair, size_t begin, size_t end, Array<double>& chances);

  const bellman::Sets& sets_;
  Array<Rank> rank_;  // For each outcome.
  std::vector<uint32_t> order_;
  std::vector<double> scratch_;
};

// Builds a problem a pair at a time.
class PlainBuilder {
 public:
  // Adds a pair with these chances of the outcomes of `pair`, which is its origin.
  void Add(const bellman::Sets& sets, size_t pair, const double* chances, double sign,
           int32_t anywhere);
  // Adds a pair that pays nothing, and has no origin.
  void AddMoves(View<std::pair<int32_t, double>> moves);
  void EndState();
  bellman::Derived Finish() &&;

 private:
  void EndPair(int32_t origin, double reward, double ending);

  bellman::Derived made_;
  std::vector<std::pair<int32_t, double>> moves_;
};

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_CORNERS_H_
