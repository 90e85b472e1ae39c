// What trees make of a log: values, a policy, and how far to trust them.

#include <fmt/format.h>

#include <cmath>
#include <mutex>
#include <numeric>

#include "server/core/learn/adaptive/evaluation.h"
#include "server/core/learn/adaptive/explanation.h"
#include "server/core/learn/adaptive/fits.h"
#include "server/core/learn/adaptive/improvement.h"
#include "server/core/learn/adaptive/tree_rule.h"

namespace markval::learn::adaptive {
namespace {

constexpr int32_t kLeastEpisodes = 30;  // For their mean score to be about normal.
constexpr double kNotableFlow = 0.005;  // Into a gap, to be named.
constexpr size_t kMostGapsNamed = 3;
// A fold's values are fitted on the rows that chose its policy, so they flatter it, and the
// held-out rows correct only most of that. In simulations, what is left reaches this share of the
// margin.
constexpr double kFlattery = 0.6;
// The policy itself is learned from more rows than the folds' are. In simulations, it is better by
// up to this share of the margin.
constexpr double kMoreRows = 0.4;
// Pairing cancels much of the noise of two values, but not what their fits leave out. In
// simulations, that reaches this share of the margin of their difference.
constexpr double kUnpaired = 0.3;

double MeanOf(View<double> numbers) {
  return std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
}

// Half of a 95% interval, by Student's t to first order.
double Margin(View<double> scores) {
  const auto count = static_cast<double>(scores.size());
  const double mean = MeanOf(scores);
  double squares = 0;
  for (const double score : scores) squares += (score - mean) * (score - mean);
  return (1.96 + 2.4 / count) * std::sqrt(squares / (count - 1) / count);
}

// Their mean, or 0 if that is within its margin, and shrunk if it is little beyond.
double ShrunkMean(View<double> numbers) {
  const double mean = MeanOf(numbers);
  const double margin = Margin(numbers);
  return std::abs(mean) > margin ? mean - margin * margin / mean : 0;
}

class FromTrees final : public Estimate {
 public:
  FromTrees(std::shared_ptr<const Setup> setup, Spaces spaces, KeptRows kept, Job& job)
      : setup_(std::move(setup)),
        spaces_(std::move(spaces)),
        points_(kept.points),
        log_(std::move(kept), spaces_, *setup_, job) {
    for (const Row& row : log_.rows) rewards_.Include(row.reward);
    if (setup_->policy || spaces_.has_policy_column()) {
      actions_ = setup_->policy ? ActionsOf(*setup_->policy, job) : ActionsInColumn();
      own_ = Evaluate(actions_, job);
      return;
    }
    Improvement learned = Improvement::Of(log_, log_.All(), job);
    actions_ = std::move(learned.actions);
    rule_ = std::make_shared<TreeRule>();
    rule_->actions = log_.actions;
    rule_->minimize = setup_->minimize;
    rule_->bins = log_.points.bins;
    rule_->values = std::move(learned.values);
    rule_->advantages = std::move(learned.advantages);
    rule_->unit = log_.unit;
  }

  void Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
              std::span<double> q) const override {
    if (rule_) return rule_->Assess(states, known, q);
    std::vector<uint8_t> bins(log_.points.width());
    for (size_t i = 0; i < states.size(); ++i) {
      log_.points.bins.Encode(states.point(i), bins.data());
      known[i] = {.coverage = 1};
      for (const trees::Forest& values : own_->values)
        known[i].value += log_.unit * values(bins.data()) / log_.folds();
    }
  }

  std::shared_ptr<const Rule> rule() const override { return rule_; }
  View<float> kept_states() const override { return points_; }

