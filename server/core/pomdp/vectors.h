#ifndef MARKVAL_SERVER_CORE_POMDP_VECTORS_H_
#define MARKVAL_SERVER_CORE_POMDP_VECTORS_H_

#include <vector>

#include "server/core/model/policy.h"
#include "server/core/pomdp/belief.h"

namespace markval::pomdp {

// Linear functions of a belief, laid out so that finding the greatest reads only the states that
// are possible.
class VectorTable {
 public:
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
  Array<double> blocks_;  // Each has the entries of a few vectors, state by state.
};

// The fields mean what they do in Vectors, in policy.proto.
struct Vectors {
  int32_t states = 0;
  Array<double> values;
  Array<int32_t> action;
  Array<int32_t> stage;
};

// Takes the action of the greatest vector.
class VectorRule final : public Rule {
 public:
  // The vectors must have been checked.
  explicit VectorRule(Vectors vectors);

  const Vectors& vectors() const { return vectors_; }
  // 0 if time does not matter.
  int32_t horizon() const {
    return vectors_.stage.empty() ? 0 : static_cast<int32_t>(tables_.size());
  }
  // Past the horizon, it does as in the last stage.
  int32_t Choose(const Belief& belief, int32_t stage) const;
  void Act(const States& points, int32_t* actions) const override;

 private:
  const Vectors vectors_;
  std::vector<VectorTable> tables_;
  std::vector<size_t> first_;  // Of each stage's vectors.
};

// The spaces of a POMDP's beliefs.
Spaces BeliefSpaces(size_t states, Labels actions);

// Checks the vectors. With no `actions`, they go by index.
absl::StatusOr<Policy> MakeVectorPolicy(Vectors vectors, Labels actions);

// The rule of such a policy; null for any other.
inline const VectorRule* VectorsOf(const Policy& policy) {
  return dynamic_cast<const VectorRule*>(policy.rule.get());
}

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_VECTORS_H_
