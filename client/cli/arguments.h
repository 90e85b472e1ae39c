#ifndef MARKVAL_CLIENT_CLI_ARGUMENTS_H_
#define MARKVAL_CLIENT_CLI_ARGUMENTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "markval/v1/session.pb.h"
#include "markval/v1/solve.pb.h"

namespace markval::cli {

// The command line. `markval COMMAND --help` says what each option means.
struct Arguments {
  using Columns = std::map<std::string, std::string>;

  // The paths of files.
  struct Secrets {
    std::string cert;
    std::string key;
    std::string authority;
    std::string tokens;
  };

  std::string command;  // Such as "solve" or "models".
  std::string verb;     // Of a resource command, such as "list".
  std::string input;    // The file or hosted model to work on.
  std::string name;     // The resource that a resource command is about.

  std::string server;
  std::string workspace = "default";
  double timeout = 60;
  bool tls = false;
  Secrets secrets;
  std::string output;
  bool json = false;
  std::string report;

  std::optional<double> gamma;
  std::optional<double> horizon;
  std::string terminal_values;
  bool average = false;
  bool minimize = false;
  std::optional<double> tolerance;
  std::optional<double> time_limit;
  bool q = false;
  bool occupancy = false;
  bool explain = false;
  std::string policy;
  std::string against;
  std::string save_policy;
  bool compare = false;

  std::map<std::string, double> parameters;
  std::vector<std::string> asked;  // Properties, or their names.
  std::string properties;
  std::string reward;
  std::map<std::string, double> at_most;
  std::map<std::string, double> at_least;
  v1::Question question;  // With the options that need no reading.
  std::string rewards;
  std::string initial_values;
  std::string by_stage;
  std::string sweep;
  std::string export_adversary;
  bool rates = false;
  bool unbuilt = false;
  bool on_cluster = false;
  int64_t training_steps = 0;

  std::string start;
  Columns columns;
  Columns policy_columns;
  bool normalize = false;
  bool exact_labels = false;
  bool sort = false;
  std::string labels;
  std::string state_rewards;
  std::string transition_rewards;
  std::vector<std::string> targets;
  bool reach = false;
  std::string export_q;

  std::string features;
  std::string feature_table;
  std::optional<double> lambda;
  std::string weighting;
  std::string state_weights;
  bool feature_model = false;

  v1::SessionSpec session;  // With the options that only sessions have.
  std::vector<double> initial_weights;
  std::string save_model;
  bool rules = false;
  std::string export_policy;
  std::string export_model;

  int32_t episodes = 0;
  int32_t max_steps = 0;
  uint64_t seed = 0;
  std::string model;               // The POMDP of a session.
  std::vector<std::string> steps;  // For `track`.

  std::string listen = "127.0.0.1:50051";
  std::string data;
  bool in_memory = false;
  std::vector<std::string> limits;
  Secrets served;  // Apart from a client's, which the environment may set.
  std::string http;
  std::vector<std::string> http_hosts;
  std::string log_level = "info";
  bool insecure = false;
  bool all_users = false;
  int workers = 0;
  bool until_stdin_closes = false;
  int shared_memory = -1;
  std::string launcher;
};

// The name and value of a text such as `N=4`.
std::optional<std::pair<std::string, double>> ParseSetting(const std::string& setting);

// Fills in `arguments`. Returns the exit status if there is no more to do, as after `--help`.
std::optional<int> Parse(int argc, char** argv, Arguments& arguments);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_ARGUMENTS_H_
