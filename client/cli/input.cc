#include "client/cli/input.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/match.h"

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

absl::StatusOr<v1::PolicySource> PolicyFile(const std::string& path) {
  return WithFile<v1::PolicySource>(path);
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

absl::Status WithModel(const client::Client& client, const Arguments& arguments,
                       absl::FunctionRef<absl::Status(const std::string&)> use) {
  const std::string& path = arguments.input;
  if (IsHosted(path, arguments)) {
    const absl::Status status = client.GetModel(path).status();
    if (absl::IsNotFound(status)) {
      return absl::NotFoundError(
          fmt::format("there is no file {}, and {}", path, std::string(status.message())));
    }
    if (!status.ok()) return status;
    if (!arguments.start.empty())
      return absl::InvalidArgumentError("a hosted model's start is set when it is created");
    return use(path);
  }
  auto file = Open(path);
  if (!file.ok()) return file.status();
  v1::ModelSpec spec;
  spec.set_start(arguments.start);
  const auto model = client.LoadModel(spec, **file);
  if (!model.ok()) return InFile(path, model.status());
  Note(fmt::format(
      "{}: {} states, {} actions, {}{} transitions", path, model->states(), model->actions(),
      model->observations() > 0 ? fmt::format("{} observations, ", model->observations()) : "",
      model->transitions()));
  std::ranges::for_each(model->notes(), Note);
  const absl::Status status = use(model->name());
  client.DeleteModel(model->name()).IgnoreError();
  return status;
}

absl::StatusOr<v1::PolicySource> PolicyOption(const Arguments& arguments) {
  v1::PolicySource policy;
  if (arguments.policy == "uniform") {
    policy.set_uniform(true);
  } else if (arguments.policy.empty() || IsHosted(arguments.policy, arguments)) {
    policy.set_name(arguments.policy);
  } else {
    return PolicyFile(arguments.policy);
  }
  return policy;
}

absl::Status InFile(const std::string& path, const absl::Status& status) {
  const std::string reason = client::ReasonOf(status);
  if (!reason.starts_with("BAD_") || reason == "BAD_OPTION" || reason == "BAD_NAME") return status;
  // An error in another table names that table.
  if (absl::StartsWith(status.message(), "feature_table") ||
      absl::StartsWith(status.message(), "state_weights"))
    return status;
  return {status.code(), fmt::format("{}: {}", path, std::string(status.message()))};
}

void Note(const std::string& text) { std::cerr << Printable(text) << '\n'; }

}  // namespace markval::cli
