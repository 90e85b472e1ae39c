#ifndef MARKVAL_SERVER_CORE_LEARN_NEAR_DATA_H_
#define MARKVAL_SERVER_CORE_LEARN_NEAR_DATA_H_

#include <memory>

#include "server/core/learn/learner.h"

namespace markval::learn {

// Has a learner on the anchors of a box keep to where each action was tried, if they are so few
// that each reaches far. Any other learner is returned as it is.
std::unique_ptr<Learner> KeepingNearData(const std::shared_ptr<const Setup>& setup,
                                         std::unique_ptr<Learner> learner);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_NEAR_DATA_H_
