#include "server/core/learn/network.h"

#include <Eigen/Core>
#include <random>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/base/scramble.h"

namespace markval::learn {
namespace {

using Vector = Eigen::Map<Eigen::VectorXd>;
using ConstVector = Eigen::Map<const Eigen::VectorXd>;
using ConstMatrix = Eigen::Map<const Eigen::MatrixXd>;

Vector AsVector(Array<double>& x) { return {x.data(), std::ssize(x)}; }

}  // namespace

absl::Status Network::Grow(int32_t features, int32_t outputs) {
  if (inputs_ != 0 && inputs_ != features) {
    return Error(kBadBatch, "an mlp cannot take new states; declare them all in advance");
  }
  const std::vector<int32_t>& hidden = setup_.representation.hidden;
  first_ = {0};
  for (size_t l = 0; l < hidden.size(); ++l) {
    first_.push_back(first_.back() +
                     size_t{1} * hidden[l] * ((l == 0 ? features : hidden[l - 1]) + 1));
  }
  const size_t count = first_.back() + size_t{1} * outputs * (hidden.back() + 1);
  RETURN_IF_ERROR(ReserveWeights(static_cast<double>(count), 32));
  RETURN_IF_ERROR(CheckInitialWeights(setup_, count));
  trained_.resize(outputs, setup_.initial_weights ? 1 : 0);
  parameters_.resize(count, 0);
  if (inputs_ == 0) {  // He's scale. The outputs start at 0.
    std::mt19937_64 random(1);
    for (size_t l = 0; l < hidden.size(); ++l) {
      units_.emplace_back(hidden[l]);
      const double reach =
          std::sqrt(6.0 / ((l == 0 ? setup_.map().traits().width : hidden[l - 1]) + 1));
      for (size_t i = first_[l]; i < first_[l + 1]; ++i) {
        parameters_[i] = reach * (2 * Fraction(random()) - 1);
      }
    }
    for (size_t i = 0; setup_.initial_weights && i < count; ++i) {
      if (!std::isnan((*setup_.initial_weights)[i])) parameters_[i] = (*setup_.initial_weights)[i];
    }
    mean_ = parameters_;
  }
  inputs_ = features;
  mean_.resize(count, 0);
  return absl::OkStatus();
}

double Network::Forward(const features::Row& row, View<double> parameters) const {
  for (size_t l = 0; l < units_.size(); ++l) {
    Vector units = AsVector(units_[l]);
    const ConstMatrix layer(&parameters[first_[l]], units.size(),
                            (first_[l + 1] - first_[l]) / units.size());
    units = layer.rightCols<1>();
    if (l == 0) {
      for (int32_t k = 0; k < row.size; ++k) units += row.value[k] * layer.col(row.feature[k]);
    } else {  // About half of the units are off.
      for (int32_t k = 0; k < std::ssize(units_[l - 1]); ++k) {
        if (units_[l - 1][k] > 0) units += units_[l - 1][k] * layer.col(k);
      }
    }
    units = units.cwiseMax(0);
  }
  const Vector last = AsVector(units_.back());
  const double* const output = &parameters[first_.back() + row.offset * (last.size() + 1)];
  return ConstVector(output, last.size()).dot(last) + output[last.size()];
}

View<double> Network::Gradient(const features::Row& row) {
  value_ = Value(row);
  gradient_.assign(parameters_.size(), 0);
  const Vector last = AsVector(units_.back());
  const size_t output = first_.back() + row.offset * (last.size() + 1);
  Vector(&gradient_[output], last.size()) = last;
  gradient_[output + last.size()] = 1;
  // The derivative by a layer's biases is also that by its sums, which is passed back.
  const auto by_sums = [&](size_t l) {
    return Vector(&gradient_[first_[l + 1] - units_[l].size()], std::ssize(units_[l]));
  };
  by_sums(units_.size() - 1) =
      (last.array() > 0).select(ConstVector(&parameters_[output], last.size()), 0);
  for (size_t l = units_.size(); l-- > 0;) {
    const Vector slope = by_sums(l);
    const auto column = [&](Array<double>& all, size_t k) {
      return Vector(&all[first_[l] + k * slope.size()], slope.size());
    };
    if (l == 0) {
      for (int32_t k = 0; k < row.size; ++k)
        column(gradient_, row.feature[k]) += row.value[k] * slope;
      break;
    }
    for (int32_t k = 0; k < std::ssize(units_[l - 1]); ++k) {
      if (units_[l - 1][k] <= 0) continue;
      column(gradient_, k) = units_[l - 1][k] * slope;
      by_sums(l - 1)[k] = column(parameters_, k).dot(slope);
    }
  }
  return gradient_;
}

void Network::Learn(const features::Row& row, const Update& update, const Runaway& runaway,
                    Health& health) {
  Gradient(row);
  const double error = update.target - value_;
  double length = AsVector(gradient_).squaredNorm();
  typical_length_ += (length - typical_length_) / std::min(++updates_, 1000.0);
  Array<double>* direction = &gradient_;
  double scale = update.ratio;
  if (setup_.lambda > 0) {
    if (std::ssize(traces_) <= update.slot) traces_.resize(update.slot + 1);
    direction = &traces_[update.slot];
    direction->resize(gradient_.size(), 0);
    AsVector(*direction) =
        std::exchange(scale, 1) * (update.decay * AsVector(*direction) + AsVector(gradient_));
    length = std::sqrt(length * AsVector(*direction).squaredNorm());
  }
  if (runaway.Beyond(error) || !(length < kMaxReward)) {
    health.diverged = true;
    return;
  }
  if (update.ratio == 0) return;
  health.squared_errors += error * error;
  trained_[row.offset] = 1;
  const double share = std::max(1 - setup_.gamma * setup_.lambda, 0.02) * 0.3 /
                       std::pow(1 + updates_ / 1000, decay_);
  const double step = setup_.step_size ? scale * setup_.Step(update.count)
                                       : std::min(scale * share / typical_length_, 1 / length);
  AsVector(parameters_) += step * error * AsVector(*direction);
  AsVector(mean_) += 5 / (updates_ + 4) * (AsVector(parameters_) - AsVector(mean_));
  if (!learns_level() || std::isnan(update.future)) return;
  if (!level_.Add(value_, update.future, error, update.ratio, 0)) return;
  const auto [shift, growth] = level_.Take(0);
  const size_t stride = units_.back().size() + 1;
  for (size_t i = first_.back(); i < parameters_.size(); ++i) {             // The last layer.
    const double more = (i - first_.back() + 1) % stride == 0 ? shift : 0;  // For a bias.
    parameters_[i] += more + growth * parameters_[i];
    mean_[i] += more + growth * mean_[i];
  }
}

void Network::Exchange(Archive& archive) {
  archive.Fixed("parameters", parameters_);
  archive.Fixed("mean", mean_);
  archive("traces", traces_);
  archive.Fixed("trained", trained_);
  archive("updates", updates_);
  archive.Added("level", level_);
  archive.Require(level_.valid(), "level");
  archive("typical_length", typical_length_);
  if (archive.loading()) decay_ = kDecayInControl;  // That of all networks in format 1.
  archive.Added("decay", decay_);
  archive.Require(decay_ > 0 && decay_ <= 1, "decay");
}

}  // namespace markval::learn
