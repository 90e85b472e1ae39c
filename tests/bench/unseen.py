"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import stats


def retirement(scale: float = 1, seed: int = 0) -> Mdp:
    """Work or retire, and save, as age and health change (Rust and Phelan, 1997)."""
    wealths = int(600 * scale)
    shape = (45, 3, 2, wealths)
    age, health, retired, wealth = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    stops, spent = np.indices((2, 10)).reshape(2, -1)[..., None]
    retired = np.maximum(retired, stops)
    cash = 1.02 * 20 * wealth / wealths + np.where(retired, 0.3 + age / 100, 1)
    eaten = cash * 0.04 * 1.4**spent
    place = np.minimum((cash - eaten) * wealths / 20, wealths - 1).round().astype(int)
    after = (np.minimum(age + 1, 44), np.arange(3), retired, place)
    chain = np.random.default_rng(seed).dirichlet([3, 3, 3], 3) / 4 + 0.75 * np.eye(3)
    utility = (np.log(eaten) - (1 - retired) * 0.3 * (1 + health)) * (age < 44)
    successors = np.where(age < 44, np.ravel_multi_index(after, shape), np.prod(shape) - 1)
    return from_outcomes(successors, chain[health[..., 0]], utility[..., 0], 0.97)


def signals(scale: float = 1, seed: int = 0) -> Mdp:
    """Hold or change the lights of a crossing with three approaches (Haijema, van der Wal 2008)."""
    side = int(24 * scale ** (1 / 3))
    shape = (side, side, side, 3, 2)
    *cars, green, amber = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    change, comes = np.arange(2)[:, None], np.indices((2, 2, 2)).reshape(3, -1)
    queues = [cars[k] + comes[k] - (green == k) * (1 - amber) for k in range(3)]
    after = (*queues, (green + amber) % 3, change * (1 - amber))
    rates = 0.2 + 0.06 * np.random.default_rng(seed).random((3, 1))
    chance = np.where(comes, rates, 1 - rates).prod(axis=0)
    rewards = np.repeat(-sum(cars)[..., 0] / side, 2, axis=1)
    return from_outcomes(np.ravel_multi_index(after, shape, mode="clip"), chance, rewards, 0.995)


def streaming(scale: float = 1, seed: int = 0) -> Mdp:
    """Choose each video segment's quality, as the bandwidth wanders (Xing, Xiang and Cai, 2014)."""
    lengths, levels, qualities = int(500 * scale), 15, 8
    logs, chain = tauchen(levels, 0.8, 0.25 + 0.05 * np.random.default_rng(seed).random())
    shape = (lengths, qualities, levels)
    buffered, last, z = (x.reshape(-1, 1) for x in np.indices(shape))
    quality, segment = np.arange(qualities), lengths / 15
    left = buffered - segment * 0.3 * 1.35**quality / np.exp(logs[z])
    held = np.minimum(np.maximum(left, 0) + segment, lengths - 1).astype(int)
    successors = (held * qualities + quality)[..., None] * levels + np.arange(levels)
    rewards = 0.3 * quality - 0.2 * abs(quality - last) + 4 * np.minimum(left, 0) / segment
    return from_outcomes(successors, chain[z], rewards, 0.99)


def mailings(scale: float = 1, seed: int = 0) -> Mdp:
    """Send catalogues by how lately, often and much a customer buys (Bitran, Mondschein 1996)."""
    shape = (60, 30, int(100 * scale))
    since, bought, spent = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    sent, size = np.arange(3)[:, None], np.arange(5)
    keen = (0.1 + 0.03 * np.random.default_rng(seed).random()) * np.sqrt(1 + sent)
    buys = keen * (1 + bought / 20) * np.exp(-since / 25)
    chance = np.where(size > 0, buys / 4, 1 - buys)
    mean = np.where(size > 0, np.rint(0.8 * spent + 0.2 * size * shape[2] / 4.1), spent).astype(int)
    after = (
        (since + 1) * (size == 0),
        bought + (size > 0) - (size == 0) * (since % 12 == 11),
        mean,
    )
    rewards = (chance * size * (1 + spent / shape[2])).sum(axis=2) - 0.08 * sent[:, 0]
    successors = np.repeat(np.ravel_multi_index(after, shape, mode="clip"), len(sent), axis=1)
    return from_outcomes(successors, chance, rewards, 0.995)


def remanufacturing(scale: float = 1, seed: int = 0) -> Mdp:
    """Make goods anew, or mend those that come back (van der Laan and Salomon, 1997)."""
    side = int(120 * scale**0.5)
    good, returned = (x.reshape(-1, 1, 1) for x in np.indices((side, side)))
    made, mended = np.indices((3, 4)).reshape(2, -1)[..., None] * (side // 12)
    mended = np.minimum(mended, returned)
    demand, returns = np.indices((9, 4)).reshape(2, -1)
    mean = 4 + np.random.default_rng(seed).random()
    chance = stats.poisson.pmf(demand, mean) * stats.poisson.pmf(returns, 2)
    chance /= chance.sum()
    left = good + made + mended - demand
    cost = np.maximum(0.05 * left, -6 * left) @ chance
    cost += (made + 0.4 * mended + 10 * (made > 0) + 4 * (mended > 0) + 0.02 * returned)[..., 0]
    after = np.ravel_multi_index((left, returned - mended + returns), (side, side), mode="clip")
    return from_outcomes(after, chance, -cost, 0.99)


def cart(scale: float = 1, seed: int = 0) -> Mdp:
    """Steer a noisy cart to the origin in the least time (Kushner and Dupuis, 2001)."""
    side = int(300 * scale**0.5)
    i, j = (a.reshape(-1, 1) for a in np.indices((side, side)))
    place, speed, push = 4 * i / side - 2, 4 * j / side - 2, np.array([-1, 0, 1])
    noise = (0.02 + 0.01 * np.random.default_rng(seed).random()) * side / 4
    flows = (speed + 0 * push, -speed + 0 * push, push + 0 * speed, -push + 0 * speed)
    rates = np.maximum(np.stack(flows, axis=-1), 0) + noise * np.array([0, 0, 1, 1])
    after = (i[..., None] + [1, -1, 0, 0], j[..., None] + [0, 0, 1, -1])
    successors = np.repeat(np.ravel_multi_index(after, (side, side), mode="clip"), 3, axis=1)
    there = np.hypot(place, speed)[:, 0] < 0.1
    successors[there] = np.flatnonzero(there)[:, None, None]
    total = rates.sum(axis=-1, keepdims=True)
    return from_outcomes(successors, rates / total, -1.0 * ~there[:, None] / total[..., 0], 0.999)


UNSEEN = {f.__name__: f for f in (retirement, signals, streaming, mailings, remanufacturing, cart)}
