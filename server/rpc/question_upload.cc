#include "server/rpc/question_upload.h"

#include <utility>

#include "server/rpc/rules.h"

namespace markval {
namespace {

// All but the tables.
question::Options OptionsOf(const v1::Question& question) {
  question::Options options{.average = question.average(),
                            .minimize = question.minimize(),
                            .q = question.q(),
                            .occupancy = question.occupancy(),
                            .stages = question.stages()};
  options.targets = {question.targets().begin(), question.targets().end()};
  if (!question.target().empty()) options.targets.push_back(question.target());
  options.reach = question.reach();
  if (question.has_gamma()) options.gamma = question.gamma();
  if (question.has_horizon()) options.horizon = question.horizon();
  if (question.has_duration()) options.horizon = question.duration();
  if (question.has_tolerance()) options.tolerance = question.tolerance();
  if (question.has_time_limit()) options.time_limit = question.time_limit();
  if (question.has_lambda()) options.lambda = question.lambda();
  options.features = {question.features()};
  options.weighting = question.weighting();
  options.feature_model = question.feature_model();
  options.episodes = question.episodes();
  options.seed = question.seed();
  options.reward = question.reward();
  options.parameters = Decode(question.parameters());
  options.property = question.property();
  options.mixture = Decode(question.mixture());
  options.totals = question.totals();
  options.at_most = Decode(question.at_most());
  options.at_least = Decode(question.at_least());
  if (question.has_temperature()) options.temperature = question.temperature();
  options.gradient = question.gradient();
  if (question.has_radius()) options.uncertainty.radius = question.radius();
  if (question.has_confidence()) options.uncertainty.confidence = question.confidence();
  options.uncertainty.optimistic = question.optimistic();
  options.uncertainty.adversary = question.adversary();
  options.spread = question.spread();
  options.quantiles = {question.quantiles().begin(), question.quantiles().end()};
  options.rules = question.rules();
  return options;
}

}  // namespace

absl::Status QuestionUpload::Begin(const v1::Question& first) {
  question_ = first;
  question_.clear_targets();
  question_.clear_at();
  question_.clear_target_formula();
  question_.clear_rewards();
  question_.clear_probabilities();
  if (!question_.has_horizon() || !question_.has_duration()) return absl::OkStatus();
  return Error(kBadOption, "give horizon or duration, and not both");
}

absl::Status QuestionUpload::Add(const v1::Question& chunk) {
  question_.mutable_targets()->MergeFrom(chunk.targets());
  question_.mutable_at()->MergeFrom(chunk.at());
  RETURN_IF_ERROR(Join(chunk.target_formula(), *question_.mutable_target_formula()));
  RETURN_IF_ERROR(terminal_values_.Add(chunk.terminal_values()));
  RETURN_IF_ERROR(feature_table_.Add(chunk.feature_table()));
  RETURN_IF_ERROR(state_weights_.Add(chunk.state_weights()));
  RETURN_IF_ERROR(initial_values_.Add(chunk.initial_values()));
  RETURN_IF_ERROR(reward_table_.Add(chunk.reward_table()));
  RETURN_IF_ERROR(stage_table_.Add(chunk.stage_table()));
  RETURN_IF_ERROR(draw_table_.Add(chunk.draw_table()));
  RETURN_IF_ERROR(rewards_.Add(chunk.rewards()));
  if (chunk.probabilities().ByteSizeLong() > 0)
    RETURN_IF_ERROR(probabilities_.Add(chunk.probabilities()));
  RETURN_IF_ERROR(varied_.Add(chunk.varied()));
  return varied_mixture_.Add(chunk.varied_mixture());
}

absl::StatusOr<question::Options> QuestionUpload::TakeOptions() {
  question::Options options = OptionsOf(question_);
  ASSIGN_OR_RETURN(target_, Decode(question_.target_formula()));
  if (target_) options.target_formula = &*target_;
  ASSIGN_OR_RETURN(options.terminal_table, std::move(terminal_values_).Finish());
  ASSIGN_OR_RETURN(options.features.table, std::move(feature_table_).Finish());
  ASSIGN_OR_RETURN(options.state_weights, std::move(state_weights_).Finish());
  ASSIGN_OR_RETURN(options.initial_table, std::move(initial_values_).Finish());
  ASSIGN_OR_RETURN(options.reward_table, std::move(reward_table_).Finish());
  ASSIGN_OR_RETURN(options.stage_table, std::move(stage_table_).Finish());
  ASSIGN_OR_RETURN(options.changes.rewards, rewards_.Arrays());
  ASSIGN_OR_RETURN(options.changes.varied, varied_.Arrays());
  ASSIGN_OR_RETURN(const std::vector<question::Numbers> chances, probabilities_.Arrays());
  if (chances.size() > 1) return Error(kBadOption, "probabilities must be one array");
  if (!chances.empty()) options.changes.probabilities = chances[0];
  return options;
}

absl::StatusOr<question::Draws> QuestionUpload::TakeDraws() {
  question::Draws draws{question_.draws()};
  ASSIGN_OR_RETURN(draws.mixture, varied_mixture_.Arrays());
  ASSIGN_OR_RETURN(draws.table, std::move(draw_table_).Finish());
  if (draws.count == 0 && !draws.table && !draws.mixture.empty())
    return Error(kBadOption, "a reward's weight may vary only in a sweep");
  return draws;
}

}  // namespace markval
