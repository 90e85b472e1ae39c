#ifndef MARKVAL_SERVER_FORMATS_ROWS_H_
#define MARKVAL_SERVER_FORMATS_ROWS_H_

#include <csv.h>

#include <array>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/error.h"

namespace markval {

// Cuts delimited text, fed in any pieces, into rows of cells. Blank rows are passed over.
class Rows {
 public:
  using OnRow = std::function<absl::Status(std::span<const std::string_view> cells)>;

  Rows(char delimiter, int64_t first_line, OnRow on_row);
  ~Rows();
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  absl::Status Feed(std::string_view text);
  absl::Status Finish();
  // Where the row being handled starts.
  int64_t line() const { return line_; }

 private:
  // Handles the whole lines at the start that have no quotes, in place, and returns their size.
  // That is several times as fast as the parser, which copies each byte.
  size_t SplitPlainLines(std::string_view text);
  static void OnCell(void* text, size_t size, void* rows);
  static void OnRowEnd(int terminator, void* rows);
  void EndRow(int terminator);

  const OnRow on_row_;
  std::array<bool, 256> special_{};
  csv_parser parser_{};
  absl::Status status_;
  bool between_rows_ = true;
  bool after_return_ = false;
  int64_t line_;
  std::vector<std::string_view> cells_;
  std::string joined_;  // The cells that the parser has given.
  std::vector<size_t> ends_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_ROWS_H_
