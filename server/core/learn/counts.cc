// The method `model`: count what was seen, and solve the model that the counts estimate.

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/core/learn/learner.h"
#include "server/core/model/builder.h"
#include "server/core/solve/solve.h"

namespace markval {
namespace {

constexpr int32_t kEnd = -1;  // The next state of a transition that terminated.

struct Outcome {
  int32_t state;
  int32_t action;
  int32_t next_state;

  auto operator<=>(const Outcome&) const = default;
};

struct OutcomeHash {
  size_t operator()(const Outcome& key) const {
    const uint64_t states = uint64_t{static_cast<uint32_t>(key.next_state)} << 32 | key.state;
    const __uint128_t product =
        __uint128_t{states + key.action * 0xD6E8FEB86659FD93} * 0x9E3779B97F4A7C15;
    return static_cast<size_t>(product ^ product >> 64);
  }
};

struct Tally {
  double count = 0;
  double reward = 0;  // The sum.
};

using Tallies = std::vector<std::pair<Outcome, Tally>>;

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
    std::ranges::sort(tallies, {}, &Tallies::value_type::first);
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
  using Run = std::span<const Tallies::value_type>;

  absl::StatusOr<Model> Build(Run tallies) {
    for (int32_t state = 0; state < states_; ++state) {
      const Run seen =
          std::ranges::equal_range(tallies, state, {}, [](const auto& t) { return t.first.state; });
      const size_t first = state_.size();
      const auto of_action = [&](int32_t action) -> Run {
        return std::ranges::equal_range(seen, action, {},
                                        [](const auto& t) { return t.first.action; });
      };
      if (options_.policy) {
        options_.policy->ForEach(state, actions_, [&](int32_t action, double chance) {
          AddPair(state, action, of_action(action));
          policy_.entries.push_back({state, action, chance});
        });
      } else {
        for (size_t i = 0; i < seen.size(); i += of_action(seen[i].first.action).size()) {
          AddPair(state, seen[i].first.action, of_action(seen[i].first.action));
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
    Tally total;
    for (const auto& [outcome, tally] : outcomes) {
      total.count += tally.count;
      total.reward += tally.reward;
    }
    state_.push_back(state);
    action_.push_back(action);
    untried_.push_back(outcomes.empty() ? 1 : 0);
    reward_.push_back(outcomes.empty() ? 0 : total.reward / total.count);
    termination_.push_back(untried_.back());
    successors_.push_back(0);
    for (const auto& [outcome, tally] : outcomes) {
      if (outcome.next_state == kEnd) {
        termination_.back() = tally.count / total.count;
      } else {
        ++successors_.back();
        next_state_.push_back(outcome.next_state);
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

  void Learn(const Batch& batch) override {
    for (size_t i = 0; i < batch.size(); ++i) {
      Tally& tally = tallies_[Outcome{batch.state[i], batch.action[i],
                                      batch.Terminated(i) ? kEnd : batch.next_state[i]}];
      tally.count += 1;
      tally.reward += batch.reward[i];
    }
  }

  Fit BeginFit() const override {
    return [options = options_, states = states_, actions = actions_,
            tallies = Tallies(tallies_.begin(), tallies_.end())](Job& job) mutable {
      return EmpiricalModel(options, states, actions).Fit(std::move(tallies), job);
    };
  }

  Snapshot Save() const override {
    Tallies sorted(tallies_.begin(), tallies_.end());
    std::ranges::sort(sorted, {}, &Tallies::value_type::first);
    std::vector<double> records;
    for (const auto& [key, tally] : sorted) {
      records.insert(records.end(), {1.0 * key.state, 1.0 * key.action, 1.0 * key.next_state,
                                     tally.count, tally.reward});
    }
    return {{"tallies", std::move(records)}};
  }

  absl::Status Load(const Snapshot& snapshot) override {
    ASSIGN_OR_RETURN(const View<double> records, Records(snapshot, "tallies", 5));
    tallies_.clear();
    for (size_t i = 0; i < records.size(); i += 5) {
      const auto index = [&](size_t field) { return static_cast<int32_t>(records[i + field]); };
      tallies_[Outcome{index(0), index(1), index(2)}] = {records[i + 3], records[i + 4]};
    }
    return absl::OkStatus();
  }

 private:
  const LearnerOptions options_;
  int32_t states_ = 0;
  int32_t actions_ = 0;
  absl::flat_hash_map<Outcome, Tally, OutcomeHash> tallies_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Learner>> MakeCounts(const LearnerOptions& options) {
  if (options.step_size) return Error(kBadOption, "method model takes no step_size");
  return std::make_unique<Counts>(options);
}

}  // namespace markval
