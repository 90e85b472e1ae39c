"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import stats


def harvest(scale: float = 1, seed: int = 0) -> Mdp:
    """Choose a catch from a fish stock whose growth is random (Reed, 1979)."""
    size, shares = int(20_000 * scale), np.linspace(0, 0.8, 17)
    stock = np.linspace(0.02, 2, size)[:, None]
    kept = stock * (1 - shares)
    noise, chance = np.polynomial.hermite_e.hermegauss(7)
    growth = 1.7 + 0.1 * np.random.default_rng(seed).random()
    grown = (growth * kept / (1 + (growth - 1) * kept))[..., None] * np.exp(0.15 * noise)
    place = np.interp(grown, stock[:, 0], np.arange(size))
    below = np.minimum(place.astype(int), size - 2)
    weights = np.concatenate([1 - (place - below), place - below], axis=2)
    weights *= np.tile(chance / chance.sum(), 2)
    rewards = stock * shares + 0.2 * np.log(1 - shares)
    return from_outcomes(np.concatenate([below, below + 1], axis=2), weights, rewards, 0.97)


def option(scale: float = 1, seed: int = 0) -> Mdp:
    """When to exercise a perpetual put, as volatility wanders (Hull and White, 1987)."""
    prices, levels = int(4000 * scale), 25
    p, z = np.divmod(np.arange(prices * levels), levels)
    active = 0.2 + 0.7 * (z / levels)[:, None]
    rise = 0.5 + 0.01 * np.random.default_rng(seed).random()
    moves = np.hstack([active * (1 - rise), 1 - active, active * rise])
    after = np.clip(p[:, None] + [-1, 0, 1], 0, prices - 1)[..., None] * levels
    after = (after + np.clip(z[:, None] + [-1, 0, 1], 0, levels - 1)[:, None]).reshape(-1, 9)
    chance = (moves[..., None] * [0.05, 0.9, 0.05]).reshape(-1, 1, 9)
    successors = np.stack([after, np.full_like(after, len(p) - 1)], axis=1)
    successors[-1] = len(p) - 1
    paid = np.maximum(1 - np.exp((p / prices - 0.6) * 8), 0)
    return from_outcomes(successors, chance, np.column_stack([0 * paid, paid]), 0.9995)


def dual_sourcing(scale: float = 1, seed: int = 0) -> Mdp:
    """Order from a slow, cheap supplier and a quick, dear one (Veeraraghavan and Scheller-Wolf)."""
    most = round(7 * scale ** (1 / 7))
    span, demand = 10 * most, np.arange(most + 2)
    chance = stats.binom.pmf(demand, most + 1, 0.45 + 0.05 * np.random.default_rng(seed).random())
    level, due, later = (x.reshape(-1, 1) for x in np.indices((span, most, most)))
    slow, quick = np.indices((most, most)).reshape(2, -1)
    after = np.clip((level + due + quick)[..., None] - demand, 0, span - 1)
    net = after - span // 3
    cost = np.maximum(net, -19 * net) @ chance + 100 * slow + 110 * quick
    successors = (after * most + later[..., None]) * most + slow[:, None]
    return from_outcomes(successors, chance, -cost / 100, 0.99)


def polling(scale: float = 1, seed: int = 0) -> Mdp:
    """One server moves between two queues, and pays to switch (Hofri and Ross, 1987)."""
    side = int(250 * scale**0.5)
    a, b, at = (x.reshape(-1, 1) for x in np.indices((side, side, 2)))
    go = np.arange(2)

    def number(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (np.clip(a, 0, side - 1) * side + np.clip(b, 0, side - 1)) * 2 + go

    successors = np.stack([number(a + 1, b), number(a, b + 1), number(a - 1 + go, b - go)], axis=2)
    arrive = 0.2 + 0.03 * np.random.default_rng(seed).random(2)
    rewards = -(a + 1.5 * b + 30 * (go != at)) / side
    return from_outcomes(successors, np.append(arrive, 1 - arrive.sum()), rewards, 0.997)


def taxi(scale: float = 1, seed: int = 0) -> Mdp:
    """An empty taxi cruises a city in search of fares (Yu, Gao, Hu and Park, 2019)."""
    rng, side = np.random.default_rng(seed), int(200 * scale**0.5)
    x, y = np.divmod(np.arange(side * side), side)
    hubs = rng.random((6, 2, 1)) * side
    busy = np.exp(-np.hypot(x - hubs[:, 0], y - hubs[:, 1]) / (0.08 * side)).sum(axis=0)
    fares = rng.choice(side * side, (side * side, 12), p=busy / busy.sum())
    paid = 2 + 10 * (np.abs(x[fares] - x[:, None]) + np.abs(y[fares] - y[:, None])).mean(1) / side
    to = np.clip(x[:, None] + [0, 1, -1, 0, 0], 0, side - 1) * side
    to += np.clip(y[:, None] + [0, 0, 0, 1, -1], 0, side - 1)
    hailed = (0.002 + 0.2 * busy / busy.max())[to][..., None]
    chance = np.concatenate([1 - hailed, np.repeat(hailed / 12, 12, axis=2)], axis=2)
    successors = np.concatenate([to[..., None], fares[to]], axis=2)
    return from_outcomes(successors, chance, hailed[..., 0] * paid[to] - 0.05, 0.998)


def labour(scale: float = 1, seed: int = 0) -> Mdp:
    """Work or not, and save, with wages that rise with experience (Imai and Keane, 2004)."""
    wealth, years, levels = int(150 * scale), 30, 7
    logs, chain = tauchen(levels, 0.9, 0.1 + 0.02 * np.random.default_rng(seed).random())
    k, e, z = (x.reshape(-1, 1) for x in np.indices((wealth, years, levels)))
    works, change = np.indices((2, 9)).reshape(2, -1)
    after = np.clip(k + (change - 4) * max(wealth // 100, 1), 0, wealth - 1)
    income = 0.3 + works * np.exp(logs[z] + 0.03 * e) + 20 * (1.03 * k - after) / wealth
    rewards = np.log(np.maximum(income, 0.01)) - 0.8 * works
    grown = np.stack([e + 0 * works, np.clip(e + 2 * works - 1, 0, years - 1)], axis=2)
    successors = ((after[..., None] * years + grown) * levels)[..., None] + np.arange(levels)
    chance = (np.array([0.75, 0.25])[:, None] * chain[z]).reshape(len(k), 1, -1)
    return from_outcomes(successors.reshape(len(k), 18, -1), chance, rewards, 0.97)


UNSEEN = {f.__name__: f for f in (harvest, option, dual_sourcing, polling, taxi, labour)}
