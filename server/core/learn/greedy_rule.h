#ifndef MARKVAL_SERVER_CORE_LEARN_GREEDY_RULE_H_
#define MARKVAL_SERVER_CORE_LEARN_GREEDY_RULE_H_

#include <memory>

#include "server/core/learn/trainer.h"

namespace markval::learn {

// The greedy policy on a box of a trainer that learns no more.
absl::StatusOr<Policy> MakeGreedyRule(std::unique_ptr<Trainer> trainer, Job& job);

// The trainer behind such a policy; null for any other.
const Trainer* TrainerOf(const Policy& policy);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_GREEDY_RULE_H_
