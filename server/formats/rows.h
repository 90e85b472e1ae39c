#ifndef MARKVAL_SERVER_FORMATS_ROWS_H_
#define MARKVAL_SERVER_FORMATS_ROWS_H_

#include <csv.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/error.h"
#include "server/formats/lines.h"
#include "server/pool/pool.h"

namespace markval {

// Cuts delimited text, fed in any pieces, into rows of cells. Blank rows are passed over, and where
// the delimiter is a space, so are empty cells.
class Rows {
 public:
  using OnRow = std::function<absl::Status(View<Field> cells)>;

  // With a `pool`, rows are cut ahead on other threads. `on_row` still gets them one by one, in
  // order.
  Rows(char delimiter, int64_t first_line, OnRow on_row, Pool* pool = nullptr);
  ~Rows();
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  absl::Status Feed(std::string_view text);
  absl::Status Finish();
  // Where the row being handled starts.
  int64_t line() const { return line_; }

 private:
  // Handles the whole lines at the start that are plain, and returns their size. That is several
  // times as fast as the parser, which copies each byte.
  size_t TakePlainLines(std::string_view text);
  void Handle(const PlainLines& lines);
  static void OnCell(void* text, size_t size, void* rows);
  static void OnRowEnd(int terminator, void* rows);

  OnRow on_row_;
  const char delimiter_;
  Pool* const pool_;
  absl::Status status_;
  bool between_rows_ = true;
  bool after_return_ = false;  // The last line ended with one, so a line feed may belong to it.
  int64_t line_;
  std::vector<PlainLines> parts_;

  csv_parser parser_{};
  std::string joined_;  // The cells that the parser has given.
  std::vector<Field> cells_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_ROWS_H_
