#include "server/formats/decoder.h"

#define ZLIB_CONST
#include <zlib.h>

#include "server/core/base/memory.h"
#include "server/formats/foreign.h"
#include "server/formats/json_table.h"

namespace markval {

Decoder::Decoder(TextSink sink, FrameSink on_json, bool takes_archives)
    : sink_(std::move(sink)), on_json_(std::move(on_json)), takes_archives_(takes_archives) {}

Decoder::~Decoder() {
  if (gzip_) inflateEnd(gzip_.get());
}

absl::Status Decoder::Feed(std::string_view bytes) {
  if (magic_.size() < 2) {
    const size_t taken = std::min(bytes.size(), 2 - magic_.size());
    magic_ += std::exchange(bytes, bytes.substr(taken)).substr(0, taken);
    if (magic_.size() < 2) return absl::OkStatus();
    if (magic_ == "\x1F\x8B") {
      gzip_ = std::make_unique<z_stream_s>();
      if (inflateInit2(gzip_.get(), 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
    }
    RETURN_IF_ERROR(Feed(magic_));
  }
  return gzip_ ? Inflate(bytes) : Pass(bytes, /*last=*/false);
}

absl::Status Decoder::Inflate(std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  std::string text(1 << 16, '\0');
  gzip_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  gzip_->avail_in = bytes.size();
  do {
    if (whole_) inflateReset(gzip_.get());
    gzip_->next_out = reinterpret_cast<Bytef*>(text.data());
    gzip_->avail_out = text.size();
    const int code = inflate(gzip_.get(), Z_NO_FLUSH);
    whole_ = code == Z_STREAM_END;
    if (code != Z_OK && code != Z_BUF_ERROR && !whole_)
      return Error(kBadFile, "the gzip data is damaged");
    RETURN_IF_ERROR(ReserveMemory("the file", 1e6));
    RETURN_IF_ERROR(Pass({text.data(), text.size() - gzip_->avail_out}, /*last=*/false));
  } while (gzip_->avail_in > 0 || (gzip_->avail_out == 0 && !whole_));
  return absl::OkStatus();
}

absl::Status Decoder::Pass(std::string_view text, bool last, bool only_head) {
  if (kind_ == Kind::kText || kind_ == Kind::kArchive) return sink_(text);
  held_ += text;
  if (kind_ == Kind::kUnknown && (held_.size() >= kSignatureBytes || last)) {
    if (takes_archives_ && MayBeArchive(held_)) {
      kind_ = Kind::kArchive;
      return sink_(std::exchange(held_, {}));
    }
    RETURN_IF_ERROR(CheckIsText(held_));
    if (held_.starts_with("\xEF\xBB\xBF")) held_.erase(0, 3);
    kind_ = on_json_ && IsJson(held_) ? Kind::kJson : Kind::kText;
    if (kind_ == Kind::kText) return sink_(std::exchange(held_, {}));
  }
  RETURN_IF_ERROR(ReserveMemory("the file", 20.0 * static_cast<double>(held_.size())));
  if (!last) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Frame frame, ReadJsonTable(std::exchange(held_, {}), only_head));
  return on_json_(frame);
}

absl::Status Decoder::Finish(bool only_head) {
  if (!whole_ && !only_head) return Error(kBadFile, "the gzip data is cut short");
  return Pass(magic_.size() < 2 ? magic_ : "", /*last=*/true, only_head);
}

}  // namespace markval
