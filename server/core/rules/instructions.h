#ifndef MARKVAL_SERVER_CORE_RULES_INSTRUCTIONS_H_
#define MARKVAL_SERVER_CORE_RULES_INSTRUCTIONS_H_

#include <cstddef>
#include <cstdint>

#include "server/core/rules/graph.h"

// The inner loops of the evaluator, compiled for each vector extension and chosen at run time.
namespace markval::rules {

// Columns are padded to a multiple of so many lanes.
inline constexpr size_t kPadding = 8;

// A number for each lane. A constant has one padded run of copies, and a mask of 0.
struct Column {
  double operator[](size_t lane) const { return data[lane & mask]; }

  const double* data = nullptr;
  size_t mask = 0;
};

// Applies an operation in each lane. kState takes from the word `a` the digit that has this
// `stride` and `size`, and adds `low`. kIndex has its `size` too.
struct Instruction {
  Op op;
  double* out;
  Column a, b, c;
  const double* table = nullptr;
  double size = 0;
  double stride = 0;
  double low = 0;
};

void Execute(const Instruction* instructions, size_t count, size_t lanes);

// Sets bit i of `bits` if lane i is not 0, and clears the rest of the last word. NaN is not 0.
void NonzeroLanes(Column column, size_t lanes, uint64_t* bits);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_INSTRUCTIONS_H_
