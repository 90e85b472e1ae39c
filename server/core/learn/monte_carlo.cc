// Regression of whole returns, with per-decision importance ratios where a policy is given (Precup,
// Sutton and Singh 2000).
//
// Leaving out the episodes that were cut would favour the short ones. So their returns are
// completed by the value of the state where they stopped, and are left out only while that has
// none.

#include <cmath>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "server/core/base/limits.h"
#include "server/core/learn/regression.h"

namespace markval::learn {
namespace {

class MonteCarlo final : public Learner {
 public:
  explicit MonteCarlo(const std::shared_ptr<const Setup>& setup)
      : Learner(setup),
        regression_(setup->representation.neighbors > 0 ? MakeNeighbors(setup)
                                                        : MakeRegression(setup)),
        longest_(static_cast<size_t>(std::min(30 / (1 - setup->gamma), 1e6))) {}

  bool needs_ratios() const override { return true; }

  std::string guarantee() const override {
    const Setup& s = setup();
    if (!s.representation.hidden.empty()) return "none: a neural network can settle on a poor fit";
    if (s.representation.neighbors > 0)
      return "none: with a fixed number of neighbours, more data does not remove the noise";
    if (s.step_size && s.step_decay == 0)
      return "none: with a constant step size, the values never stop fluctuating";
    return s.map().traits().table
               ? "converges to the policy's values, if every state keeps being visited"
               : "converges to the least-squares fit of the policy's values, if episodes finish";
  }

  std::string warning() const override {
    if (std::abs(totals_.mass - totals_.steps) > 0.1 * totals_.steps) {
      return fmt::format(
          "the importance weights of the returns average {:.3g}, not 1: the data has too few "
          "stretches that follow the policy; model and lstd need none",
          totals_.mass / totals_.steps);
    }
    if (totals_.dropped <= 0.05 * totals_.steps) return "";
    return fmt::format(
        "{:.0f}% of the steps were left out, since their episodes were cut in states with no "
        "value, so the values favour episodes that finish",
        100 * totals_.dropped / (totals_.dropped + totals_.steps));
  }

  absl::Status Grow(int32_t features, int32_t /*actions*/) override {
    return regression_->Grow(features);
  }

  void Learn(const Steps& steps, Health& health) override {
    for (size_t i = 0; i < steps.size() && !health.diverged; ++i) {
      const int32_t slot = steps.slot[i];
      if (steps.fresh[i]) Cut(slot, health);
      if (std::ssize(episodes_) <= slot) episodes_.resize(slot + 1);
      Episode& episode = episodes_[slot];
      if (episode.steps.empty()) episode.states.Add(steps.state.Part(i, 1));
      episode.states.Add(steps.next_state.Part(i, 1));
      episode.steps.push_back({steps.reward[i], steps.Ratio(i)});
      if (steps.Terminated(i)) {
        Finish(episode, /*terminated=*/true, health);
      } else if (steps.Truncated(i) || episode.steps.size() >= longest_) {
        Cut(slot, health);
      }
    }
  }

  void Cut(int32_t slot, Health& health) override {
    if (slot < std::ssize(episodes_) && !episodes_[slot].steps.empty()) {
      Finish(episodes_[slot], /*terminated=*/false, health);
    }
  }

  const Estimate* current() const override { return regression_->current(); }
  Fit BeginFit() override { return regression_->BeginFit(); }

  void Exchange(Archive& archive) override {
    archive("regression", *regression_);
    archive("episodes", episodes_);
    archive("totals", totals_);
    for (const auto& [states, steps] : episodes_) {
      archive.Require(states.view().size() == (steps.empty() ? 0 : steps.size() + 1) &&
                          (!archive.loading() || archive.spaces->box.Holds(states.numbers)),
                      "episodes");
    }
  }

 private:
  struct Step {
    double reward;
    double ratio;
  };
  struct Episode {
    void Exchange(Archive& archive) {
      archive("states", states);
      archive("steps", steps);
    }

