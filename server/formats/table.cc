// How a table's bytes or typed columns become a header and rows.

#include "server/formats/table.h"

#include <fmt/format.h>
#include <utf8.h>

#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/formats/dialect.h"
#include "server/formats/foreign.h"

namespace markval {
namespace {

constexpr size_t kHeadBytes = 1 << 16;
// A head with fewer lines, as of a wide matrix, grows until it has them or is as long as this.
constexpr int64_t kLeastHeadLines = 8;
constexpr size_t kLongestHead = 1 << 24;
// A table's start has about so many cells, in at least one row.
constexpr size_t kStartCells = 1 << 13;

absl::Status Mixed() {
  return Error(kBadFile, "a table comes either as bytes, or as frames with the same columns");
}

absl::Status CheckFrame(const Frame& frame) {
  for (const FrameColumn& column : frame) {
    const auto fits = [&](int32_t code) { return code >= -1 && code < std::ssize(column.text); };
    if (column.size() == frame[0].size() && (column.number.empty() || column.code.empty()) &&
        std::ranges::all_of(column.code, fits))
      continue;
    return Error(kBadFile, "the frame's column {} needs {} numbers, or as many codes of its text",
                 Quote(column.name), frame[0].size());
  }
  return absl::OkStatus();
}

}  // namespace

Table::Table(Reader reader, ReadOptions options)
    : reader_(std::move(reader)), options_(std::move(options)), head_wanted_(kHeadBytes) {}

absl::Status Table::Feed(std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  has_bytes_ = true;
  return frame_line_ == 0 ? decoder_.Feed(bytes) : Mixed();
}

absl::Status Table::TakeText(std::string_view text) {
  if (rows_) return rows_->Feed(text);
  head_ += text;
  if (head_.size() < head_wanted_) return absl::OkStatus();
  head_wanted_ = 2 * head_.size();
  const auto lines = std::max(std::ranges::count(head_, '\n'), std::ranges::count(head_, '\r'));
  return lines < kLeastHeadLines && head_.size() < kLongestHead ? absl::OkStatus() : StartText();
}

absl::Status Table::StartText() {
  const Dialect dialect =
      FindDialect(head_, reader_.columns, options_.columns, reader_.may_be_matrix);
  if (dialect.named < 3) RETURN_IF_ERROR(CheckNotForeign(head_));
  has_comments_ = dialect.has_comments;
  numbers_ = NumberReader(dialect.delimiter == ';');
  const bool whole = head_wanted_ == 0;
  head_ = {};

  TableStart start;
  std::optional<Rows> first;
  first.emplace(dialect.delimiter, dialect.line, [&](View<Field> cells) {
    std::vector<std::string> texts;
    for (const Field& cell : cells) texts.emplace_back(cell.text());
    if (start.names.empty()) {
      start.names = std::move(texts);
      header_line_ = first->line();
    } else {
      start.rows.push_back({first->line(), std::move(texts)});
    }
    return start.rows.size() * start.names.size() < kStartCells ? absl::OkStatus()
                                                                : absl::CancelledError();
  });
  absl::Status status = first->Feed(dialect.text);
  if (whole && status.ok()) status = first->Finish();
  if (start.names.empty()) return status;  // A fault in a later row is met in its turn.
  // R leaves out the header of its row names.
  const auto is_longer = [&](const TableStart::Row& row) {
    return row.cells.size() == start.names.size() + 1 && !row.cells.back().empty();
  };
  if ((dialect.delimiter == ' ' || dialect.delimiter == '\t') && !start.rows.empty() &&
      std::ranges::all_of(start.rows, is_longer))
    start.names.insert(start.names.begin(), "");
  RETURN_IF_ERROR(Start(std::move(start)));

  const auto on_row = [this](View<Field> cells) {
    return line() == header_line_ ? absl::OkStatus() : HandleRow(cells);
  };
  return rows_.emplace(dialect.delimiter, dialect.line, on_row, options_.pool).Feed(dialect.text);
}

absl::Status Table::Feed(const Frame& frame) {
  if (frame.empty()) return absl::OkStatus();
  if (has_bytes_ || (frame_line_ != 0 && frame.size() != width_)) return Mixed();
  return TakeFrame(frame);
}

absl::Status Table::TakeFrame(const Frame& frame) {
  RETURN_IF_ERROR(CheckFrame(frame));
  std::vector<Field> cells(frame.size());
  const auto move_to = [&](size_t row) {
    for (size_t i = 0; i < frame.size(); ++i) {
      const FrameColumn& column = frame[i];
      Field& cell = cells[i] = {"", 0};
      if (column.number.empty()) {
        if (const int32_t code = column.code[row]; code >= 0)
          cell = {column.text[code].data(), static_cast<uint32_t>(column.text[code].size())};
      } else if (const double x = column.number[row]; std::isfinite(x)) {
        const bool index = x >= 0 && x <= INT32_MAX && x == static_cast<int32_t>(x);
        cell = {kTyped, 1, index ? static_cast<int32_t>(x) : -1, x};
      } else if (std::isinf(x)) {
        cell = x > 0 ? Field{"inf", 3} : Field{"-inf", 4};
      }
    }
    cells_ = cells;
  };
  const size_t rows = frame[0].size();
  if (frame_line_ == 0) {
    frame_line_ = header_line_;
    spelt_.resize(frame.size());
    TableStart start;
    for (const FrameColumn& column : frame) {
      start.names.push_back(column.name);
      typed_.push_back(column.code.empty());
    }
    for (size_t row = 0; row < rows && row * frame.size() < kStartCells; ++row) {
      move_to(row);
      start.rows.push_back({header_line_ + 1 + static_cast<int64_t>(row)});
      for (int i = 0; i < std::ssize(frame); ++i) start.rows.back().cells.emplace_back(TextAt(i));
    }
    RETURN_IF_ERROR(Start(std::move(start)));
  }
  for (size_t row = 0; row < rows; ++row) {
    move_to(row);
    ++frame_line_;
    if (std::ranges::any_of(cells, &Field::size)) RETURN_IF_ERROR(HandleRow(cells));
  }
  return absl::OkStatus();
}

std::string_view Table::Spell(int position) {
  return spelt_[position] = fmt::to_string(cells_[position].number + 0.0);
}

absl::Status Table::Start(TableStart start) {
  constexpr size_t kMostColumns = 3 * kMaxDenseFeatures;
  absl::Status status;
  if (start.names.size() > kMostColumns) {
    status = Error(kOverLimit, "there are more than {} columns", kMostColumns);
  } else if (!std::ranges::all_of(start.names, [](auto& name) { return utf8::is_valid(name); })) {
    status = Error(kBadFile, "the text is not UTF-8; save the file as CSV UTF-8");
  } else {
    width_ = start.names.size();
    for (TableStart::Row& row : start.rows) row.cells.resize(width_);
    status = reader_.on_start(start);
  }
  return status.ok() ? status : Prefixed(fmt::format("line {}", header_line_), status);
}

absl::StatusOr<Header> Table::Match(const TableStart& start, std::set<int> reserved) const {
  return Header::Match(start.names, reader_.columns, options_.columns, std::move(reserved));
}

void Table::SetHeader(Header header, const TableStart& start, std::vector<int> numeric) {
  header_ = std::move(header);
  for (int column = 0; column < std::ssize(header_.columns()); ++column) {
    if (Has(column) && header_.columns()[column].holds == Column::Holds::kNumbers)
      numeric.push_back(header_.position(column));
    numeric.insert(numeric.end(), header_.parts(column).begin(), header_.parts(column).end());
  }
  // A frame's typed numbers say nothing of how its text is written.
  std::erase_if(numeric, [&](int position) { return frame_line_ != 0 && typed_[position]; });
  for (const TableStart::Row& row : start.rows) {
    for (const int position : numeric) {
      const std::string_view cell = row.cells[position];
      numbers_.Preview(cell.substr(0, cell.find('%')), row.line);
    }
  }
}

absl::Status Table::HandleRow(View<Field> cells) {
  cells_ = cells;
  if (has_comments_ && cells[0].text().starts_with('#')) return absl::OkStatus();
  size_t size = cells.size();
  while (size > width_ && cells[size - 1].size == 0) --size;
  if (size != width_) {
    return Error(kBadFile, "line {}: the row has {} cells and the header has {}", line(), size,
                 width_);
  }
  ++count_;
  return reader_.on_row();
}

absl::Status Table::Finish() {
  if (frame_line_ == 0) RETURN_IF_ERROR(decoder_.Finish(options_.only_head));
  if (frame_line_ == 0) {  // JSON would have come as a frame by now.
    head_wanted_ = 0;
    if (!rows_) RETURN_IF_ERROR(StartText());
    if (rows_) RETURN_IF_ERROR(rows_->Finish());
  }
  if (count_ > 0) return numbers_.Finish();
  return Error(kBadFile, "the file {}", width_ == 0 ? "is empty" : "has a header but no rows");
}

}  // namespace markval
