#include "server/core/learn/exchange.h"

#include "server/core/learn/adaptive/fitted_rule.h"
#include "server/core/learn/greedy_rule.h"
#include "server/core/pomdp/vectors.h"

namespace markval::learn {
namespace {

// All but the policy.
void ExchangeDefinition(Archive& archive, Trainer::Definition& definition) {
  LearnerOptions& o = definition.options;
  archive("spaces", definition.spaces);
  archive("most_lanes", definition.most_lanes);
  archive("method", o.method);
  archive("gamma", o.gamma);
  archive("features", o.features.spec);
  archive("feature_table", o.features.table);
  archive("pomdp", o.features.pomdp);
  archive("lambda", o.lambda);
  archive("replacing_traces", o.replacing_traces);
  archive("every_visit", o.every_visit);
  archive("semi_gradient", o.semi_gradient);
  archive("step_size", o.step_size);
  archive("step_decay", o.step_decay);
  archive("epsilon", o.epsilon);
  archive("temperature", o.temperature);
  archive("exploration_decay", o.exploration_decay);
  archive("minimize", o.minimize);
  archive("sampled_rewards", o.sampled_rewards);
  archive.Added("caution", o.caution);
  archive.Added("plans", o.plans);
  archive("reward_range", o.reward_range);
  archive("return_range", o.return_range);
  archive("initial_weights", o.initial_weights);
}

void Take(Archive& archive, absl::StatusOr<Policy> made, Policy& policy) {
  if (archive.Require(made.status())) policy = *std::move(made);
}

void ExchangeTable(Archive& archive, Policy& policy) {
  archive("entries", policy.entries);
  archive("uniform", policy.uniform);
  archive.Added("ranking", policy.ranking);
  archive.Added("stages", policy.stages);
  if (!archive.loading()) return;
  const auto known = [&](Policy::Pair pair) {
    return policy.spaces && pair.state >= 0 && pair.state < policy.spaces->states.size() &&
           pair.action >= 0 && pair.action < policy.spaces->actions.size();
  };
  archive.Require(std::ranges::all_of(policy.ranking, known) &&
                      std::ranges::is_sorted(policy.ranking, {}, &Policy::Pair::state),
                  "ranking");
  // The entries are kept as they were, since normalising them again could change their last bits.
  const auto valid = [&](const Array<Policy::Entry>& entries) {
    const auto checked = MakePolicy(entries, policy.spaces);
    const auto key = [](const Policy::Entry& entry) {
      return std::pair(entry.state, entry.action);
    };
    return checked.ok() && std::ranges::equal(checked->entries, entries, {}, key, key);
  };
  archive.Require(valid(policy.entries) && std::ranges::all_of(policy.stages, valid) &&
                      (!policy.spaces || policy.spaces->box.dimension() == 0),
                  "entries");
}

void ExchangeVectors(Archive& archive, Policy& policy) {
  pomdp::Vectors vectors =
      archive.loading() ? pomdp::Vectors() : pomdp::VectorsOf(policy)->vectors();
  archive("states", vectors.states);
  archive("values", vectors.values);
  archive("action", vectors.action);
  archive("stage", vectors.stage);
  if (archive.loading() && archive.Require(policy.spaces != nullptr, "spaces"))
    Take(archive, pomdp::MakeVectorPolicy(std::move(vectors), policy.spaces->actions), policy);
}

absl::StatusOr<Policy> RestoreRule(Trainer::Definition definition, const Snapshot& state,
                                   Pool& pool) {
  ASSIGN_OR_RETURN(const auto fresh, Trainer::Create(std::move(definition), pool));
  ASSIGN_OR_RETURN(auto trainer, fresh->Restored(state));
  const Spaces& spaces = *trainer->spaces();
  if (!trainer->learner().controls() || spaces.box.dimension() == 0 || spaces.actions.size() == 0)
    return Error(kDamaged, "its learner has no policy");
  Job job(pool);
  return MakeGreedyRule(std::move(trainer), job);
}

void ExchangeRule(Archive& archive, Policy& policy) {
  const Trainer* const trainer = TrainerOf(policy);
  Trainer::Definition definition =
      trainer != nullptr ? trainer->definition() : Trainer::Definition();
  Snapshot state = trainer != nullptr ? Archive::Save(*trainer) : Snapshot();
  ExchangeDefinition(archive, definition);
  if (archive.loading() && !archive.Has("plans")) {  // It must act as it did when it was stored.
    definition.options.plans = false;
    if (definition.options.method == "model") definition.options.caution = 0;
  }
  archive("state", state);
  if (archive.loading())
    Take(archive, RestoreRule(std::move(definition), state, *archive.pool), policy);
}

void ExchangeFitted(Archive& archive, Policy& policy) {
  std::string features = policy.rule ? policy.rule->features : "";
  archive("features", features);
  const auto rule = policy.rule ? std::static_pointer_cast<adaptive::FittedRule>(
                                      std::const_pointer_cast<Rule>(policy.rule))
                                : adaptive::FittedRule::OfKind(features);
  if (!archive.Require(rule && policy.spaces && policy.spaces->box.dimension() > 0 &&
                           policy.spaces->actions.size() > 0,
                       "features"))
    return;
  archive("minimize", rule->minimize);
  rule->Exchange(archive, *policy.spaces);
  if (!archive.loading()) return;
  rule->actions = policy.spaces->actions.size();
  policy.rule = rule;
}

}  // namespace

void Trainer::Definition::Exchange(Archive& archive) {
  ExchangeDefinition(archive, *this);
  archive("policy", options.policy);
}

}  // namespace markval::learn

namespace markval {

void Exchange(Archive& archive, features::FeatureTable& table) {
  archive("rows", table.rows);
  archive("columns", table.columns);
  archive("state", table.state);
  archive("action", table.action);
  archive("spaces", table.spaces);
  if (!archive.loading()) return;
  const auto labelled = static_cast<size_t>(table.spaces ? table.rows.size() : 0);
  archive.Require(table.rows.size() > 0 && table.columns > 0 && table.columns <= kMaxStates &&
                      table.state.size() == labelled &&
                      (table.action.empty() || table.action.size() == labelled),
                  "rows");
  archive.Within(table.rows.column, table.columns, "rows");
  if (!table.spaces) return;
  archive.Within(table.state, table.spaces->states.size(), "state");
  archive.Within(table.action, table.spaces->actions.size(), "action");
}

void Exchange(Archive& archive, Policy& policy) {
  std::string kind = !policy.rule                          ? "table"
                     : pomdp::VectorsOf(policy) != nullptr ? "vectors"
                     : learn::TrainerOf(policy) != nullptr ? "rule"
                                                           : "fitted";
  archive("kind", kind);
  if (kind == "rule") return learn::ExchangeRule(archive, policy);
  archive("spaces", policy.spaces);
  if (kind == "fitted") return learn::ExchangeFitted(archive, policy);
  if (!archive.Require(kind == "table" || kind == "vectors", "kind")) return;
  kind == "table" ? learn::ExchangeTable(archive, policy) : learn::ExchangeVectors(archive, policy);
}

}  // namespace markval
