// LSTD(lambda) (Boyan 2002). To evaluate a given policy it is LSTDQ (Lagoudakis and Parr 2003), on
// features of pairs, which needs no behaviour probabilities.

#include "server/core/approximate/row_buffer.h"
#include "server/core/learn/least_squares.h"

namespace markval::learn {
namespace {

class Lstd final : public Learner {
 public:
  using Learner::Learner;

  std::string guarantee() const override {
    if (setup().map().traits().table)
      return "converges to the policy's values, if the data keeps trying every action that it "
             "takes";
    if (setup().policy)
      return "none: off-policy, the fixed point can be far from the policy's values";
    return "converges to the TD fixed point, if the data is the policy's own trajectories";
  }

  absl::Status Grow(int32_t features, int32_t actions) override {
    // The actions that come later are ones that the policy never takes.
    if (setup().policy && (actions_ == 0 || setup().policy->uniform)) {
      if (actions != actions_) sums_.reset();
      actions_ = actions;
    }
    const double weights = 1.0 * features * setup().map().Copies(std::max(actions_, 1));
    RETURN_IF_ERROR(GrowSums(setup(), weights, /*symmetric=*/setup().lambda == 0, sums_));
    if (setup().lambda > 0) place_.resize(features, 0);
    return absl::OkStatus();
  }

  void Learn(const Steps& steps, Health& /*health*/) override {
    setup().map().Encode(steps.state, rows_);
    setup().map().Encode(steps.next_state, next_rows_);
    if (setup().policy) return LearnPairs(steps);
    for (size_t i = 0; i < steps.size(); ++i) {
      sums_->Add({setup().lambda > 0 ? Trace(steps, i) : rows_[i], rows_[i], next_rows_[i],
                  steps.reward[i], steps.Terminated(i) ? 0.0 : 1.0});
    }
  }

  Fit BeginFit() override {
    return FitMoments(shared_setup(), sums_->Read(),
                      {setup().gamma, actions_, setup().lambda == 0});
  }

  void Exchange(Archive& archive) override {
    archive("sums", *sums_);
    archive("traces", traces_);
    for (const approximate::RowBuffer& trace : traces_)
      archive.Within(trace.index, place_.size(), "traces");
  }

 private:
  features::Row Trace(const Steps& steps, size_t i) {
    if (std::ssize(traces_) <= steps.slot[i]) traces_.resize(steps.slot[i] + 1);
    approximate::RowBuffer& trace = traces_[steps.slot[i]];
    trace.Decay(steps.fresh[i] ? 0 : setup().gamma * setup().lambda);
    trace.Locate(place_);
    trace.Add(rows_[i], 1, place_);
    return trace.row();
  }

  void LearnPairs(const Steps& steps) {
    setup().policy->Chances(steps.next_state, actions_, chances_);
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps.action[i] >= actions_) continue;
      next_.Clear();
      for (const uint32_t e : chances_.entries(i)) {
        next_rows_.Pair(i, chances_.column[e], actions_).ForEach([&](int32_t weight, double x) {
          next_.Append(weight, chances_.value[e] * x);
        });
      }
      const features::Row row = rows_.Pair(i, steps.action[i], actions_);
      sums_->Add({row, row, next_.row(), steps.reward[i], steps.Terminated(i) ? 0.0 : 1.0});
    }
  }

  int32_t actions_ = 0;  // Where the weights are of pairs.
  std::unique_ptr<approximate::MomentSums> sums_;
  std::vector<approximate::RowBuffer> traces_;

  features::Encoded rows_, next_rows_;
  Array<uint32_t> place_;
  SparseRows chances_;
  approximate::RowBuffer next_;
};

}  // namespace

MadeLearner MakeLstd(const std::shared_ptr<const Setup>& setup) {
  if (!setup->policy) RETURN_IF_ERROR(CheckPerState(*setup));
  if (setup->policy && setup->lambda > 0) {
    return Error(kBadOption,
                 "lstd evaluates a given policy only with lambda 0; for the policy behind the "
                 "data, give none");
  }
  return std::make_unique<Lstd>(setup);
}

}  // namespace markval::learn
