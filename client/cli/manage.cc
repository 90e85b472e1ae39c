// The commands `models`, `policies`, `sessions`, `solves` and `export`.

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/tables.h"

namespace markval::cli {
namespace {

using client::Client;
using Facts = std::vector<std::pair<std::string, Cell>>;

Facts Describe(const v1::Model& model) {
  return {{"name", model.name()},
          {"states", int64_t{model.states()}},
          {"actions", int64_t{model.actions()}},
          {"pairs", model.pairs()},
          {"transitions", model.transitions()},
          {"terminal_states", int64_t{model.terminal_states()}},
          {"cluster", model.cluster()}};
}

Facts Describe(const v1::Policy& policy) {
  return {{"name", policy.name()},
          {"states", int64_t{policy.states()}},
          {"deterministic", policy.deterministic()}};
}

Facts Describe(const v1::Session& session) {
  return {{"name", session.spec().name()},
          {"method", session.spec().method()},
          {"gamma", session.spec().gamma()},
          {"states", int64_t{session.spec().states()}},
          {"actions", int64_t{session.spec().actions()}},
          {"transitions", session.transitions()},
          {"episodes", session.episodes()},
          {"features", session.spec().features()},
          {"diverged", session.diverged()},
          {"guarantee", session.guarantee()}};
}

Facts Describe(const v1::RunningSolve& solve) {
  v1::Progress last;
  last.set_error_bound(HUGE_VAL);
  if (!solve.progress().empty()) last = *solve.progress().rbegin();
  return {{"model", solve.model()},
          {"evaluate", solve.evaluate()},
          {"queued", solve.queued()},
          {"seconds", last.seconds()},
          {"error_bound", last.error_bound()}};
}

// With the names that a question may use.
absl::Status Show(const absl::StatusOr<v1::Model>& model, const Arguments& arguments) {
  if (!model.ok()) return InFile(arguments.input, model.status());
  Facts facts = Describe(*model);
  const auto list = [&](const char* name, const auto& items, const auto& text) {
    const auto append = [&](std::string* all, const auto& item) { *all += text(item); };
    if (!items.empty()) facts.emplace_back(name, absl::StrJoin(items, ", ", append));
  };
  const auto named = [](const auto& item) { return item.name(); };
  list("state_variables", model->state_variables(), named);
  list("action_variables", model->action_variables(), named);
  list("rewards", model->rewards(), std::identity());
  list("parameters", model->parameters(), [](const v1::Parameter& parameter) {
    return fmt::format("{}={}", parameter.name(), parameter.value());
  });
  list("properties", model->properties(), named);
  return Publish({.facts = std::move(facts)}, arguments);
}

template <typename Resource>
absl::Status Show(const absl::StatusOr<Resource>& resource, const Arguments& arguments) {
  if (!resource.ok()) return InFile(arguments.input, resource.status());
  return Publish({.facts = Describe(*resource)}, arguments);
}

template <typename Resource>
absl::Status Show(const absl::StatusOr<std::vector<Resource>>& all, const Arguments& arguments) {
  if (!all.ok()) return all.status();
  Table table{all->size()};
  for (const auto& [name, cell] : Describe(Resource())) {
    table.columns.push_back({name, [&, column = table.columns.size()](size_t row) {
                               return Describe((*all)[row])[column].second;
                             }});
  }
  return Publish({.tables = {table}, .list = arguments.command}, arguments);
}

absl::Status ExportPolicy(const Client& client, const Arguments& arguments) {
  const auto policy = client.GetPolicy(arguments.name);
  if (!policy.ok()) return policy.status();
  if (arguments.output.ends_with(".policy"))
    return Replace(arguments.output,
                   [&](std::ostream& file) { return client.ExportPolicy(arguments.name, file); });
  const auto content = client.ReadPolicy(arguments.name);
  if (content.ok() && policy->has_box() && policy->vectors() == 0 &&
      content->weights().values().empty())
    return absl::InvalidArgumentError("no table can hold this policy; give --output FILE.policy");
  if (!content.ok()) return content.status();
  return Publish(PolicyReport(*policy, *content), arguments);
}

absl::Status ExportModel(const Client& client, const v1::Model& about, const Arguments& arguments) {
  if (arguments.output.ends_with(".umb"))
    return Replace(arguments.output,
                   [&](std::ostream& file) { return client.ExportModel(about.name(), file); });
  if (about.observations() > 0) {
    return absl::InvalidArgumentError("a table cannot hold a POMDP; `markval backup` copies one");
  }
  if (about.rewards_size() > 1)
    Note("the table has only the reward " + about.rewards(0) + "; a .umb file has all");
  const auto model = client.ReadModel(about.name());
  return model.ok() ? Publish(ModelReport(*model, about), arguments) : model.status();
}

absl::Status Models(const Client& client, const Arguments& arguments) {
  if (arguments.verb == "export") {
    const auto about = client.GetModel(arguments.name);
    return about.ok() ? ExportModel(client, *about, arguments) : about.status();
  }
  if (arguments.verb == "list") return Show(client.ListModels(), arguments);
  if (arguments.verb == "get") return Show(client.GetModel(arguments.name), arguments);
  if (arguments.verb == "delete") return client.DeleteModel(arguments.name);
  return Show(Upload(client, arguments, arguments.name), arguments);
}

absl::Status Policies(const Client& client, const Arguments& arguments) {
  if (arguments.verb == "export") return ExportPolicy(client, arguments);
  if (arguments.verb == "list") return Show(client.ListPolicies(), arguments);
  if (arguments.verb == "get") return Show(client.GetPolicy(arguments.name), arguments);
  if (arguments.verb == "delete") return client.DeletePolicy(arguments.name);
  const auto policy = PolicyFile(arguments.input, arguments.columns, arguments.exact_labels);
  if (!policy.ok()) return policy.status();
  return Show(client.CreatePolicy(arguments.name, *policy), arguments);
}

absl::Status Sessions(const Client& client, const Arguments& arguments) {
  if (arguments.verb == "list") return Show(client.ListSessions(), arguments);
  if (arguments.verb == "get") return Show(client.GetSession(arguments.name), arguments);
  if (arguments.verb == "delete") return client.DeleteSession(arguments.name);
  return WithPomdp(client, arguments, [&](const Arguments& rest) {
    auto options = SessionOf(rest);
    if (!options.ok()) return options.status();
    auto& [spec, policy, table] = *options;
    spec.set_name(arguments.name);
    const auto session = client.CreateSession(spec, policy, table, arguments.initial_weights);
    return session.ok() ? Show(session, arguments) : InPolicy(arguments, session.status());
  });
}

}  // namespace

absl::StatusOr<int> Export(const Client& client, const Arguments& arguments) {
  if (IsHosted(arguments.input, arguments) && !arguments.parameters.empty())
    return absl::InvalidArgumentError("a hosted model is written with its own parameters");
  const absl::Status status = WithModel(client, arguments, [&](const v1::Model& model) {
    return ExportModel(client, model, arguments);
  });
  if (!status.ok()) return status;
  return 0;
}

absl::StatusOr<int> Manage(const Client& client, const Arguments& arguments) {
  const absl::Status status = arguments.command == "models"     ? Models(client, arguments)
                              : arguments.command == "policies" ? Policies(client, arguments)
                              : arguments.command == "solves" ? Show(client.ListSolves(), arguments)
                                                              : Sessions(client, arguments);
  if (!status.ok()) return status;
  return 0;
}

}  // namespace markval::cli
