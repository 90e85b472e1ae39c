#include "client/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace markval::cli {
namespace {

CLI::App* AddCommand(CLI::App& parent, const std::string& name, const std::string& about,
                     const std::string& example) {
  return parent.add_subcommand(name, about)->footer("Example:\n  markval " + example);
}

void AddFile(CLI::App& command, const std::string& name, std::string& path,
             const std::string& about, const std::string& variable = "") {
  command.add_option(name, path, about)->type_name("FILE")->envname(variable);
}

void AddConnectionOptions(CLI::App& command, Arguments& a, bool needs_server) {
  command
      .add_option("--server", a.server,
                  needs_server ? "The server to use" : "Use this server, not a private one")
      ->type_name("ADDRESS")
      ->envname("MARKVAL_SERVER")
      ->required(needs_server);
  command.add_option("--workspace", a.workspace, "The server's workspace")->capture_default_str();
  command
      .add_option("--timeout", a.timeout,
                  "How long to wait for a quick call, a restart or a frozen server")
      ->type_name("SECONDS")
      ->capture_default_str();
  AddFile(command, "--token-file", a.secrets.tokens, "Holds the token, in place of MARKVAL_TOKEN");
  command.add_flag("--tls", a.tls, "Use TLS, with the system's authorities");
  AddFile(command, "--tls-ca", a.secrets.authority, "Use TLS, and trust this authority",
          "MARKVAL_TLS_CA");
  AddFile(command, "--tls-cert", a.secrets.cert, "This client's certificate", "MARKVAL_TLS_CERT");
  AddFile(command, "--tls-key", a.secrets.key, "Its private key", "MARKVAL_TLS_KEY");
}

void AddClientOptions(CLI::App& command, Arguments& a, bool needs_server) {
  AddConnectionOptions(command, a, needs_server);
  command
      .add_option("--output", a.output,
                  "Also write the result: JSON if FILE ends in .json, else CSV")
      ->type_name("FILE");
  command.add_flag("--json", a.json, "Print the result as JSON");
}

void AddColumnOption(CLI::App& command, Arguments::Columns& columns,
                     const std::string& option = "--column") {
  const auto set = [&columns, option](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t equals = setting.find('=');
      if (equals == std::string::npos)
        throw CLI::ValidationError(option, "it must be like state=NAME");
      columns[setting.substr(0, equals)] = setting.substr(equals + 1);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          option, set, "The header of a column, as in state=stock; action= says that there is none")
      ->allow_extra_args(false)
      ->type_name("COLUMN=NAME");
}

void AddExactLabels(CLI::App& command, Arguments& a) {
  if (command.get_option_no_throw("--exact-labels") != nullptr) return;
  command.add_flag("--exact-labels", a.exact_labels,
                   "Take labels as written, even if they look alike or like missing values");
}

void AddSettings(CLI::App& command, const std::string& name, std::map<std::string, double>& values,
                 const std::string& about) {
  const auto set =
      [&values, option = name.substr(0, name.find(','))](const std::vector<std::string>& settings) {
        for (const std::string& setting : settings) {
          const auto parsed = ParseSetting(setting);
          if (!parsed)
            throw CLI::ValidationError(option, setting + " must be like N=4, p=0.5 or reset=true");
          if (!values.insert(*parsed).second)
            throw CLI::ValidationError(option, parsed->first + " is given twice");
        }
      };
  command.add_option_function<std::vector<std::string>>(name, set, about)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE,...");
}

void AddParameters(CLI::App& command, Arguments& a) {
  AddSettings(command, "--const,--parameters", a.parameters,
              "Values for the model's constants or parameters");
}

void AddReward(CLI::App& command, Arguments& a) {
  command.add_option("--reward", a.reward, "One of the model's named rewards [the first]")
      ->type_name("NAME");
}

void AddNoBuild(CLI::App& command, Arguments& a) {
  command.add_flag("--no-build", a.unbuilt,
                   "Keep only the rules, for a model with too many states to list");
}

void AddReadingOptions(CLI::App& command, Arguments& a) {
  AddParameters(command, a);
  AddFile(command, "--properties", a.properties,
          "A file of PRISM's properties; all are asked unless --property names some");
  command.add_flag("--rates", a.rates,
                   "Take the numbers of a table or .tra file as rates, in continuous time");
  AddExactLabels(command, a);
  command.add_option("--start", a.start, "The state where episodes start")->type_name("STATE");
  AddColumnOption(command, a.columns);
  command.add_flag("--normalize", a.normalize,
                   "Take each pair's probabilities as counts or weights");
  AddFile(command, "--labels", a.labels, "For a .tra file, in place of the .lab beside it");
  AddFile(command, "--state-rewards", a.state_rewards,
          "A second table with the rewards or, for a .tra file, its .srew or .state.rew");
  AddFile(command, "--transition-rewards", a.transition_rewards,
          "The same, or its .trew or .trans.rew");
}

void AddQOptions(CLI::App& command, Arguments& a) {
  command.add_flag("--q", a.q, "Also give the value of each action in each state");
  command
      .add_option_function<std::string>(
          "--export-q",
          [&a](const std::string& path) {
            a.export_q = path;
            a.q = true;
          },
          "Also write those as a table")
      ->type_name("FILE");
}

void AddModelOptions(CLI::App& command, Arguments& a) {
  command.add_option("MODEL", a.input, "A model file, - for standard input, or a hosted model")
      ->required();
  AddReadingOptions(command, a);
}

void AddFeatureOptions(CLI::App& command, Arguments& a) {
  command
      .add_option("--features", a.features,
                  "Such as grid:81, tiles:8x8, fourier:3 or rbf:9, or a feature table")
      ->type_name("SPEC");
  command
      .add_option("--feature-table", a.feature_table,
                  "The anchors, or the states' points, for a spec")
      ->type_name("FILE");
}

void AddLambda(CLI::App& command, Arguments& a) {
  command.add_option("--lambda", a.lambda, "The decay of traces, from 0 to 1 [0]");
}

void AddFeatureModel(CLI::App& command, Arguments& a) {
  command.add_flag("--feature-model", a.feature_model,
                   "Also give the feature-level rewards and transitions");
}

// A list of numbers with commas between.
template <typename Set>
CLI::Option* AddNumbers(CLI::App& command, const std::string& name, const Set& set,
                        const std::string& about) {
  return command.add_option_function<std::vector<double>>(name, set, about)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("X,Y");
}

void AddReport(CLI::App& command, Arguments& a) {
  command
      .add_option("--report", a.report, "Also write a page with charts, which needs no other file")
      ->type_name("FILE.html");
}

void AddFurtherQuestions(CLI::App& command, Arguments& a) {
  const auto flag = [&](const char* name, void (v1::Question::*set)(bool), const char* about) {
    command.add_flag_callback(name, [&a, set] { (a.question.*set)(true); }, about);
  };
  const auto number = [&](const char* name, void (v1::Question::*set)(double), const char* about) {
    command.add_option_function<double>(
        name, [&a, set](double value) { (a.question.*set)(value); }, about);
  };
  AddFile(command, "--rewards", a.rewards,
          "Other rewards for this question: a table of state[,action],NAME,...");
  AddFile(command, "--initial-values", a.initial_values,
          "Values to start from: a table of state,value");
  AddFile(command, "--by-stage", a.by_stage,
          "With a horizon, a table with a row of parameters for each stage");
  AddFile(command, "--sweep", a.sweep,
          "Ask for each row of a table of parameters, or of rewards' weights");
  flag("--totals", &v1::Question::set_totals,
       "Also give each named reward's total under the policy");
  AddSettings(command, "--at-most", a.at_most, "Find the best policy with at most these totals");
  AddSettings(command, "--at-least", a.at_least, "Or with at least these");
  number("--temperature", &v1::Question::set_temperature,
         "Logit choice, with chances in proportion to exp(Q / this)");
  flag("--gradient", &v1::Question::set_gradient,
       "Also give each Q's derivative by each reward's weight");
  number("--radius", &v1::Question::set_radius,
         "The worst case, where each pair's probabilities may move by this L1 distance");
  number("--confidence", &v1::Question::set_confidence,
         "The worst case that a table of counts allows, at a level such as 0.95");
  flag("--optimistic", &v1::Question::set_optimistic, "The best case, in place of the worst");
  AddFile(command, "--adversary", a.export_adversary, "Also write the model of that case");
  flag("--spread", &v1::Question::set_spread, "Also give the standard deviation of the return");
  AddNumbers(
      command, "--quantiles",
      [&a](const std::vector<double>& levels) {
        a.question.mutable_quantiles()->Assign(levels.begin(), levels.end());
      },
      "Also simulate these quantiles of the return, and the mean beyond each");
  command.add_option("--episodes", a.episodes,
                     "For those, or in a POMDP, how many to simulate [10000]");
  command.add_option("--seed", a.seed, "Seeds those episodes");
  flag("--rules", &v1::Question::set_rules,
       "Also state the policy as a few rules, with what they lose");
}

void AddLauncher(CLI::App& command, Arguments& a, const std::string& about) {
  command.add_option("--cluster", a.launcher, about + ", such as 'mpiexec -n 8 --hostfile hosts'")
      ->type_name("LAUNCHER");
}

void AddQuestionOptions(CLI::App& command, Arguments& a) {
  AddModelOptions(command, a);
  AddFeatureOptions(command, a);
  command
      .add_option("--property", a.asked,
                  "A query such as 'Pmax=? [ F \"goal\" ]', or its name; it may be repeated")
      ->allow_extra_args(false)
      ->type_name("QUERY");
  command
      .add_option(
          "--reward", a.reward,
          "One of the model's named rewards, or a mixture such as qaly=30000,cost=-1 [the first]")
      ->type_name("NAME");
  command.add_option("--gamma", a.gamma, "The discount, from 0 to 1; 1 is the total reward");
  command.add_option("--horizon", a.horizon, "Stop after this many steps, or this much time");
  AddFile(command, "--terminal-values", a.terminal_values,
          "What states pay then: a table of state,value");
  command.add_flag("--average", a.average, "The long-run average reward of a step or unit of time");
  command.add_flag("--minimize", a.minimize, "Treat the rewards as costs");
  command.add_option("--tolerance", a.tolerance,
                     "The error bound to reach [1e-6; 1e-3 for a POMDP]");
  command.add_option("--time-limit", a.time_limit, "Give the best answer so far after this long")
      ->type_name("SECONDS");
  command
      .add_option("--target", a.targets,
                  "The total reward until this is reached: a label, a state, or a condition such "
                  "as 'won | x>3'")
      ->allow_extra_args(false)
      ->type_name("TARGET");
  command.add_flag("--reach", a.reach, "In place of that, the probability of reaching it")
      ->needs("--target");
  AddQOptions(command, a);
  command.add_flag("--occupancy", a.occupancy, "Also give where the policy spends its time");
  AddFurtherQuestions(command, a);
  command.add_flag("--explain", a.explain,
                   "Also list the solver's phases, with their work and bound");
  AddLauncher(command, a, "Share the model among the ranks that this command starts");
  command
      .add_option_function<std::vector<std::string>>(
          "--at",
          [&a](const std::vector<std::string>& at) {
            a.question.mutable_at()->Assign(at.begin(), at.end());
          },
          "On a cluster, give only this state; it may be repeated")
      ->allow_extra_args(false)
      ->type_name("STATE");
  AddReport(command, a);
  AddClientOptions(command, a, false);
}

CLI::Option* AddPolicyOption(CLI::App& command, Arguments& a) {
  AddExactLabels(command, a);
  AddColumnOption(command, a.policy_columns, "--policy-column");
  return command.add_option("--policy", a.policy, "A policy file, a hosted policy, or uniform")
      ->type_name("FILE");
}

void AddSavePolicy(CLI::App& command, Arguments& a) {
  command.add_option("--save-policy", a.save_policy, "Host the policy under this name")
      ->type_name("NAME")
      ->needs("--server");
}

void AddEvaluate(CLI::App& app, Arguments& a) {
  CLI::App& evaluate = *AddCommand(app, "evaluate", "Find the values of a policy in a model",
                                   "evaluate model.csv --policy policy.csv --gamma 0.95");
  AddPolicyOption(evaluate, a)->required();
  AddQuestionOptions(evaluate, a);
  AddLambda(evaluate, a);
  AddFeatureModel(evaluate, a);
  evaluate
      .add_flag("--compare", a.compare, "Also give the best policy, and what this one loses to it")
      ->excludes("--features", "--feature-table");
  evaluate.add_option("--weighting", a.weighting,
                      "How features weigh the states: stationary or uniform");
  evaluate
      .add_option("--state-weights", a.state_weights, "In place of that, a table of state,weight")
      ->type_name("FILE");
}

void AddSimulate(CLI::App& app, Arguments& a) {
  CLI::App& simulate =
      *AddCommand(app, "simulate", "Write a log of a policy's episodes in a model",
                  "simulate model.csv --policy uniform --episodes 1000 --output log.csv");
  AddModelOptions(simulate, a);
  AddPolicyOption(simulate, a)->required();
  AddReward(simulate, a);
  AddNoBuild(simulate, a);
  simulate.add_option("--episodes", a.episodes, "How many")->required();
  simulate
      .add_option("--max-steps", a.max_steps,
                  "Truncate an episode after this many [1000, or a policy's stages]")
      ->check(CLI::PositiveNumber);
  simulate.add_option("--seed", a.seed, "The same seed gives the same log")->capture_default_str();
  AddClientOptions(simulate, a, false);
}

void AddSessionOptions(CLI::App& command, Arguments& a) {
  using Spec = v1::SessionSpec;
  Spec& spec = a.session;
  const auto number = [&](const std::string& name, void (Spec::*set)(double),
                          const std::string& about) {
    command.add_option_function<double>(
        name, [&spec, set](double value) { (spec.*set)(value); }, about);
  };
  const auto flag = [&](const std::string& name, void (Spec::*set)(bool),
                        const std::string& about) {
    command.add_flag_function(name, [&spec, set](int64_t count) { (spec.*set)(count > 0); }, about);
  };
  const auto range = [&](const std::string& name, v1::Range* (Spec::*field)(),
                         const std::string& about) {
    const auto set = [&spec, field, name](const std::vector<double>& ends) {
      if (ends.size() != 2) throw CLI::ValidationError(name, "it must be two numbers, as in 0,1");
      (spec.*field)()->set_low(ends[0]);
      (spec.*field)()->set_high(ends[1]);
    };
    AddNumbers(command, name, set, about)->type_name("LOW,HIGH");
  };
  spec.set_method("model");
  command.add_option(
      "--method", *spec.mutable_method(),
      "model, monte-carlo, td, lstd, q, sarsa, tiled, melo-ribeiro, interpolated-q or "
      "soft-aggregation [model]");
  command.add_option("--gamma", a.gamma, "The discount, from 0 to 1");
  command.add_option("--model", a.model, "A POMDP, whose observations come in place of states")
      ->type_name("FILE");
  flag("--sampled-rewards", &Spec::set_sampled_rewards,
       "With it, use the rewards given and not the model's");
  AddPolicyOption(command, a);
  AddFeatureOptions(command, a);
  AddNumbers(
      command, "--low",
      [&](const auto& x) { spec.mutable_box()->mutable_low()->Assign(x.begin(), x.end()); },
      "The states are points of a box, with this lowest corner");
  AddNumbers(
      command, "--high",
      [&](const auto& x) { spec.mutable_box()->mutable_high()->Assign(x.begin(), x.end()); },
      "Its highest corner");
  AddLambda(command, a);
  command.add_flag("--minimize", a.minimize, "Treat the rewards as costs");
  flag("--replacing-traces", &Spec::set_replacing_traces,
       "A visit resets a trace, and does not add to it");
  flag("--every-visit", &Spec::set_every_visit,
       "For monte-carlo, use every visit and not only the first");
  flag("--semi-gradient", &Spec::set_semi_gradient, "For q, take plain steps, which can diverge");
  number("--step-size", &Spec::set_step_size,
         "The first step, in place of steps chosen to converge");
  number("--step-decay", &Spec::set_step_decay,
         "Divide it by 1 + this times the transitions so far");
  AddNumbers(
      command, "--initial-weights", [&](const auto& x) { a.initial_weights = x; },
      "The weights to start from");
  number("--epsilon", &Spec::set_epsilon,
         "The chance that the session explores when it acts [0.1]");
  number("--temperature", &Spec::set_temperature, "It acts by softmax, at this temperature");
  number("--exploration-decay", &Spec::set_exploration_decay,
         "Divide both by 1 + this times the transitions so far");
  number("--caution", &Spec::set_caution,
         "For model, the standard errors taken off thin data; 0 gives the plain optimum [1]");
  range("--reward-range", &Spec::mutable_reward_range,
        "What a step can pay, which the interval allows for");
  range("--return-range", &Spec::mutable_return_range,
        "What can be earned from any state on, likewise");
  command.add_option_function<uint64_t>(
      "--seed", [&spec](uint64_t seed) { spec.set_seed(seed); }, "Seeds the session's actions");
}

void AddLearn(CLI::App& app, Arguments& a) {
  CLI::App& learn = *AddCommand(app, "learn", "Learn values from a log of transitions",
                                "learn log.csv --gamma 0.95");
  learn
      .add_option("LOG", a.input,
                  "A log table, - for standard input or, with --steps, a model from rules")
      ->required();
  learn
      .add_option("--steps", a.training_steps,
                  "Simulate so many steps of the model, by --policy or as the session chooses")
      ->check(CLI::PositiveNumber);
  learn
      .add_option("--max-steps", a.max_steps,
                  "With that, truncate an episode after this many [1000]")
      ->check(CLI::PositiveNumber);
  AddParameters(learn, a);
  AddReward(learn, a);
  for (const char* option : {"--max-steps", "--const", "--reward"})
    learn.get_option(option)->needs("--steps");
  AddSessionOptions(learn, a);
  learn.add_option("--start", a.start, "Give the value of this state, and not of the log's starts")
      ->type_name("STATE");
  learn
      .add_option("--against", a.against,
                  "Also give the difference from this policy: a file, uniform or logged")
      ->type_name("POLICY");
  AddQOptions(learn, a);
  AddFeatureModel(learn, a);
  AddColumnOption(learn, a.columns);
  learn.add_flag("--sort", a.sort,
                 "Read the whole log before learning; for a pipe that is out of order");
  AddReport(learn, a);
  learn.add_flag("--rules", a.rules,
                 "For a log of several state columns, state the policy in a few rules");
  learn
      .add_option("--export-policy", a.export_policy,
                  "Write the learned policy whole, for --policy to read")
      ->type_name("FILE");
  learn.add_option("--export-model", a.export_model, "For model, write the model that was counted")
      ->type_name("FILE");
  AddClientOptions(learn, a, false);
  learn
      .add_option("--session", *a.session.mutable_name(),
                  "Keep learning in this session, made if it is new")
      ->type_name("NAME")
      ->needs("--server");
  learn.add_option("--save-model", a.save_model, "For model, host the model under this name")
      ->type_name("NAME")
      ->needs("--server");
  AddSavePolicy(learn, a);
}

void AddServe(CLI::App& app, Arguments& a) {
  CLI::App& serve = *AddCommand(app, "serve", "Run a server", "serve --listen 127.0.0.1:50051");
  serve.add_option("--listen", a.listen, "HOST:PORT or unix:PATH")->capture_default_str();
  serve.add_option("--data", a.data, "Where to keep named resources [~/.local/state/markval]")
      ->type_name("DIR");
  serve.add_flag("--in-memory", a.in_memory, "Keep nothing once the server ends")
      ->excludes("--data");
  AddFile(serve, "--tls-cert", a.served.cert, "Serve TLS, with this certificate chain");
  AddFile(serve, "--tls-key", a.served.key, "Its private key");
  AddFile(serve, "--client-ca", a.served.authority,
          "Admit only clients with a certificate from this authority");
  AddFile(serve, "--tokens", a.served.tokens,
          "Admit only its tokens; a line is TOKEN read|write WORKSPACE...");
  serve
      .add_option("--limit", a.limits,
                  "Set a limit, as in memory=8e9; docs/operations.md lists them")
      ->type_name("NAME=VALUE");
  serve.add_option("--http", a.http, "Also serve a status page and /metrics here")
      ->type_name("HOST:PORT");
  serve.add_option("--http-host", a.http_hosts, "A name that visitors know that address by")
      ->type_name("NAME")
      ->needs("--http");
  serve.add_option("--log-level", a.log_level, "The least that is logged")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}))
      ->capture_default_str();
  serve.add_flag("--insecure", a.insecure, "Allow other machines in without TLS and a credential");
  serve.add_flag("--all-users", a.all_users,
                 "Allow other users of this machine in without a token");
  AddLauncher(serve, a, "The command that starts the ranks of a cluster");
  serve.add_option("--workers", a.workers, "Threads for solves [the usable CPUs]")
      ->check(CLI::Range(1, 1024));
  serve.add_flag("--until-stdin-closes", a.until_stdin_closes,
                 "Stop when standard input ends, so as not to outlive a parent program");
  serve
      .add_option("--shared-memory", a.shared_memory,
                  "An inherited file through which a parent program uploads models")
      ->type_name("DESCRIPTOR")
      ->check(CLI::NonNegativeNumber);
}

