#ifndef MARKVAL_SERVER_CORE_BELLMAN_SHIFTED_POLICY_H_
#define MARKVAL_SERVER_CORE_BELLMAN_SHIFTED_POLICY_H_

#include "server/core/bellman/problem.h"
#include "server/core/bellman/transitions.h"

namespace markval::bellman {

// The matrix of a policy on dynamics with shifts, which multiplies without being written out.
// `choice` is as in Choices. The dynamics must outlive it.
Transitions ShiftedPolicy(const Dynamics& dynamics, View<int32_t> choice, Job& job);

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_SHIFTED_POLICY_H_
