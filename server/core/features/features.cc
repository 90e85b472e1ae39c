#include "server/core/features/features.h"

#include <numeric>

namespace markval::features {

void Encoded::Shape(size_t rows, int32_t width, size_t feature_step, size_t value_step) {
  features_.resize(std::max<size_t>(rows * feature_step, width) + kSlack);
  values_.resize(std::max<size_t>(rows * value_step, width));
  feature_ = features_.data();
  width_ = width;
  feature_step_ = feature_step;
  value_step_ = value_step;
  matrix_ = nullptr;
  rows_per_state_ = 1;
}

Encoded::Room Encoded::Sparse(size_t rows, int32_t width) {
  Shape(rows, width, width, width);
  return {features_.data(), values_.data()};
}

int32_t* Encoded::Binary(size_t rows, int32_t width) {
  Shape(rows, width, width, 0);
  std::ranges::fill(values_, 1);
  return features_.data();
}

double* Encoded::Dense(size_t rows, int32_t width) {
  Shape(rows, width, 0, width);
  std::iota(features_.begin(), features_.end(), 0);
  return values_.data();
}

void Encoded::OneHot(View<int32_t> states) {
  Binary(0, 1);
  feature_ = states.data();
  feature_step_ = 1;
}

void Encoded::Rows(const SparseRows& matrix, int32_t per_state, View<int32_t> states) {
  feature_ = states.data();
  matrix_ = &matrix;
  rows_per_state_ = per_state;
}

}  // namespace markval::features
