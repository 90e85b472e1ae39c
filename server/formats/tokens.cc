#include "server/formats/tokens.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "server/formats/cells.h"

namespace markval {

std::optional<int32_t> Index(std::string_view token) {
  int32_t index = 0;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), index);
  return error == std::errc() && end == token.data() + token.size() && index >= 0
             ? std::optional(index)
             : std::nullopt;
}

void Tokens::TakeLine(std::vector<std::string_view>& line) {
  line.clear();
  while (!token_.empty() && (line.empty() || !starts_line_)) line.push_back(Take());
}

void Tokens::Advance() {
  const char* begin = token_.data() + token_.size();
  const char* const last = text_.data() + text_.size();
  starts_line_ = false;
  for (bool comment = false;
       begin < last && (comment || absl::ascii_isspace(*begin) || *begin == '#'); ++begin) {
    const bool breaks = *begin == '\n' || *begin == '\r';
    starts_line_ |= breaks;
    comment = !breaks && (comment || *begin == '#');
  }
  const char* end = begin;
  while (end < last && !absl::ascii_isspace(*end) && *end != ':' && *end != '#') ++end;
  token_ = {begin, end == begin && begin < last ? end + 1 : end};
}

std::string_view Tokens::Take() {
  const std::string_view token = token_;
  Advance();
  return token;
}

bool Tokens::Accept(std::string_view token) { return token_ == token && !Take().empty(); }

bool Tokens::AtNumber() const { return ParseNumber(token_).has_value(); }

absl::StatusOr<double> Tokens::Number() {
  const std::optional<double> number = ParseNumber(token_);
  if (!number) return Expected("a number");
  Advance();
  return *number;
}

absl::Status Tokens::At(size_t offset, const std::string& text) const {
  const std::string_view before = text_.substr(0, offset);
  const auto breaks = std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
  return Error(kBadFile, "line {}, column {}: {}", breaks + 1, offset - before.find_last_of("\r\n"),
               text);
}

absl::Status Tokens::Expected(std::string_view what) const {
  return At(offset(), fmt::format("expected {}, and found {}", what,
                                  token_.empty() ? "the end of the file" : Quote(token_)));
}

}  // namespace markval
