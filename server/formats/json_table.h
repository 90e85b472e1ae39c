#ifndef MARKVAL_SERVER_FORMATS_JSON_TABLE_H_
#define MARKVAL_SERVER_FORMATS_JSON_TABLE_H_

#include <string>
#include <string_view>

#include "server/core/base/error.h"
#include "server/formats/frame.h"

namespace markval {

// Whether text starts as an object or a list of objects does.
bool IsJson(std::string_view head);

// The table in one of our own JSON files, or in a list of rows. If the text is `only_head`, it
// may be cut short, and the table has no rows.
absl::StatusOr<Frame> ReadJsonTable(const std::string& text, bool only_head);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_JSON_TABLE_H_
