#ifndef MARKVAL_SERVER_CORE_FEATURES_FEATURES_H_
#define MARKVAL_SERVER_CORE_FEATURES_FEATURES_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "server/core/model/model.h"
#include "server/core/model/states.h"

namespace markval::features {

// The features of one state or pair that may be other than zero. One may be listed twice.
struct Row {
  const int32_t* feature;
  const double* value;
  int32_t size;
  // Where features repeat for each action, those of one action are interleaved with the others'.
  int32_t stride = 1;
  int32_t offset = 0;
  bool whole = false;  // Entry k is that of weight k.

  // The weight that entry k multiplies.
  int32_t index(int32_t k) const { return feature[k] * stride + offset; }
  // Calls `visit(weight, value)` for each entry, in a loop that vectorises for a whole row.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    if (whole) {
      for (int32_t k = 0; k < size; ++k) visit(k, value[k]);
    } else {
      for (int32_t k = 0; k < size; ++k) visit(index(k), value[k]);
    }
  }
  double Times(const double* weights) const {
    double sum = 0;
    ForEach([&](int32_t i, double x) { sum += x * weights[i]; });
    return sum;
  }
};

// The features of a run of states. It may point into the states and into the map.
class Encoded {
 public:
  Row operator[](size_t i) const {
    if (matrix_ != nullptr) return MatrixRow(i, 0);
    return {feature_ + i * feature_step_,
            values_.data() + i * value_step_,
            width_,
            1,
            0,
            feature_step_ == 0};
  }

  // The features of taking `action`, of so many `actions`, in state i.
  Row Pair(size_t i, int32_t action, int32_t actions) const {
    if (rows_per_state_ > 1) return MatrixRow(i, action);
    Row row = (*this)[i];
    row.stride = actions;
    row.offset = action;
    row.whole &= actions == 1;
    return row;
  }

  // For maps. Each gives room for rows of `width`, one after another, to be filled in.
  struct Room {
    int32_t* feature;
    double* value;
  };
  Room Sparse(size_t rows, int32_t width);
  // All values are 1. There is room for `kSlack` entries past the last row.
  int32_t* Binary(size_t rows, int32_t width);
  // Each row has every feature, in order.
  double* Dense(size_t rows, int32_t width);
  // Row i is feature `states[i]` alone.
  void OneHot(View<int32_t> states);
  // State s has the rows from s * `per_state`, and a state past the matrix has its last row.
  void Rows(const SparseRows& matrix, int32_t per_state, View<int32_t> states);

  static constexpr size_t kSlack = 8;

 private:
  void Shape(size_t rows, int32_t width, size_t feature_step, size_t value_step);
  Row MatrixRow(size_t i, int32_t action) const {
    const int64_t row =
        std::min<int64_t>(int64_t{feature_[i]} * rows_per_state_ + action, matrix_->size() - 1);
    const uint32_t begin = matrix_->begin[row];
    return {matrix_->column.data() + begin, matrix_->value.data() + begin,
            static_cast<int32_t>(matrix_->begin[row + 1] - begin)};
  }

  const int32_t* feature_ = nullptr;
  Array<int32_t> features_;
  Array<double> values_;
  int32_t width_ = 0;
  size_t feature_step_ = 0;
  size_t value_step_ = 0;
  const SparseRows* matrix_ = nullptr;
  int32_t rows_per_state_ = 1;
};

// A map from states to vectors. Immutable, so thread-safe. Points must lie within its box.
class Features {
 public:
  struct Traits {
    int32_t size = 0;   // How many features. A table has as many as there are states, and 0 here.
    int32_t width = 1;  // The most that one row lists.
    bool dense = false;
    bool finite = false;  // Of finite states.
    bool table = false;
    bool raw = false;          // They are the numbers of a point.
    bool per_pair = false;     // Each action has rows of its own.
    bool binary = false;       // Each row lists `width` features, all of 1.
    bool memberships = false;  // They are never negative, and sum to 1.
    // Why they lack a peak of 1 for each feature and absolute sums of at most 1; empty if they
    // don't.
    std::string not_anchored;
    int32_t dimension = 0;  // Of the points around an anchor; 0 where anchors are finite states.
  };

  explicit Features(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Features() = default;

  const Traits& traits() const { return traits_; }
  int32_t Size(const Spaces& spaces) const {
    return traits_.table ? spaces.states.size() : traits_.size;
  }
  // How many weights an action-value function has for each feature.
  int32_t Copies(int32_t actions) const { return traits_.per_pair ? 1 : actions; }
  // How many states to encode at once, so that their rows stay in cache.
  size_t run() const { return std::clamp(4096 / traits_.width, 1, 512); }

  virtual void Encode(const States& states, Encoded& out) const = 0;
  // Of anchored features: the same rows, with how close the state is to each anchor, from 1 on it
  // to 0 at the edge of its reach.
  virtual void Closeness(const States& states, Encoded& out) const { Encode(states, out); }
  // About the largest size of a feature, by which default steps are scaled; infinite if unknown.
  virtual double Peak(int32_t /*feature*/) const { return 1; }
  // Whether a finite state was given features.
  virtual bool Covers(int32_t /*state*/) const { return true; }

 private:
  const Traits traits_;
};

// Calls `visit(first, rows, count)` for each run of `states`.
template <typename Visit>
void EncodeRuns(const Features& features, const States& states, const Visit& visit) {
  Encoded rows;
  for (size_t first = 0; first < states.size(); first += features.run()) {
    const size_t count = std::min(features.run(), states.size() - first);
    features.Encode(states.Part(first, count), rows);
    visit(first, rows, count);
  }
}

}  // namespace markval::features

#endif  // MARKVAL_SERVER_CORE_FEATURES_FEATURES_H_
