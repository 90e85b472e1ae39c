// Joins a target to libFuzzer, whose last argument must be the corpus folder or one input.

#include <filesystem>
#include <fstream>

#include "server/core/base/limits.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  markval::Limits& limits = markval::limits();
  limits.memory = 2'000'000'000;
  limits.states = limits.features = 10'000;
  limits.transitions = 100'000;
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  for (int number = 0; const std::string& seed : markval::Seeds())
    std::ofstream(corpus / std::to_string(number++), std::ios::binary) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  markval::Try({bytes, size});
  return 0;
}
