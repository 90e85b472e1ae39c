"""More families, as a check that the solver's choices carry over."""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from scipy import sparse, spatial


def engine(scale: float = 1, seed: int = 0) -> Mdp:
    """Keep or replace an engine whose mileage creeps up, under a wandering price: very patient."""
    miles, prices = int(5000 * scale), 40
    x, p = np.divmod(np.arange(miles * prices), prices)
    after = np.minimum(np.stack([x, 0 * x], axis=1)[..., None] + np.arange(3), miles - 1)
    price = np.clip(p[:, None] + np.array([-1, 0, 1]), 0, prices - 1)
    successors = (after[..., None] * prices + price[:, None, None, :]).reshape(len(x), 2, 9)
    wear = np.random.default_rng(seed).dirichlet([30, 50, 10])
    rewards = -np.column_stack([x / miles, 50 + 2.0 * p])
    return from_outcomes(successors, np.outer(wear, [0.2, 0.6, 0.2]).ravel(), rewards, 0.9995)


def scheduling(scale: float = 1, seed: int = 0) -> Mdp:
    """One server chooses among three busy queues: a diffusion in three dimensions."""
    side = int(55 * scale ** (1 / 3))
    queue = np.stack(np.unravel_index(np.arange(side**3), (side,) * 3), axis=1)
    here, stride = np.arange(side**3)[:, None], np.array([side * side, side, 1])
    arrive, serve = here + stride * (queue < side - 1), here - stride * (queue > 0)
    successors = np.concatenate([np.repeat(arrive[:, None], 3, axis=1), serve[..., None]], axis=2)
    arrivals = np.random.default_rng(seed).uniform(0.15, 0.17, 3)
    rewards = np.repeat(-((queue / side) ** 2 @ [1, 2, 3])[:, None], 3, axis=1)
    return from_outcomes(successors, np.append(arrivals, 1 - arrivals.sum()), rewards, 0.998)


def roads(scale: float = 1, seed: int = 0) -> Mdp:
    """Drive between scattered points to the nearest of a few depots, with wrong turns."""
    rng, n = np.random.default_rng(seed), int(100_000 * scale)
    points = rng.random((n, 2))
    length, near = (a[:, 1:] for a in spatial.KDTree(points).query(points, 7))
    successors = np.stack([near, np.roll(near, 1, axis=1), np.roll(near, 3, axis=1)], axis=2)
    rewards = -length * n**0.5
    successors[:5], rewards[:5] = np.arange(5)[:, None, None], 0
    return from_outcomes(successors, np.array([0.85, 0.1, 0.05]), rewards, 0.995)


def islands(scale: float = 1, seed: int = 0) -> Mdp:
    """Clusters that mix fast inside and rarely with each other."""
    rng, n = np.random.default_rng(seed), int(100 * scale) * 1000
    successors = np.arange(n)[:, None, None] // 1000 * 1000 + rng.integers(1000, size=(n, 4, 6))
    successors[..., 0] = rng.integers(n, size=(n, 4))
    chances = np.concatenate(
        [np.full((n, 4, 1), 0.002), 0.998 * rng.dirichlet(np.ones(5), (n, 4))], axis=2
    )
    rewards = rng.random((n, 4)) + np.repeat(rng.random(n // 1000), 1000)[:, None]
    return from_outcomes(successors, chances, rewards, 0.999)


def pricing(scale: float = 1, seed: int = 0) -> Mdp:
    """Price seats as departure nears: time only runs forward."""
    days, seats = int(1000 * scale), 200
    day, left = np.divmod(np.arange(days * seats), seats)
    price = np.linspace(1, 4, 8)
    appetite = 1 + np.random.default_rng(seed).random(days)
    sale = np.exp(-price / appetite[day, None]) * ((left > 0) & (day < days - 1))[:, None]
    unsold = np.minimum(day + 1, days - 1) * seats + left
    successors = np.repeat(np.column_stack([unsold, unsold - (left > 0)])[:, None], 8, axis=1)
    return from_outcomes(successors, np.stack([1 - sale, sale], axis=2), price * sale, 0.999)


def pendulum(scale: float = 1, seed: int = 0) -> Mdp:
    """Swing up with a weak motor, on a grid whose angle wraps round."""
    side = int(300 * scale**0.5)
    i, j = (a[:, None] for a in np.divmod(np.arange(side * side), side))
    angle, speed = 2 * np.pi * i / side - np.pi, 16 * j / (side - 1) - 8
    torque = np.linspace(-2, 2, 5) * (1 + 0.1 * np.random.default_rng(seed).random())
    faster = np.clip(speed + (15 * np.sin(angle) + 3 * torque) * 0.05, -8, 8)
    gi, gj = i + faster * 0.05 * side / (2 * np.pi), (faster + 8) / 16 * (side - 1)
    ii, jj = np.floor(gi).astype(int), np.minimum(gj.astype(int), side - 2)
    fi, fj = gi - ii, np.clip(gj - jj, 0, 1)
    successors = (ii[..., None] + [0, 0, 1, 1]) % side * side + jj[..., None] + [0, 1, 0, 1]
    weights = np.stack([(1 - fi) * (1 - fj), (1 - fi) * fj, fi * (1 - fj), fi * fj], axis=-1)
    return from_outcomes(successors, weights, -(angle**2 + 0.1 * speed**2 + torque**2 / 1e3), 0.99)


def dense(scale: float = 1, seed: int = 0) -> Mdp:
    """Every state can follow every other."""
    rng, n = np.random.default_rng(seed), int(1000 * scale**0.5)
    successors = np.tile(np.arange(n), (n, 8, 1))
    return from_outcomes(successors, rng.dirichlet(np.ones(n), (n, 8)), rng.random((n, 8)), 0.95)


def shuffled(mdp: Mdp, seed: int = 0) -> Mdp:
    """The same model with its states numbered at random."""
    renamed = np.random.default_rng(seed).permutation(mdp.transitions.shape[1])
    order = np.argsort(renamed[mdp.states], kind="stable")
    rows = mdp.transitions[order]
    matrix = sparse.csr_matrix((rows.data, renamed[rows.indices], rows.indptr), shape=rows.shape)
    matrix.sort_indices()
    states = renamed[mdp.states][order]
    return Mdp(states, mdp.actions[order], matrix, mdp.rewards[order], mdp.gamma)


UNSEEN = {f.__name__: f for f in (engine, scheduling, roads, islands, pricing, pendulum, dense)}
