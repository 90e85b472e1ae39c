#ifndef MARKVAL_SERVER_LINK_MESSAGES_H_
#define MARKVAL_SERVER_LINK_MESSAGES_H_

#include <optional>
#include <string>
#include <string_view>

#include "server/core/base/archive.h"
#include "server/core/criteria/solution.h"
#include "server/core/rules/explorer.h"
#include "server/core/rules/formulas.h"

// What a server and the first of its ranks say to each other, over the launcher's standard streams.
// A message is one line of text, since launchers pass on nothing else for sure.
namespace markval::link {

// Some of a model or of a question. Each column goes on from the piece before, over all the states.
struct Piece {
  void Exchange(Archive& archive);
  void Add(const ModelChunk& chunk);
  // About how many numbers it has.
  size_t size() const;

  // As in ModelChunk.
  Array<int32_t> state, action, successors, next_state;
  Array<double> reward, termination, probability, start;
  Array<double> other_rewards;  // For each pair, those after the first.
  Array<Transition> outcomes;   // In place of pairs.

  Array<Policy::Entry> policy;
  Array<double> terminal_values, initial_values;
};

// The fields mean what they do in Question, in solve.proto.
struct Asked {
  enum class Policy : uint8_t { kBest, kUniform, kTable, kFormulas };

  void Exchange(Archive& archive);

  std::optional<double> gamma, horizon, tolerance, time_limit;
  bool average = false;
  bool minimize = false;
  bool stages = false;
  bool summary_only = false;
  std::string reward;
  Parameters mixture, parameters;
  Policy policy = Policy::kBest;
  rules::Formulas formulas;
  Array<int32_t> at;
};

// kLoad and kAsk are followed by their pieces and then by kEnd, which alone is answered.
struct Command {
  enum class Kind : uint8_t { kLoad, kAsk, kPiece, kEnd, kDrop, kCancel };

  void Exchange(Archive& archive);

  Kind kind = Kind::kEnd;
  uint64_t number = 0;           // Of the model.
  std::optional<Model> outline;  // To load. It has no labels of states.
  Asked asked;
  Piece piece;
};

// What a model's shares add up to.
struct Sizes {
  int64_t actions, pairs, transitions, stored_rows, terminal_states, has_start;
};

// The answer to kEnd is some reports, for a question its summary and columns, and then kDone. A
// kReceipt comes each time that the first rank has read kBytesOfAReceipt more.
struct Reply {
  enum class Kind : uint8_t { kReady, kBuilding, kProgress, kSummary, kColumns, kDone, kReceipt };

  void Exchange(Archive& archive);

  Kind kind = Kind::kDone;
  std::string version;  // With kReady, which comes once, at the start.
  rules::Progress building{};
  engine::Progress progress{};
  criteria::Solution solution;  // Its summary, or a part of its values, policy and gains.
  absl::Status status;
  Sizes sizes{};  // Of a model that has been loaded.
};

// The number of a piece's entries, or of an answer's states, that make a message of the usual size.
inline constexpr size_t kNumbersOfAMessage = 1 << 16;
inline constexpr size_t kBytesOfAReceipt = 1 << 21;

std::string LineOf(Snapshot snapshot);
// Other lines are the launcher's own.
bool IsMessage(std::string_view line);
absl::StatusOr<Snapshot> SnapshotOf(std::string_view line);

// The line has its end.
template <typename Message>
std::string LineOf(const Message& message) {
  return LineOf(Archive::Save(message));
}
// The line lacks its end.
template <typename Message>
absl::StatusOr<Message> MessageOf(std::string_view line) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, SnapshotOf(line));
  Message message;
  RETURN_IF_ERROR(Archive::Load(snapshot, message));
  return message;
}

// Cuts what comes from an open file into lines.
class LineReader {
 public:
  explicit LineReader(int file) : file_(file) {}

  int file() const { return file_; }
  // Waits for more bytes, and returns false at the end.
  bool Read();
  // The next whole line, without its end. It lasts until the next call.
  std::optional<std::string_view> Take();
  bool empty() const { return taken_ == text_.size(); }
  size_t bytes_read() const { return bytes_read_; }

 private:
  const int file_;
  std::string text_;
  size_t taken_ = 0;
  size_t searched_ = 0;
  size_t bytes_read_ = 0;
};

}  // namespace markval::link

#endif  // MARKVAL_SERVER_LINK_MESSAGES_H_
