#include "server/formats/rows.h"

#include <algorithm>
#include <array>
#include <utility>

namespace markval {
namespace {

constexpr size_t kMaxRowBytes = 1 << 24;
// A round's cells stay in cache until they are handled.
constexpr size_t kPartBytes = 1 << 13;
constexpr size_t kPartsToARound = 12;

bool IsBreak(char c) { return c == '\n' || c == '\r'; }

// The size of the text through its first line break from `from` on, or all of it.
size_t ThroughBreak(std::string_view text, size_t from) {
  const auto* found = std::find_if(text.begin() + std::min(from, text.size()), text.end(), IsBreak);
  return std::min<size_t>(found - text.begin() + 1, text.size());
}

// The size of the text before its first quote that is not one of two around a whole cell, within
// one line.
size_t PlainSize(std::string_view text, char delimiter) {
  const auto parts = [&](char c) { return c == delimiter || IsBreak(c); };
  for (size_t open = 0, close = 0; (open = text.find('"', close)) != std::string_view::npos;) {
    for (close = open + 1; close < text.size() && text[close] != '"' && !IsBreak(text[close]);)
      ++close;
    if ((open > 0 && !parts(text[open - 1])) || close + 1 >= text.size() || text[close] != '"' ||
        !parts(text[close + 1]))
      return open;
    ++close;
  }
  return text.size();
}

}  // namespace

Rows::Rows(char delimiter, int64_t first_line, OnRow on_row, Pool* pool)
    : on_row_(std::move(on_row)),
      delimiter_(delimiter),
      pool_(pool),
      line_(first_line),
      parts_(2 * kPartsToARound) {
  if (delimiter == ' ') {
    on_row_ = [next = std::move(on_row_),
               filled = std::vector<Field>()](View<Field> cells) mutable {
      filled.clear();
      std::ranges::copy_if(cells, std::back_inserter(filled), &Field::size);
      return next(filled);
    };
  }
  csv_init(&parser_, CSV_STRICT_FINI | CSV_STRICT | CSV_REPALL_NL);
  csv_set_blk_size(&parser_, 1 << 16);
  csv_set_delim(&parser_, delimiter);
}

Rows::~Rows() { csv_free(&parser_); }

absl::Status Rows::Feed(std::string_view text) {
  while (!text.empty() && status_.ok()) {
    if (std::exchange(after_return_, false) && text[0] == '\n') text.remove_prefix(1);
    if (const size_t plain = between_rows_ ? TakePlainLines(text) : 0; plain > 0 || text.empty()) {
      text.remove_prefix(plain);
      continue;
    }
    const size_t size = ThroughBreak(text, 0);
    between_rows_ = false;
    if (csv_parse(&parser_, text.data(), size, OnCell, OnRowEnd, this) != size) {
      return Error(
          kBadFile,
          "line {}: a quote is out of place; quote the whole cell and double the quotes inside it",
          line_);
    }
    if (csv_get_buffer_size(&parser_) + joined_.size() + cells_.size() > kMaxRowBytes) {
      return Error(kOverLimit, "line {}: the row is longer than {} bytes; is a quote left open?",
                   line_, kMaxRowBytes);
    }
    text.remove_prefix(size);
  }
  return status_;
}

absl::Status Rows::Finish() {
  if (csv_fini(&parser_, OnCell, OnRowEnd, this) == 0) return status_;
  return Error(kBadFile, "line {}: a quote is opened and never closed", line_);
}

size_t Rows::TakePlainLines(std::string_view text) {
  text = text.substr(0, PlainSize(text.substr(0, kMaxRowBytes), delimiter_));
  while (!text.empty() && !IsBreak(text.back())) text.remove_suffix(1);
  const size_t size = text.size();
  after_return_ = text.ends_with('\r');
  // In each round, one task handles the parts that were cut in the last, and the others cut more.
  std::span<PlainLines> ready;
  for (size_t round = 0; (!text.empty() || !ready.empty()) && status_.ok(); ++round) {
    std::array<std::string_view, kPartsToARound> texts;
    size_t count = 0;
    for (; count < kPartsToARound && !text.empty(); text.remove_prefix(texts[count++].size())) {
      const size_t end = ThroughBreak(text, kPartBytes);
      texts[count] = text.substr(0, end + (text.substr(end - 1).starts_with("\r\n") ? 1 : 0));
    }
    const std::span<PlainLines> next(&parts_[round % 2 * kPartsToARound], count);
    const auto task = [&](size_t i) {
      if (i > 0) return next[i - 1].Split(texts[i - 1], delimiter_);
      for (const PlainLines& part : ready) Handle(part);
    };
    if (pool_ != nullptr && size > 2 * kPartBytes) {
      pool_->For(1 + count, task);
    } else {
      for (size_t i = 0; i <= count; ++i) task(i);
    }
    ready = next;
  }
  return size;
}

void Rows::Handle(const PlainLines& lines) {
  if (!status_.ok()) return;
  const int64_t first = line_;
  for (const PlainLines::Row& row : lines.rows()) {
    line_ = first + row.line;
    for (const size_t ahead : {1024, 1088})  // The cells are in another core's cache.
      __builtin_prefetch(reinterpret_cast<const char*>(lines.cells(row).data()) + ahead);
    if (absl::Status status = on_row_(lines.cells(row)); !status.ok()) {
      status_ = std::move(status);
      return;
    }
  }
  line_ = first + lines.lines();
}

void Rows::OnCell(void* text, size_t size, void* rows) {
  Rows& self = *static_cast<Rows*>(rows);
  self.joined_.append(static_cast<const char*>(text), size);
  self.cells_.push_back({nullptr, static_cast<uint32_t>(size)});
}

void Rows::OnRowEnd(int terminator, void* rows) {
  Rows& self = *static_cast<Rows*>(rows);
  for (const char* at = self.joined_.data(); Field & cell : self.cells_)
    cell.begin = std::exchange(at, at + cell.size);
  if (self.status_.ok() && !self.joined_.empty()) self.status_ = self.on_row_(self.cells_);
  self.line_ += 1 + std::ranges::count(self.joined_, '\n');
  self.joined_.clear();
  self.cells_.clear();
  self.after_return_ = terminator == '\r';
  self.between_rows_ = true;
}

}  // namespace markval
