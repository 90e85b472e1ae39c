// The command `learn`.

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/tables.h"
#include "client/views/views.h"

namespace markval::cli {
namespace {

// The session that `--session` names, provided that no option asks for something else.
absl::StatusOr<v1::Session> Rejoin(const client::Client& client, const v1::SessionSpec& wanted,
                                   bool has_tables) {
  auto session = client.GetSession(wanted.name());
  if (!session.ok()) return session;
  v1::SessionSpec merged = session->spec();
  if (wanted.has_box()) merged.clear_box();
  merged.MergeFrom(wanted);
  if (!session->spec().model().empty()) merged.set_model(session->spec().model());
  if (!has_tables && google::protobuf::util::MessageDifferencer::Equals(merged, session->spec()))
    return session;
  return absl::InvalidArgumentError(
      fmt::format("session {} already exists; to add to it, repeat its options ({}) and leave out "
                  "--policy, tables and initial weights, which it remembers",
                  wanted.name(), session->spec().ShortDebugString()));
}

// Asks for the mean value of where `--start` says, or else of where the episodes began.
absl::StatusOr<v1::QueryRequest> StartQuery(const v1::SessionSpec& spec,
                                            const v1::QueryResponse& learned,
                                            const std::string& start) {
  v1::QueryRequest query;
  query.set_session(spec.name());
  query.set_estimate(true);
  bool known = true;
  if (spec.has_box()) {
    for (const auto part : absl::StrSplit(start, ',', absl::SkipEmpty())) {
      known &= absl::SimpleAtod(part, query.mutable_state_vector()->Add());
    }
  } else if (!start.empty()) {
    int32_t state = 0;
    while (state < spec.states() && Label(learned.labels().states(), state) != Cell(start)) ++state;
    known = state < spec.states();
    query.add_state(state);
  }
  if (!known)
    return absl::InvalidArgumentError(fmt::format("--start is {}, which is not a state", start));
  return query;
}

// Adds the difference from the policy of `--against`.
absl::Status AddComparison(const client::Client& client, v1::QueryRequest query,
                           Arguments arguments, Report& report) {
  arguments.policy = arguments.against;
  query.set_against_logged(arguments.against == "logged");
  if (!query.against_logged()) {
    auto policy = PolicyOption(arguments);
    if (!policy.ok()) return policy.status();
    *query.mutable_against() = *std::move(policy);
  }
  const auto compared = client.Query(query);
  if (!compared.ok()) return InPolicy(arguments, compared.status());
  const v1::Estimate& estimate = compared->estimate();
  report.facts.emplace_back("against", arguments.against);
  report.facts.emplace_back("difference", estimate.value());
  if (estimate.has_interval())
    report.lists.push_back(
        {"difference_interval", {estimate.interval().low(), estimate.interval().high()}});
  for (const std::string& warning : estimate.warnings())
    Note("warning: in the comparison, " + warning);
  return absl::OkStatus();
}

Report Describe(const v1::Session& session, const v1::QueryRequest& query,
                const v1::QueryResponse& learned) {
  const int axes = session.spec().box().low_size();
  const int actions = session.spec().actions();
  const v1::Labels& labels = learned.labels();
  const auto state = [&, axes](int row) -> Cell {
    if (axes == 0) return Label(labels.states(), row);
    return fmt::to_string(
        fmt::join(std::span(query.state_vector().data() + row * axes, axes), ","));
  };
  Table table{static_cast<size_t>(learned.values_size()), {{"state", state}}};
  if (!learned.policy().empty()) {
    table.columns.push_back({"action",
                             [&](int row) { return Label(labels.actions(), learned.policy(row)); },
                             "policy"});
  }
  table.columns.push_back({"value", [&](int row) { return learned.values(row); }, "values"});
  table.columns.push_back({"coverage", [&](int row) { return learned.coverage(row); }, "coverage"});
  Report report{.facts = {{"transitions", session.transitions()}, {"episodes", session.episodes()}},
                .tables = {table}};
  if (query.q()) {
    report.tables.push_back(
        {static_cast<size_t>(learned.q_size()),
         {{"state", [=](int row) { return state(row / actions); }},
          {"action", [&, actions](int row) { return Label(labels.actions(), row % actions); }},
          {"q", [&](int row) { return std::isnan(learned.q(row)) ? Cell() : learned.q(row); },
           "q"}}});
  }
  if (table.rows == 0) report.tables.clear();
  if (axes > 0 && session.spec().box().columns().empty())
    report.facts.emplace_back("clamped", session.clamped());
  report.facts.emplace_back("guarantee", session.guarantee());
  if (session.diverged()) report.facts.emplace_back("stop_reason", "diverged");
  AddWeights(learned.weights(), learned.feature_model(), report);
  return report;
}

void AddEstimate(const v1::Estimate& estimate, Report& report) {
  report.facts.emplace_back("of", estimate.of());
  report.facts.emplace_back("start_value", estimate.value());
  if (estimate.has_fitted()) report.facts.emplace_back("fitted", estimate.fitted());
  report.facts.emplace_back("start_coverage", estimate.coverage());
  if (estimate.has_seldom()) report.facts.emplace_back("seldom", estimate.seldom());
  if (estimate.has_unsettled()) report.facts.emplace_back("unsettled", estimate.unsettled());
  for (const v1::Parameter& column : estimate.importance())
    report.facts.emplace_back("importance." + column.name(), column.value());
  const auto add = [&](const char* name, const v1::Range& range) {
    report.lists.push_back({name, {range.low(), range.high()}});
  };
  if (estimate.has_interval()) add("interval", estimate.interval());
  if (estimate.has_assumed_rewards()) add("assumed_rewards", estimate.assumed_rewards());
  if (!estimate.no_interval().empty()) Note("there is no interval: " + estimate.no_interval());
  for (const std::string& warning : estimate.warnings()) Note("warning: " + warning);
}

// A stream whose start has been read, and which gives that again. It can seek only to its start,
// and only if the file can.
class Rewound : public std::streambuf {
 public:
  explicit Rewound(std::istream& file) : file_(file), start_(file.tellg()), head_(1 << 18, '\0') {
    head_.resize(file.read(head_.data(), std::ssize(head_)).gcount());
  }
  const std::string& head() const { return head_; }

