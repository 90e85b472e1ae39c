#ifndef MARKVAL_SERVER_CORE_LEARN_LEARNER_H_
#define MARKVAL_SERVER_CORE_LEARN_LEARNER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/core/error.h"
#include "server/core/learn/batch.h"
#include "server/core/model/policy.h"
#include "server/pool/job.h"

namespace markval {

// The fields mean what they do in SessionSpec, in session.proto.
struct LearnerOptions {
  std::string method;
  double gamma = 0;
  std::optional<double> step_size;
  bool minimize = false;
  // The policy to evaluate, in the session's indices, or null.
  std::shared_ptr<const Policy> policy;
};

// What has been learned about one state. The fields mean what they do in QueryResponse.
struct Knowledge {
  double value = 0;
  int32_t action = -1;
  double coverage = 0;
};

// Answers queries.
class Estimate {
 public:
  virtual ~Estimate() = default;
  virtual Knowledge At(int32_t state) const = 0;
};

// All that a learner knows, as named arrays. Counts and indices are exact in a double.
using Snapshot = std::map<std::string, std::vector<double>, std::less<>>;

// Turns transitions into an estimate. Its state is a function of its batches, in order, and does
// not depend on where they are cut. Not thread-safe.
class Learner {
 public:
  using Fit = std::function<absl::StatusOr<std::shared_ptr<const Estimate>>(Job&)>;

  virtual ~Learner() = default;

  // Whether it seeks the optimal policy, rather than the value of one.
  virtual bool controls() const { return false; }

  // Makes room for these many states and actions, which never shrink.
  virtual void Grow(int32_t states, int32_t actions) = 0;
  // Refuses a batch that is well formed but that this learner cannot use.
  virtual absl::Status Check(const Batch& /*batch*/) const { return absl::OkStatus(); }
  virtual void Learn(const Batch& batch) = 0;

  // A learner either keeps its estimate current, or returns null here and must be fitted.
  virtual const Estimate* current() const { return nullptr; }
  // Copies what a fit needs, so that the result can run while learning goes on.
  virtual Fit BeginFit() const { return nullptr; }

  virtual Snapshot Save() const = 0;
  // Takes the place of all learning so far. The options and sizes must be those of the saver.
  virtual absl::Status Load(const Snapshot& snapshot) = 0;
};

absl::StatusOr<std::unique_ptr<Learner>> MakeLearner(const LearnerOptions& options);

// The named array of a snapshot, which must hold a whole number of records of `width`.
absl::StatusOr<View<double>> Records(const Snapshot& snapshot, std::string_view name, size_t width);

// The methods, each in its own file and listed in learner.cc.
absl::StatusOr<std::unique_ptr<Learner>> MakeCounts(const LearnerOptions& options);
absl::StatusOr<std::unique_ptr<Learner>> MakeTd(const LearnerOptions& options);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_LEARNER_H_
