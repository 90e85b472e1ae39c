#ifndef MARKVAL_SERVER_CORE_LEARN_ESTIMATE_H_
#define MARKVAL_SERVER_CORE_LEARN_ESTIMATE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "server/core/learn/options.h"
#include "server/core/linear/equations.h"

namespace markval {

// At gamma 1, a cycle with fewer is taken to have a way out that the data has not yet shown.
inline constexpr double kVisitsToTrustACycle = 10;

// What has been learned about one state. The fields mean what they do in QueryResponse.
struct Knowledge {
  double value = 0;
  int32_t action = -1;
  double coverage = 0;
};

// The fields mean what they do in Estimate, in session.proto.
struct MeanValue {
  double value = 0;
  double coverage = 0;
  std::optional<Range> interval;
  std::optional<double> seldom;
};

// The fields mean what they do in Weights, in features.proto.
struct Weights {
  Array<double> values;
  int32_t features = 0;
  std::vector<int32_t> thin;
};

// Answers questions about states, which must lie within their spaces.
class Estimate {
 public:
  virtual ~Estimate() = default;

  // Fills in an entry of `known` for each state. A learner of the optimal policy also fills `q`, if
  // it is not empty, with a row of action values for each state, NaN where untried. One that
  // reports an average of its weights uses its latest if `exploring`.
  virtual void Assess(const States& states, bool exploring, std::span<Knowledge> known,
                      std::span<double> q) const = 0;

  // The mean value of `states`, whose `chances` sum to 1 and come from so many `samples`.
  virtual MeanValue Mean(const States& states, View<double> chances, double samples,
                         Job& job) const;

  virtual absl::StatusOr<Weights> weights() const;
  virtual absl::StatusOr<FeatureModel> feature_model(Job& job) const;
  // The finite model that the data estimates.
  virtual absl::StatusOr<Model> model() const;
};

// The best of the actions whose values are not NaN, and of equals the first.
Knowledge Greedy(View<double> q, double sign, double coverage);

// Assesses states for a learner of the optimal policy. `values(rows, i, q)` fills in the action
// values of the state that is row i, and returns its coverage.
template <typename Values>
void AssessActions(const Features& features, const States& states, int32_t actions, double sign,
                   std::span<Knowledge> known, std::span<double> q, const Values& values) {
  std::vector<double> scratch(q.empty() ? actions : 0);
  EncodeRuns(features, states, [&](size_t first, const Encoded& rows, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      const std::span<double> row = q.empty() ? scratch : q.subspan((first + i) * actions, actions);
      const double coverage = values(rows, i, row);
      known[first + i] = Greedy(row, sign, coverage);
    }
  });
}

// Assesses states by a `function` that gives the Reported value and the Coverage of a row.
template <typename Function>
void AssessValues(const Features& features, const Function& function, const States& states,
                  std::span<Knowledge> known) {
  EncodeRuns(features, states, [&](size_t first, const Encoded& rows, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      known[first + i] = {function.Reported(rows[i]), -1, function.Coverage(rows[i])};
    }
  });
}

// The share of a row, by absolute size, whose weights `seen` accepts.
template <typename Seen>
double Support(const Row& row, const Seen& seen) {
  double part = 0;
  double all = 0;
  row.ForEach([&](int32_t i, double x) {
    all += std::abs(x);
    part += seen(i) ? std::abs(x) : 0;
  });
  return all == 0 ? 1 : part / all;
}

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_ESTIMATE_H_
