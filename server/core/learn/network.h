#ifndef MARKVAL_SERVER_CORE_LEARN_NETWORK_H_
#define MARKVAL_SERVER_CORE_LEARN_NETWORK_H_

#include <vector>

#include "server/core/learn/linear_function.h"

namespace markval::learn {

// A small network of rectified linear units, with the members of LinearFunction. A row's features
// are its input, and its offset picks an output. Not thread-safe, even to read.
//
// Unless the user sets the step, it is a share of the one that would remove the error at a typical
// gradient. That share falls like a power of the count, and what is reported is a running mean.
class Network {
 public:
  Network(const Setup& setup, bool controls)
      : setup_(setup),
        level_(setup, /*has_constant=*/true, controls),
        decay_(controls ? kDecayInControl : kDecayInPrediction) {}

  absl::Status Grow(int32_t features, int32_t outputs);

  double Value(const features::Row& row) const { return Forward(row, parameters_); }
  bool learns_level() const { return level_.active() && setup_.gamma < 1; }
  void Prefetch(const features::Row& /*row*/) const {}
  double Reported(const features::Row& row) const { return Forward(row, ReportedWeights()); }
  // 1 once the row's output has learned anything.
  double Coverage(const features::Row& row) const { return trained_[row.offset]; }
  const Array<double>& ReportedWeights() const { return setup_.step_size ? parameters_ : mean_; }

  void Learn(const features::Row& row, const Update& update, const Runaway& runaway,
             Health& health);
  // The derivative of Value(row) by each parameter. It lasts until the next call.
  View<double> Gradient(const features::Row& row);

  void Exchange(Archive& archive);

 private:
  // Those powers. In prediction, 0.5 leaves a network on one-hot inputs short of the values, and
  // 0.4 leaves one on a few inputs noisy.
  static constexpr double kDecayInControl = 0.5;
  static constexpr double kDecayInPrediction = 0.45;

  // Layer l starts at first_[l], with the weights out of each input and then the biases. The last
  // layer has each output's weights and bias together instead, so that it can gain outputs.
  double Forward(const features::Row& row, View<double> parameters) const;

  const Setup& setup_;
  int32_t inputs_ = 0;
  std::vector<size_t> first_;
  Array<double> parameters_;
  Array<double> mean_;
  std::vector<Array<double>> traces_;
  std::vector<double> trained_;
  Level level_;
  double decay_;
  double updates_ = 0;
  double typical_length_ = 0;  // Of a gradient, squared.

  mutable std::vector<Array<double>> units_;  // Of each hidden layer, from the last Forward.
  Array<double> gradient_;
  double value_ = 0;  // From the last Gradient.
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_NETWORK_H_
