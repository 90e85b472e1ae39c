#include "server/core/solve/krylov.h"

#include <Eigen/Core>
#include <cmath>
#include <utility>

namespace markval {
namespace {

constexpr size_t kGrain = 1 << 12;

// Two inner products and a largest magnitude.
struct Sums {
  double first = 0;
  double second = 0;
  double largest = 0;

  Sums operator+(const Sums& other) const {
    return {first + other.first, second + other.second, std::max(largest, other.largest)};
  }
};

struct Part {
  size_t begin;
  size_t end;

  Eigen::Map<Eigen::VectorXd> operator()(Array<double>& all) const {
    return {all.data() + begin, static_cast<Eigen::Index>(end - begin)};
  }
};

class BiCgStab {
 public:
  BiCgStab(Preconditioned apply, Array<double>& r, Array<double>& x, Job& job)
      : apply_(apply),
        job_(job),
        r_(r),
        x_(x),
        shadow_(r.size()),
        p_(r.size()),
        v_(r.size()),
        y_(r.size()),
        t_(r.size()) {}

  // Returns the size of the residual.
  double Start() {
    const Sums sums = job_.Sum(r_.size(), kGrain, [&](size_t begin, size_t end) {
      // The usual shadow, the residual itself, breaks down on models that only move forward.
      for (size_t i = begin; i < end; ++i) {
        const uint32_t mixed = (static_cast<uint32_t>(i) + 1) * 0x9E3779B1;
        shadow_[i] = static_cast<int32_t>((mixed ^ mixed >> 15) * 0x85EBCA6B) * 0x1p-31;
      }
      const Part part{begin, end};
      part(p_) = part(r_);
      return Sums{part(shadow_).dot(part(r_)), 0, part(r_).lpNorm<Eigen::Infinity>()};
    });
    rho_ = sums.first;
    return sums.largest;
  }

  // Returns the size of the residual, or infinity after a breakdown.
  double Step(double target) {
    apply_(p_.data(), y_.data(), v_.data());
    const double alpha = rho_ / Products(v_, shadow_).first;
    if (!std::isfinite(alpha)) return HUGE_VAL;
    if (const double size = Move(alpha, v_).largest; size <= target) return size;

    apply_(r_.data(), y_.data(), t_.data());
    const Sums products = Products(t_, r_);
    const double omega = products.first / products.second;
    if (!std::isfinite(omega)) return HUGE_VAL;
    const Sums moved = Move(omega, t_);
    const double beta = moved.first / std::exchange(rho_, moved.first) * alpha / omega;
    job_.For(r_.size(), kGrain, [&](size_t begin, size_t end) {
      const Part part{begin, end};
      part(p_) = part(r_) + beta * (part(p_) - omega * part(v_));
    });
    return moved.largest;
  }

 private:
  // a . b and a . a
  Sums Products(Array<double>& a, Array<double>& b) {
    return job_.Sum(a.size(), kGrain, [&](size_t begin, size_t end) {
      const Part part{begin, end};
      return Sums{part(a).dot(part(b)), part(a).squaredNorm()};
    });
  }

  // Steps along y, whose product with A is given. Returns shadow . r and the size of r.
  Sums Move(double length, Array<double>& product) {
    return job_.Sum(r_.size(), kGrain, [&](size_t begin, size_t end) {
      const Part part{begin, end};
      part(x_) += length * part(y_);
      part(r_) -= length * part(product);
      const double dot = part(shadow_).dot(part(r_));
      return Sums{dot, 0, std::isfinite(dot) ? part(r_).lpNorm<Eigen::Infinity>() : HUGE_VAL};
    });
  }

  Preconditioned apply_;
  Job& job_;
  Array<double>& r_;
  Array<double>& x_;
  Array<double> shadow_, p_, v_, y_, t_;
  double rho_ = 0;
};

}  // namespace

bool Correct(Preconditioned apply, int patience, double target, Array<double>& residual,
             Array<double>& x, Monitor& monitor) {
  BiCgStab method(apply, residual, x, monitor.job());
  double size = method.Start();
  double mark = size;
  // The residual can swing wildly on its way down, so a good iterate is kept to fall back on.
  Array<double> kept_x = x;
  Array<double> kept_residual = residual;
  double kept = size;
  for (int idle = 0; size > target; ++idle) {
    if (size < mark / 3) {
      mark = size;
      idle = 0;
    }
    if (idle > patience || size == HUGE_VAL || monitor.OutOfTime()) {
      if (size > kept) {
        x.swap(kept_x);
        residual.swap(kept_residual);
      }
      return false;
    }
    if (size < kept / 30) {
      kept = size;
      kept_x = x;
      kept_residual = residual;
    }
    size = method.Step(target);
    monitor.Tick();
  }
  return true;
}

}  // namespace markval
