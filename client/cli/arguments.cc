#include "client/cli/arguments.h"

#include <CLI/CLI.hpp>

namespace markval::cli {
namespace {

CLI::App* AddCommand(CLI::App& parent, const std::string& name, const std::string& about,
                     const std::string& example) {
  return parent.add_subcommand(name, about)->footer("Example:\n  markval " + example);
}

void AddClientOptions(CLI::App& command, Arguments& a, bool needs_server) {
  command
      .add_option("--server", a.server,
                  needs_server ? "The server to use" : "Use this server, not a private one")
      ->type_name("ADDRESS")
      ->envname("MARKVAL_SERVER")
      ->required(needs_server);
  command.add_option("--workspace", a.workspace, "The server's workspace")->capture_default_str();
  command
      .add_option("--output", a.output,
                  "Also write the result: JSON if FILE ends in .json, else CSV")
      ->type_name("FILE");
  command.add_flag("--json", a.json, "Print the result as JSON");
}

void AddQuestionOptions(CLI::App& command, Arguments& a) {
  command.add_option("MODEL", a.input, "A model table, - for standard input, or a hosted model")
      ->required();
  command.add_option("--gamma", a.gamma, "The discount, from 0 to 1; 1 is the total reward");
  command.add_option("--horizon", a.horizon, "Stop after this many steps");
  command.add_flag("--average", a.average, "The long-run average reward of a step");
  command.add_flag("--minimize", a.minimize, "Treat the rewards as costs");
  command.add_option("--tolerance", a.tolerance, "The error bound to reach [1e-6]");
  command.add_option("--time-limit", a.time_limit, "Give the best answer so far after this long")
      ->type_name("SECONDS");
  command.add_flag("--q", a.q, "Also give the value of each action in each state");
  command.add_flag("--occupancy", a.occupancy, "Also give where the policy spends its time");
  AddClientOptions(command, a, false);
}

CLI::Option* AddPolicyOption(CLI::App& command, Arguments& a) {
  return command.add_option("--policy", a.policy, "A policy table, a hosted policy, or uniform")
      ->type_name("FILE");
}

void AddLearn(CLI::App& app, Arguments& a) {
  CLI::App& learn = *AddCommand(app, "learn", "Learn values from a log of transitions",
                                "learn log.csv --method model --gamma 0.95");
  learn.add_option("LOG", a.input, "A log table, or - for standard input")->required();
  learn.add_option("--method", a.method, "model or td")->required();
  learn.add_option("--gamma", a.gamma, "The discount, from 0 to 1")->required();
  AddPolicyOption(learn, a);
  learn.add_option("--step-size", a.step_size,
                   "A constant step for td, in place of shrinking ones");
  learn.add_flag("--minimize", a.minimize, "Treat the rewards as costs");
  learn.add_option("--session", a.session, "Keep learning in this session, made if it is new")
      ->type_name("NAME");
  AddClientOptions(learn, a, false);
  learn.get_option("--session")->needs("--server");
}

void AddServe(CLI::App& app, Arguments& a) {
  CLI::App& serve = *AddCommand(app, "serve", "Run a server", "serve --listen 127.0.0.1:50051");
  serve.add_option("--listen", a.listen, "HOST:PORT or unix:PATH")->capture_default_str();
  serve.add_flag("--in-memory")->description("Keep nothing once the server ends, the only mode");
  serve.add_flag("--insecure", a.insecure, "Allow an address that other machines can reach");
  serve.add_option("--workers", a.workers, "Threads for solves [the usable CPUs]")
      ->check(CLI::Range(1, 1024));
  serve.add_flag("--until-stdin-closes", a.until_stdin_closes,
                 "Stop when standard input ends, so as not to outlive a parent program");
}

void AddResources(CLI::App& app, Arguments& a, const std::string& kind, bool from_file) {
  CLI::App& group =
      *AddCommand(app, kind, "Manage a server's " + kind, kind + " list --server 127.0.0.1:50051");
  group.require_subcommand(1);
  const auto add = [&](const std::string& verb, const std::string& about, const std::string& rest) {
    CLI::App* command =
        AddCommand(group, verb, about, kind + " " + verb + rest + " --server 127.0.0.1:50051");
    if (!rest.empty()) command->add_option("NAME", a.name, "Its name on the server")->required();
    AddClientOptions(*command, a, true);
    return command;
  };
  add("list", "Describe all of them", "");
  add("get", "Describe one", " mine");
  add("delete", "Delete one", " mine");
  if (!from_file) return;
  add("create", "Host one from a file", " mine table.csv")
      ->add_option("FILE", a.input, "A table, or - for standard input")
      ->required();
}

}  // namespace

std::optional<int> Parse(int argc, char** argv, Arguments& arguments) {
  CLI::App app("Evaluates and solves Markov decision processes, and says how far to trust it.",
               "markval");
  app.require_subcommand(1);
  app.set_version_flag("--version", "markval " MARKVAL_VERSION);
  app.footer(
      "Exit status: 0 done, 1 failed, 2 bad usage or input, 3 stopped short of the tolerance.");

  CLI::App& solve = *AddCommand(app, "solve", "Find the optimal values and policy of a model",
                                "solve model.csv --gamma 0.95 --output policy.csv");
  AddQuestionOptions(solve, arguments);
  solve.add_option("--save-policy", arguments.save_policy, "Host the policy under this name")
      ->type_name("NAME")
      ->needs("--server");
  CLI::App& evaluate = *AddCommand(app, "evaluate", "Find the values of a policy in a model",
                                   "evaluate model.csv --policy policy.csv --gamma 0.95");
  AddPolicyOption(evaluate, arguments)->required();
  AddQuestionOptions(evaluate, arguments);
  AddLearn(app, arguments);
  AddServe(app, arguments);
  AddResources(app, arguments, "models", true);
  AddResources(app, arguments, "policies", true);
  AddResources(app, arguments, "sessions", false);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const CLI::App& command = *app.get_subcommands().front();
  arguments.command = command.get_name();
  if (!command.get_subcommands().empty()) arguments.verb = command.get_subcommands()[0]->get_name();
  return std::nullopt;
}

}  // namespace markval::cli
