#include "server/core/bellman/nested_operator.h"

#include <algorithm>

namespace markval::bellman {
namespace {

size_t Widest(const SparseRows& rows) {
  size_t widest = 0;
  for (int32_t row = 0; row < rows.size(); ++row)
    widest = std::max(widest, rows.columns(row).size());
  return widest;
}

}  // namespace

NestedOperator::NestedOperator(const NestedProblem& problem, Job& job)
    : problem_(problem),
      job_(job),
      relative_rounding_(numeric::RelativeRounding(
          static_cast<double>(Widest(problem.leads) + Widest(problem.options)))),
      option_values_(problem.options.size()),
      point_values_(problem.first_option.size() - 1),
      choice_(point_values_.size()) {}

double NestedOperator::work() const {
  return ProductWork(size() + option_values_.size(),
                     problem_.leads.column.size() + problem_.options.column.size());
}

numeric::Change NestedOperator::Lead(double* out, Transitions::Finish finish) {
  const SparseRows& leads = problem_.leads;
  return job_.Sum(
      size(), numeric::Grain(size(), leads.column.size()), [&](size_t begin, size_t end) {
        numeric::MultiplyRows(&leads.begin[begin], nullptr, end - begin, leads.column.data(),
                              leads.value.data(), point_values_.data(), out + begin);
        return finish(begin, end);
      });
}

Residual NestedOperator::Apply(double gamma, View<double> v, std::span<double> out, double slack) {
  if (v.empty()) return Apply(gamma, Array<double>(size(), 0), out, slack);
  numeric::Multiply(problem_.options, v, option_values_, job_);
  const size_t points = choice_.size();
  job_.For(points, numeric::Grain(points, option_values_.size()), [&](size_t begin, size_t end) {
    // Each option's value stands as a reward with no future.
    const uint32_t* const first = &problem_.first_option[begin];
    numeric::BestPairs({first, end - begin, nullptr, option_values_.data() + *first, 0},
                       option_values_.data(), slack, &point_values_[begin], &choice_[begin]);
  });
  const numeric::Change change = Lead(out.data(), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) out[i] = problem_.reward[i] + gamma * out[i];
    return numeric::Compare(&v[begin], &out[begin], end - begin);
  });
  return {change, relative_rounding_ * change.magnitude};
}

Transitions NestedOperator::Linearize() {
  constexpr double kWorkToMergeAnEntry = 8;
  const SparseRows& leads = problem_.leads;
  const SparseRows& options = problem_.options;
  const size_t width = 1 + options.column.size() / (option_values_.size() + 1);
  const size_t entries = leads.column.size() * width;
  const auto multiply = [&](const double* x, double* out, Transitions::Finish finish) {
    numeric::ForEach(choice_.size(), job_, [&](size_t point) {
      point_values_[point] = choice_[point] < 0 ? 0 : options.Times(choice_[point], x);
    });
    return Lead(out, finish);
  };
  const auto assemble = [&, entries] {
    return numeric::SumRows(size(), size(), entries, job_, [&](size_t i, numeric::RowSum& sum) {
      for (const uint32_t entry : leads.entries(i)) {
        const int32_t option = choice_[leads.column[entry]];
        if (option >= 0) sum.Add(options, option, leads.value[entry]);
      }
    });
  };
  return {{size(), entries, multiply,
           ProductWork(size() + choice_.size(), leads.column.size() + choice_.size() * width),
           assemble, kWorkToMergeAnEntry * static_cast<double>(entries)},
          /*stochastic=*/false,
          job_};
}

}  // namespace markval::bellman