void AddModelTools(CLI::App& app, Arguments& a) {
  CLI::App& inspect =
      *AddCommand(app, "inspect", "Say whether a model's structure lets learning converge",
                  "inspect tiger.pomdp");
  AddModelOptions(inspect, a);
  AddClientOptions(inspect, a, false);
  CLI::App& write = *AddCommand(
      app, "export", "Write a model as a table or, if FILE ends in .umb, for a model checker",
      "export model.prism --const N=4 --output model.umb");
  AddModelOptions(write, a);
  AddClientOptions(write, a, false);
  CLI::App& track = *AddCommand(app, "track", "Follow a POMDP's belief from its start",
                                "track tiger.pomdp listen obs-left listen obs-left");
  AddModelOptions(track, a);
  track.add_option("STEPS", a.steps, "An action and then an observation, any number of times");
  AddClientOptions(track, a, false);
}

void AddServerTools(CLI::App& app, Arguments& a) {
  AddConnectionOptions(*AddCommand(app, "health", "Succeed if a server is serving",
                                   "health --server 127.0.0.1:50051"),
                       a, true);
  for (CLI::App* command : {AddCommand(app, "backup", "Copy a server's workspace to a file",
                                       "backup saved.markval --server 127.0.0.1:50051"),
                            AddCommand(app, "restore", "Add a backup to a server's workspace",
                                       "restore saved.markval --server 127.0.0.1:50051")}) {
    command->add_option("FILE", a.input, "The backup, or - for a standard stream")->required();
    AddConnectionOptions(*command, a, true);
  }
}

