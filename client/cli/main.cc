// The `markval` program: the one place where a client and a server meet.

#include <fmt/core.h>
#include <grpc/support/log.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>
#include <thread>

#include "absl/strings/ascii.h"
#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/interrupts.h"
#include "server/rpc/server.h"

namespace markval::cli {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  return value == nullptr ? "" : value;
}

// Reads the certificate, key, authority and token files.
absl::Status ReadSecrets(const Arguments::Secrets& files, std::array<std::string*, 4> texts) {
  if (files.cert.empty() != files.key.empty())
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together");
  const std::array paths = {files.cert, files.key, files.authority, files.tokens};
  for (size_t i = 0; i < paths.size(); ++i) {
    auto text = ReadFile(paths[i]);
    if (!text.ok()) return text.status();
    *texts[i] = *std::move(text);
  }
  return absl::OkStatus();
}

absl::StatusOr<client::Options> ClientOptions(const Arguments& arguments) {
  if (!(arguments.timeout > 0 && arguments.timeout <= 1e6))
    return absl::InvalidArgumentError("--timeout must be above 0, and at most a million seconds");
  client::Options options{.workspace = arguments.workspace,
                          .tls = arguments.tls,
                          .timeout = std::chrono::duration<double>(arguments.timeout)};
  if (absl::Status status = ReadSecrets(arguments.secrets, {&options.tls_cert, &options.tls_key,
                                                            &options.tls_ca, &options.token});
      !status.ok())
    return status;
  if (options.token.empty()) options.token = Variable("MARKVAL_TOKEN");
  absl::StripAsciiWhitespace(&options.token);
  if (!std::ranges::all_of(options.token + options.workspace, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("a token or workspace must be one word of ASCII");
  }
  return options;
}

absl::StatusOr<int> Serve(const Arguments& arguments) {
  sigset_t stops;  // Blocked before any thread starts, so that all inherit the mask.
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  // A file that cannot grow, or a reader that has left, is an error like any other.
  for (const int ignored : {SIGXFSZ, SIGPIPE}) signal(ignored, SIG_IGN);
  if (arguments.listen.empty()) return absl::InvalidArgumentError("--listen is empty");
  ServerOptions options{arguments.listen,  arguments.insecure, arguments.all_users,
                        arguments.workers, arguments.data,     arguments.limits};
  if (const absl::Status status =
          ReadSecrets(arguments.served,
                      {&options.tls_cert, &options.tls_key, &options.client_ca, &options.tokens});
      !status.ok())
    return status;
  if (!arguments.in_memory && options.data.empty()) {
    const std::string state = Variable("XDG_STATE_HOME");
    if (state.empty() && Variable("HOME").empty())
      return absl::InvalidArgumentError("there is no HOME; give --data or --in-memory");
    options.data = (state.empty() ? Variable("HOME") + "/.local/state" : state) + "/markval";
  }
  options.http = arguments.http;
  options.http_hosts = arguments.http_hosts;
  options.log_level = arguments.log_level;
  options.shared_memory = arguments.shared_memory;
  options.cluster = arguments.launcher;
  const auto server = Server::Start(options);
  if (!server.ok()) return server.status();
  std::array<pollfd, 2> ends = {{{signalfd(-1, &stops, 0), POLLIN}, {STDIN_FILENO, POLLRDHUP}}};
  while (poll(ends.data(), arguments.until_stdin_closes ? 2 : 1, -1) <= 0) {
  }
  return 0;
}

// gRPC's pings wait behind a write that is stuck, which only TCP times out. So on a Unix socket,
// this ends the program if the server leaves a health check unanswered.
std::jthread WatchSocket(const client::Client& client, const std::string& address,
                         std::chrono::duration<double> timeout) {
  if (!address.starts_with("unix:")) return {};
  return std::jthread([&client, address, timeout](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const auto pause = std::clamp(timeout / 4, std::chrono::duration<double>(0.25),
                                  std::chrono::duration<double>(60));
    for (std::condition_variable_any never;
         !never.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });) {
      if (!absl::IsDeadlineExceeded(client.CheckHealth()) || stop.stop_requested()) continue;
      Note(fmt::format("error: cannot reach a server at {} (it has stopped answering)", address));
      std::_Exit(1);
    }
  });
}

// Reports an error.
int ExitStatus(const absl::StatusOr<int>& result) {
  if (result.ok()) return *result;
  const absl::Status& error = result.status();
  Note("error: " + std::string(error.message()));
  const bool bad_input = absl::IsInvalidArgument(error) || absl::IsNotFound(error) ||
                         absl::IsAlreadyExists(error) || absl::IsFailedPrecondition(error) ||
                         absl::IsResourceExhausted(error);
  return bad_input ? 2 : 1;
}

absl::StatusOr<int> Run(const Arguments& arguments) {
  if (arguments.command == "serve") return Serve(arguments);
  CatchInterrupts();
  const std::map<std::string, decltype(&Solve)> commands = {
      {"solve", Solve},     {"evaluate", Solve}, {"learn", Learn},   {"simulate", Simulate},
      {"inspect", Inspect}, {"track", Track},    {"export", Export}, {"backup", Backup},
      {"restore", Restore}, {"health", Health}};
  const auto command = arguments.verb.empty() ? commands.at(arguments.command) : Manage;
  if (!arguments.server.empty() && !arguments.launcher.empty()) {
    return absl::InvalidArgumentError(
        "only a server's owner names its launcher; host the model with `models create --cluster`, "
        "and "
        "ask about it by name");
  }
  if (!arguments.server.empty()) {
    const auto options = ClientOptions(arguments);
    if (!options.ok()) return options.status();
    const client::Client client(arguments.server, *options);
    const OnInterrupt leave([&] { client.FreeScratch().IgnoreError(); });
    const std::jthread watch = WatchSocket(client, arguments.server, options->timeout);
    auto status = command(client, arguments);
    if (!absl::IsUnavailable(status.status()) || !client::ReasonOf(status.status()).empty())
      return status;
    return absl::UnavailableError(fmt::format("cannot reach a server at {} ({})", arguments.server,
                                              std::string(status.status().message())));
  }
  auto server = Server::Start({.cluster = arguments.launcher});
  if (!server.ok()) return server.status();
  const client::Client client((*server)->InProcessChannel());
  const int status = ExitStatus(command(client, arguments));
  std::cout.flush();
  if (!arguments.launcher.empty()) server->reset();  // Which waits for the ranks to end.
  std::quick_exit(status);  // A private server keeps nothing, and stopping it would take time.
}

int Main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  Arguments arguments;
  if (const auto status = Parse(argc, argv, arguments)) return *status;
  // gRPC's own log repeats errors that we report in plainer words.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  return ExitStatus(Run(arguments));
}

}  // namespace
}  // namespace markval::cli

// When Highway's library is loaded, it spends a fifth of a small command's time on measuring the
// clock, for benchmarks that are never run. This takes the place of that measurement.
namespace hwy::platform {
uint64_t TimerResolution() { return 1; }
}  // namespace hwy::platform

int main(int argc, char** argv) {
  try {
    return markval::cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "error: there is not enough memory\n";
  } catch (const std::exception& failure) {
    markval::cli::Note(std::string("error: ") + failure.what());
  }
  return 1;
}
