// Q-learning whose weights are the values at anchors. Each step moves the anchors near its state
// towards one target, by a kernel w of their closeness:
//
//   method            kernel            error
//   q                 shrinking tent    r + gamma max q(y, .) - weight
//   melo-ribeiro      shrinking, smooth r + gamma max q(y, .) - q(x, a)
//   interpolated-q    the features      as for q
//   soft-aggregation  the features      r + gamma mean of max weight - weight
//
// The last three are from Melo and Ribeiro (2007), Szepesvari and Smart (2004), and Singh, Jaakkola
// and Jordan (1995). The last takes the mean over clusters where the paper draws one: the same
// limit, with less noise.

#include <cmath>
#include <utility>

#include "server/core/approximate/row_buffer.h"
#include "server/core/base/limits.h"
#include "server/core/features/maps.h"
#include "server/core/learn/anchor_table.h"
#include "server/core/learn/dead_ends.h"
#include "server/core/learn/level.h"

namespace markval::learn {
namespace {

enum class Form : uint8_t { kShrinking, kPublished, kFixed, kSoft };

struct WeightedSum {
  void Add(double share, double value) {
    weight += share;
    sum += share * value;
  }

  double weight = 0;
  double sum = 0;
};

class Anchored final : public Learner {
 public:
  Anchored(const std::shared_ptr<const Setup>& setup, Form form)
      : Learner(setup), form_(form), table_(setup), runaway_(*setup) {}

  bool controls() const override { return true; }
  bool learns_anchors() const override { return setup().lambda == 0; }

  std::string guarantee() const override {
    const Setup& s = setup();
    if (s.step_size && s.step_decay == 0)
      return "none: with a constant step size, the values never stop fluctuating";
    if (s.gamma == 1) return "none: the proofs need a gamma below 1";
    if (s.lambda > 0) return "none: with traces, convergence is unproven";
    if (s.map().traits().table)
      return "converges to the optimal action values, if every action keeps being tried in every "
             "state";
    const std::string limit = form_ == Form::kShrinking || form_ == Form::kPublished
                                  ? "the fixed point of Q-learning on the anchors (q = GHq)"
                                  : "values that depend on how the actions were chosen";
    const bool fixed = s.epsilon == 1 && s.exploration_decay == 0;
    return "converges to " + limit +
           ", if actions are chosen by a fixed rule that keeps reaching every anchor" +
           (fixed ? "" : "; the session's own exploring actions are not fixed unless epsilon is 1");
  }

  absl::Status Grow(int32_t features, int32_t actions) override {
    const int32_t old_copies = setup().map().Copies(table_.actions);
    RETURN_IF_ERROR(
        CheckInitialWeights(setup(), int64_t{features} * setup().map().Copies(actions)));
    RETURN_IF_ERROR(table_.Grow(features, actions));
    for (size_t i = 0; setup().initial_weights && i < table_.anchors.size(); ++i) {
      table_.anchors[i] = {(*setup().initial_weights)[i]};
    }
    dead_ends_.Widen(old_copies, setup().map().Copies(actions));
    if (setup().lambda > 0) place_.resize(table_.anchors.size(), 0);
    for (approximate::RowBuffer& trace : traces_)
      WidenIndices(trace.index, old_copies, setup().map().Copies(actions));
    return absl::OkStatus();
  }

  void Learn(const Steps& steps, Health& health) override {
    const features::Features& features = setup().map();
    const bool shrinks = form_ == Form::kShrinking || form_ == Form::kPublished;
    shrinks ? features.Closeness(steps.state, near_) : features.Encode(steps.state, near_);
    if (form_ == Form::kPublished || setup().lambda > 0 || borrows_ || level_.active())
      features.Encode(steps.state, rows_);
    features.Encode(steps.next_state, next_rows_);
    const bool plain = form_ != Form::kPublished && form_ != Form::kSoft && setup().lambda == 0 &&
                       !setup().step_size;
    const features::Features::Traits& traits = features.traits();
    dead_ends_.Hide();
    if (!plain || borrows_) {
      Run(steps, health);
    } else if (traits.table) {
      RunPlain</*kTable=*/true>(steps, health, std::integral_constant<size_t, 1>());
    } else {
      features::WithDimension(traits.width,
                              [&](auto width) { RunPlain<false>(steps, health, width); });
    }
    dead_ends_.Show();
  }

