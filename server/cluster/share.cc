#include "server/cluster/share.h"

#include "server/core/base/memory.h"
#include "server/core/model/shifts.h"
#include "server/core/model/start.h"
#include "server/core/question/definition.h"

namespace markval::cluster {
namespace {

// Shifted rows need a value for each state in their reach, which must not cost more than they save.
absl::Status UnshiftIfFarReaching(StateRange own, Dynamics& dynamics, Job& job) {
  if (!dynamics.shifted() ||
      8.0 * (Reach(own, dynamics).count - own.count) <= 12 * UnshiftedEntries(dynamics, job))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(dynamics, Unshifted(dynamics, job));
  return absl::OkStatus();
}

// Joins the ranks' parts into one model. Their columns are those of the whole.
absl::StatusOr<Share> Joined(absl::StatusOr<Model> part, const Model& outline, Team& team,
                             Job& job) {
  const StateRange own = team.own();
  RETURN_IF_ERROR(
      team.Agree(part.ok() ? UnshiftIfFarReaching(own, part->dynamics, job) : part.status()));
  Model model = *std::move(part);
  Dynamics& dynamics = model.dynamics;
  if (const int32_t start = outline.cluster->start; start >= 0) {
    model.start.assign(own.count, 0);
    if (own.contains(start)) model.start[start - own.first] = 1;
  }
  const auto total = [&](size_t count) { return static_cast<int64_t>(team.Total(count)); };
  const link::Sizes sizes{
      .actions = static_cast<int64_t>(team.Greatest(model.spaces->actions.size())),
      .pairs = total(dynamics.pair_count()),
      .transitions = total(dynamics.transitions),
      .stored_rows = total(dynamics.rows.size()),
      .terminal_states = total(model.terminal_states),
      .has_start = model.start.empty() ? 0 : 1};
  if (sizes.pairs == 0) return Error(kBadModel, "no action is allowed in any state");
  dynamics.leaks = team.Greatest(dynamics.leaks ? 1 : 0) > 0;
  if (model.spaces->actions.size() < sizes.actions)
    model.spaces = std::make_shared<const Spaces>(model.spaces->states,
                                                  Labels(static_cast<int32_t>(sizes.actions)));
  // No question on a cluster reads these.
  model.outcomes = model.endings = {};
  model.outcome_reward = model.counts = {};
  model.gamma = outline.gamma;
  model.costs = outline.costs;
  model.one_cost = outline.one_cost;
  model.no_rewards = outline.no_rewards.empty() ? model.no_rewards : outline.no_rewards;
  model.several_rewards = outline.several_rewards;
  auto halo = std::make_unique<Halo>(team.ranks(), own, team.states(), dynamics);
  return Share{std::make_shared<const Model>(std::move(model)), std::move(halo), sizes};
}

}  // namespace

void KeepOwn(View<double> part, StateRange own, size_t& seen, Array<double>& kept) {
  const size_t first = std::exchange(seen, seen + part.size());
  const size_t begin = std::clamp<size_t>(own.first, first, seen);
  Append(kept, part.subspan(begin - first, std::clamp<size_t>(own.end(), first, seen) - begin));
}

absl::StatusOr<Share> BuildShare(const Model& outline, const Parameters& parameters, Team& team,
                                 Job& job, const rules::Watcher& watcher) {
  const auto build = [&]() -> absl::StatusOr<Model> {
    ASSIGN_OR_RETURN(const rules::Rules rules, question::RulesOf(outline.definition, parameters));
    if (rules.reachable || rules.rates || rules.states.list() != outline.cluster->variables.list())
      return Error(kDamaged, "the model's rules do not give its states");
    ASSIGN_OR_RETURN(Model model, rules::Build(rules, job, watcher, team.own()));
    model.definition = outline.definition;
    model.definition.parameters = parameters;
    return model;
  };
  return Joined(build(), outline, team, job);
}

ShareBuilder::ShareBuilder(const Model& outline, Team& team)
    : outline_(outline),
      team_(team),
      builder_(team.states()),
      other_rewards_(std::max<size_t>(outline.named_rewards.size(), 1) - 1) {
  builder_.KeepTo(team.own());
  builder_.spaces().actions = outline.spaces->actions;
  if (outline.cluster->normalize) builder_.Normalize();
}

bool ShareBuilder::Takes(int32_t state) const {
  return team_.own().contains(state) || (team_.first() && (state < 0 || state >= team_.states()));
}

void ShareBuilder::Add(const link::Piece& piece) {
  if (!status_.ok()) return;
  link::Piece own;
  for (size_t i = 0; i < piece.state.size(); ++i) {
    const bool takes = Takes(piece.state[i]);
    if (runs_.empty() || runs_.back().own != takes) runs_.push_back({0, takes});
    runs_.back().count += std::max(piece.successors[i], 0);
    if (!takes) continue;
    own.state.push_back(piece.state[i]);
    own.action.push_back(piece.action[i]);
    own.reward.push_back(piece.reward[i]);
    own.successors.push_back(piece.successors[i]);
    if (!piece.termination.empty()) own.termination.push_back(piece.termination[i]);
    for (size_t r = 0; r < other_rewards_.size(); ++r)
      other_rewards_[r].push_back(piece.other_rewards[i * other_rewards_.size() + r]);
  }
  Append(next_state_, piece.next_state);
  Append(probability_, piece.probability);
  size_t used = 0;
  while (!runs_.empty() && used < next_state_.size()) {
    Run& run = runs_.front();
    const size_t count = std::min(run.count, next_state_.size() - used);
    Append(own.next_state, View<int32_t>(next_state_).subspan(used, run.own ? count : 0));
    Append(own.probability, View<double>(probability_).subspan(used, run.own ? count : 0));
    used += count;
    run.count -= count;
    if (run.count == 0) runs_.pop_front();
  }
  next_state_.erase(next_state_.begin(), next_state_.begin() + static_cast<ptrdiff_t>(used));
  probability_.erase(probability_.begin(), probability_.begin() + static_cast<ptrdiff_t>(used));
  std::ranges::copy_if(
      piece.outcomes, std::back_inserter(outcomes_), [&](int32_t state) { return Takes(state); },
      &Transition::state);
  KeepOwn(piece.start, team_.own(), starts_, start_);
  status_ = ReserveMemory("the model", static_cast<double>(sizeof(Transition) * piece.size()));
  status_.Update(builder_.Add({own.state, own.action, own.reward, own.successors, own.termination,
                               own.next_state, own.probability}));
}

absl::StatusOr<Model> ShareBuilder::Assemble() {
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(builder_.Add({.next_state = next_state_, .probability = probability_}));
  ASSIGN_OR_RETURN(Model model, BuildFromTransitions(outcomes_, std::move(builder_)));
  // The server has the labels. Messages name a state by its number in the whole.
  const StateRange own = team_.own();
  ASSIGN_OR_RETURN(Variables number, Variables::Create({{"number", own.first, own.count}}));
  model.spaces = std::make_shared<const Spaces>(
      Labels(std::make_shared<const Valuations>(std::move(number))), model.spaces->actions);
  model.named_rewards = outline_.named_rewards;
  for (size_t r = 0; r < other_rewards_.size(); ++r)
    model.named_rewards[r + 1].of_pair = std::move(other_rewards_[r]);
  if (starts_ != 0 && std::cmp_not_equal(starts_, team_.states()))
    return Error(kBadModel, "start has {} entries; it needs one for each of the {} states", starts_,
                 team_.states());
  model.start = std::move(start_);
  return model;
}

absl::StatusOr<Share> ShareBuilder::Finish(Job& job) && {
  absl::StatusOr<Model> part = Assemble();
  RETURN_IF_ERROR(team_.Agree(part.status()));
  const auto total = [&](long double own) { return team_.Total(own); };
  if (const absl::Status status = NormalizeStart(part->start, *part->spaces, total); !status.ok())
    part = status;
  return Joined(std::move(part), outline_, team_, job);
}

}  // namespace markval::cluster
