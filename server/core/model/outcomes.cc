#include "server/core/model/outcomes.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "server/core/base/limits.h"

namespace markval::inline model {

absl::Status OutcomeBuilder::Add(View<Transition> rows) {
  const Transition& first = rows[0];
  double total = 0;
  double reward = 0;
  double size = 0;
  double shared_reward = NAN;  // That of every possible outcome, if they agree. It is exact.
  double termination = 0;
  next_state_.clear();
  probability_.clear();
  for (const Transition& row : rows) {
    RETURN_IF_ERROR(Check(row));
    if (row.probability < 0 && builder_.rates()) {
      next_state_.push_back(row.reached());
      probability_.push_back(row.probability);
    }
    if (row.probability <= 0) continue;
    shared_reward = total == 0 || row.reward == shared_reward ? row.reward : NAN;
    total += row.probability;
    reward += row.probability * row.reward;
    size += row.probability * std::abs(row.reward);
    if (row.terminated()) {
      termination += row.probability;
    } else {
      next_state_.push_back(row.next_state);
      probability_.push_back(row.probability);
    }
  }
  // A mean that is zero but for rounding must not make a total infinite.
  if (std::abs(reward) <= 4e-16 * static_cast<double>(rows.size()) * size) reward = 0;
  if (total > 0 && !builder_.rates())
    reward = std::isnan(shared_reward) ? reward / total : shared_reward;
  const auto successors = static_cast<int32_t>(next_state_.size());
  const absl::Status status = builder_.Add({{&first.state, 1},
                                            {&first.action, 1},
                                            {&reward, 1},
                                            {&successors, 1},
                                            {&termination, 1},
                                            next_state_,
                                            probability_});
  if (!status.ok()) return AtRow(first.row, status);
  for (const Transition& row :
       keeps_all_ || std::isnan(shared_reward) || termination > 0 ? rows : rows.first(0)) {
    if (row.probability <= 0 || (builder_.rates() && !row.terminated())) continue;
    kept_.Append(builder_.rates() ? row.reached() : row.next_state,
                 row.probability / (builder_.rates() ? 1 : total));
    kept_reward_.push_back(row.reward);
  }
  kept_.begin.push_back(kept_.column.size());
  return absl::OkStatus();
}

absl::Status OutcomeBuilder::Check(const Transition& row) const {
  const auto bad = [&](const char* name, auto value, const std::string& rule) {
    return AtRow(row.row, Error(kBadModel, "{} is {}; it must be {}", name, value, rule));
  };
  // One above 1 is left to the check of the sum, which can see whether the row holds counts.
  if (!builder_.rates() &&
      !(row.probability >= -kNegativeTolerance && row.probability <= kMaxReward))
    return bad("probability", row.probability, "from 0 to 1");
  if (std::isnan(row.probability)) return bad("rate", row.probability, "from 0 to 1e30");
  if (row.probability > 0 && !(std::abs(row.reward) <= kMaxReward))
    return bad("reward", row.reward, "finite and within 1e100 of zero");
  if (row.reached() >= builder_.states())
    return bad("next_state", row.reached(), fmt::format("from 0 to {}", builder_.states() - 1));
  return absl::OkStatus();
}

absl::StatusOr<Model> OutcomeBuilder::Finish() && {
  ASSIGN_OR_RETURN(Model model, std::move(builder_).Finish());
  if (kept_.column.empty()) return model;
  if (model.uniform_rate > 0) {
    for (double& rate : kept_.value) rate /= model.uniform_rate;
    model.endings = std::move(kept_);
    return model;
  }
  model.outcomes = std::move(kept_);
  model.outcome_reward = std::move(kept_reward_);
  return model;
}

absl::StatusOr<Model> BuildFromTransitions(Array<Transition>& transitions, ModelBuilder builder,
                                           bool keep_all) {
  const auto key = [](const Transition& t) { return std::tie(t.state, t.action, t.row); };
  if (!std::ranges::is_sorted(transitions, {}, key)) std::ranges::sort(transitions, {}, key);
  OutcomeBuilder pairs(std::move(builder), keep_all);
  for (auto first = transitions.begin(); first != transitions.end();) {
    const auto end = std::find_if(first, transitions.end(), [&](const Transition& t) {
      return t.state != first->state || t.action != first->action;
    });
    RETURN_IF_ERROR(pairs.Add({std::exchange(first, end), end}));
  }
  return std::move(pairs).Finish();
}

}  // namespace markval::inline model
