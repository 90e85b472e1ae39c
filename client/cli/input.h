#ifndef MARKVAL_CLIENT_CLI_INPUT_H_
#define MARKVAL_CLIENT_CLI_INPUT_H_

#include <istream>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/report.h"
#include "markval/v1/policy.pb.h"

// What the commands share: reading their arguments' files, and naming things from them.
namespace markval::cli {

// Opens a file, or standard input for "-".
absl::StatusOr<std::unique_ptr<std::istream>> Open(const std::string& path);

// Whether an argument names a resource on the server rather than a file.
bool IsHosted(const std::string& argument, const Arguments& arguments);

absl::StatusOr<v1::PolicySource> PolicyFile(const std::string& path);
// The policy that `--policy` names, which is empty without the option.
absl::StatusOr<v1::PolicySource> PolicyOption(const Arguments& arguments);

// The same error, with the file's name first if the file is at fault.
absl::Status InFile(const std::string& path, const absl::Status& status);

// Prints to standard error.
void Note(const std::string& text);

// The label of a state or action; nothing for -1.
Cell Label(const google::protobuf::RepeatedPtrField<std::string>& labels, int64_t index);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_INPUT_H_
