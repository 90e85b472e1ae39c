#include "server/host/session.h"

#include <utility>

#include "server/core/base/counters.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/learn/greedy_rule.h"
#include "server/store/bytes.h"
#include "server/store/record.h"

namespace markval {
namespace {

// The producer of logs.
constexpr int32_t kLog = 0;

// A session that chooses its features fits all its rows again, so it does that in the background
// only once they have grown by a factor. All its fits then cost a few times the last.
constexpr double kGrowthBetweenFits = 1.4;
constexpr int64_t kRowsOfFirstFit = 2000;

absl::Status NoActions() {
  return Error(kNoAnswer, "the session has no actions until it is given a log");
}

}  // namespace

absl::StatusOr<std::shared_ptr<Session>> Session::Create(SessionOptions options, Pool& pool) {
  ASSIGN_OR_RETURN(auto trainer, learn::Trainer::Create(options.trainer, pool));
  return std::shared_ptr<Session>(new Session(std::move(options), std::move(trainer), pool));
}

Session::Session(SessionOptions options, std::unique_ptr<learn::Trainer> trainer, Pool& pool)
    : options_(std::move(options)),
      matched_(static_cast<const learn::LearnerOptions&>(trainer->setup())),
      dimension_(trainer->spaces()->box.dimension()),
      pool_(pool),
      trainer_(std::move(trainer)),
      random_(options_.seed) {}

Session::Info Session::info() const {
  const std::lock_guard lock(mutex_);
  const Spaces& spaces = *trainer_->spaces();
  return {spaces.states.size(),
          spaces.actions.size(),
          trainer_->totals(),
          trainer_->lanes().breaks(),
          trainer_->learner().guarantee(),
          trainer_->Warning(),
          {Labels(), Labels(), spaces.box, spaces.columns}};
}

std::vector<learn::Trainer::Period> Session::history() const {
  const std::lock_guard lock(mutex_);
  return trainer_->history();
}

std::shared_ptr<Session::Fence> Session::Join(const std::string& producer) {
  const std::lock_guard lock(mutex_);
  std::erase_if(fences_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Fence> fence = fences_[producer].lock();
  if (!fence || *fence || producer.empty()) fences_[producer] = fence = std::make_shared<Fence>();
  return fence;
}

absl::StatusOr<Session::Receipt> Session::Feed(const std::string& producer, uint64_t sequence,
                                               const learn::Batch& batch,
                                               const Journal::Cancel& cancelled,
                                               const Fence* fence) {
  std::string record;
  if (journal_ != nullptr) {
    RETURN_IF_ERROR(journal_->Admit(cancelled));
    record = Encode({producer, sequence, batch});
  }
  double bytes = 64.0 * static_cast<double>(batch.size());
  if (matched_.features.pomdp && !batch.lane.empty()) {  // Each lane's belief is held twice.
    const auto [least, most] = std::ranges::minmax(batch.lane);
    bytes += 24.0 * static_cast<double>(dimension()) *
             std::min(static_cast<double>(batch.size()), 1.0 + most - least);
  }
  const MemoryClaim claim;  // A stream's own would last as long as the stream.
  RETURN_IF_ERROR(ReserveMemory("the batch", bytes));
  std::unique_lock feeding(feed_mutex_, std::try_to_lock);
  while (!feeding && !feeding.try_lock_for(std::chrono::milliseconds(50))) {
    if (cancelled && cancelled()) return Error(kCancelled, "the call was cancelled");
  }
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(CheckWhole());
  if (fence != nullptr && *fence)
    return Error(kCancelled, "a batch on another stream of this producer was refused");
  if (!producer.empty()) {
    const auto known = producers_.find(producer);
    const Receipt last = known == producers_.end() ? Receipt() : known->second.last;
    if (sequence == 0) return Error(kBadBatch, "sequence is 0; a producer's batches count from 1");
    if (sequence <= last.sequence) return last;
    if (sequence > last.sequence + 1) {
      return Error(kSequenceGap, "sequence is {}; the next batch from producer {} must be {}",
                   sequence, Quote(producer), last.sequence + 1);
    }
    if (known == producers_.end()) {
      RETURN_IF_ERROR(CheckLimit("producers", std::ssize(producers_) + 1, limits().producers));
    } else if (std::exchange(known->second.cut, false)) {
      return AtRow(0, Error(kOverLimit,
                            "this producer's episodes were cut while it was silent, since others "
                            "reached the session's limit `lanes`; start them afresh"));
    }
  }
  torn_ = true;
  const absl::Status applied = Apply(producer, sequence, record.size(), [&](int32_t number) {
    return trainer_->Apply(number, batch, [&] { return CutSilentProducer(number, batch); });
  });
  const uint64_t ticket = journal_ == nullptr || !applied.ok()
                              ? 0
                              : journal_->Append({id_, position_, std::move(record)});
  torn_ = false;
  RETURN_IF_ERROR(applied);
  counters().transitions += static_cast<int64_t>(batch.size());
  if (!producer.empty()) producers_[producer].last.ticket = ticket;
  return Receipt{sequence, ticket};
}

absl::Status Session::CheckWhole() const {
  if (!torn_) return absl::OkStatus();
  return Error(kDamaged,
               "memory ran out in the middle of a batch; restart the server, and the session will "
               "be recovered from its stored batches");
}

int32_t Session::NumberOf(const std::string& producer) const {
  if (producer.empty()) return kUnnamed;
  const auto known = producers_.find(producer);
  return known != producers_.end() ? known->second.number
                                   : kUnnamed + 1 + static_cast<int32_t>(producers_.size());
}

absl::Status Session::Apply(const std::string& producer, uint64_t sequence, size_t bytes,
                            absl::FunctionRef<absl::Status(int32_t number)> learn) {
  if (trainer_->spaces()->actions.size() == 0) return NoActions();
  const int32_t number = NumberOf(producer);
  const Clock::time_point start = Clock::now();
  RETURN_IF_ERROR(learn(number));
  backlog_ += std::chrono::duration<double>(Clock::now() - start).count() +
              static_cast<double>(bytes + 1000) / kStoredBytesASecond;
  ++position_;
  if (!producer.empty()) producers_[producer] = {number, {sequence}, position_};
  return absl::OkStatus();
}

bool Session::CutSilentProducer(int32_t sender, const learn::Batch& batch) {
  const learn::Lanes& lanes = trainer_->lanes();
  const std::map<int32_t, size_t> open = lanes.OpenByProducer();
  std::pair<const std::string, Producer>* silent = nullptr;
  size_t others = 0;  // The episodes that could be cut.
  for (auto& entry : producers_) {
    const Producer& producer = entry.second;
    if (producer.number == sender || !open.contains(producer.number)) continue;
    others += open.at(producer.number);
    if (silent == nullptr || producer.heard < silent->second.heard) silent = &entry;
  }
  if (lanes.FirstPast(trainer_->most_lanes() + others, sender, batch)) return false;
  Cut(silent->second);
  if (journal_ != nullptr) journal_->Append({id_, position_, Encode({silent->first})});
  return true;
}

void Session::Cut(Producer& producer) {
  trainer_->Close(producer.number);
  producer.cut = true;
  ++position_;
}

absl::Status Session::Await(const Receipt& receipt, const Journal::Cancel& cancelled) const {
  return Safe(receipt) ? absl::OkStatus() : journal_->Await(receipt.ticket, cancelled);
}

absl::StatusOr<std::vector<std::string>> Session::ImportLog(FileSource source, LogOptions options) {
  const std::lock_guard feeding(feed_mutex_);
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(CheckWhole());
  Snapshot before = Archive::Save(*trainer_);
  lock.unlock();
  ASSIGN_OR_RETURN(std::unique_ptr<learn::Trainer> draft,
                   trainer_->Restored(std::exchange(before, {})));
  const int64_t breaks = draft->lanes().breaks();
  const int64_t clamped = draft->totals().clamped;
  const Model* pomdp = matched_.features.pomdp.get();
  options.reading.pool = &pool_;
  options.observations = pomdp != nullptr ? &pomdp->sensor->observations : nullptr;
  options.costs = matched_.minimize;
  options.may_take_columns = draft->MayTakeColumns();
  LogTable log(*draft->spaces(), options,
               [&](const learn::Batch& batch) { return draft->Apply(kLog, batch); });
  RETURN_IF_ERROR(source(log));
  ASSIGN_OR_RETURN(std::vector<std::string> notes, std::move(log).Finish());
  draft->Close(kLog);
  if (const int64_t more = draft->lanes().breaks() - breaks; more > 0) {
    notes.push_back(
        fmt::format("episode breaks, where a state is not the last next state: {}", more));
  }
  if (const int64_t more = draft->totals().clamped - clamped; more > 0) {
    notes.push_back(fmt::format("transitions outside the box, and moved to its edge: {}", more));
  }
  if (journal_ != nullptr)
    RETURN_IF_ERROR(journal_->store().SetState(id_, Pack(StateOf(*draft)), position_ + 1));
  lock.lock();
  ++position_;
  backlog_ = 0;
  counters().transitions += draft->totals().transitions - trainer_->totals().transitions;
  trainer_.swap(draft);
  dimension_ = trainer_->spaces()->box.dimension();
  return notes;
}

Session::Receipt Session::Applied(const std::string& producer) {
  const std::lock_guard lock(mutex_);
  const auto known = producers_.find(producer);
  return known == producers_.end() ? Receipt() : known->second.last;
}

absl::StatusOr<StateList> Session::Beliefs(const std::string& producer, View<int32_t> lanes) {
  const std::lock_guard lock(mutex_);
  const learn::Tracker* tracker = trainer_->tracker();
  if (tracker == nullptr)
    return Error(kBadBatch, "only a session with a POMDP as its model has beliefs in its lanes");
  const MemoryClaim claim;
  RETURN_IF_ERROR(
      ReserveMemory("the beliefs", 64.0 * static_cast<double>(lanes.size() * dimension())));
  const int32_t number = NumberOf(producer);
  StateList points{{}, Array<double>(lanes.size() * dimension()), dimension()};
  for (size_t i = 0; i < lanes.size(); ++i) {
    if (lanes[i] < 0) return Error(kBadBatch, "lane is {}; it must not be negative", lanes[i]);
    tracker->belief(number, lanes[i]).Spread({&points.numbers[i * dimension()], dimension()});
  }
  return points;
}

learn::Learned Session::learned(const Fitted& fitted) const {
  const learn::Learner& learner = trainer_->learner();
  if (learner.current() != nullptr || !fitted.estimate) {
    return {learner.current(), matched_, trainer_->spaces(), learner.controls()};
  }
  return {fitted.estimate.get(), matched_, fitted.spaces, learner.controls()};
}

absl::Status Session::Refit(Job& job, bool judged, double share) {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(CheckWhole());
  if (trainer_->spaces()->actions.size() == 0) return NoActions();
  const auto wanted =
      static_cast<int64_t>(share * static_cast<double>(trainer_->totals().transitions));
  const auto done = [&] { return (judged ? judged_ : fitted_).transitions >= wanted; };
  if (trainer_->learner().current() != nullptr || done()) return absl::OkStatus();
  lock.unlock();
  std::unique_lock fitting(fit_mutex_, std::defer_lock);
  while (!fitting.try_lock_for(std::chrono::milliseconds(10))) job.Poll();
  lock.lock();
  if (done()) return absl::OkStatus();
  Fitted fitted = fitted_;
  learn::Learner::Fit fit;
  if (fitted.transitions < wanted) {
    fitted = {nullptr, trainer_->spaces(), trainer_->totals().transitions};
    tried_rows_ = fitted.transitions;
    fit = trainer_->learner().BeginFit();
  }
  lock.unlock();
  const auto work = [&]() -> absl::Status {
    if (fit) {
      ASSIGN_OR_RETURN(fitted.estimate, fit(job));
    }
    if (!judged) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto better, fitted.estimate->Judged(job));
    if (better) fitted.estimate = better;
    return absl::OkStatus();
  };
  absl::Status status;
  job.RunInTurn([&] { status = work(); });
  RETURN_IF_ERROR(status);
  lock.lock();
  if (judged) judged_ = fitted;
  std::swap(fitted_, fitted);
  return absl::OkStatus();
}

absl::Status Session::KeepUp(const std::function<bool()>& cancelled) {
  std::unique_lock lock(mutex_);
  const int64_t rows = trainer_->totals().transitions;
  if (!trainer_->setup().adaptive || !trainer_->learner().controls() ||
      rows < 2 * kRowsOfFirstFit || rows <= 2 * fitted_.transitions)
    return absl::OkStatus();
  lock.unlock();
  const MemoryClaim claim;
  Job job(pool_, cancelled);
  return Refit(job, /*judged=*/false, /*share=*/0.5);
}

void Session::RefitInBackground() {
  const int64_t rows = trainer_->totals().transitions;
  const bool due =
      !trainer_->setup().adaptive
          ? Clock::now() >= next_background_fit_
          : rows >= kRowsOfFirstFit &&
                static_cast<double>(rows) >= kGrowthBetweenFits * static_cast<double>(tried_rows_);
  if (trainer_->learner().current() != nullptr || fitted_.transitions == rows ||
      fitting_in_background_ || !due)
    return;
  fitting_in_background_ = true;
  tried_rows_ = rows;
  pool_.Submit([weak = weak_from_this()] {
    const std::shared_ptr<Session> session = weak.lock();
    if (!session) return;
    const Clock::time_point start = Clock::now();
    const MemoryClaim claim;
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
  learn::Learned last = learned(fitted_);
  // A fit from before a log added labels is of no use.
  const Spaces& now = *trainer_->spaces();
  if (last.spaces->states.size() != now.states.size() ||
      last.spaces->actions.size() != now.actions.size()) {
    last.estimate = nullptr;
    last.spaces = trainer_->spaces();
  }
  const int64_t rows = trainer_->totals().transitions;
  if (greedy || !last.controls || !trainer_->setup().adaptive || matched_.method != "model" ||
      matched_.epsilon || matched_.temperature)
    return last.Act(states, allowed, rows, greedy, random_);
  learn::LearnerOptions steady = matched_;
  steady.epsilon = 0;
  ASSIGN_OR_RETURN(std::vector<Choice> choices,
                   (learn::Learned{last.estimate, steady, last.spaces, true}.Act(
                       states, allowed, rows, false, random_)));
  held_.Explore(choices, now.actions.size(), allowed,
                1 + matched_.exploration_decay * static_cast<double>(rows), random_);
  return choices;
}

absl::StatusOr<learn::Answers> Session::Query(const learn::Inquiry& inquiry, Job& job) {
  RETURN_IF_ERROR(Refit(job, /*judged=*/true));
  std::unique_lock lock(mutex_);
  const Fitted fitted = judged_;
  const learn::Learned now = learned(fitted);
  const learn::Evidence::Copy evidence =
      inquiry.estimate ? trainer_->TakeEvidence() : learn::Evidence::Copy();
  std::string warning = trainer_->Warning();
  learn::Starts starts;
  if (const Model* pomdp = matched_.features.pomdp.get()) {
    starts.states.Add({{}, pomdp->start, dimension()});
  } else if (inquiry.estimate) {
    starts = trainer_->lanes().starts();
  }
  if (fitted.estimate) lock.unlock();
  ASSIGN_OR_RETURN(learn::Answers answers, now.Answer(inquiry, starts, evidence, job));
  answers.warning = std::move(warning);
  return answers;
}

absl::StatusOr<Policy> Session::SavePolicy(Job& job) {
  const bool adaptive = matched_.features.empty() && !matched_.features.pomdp && dimension() > 0;
  if (dimension() == 0 || adaptive) RETURN_IF_ERROR(Refit(job));
  std::unique_lock lock(mutex_);
  if (!trainer_->learner().controls())
    return Error(kNoAnswer, "the session learns a policy's value, and no policy");
  if (trainer_->spaces()->actions.size() == 0) return NoActions();
  if (adaptive) return Policy{.spaces = fitted_.spaces, .rule = fitted_.estimate->rule()};
  if (dimension() == 0) return learned(fitted_).Greedy();
  ASSIGN_OR_RETURN(auto frozen, trainer_->Restored(Archive::Save(*trainer_)));
  lock.unlock();
  return learn::MakeGreedyRule(std::move(frozen), job);
}

absl::StatusOr<Model> Session::SaveModel(Job& job) {
  RETURN_IF_ERROR(Refit(job));
  const std::lock_guard lock(mutex_);
  const learn::Learned now = learned(fitted_);
  ASSIGN_OR_RETURN(Model model, now.estimate->model(job));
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
