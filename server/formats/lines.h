#ifndef MARKVAL_SERVER_FORMATS_LINES_H_
#define MARKVAL_SERVER_FORMATS_LINES_H_

#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>

#include "server/core/base/array.h"

namespace markval {

// The text of a cell, with what a quick look has made of it. One with neither an index nor a number
// may still be both, to a closer look.
struct Field {
  std::string_view text() const { return {begin, size}; }

  const char* begin;
  uint32_t size;
  int32_t index = -1;  // The integer of which it is the usual spelling.
  double number = NAN;
};

// Whole lines of delimited text, cut in place and with their numbers read. A quoted cell must hold
// no quote or line break. This is most of the work of reading a table, and any thread can do it for
// any run of lines.
class alignas(64) PlainLines {
 public:
  struct Row {
    uint32_t first;
    uint32_t size;
    uint32_t line;  // How many come before it.
  };

  // `text` must end with a line break, and outlast the cells. Blank rows are passed over.
  void Split(std::string_view text, char delimiter);

  View<Row> rows() const { return rows_; }
  View<Field> cells(const Row& row) const { return {&cells_[row.first], row.size}; }
  uint32_t lines() const { return lines_; }

 private:
  Array<Field> cells_;
  Array<Row> rows_;
  uint32_t lines_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_LINES_H_
