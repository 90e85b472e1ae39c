#ifndef MARKVAL_SERVER_FORMATS_FILES_H_
#define MARKVAL_SERVER_FORMATS_FILES_H_

#include <optional>
#include <string>
#include <string_view>

#include "server/formats/model_table.h"
#include "server/formats/policy_table.h"

namespace markval {

// Reads a file in any of the formats of its kind, fed in any pieces. Its first lines say which. A
// table is read as it comes, and the others once they are whole.
template <typename Result, typename Rows>
class AnyFile {
 public:
  absl::Status Feed(std::string_view bytes);
  absl::StatusOr<Result> Finish() &&;

 private:
  absl::Status Choose();

  bool chosen_ = false;
  std::string text_;
  std::optional<Rows> table_;
};

// A table, or Cassandra's format.
using ModelFile = AnyFile<Model, ModelTable>;
// A table, or alpha vectors.
using PolicyFile = AnyFile<Policy, PolicyTable>;

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_FILES_H_
