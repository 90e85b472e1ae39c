#include "server/formats/json_table.h"

#include <csv.h>
#include <fmt/compile.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <vector>

#include "server/formats/cells.h"
#include "server/formats/foreign.h"

namespace markval {
namespace {

namespace json = simdjson::dom;

constexpr size_t kMostColumns = 100;
constexpr size_t kPieceBytes = 1 << 18;

// Gathers CSV text, and passes it on in pieces.
class Writer {
 public:
  explicit Writer(const TextSink& sink) : sink_(sink) {}

  void Add(std::string_view label) {
    const std::string cell = CellOf(std::string(label));
    const size_t size = text_.size();
    const size_t room = 2 * cell.size() + 2;
    text_.resize(size + room);
    text_.resize(size + csv_write(&text_[size], room, cell.data(), cell.size()));
    text_ += ',';
  }

  void Add(json::element cell) {
    if (cell.is_string()) return Add(cell.get_string().value_unsafe());
    if (cell.is_bool()) Print(cell.get_bool().value_unsafe());
    if (cell.is_int64()) {
      Print(cell.get_int64().value_unsafe());
    } else if (cell.is_uint64()) {
      Print(cell.get_uint64().value_unsafe());
    } else if (cell.is_number()) {
      Print(cell.get_double().value_unsafe());
    }
    text_ += ',';
  }

  absl::Status EndRow() {
    text_.back() = '\n';
    return text_.size() < kPieceBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    const absl::Status status = sink_(text_);
    text_.clear();
    return status;
  }

 private:
  void Print(auto value) {
    std::array<char, 32> digits;
    text_.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
  }

  const TextSink& sink_;
  std::string text_;
};

// The first row's keys are the header.
absl::Status WriteRows(json::array rows, Writer& writer) {
  if (rows.size() == 0) return Error(kBadFile, "the JSON's table has no rows");
  std::vector<std::string_view> header;
  for (const json::element element : rows) {
    json::object row;
    if (element.get(row) != simdjson::SUCCESS || row.size() == 0 || row.size() > kMostColumns)
      return Error(kBadFile, "a row of the JSON is not an object of 1 to {} keys", kMostColumns);
    if (header.empty()) {
      for (const json::key_value_pair cell : row) writer.Add(header.emplace_back(cell.key));
      RETURN_IF_ERROR(writer.EndRow());
    }
    for (const json::key_value_pair cell : row) {
      if (row.size() > header.size() && std::ranges::count(header, cell.key) == 0)
        return Error(kBadFile, "a row of the JSON has {}, and the first has not", Quote(cell.key));
    }
    for (const std::string_view name : header) {
      json::element cell;
      if (row[name].get(cell) != simdjson::SUCCESS)
        return Error(kBadFile, "a row of the JSON has no {}", Quote(name));
      writer.Add(cell);
    }
    RETURN_IF_ERROR(writer.EndRow());
  }
  return writer.Flush();
}

// `all` has an object for each stage, if `staged`. That has, for each state, an action or the
// chances of some.
absl::Status WriteChances(json::object all, bool staged, Writer& writer) {
  if (staged) writer.Add(std::string_view("stage"));
  for (const std::string_view name : {"state", "action", "probability"}) writer.Add(name);
  const auto add = [&](std::string_view stage, json::object states) -> absl::Status {
    for (const auto [state, choice] : states) {
      const auto row = [&, &state = state](auto action, auto chance) {
        const absl::Status status = writer.EndRow();
        if (staged) writer.Add(stage);
        writer.Add(state);
        writer.Add(action);
        writer.Add(chance);
        return status;
      };
      json::object chances;
      if (choice.get(chances) != simdjson::SUCCESS) {
        RETURN_IF_ERROR(row(choice, std::string_view("1")));
        continue;
      }
      for (const auto [action, chance] : chances) RETURN_IF_ERROR(row(action, chance));
    }
    return absl::OkStatus();
  };
  if (!staged) RETURN_IF_ERROR(add("", all));
  for (const auto [stage, own] : all) {
    if (json::object states; staged && own.get(states) == simdjson::SUCCESS)
      RETURN_IF_ERROR(add(stage, states));
  }
  RETURN_IF_ERROR(writer.EndRow());
  return writer.Flush();
}

}  // namespace

bool IsJson(std::string_view head) {
  const auto skip_spaces = [&] {
    head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  };
  skip_spaces();
  if (head.starts_with('[')) head.remove_prefix(1);
  skip_spaces();
  return head.starts_with('{');
}

absl::Status JsonAsCsv(const std::string& text, const TextSink& sink) {
  json::parser parser;
  json::element all;
  if (const simdjson::error_code error = parser.parse(text).get(all)) {
    if (text.find("}\n{") != std::string::npos || text.find("}\r\n{") != std::string::npos)
      return Error(kBadFile, "the file is JSON Lines, which markval does not read; save it as CSV");
    return Error(kBadFile, "the file starts like JSON, but does not parse: {}",
                 simdjson::error_message(error));
  }
  Writer writer(sink);
  if (json::array rows; all.get(rows) == simdjson::SUCCESS) return WriteRows(rows, writer);
  for (const char* key : {"model", "table", "log"}) {
    if (json::array rows; all[key].get(rows) == simdjson::SUCCESS) return WriteRows(rows, writer);
  }
  int64_t horizon = 0;
  for (const std::string_view key : {"stage_chances", "stage_policy", "chances", "policy"}) {
    json::object policy;
    if (all[key].get(policy) != simdjson::SUCCESS) continue;
    const bool staged = key.starts_with("stage");
    if (!staged && all["horizon"].get(horizon) == simdjson::SUCCESS && horizon > 1)
      return StagesError();
    return WriteChances(policy, staged, writer);
  }
  RETURN_IF_ERROR(CheckNotForeign(text));
  return Error(kBadFile, "the JSON has no model, table, log or policy as markval writes them");
}

}  // namespace markval
