#include "server/link/messages.h"

#include <unistd.h>

#include <array>

#include "absl/strings/escaping.h"
#include "server/core/model/exchange.h"
#include "server/store/bytes.h"

namespace markval::link {
namespace {

constexpr std::string_view kMark = "@markval ";

}  // namespace

void Piece::Exchange(Archive& archive) {
  archive("state", state);
  archive("action", action);
  archive("successors", successors);
  archive("next_state", next_state);
  archive("reward", reward);
  archive("termination", termination);
  archive("probability", probability);
  archive("start", start);
  archive("other_rewards", other_rewards);
  archive("outcomes", outcomes);
  archive("policy", policy);
  archive("terminal_values", terminal_values);
  archive("initial_values", initial_values);
}

void Piece::Add(const ModelChunk& chunk) {
  if (!chunk.termination.empty()) termination.resize(state.size(), 0);
  Append(termination, chunk.termination);
  Append(state, chunk.state);
  if (!termination.empty() && chunk.termination.empty()) termination.resize(state.size(), 0);
  Append(action, chunk.action);
  Append(successors, chunk.successors);
  Append(next_state, chunk.next_state);
  Append(reward, chunk.reward);
  Append(probability, chunk.probability);
  Append(start, chunk.start);
}

size_t Piece::size() const {
  return state.size() + next_state.size() + start.size() + other_rewards.size() + outcomes.size();
}

void Asked::Exchange(Archive& archive) {
  archive("gamma", gamma);
  archive("horizon", horizon);
  archive("tolerance", tolerance);
  archive("time_limit", time_limit);
  archive("average", average);
  archive("minimize", minimize);
  archive("stages", stages);
  archive("summary_only", summary_only);
  archive("reward", reward);
  archive("mixture", mixture);
  archive("parameters", parameters);
  archive("policy", policy);
  archive("formulas", formulas);
  archive("at", at);
}

void Command::Exchange(Archive& archive) {
  archive("kind", kind);
  archive("number", number);
  archive("outline", outline);
  if (kind == Kind::kAsk) archive("asked", asked);
  if (kind == Kind::kPiece) archive("piece", piece);
}

void Reply::Exchange(Archive& archive) {
  archive("kind", kind);
  archive("version", version);
  if (kind == Kind::kReady) return;  // So that any two versions can tell that they differ.
  archive("building", building);
  archive("progress", progress);
  archive("values", solution.values);
  archive("policy", solution.policy);
  archive("gains", solution.gains);
  archive("stop_reason", solution.stop_reason);
  archive("error_bound", solution.error_bound);
  archive("tolerance", solution.tolerance);
  archive("start_value", solution.start_value);
  archive("start_error_bound", solution.start_error_bound);
  archive("gain", solution.gain);
  archive("phases", solution.phases);
  archive("iterations", solution.iterations);
  archive("seconds", solution.seconds);
  archive("notes", solution.notes);
  archive("sizes", sizes);
  absl::StatusCode code = status.code();
  std::string reason = ReasonOf(status);
  std::string text(status.message());
  archive("code", code);
  archive("reason", reason);
  archive("text", text);
  if (archive.loading()) status = MakeError({code, reason.c_str()}, text);
}

std::string LineOf(Snapshot snapshot) {
  return std::string(kMark).append(absl::Base64Escape(Pack(std::move(snapshot)))).append("\n");
}

bool IsMessage(std::string_view line) { return line.find(kMark) != std::string_view::npos; }

absl::StatusOr<Snapshot> SnapshotOf(std::string_view line) {
  const size_t mark = line.find(kMark);
  std::string bytes;
  if (mark != std::string_view::npos) line.remove_prefix(mark + kMark.size());
  if (mark == std::string_view::npos || !absl::Base64Unescape({line.data(), line.size()}, &bytes))
    return Error(kDamaged, "a message is damaged");
  return Unpack(bytes);
}

bool LineReader::Read() {
  text_.erase(0, taken_);
  searched_ -= std::exchange(taken_, 0);
  std::array<char, 1 << 16> block;
  const ssize_t count = read(file_, block.data(), block.size());
  if (count > 0) text_.append(block.data(), count);
  bytes_read_ += std::max<ssize_t>(count, 0);
  return count > 0 || (count < 0 && errno == EINTR);
}

std::optional<std::string_view> LineReader::Take() {
  const size_t end = text_.find('\n', searched_);
  searched_ = end == std::string::npos ? text_.size() : end + 1;
  if (end == std::string::npos) return std::nullopt;
  const size_t first = std::exchange(taken_, searched_);
  return std::string_view(text_).substr(first, end - first);
}

}  // namespace markval::link
