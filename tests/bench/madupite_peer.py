"""Inexact policy iteration on PETSc, by the method of madupite (Gargiani and others, 2025).

    mpiexec -n 2 python madupite_peer.py FAMILY SCALE SEED

Each rank holds the pairs of a range of states. A step takes the greedy policy, forms its matrix P,
and runs a Krylov method on I - gamma P until the residual has fallen by the factor alpha. It prints
the seconds of madupite's default settings and of the best of several, from the matrix in memory.
"""

import json
import sys
import time

import numba
import numpy as np
from compare import EVERY_FAMILY
from families import Mdp
from peers import TOLERANCE
from petsc4py import PETSc
from scipy import sparse

SECONDS = 15
DEFAULT = ("gmres", 1e-4)
OTHERS = [("gmres", 0.1), ("bcgs", 0.1), ("bcgs", 1e-2), ("tfqmr", 0.1)]
WORLD = PETSc.COMM_WORLD


@numba.njit
def greedy(
    first: np.ndarray, reward: np.ndarray, gamma: float, ahead: np.ndarray, best: np.ndarray
) -> np.ndarray:
    policy = first[:-1].copy()
    for state in range(len(policy)):
        best[state] = -np.inf
        for pair in range(first[state], first[state + 1]):
            value = reward[pair] + gamma * ahead[pair]
            if value > best[state]:
                best[state], policy[state] = value, pair
    return policy


def shared(rows: sparse.csr_matrix, own_states: int) -> PETSc.Mat:
    sizes = (rows.shape[0], None), (own_states, rows.shape[1])
    csr = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
    return PETSc.Mat().createAIJ(sizes, csr=csr)


class Share:
    def __init__(self, mdp: Mdp) -> None:
        self.values = PETSc.Vec().createMPI(mdp.transitions.shape[1])
        low, high = self.values.getOwnershipRange()
        first = np.searchsorted(mdp.states, np.arange(low, high + 1))
        pairs = slice(first[0], first[-1])
        self.first, self.rows, self.reward = (
            first - first[0],
            mdp.transitions[pairs],
            mdp.rewards[pairs],
        )
        self.count, self.gamma = high - low, mdp.gamma
        self.identity = sparse.eye(self.count, self.rows.shape[1], k=low, format="csr")
        self.matrix = shared(self.rows, self.count)

    def seconds(self, method: str, alpha: float, limit: float) -> float:
        """Infinite past the limit."""
        values, gamma = self.values, self.gamma
        ahead, change, right, clock = (
            self.matrix.createVecLeft(),
            *(values.copy() for _ in range(3)),
        )
        values.zeroEntries()
        WORLD.barrier()
        start = time.perf_counter()
        while True:
            self.matrix.mult(values, ahead)
            policy = greedy(self.first, self.reward, gamma, ahead.array, change.array)
            change.axpy(-1, values)
            residual = change.norm(PETSc.NormType.INFINITY)
            clock.array[:1] = time.perf_counter() - start
            spent = clock.max()[1]
            if residual <= TOLERANCE * (1 - gamma) or not spent < limit:
                return spent if spent < limit else np.inf
            system = shared(self.identity - gamma * self.rows[policy], self.count)
            solver = PETSc.KSP().create()
            solver.setOperators(system)
            solver.setType(method)
            solver.getPC().setType("none")
            solver.setInitialGuessNonzero(True)
            solver.setTolerances(rtol=1e-30, atol=alpha * change.norm(), max_it=1000)
            right.array[:] = self.reward[policy]
            solver.solve(right, values)
            solver.destroy()
            system.destroy()


def main() -> None:
    share = Share(EVERY_FAMILY[sys.argv[1]](float(sys.argv[2]), int(sys.argv[3])))
    share.seconds(*DEFAULT, limit=0)  # Compiles the greedy step.
    times = {DEFAULT: share.seconds(*DEFAULT, SECONDS)}
    for setting in OTHERS:
        times[setting] = share.seconds(*setting, min(SECONDS, *times.values()))
    best = min(times, key=times.__getitem__)
    again = min(times[best], share.seconds(*best, SECONDS))
    if WORLD.rank == 0:
        print(json.dumps({"default": times[DEFAULT], "best": again, "setting": best}))


if __name__ == "__main__":
    main()
