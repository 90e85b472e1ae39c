#ifndef MARKVAL_SERVER_FORMATS_OVERRIDES_H_
#define MARKVAL_SERVER_FORMATS_OVERRIDES_H_

#include <array>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/base/array.h"

// Tables that are given by entries with wildcards, of which later ones override earlier ones. The
// entries are kept as they are, and never spread over all that they cover.
namespace markval {

inline constexpr int32_t kAny = -1;

// One entry's numbers. Where it covers a row or a matrix, they run over its last indices.
struct Numbers {
  size_t offset = 0;  // In the file, which orders the entries; 0 for no entry.
  std::vector<double> values;
};

// Probabilities by action, row and column.
class ChanceEntries {
 public:
  enum class Kind : uint8_t { kConstant, kRow, kMatrix, kIdentity };

  explicit ChanceEntries(int32_t columns) : columns_(columns) {}

  void SetOne(int32_t action, int32_t row, int32_t column, size_t offset, double chance);
  void SetRows(int32_t action, int32_t row, Kind kind, Numbers numbers);

  // About how many steps `Row` takes.
  size_t Work(int32_t action, int32_t row) const;
  // Sets `out` to a row's entries other than 0, in order. Returns the offset of the last entry that
  // touches it, or 0.
  size_t Row(int32_t action, int32_t row, std::vector<std::pair<int32_t, double>>& out) const;

 private:
  struct Cell {
    int32_t column;
    size_t offset;
    double chance;
  };
  // The entries with one action and row, or wildcards for them.
  struct Group {
    Kind kind = Kind::kConstant;
    size_t offset = 0;  // Of the last that covers whole rows.
    double constant = 0;
    std::vector<Cell> rows;     // Its entries other than 0.
    std::vector<size_t> first;  // For a matrix, of each row's.
    std::vector<Cell> cells;    // The single entries since.
  };

  // The four groups that may cover a row, and first of all the one with its last whole entry.
  std::array<const Group*, 4> Covering(int32_t action, int32_t row) const;
  static View<Cell> Listed(const Group& group, int32_t row);

  const int32_t columns_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Group> groups_;
};

// Rewards by action, state, next state and observation.
class RewardEntries {
 public:
  using Key = std::array<int32_t, 4>;

  // The reward is values[next * `next_step` + observation * `observation_step` + state *
  // `state_step`].
  struct Entry {
    Numbers numbers;
    size_t state_step = 0;
    size_t next_step = 0;
    size_t observation_step = 0;
  };

  void Set(const Key& key, Entry entry);
  bool by_next() const { return by_next_; }
  bool by_observation() const { return by_observation_; }
  double At(const Key& key) const;

 private:
  absl::flat_hash_map<Key, Entry> entries_;
  std::vector<int> patterns_;  // The sets of indices that are wildcards in some entry, as bits.
  bool by_next_ = false;
  bool by_observation_ = false;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_OVERRIDES_H_
