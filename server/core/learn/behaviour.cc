#include "server/core/learn/behaviour.h"

#include <algorithm>
#include <cmath>

namespace markval::learn {

Behaviour::Behaviour(const LearnerOptions& options, int64_t transitions, bool greedy)
    : sign_(options.sign()) {
  if (greedy) return;
  const double fading = 1 + options.exploration_decay * static_cast<double>(transitions);
  epsilon_ = options.epsilon.value_or(options.temperature      ? 0
                                      : options.features.pomdp ? 0.5
                                                               : 0.1) /
             fading;
  temperature_ = options.temperature.value_or(0) / fading;
}

void Behaviour::Chances(View<double> q, int32_t best, View<bool> allowed,
                        std::span<double> chances) const {
  const auto may = [&](size_t action) { return allowed.empty() || allowed[action]; };
  const bool keep = best >= 0 && may(best);
  if (!keep) best = -1;
  int32_t choices = 0;
  int32_t untried = 0;
  for (int32_t a = 0; a < std::ssize(q); ++a) {
    if (!may(a)) continue;
    ++choices;
    untried += std::isnan(q[a]) ? 1 : 0;
    if (!keep && !std::isnan(q[a]) && (best < 0 || sign_ * q[a] > sign_ * q[best])) best = a;
  }
  // Exploring means first trying what is untried.
  const bool try_new = best < 0 || (untried > 0 && (epsilon_ > 0 || temperature_ > 0));
  double total = 0;
  for (int32_t a = 0; a < std::ssize(q); ++a) {
    chances[a] = 0;
    if (!may(a) || std::isnan(q[a]) != try_new) continue;
    if (try_new || a == best) {
      chances[a] = 1;
    } else if (temperature_ > 0) {
      chances[a] = q[a] == q[best] ? 1 : std::exp(sign_ * (q[a] - q[best]) / temperature_);
    }
    total += chances[a];
  }
  for (size_t a = 0; a < q.size(); ++a) {
    if (may(a))
      chances[a] = std::min(1.0, (1 - epsilon_) * chances[a] / total + epsilon_ / choices);
  }
}

}  // namespace markval::learn
