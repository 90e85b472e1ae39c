#ifndef MARKVAL_SERVER_FORMATS_JSON_TABLE_H_
#define MARKVAL_SERVER_FORMATS_JSON_TABLE_H_

#include <functional>
#include <string>
#include <string_view>

#include "server/core/error.h"

namespace markval {

using TextSink = std::function<absl::Status(std::string_view)>;

// Gives `sink` the table of one of our own JSON files, as CSV, so that one reader checks both.
absl::Status JsonAsCsv(const std::string& text, const TextSink& sink);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_JSON_TABLE_H_
