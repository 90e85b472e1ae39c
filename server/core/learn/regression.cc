#include "server/core/learn/regression.h"

#include "server/core/base/scramble.h"

#include <utility>

#include "server/core/learn/least_squares.h"
#include "server/core/learn/network.h"

namespace markval::learn {
namespace {

// The value at a cut is one more unknown of the equations.
class LeastSquares final : public Regression {
 public:
  explicit LeastSquares(std::shared_ptr<const Setup> setup) : setup_(std::move(setup)) {}

  absl::Status Grow(int32_t features) override {
    return GrowSums(*setup_, features, /*symmetric=*/true, sums_);
  }
  bool Knows(const features::Row& row) const override {
    return Support(row, [&](int32_t i) { return sums_->squares()[i] > 0; }) > 0.99;
  }
  void CutAt(const features::Row& row) override { cut_ = row; }
  void Add(const Sample& sample, Health& /*health*/) override {
    sums_->Add({sample.row, sample.row, cut_, sample.sum, sample.carry});
  }

  Learner::Fit BeginFit() override { return FitMoments(setup_, sums_->Read(), {.discount = 1}); }
  void Exchange(Archive& archive) override { archive("sums", *sums_); }

 private:
  const std::shared_ptr<const Setup> setup_;
  std::unique_ptr<approximate::MomentSums> sums_;
  features::Row cut_{};
};

// An episode's returns share their noise, and steps that follow them in order are biased. So,
// unless the user sets the step, each new sample only joins the recent ones, and the steps are
// taken on some of those at random.
template <typename Function>
class Descent final : public Regression, public Estimate {
 public:
  explicit Descent(const Setup& setup) : setup_(setup), function_(setup, false), runaway_(setup) {}

  absl::Status Grow(int32_t features) override {
    inputs_ = features;
    return function_.Grow(features, 1);
  }
  bool Knows(const features::Row& row) const override { return function_.Coverage(row) > 0.99; }
  void CutAt(const features::Row& row) override { cut_value_ = function_.Reported(row); }
  void Add(const Sample& sample, Health& health) override {
    runaway_.See(sample.sum);
    const double target = sample.sum + sample.carry * cut_value_;
    if (setup_.step_size)
      return function_.Learn(sample.row, {.target = target, .count = count_++}, runaway_, health);
    if (recent_.size() < kRecent) recent_.emplace_back();
    Kept& kept = recent_[count_ % kRecent];
    kept.row.Assign(sample.row);
    kept.target = target;
    // While samples are few, each is used several times.
    for (int steps = recent_.size() < kRecent ? 8 : 1; steps > 0 && !health.diverged; --steps) {
      const Kept& drawn = recent_[Scramble(8 * count_ + steps) % recent_.size()];
      function_.Learn(drawn.row.row(), {.target = drawn.target, .count = count_}, runaway_, health);
    }
    ++count_;
  }

  const Estimate* current() const override { return this; }
  void Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
              std::span<double> /*q*/) const override {
    AssessValues(setup_.map(), function_, states, known);
  }
  absl::StatusOr<Weights> weights() const override {
    return Weights{function_.ReportedWeights(), setup_.representation.linear() ? inputs_ : 0};
  }

  void Exchange(Archive& archive) override {
    archive("function", function_);
    archive("runaway", runaway_);
    archive("count", count_);
    archive("recent", recent_);
    archive.Require(
        count_ >= 0 && recent_.size() == (setup_.step_size ? 0 : std::min<size_t>(count_, kRecent)),
        "recent");
    for (const Kept& kept : recent_) archive.Within(kept.row.index, inputs_, "recent");
  }

 private:
  static constexpr size_t kRecent = 1 << 14;

  struct Kept {
    void Exchange(Archive& archive) {
      archive("row", row);
      archive("target", target);
    }

    approximate::RowBuffer row;
    double target = 0;
  };

  const Setup& setup_;
  Function function_;
  Runaway runaway_;
  int32_t inputs_ = 0;
  int64_t count_ = 0;
  double cut_value_ = 0;
  std::vector<Kept> recent_;
};

}  // namespace

std::unique_ptr<Regression> MakeRegression(const std::shared_ptr<const Setup>& setup) {
  if (!setup->representation.linear()) return std::make_unique<Descent<Network>>(*setup);
  if (setup->step_size) return std::make_unique<Descent<LinearFunction<false>>>(*setup);
  return std::make_unique<LeastSquares>(setup);
}

}  // namespace markval::learn
