#ifndef MARKVAL_SERVER_CLUSTER_PETSC_H_
#define MARKVAL_SERVER_CLUSTER_PETSC_H_

#include <petscsys.h>

#include <stdexcept>

// The ranks of a cluster: the operator and a policy's equations again, on PETSc.
namespace markval::cluster {

// PETSc has printed the cause. No rank can go on, since the others may be waiting for this one.
inline void Check(PetscErrorCode code) {
  if (code != 0) throw std::runtime_error("a call of PETSc has failed");
}

// Owns one of PETSc's objects, which is made at `get()`.
template <typename Object, PetscErrorCode (*kDestroy)(Object*)>
class Owned {
 public:
  Owned() = default;
  ~Owned() { Reset(); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  Object* get() { return &object_; }
  Object operator*() const { return object_; }
  void Reset() { static_cast<void>(kDestroy(&object_)); }

 private:
  Object object_ = nullptr;
};

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_PETSC_H_
