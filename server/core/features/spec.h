#ifndef MARKVAL_SERVER_CORE_FEATURES_SPEC_H_
#define MARKVAL_SERVER_CORE_FEATURES_SPEC_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "server/core/base/error.h"
#include "server/core/features/features.h"

namespace markval::features {

// Numbers that a user supplies for features: a row for each state, pair or anchor.
struct FeatureTable {
  SparseRows rows;
  int32_t columns = 0;
  // What each row is about, by the labels of `spaces`. Without them, rows go by position.
  Array<int32_t> state;
  Array<int32_t> action;
  std::shared_ptr<const Spaces> spaces;
  std::vector<std::string> names;  // The headers of the columns, if it came with them. Not stored.
};

// The fields mean what they do in FeatureSource, in features.proto.
struct FeatureSource {
  std::string spec;
  std::shared_ptr<const FeatureTable> table;
  std::shared_ptr<const Model> pomdp;  // Where the states are its beliefs.

  bool empty() const { return spec.empty() && !table; }
};

// How values depend on a state: linearly on its features, unless one of the other fields is set.
struct Representation {
  std::shared_ptr<const Features> features;
  std::vector<int32_t> hidden;  // The layers of a neural network over the features.
  int32_t neighbors = 0;        // How many stored samples, nearest by features, are averaged.

  bool linear() const { return hidden.empty() && neighbors == 0; }
};

using MadeMap = absl::StatusOr<std::shared_ptr<const Features>>;
// Makes a map of a POMDP's beliefs: on so many `visited` ones, or else on a grid of so many nodes.
using BeliefMaker = MadeMap (*)(const Model& pomdp, const Box& box, bool visited, int32_t count);

// Parses the spec and matches the table to `spaces`. A map that is too large is refused before it
// is made. REQUIRES: `on_beliefs`, if the source has a POMDP.
absl::StatusOr<Representation> MakeRepresentation(const FeatureSource& source, const Spaces& spaces,
                                                  BeliefMaker on_beliefs = nullptr);

}  // namespace markval::features

#endif  // MARKVAL_SERVER_CORE_FEATURES_SPEC_H_
