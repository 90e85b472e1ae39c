"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen


def adoption(scale: float = 1, seed: int = 0) -> Mdp:
    """Keep old equipment, or buy the newest, as technology advances (Nair and Hopp, 1992)."""
    ages, lags, levels = int(80 * scale**0.5), int(60 * scale**0.5), 15
    logs, chain = tauchen(levels, 0.9, 0.1)
    shape = (ages, lags, levels)
    age, lag, z = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    keeps, (advance, level) = np.array([[1], [0]]), np.indices((2, levels)).reshape(2, -1)
    pace = 0.2 + 0.1 * np.random.default_rng(seed).random()
    chance = np.where(advance, pace, 1 - pace) * chain[z, level]
    after = (keeps * age + 1, keeps * lag + advance, level)
    profit = np.exp(logs[z] - keeps * (0.4 * age / ages + lag / lags)) - 6 * (1 - keeps)
    successors = np.ravel_multi_index(after, shape, mode="clip")
    return from_outcomes(successors, chance, profit[..., 0], 0.99)


def retrials(scale: float = 1, seed: int = 0) -> Mdp:
    """Admit callers, who try again later if they are turned away (Liang and Kulkarni, 1999)."""
    side = int(300 * scale**0.5)
    queue, orbit = (x.reshape(-1, 1, 1) for x in np.indices((side, side)))
    admits, event = np.arange(2)[:, None] * (queue < side - 1), np.arange(4)
    joins = admits * ((event == 0) | (event == 2))
    after = (queue + joins - (event == 1), orbit + (event == 0) - joins)
    arrive = 0.27 + 0.02 * np.random.default_rng(seed).random()
    chance = np.choose(event, [arrive, 0.3, 0.4 * orbit / side, 0.7 - arrive - 0.4 * orbit / side])
    rewards = np.repeat(-(2 * queue + orbit)[..., 0] / side, 2, axis=1)
    successors = np.ravel_multi_index(after, (side, side), mode="clip")
    return from_outcomes(successors, chance, rewards, 0.999)


def grazing(scale: float = 1, seed: int = 0) -> Mdp:
    """Forage in safe or rich patches, to survive day after day (Mangel and Clark, 1988)."""
    reserves, hours = int(1000 * scale), 48
    shape = (hours, 3, reserves)
    hour, weather, fat = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    patch, (finds, later) = np.arange(4)[:, None], np.indices((3, 3)).reshape(2, -1)
    gain = (finds * patch * (hour < 24) - 1 - weather / 3) * reserves / 100
    after = ((hour + 1) % hours, later, np.maximum(fat + gain.astype(int), 0) * (fat > 0))
    odds = np.random.default_rng(seed).dirichlet([20, 20, 20])
    chance = odds[finds] * np.where(later == weather, 0.9, 0.05)
    rewards = (fat > 0) * (1 - 0.1 * patch**2 * (0.5 + fat / reserves))
    successors = np.ravel_multi_index(after, shape, mode="clip")
    return from_outcomes(successors, chance, rewards[..., 0], 0.998)


def elevator(scale: float = 1, seed: int = 0) -> Mdp:
    """Move a lift among floors where calls wait, and pick up (Crites and Barto, 1996)."""
    floors = round(12 + np.log2(scale))
    calls, at = (x.reshape(-1, 1, 1) for x in np.indices((2**floors, floors)))
    move, bit = np.arange(-1, 2)[:, None], 2 ** np.arange(floors)
    left = np.where(move == 0, calls & ~bit[at], calls)
    successors = (left | np.r_[bit, 0]) * floors + np.clip(at + move, 0, floors - 1)
    chance = np.r_[0.3 * np.random.default_rng(seed).dirichlet([5] * floors), 0.7]
    cost = (left & bit > 0).sum(axis=2) + 0.1 * abs(move[:, 0])
    return from_outcomes(successors, chance, -cost, 0.995)


def advertising(scale: float = 1, seed: int = 0) -> Mdp:
    """Spend on goodwill that fades, against a rival's (Nerlove and Arrow, 1962)."""
    side = int(160 * scale**0.5)
    own, rival = (x.reshape(-1, 1, 1) for x in np.indices((side, side)))
    spent, (works, answer) = np.arange(10)[:, None] / 10, np.indices((3, 3)).reshape(2, -1)
    fading = 0.93 + 0.02 * np.random.default_rng(seed).random()
    goodwill = (fading * own + 0.06 * side * spent * works, 0.95 * rival + 0.02 * side * answer)
    after = [np.rint(x).astype(int) for x in goodwill]
    rewards = (own + 1) / (own + rival + 2) - 0.3 * spent**2
    successors = np.ravel_multi_index(after, (side, side), mode="clip")
    return from_outcomes(successors, np.full(9, 1 / 9), rewards[..., 0], 0.99)


def pavement(scale: float = 1, seed: int = 0) -> Mdp:
    """Patch or resurface four stretches of road out of one budget (Golabi et al., 1982)."""
    grades, funds = 7, int(20 * scale)
    shape = (grades,) * 4 + (funds,)
    *worn, fund = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    site, deep = np.r_[np.indices((4, 2)).reshape(2, -1).T, [[4, 0]]].T[..., None]
    price = (site < 4) * (2 + 6 * deep) * funds // 20
    done, wears = fund >= price, np.arange(5)
    mended = [
        np.where(done & (site == k), np.maximum(worn[k] - 1, 0) * (1 - deep), worn[k])
        for k in range(4)
    ]
    after = (
        *(mended[k] + (wears == k) for k in range(4)),
        fund - done * price + max(funds // 20, 1),
    )
    chance = np.random.default_rng(seed).dirichlet([12, 12, 12, 12, 50])
    rewards = -sum(x**2 for x in mended) / 20 - 0.05 * done * price
    successors = np.ravel_multi_index(after, shape, mode="clip")
    return from_outcomes(successors, chance, rewards[..., 0], 0.995)


UNSEEN = {f.__name__: f for f in (adoption, retrials, grazing, elevator, advertising, pavement)}
