#ifndef MARKVAL_SERVER_LINK_LAUNCH_H_
#define MARKVAL_SERVER_LINK_LAUNCH_H_

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/link/messages.h"

namespace markval::link {

// One run of the launcher, and so of the ranks. Not thread-safe.
class Launch {
 public:
  // Is asked every few milliseconds while a call waits. The call then fails with kCancelled.
  using GiveUp = absl::FunctionRef<bool()>;

  // Runs the shell command `launcher` with the path of markval-rank after it, and waits for the
  // ranks.
  static absl::StatusOr<std::unique_ptr<Launch>> Start(const std::string& launcher, GiveUp give_up);
  // Leaves no process behind.
  ~Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  // These three fail with kRanksFailed once the ranks have ended.
  // Waits until they have read most of what was sent, since a launcher takes in any amount that
  // they have not. REQUIRES: no answer is due.
  absl::Status AwaitRoom(GiveUp give_up);
  absl::Status Send(std::string_view lines, GiveUp give_up);
  absl::StatusOr<Reply> Receive(GiveUp give_up);
  // Takes in what the launcher has printed, and says whether it is still running.
  bool Check();

 private:
  Launch(pid_t process, int input, int output, int errors)
      : process_(process), input_(input), output_(output), errors_(errors) {}

  // Waits up to so many milliseconds for output or, if it `writes`, for room to.
  void Pump(bool writes, int wait);
  bool Exits(std::chrono::milliseconds within);
  void Note(std::string_view printed);
  absl::Status Failure();

  const pid_t process_;  // It leads a group of its own.
  const int input_;
  LineReader output_;
  LineReader errors_;
  size_t unread_ = 0;  // Bytes that were sent, and have no receipt.
  bool output_open_ = true;
  bool errors_open_ = true;
  bool ready_ = false;
  bool answered_ = false;  // They have replied to a command.
  bool idle_ = false;    // The ranks wait for a command, and so will notice that there are no more.
  std::string printed_;  // The start of what the launcher has said since the last reply.
};

}  // namespace markval::link

#endif  // MARKVAL_SERVER_LINK_LAUNCH_H_
