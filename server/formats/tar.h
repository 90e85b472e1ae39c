#ifndef MARKVAL_SERVER_FORMATS_TAR_H_
#define MARKVAL_SERVER_FORMATS_TAR_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "server/formats/decoder.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace markval {

// Where a file lies among the bytes of all.
struct TarEntry {
  size_t first;
  size_t size;
};

// Gives `sink` the bytes of each file of an archive in turn, and returns the files by their paths.
// The archive may be compressed with xz.
absl::StatusOr<std::map<std::string, TarEntry>> ReadTar(std::string_view bytes,
                                                        const TextSink& sink);

// Writes an archive, compressed with gzip. The first failure is kept for Finish. libarchive's
// writer would bring in all its formats, and their libraries.
class TarWriter {
 public:
  explicit TarWriter(TextSink sink);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  // Starts a file, whose `size` bytes are to follow. REQUIRES: a path of under 100 bytes.
  void Begin(const std::string& path, size_t size);
  void Write(std::string_view bytes);
  template <typename Number>
  void Put(Number number) {
    Write({reinterpret_cast<const char*>(&number), sizeof number});
  }
  absl::Status Finish();

 private:
  void Flush(int mode);

  const TextSink sink_;
  absl::Status status_;
  std::string pending_;
  size_t padding_ = 0;  // That ends the file at hand.
  const std::unique_ptr<z_stream_s> gzip_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_TAR_H_
