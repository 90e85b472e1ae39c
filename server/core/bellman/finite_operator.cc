#include "server/core/bellman/finite_operator.h"

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "server/core/bellman/shifted_policy.h"

namespace markval::bellman {
namespace {

using numeric::Change;

constexpr double kWidestJoined = 128;  // Longer sums would loosen the bound on rounding.
constexpr double kWorkToMergeAnEntry = 5;

// Whether the rows of some pairs lie one after another.
bool AdjacentRows(const Dynamics& dynamics, size_t first, size_t count) {
  if (count == 0 || dynamics.row_of_pair.empty()) return count > 0;
  const uint32_t* const row = &dynamics.row_of_pair[first];
  uint32_t gaps = 0;
  for (size_t i = 1; i < count; ++i) gaps |= row[i] - row[i - 1] - 1;
  return gaps == 0;
}

// What a sample of states shows of a policy's matrix.
struct Preview {
  explicit Preview(const Problem& problem) {
    constexpr size_t kSampled = 2039;  // Entries. A prime, so that the states do not line up.
    constexpr int32_t kLeastStates = 7;
    const Dynamics& dynamics = problem.dynamics;
    const int32_t step = 1 + std::min(static_cast<int32_t>(dynamics.transitions / kSampled),
                                      dynamics.states() / kLeastStates);
    size_t merged = 0;
    size_t all = 1;
    double moving = 0;
    absl::flat_hash_set<int32_t> seen;
    for (int32_t state = step / 2; state < dynamics.states(); state += step) {
      seen.clear();
      for (const uint32_t pair : dynamics.pairs(state)) {
        for (const uint32_t entry : dynamics.rows.entries(dynamics.row(pair))) {
          const int32_t next = dynamics.rows.column[entry] + dynamics.shift(pair);
          seen.insert(next);
          ++all;
          const double mass =
              next == state ? 0 : problem.weights[pair] * dynamics.rows.value[entry];
          upward_share += next > state ? mass : 0;
          moving += mass;
        }
      }
      merged += seen.size();
    }
    entries = dynamics.transitions * merged / all;
    upward_share = moving > 0 ? upward_share / moving : 0;
  }

