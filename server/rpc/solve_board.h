#ifndef MARKVAL_SERVER_RPC_SOLVE_BOARD_H_
#define MARKVAL_SERVER_RPC_SOLVE_BOARD_H_

#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "markval/v1/solve.pb.h"

namespace markval {

// The solves under way, for ListSolves. Thread-safe.
class SolveBoard {
  using Entries = std::list<std::pair<std::string, v1::RunningSolve>>;

 public:
  // Lists a solve for as long as it lasts.
  class Entry {
   public:
    Entry(SolveBoard& board, const std::string& workspace, const std::string& model, bool evaluate);
    ~Entry();
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    void SetQueued(bool queued);
    void Add(const v1::Progress& progress);

   private:
    SolveBoard& board_;
    Entries::iterator place_;
  };

  void List(const std::string& workspace, v1::ListSolvesResponse& response) const;

 private:
  mutable std::mutex mutex_;
  Entries entries_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SOLVE_BOARD_H_
