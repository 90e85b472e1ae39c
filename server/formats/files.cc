#include "server/formats/files.h"

#include <type_traits>

#include "server/core/base/memory.h"
#include "server/core/pomdp/vectors.h"
#include "server/core/prism/syntax.h"
#include "server/formats/cassandra.h"
#include "server/formats/cells.h"
#include "server/formats/checker.h"
#include "server/formats/columns.h"
#include "server/formats/dialect.h"
#include "server/formats/foreign.h"
#include "server/formats/tokens.h"
#include "server/formats/umb.h"

namespace markval {
namespace {

constexpr size_t kHeadBytes = 1 << 20;
constexpr size_t kMostProgramBytes = 32 << 20;

// Whether an early line is a table's header, so that those before it are only a title. In the other
// formats, a line with a colon is a statement, and a later comment or a list of words is free text.
bool HasHeader(std::string_view text) {
  constexpr size_t kEarlyBytes = 1024;
  const Dialect found =
      FindDialect(text.substr(0, kEarlyBytes),
                  {columns::State(), columns::Action(true), columns::NextState(true)}, {},
                  /*may_be_matrix=*/false);
  return found.named >= 2 && (found.has_comments ? found.line == 1 : found.delimiter != ' ') &&
         found.text.find(':') >= found.text.find_first_of("\r\n");
}

bool IsAlpha(std::string_view head) {
  Tokens tokens(head);
  return tokens.Number().ok() && tokens.AtNumber();
}

// pomdp-solve's format: for each vector, a line with its action's index, and a line of values.
absl::StatusOr<Policy> ReadAlpha(std::string_view text) {
  pomdp::Vectors vectors;
  std::vector<std::string_view> line;
  for (Tokens tokens(text); !tokens.peek().empty();) {
    tokens.TakeLine(line);
    if (line.size() != 1 || !Index(line[0]))
      return tokens.At(line[0], "expected an action's index, alone on its line");
    vectors.action.push_back(*Index(line[0]));
    if (!tokens.AtNumber()) return tokens.Expected("a line of values");
    tokens.TakeLine(line);
    if (vectors.states == 0) vectors.states = static_cast<int32_t>(line.size());
    if (std::ssize(line) != vectors.states)
      return tokens.At(line[0], fmt::format("the vector has {} values, and the first has {}",
                                            line.size(), vectors.states));
    for (const std::string_view token : line) {
      const std::optional<double> value = ParseNumber(token);
      if (!value) return tokens.At(token, "expected a number, and found " + Quote(token));
      vectors.values.push_back(*value);
    }
  }
  return pomdp::MakeVectorPolicy(std::move(vectors), Labels());
}

}  // namespace

template <typename Result, typename Reader>
absl::Status AnyFile<Result, Reader>::TakeText(std::string_view text) {
  if (table_) return table_->Feed(text);
  if (decoder_.is_archive() && options_.archive != nullptr) return options_.archive->Append(text);
  text_ += text;
  RETURN_IF_ERROR(ReserveMemory(
      "the file", (decoder_.is_archive() ? 3.0 : 8.0) * static_cast<double>(text_.size())));
  return chosen_ || text_.size() < kHeadBytes ? absl::OkStatus() : Choose();
}

template <typename Result, typename Reader>
absl::Status AnyFile<Result, Reader>::Feed(const Frame& frame) {
  if (frame.empty()) return absl::OkStatus();
  if (!table_) table_.emplace(options_);
  chosen_ = true;
  return table_->Feed(frame);
}

template <typename Result, typename Reader>
absl::Status AnyFile<Result, Reader>::Choose() {
  chosen_ = true;
  if (decoder_.is_archive() || (std::is_same_v<Result, Model> && prism::IsProgram(text_)))
    return absl::OkStatus();
  const bool other =
      std::is_same_v<Result, Model> ? IsCassandra(text_) || IsExplicit(text_) : IsAlpha(text_);
  if (other && !HasHeader(text_))
    return CheckNotForeign(std::string_view(text_).substr(0, kHeadBytes));
  return table_.emplace(options_).Feed(std::exchange(text_, {}));
}

template <typename Result, typename Reader>
absl::StatusOr<Result> AnyFile<Result, Reader>::Finish() && {
  RETURN_IF_ERROR(decoder_.Finish());
  if (!chosen_) RETURN_IF_ERROR(Choose());
  if constexpr (std::is_same_v<Result, Policy>) {
    return table_ ? std::move(*table_).Finish() : ReadAlpha(text_);
  } else {
    const bool program = !table_ && !decoder_.is_archive() && prism::IsProgram(text_);
    if (!table_ && !program && !decoder_.is_archive() && IsExplicit(text_))
      return ReadExplicit(text_, companions_, options_.normalize, options_.rates);
    if (!companions_.labels.empty())
      return Error(kBadOption, "a file of labels goes only with a .tra file");
    if (table_) return std::move(*table_).Finish(companions_);
    if (!companions_.state_rewards.empty() || !companions_.transition_rewards.empty())
      return Error(kBadOption, "files of rewards go only with a table or a .tra file");
    if (options_.rates) return Error(kBadOption, "--rates goes only with a table or a .tra file");
    if (decoder_.is_archive())
      return options_.archive != nullptr ? Model() : ReadUmb(text_, options_.normalize);
    if (program && text_.size() > kMostProgramBytes)
      return Error(kOverLimit, "the file has {} bytes; the limit in PRISM's language is {}",
                   text_.size(), kMostProgramBytes);
    if (program && options_.normalize)
      return Error(kBadOption, "--normalize does not go with PRISM's language");
    if (program) return Model{.definition = {.program = std::move(text_)}};
    return ReadCassandra(text_, options_.normalize);
  }
}

template class AnyFile<Model, ModelTable>;
template class AnyFile<Policy, PolicyTable>;

}  // namespace markval
