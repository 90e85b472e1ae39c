#ifndef MARKVAL_SERVER_CORE_POMDP_REPORT_H_
#define MARKVAL_SERVER_CORE_POMDP_REPORT_H_

#include <string>
#include <vector>

#include "server/core/model/model.h"
#include "server/pool/job.h"

namespace markval::pomdp {

// The fields mean what they do in InspectModelResponse, in model.proto.
struct ChainReport {
  bool irreducible = false;
  int32_t closed_classes = 0;
  int32_t period = 0;
  std::vector<int32_t> distinguishable;
  std::vector<int32_t> reset_action;
  std::vector<int32_t> reset_observation;
  bool guaranteed = false;
  std::string reason;
};

// Examines the chain of a behaviour that gives every action some chance.
ChainReport Inspect(const Model& model, Job& job);

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_REPORT_H_
