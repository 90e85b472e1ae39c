#include "client/cli/interrupts.h"

#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

namespace markval::cli {
namespace {

struct Undoings {
  std::mutex mutex;
  std::list<std::function<void()>> newest_first;
};

Undoings& TheUndoings() {
  static auto* const all = new Undoings;  // A signal may come as the program exits.
  return *all;
}

}  // namespace

void CatchInterrupts() {
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction now{};
    sigaction(number, nullptr, &now);
    if (now.sa_handler != SIG_IGN) sigaddset(&interrupts, number);  // As under nohup.
  }
  pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
  std::thread([interrupts] {
    int number = 0;
    sigwait(&interrupts, &number);
    pthread_sigmask(SIG_UNBLOCK, &interrupts, nullptr);  // A second one ends it at once.
    const std::lock_guard lock(TheUndoings().mutex);
    for (const auto& undo : TheUndoings().newest_first) undo();
    raise(number);
  }).detach();
}

OnInterrupt::OnInterrupt(std::function<void()> undo) {
  Undoings& all = TheUndoings();
  const std::lock_guard lock(all.mutex);
  place_ = all.newest_first.insert(all.newest_first.begin(), std::move(undo));
}

OnInterrupt::~OnInterrupt() {
  const std::lock_guard lock(TheUndoings().mutex);
  TheUndoings().newest_first.erase(place_);
}

}  // namespace markval::cli
