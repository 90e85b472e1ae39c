#ifndef MARKVAL_SERVER_CORE_LEARN_EXCHANGE_H_
#define MARKVAL_SERVER_CORE_LEARN_EXCHANGE_H_

#include "server/core/learn/options.h"
#include "server/core/model/exchange.h"

// The stored forms of policies, and of all that a learner is made from. They are beside
// Archive, so that it finds them.
namespace markval {

void Exchange(Archive& archive, features::FeatureTable& table);
void Exchange(Archive& archive, Policy& policy);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_EXCHANGE_H_
