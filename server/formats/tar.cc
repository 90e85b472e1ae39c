#include "server/formats/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <numeric>

#include "absl/strings/strip.h"
#include "server/core/base/array.h"

namespace markval {
namespace {

constexpr size_t kBlockBytes = 1 << 18;
constexpr size_t kRecordBytes = 512;
constexpr size_t kMostFiles = 100'000;

}  // namespace

absl::StatusOr<std::map<std::string, TarEntry>> ReadTar(std::string_view bytes,
                                                        const TextSink& sink) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  archive_read_support_filter_xz(reader.get());
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK)
    return Error(
        kBadFile,
        "the file is compressed with xz, or is damaged; unless it is a UMB model, unpack it first");
  const auto damaged = [] { return Error(kBadFile, "the archive is damaged or cut short"); };
  std::map<std::string, TarEntry> files;
  std::string block(kBlockBytes, '\0');
  size_t given = 0;
  archive_entry* entry = nullptr;
  for (int code = 0; (code = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (code < ARCHIVE_WARN || archive_entry_size(entry) < 0) return damaged();
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_pathname(entry) == nullptr)
      continue;
    if (files.size() == kMostFiles)
      return Error(kOverLimit, "the archive has more than {} files", kMostFiles);
    const auto size = static_cast<size_t>(archive_entry_size(entry));
    files[std::string(absl::StripPrefix(absl::StripPrefix(archive_entry_pathname(entry), "."),
                                        "/"))] = {given, size};
    for (size_t left = size, count = 0; left > 0; left -= count) {
      count = std::min(left, block.size());
      if (std::cmp_not_equal(archive_read_data(reader.get(), block.data(), count), count))
        return damaged();
      RETURN_IF_ERROR(sink({block.data(), count}));
      given += count;
    }
  }
  return files;
}

TarWriter::TarWriter(TextSink sink)
    : sink_(std::move(sink)), gzip_(std::make_unique<z_stream_s>()) {
  if (deflateInit2(gzip_.get(), Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
}

TarWriter::~TarWriter() { deflateEnd(gzip_.get()); }

// The header of POSIX's ustar format, whose numbers are in octal.
void TarWriter::Begin(const std::string& path, size_t size) {
  constexpr size_t kModeAt = 100;
  constexpr size_t kChecksumAt = 148;
  constexpr size_t kMagicAt = 257;
  if (size >> 33 != 0)
    status_.Update(Error(kOverLimit, "{} would pass the 8 GB that tar allows a file", path));
  std::string header(kRecordBytes, '\0');
  const auto put = [&](size_t at, const std::string& text) { text.copy(&header[at], text.size()); };
  put(0, path);
  put(kModeAt,
      fmt::format("0000644{0}0000000{0}0000000{0}{1:011o}{0}00000000000{0}        0", '\0', size));
  put(kMagicAt, fmt::format("ustar{}00", '\0'));
  put(kChecksumAt, fmt::format("{:06o}{}", std::reduce(header.begin(), header.end(), 0), '\0'));
  pending_.append(std::exchange(padding_, RoundUp(size, kRecordBytes) - size), '\0');
  Write(header);
}

void TarWriter::Write(std::string_view bytes) {
  pending_ += bytes;
  if (pending_.size() >= kBlockBytes) Flush(Z_NO_FLUSH);
}

void TarWriter::Flush(int mode) {
  std::string packed(kBlockBytes, '\0');
  gzip_->next_in = reinterpret_cast<Bytef*>(pending_.data());
  gzip_->avail_in = pending_.size();
  for (gzip_->avail_out = 0; status_.ok() && gzip_->avail_out == 0;) {
    gzip_->next_out = reinterpret_cast<Bytef*>(packed.data());
    gzip_->avail_out = packed.size();
    deflate(gzip_.get(), mode);
    status_ = sink_({packed.data(), packed.size() - gzip_->avail_out});
  }
  pending_.clear();
}

absl::Status TarWriter::Finish() {
  pending_.append(padding_ + 2 * kRecordBytes, '\0');
  Flush(Z_FINISH);
  return status_;
}

}  // namespace markval
