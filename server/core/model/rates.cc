#include "server/core/model/rates.h"

#include <algorithm>
#include <cmath>

namespace markval::inline model {

double Uniformise(Dynamics& dynamics) {
  Array<double>& entries = dynamics.rows.value;
  int exponent = 0;
  std::frexp(std::ranges::min(entries), &exponent);
  const double rate = std::ldexp(1, exponent);
  for (double& entry : entries) entry = (std::signbit(entry) ? 1 : 0) + entry / rate;
  for (double& ending : dynamics.termination) ending /= rate;
  dynamics.terms += 4;  // For the roundings in a discount and a reward that are scaled to the rate.
  return rate;
}

}  // namespace markval::inline model
