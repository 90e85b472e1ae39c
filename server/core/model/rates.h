#ifndef MARKVAL_SERVER_CORE_MODEL_RATES_H_
#define MARKVAL_SERVER_CORE_MODEL_RATES_H_

#include <cmath>

#include "server/core/model/model.h"

// Models in continuous time.
namespace markval::inline model {

// Turns rows of rates into those of the uniformised chain, and returns its rate. That is the least
// power of two above every rate of leaving a state, so the division is exact. It takes shifts.
//
// REQUIRES: each row is that of a generator: it has an entry for its own state, which is minus the
// sum of the others and of its termination, and is -0.0 if there are none.
double Uniformise(Dynamics& dynamics);

// An exponential time, from a number `drawn` uniformly from [0, 1). A state that is never left is
// watched for one unit of time.
inline double HoldingTime(double leaving_rate, double drawn) {
  return leaving_rate > 0 ? -std::log1p(-drawn) / leaving_rate : 1;
}

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_RATES_H_
