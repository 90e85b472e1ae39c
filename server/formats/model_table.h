#ifndef MARKVAL_SERVER_FORMATS_MODEL_TABLE_H_
#define MARKVAL_SERVER_FORMATS_MODEL_TABLE_H_

#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "server/core/model/outcomes.h"
#include "server/formats/companions.h"
#include "server/formats/other_rewards.h"
#include "server/formats/table.h"
#include "server/formats/wide_layout.h"

namespace markval {

// Reads a model from a table with a row for each transition, in any order, or with a column for
// each next state. One with no actions is a chain, whose only action is `0`.
class ModelTable {
 public:
  explicit ModelTable(const ReadOptions& options = {});

  absl::Status Feed(std::string_view bytes) { return table_.Feed(bytes); }
  absl::Status Feed(const Frame& frame) { return table_.Feed(frame); }
  // The `companions` may have the rewards.
  absl::StatusOr<Model> Finish(const Companions& companions = {}) &&;

 private:
  absl::Status Start(const TableStart& start);
  absl::Status StartWide(const TableStart& start);
  // Reads the columns that both layouts have.
  absl::Status ReadPair(Transition& row);
  absl::Status ReadRow();
  absl::Status ReadWideRow();
  absl::Status Add(const Transition& row) {
    if (transitions_.size() == transitions_.capacity()) [[unlikely]]
      RETURN_IF_ERROR(MakeRoom());
    transitions_.push_back(row);
    return absl::OkStatus();
  }
  absl::Status AddFlow(const Transition& row, double flow);
  absl::Status MakeRoom();
  // Decides whether the whole table holds rates, and if so completes it.
  absl::Status SettleRates(const Companions& companions);

  // Numbers the labels for good.
  void Renumber();
  absl::Status CheckLabels() const;
  // Refuses a square matrix in which a state seems to have one name as a row and another as a
  // column.
  absl::Status CheckSquare() const;
  // Adds the rewards of the other tables, and returns whether all the rewards are costs.
  absl::StatusOr<bool> AddOtherRewards(const Companions& companions,
                                       std::vector<std::string>& notes);
  // Why the probabilities may be something else, which dividing by their sums would hide. Empty if
  // there is no sign of that.
  std::string DoubtAboutSums() const;

  Table table_;
  bool rates_;
  int weight_;  // The column that says how likely a transition is.
  Array<double> low_;
  Array<double> high_;
  OtherRewards rewards_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, double> flows_;  // For each pair that has one.
  std::optional<WideLayout> wide_;
  std::vector<int32_t> wide_states_;  // The label of each of its next states.
  std::vector<int32_t> wide_rows_;    // The same for each row of a chain.
  std::vector<bool> has_wide_row_;    // For each state.
  std::vector<int> rowless_;          // The positions of the next states that have none.
  std::vector<int> numeric_others_;   // The positions of ignored columns that hold numbers.
  Spaces spaces_;
  Array<Transition> transitions_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_MODEL_TABLE_H_
