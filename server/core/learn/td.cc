// The semi-gradient methods, which differ only in their targets: TD(lambda) (Sutton 1988), with
// importance ratios where a policy is given; Sarsa(lambda); and Watkins's Q(lambda).

#include <utility>

#include "server/core/learn/behaviour.h"
#include "server/core/learn/network.h"
#include "server/core/learn/trials.h"

namespace markval::learn {
namespace {

// What all three share.
template <typename Function>
class SemiGradient : public Learner, public Estimate {
 public:
  SemiGradient(const std::shared_ptr<const Setup>& setup, bool controls)
      : Learner(setup), function_(*setup, controls), runaway_(*setup) {}

  absl::Status Grow(int32_t features, int32_t actions) override {
    features_ = features;
    actions_ = actions;
    return function_.Grow(features, controls() ? setup().map().Copies(actions) : 1);
  }

  const Estimate* current() const override { return this; }
  absl::StatusOr<Weights> weights() const override {
    return Weights{function_.ReportedWeights(), setup().representation.linear() ? features_ : 0};
  }

  void Exchange(Archive& archive) override {
    archive("function", function_);
    archive("runaway", runaway_);
  }

 protected:
  void Encode(const Steps& steps) {
    setup().map().Encode(steps.state, rows_);
    setup().map().Encode(steps.next_state, next_rows_);
  }

  // NOLINTBEGIN(readability-identifier-naming)
  Function function_;
  Runaway runaway_;
  int32_t features_ = 0;
  int32_t actions_ = 0;
  features::Encoded rows_, next_rows_;
  // NOLINTEND(readability-identifier-naming)
};

template <typename Function>
class Td final : public SemiGradient<Function> {
 public:
  explicit Td(const std::shared_ptr<const Setup>& setup) : SemiGradient<Function>(setup, false) {}

  bool needs_ratios() const override { return true; }

  std::string guarantee() const override {
    const Setup& s = this->setup();
    const bool table = s.map().traits().table;
    if (!s.representation.linear()) return "none: TD with a neural network can diverge";
    if (s.policy && !table) return "none: off-policy TD with features can diverge";
    if (s.policy && s.lambda > 0) return "none: off-policy traces can have unbounded variance";
    if (s.step_size && s.step_decay == 0)
      return "none: with a constant step size, the values never stop fluctuating";
    return table ? "converges to the policy's values, if every state keeps being visited"
                 : "converges to the TD fixed point, if the data is the policy's own trajectories";
  }

  void Learn(const Steps& steps, Health& health) override {
    this->Encode(steps);
    const features::Features::Traits& traits = this->setup().map().traits();
    if (!traits.binary || (traits.width != 1 && traits.width != 8)) {
      return Run(
          steps, health, [&](size_t i) { return this->rows_[i]; },
          [&](size_t i) { return this->next_rows_[i]; });
    }
    // The usual rows of ones are spelled out, so that their loops and products vanish.
    static constexpr std::array<double, 8> kOnes = {1, 1, 1, 1, 1, 1, 1, 1};
    const auto run = [&](auto width) {
      const auto rows = [&](const features::Encoded& all) {
        return [=, first = all[0].feature](size_t i) {
          return features::Row{first + i * width, kOnes.data(), width};
        };
      };
      Run(steps, health, rows(this->rows_), rows(this->next_rows_));
    };
    if (traits.width == 1) return run(std::integral_constant<int32_t, 1>());
    run(std::integral_constant<int32_t, 8>());
  }

  void Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
              std::span<double> /*q*/) const override {
    AssessValues(this->setup().map(), this->function_, states, known);
  }

 private:
  template <typename Own, typename Next>
  [[gnu::flatten]] void Run(const Steps& steps, Health& health, const Own& own, const Next& next) {
    const double gamma = this->setup().gamma;
    const double decay = gamma * this->setup().lambda;
    constexpr size_t kAhead = 4;
    const bool large = this->features_ > 1 << 15;
    Runaway runaway = this->runaway_;  // Copies, which stay in registers.
    Health local = health;
    for (size_t i = 0; i < steps.size() && !local.diverged; ++i) {
      if (large && i + kAhead < steps.size()) this->function_.Prefetch(next(i + kAhead));
      runaway.See(steps.reward[i]);
      const double future = (steps.Terminated(i) ? 0 : gamma) * this->function_.Value(next(i));
      this->function_.Learn(own(i),
                            {steps.reward[i] + future, steps.slot[i], steps.fresh[i] ? 0 : decay,
                             steps.Ratio(i), steps.first + static_cast<int64_t>(i), future},
                            runaway, local);
    }
    this->runaway_ = runaway;
    health = local;
  }
};

// What the two methods of control share.
template <typename Function>
class Control : public SemiGradient<Function> {
 public:
  explicit Control(const std::shared_ptr<const Setup>& setup)
      : SemiGradient<Function>(setup, true) {
    const bool global =
        setup->map().traits().dense || !setup->representation.linear() || Trials::Coarse(*setup);
    if (global && !setup->initial_weights) trials_.emplace(setup->box);
  }

