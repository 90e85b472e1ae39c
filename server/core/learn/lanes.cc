#include "server/core/learn/lanes.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/scramble.h"
#include "server/core/features/maps.h"

namespace markval::learn {
namespace {

constexpr size_t kMostStartNumbers = 1 << 17;

// The end of the run of transitions from `begin` that are of one lane and episode.
size_t StretchEnd(const Batch& batch, size_t begin) {
  size_t end = batch.lane.empty() ? batch.size() : begin + 1;
  const auto ends = [&](size_t i) { return batch.Terminated(i) || batch.Truncated(i); };
  while (end < batch.size() && batch.lane[end] == batch.lane[begin] && !ends(end - 1)) ++end;
  for (const View<bool> flags : {batch.terminated, batch.truncated}) {
    if (flags.empty() || !batch.lane.empty()) continue;
    const void* found = std::memchr(&flags[begin], true, end - begin);
    if (found != nullptr) end = static_cast<const bool*>(found) - flags.data() + 1;
  }
  return end;
}

}  // namespace

int32_t Lanes::Open(int64_t key, const States& state) {
  if (free_.empty()) {
    free_.push_back(static_cast<int32_t>(lanes_.size()));
    lanes_.emplace_back();
    last_points_.resize(lanes_.size() * state.dimension);
  }
  const int32_t slot = free_.back();
  free_.pop_back();
  lanes_[slot] = {key, 0, state.index.empty() ? 0 : state.index[0], 1};
  std::ranges::copy(state.numbers, last_points_.begin() + slot * state.dimension);
  return slot_of_[key] = slot;
}

void Lanes::Free(int32_t slot) {
  slot_of_.erase(std::exchange(lanes_[slot].key, kFree));
  free_.push_back(slot);
}

void Lanes::Follow(int32_t producer, const Batch& batch, int32_t* slots, bool* fresh,
                   Endings& endings) {
  const size_t size = batch.size();
  const size_t dimension = batch.state.dimension;
  for (size_t begin = 0, end = 0; begin < size; begin = end) {  // Each stretch of one episode.
    const int32_t number = batch.Lane(begin);
    end = StretchEnd(batch, begin);
    const int64_t key = Key(producer, number);
    const auto found = slot_of_.find(key);
    const bool opens = found == slot_of_.end();
    const int32_t slot = opens ? Open(key, batch.state.Part(begin, 1)) : found->second;
    Lane& lane = lanes_[slot];
    if (dimension == 0) {
      const int32_t* const state = batch.state.index.data();
      const int32_t* const next = batch.next_state.index.data();
      fresh[begin] = state[begin] != std::exchange(lane.last, next[end - 1]);
      for (size_t i = begin + 1, stop = end; i < stop; ++i) fresh[i] = state[i] != next[i - 1];
    } else {
      double* const kept = &last_points_[slot * dimension];
      features::WithDimension(dimension, [&](auto axes) {
        const double* const points = batch.state.numbers.data();
        const double* const next = batch.next_state.numbers.data();
        const double* last = kept;
        for (size_t i = begin, stop = end; i < stop; last = next + axes * i++) {
          bool differs = false;
          for (size_t j = 0; j < axes; ++j)
            differs |= std::islessgreater(points[i * axes + j], last[j]);
          fresh[i] = differs;
        }
        for (size_t j = 0; j < axes; ++j) kept[j] = last[j];
      });
    }
    std::fill(slots + begin, slots + end, slot);
    const auto breaks = std::count(fresh + begin, fresh + end, true);
    breaks_ += breaks;
    fresh[begin] |= opens;
    if (breaks > 0) lane = {key, 0, lane.last, 0};
    if (lane.whole != 0)
      lane.total = std::accumulate(&batch.reward[begin], batch.reward.data() + end, lane.total);
    if (!batch.Terminated(end - 1) && !batch.Truncated(end - 1)) continue;
    ++endings.episodes;
    endings.whole += lane.whole;
    endings.returns += lane.total;
    Free(slot);
  }
  NoteStarts(batch.state, fresh);
}

void Lanes::NoteStarts(const States& states, const bool* fresh) {
  const size_t size = states.size();
  if (std::memchr(fresh, true, size) == nullptr) return;
  if (states.dimension == 0) {
    int32_t last = -1;
    for (size_t i = 0; i < size; ++i)
      last = std::max(last, states.index[i] | (static_cast<int32_t>(fresh[i]) - 1));
    if (std::ssize(starts_) <= last) starts_.resize(last + 1);
    int64_t* const starts = starts_.data();
    for (size_t i = 0; i < size; ++i) {
      if (fresh[i]) ++starts[states.index[i]];
    }
    return;
  }
  for (size_t i = 0; i < size; ++i) {
    if (!fresh[i]) continue;
    if (++started_; start_points_.numbers.size() < kMostStartNumbers) {
      start_points_.Add(states.Part(i, 1));
    } else {  // Reservoir sampling.
      const size_t place = Scramble(started_) % started_;
      if (place < start_points_.view().size())
        std::copy_n(states.point(i), states.dimension,
                    &start_points_.numbers[place * states.dimension]);
    }
  }
}

Starts Lanes::starts() const {
  Starts starts{start_points_,
                {},
                static_cast<double>(std::reduce(starts_.begin(), starts_.end(), started_))};
  for (int32_t state = 0; state < std::ssize(starts_); ++state) {
    if (starts_[state] == 0) continue;
    starts.states.index.push_back(state);
    starts.chances.push_back(static_cast<double>(starts_[state]) / starts.count);
  }
  return starts;
}

std::optional<size_t> Lanes::FirstPast(size_t most, int32_t producer, const Batch& batch) const {
  size_t count = open();
  const size_t lanes = batch.lane.empty() ? 1 : size_t{1} + std::ranges::max(batch.lane);
  if (count + std::min(lanes, batch.size()) <= most) return std::nullopt;
  absl::flat_hash_map<int32_t, bool> under_way;
  for (size_t begin = 0, end = 0; begin < batch.size(); begin = end) {
    end = StretchEnd(batch, begin);
    const auto [lane, first] = under_way.try_emplace(batch.Lane(begin));
    if (first) lane->second = slot_of_.contains(Key(producer, lane->first));
    if (!lane->second && ++count > most) return begin;
    lane->second = !batch.Terminated(end - 1) && !batch.Truncated(end - 1);
    if (!lane->second) --count;
  }
  return std::nullopt;
}

std::vector<int32_t> Lanes::Close(int32_t producer) {
  std::vector<int32_t> slots;
  for (int32_t slot = 0; slot < std::ssize(lanes_); ++slot) {
    if (lanes_[slot].key == kFree || lanes_[slot].key >> 32 != producer) continue;
    slots.push_back(slot);
    Free(slot);
  }
  return slots;
}

std::map<int32_t, size_t> Lanes::OpenByProducer() const {
  std::map<int32_t, size_t> counts;
  for (const auto& [key, slot] : slot_of_) ++counts[static_cast<int32_t>(key >> 32)];
  return counts;
}

void Lanes::Exchange(Archive& archive) {
  archive("lanes", lanes_);
  archive("last_points", last_points_);
  archive("free", free_);
  archive("starts", starts_);
  archive("start_points", start_points_);
  archive("started", started_);
  archive("breaks", breaks_);
  for (int32_t slot = 0; archive.loading() && slot < std::ssize(lanes_); ++slot) {
    if (lanes_[slot].key != kFree) slot_of_[lanes_[slot].key] = slot;
  }
  if (!archive.loading()) return;
  std::vector<int32_t> idle;
  for (int32_t slot = 0; slot < std::ssize(lanes_); ++slot) {
    if (lanes_[slot].key == kFree) idle.push_back(slot);
  }
  std::vector<int32_t> listed = free_;
  std::ranges::sort(listed);
  archive.Require(listed == idle && slot_of_.size() + idle.size() == lanes_.size() &&
                      last_points_.size() == lanes_.size() * archive.spaces->box.dimension(),
                  "free");
  archive.Require(std::ssize(starts_) <= archive.spaces->states.size() && started_ >= 0, "starts");
}

}  // namespace markval::learn
