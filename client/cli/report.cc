#include "client/cli/report.h"

#include <csv.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "client/views/views.h"

namespace markval::cli {
namespace {

// The shortest text that reads back as the same cell.
std::string Exact(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* count = std::get_if<int64_t>(&cell)) return fmt::to_string(*count);
  if (const auto* flag = std::get_if<bool>(&cell)) return fmt::to_string(*flag);
  const auto* number = std::get_if<double>(&cell);
  if (number == nullptr) return "";
  if (std::isnan(*number)) return "NaN";
  if (std::isinf(*number)) return *number > 0 ? "Infinity" : "-Infinity";
  return fmt::to_string(*number);
}

bool IsFinite(const Cell& cell) {
  return std::holds_alternative<double>(cell) && std::isfinite(std::get<double>(cell));
}

std::string Json(const Cell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return "null";
  const bool quoted = std::holds_alternative<std::string>(cell) ||
                      (std::holds_alternative<double>(cell) && !IsFinite(cell));
  return quoted ? nlohmann::json(Exact(cell)).dump() : Exact(cell);
}

// One column as an object, nested by the table's one or two leading columns.
void WriteJsonColumn(const Table& table, const Table::Column& column, std::ostream& out) {
  const bool nested = table.columns[1].key.empty();
  std::string outer;
  out << '{';
  for (size_t row = 0; row < table.rows; ++row) {
    const Cell cell = column.cell(row);
    if (std::holds_alternative<std::monostate>(cell)) continue;
    std::string key = Json(table.columns[0].cell(row));
    if (key != outer) {
      if (!outer.empty()) out << (nested ? "}, " : ", ");
      out << key << (nested ? ": {" : ": ");
    } else {
      out << ", ";
    }
    if (nested) out << Json(table.columns[1].cell(row)) << ": ";
    out << Json(cell);
    outer = std::move(key);
  }
  out << (nested && !outer.empty() ? "}}" : "}");
}

void WriteJsonList(const Table& table, std::ostream& out) {
  out << '[';
  for (size_t row = 0; row < table.rows; ++row) {
    const char* separator = row > 0 ? ", {" : "{";
    for (const Table::Column& column : table.columns) {
      out << std::exchange(separator, ", ") << Json(column.heading) << ": "
          << Json(column.cell(row));
    }
    out << '}';
  }
  out << ']';
}

// If `saved`, a file has the list already.
void WriteJson(const Report& report, bool to_file, bool saved, std::ostream& out) {
  const char* separator = "\n  ";
  const auto key = [&](const std::string& name) {
    out << std::exchange(separator, ",\n  ") << Json(name) << ": ";
  };
  out << '{';
  std::vector<Table> tables = report.tables;
  auto lists = report.lists;
  if (report.saved && (to_file || (report.data && !saved))) {
    tables.push_back(*report.saved);
    lists.insert(lists.end(), report.saved_lists.begin(), report.saved_lists.end());
  }
  for (const Table& table : tables) {
    for (const Table::Column& column : table.columns) {
      if (column.key.empty()) continue;
      key(column.key);
      WriteJsonColumn(table, column, out);
    }
  }
  for (const auto& [name, numbers] : lists) {
    key(name);
    out << '[';
    for (size_t i = 0; i < numbers.size(); ++i) out << (i > 0 ? ", " : "") << Json(numbers[i]);
    out << ']';
  }
  if (!report.list.empty() && (to_file || !saved)) {
    key(report.list);
    WriteJsonList(report.tables[0], out);
  }
  for (const auto& [name, cell] : report.facts) {
    key(name);
    out << Json(cell);
  }
  out << "\n}\n";
}

// Text that a spreadsheet would run as a formula gets an apostrophe, which our reader takes off.
std::string CsvCell(const Cell& cell) {
  std::string text = Exact(cell);
  if (!std::holds_alternative<std::string>(cell) || text.empty()) return text;
  const size_t first = std::min(text.find_first_not_of('\''), text.size() - 1);
  const bool number =
      text[0] == '-' && text.find_first_not_of("0123456789.", 1) == std::string::npos;
  if (std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos && !number) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos && text[0] != ' ' &&
      text.back() != ' ') {
    return text;
  }
  std::string quoted(2 * text.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
  return quoted;
}

void WriteCsv(const Table& table, std::ostream& out) {
  for (size_t line = 0; line <= table.rows; ++line) {
    const char* separator = "";
    for (const Table::Column& column : table.columns) {
      out << std::exchange(separator, ",")
          << (line == 0 ? column.heading : CsvCell(column.cell(line - 1)));
    }
    out << '\n';
  }
}

void WriteText(const Table& table, int decimals, size_t most_rows, std::ostream& out) {
  const auto shown = [&](const Cell& cell) {
    return IsFinite(cell) ? fmt::format("{:.{}f}", std::get<double>(cell) + 0.0, decimals)
                          : Printable(Exact(cell));
  };
  const size_t rows = std::min(table.rows, most_rows);
  std::vector<std::pair<size_t, bool>> layout;  // Each column's width, and whether it is numeric.
  for (const Table::Column& column : table.columns) {
    auto& [width, numeric] = layout.emplace_back(column.heading.size(), false);
    for (size_t row = 0; row < rows; ++row) {
      const Cell cell = column.cell(row);
      width = std::max(width, shown(cell).size());
      numeric |= std::holds_alternative<double>(cell) || std::holds_alternative<int64_t>(cell);
    }
  }
  for (size_t line = 0; line <= rows; ++line) {
    std::string text;
    for (size_t i = 0; i < layout.size(); ++i) {
      const Table::Column& column = table.columns[i];
      const std::string cell = line == 0 ? column.heading : shown(column.cell(line - 1));
      const auto [width, numeric] = layout[i];
      text += numeric ? fmt::format("{:>{}}  ", cell, width) : fmt::format("{:<{}}  ", cell, width);
    }
    out << text.substr(0, text.find_last_not_of(' ') + 1) << '\n';
  }
  if (rows < table.rows) {
    out << fmt::format("... and {} more rows; --output FILE or --json gives all\n",
                       table.rows - rows);
  }
}

void WriteText(const Report& report, size_t most_rows, std::ostream& out) {
  for (const Table& table : report.tables) {
    WriteText(table, report.decimals, most_rows, out);
    if (!report.facts.empty()) out << '\n';
  }
  for (auto [name, cell] : report.facts) {
    // Bounds and times need few digits, and a bound must not be rounded down.
    const bool rough = name.find("error") != std::string::npos || name == "seconds";
    std::ranges::replace(name, '_', ' ');
    std::string text = Printable(Exact(cell));
    if (IsFinite(cell)) {
      text = rough ? fmt::format("{:.3g}", std::get<double>(cell) * 1.005)
                   : fmt::format("{:.{}f}", std::get<double>(cell), report.decimals);
    }
    out << fmt::format("{:<19} {}\n", name, text);
  }
  for (auto [name, numbers] : report.lists) {
    std::ranges::replace(name, '_', ' ');
    const bool whole = std::ranges::all_of(numbers, [](double x) { return x == std::floor(x); });
    out << (numbers.size() > 16
                ? fmt::format("{:<19} {} numbers; --json gives them\n", name, numbers.size())
                : fmt::format("{:<19} {:.{}f}\n", name, fmt::join(numbers, ", "),
                              whole ? 0 : report.decimals));
  }
}

bool Sync(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY);
  const bool synced = fsync(file) == 0;
  close(file);
  return synced;
}

}  // namespace

