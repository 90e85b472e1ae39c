#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_KEPT_ROWS_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_KEPT_ROWS_H_

#include <vector>

#include "server/core/learn/learner.h"

// Learners that keep their transitions, and choose their own features from them.
namespace markval::learn::adaptive {

// A state that both ends one row and begins the next is kept once.
struct KeptRows {
  static constexpr int32_t kNone = -1;
  struct Row {
    double reward;
    int32_t from;  // A point.
    int32_t to;    // None if the episode terminated.
    int32_t action;
    int32_t previous;  // The row before it in its episode, if any.
  };

  size_t point_count() const { return points.size() / width; }
  const float* point(size_t i) const { return &points[i * width]; }

  void Add(const Steps& steps);
  // REQUIRES: `width` is set.
  void Exchange(Archive& archive);

  size_t width = 0;
  Array<float> points;
  Array<Row> rows;
  std::vector<int32_t> last_of_slot;
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_KEPT_ROWS_H_