  const Estimate* current() const override { return &table_; }

  void Exchange(Archive& archive) override {
    archive.Fixed("anchors", table_.anchors);
    archive("traces", traces_);
    archive("runaway", runaway_);
    archive.Added("dead_ends", dead_ends_);
    archive.Added("level", level_);
    archive.Added("rewards", rewards_);
    archive.Added("noise", noise_);
    archive.Require(level_.valid() && !rewards_.empty(), "level");
    for (const approximate::RowBuffer& trace : traces_)
      archive.Within(trace.index, place_.size(), "traces");
  }

 private:
  static constexpr int64_t kStepsToAWidth = 256;

  // The inverse of the kernel's reach, which shrinks as in kernel regression.
  double Sharpness(int64_t count) const {
    if (form_ == Form::kFixed || form_ == Form::kSoft) return 1;
    const double data =
        static_cast<double>(count - count % kStepsToAWidth) / (100.0 * table_.anchors.size());
    const double sharpness = std::pow(1 + data, 1.0 / (setup().map().traits().dimension + 4));
    // With its full reach, the published form is plain linear Q-learning.
    return form_ == Form::kPublished ? 2 * sharpness : sharpness;
  }

  // The best value in the state of row i, or NaN if no action is known there.
  double Best(const features::Encoded& rows, size_t i, double sign) const {
    double best = -HUGE_VAL;
    for (int32_t action = 0; action < table_.actions; ++action) {
      const double value =
          sign * Interpolate(rows.Pair(i, action, table_.actions), table_.anchors.data());
      best = value > best ? value : best;
    }
    return best == -HUGE_VAL ? NAN : sign * best;
  }

  // For a step whose next state has no known action: the feature to charge it by, or -1.
  int32_t EnterDeadEnd(const Steps& steps, size_t i) {
    const features::Row next = next_rows_[i];
    if (steps.Terminated(i) || table_.actions == 1 || next.size == 0 ||
        setup().map().traits().per_pair)
      return -1;
    const int32_t feature =
        next.feature[std::max_element(next.value, next.value + next.size) - next.value];
    return dead_ends_.Enter(steps.slot[i], feature) ? feature : -1;
  }

  // To be called when an anchor has taken a step, with the result of the above.
  void Settle(int32_t slot, int32_t at, bool was_known, int32_t dead_end, double step,
              double weight) {
    if (dead_end >= 0) dead_ends_.Charge(slot, dead_end, at, step, weight);
    if (was_known) return;
    dead_ends_.Leave(at / table_.actions);
    level_.NoteDiscovery();
  }

  // Whether the level learns from transition number `count`. That costs half as much as the step,
  // and past the first million its noise is small, so it then takes one run of steps in eight.
  bool Levels(uint64_t count) const {
    return level_.active() && (count < 1 << 20 || count / kStepsToAWidth % 8 == 0);
  }