  absl::StatusOr<MeanValue> Mean(const Start& start, Baseline against, Job& job) const override {
    if (!start.of_data) {
      if (against)
        return Error(kNoAnswer, "a comparison is only of where the log's episodes start");
      ASSIGN_OR_RETURN(MeanValue mean, Estimate::Mean(start, {}, job));
      mean.no_interval = "the episodes in the data judge only the value of where they start";
      return mean;
    }
    const Evaluation& own = Own(job);
    ASSIGN_OR_RETURN(const std::optional<Evaluation> other, Other(against, job));
    Array<double> scores = own.scores;
    Array<double> remainders = own.remainders;
    for (size_t i = 0; other && i < scores.size(); ++i) {
      scores[i] -= other->scores[i];
      remainders[i] -= other->remainders[i];
    }
    MeanValue mean{.value = log_.unit * MeanOf(scores), .coverage = 1};
    if (!std::isfinite(mean.value)) return Error(kNoAnswer, "the log gives no finite value");
    const double paired = Margin(scores) * (other ? 1 + kUnpaired : 1);
    const double margin =
        std::abs(log_.unit) * std::hypot(paired, own.OneMoreRow(), other ? other->OneMoreRow() : 0);
    // The remainder is too noisy to correct the value by, but the interval allows for it.
    const double remainder = log_.unit * ShrunkMean(remainders);
    const double better = rule_ ? std::copysign(margin, log_.unit) : 0;
    const auto [down, up] = std::minmax({remainder, -kFlattery * better, kMoreRows * better, 0.0});
    mean.interval = {mean.value - margin + down, mean.value + margin + up};
    AllowForGaps(own, 1, mean);
    if (other) AllowForGaps(*other, -1, mean);
    if (rule_ && !against) mean.fitted = Estimate::Mean(start, {}, job)->value;
    if (log_.episodes < kLeastEpisodes) {
      mean.no_interval = fmt::format("the log has {} episodes, and an interval needs {}",
                                     log_.episodes, kLeastEpisodes);
      mean.interval.reset();
    } else {
      CheckMarkov(own.Steps(log_), /*fitted=*/true, mean);
    }
    AddImportance(mean);
    return mean;
  }

  absl::StatusOr<ShortRules> Rules(Job& job) const override {
    if (!rule_) return Estimate::Rules(job);
    DecisionList list = DecisionList::Of(log_, actions_, spaces_);
    const double loss =
        list.share == 1 ? 0 : MeanOf(Own(job).scores) - MeanOf(Evaluate(list.actions, job).scores);
    return ShortRules{std::move(list.lines), list.share, std::abs(log_.unit) * loss};
  }

 private:
  Array<int32_t> ActionsOf(const Policy& policy, Job& job) const {
    constexpr size_t kGrain = 1024;
    const size_t width = log_.points.width();
    Array<int32_t> actions(log_.points.size());
    job.For(actions.size(), kGrain, [&](size_t begin, size_t end) {
      const std::vector<double> points(&points_[begin * width], points_.data() + end * width);
      policy.rule->Act({{}, points, width}, &actions[begin]);
    });
    return actions;
  }

  Array<int32_t> ActionsInColumn() const {
    const size_t width = log_.points.width();
    const Labels& named = spaces_.columns.back().categories;
    std::vector<int32_t> action_of(named.size());
    for (int32_t i = 0; i < named.size(); ++i)
      action_of[i] = spaces_.actions.Find(named[i]).value_or(-1);
    Array<int32_t> actions(log_.points.size());
    for (size_t i = 0; i < actions.size(); ++i) {
      const float code = points_[(i + 1) * width - 1];
      const bool known = code >= 0 && code < static_cast<float>(action_of.size());
      actions[i] = known ? action_of[static_cast<size_t>(code)] : -1;
    }
    return actions;
  }

  Evaluation Evaluate(const Array<int32_t>& actions, Job& job) const {
    return Evaluation::Of(log_, [&](int /*fold*/) { return actions; }, job);
  }

  // A learned policy is judged by those that are learned without each fold.
  const Evaluation& Own(Job& job) const {
    std::unique_lock lock(mutex_);
    if (own_) return *own_;
    lock.unlock();
    Evaluation made = Evaluation::Of(
        log_, [&](int fold) { return Improvement::Of(log_, log_.Training(fold), job).actions; },
        job);
    lock.lock();
    if (!own_) own_ = std::move(made);
    return *own_;
  }

  absl::StatusOr<std::optional<Evaluation>> Other(Baseline against, Job& job) const {
    if (!against) return std::nullopt;
    if (against.logged) return Evaluate({}, job);
    if (against.policy != nullptr && against.policy->rule)
      return Evaluate(ActionsOf(*against.policy, job), job);
    if (against.policy != nullptr)
      return Error(kBadPolicy, "against must be logged, or a policy that draws no lots");
    const auto known = [&](int32_t action) { return action >= 0 && action < log_.actions; };
    if (against.actions.size() != log_.points.size() ||
        !std::ranges::all_of(against.actions, known))
      return Error(kBadPolicy, "against_actions needs an action for each of the {} kept states",
                   log_.points.size());
    return Evaluate({against.actions.begin(), against.actions.end()}, job);
  }

