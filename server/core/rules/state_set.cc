#include "server/core/rules/state_set.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <utility>

namespace markval::rules {
namespace {

// Sorts states by their keys, whose words before `word` are all the same.
void SortFrom(size_t word, size_t words, View<double> keys, std::span<hwy::K64V64> states,
              const hwy::Sorter& sort) {
  // Doubles that are not negative sort as their bits do.
  for (hwy::K64V64& state : states)
    state.key = std::bit_cast<uint64_t>(keys[state.value * words + word]);
  sort(states.data(), states.size(), hwy::SortAscending());
  for (size_t first = 0, end = 0; word + 1 < words && first < states.size(); first = end) {
    while (end < states.size() && states[end].key == states[first].key) ++end;
    if (end - first > 1) SortFrom(word + 1, words, keys, states.subspan(first, end - first), sort);
  }
}

}  // namespace

void StateSet::MakeRoom(size_t size) {
  if (keys_.size() < size * words_) {
    keys_.resize(size_ * words_);
    keys_.resize(4 * size * words_);  // Room that is not touched costs nothing.
  }
  if (2 * size <= slots_.size()) return;
  const Array<Slot> old = std::exchange(slots_, Array<Slot>(std::bit_ceil(3 * size), {0, -1}));
  unused_bits_ = 32 - std::countr_zero(slots_.size());
  for (const Slot slot : old) {
    if (slot.number < 0) continue;
    size_t place = slot.hash >> unused_bits_;
    while (slots_[place].number >= 0) place = (place + 1) & (slots_.size() - 1);
    slots_[place] = slot;
  }
}

void StateSet::Intern(View<double> keys, View<uint32_t> hashes, int32_t* numbers) {
  constexpr size_t kAhead = 16;
  if (hashes.empty()) return;
  MakeRoom(size_ + hashes.size());
  Slot* const slots = slots_.data();
  double* const own = keys_.data();
  const size_t mask = slots_.size() - 1;
  const size_t words = words_;
  const int unused_bits = unused_bits_;
  for (size_t i = 0; i < hashes.size(); ++i) {
    __builtin_prefetch(slots + (hashes[std::min(i + kAhead, hashes.size() - 1)] >> unused_bits));
    const double* const key = &keys[i * words];
    for (size_t place = hashes[i] >> unused_bits;; place = (place + 1) & mask) {
      Slot& slot = slots[place];
      if (slot.number < 0) {
        for (size_t word = 0; word < words; ++word) own[size_ * words + word] = key[word];
        slot = {hashes[i], static_cast<int32_t>(size_++)};
      } else if (slot.hash != hashes[i] ||
                 !std::equal(key, key + words, own + slot.number * words)) {
        continue;
      }
      numbers[i] = slot.number;
      break;
    }
  }
}

Array<double> StateSet::Sorted(Array<uint32_t>& order) && {
  slots_ = Array<Slot>();
  Array<hwy::K64V64> states(size_);
  for (size_t i = 0; i < size_; ++i) states[i].value = i;
  SortFrom(0, words_, keys_, states, hwy::Sorter());
  order.resize(size_);
  Array<double> sorted(size_ * words_);
  for (size_t i = 0; i < size_; ++i) {
    order[i] = states[i].value;
    for (size_t word = 0; word < words_; ++word)
      sorted[i * words_ + word] = keys_[order[i] * words_ + word];
  }
  keys_ = Array<double>();
  return sorted;
}

}  // namespace markval::rules
