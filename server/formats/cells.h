#ifndef MARKVAL_SERVER_FORMATS_CELLS_H_
#define MARKVAL_SERVER_FORMATS_CELLS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/model/labels.h"

// The meanings of a table's cells.
namespace markval {

// A finite number, written as programs do.
std::optional<double> ParseNumber(std::string_view text);

// 1 or 0, true or false, yes or no, or the first letter of one of those words.
std::optional<bool> ParseFlag(std::string_view text);

// A header name or flag without its case and separators.
std::string Folded(std::string_view text);

// The label that a cell spells, which may be in `scratch`. `3.0` and `3.00e+00` are `3`, and our
// own guard against formulas is taken off.
std::string_view LabelOf(std::string_view cell, std::string& scratch);
std::string LabelOf(std::string_view cell);
// A cell from which that takes no guard that the label has of its own.
std::string CellOf(const std::string& label);

// Whether a cell has a mark that programs write for a missing value, such as NA, NaN or NULL.
bool IsMissingMark(std::string_view cell);
// The labels, such as None or `-`, that may be such a mark or may be a real name.
std::vector<int32_t> DoubtfulLabels(const Labels& labels);

// Refuses two states or two actions that look alike. Labels before the given indices were checked
// with an earlier table.
absl::Status CheckNoLookAlikes(const Spaces& spaces, int32_t first_state = 0,
                               int32_t first_action = 0);
// For a next state that is such a label, and that the table never leaves.
absl::Status MissingStateError(int64_t line, std::string_view label);
// For a policy that changes with time.
absl::Status StagesError();

// Whether a folded header may be that of a flag for the end of an episode.
bool NamesAnEnd(const std::string& name);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_CELLS_H_
