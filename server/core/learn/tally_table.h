#ifndef MARKVAL_SERVER_CORE_LEARN_TALLY_TABLE_H_
#define MARKVAL_SERVER_CORE_LEARN_TALLY_TABLE_H_

#include <array>
#include <cstdint>
#include <vector>

#include "server/core/base/archive.h"
#include "server/core/base/array.h"
#include "server/core/learn/range.h"

namespace markval::learn {

struct Outcome {
  static constexpr int32_t kEnd = -1;  // The next state of a transition that terminated.

  int32_t state;
  int32_t action;
  int32_t next_state;
};

// How much an outcome was seen, and the sums of its rewards and of their squares and cubes.
struct Tally {
  Outcome outcome;
  double count;
  double reward;
  double square;
  double cube;
};

// A tally for each outcome seen. It is a hash table in which the memory that an update
// touches is known in advance; a general one finds it through a first lookup.
class TallyTable {
  struct Slot {
    uint64_t key;  // 0 in an empty slot.
    double count;
    double reward;
    double square;
    double cube;
  };

 public:
  // The tallies as they stood, which are cheap to take and are sorted when read.
  struct Copy {
    // In order of state, action and next state.
    std::vector<Tally> Sorted();

    Array<Slot> slots;
    int state_bits;
    int action_bits;
    Range rewards;  // The least and greatest seen.
  };

  // Makes room for so many states and actions, which never shrink.
  absl::Status Grow(int32_t states, int32_t actions);

  // Updates wait in a short queue while their slots are fetched, so that their cache misses
  // overlap.
  void Add(const Outcome& outcome, double count, double reward) {
    const uint64_t key = Key(outcome);
    const Slot* const home = &slots_[Home(key)];
    __builtin_prefetch(&home->key);
    __builtin_prefetch(&home->cube);
    queue_[queued_++] = {key, count, reward};
    if (queued_ == queue_.size()) Flush();
  }

  Copy Take();
  // Whether all that was loaded is of so many states and actions.
  bool Within(int32_t states, int32_t actions);
  void Exchange(Archive& archive);

 private:
  struct Queued {
    uint64_t key;
    double count;
    double reward;
  };

  uint64_t Key(const Outcome& outcome) const {
    const uint64_t pair = static_cast<uint64_t>(outcome.state) << action_bits_ | outcome.action;
    return pair << state_bits_ | (outcome.next_state + 2);
  }
  size_t Home(uint64_t key) const {
    const uint64_t mixed = key * 0x9E3779B97F4A7C15;
    return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 >> shift_;
  }
  Slot& Find(uint64_t key);
  void Flush();
  // Starts again from these slots, in a table that is at most half full after one more queue.
  void Refill(const Array<Slot>& slots, size_t used);

  int state_bits_ = 0;
  int action_bits_ = 0;
  Array<Slot> slots_;
  int shift_ = 0;
  size_t used_ = 0;
  Range rewards_ = Range::Empty();
  std::array<Queued, 64> queue_;
  size_t queued_ = 0;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_TALLY_TABLE_H_
