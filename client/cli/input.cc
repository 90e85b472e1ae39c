#include "client/cli/input.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "client/cpp/client.h"

namespace markval::cli {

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

bool IsHosted(const std::string& argument, const Arguments& arguments) {
  std::error_code error;
  return !arguments.server.empty() && argument != "-" && argument.find('/') == std::string::npos &&
         !std::filesystem::is_regular_file(argument, error);
}

absl::StatusOr<v1::PolicySource> PolicyFile(const std::string& path) {
  auto file = Open(path);
  if (!file.ok()) return file.status();
  v1::PolicySource policy;
  policy.set_file((std::ostringstream() << (*file)->rdbuf()).str());
  if (policy.file().empty()) return absl::InvalidArgumentError(path + ": the file is empty");
  return policy;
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
  return {status.code(), fmt::format("{}: {}", path, std::string(status.message()))};
}

void Note(const std::string& text) { std::cerr << Printable(text) << '\n'; }

Cell Label(const google::protobuf::RepeatedPtrField<std::string>& labels, int64_t index) {
  if (index < 0) return {};
  return labels.empty() ? std::to_string(index) : labels[static_cast<int>(index)];
}

}  // namespace markval::cli
