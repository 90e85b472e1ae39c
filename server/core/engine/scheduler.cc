#include "server/core/engine/scheduler.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "server/core/engine/tuning.h"

namespace markval::engine {

double Scheduler::Forecast(const Offer& offer, double steps_to_a_digit, const Task& task) {
  return offer.setup * (task.systems - (offer.ready ? 1 : 0)) +
         offer.step * steps_to_a_digit * task.digits;
}

// Gains can come late or in bursts, so what was hoped of a method counts as some steps of evidence.
double Scheduler::StepsToADigit(Method method, const Offer& offer) const {
  const History& history = histories_[static_cast<size_t>(method)];
  const double credit = offer.credit * (method == current() ? 1 : Tuning::kLosersCredit);
  return std::min((history.steps + credit) / (history.digits + credit / offer.hoped_steps),
                  offer.most_steps);
}

double Scheduler::Penalty(Method method, const Task& task) const {
  return method <= Method::kKrylov && task.systems > 1 && preconditioned_ ? Tuning::kShallowDigits
                                                                          : 1;
}

double Scheduler::Forecast(Method method, const Offers& offers, const Task& task) const {
  const Offer& offer = offers[static_cast<size_t>(method)];
  return Forecast(offer, Penalty(method, task) * StepsToADigit(method, offer), task);
}

double Scheduler::LeastForecast(const Offers& offers, const Task& task) const {
  double least = HUGE_VAL;
  for (size_t m = 0; m < kLinearMethods; ++m)
    least = std::min(least, Forecast(static_cast<Method>(m), offers, task));
  return least;
}

bool Scheduler::WorthTrying(double hope, double forecast, double spent, double risk) {
  return hope < Tuning::kSwitchingGain * forecast &&
         spent * forecast > Tuning::kReluctance * std::pow(risk * hope, 2);
}

Method Scheduler::Choose(const Offers& offers, const Task& task) {
  if (histories_[current_].trials == 0) BeginTurn(current_, offers, /*trial=*/true);
  if (histories_[current_].trial_steps_left > 0) return current();

  std::array<bool, kLinearMethods> rival{};
  size_t best = current_;
  double least = Forecast(current(), offers, task);
  for (size_t m = 0; m < kLinearMethods; ++m) {
    rival[m] =
        m != current_ && (offers[m].ready ? 0 : offers[m].setup) + offers[m].step <= task.budget;
    if (!rival[m] || histories_[m].trials == 0) continue;
    const double forecast = Forecast(static_cast<Method>(m), offers, task) / Tuning::kSwitchingGain;
    if (forecast < least) std::tie(best, least) = std::pair(m, forecast);
  }

  // The most hopeful method that is untried, or else the most hopeful whose measurement is stale.
  // Plain iteration keeps that share always, between runs, and the others only while all goes
  // badly.
  std::optional<std::tuple<int, double, size_t>> trial;
  const double spent = work_;
  for (size_t m = 0; m < kLinearMethods; ++m) {
    const History& history = histories_[m];
    const double hope =
        Forecast(offers[m], Penalty(static_cast<Method>(m), task) * offers[m].hoped_steps, task);
    if (!rival[m] || !WorthTrying(hope, least, spent, offers[m].risk)) continue;
    const bool due = (task.fresh && m == 0) || least > Tuning::kDire * (hope + spent);
    if (history.trials > 0 && !(due && spent >= history.stale_at)) continue;
    if (const std::tuple own(history.trials, hope, m); !trial || own < *trial) trial = own;
  }
  if (!trial && best == current_) {
    preconditioned_ |=
        current() > Method::kKrylov && histories_[current_].steps_in_a_row > 2 * window_;
    return current();
  }
  histories_[current_].stale_at = Tuning::kStaleAfter * spent;
  BeginTurn(trial ? std::get<size_t>(*trial) : best, offers, trial.has_value());
  return current();
}

// Each trial is longer than the last, since a Krylov method can take a while to start gaining.
void Scheduler::BeginTurn(size_t method, const Offers& offers, bool trial) {
  History& history = histories_[current_ = method];
  if (trial) history = {.trials = history.trials + 1};
  window_ = offers[method].trial_steps * history.trials;
  history.trial_steps_left = window_;
  history.steps_in_a_row = 0;
}

// The first steps of a method remove the errors that are easy for it, so they fade fastest.
void Scheduler::Record(double digits, double work) {
  History& history = histories_[current_];
  const double fading = current() == Method::kIteration ? 2 : 0.7;
  const double kept = 1 - fading / std::max(window_ + 1, ++history.steps_in_a_row);
  history.digits = kept * history.digits + digits;
  history.steps = kept * history.steps + 1;
  work_ += work;
  history.trial_steps_left = std::max(history.trial_steps_left - 1, 0);
}

void Scheduler::Fail() {
  History& history = histories_[current_];
  history.digits = 0;
  history.steps = 2 * history.steps + window_;
  history.trial_steps_left = 0;
}

}  // namespace markval::engine
