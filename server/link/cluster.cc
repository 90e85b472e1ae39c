#include "server/link/cluster.h"

#include <sys/stat.h>

#include <random>
#include <set>

#include "absl/cleanup/cleanup.h"

namespace markval::link {
namespace {

namespace fs = std::filesystem;
using Kind = Command::Kind;

// Ranks that take longer to heed a cancellation are ended.
constexpr std::chrono::seconds kTimeToCancel(2);

bool Cancelled(const Cluster::Caller& caller) { return caller.cancelled && caller.cancelled(); }

void Remove(const fs::path& path) {
  std::error_code ignored;
  fs::remove(path, ignored);
}

template <typename T>
View<T> Part(View<T> all, size_t first) {
  return first < all.size() ? all.subspan(first, std::min(kNumbersOfAMessage, all.size() - first))
                            : View<T>();
}

absl::Status TakeNothing(criteria::Solution& /*part*/) { return absl::OkStatus(); }

}  // namespace

Cluster::Upload::~Upload() { Remove(kept_); }

absl::Status Cluster::Upload::Add(const ModelChunk& chunk, View<double> others) {
  ModelChunk pairs = chunk;
  pairs.start = {};
  piece_.Add(pairs);
  Append(piece_.other_rewards, others);
  for (size_t at = 0; at < chunk.start.size(); at += kNumbersOfAMessage) {
    Append(piece_.start, Part(chunk.start, at));
    RETURN_IF_ERROR(Flush(kNumbersOfAMessage));
  }
  return Flush(kNumbersOfAMessage);
}

absl::Status Cluster::Upload::Add(View<Transition> outcomes) {
  Append(piece_.outcomes, outcomes);
  return Flush(kNumbersOfAMessage);
}

absl::Status Cluster::Upload::Flush(size_t least) {
  if (piece_.size() < least) return absl::OkStatus();
  return file_->Append(LineOf(Command{.kind = Kind::kPiece, .piece = std::exchange(piece_, {})}));
}

Cluster::Cluster(std::string launcher, const std::string& folder)
    : launcher_(std::move(launcher)),
      folder_(folder.empty() ? fs::path() : fs::absolute(folder) / "uploads") {}

absl::Status Cluster::CheckHasLauncher() const {
  if (!launcher_.empty()) return absl::OkStatus();
  return Error(kNoAnswer,
               "the server has no cluster; its owner can start it with --cluster LAUNCHER");
}

fs::path Cluster::PathOf(uint64_t upload) const {
  return folder_.empty() || upload == 0 ? fs::path() : folder_ / fmt::format("{:016x}", upload);
}

absl::StatusOr<std::unique_ptr<DiskFile>> Cluster::NewFile() const {
  std::error_code ignored;  // Creating the file then fails.
  return DiskFile::Create(folder_.empty() ? fs::temp_directory_path(ignored)
                                          : folder_.parent_path());
}

absl::StatusOr<std::unique_ptr<Cluster::Upload>> Cluster::NewUpload(bool named) const {
  std::random_device device;
  const uint64_t number = std::uniform_int_distribution<uint64_t>(1)(device);
  const fs::path kept = named ? PathOf(number) : fs::path();
  if (!kept.empty()) mkdir(folder_.c_str(), 0700);
  ASSIGN_OR_RETURN(auto file, kept.empty() ? NewFile() : DiskFile::Open(kept, /*is_new=*/true));
  return std::make_unique<Upload>(number, std::move(file), kept);
}

absl::StatusOr<std::unique_lock<std::timed_mutex>> Cluster::TakeTurn(const Caller& caller,
                                                                     Clock::time_point due) {
  constexpr std::chrono::milliseconds kPatience(10);
  RETURN_IF_ERROR(CheckHasLauncher());
  std::unique_lock turn(turn_, std::defer_lock);
  while (!turn.try_lock_for(kPatience)) {
    if (Cancelled(caller)) return Error(kCancelled, "the call was cancelled");
    if (Clock::now() > due)
      return Error(kNoAnswer,
                   "the time limit passed while the cluster was busy with another question");
  }
  if (caller.on_turn) caller.on_turn(true);
  RETURN_IF_ERROR(Start(caller));
  return turn;
}

absl::Status Cluster::Start(const Caller& caller) {
  if (launch_ && launch_->Check()) return absl::OkStatus();
  Stop();
  ASSIGN_OR_RETURN(launch_, Launch::Start(launcher_, [&] { return Cancelled(caller); }));
  return absl::OkStatus();
}

void Cluster::Stop() {
  launch_.reset();
  for (auto& [model, entry] : entries_) entry.number = 0;
}

absl::Status Cluster::Send(std::string_view lines, const Caller& caller) {
  const auto cancelled = [&] { return Cancelled(caller); };
  absl::Status status = launch_->AwaitRoom(cancelled);
  if (status.ok()) status = launch_->Send(lines, cancelled);
  if (!status.ok()) Stop();
  return status;
}

absl::StatusOr<Sizes> Cluster::Finish(const Caller& caller,
                                      absl::FunctionRef<absl::Status(criteria::Solution&)> take) {
  RETURN_IF_ERROR(Send(LineOf(Command{Kind::kEnd}), caller));
  absl::Status unwanted;  // Why the rest is to be passed over.
  std::optional<Clock::time_point> end;
  const auto give_up = [&] {
    if (unwanted.ok() && Cancelled(caller)) unwanted = Error(kCancelled, "the call was cancelled");
    if (unwanted.ok() || end) return end && Clock::now() > *end;
    end = Clock::now() + kTimeToCancel;
    return !launch_->Send(LineOf(Command{Kind::kCancel}), [] { return true; }).ok();
  };
  // Whatever else happens, the ranks must not be left in the middle of an answer.
  absl::Cleanup stop = [&] { Stop(); };
  for (;;) {
    ASSIGN_OR_RETURN(Reply reply, launch_->Receive(give_up));
    if (reply.kind == Reply::Kind::kDone) {
      std::move(stop).Cancel();
      RETURN_IF_ERROR(reply.status.ok() || !unwanted.ok() ? unwanted : reply.status);
      return reply.sizes;
    }
    if (!unwanted.ok()) continue;
    if (reply.kind == Reply::Kind::kBuilding && caller.building) caller.building(reply.building);
    if (reply.kind == Reply::Kind::kProgress && caller.progress) caller.progress(reply.progress);
    if (reply.kind == Reply::Kind::kSummary || reply.kind == Reply::Kind::kColumns)
      unwanted = take(reply.solution);
  }
}

absl::StatusOr<Sizes> Cluster::Load(const Model& model, Entry& entry, const Caller& caller) {
  constexpr size_t kBytesOfAWrite = 1 << 22;
  entry.upload = model.cluster->upload;
  if (entry.upload != 0 && !entry.file) {
    entry.file = DiskFile::Open(PathOf(entry.upload), /*is_new=*/false).value_or(nullptr);
    if (!entry.file)
      return Error(kDamaged,
                   "the server's copy of the model's upload is missing; delete the model, and "
                   "upload it again");
  }
  std::string_view pieces;
  if (entry.file) {
    ASSIGN_OR_RETURN(pieces, entry.file->Map());
  }
  Command load{Kind::kLoad, ++last_number_, model};
  load.outline->spaces = std::make_shared<const Spaces>(Labels(), model.spaces->actions);
  RETURN_IF_ERROR(Send(LineOf(load), caller));
  for (size_t at = 0; at < pieces.size(); at += kBytesOfAWrite) {
    RETURN_IF_ERROR(Send(pieces.substr(at, kBytesOfAWrite), caller));
    entry.file->Release();
  }
  const absl::StatusOr<Sizes> sizes = Finish(caller, TakeNothing);
  if (sizes.ok()) entry.number = load.number;
  // A call can be cancelled just as the ranks finish.
  if (!sizes.ok() && launch_) Send(LineOf(Command{Kind::kDrop, load.number}), {}).IgnoreError();
  return sizes;
}

absl::StatusOr<std::shared_ptr<const Model>> Cluster::Add(Model outline,
                                                          std::unique_ptr<Upload> upload,
                                                          const Caller& caller) {
  const auto model = std::make_shared<Model>(std::move(outline));
  OnCluster& facts = *model->cluster;
  Entry entry;
  if (upload) {
    RETURN_IF_ERROR(upload->Flush(1));
    if (!upload->kept_.empty()) RETURN_IF_ERROR(upload->file_->Sync());
    facts.upload = upload->number_;
    entry.file = std::move(upload->file_);
  }
  ASSIGN_OR_RETURN(const auto turn, TakeTurn(caller, Clock::time_point::max()));
  ASSIGN_OR_RETURN(const Sizes sizes, Load(*model, entry, caller));
  if (upload) upload->kept_.clear();
  facts.pairs = sizes.pairs;
  facts.transitions = sizes.transitions;
  facts.stored_rows = sizes.stored_rows;
  facts.has_start = sizes.has_start != 0;
  model->terminal_states = static_cast<int32_t>(sizes.terminal_states);
  if (model->spaces->actions.size() == 0)
    model->spaces = std::make_shared<const Spaces>(model->spaces->states,
                                                   Labels(static_cast<int32_t>(sizes.actions)));
  entries_[model] = std::move(entry);
  return model;
}

absl::Status Cluster::Ask(const std::shared_ptr<const Model>& model, Asked asked,
                          const Inputs& inputs, const Caller& caller,
                          absl::FunctionRef<absl::Status(criteria::Solution&)> take) {
  constexpr double kAYear = 3e7;  // A longer limit is as good as none, and could overflow.
  const Clock::time_point due =
      Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(
                         std::fmin(asked.time_limit.value_or(kAYear), kAYear)));
  ASSIGN_OR_RETURN(const auto turn, TakeTurn(caller, due));
  Entry& entry = entries_[model];
  if (entry.number == 0) RETURN_IF_ERROR(Load(*model, entry, caller).status());
  if (asked.time_limit)
    asked.time_limit = std::chrono::duration<double>(due - Clock::now()).count();
  RETURN_IF_ERROR(
      Send(LineOf(Command{.kind = Kind::kAsk, .number = entry.number, .asked = std::move(asked)}),
           caller));
  const size_t longest =
      std::max({inputs.policy.size(), inputs.terminal_values.size(), inputs.initial_values.size()});
  for (size_t at = 0; at < longest; at += kNumbersOfAMessage) {
    Command command{Kind::kPiece};
    Append(command.piece.policy, Part(inputs.policy, at));
    Append(command.piece.terminal_values, Part(inputs.terminal_values, at));
    Append(command.piece.initial_values, Part(inputs.initial_values, at));
    RETURN_IF_ERROR(Send(LineOf(command), caller));
  }
  return Finish(caller, take).status();
}

void Cluster::Recover(const std::vector<std::shared_ptr<const Model>>& models, bool all) {
  const std::scoped_lock turn(turn_);
  std::set<fs::path> wanted;
  for (const std::shared_ptr<const Model>& model : models) {
    if (model->cluster) wanted.insert(PathOf(entries_[model].upload = model->cluster->upload));
  }
  std::error_code none;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, none)) {
    if (all && !wanted.contains(file.path())) Remove(file.path());
  }
}

void Cluster::Tend() {
  const std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn) return;
  if (launch_ && !launch_->Check()) Stop();
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto own = next++;
    if (!own->first.expired()) continue;
    const Entry entry = std::move(entries_.extract(own).mapped());
    Remove(PathOf(entry.upload));
    if (entry.number != 0)
      Send(LineOf(Command{Kind::kDrop, entry.number}), {[] { return true; }}).IgnoreError();
  }
}

}  // namespace markval::link