  // Only greedy steps count. Their own values are as flattered by the maximum as their targets, so
  // that cancels and does not build up over the horizon.
  // No value is moved past what the rewards allow.
  // `near` has the anchors' values before the step, by their kernels.
  void LearnLevel(WeightedSum near, double reward, double target) {
    if (near.weight == 0) return;
    const double value = near.sum / near.weight;
    noise_.errors += (target - value) * (target - value);
    noise_.changes += (target - reward - value) * (target - reward - value);
    if (!level_.Add(value, target - reward, target - value, near.weight, table_.anchors.size()))
        [[likely]]
      return;
    if (setup().map().traits().table && noise_.changes > 0)
      noise_ = {.slowing = std::min(
                    level_.loss() * std::min(2 * noise_.errors / noise_.changes, 1.0), 0.1)};
    const auto [shift, growth] = level_.Take(table_.anchors.size());
    const Range possible = ReturnsOf(rewards_, setup().gamma);
    for (approximate::Anchor& anchor : table_.anchors) {
      Range allowed = possible;
      allowed.Include(anchor.value);
      if (anchor.value != 0)
        anchor.value = allowed.Clamp(anchor.value + shift + growth * anchor.value);
    }
  }

  // The mean over a state's clusters of each one's best value.
  double MeanBest(const features::Row& row, double sign) const {
    double sum = 0;
    double known = 0;
    row.ForEach([&](int32_t cluster, double share) {
      double best = -HUGE_VAL;
      for (const approximate::Anchor& anchor :
           View<approximate::Anchor>(table_.anchors)
               .subspan(size_t{1} * cluster * table_.actions, table_.actions)) {
        if (anchor.known()) best = std::max(best, sign * anchor.value);
      }
      if (best == -HUGE_VAL) return;
      sum += share * sign * best;
      known += share;
    });
    return known > 0 ? sum / known : NAN;
  }

  // Watkins's rule: the earlier steps of an episode share this one's error while all since them
  // were greedy.
  approximate::RowBuffer& PassBack(const Steps& steps, size_t i, double error, bool greedy) {
    if (std::ssize(traces_) <= steps.slot[i]) traces_.resize(steps.slot[i] + 1);
    approximate::RowBuffer& trace = traces_[steps.slot[i]];
    trace.Decay(greedy && !steps.fresh[i] ? setup().gamma * setup().lambda : 0);
    trace.Locate(place_);
    trace.row().ForEach([&](int32_t k, double z) { table_.anchors[k].value += z * error; });
    return trace;
  }

  double Own(const Steps& steps, size_t i) const {
    return approximate::Interpolate(rows_.Pair(i, steps.action[i], table_.actions),
                                    table_.anchors.data());
  }

  // The kernel at a closeness. It has no branch, since it is 0 about half of the time.
  static double Tent(double closeness, double sharpness) {
    const double w = 1 - (1 - closeness) * sharpness;
    return (w + std::abs(w)) / 2;
  }

  // An anchor starts from the mean of its first targets. Its step then falls like w / u, with
  // u = (1 - gamma) visits, which damps the noise, and from u = 2 like 4 w / u, so that the first
  // targets are forgotten like u^-4. Plain averaging would forget them like visits^(gamma - 1).
  static double DefaultStep(double w, double visits, double slowing) {
    const double u = slowing * visits;
    return w / Greatest(w + 1e-300, Least(visits + w, 0.25) + Least(u, 1.5 + u / 4));
  }

  // The 1 - gamma of DefaultStep. Past a horizon of 100 the level does the slow work. Noise
  // flatters the maximum, so where a table's errors are noisy and its values settle sooner, so do
  // its steps.
  double Slowing() const { return std::max({1 - gamma_, 0.01, noise_.slowing}); }

