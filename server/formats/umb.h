#ifndef MARKVAL_SERVER_FORMATS_UMB_H_
#define MARKVAL_SERVER_FORMATS_UMB_H_

#include <string_view>

#include "server/core/base/disk_file.h"
#include "server/core/model/builder.h"
#include "server/formats/decoder.h"

// UMB, the unified Markov binary format of the model checkers PRISM, Storm and Modest: a tar
// archive of an index in JSON and of little-endian arrays. What it has no place for is kept
// among the parameters of the tool, and in annotations and files named `markval`.
namespace markval {

// `bytes` may be compressed with xz.
absl::StatusOr<Model> ReadUmb(std::string_view bytes, bool normalize);

// Takes some pairs in order, or a part of the start. `others` has each pair's rewards after the
// first.
using PairSink = std::function<absl::Status(const ModelChunk& chunk, View<double> others)>;

// The same for a file that is too large to hold, which is unpacked into `room`. The pairs and start
// go to `sink`, unchecked. The model has all else but its sets, and only the names of its rewards.
absl::StatusOr<Model> PassUmb(DiskFile& file, DiskFile& room, const PairSink& sink);

// Gives `sink` the bytes of a built model's file, which is compressed with gzip.
absl::Status WriteUmb(const Model& model, const TextSink& sink);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_UMB_H_
