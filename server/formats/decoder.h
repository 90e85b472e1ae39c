#ifndef MARKVAL_SERVER_FORMATS_DECODER_H_
#define MARKVAL_SERVER_FORMATS_DECODER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/core/base/error.h"
#include "server/formats/frame.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace markval {

using TextSink = std::function<absl::Status(std::string_view)>;
using FrameSink = std::function<absl::Status(const Frame&)>;

// Turns the pieces of a file into plain text. It undoes gzip, and drops a byte-order mark.
class Decoder {
 public:
  // With `on_json`, it gives that the table of a JSON file, in place of any text. If it
  // `takes_archives`, it passes on the bytes of one.
  explicit Decoder(TextSink sink, FrameSink on_json = nullptr, bool takes_archives = false);
  ~Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  absl::Status Feed(std::string_view bytes);
  // If it was given `only_head`, the file may be cut short.
  absl::Status Finish(bool only_head = false);
  bool is_archive() const { return kind_ == Kind::kArchive; }

 private:
  absl::Status Inflate(std::string_view bytes);
  absl::Status Pass(std::string_view text, bool last, bool only_head = false);

  const TextSink sink_;
  const FrameSink on_json_;
  const bool takes_archives_;
  std::string magic_;  // The first two bytes.
  std::unique_ptr<z_stream_s> gzip_;
  bool whole_ = true;  // The last gzip member has ended.
  std::string held_;   // The start of the text, or all of it if it is JSON.
  enum class Kind : uint8_t { kUnknown, kText, kJson, kArchive } kind_ = Kind::kUnknown;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_DECODER_H_
