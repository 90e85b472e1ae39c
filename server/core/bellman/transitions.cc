#include "server/core/bellman/transitions.h"

#include <algorithm>
#include <utility>

namespace markval::bellman {

Transitions::Transitions(numeric::SparseRows rows, bool stochastic, Job& job)
    : Transitions(std::make_shared<const numeric::SparseRows>(std::move(rows)), stochastic, job) {}

Transitions::Transitions(std::shared_ptr<const numeric::SparseRows> rows, bool stochastic, Job& job)
    : Transitions({.size = static_cast<size_t>(rows->size()),
                   .entries = rows->column.size(),
                   .product_work = HUGE_VAL},
                  stochastic, job) {
  rows_ = std::move(rows);
}

Transitions::Transitions(Implicit implicit, bool stochastic, Job& job)
    : implicit_(std::move(implicit)), stochastic_(stochastic), job_(&job) {}

double Transitions::product_work() const {
  return std::min(implicit_.product_work, assembled() ? ProductWork(size(), entries()) : HUGE_VAL);
}

numeric::Change Transitions::Multiply(const double* x, double* out, Finish finish) {
  const double saving = implicit_.product_work - ProductWork(size(), entries());
  missed_savings_ += saving;
  if (!assembled() && missed_savings_ > implicit_.assembly_work) rows();
  work_ += product_work();
  if (!assembled() || saving < 0) return implicit_.multiply(x, out, finish);
  if (!scattered_) scattered_ = numeric::Scattered(numeric::RowMix(*rows_));
  const numeric::Preload preload({x, *scattered_ ? size() : 0});
  return job_->Sum(size(), numeric::Grain(size(), entries()), [&](size_t begin, size_t end) {
    preload();
    numeric::MultiplyRows(&rows_->begin[begin], nullptr, end - begin, rows_->column.data(),
                          rows_->value.data(), x, out + begin);
    return finish(begin, end);
  });
}

const numeric::SparseRows& Transitions::rows() {
  if (!assembled()) {
    rows_ = std::make_shared<const numeric::SparseRows>(implicit_.assemble());
    implicit_.entries = rows_->column.size();
    work_ += implicit_.assembly_work;
  }
  return *rows_;
}

}  // namespace markval::bellman
