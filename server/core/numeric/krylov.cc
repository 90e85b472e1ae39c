#include "server/core/numeric/krylov.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "server/core/base/scramble.h"

namespace markval::numeric {
namespace {

constexpr size_t kGrain = 1 << 11;

// The shadow residual, for the chunk that starts at `begin`. The usual one, the first residual
// itself, breaks down on chains that only move forward. This one is random: each chunk reads its
// own window of a table that stays in the cache.
const double* Shadow(size_t begin) {
  static const auto table = [] {
    std::array<double, 2 * kGrain> numbers{};
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = Fraction(Scramble(i)) - 0.5;
    return numbers;
  }();
  return &table[Scramble(begin) % kGrain];
}

}  // namespace

BiCgStab::BiCgStab(Preconditioned apply, Array<double> b, double least_cosine, Job& job)
    : apply_(apply), least_cosine_(least_cosine), job_(job), r_(std::move(b)) {
  for (Array<double>* vector : {&x_, &p_, &v_, &y_, &t_}) vector->resize(r_.size());
  const Sums sums = job_.Sum(r_.size(), kGrain, [&](size_t begin, size_t end) {
    std::fill_n(&x_[begin], end - begin, 0);
    std::fill_n(&y_[begin], end - begin, 0);
    std::copy_n(&r_[begin], end - begin, &p_[begin]);
    return Measure(&r_[begin], Shadow(begin), end - begin);
  });
  rho_ = sums.cross;
  norms_ = {sums.largest, sums.mass};
}

void BiCgStab::Replace(Array<double> residual) {
  r_ = std::move(residual);
  const Sums sums = job_.Sum(r_.size(), kGrain, [&](size_t begin, size_t end) {
    std::fill_n(&x_[begin], end - begin, 0);
    return Measure(&r_[begin], Shadow(begin), end - begin);
  });
  norms_ = {sums.largest, sums.mass};
  square_ = sums.square;
}

void BiCgStab::Step() {
  second_half_ = !second_half_;
  if (second_half_) {
    const double* const y = apply_(p_.data(), y_.data(), v_.data());
    alpha_ = rho_ / Products(v_, {}).cross;
    Move(alpha_, y, v_);
    return;
  }
  const double* const y = apply_(r_.data(), y_.data(), t_.data());
  const Sums products = Products(t_, r_);
  const double least = least_cosine_ * std::sqrt(products.square * square_);
  const double omega =
      std::copysign(std::max(std::abs(products.cross), least), products.cross) / products.square;
  const double rho = Move(omega, y, t_);
  const double beta = rho / std::exchange(rho_, rho) * alpha_ / omega;
  job_.For(r_.size(), kGrain, [&, beta, omega](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) p_[i] = r_[i] + beta * (p_[i] - omega * v_[i]);
  });
}

Sums BiCgStab::Products(const Array<double>& a, const Array<double>& b) {
  return job_.Sum(a.size(), kGrain, [&](size_t begin, size_t end) {
    return Measure(&a[begin], b.empty() ? Shadow(begin) : &b[begin], end - begin);
  });
}

double BiCgStab::Move(double length, const double* y, const Array<double>& product) {
  norms_ = {HUGE_VAL, HUGE_VAL};
  if (!std::isfinite(length)) return NAN;
  const Sums sums = job_.Sum(r_.size(), kGrain, [&](size_t begin, size_t end) {
    return Advance(length, y + begin, &product[begin], Shadow(begin), &x_[begin], &r_[begin],
                   end - begin);
  });
  if (std::isfinite(sums.mass)) norms_ = {sums.largest, sums.mass};
  square_ = sums.square;
  return sums.cross;
}

}  // namespace markval::numeric
