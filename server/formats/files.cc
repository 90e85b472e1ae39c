#include "server/formats/files.h"

#include <type_traits>

#include "server/core/belief/vectors.h"
#include "server/core/limits.h"
#include "server/formats/cassandra.h"
#include "server/formats/tokens.h"

namespace markval {
namespace {

constexpr size_t kHeadBytes = 1 << 20;

// pomdp-solve's format: for each vector, a line with its action's index, and a line of values.
absl::StatusOr<Policy> ReadAlpha(std::string_view text) {
  Vectors vectors;
  for (Tokens tokens(text); !tokens.peek().empty();) {
    const size_t start = tokens.offset();
    ASSIGN_OR_RETURN(const double action, tokens.Number());
    if (!(action >= 0 && action < kMaxActions) || action != static_cast<int32_t>(action) ||
        tokens.offset() < text.find_first_of("\r\n", start)) {
      return tokens.At(start, "expected an action's index, alone on its line");
    }
    vectors.action.push_back(static_cast<int32_t>(action));
    const size_t line = tokens.offset();
    int32_t count = 0;
    for (const size_t end = std::min(text.find_first_of("\r\n", line), text.size());
         tokens.offset() < end; ++count) {
      ASSIGN_OR_RETURN(vectors.values.emplace_back(), tokens.Number());
    }
    if (vectors.states == 0) vectors.states = count;
    if (count != vectors.states)
      return tokens.At(line, fmt::format("the vector has {} values, and the first has {}", count,
                                         vectors.states));
  }
  return MakeVectorPolicy(std::move(vectors), Labels());
}

}  // namespace

template <typename Result, typename Rows>
absl::Status AnyFile<Result, Rows>::Feed(std::string_view bytes) {
  if (table_) return table_->Feed(bytes);
  text_ += bytes;
  RETURN_IF_ERROR(CheckMemory("the file", 8.0 * static_cast<double>(text_.size())));
  return chosen_ || text_.size() < kHeadBytes ? absl::OkStatus() : Choose();
}

template <typename Result, typename Rows>
absl::Status AnyFile<Result, Rows>::Choose() {
  chosen_ = true;
  if (text_.starts_with("\xEF\xBB\xBF")) text_.erase(0, 3);
  if (std::is_same_v<Result, Model> ? IsCassandra(text_) : Tokens(text_).AtNumber())
    return absl::OkStatus();
  return table_.emplace().Feed(std::exchange(text_, {}));
}

template <typename Result, typename Rows>
absl::StatusOr<Result> AnyFile<Result, Rows>::Finish() && {
  if (!chosen_) RETURN_IF_ERROR(Choose());
  if (table_) return std::move(*table_).Finish();
  if constexpr (std::is_same_v<Result, Model>) {
    return ReadCassandra(text_);
  } else {
    return ReadAlpha(text_);
  }
}

template class AnyFile<Model, ModelTable>;
template class AnyFile<Policy, PolicyTable>;

}  // namespace markval
