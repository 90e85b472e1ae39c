#include "server/core/learn/learner.h"

#include <array>

#include "server/core/solve/solve.h"

namespace markval {
namespace {

struct Maker {
  std::string_view name;
  absl::StatusOr<std::unique_ptr<Learner>> (*make)(const LearnerOptions&);
};

constexpr std::array kMethods = {Maker{"model", MakeCounts}, Maker{"td", MakeTd}};

}  // namespace

absl::StatusOr<std::unique_ptr<Learner>> MakeLearner(const LearnerOptions& options) {
  RETURN_IF_ERROR(CheckGamma(options.gamma));
  if (options.step_size && !(*options.step_size > 0 && *options.step_size <= 1)) {
    return Error(kBadOption, "step_size is {}; it must be above 0 and at most 1",
                 *options.step_size);
  }
  std::string names;
  for (const Maker& method : kMethods) {
    if (method.name == options.method) return method.make(options);
    names += (names.empty() ? "" : ", ") + std::string(method.name);
  }
  return Error(kBadOption, "method is {}; it must be one of {}", Quote(options.method), names);
}

absl::StatusOr<View<double>> Records(const Snapshot& snapshot, std::string_view name,
                                     size_t width) {
  const auto found = snapshot.find(name);
  if (found == snapshot.end() || found->second.size() % width != 0) {
    return absl::DataLossError(fmt::format("the snapshot's {} are missing or cut short", name));
  }
  return found->second;
}

}  // namespace markval
