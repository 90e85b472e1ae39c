#include "server/rpc/answers.h"

#include <utility>

#include "server/core/question/follow_ups.h"
#include "server/rpc/columns.h"

namespace markval {
namespace {

void Encode(const std::pair<double, double>& ends, v1::Range* range) {
  range->set_low(ends.first);
  range->set_high(ends.second);
}

v1::StopReason Encode(engine::StopReason reason) {
  switch (reason) {
    case engine::StopReason::kConverged:
      return v1::STOP_REASON_CONVERGED;
    case engine::StopReason::kTimeLimit:
      return v1::STOP_REASON_TIME_LIMIT;
    case engine::StopReason::kRounding:
      return v1::STOP_REASON_ROUNDING;
    case engine::StopReason::kStalled:
      return v1::STOP_REASON_STALLED;
  }
  return v1::STOP_REASON_UNSPECIFIED;
}

void Summarise(const Model& model, const criteria::Solution& solution, v1::Summary* summary) {
  summary->set_stop_reason(Encode(solution.stop_reason));
  summary->set_error_bound(solution.error_bound);
  summary->set_tolerance(solution.tolerance);
  if (solution.start_value) summary->set_start_value(*solution.start_value);
  if (solution.start_error_bound) summary->set_start_error_bound(*solution.start_error_bound);
  if (solution.start_range) Encode(*solution.start_range, summary->mutable_start_range());
  if (solution.interval) Encode(*solution.interval, summary->mutable_interval());
  summary->mutable_notes()->Assign(solution.notes.begin(), solution.notes.end());
  if (solution.gain) summary->set_gain(*solution.gain);
  if (solution.occupancy_error) summary->set_occupancy_error(*solution.occupancy_error);
  summary->set_states(model.spaces->states.size());
  summary->set_actions(model.spaces->actions.size());
  summary->set_iterations(solution.iterations);
  summary->set_seconds(solution.seconds);
  for (const engine::Phase& phase : solution.phases) {
    v1::Phase& message = *summary->add_phases();
    message.set_name(NameOf(phase.method));
    message.set_steps(phase.steps);
    message.set_work(phase.work);
    message.set_error_bound(phase.error_bound);
  }
}

void SummariseFollowUps(const criteria::Solution& solution, v1::Summary* summary) {
  for (const criteria::Total& total : solution.totals) {
    v1::Total& message = *summary->add_totals();
    message.set_name(total.name);
    message.set_value(total.value);
    message.set_error_bound(total.error_bound);
    if (total.price) message.set_price(*total.price);
  }
  for (const criteria::Quantile& quantile : solution.quantiles) {
    v1::Quantile& message = *summary->add_quantiles();
    message.set_level(quantile.level);
    message.set_value(quantile.value);
    Encode(quantile.interval, message.mutable_interval());
    message.set_tail_mean(quantile.tail_mean);
    Encode(quantile.tail_interval, message.mutable_tail_interval());
  }
  if (!solution.rules) return;
  v1::PolicyRules& message = *summary->mutable_rules();
  message.mutable_lines()->Assign(solution.rules->lines.begin(), solution.rules->lines.end());
  message.set_share(solution.rules->share);
  message.set_loss(solution.rules->loss);
  message.set_error_bound(solution.rules->error_bound);
}

void Summarise(const approximate::Approximation& found, v1::Approximation* message) {
  message->set_error(found.error);
  message->set_least_error(found.least_error);
  if (found.bound) message->set_bound(*found.bound);
  if (found.rank) message->set_rank(*found.rank);
}

void Summarise(const pomdp::PomdpSolution& found, v1::Summary* summary) {
  if (found.action) summary->set_action(*found.action);
  if (!found.margin) {
    summary->set_lower_bound(found.lower_bound);
    summary->set_upper_bound(found.upper_bound);
    return;
  }
  summary->mutable_interval()->set_low(summary->start_value() - *found.margin);
  summary->mutable_interval()->set_high(summary->start_value() + *found.margin);
}

void PutOutcomes(const Array<Transition>& all, Chunks& chunks, v1::Outcomes* rows) {
  chunks.Put(all, rows->mutable_state(), &Transition::state);
  chunks.Put(all, rows->mutable_action(), &Transition::action);
  chunks.Put(all, rows->mutable_next_state(), &Transition::reached);
  chunks.Put(all, rows->mutable_probability(), &Transition::probability);
  chunks.Put(all, rows->mutable_reward(), &Transition::reward);
  chunks.Put(all, rows->mutable_terminated(), &Transition::terminated);
}

void PutNumbers(const std::string& name, const Array<double>& values, Chunks& chunks,
                v1::Numbers* message) {
  message->set_name(name);
  chunks.Put(values, message->mutable_values());
}

// `actions` has a run for each stage, with -1 in a terminal state.
Policy PolicyOf(View<int32_t> actions, const std::shared_ptr<const Spaces>& spaces) {
  const int32_t states = spaces->states.size();
  Policy policy{.spaces = spaces};
  for (; !actions.empty(); actions = actions.subspan(states)) {
    Array<Policy::Entry>& entries = policy.stages.emplace_back();
    for (int32_t state = 0; state < states; ++state) {
      if (actions[state] >= 0) entries.push_back({state, actions[state], 1});
    }
  }
  if (policy.stages.size() == 1) policy.entries = std::move(std::exchange(policy.stages, {})[0]);
  return policy;
}

}  // namespace

void Found::Keep(question::Result result) {
  if (auto* const exact = std::get_if<criteria::Solution>(&result)) solution = std::move(*exact);
  if (auto* const own = std::get_if<approximate::Approximation>(&result)) {
    solution = std::move(approximation.emplace(std::move(*own)).solution);
    weights = {std::move(approximation->weights), approximation->features};
  } else if (auto* const beliefs = std::get_if<pomdp::PomdpSolution>(&result)) {
    solution = std::move(hidden.emplace(std::move(*beliefs)).solution);
    weights = {std::move(hidden->weights), hidden->features};
  }
}

void Found::KeepFirstStage() {
  if (!model->cluster) return solution.KeepFirstStage(*model);
  solution.values.resize(std::min<size_t>(solution.values.size(), model->cluster->states));
  solution.policy.resize(solution.values.size());
}

std::shared_ptr<const Policy> Found::BestPolicy() const {
  if (hidden) {
    auto policy = pomdp::MakeVectorPolicy(hidden->vectors, model->spaces->actions);
    return policy.ok() ? std::make_shared<Policy>(*std::move(policy)) : nullptr;
  }
  if (solution.stop_reason != engine::StopReason::kConverged) return nullptr;
  if (model->cluster) return std::make_shared<Policy>(PolicyOf(solution.policy, model->spaces));
  return std::make_shared<Policy>(question::PlanOf(*model, solution).ToPolicy(*model));
}

absl::Status SendAnswer(const Found& found, const v1::Question& question,
                        absl::FunctionRef<absl::Status(v1::Answer&)> send) {
  const Model& model = *found.model;
  const criteria::Solution& solution = found.solution;
  v1::Answer answer;
  Summarise(model, solution, answer.mutable_summary());
  SummariseFollowUps(solution, answer.mutable_summary());
  if (found.hidden) Summarise(*found.hidden, answer.mutable_summary());
  if (found.approximation)
    Summarise(*found.approximation, answer.mutable_summary()->mutable_approximation());
  if (question.summary_only()) return send(answer);

  const bool by_pair =
      !solution.q.empty() || !solution.chances.empty() || !solution.gradient.empty();
  Array<int32_t> q_state(by_pair ? model.action.size() : 0);
  for (int32_t state = 0; by_pair && state < model.dynamics.states(); ++state) {
    for (const uint32_t pair : model.dynamics.pairs(state)) q_state[pair] = state;
  }
  constexpr size_t kUsualColumns = 8;
  constexpr size_t kNumbersOfAMessage = 1 << 18;
  Chunks chunks(
      kNumbersOfAMessage / (kUsualColumns + solution.gradient.size() + found.draws.size()) + 1);
  do {
    v1::AnswerColumns& columns = *answer.mutable_columns();
    chunks.Put(solution.values, columns.mutable_values());
    chunks.Put(solution.policy, columns.mutable_policy());
    chunks.Put(q_state, columns.mutable_q_state());
    chunks.Put(View<int32_t>(model.action).first(q_state.size()), columns.mutable_q_action());
    chunks.Put(solution.q, columns.mutable_q());
    chunks.Put(solution.occupancy, columns.mutable_occupancy());
    chunks.Put(solution.gains, columns.mutable_gains());
    chunks.Put(solution.chances, columns.mutable_chances());
    chunks.Put(solution.deviation, columns.mutable_deviation());
    for (const NamedReward& one : solution.gradient)
      PutNumbers(one.name, one.of_pair, chunks, answer.add_gradient());
    for (const auto& [name, column] : found.draws)
      PutNumbers(name, column, chunks, answer.add_draws());
    if (!solution.adversary.empty())
      PutOutcomes(solution.adversary, chunks, answer.mutable_adversary());
    if (found.weights.features > 0) PutWeights(found.weights, chunks, answer.mutable_weights());
    if (found.hidden && found.hidden->vectors.states > 0)
      PutVectors(found.hidden->vectors, chunks, answer.mutable_vectors());
    if (found.approximation && found.approximation->model)
      PutFeatureModel(*found.approximation->model, chunks, answer.mutable_feature_model());
    if (question.labels())
      PutLabels(*model.spaces, chunks, answer.mutable_labels(),
                {.valuations = question.valuations()});
    RETURN_IF_ERROR(send(answer));
    answer.clear_summary();
    answer.clear_gradient();
    answer.clear_draws();
  } while (chunks.Next());
  for (size_t at = 0; at < found.page.size(); at += Chunks::kBytes) {
    answer.Clear();
    answer.set_page(found.page.substr(at, Chunks::kBytes));
    RETURN_IF_ERROR(send(answer));
  }
  return absl::OkStatus();
}

}  // namespace markval
