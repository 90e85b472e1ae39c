#include "server/rpc/solve_board.h"

namespace markval {
namespace {

// Together these keep the list within one message.
constexpr int kMostReports = 100;
constexpr int kMostListed = 500;

}  // namespace

SolveBoard::Entry::Entry(SolveBoard& board, const std::string& workspace, const std::string& model,
                         bool evaluate)
    : board_(board) {
  v1::RunningSolve solve;
  solve.set_model(model);
  solve.set_evaluate(evaluate);
  solve.set_queued(true);
  const std::lock_guard lock(board_.mutex_);
  place_ = board_.entries_.emplace(board_.entries_.end(), workspace, std::move(solve));
}

SolveBoard::Entry::~Entry() {
  const std::lock_guard lock(board_.mutex_);
  board_.entries_.erase(place_);
}

void SolveBoard::Entry::SetQueued(bool queued) {
  const std::lock_guard lock(board_.mutex_);
  place_->second.set_queued(queued);
}

void SolveBoard::Entry::Add(const v1::Progress& progress) {
  const std::lock_guard lock(board_.mutex_);
  auto& reports = *place_->second.mutable_progress();
  if (reports.size() == kMostReports) {  // Keep every other one.
    for (int i = 1; i < kMostReports / 2; ++i) reports.SwapElements(i, 2 * i);
    reports.DeleteSubrange(kMostReports / 2, kMostReports / 2);
  }
  *reports.Add() = progress;
}

void SolveBoard::List(const std::string& workspace, v1::ListSolvesResponse& response) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [own, solve] : entries_) {
    if (own == workspace && response.solves_size() < kMostListed) *response.add_solves() = solve;
  }
}

}  // namespace markval
