#include "server/core/learn/trainer.h"

#include <cmath>
#include <utility>

#include "server/core/limits.h"

namespace markval {
namespace {

absl::Status CheckSpaces(const Spaces& spaces) {
  const Box& box = spaces.box;
  if (box.low.size() != box.high.size()) {
    return Error(kBadOption, "low has {} entries and high has {}; they must match", box.low.size(),
                 box.high.size());
  }
  if (box.dimension() > kMaxDenseFeatures) {
    return Error(kOverLimit, "the box has {} axes; the limit is {}", box.dimension(),
                 kMaxDenseFeatures);
  }
  for (size_t j = 0; j < box.dimension(); ++j) {
    if (box.high[j] - box.low[j] >= kLeastSide && box.low[j] < kMaxFactor &&
        box.high[j] > -kMaxFactor)
      continue;
    return Error(kBadOption, "axis {} is from {} to {}; low must be below high", j, box.low[j],
                 box.high[j]);
  }
  return absl::OkStatus();
}

void Adopt(const Labels& from, Labels& to) {
  if (to.size() == 0) to = from;
  for (int32_t i = 0; i < from.size(); ++i) to.Intern(from[i]);
}

const char* CauseOfDivergence(const Setup& s) {
  const bool table = s.map().traits().table;
  if (s.policy && (table || s.method == "monte-carlo"))
    return "the policy is too far from the behaviour; model needs no ratios";
  if (s.policy) return "off-policy updates with features; lstd and model are stable";
  if (s.semi_gradient && !table)
    return "semi-gradient Q-learning with features; q on anchors cannot diverge";
  if (s.step_size)
    return "too large a step_size, or states that do not come from the policy's own trajectories";
  if (s.lambda > 0 && s.method == "q") return "traces; without lambda, q cannot diverge";
  if (s.method == "melo-ribeiro") return "a kernel that is still too wide; q cannot diverge";
  if (!s.representation.linear()) return "bootstrapping through a neural network";
  if (s.method == "sarsa")
    return "features that reach far from the data; tiles and grids are safer";
  return "states that do not come from the policy's own trajectories; lstd and model are stable";
}

}  // namespace

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Create(LearnerOptions options, Spaces spaces,
                                                         Pool& pool) {
  RETURN_IF_ERROR(CheckSpaces(spaces));
  const bool finite = spaces.box.dimension() == 0;
  const bool open = spaces.actions.size() == 0;
  const FeatureTable* table = options.features.table.get();
  for (const Spaces* known : {table != nullptr ? table->spaces.get() : nullptr,
                              options.policy ? options.policy->spaces.get() : nullptr}) {
    if (known == nullptr || !open) continue;
    if (finite) Adopt(known->states, spaces.states);
    Adopt(known->actions, spaces.actions);
  }
  if (options.policy) {
    ASSIGN_OR_RETURN(Policy matched, Translate(*options.policy, spaces));
    options.policy = std::make_shared<Policy>(std::move(matched));
  }
  ASSIGN_OR_RETURN(Representation representation, MakeRepresentation(options.features, spaces));
  return Make(std::make_shared<Setup>(Setup{std::move(options), std::move(representation), &pool}),
              std::move(spaces));
}

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Make(std::shared_ptr<const Setup> setup,
                                                       Spaces spaces) {
  std::unique_ptr<Trainer> trainer(new Trainer);
  ASSIGN_OR_RETURN(trainer->learner_, MakeLearner(setup));
  trainer->setup_ = std::move(setup);
  trainer->spaces_ = std::make_shared<Spaces>(std::move(spaces));
  RETURN_IF_ERROR(trainer->Grow());
  return trainer;
}

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Clone() {
  ASSIGN_OR_RETURN(std::unique_ptr<Trainer> clone, Make(setup_, *spaces_));
  RETURN_IF_ERROR(Archive::Load(Archive::Save(*this), *clone));
  return clone;
}

void Trainer::Exchange(Archive& archive) {
  archive("learner", *learner_);
  archive("lanes", lanes_);
  archive("totals", totals_);
  archive("history", history_);
}

absl::Status Trainer::Grow() {
  const std::pair sizes(setup_->map().Size(*spaces_), spaces_->actions.size());
  if (sizes == grown_) return absl::OkStatus();
  if (sizes.second != grown_.second && totals_.transitions > 0) {
    const bool uniform = setup_->policy && setup_->policy->uniform && setup_->method != "model";
    if (uniform || setup_->map().traits().per_pair) {
      return Error(
          kBadBatch,
          "the action {} comes late, and changes what {} means; put a row with each action first",
          Quote(spaces_->actions[grown_.second]), uniform ? "uniform" : "the feature table");
    }
  }
  RETURN_IF_ERROR(learner_->Grow(sizes.first, sizes.second));
  grown_ = sizes;
  return absl::OkStatus();
}

bool Trainer::NeedsRatios() const {
  return setup_->policy && learner_->needs_ratios() && spaces_->actions.size() > 1;
}

absl::Status Trainer::Check(const Batch& batch) const {
  RETURN_IF_ERROR(CheckBatch(batch, *spaces_));
  if (NeedsRatios() && batch.size() > 0 && batch.probability.empty()) {
    return Error(kBadBatch,
                 "{} can evaluate a given policy only from transitions with a probability column; "
                 "model and lstd need none. For the policy behind the data, give no policy",
                 setup_->method);
  }
  const Policy* policy = setup_->policy.get();
  const bool tabled = policy != nullptr && !policy->uniform && !policy->rule;
  const Features& features = setup_->map();
  const bool listed = features.traits().finite && !features.traits().table;
  const std::optional<Range>& range = setup_->reward_range;
  for (size_t i = 0; (tabled || listed || range) && i < batch.size(); ++i) {
    if (range && (batch.reward[i] < range->low || batch.reward[i] > range->high)) {
      return AtRow(i, Error(kBadBatch, "reward is {}, outside the reward_range from {} to {}",
                            batch.reward[i], range->low, range->high));
    }
    if (tabled && policy->Row(batch.state.index[i]).empty()) {
      return AtRow(
          i, Error(kBadBatch, "the policy has no row for {}", spaces_->Name(batch.state.index[i])));
    }
    // A next state with no row is terminal, and one that is not will be refused when it is left.
    if (listed && !features.Covers(batch.state.index[i])) {
      return AtRow(i, Error(kBadBatch, "the features have no row for {}",
                            spaces_->Name(batch.state.index[i])));
    }
  }
  return absl::OkStatus();
}

absl::Status Trainer::Apply(int32_t producer, const Batch& batch) {
  RETURN_IF_ERROR(Check(batch));
  RETURN_IF_ERROR(Grow());
  for (size_t begin = 0; begin < batch.size();) {
    if (totals_.transitions % totals_.period == 0) {
      if (history_.size() == kMostPeriods) {
        for (size_t i = 0; i < kMostPeriods / 2; ++i) {
          const Period a = history_[2 * i];
          const Period b = history_[2 * i + 1];
          history_[i] = {b.transitions,
                         {a.endings.episodes + b.endings.episodes,
                          a.endings.whole + b.endings.whole, a.endings.returns + b.endings.returns},
                         a.squared_errors + b.squared_errors};
        }
        history_.resize(kMostPeriods / 2);
        totals_.period *= 2;
      }
      history_.emplace_back();
    }
    const size_t count = std::min<size_t>(
        {batch.size() - begin, setup_->map().run(), kLongestRun,
         static_cast<size_t>(totals_.period - totals_.transitions % totals_.period)});
    Run(producer, batch.Part(begin, count));
    begin += count;
  }
  return absl::OkStatus();
}

void Trainer::Run(int32_t producer, const Batch& run) {
  const size_t size = run.size();
  Steps steps{run, {slots_.data(), size}, {fresh_.data(), size}, {}, totals_.transitions};
  Endings& endings = history_.back().endings;
  totals_.episodes -= endings.episodes;
  lanes_.Follow(producer, run, slots_.data(), fresh_.data(), endings);
  totals_.episodes += endings.episodes;

  const Box& box = spaces_->box;
  steps.state = box.Clamp(run.state, clamped_);
  steps.next_state = box.Clamp(run.next_state, next_clamped_);
  const bool moved = steps.state.point(0) != run.state.point(0) ||
                     steps.next_state.point(0) != run.next_state.point(0);
  for (size_t i = 0; moved && i < size; ++i) {
    const bool inside = box.Contains(run.state.point(i)) &&
                        (run.Terminated(i) || box.Contains(run.next_state.point(i)));
    totals_.clamped += inside ? 0 : 1;
  }

  if (NeedsRatios()) {
    setup_->policy->Chances(steps.state, spaces_->actions.size(), chances_);
    for (size_t i = 0; i < size; ++i) {
      ratios_[i] = 0;
      for (const uint32_t e : chances_.entries(i)) {
        if (chances_.column[e] == run.action[i])
          ratios_[i] = chances_.value[e] / run.probability[i];
      }
      totals_.ratios += ratios_[i];
      totals_.squared_ratios += ratios_[i] * ratios_[i];
    }
    steps.ratio = {ratios_.data(), size};
  }

  Health health;
  if (totals_.diverged_at == 0) learner_->Learn(steps, health);
  history_.back().transitions = totals_.transitions += static_cast<int64_t>(size);
  Record(health);
}

void Trainer::Record(Health health) {
  history_.back().squared_errors += health.squared_errors;
  if (health.diverged)
    totals_.diverged_at =
        (totals_.transitions + totals_.period - 1) / totals_.period * totals_.period;
}

void Trainer::Close(int32_t producer) {
  for (const int32_t slot : lanes_.Close(producer)) {
    Health health;
    if (totals_.diverged_at == 0) learner_->Cut(slot, health);
    Record(health);
  }
}

std::string Trainer::Warning() const {
  if (totals_.diverged_at > 0) {
    return fmt::format(
        "diverged within {} transitions, and has learned nothing since; the likely cause is {}",
        std::min(totals_.diverged_at, totals_.transitions), CauseOfDivergence(*setup_));
  }
  // Where the behaviour can do all that the policy does, the ratios have a mean of 1.
  const auto count = static_cast<double>(totals_.transitions);
  if (NeedsRatios() && count >= 1000 &&
      std::abs(totals_.ratios - count) >
          0.01 * count + 5 * std::sqrt(totals_.squared_ratios + count)) {
    return fmt::format(
        "the importance ratios average {:.3g}, not 1: the probabilities are wrong, or the "
        "policy takes actions that the behaviour never does, so the values are of another policy",
        totals_.ratios / count);
  }
  return "";
}

}  // namespace markval
