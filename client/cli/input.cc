#include "client/cli/input.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/cli/companions.h"
#include "client/cli/writers.h"

namespace markval::cli {
namespace {

// A message whose `file` holds all of one.
template <typename Message>
absl::StatusOr<Message> WithFile(const std::string& path) {
  auto text = ReadFile(path);
  if (!text.ok()) return text.status();
  Message message;
  message.set_file(*std::move(text));
  return message;
}

}  // namespace

absl::StatusOr<std::unique_ptr<std::istream>> Open(const std::string& path) {
  if (path == "-") return std::make_unique<std::istream>(std::cin.rdbuf());
  auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (file->is_open()) file->peek();  // A directory opens, and fails only when read.
  if (!file->fail()) {
    file->clear();
    return file;
  }
  return absl::InvalidArgumentError(
      fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  if (path.empty()) return "";
  auto file = Open(path);
  if (!file.ok()) return file.status();
  std::string text = (std::ostringstream() << (*file)->rdbuf()).str();
  if (text.empty()) return absl::InvalidArgumentError(path + ": the file is empty");
  return text;
}

bool IsHosted(const std::string& argument, const Arguments& arguments) {
  std::error_code error;
  return !arguments.server.empty() && argument != "-" && argument.find('/') == std::string::npos &&
         !std::filesystem::is_regular_file(argument, error);
}

absl::StatusOr<v1::PolicySource> PolicyFile(const std::string& path,
                                            const Arguments::Columns& columns, bool exact_labels) {
  auto policy = WithFile<v1::PolicySource>(path);
  if (!policy.ok()) return policy;
  policy->mutable_file_columns()->insert(columns.begin(), columns.end());
  policy->set_exact_labels(exact_labels);
  return policy;
}

absl::StatusOr<v1::NumberTable> TableFile(const std::string& path) {
  return path.empty() ? v1::NumberTable() : WithFile<v1::NumberTable>(path);
}

absl::StatusOr<FeatureOptions> Features(const Arguments& arguments) {
  std::error_code error;
  const std::string& given = arguments.features;
  // A spec has no slash, and no point before its colon.
  const bool file =
      given.find_first_of("./") < given.find(':') || std::filesystem::is_regular_file(given, error);
  if (file && !arguments.feature_table.empty()) {
    return absl::InvalidArgumentError("--features and --feature-table both name a table; give one");
  }
  auto table = TableFile(file ? given : arguments.feature_table);
  if (!table.ok()) return table.status();
  return FeatureOptions{file ? "" : given, *std::move(table)};
}

google::protobuf::RepeatedPtrField<v1::Parameter> ParametersOf(const Arguments& arguments) {
  google::protobuf::RepeatedPtrField<v1::Parameter> all;
  for (const auto& [name, value] : arguments.parameters) {
    v1::Parameter& parameter = *all.Add();
    parameter.set_name(name);
    parameter.set_value(value);
  }
  return all;
}

absl::StatusOr<v1::Model> Upload(const client::Client& client, const Arguments& arguments,
                                 const std::string& name) {
  const std::string& path = arguments.input;
  auto file = Open(path);
  if (!file.ok()) return file.status();
  const auto others = ReadCompanions(client, arguments);
  if (!others.ok()) return others.status();
  v1::ModelSpec spec;
  auto properties = ReadFile(arguments.properties);
  if (!properties.ok()) return properties.status();
  spec.set_properties(*std::move(properties));
  *spec.mutable_parameters() = ParametersOf(arguments);
  spec.set_rates(arguments.rates);
  spec.set_unbuilt(arguments.unbuilt);
  spec.set_cluster(arguments.on_cluster || !arguments.launcher.empty());
  spec.set_name(name);
  spec.set_start(arguments.start);
  spec.set_normalize(arguments.normalize);
  spec.set_exact_labels(arguments.exact_labels);
  spec.mutable_columns()->insert(arguments.columns.begin(), arguments.columns.end());
  auto model = [&] {
    StatusLine line;
    return client.LoadModel(spec, **file, *others,
                            [&](const v1::BuildProgress& progress) { line.Show(progress); });
  }();
  if (!model.ok()) return InFile(path, model.status());
  if (model->unbuilt()) return model;
  Note(fmt::format(
      "{}: {} states, {} actions, {}{} transitions", path, model->states(), model->actions(),
      model->observations() > 0 ? fmt::format("{} observations, ", model->observations()) : "",
      model->transitions()));
  std::ranges::for_each(model->notes(), Note);
  return model;
}

absl::Status WithModel(const client::Client& client, const Arguments& arguments,
                       absl::FunctionRef<absl::Status(const v1::Model&)> use) {
  const std::string& path = arguments.input;
  if (IsHosted(path, arguments)) {
    const auto hosted = client.GetModel(path);
    const absl::Status& status = hosted.status();
    if (absl::IsNotFound(status)) {
      return absl::NotFoundError(
          fmt::format("there is no file {}, and {}", path, std::string(status.message())));
    }
    if (!status.ok()) return status;
    if (arguments.normalize || arguments.rates || !arguments.columns.empty() ||
        !(arguments.start + arguments.properties + arguments.labels + arguments.state_rewards +
          arguments.transition_rewards)
             .empty()) {
      return absl::InvalidArgumentError(
          "a hosted model's start and properties, and how its file is read, are set when it is "
          "created");
    }
    return use(*hosted);
  }
  const auto model = Upload(client, arguments, "");
  if (!model.ok()) return model.status();
  const absl::Status status = use(*model);
  client.DeleteModel(model->name()).IgnoreError();
  return status;
}

absl::Status WithPomdp(const client::Client& client, const Arguments& arguments,
                       absl::FunctionRef<absl::Status(const Arguments&)> use) {
  if (arguments.model.empty()) return use(arguments);
  Arguments pomdp = arguments;
  pomdp.input = arguments.model;
  pomdp.columns.clear();
  return WithModel(client, pomdp, [&](const v1::Model& model) {
    Arguments rest = arguments;
    rest.start = "";
    rest.session.set_model(model.name());
    return use(rest);
  });
}

absl::StatusOr<SessionOptions> SessionOf(const Arguments& arguments) {
  auto policy = PolicyOption(arguments);
  if (!policy.ok()) return policy.status();
  auto features = Features(arguments);
  if (!features.ok()) return features.status();
  v1::SessionSpec spec = arguments.session;
  if (arguments.gamma) spec.set_gamma(*arguments.gamma);
  spec.set_lambda(arguments.lambda.value_or(0));
  spec.set_minimize(arguments.minimize);
  spec.set_features(features->spec.empty() && !features->table.file().empty() ? "raw"
                                                                              : features->spec);
  return SessionOptions{std::move(spec), *std::move(policy), std::move(features->table)};
}

absl::StatusOr<v1::PolicySource> PolicyOption(const Arguments& arguments) {
  v1::PolicySource policy;
  if (arguments.policy == "uniform") {
    policy.set_uniform(true);
  } else if (arguments.policy.empty() || IsHosted(arguments.policy, arguments)) {
    policy.set_name(arguments.policy);
  } else {
    return PolicyFile(arguments.policy, arguments.policy_columns, arguments.exact_labels);
  }
  return policy;
}

absl::Status InFile(const std::string& path, const absl::Status& status) {
  const std::string reason = client::ReasonOf(status);
  if (path.empty() || !reason.starts_with("BAD_") || reason == "BAD_OPTION" || reason == "BAD_NAME")
    return status;
  // An error in another table names that table.
  for (const char* table : {"feature_table", "state_weights", "terminal_values", "the properties",
                            "the table of draws"}) {
    if (absl::StartsWith(status.message(), table)) return status;
  }
  return {status.code(), fmt::format("{}: {}", path, std::string(status.message()))};
}

absl::Status InPolicy(const Arguments& arguments, const absl::Status& status) {
  const absl::Status placed = InFile(arguments.policy, status);
  if (placed == status) return status;
  return {status.code(),
          absl::StrReplaceAll(placed.message(), {{" --column", " --policy-column"}})};
}

StatusLine::~StatusLine() {
  if (shown_) std::cerr << "\r\033[K";
}

void StatusLine::Show(const std::string& text) {
  shown_ = isatty(STDERR_FILENO) == 1;
  if (shown_) std::cerr << "\r\033[K" << text;
}

void StatusLine::Show(const v1::BuildProgress& progress) {
  Show(
      fmt::format("{} states built, of {} found", progress.states_done(), progress.states_found()));
}

void Note(const std::string& text) { std::cerr << Printable(text) << '\n'; }

}  // namespace markval::cli
