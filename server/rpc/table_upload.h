#ifndef MARKVAL_SERVER_RPC_TABLE_UPLOAD_H_
#define MARKVAL_SERVER_RPC_TABLE_UPLOAD_H_

#include <memory>
#include <optional>

#include "markval/v1/features.pb.h"
#include "server/formats/number_table.h"

namespace markval {

// Gathers the chunks of a NumberTable, whichever call carries them. Errors start with its `name`.
class TableUpload {
 public:
  explicit TableUpload(const char* name) : name_(name) {}

  absl::Status Add(const v1::NumberTable& chunk);
  // Null if no chunk held anything.
  absl::StatusOr<std::shared_ptr<const features::FeatureTable>> Finish() &&;

 private:
  absl::StatusOr<features::FeatureTable> FromColumns();

  const char* name_;
  std::optional<NumberTable> file_;
  features::FeatureTable table_;
  Array<int32_t> entries_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_TABLE_UPLOAD_H_
