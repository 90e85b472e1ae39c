#ifndef MARKVAL_SERVER_FORMATS_CELLS_H_
#define MARKVAL_SERVER_FORMATS_CELLS_H_

#include <optional>
#include <string>
#include <string_view>

#include "server/core/model/labels.h"

// The meanings of a table's cells.
namespace markval {

// A finite number, written as programs do.
std::optional<double> ParseNumber(std::string_view text);

// A header name or flag without its case and separators.
std::string Folded(std::string_view text);

// The label that a cell spells. `3.0` is `3`, and our own guard against formulas is taken off.
std::string_view LabelOf(std::string_view cell);
// A cell from which that takes no guard that the label has of its own.
std::string CellOf(const std::string& label);

// Finds a label that is `lonely`, and differs only in case, spacing, Unicode form or the writing of
// a number from one that is `known`. Returns the two.
std::optional<std::pair<int32_t, int32_t>> FindTwins(const Labels& labels,
                                                     const std::vector<bool>& lonely,
                                                     const std::vector<bool>& known);

absl::Status TwinError(int64_t line, const Labels& labels, std::pair<int32_t, int32_t> twins);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_CELLS_H_
