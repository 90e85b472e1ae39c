#ifndef MARKVAL_SERVER_FORMATS_WIDE_LAYOUT_H_
#define MARKVAL_SERVER_FORMATS_WIDE_LAYOUT_H_

#include <optional>
#include <string>
#include <vector>

#include "server/formats/table.h"

namespace markval {

// The share of a sum of probabilities that rounding them may explain.
inline constexpr double kRoundingShare = 0.02;

// A model table with a column for each next state: a square matrix, or a row for each pair.
struct WideLayout {
  struct NextState {
    int position;
    std::string label;
  };

  int state = 0;  // Its position.
  std::vector<NextState> next_states;
  int total = -1;  // The position of a column of row sums, if there is one.
};

// A table is wide if it has no next_state column, and a header is the label of one of its first
// rows. States are often called A, S or R, so a letter means action or reward only beside the
// header `s`.
std::optional<WideLayout> FindWideLayout(const TableStart& start, const Renames& renames);

// Whether a label is what spreadsheets and pandas call a row or column of sums.
bool IsTotal(std::string_view label);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_WIDE_LAYOUT_H_
