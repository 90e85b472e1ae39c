#ifndef MARKVAL_TESTS_UNIT_SUPPORT_H_
#define MARKVAL_TESTS_UNIT_SUPPORT_H_

#include <gmock/gmock.h>

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "server/core/model/builder.h"
#include "tests/unit/asking.h"

namespace markval {

// One state-action pair of a test model.
struct Pair {
  int32_t state;
  int32_t action;
  double reward;
  std::vector<std::pair<int32_t, double>> successors;
  double termination = 0;
};

inline absl::StatusOr<Model> Build(int32_t states, const std::vector<Pair>& pairs,
                                   const std::vector<double>& start = {}) {
  ModelBuilder builder(states);
  for (const Pair& pair : pairs) {
    std::vector<int32_t> next_state;
    std::vector<double> probability;
    for (const auto& [state, chance] : pair.successors) {
      next_state.push_back(state);
      probability.push_back(chance);
    }
    const auto count = static_cast<int32_t>(next_state.size());
    RETURN_IF_ERROR(builder.Add({{&pair.state, 1},
                                 {&pair.action, 1},
                                 {&pair.reward, 1},
                                 {&count, 1},
                                 {&pair.termination, 1},
                                 next_state,
                                 probability}));
  }
  RETURN_IF_ERROR(builder.Add({.start = start}));
  return std::move(builder).Finish();
}

inline Pool& TestPool() {
  static Pool pool(3);
  return pool;
}

using criteria::Solution;
using engine::Method;
using engine::StopReason;

template <typename Found = Solution>
absl::StatusOr<Found> Solved(const Model& model, const SolveOptions& options) {
  Job job(TestPool());
  ASSIGN_OR_RETURN(question::Result result, Asked(model, options, job));
  return std::get<Found>(std::move(result));
}

template <typename Found = Solution>
absl::StatusOr<Found> Evaluated(const Model& model, const Policy& policy, SolveOptions options) {
  options.policy = &policy;
  return Solved<Found>(model, options);
}

// A count of random trials, times MARKVAL_TRIALS for a longer run.
inline int Trials(int usual) {
  const char* factor = std::getenv("MARKVAL_TRIALS");  // NOLINT(concurrency-mt-unsafe)
  return factor == nullptr ? usual : usual * std::stoi(factor);
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches an error with this reason whose text has `text` in it.
MATCHER_P2(Fails, reason, text, "fails with " + std::string(reason.word) + ": " + text) {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return ReasonOf(status) == reason.word && status.message().find(text) != absl::string_view::npos;
}

inline auto Near(const std::vector<double>& expected, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

}  // namespace markval

#endif  // MARKVAL_TESTS_UNIT_SUPPORT_H_
