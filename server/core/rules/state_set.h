#ifndef MARKVAL_SERVER_CORE_RULES_STATE_SET_H_
#define MARKVAL_SERVER_CORE_RULES_STATE_SET_H_

#include <bit>
#include <cstdint>

#include "server/core/base/array.h"
#include "server/core/base/scramble.h"

namespace markval::rules {

// Numbers keys in the order in which they are first seen. Its table holds only a hash and a number
// for each, so that it grows without reading the keys, and hashes can be found on other threads.
class StateSet {
 public:
  explicit StateSet(size_t words) : words_(words) {}

  static uint32_t Hash(const double* key, size_t words) {
    uint64_t hash = 0;
    for (size_t word = 0; word < words; ++word)
      hash = Scramble(hash ^ static_cast<uint64_t>(static_cast<int64_t>(key[word])));
    return static_cast<uint32_t>(hash);
  }

  size_t size() const { return size_; }
  View<double> keys() const { return View<double>(keys_).first(size_ * words_); }
  size_t bytes() const { return sizeof(Slot) * slots_.size() + sizeof(double) * keys().size(); }

  // Sets `numbers` to those of the keys that have these `hashes`.
  void Intern(View<double> keys, View<uint32_t> hashes, int32_t* numbers);

  // Sorts the keys, and gives them up. `order` gets the number that each had.
  Array<double> Sorted(Array<uint32_t>& order) &&;

 private:
  struct Slot {
    uint32_t hash;
    int32_t number;  // -1 if it is empty.
  };

  void MakeRoom(size_t size);

  const size_t words_;
  size_t size_ = 0;
  Array<double> keys_;
  Array<Slot> slots_;
  int unused_bits_ = 32;  // The top bits of a hash are its first slot.
};

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_STATE_SET_H_
