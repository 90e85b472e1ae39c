// How a session is stored and recovered.

#include "server/host/session.h"
#include "server/store/bytes.h"
#include "server/store/record.h"

namespace markval {
namespace {

struct StoredState {
  void Exchange(Archive& archive) {
    archive("trainer", trainer);
    archive("producers", producers);
    archive("sequences", sequences);
    archive.Added("cut", cut);
  }

  Snapshot trainer;
  std::string producers;  // Their names as pieces, in order of number.
  std::vector<uint64_t> sequences;
  std::vector<int32_t> cut;  // The numbers of those that have yet to hear of a cut, in order.
};

}  // namespace

void SessionOptions::Exchange(Archive& archive) {
  archive("trainer", trainer);
  archive("seed", seed);
  archive("request", request);
}

Snapshot Session::StateOf(const learn::Trainer& trainer) const {
  StoredState state{Archive::Save(trainer), "", std::vector<uint64_t>(producers_.size())};
  std::vector<std::string_view> names(producers_.size());
  for (const auto& [name, producer] : producers_) {
    names[producer.number - kUnnamed - 1] = name;
    state.sequences[producer.number - kUnnamed - 1] = producer.last.sequence;
    if (producer.cut) state.cut.push_back(producer.number);
  }
  std::ranges::sort(state.cut);
  for (const std::string_view name : names) AppendPiece(name, state.producers);
  return Archive::Save(state);
}

Snapshot Session::State() const {
  const std::lock_guard lock(mutex_);
  return StateOf(*trainer_);
}

absl::Status Session::LoadState(const Snapshot& state, int64_t position) {
  StoredState stored;
  RETURN_IF_ERROR(Archive::Load(state, stored));
  ASSIGN_OR_RETURN(trainer_, trainer_->Restored(stored.trainer));
  std::string_view names = stored.producers;
  for (int32_t number = kUnnamed; const uint64_t sequence : stored.sequences) {
    ASSIGN_OR_RETURN(const std::string_view name, TakePiece(names));
    const bool cut = std::ranges::binary_search(stored.cut, ++number);
    if (!producers_.emplace(name, Producer{number, {sequence}, 0, cut}).second)
      return Error(kDamaged, "a producer is there twice");
  }
  position_ = position;
  dimension_ = trainer_->spaces()->box.dimension();
  return absl::OkStatus();
}

absl::Status Session::Replay(std::string_view record) {
  ASSIGN_OR_RETURN(const BatchRecord stored, DecodeRecord(record, dimension()));
  const std::string producer(stored.producer);
  const auto known = producers_.find(producer);
  if (known != producers_.end() && stored.sequence == 0) {
    Cut(known->second);
    return absl::OkStatus();
  }
  if (!producer.empty() && stored.sequence != Applied(producer).sequence + 1)
    return Error(kDamaged, "a batch is out of place");
  return Apply(producer, stored.sequence, record.size(),
               [&](int32_t number) { return trainer_->Replay(number, stored.batch); });
}

void Session::Attach(Journal& journal, int64_t id) {
  journal_ = &journal;
  id_ = id;
  // So that a restart does not repeat the same exploration.
  random_.seed(options_.seed + trainer_->totals().transitions);
}

absl::Status Session::Checkpoint(double seconds) {
  std::unique_lock lock(mutex_);
  // A large state is stored less often, so that the disk is not spent on that alone.
  if (journal_ == nullptr || backlog_ <= (seconds == 0 ? 0 : std::max(seconds, state_seconds_)))
    return absl::OkStatus();
  RETURN_IF_ERROR(CheckWhole());
  Snapshot state = StateOf(*trainer_);
  const int64_t position = position_;
  const double covered = backlog_;
  lock.unlock();
  const std::string bytes = Pack(std::move(state));
  RETURN_IF_ERROR(journal_->store().SetState(id_, bytes, position));
  lock.lock();
  backlog_ = std::max(backlog_ - covered, 0.0);
  state_seconds_ = static_cast<double>(bytes.size()) / kStoredBytesASecond;
  return absl::OkStatus();
}

}  // namespace markval
