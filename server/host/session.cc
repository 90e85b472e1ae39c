#include "server/host/session.h"

#include <utility>

#include "server/core/limits.h"
#include "server/formats/log_table.h"

namespace markval {
namespace {

absl::Status CheckOptions(const SessionOptions& options) {
  if (options.states < 0 || options.actions < 0 ||
      (options.states == 0) != (options.actions == 0)) {
    return Error(kBadOption,
                 "states is {} and actions is {}; both must be positive, or both zero "
                 "for a session fed by logs",
                 options.states, options.actions);
  }
  if (options.states > kMaxStates || options.actions > kMaxActions) {
    return Error(kOverLimit, "states is {} and actions is {}; the limits are {} and {}",
                 options.states, options.actions, kMaxStates, kMaxActions);
  }
  if (!(options.epsilon >= 0 && options.epsilon <= 1)) {
    return Error(kBadOption, "epsilon is {}; it must be from 0 to 1", options.epsilon);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Session>> Session::Create(SessionOptions options, Pool& pool) {
  RETURN_IF_ERROR(CheckOptions(options));
  State state{.spaces = std::make_shared<Spaces>(Labels(options.states), Labels(options.actions))};
  if (auto& policy = options.learner.policy) {
    if (options.states == 0 && policy->spaces) state.spaces = policy->spaces;
    ASSIGN_OR_RETURN(Policy matched, Translate(*policy, *state.spaces));
    policy = std::make_shared<Policy>(std::move(matched));
  }
  ASSIGN_OR_RETURN(state.learner, MakeLearner(options.learner));
  state.learner->Grow(state.spaces->states.size(), state.spaces->actions.size());
  return std::shared_ptr<Session>(new Session(std::move(options), std::move(state), pool));
}

Session::Session(SessionOptions options, State state, Pool& pool)
    : options_(std::move(options)), pool_(pool), state_(std::move(state)), random_(options_.seed) {}

Session::Info Session::info() const {
  const std::lock_guard lock(mutex_);
  Info info{options_, state_.transitions, state_.episodes};
  info.options.states = state_.spaces->states.size();
  info.options.actions = state_.spaces->actions.size();
  return info;
}

absl::Status Session::Apply(State& state, const Batch& batch) const {
  RETURN_IF_ERROR(CheckBatch(batch, state.spaces->states.size(), state.spaces->actions.size()));
  if (const auto& policy = options_.learner.policy; policy && !policy->uniform) {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (!policy->Row(batch.state[i]).empty()) continue;
      return AtRow(
          i, Error(kBadBatch, "the policy has no row for {}", state.spaces->Name(batch.state[i])));
    }
  }
  RETURN_IF_ERROR(state.learner->Check(batch));
  state.learner->Learn(batch);
  state.transitions += static_cast<int64_t>(batch.size());
  state.episodes += batch.Episodes();
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Session::Feed(const std::string& producer, uint64_t sequence,
                                       const Batch& batch) {
  const std::lock_guard feeding(feed_mutex_);
  const auto known = sequences_.find(producer);
  const uint64_t last = known == sequences_.end() ? 0 : known->second;
  if (!producer.empty()) {
    if (sequence == 0) return Error(kBadBatch, "sequence is 0; a producer's batches count from 1");
    if (sequence <= last) return last;
    if (sequence > last + 1) {
      return Error(kSequenceGap, "sequence is {}; the next batch from producer {} must be {}",
                   sequence, Quote(producer), last + 1);
    }
  }
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(Apply(state_, batch));
  if (!producer.empty()) sequences_[producer] = sequence;
  return sequence;
}

absl::StatusOr<std::vector<std::string>> Session::ImportLog(FileSource source) {
  const std::lock_guard feeding(feed_mutex_);
  const auto spaces = std::make_shared<Spaces>(*state_.spaces);
  State draft{spaces, nullptr, state_.transitions, state_.episodes};
  ASSIGN_OR_RETURN(draft.learner, MakeLearner(options_.learner));
  draft.learner->Grow(spaces->states.size(), spaces->actions.size());
  RETURN_IF_ERROR(draft.learner->Load(state_.learner->Save()));

  LogTable log(*spaces, [&](const Batch& batch) {
    draft.learner->Grow(spaces->states.size(), spaces->actions.size());
    return Apply(draft, batch);
  });
  RETURN_IF_ERROR(source([&](std::string_view bytes) { return log.Feed(bytes); }));
  ASSIGN_OR_RETURN(std::vector<std::string> notes, std::move(log).Finish());
  const std::lock_guard lock(mutex_);
  std::swap(state_, draft);
  return notes;
}

const Estimate* Session::estimate() const {
  const Estimate* current = state_.learner->current();
  return current != nullptr ? current : fitted_.get();
}

absl::Status Session::Refit(Job& job) {
  std::unique_lock lock(mutex_);
  const int64_t wanted = state_.transitions;
  if (state_.learner->current() != nullptr || fitted_transitions_ >= wanted)
    return absl::OkStatus();
  lock.unlock();
  std::unique_lock fitting(fit_mutex_, std::defer_lock);
  while (!fitting.try_lock_for(std::chrono::milliseconds(10))) job.Poll();
  lock.lock();
  if (fitted_transitions_ >= wanted) return absl::OkStatus();
  const int64_t transitions = state_.transitions;
  const Learner::Fit fit = state_.learner->BeginFit();
  lock.unlock();
  ASSIGN_OR_RETURN(std::shared_ptr<const Estimate> fitted, fit(job));
  lock.lock();
  fitted_.swap(fitted);
  fitted_transitions_ = transitions;
  return absl::OkStatus();
}

void Session::RefitInBackground() {
  if (state_.learner->current() != nullptr || fitted_transitions_ == state_.transitions ||
      fitting_in_background_ || Clock::now() < next_background_fit_) {
    return;
  }
  fitting_in_background_ = true;
  pool_.Submit([weak = weak_from_this()] {
    const std::shared_ptr<Session> session = weak.lock();
    if (!session) return;
    const Clock::time_point start = Clock::now();
    Job job(session->pool_, [&] { return session.use_count() == 1; });
    try {
      // Actions keep to the last good fit. The next query meets the same error and reports it.
      session->Refit(job).IgnoreError();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    // Resting three times as long as it worked leaves most of the machine to the streams.
    const std::lock_guard lock(session->mutex_);
    session->next_background_fit_ = Clock::now() + 3 * (Clock::now() - start);
    session->fitting_in_background_ = false;
  });
}

absl::StatusOr<Session::Choice> Session::Choose(int32_t state, bool greedy) {
  const int32_t actions = state_.spaces->actions.size();
  const auto draw = [&] { return std::uniform_real_distribution()(random_); };
  const auto any = [&] { return std::uniform_int_distribution(0, actions - 1)(random_); };
  if (state_.learner->controls()) {
    const int32_t best = estimate() != nullptr ? estimate()->At(state).action : -1;
    const double epsilon = best < 0 ? 1 : greedy ? 0 : options_.epsilon;
    const int32_t action = draw() < epsilon ? any() : best;
    return Choice{action, epsilon / actions + (action == best ? 1 - epsilon : 0)};
  }
  const auto& policy = options_.learner.policy;
  if (!policy) {
    return Error(kNoAnswer, "the session cannot act: it has no policy, and method {} learns none",
                 options_.learner.method);
  }
  if (policy->uniform) return Choice{any(), 1.0 / actions};
  const View<Policy::Entry> row = policy->Row(state);
  if (row.empty()) {
    return Error(kBadBatch, "the policy has no row for {}", state_.spaces->Name(state));
  }
  size_t i = 0;
  for (double rest = draw(); i + 1 < row.size() && rest >= row[i].probability; ++i) {
    rest -= row[i].probability;
  }
  return Choice{row[i].action, row[i].probability};
}

absl::StatusOr<std::vector<Session::Choice>> Session::Act(View<int32_t> states, bool greedy) {
  std::vector<Choice> choices(states.size());
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(CheckIndices("act_on", states, state_.spaces->states.size()));
  if (state_.learner->controls()) RefitInBackground();
  for (size_t i = 0; i < states.size(); ++i) {
    ASSIGN_OR_RETURN(choices[i], Choose(states[i], greedy));
  }
  return choices;
}

absl::StatusOr<Session::Answers> Session::Query(std::optional<View<int32_t>> states, Job& job) {
  if (info().options.states == 0) {
    return Error(kNoAnswer, "the session has no states until it is given a log");
  }
  RETURN_IF_ERROR(Refit(job));
  const std::lock_guard lock(mutex_);
  const int32_t count = state_.spaces->states.size();
  if (states) RETURN_IF_ERROR(CheckIndices("state", *states, count));
  Answers answers{std::vector<Knowledge>(states ? states->size() : count),
                  state_.learner->controls(), state_.spaces};
  for (size_t i = 0; i < answers.states.size(); ++i) {
    answers.states[i] = estimate()->At(states ? (*states)[i] : static_cast<int32_t>(i));
  }
  return answers;
}

}  // namespace markval
