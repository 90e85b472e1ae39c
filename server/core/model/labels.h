#ifndef MARKVAL_SERVER_CORE_MODEL_LABELS_H_
#define MARKVAL_SERVER_CORE_MODEL_LABELS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/base/error.h"
#include "server/core/model/states.h"
#include "server/core/model/variables.h"

namespace markval::inline model {

// An append-only dictionary between text and indices. While every label is its own index in
// decimal, or is spelt from the values of variables, no text is stored.
class Labels {
 public:
  explicit Labels(int32_t count = 0) : numbered_(count) {}
  // REQUIRES: there are at most kMaxClusterStates.
  explicit Labels(std::shared_ptr<const Valuations> valuations)
      : numbered_(0),
        spelt_(static_cast<int32_t>(valuations->size())),
        valuations_(std::move(valuations)) {}

  int32_t size() const { return numbered_ + spelt_ + static_cast<int32_t>(names_.size()); }
  // Null unless every label is spelt from variables.
  std::shared_ptr<const Valuations> valuations() const {
    return names_.empty() ? valuations_ : nullptr;
  }
  // Whether every label is its index.
  bool numbered() const { return names_.empty() && spelt_ == 0; }
  // Whether every label is the usual spelling of an integer that FindSmall finds.
  bool all_small_integers() const { return index_.empty() && spelt_ == 0; }
  std::string operator[](int32_t index) const;

  std::optional<int32_t> Find(std::string_view label) const;
  // The index of the label that spells an integer, or -1 if it has none or needs Find.
  int32_t FindSmall(int64_t number) const {
    if (number < numbered_) return number < 0 ? -1 : static_cast<int32_t>(number);
    return number < std::ssize(by_number_) ? by_number_[number] : -1;
  }
  // The label's index, which is `size()` if it is new.
  int32_t Intern(std::string_view label);
  // The same for the label that spells `size()`, while all are numbered.
  int32_t AddNumber() { return numbered_++; }
  // Appends a label, refusing one that is repeated, empty or too long.
  absl::Status Append(std::string_view label, Reason reason);

  // Puts the labels in numeric order if all are integers. Returns each old index's new one.
  std::vector<int32_t> SortIfIntegers();

 private:
  int32_t numbered_;   // The first this many labels are their indices.
  int32_t spelt_ = 0;  // Or else this many are those of `valuations_`.
  std::shared_ptr<const Valuations> valuations_;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, int32_t> index_;
  // In place of that, the index of each label that is a small integer, or -1.
  std::vector<int32_t> by_number_;
};

// The point that each label spells, such as `3`, `(2, 5)` or `x=2, y=5`, one after another.
absl::StatusOr<Array<double>> PointsOfLabels(const Labels& states);

// In a point, a value that is missing.
inline constexpr double kMissing = -1e30;

// An axis that is a column of a log. A point has a category as its index.
struct StateColumn {
  bool nominal() const { return categories.size() > 0; }

  std::string name;
  Labels categories;
  bool has_numbers = false;
  bool has_gaps = false;   // Some value has been missing.
  bool of_policy = false;  // It has the action that a given policy takes, and is the last.
};

// The states and actions of a model, policy or session.
struct Spaces {
  Labels states;
  Labels actions;
  Box box;                           // In place of `states`, where they are points.
  std::vector<StateColumn> columns;  // Empty, or one for each axis of the box.

  bool has_policy_column() const { return !columns.empty() && columns.back().of_policy; }
  std::string AxisName(size_t axis) const {
    return columns.empty() ? "state_" + std::to_string(axis) : columns[axis].name;
  }

  // "state 'x'" and "state 'x', action 'y'", for messages.
  std::string Name(int32_t state) const;
  std::string Name(int32_t state, int32_t action) const;
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_LABELS_H_
