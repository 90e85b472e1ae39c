// Dense bases, each built from one short list of functions for each axis.

#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/features/maps.h"

namespace markval::features {
namespace {

// Multiplies each of the first `size` entries of `row` by each of `factors`, which run fastest.
template <typename T>
size_t Expand(T* row, size_t size, const std::vector<T>& factors) {
  for (size_t k = size; k-- > 0;) {
    const T x = row[k];
    for (size_t f = 0; f < factors.size(); ++f) row[k * factors.size() + f] = x * factors[f];
  }
  return size * factors.size();
}

// A bell on each node of a lattice, `width` steps wide. Normalised, they are a soft partition.
class Gaussians final : public Features {
 public:
  Gaussians(Traits traits, Lattice lattice, double width)
      : Features(std::move(traits)), axes_(std::move(lattice.axes)), width_(width) {}

  void Encode(const States& states, Encoded& out) const override {
    double* row = out.Dense(states.size(), traits().size);
    std::vector<double> bells;
    for (size_t i = 0; i < states.size(); ++i, row += traits().size) {
      row[0] = 1;
      for (size_t j = 0, size = 1; j < axes_.size(); ++j) {
        const double position = axes_[j].Position(states.point(i)[j]);
        bells.resize(axes_[j].steps + 1);
        double sum = 0;
        for (int32_t node = 0; node <= axes_[j].steps; ++node) {
          const double distance = (position - node) / width_;
          sum += bells[node] = std::abs(distance) < 8 ? std::exp(-distance * distance / 2) : 0;
        }
        if (traits().memberships) {
          for (double& bell : bells) bell /= sum;
        }
        size = Expand(row, size, bells);
      }
    }
  }

 private:
  const std::vector<Axis> axes_;
  const double width_;
};

// cos(pi c.x) for each vector c of whole numbers up to the order, with x scaled to [0, 1]
// (Konidaris, Osentoski and Thomas 2011). It is the real part of a product of waves.
class Fourier final : public Features {
 public:
  Fourier(Traits traits, Lattice lattice)
      : Features(std::move(traits)), axes_(std::move(lattice.axes)) {}

  void Encode(const States& states, Encoded& out) const override {
    double* row = out.Dense(states.size(), traits().size);
    std::vector<std::complex<double>> product(traits().size / (axes_.back().steps + 1));
    std::vector<std::complex<double>> waves;
    for (size_t i = 0; i < states.size(); ++i) {
      product[0] = 1;
      for (size_t j = 0, size = 1; j < axes_.size(); ++j) {
        const Axis& axis = axes_[j];
        const auto turn =
            std::polar(1.0, std::numbers::pi * axis.Position(states.point(i)[j]) / axis.steps);
        waves.assign(axis.steps + 1, 1);
        for (size_t c = 1; c < waves.size(); ++c) waves[c] = waves[c - 1] * turn;
        if (j + 1 < axes_.size()) size = Expand(product.data(), size, waves);
      }
      for (const std::complex<double> x : product) {
        for (const auto& wave : waves) *row++ = x.real() * wave.real() - x.imag() * wave.imag();
      }
    }
  }

 private:
  const std::vector<Axis> axes_;
};

// Products of Legendre polynomials, up to a total degree, of x scaled to [-1, 1]. They span what
// monomials do, and are far better conditioned.
class Polynomial final : public Features {
 public:
  Polynomial(Traits traits, Lattice lattice)
      : Features(std::move(traits)), axes_(std::move(lattice.axes)) {
    const int32_t degree = axes_[0].steps;
    std::vector<int32_t> degrees = {0};
    for (int32_t j = 0; j < std::ssize(axes_); ++j) {
      for (int32_t k = 0, size = std::ssize(degrees); k < size; ++k) {
        for (int32_t n = 1; degrees[k] + n <= degree; ++n) {
          degrees.push_back(degrees[k] + n);
          terms_.emplace_back(k, j * (degree + 1) + n);
        }
      }
    }
  }

  void Encode(const States& states, Encoded& out) const override {
    double* row = out.Dense(states.size(), traits().size);
    const int32_t degree = axes_[0].steps;
    std::vector<double> factors(axes_.size() * (degree + 1));
    for (size_t i = 0; i < states.size(); ++i, row += traits().size) {
      for (size_t j = 0; j < axes_.size(); ++j) {
        double* const p = &factors[j * (degree + 1)];
        p[0] = 1;
        p[1] = 2 * axes_[j].Position(states.point(i)[j]) / degree - 1;
        for (int32_t n = 2; n <= degree; ++n) {
          p[n] = ((2 * n - 1) * p[1] * p[n - 1] - (n - 1) * p[n - 2]) / n;
        }
      }
      row[0] = 1;
      for (size_t k = 0; k < terms_.size(); ++k) {
        row[k + 1] = row[terms_[k].first] * factors[terms_[k].second];
      }
    }
  }

 private:
  const std::vector<Axis> axes_;
  std::vector<std::pair<int32_t, int32_t>> terms_;  // Each is an earlier feature times one factor.
};

absl::StatusOr<Features::Traits> DenseTraits(double count, std::string not_anchored) {
  if (count > kMaxDenseFeatures) {
    return Error(kOverLimit, "there would be {:.6g} features; the limit for a dense basis is {}",
                 count, kMaxDenseFeatures);
  }
  const auto size = static_cast<int32_t>(count);
  return Features::Traits{
      .size = size, .width = size, .dense = true, .not_anchored = std::move(not_anchored)};
}

MadeMap MakeBells(const MapOptions& options, bool normalised) {
  const double width = options.option.value_or(normalised ? 0.5 : 0.75);
  if (width < 0.1) return Error(kBadOption, "width is {}; it must be at least 0.1", width);
  Lattice lattice(options, 0, -1);
  ASSIGN_OR_RETURN(
      Features::Traits traits,
      DenseTraits(lattice.nodes, normalised ? "soft memberships never peak at 1"
                                            : "Gaussians overlap, and sum to more than 1"));
  traits.memberships = normalised;
  return std::make_shared<Gaussians>(std::move(traits), std::move(lattice), width);
}

}  // namespace

MadeMap MakeGaussians(const MapOptions& options) { return MakeBells(options, false); }
MadeMap MakeSoftPartition(const MapOptions& options) { return MakeBells(options, true); }

MadeMap MakeFourier(const MapOptions& options) {
  Lattice lattice(options, 1, 0);
  ASSIGN_OR_RETURN(Features::Traits traits,
                   DenseTraits(lattice.nodes, "the absolute values of waves sum to more than 1"));
  return std::make_shared<Fourier>(std::move(traits), std::move(lattice));
}

MadeMap MakePolynomial(const MapOptions& options) {
  if (std::ranges::min(options.counts) != std::ranges::max(options.counts)) {
    return Error(kBadOption, "polynomial takes one number, its total degree");
  }
  double count = 1;
  for (int32_t j = 1; j <= std::ssize(options.counts); ++j)
    count = count * (options.counts[0] + j) / j;
  ASSIGN_OR_RETURN(Features::Traits traits,
                   DenseTraits(count, "the absolute values of polynomials sum to more than 1"));
  return std::make_shared<Polynomial>(std::move(traits), Lattice(options, 0, 0));
}

}  // namespace markval::features