    StateList states;  // One more than the steps.
    std::vector<Step> steps;
  };

  // Whether the value at a cut will rest on data. With a discount, the episode's own may serve.
  bool Grounded(const States& visited, const features::Row& cut) {
    if (regression_->Knows(cut)) return true;
    if (setup().gamma == 1 || current() != nullptr) return setup().gamma < 1;
    absl::flat_hash_set<int32_t> seen;
    features::EncodeRuns(setup().map(), visited,
                         [&](size_t /*first*/, const features::Encoded& rows, size_t count) {
                           for (size_t i = 0; i < count; ++i) {
                             rows[i].ForEach([&](int32_t feature, double x) {
                               if (x != 0) seen.insert(feature);
                             });
                           }
                         });
    return Support(cut, [&](int32_t feature) { return seen.contains(feature); }) > 0.99;
  }

  // Whether this is the state's first visit since `visits_` was cleared.
  bool FirstVisit(const States& state) {
    const auto bytes =
        state.dimension == 0 ? std::as_bytes(state.index) : std::as_bytes(state.numbers);
    return visits_.emplace(reinterpret_cast<const char*>(bytes.data()), bytes.size()).second;
  }

  void Finish(Episode& episode, bool terminated, Health& health) {
    const size_t size = episode.steps.size();
    const States visited = episode.states.view().Part(0, size);
    setup().map().Encode(episode.states.view().Part(size, 1), cut_);
    // Too long an episode must be used, or one without end would never be.
    if (terminated || size >= longest_ || Grounded(visited, cut_[0])) {
      returns_.resize(size);
      Return rest{0, terminated ? 0.0 : 1.0};
      double mass = 1;  // What the return would be if every value were 1.
      totals_.steps += static_cast<double>(size);
      for (size_t t = size; t-- > 0;) {
        const auto [reward, ratio] = episode.steps[t];
        totals_.mass += mass = ratio * (1 - setup().gamma + setup().gamma * mass);
        returns_[t] = rest = {ratio * (reward + setup().gamma * rest.sum),
                              ratio * setup().gamma * rest.carry};
        health.diverged |=
            !(std::abs(rest.sum) < kMaxReward * kMaxFactor && rest.carry < kMaxFactor);
      }
      regression_->CutAt(cut_[0]);
      visits_.clear();
      features::EncodeRuns(
          setup().map(), visited, [&](size_t first, const features::Encoded& rows, size_t count) {
            for (size_t i = 0; i < count && !health.diverged; ++i) {
              if (!setup().every_visit && !FirstVisit(visited.Part(first + i, 1))) continue;
              regression_->Add({rows[i], returns_[first + i].sum, returns_[first + i].carry},
                               health);
            }
          });
    } else {
      totals_.dropped += static_cast<double>(size);
    }
    episode.states.Clear();
    episode.steps.clear();
  }

  struct Return {
    double sum;
    double carry;
  };

  const std::unique_ptr<Regression> regression_;
  const size_t longest_;  // An episode is cut after this many steps, which bounds its memory.
  std::vector<Episode> episodes_;
  struct {
    double steps;
    double mass;
    double dropped;
  } totals_{};

  features::Encoded cut_;
  std::vector<Return> returns_;
  absl::flat_hash_set<std::string_view> visits_;
};

}  // namespace

MadeLearner MakeMonteCarlo(const std::shared_ptr<const Setup>& setup) {
  RETURN_IF_ERROR(CheckPerState(*setup));
  const bool descends =
      setup->representation.neighbors == 0 && (setup->step_size || !setup->representation.linear());
  if (!descends && (setup->step_size || setup->initial_weights)) {
    return Error(
        kBadOption,
        "monte-carlo takes initial_weights only with a step_size or an mlp, and neither with knn");
  }
  return std::make_unique<MonteCarlo>(setup);
}

}  // namespace markval::learn
