#ifndef MARKVAL_SERVER_FORMATS_TOKENS_H_
#define MARKVAL_SERVER_FORMATS_TOKENS_H_

#include <optional>
#include <string_view>
#include <vector>

#include "server/core/base/error.h"

namespace markval {

// A whole number from 0 up, in digits.
std::optional<int32_t> Index(std::string_view token);

// Splits text into words and colons. White space parts them, and `#` starts a comment.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) { Advance(); }

  // Empty at the end.
  std::string_view peek() const { return token_; }
  size_t offset() const { return token_.data() - text_.data(); }
  std::string_view Take();
  // Takes the next token if it is this one.
  bool Accept(std::string_view token);
  // Takes the tokens up to the end of the line.
  void TakeLine(std::vector<std::string_view>& line);
  bool AtNumber() const;
  absl::StatusOr<double> Number();

  // An error with the line and column of an offset.
  absl::Status At(size_t offset, const std::string& text) const;
  absl::Status At(std::string_view token, const std::string& text) const {
    return At(token.data() - text_.data(), text);
  }
  absl::Status Expected(std::string_view what) const;

 private:
  void Advance();

  std::string_view text_;
  std::string_view token_ = text_.substr(0, 0);
  bool starts_line_ = false;  // Whether a line break comes before `token_`.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_TOKENS_H_
