"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import sparse, stats


def car_rental(scale: float = 1, seed: int = 0) -> Mdp:
    """Move cars overnight between two depots (Sutton and Barto, 2018, example 4.2)."""
    side, rng = int(50 * scale**0.5), np.random.default_rng(seed)
    cars, counts = np.arange(side), np.arange(11)

    def day(hired: float, returned: float) -> tuple[sparse.csr_matrix, np.ndarray]:
        out, back = (stats.poisson.pmf(counts, mean) for mean in (hired, returned))
        out, back = out / out.sum(), back / back.sum()
        gone = np.minimum(counts, cars[:, None])
        after = np.minimum((cars[:, None] - gone)[..., None] + counts, side - 1)
        chain = np.zeros((side, side))
        np.add.at(chain, (cars[:, None, None], after), np.outer(out, back))
        return sparse.csr_matrix(chain), 10 * gone @ out

    (first, earned), (second, earned_too) = day(3 + 0.2 * rng.random(), 3), day(4, 2)
    a, b = (x[:, None] for x in np.divmod(np.arange(side * side), side))
    moved = np.clip(np.arange(-5, 6), -b, a)
    a, b = np.minimum(a - moved, side - 1), np.minimum(b + moved, side - 1)
    rows = sparse.kron(first, second, format="csr")[(a * side + b).ravel()]
    rewards = earned[a] + earned_too[b] - 2 * np.abs(np.arange(-5, 6))
    states, actions = np.divmod(np.arange(rewards.size), 11)
    return Mdp(states, actions, rows, rewards.ravel(), 0.95)


def lost_sales(scale: float = 1, seed: int = 0) -> Mdp:
    """Order with a lead time of four periods, and lose unmet demand (Zipkin, 2008)."""
    orders = round(11 * scale ** (1 / 6))
    shelf, demand = 3 * orders, np.arange(orders + 3)
    mean = orders * (0.42 + 0.04 * np.random.default_rng(seed).random())
    chance = stats.poisson.pmf(demand, mean)
    chance /= chance.sum()
    stock, due, later = (x.reshape(-1, 1) for x in np.indices((shelf, orders, orders**2)))
    left = np.maximum(stock - demand, 0)
    cost = (left + 9 * np.maximum(demand - stock, 0)) @ chance
    kept = np.minimum(left + due, shelf - 1) * orders**3 + later * orders
    successors = kept[:, None] + np.arange(orders)[:, None]
    return from_outcomes(successors, chance, -np.repeat(cost[:, None], orders, axis=1), 0.995)


def knapsack(scale: float = 1, seed: int = 0) -> Mdp:
    """Admit calls of three sizes to one link (Ross and Tsang, 1989)."""
    capacity, size = int(170 * scale ** (1 / 3)), np.array([1, 2, 4])
    calls = np.indices(capacity // size + 1).reshape(3, -1).T
    calls = calls[calls @ size <= capacity]
    number = np.zeros(capacity // size + 2, int)
    number[tuple(calls.T)] = here = np.arange(len(calls))
    up, down = (
        np.column_stack(
            [number[tuple(np.maximum(calls + step * e, 0).T)] for e in np.eye(3, dtype=int)]
        )
        for step in (1, -1)
    )
    admitted = (
        np.indices((2, 2, 2)).reshape(3, -1).T
        * (calls @ size + size[:, None] <= capacity).T[:, None]
    )
    arrive = capacity * (0.35 + 0.05 * np.random.default_rng(seed).random(3)) / size
    rates = np.column_stack([np.tile(arrive, (len(calls), 1)), calls]) / (
        arrive.sum() + capacity + 1
    )
    rates = np.column_stack([rates, 1 - rates.sum(axis=1)])
    others = np.repeat(np.column_stack([down, here])[:, None], 8, axis=1)
    successors = np.concatenate(
        [np.where(admitted, up[:, None], here[:, None, None]), others], axis=2
    )
    return from_outcomes(successors, rates[:, None], admitted @ (rates[0, :3] * [1, 3, 9]), 0.999)


def sysadmin(scale: float = 1, seed: int = 0) -> Mdp:
    """Reboot one computer in a ring, where faults spread (Guestrin, Koller and Parr, 2001)."""
    count = 10 + round(np.log(scale) / np.log(4))
    up = np.indices([2] * count).reshape(count, -1).T
    alone = 0.6 + 0.1 * np.random.default_rng(seed).random()
    stays = np.where(up, np.where(np.roll(up, 1, axis=1), 0.95, alone), 0.03)
    works = np.where(np.eye(count + 1, count), 0.98, stays[:, None])
    chance = np.ones((len(up), count + 1, 1))
    for i in range(count):
        both = np.stack([1 - works[..., i], works[..., i]], axis=2)
        chance = (chance[..., None] * both[:, :, None]).reshape(len(up), count + 1, -1)
    successors = np.tile(np.arange(len(up)), (len(up), count + 1, 1))
    rewards = (up.sum(axis=1) + up[:, 0])[:, None] - 0.5 * (np.arange(count + 1) < count)
    return from_outcomes(successors, chance, rewards, 0.95)


def battery(scale: float = 1, seed: int = 0) -> Mdp:
    """Buy and sell power hour by hour at a wandering price (Jiang and Powell, 2015)."""
    levels, prices, hours = int(200 * scale), 15, 24
    logs, chain = tauchen(prices, 0.85 + 0.03 * np.random.default_rng(seed).random(), 0.2)
    hour, charge, z = (x.reshape(-1, 1) for x in np.indices((hours, levels, prices)))
    after = np.clip(charge + np.arange(-3, 4) * max(levels // 23, 1) - (charge > 0), 0, levels - 1)
    bought = (after - charge + (charge > 0)) / levels
    price = np.exp(logs[z]) * (1 + 0.5 * np.sin(2 * np.pi * hour / hours))
    rewards = -price * bought * np.where(bought > 0, 1.1, 0.9)
    successors = (((hour + 1) % hours * levels + after) * prices)[..., None] + np.arange(prices)
    return from_outcomes(successors, chain[z], rewards, 0.9995)


def freshness(scale: float = 1, seed: int = 0) -> Mdp:
    """Choose which of four sensors sends over a lossy channel (Kadota et al., 2018)."""
    oldest = int(24 * scale**0.25)
    age = np.indices([oldest] * 4).reshape(4, -1).T
    stride, older = oldest ** np.arange(3, -1, -1), np.minimum(age + 1, oldest - 1)
    lost = np.repeat((older @ stride)[:, None], 4, axis=1)
    heard = np.array([0.8, 0.6, 0.4, 0.2]) + 0.05 * np.random.default_rng(seed).random(4)
    rewards = -np.repeat((age @ [1, 1.5, 2, 1])[:, None], 4, axis=1) / oldest
    chance = np.column_stack([heard, 1 - heard])
    return from_outcomes(np.stack([lost - older * stride, lost], axis=2), chance, rewards, 0.99)


UNSEEN = {f.__name__: f for f in (car_rental, lost_sales, knapsack, sysadmin, battery, freshness)}
