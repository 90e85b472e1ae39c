#ifndef MARKVAL_SERVER_CORE_LEARN_LANES_H_
#define MARKVAL_SERVER_CORE_LEARN_LANES_H_

#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/learn/batch.h"
#include "server/core/model/exchange.h"

namespace markval::learn {

// The episodes that ended within some transitions.
struct Endings {
  int64_t episodes = 0;
  int64_t whole = 0;   // Those that were followed from start to end.
  double returns = 0;  // The sum of their rewards.
};

// Where episodes began, and how many did.
struct Starts {
  StateList states;
  Array<double> chances;  // Empty if they are all as likely.
  double count = HUGE_VAL;
};

// Follows the episode under way in each lane of each producer.
class Lanes {
 public:
  // Fills in an entry of `slots` and `fresh` for each transition, as Steps describes them.
  void Follow(int32_t producer, const Batch& batch, int32_t* slots, bool* fresh, Endings& endings);

  // The first transition of a batch that would leave more than `most` episodes under way, if any.
  std::optional<size_t> FirstPast(size_t most, int32_t producer, const Batch& batch) const;

  // Forgets a producer's episodes, and returns their slots.
  std::vector<int32_t> Close(int32_t producer);
  // How many episodes each producer has under way, of those that have any.
  std::map<int32_t, size_t> OpenByProducer() const;

  size_t open() const { return slot_of_.size(); }
  // Of points it keeps a sample, which bounds the memory.
  Starts starts() const;
  // How often a lane's state was not its last next state.
  int64_t breaks() const { return breaks_; }

  void Exchange(Archive& archive);

 private:
  struct Lane {
    int64_t key;
    double total;
    int32_t last;  // Its last next state, if finite.
    int32_t whole;
  };
  static constexpr int64_t kFree = -1;

  static int64_t Key(int32_t producer, int32_t lane) { return int64_t{producer} << 32 | lane; }
  int32_t Open(int64_t key, const States& state);
  void NoteStarts(const States& states, const bool* fresh);
  void Free(int32_t slot);

  std::vector<Lane> lanes_;
  Array<double> last_points_;
  std::vector<int32_t> free_;
  absl::flat_hash_map<int64_t, int32_t> slot_of_;
  std::vector<int64_t> starts_;  // For each finite state.
  StateList start_points_;
  int64_t started_ = 0;
  int64_t breaks_ = 0;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_LANES_H_
