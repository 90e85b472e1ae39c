#include "client/cli/writers.h"

#include <csv.h>
#include <fmt/compile.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace markval::cli {
namespace {

// Appends the shortest text that reads back as the same cell.
void PutExact(const Cell& cell, std::string& text) {
  const auto print = [&](auto value) {
    std::array<char, 32> digits;
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
  };
  if (const auto* label = std::get_if<std::string>(&cell)) text += *label;
  if (const auto* count = std::get_if<int64_t>(&cell)) print(*count);
  if (const auto* flag = std::get_if<bool>(&cell)) print(*flag);
  const auto* number = std::get_if<double>(&cell);
  if (number == nullptr) return;
  if (std::isfinite(*number)) return print(*number + 0.0);  // Never -0.
  text += std::isnan(*number) ? "NaN" : *number > 0 ? "Infinity" : "-Infinity";
}

std::string Exact(const Cell& cell) {
  std::string text;
  PutExact(cell, text);
  return text;
}

bool IsFinite(const Cell& cell) {
  return std::holds_alternative<double>(cell) && std::isfinite(std::get<double>(cell));
}

// Whether the cell is a number, or text that no format needs to escape.
bool IsPlain(const Cell& cell) {
  const auto* label = std::get_if<std::string>(&cell);
  return label == nullptr || std::ranges::all_of(*label, absl::ascii_isalnum);
}

void PutJson(const Cell& cell, std::string& text) {
  if (std::holds_alternative<std::monostate>(cell)) {
    text += "null";
    return;
  }
  if (!IsPlain(cell)) {
    text += nlohmann::json(std::get<std::string>(cell)).dump();
    return;
  }
  const bool quoted = std::holds_alternative<std::string>(cell) ||
                      (std::holds_alternative<double>(cell) && !IsFinite(cell));
  if (quoted) text += '"';
  PutExact(cell, text);
  if (quoted) text += '"';
}

std::string Json(const Cell& cell) {
  std::string text;
  PutJson(cell, text);
  return text;
}

// Text that a spreadsheet would run as a formula gets an apostrophe, which our reader takes off.
void PutCsv(const Cell& cell, std::string& line) {
  if (IsPlain(cell)) return PutExact(cell, line);
  std::string text = Exact(cell);
  const size_t first = std::min(text.find_first_not_of('\''), text.size() - 1);
  const bool number =
      text[0] == '-' && text.find_first_not_of("0123456789.", 1) == std::string::npos;
  if (std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos && !number) {
    text = '\'' + text;
  }
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos && text[0] != ' ' &&
      text.back() != ' ') {
    line += text;
    return;
  }
  std::string quoted(2 * text.size() + 2, '\0');
  line.append(quoted, 0, csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
}

// Writes what `put(row, text)` appends for each row, in large pieces.
template <typename Put>
void WriteRows(size_t rows, std::ostream& out, const Put& put) {
  std::string text;
  for (size_t row = 0; row < rows; ++row) {
    put(row, text);
    if (text.size() < 1 << 16 && row + 1 < rows) continue;
    out << text;
    text.clear();
  }
}

// One column as an object, nested by the table's one or two leading columns.
void WriteJsonColumn(const Table& table, const Table::Column& column, std::ostream& out) {
  const bool nested = table.columns[1].key.empty();
  std::optional<Cell> outer;
  out << '{';
  WriteRows(table.rows, out, [&](size_t row, std::string& text) {
    const Cell cell = column.cell(row);
    if (std::holds_alternative<std::monostate>(cell)) return;
    if (Cell key = table.columns[0].cell(row); key != outer) {
      if (outer) text += nested ? "}, " : ", ";
      PutJson(outer.emplace(std::move(key)), text);
      text += nested ? ": {" : ": ";
    } else {
      text += ", ";
    }
    if (nested) {
      PutJson(table.columns[1].cell(row), text);
      text += ": ";
    }
    PutJson(cell, text);
  });
  out << (nested && outer ? "}}" : "}");
}

// How many columns of a terminal some text takes.
size_t WidthOf(const std::string& text) {
  size_t width = 0;
  const auto* at = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (const auto* const end = at + text.size(); at < end;) {
    utf8proc_int32_t letter = 0;
    at += std::max<utf8proc_ssize_t>(utf8proc_iterate(at, end - at, &letter), 1);
    width += utf8proc_charwidth(letter);
  }
  return width;
}

// A finite number for people.
std::string Rounded(double number, int decimals, double noise) {
  constexpr double kSmall = 1e-3;  // Below it, six decimals hold under four significant digits.
  const double size = std::abs(number);
  if (size < kSmall && size > noise && size < std::pow(10, 3 - decimals))
    return fmt::format("{:.4g}", number);
  const std::string text = fmt::format("{:.{}f}", number, decimals);
  return text.find_first_not_of("-0.") == std::string::npos && text[0] == '-' ? text.substr(1)
                                                                              : text;
}

void WriteText(const Table& table, const Report& report, size_t most_rows, std::ostream& out) {
  const auto shown = [&](const Cell& cell) {
    return IsFinite(cell) ? Rounded(std::get<double>(cell), report.decimals, report.noise)
                          : Printable(Exact(cell));
  };
  const size_t rows = std::min(table.rows, most_rows);
  std::vector<std::pair<size_t, bool>> layout;  // Each column's width, and whether it is numeric.
  for (const Table::Column& column : table.columns) {
    auto& [width, numeric] = layout.emplace_back(column.heading.size(), false);
    for (size_t row = 0; row < rows; ++row) {
      const Cell cell = column.cell(row);
      width = std::max(width, WidthOf(shown(cell)));
      numeric |= std::holds_alternative<double>(cell) || std::holds_alternative<int64_t>(cell);
    }
  }
  for (size_t line = 0; line <= rows; ++line) {
    std::string text;
    for (size_t i = 0; i < layout.size(); ++i) {
      const Table::Column& column = table.columns[i];
      const std::string cell = line == 0 ? column.heading : shown(column.cell(line - 1));
      const auto [width, numeric] = layout[i];
      const std::string padding(width - WidthOf(cell), ' ');
      text += (numeric ? padding + cell : cell + padding) + "  ";
    }
    out << text.substr(0, text.find_last_not_of(' ') + 1) << '\n';
  }
  if (rows < table.rows) {
    out << fmt::format("... and {} more rows; --output FILE or --json gives all\n",
                       table.rows - rows);
  }
}

}  // namespace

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
    WriteJsonPart(report.tables[0], /*first=*/true, out << '[');
    out << ']';
  }
  for (const auto& [name, cell] : report.facts) {
    key(name);
    out << Json(cell);
  }
  out << "\n}\n";
}