  // What Run does with default options, where each row has `width` features. The anchors are then
  // averages of targets, and cannot run away.
  template <bool kTable>
  void RunPlain(const Steps& steps, Health& health, auto width) {
    const double gamma = setup().gamma;
    const double sign = setup().sign();
    const size_t actions = table_.actions;
    approximate::Anchor* const anchors = table_.anchors.data();
    const features::Row nears = near_[0];  // The rows follow one another.
    const size_t near_step = near_[1].value - nears.value;
    double sharpness = Sharpness(steps.first);
    double squared_errors = 0;
    // As for Best, in the state of row i, and the value there of the action that was taken.
    const auto assess = [&](const features::Encoded& encoded, size_t i) {
      const features::Row row = encoded[i];
      double best = -HUGE_VAL;
      double all = 0;
      double taken = 0;
      for (size_t action = 0; action < actions; ++action) {
        const auto term = [&](size_t k) {
          const double value = anchors[row.feature[k] * actions + action].value;
          return kTable ? value : row.value[k] * value;
        };
        double value = term(0);
        for (size_t k = 1; k < width; ++k) value += term(k);
        best = std::max(best, sign * value);
        all += value;
        taken = std::cmp_equal(action, steps.action[i]) ? value : taken;
      }
      return std::pair(std::isnan(all) ? Best(encoded, i, sign) : sign * best, taken);
    };
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!kTable && (steps.first + i) % kStepsToAWidth == 0)
        sharpness = Sharpness(steps.first + i);
      const bool ends = steps.Terminated(i);
      dead_ends_.See(steps.reward[i], ends);
      const double future = assess(next_rows_, i).first;
      const bool unknown = std::isnan(future);
      const int32_t dead_end = unknown ? EnterDeadEnd(steps, i) : -1;
      const double target = steps.reward[i] + (ends || unknown ? 0 : gamma * future);
      const bool levels = Levels(steps.first + i);
      const auto [best, own] = levels ? assess(rows_, i) : std::pair(0.0, 1.0);
      WeightedSum near;
      for (size_t k = 0; k < width; ++k) {
        const int32_t at = nears.feature[i * width + k] * actions + steps.action[i];
        approximate::Anchor& anchor = anchors[at];
        const double w = kTable ? 1 : Tent(nears.value[i * near_step + k], sharpness);
        const bool known = anchor.known();
        if (!known) [[unlikely]] {
          if (w == 0) continue;
          anchor.value = 0;
        }
        const double error = target - anchor.value;
        const double step = DefaultStep(w, anchor.visits, Slowing());
        squared_errors += w * error * error;
        near.Add(w, anchor.value);
        anchor = {anchor.value + step * error, anchor.visits + w};
        if (!known || dead_end >= 0) [[unlikely]]
          Settle(steps.slot[i], at, known, dead_end, step, w);
      }
      if (!levels) continue;
      rewards_.Include(steps.reward[i]);
      if (best == own && dead_end < 0) LearnLevel(near, steps.reward[i], target);
    }
    health.squared_errors += squared_errors;
  }

  // An anchor that its kernel has never reached learns meanwhile from all that its feature covers,
  // and counts those visits below zero.
  void Borrow(const Steps& steps, size_t i, double target, double sharpness, int32_t dead_end) {
    const features::Row near = near_.Pair(i, steps.action[i], table_.actions);
    const features::Row row = rows_.Pair(i, steps.action[i], table_.actions);
    for (int32_t k = 0; k < row.size; ++k) {
      approximate::Anchor& anchor = table_.anchors[row.index(k)];
      if (anchor.visits > 0 || row.value[k] <= 0 || Tent(near.value[k], sharpness) > 0) continue;
      const bool known = anchor.known();
      const double step = DefaultStep(row.value[k], -anchor.visits, Slowing());
      anchor = {anchor.weight() + step * (target - anchor.weight()), anchor.visits - row.value[k]};
      Settle(steps.slot[i], row.index(k), known, dead_end, step, row.value[k]);
    }
  }

