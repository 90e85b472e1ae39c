#ifndef MARKVAL_SERVER_FORMATS_FILES_H_
#define MARKVAL_SERVER_FORMATS_FILES_H_

#include <optional>
#include <string>
#include <string_view>

#include "server/formats/companions.h"
#include "server/formats/model_table.h"
#include "server/formats/policy_table.h"

namespace markval {

// Reads a file in any of the formats of its kind, fed in any pieces. Its first lines say which. A
// table is read as it comes, and the others once they are whole.
template <typename Result, typename Reader>
class AnyFile {
 public:
  explicit AnyFile(ReadOptions options = {}) : options_(std::move(options)) {}

  absl::Status Feed(std::string_view bytes) { return decoder_.Feed(bytes); }
  // A table may come as typed columns instead.
  absl::Status Feed(const Frame& frame);
  // The files that go with a model's.
  Companions& companions() { return companions_; }
  absl::StatusOr<Result> Finish() &&;

 private:
  absl::Status TakeText(std::string_view text);
  absl::Status Choose();

  const ReadOptions options_;
  Decoder decoder_{[this](std::string_view text) { return TakeText(text); },
                   [this](const Frame& frame) { return Feed(frame); },
                   std::is_same_v<Result, Model>};
  Companions companions_;
  bool chosen_ = false;
  std::string text_;
  std::optional<Reader> table_;
};

// A table, Cassandra's format, or a model checker's. Of a file in PRISM's language, the model has
// only the `program` of its definition.
using ModelFile = AnyFile<Model, ModelTable>;
// A table, or alpha vectors.
using PolicyFile = AnyFile<Policy, PolicyTable>;

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_FILES_H_
