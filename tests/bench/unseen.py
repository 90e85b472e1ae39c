"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import stats


def growth(scale: float = 1, seed: int = 0) -> Mdp:
    """Consume or invest, as productivity varies (Brock and Mirman, 1972)."""
    size, levels = int(2500 * scale), 7
    logs, chain = tauchen(levels, 0.9, 0.02 + 0.01 * np.random.default_rng(seed).random())
    held, z = (x.reshape(-1, 1) for x in np.indices((size, levels)))
    kept = np.clip(held + np.arange(-20, 21) * max(size // 1000, 1), 0, size - 1)
    capital = np.linspace(20, 55, size)
    eaten = np.exp(logs[z]) * capital[held] ** 0.36 + 0.975 * capital[held] - capital[kept]
    successors = kept[..., None] * levels + np.arange(levels)
    return from_outcomes(successors, chain[z], -1 / eaten, 0.99)


def echelons(scale: float = 1, seed: int = 0) -> Mdp:
    """Stock a depot, and a shop from it (Clark and Scarf, 1960)."""
    side, demand = int(110 * scale**0.5), np.arange(14)
    depot, shop = (x.reshape(-1, 1) for x in np.indices((side, side)))
    order, sent = np.indices((4, 8)).reshape(2, -1) * np.array([[12], [3]])
    sent = np.minimum(sent, np.minimum(depot, side - 1 - shop))
    chance = stats.poisson.pmf(demand, 5 + np.random.default_rng(seed).random())
    chance /= chance.sum()
    left = (shop + sent)[..., None] - demand
    cost = (
        np.maximum(0.2 * left, -5 * left) @ chance + 0.05 * depot + 8 * (order > 0) + 2 * (sent > 0)
    )
    stored = np.minimum(depot - sent + order, side - 1)
    return from_outcomes(stored[..., None] * side + np.maximum(left, 0), chance, -cost, 0.99)


def heating(scale: float = 1, seed: int = 0) -> Mdp:
    """Switch a heater through the day, as the weather drifts (Abate et al., 2008)."""
    warmths, weathers, hours = int(120 * scale), 11, 48
    shape = (hours, weathers, 2, warmths)
    hour, weather, on, warmth = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    power, (drift, upper) = np.arange(3)[:, None], np.indices((3, 2)).reshape(2, -1)
    inside, outside = 10 + 15 * warmth / warmths, weather - 4 * np.cos(2 * np.pi * hour / hours)
    place = (inside + 0.04 * (outside - inside) + 0.6 * power - 10) * warmths / 15
    place = np.clip(place, 0, warmths - 1)
    after = (
        (hour + 1) % hours,
        np.clip(weather + drift - 1, 0, weathers - 1),
        np.minimum(power, 1),
        np.minimum(place.astype(int) + upper, warmths - 1),
    )
    drifts = np.random.default_rng(seed).dirichlet([10, 80, 10])
    chance = drifts[drift] * np.where(upper, place % 1, 1 - place % 1)
    cost = 0.05 * (inside - 20) ** 2 * (hour > 12) + 0.1 * power + 0.2 * (power > 0) * (1 - on)
    return from_outcomes(np.ravel_multi_index(after, shape), chance, -cost[..., 0], 0.998)


def pursuit(scale: float = 1, seed: int = 0) -> Mdp:
    """Catch a prey that wanders on a grid (Eaton and Zadeh, 1962)."""
    side = int(18 * scale**0.25)
    cells, moves = side * side, np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    near = np.clip(np.indices((side, side)).reshape(2, -1).T[:, None] + moves, 0, side - 1)
    near = near @ np.array([side, 1])
    hunter, prey = np.divmod(np.arange(cells * cells), cells)
    successors = near[hunter][..., None] * cells + near[prey][:, None]
    successors[hunter == prey] = 0
    rewards = np.repeat(-1.0 * (hunter != prey)[:, None], len(moves), axis=1)
    return from_outcomes(successors, np.random.default_rng(seed).dirichlet([20] * 5), rewards, 0.99)


def reentrant(scale: float = 1, seed: int = 0) -> Mdp:
    """One machine does a job's first and last steps, and another its second (Kumar, 1993)."""
    side = int(48 * scale ** (1 / 3))
    jobs = np.indices([side] * 3).reshape(3, -1).T
    steps = np.array([(1, 0, 0), (-1, 1, 0), (0, -1, 1), (0, 0, -1), (0, 0, 0)])
    after = jobs[:, None] + steps
    fits = ((after >= 0) & (after < side)).all(axis=2, keepdims=True)
    successors = np.where(fits, after, jobs[:, None]) @ side ** np.arange(2, -1, -1)
    arrive = 0.13 + 0.01 * np.random.default_rng(seed).random()
    rates = np.array([[arrive, 0.35, 0.16, 0], [arrive, 0, 0.16, 0.35]])
    chance = np.column_stack([rates, 1 - rates.sum(axis=1)])
    rewards = np.repeat(-jobs.sum(axis=1, keepdims=True) / side, 2, axis=1)
    return from_outcomes(np.repeat(successors[:, None], 2, axis=1), chance, rewards, 0.998)


def inspection(scale: float = 1, seed: int = 0) -> Mdp:
    """Run, test or renew a machine whose fault is hidden, on a grid of beliefs (Ross, 1971)."""
    size, fails = int(200_000 * scale), 0.002 + 0.001 * np.random.default_rng(seed).random()
    belief = np.linspace(0, 1, size)[:, None, None]
    if_good = np.array([[0.52, 0.48], [0.9, 0.1], [0.5, 0.5]])
    signal = (1 - belief) * if_good + belief * if_good[:, ::-1]
    after = belief * if_good[:, ::-1] / signal * np.array([[1], [1], [0]])
    successors = np.rint((after + (1 - after) * fails) * (size - 1)).astype(int)
    return from_outcomes(successors, signal, -belief[..., 0] - np.array([0, 0.5, 20]), 0.995)


UNSEEN = {f.__name__: f for f in (growth, echelons, heating, pursuit, reentrant, inspection)}
