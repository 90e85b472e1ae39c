#include "server/rpc/cluster_question.h"

#include "server/core/features/matrix.h"
#include "server/core/question/options.h"

namespace markval {
namespace {

constexpr char kKind[] = "a model on a cluster";
constexpr int kMostChosen = 100'000;

absl::Status CheckOptions(const Model& model, const v1::Question& question,
                          const question::Options& o) {
  RETURN_IF_ERROR(CheckNumbers(o));
  RETURN_IF_ERROR(CheckTakes(o, kKind, {"gamma", "horizon", "average", "stages"}));
  const bool total = !o.horizon && !o.average && (o.gamma ? o.gamma : model.gamma) == 1;
  const auto differs = [&](const Parameter& one) {
    return std::ranges::count(model.definition.parameters, one) == 0;
  };
  for (const auto& [name, given] :
       {std::pair("a property", !o.property.empty()),
        {"a sweep", question.draws() != 0 || question.has_draw_table()},
        {"rewards", o.reward_table != nullptr},
        {"a parameter for each stage", o.stage_table || !o.changes.varied.empty()},
        {"gamma = 1, the total reward,", total},
        {"a change of parameters in a file or in rules with reachable",
         !model.definition.has_rules() && std::ranges::any_of(o.parameters, differs)}}) {
    if (given) return Error(kBadOption, "{} does not go with {}", name, kKind);
  }
  if (question.at_size() <= kMostChosen) return absl::OkStatus();
  return Error(kOverLimit, "at has {} states; the limit is {}", question.at_size(), kMostChosen);
}

absl::StatusOr<Array<double>> ByState(const char* name, const features::FeatureTable* table,
                                      const Model& model) {
  return table != nullptr ? features::ByState(name, *table, model) : Array<double>();
}

// Finds the states that are asked for, and returns a model that has only their labels.
absl::StatusOr<std::shared_ptr<const Model>> Choose(const Model& model,
                                                    const v1::Question& question,
                                                    Array<int32_t>& at) {
  const Labels& all = model.spaces->states;
  Labels chosen;
  for (const std::string& label : question.at()) {
    ASSIGN_OR_RETURN(const int32_t state, question::FindState("an entry of at", label, all));
    if (chosen.Intern(all[state]) < std::ssize(at))
      return Error(kBadOption, "at has {} twice", model.spaces->Name(state));
    at.push_back(state);
  }
  if (const auto spelt = all.valuations(); spelt && spelt->variables.size() > 0) {
    Valuations some{spelt->variables};
    Array<double> buffer;
    for (const int32_t state : at) Append(some.keys, spelt->Keys(state, 1, buffer));
    if (some.Index()) chosen = Labels(std::make_shared<const Valuations>(std::move(some)));
  }
  return std::make_shared<const Model>(
      Model{.spaces = std::make_shared<const Spaces>(std::move(chosen), model.spaces->actions)});
}

}  // namespace

absl::StatusOr<std::optional<Found>> AskCluster(link::Cluster& cluster,
                                                const std::shared_ptr<const Model>& model,
                                                const v1::Question& question,
                                                const question::Options& options, bool whole,
                                                const link::Cluster::Caller& caller,
                                                absl::FunctionRef<absl::Status(v1::Answer&)> send) {
  RETURN_IF_ERROR(CheckOptions(*model, question, options));
  if (whole && !question.at().empty())
    return Error(kBadOption, "at does not go with a report or a saved policy");
  link::Asked asked{
      options.gamma,   options.horizon,  options.tolerance, options.time_limit,
      options.average, options.minimize, options.stages,    question.summary_only() && !whole,
      options.reward,  options.mixture,  options.parameters};
  Policy policy;
  if (options.policy_formulas != nullptr && !model->definition.has_rules()) {
    // The ranks know these states only by number.
    RETURN_IF_ERROR(ReserveMemory("the policy", 50.0 * model->cluster->states));
    Pool alone(1);
    Job job(alone, caller.cancelled);
    ASSIGN_OR_RETURN(policy, rules::TableOf(*options.policy_formulas, model->definition.parameters,
                                            *model, job));
    asked.policy = link::Asked::Policy::kTable;
  } else if (options.policy_formulas != nullptr) {
    asked.policy = link::Asked::Policy::kFormulas;
    asked.formulas = *options.policy_formulas;
  } else if (options.policy != nullptr) {
    if (!options.policy->stages.empty())
      return Error(kBadPolicy, "a policy with stages does not go with {}", kKind);
    ASSIGN_OR_RETURN(policy, Translate(*options.policy, *model->spaces));
    asked.policy = policy.uniform ? link::Asked::Policy::kUniform : link::Asked::Policy::kTable;
  }
  ASSIGN_OR_RETURN(const Array<double> last,
                   ByState("terminal_values", options.terminal_table.get(), *model));
  ASSIGN_OR_RETURN(const Array<double> first,
                   ByState("initial_values", options.initial_table.get(), *model));
  Found found{model};
  if (!question.at().empty()) {
    ASSIGN_OR_RETURN(found.model, Choose(*model, question, asked.at));
  }
  const double values = model->cluster->states * (options.stages ? options.horizon.value_or(1) : 1);
  if (whole && values > kMaxStates)
    return Error(kOverLimit, "a report or a saved policy may have {} states in all stages",
                 kMaxStates);
  if (whole) RETURN_IF_ERROR(ReserveMemory("the answer", 60 * values));

  bool summarised = false;
  const auto take = [&](criteria::Solution& part) {
    criteria::Solution& all = found.solution;
    if (!std::exchange(summarised, true)) {
      all = std::move(part);
      return whole ? absl::OkStatus() : SendAnswer(found, question, send);
    }
    if (whole) {
      Append(all.values, part.values);
      Append(all.policy, part.policy);
      Append(all.gains, part.gains);
      return absl::OkStatus();
    }
    v1::Answer answer;
    v1::AnswerColumns& columns = *answer.mutable_columns();
    columns.mutable_values()->Add(part.values.begin(), part.values.end());
    columns.mutable_policy()->Add(part.policy.begin(), part.policy.end());
    columns.mutable_gains()->Add(part.gains.begin(), part.gains.end());
    return send(answer);
  };
  RETURN_IF_ERROR(
      cluster.Ask(model, std::move(asked), {policy.entries, last, first}, caller, take));
  return whole ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace markval
