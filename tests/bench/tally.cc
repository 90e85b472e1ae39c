// The reference for recording counts: a hash map from each outcome to its count and its sums of
// rewards. It prints how many transitions went by in a second. See learn.py.

#include <chrono>
#include <iostream>
#include <unordered_map>

#include "absl/container/flat_hash_map.h"
#include "tests/bench/columns.h"

namespace {

struct Sums {
  double count, reward, square;
};

template <typename Map>
double Rate(const markval::Columns& c) {
  const auto start = std::chrono::steady_clock::now();
  Map tallies;
  for (size_t i = 0; i < c.reward.size(); ++i) {
    const uint64_t next = c.terminated[i] ? 0 : c.next_state[i] + 1;
    Sums& sums = tallies[static_cast<uint64_t>(c.state[i]) << 36 | next << 8 | c.action[i]];
    sums = {sums.count + 1, sums.reward + c.reward[i], sums.square + c.reward[i] * c.reward[i]};
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  return static_cast<double>(c.reward.size()) / seconds.count();
}

}  // namespace

// tally FOLDER std|absl
int main(int /*argc*/, char** argv) {
  const markval::Columns columns(argv[1]);
  std::cout << (argv[2] == std::string("std") ? Rate<std::unordered_map<uint64_t, Sums>>(columns)
                                              : Rate<absl::flat_hash_map<uint64_t, Sums>>(columns))
            << '\n';
}
