#ifndef MARKVAL_SERVER_CORE_LEARN_LANES_H_
#define MARKVAL_SERVER_CORE_LEARN_LANES_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/archive.h"
#include "server/core/learn/batch.h"

namespace markval {

// The episodes that ended within some transitions.
struct Endings {
  int64_t episodes = 0;
  int64_t whole = 0;   // Those that were followed from start to end.
  double returns = 0;  // The sum of their rewards.
};

// Follows the episode under way in each lane of each producer. Past kMaxLanes of them, all are cut.
class Lanes {
 public:
  // Fills in an entry of `slots` and `fresh` for each transition, as Steps describes them.
  void Follow(int32_t producer, const Batch& batch, int32_t* slots, bool* fresh, Endings& endings);

  // Forgets a producer's episodes, and returns their slots.
  std::vector<int32_t> Close(int32_t producer);

  // Where episodes began: the first so many, which bounds the memory.
  States starts() const { return starts_.view(); }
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

  int32_t Open(int64_t key, const States& state);
  void Free(int32_t slot);

  std::vector<Lane> lanes_;
  Array<double> last_points_;
  std::vector<int32_t> free_;
  absl::flat_hash_map<int64_t, int32_t> slot_of_;
  StateList starts_;
  int64_t breaks_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_LANES_H_