absl::Status Replace(const std::string& name,
                     const std::function<absl::Status(std::ostream&)>& write) {
  namespace fs = std::filesystem;
  std::error_code error;
  const bool exists = fs::exists(name, error);
  // Such as /dev/stdout, which is added to, even where it leads to a file.
  const bool device =
      exists && (!fs::is_regular_file(name, error) || fs::equivalent(name, "/dev/stdout", error) ||
                 fs::equivalent(name, "/dev/stderr", error));
  const std::string path = exists && !device ? fs::canonical(name, error).string() : name;
  const std::string draft = device ? path : fmt::format("{}.{}.part", path, getpid());
  std::ofstream file(draft, device ? std::ios::app : std::ios::trunc);
  if (exists && !device) fs::permissions(draft, fs::status(path, error).permissions(), error);
  const absl::Status written = file ? write(file) : absl::OkStatus();
  file.close();
  if (file && written.ok() &&
      (device || (Sync(draft) && std::rename(draft.c_str(), path.c_str()) == 0)))
    return written;
  const std::string cause = std::generic_category().message(errno);
  if (!device) fs::remove(draft, error);
  return written.ok() ? absl::InternalError(fmt::format("cannot write {}: {}", name, cause))
                      : written;
}

absl::Status WriteFile(const Report& report, const std::string& name) {
  return Replace(name, [&](std::ostream& file) {
    if (name.ends_with(".json")) {
      WriteJson(report, /*to_file=*/true, /*saved=*/false, file);
    } else if (report.own_format) {
      return report.own_format(file);
    } else if (report.saved || !report.tables.empty()) {
      WriteCsv(report.saved ? *report.saved : report.tables[0], file);
    } else {
      Table row{1};
      for (const auto& [heading, cell] : report.facts)
        row.columns.push_back({heading, [value = cell](size_t /*row*/) { return value; }});
      WriteCsv(row, file);
    }
    return absl::OkStatus();
  });
}

