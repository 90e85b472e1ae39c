// The method `model`: count what was seen, and solve the model that the counts estimate.

#include <algorithm>
#include <tuple>
#include <utility>

#include "server/core/learn/learner.h"
#include "server/core/learn/tally_table.h"
#include "server/core/model/builder.h"
#include "server/core/solve/solve.h"

namespace markval {
namespace {

using Tallies = std::vector<Tally>;

struct Table final : Estimate {
  Knowledge At(int32_t state) const override {
    return static_cast<size_t>(state) < states.size() ? states[state] : Knowledge{};
  }

  std::vector<Knowledge> states;
};

// The model of the tallies, in which a pair that is needed but was never tried ends the episode
// and pays nothing. Every state needs a pair, and a given policy needs all that it takes.
class EmpiricalModel {
 public:
  EmpiricalModel(const LearnerOptions& options, int32_t states, int32_t actions)
      : options_(options), states_(states), actions_(actions) {}

  absl::StatusOr<std::shared_ptr<const Estimate>> Fit(Tallies tallies, Job& job) {
    std::ranges::sort(tallies, {}, &Tally::outcome);
    ASSIGN_OR_RETURN(Model model, Build(tallies));
    const SolveOptions question{.gamma = options_.gamma, .minimize = options_.minimize};
    ASSIGN_OR_RETURN(const Solution solution, options_.policy
                                                  ? Evaluate(model, policy_, question, job)
                                                  : Solve(model, question, job));
    if (!options_.policy) policy_ = DeterministicPolicy(model, solution.policy);

    // Paying 1 at each untried pair gives the discounted chance of reaching one.
    model.reward = untried_;
    ASSIGN_OR_RETURN(const Solution missing, Evaluate(model, policy_, question, job));
    auto table = std::make_shared<Table>();
    for (int32_t state = 0; state < states_; ++state) {
      const bool chosen = !options_.policy && untried_[model.dynamics.first_pair[state]] == 0;
      table->states.push_back({solution.values[state], chosen ? solution.policy[state] : -1,
                               std::clamp(1 - missing.values[state], 0.0, 1.0)});
    }
    return table;
  }

 private:
  using Run = std::span<const Tally>;

  absl::StatusOr<Model> Build(Run tallies) {
    for (int32_t state = 0; state < states_; ++state) {
      const Run seen = std::ranges::equal_range(tallies, state, {},
                                                [](const auto& t) { return t.outcome.state; });
      const size_t first = state_.size();
      const auto of_action = [&](int32_t action) -> Run {
        return std::ranges::equal_range(seen, action, {},
                                        [](const auto& t) { return t.outcome.action; });
      };
      if (options_.policy) {
        options_.policy->ForEach(state, actions_, [&](int32_t action, double chance) {
          AddPair(state, action, of_action(action));
          policy_.entries.push_back({state, action, chance});
        });
      } else {
        for (size_t i = 0; i < seen.size(); i += of_action(seen[i].outcome.action).size()) {
          AddPair(state, seen[i].outcome.action, of_action(seen[i].outcome.action));
        }
      }
      if (state_.size() == first) AddPair(state, 0, {});
    }
    ModelBuilder builder(states_);
    RETURN_IF_ERROR(builder.Add(
        {state_, action_, reward_, successors_, termination_, next_state_, probability_}));
    return std::move(builder).Finish();
  }

  void AddPair(int32_t state, int32_t action, Run outcomes) {
    Tally total{};
    for (const Tally& tally : outcomes) {
      total.count += tally.count;
      total.reward += tally.reward;
    }
    state_.push_back(state);
    action_.push_back(action);
    untried_.push_back(outcomes.empty() ? 1 : 0);
    reward_.push_back(outcomes.empty() ? 0 : total.reward / total.count);
    termination_.push_back(untried_.back());
    successors_.push_back(0);
    for (const Tally& tally : outcomes) {
      if (tally.outcome.next_state == Outcome::kEnd) {
        termination_.back() = tally.count / total.count;
      } else {
        ++successors_.back();
        next_state_.push_back(tally.outcome.next_state);
        probability_.push_back(tally.count / total.count);
      }
    }
  }

  const LearnerOptions& options_;
  const int32_t states_;
  const int32_t actions_;
  Array<int32_t> state_, action_, successors_, next_state_;
  Array<double> reward_, termination_, probability_, untried_;
  Policy policy_;
};

class Counts final : public Learner {
 public:
  explicit Counts(LearnerOptions options) : options_(std::move(options)) {}

  bool controls() const override { return !options_.policy; }

  void Grow(int32_t states, int32_t actions) override {
    states_ = states;
    actions_ = actions;
  }

  void Learn(const Batch& batch) override { tallies_.Add(batch); }

  Fit BeginFit() const override {
    return [options = options_, states = states_, actions = actions_,
            tallies = tallies_.All()](Job& job) mutable {
      return EmpiricalModel(options, states, actions).Fit(std::move(tallies), job);
    };
  }

  Snapshot Save() const override { return {{"tallies", tallies_.Save()}}; }

  absl::Status Load(const Snapshot& snapshot) override {
    ASSIGN_OR_RETURN(const View<double> records, Records(snapshot, "tallies", TallyTable::kRecord));
    tallies_.Load(records);
    return absl::OkStatus();
  }

 private:
  const LearnerOptions options_;
  int32_t states_ = 0;
  int32_t actions_ = 0;
  TallyTable tallies_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Learner>> MakeCounts(const LearnerOptions& options) {
  if (options.step_size) return Error(kBadOption, "method model takes no step_size");
  return std::make_unique<Counts>(options);
}

}  // namespace markval
