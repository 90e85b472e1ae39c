// The program `markval-rank`. A server starts it through a launcher, once for each rank, and the
// first rank takes the server's commands.

#include <iostream>
#include <map>

#include "absl/hash/hash.h"
#include "server/cluster/question.h"
#include "server/core/base/limits.h"
#include "server/pool/machine.h"

namespace markval::cluster {
namespace {

using Kind = link::Command::Kind;

class Worker {
 public:
  explicit Worker(Channel& channel) : channel_(channel) {}

  // Returns when the server has gone.
  void Serve() {
    channel_.Send({.kind = link::Reply::Kind::kReady, .version = MARKVAL_VERSION});
    while (auto next = channel_.Next()) {
      link::Command& command = next->first;
      if (command.kind == Kind::kDrop) Drop(command.number);
      if (command.kind != Kind::kLoad && command.kind != Kind::kAsk) continue;
      link::Reply done;
      try {
        done.status = command.kind == Kind::kLoad ? Load(command, done.sizes) : Ask(command);
      } catch (const Cancelled&) {
        done.status = Error(kCancelled, "the call was cancelled");
      }
      if (gone_) return;
      channel_.Send(done);
      if (command.kind == Kind::kLoad) ReleaseSpareBulk();
    }
  }

 private:
  // The team is null on a rank that has no part in the model.
  struct Held {
    Model outline;
    std::unique_ptr<Team> team;
    Share share;
  };

  // The latest answer that converged, and a digest of what it answers.
  struct Kept {
    uint64_t number;
    size_t question;
    criteria::Solution solution;
  };

  // Gives `take` each piece of a command, and returns a digest of them.
  size_t ReadPieces(absl::FunctionRef<void(const link::Piece&)> take) {
    size_t digest = 0;
    for (;;) {
      const auto next = channel_.Next();
      gone_ = !next;
      if (gone_) throw Cancelled();
      if (next->first.kind != Kind::kPiece) return digest;
      take(next->first.piece);
      digest = absl::HashOf(digest, next->second);
    }
  }

  void Drop(uint64_t number) {
    if (kept_ && kept_->number == number) kept_.reset();
    held_.erase(number);
    ReleaseSpareBulk();
  }

  absl::Status Load(link::Command& command, link::Sizes& sizes) {
    kept_.reset();
    Held& held = held_[command.number] = {*std::move(command.outline)};
    const Model& outline = held.outline;
    held.team = Team::Of(outline.cluster->states, channel_);
    std::optional<ShareBuilder> builder;
    if (held.team && outline.cluster->upload != 0) builder.emplace(outline, *held.team);
    ReadPieces([&](const link::Piece& piece) {
      if (builder) builder->Add(piece);
    });
    if (!held.team) return absl::OkStatus();
    ASSIGN_OR_RETURN(held.share,
                     builder ? std::move(*builder).Finish(job_)
                             : BuildShare(outline, outline.definition.parameters, *held.team,
                                          building_, WatcherOf(*held.team, channel_)));
    sizes = held.share.sizes;
    return absl::OkStatus();
  }

  absl::Status Ask(link::Command& command) {
    const Held& held = held_.at(command.number);
    std::optional<Question> question;
    if (held.team) question.emplace(command.asked, *held.team);
    const size_t pieces = ReadPieces([&](const link::Piece& piece) {
      if (question) question->Add(piece);
    });
    if (!question) return absl::OkStatus();
    link::Asked& rest = command.asked;
    const bool chooses = !std::exchange(rest.at, {}).empty();
    rest.time_limit.reset();
    rest.summary_only = false;
    const size_t digest = absl::HashOf(pieces, link::LineOf(rest));
    const bool known =
        chooses && kept_ && kept_->number == command.number && kept_->question == digest;
    if (!known) {
      kept_.reset();
      auto solution = question->Answer(held.outline, held.share, channel_, building_, job_);
      RETURN_IF_ERROR(solution.status());
      kept_ = std::make_unique<Kept>(command.number, digest, *std::move(solution));
    }
    question->Send(kept_->solution, channel_);
    if (kept_->solution.stop_reason != engine::StopReason::kConverged) kept_.reset();
    return absl::OkStatus();
  }

  Channel& channel_;
  Pool pool_{1};
  Job job_{pool_};
  // The ranks do not hear from each other while they build, so all that can stop them is to end.
  Job building_{pool_,
                [this] { return channel_.Interrupted() && MPI_Abort(MPI_COMM_WORLD, 1) != 0; }};
  std::map<uint64_t, Held> held_;
  std::unique_ptr<Kept> kept_;
  bool gone_ = false;
};

// The ranks of a machine share its memory.
void LimitMemory() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  const double share = std::min(MachineMemory() / Size(machine) / UsableMemory(), 1.0);
  limits().memory = static_cast<int64_t>(share * static_cast<double>(limits().memory));
  MPI_Comm_free(&machine);
}

}  // namespace
}  // namespace markval::cluster

int main(int argc, char** /*argv*/) {
  using namespace markval::cluster;  // NOLINT(google-build-using-namespace)
  if (argc > 1) {
    std::cout << "markval-rank " MARKVAL_VERSION
                 "\nIt takes no options. `markval serve --cluster LAUNCHER` runs it.\n";
    return 0;
  }
  try {
    Channel channel;
    Check(PetscInitializeNoArguments());
    Check(PetscPopSignalHandler());  // The launcher ends ranks by signals, which need no report.
    LimitMemory();
    Worker(channel).Serve();
    return PetscFinalize();
  } catch (const std::bad_alloc&) {
    std::cerr << "a rank has run out of memory\n";
  } catch (const std::exception& failure) {
    std::cerr << "a rank has failed: " << failure.what() << '\n';
  }
  return 1;
}
