#include "server/formats/json_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>
#include <variant>

#include "server/formats/cells.h"
#include "server/formats/foreign.h"

namespace markval {
namespace {

constexpr size_t kMostColumns = 100;
constexpr size_t kDeepest = 100;
// The keys that may hold the table, of which the first that a file has is taken. Rows come first,
// and a bare list of them has no key. The rest are policies.
constexpr std::array<std::string_view, 8> kKeys = {
    "", "model", "table", "log", "stage_chances", "stage_policy", "chances", "policy"};
constexpr ptrdiff_t kKeysOfRows = 4;

using Value = std::variant<double, std::string_view>;  // NaN for none.

// A column holds numbers until it meets text, and then holds those as text too.
void Add(const Value& value, FrameColumn& column) {
  const auto add_text = [&](std::string text) {
    if (column.text.empty() || column.text.back() != text) column.text.push_back(std::move(text));
    column.code.push_back(static_cast<int32_t>(column.text.size() - 1));
  };
  const auto spell = [&](double x) { add_text(std::isnan(x) ? "" : fmt::to_string(x)); };
  if (const double* const number = std::get_if<double>(&value))
    return column.code.empty() ? column.number.push_back(*number) : spell(*number);
  std::ranges::for_each(std::exchange(column.number, {}), spell);
  add_text(CellOf(std::string(std::get<std::string_view>(value))));
}

// Gathers the tables as the parser meets their values, so that no tree of the whole file is built.
class Gatherer final : public nlohmann::json::json_sax_t {
 public:
  bool null() override { return Take(NAN); }
  bool boolean(bool flag) override { return Take(flag ? "true" : "false"); }
  bool number_integer(int64_t number) override { return TakeInteger(number); }
  bool number_unsigned(uint64_t number) override { return TakeInteger(number); }
  bool number_float(double number, const std::string& /*text*/) override { return Take(number); }
  bool string(std::string& text) override { return Take(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(/*list=*/false); }
  bool start_array(size_t /*size*/) override { return Open(/*list=*/true); }
  bool end_array() override { return Close(); }
  bool end_object() override { return Close(); }
  bool key(std::string& name) override {
    path_[depth_ - 1] = name;
    return true;
  }
  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const nlohmann::json::exception& fault) override {
    const std::string_view what = fault.what();
    syntax = what.substr(what.find(' ') + 1, what.find("; last read") - what.find(' ') - 1);
    return false;
  }

  std::map<std::string, Frame, std::less<>> tables;  // By their key, which a bare list lacks.
  double horizon = 0;
  absl::Status status;
  std::string syntax;  // What is wrong with that.

 private:
  bool TakeInteger(auto number) {
    const auto near = static_cast<double>(number);
    return std::abs(near) < 0x1p53 ? Take(near) : Take(fmt::to_string(number));
  }

  bool Take(const Value& value) {
    if (depth_ == 1 && path_[0] == "horizon" && std::holds_alternative<double>(value))
      horizon = std::get<double>(value);
    if (table_ == nullptr) return true;
    if (!of_rows_) return AddChoice(value);
    if (depth_ == table_depth_) return RefuseRow();
    return depth_ > table_depth_ + 1 || AddCell(value);
  }

  bool Open(bool list) {
    if (depth_ == kDeepest) return Fail(Error(kBadFile, "the JSON is nested too deeply"));
    if (table_ != nullptr && of_rows_) {
      // A cell that is a list or an object counts as empty.
      if ((list || depth_ > table_depth_) && !Take(NAN)) return false;
    } else if (table_ != nullptr) {
      if (list) return Fail(Error(kBadFile, "the JSON's policy has a list in place of an action"));
    } else if (depth_ == 0 ? list : depth_ == 1 && IsTable(path_[0], list)) {
      table_ = &(tables[path_[0]] = {});
      table_depth_ = depth_ + 1;
      of_rows_ = list;
      rows_ = 0;
      if (path_[0].starts_with("stage")) table_->emplace_back().name = "stage";
      for (const char* name : {"state", "action", "probability"}) {
        if (!list) table_->emplace_back().name = name;
      }
    }
    ++depth_;
    return true;
  }

