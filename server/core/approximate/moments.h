#ifndef MARKVAL_SERVER_CORE_APPROXIMATE_MOMENTS_H_
#define MARKVAL_SERVER_CORE_APPROXIMATE_MOMENTS_H_

#include <memory>

#include "server/core/features/features.h"
#include "server/core/model/exchange.h"
#include "server/pool/pool.h"

namespace markval::approximate {

// The sums behind linear prediction, whose weights w solve (own - gamma next) w = reward.
struct Moments {
  SparseRows own;         // Of z x', for a state's features x and their trace z.
  SparseRows next;        // Of z y', for the next state's features y.
  Array<double> reward;   // Of z r.
  Array<double> squares;  // Of each feature's square.
};

// One term of the sums. It counts `weight` times, and its `next` row `carry` times that.
struct Term {
  features::Row trace;
  features::Row own;
  features::Row next;
  double reward;
  double carry = 1;
  double weight = 1;
};

// Adds up terms in blocks. Each sum takes its terms in order, so where blocks end changes no bit.
class MomentSums {
 public:
  // Dense sums cannot grow. If `symmetric`, each term's trace is its own row.
  static absl::StatusOr<std::unique_ptr<MomentSums>> Make(int32_t size, bool dense, bool symmetric,
                                                          Pool& pool);
  virtual ~MomentSums() = default;

  void Grow(int32_t size) {
    reward_.resize(size, 0);
    squares_.resize(size, 0);
  }
  const Array<double>& squares() const { return squares_; }

  void Add(const Term& term) {
    const double weight = term.weight;
    const double reward = weight * term.reward;
    term.trace.ForEach([&, reward](int32_t i, double z) { reward_[i] += z * reward; });
    term.own.ForEach([&, weight](int32_t i, double x) { squares_[i] += weight * x * x; });
    AddProducts(term);
  }

  Moments Read() {
    Moments moments{.reward = reward_, .squares = squares_};
    ReadProducts(moments);
    return moments;
  }

  virtual void Exchange(Archive& archive) {
    archive.Fixed("reward", reward_);
    archive.Fixed("squares", squares_);
  }

 protected:
  int32_t size() const { return static_cast<int32_t>(reward_.size()); }
  virtual void AddProducts(const Term& term) = 0;
  virtual void ReadProducts(Moments& moments) = 0;

 private:
  Array<double> reward_;
  Array<double> squares_;
};

}  // namespace markval::approximate

#endif  // MARKVAL_SERVER_CORE_APPROXIMATE_MOMENTS_H_
