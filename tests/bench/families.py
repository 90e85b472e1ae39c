"""Benchmark MDP families, each chosen to defeat a different solver.

Every family returns an `Mdp` in state-action-pair form: row k of `transitions`
and `rewards[k]` belong to action `actions[k]` in state `states[k]`, sorted by
state. Rewards are maximised. `scale` multiplies the number of stored
transitions, roughly; `seed` varies the instance.

    python families.py maze --scale 0.01 --csv maze.csv
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats


@dataclass(frozen=True)
class Mdp:
    states: np.ndarray
    actions: np.ndarray
    transitions: sparse.csr_matrix
    rewards: np.ndarray
    gamma: float

    def uniform_policy_chain(self) -> tuple[sparse.csr_matrix, np.ndarray]:
        """P and r of the policy that picks uniformly among each state's actions."""
        weights = 1.0 / np.bincount(self.states)[self.states]
        policy = sparse.csr_matrix((weights, (self.states, np.arange(len(weights)))))
        return policy @ self.transitions, policy @ self.rewards

    def optimality_bound(self, values: np.ndarray) -> float:
        """A proven upper bound on max |values - V*|, from one Bellman backup."""
        q = self.rewards + self.gamma * (self.transitions @ values)
        first_pair = np.flatnonzero(np.diff(self.states, prepend=-1))
        return float(np.abs(np.maximum.reduceat(q, first_pair) - values).max() / (1 - self.gamma))

    def write_csv(self, path: str) -> None:
        coo = self.transitions.tocoo()
        columns = (
            self.states[coo.row],
            self.actions[coo.row],
            coo.col,
            coo.data,
            self.rewards[coo.row],
        )
        np.savetxt(
            path,
            np.column_stack(columns),
            fmt="%d,%d,%d,%.17g,%.17g",
            comments="",
            header="state,action,next_state,probability,reward",
        )


