#include "server/core/features/matrix.h"

#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/model/look_alikes.h"

namespace markval::features {
namespace {

constexpr double kSlack = 1e-9;  // How far a peak or a sum may miss 1.

class Table final : public Features {
 public:
  Table() : Features({.finite = true, .table = true, .binary = true, .memberships = true}) {}

  void Encode(const States& states, Encoded& out) const override { out.OneHot(states.index); }
};

class MatrixMap final : public Features {
 public:
  MatrixMap(Traits traits, Matrix matrix, std::vector<double> peaks, View<int32_t> anchors)
      : Features(std::move(traits)), matrix_(std::move(matrix)), peaks_(std::move(peaks)) {
    matrix_.rows.begin.push_back(matrix_.rows.begin.back());  // For states that come later.
    if (!this->traits().not_anchored.empty()) return;
    on_anchor_ = matrix_.rows;
    for (int32_t row = 0; row < on_anchor_.size(); ++row) {
      for (const uint32_t e : on_anchor_.entries(row)) {
        on_anchor_.value[e] = anchors[on_anchor_.column[e]] == row ? 1 : 0;
      }
    }
  }

  void Encode(const States& states, Encoded& out) const override {
    out.Rows(matrix_.rows, matrix_.per_state, states.index);
  }
  void Closeness(const States& states, Encoded& out) const override {
    out.Rows(on_anchor_, matrix_.per_state, states.index);
  }
  double Peak(int32_t feature) const override { return peaks_[feature] > 0 ? peaks_[feature] : 1; }
  bool Covers(int32_t state) const override {
    return state < std::ssize(matrix_.given) && matrix_.given[state];
  }

