#ifndef MARKVAL_SERVER_CORE_PRISM_PROPERTY_H_
#define MARKVAL_SERVER_CORE_PRISM_PROPERTY_H_

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "server/core/rules/rules.h"

// Properties and conditions, about any built model. They may use its variables and labels, the
// constants and formulas of its program, and all that its file of properties declares.
namespace markval::prism {

// A query, with its conditions worked out for each state.
struct Property {
  enum class Measure : uint8_t { kProbability, kReward, kTime, kShare };
  enum class Path : uint8_t { kUntil, kCumulative, kInstant, kSteady };
  // How the values of some states become one.
  enum class Filter : uint8_t { kRange, kMinimum, kMaximum, kMean, kSum, kFirst };

  Measure measure;
  Path path;
  std::optional<bool> minimize;
  std::optional<bool> nature_minimizes;
  size_t reward = 0;  // Among the model's named ones.
  Flags condition;    // What must hold until the goal. Empty for nothing.
  Flags goal;         // Or the states whose share is asked for.
  // The steps or times between which it counts.
  double from = 0;
  double until = HUGE_VAL;
  std::optional<Filter> filter;
  Flags filtered;
};

struct ListedProperty {
  std::string name;  // Its number, from 1, if it has none.
  std::string text;
};

// Those of a file.
absl::StatusOr<std::vector<ListedProperty>> ListProperties(const std::string& file);

// Refuses a definition whose text is malformed, and `parameters` that it does not declare and that
// are not among `others`.
absl::Status CheckConstants(const Definition& definition, const Parameters& parameters,
                            const Parameters& others);

// `text` is a property, or the name of one in the model's file. `parameters` take the place of the
// model's own.
absl::StatusOr<Property> ReadProperty(std::string_view text, const Model& model,
                                      const Parameters& parameters, Job& job);

// Has the `rules` of an unbuilt model's program stop wherever a property is decided. Returns which
// of their rewards it needs, if any.
absl::StatusOr<std::optional<size_t>> StopWhereDecided(std::string_view text, const Model& model,
                                                       const Parameters& parameters,
                                                       rules::Rules& rules);

// Flags the states where the expression of a target holds.
absl::StatusOr<Flags> ReadTarget(std::string_view text, const Model& model,
                                 const Parameters& parameters, Job& job);

}  // namespace markval::prism

#endif  // MARKVAL_SERVER_CORE_PRISM_PROPERTY_H_
