#ifndef MARKVAL_SERVER_FORMATS_EPISODE_ORDER_H_
#define MARKVAL_SERVER_FORMATS_EPISODE_ORDER_H_

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/formats/log_row.h"

namespace markval {

// What a log's columns say of its episodes and their order.
struct LogShape {
  bool has_ids = false;
  bool has_next_states = false;
  bool has_states = false;
  size_t point_numbers = 0;   // For each row: its state's and then its next state's.
  std::string order;          // The headers of the columns that order it, quoted; empty if none do.
  bool counts_steps = false;  // They number an episode's steps, and are not dates or times.
  bool order_chosen = false;  // The user has named them.
  bool order_guessed = false;  // As in OrderColumns.
  double cycle = 0;
  bool counts_periods = false;  // As in OrderColumns.
  std::string other_columns;    // Those that are ignored, quoted.
};

// The usual time from one row of an episode to the next, in a log that has one.
struct Stride {
  // Whether a row is missing between two, so that the second is not the first's next state.
  bool Skips(const Moment& before, const Moment& now) const {
    return now.first[reading] - before.first[reading] > 1.5 * length;
  }

  double length = HUGE_VAL;
  int reading = 0;
};

// Checks, as the rows of a log come, that each continues or begins its episode, and gives each
// episode under way a lane of its own. Ids are compared exactly.
class EpisodeOrder {
 public:
  // Within the default limit `lanes`, and small enough to leave streams room.
  static constexpr size_t kMostInterleaved = 1 << 15;

  struct Place {
    int32_t lane = 0;
    bool cut_before = false;  // The lane's last episode will not go on.
    bool cut_after = false;   // Nor will this row's.
  };

  // Unless episodes may be `interleaved`, a new id ends the episode before it.
  EpisodeOrder(const LogShape& shape, Stride stride, bool interleaved)
      : shape_(shape), stride_(stride), interleaved_(interleaved) {}

  bool interleaved() const { return interleaved_; }
  // How many episodes have been cut where rows are missing.
  int64_t gaps() const { return gaps_; }
  // Nothing if the row is out of order, after which this object is of no more use.
  std::optional<Place> Admit(const LogRow& row, std::string_view id, const Moment& moment);

 private:
  struct Episode {
    int32_t lane;
    Moment last;
    bool ended;
  };

  std::optional<Place> AdmitGrouped(const LogRow& row, std::string_view id, const Moment& moment);
  std::optional<Place> AdmitInterleaved(const LogRow& row, std::string_view id,
                                        const Moment& moment);
  // Whether a row at `moment` can follow the last of an episode, under some reading of all so far.
  bool Follows(const Episode& episode, const LogRow& row, const Moment& moment);
  // An id that has been closed is remembered by a bit in a word that is found by a hash. Ids that
  // end in consecutive numbers share words, so they take little memory. A false match only has the
  // log sorted when it need not be.
  void Close(std::string_view id);
  bool MayBeClosed(std::string_view id) const;

  const LogShape& shape_;
  const Stride stride_;
  const bool interleaved_;
  int64_t gaps_ = 0;
  std::bitset<kTimeReadings> readings_ = ~0U;  // Those under which the rows so far are in order.
  std::optional<Moment> first_;
  std::string current_id_;
  Episode current_{};
  absl::flat_hash_map<std::string, Episode> open_;
  std::vector<int32_t> free_lanes_;
  absl::flat_hash_map<size_t, uint64_t> closed_;
};

// An id as its text and the number that it ends with, if any, which is the order that people
// expect.
std::pair<std::string_view, int64_t> SplitId(std::string_view id);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_EPISODE_ORDER_H_
