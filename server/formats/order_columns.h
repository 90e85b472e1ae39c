#ifndef MARKVAL_SERVER_FORMATS_ORDER_COLUMNS_H_
#define MARKVAL_SERVER_FORMATS_ORDER_COLUMNS_H_

#include <vector>

#include "server/formats/table.h"

namespace markval {

// The columns that say when each row of a log happened.
struct OrderColumns {
  std::vector<int> positions;   // Those of a Moment.
  bool counts_steps = false;    // They number an episode's steps, and are not dates or times.
  bool guessed = false;         // Their names could as well mean something else.
  bool counts_periods = false;  // One column numbers them, so a number that is skipped is a gap.
  double cycle = 0;             // Where the first starts again, as months do after 12; or else 0.
};

// Those that the user has `named` or, if none, those that the ignored columns' names and first rows
// show. `episode` is the position of the ids, or -1.
OrderColumns FindOrderColumns(const Header& header, const TableStart& start, int episode,
                              std::vector<int> named);

// Whether no two of the first rows have the same cells at all these positions, apart from any -1.
bool TellsRowsApart(const TableStart& start, const std::vector<int>& positions);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_ORDER_COLUMNS_H_