 private:
  std::streamsize xsgetn(char* to, std::streamsize size) override {
    const auto again = static_cast<std::streamsize>(head_.copy(to, size, used_));
    used_ += again;
    return again + file_.rdbuf()->sgetn(to + again, size - again);
  }

  pos_type seekoff(off_type /*offset*/, std::ios::seekdir /*from*/,
                   std::ios::openmode /*mode*/) override {
    return used_ == 0 ? start_ : pos_type(-1);
  }

  pos_type seekpos(pos_type position, std::ios::openmode mode) override {
    head_.clear();
    used_ = 0;
    return file_.rdbuf()->pubseekpos(position, mode);
  }

  std::istream& file_;
  const pos_type start_;
  std::string head_;
  size_t used_ = 0;
};

// Hosts and writes what the options ask for.
absl::Status Keep(const client::Client& client, const std::string& session,
                  const Arguments& arguments) {
  absl::Status status;
  if (!arguments.save_policy.empty())
    status.Update(client.SavePolicy(session, arguments.save_policy).status());
  if (!arguments.save_model.empty())
    status.Update(client.SaveModel(session, arguments.save_model).status());
  if (!arguments.export_policy.empty()) {
    const auto policy = client.SavePolicy(session, "");
    if (!policy.ok()) return policy.status();
    status.Update(Replace(arguments.export_policy, [&](std::ostream& file) {
      return client.ExportPolicy(policy->name(), file);
    }));
    client.DeletePolicy(policy->name()).IgnoreError();
  }
  if (arguments.export_model.empty()) return status;
  const auto model = client.SaveModel(session, "");
  if (!model.ok()) return model.status();
  std::ranges::for_each(model->notes(), Note);
  const auto content = client.ReadModel(model->name());
  client.DeleteModel(model->name()).IgnoreError();
  status.Update(content.ok() ? WriteFile(ModelReport(*content, *model), arguments.export_model)
                             : content.status());
  return status;
}

absl::StatusOr<int> Conclude(const client::Client& client, const v1::Session& session,
                             bool no_features, const Arguments& arguments,
                             std::chrono::steady_clock::time_point start) {
  const v1::SessionSpec& spec = session.spec();
  v1::QueryRequest query;
  query.set_session(spec.name());
  query.set_all_states(!spec.has_box());
  if (spec.has_box() && spec.model().empty()) views::AskAboutBox(spec.box(), 11, query);
  query.set_q(arguments.q);
  query.set_weights(!no_features && !spec.features().starts_with("knn"));
  query.set_feature_model(arguments.feature_model);
  const auto learned = client.Query(query);
  if (!learned.ok()) return learned.status();
  const auto about_start = StartQuery(spec, *learned, arguments.start);
  if (!about_start.ok()) return about_start.status();
  v1::QueryRequest with_rules = *about_start;
  with_rules.set_rules(arguments.rules);
  const auto mean = client.Query(with_rules);
  if (!mean.ok()) return mean.status();

  Report report = Describe(session, query, *learned);
  AddEstimate(mean->estimate(), report);
  if (mean->has_rules()) {
    report.facts.emplace_back("rules", fmt::to_string(fmt::join(mean->rules().lines(), "; ")));
    report.facts.emplace_back("rules_share", mean->rules().share());
    report.facts.emplace_back("rules_loss", mean->rules().loss());
  }
  if (!arguments.against.empty()) {
    const absl::Status compared = AddComparison(client, *about_start, arguments, report);
    if (!compared.ok()) return compared;
  }
  report.facts.emplace_back(
      "seconds", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  absl::Status status = Publish(report, arguments);
  if (!arguments.report.empty()) {
    const auto whole = client.GetSession(spec.name());
    if (!whole.ok()) return whole.status();
    status.Update(WritePage(views::SessionView(Title(arguments), *whole, mean->estimate(),
                                               std::bind_front(&client::Client::Query, client)),
                            arguments));
  }
  status.Update(Keep(client, spec.name(), arguments));
  if (!status.ok()) return status;
  if (!session.warning().empty()) Note("warning: " + session.warning());
  return session.diverged() ? 3 : 0;
}

absl::StatusOr<int> LearnFromLog(const client::Client& client, const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  auto file = Open(arguments.input);
  if (!file.ok()) return file.status();
  auto options = SessionOf(arguments);
  if (!options.ok()) return options.status();
  auto& [spec, policy, table] = *options;
  Rewound rewound(**file);
  std::istream log(&rewound);
  v1::LogHead head;
  head.set_file(rewound.head());
  head.mutable_columns()->insert(arguments.columns.begin(), arguments.columns.end());

  auto session = client.CreateSession(spec, policy, table, arguments.initial_weights, head);
  bool keep = absl::IsAlreadyExists(session.status());
  if (keep)
    session = Rejoin(
        client, spec,
        !table.file().empty() || !arguments.policy.empty() || !arguments.initial_weights.empty());
  if (!session.ok()) return InPolicy(arguments, session.status());
  const std::string& name = session->spec().name();
  const absl::Cleanup free_session = [&] {
    if (!keep) client.DeleteSession(name).IgnoreError();
  };

  const auto imported =
      client.ImportLog(name, log, arguments.columns, {arguments.exact_labels, arguments.sort});
  if (!imported.ok()) return InFile(arguments.input, imported.status());
  keep = !spec.name().empty();
  const v1::Session& fed = imported->session();
  Note(fmt::format("{}: {} transitions, {}{} actions", arguments.input,
                   fed.transitions() - session->transitions(),
                   fed.spec().has_box() ? "" : fmt::format("{} states, ", fed.spec().states()),
                   fed.spec().actions()));
  std::ranges::for_each(imported->notes(), Note);
  const std::string& kind = fed.spec().features();
  return Conclude(client, fed, kind.empty() || kind == "tabular", arguments, start);
}

absl::StatusOr<int> LearnFromModel(const client::Client& client, const v1::Model& model,
                                   const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  auto options = SessionOf(arguments);
  if (!options.ok()) return options.status();
  auto& [spec, policy, table] = *options;
  spec.set_model(model.name());
  auto session = client.CreateSession(spec, {}, table, arguments.initial_weights);
  if (!session.ok()) return session.status();
  const std::string name = session->spec().name();
  const absl::Cleanup free_session = [&, scratch = spec.name().empty()] {
    if (scratch) client.DeleteSession(name).IgnoreError();
  };
  v1::TrainRequest request;
  request.set_session(name);
  request.set_model(model.name());
  request.set_steps(arguments.training_steps);
  *request.mutable_policy() = std::move(policy);
  request.set_max_steps(arguments.max_steps);
  request.set_seed(spec.seed());
  request.set_reward(arguments.reward);
  *request.mutable_parameters() = ParametersOf(arguments);
  if (const auto trained = client.Train(request); !trained.ok())
    return InPolicy(arguments, trained.status());
  if (session = client.GetSession(name); !session.ok()) return session.status();
  return Conclude(client, *session, !session->spec().has_box() || spec.features().empty(),
                  arguments, start);
}

}  // namespace

absl::StatusOr<int> Learn(const client::Client& client, const Arguments& arguments) {
  absl::StatusOr<int> result;
  if (arguments.training_steps > 0) {
    Arguments rules = arguments;
    rules.start = "";
    rules.unbuilt = !arguments.features.empty() && arguments.features != "tabular";
    const absl::Status status = WithModel(client, rules, [&](const v1::Model& model) {
      return (result = LearnFromModel(client, model, arguments)).status();
    });
    return status.ok() ? result : status;
  }
  const absl::Status status = WithPomdp(client, arguments, [&](const Arguments& rest) {
    return (result = LearnFromLog(client, rest)).status();
  });
  return status.ok() ? result : status;
}

}  // namespace markval::cli