void AddResources(CLI::App& app, Arguments& a, const std::string& kind) {
  CLI::App& group =
      *AddCommand(app, kind, (kind == "solves" ? "Watch a server's " : "Manage a server's ") + kind,
                  kind + " list --server 127.0.0.1:50051");
  group.require_subcommand(1);
  const auto add = [&](const std::string& verb, const std::string& about, const std::string& rest) {
    CLI::App* command =
        AddCommand(group, verb, about, kind + " " + verb + rest + " --server 127.0.0.1:50051");
    if (!rest.empty()) command->add_option("NAME", a.name, "Its name on the server")->required();
    AddClientOptions(*command, a, true);
    return command;
  };
  add("list", "Describe all of them", "");
  if (kind == "solves") return;
  add("get", "Describe one", " mine");
  add("delete", "Delete one", " mine");
  if (kind == "sessions") {
    CLI::App& create = *add("create", "Start one, for simulators or logs to feed",
                            " mine --states 16 --actions 4 --method q --gamma 0.95");
    create.add_option_function<int32_t>(
        "--states", [&a](int32_t count) { a.session.set_states(count); },
        "How many; leave both out to take them from logs");
    create.add_option_function<int32_t>(
        "--actions", [&a](int32_t count) { a.session.set_actions(count); }, "How many");
    return AddSessionOptions(create, a);
  }
  add("export", "Write one out", " mine --output table.csv");
  CLI::App& create = *add("create", "Host one from a file", " mine table.csv");
  create.add_option("FILE", a.input, "A table, or - for standard input")->required();
  AddExactLabels(create, a);
  if (kind == "models") {
    AddNoBuild(create, a);
    create.add_flag("--cluster", a.on_cluster, "Keep it on the ranks of the server's cluster");
  }
  kind == "models" ? AddReadingOptions(create, a) : AddColumnOption(create, a.columns);
}

}  // namespace

