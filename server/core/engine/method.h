#ifndef MARKVAL_SERVER_CORE_ENGINE_METHOD_H_
#define MARKVAL_SERVER_CORE_ENGINE_METHOD_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace markval::engine {

// The phases of a solve. docs/architecture.md says when each one wins.
enum class Method : uint8_t {
  // For one policy's equations, in about the order of their cost.
  kIteration,
  kKrylov,
  kGaussSeidel,
  kModifiedIlu,
  kFlowOrder,
  kMultigrid,
  kElimination,
  // For the whole problem.
  kBackup,
  kComponents,
  kCore,
  kSweeps,
  kPlainSweeps,
  kGraph,
  // For a span of continuous time.
  kUniformisation,
  kTaylor,
};
inline constexpr size_t kLinearMethods = static_cast<size_t>(Method::kBackup);
inline constexpr size_t kMethods = static_cast<size_t>(Method::kTaylor) + 1;

inline const char* NameOf(Method method) {
  constexpr std::array<const char*, kMethods> kNames = {
      "iteration", "krylov",       "gauss-seidel", "modified-ilu",   "flow-order",
      "multigrid", "elimination",  "backup",       "components",     "core",
      "sweeps",    "plain-sweeps", "graph",        "uniformisation", "taylor"};
  return kNames[static_cast<size_t>(method)];
}

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_METHOD_H_
