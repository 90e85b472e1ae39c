#ifndef MARKVAL_SERVER_CORE_RULES_EPISODES_H_
#define MARKVAL_SERVER_CORE_RULES_EPISODES_H_

#include <functional>
#include <memory>
#include <random>

#include "server/core/base/scramble.h"
#include "server/core/model/policy.h"
#include "server/core/rules/rules.h"

namespace markval::rules {

// Runs episodes straight from a model's rules, in several lanes at once.
class Episodes {
 public:
  static constexpr size_t kMostLanes = 256;

  // One step of each lane.
  struct Steps {
    Array<double> keys;
    std::vector<Choice> choices;
    Array<double> reward;
    Array<double> next_keys;
    Array<double> holding_time;  // Only in continuous time.
    Flags terminated;
    Flags truncated;  // The next state is never left, and goes on paying.
  };
  // Appends an action for each key. `allowed` has a flag for each of those and each action, or is
  // empty for all.
  using Chooser =
      std::function<absl::Status(View<double> keys, View<bool> allowed, std::vector<Choice>&)>;

  // The rules must outlive it. Episodes start from one of `starts` or, with none, anywhere.
  static absl::StatusOr<std::unique_ptr<Episodes>> Create(const Rules& rules, size_t reward,
                                                          Array<double> starts, uint64_t seed);
  virtual ~Episodes() = default;

  // Appends the key of a state to start in.
  absl::Status Start(Array<double>& keys);
  // Fills in the rest from `steps.keys`, of which there are at most kMostLanes.
  virtual absl::Status Advance(const Chooser& choose, Steps& steps) = 0;

 protected:
  Episodes(const Rules& rules, Array<double> starts, uint64_t seed)
      : rules_(rules), starts_(std::move(starts)), random_(seed) {}

  // Flags the states in which an episode is over.
  virtual absl::Status FindOver(View<double> keys, Flags& over) = 0;
  double Uniform() { return Fraction(random_()); }
  const Rules& rules() const { return rules_; }

 private:
  const Rules& rules_;
  const Array<double> starts_;
  std::mt19937_64 random_;
};

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_EPISODES_H_