  bool Close() {
    if (--depth_ < table_depth_) table_ = nullptr;
    if (table_ == nullptr || !of_rows_ || depth_ != table_depth_) return true;
    ++rows_;
    if (std::exchange(cells_, 0) == 0) return RefuseRow();
    const auto lacking = std::ranges::find(*table_, rows_ - 1, &FrameColumn::size);
    return lacking == table_->end() ||
           Fail(Error(kBadFile, "a row of the JSON has no {}", Quote(lacking->name)));
  }

  static bool IsTable(std::string_view name, bool list) {
    const auto* const found = std::ranges::find(kKeys, name);
    return found != kKeys.end() && list == (found - kKeys.begin() < kKeysOfRows);
  }

  // The first row's keys are the header.
  bool AddCell(const Value& value) {
    const std::string& name = path_[table_depth_];
    auto column = cells_ < table_->size() && (*table_)[cells_].name == name
                      ? table_->begin() + static_cast<ptrdiff_t>(cells_)
                      : std::ranges::find(*table_, name, &FrameColumn::name);
    if (++cells_ > kMostColumns) return RefuseRow();
    if (column == table_->end()) {
      if (rows_ > 0)
        return Fail(
            Error(kBadFile, "a row of the JSON has {}, and the first has not", Quote(name)));
      table_->emplace_back().name = name;
      column = table_->end() - 1;
    }
    if (column->size() > rows_)
      return Fail(Error(kBadFile, "a row of the JSON has {} twice", Quote(name)));
    Add(value, *column);
    return true;
  }

  // The keys are the stage, if there is one, and the state. The value is then an action or, after
  // one more key, that action's chance.
  bool AddChoice(const Value& value) {
    const size_t keys = depth_ - 1;
    const size_t columns = table_->size();
    if (keys + 2 != columns && keys + 1 != columns)
      return Fail(Error(kBadFile, "the JSON's policy must give each state an action, or chances"));
    for (size_t i = 0; i < keys; ++i) Add(path_[i + 1], (*table_)[i]);
    Add(value, (*table_)[keys]);
    if (keys + 2 == columns) Add(1.0, table_->back());
    return true;
  }

  bool RefuseRow() {
    return Fail(
        Error(kBadFile, "a row of the JSON is not an object of 1 to {} keys", kMostColumns));
  }
  bool Fail(absl::Status why) {
    status = std::move(why);
    return false;
  }

  size_t depth_ = 0;                        // How many lists and objects are open.
  std::array<std::string, kDeepest> path_;  // The latest key of each.
  // The table that is being read, the depth inside it, and whether it is rows or a policy.
  Frame* table_ = nullptr;
  size_t table_depth_ = 0;
  bool of_rows_ = false;
  size_t rows_ = 0;
  size_t cells_ = 0;  // Of the row that is being read.
};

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

absl::StatusOr<Frame> ReadJsonTable(const std::string& text, bool only_head) {
  Gatherer found;
  if (!nlohmann::json::sax_parse(text, &found) && !only_head) {
    if (text.find("}\n{") != std::string::npos || text.find("}\r\n{") != std::string::npos)
      return Error(kBadFile, "the file is JSON Lines, which markval does not read; save it as CSV");
    RETURN_IF_ERROR(found.status);
    return Error(kBadFile, "the file starts like JSON, but does not parse: {}", found.syntax);
  }
  for (const std::string_view key : kKeys) {
    const auto table = found.tables.find(key);
    if (table == found.tables.end()) continue;
    if (table->second.empty()) return Error(kBadFile, "the JSON's table has no rows");
    if ((key == "chances" || key == "policy") && found.horizon > 1) return StagesError();
    for (FrameColumn& column : table->second) {
      if (only_head) column = {column.name};
    }
    return std::move(table->second);
  }
  RETURN_IF_ERROR(CheckNotForeign(text));
  return Error(kBadFile, "the JSON has no model, table, log or policy as markval writes them");
}

}  // namespace markval