std::optional<std::pair<std::string, double>> ParseSetting(const std::string& setting) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(setting, absl::MaxSplits('=', 1));
  const absl::string_view text = absl::StripAsciiWhitespace(parts.second);
  double value = text == "true" ? 1 : 0;
  if (text != "true" && text != "false" && !absl::SimpleAtod(text, &value)) return std::nullopt;
  return std::pair(std::string(absl::StripAsciiWhitespace(parts.first)), value);
}

std::optional<int> Parse(int argc, char** argv, Arguments& arguments) {
  CLI::App app("Evaluates and solves Markov decision processes, and says how far to trust it.",
               "markval");
  app.require_subcommand(1);
  app.set_version_flag("--version", "markval " MARKVAL_VERSION);
  app.footer(
      "Example:\n  markval solve model.csv --gamma 0.95\n\n"
      "Exit status: 0 done, 1 failed, 2 bad usage or input, 3 stopped short of the tolerance.");

  CLI::App& solve = *AddCommand(app, "solve", "Find the optimal values and policy of a model",
                                "solve model.csv --gamma 0.95 --output policy.csv");
  AddQuestionOptions(solve, arguments);
  AddSavePolicy(solve, arguments);
  AddEvaluate(app, arguments);
  AddSimulate(app, arguments);
  AddLearn(app, arguments);
  AddModelTools(app, arguments);
  AddServe(app, arguments);
  AddServerTools(app, arguments);
  for (const char* kind : {"models", "policies", "sessions", "solves"})
    AddResources(app, arguments, kind);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const CLI::App& command = *app.get_subcommands().front();
  arguments.command = command.get_name();
  if (std::error_code error; arguments.asked.size() == 1 && arguments.properties.empty() &&
                             std::filesystem::is_regular_file(arguments.asked[0], error))
    arguments.properties = std::exchange(arguments.asked, {})[0];
  if (!command.get_subcommands().empty()) arguments.verb = command.get_subcommands()[0]->get_name();
  return std::nullopt;
}

}  // namespace markval::cli
