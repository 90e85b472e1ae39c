#ifndef MARKVAL_SERVER_CORE_POMDP_VECTORS_H_
#define MARKVAL_SERVER_CORE_POMDP_VECTORS_H_

#include <vector>

#include "server/core/model/policy.h"
#include "server/core/pomdp/vector_table.h"

namespace markval::pomdp {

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
