#include "server/rpc/session_spec.h"

#include <cmath>

#include "server/core/rules/build.h"
#include "server/rpc/columns.h"

namespace markval {
namespace {

absl::Status CheckSizes(const v1::SessionSpec& spec) {
  const bool box = !spec.box().low().empty() || !spec.box().high().empty();
  if (!spec.model().empty() && (box || spec.states() != 0 || spec.actions() != 0))
    return Error(kBadOption, "a model takes the place of states, actions and box");
  if (box && (spec.states() != 0 || spec.actions() < 0))
    return Error(kBadOption, "with a box, states must be 0 and actions must not be negative");
  if (!box &&
      (spec.states() < 0 || spec.actions() < 0 || (spec.states() == 0) != (spec.actions() == 0))) {
    return Error(kBadOption,
                 "states is {} and actions is {}; both must be positive, or both zero for a "
                 "session fed by logs",
                 spec.states(), spec.actions());
  }
  if (spec.actions() > kMaxActions)
    return Error(kOverLimit, "actions is {}; the limit is {}", spec.actions(), kMaxActions);
  return CheckLimit("states", spec.states(), limits().states);
}

// Those of a model from rules.
Spaces SpacesFor(const Model& model, const v1::SessionSpec& spec) {
  const auto states = model.spaces->states.valuations();
  const bool tabular =
      spec.features().empty() ? spec.method() != "tiled" : spec.features() == "tabular";
  if (!states || tabular) return *model.spaces;
  return {Labels(), model.spaces->actions, rules::BoxOf(states->variables)};
}

}  // namespace

absl::StatusOr<SessionOptions> Decode(const v1::SessionSpec& given,
                                      std::shared_ptr<const Model> model) {
  RETURN_IF_ERROR(CheckSizes(given));
  v1::SessionSpec spec = given;
  if (spec.method().empty()) spec.set_method("model");
  if (model && model->gamma && !spec.has_gamma()) spec.set_gamma(*model->gamma);
  if (model && model->costs) spec.set_minimize(true);
  if (!spec.has_gamma()) return Error(kBadOption, "there is no discount: give gamma");
  Spaces spaces{Labels(spec.states()), Labels(spec.actions()), Decode(spec.box())};
  if (model && model->definition.has_rules()) {
    spaces = SpacesFor(*std::exchange(model, nullptr), spec);
    spec.clear_model();
    if (spaces.box.dimension() > 0) Encode(spaces.box, spec.mutable_box());
  }
  learn::LearnerOptions learner{.method = spec.method(),
                                .gamma = spec.gamma(),
                                .features = {spec.features(), nullptr, std::move(model)},
                                .lambda = spec.lambda(),
                                .replacing_traces = spec.replacing_traces(),
                                .every_visit = spec.every_visit(),
                                .semi_gradient = spec.semi_gradient(),
                                .step_decay = spec.step_decay(),
                                .exploration_decay = spec.exploration_decay(),
                                .minimize = spec.minimize(),
                                .sampled_rewards = spec.sampled_rewards()};
  if (spec.has_step_size()) learner.step_size = spec.step_size();
  if (spec.has_caution()) learner.caution = spec.caution();
  if (spec.has_epsilon()) learner.epsilon = spec.epsilon();
  if (spec.has_temperature()) learner.temperature = spec.temperature();
  if (spec.has_reward_range())
    learner.reward_range = {spec.reward_range().low(), spec.reward_range().high()};
  if (spec.has_return_range())
    learner.return_range = {spec.return_range().low(), spec.return_range().high()};
  return SessionOptions{
      {std::move(learner), std::move(spaces)}, spec.seed(), spec.SerializeAsString()};
}

void Encode(const learn::Range& range, v1::Range* message) {
  message->set_low(range.low);
  message->set_high(range.high);
}

void DescribeSession(const std::string& name, const Session& session, v1::Session* message) {
  const Session::Info info = session.info();
  v1::SessionSpec& spec = *message->mutable_spec();
  spec.ParseFromString(session.options().request);
  spec.set_name(name);
  spec.set_states(info.states);
  spec.set_actions(info.actions);
  if (info.axes.box.dimension() > 0) EncodeAxes(info.axes, spec.mutable_box());
  message->set_transitions(info.totals.transitions);
  message->set_episodes(info.totals.episodes);
  message->set_breaks(info.breaks);
  message->set_clamped(info.totals.clamped);
  message->set_guarantee(info.guarantee);
  message->set_diverged(info.totals.diverged_at > 0);
  message->set_warning(info.warning);
}

void AddHistory(const Session& session, v1::Session* message) {
  int64_t before = 0;
  for (const auto& [transitions, endings, squared_errors] : session.history()) {
    v1::Period& period = *message->add_history();
    period.set_transitions(transitions);
    if (endings.whole > 0)
      period.set_mean_return(endings.returns / static_cast<double>(endings.whole));
    period.set_td_error(std::sqrt(squared_errors / static_cast<double>(transitions - before)));
    before = transitions;
  }
}

}  // namespace markval