  void Run(const Steps& steps, Health& health) {
    const Setup& s = setup();
    const bool published = form_ == Form::kPublished;
    double sharpness = Sharpness(steps.first);
    for (size_t i = 0; i < steps.size(); ++i) {
      const int64_t count = steps.first + static_cast<int64_t>(i);
      if (count % kStepsToAWidth == 0) sharpness = Sharpness(count);
      const double future =
          form_ == Form::kSoft ? MeanBest(next_rows_[i], s.sign()) : Best(next_rows_, i, s.sign());
      const bool stops = steps.Terminated(i) || std::isnan(future);
      dead_ends_.See(steps.reward[i], steps.Terminated(i));
      const int32_t dead_end = std::isnan(future) ? EnterDeadEnd(steps, i) : -1;
      const double target = steps.reward[i] + (stops ? 0 : s.gamma * future);
      const bool levels = Levels(steps.first + i);
      const double own = published || s.lambda > 0 || levels ? Own(steps, i) : NAN;
      const bool greedy = (s.lambda > 0 || levels) && Best(rows_, i, s.sign()) == own;
      const double own_error = std::isnan(own) ? 0 : target - own;
      runaway_.See(steps.reward[i]);
      if (runaway_.Beyond(own_error)) {
        health.diverged = true;
        return;
      }
      approximate::RowBuffer* const trace =
          s.lambda > 0 ? &PassBack(steps, i, own_error, greedy) : nullptr;
      if (borrows_) Borrow(steps, i, target, sharpness, dead_end);
      WeightedSum near;
      near_.Pair(i, steps.action[i], table_.actions).ForEach([&](int32_t at, double closeness) {
        double w = Tent(closeness, sharpness);
        if (published) w = std::pow(w * (2 - w), 2);
        if (w == 0) return;
        approximate::Anchor& anchor = table_.anchors[at];
        if (anchor.visits < 0) anchor = {};
        const double step =
            s.step_size ? w * s.Step(count) : DefaultStep(w, anchor.visits, Slowing());
        double error =
            published && anchor.known() && !std::isnan(own) ? own_error : target - anchor.weight();
        health.squared_errors += w * error * error;
        near.Add(w, target - error);
        if (trace != nullptr) {
          double& z = trace->Entry(at, place_);
          // A replaced trace gives back what it has just passed on.
          if (s.replacing_traces) error -= z * own_error * (1 - step) / step;
          z = s.replacing_traces ? step : std::min(z + step, 1.0);
        }
        const bool known = anchor.known();
        anchor = {anchor.weight() + step * error, anchor.visits + w};
        Settle(steps.slot[i], at, known, dead_end, step, w);
      });
      if (!levels) continue;
      rewards_.Include(steps.reward[i]);
      if (greedy && dead_end < 0) LearnLevel(near, steps.reward[i], target);
    }
  }

  // In a partition, or on finite states, much data can lie where a kernel never reaches.
  const bool borrows_ = (setup().map().traits().finite || setup().map().traits().binary) &&
                        !setup().map().traits().table;
  const double gamma_ = setup().gamma;
  const Form form_;
  AnchorTable table_;
  std::vector<approximate::RowBuffer> traces_;
  Runaway runaway_;
  DeadEnds dead_ends_{table_};
  Level level_{setup(), setup().map().traits().table || setup().map().traits().memberships,
               /*controls=*/true};
  Range rewards_ = {0, 0};
  struct {
    double slowing;
    // Over this stretch of the level, the sums of the squares of the errors and of the steps'
    // changes in value.
    double errors;
    double changes;
  } noise_{};

  features::Encoded near_, rows_, next_rows_;
  Array<uint32_t> place_;
};

}  // namespace

MadeLearner MakeAnchored(const std::shared_ptr<const Setup>& setup) {
  const std::string user = "method " + setup->method;
  if (setup->method == "soft-aggregation") {
    RETURN_IF_ERROR(CheckMemberships(*setup));
    return std::make_unique<Anchored>(setup, Form::kSoft);
  }
  if (const absl::Status status = approximate::CheckAnchored(setup->map(), user); !status.ok()) {
    return Error(kBadOption, "{}; semi-gradient q takes these, but can diverge",
                 std::string(status.message()));
  }
  return std::make_unique<Anchored>(setup, setup->method == "q"              ? Form::kShrinking
                                           : setup->method == "melo-ribeiro" ? Form::kPublished
                                                                             : Form::kFixed);
}

}  // namespace markval::learn
