#include "server/core/learn/tally_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "server/core/limits.h"

namespace markval {
namespace {

constexpr uint64_t kCountMask = (uint64_t{1} << 48) - 1;
constexpr uint64_t kStateMask = (1 << 28) - 1;
static_assert(kMaxStates < kStateMask && kMaxActions < 1 << 24);

}  // namespace

TallyTable::Key TallyTable::Pack(const Outcome& outcome) {
  const uint64_t state = outcome.state;
  const uint64_t action = outcome.action;
  const uint64_t next_state = outcome.next_state + 1;
  return {state | next_state << 28 | action << 56, action >> 8 << 48};
}

size_t TallyTable::Home(const Key& key) const {
  const uint64_t mixed = (key.low ^ key.high >> 24) * 0x9E3779B97F4A7C15;
  return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 >> shift_;
}

inline TallyTable::Slot& TallyTable::Find(const Key& key, size_t home) {
  for (size_t i = home;; i = (i + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[i];
    if (slot.key.low == key.low && slot.key.high - key.high - 1 < kCountMask) return slot;
    if (slot.key.high == 0) {
      ++used_;
      return slot = {key, 0, 0};
    }
  }
}

void TallyTable::MakeRoom(size_t outcomes) {
  if (2 * (used_ + outcomes) <= slots_.size()) return;
  const size_t size = std::bit_ceil(2 * (used_ + outcomes));
  const Array<Slot> old = std::exchange(slots_, Array<Slot>(size, Slot{}));
  shift_ = std::countl_zero(size) + 1;
  used_ = 0;
  for (const Slot& slot : old) {
    const Key key{slot.key.low, slot.key.high & ~kCountMask};
    if (slot.key.high != 0) Find(key, Home(key)) = slot;
  }
}

void TallyTable::Add(const Batch& batch) {
  constexpr size_t kRun = 64;  // Slots are fetched a run at a time, so their cache misses overlap.
  std::array<Key, kRun> keys;
  std::array<size_t, kRun> homes;
  for (size_t first = 0; first < batch.size(); first += kRun) {
    const size_t size = std::min(kRun, batch.size() - first);
    MakeRoom(size);
    for (size_t j = 0; j < size; ++j) {
      const size_t i = first + j;
      const int32_t ended = -static_cast<int32_t>(batch.Terminated(i));
      keys[j] = Pack({batch.state[i], batch.action[i], batch.next_state[i] | ended});
      homes[j] = Home(keys[j]);
      __builtin_prefetch(&slots_[homes[j]]);
    }
    for (size_t j = 0; j < size; ++j) {
      const double reward = batch.reward[first + j];
      Slot& slot = Find(keys[j], homes[j]);
      ++slot.key.high;
      slot.reward += reward;
      slot.square += reward * reward;
    }
  }
}

void TallyTable::Add(const Tally& tally) {
  MakeRoom(1);
  const Key key = Pack(tally.outcome);
  Slot& slot = Find(key, Home(key));
  slot.key.high += static_cast<uint64_t>(tally.count);
  slot.reward += tally.reward;
  slot.square += tally.square;
}

std::vector<Tally> TallyTable::All() const {
  std::vector<Tally> tallies;
  tallies.reserve(used_);
  for (const auto& [key, reward, square] : slots_) {
    if (key.high == 0) continue;
    const Outcome outcome{static_cast<int32_t>(key.low & kStateMask),
                          static_cast<int32_t>(key.low >> 56 | key.high >> 48 << 8),
                          static_cast<int32_t>(key.low >> 28 & kStateMask) - 1};
    tallies.push_back({outcome, static_cast<double>(key.high & kCountMask), reward, square});
  }
  return tallies;
}

std::vector<double> TallyTable::Save() const {
  std::vector<Tally> tallies = All();
  std::ranges::sort(tallies, {}, &Tally::outcome);
  std::vector<double> records;
  for (const auto& [key, count, reward, square] : tallies) {
    records.insert(records.end(), {1.0 * key.state, 1.0 * key.action, 1.0 * key.next_state, count,
                                   reward, square});
  }
  return records;
}

void TallyTable::Load(View<double> records) {
  *this = {};
  for (size_t i = 0; i < records.size(); i += kRecord) {
    const auto index = [&](size_t field) { return static_cast<int32_t>(records[i + field]); };
    Add({{index(0), index(1), index(2)}, records[i + 3], records[i + 4], records[i + 5]});
  }
}

}  // namespace markval
