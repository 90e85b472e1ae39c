#include "server/link/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "absl/strings/ascii.h"

namespace markval::link {
namespace {

using std::chrono::milliseconds;

constexpr char kProgram[] = "markval-rank";
constexpr int kPatience = 10;  // Milliseconds, between questions to GiveUp.
// For the ranks to end by themselves, and then for the launcher to end them.
constexpr milliseconds kTimeToFinish(2000);
constexpr milliseconds kTimeToKill(5000);
constexpr size_t kMostQuoted = 600;  // Bytes of the launcher's words.

// The one beside this program, or else the one that the launcher finds on the PATH.
std::string RankProgram() {
  std::error_code error;
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename(kProgram);
  return std::filesystem::exists(beside, error) ? beside.string() : kProgram;
}

// Runs it with these standard streams, and with none of the server's settings for signals.
int Spawn(const std::string& launcher, const std::array<int, 3>& streams, pid_t& process) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams[i], i);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::array<std::string, 5> words = {"sh", "-c", launcher + " \"$1\"", "sh", RankProgram()};
  std::array<char*, words.size() + 1> arguments{};
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const int failure =
      posix_spawn(&process, "/bin/sh", &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Launch>> Launch::Start(const std::string& launcher, GiveUp give_up) {
  // The input is a socket, so that a write to ranks that have gone raises no signal.
  std::array input{-1, -1};
  std::array output = input;
  std::array errors = input;
  pid_t process = 0;
  const bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input.data()) == 0 &&
                      pipe2(output.data(), O_CLOEXEC) == 0 && pipe2(errors.data(), O_CLOEXEC) == 0;
  const int failure = opened ? Spawn(launcher, {input[1], output[1], errors[1]}, process) : errno;
  for (const auto& ends : {input, output, errors}) {
    close(ends[1]);
    if (failure != 0) close(ends[0]);
  }
  if (failure != 0)
    return Error(kRanksFailed, "the launcher cannot be run: {}",
                 std::generic_category().message(failure));
  std::unique_ptr<Launch> launch(new Launch(process, input[0], output[0], errors[0]));
  ASSIGN_OR_RETURN(const Reply first, launch->Receive(give_up));
  if (first.version == MARKVAL_VERSION) return launch;
  return Error(kRanksFailed, "{} has version {}, and the server has {}; they must match", kProgram,
               Quote(first.version), MARKVAL_VERSION);
}

Launch::~Launch() {
  close(input_);
  if (!idle_ || !Exits(kTimeToFinish)) {
    kill(-process_, SIGTERM);
    Exits(kTimeToKill);
  }
  kill(-process_, SIGKILL);
  waitpid(process_, nullptr, 0);
  close(output_.file());
  close(errors_.file());
}

// The launcher and all its children hold these two open.
bool Launch::Exits(milliseconds within) {
  const auto end = std::chrono::steady_clock::now() + within;
  while ((output_open_ || errors_open_) && std::chrono::steady_clock::now() < end) {
    Pump(/*writes=*/false, kPatience);
    while (const auto line = output_.Take()) {
      if (!IsMessage(*line)) Note(*line);
    }
  }
  return !output_open_ && !errors_open_;
}

void Launch::Pump(bool writes, int wait) {
  std::array<pollfd, 3> files = {{{output_open_ ? output_.file() : -1, POLLIN},
                                  {errors_open_ ? errors_.file() : -1, POLLIN},
                                  {writes ? input_ : -1, POLLOUT}}};
  if (poll(files.data(), files.size(), wait) <= 0) return;
  if (files[0].revents != 0) output_open_ = output_.Read();
  if (files[1].revents != 0) errors_open_ = errors_.Read();
  while (const auto line = errors_.Take()) Note(*line);
}

void Launch::Note(std::string_view printed) {
  if (std::ranges::none_of(printed, absl::ascii_isalnum)) return;
  for (const char letter : printed) {
    if (printed_.size() < kMostQuoted) printed_ += absl::ascii_isprint(letter) ? letter : ' ';
  }
  if (printed_.size() < kMostQuoted) printed_ += ' ';
}

absl::Status Launch::Failure() {
  idle_ = false;
  Exits(milliseconds(100));
  absl::RemoveExtraAsciiWhitespace(&printed_);
  return Error(
      kRanksFailed, "{}{}{}",
      ready_
          ? printed_.empty() && !answered_
                ? "the cluster's ranks ended at once; does the launcher pass on its standard input?"
                : "the cluster's ranks have ended; another question would start them again"
          : "the cluster's ranks did not start",
      printed_.empty() ? "" : "; the launcher said: ", printed_);
}

bool Launch::Check() {
  Pump(/*writes=*/false, 0);
  return output_open_;
}

absl::Status Launch::AwaitRoom(GiveUp give_up) {
  constexpr size_t kMostUnread = 4 * kBytesOfAReceipt;
  while (unread_ > kMostUnread) RETURN_IF_ERROR(Receive(give_up).status());
  return absl::OkStatus();
}

absl::Status Launch::Send(std::string_view lines, GiveUp give_up) {
  unread_ += lines.size();
  while (!lines.empty()) {
    const ssize_t sent = send(input_, lines.data(), lines.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!output_open_ || (sent < 0 && errno != EAGAIN)) return Failure();
    if (sent > 0) lines.remove_prefix(sent);
    if (sent < 0) Pump(/*writes=*/true, kPatience);
    if (lines.empty() || !give_up()) continue;
    idle_ = false;
    return Error(kCancelled, "the call was cancelled");
  }
  return absl::OkStatus();
}

absl::StatusOr<Reply> Launch::Receive(GiveUp give_up) {
  for (idle_ = false; !give_up(); Pump(/*writes=*/false, kPatience)) {
    while (const auto line = output_.Take()) {
      if (!IsMessage(*line)) {
        Note(*line);
        continue;
      }
      absl::StatusOr<Reply> reply = MessageOf<Reply>(*line);
      if (!reply.ok())
        return Error(kRanksFailed,
                     "a reply of the ranks is damaged; does the launcher change their output?");
      if ((reply->kind == Reply::Kind::kReady) == std::exchange(ready_, true)) {
        return Error(kRanksFailed,
                     "the launcher's processes are not one MPI job; is {} built for another MPI?",
                     kProgram);
      }
      if (reply->kind == Reply::Kind::kReceipt) unread_ -= std::min(unread_, kBytesOfAReceipt);
      idle_ = reply->kind == Reply::Kind::kReady || reply->kind == Reply::Kind::kDone;
      answered_ = reply->kind != Reply::Kind::kReady;
      printed_.clear();
      return reply;
    }
    if (!output_open_) return Failure();
  }
  return Error(kCancelled, "the call was cancelled");
}

}  // namespace markval::link