void WriteJsonPart(const Table& part, bool first, std::ostream& out) {
  std::vector<std::string> keys(part.columns.size());
  for (size_t i = 0; i < keys.size(); ++i)
    keys[i] = (i > 0 ? ", " : "{") + Json(part.columns[i].heading) + ": ";
  WriteRows(part.rows, out, [&](size_t row, std::string& text) {
    if (row > 0 || !first) text += ", ";
    for (size_t i = 0; i < keys.size(); ++i) PutJson(part.columns[i].cell(row), text += keys[i]);
    text += '}';
  });
}

bool IsAscii(const std::string& text) { return std::ranges::all_of(text, absl::ascii_isascii); }

void WriteCsvPart(const Table& part, bool first, std::ostream& out) {
  for (size_t i = 0; first && i < part.columns.size(); ++i)
    out << part.columns[i].heading << (i + 1 < part.columns.size() ? ',' : '\n');
  WriteRows(part.rows, out, [&](size_t row, std::string& text) {
    for (const Table::Column& column : part.columns) {
      PutCsv(column.cell(row), text);
      text += ',';
    }
    text.back() = '\n';
  });
}

void WriteCsv(const Table& table, std::ostream& out) { WriteCsvPart(table, /*first=*/true, out); }

void WriteCsvFile(const Table& table, std::ostream& out) {
  const auto has_accents = [&](const Table::Column& column) {
    for (size_t row = 0; row < table.rows; ++row) {
      const Cell cell = column.cell(row);
      const auto* text = std::get_if<std::string>(&cell);
      if (text != nullptr ? !IsAscii(*text) : !std::holds_alternative<std::monostate>(cell))
        return text != nullptr;  // A column of numbers has no text further on.
    }
    return false;
  };
  if (std::ranges::any_of(table.columns, has_accents)) out << kByteOrderMark;
  WriteCsv(table, out);
}

void WriteText(const Report& report, size_t most_rows, std::ostream& out) {
  for (const Table& table : report.tables) {
    WriteText(table, report, most_rows, out);
    if (!report.facts.empty()) out << '\n';
  }
  for (auto [name, cell] : report.facts) {
    // Bounds and times need few digits, and a bound must not be rounded down.
    const bool rough = name.find("error") != std::string::npos || name == "seconds";
    std::ranges::replace(name, '_', ' ');
    std::string text = Printable(Exact(cell));
    if (IsFinite(cell)) {
      text = rough ? fmt::format("{:.3g}", std::get<double>(cell) * 1.005)
                   : Rounded(std::get<double>(cell), report.decimals, report.noise_of_facts);
    }
    out << fmt::format("{:<19} {}\n", name, text);
  }
  for (auto [name, numbers] : report.lists) {
    std::ranges::replace(name, '_', ' ');
    const bool whole = std::ranges::all_of(numbers, [](double x) { return x == std::floor(x); });
    std::string text = fmt::format("{} numbers; --json gives them", numbers.size());
    if (numbers.size() <= 16) {
      text = absl::StrJoin(numbers, ", ", [&](std::string* all, double number) {
        *all += Rounded(number, whole ? 0 : report.decimals, 0);
      });
    }
    out << fmt::format("{:<19} {}\n", name, text);
  }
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

}  // namespace markval::cli
