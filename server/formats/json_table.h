#ifndef MARKVAL_SERVER_FORMATS_JSON_TABLE_H_
#define MARKVAL_SERVER_FORMATS_JSON_TABLE_H_

#include <functional>
#include <string>
#include <string_view>

#include "server/core/base/error.h"

namespace markval {

using TextSink = std::function<absl::Status(std::string_view)>;

// Whether text starts as an object or a list of objects does.
bool IsJson(std::string_view head);

// Gives `sink` the table of one of our own JSON files, or of a list of rows, as CSV, so that one
// reader checks both.
absl::Status JsonAsCsv(const std::string& text, const TextSink& sink);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_JSON_TABLE_H_