  size_t entries;
  double upward_share = 0;
};

}  // namespace

// Only pairs near a state's maximum can affect it, and their rewards are no larger than the values,
// so a prohibitive reward costs no accuracy. A mean over n pairs counts as n more terms, and rounds
// the rewards too.
FiniteOperator::FiniteOperator(const Problem& problem, Job& job)
    : problem_(problem), dynamics_(problem.dynamics), job_(job) {
  if (dynamics_.SharesRows()) future_.resize(dynamics_.rows.size());
  double terms = dynamics_.terms;
  if (problem.control()) {
    choice_.resize(size());
    chooses_ = dynamics_.HasChoices();
    if (!dynamics_.shifted() && Screen::Pays(dynamics_)) screen_.emplace(problem);
  } else {
    const double pairs = AverageRewards();
    if (pairs * static_cast<double>(size()) == static_cast<double>(dynamics_.pair_count()))
      share_ = 1 / pairs;
    const bool plain = future_.empty() && !dynamics_.shifted();
    scattered_ = plain && numeric::Scattered(PolicyMix(dynamics_, problem.weights));
    joined_ = uniform_ && plain && terms * pairs <= kWidestJoined;
    terms = pairs + (joined_ ? terms * pairs : terms);
    JoinRows();
  }
  relative_rounding_ = numeric::RelativeRounding(terms);
}

double FiniteOperator::AverageRewards() {
  struct Survey {
    size_t most_pairs = 0;
    double largest_reward = 0;
    bool uniform = true;

    Survey operator+(const Survey& other) const {
      return {std::max(most_pairs, other.most_pairs),
              std::max(largest_reward, other.largest_reward), uniform && other.uniform};
    }
  };
  const View<double> weights = problem_.weights;
  mean_reward_.resize(dynamics_.states());
  const size_t grain = numeric::Grain(dynamics_.states(), dynamics_.pair_count());
  const Survey all = job_.Sum(dynamics_.states(), grain, [&](size_t begin, size_t end) {
    Survey part;
    for (size_t state = begin; state < end; ++state) {
      Survey own{dynamics_.pairs(state).size()};
      double mean = 0;
      for (const uint32_t k : dynamics_.pairs(state)) {
        mean += weights[k] * problem_.reward[k];
        own.largest_reward += weights[k] * std::abs(problem_.reward[k]);
        own.uniform &= weights[k] == weights[dynamics_.first_pair[state]];
      }
      mean_reward_[state] = mean;
      part = part + own;
    }
    return part;
  });
  largest_mean_reward_ = all.largest_reward;
  uniform_ = all.uniform;
  return static_cast<double>(all.most_pairs);
}

void FiniteOperator::JoinRows() {
  joined_rows_.resize(size() / Grain() + 1);
  job_.For(joined_ ? size() : 0, Grain(), [&](size_t begin, size_t end) {
    const uint32_t* const first_pair = dynamics_.first_pair.data();
    const size_t first = first_pair[begin];
    if (!AdjacentRows(dynamics_, first, first_pair[end] - first)) return;
    const uint32_t* const row_begin = &dynamics_.rows.begin[dynamics_.row(first)];
    Array<uint32_t>& joined = joined_rows_[begin / Grain()];
    joined.resize(end - begin + 1);
    for (size_t s = begin; s <= end; ++s) joined[s - begin] = row_begin[first_pair[s] - first];
  });
}

double FiniteOperator::work() const {
  const size_t pairs = dynamics_.pair_count();
  if (future_.empty()) return ProductWork(joined_ ? size() : size() + pairs, dynamics_.transitions);
  return ProductWork(size() + future_.size(), pairs + dynamics_.rows.column.size());
}

size_t FiniteOperator::Grain() const {
  return numeric::Grain(size(),
                        dynamics_.pair_count() + (future_.empty() ? dynamics_.transitions : 0));
}

void FiniteOperator::MultiplySharedRows(const double* v) {
  if (v != nullptr && !future_.empty())
    numeric::Multiply(dynamics_.rows, {v, size()}, future_, job_);
}

numeric::Pairs FiniteOperator::Futures(double gamma, const double* v, size_t begin,
                                       size_t end) const {
  const uint32_t* const first_pair = &dynamics_.first_pair[begin];
  if (v != nullptr && !future_.empty())
    return {first_pair, end - begin, dynamics_.row_of_pair.data(), future_.data(), gamma};
  thread_local Array<double> own;
  const SparseRows& rows = dynamics_.rows;
  const size_t first = first_pair[0];
  own.resize(dynamics_.first_pair[end] - first);
  if (v == nullptr) {
    std::ranges::fill(own, 0);
  } else if (dynamics_.shifted()) {
    numeric::MultiplyShiftedRows(rows.begin.data(), dynamics_.row_of_pair.data() + first,
                                 dynamics_.shifts.data() + first, own.size(), rows.column.data(),
                                 rows.value.data(), v, own.data());
  } else if (AdjacentRows(dynamics_, first, own.size())) {
    numeric::MultiplyRows(&rows.begin[dynamics_.row(first)], nullptr, own.size(),
                          rows.column.data(), rows.value.data(), v, own.data());
  } else if (!own.empty()) {
    numeric::MultiplyRows(rows.begin.data(), &dynamics_.row_of_pair[first], own.size(),
                          rows.column.data(), rows.value.data(), v, own.data());
  }
  return {first_pair, end - begin, nullptr, own.data(), gamma};
}

Change FiniteOperator::Mean(const double* v, double* out, Transitions::Finish finish) {
  MultiplySharedRows(v);
  const SparseRows& rows = dynamics_.rows;
  const numeric::Preload preload({v, scattered_ && v != nullptr ? size() : 0});
  return job_.Sum(size(), Grain(), [&](size_t begin, size_t end) {
    preload();
    const uint32_t* const first_pair = dynamics_.first_pair.data();
    if (v == nullptr) {
      std::fill(out + begin, out + end, 0);
    } else if (const Array<uint32_t>& joined = joined_rows_[begin / Grain()]; !joined.empty()) {
      numeric::MultiplyRows(joined.data(), nullptr, end - begin, rows.column.data(),
                            rows.value.data(), v, out + begin);
      if (share_ > 0) {
        for (size_t s = begin; s < end; ++s) out[s] *= share_;
      }
      for (size_t s = begin; share_ == 0 && s < end; ++s)
        out[s] /= std::max(static_cast<int32_t>(first_pair[s + 1] - first_pair[s]), 1);
    } else {
      numeric::MeanPairs(Futures(1, v, begin, end), uniform_ ? nullptr : problem_.weights.data(),
                         out + begin);
    }
    return finish(begin, end);
  });
}

Residual FiniteOperator::Apply(double gamma, View<double> v, std::span<double> out, double slack) {
  const double* const from = v.empty() ? nullptr : v.data();
  const auto compare = [&](size_t begin, size_t end) {
    return numeric::Compare(v.empty() ? nullptr : &v[dynamics_.ghosts.before + begin], &out[begin],
                            end - begin);
  };
  Change change;
  if (problem_.control()) {
    MultiplySharedRows(from);
    if (screen_) screen_->Begin(gamma, v, slack, relative_rounding_, job_);
    change = job_.Sum(size(), Grain(), [&](size_t begin, size_t end) {
      if (screen_ && from != nullptr &&
          screen_->BackUp(begin, end, from, &out[begin], &choice_[begin]))
        return compare(begin, end);
      const numeric::Pairs pairs = Futures(gamma, from, begin, end);
      numeric::BestPairs(pairs, problem_.reward.data(), slack, &out[begin], &choice_[begin]);
      if (screen_) screen_->Record(pairs, &out[begin]);
      return compare(begin, end);
    });
  } else {
    change = Mean(from, out.data(), [&](size_t begin, size_t end) {
      for (size_t s = begin; s < end; ++s) out[s] = mean_reward_[s] + gamma * out[s];
      return compare(begin, end);
    });
  }
  return {change, relative_rounding_ * change.magnitude + least_rounding()};
}

bool FiniteOperator::Patch(SparseRows& rows) {
  const size_t misfits = job_.Sum(size(), numeric::Grain(size(), 0), [&](size_t begin, size_t end) {
    for (size_t s = begin; s < end; ++s) {
      if (choice_[s] != linearized_[s] &&
          dynamics_.successors(choice_[s]).size() != rows.columns(s).size())
        return size_t{1};
    }
    for (size_t s = begin; s < end; ++s) {
      if (choice_[s] == linearized_[s]) continue;
      std::ranges::copy(dynamics_.successors(choice_[s]), rows.column.begin() + rows.begin[s]);
      std::ranges::copy(dynamics_.chances(choice_[s]), rows.value.begin() + rows.begin[s]);
      linearized_[s] = choice_[s];
    }
    return size_t{0};
  });
  return misfits == 0;
}

Transitions FiniteOperator::Linearize() {
  const auto rows = [this] {
    return PolicyRows(dynamics_, {choice_, problem_.weights}, {}, {}, job_);
  };
  if (problem_.control() && dynamics_.shifted()) return ShiftedPolicy(dynamics_, choice_, job_);
  if (problem_.control()) {
    std::shared_ptr<SparseRows> own = policy_rows_.lock();
    if (own == nullptr || !Patch(*own)) {
      if (own == nullptr) policy_rows_ = own = std::make_shared<SparseRows>();
      *own = {};
      *own = rows();
      linearized_ = choice_;
    }
    return {own, !leaks(), job_};
  }
  const Preview preview(problem_);
  Transitions::Implicit implicit{size(),
                                 preview.entries,
                                 std::bind_front(&FiniteOperator::Mean, this),
                                 work(),
                                 rows,
                                 kWorkToMergeAnEntry * static_cast<double>(dynamics_.transitions),
                                 preview.upward_share};
  // Written out, it would take much memory beside the model's.
  constexpr size_t kLittle = 3;
  if (future_.empty() && !dynamics_.shifted() && kLittle * preview.entries > dynamics_.transitions)
    implicit.mix = PolicyMix(dynamics_, problem_.weights);
  return {std::move(implicit), !leaks(), job_};
}

}  // namespace markval::bellman
