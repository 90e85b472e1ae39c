#ifndef MARKVAL_SERVER_FORMATS_MODEL_TABLE_H_
#define MARKVAL_SERVER_FORMATS_MODEL_TABLE_H_

#include <cstdint>
#include <string_view>

#include "server/core/model/outcomes.h"
#include "server/formats/table.h"

namespace markval {

// Reads a model from a table with one row for each transition, in any order.
class ModelTable {
 public:
  explicit ModelTable(const ReadOptions& options = {});

  absl::Status Feed(std::string_view bytes) { return table_.Feed(bytes); }
  absl::StatusOr<Model> Finish() &&;

 private:
  absl::Status ReadRow();
  // Numbers the labels for good.
  void Renumber();
  // Refuses a state that is terminal only because its label is another's, mistyped.
  absl::Status CheckTerminalLabels(const Model& model) const;

  const bool normalize_;
  Table table_;
  Spaces spaces_;
  Array<Transition> transitions_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_MODEL_TABLE_H_
