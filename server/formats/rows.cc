#include "server/formats/rows.h"

#include <algorithm>

namespace markval {
namespace {

constexpr size_t kMaxRowBytes = 1 << 24;

// As the parser does.
std::string_view Trimmed(const char* begin, const char* end) {
  while (begin < end && (*begin == ' ' || *begin == '\t')) ++begin;
  while (begin < end && (end[-1] == ' ' || end[-1] == '\t')) --end;
  return {begin, end};
}

}  // namespace

Rows::Rows(char delimiter, int64_t first_line, OnRow on_row)
    : on_row_(std::move(on_row)), line_(first_line) {
  for (const unsigned char c : {delimiter, '"', '\r', '\n'}) special_[c] = true;
  csv_init(&parser_, CSV_STRICT_FINI | CSV_STRICT | CSV_REPALL_NL);
  csv_set_blk_size(&parser_, 1 << 16);
  csv_set_delim(&parser_, delimiter);
}

Rows::~Rows() { csv_free(&parser_); }

absl::Status Rows::Feed(std::string_view text) {
  while (!text.empty() && status_.ok()) {
    if (between_rows_) text.remove_prefix(SplitPlainLines(text));
    if (text.empty() || !status_.ok()) break;
    const size_t size =
        std::min<size_t>(std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) -
                             text.begin() + 1,
                         text.size());
    between_rows_ = false;
    if (csv_parse(&parser_, text.data(), size, OnCell, OnRowEnd, this) != size) {
      return Error(
          kBadFile,
          "line {}: a quote is out of place; quote the whole cell and double the quotes inside it",
          line_);
    }
    if (csv_get_buffer_size(&parser_) + joined_.size() + ends_.size() > kMaxRowBytes) {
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

size_t Rows::SplitPlainLines(std::string_view text) {
  const char* row = text.data();
  const char* cell = row;
  for (const char *at = row, *const end = row + text.size(); at < end; ++at) {
    if (!special_[static_cast<unsigned char>(*at)]) continue;
    if (*at == '"') break;
    const bool last = *at == '\n' || *at == '\r';
    if (!last || at > row) cells_.push_back(Trimmed(cell, at));
    cell = at + 1;
    if (!last) continue;
    EndRow(*at);
    row = cell;
    if (!status_.ok()) break;
  }
  cells_.clear();
  return row - text.data();
}

void Rows::OnCell(void* text, size_t size, void* rows) {
  Rows& self = *static_cast<Rows*>(rows);
  self.joined_.append(static_cast<const char*>(text), size);
  self.ends_.push_back(self.joined_.size());
}

void Rows::OnRowEnd(int terminator, void* rows) {
  Rows& self = *static_cast<Rows*>(rows);
  for (size_t begin = 0; const size_t end : self.ends_) {
    self.cells_.emplace_back(self.joined_.data() + begin, end - begin);
    begin = end;
  }
  self.EndRow(terminator);
  self.line_ += std::ranges::count(self.joined_, '\n');
  self.joined_.clear();
  self.ends_.clear();
  self.between_rows_ = true;
}

void Rows::EndRow(int terminator) {
  if (status_.ok() && !std::ranges::all_of(cells_, &std::string_view::empty))
    status_ = on_row_(cells_);
  if (!(terminator == '\n' && after_return_ && cells_.empty())) ++line_;
  after_return_ = terminator == '\r';
  cells_.clear();
}

}  // namespace markval
