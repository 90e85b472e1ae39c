#ifndef MARKVAL_SERVER_CORE_ENGINE_SCHEDULER_H_
#define MARKVAL_SERVER_CORE_ENGINE_SCHEDULER_H_

#include <array>
#include <cmath>

#include "server/core/engine/method.h"

namespace markval::engine {

// Shares work among the methods for a policy's equations, by the digits that each is seen to gain
// for its work. It lasts from one policy to the next.
//
// The method with the best forecast runs. Until a method has had a trial, its forecast is what
// could be hoped of it. A measurement goes stale, so one that lost is tried again, at a share of
// the work that falls each time.
class Scheduler {
 public:
  // What a method would cost on the system at hand.
  struct Offer {
    double setup;  // For each system.
    bool ready;    // It is set up for this one.
    double step;
    double hoped_steps;  // To a digit.
    int trial_steps;
    double credit;                 // How many steps of evidence the hope is worth.
    double most_steps = HUGE_VAL;  // To a digit, by theory.
    double risk = 1;               // The share of its work that a failed trial would waste.
  };
  using Offers = std::array<Offer, kLinearMethods>;

  struct Task {
    double digits;   // Still to gain, over all systems.
    double systems;  // That this will take, the present one included.
    double budget;   // The most work for one system.
    bool fresh;      // No step has yet been taken on the present one.
  };

  // Whether to try a method that may finish with the work `hope`. Forecasts can be too gloomy, so
  // the current method first gets a part of that: less, the worse its forecast is.
  static bool WorthTrying(double hope, double forecast, double spent, double risk = 1);

  explicit Scheduler(Method first = Method::kIteration) : current_(static_cast<size_t>(first)) {}

  Method Choose(const Offers& offers, const Task& task);
  double StepsToADigit(Method method, const Offer& offer) const;
  // The least work that any method would need, by what it has shown or else by what is hoped.
  double LeastForecast(const Offers& offers, const Task& task) const;

  // The current method has taken a step.
  void Record(double digits, double work);
  // It has spent some work on setting up.
  void Charge(double work) { work_ += work; }
  // It can go no further.
  void Fail();

  double work() const { return work_; }
  Method current() const { return static_cast<Method>(current_); }
  // How many trials of the current method have begun.
  int trials() const { return histories_[current_].trials; }

 private:
  struct History {
    double digits = 0;  // These two fade with each step.
    double steps = 0;
    int trials = 0;
    int trial_steps_left = 0;
    int steps_in_a_row = 0;
    double stale_at = 0;  // In the work of all methods.
  };

  static double Forecast(const Offer& offer, double steps_to_a_digit, const Task& task);
  double Forecast(Method method, const Offers& offers, const Task& task) const;
  double Penalty(Method method, const Task& task) const;
  void BeginTurn(size_t method, const Offers& offers, bool trial);

  std::array<History, kLinearMethods> histories_;
  size_t current_;
  bool preconditioned_ = current() > Method::kKrylov;  // Such a method has held its place.
  int window_ = 1;
  double work_ = 0;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_SCHEDULER_H_
