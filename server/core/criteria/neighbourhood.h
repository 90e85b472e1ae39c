#ifndef MARKVAL_SERVER_CORE_CRITERIA_NEIGHBOURHOOD_H_
#define MARKVAL_SERVER_CORE_CRITERIA_NEIGHBOURHOOD_H_

#include <optional>

#include "server/core/model/model.h"

namespace markval::criteria {

// Some states and those nearest to them, as a small model in which to look for a better policy. It
// proves nothing about the whole. A pair that may lead out of it is left out or, where all of a
// state's pairs may, stays in that state instead.
struct Neighbourhood {
  // Nothing if it would not be much smaller than the whole.
  static std::optional<Neighbourhood> Of(const Model& whole, const Flags& centre);

  Array<int32_t> states;  // Each one's number in the whole,
  Array<uint32_t> pairs;  // and each pair's.
  Model model;            // Its rewards are left to be set.
};

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_NEIGHBOURHOOD_H_
