#ifndef MARKVAL_TESTS_BENCH_COLUMNS_H_
#define MARKVAL_TESTS_BENCH_COLUMNS_H_

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <list>
#include <span>
#include <vector>

namespace markval {

// Transitions from a folder with one file of raw numbers for each column that there is.
class Columns {
  template <typename T>
  std::span<const T> Load(const char* name) {
    std::error_code missing;
    const size_t size = std::filesystem::file_size(folder_ / name, missing);
    if (missing) return {};
    char* const bytes = files_.emplace_back(size).data();
    std::ifstream(folder_ / name, std::ios::binary).read(bytes, size);
    return {reinterpret_cast<const T*>(bytes), size / sizeof(T)};
  }

  const std::filesystem::path folder_;
  std::list<std::vector<char>> files_;

 public:
  explicit Columns(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::span<const int32_t> state = Load<int32_t>("state");
  const std::span<const int32_t> action = Load<int32_t>("action");
  const std::span<const double> reward = Load<double>("reward");
  const std::span<const int32_t> next_state = Load<int32_t>("next_state");
  const std::span<const bool> terminated = Load<bool>("terminated");
  const std::span<const double> state_vector = Load<double>("state_vector");
  const std::span<const double> next_state_vector = Load<double>("next_state_vector");
};

}  // namespace markval

#endif  // MARKVAL_TESTS_BENCH_COLUMNS_H_
