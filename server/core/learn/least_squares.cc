#include "server/core/learn/least_squares.h"

#include "server/core/bellman/problem.h"
#include "server/core/criteria/occupancy.h"

#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/learn/samples.h"

namespace markval::learn {
namespace {

class Solved final : public Estimate {
 public:
  Solved(std::shared_ptr<const Setup> setup, approximate::Moments moments,
         LeastSquaresOptions options, Array<double> weights, Array<double> missing)
      : setup_(std::move(setup)),
        moments_(std::move(moments)),
        options_(options),
        weights_(std::move(weights)),
        missing_(std::move(missing)) {}

  double Reported(const features::Row& row) const { return row.Times(weights_.data()); }
  double Coverage(const features::Row& row) const {
    const double beyond = missing_.empty() ? 0 : std::clamp(row.Times(missing_.data()), 0.0, 1.0);
    return Support(row, [&](int32_t i) { return moments_.squares[i] > 0; }) *
           (beyond < 1e-9 ? 1 : 1 - beyond);
  }

  void Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
              std::span<double> /*q*/) const override {
    if (options_.actions == 0) return AssessValues(setup_->map(), *this, states, known);
    SparseRows chances;
    features::EncodeRuns(
        setup_->map(), states, [&](size_t first, const features::Encoded& rows, size_t count) {
          setup_->policy->Chances(states.Part(first, count), options_.actions, chances);
          for (size_t i = 0; i < count; ++i) {
            Knowledge& state = known[first + i] = {};
            for (const uint32_t e : chances.entries(i)) {
              const features::Row row = rows.Pair(i, chances.column[e], options_.actions);
              state.value += chances.value[e] * Reported(row);
              state.coverage = std::min(1.0, state.coverage + chances.value[e] * Coverage(row));
            }
          }
        });
  }

  absl::StatusOr<Weights> weights() const override {
    const int32_t copies = setup_->map().Copies(std::max(options_.actions, 1));
    return Weights{weights_, static_cast<int32_t>(weights_.size() / copies)};
  }

  absl::StatusOr<approximate::FeatureModel> feature_model(Job& job) const override {
    return options_.has_model ? approximate::ModelOf(moments_, job) : Estimate::feature_model(job);
  }

 private:
  const std::shared_ptr<const Setup> setup_;
  const approximate::Moments moments_;
  const LeastSquaresOptions options_;
  const Array<double> weights_;
  // Those of the discounted chance of reaching features with no data.
  const Array<double> missing_;
};

// The sums for a reward of 1 on reaching features with no data. Empty if none is reached.
Array<double> ReachesUnseen(const approximate::Moments& moments,
                            const features::Features::Traits& traits, double discount) {
  if (!traits.binary && !traits.memberships) return {};
  Array<double> sums(moments.squares.size(), 0);
  for (int32_t i = 0; i < moments.next.size(); ++i) {
    for (const uint32_t e : moments.next.entries(i)) {
      if (moments.squares[moments.next.column[e]] == 0)
        sums[i] += discount * moments.next.value[e] / (traits.binary ? traits.width : 1);
    }
  }
  return std::ranges::count(sums, 0) == std::ssize(sums) ? Array<double>() : sums;
}

// On a table, treats as unseen the states that are seldom seen and never seen to end.
void ForgetEndless(approximate::Moments& moments, Job& job) {
  Array<double> leaks(moments.squares.size(), 0);
  for (int32_t i = 0; i < moments.own.size(); ++i) {
    double entered = 0;
    double kept = 0;
    for (const uint32_t e : moments.own.entries(i)) entered += moments.own.value[e];
    for (const uint32_t e : moments.next.entries(i))
      kept += moments.squares[moments.next.column[e]] > 0 ? moments.next.value[e] : 0;
    leaks[i] = entered - kept > 1e-9 * entered ? 1 : 0;
  }
  const Flags ends = numeric::Reached(numeric::Transpose(moments.next, job), leaks);
  for (size_t i = 0; i < ends.size(); ++i) {
    if (!ends[i] && moments.squares[i] < kVisitsToTrust) moments.squares[i] = 0;
  }
}

}  // namespace

absl::Status GrowSums(const Setup& setup, double weights, bool symmetric,
                      std::unique_ptr<approximate::MomentSums>& sums) {
  RETURN_IF_ERROR(ReserveWeights(weights, 100));
  const auto size = static_cast<int32_t>(weights);
  if (!sums) {
    ASSIGN_OR_RETURN(sums, approximate::MomentSums::Make(size, setup.map().traits().dense,
                                                         symmetric, *setup.pool));
  }
  sums->Grow(size);
  return absl::OkStatus();
}

Learner::Fit FitMoments(std::shared_ptr<const Setup> setup, approximate::Moments moments,
                        LeastSquaresOptions options) {
  return [setup = std::move(setup), moments = std::move(moments),
          options](Job& job) mutable -> absl::StatusOr<std::shared_ptr<const Estimate>> {
    std::optional<approximate::Equations> equations(std::in_place, moments, options.discount, job);
    absl::StatusOr<Array<double>> solved = equations->Solve(moments.reward);
    if (!solved.ok() && options.discount == 1 && setup->map().traits().table) {
      ForgetEndless(moments, job);
      options.has_model = false;
      solved = equations.emplace(moments, options.discount, job).Solve(moments.reward);
    }
    ASSIGN_OR_RETURN(Array<double> weights, std::move(solved));
    Array<double> missing = ReachesUnseen(moments, setup->map().traits(), options.discount);
    if (!missing.empty()) missing = equations->Solve(missing).value_or(Array<double>());
    return std::make_shared<Solved>(std::move(setup), std::move(moments), options,
                                    std::move(weights), std::move(missing));
  };
}

}  // namespace markval::learn
