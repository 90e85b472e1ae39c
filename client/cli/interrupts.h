#ifndef MARKVAL_CLIENT_CLI_INTERRUPTS_H_
#define MARKVAL_CLIENT_CLI_INTERRUPTS_H_

#include <functional>
#include <list>

namespace markval::cli {

// Has SIGINT, SIGTERM and SIGHUP run each OnInterrupt that is alive before they end the program. It
// must be called before any thread starts.
void CatchInterrupts();

// Something to undo if the program is interrupted while this lasts. It runs on a thread of its own.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> undo);
  ~OnInterrupt();
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;

 private:
  std::list<std::function<void()>>::iterator place_;
};

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_INTERRUPTS_H_
