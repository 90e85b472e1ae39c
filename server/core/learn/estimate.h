#ifndef MARKVAL_SERVER_CORE_LEARN_ESTIMATE_H_
#define MARKVAL_SERVER_CORE_LEARN_ESTIMATE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/core/approximate/equations.h"
#include "server/core/learn/options.h"

namespace markval::learn {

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
  std::optional<double> fitted;
  std::optional<Range> interval;
  std::optional<Range> assumed_rewards;
  std::optional<double> seldom;
  std::string no_interval;
  std::string of;
  std::optional<double> unsettled;
  double clamped = 0;
  std::vector<std::string> warnings;
  Parameters importance;
};

// The fields mean what they do in LearnedRules, in session.proto.
struct ShortRules {
  std::vector<std::string> lines;
  double share;
  double loss;
};

// Where episodes start.
struct Start {
  States states;
  View<double> chances;     // They sum to 1.
  double count = HUGE_VAL;  // Of the episodes that they were counted from, if they were.
  bool of_data = false;     // It is where the episodes in the data start.
};

// What a value is compared with, if anything.
struct Baseline {
  explicit operator bool() const { return policy != nullptr || logged || !actions.empty(); }

  const Policy* policy = nullptr;  // In the indices of the session.
  bool logged = false;             // The behaviour behind the data.
  View<int32_t> actions;           // Those of a policy at each of the estimate's kept states.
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

  // Some fits are at first fit only to act. Such a one returns here the estimate that also answers
  // questions, and any other returns null.
  virtual absl::StatusOr<std::shared_ptr<const Estimate>> Judged(Job& /*job*/) const {
    return nullptr;
  }

  // The mean value of the start, less that of the baseline if there is one.
  virtual absl::StatusOr<MeanValue> Mean(const Start& start, Baseline against, Job& job) const;

  virtual absl::StatusOr<Weights> weights() const;
  virtual absl::StatusOr<approximate::FeatureModel> feature_model(Job& job) const;
  // The finite model that the data estimates.
  virtual absl::StatusOr<Model> model(Job& job) const;

  // The rest are for an estimate that chose its own features.
  virtual std::shared_ptr<const Rule> rule() const { return nullptr; }
  virtual absl::StatusOr<ShortRules> Rules(Job& job) const;
  virtual View<float> kept_states() const { return {}; }
};

// The best of the actions whose values are not NaN, and of equals the first.
Knowledge Greedy(View<double> q, double sign, double coverage);

// Assesses states for a learner of the optimal policy. `values(rows, i, q)` fills in the action
// values of the state that is row i, and returns its coverage.
template <typename Values>
void AssessActions(const features::Features& features, const States& states, int32_t actions,
                   double sign, std::span<Knowledge> known, std::span<double> q,
                   const Values& values) {
  std::vector<double> scratch(q.empty() ? actions : 0);
  features::EncodeRuns(features, states,
                       [&](size_t first, const features::Encoded& rows, size_t count) {
                         for (size_t i = 0; i < count; ++i) {
                           const std::span<double> row =
                               q.empty() ? scratch : q.subspan((first + i) * actions, actions);
                           const double coverage = values(rows, i, row);
                           known[first + i] = Greedy(row, sign, coverage);
                         }
                       });
}

// Assesses states by a `function` that gives the Reported value and the Coverage of a row.
template <typename Function>
void AssessValues(const features::Features& features, const Function& function,
                  const States& states, std::span<Knowledge> known) {
  features::EncodeRuns(
      features, states, [&](size_t first, const features::Encoded& rows, size_t count) {
        for (size_t i = 0; i < count; ++i) {
          known[first + i] = {function.Reported(rows[i]), -1, function.Coverage(rows[i])};
        }
      });
}

// The share of a row, by absolute size, whose weights `seen` accepts.
template <typename Seen>
double Support(const features::Row& row, const Seen& seen) {
  double part = 0;
  double all = 0;
  row.ForEach([&](int32_t i, double x) {
    all += std::abs(x);
    part += seen(i) ? std::abs(x) : 0;
  });
  return all == 0 ? 1 : part / all;
}

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_ESTIMATE_H_
