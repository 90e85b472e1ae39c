#ifndef MARKVAL_SERVER_CORE_QUESTION_QUESTION_H_
#define MARKVAL_SERVER_CORE_QUESTION_QUESTION_H_

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/core/approximate/approximate.h"
#include "server/core/criteria/constrained.h"
#include "server/core/criteria/solve.h"
#include "server/core/criteria/spread.h"
#include "server/core/pomdp/solve_pomdp.h"
#include "server/core/prism/property.h"
#include "server/core/question/changes.h"
#include "server/core/rules/formulas.h"

// What a user may ask of a model: its one validation, and its one dispatch.
namespace markval::question {

// A question as it arrives. The fields mean what they do in Question, in solve.proto.
struct Options {
  const Policy* policy = nullptr;  // To evaluate. Null asks for the best.
  std::optional<double> gamma;
  std::optional<double> horizon;
  bool average = false;
  bool minimize = false;
  std::optional<double> tolerance;
  std::optional<double> time_limit;
  bool q = false;
  bool occupancy = false;
  bool stages = false;
  View<double> terminal_values;
  std::vector<std::string> targets;
  bool reach = false;
  features::FeatureSource features;
  std::optional<double> lambda;
  std::string weighting;
  std::shared_ptr<const features::FeatureTable> state_weights;
  bool feature_model = false;
  int32_t episodes = 0;
  uint64_t seed = 0;
  std::string reward;
  Parameters parameters;
  std::string property;
  // These take the place of `policy`, `terminal_values` and `targets`.
  const rules::Formulas* policy_formulas = nullptr;
  std::shared_ptr<const features::FeatureTable> terminal_table;
  const rules::Formulas* target_formula = nullptr;

  Parameters mixture;
  Changes changes;
  View<double> initial_values;
  bool totals = false;
  Parameters at_most;
  Parameters at_least;
  std::optional<double> temperature;
  bool gradient = false;
  bellman::Uncertainty uncertainty;
  bool spread = false;
  std::vector<double> quantiles;
  bool rules = false;
  // These take the place of `changes.rewards`, `changes.varied` and `initial_values`.
  std::shared_ptr<const features::FeatureTable> reward_table;
  std::shared_ptr<const features::FeatureTable> stage_table;
  std::shared_ptr<const features::FeatureTable> initial_table;
};

// A valid question. Each kind holds only the options that apply to it.
using Question = std::variant<criteria::Query, criteria::ConstrainedQuery,
                              approximate::ProjectionQuery, approximate::AnchorQuery,
                              pomdp::BoundsQuery, pomdp::AnchorQuery, pomdp::SimulationQuery>;

// What is to be worked out about the policy, once that is known.
struct FollowUps {
  bool any() const { return totals || gradient || trace || rules || spread; }

  bool totals = false;
  bool gradient = false;
  bool trace = false;
  bool rules = false;
  std::optional<criteria::SpreadOptions> spread;
};

// A valid question, with the model that it is about and all that it refers to but a given policy.
struct Posed {
  Variant variant;
  Question question;
  std::unique_ptr<const Policy> policy;
  Array<double> reward;
  Array<double> terminal_values;
  Array<double> absorbed;
  std::optional<prism::Property> property;
  std::vector<Variant> stages;  // Empty if all are alike.
  std::vector<NamedReward> mixtures;
  Array<double> initial_values;
  std::unique_ptr<const Plan> plan;
  FollowUps follow_ups;
};

// Refuses an option that is out of range, or that the kind of question does not take. Other
// parameters may have the model built again, and so may a property of one that was not built.
absl::StatusOr<Posed> Pose(const std::shared_ptr<const Model>& model, Options options, Job& job,
                           const rules::Watcher& watcher = nullptr);

using Result = std::variant<criteria::Solution, approximate::Approximation, pomdp::PomdpSolution>;

absl::StatusOr<Result> Answer(const Posed& posed, engine::Effort effort, Job& job);
// The same for an exact question.
absl::StatusOr<criteria::Solution> AnswerExactly(const Posed& posed, engine::Monitor& monitor);

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_QUESTION_H_
