// The command `learn`.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "client/cli/commands.h"
#include "client/cli/input.h"

namespace markval::cli {
namespace {

v1::SessionSpec Spec(const Arguments& arguments) {
  v1::SessionSpec spec;
  spec.set_name(arguments.session);
  spec.set_method(arguments.method);
  if (arguments.gamma) spec.set_gamma(*arguments.gamma);
  if (arguments.step_size) spec.set_step_size(*arguments.step_size);
  spec.set_minimize(arguments.minimize);
  return spec;
}

// The session that `--session` names, provided that it learns what the options ask for.
absl::StatusOr<v1::Session> Rejoin(const client::Client& client, const Arguments& arguments) {
  auto session = client.GetSession(arguments.session);
  if (!session.ok()) return session;
  const v1::SessionSpec& has = session->spec();
  const v1::SessionSpec wanted = Spec(arguments);
  if (has.method() == wanted.method() && has.gamma() == wanted.gamma() &&
      has.step_size() == wanted.step_size() && has.minimize() == wanted.minimize() &&
      arguments.policy.empty()) {
    return session;
  }
  return absl::InvalidArgumentError(
      fmt::format("session {} already exists; to add to it, repeat its options ({}) and leave out "
                  "--policy, which it remembers",
                  arguments.session, has.ShortDebugString()));
}

Table StateTable(const v1::QueryResponse& learned) {
  Table table{static_cast<size_t>(learned.values_size())};
  table.columns.push_back(
      {"state", [&](int row) { return Label(learned.labels().states(), row); }});
  if (!learned.policy().empty()) {
    table.columns.push_back(
        {"action", [&](int row) { return Label(learned.labels().actions(), learned.policy(row)); },
         "policy"});
  }
  table.columns.push_back({"value", [&](int row) { return learned.values(row); }, "values"});
  table.columns.push_back({"coverage", [&](int row) { return learned.coverage(row); }, "coverage"});
  return table;
}

}  // namespace

absl::StatusOr<int> Learn(const client::Client& client, const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  auto file = Open(arguments.input);
  if (!file.ok()) return file.status();
  const auto policy = PolicyOption(arguments);
  if (!policy.ok()) return policy.status();
  auto session = client.CreateSession(Spec(arguments), *policy);
  bool keep = absl::IsAlreadyExists(session.status());
  if (keep) session = Rejoin(client, arguments);
  if (!session.ok()) return InFile(arguments.policy, session.status());
  const std::string& name = session->spec().name();
  const absl::Cleanup free_session = [&] {
    if (!keep) client.DeleteSession(name).IgnoreError();
  };

  const auto imported = client.ImportLog(name, **file);
  if (!imported.ok()) return InFile(arguments.input, imported.status());
  keep = !arguments.session.empty();
  const v1::Session& fed = imported->session();
  Note(fmt::format("{}: {} transitions, {} states, {} actions", arguments.input,
                   fed.transitions() - session->transitions(), fed.spec().states(),
                   fed.spec().actions()));
  for (const std::string& note : imported->notes()) Note(note);

  const auto learned = client.Query(name);
  if (!learned.ok()) return learned.status();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  const Report report{.facts = {{"transitions", fed.transitions()},
                                {"episodes", fed.episodes()},
                                {"seconds", seconds.count()}},
                      .tables = {StateTable(*learned)}};
  if (absl::Status status = Publish(report, arguments); !status.ok()) return status;
  return 0;
}

}  // namespace markval::cli
