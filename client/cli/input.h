#ifndef MARKVAL_CLIENT_CLI_INPUT_H_
#define MARKVAL_CLIENT_CLI_INPUT_H_

#include <istream>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/report.h"
#include "markval/client.h"

// What the commands share: reading their arguments' files, and naming things from them.
namespace markval::cli {

// Opens a file, or standard input for "-".
absl::StatusOr<std::unique_ptr<std::istream>> Open(const std::string& path);

// All of a file, which must not be empty; nothing if there is no path.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Whether an argument names a resource on the server rather than a file.
bool IsHosted(const std::string& argument, const Arguments& arguments);

absl::StatusOr<v1::PolicySource> PolicyFile(const std::string& path,
                                            const Arguments::Columns& columns, bool exact_labels);
// The policy that `--policy` names, which is empty without the option.
absl::StatusOr<v1::PolicySource> PolicyOption(const Arguments& arguments);

// The table in a file, which is empty if there is no path.
absl::StatusOr<v1::NumberTable> TableFile(const std::string& path);

// What `--features` and `--feature-table` name.
struct FeatureOptions {
  std::string spec;
  v1::NumberTable table;
};
absl::StatusOr<FeatureOptions> Features(const Arguments& arguments);

// Those of `--const`.
google::protobuf::RepeatedPtrField<v1::Parameter> ParametersOf(const Arguments& arguments);

// Hosts the model file of the arguments under `name`.
absl::StatusOr<v1::Model> Upload(const client::Client& client, const Arguments& arguments,
                                 const std::string& name);

// Calls `use` with the model that the arguments give, which is uploaded for that long
// if it is a file.
absl::Status WithModel(const client::Client& client, const Arguments& arguments,
                       absl::FunctionRef<absl::Status(const v1::Model&)> use);

// Calls `use` with arguments whose session names the POMDP of `--model`, if there is one.
absl::Status WithPomdp(const client::Client& client, const Arguments& arguments,
                       absl::FunctionRef<absl::Status(const Arguments&)> use);

// What a session is made from.
struct SessionOptions {
  v1::SessionSpec spec;
  v1::PolicySource policy;
  v1::NumberTable feature_table;
};
absl::StatusOr<SessionOptions> SessionOf(const Arguments& arguments);

// The same error, with the file's name first if the file is at fault.
absl::Status InFile(const std::string& path, const absl::Status& status);
// The same for the file of `--policy`, whose columns have an option of their own.
absl::Status InPolicy(const Arguments& arguments, const absl::Status& status);

// A line on standard error that each call replaces, and that goes in the end. It is only for a
// terminal.
class StatusLine {
 public:
  ~StatusLine();
  void Show(const std::string& text);
  void Show(const v1::BuildProgress& progress);

 private:
  bool shown_ = false;
};

// Prints to standard error.
void Note(const std::string& text);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_INPUT_H_
