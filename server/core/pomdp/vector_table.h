#ifndef MARKVAL_SERVER_CORE_POMDP_VECTOR_TABLE_H_
#define MARKVAL_SERVER_CORE_POMDP_VECTOR_TABLE_H_

#include "server/core/pomdp/belief.h"

namespace markval::pomdp {

// Linear functions of a belief, laid out so that finding the greatest reads only the states that
// are possible.
class VectorTable {
 public:
  static constexpr size_t kBlock = 16;

  explicit VectorTable(size_t states) : states_(states) {}

  void Clear() { size_ = 0; }
  void Add(View<double> vector);

  struct Best {
    int32_t index;
    double value;
  };
  // Of those from `first` on; of equals, the earliest.
  Best Greatest(const Belief& belief, size_t first = 0) const;

 private:
  size_t states_;
  size_t size_ = 0;
  Array<double> blocks_;  // Each has the entries of kBlock vectors, state by state.
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_VECTOR_TABLE_H_
