// The `markval` program: the one place where a client and a server meet.

#include <fmt/core.h>
#include <grpc/support/log.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "server/rpc/server.h"

namespace markval::cli {
namespace {

absl::StatusOr<int> Serve(const Arguments& arguments) {
  sigset_t stops;  // Blocked before any thread starts, so that all inherit the mask.
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  if (arguments.listen.empty()) return absl::InvalidArgumentError("--listen is empty");
  const auto server = Server::Start({arguments.listen, arguments.insecure, arguments.workers});
  if (!server.ok()) return server.status();
  Note(fmt::format("listening on {} with {} workers; everything is kept in memory only",
                   (*server)->address(), (*server)->workers()));
  std::array<pollfd, 2> ends = {{{signalfd(-1, &stops, 0), POLLIN}, {STDIN_FILENO, POLLRDHUP}}};
  while (poll(ends.data(), arguments.until_stdin_closes ? 2 : 1, -1) <= 0) {
  }
  return 0;
}

absl::StatusOr<int> Run(const Arguments& arguments) {
  if (arguments.command == "serve") return Serve(arguments);
  const auto command = !arguments.verb.empty()           ? Manage
                       : arguments.command == "learn"    ? Learn
                       : arguments.command == "simulate" ? Simulate
                                                         : Solve;
  if (!arguments.server.empty()) {
    auto status = command(client::Client(arguments.server, arguments.workspace), arguments);
    if (!absl::IsUnavailable(status.status())) return status;
    return absl::UnavailableError(fmt::format("cannot reach a server at {} ({})", arguments.server,
                                              std::string(status.status().message())));
  }
  const auto server = Server::Start({});
  if (!server.ok()) return server.status();
  return command(client::Client((*server)->InProcessChannel()), arguments);
}

int Main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  Arguments arguments;
  if (const auto status = Parse(argc, argv, arguments)) return *status;
  // gRPC's own log repeats errors that we report in plainer words.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  const absl::StatusOr<int> result = Run(arguments);
  if (result.ok()) return *result;
  const absl::Status& error = result.status();
  Note("error: " + std::string(error.message()));
  const bool bad_input = absl::IsInvalidArgument(error) || absl::IsNotFound(error) ||
                         absl::IsAlreadyExists(error) || absl::IsFailedPrecondition(error) ||
                         absl::IsResourceExhausted(error);
  return bad_input ? 2 : 1;
}

}  // namespace
}  // namespace markval::cli

int main(int argc, char** argv) { return markval::cli::Main(argc, argv); }
