#include "server/core/learn/tally_table.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace markval::learn {
namespace {

Outcome Unpack(uint64_t key, int state_bits, int action_bits) {
  const auto take = [&](int bits) {
    return static_cast<int32_t>(std::exchange(key, key >> bits) & ((uint64_t{1} << bits) - 1));
  };
  const int32_t next_state = take(state_bits) - 2;
  const int32_t action = take(action_bits);
  return {take(state_bits), action, next_state};
}

}  // namespace

absl::Status TallyTable::Grow(int32_t states, int32_t actions) {
  const int state_bits = std::bit_width(states + 1U);
  const int action_bits = std::bit_width(std::max(actions, 1) - 1U);
  if (2 * state_bits + action_bits > 64) {
    return Error(kOverLimit, "{} states and {} actions have too many outcomes to count", states,
                 actions);
  }
  if (state_bits == state_bits_ && action_bits == action_bits_) return absl::OkStatus();
  Copy old = Take();
  state_bits_ = state_bits;
  action_bits_ = action_bits;
  for (Slot& slot : old.slots) slot.key = Key(Unpack(slot.key, old.state_bits, old.action_bits));
  Refill(old.slots, old.slots.size());
  return absl::OkStatus();
}

inline TallyTable::Slot& TallyTable::Find(uint64_t key) {
  for (size_t i = Home(key);; i = (i + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[i];
    if (slot.key == key) return slot;
    if (slot.key == 0) {
      ++used_;
      slot.key = key;
      return slot;
    }
  }
}

void TallyTable::Refill(const Array<Slot>& slots, size_t used) {
  slots_.assign(std::bit_ceil(2 * (used + queue_.size())), Slot{});
  shift_ = std::countl_zero(slots_.size()) + 1;
  used_ = 0;
  for (const Slot& slot : slots) {
    if (slot.key != 0) Find(slot.key) = slot;
  }
}

void TallyTable::Flush() {
  Range rewards = rewards_;
  for (const auto& [key, count, reward] : std::span(queue_).first(std::exchange(queued_, 0))) {
    Slot& slot = Find(key);
    slot.count += count;
    slot.reward += count * reward;
    slot.square += count * reward * reward;
    slot.cube += count * reward * reward * reward;
    rewards.Include(reward);
  }
  rewards_ = rewards;
  if (2 * (used_ + queue_.size()) > slots_.size()) Refill(std::exchange(slots_, {}), used_);
}

TallyTable::Copy TallyTable::Take() {
  Flush();
  Copy copy{{}, state_bits_, action_bits_, rewards_};
  copy.slots.reserve(used_);
  std::ranges::copy_if(slots_, std::back_inserter(copy.slots), &Slot::key);
  return copy;
}

std::vector<Tally> TallyTable::Copy::Sorted() {
  std::ranges::sort(slots, {}, &Slot::key);
  std::vector<Tally> tallies;
  tallies.reserve(slots.size());
  for (const auto& [key, count, reward, square, cube] : slots) {
    tallies.push_back({Unpack(key, state_bits, action_bits), count, reward, square, cube});
  }
  return tallies;
}

bool TallyTable::Within(int32_t states, int32_t actions) {
  return std::ranges::all_of(Take().Sorted(), [&](const Tally& tally) {
    const auto [state, action, next] = tally.outcome;
    return state < states && action < actions && next >= Outcome::kEnd && next < states &&
           tally.count > 0 && tally.count < 0x1p60;
  });
}

void TallyTable::Exchange(Archive& archive) {
  Array<Slot> slots = Take().slots;
  std::ranges::sort(slots, {}, &Slot::key);
  struct Stored {
    uint64_t key;
    double count;
    double reward;
    double square;
  };
  Array<Stored> stored;
  Array<double> cubes;
  for (const auto& [key, count, reward, square, cube] : slots) {
    stored.push_back({key, count, reward, square});
    cubes.push_back(cube);
  }
  archive("slots", stored);
  archive.Added("cubes", cubes);
  archive.Added("rewards", rewards_);
  if (!archive.loading()) return;
  slots.clear();
  for (const auto& [key, count, reward, square] : stored) {
    const double mean = reward / count;  // Rewards with no stored cube are taken to have no skew.
    const double cube =
        slots.size() < cubes.size() ? cubes[slots.size()] : mean * (3 * square - 2 * mean * reward);
    slots.push_back({key, count, reward, square, cube});
  }
  Refill(slots, slots.size());
}

}  // namespace markval::learn
