#include "server/core/solve/level.h"

#include <algorithm>
#include <numeric>

namespace markval {

Level::Level(const SparseRows& transitions, View<double> mass, double gamma, size_t block, Job& job)
    : job_(&job), block_(block), diagonal_(mass.size()) {
  lower_.begin.resize(size() + 1);
  upper_.begin.resize(size() + 1);
  lower_.begin[0] = upper_.begin[0] = 0;
  job.For(size(), kRun, [&](size_t begin, size_t end) {
    const auto first = static_cast<int32_t>(begin / block_ * block_);
    const auto last = static_cast<int32_t>(first + block_);
    for (auto i = static_cast<int32_t>(begin); i < static_cast<int32_t>(end); ++i) {
      uint32_t lower = 0;
      uint32_t upper = 0;
      double own = 0;
      for (const uint32_t entry : transitions.entries(i)) {
        const int32_t j = transitions.column[entry];
        lower += (j >= first) & (j < i);
        upper += (j > i) & (j < last);
        own += transitions.value[entry] * (j == i);
      }
      lower_.begin[i + 1] = (lower + 1) / 2;
      upper_.begin[i + 1] = (upper + 1) / 2;
      diagonal_[i] = mass[i] - gamma * std::min(own, mass[i]);
    }
  });
  for (Triangle* triangle : {&lower_, &upper_}) {
    std::partial_sum(triangle->begin.begin(), triangle->begin.end(), triangle->begin.begin());
    triangle->couples.resize(triangle->begin.back());
  }
  outer_.resize((size() + kRun - 1) / kRun);
  job.For(size(), kRun, [&](size_t begin, size_t end) { Fill(transitions, gamma, begin, end); });
}

void Level::Fill(const SparseRows& transitions, double gamma, size_t begin, size_t end) {
  const size_t first = begin / block_ * block_;
  for (auto i = static_cast<int32_t>(begin); i < static_cast<int32_t>(end); ++i) {
    Couple* const lower = lower_.couples.data() + lower_.begin[i];
    Couple* const upper = upper_.couples.data() + upper_.begin[i];
    size_t lower_count = 0;
    size_t upper_count = 0;
    const double scale = gamma / diagonal_[i];
    for (const uint32_t entry : transitions.entries(i)) {
      const int32_t j = transitions.column[entry];
      const double value = scale * transitions.value[entry];
      if (j - first >= block_) {
        outer_[begin / kRun].push_back({i, j, value});
      } else if (j != i) {
        const size_t k = j < i ? lower_count++ : upper_count++;
        Couple& couple = (j < i ? lower : upper)[k / 2];
        couple.column[1] = couple.column[k % 2] = j;  // Padding reads a row that is ready too.
        couple.value[1] = 0;
        couple.value[k % 2] = value;
      }
    }
  }
}

template <int kStep>
inline double Level::Triangle::Add(double start, size_t i, const double* x) const {
  const Couple* couple = couples.data() + begin[i];
  for (const Couple* const end = couples.data() + begin[i + 1]; couple != end; ++couple) {
    __builtin_prefetch(couple + 64 * kStep);
    start += couple->value[0] * x[couple->column[0]] + couple->value[1] * x[couple->column[1]];
  }
  return start;
}

void Level::Forward(const double* b, double* x) const {
  job_->For(size(), block_, [&](size_t begin, size_t end) {
    for (size_t run = begin; run < end; run += kRun) {
      job_->Poll();
      for (size_t i = run; i < std::min(end, run + kRun); ++i) {
        x[i] = lower_.Add<1>(b[i] / diagonal_[i], i, x);
      }
    }
  });
}

void Level::Restrict(const double* x, const Groups& groups, double* coarse) const {
  job_->For(size(), block_, [&](size_t begin, size_t end) {
    std::fill(coarse + groups.first[begin / block_], coarse + groups.first[begin / block_ + 1], 0);
    const auto add = [&](size_t i, double residual) {
      if (groups.of[i] >= 0) coarse[groups.of[i]] += diagonal_[i] * residual;
    };
    for (size_t run = begin; run < end; run += kRun) {
      for (size_t i = run; i < std::min(end, run + kRun); ++i) add(i, upper_.Add<1>(0, i, x));
      for (const Outer& entry : outer_[run / kRun]) add(entry.row, entry.value * x[entry.column]);
    }
  });
}

void Level::Backward(const double* b, const double* x, bool untouched, double* y) const {
  job_->For(size(), block_, [&](size_t begin, size_t end) {
    for (size_t run = (end - 1) / kRun + 1; run-- > begin / kRun;) {
      job_->Poll();
      const size_t first = run * kRun;
      const size_t last = std::min(end, first + kRun);
      for (size_t i = last; i-- > first;) {
        y[i] = untouched ? x[i] : lower_.Add<-1>(b[i] / diagonal_[i], i, x);
      }
      for (const Outer& entry : outer_[run]) y[entry.row] += entry.value * x[entry.column];
      for (size_t i = last; i-- > first;) y[i] = upper_.Add<-1>(y[i], i, y);
    }
  });
}

Array<int32_t> Level::Turns() const {
  std::vector<uint8_t> read(size(), 0);
  for (const Couple& couple : lower_.couples) read[couple.column[0]] = read[couple.column[1]] = 1;
  Array<int32_t> turns;
  for (size_t i = 0; i < size(); ++i) {
    if (read[i] && upper_.begin[i] < upper_.begin[i + 1]) turns.push_back(static_cast<int32_t>(i));
  }
  return turns;
}

void Level::RoundTrip(const double* b, View<int32_t> turns, const double* before, double* x,
                      double* after) const {
  // Between turns both loops are plain sweeps. Backward, a turn trades its old U x for the new.
  for (size_t turn = 0, i = 0; turn <= turns.size(); ++turn) {
    for (const size_t end = turn < turns.size() ? turns[turn] + 1 : size(); i < end; ++i) {
      job_->PollAt(i);
      x[i] = lower_.Add<1>(b == nullptr ? 0 : b[i] / diagonal_[i], i, x);
    }
    if (turn < turns.size()) x[i - 1] += before[turn];
  }
  for (size_t turn = turns.size() + 1, i = size(); turn-- > 0;) {
    for (const size_t end = turn > 0 ? turns[turn - 1] + 1 : 0; i > end; --i) {
      job_->PollAt(i);
      x[i - 1] = upper_.Add<-1>(x[i - 1], i - 1, x);
    }
    if (turn == 0) break;
    after[turn - 1] = upper_.Add<-1>(0, --i, x);
    x[i] += after[turn - 1] - before[turn - 1];
  }
}

void Level::Product(const double* b, double* x, const double* y, double* product) const {
  job_->For(size(), kRun, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) x[i] -= y[i];
  });
  job_->For(size(), kRun, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) product[i] = b[i] + diagonal_[i] * lower_.Add<1>(0, i, x);
    for (const Outer& entry : outer_[begin / kRun]) {
      product[entry.row] += diagonal_[entry.row] * entry.value * x[entry.column];
    }
  });
}

}  // namespace markval