absl::Status WritePage(const absl::StatusOr<std::string>& view, const Arguments& arguments) {
  if (!view.ok()) return view.status();
  return Replace(arguments.report, [&](std::ostream& file) {
    file << views::Page(*view);
    return absl::OkStatus();
  });
}

std::string Title(const Arguments& arguments) {
  const auto name = [](const std::string& path) {
    return std::filesystem::path(path).filename().string();
  };
  return fmt::format(
      "{} {}{}", arguments.command, name(arguments.input),
      arguments.policy.empty() ? "" : ", under the policy " + name(arguments.policy));
}

std::string Printable(const std::string& text) {
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
    const bool second_set = byte(i) == 0xC2 && byte(i + 1) < 0xA0;  // U+0080 to U+009F.
    if (second_set) ++i;
    const bool control = second_set || byte(i) < 0x20 || byte(i) == 0x7F;
    safe += control ? fmt::format("\\x{:02x}", byte(i)) : std::string(1, text[i]);
  }
  return safe;
}

absl::Status Publish(const Report& report, const Arguments& arguments) {
  const bool saved = !arguments.output.empty();
  absl::Status written = saved ? WriteFile(report, arguments.output) : absl::OkStatus();
  for (const Table& table : report.tables) {
    if (!arguments.export_q.empty() && table.columns.back().heading == "q")
      written.Update(WriteFile({.tables = {table}}, arguments.export_q));
  }
  if (arguments.json) {
    WriteJson(report, /*to_file=*/false, saved && report.data, std::cout);
  } else if (report.data) {
    if (!saved && report.own_format) written.Update(report.own_format(std::cout));
    if (!saved && !report.own_format) WriteCsv(report.tables[0], std::cout);
  } else {
    // A result that is nowhere else is never cut short, unless a person is watching.
    const bool brief = report.list.empty() && written.ok() && (saved || isatty(STDOUT_FILENO) == 1);
    WriteText(report, brief ? 50 : SIZE_MAX, std::cout);
  }
  return std::cout.flush() ? written : absl::InternalError("cannot write to standard output");
}

}  // namespace markval::cli