def from_outcomes(
    successors: np.ndarray, probabilities: np.ndarray, rewards: np.ndarray, gamma: float
) -> Mdp:
    """Builds an Mdp from [state, action, outcome] arrays and [state, action] rewards."""
    n, m, k = successors.shape
    data = np.broadcast_to(probabilities, successors.shape).astype(float).ravel()
    matrix = sparse.csr_matrix(
        (data, successors.ravel(), np.arange(0, n * m * k + 1, k)), shape=(n * m, n)
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Mdp(
        np.repeat(np.arange(n), m),
        np.tile(np.arange(m), n),
        matrix,
        rewards.astype(float).ravel(),
        gamma,
    )


def garnet(scale: float = 1, seed: int = 0) -> Mdp:
    """Random successors: mixes fast, has no locality, fills in under LU."""
    rng, n = np.random.default_rng(seed), int(200_000 * scale)
    return from_outcomes(
        rng.integers(n, size=(n, 10, 10)),
        rng.dirichlet(np.ones(10), (n, 10)),
        rng.random((n, 10)),
        0.99,
    )


def maze(scale: float = 1, seed: int = 0) -> Mdp:
    """A slippery grid with walls and one goal: values travel one cell per sweep."""
    rng, side = np.random.default_rng(seed), int(500 * scale**0.5)
    wall = rng.random((side, side)) < 0.15
    wall[side // 2 - 1 : side // 2 + 2, side // 2 - 1 : side // 2 + 2] = False
    index = np.pad(
        np.where(wall, -1, np.cumsum(~wall).reshape(side, side) - 1), 1, constant_values=-1
    )
    y, x = np.nonzero(index >= 0)
    here = index[y, x]
    moves = np.stack([index[y - 1, x], index[y, x + 1], index[y + 1, x], index[y, x - 1]], axis=1)
    moves = np.where(moves < 0, here[:, None], moves)
    successors = moves[:, [[a, (a + 1) % 4, (a + 3) % 4] for a in range(4)]]
    goal = index[side // 2 + 1, side // 2 + 1]
    successors[goal] = goal
    rewards = np.full((len(here), 4), -1.0)
    rewards[goal] = 0
    return from_outcomes(successors, np.array([0.8, 0.1, 0.1]), rewards, 0.999)


def tandem(scale: float = 1, seed: int = 0) -> Mdp:
    """Two queues in series with admission and service-rate control: a slow diffusion."""
    side = int(400 * scale**0.5)
    arrival = 0.28 + 0.02 * np.random.default_rng(seed).random()
    i, j = np.divmod(np.arange(side * side), side)
    here = i * side + j
    events = np.stack(
        [
            np.where(i < side - 1, here + side, here),
            np.where((i > 0) & (j < side - 1), here - side + 1, here),
            np.where(j > 0, here - 1, here),
            here,
        ],
        axis=1,
    )
    admit, fast = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    rates = np.stack([arrival * admit, 0.25 + 0.13 * fast, np.full(4, 0.31)], axis=1)
    rates = np.column_stack([rates, 1 - rates.sum(axis=1)])
    rewards = (
        4 * arrival * admit * (i < side - 1)[:, None] - 0.3 * fast - ((i + 2 * j) / side)[:, None]
    )
    return from_outcomes(np.repeat(events[:, None], 4, axis=1), rates, rewards, 0.999)


def inventory(scale: float = 1, seed: int = 0) -> Mdp:
    """Lost-sales stock control: few states, many actions, wide rows."""
    n, orders, demand = int(2000 * scale), np.arange(100), np.arange(80)
    chance = stats.poisson.pmf(demand, 30 + 5 * np.random.default_rng(seed).random())
    chance /= chance.sum()
    stocked = np.minimum(np.arange(n)[:, None] + orders, n - 1)
    left = np.maximum(stocked[..., None] - demand, 0)
    rewards = (
        (stocked[..., None] - left) @ chance
        - 0.01 * (left @ chance)
        - 0.4 * orders
        - 8.0 * (orders > 0)
    )
    return from_outcomes(left, chance, rewards, 0.99)


def savings(scale: float = 1, seed: int = 0) -> Mdp:
    """Household savings with Markov income: each state has its own set of actions."""
    grid, levels = int(500 * scale**0.5), 7
    assets, income = np.linspace(0, 20, grid), np.exp(np.linspace(-0.6, 0.6, levels))
    spread = 1 + 0.2 * np.random.default_rng(seed).random()
    income_chain = np.exp(-spread * np.subtract.outer(np.arange(levels), np.arange(levels)) ** 2.0)
    income_chain /= income_chain.sum(axis=1, keepdims=True)
    consumption = (1.015 * assets[:, None] + income).reshape(-1, 1) - assets
    states, saved = np.nonzero(consumption > 1e-3)
    matrix = sparse.csr_matrix(
        (
            income_chain[states % levels].ravel(),
            (saved[:, None] * levels + np.arange(levels)).ravel(),
            np.arange(0, len(states) * levels + 1, levels),
        ),
        shape=(len(states), grid * levels),
    )
    return Mdp(states, saved, matrix, np.log(consumption[states, saved]), 0.98)


def mountain_car(scale: float = 1, seed: int = 0) -> Mdp:
    """Continuous dynamics on a bilinear grid: transport along closed orbits."""
    side = int(400 * scale**0.5)
    force = 0.001 * (1 - 0.1 * np.random.default_rng(seed).random())
    x, v = (
        a.reshape(-1, 1)
        for a in np.meshgrid(
            np.linspace(-1.2, 0.6, side), np.linspace(-0.07, 0.07, side), indexing="ij"
        )
    )
    v2 = np.clip(v + force * np.array([-1, 0, 1]) - 0.0025 * np.cos(3 * x), -0.07, 0.07)
    x2 = np.clip(x + v2, -1.2, 0.6)
    v2 = np.where(x2 <= -1.2, np.maximum(v2, 0), v2)
    gx, gv = (x2 + 1.2) / 1.8 * (side - 1), (v2 + 0.07) / 0.14 * (side - 1)
    ix, iv = np.minimum(gx.astype(int), side - 2), np.minimum(gv.astype(int), side - 2)
    fx, fv = np.clip(gx - ix, 0, 1), np.clip(gv - iv, 0, 1)
    successors = (ix * side + iv)[..., None] + np.array([0, 1, side, side + 1])
    weights = np.stack([(1 - fx) * (1 - fv), (1 - fx) * fv, fx * (1 - fv), fx * fv], axis=-1)
    done = np.flatnonzero(x[:, 0] >= 0.5)
    successors[done] = done[:, None, None]
    rewards = np.full(x2.shape, -1.0)
    rewards[done] = 0
    return from_outcomes(successors, weights, rewards, 0.999)


def forest(scale: float = 1, seed: int = 0) -> Mdp:
    """Wait or cut a stand that may burn: a very long chain with resets, little work a state."""
    n, fire = int(2_000_000 * scale), 0.02 + 0.02 * np.random.default_rng(seed).random()
    successors = np.zeros((n, 2, 2), dtype=int)
    successors[:, 0, 0] = np.minimum(np.arange(n) + 1, n - 1)
    rewards = np.column_stack(
        [np.zeros(n), np.sqrt(np.arange(n)) * np.minimum(np.arange(n) / 50, 1)]
    )
    return from_outcomes(successors, np.array([1 - fire, fire]), rewards / np.sqrt(n), 0.99)


def three_queues(scale: float = 1, seed: int = 0) -> Mdp:
    """One server chooses among three queues."""
    side = int(55 * scale ** (1 / 3))
    here, stride = np.arange(side**3), np.array([side * side, side, 1])
    length = here[:, None] // stride % side
    up = np.where(length < side - 1, here[:, None] + stride, here[:, None])
    down = np.where(length > 0, here[:, None] - stride, here[:, None])
    successors = np.concatenate(
        [
            np.repeat(up[:, None], 3, 1),
            down[..., None],
            np.broadcast_to(here[:, None, None], (len(here), 3, 1)),
        ],
        2,
    )
    arrive, serve = (
        0.12 + 0.02 * np.random.default_rng(seed).random(3),
        np.array([0.55, 0.45, 0.35]),
    )
    rates = np.column_stack([np.tile(arrive, (3, 1)), serve, 1 - arrive.sum() - serve])
    return from_outcomes(
        successors, rates, np.repeat(-(length @ [1, 1.3, 1.5])[:, None] / side, 3, 1), 0.998
    )


def pendulum(scale: float = 1, seed: int = 0) -> Mdp:
    """A swing-up on a bilinear grid: fast mixing once the policy is good."""
    side = int(300 * scale**0.5)
    angle, speed = (
        a.reshape(-1, 1)
        for a in np.meshgrid(
            np.arange(side) * 2 * np.pi / side - np.pi, np.linspace(-8, 8, side), indexing="ij"
        )
    )
    torque = np.linspace(-2, 2, 5) * (1 - 0.1 * np.random.default_rng(seed).random())
    speed2 = np.clip(speed + (15 * np.sin(angle) + 3 * torque) * 0.05, -8, 8)
    ga, gs = (
        (angle + 0.05 * speed2 + np.pi) / (2 * np.pi) * side % side,
        (speed2 + 8) / 16 * (side - 1),
    )
    ia, js = ga.astype(int), np.minimum(gs.astype(int), side - 2)
    fa, fs = ga - ia, gs - js
    successors = np.stack([(ia + da) % side * side + js + ds for da in (0, 1) for ds in (0, 1)], -1)
    weights = np.stack([(1 - fa) * (1 - fs), (1 - fa) * fs, fa * (1 - fs), fa * fs], -1)
    return from_outcomes(
        successors, weights, -(angle**2 + 0.1 * speed**2 + 0.001 * torque**2), 0.99
    )


def seat_pricing(scale: float = 1, seed: int = 0) -> Mdp:
    """Acyclic: sell seats over a finite number of days."""
    side, price = int(300 * scale**0.5), np.linspace(1, 3, 8)
    day, seats = np.divmod(np.arange(side * side), side)
    chance = stats.poisson.pmf(
        np.arange(8), (4 + np.random.default_rng(seed).random()) * np.exp(-price)[:, None] * 2
    )
    chance /= chance.sum(1, keepdims=True)
    sold = np.minimum(np.arange(8), seats[:, None]) * (day > 0)[:, None]
    successors = np.repeat(
        (np.maximum(day - 1, 0)[:, None] * side + seats[:, None] - sold)[:, None], 8, 1
    )
    return from_outcomes(successors, chance, sold @ chance.T * price, 0.999)


def clusters(scale: float = 1, seed: int = 0) -> Mdp:
    """Fifty random communities that rarely communicate: many slow modes."""
    rng, size = np.random.default_rng(seed), int(2000 * scale)
    n = 50 * size
    successors = (np.arange(n) // size * size)[:, None, None] + rng.integers(size, size=(n, 4, 6))
    successors[..., 5] = rng.integers(n, size=(n, 4))
    weights = np.concatenate(
        [rng.dirichlet(np.ones(5), (n, 4)) * 0.999, np.full((n, 4, 1), 0.001)], 2
    )
    return from_outcomes(
        successors, weights, rng.random((n, 4)) + np.repeat(rng.random(50), size)[:, None], 0.995
    )


def perishable(scale: float = 1, seed: int = 0) -> Mdp:
    """Stock of five ages, issued oldest first (De Moor et al., 2022): good policies cycle."""
    levels = round(9 * scale ** (1 / 6.5))
    stock = np.indices([levels] * 5).reshape(5, -1).T  # Youngest first.
    demand = np.arange(2 * levels)
    mean = levels * (0.35 + 0.03 * np.random.default_rng(seed).random())
    chance = np.diff(stats.gamma(4, scale=mean / 4).cdf(np.r_[0, demand[:-1] + 0.5, np.inf]))
    at_least_as_old = stock[:, ::-1].cumsum(axis=1)[:, ::-1]
    left = np.clip(at_least_as_old[:, None] - demand[:, None], 0, stock[:, None])
    short = np.maximum(demand - at_least_as_old[:, :1], 0)
    cost = (5 * short + 10 * left[..., -1] + left[..., :-1].sum(axis=-1)) @ chance
    aged, order = left[..., :-1] @ levels ** np.arange(3, -1, -1), np.arange(levels)
    return from_outcomes(
        aged[:, None] + levels**4 * order[:, None], chance, -cost[:, None] - 3 * order, 0.99
    )


def rare_moves(scale: float = 1, seed: int = 0) -> Mdp:
    """Almost deterministic random moves: policies fall into short cycles that they seldom leave."""
    rng, n = np.random.default_rng(seed), int(30_000 * scale)
    return from_outcomes(
        rng.integers(n, size=(n, 2, 2)),
        np.array([1 - 1e-4, 1e-4]),
        0.1 * rng.normal(size=(n, 2)),
        0.9999,
    )


FAMILIES: dict[str, Callable[..., Mdp]] = {
    family.__name__: family
    for family in (
        garnet,
        maze,
        tandem,
        inventory,
        savings,
        mountain_car,
        forest,
        three_queues,
        pendulum,
        seat_pricing,
        clusters,
        perishable,
        rare_moves,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", help="write the model to this file")
    args = parser.parse_args()
    mdp = FAMILIES[args.family](args.scale, args.seed)
    pairs, size = mdp.transitions.shape
    print(f"{size} states, {pairs} pairs, {mdp.transitions.nnz} transitions, gamma {mdp.gamma}")
    if args.csv:
        mdp.write_csv(args.csv)
