// Tabular TD(0) (Sutton 1988), with importance ratios where a policy is given.

#include <algorithm>
#include <utility>

#include "server/core/learn/learner.h"

namespace markval {
namespace {

class Td final : public Learner, public Estimate {
 public:
  explicit Td(LearnerOptions options) : options_(std::move(options)) {}

  void Grow(int32_t states, int32_t actions) override {
    cells_.resize(states);
    actions_ = actions;
  }

  absl::Status Check(const Batch& batch) const override {
    if (options_.policy && batch.size() > 0 && batch.probability.empty()) {
      return Error(kBadBatch,
                   "td can evaluate a given policy only from transitions with a "
                   "probability column; method model needs none");
    }
    return absl::OkStatus();
  }

  void Learn(const Batch& batch) override {
    // A state's n-th step is 1 / (1 + decay * n). Plain averaging, with a decay of 1, would forget
    // the starting values only like n^(gamma - 1).
    const double gamma = options_.gamma;
    const double decay = options_.step_size ? 0 : std::max(1 - gamma, 0.0025);
    const double scale = options_.step_size.value_or(1);
    for (size_t i = 0; i < batch.size(); ++i) {
      Cell& cell = cells_[batch.state[i]];
      const double future = (batch.Terminated(i) ? 0 : gamma) * cells_[batch.next_state[i]].value;
      const double ratio = options_.policy ? Ratio(batch, i) : 1;
      if (ratio == 0) continue;
      cell.visits += ratio;
      const double step = std::min(1.0, scale * ratio / (1 - decay + decay * cell.visits));
      cell.value += step * (batch.reward[i] + future - cell.value);
    }
  }

  const Estimate* current() const override { return this; }

  Knowledge At(int32_t state) const override {
    return {.value = cells_[state].value, .coverage = cells_[state].visits > 0 ? 1.0 : 0.0};
  }

  Snapshot Save() const override {
    std::vector<double> cells;
    for (const Cell& cell : cells_) cells.insert(cells.end(), {cell.value, cell.visits});
    return {{"cells", std::move(cells)}};
  }

  absl::Status Load(const Snapshot& snapshot) override {
    ASSIGN_OR_RETURN(const View<double> cells, Records(snapshot, "cells", 2));
    cells_.resize(cells.size() / 2);
    for (size_t i = 0; i < cells_.size(); ++i) cells_[i] = {cells[2 * i], cells[2 * i + 1]};
    return absl::OkStatus();
  }

 private:
  struct Cell {
    double value = 0;
    double visits = 0;
  };

  double Ratio(const Batch& batch, size_t i) const {
    return options_.policy->Chance(batch.state[i], batch.action[i], actions_) /
           batch.probability[i];
  }

  const LearnerOptions options_;
  int32_t actions_ = 0;
  std::vector<Cell> cells_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Learner>> MakeTd(const LearnerOptions& options) {
  return std::make_unique<Td>(options);
}

}  // namespace markval
