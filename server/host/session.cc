#include "server/host/session.h"

#include <utility>

#include "server/core/limits.h"
#include "server/formats/log_table.h"

namespace markval {
namespace {

// Named producers are numbered after these.
constexpr int32_t kLog = 0;
constexpr int32_t kUnnamed = 1;

absl::Status CheckOptions(const SessionOptions& options) {
  if (!options.box.low.empty() || !options.box.high.empty()) {
    if (options.states != 0 || options.actions < 0) {
      return Error(kBadOption, "with a box, states must be 0 and actions must not be negative");
    }
  } else if (options.states < 0 || options.actions < 0 ||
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
  return absl::OkStatus();
}

absl::Status NoActions() {
  return Error(kNoAnswer, "the session has no actions until it is given a log");
}

}  // namespace

absl::StatusOr<std::shared_ptr<Session>> Session::Create(SessionOptions options, Pool& pool) {
  RETURN_IF_ERROR(CheckOptions(options));
  Spaces spaces{Labels(options.states), Labels(options.actions), options.box};
  ASSIGN_OR_RETURN(auto trainer, Trainer::Create(options.learner, std::move(spaces), pool));
  return std::shared_ptr<Session>(new Session(std::move(options), std::move(trainer), pool));
}

Session::Session(SessionOptions options, std::unique_ptr<Trainer> trainer, Pool& pool)
    : options_(std::move(options)),
      matched_(static_cast<const LearnerOptions&>(trainer->setup())),
      pool_(pool),
      trainer_(std::move(trainer)),
      random_(options_.seed) {}

Session::Info Session::info() const {
  const std::lock_guard lock(mutex_);
  const Spaces& spaces = *trainer_->spaces();
  return {spaces.states.size(),       spaces.actions.size(),           trainer_->totals(),
          trainer_->lanes().breaks(), trainer_->learner().guarantee(), trainer_->Warning()};
}

std::vector<Trainer::Period> Session::history() const {
  const std::lock_guard lock(mutex_);
  return trainer_->history();
}

absl::StatusOr<uint64_t> Session::Feed(const std::string& producer, uint64_t sequence,
                                       const Batch& batch) {
  const std::lock_guard feeding(feed_mutex_);
  Producer sender{kUnnamed, 0};
  if (!producer.empty()) {
    const auto known = producers_.find(producer);
    sender = known != producers_.end()
                 ? known->second
                 : Producer{kUnnamed + 1 + static_cast<int32_t>(producers_.size()), 0};
    if (sequence == 0) return Error(kBadBatch, "sequence is 0; a producer's batches count from 1");
    if (sequence <= sender.sequence) return sender.sequence;
    if (sequence > sender.sequence + 1) {
      return Error(kSequenceGap, "sequence is {}; the next batch from producer {} must be {}",
                   sequence, Quote(producer), sender.sequence + 1);
    }
  }
  const std::lock_guard lock(mutex_);
  if (trainer_->spaces()->actions.size() == 0) return NoActions();
  RETURN_IF_ERROR(trainer_->Apply(sender.number, batch));
  if (!producer.empty()) producers_[producer] = {sender.number, sequence};
  return sequence;
}

absl::StatusOr<std::vector<std::string>> Session::ImportLog(FileSource source) {
  const std::lock_guard feeding(feed_mutex_);
  std::unique_lock lock(mutex_);
  ASSIGN_OR_RETURN(std::unique_ptr<Trainer> draft, trainer_->Clone());
  lock.unlock();
  const int64_t breaks = draft->lanes().breaks();
  const int64_t clamped = draft->totals().clamped;
  LogTable log(*draft->spaces(), [&](const Batch& batch) { return draft->Apply(kLog, batch); });
  RETURN_IF_ERROR(source([&](std::string_view bytes) { return log.Feed(bytes); }));
  ASSIGN_OR_RETURN(std::vector<std::string> notes, std::move(log).Finish());
  draft->Close(kLog);
  if (const int64_t more = draft->lanes().breaks() - breaks; more > 0) {
    notes.push_back(
        fmt::format("episode breaks, where a state is not the last next state: {}", more));
  }
  if (const int64_t more = draft->totals().clamped - clamped; more > 0) {
    notes.push_back(fmt::format("transitions outside the box, and moved to its edge: {}", more));
  }
  lock.lock();
  trainer_.swap(draft);
  return notes;
}

Learned Session::learned() const {
  const Learner& learner = trainer_->learner();
  if (learner.current() != nullptr || !fitted_.estimate) {
    return {learner.current(), matched_, trainer_->spaces(), learner.controls()};
  }
  return {fitted_.estimate.get(), matched_, fitted_.spaces, learner.controls()};
}

absl::Status Session::Refit(Job& job) {
  std::unique_lock lock(mutex_);
  if (trainer_->spaces()->actions.size() == 0) return NoActions();
  const int64_t wanted = trainer_->totals().transitions;
  if (trainer_->learner().current() != nullptr || fitted_.transitions >= wanted)
    return absl::OkStatus();
  lock.unlock();
  std::unique_lock fitting(fit_mutex_, std::defer_lock);
  while (!fitting.try_lock_for(std::chrono::milliseconds(10))) job.Poll();
  lock.lock();
  if (fitted_.transitions >= wanted) return absl::OkStatus();
  Fitted fitted{nullptr, trainer_->spaces(), trainer_->totals().transitions};
  const Learner::Fit fit = trainer_->learner().BeginFit();
  lock.unlock();
  ASSIGN_OR_RETURN(fitted.estimate, fit(job));
  lock.lock();
  std::swap(fitted_, fitted);
  return absl::OkStatus();
}

void Session::RefitInBackground() {
  if (trainer_->learner().current() != nullptr ||
      fitted_.transitions == trainer_->totals().transitions || fitting_in_background_ ||
      Clock::now() < next_background_fit_) {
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

absl::StatusOr<std::vector<Choice>> Session::Act(const States& states, View<bool> allowed,
                                                 bool greedy) {
  const std::lock_guard lock(mutex_);
  if (trainer_->spaces()->actions.size() == 0) return NoActions();
  if (trainer_->learner().controls()) RefitInBackground();
  Learned last = learned();
  // A fit from before a log added labels is of no use.
  const Spaces& now = *trainer_->spaces();
  if (last.spaces->states.size() != now.states.size() ||
      last.spaces->actions.size() != now.actions.size()) {
    last.estimate = nullptr;
    last.spaces = trainer_->spaces();
  }
  return last.Act(states, allowed, trainer_->totals().transitions, greedy, random_);
}

absl::StatusOr<Answers> Session::Query(const Inquiry& inquiry, Job& job) {
  RETURN_IF_ERROR(Refit(job));
  std::unique_lock lock(mutex_);
  const Learned now = learned();
  const Fitted fitted = fitted_;
  std::string warning = trainer_->Warning();
  StateList starts;
  if (inquiry.estimate) starts.Add(trainer_->lanes().starts());
  if (fitted.estimate) lock.unlock();
  ASSIGN_OR_RETURN(Answers answers, now.Answer(inquiry, starts.view(), job));
  answers.warning = std::move(warning);
  return answers;
}

absl::StatusOr<Policy> Session::SavePolicy(Job& job) {
  RETURN_IF_ERROR(Refit(job));
  const std::lock_guard lock(mutex_);
  Learned now = learned();
  if (fitted_.estimate || dimension() == 0) return now.Greedy(fitted_.estimate);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Trainer> frozen, trainer_->Clone());
  now.estimate = frozen->learner().current();
  return now.Greedy(frozen);
}

absl::StatusOr<Model> Session::SaveModel(Job& job) {
  RETURN_IF_ERROR(Refit(job));
  const std::lock_guard lock(mutex_);
  const Learned now = learned();
  ASSIGN_OR_RETURN(Model model, now.estimate->model());
  const bool table = trainer_->setup().map().traits().table;
  model.spaces =
      table ? now.spaces : std::make_shared<Spaces>(model.spaces->states, now.spaces->actions);
  model.gamma = matched_.gamma;
  model.costs = matched_.minimize;
  model.notes.clear();
  if (model.terminal_states > 0) {
    model.notes.push_back(
        fmt::format("states that were never left, and so are terminal: {}", model.terminal_states));
  }
  return model;
}

}  // namespace markval
