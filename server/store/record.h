#ifndef MARKVAL_SERVER_STORE_RECORD_H_
#define MARKVAL_SERVER_STORE_RECORD_H_

#include <string>
#include <string_view>

#include "server/core/learn/batch.h"

namespace markval {

// A batch as it is stored. One of a named producer with sequence 0 is empty, and records that the
// producer's episodes were cut.
struct BatchRecord {
  std::string_view producer;
  uint64_t sequence = 0;
  learn::Batch batch;
};

std::string Encode(BatchRecord record);
// The result points into `bytes`, which must be aligned to 8. Its batch has yet to be checked.
absl::StatusOr<BatchRecord> DecodeRecord(std::string_view bytes, size_t dimension);

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_RECORD_H_
