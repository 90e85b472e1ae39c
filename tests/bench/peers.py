"""The exact solvers a user would pick instead, tuned: QuantEcon, PETSc and SciPy.

A peer takes an `Mdp` and returns values within TOLERANCE. `SOLVE` finds optimal
values; `EVALUATE` finds those of the uniform random policy.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from families import Mdp
from petsc4py import PETSc
from quantecon.markov import DiscreteDP
from scipy import sparse
from scipy.sparse import linalg

TOLERANCE = 1e-6
Peer = Callable[[Mdp], np.ndarray]


def bellman_matrix(chain: sparse.csr_matrix, gamma: float) -> sparse.csr_matrix:
    matrix = (sparse.identity(chain.shape[0], format="csr") - gamma * chain).tocsr()
    matrix.sort_indices()
    return matrix


def krylov(matrix: sparse.csr_matrix, method: str, preconditioner: str, fill: int) -> PETSc.KSP:
    solver = PETSc.KSP().create(PETSc.COMM_SELF)
    csr = (matrix.indptr.astype(PETSc.IntType), matrix.indices.astype(PETSc.IntType), matrix.data)
    solver.setOperators(PETSc.Mat().createAIJWithArrays(matrix.shape, csr, comm=PETSc.COMM_SELF))
    solver.setType(method)
    solver.getPC().setType(preconditioner)
    solver.getPC().setFactorLevels(fill)
    solver.setInitialGuessNonzero(True)
    solver.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
    return solver


def improve(
    solver: PETSc.KSP, rewards: np.ndarray, values: np.ndarray, residual_norm: float
) -> None:
    solver.setTolerances(rtol=1e-30, atol=residual_norm, max_it=500)
    solver.solve(*(PETSc.Vec().createWithArray(v, comm=PETSc.COMM_SELF) for v in (rewards, values)))


def quantecon(mdp: Mdp, method: str, sweeps: int = 20) -> np.ndarray:
    problem = DiscreteDP(mdp.rewards, mdp.transitions, mdp.gamma, mdp.states, mdp.actions)
    return problem.solve(
        method, epsilon=TOLERANCE, max_iter=10**6 if method == "mpi" else 10**4, k=sweeps
    ).v


def inexact_policy_iteration(mdp: Mdp, method: str, forcing: float) -> np.ndarray:
    """QuantEcon's greedy step around ILU-preconditioned PETSc: what an expert would assemble."""
    problem = DiscreteDP(mdp.rewards, mdp.transitions, mdp.gamma, mdp.states, mdp.actions)
    target = 0.99 * TOLERANCE * (1 - mdp.gamma)
    values, policy = np.zeros(problem.num_states), np.empty(problem.num_states, int)
    while True:
        backed_up = problem.bellman_operator(values, sigma=policy)
        change = backed_up - values
        if not np.abs(change).max() > target:
            return values
        rewards, chain = problem.RQ_sigma(policy)
        solver, values = krylov(bellman_matrix(chain, mdp.gamma), method, "ilu", 0), backed_up
        improve(solver, rewards, values, max(forcing * np.linalg.norm(change), target / 2))
        solver.destroy()


def evaluate(mdp: Mdp, method: str, preconditioner: str = "none", fill: int = 0) -> np.ndarray:
    """Krylov codes stop on the 2-norm, so that is tightened until the max-norm passes."""
    chain, rewards = mdp.uniform_policy_chain()
    matrix, values = bellman_matrix(chain, mdp.gamma), np.zeros(len(rewards))
    target = 0.99 * TOLERANCE * (1 - mdp.gamma)
    if chain.nnz > 16 * len(rewards):
        fill = 0  # Fill-in on wide rows takes minutes, and PETSc cannot be interrupted.
    solver = None if method == "scipy" else krylov(matrix, method, preconditioner, fill)
    norm = 30 * target
    for _ in range(12):
        if solver is None:
            values = linalg.bicgstab(matrix, rewards, values, rtol=0, atol=norm)[0]
        else:
            improve(solver, rewards, values, norm)
        residual = rewards - matrix @ values
        if not np.abs(residual).max() > target:
            break
        norm = 0.5 * np.linalg.norm(residual) * target / np.abs(residual).max()
    return values


SOLVE: dict[str, Peer] = {
    "PETSc PI, bcgs+ilu": partial(inexact_policy_iteration, method="bcgs", forcing=0.1),
    "PETSc PI, bcgs+ilu, tight": partial(inexact_policy_iteration, method="bcgs", forcing=0.01),
    "PETSc PI, gmres+ilu": partial(inexact_policy_iteration, method="gmres", forcing=0.1),
    **{
        f"QuantEcon MPI, k={k}": partial(quantecon, method="mpi", sweeps=k)
        for k in (3, 20, 50, 100)
    },
}
EVALUATE: dict[str, Peer] = {
    "PETSc gmres+sor": partial(evaluate, method="gmres", preconditioner="sor"),
    "PETSc bcgs+jacobi": partial(evaluate, method="bcgs", preconditioner="jacobi"),
    **{
        f"PETSc bcgs+ilu({k})": partial(evaluate, method="bcgs", preconditioner="ilu", fill=k)
        for k in (1, 3)
    },
    "SciPy bicgstab": partial(evaluate, method="scipy"),
}
