#include "server/core/engine/linear_run.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "server/core/engine/ranks.h"
#include "server/core/engine/tuning.h"
#include "server/core/numeric/rounding.h"

namespace markval::engine {

using numeric::Change;

Scheduler::Offer UsualOffer(double setup, bool ready, double step, double hope, int trial) {
  return {setup, ready, step, hope, trial, Tuning::kCredit * trial};
}

Scheduler::Offers PlainOffers(const Scheduler& scheduler, double gamma, double n, double product,
                              bool many_slow, Method prepared) {
  Scheduler::Offers offers;
  offers.fill(UsualOffer(HUGE_VAL, false, product, 1, 1));
  Scheduler::Offer& iteration = offers[static_cast<size_t>(Method::kIteration)] = UsualOffer(
      0, prepared == Method::kIteration, product + n, Tuning::kIterationHope, Tuning::kShortTrial);
  iteration.credit = Tuning::kIterationCredit;
  iteration.most_steps = std::numbers::ln10 / (1 - gamma);
  // BiCGStab seldom takes more products than plain iteration, so it risks only its work on vectors.
  const double plain = scheduler.StepsToADigit(Method::kIteration, iteration);
  const double vectors = kVectorWork * n;
  Scheduler::Offer& krylov = offers[static_cast<size_t>(Method::kKrylov)] = UsualOffer(
      vectors, prepared == Method::kKrylov, product + vectors,
      std::min(plain / 2 + 0.3, many_slow ? Tuning::kKrylovHopeIfManySlow : Tuning::kKrylovHope),
      Tuning::kTrial);
  krylov.risk = std::min(3 * vectors / (product + vectors), 1.0);
  krylov.credit = Tuning::kKrylovCredit;
  return offers;
}

LinearRun::LinearRun(const System& system, Array<double> b, const Equations::Goal& goal,
                     Scheduler& scheduler, Monitor& monitor)
    : scheduler_(scheduler),
      monitor_(monitor),
      job_(monitor.job()),
      goal_(goal),
      gamma_(system.gamma),
      from_zero_(!system.stochastic),
      b_(std::move(b)),
      x_(b_.size()),
      residual_(b_.size()),
      offers_(system.offers),
      unknowns_(static_cast<double>(system.unknowns)) {
  const auto start = [&](size_t begin, size_t end) {
    std::fill(&x_[begin], x_.data() + end, 0);
    std::copy(&b_[begin], b_.data() + end, &residual_[begin]);
    return numeric::Compare(nullptr, &b_[begin], end - begin);
  };
  spread_ = Join(job_.Sum(b_.size(), numeric::Grain(b_.size(), 0), start), monitor_);
  size_ = mark_ = spread_.Radius(from_zero_);
  wanted_ = std::log10(size_ / goal.size);
}

Equations::Result LinearRun::Solve() && {
  monitor_.Interruptibly([&] {
    while (!Done() && !monitor_.OutOfTime()) TakeTurn();
  });
  RemoveConstant(nullptr);
  return {std::move(x_), size_, Reached(), Fruitless()};
}

double LinearRun::Target() const {
  return std::max(goal_.more_systems ? goal_.last_size : goal_.size, floor_);
}

bool LinearRun::OverBudget() const {
  return monitor_.work() - began_ >=
         goal_.budget * (scheduler_.current() == Method::kIteration ? 1 : Tuning::kKrylovOverrun);
}

bool LinearRun::Fruitless() const {
  double round = 0;
  for (const Scheduler::Offer& offer : offers_)
    round += offer.setup == HUGE_VAL ? 0 : offer.setup + offer.step * offer.trial_steps;
  return monitor_.work() - marked_ > Tuning::kFruitlessRounds * round;
}

// A rough solve is judged by the residual's mass. A peak is soon spread thin, while the error that
// it stands for remains.
bool LinearRun::Reached() const {
  return !(size_ > Target()) || (goal_.more_systems && gained_ >= wanted_);
}

// What a Krylov method leaves has either sign, and misleads the next policy. So it goes on while
// that costs less than a new policy does.
bool LinearRun::WorthPolishing() const {
  return goal_.more_systems && scheduler_.current() != Method::kIteration &&
         stepped_ < goal_.overhead + setup_ && gained_ < wanted_ + Tuning::kMostPolishing &&
         size_ > Target();
}

bool LinearRun::Done() const {
  return (Reached() && !WorthPolishing()) || OverBudget() || Fruitless();
}

Scheduler::Task LinearRun::Task() const {
  const double digits = std::clamp(std::log10(size_ / goal_.last_size), 0.3, 16.0);
  return {digits, goal_.more_systems ? 1 + Tuning::kPoliciesToADigit * digits : 1, goal_.budget,
          monitor_.work() == began_};
}

void LinearRun::Record(Method method, double before, double after) {
  const Scheduler::Offer& offer = offers_[static_cast<size_t>(method)];
  const double digits = after > 0 && before > after ? std::log10(before / after) : 0;
  scheduler_.Record(digits, offer.step);
  gained_ += digits;
  stepped_ += offer.step;
  setup_ = offer.setup;
  if (size_ < mark_ / 2) {
    mark_ = size_;
    marked_ = monitor_.work();
  }
}

void LinearRun::Measure() {
  const auto finish = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) residual_[i] = b_[i] + gamma_ * residual_[i] - x_[i];
    Change change = numeric::Compare(nullptr, &residual_[begin], end - begin);
    change.magnitude = numeric::Compare(nullptr, &x_[begin], end - begin).magnitude;
    return change;
  };
  spread_ = Join(Multiply(x_.data(), residual_.data(), finish), monitor_);
  size_ = spread_.Radius(from_zero_);
  floor_ = 4 * numeric::kUnitRoundoff * spread_.magnitude;
}

void LinearRun::RemoveConstant(Array<double>* residual) {
  const double common = from_zero_ ? 0 : std::clamp(0.0, spread_.low, spread_.high);
  if (common == 0) return;
  numeric::ForEach(x_.size(), job_, [&, shift = common / (1 - gamma_)](size_t i) {
    x_[i] += shift;
    if (residual != nullptr) (*residual)[i] -= common;
  });
  spread_ = {spread_.low - common, spread_.high - common};
}

// x = b + gamma P x. The change is the residual of the x before, and the new one is taken to have
// shrunk at the same rate again.
void LinearRun::Iterate() {
  Array<double>& next = residual_;
  double before = 0;
  double radius = size_;
  double centre = from_zero_ ? 0 : spread_.sum / unknowns_;
  const auto start = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) x_[i] += residual_[i];
    return numeric::Compare(nullptr, &residual_[begin], end - begin, centre);
  };
  const auto finish = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) next[i] = b_[i] + gamma_ * next[i];
    return numeric::Compare(&x_[begin], &next[begin], end - begin, centre);
  };
  double least = Join(job_.Sum(x_.size(), numeric::Grain(x_.size(), 0), start), monitor_).mass;
  do {
    centre *= gamma_;
    const Change change = Join(Multiply(x_.data(), next.data(), finish), monitor_);
    x_.swap(next);
    spread_ = {gamma_ * change.low, gamma_ * change.high};
    floor_ = 4 * numeric::kUnitRoundoff * change.magnitude;
    centre = from_zero_ ? 0 : change.sum / unknowns_;
    const double last = std::exchange(radius, change.Radius(from_zero_));
    size_ = radius * std::min(radius / last, 1.0);
    before = std::exchange(least, std::min(least, change.mass));
  } while (Continue(Method::kIteration, before, least));
}

}  // namespace markval::engine