  bool controls() const override { return true; }

  absl::Status Grow(int32_t features, int32_t actions) override {
    RETURN_IF_ERROR(SemiGradient<Function>::Grow(features, actions));
    if (trials_) trials_->Grow(actions);
    return absl::OkStatus();
  }

  void Exchange(Archive& archive) override {
    SemiGradient<Function>::Exchange(archive);
    archive.Added("rewards", rewards_);
    // Trials that began later than the learning would take its older actions for untried.
    if (archive.loading() && !archive.Has("trials")) trials_.reset();
    if (trials_) archive("trials", *trials_);
  }

  void Assess(const States& states, bool exploring, std::span<Knowledge> known,
              std::span<double> q) const override {
    size_t at = 0;
    AssessActions(this->setup().map(), states, this->actions_, this->setup().sign(), known, q,
                  [&](const features::Encoded& rows, size_t i, std::span<double> values) {
                    const double coverage =
                        Values([&](int32_t a) { return rows.Pair(i, a, this->actions_); },
                               exploring, !exploring, values);
                    if (!exploring) Strike(states.Part(at++, 1), values);
                    return coverage;
                  });
  }

 protected:
  // To be called before each step is learned.
  void Note(const Steps& steps, size_t i) {
    if (trials_) trials_->Add(steps.state.Part(i, 1), steps.action[i]);
    rewards_.sum += steps.reward[i];
    ++rewards_.count;
  }

  void Strike(const States& state, std::span<double> q) const {
    if (trials_) trials_->Strike(state, q);
  }

  // The value of a next state where no action has been tried, after a step that paid `reward`. With
  // a choice of actions, it goes on paying that or the mean reward, whichever is worse, if that is
  // worse than nothing. At gamma 1 there is no telling for how long.
  double Unknown(double reward) const {
    const Setup& s = this->setup();
    if (this->actions_ == 1 || s.gamma == 1) return 0;
    return s.sign() * std::min({0.0, s.sign() * reward, s.sign() * rewards_.sum / rewards_.count}) /
           (1 - s.gamma);
  }

  // Fills in the value of each action's `row`, and returns the state's coverage. If `strict`, an
  // action whose features have had much less data than another's counts as untried, since its value
  // is still partly the 0 that it began with.
  template <typename RowOf>
  double Values(const RowOf& row, bool latest, bool strict, std::span<double> q) const {
    double most = 0;
    for (int32_t a = 0; a < std::ssize(q); ++a)
      most = std::max(most, q[a] = this->function_.Coverage(row(a)));
    for (int32_t a = 0; a < std::ssize(q); ++a) {
      const bool tried = q[a] > 0 && (!strict || q[a] >= 0.9 * most);
      q[a] = !tried   ? NAN
             : latest ? this->function_.Value(row(a))
                      : this->function_.Reported(row(a));
    }
    return most;
  }

 private:
  std::optional<Trials> trials_;
  struct {
    double sum;
    double count;
  } rewards_{};
};

template <typename Function>
class SemiGradientQ final : public Control<Function> {
 public:
  using Control<Function>::Control;

  std::string guarantee() const override {
    return "none: semi-gradient Q-learning with features can diverge";
  }

  void Learn(const Steps& steps, Health& health) override {
    this->Encode(steps);
    const Setup& s = this->setup();
    std::vector<double> q(this->actions_);
    const auto best = [&](const features::Encoded& rows, const States& states, size_t i) {
      this->Values([&](int32_t a) { return rows.Pair(i, a, this->actions_); }, true, true, q);
      this->Strike(states.Part(i, 1), q);
      return Greedy(q, s.sign(), 0);
    };
    for (size_t i = 0; i < steps.size() && !health.diverged; ++i) {
      this->runaway_.See(steps.reward[i]);
      this->Note(steps, i);
      const double future =
          steps.Terminated(i) ? 0 : s.gamma * best(this->next_rows_, steps.next_state, i).value;
      // The level learns from greedy steps alone, as it does for q on anchors.
      const bool levels = this->function_.learns_level();
      const bool traces = s.lambda > 0 && !steps.fresh[i];
      const bool greedy =
          (traces || levels) && best(this->rows_, steps.state, i).value == q[steps.action[i]];
      this->function_.Learn(
          this->rows_.Pair(i, steps.action[i], this->actions_),
          {steps.reward[i] + future, steps.slot[i], greedy && traces ? s.gamma * s.lambda : 0, 1,
           steps.first + static_cast<int64_t>(i), greedy ? future : NAN},
          this->runaway_, health);
    }
  }
};

// A step waits for the next action of its episode. Where that never comes, its target is the mean
// over what the session itself would do.
template <typename Function>
class Sarsa final : public Control<Function> {
 public:
  using Control<Function>::Control;

