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
  for (const size_t end = std::min(text_.find_first_of("\r\n", offset()), text_.size());
       offset() < end;)
    line.push_back(Take());
}

void Tokens::Advance() {
  size_t begin = offset() + token_.size();
  while (begin < text_.size() && (absl::ascii_isspace(text_[begin]) || text_[begin] == '#')) {
    begin = text_[begin] == '#' ? std::min(text_.find_first_of("\r\n", begin), text_.size())
                                : begin + 1;
  }
  size_t end = begin;
  while (end < text_.size() && !absl::ascii_isspace(text_[end]) && text_[end] != ':' &&
         text_[end] != '#')
    ++end;
  token_ = text_.substr(begin, std::max<size_t>(end - begin, 1));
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
