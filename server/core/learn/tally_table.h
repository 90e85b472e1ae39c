#ifndef MARKVAL_SERVER_CORE_LEARN_TALLY_TABLE_H_
#define MARKVAL_SERVER_CORE_LEARN_TALLY_TABLE_H_

#include <cstdint>
#include <vector>

#include "server/core/learn/batch.h"

namespace markval {

struct Outcome {
  static constexpr int32_t kEnd = -1;  // The next state of a transition that terminated.

  int32_t state;
  int32_t action;
  int32_t next_state;

  auto operator<=>(const Outcome&) const = default;
};

// How often an outcome was seen, and the sums of its rewards and of their squares.
struct Tally {
  Outcome outcome;
  double count;
  double reward;
  double square;
};

// A tally for each outcome seen. It is a hash table in which an update touches one cache line,
// known in advance; a general one needs two, the second found through the first.
class TallyTable {
 public:
  static constexpr size_t kRecord = 6;  // The numbers that Save gives for each outcome.

  void Add(const Batch& batch);
  void Add(const Tally& tally);
  // In no particular order.
  std::vector<Tally> All() const;

  std::vector<double> Save() const;
  void Load(View<double> records);

 private:
  // 28 bits for each state, 24 for the action and 48 for the count, which is 0 in an empty slot.
  struct Key {
    uint64_t low;
    uint64_t high;  // The top 16 bits. In a slot, the count is below them.
  };
  struct Slot {
    Key key;
    double reward;
    double square;
  };

  static Key Pack(const Outcome& outcome);
  size_t Home(const Key& key) const;
  Slot& Find(const Key& key, size_t home);
  // Keeps the table at most half full after this many more outcomes.
  void MakeRoom(size_t outcomes);

  Array<Slot> slots_;
  int shift_ = 0;
  size_t used_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_TALLY_TABLE_H_