  std::string guarantee() const override {
    return "none: sarsa learns the values of the behaviour, and where that follows the weights it "
           "need not settle";
  }

  void Learn(const Steps& steps, Health& health) override {
    this->Encode(steps);
    for (size_t i = 0; i < steps.size() && !health.diverged; ++i, ++count_) {
      const int32_t slot = steps.slot[i];
      if (steps.fresh[i]) {
        Cut(slot, health);
      } else {
        Finish(slot, this->function_.Value(this->rows_.Pair(i, steps.action[i], this->actions_)),
               health);
      }
      if (std::ssize(waiting_) <= slot) waiting_.resize(slot + 1);
      Waiting& step = waiting_[slot];
      step.facts = {steps.reward[i], steps.action[i], steps.fresh[i] ? kFirst : kLater};
      step.states.Clear();
      step.states.Add(steps.state.Part(i, 1));
      step.states.Add(steps.next_state.Part(i, 1));
      this->runaway_.See(steps.reward[i]);
      this->Note(steps, i);
      if (steps.Terminated(i)) Finish(slot, 0, health);
      if (steps.Truncated(i)) Cut(slot, health);
    }
  }

  void Cut(int32_t slot, Health& health) override {
    if (slot >= std::ssize(waiting_) || waiting_[slot].facts.place == kNone) return;
    const int32_t actions = this->actions_;
    this->setup().map().Encode(waiting_[slot].states.view().Part(1, 1), kept_rows_);
    std::vector<double> q(actions);
    std::vector<double> chances(actions);
    this->Values([&](int32_t a) { return kept_rows_.Pair(0, a, actions); }, true, true, q);
    std::vector<uint8_t> tried(actions);
    std::ranges::transform(q, tried.begin(), [](double value) { return !std::isnan(value); });
    double mean = 0;
    if (std::ranges::count(tried, 1) == 0) {
      mean = this->Unknown(waiting_[slot].facts.reward);
    } else {
      Behaviour(this->setup(), count_, /*greedy=*/false)
          .Chances(q, -1, {reinterpret_cast<const bool*>(tried.data()), tried.size()}, chances);
      for (int32_t a = 0; a < actions; ++a) mean += tried[a] ? chances[a] * q[a] : 0;
    }
    Finish(slot, mean, health);
  }

  void Exchange(Archive& archive) override {
    Control<Function>::Exchange(archive);
    archive("waiting", waiting_);
    archive("count", count_);
    for (const auto& [facts, states] : waiting_) {
      const bool whole =
          states.view().size() == 2 && facts.action >= 0 && facts.action < this->actions_;
      archive.Require(facts.place == kNone || !archive.loading() ||
                          (whole && archive.spaces->box.Holds(states.numbers)),
                      "waiting");
    }
  }

 private:
  enum Place : int32_t { kNone, kFirst, kLater };  // Of a waiting step, in its episode.

  struct Waiting {
    void Exchange(Archive& archive) {
      archive("facts", facts);
      archive("states", states);
    }

    struct {
      double reward;
      int32_t action;
      Place place;
    } facts{};
    StateList states;  // Its state and its next state.
  };

  void Finish(int32_t slot, double future, Health& health) {
    Waiting& step = waiting_[slot];
    const Place place = std::exchange(step.facts.place, kNone);
    if (place == kNone || health.diverged) return;
    const Setup& s = this->setup();
    s.map().Encode(step.states.view().Part(0, 1), kept_rows_);
    this->function_.Learn(kept_rows_.Pair(0, step.facts.action, this->actions_),
                          {step.facts.reward + s.gamma * future, slot,
                           place == kFirst ? 0 : s.gamma * s.lambda, 1, count_, s.gamma * future},
                          this->runaway_, health);
  }

  std::vector<Waiting> waiting_;
  int64_t count_ = 0;
  features::Encoded kept_rows_;
};

template <typename Function>
std::unique_ptr<Learner> Make(const std::shared_ptr<const Setup>& setup) {
  if (setup->method == "td") return std::make_unique<Td<Function>>(setup);
  if (setup->method == "sarsa") return std::make_unique<Sarsa<Function>>(setup);
  return std::make_unique<SemiGradientQ<Function>>(setup);
}

}  // namespace

MadeLearner MakeTd(const std::shared_ptr<const Setup>& setup) {
  if (setup->method == "td") RETURN_IF_ERROR(CheckPerState(*setup));
  if (setup->representation.linear()) {
    return setup->lambda > 0 ? Make<LinearFunction<true>>(setup)
                             : Make<LinearFunction<false>>(setup);
  }
  if (setup->replacing_traces) return Error(kBadOption, "an mlp has only accumulating traces");
  return Make<Network>(setup);
}

}  // namespace markval::learn