 private:
  Matrix matrix_;
  SparseRows on_anchor_;
  const std::vector<double> peaks_;
};

// Appends a row with its columns in order, repeats added up, and zeros left out.
void AppendRow(const Row& row, std::vector<std::pair<int32_t, double>>& scratch, SparseRows& rows) {
  scratch.clear();
  for (int32_t k = 0; k < row.size; ++k) {
    if (row.value[k] != 0) scratch.emplace_back(row.feature[k], row.value[k]);
  }
  std::ranges::sort(scratch);
  for (size_t k = 0; k < scratch.size(); ++k) {
    if (k > 0 && scratch[k].first == scratch[k - 1].first) {
      rows.value.back() += scratch[k].second;
    } else {
      rows.column.push_back(scratch[k].first);
      rows.value.push_back(scratch[k].second);
    }
  }
  rows.begin.push_back(rows.column.size());
}

std::string NameOfRow(int32_t row, int32_t per_state, const Spaces& spaces) {
  return per_state == 1 ? spaces.Name(row) : spaces.Name(row / per_state, row % per_state);
}

// The row of `table` for each state or pair, or -1.
absl::StatusOr<Array<int32_t>> Sources(const FeatureTable& table, const Spaces& spaces,
                                       int32_t per_state) {
  RETURN_IF_ERROR(ReserveMemory("the features", 12.0 * spaces.states.size() * per_state));
  Array<int32_t> source(int64_t{spaces.states.size()} * per_state, -1);
  for (int32_t row = 0; row < table.rows.size(); ++row) {
    int32_t place = row;
    if (table.spaces) {
      const auto state = spaces.states.Find(table.spaces->states[table.state[row]]);
      const auto action =
          table.action.empty() ? 0 : spaces.actions.Find(table.spaces->actions[table.action[row]]);
      if (!state || !action) {
        const Spaces& own = *table.spaces;
        return Error(
            kBadOption, "the table has {}, which is unknown{}",
            state ? own.Name(table.state[row], table.action[row]) : own.Name(table.state[row]),
            state ? LookAlikeHint(spaces.actions, own.actions[table.action[row]])
                  : LookAlikeHint(spaces.states, own.states[table.state[row]]));
      }
      place = *state * per_state + *action;
    }
    if (std::exchange(source[place], row) >= 0) {
      return Error(kBadOption, "the table has {} twice", NameOfRow(place, per_state, spaces));
    }
  }
  return source;
}

}  // namespace

std::shared_ptr<const Features> MakeTable() { return std::make_shared<Table>(); }

absl::StatusOr<Matrix> Match(const FeatureTable& table, const Spaces& spaces) {
  const int64_t states = spaces.states.size();
  const int64_t pairs = states * spaces.actions.size();
  const bool per_pair = table.spaces ? !table.action.empty() : table.rows.size() != states;
  if (!table.spaces && per_pair && table.rows.size() != pairs) {
    return Error(kBadOption,
                 "the table has {} rows; it needs one for each of {} states or {} pairs",
                 table.rows.size(), states, pairs);
  }
  if (per_pair && pairs > kMaxEntries) {
    return Error(kOverLimit, "there are {} pairs; the limit is {}", pairs, kMaxEntries);
  }
  Matrix matrix{.columns = table.columns,
                .per_state = per_pair ? spaces.actions.size() : 1,
                .given = std::vector<bool>(states)};
  ASSIGN_OR_RETURN(const Array<int32_t> source, Sources(table, spaces, matrix.per_state));
  std::vector<std::pair<int32_t, double>> scratch;
  for (size_t place = 0; place < source.size(); ++place) {
    Row row{nullptr, nullptr, 0};
    if (source[place] >= 0) {
      const View<int32_t> columns = table.rows.columns(source[place]);
      row = {columns.data(), table.rows.values(source[place]).data(),
             static_cast<int32_t>(columns.size())};
      matrix.given[place / matrix.per_state] = true;
    }
    AppendRow(row, scratch, matrix.rows);
  }
  return matrix;
}

absl::StatusOr<Array<double>> ByState(const char* name, const FeatureTable& table,
                                      const Model& model) {
  const auto matrix = Match(table, *model.spaces);
  if (!matrix.ok()) return Prefixed(name, matrix.status());
  if (matrix->columns != 1 || matrix->per_state != 1)
    return Error(kBadOption, "{} must have one number for each state", name);
  for (int32_t state = 0; state < model.spaces->states.size(); ++state) {
    if (!matrix->given[state] && !(model.built() && model.dynamics.terminal(state)))
      return Error(kBadOption, "{} has no row for {}", name, model.spaces->Name(state));
  }
  return DenseRows(matrix->rows, 1);
}

absl::StatusOr<Matrix> Tabulate(const Features& features, const States& points,
                                std::vector<bool> given, std::vector<int32_t>& anchors) {
  const Features::Traits& traits = features.traits();
  const double entries = 1.0 * points.size() * traits.width;
  if (entries > kMaxEntries) {
    return Error(kOverLimit, "the states would have {:.3g} features in all; the limit is {}",
                 entries, kMaxEntries);
  }
  RETURN_IF_ERROR(ReserveMemory("the features", 24 * entries + 24.0 * traits.size));
  Matrix matrix{.columns = traits.size, .given = std::move(given)};
  std::vector<std::pair<int32_t, double>> scratch;
  std::vector<double> closest(traits.size, -1);
  anchors.assign(traits.size, -1);
  Encoded closeness;
  EncodeRuns(features, points, [&](size_t first, const Encoded& rows, size_t count) {
    features.Closeness(points.Part(first, count), closeness);
    for (size_t i = 0; i < count; ++i) {
      if (!matrix.given[first + i]) {
        matrix.rows.begin.push_back(matrix.rows.column.size());
        continue;
      }
      AppendRow(rows[i], scratch, matrix.rows);
      const Row near = closeness[i];
      for (int32_t k = 0; k < near.size; ++k) {
        if (near.value[k] <= closest[near.feature[k]]) continue;
        closest[near.feature[k]] = near.value[k];
        anchors[near.feature[k]] = static_cast<int32_t>(first + i);
      }
    }
  });
  return matrix;
}

absl::StatusOr<std::shared_ptr<const Features>> MakeMatrix(Matrix matrix, const Spaces& spaces,
                                                           std::vector<int32_t> anchors) {
  RETURN_IF_ERROR(ReserveMemory("the features", 20.0 * matrix.columns));
  const SparseRows& rows = matrix.rows;
  Features::Traits traits{.size = matrix.columns,
                          .finite = true,
                          .per_pair = matrix.per_state > 1,
                          .memberships = true};
  const bool find_anchors = anchors.empty();
  anchors.resize(matrix.columns, -1);
  std::vector<double> peaks(matrix.columns, 0);
  std::vector<double> highest(matrix.columns, 0);
  for (int32_t row = 0; row < rows.size(); ++row) {
    double sum = 0;
    for (const uint32_t e : rows.entries(row)) {
      const int32_t feature = rows.column[e];
      sum += std::abs(rows.value[e]);
      peaks[feature] = std::max(peaks[feature], std::abs(rows.value[e]));
      traits.memberships &= rows.value[e] >= 0;
      if (rows.value[e] <= highest[feature] + kSlack) continue;
      highest[feature] = rows.value[e];
      if (find_anchors) anchors[feature] = row;
    }
    traits.width = std::max(traits.width, static_cast<int32_t>(rows.columns(row).size()));
    // A row of zeros is taken for a terminal state's.
    traits.memberships &= sum == 0 || std::abs(sum - 1) <= kSumTolerance;
    if (sum > 1 + kSlack && traits.not_anchored.empty()) {
      traits.not_anchored = fmt::format("their absolute values sum to {:.6g} in {}", sum,
                                        NameOfRow(row, matrix.per_state, spaces));
    }
  }
  for (int32_t feature = 0; feature < matrix.columns && traits.not_anchored.empty(); ++feature) {
    if (peaks[feature] == 0 || highest[feature] >= 1 - kSlack) continue;
    traits.not_anchored = fmt::format("feature {} peaks at {:.6g}", feature, highest[feature]);
  }
  traits.dense = matrix.columns <= kMaxDenseFeatures && traits.width > 16 &&
                 2.0 * rows.column.size() > 1.0 * rows.size() * matrix.columns;
  return std::make_shared<MatrixMap>(std::move(traits), std::move(matrix), std::move(peaks),
                                     anchors);
}

absl::StatusOr<Array<double>> DenseRows(const SparseRows& rows, size_t columns) {
  RETURN_IF_ERROR(ReserveMemory("the table", 16.0 * rows.size() * columns));
  Array<double> numbers(rows.size() * columns, 0);
  for (int32_t row = 0; row < rows.size(); ++row) {
    for (const uint32_t e : rows.entries(row))
      numbers[row * columns + rows.column[e]] += rows.value[e];
  }
  return numbers;
}

}  // namespace markval::features
