// Nearest-neighbour regression of returns.

#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/scramble.h"
#include "server/core/features/point_index.h"
#include "server/core/learn/regression.h"

namespace markval::learn {
namespace {

// Past this many numbers, a uniform choice of the samples is kept (Vitter's algorithm R).
constexpr size_t kMostNumbers = 1 << 23;

struct Samples {
  size_t size() const { return sums.size(); }
  void Exchange(Archive& archive) {
    archive("points", points);
    archive("cuts", cuts);
    archive("sums", sums);
    archive("carries", carries);
  }

  size_t dimension = 0;
  Array<double> points, cuts;
  Array<double> sums, carries;
};

void Spread(const features::Row& row, std::span<double> point) {
  std::ranges::fill(point, 0);
  row.ForEach([&](int32_t i, double x) { point[i] += x; });
}

class Fitted final : public Estimate {
 public:
  Fitted(std::shared_ptr<const Setup> setup, Samples samples, Job& job)
      : setup_(std::move(setup)),
        dimension_(samples.dimension),
        count_(std::min<size_t>(setup_->representation.neighbors, samples.size())),
        index_(std::move(samples.points), dimension_),
        returns_(samples.sums) {
    // The returns of cut episodes depend on one another, through the values at the cuts.
    std::vector<std::vector<uint32_t>> near;
    std::vector<uint32_t> cut_of(samples.size());
    for (size_t i = 0; i < samples.size(); ++i) {
      job.PollAt(i);
      const double* const cut = &samples.cuts[i * dimension_];
      if (samples.carries[i] == 0) continue;
      const bool same = i > 0 && samples.carries[i - 1] != 0 &&
                        std::equal(cut, cut + dimension_, cut - dimension_);
      if (!same) near.push_back(Find(cut));
      cut_of[i] = near.size() - 1;
    }
    std::vector<double> values(near.size(), 0);
    for (int round = 0, moving = 1; round < 10'000 && moving; ++round) {
      job.Poll();
      moving = 0;
      for (size_t c = 0; c < near.size(); ++c) {
        const double value = Mean(near[c]);
        moving |= std::abs(value - std::exchange(values[c], value)) > 1e-10 * std::abs(value);
      }
      for (size_t i = 0; moving && i < samples.size(); ++i) {
        if (samples.carries[i] != 0)
          returns_[i] = samples.sums[i] + samples.carries[i] * values[cut_of[i]];
      }
    }
  }

  double Reported(const features::Row& row) const {
    std::vector<double> point(dimension_);
    Spread(row, point);
    return Mean(Find(point.data()));
  }
  double Coverage(const features::Row& /*row*/) const {
    return 1.0 * count_ / setup_->representation.neighbors;
  }

  void Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
              std::span<double> /*q*/) const override {
    AssessValues(setup_->map(), *this, states, known);
  }

 private:
  std::vector<uint32_t> Find(const double* point) const {
    std::vector<uint32_t> found(count_);
    std::vector<double> squares(count_);
    if (count_ > 0) index_.Find(point, found, squares.data());
    return found;
  }
  double Mean(const std::vector<uint32_t>& found) const {
    double mean = 0;
    for (const uint32_t i : found) mean += std::clamp(returns_[i], -1e200, 1e200) / count_;
    return mean;
  }

  const std::shared_ptr<const Setup> setup_;
  const size_t dimension_;
  const size_t count_;
  const features::PointIndex index_;
  Array<double> returns_;
};

class Neighbors final : public Regression {
 public:
  explicit Neighbors(std::shared_ptr<const Setup> setup) : setup_(std::move(setup)) {}

  absl::Status Grow(int32_t features) override {
    samples_.dimension = features;
    return absl::OkStatus();
  }
  bool Knows(const features::Row& /*row*/) const override { return samples_.size() > 0; }
  void CutAt(const features::Row& row) override { cut_ = row; }

  void Add(const Sample& sample, Health& /*health*/) override {
    const size_t dimension = samples_.dimension;
    size_t i = seen_++;
    if (i * dimension >= kMostNumbers) {
      i = Scramble(seen_) % seen_;
      if (i >= samples_.size()) return;
    } else {
      for (Array<double>* column : {&samples_.points, &samples_.cuts})
        column->resize(seen_ * dimension);
      for (Array<double>* column : {&samples_.sums, &samples_.carries}) column->resize(seen_);
    }
    Spread(sample.row, std::span(samples_.points).subspan(i * dimension, dimension));
    Spread(cut_, std::span(samples_.cuts).subspan(i * dimension, dimension));
    samples_.sums[i] = sample.sum;
    samples_.carries[i] = sample.carry;
  }

  Learner::Fit BeginFit() override {
    return [setup = setup_, samples = samples_](Job& job) mutable {
      return std::make_shared<const Fitted>(std::move(setup), std::move(samples), job);
    };
  }

  void Exchange(Archive& archive) override {
    archive("samples", samples_);
    archive("seen", seen_);
    const size_t size = samples_.size();
    const size_t numbers = size * samples_.dimension;
    const auto valid = [&](const Array<double>& all) {
      return all.size() == numbers &&
             std::ranges::all_of(all, [](double x) { return std::abs(x) <= kMaxFactor; });
    };
    archive.Require(valid(samples_.points) && valid(samples_.cuts) &&
                        samples_.carries.size() == size &&
                        (seen_ == size ||
                         (seen_ > size && seen_ < uint64_t{1} << 46 && numbers >= kMostNumbers)),
                    "samples");
  }

 private:
  const std::shared_ptr<const Setup> setup_;
  Samples samples_;
  uint64_t seen_ = 0;
  features::Row cut_{};
};

}  // namespace

std::unique_ptr<Regression> MakeNeighbors(const std::shared_ptr<const Setup>& setup) {
  return std::make_unique<Neighbors>(setup);
}

}  // namespace markval::learn
