#include "server/core/learn/answers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/base/scramble.h"
#include "server/core/learn/batch.h"
#include "server/core/pomdp/belief.h"

namespace markval::learn {
namespace {

absl::StatusOr<Array<double>> StartChances(View<double> given, size_t states) {
  if (given.empty()) return Array<double>(states, 1.0 / static_cast<double>(states));
  if (given.size() != states) {
    return Error(kBadOption, "there are {} chances of starting, for {} states", given.size(),
                 states);
  }
  const double total = std::reduce(given.begin(), given.end());
  if (!(std::abs(total - 1) <= kSumTolerance) || std::ranges::min(given) < 0) {
    return Error(kBadOption,
                 "the chances of starting sum to {:.10g}; they must sum to 1, with none negative",
                 total);
  }
  Array<double> chances(states);
  std::ranges::transform(given, chances.begin(), [&](double chance) { return chance / total; });
  return chances;
}

// Calls `visit(i, known, q)` for each state, with few action values in memory at once.
template <typename Visit>
void ForEachState(const Estimate* estimate, const States& states, size_t actions, bool exploring,
                  const Visit& visit) {
  const size_t run = std::min(states.size(), 4096 / actions + 1);
  std::vector<Knowledge> known(run);
  std::vector<double> q(run * actions, NAN);
  for (size_t first = 0; first < states.size(); first += run) {
    const size_t count = std::min(run, states.size() - first);
    if (estimate != nullptr) {
      estimate->Assess(states.Part(first, count), exploring, std::span(known).first(count),
                       std::span(q).first(count * actions));
    }
    for (size_t i = 0; i < count; ++i)
      visit(first + i, known[i], View<double>(q).subspan(i * actions, actions));
  }
}

Array<int32_t> AllStates(const Spaces& spaces) {
  Array<int32_t> all(spaces.states.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

void HeldActions::Explore(std::span<Choice> choices, int32_t actions, View<bool> allowed,
                          double fading, std::mt19937_64& random) {
  constexpr double kChance = 0.15;  // Of beginning one, at a step.
  constexpr double kLongest = 10;   // The chance of n steps or more is 1 / n, up to this.
  const double chance = kChance / fading;
  held_.resize(std::max(held_.size(), choices.size()));
  std::vector<double> open(actions, 1);
  for (size_t i = 0; i < choices.size(); ++i) {
    if (!allowed.empty()) std::ranges::copy(allowed.subspan(i * actions, actions), open.begin());
    auto& [action, steps] = held_[i];
    if (steps > 0 && action < actions && open[action] > 0) {
      --steps;
      choices[i] = {action, 1};
      continue;
    }
    const double count = std::reduce(open.begin(), open.end());
    const bool begins = Fraction(random()) < chance;
    action =
        begins ? static_cast<int32_t>(Draw(open, count * Fraction(random()))) : choices[i].action;
    steps = begins ? static_cast<int32_t>(std::min(kLongest, 1 / Fraction(random()))) - 1 : 0;
    // Where it had no best action, all were as likely.
    const bool own = action == choices[i].action || choices[i].probability < 1;
    choices[i] = {
        action, std::min(1.0, chance / count + (own ? (1 - chance) * choices[i].probability : 0))};
  }
}

absl::StatusOr<Answers> Learned::Answer(Inquiry inquiry, const Starts& starts,
                                        const Evidence::Copy& evidence, Job& job) const {
  const size_t actions = spaces->actions.size();
  Array<int32_t> all;
  if (inquiry.all_states) {
    if (spaces->box.dimension() > 0)
      return Error(kBadOption, "the states are points of a box; say which to answer for");
    inquiry.states = {all = AllStates(*spaces)};
  }
  RETURN_IF_ERROR(CheckStates("state", inquiry.states, *spaces));
  if (options.features.pomdp) RETURN_IF_ERROR(pomdp::CheckBeliefs(inquiry.states));
  Array<double> copy;
  const States states = spaces->box.Clamp(inquiry.states, copy);
  RETURN_IF_ERROR(CheckAllowed(inquiry.allowed, states.size(), actions));
  if (inquiry.q && !controls)
    return Error(kNoAnswer, "the session learns a policy's value, and has no q");
  RETURN_IF_ERROR(
      ReserveMemory("q", inquiry.q ? 8.0 * static_cast<double>(states.size() * actions) : 0));

  Answers answers{
      .states = std::vector<Knowledge>(states.size()), .controls = controls, .spaces = spaces};
  if (inquiry.q) answers.q.resize(states.size() * actions);
  constexpr size_t kRun = 1024;
  for (size_t first = 0; first < states.size(); first += kRun) {
    job.Poll();
    const size_t count = std::min(kRun, states.size() - first);
    estimate->Assess(states.Part(first, count), /*exploring=*/false,
                     std::span(answers.states).subspan(first, count),
                     inquiry.q ? std::span(answers.q).subspan(first * actions, count * actions)
                               : std::span<double>());
  }
  if (controls && !inquiry.allowed.empty()) {
    std::vector<double> open(actions);
    ForEachState(estimate, states, actions, false,
                 [&](size_t i, const Knowledge& known, View<double> q) {
                   if (known.action < 0 || inquiry.allowed[i * actions + known.action]) return;
                   for (size_t a = 0; a < actions; ++a)
                     open[a] = inquiry.allowed[i * actions + a] ? q[a] : NAN;
                   answers.states[i].action = learn::Greedy(open, options.sign(), 0).action;
                 });
  }
  if (inquiry.weights) {
    ASSIGN_OR_RETURN(answers.weights, estimate->weights());
  }
  if (inquiry.feature_model) {
    ASSIGN_OR_RETURN(answers.feature_model, estimate->feature_model(job));
  }
  if (inquiry.rules) {
    ASSIGN_OR_RETURN(answers.rules, estimate->Rules(job));
  }
  if (inquiry.kept_states || !inquiry.against_actions.empty()) {
    const View<float> kept = estimate->kept_states();
    if (kept.empty())
      return Error(kNoAnswer, "only a session on a log's columns compares with a function");
    RETURN_IF_ERROR(ReserveMemory("the kept states", 8.0 * static_cast<double>(kept.size())));
    if (inquiry.kept_states) answers.kept_states.assign(kept.begin(), kept.end());
  }
  if (inquiry.estimate) {
    const bool asked = states.size() > 0;
    const States from = asked ? states : spaces->box.Clamp(starts.states.view(), copy);
    if (from.size() == 0)
      return Error(kNoAnswer, "the session has no data, so it is not known where episodes start");
    ASSIGN_OR_RETURN(
        const Array<double> chances,
        StartChances(asked || !inquiry.chances.empty() ? inquiry.chances : starts.chances,
                     from.size()));
    std::optional<Policy> other;
    if (inquiry.against) {
      ASSIGN_OR_RETURN(other, Translate(*inquiry.against, *spaces));
      other->spaces = spaces;
    }
    ASSIGN_OR_RETURN(
        answers.mean,
        evidence.Mean(*estimate, {from, chances, asked ? HUGE_VAL : starts.count, !asked},
                      {other ? &*other : nullptr, inquiry.against_logged, inquiry.against_actions},
                      job));
    if (std::isnan(answers.mean->value))
      return Error(kNoAnswer, "the starting states have infinite values of both signs");
  }
  return answers;
}

absl::StatusOr<std::vector<Choice>> Learned::Act(const States& given, View<bool> allowed,
                                                 int64_t transitions, bool greedy,
                                                 std::mt19937_64& random) const {
  const size_t actions = spaces->actions.size();
  RETURN_IF_ERROR(CheckStates("state", given, *spaces));
  if (options.features.pomdp) RETURN_IF_ERROR(pomdp::CheckBeliefs(given));
  RETURN_IF_ERROR(CheckAllowed(allowed, given.size(), actions));
  if (!controls && options.policy)
    return markval::Act(*options.policy, given, *spaces, allowed, random);
  if (!controls) {
    return Error(kNoAnswer, "the session cannot act: it has no policy, and method {} learns none",
                 options.method);
  }
  Array<double> copy;
  const States states = spaces->box.Clamp(given, copy);
  const Behaviour behaviour(options, transitions, greedy);
  std::vector<Choice> choices(states.size());
  std::vector<double> chances(actions);
  ForEachState(
      estimate, states, actions, !greedy, [&](size_t i, const Knowledge& known, View<double> q) {
        behaviour.Chances(q, known.action,
                          allowed.empty() ? allowed : allowed.subspan(i * actions, actions),
                          chances);
        const size_t action = Draw(chances, Fraction(random()));
        choices[i] = {static_cast<int32_t>(action), chances[action]};
      });
  return choices;
}

absl::StatusOr<Policy> Learned::Greedy() const {
  Policy policy{.spaces = spaces};
  const Array<int32_t> all = AllStates(*spaces);
  std::vector<Knowledge> known(all.size());
  estimate->Assess({all}, /*exploring=*/false, known, {});
  const int32_t actions = spaces->actions.size();
  const auto unknown = static_cast<double>(std::ranges::count(known, -1, &Knowledge::action));
  RETURN_IF_ERROR(ReserveMemory("the policy", 32 * unknown * actions));
  for (const int32_t state : all) {
    if (known[state].action >= 0) policy.entries.push_back({state, known[state].action, 1});
    for (int32_t a = 0; known[state].action < 0 && a < actions; ++a)
      policy.entries.push_back({state, a, 1.0 / actions});
  }
  ForEachState(estimate, {all}, actions, false, [&](size_t i, const Knowledge&, View<double> q) {
    const auto first = std::ssize(policy.ranking);
    for (int32_t a = 0; a < actions; ++a) {
      if (!std::isnan(q[a])) policy.ranking.push_back({all[i], a});
    }
    std::ranges::stable_sort(policy.ranking.begin() + first, policy.ranking.end(), {},
                             [&](Policy::Pair pair) { return -options.sign() * q[pair.action]; });
  });
  return policy;
}

}  // namespace markval::learn
