#ifndef MARKVAL_SERVER_CLUSTER_HALO_H_
#define MARKVAL_SERVER_CLUSTER_HALO_H_

#include <petscsf.h>

#include "server/cluster/petsc.h"
#include "server/core/model/model.h"

namespace markval::cluster {

// The least range that holds a rank's `own` states and all that its rows lead to.
StateRange Reach(StateRange own, const Dynamics& dynamics);

// The values that a rank's rows read from other ranks, and their exchange.
class Halo {
 public:
  // Takes a rank's `dynamics`, with the columns of a whole model of so many `states`, and numbers
  // those afresh, with ghosts. They stay in order. It is a call for all `ranks`.
  Halo(MPI_Comm ranks, StateRange own, int32_t states, Dynamics& dynamics);

  // How many values this rank receives in an exchange.
  size_t size() const { return ghost_states_.size(); }
  // The column of this rank's first state.
  int32_t first_own() const { return ghosts_.before; }
  // The state of the whole model that a column stands for.
  int32_t StateOf(int32_t column) const;
  // A value for each column, from each rank's `own`. They last until the next call, which is one
  // for all.
  View<double> Extend(const double* own);

 private:
  const StateRange own_;
  Ghosts ghosts_;
  // Shifted rows need a column for every state from the least that they read to the greatest. Other
  // rows have columns only for those that they read.
  const bool window_;
  Array<PetscInt> ghost_states_;
  Owned<PetscSF, PetscSFDestroy> exchange_;
  Array<double> extended_;
};

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_HALO_H_