  // Where the log has no data, the policy may earn anything that the rewards allow.
  void AllowForGaps(const Evaluation& evaluation, double sign, MeanValue& mean) const {
    double flow = 0;
    double assumed = 0;
    std::map<std::string, double> places;
    for (const Evaluation::Gap& gap : evaluation.gaps | std::views::join) {
      flow += gap.flow;
      assumed += log_.unit * gap.value;
      const std::string where = gap.tree.Describe(gap.leaf, log_.points.bins, spaces_);
      places[(gap.action < 0 ? "any action" : Quote(spaces_.actions[gap.action])) +
             (where.empty() ? "" : " where " + where)] += gap.flow;
    }
    if (flow == 0) return;
    assumed /= flow;
    flow = std::min(flow, 1.0);
    mean.coverage = std::min(mean.coverage, 1 - flow);
    mean.assumed_rewards = setup_->AssumedRewards(rewards_);
    Range possible = setup_->Possible().Clamp(ReturnsOf(*mean.assumed_rewards, setup_->gamma));
    possible.Include(assumed);
    const auto [down, up] =
        std::minmax({sign * (possible.low - assumed), sign * (possible.high - assumed)});
    mean.interval = {mean.interval->low + flow * down, mean.interval->high + flow * up};
    if (flow < kNotableFlow && std::isfinite(up - down)) return;
    std::vector<std::pair<std::string, double>> ranked(places.begin(), places.end());
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, double>::second);
    ranked.resize(std::min(ranked.size(), kMostGapsNamed));
    mean.warnings.push_back(fmt::format(
        "the {}policy goes where the log does not, with a chance of up to {:.2g}, so the interval "
        "is wider. The log hardly ever takes {}",
        sign > 0 ? "" : "other ", flow, fmt::join(ranked | std::views::keys, ", nor ")));
  }

  void AddImportance(MeanValue& mean) const {
    std::vector<const trees::Forest*> functions = {rule_ ? &rule_->values : own_->values.data()};
    for (int32_t a = 0; rule_ && a < log_.actions; ++a) functions.push_back(&rule_->advantages[a]);
    std::vector<double> shares = Importance(log_.points, functions);
    if (spaces_.has_policy_column()) shares.pop_back();
    const double total = std::reduce(shares.begin(), shares.end());
    for (size_t c = 0; c < shares.size() && total > 0; ++c)
      mean.importance.push_back({spaces_.AxisName(c), shares[c] / total});
    std::ranges::stable_sort(mean.importance, std::greater(), &Parameter::value);
  }

  const std::shared_ptr<const Setup> setup_;
  const Spaces spaces_;
  const Array<float> points_;
  const Log log_;
  Range rewards_{HUGE_VAL, -HUGE_VAL};
  Array<int32_t> actions_;  // The policy's, at each point.
  std::shared_ptr<TreeRule> rule_;
  mutable std::mutex mutex_;
  mutable std::optional<Evaluation> own_;
};

}  // namespace

Fitted FitTrees(std::shared_ptr<const Setup> setup, const Spaces& spaces, KeptRows kept, Job& job) {
  if (setup->gamma == 1 && std::ranges::count(kept.rows, KeptRows::kNone, &Row::to) == 0)
    return Error(kNoAnswer, "gamma is 1, and no episode in the log has terminated");
  // Each fold under way has a byte for each tree and point, and a few numbers for each action.
  const double folds = std::min<double>(Log::kFolds, job.pool().size());
  RETURN_IF_ERROR(ReserveMemory("the trees", static_cast<double>(kept.point_count()) *
                                                 (6.0 * static_cast<double>(kept.width) + 60 +
                                                  folds * (130 + 8.0 * spaces.actions.size()))));
  return std::make_shared<const FromTrees>(std::move(setup), spaces, std::move(kept), job);
}

}  // namespace markval::learn::adaptive
