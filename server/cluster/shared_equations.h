#ifndef MARKVAL_SERVER_CLUSTER_SHARED_EQUATIONS_H_
#define MARKVAL_SERVER_CLUSTER_SHARED_EQUATIONS_H_

#include <petscksp.h>

#include "server/cluster/team.h"

namespace markval::cluster {

// A policy's equations, whose rows are shared among a team. Products are by the core's kernels. The
// Krylov method and its preconditioners are PETSc's, and only those need the matrix written out.
class SharedEquations final : public engine::Equations {
 public:
  SharedEquations(bellman::Transitions own, double gamma, Team& team, engine::Scheduler& scheduler,
                  engine::Monitor& monitor);

  size_t size() const override { return own_.size(); }
  size_t unknowns() const override { return team_.states(); }
  double product_work() const override { return product_work_; }
  Result Solve(Array<double> b, const Goal& goal) override;

 private:
  class Run;

  engine::Scheduler::Offers Offers() const;
  // Sets up a method, in place of the one before.
  void Prepare(engine::Method method);
  void WriteOut();
  // Whether the Krylov method is given I - gamma P with gamma x[0] added to each product. That
  // moves the eigenvalue 1 - gamma of a constant x to 1, and leaves the others (Brauer 1952).
  bool deflated() const;
  static PetscErrorCode MultiplyShell(Mat shell, Vec x, Vec product);

  bellman::Transitions own_;
  const double gamma_;
  Team& team_;
  engine::Scheduler& scheduler_;
  engine::Monitor& monitor_;
  // These are the same on all ranks: the means for one, the copies of its matrix that all have
  // room for, and the share of the mass off the diagonal that is above it.
  const double entries_;
  const double product_work_;
  const double copies_;
  const double upward_share_;

  engine::Method prepared_ = engine::Method::kIteration;
  Owned<Mat, MatDestroy> shell_;
  Owned<Mat, MatDestroy> matrix_;
  Owned<KSP, KSPDestroy> krylov_;
};

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_SHARED_EQUATIONS_H_
