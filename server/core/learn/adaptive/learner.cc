// The methods `model` and `tiled` on points, with no features named.

#include "server/core/learn/adaptive/fits.h"
#include "server/core/learn/adaptive/tile_rule.h"

namespace markval::learn {
namespace {

using adaptive::KeptRows;

constexpr int64_t kMostRows = 50'000'000;
// Anchors fill a space of more axes than this too thinly.
constexpr size_t kMostAxesOfAnchors = 8;

// Columns with categories or gaps have no distances.
bool AllNumbers(const Spaces& spaces) {
  return std::ranges::none_of(spaces.columns, [](const StateColumn& column) {
    return column.nominal() || column.has_gaps;
  });
}

adaptive::Fitted FitRows(const std::shared_ptr<const Setup>& setup, const Spaces& spaces,
                         KeptRows kept, Job& job) {
  if (kept.rows.empty()) return Error(kNoAnswer, "the session has no transitions yet");
  const int32_t actions = spaces.actions.size();
  if (setup->method == adaptive::TileRule::kKind) return FitTiles(*setup, actions, kept, job);
  const bool of_log = !spaces.columns.empty();
  if (!setup->policy && actions > 1 && AllNumbers(spaces) &&
      (!of_log || kept.width <= kMostAxesOfAnchors)) {
    ASSIGN_OR_RETURN(auto estimate,
                     FitAnchors(*setup, actions, kept, /*only_if_sure=*/of_log, job));
    if (estimate) return estimate;
  }
  return FitTrees(setup, spaces, std::move(kept), job);
}

class Adaptive final : public Learner {
 public:
  Adaptive(const std::shared_ptr<const Setup>& setup, std::shared_ptr<const Spaces> spaces)
      : Learner(setup), spaces_(std::move(spaces)), kept_{setup->box.dimension()} {}

  bool controls() const override { return !setup().policy && !spaces_->has_policy_column(); }
  std::string guarantee() const override {
    if (setup().method == adaptive::TileRule::kKind)
      return "none: Q-learning on tiles can diverge, or settle on a poor policy";
    if (controls() && spaces_->columns.empty())
      return "each fit solves a finite model on anchors, so it cannot diverge";
    return "none for a single state. For where episodes start, the estimate is doubly robust: its "
           "bias is the product of the errors of two fits, if the states are Markov";
  }

  absl::Status Grow(int32_t /*features*/, int32_t actions) override {
    constexpr int32_t kMostActions = 10'000;  // Each has a fit of its own.
    if (actions <= kMostActions) return absl::OkStatus();
    return Error(kOverLimit,
                 "there are {} actions, and a session that chooses its features takes at most {}",
                 actions, kMostActions);
  }

  absl::Status Admit(size_t rows) const override {
    const size_t total = kept_.rows.size() + rows;
    if (total > kMostRows)
      return Error(kOverLimit, "a session that chooses its features keeps at most {} rows",
                   kMostRows);
    if (total <= kept_.rows.capacity()) return absl::OkStatus();
    const MemoryClaim claim;
    return ReserveMemory(
        "the session's rows",
        2.0 * static_cast<double>(total * (sizeof(KeptRows::Row) + 4 * kept_.width)));
  }

  void Learn(const Steps& steps, Health& /*health*/) override { kept_.Add(steps); }

  Fit BeginFit() override {
    return [setup = shared_setup(), spaces = *spaces_, kept = kept_](Job& job) mutable {
      return FitRows(setup, spaces, std::move(kept), job);
    };
  }

  void Exchange(Archive& archive) override { archive("kept", kept_); }

 private:
  const std::shared_ptr<const Spaces> spaces_;
  KeptRows kept_;
};

}  // namespace

MadeLearner MakeAdaptive(const std::shared_ptr<const Setup>& setup,
                         std::shared_ptr<const Spaces> spaces) {
  if (setup->box.dimension() == 0 || !setup->features.empty() || setup->features.pomdp)
    return Error(kBadOption, "method {} needs a box of states, and chooses its own features",
                 setup->method);
  if (setup->caution)
    return Error(kBadOption, "caution is for finite states, or for features that are named");
  if (setup->policy && !setup->policy->rule)
    return Error(kBadPolicy,
                 "with no features named, the policy must be one that a session saved, or a column "
                 "of the log");
  return std::make_unique<Adaptive>(setup, std::move(spaces));
}

}  // namespace markval::learn
