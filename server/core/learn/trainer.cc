#include "server/core/learn/trainer.h"

#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/pomdp/belief_maps.h"
#include "server/core/pomdp/vectors.h"

namespace markval::learn {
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
  if (to.valuations() && to.valuations() == from.valuations()) return;
  for (int32_t i = 0; i < from.size(); ++i) to.Intern(from[i]);
}

bool NamesNoFeatures(const LearnerOptions& options) {
  return (options.method == "model" || options.method == "tiled") && options.features.empty() &&
         !options.features.pomdp;
}

absl::StatusOr<std::shared_ptr<const Setup>> MakeSetup(LearnerOptions options, const Spaces& spaces,
                                                       Pool& pool) {
  const bool adaptive = spaces.box.dimension() > 0 && NamesNoFeatures(options);
  ASSIGN_OR_RETURN(
      features::Representation representation,
      features::MakeRepresentation(adaptive ? features::FeatureSource{"raw"} : options.features,
                                   spaces, pomdp::MakeBeliefMap));
  return std::make_shared<const Setup>(
      Setup{std::move(options), std::move(representation), &pool, spaces.box, adaptive});
}

constexpr size_t kManyAxes = 7;

// Whether, after a fair trial, the episodes of the last quarter of the history earned about what
// those of the quarter before did, beside how far they have come since the start.
bool HasStalled(const std::vector<Trainer::Period>& history) {
  constexpr int64_t kFairTrial = 100'000;
  constexpr double kHardly = 0.2;
  if (history.empty() || history.back().transitions < kFairTrial) return false;
  const auto mean = [&](size_t begin, size_t end) {
    Endings sum;
    for (size_t i = begin; i < end; ++i) {
      sum.whole += history[i].endings.whole;
      sum.returns += history[i].endings.returns;
    }
    return sum.returns / static_cast<double>(sum.whole);
  };
  const size_t size = history.size();
  const double last = mean(3 * size / 4, size);
  return std::abs(last - mean(size / 2, 3 * size / 4)) <=
         kHardly * std::abs(last - mean(0, size / 16));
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

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Create(Definition definition, Pool& pool) {
  LearnerOptions options = definition.options;
  Spaces spaces = definition.spaces;
  if (const Model* pomdp = options.features.pomdp.get()) {
    if (!pomdp->sensor)
      return Error(kBadOption,
                   "a session's model must be a POMDP, or be given by rules; for any other, "
                   "simulate a log and learn from that");
    spaces = pomdp::BeliefSpaces(pomdp->dynamics.states(), pomdp->spaces->actions);
  }
  // A policy on columns says what the logs' columns are.
  const bool lends_columns = options.policy && options.policy->rule &&
                             !options.policy->spaces->columns.empty() &&
                             spaces.actions.size() == 0 && spaces.box.dimension() == 0;
  if (lends_columns && !NamesNoFeatures(options))
    return Error(kBadOption, "a policy on columns goes with the method model, and no features");
  if (lends_columns) spaces = *options.policy->spaces;
  RETURN_IF_ERROR(CheckSpaces(spaces));
  const bool finite = spaces.box.dimension() == 0;
  const bool open = spaces.actions.size() == 0;
  const features::FeatureTable* table = options.features.table.get();
  for (const Spaces* known : {table != nullptr ? table->spaces.get() : nullptr,
                              options.policy ? options.policy->spaces.get() : nullptr}) {
    if (known == nullptr || !open) continue;
    if (finite) Adopt(known->states, spaces.states);
    Adopt(known->actions, spaces.actions);
  }
  if (options.policy && !lends_columns) {
    if (const pomdp::VectorRule* rule = pomdp::VectorsOf(*options.policy);
        rule != nullptr && rule->horizon() > 0) {
      return Error(kBadPolicy, "the policy changes with time, and a session has no horizon");
    }
    ASSIGN_OR_RETURN(Policy matched, Translate(*options.policy, spaces));
    options.policy = std::make_shared<Policy>(std::move(matched));
  }
  std::unique_ptr<Trainer> trainer(new Trainer);
  trainer->definition_ = std::make_shared<Definition>(std::move(definition));
  ASSIGN_OR_RETURN(trainer->setup_, MakeSetup(std::move(options), spaces, pool));
  trainer->first_spaces_ = std::make_shared<Spaces>(std::move(spaces));
  RETURN_IF_ERROR(trainer->Start());
  return trainer;
}

absl::Status Trainer::CheckRoom(const Definition& definition) {
  constexpr double kBytesOfAWeight = 120;
  const auto& [options, spaces, most_lanes] = definition;
  if (spaces.box.dimension() == 0 || !CheckSpaces(spaces).ok()) return absl::OkStatus();
  const auto made = features::MakeRepresentation(options.features, spaces, pomdp::MakeBeliefMap);
  if (!made.ok()) return absl::OkStatus();
  const MemoryClaim claim;
  return ReserveWeights(1.0 * made->features->Size(spaces) * std::max(spaces.actions.size(), 1),
                        kBytesOfAWeight);
}

absl::Status Trainer::Start() {
  const Setup& s = *setup_;
  if (!spaces_) spaces_ = std::make_shared<Spaces>(*first_spaces_);
  ASSIGN_OR_RETURN(learner_, MakeLearner(setup_, spaces_));
  evidence_ = std::make_unique<Evidence>(setup_, *learner_);
  // Each lane's trace is as large as a network.
  double trace = 1;
  for (int32_t inputs = s.map().Size(*spaces_); const int32_t units : s.representation.hidden) {
    trace += s.lambda > 0 ? 8.0 * units * (std::exchange(inputs, units) + 1) : 0;
  }
  most_lanes_ =
      static_cast<size_t>(std::max(std::min<double>(1e9 / trace, definition_->most_lanes), 1.0));
  if (s.features.pomdp) {
    tracker_ = std::make_unique<Tracker>(*s.features.pomdp, s.sampled_rewards);
    const auto* map = dynamic_cast<const pomdp::BeliefMap*>(&s.map());
    if (map != nullptr && map->interpolates() && learner_->learns_anchors() && !s.sampled_rewards)
      anchors_ = map;
  }
  return Grow();
}

bool Trainer::MayTakeColumns() const {
  return NamesNoFeatures(*setup_) && !setup_->policy && setup_->box.dimension() == 0 &&
         first_spaces_->actions.size() == 0 && totals_.transitions == 0;
}

absl::Status Trainer::TakeColumns() {
  if (spaces_->columns.empty() || setup_->adaptive) return absl::OkStatus();
  if (!MayTakeColumns()) return Error(kBadOption, "the session's states are not columns");
  spaces_->box = Box::Unbounded(spaces_->columns.size());
  ASSIGN_OR_RETURN(setup_, MakeSetup(LearnerOptions(*setup_), *spaces_, *setup_->pool));
  return Start();
}

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Restored(const Snapshot& snapshot) const {
  std::unique_ptr<Trainer> other(new Trainer);
  other->definition_ = definition_;
  other->setup_ = setup_;
  other->first_spaces_ = first_spaces_;
  if (setup_->adaptive) other->spaces_ = std::make_shared<Spaces>(*spaces_);
  RETURN_IF_ERROR(other->Start());
  RETURN_IF_ERROR(Archive::Load(snapshot, *other));
  return other;
}

void Trainer::Exchange(Archive& archive) {
  archive("states", spaces_->states);
  archive("actions", spaces_->actions);
  if (archive.loading() || !spaces_->columns.empty()) archive.Added("columns", spaces_->columns);
  if (archive.loading() &&
      archive.Require(spaces_->columns.size() <= kMaxStateColumns + 1, "columns"))
    archive.Require(TakeColumns());
  archive.Require(spaces_->columns.empty() || spaces_->columns.size() == setup_->box.dimension(),
                  "columns");
  const int32_t states = spaces_->states.size();
  const int32_t actions = spaces_->actions.size();
  archive.Require(
      states >= first_spaces_->states.size() && (states == 0 || spaces_->box.dimension() == 0),
      "states");
  archive.Require(actions >= first_spaces_->actions.size() &&
                      actions <= (tracker_ ? first_spaces_->actions.size() : kMaxActions),
                  "actions");
  if (archive.loading()) archive.Require(Grow());
  archive.spaces = spaces_.get();
  archive("learner", *learner_);
  if (archive.loading() && !archive.Has("evidence")) evidence_->StopCounting();
  archive.Added("evidence", *evidence_);
  archive("lanes", lanes_);
  if (tracker_) archive("tracker", *tracker_);
  archive("totals", totals_);
  archive("history", history_);
  const auto counted = [](int64_t count) { return count >= 0 && count < int64_t{1} << 60; };
  archive.Require(
      counted(totals_.episodes) && counted(totals_.clamped) && counted(lanes_.breaks()) &&
          std::ranges::all_of(history_,
                              [&](const Period& one) {
                                return counted(one.endings.episodes) && counted(one.endings.whole);
                              }),
      "totals");
  const auto [transitions, period] = std::pair(totals_.transitions, totals_.period);
  archive.Require(counted(transitions) && period > 0 && counted(period) &&
                      history_.size() <= kMostPeriods &&
                      std::ssize(history_) == (transitions + period - 1) / period &&
                      (transitions > 0 || lanes_.open() == 0),
                  "totals");
}

absl::Status Trainer::Grow() {
  const std::pair sizes(setup_->map().Size(*spaces_), spaces_->actions.size());
  if (sizes == grown_) return absl::OkStatus();
  RETURN_IF_ERROR(CheckLimit("features", sizes.first, limits().features));
  if (sizes.second != grown_.second && totals_.transitions > 0) {
    const bool uniform = setup_->policy && setup_->policy->uniform && setup_->method != "model";
    if (uniform || setup_->map().traits().per_pair) {
      return Error(
          kOutOfOrder,
          "the action {} comes late, and changes what {} means; give the whole log to a new "
          "session, as a file or with --sort",
          Quote(spaces_->actions[grown_.second]), uniform ? "uniform" : "the feature table");
    }
  }
  RETURN_IF_ERROR(learner_->Grow(sizes.first, sizes.second));
  RETURN_IF_ERROR(evidence_->Grow(sizes.first, sizes.second));
  grown_ = sizes;
  return absl::OkStatus();
}

bool Trainer::NeedsRatios() const {
  return setup_->policy && learner_->needs_ratios() && spaces_->actions.size() > 1;
}

absl::Status Trainer::Check(int32_t producer, const Batch& batch) const {
  RETURN_IF_ERROR(tracker_ ? tracker_->Check(producer, batch) : CheckBatch(batch, *spaces_));
  if (NeedsRatios() && batch.size() > 0 && batch.probability.empty()) {
    return Error(kBadBatch,
                 "{} can evaluate a given policy only from transitions with a probability column; "
                 "model and lstd need none. For the policy behind the data, give no policy",
                 setup_->method);
  }
  const Policy* policy = setup_->policy.get();
  const bool tabled = policy != nullptr && !policy->uniform && !policy->rule;
  const features::Features& features = setup_->map();
  const bool listed = features.traits().finite && !features.traits().table;
  const std::optional<Range>& range = setup_->reward_range;
  for (size_t i = 0; (tabled || listed || range) && i < batch.size(); ++i) {
    if (range && !batch.reward.empty() &&
        (batch.reward[i] < range->low || batch.reward[i] > range->high)) {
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

void Trainer::BeginPeriod() {
  if (history_.size() == kMostPeriods) {
    for (size_t i = 0; i < kMostPeriods / 2; ++i) {
      const Period a = history_[2 * i];
      const Period b = history_[2 * i + 1];
      history_[i] = {b.transitions,
                     {a.endings.episodes + b.endings.episodes, a.endings.whole + b.endings.whole,
                      a.endings.returns + b.endings.returns},
                     a.squared_errors + b.squared_errors};
    }
    history_.resize(kMostPeriods / 2);
    totals_.period *= 2;
  }
  history_.emplace_back();
}

absl::Status Trainer::Apply(int32_t producer, const Batch& batch,
                            absl::FunctionRef<bool()> make_room) {
  RETURN_IF_ERROR(TakeColumns());
  RETURN_IF_ERROR(Check(producer, batch));
  RETURN_IF_ERROR(learner_->Admit(batch.size()));
  while (const auto row = lanes_.FirstPast(most_lanes_, producer, batch)) {
    if (make_room()) continue;
    return AtRow(*row,
                 Error(kOverLimit,
                       "more than {} episodes would be under way, which is the session's limit "
                       "`lanes`; mark the last step of each as terminated if nothing more can "
                       "be earned, and else as truncated",
                       most_lanes_));
  }
  return Learn(producer, batch);
}

absl::Status Trainer::Replay(int32_t producer, const Batch& batch) {
  RETURN_IF_ERROR(Check(producer, batch));
  return Learn(producer, batch);
}

absl::Status Trainer::Learn(int32_t producer, const Batch& batch) {
  RETURN_IF_ERROR(Grow());
  for (size_t begin = 0; begin < batch.size();) {
    if (totals_.transitions % totals_.period == 0) BeginPeriod();
    const size_t count = std::min<size_t>(
        {batch.size() - begin, setup_->map().run(), kLongestRun,
         1 + (1 << 18) / (1 + spaces_->box.dimension()),
         static_cast<size_t>(Drift::NextStop(totals_.transitions) - totals_.transitions),
         static_cast<size_t>(totals_.period - totals_.transitions % totals_.period)});
    const Batch run = batch.Part(begin, count);
    Run(producer, tracker_ ? tracker_->Follow(producer, run) : run);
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

  if (anchors_ != nullptr) tracker_->MoveToAnchors(*anchors_, run, totals_.transitions);
  const Box& box = spaces_->box;
  steps.state = box.Clamp(run.state, clamped_);
  steps.next_state = box.Clamp(run.next_state, next_clamped_);
  const bool moved = steps.state.point(0) != run.state.point(0) ||
                     steps.next_state.point(0) != run.next_state.point(0);
  for (size_t i = 0; moved && i < size; ++i) {
    const bool inside = box.Contains(run.state.point(i)) &&
                        (run.Terminated(i) || box.Contains(run.next_state.point(i)));
    totals_.clamped += inside || tracker_ ? 0 : 1;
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
  evidence_->Add(steps);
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
  if (tracker_) tracker_->Close(producer);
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
  if (NeedsRatios() && std::abs(totals_.ratios - count) >
                           0.01 * count + 5 * std::sqrt(totals_.squared_ratios + count)) {
    return fmt::format(
        "the importance ratios average {:.3g}, not 1: the probabilities are wrong, or the "
        "policy takes actions that the behaviour never does, so the values are of another policy",
        totals_.ratios / count);
  }
  if (setup_->adaptive && setup_->method == "model" && spaces_->columns.empty() &&
      learner_->controls() && setup_->box.dimension() >= kManyAxes && HasStalled(history_)) {
    return fmt::format(
        "the returns have stopped rising, and anchors fill {} axes thinly; the method tiled may do "
        "better",
        setup_->box.dimension());
  }
  return learner_->warning();
}

}  // namespace markval::learn
