#ifndef MARKVAL_SERVER_CORE_MODEL_BUILDER_H_
#define MARKVAL_SERVER_CORE_MODEL_BUILDER_H_

#include <cstdint>
#include <optional>

#include "server/core/base/error.h"
#include "server/core/model/model.h"
#include "server/core/model/row_store.h"

namespace markval::inline model {

// A chunk of a model, with the columns and meaning of ModelColumns in model.proto.
struct ModelChunk {
  View<int32_t> state;
  View<int32_t> action;
  View<double> reward;
  View<int32_t> successors;
  View<double> termination;
  View<int32_t> next_state;
  View<double> probability;
  View<double> start;
};

// Refuses columns whose lengths do not match.
absl::Status CheckSizes(const ModelChunk& chunk);

// Counts them, and names some in the import summary.
void NoteTerminalStates(Model& model);

// The one place where a model is validated. It works on each chunk as it comes, so a model is
// never held twice. An error about one pair has that pair's number as its row.
class ModelBuilder {
 public:
  // `states` must be within kMaxStates. The expected sizes are only hints.
  explicit ModelBuilder(int32_t states, int64_t expected_pairs = 0,
                        int64_t expected_transitions = 0);

  // Labels may be added here at any time. States and actions without them are numbered.
  Spaces& spaces() { return spaces_; }
  // Has each pair's probabilities divided by their sum, whatever that is.
  void Normalize() { normalizes_ = true; }
  // Has them taken as rates, in continuous time.
  void TakeRates() { rates_ = true; }
  // Has it make only the share of one rank, which may have no pairs. Its states are then numbered
  // from 0, and its columns as in the whole model. REQUIRES: it is given no other states' pairs,
  // and no start.
  void KeepTo(StateRange own) { own_ = own; }
  bool rates() const { return rates_; }
  int32_t states() const { return states_; }

  absl::Status Add(const ModelChunk& chunk);
  absl::StatusOr<Model> Finish() &&;

 private:
  absl::Status AddPairs(const ModelChunk& chunk);
  absl::Status AddSuccessors(View<int32_t> next_state, View<double> probability);
  void Count(View<double> weights, double termination);
  // Gives the first pair that lacks a row this one.
  absl::Status AddRates(View<int32_t> columns, View<double> rates, double termination);
  // Checks the row of the first pair that lacks one.
  absl::Status CheckRow(const RawRow& row) const;
  absl::Status PairError(size_t pair, const std::string& text) const;
  absl::Status FinishLabels();
  absl::Status FinishStart();
  // Sorts the pairs by state and action, and returns the number under which each was added.
  absl::StatusOr<Array<uint32_t>> SortPairs(View<uint32_t> first_pair);

  const int32_t states_;
  std::optional<StateRange> own_;
  int32_t actions_ = 0;
  Spaces spaces_;
  Model model_;
  RowStore rows_;
  Array<int32_t> state_;
  Array<int32_t> successors_;
  Array<double> termination_;  // Ends at the last chunk that had the column.
  bool sorted_ = true;
  bool normalizes_ = false;
  bool counted_ = true;  // All the weights that it has normalised are whole.
  bool rates_ = false;
  int64_t renormalised_ = 0;

  // Successors that do not yet make a whole row of a known pair.
  Array<int32_t> waiting_next_state_;
  Array<double> waiting_probability_;
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_BUILDER_H_
