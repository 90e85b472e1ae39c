#ifndef MARKVAL_SERVER_RPC_TABLE_UPLOAD_H_
#define MARKVAL_SERVER_RPC_TABLE_UPLOAD_H_

#include <map>
#include <memory>
#include <optional>

#include "markval/v1/features.pb.h"
#include "server/core/model/transition_columns.h"
#include "server/core/question/changes.h"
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

// Gathers the chunks of some arrays of Numbers.
class NumbersUpload {
 public:
  absl::Status Add(const v1::Numbers& chunk);
  absl::Status Add(const google::protobuf::RepeatedPtrField<v1::Numbers>& chunks);
  // They refer to this. Refuses one whose values do not fill its shape.
  absl::StatusOr<std::vector<question::Numbers>> Arrays() const;
  // As the rewards of a model's columns, whatever their shapes.
  TransitionColumns TakeRewards() &&;

 private:
  struct Held {
    std::string name;
    std::vector<int32_t> shape;
    Array<double> values;
  };

  std::vector<Held> held_;
  std::map<std::string, size_t> index_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_TABLE_UPLOAD_H_
