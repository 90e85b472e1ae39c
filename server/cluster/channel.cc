#include "server/cluster/channel.h"

#include <poll.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>

namespace markval::cluster {
namespace {

using Clock = std::chrono::steady_clock;

// MPI waits by spinning, which idle ranks must not. They sleep for this share of their wait so far.
void Await(MPI_Request& request) {
  constexpr int kShare = 16;
  constexpr std::chrono::milliseconds kLongestSleep(10);
  const Clock::time_point start = Clock::now();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;)
    std::this_thread::sleep_for(
        std::min<Clock::duration>((Clock::now() - start) / kShare, kLongestSleep));
}

}  // namespace

int Rank(MPI_Comm ranks) {
  int rank = 0;
  MPI_Comm_rank(ranks, &rank);
  return rank;
}

int Size(MPI_Comm ranks) {
  int size = 0;
  MPI_Comm_size(ranks, &size);
  return size;
}

void Broadcast(std::string& text, int from, MPI_Comm ranks) {
  auto size = static_cast<int>(text.size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(&size, 1, MPI_INT, from, ranks, &request);
  Await(request);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): a test completes it.
  text.resize(size);
  MPI_Bcast(text.data(), size, MPI_CHAR, from, ranks);
}

Channel::Channel() : output_(dup(STDOUT_FILENO)), input_(STDIN_FILENO) {
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

std::optional<std::string> Channel::ReadLine() {
  for (;;) {
    if (const auto line = input_.Take()) return std::string(*line);
    if (!input_.Read()) return std::nullopt;
    for (; receipts_ < input_.bytes_read() / link::kBytesOfAReceipt; ++receipts_)
      Send({.kind = link::Reply::Kind::kReceipt});
  }
}

std::optional<std::pair<link::Command, std::string>> Channel::Next() {
  interrupted_ = false;
  std::string line = Rank(MPI_COMM_WORLD) == 0 ? ReadLine().value_or("") : "";
  Broadcast(line, 0, MPI_COMM_WORLD);
  if (line.empty()) return std::nullopt;
  absl::StatusOr<link::Command> command = link::MessageOf<link::Command>(line);
  if (!command.ok())
    throw std::runtime_error("a command cannot be read: " +
                             std::string(command.status().message()));
  return std::pair(*std::move(command), std::move(line));
}

void Channel::Send(const link::Reply& reply) const {
  if (Rank(MPI_COMM_WORLD) == 0) Send(link::LineOf(reply));
}

void Channel::Send(const std::string& line) const {
  for (std::string_view rest = line; Rank(MPI_COMM_WORLD) == 0 && !rest.empty();) {
    const ssize_t written = write(output_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) throw std::runtime_error("the server has gone");
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

// While it waits for an answer, the server says nothing else.
bool Channel::Interrupted() {
  constexpr std::chrono::milliseconds kBetweenLooks(2);
  if (interrupted_ || Rank(MPI_COMM_WORLD) != 0 || Clock::now() < next_look_) return interrupted_;
  next_look_ = Clock::now() + kBetweenLooks;
  pollfd file{input_.file(), POLLIN};
  return interrupted_ = !input_.empty() || poll(&file, 1, 0) > 0;
}

}  // namespace markval::cluster
