#ifndef MARKVAL_SERVER_CORE_MODEL_STATES_H_
#define MARKVAL_SERVER_CORE_MODEL_STATES_H_

#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "server/core/base/array.h"

namespace markval::inline model {

// A column of states: indices, or else points of `dimension` numbers each.
struct States {
  View<int32_t> index;
  View<double> numbers;
  size_t dimension = 0;

  size_t size() const { return dimension == 0 ? index.size() : numbers.size() / dimension; }
  const double* point(size_t i) const { return numbers.data() + i * dimension; }
  States Part(size_t begin, size_t count) const {
    if (dimension == 0) return {index.subspan(begin, count)};
    return {{}, numbers.subspan(begin * dimension, count * dimension), dimension};
  }
};

// A column of states that owns them.
struct StateList {
  States view() const { return {index, numbers, dimension}; }
  void Clear() {
    index.clear();
    numbers.clear();
  }
  void Add(const States& states) {
    Append(index, states.index);
    Append(numbers, states.numbers);
    dimension = states.dimension;
  }

  Array<int32_t> index;
  Array<double> numbers;
  size_t dimension = 0;
};

// A range for each axis of a point. It has no axes where states are finite.
struct Box {
  std::vector<double> low;
  std::vector<double> high;

  static Box Unbounded(size_t axes) {
    return {std::vector<double>(axes, -HUGE_VAL), std::vector<double>(axes, HUGE_VAL)};
  }

  size_t dimension() const { return low.size(); }
  bool Contains(const double* point) const;
  // The same for many, one after another.
  bool Holds(View<double> points) const;
  // The states moved to the nearest points of the box. Only if any must move are they copied.
  States Clamp(const States& states, Array<double>& copy) const;
};

// Appends the numbers of a text such as `3`, `0.5,-1`, `(3, 4)` or `[0.1 0.2]`. False if it is
// anything else.
bool AppendPoint(std::string_view text, Array<double>& numbers);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_STATES_H_
