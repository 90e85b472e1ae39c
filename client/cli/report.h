#ifndef MARKVAL_CLIENT_CLI_REPORT_H_
#define MARKVAL_CLIENT_CLI_REPORT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"

namespace markval::cli {

// Nothing, text, a number, a count or a flag.
using Cell = std::variant<std::monostate, std::string, double, int64_t, bool>;

// Rows that are made on demand, since there may be millions.
struct Table {
  struct Column {
    std::string heading;
    std::function<Cell(size_t row)> cell;
    // In JSON, the key of the object that maps each row's leading cells to this one. Empty for
    // those leading columns.
    std::string key;
  };

  size_t rows = 0;
  std::vector<Column> columns;
};

// The result of a command, which can be shown in any of the output formats.
struct Report {
  std::vector<std::pair<std::string, Cell>> facts;
  std::vector<Table> tables;
  // Lists of numbers. People are shown the short ones.
  std::vector<std::pair<std::string, std::vector<double>>> lists;
  // A table for `--output` alone: all of a CSV file, in place of the first, or more of a JSON one.
  std::optional<Table> saved;
  std::vector<std::pair<std::string, std::vector<double>>> saved_lists;
  // If set, JSON has the first table under this key, as a list with an object for each row.
  std::string list;
  // The first table is the result itself: it is printed as CSV, unless it goes to `--output`.
  bool data = false;
  // If set, it writes the result in a format of its own, in place of CSV.
  std::function<absl::Status(std::ostream&)> own_format;
  // Decimal places of the numbers in tables, for people. Files get every digit.
  int decimals = 6;
  // A small number is shown with its significant digits, unless it is within this of zero.
  double noise = 0;
  double noise_of_facts = 0;
};

// Prints the report, and writes it to `--output`, which is replaced whole or not at all.
absl::Status Publish(const Report& report, const Arguments& arguments);

// Replaces a file with what `write` gives, whole or not at all.
absl::Status Replace(const std::string& name,
                     const std::function<absl::Status(std::ostream&)>& write);

// Writes the report to a file: as JSON if its name ends in .json, and else as CSV.
absl::Status WriteFile(const Report& report, const std::string& name);

// Writes the page of a view to `--report`.
absl::Status WritePage(const std::string& view, const Arguments& arguments);

// The first line of that page, which names files without their folders.
std::string Title(const Arguments& arguments);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_REPORT_H_
