#include "server/formats/dialect.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "server/formats/cells.h"
#include "server/formats/rows.h"

namespace markval {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kMostTitleLines = 50;
constexpr std::array kDelimiters = {',', ';', '\t', '|', ' '};

// The first lines, without their breaks.
std::vector<std::string_view> FirstLines(std::string_view rest) {
  std::vector<std::string_view> lines;
  while (lines.size() <= kMostTitleLines && !rest.empty()) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    lines.push_back(rest.substr(0, end));
    rest.remove_prefix(std::min(rest.size(), end + (rest.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return lines;
}

Cells CellsOf(std::string_view line, char delimiter) {
  Cells cells;
  Rows rows(delimiter, 1, [&](View<Field> fields) {
    for (const Field& field : fields) cells.emplace_back(field.text());
    return absl::OkStatus();
  });
  if (rows.Feed(line).ok()) rows.Finish().IgnoreError();
  return cells;
}

bool IsMatrixHeader(Cells header, Cells next) {
  if (next.size() == header.size() + 1) header.insert(header.begin(), "");  // As R writes it.
  for (; header.size() > 2 && next.size() > 2 && header[0].empty() && next[0].empty();
       next.erase(next.begin()))
    header.erase(header.begin());
  return header.size() > 2 && next.size() == header.size() && !ParseNumber(header[0]) &&
         std::any_of(header.begin() + 1, header.end(),
                     [&](const std::string& name) {
                       return Folded(name) == Folded(next[0]) && !name.empty();
                     }) &&
         std::all_of(next.begin() + 1, next.end(), [](const std::string& cell) {
           return std::ranges::none_of(cell, [](char c) { return c >= 'f' && c <= 'z'; });
         });
}

// A line that may be the header.
struct Candidate {
  size_t index = 0;
  char delimiter = ',';
  int named = -1;
  Cells cells;
};

}  // namespace

Dialect FindDialect(std::string_view head, const std::vector<Column>& columns,
                    const Renames& renames, bool may_be_matrix) {
  const std::vector<std::string_view> lines = FirstLines(head);
  const auto is_comment = [&](size_t i) {
    return lines[i].size() > 1 && lines[i][0] == '#' &&
           (lines[i][1] == ' ' || absl::ascii_isalpha(lines[i][1]));
  };
  const auto row_after = [&](size_t i, char delimiter) {
    for (++i; i < lines.size() && lines[i].empty();) ++i;
    return i < lines.size() ? CellsOf(lines[i], delimiter) : Cells();
  };
  Candidate best;
  for (size_t i = 0; i < std::min(lines.size(), kMostTitleLines); ++i) {
    for (const char delimiter : kDelimiters) {
      if (delimiter != ',' && lines[i].find(delimiter) == std::string_view::npos) continue;
      Cells cells = CellsOf(lines[i].substr(is_comment(i) ? 1 : 0), delimiter);
      if (cells.empty()) continue;
      std::set<int> found;
      for (const std::string& name : cells) found.insert(ColumnOf(name, columns, renames));
      found.erase(-1);
      int named = static_cast<int>(found.size());
      // A state may be called `a`, and its row is still not the header.
      if (named == 1 && i > 0 &&
          std::ranges::any_of(cells, [](auto& cell) { return ParseNumber(cell).has_value(); }))
        continue;
      if (may_be_matrix && named < 3 && IsMatrixHeader(cells, row_after(i, delimiter))) named = 2;
      const auto is_delimiter = [](const std::string& cell) {
        return cell.size() == 1 && std::ranges::count(kDelimiters, cell[0]) > 0;
      };
      if (delimiter == ' ' && std::ranges::any_of(cells, is_delimiter)) continue;
      // Any title has spaces, so the next row must agree. R leaves out the header of row names.
      if (delimiter == ' ' &&
          (named < 2 || (!is_comment(i) && row_after(i, ' ').size() - cells.size() > 1)))
        continue;
      if (named > best.named ||
          (named == best.named && i == best.index && cells.size() > best.cells.size()))
        best = {i, delimiter, named, std::move(cells)};
    }
  }
  if (best.named < 0) return {.text = std::string(head)};

  const std::string_view line = lines[best.index];
  const std::string_view rest = head.substr(line.data() + line.size() - head.data());
  Dialect dialect{best.delimiter, static_cast<int64_t>(best.index) + 1, std::string(line),
                  is_comment(best.index), best.named};
  if (dialect.has_comments) {  // Such a header is free text, with a delimiter of its own.
    const auto* const fits = std::ranges::find_if(kDelimiters, [&](char delimiter) {
      return row_after(best.index, delimiter).size() == best.cells.size();
    });
    if (fits != kDelimiters.end()) dialect.delimiter = *fits;
    dialect.text = '"' + absl::StrJoin(best.cells, std::string{'"', dialect.delimiter, '"'}) + '"';
  }
  dialect.text += rest;
  return dialect;
}

}  // namespace markval
