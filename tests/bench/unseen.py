"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import stats


def hedging(scale: float = 1, seed: int = 0) -> Mdp:
    """Set the pace of two products on a machine that breaks down (Kimemia and Gershwin, 1983)."""
    side = int(200 * scale**0.5)
    shape = (2, side, side)
    up, first, second = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    made = np.arange(3)[:, None]
    event = np.arange(4)  # Two demands, a part made, and a failure or a repair.
    after = (
        up ^ (event == 3) * (1 + 0 * made),
        first - (event == 0) + (event == 2) * (made == 1) * up,
        second - (event == 1) + (event == 2) * (made == 2) * up,
    )
    demand = 0.17 + 0.02 * np.random.default_rng(seed).random(2)
    rates = np.where(up, np.r_[demand, 0.55, 0.005], np.r_[demand, 0.55, 0.04])
    surplus = np.stack([first, second])[..., 0] - 0.6 * side
    cost = np.repeat(np.maximum(surplus, -4 * surplus).sum(axis=0) / side, 3, axis=1)
    successors = np.ravel_multi_index(after, shape, mode="clip")
    return from_outcomes(successors, rates / rates.sum(axis=2, keepdims=True), -cost, 0.999)


def housing(scale: float = 1, seed: int = 0) -> Mdp:
    """Save, and now and then pay to move house (Grossman and Laroque, 1990)."""
    wealths, sizes, levels = int(300 * scale), 12, 5
    logs, chain = tauchen(levels, 0.9, 0.15 + 0.05 * np.random.default_rng(seed).random())
    wealth, size, z = (x.reshape(-1, 1) for x in np.indices((wealths, sizes, levels)))
    move, saved = np.indices((3, 15)).reshape(2, -1) - np.array([[1], [7]])
    home, unit = np.clip(size + move, 0, sizes - 1), 15 / wealths
    cost = 0.8 * (home - size) + 0.2 * (home != size)
    kept = np.clip(wealth + saved * max(wealths // 300, 1) - cost / unit, 0, wealths - 1).astype(
        int
    )
    eaten = np.exp(logs[z]) + (1.02 * wealth - kept) * unit - cost - 0.02 * home
    rewards = (
        0.8 * np.log(np.maximum(eaten, 1e-3)) + 0.2 * np.log(1 + home) + 9 * np.minimum(eaten, 0)
    )
    successors = (kept * sizes + home)[..., None] * levels + np.arange(levels)
    return from_outcomes(successors, chain[z], rewards, 0.97)


def ambulances(scale: float = 1, seed: int = 0) -> Mdp:
    """Choose which of several ambulances answers each call (McLay and Mayorga, 2013)."""
    count, rng = round(8 + np.log(scale) / np.log(3.5)), np.random.default_rng(seed)
    here, unit, zones = np.arange(3**count), 3 ** np.arange(count), 6
    phase = here[:, None] // unit % 3  # Free, at the scene, or going back.
    sent = here[:, None] + (phase == 0) * unit
    onward = here[:, None] + np.choose(phase, [0, 1, -2]) * unit
    idle, calls = np.arange(zones + 1) == zones, rng.dirichlet([5] * zones) * 0.35
    successors = np.empty((len(here), zones + 1, count, zones + 1 + count), int)
    base = np.where(idle[:, None], here[:, None, None], sent[:, None])
    successors[..., : zones + 1] = base[..., None] * (zones + 1) + np.arange(zones + 1)
    later = onward[:, None, None] + (base - here[:, None, None])[..., None]
    successors[..., zones + 1 :] = later * (zones + 1) + zones
    chance = np.r_[calls, 0.05, np.full(count, 0.6 / count)]
    rewards = (phase == 0)[:, None] * rng.random((zones + 1, count)) * ~idle[:, None]
    rows = (-1, count, len(chance))
    return from_outcomes(successors.reshape(rows), chance, rewards.reshape(-1, count), 0.999)


def glider(scale: float = 1, seed: int = 0) -> Mdp:
    """Steer an underwater glider through eddies to a buoy (Lolla et al., 2014)."""
    side = int(200 * scale**0.5)
    i, j = (a.reshape(-1, 1, 1) for a in np.indices((side, side)))
    x, y, heading = 3 * np.pi * i / side, 3 * np.pi * j / side, np.arange(8)[:, None] * np.pi / 4
    current = 2 + np.random.default_rng(seed).random()
    east = i + 1.5 * np.cos(heading) - current * np.sin(x) * np.cos(y)
    north = j + 1.5 * np.sin(heading) + current * np.cos(x) * np.sin(y)
    right, above = np.indices((2, 2)).reshape(2, -1)
    after = (np.floor(east).astype(int) + right, np.floor(north).astype(int) + above)
    chance = np.where(right, east % 1, 1 - east % 1) * np.where(above, north % 1, 1 - north % 1)
    there = np.hypot(i - 0.8 * side, j - 0.9 * side) < 0.03 * side
    successors = np.where(
        there, i * side + j, np.ravel_multi_index(after, (side, side), mode="clip")
    )
    return from_outcomes(successors, chance, np.repeat(-1.0 * ~there[..., 0], 8, axis=1), 0.998)


def pests(scale: float = 1, seed: int = 0) -> Mdp:
    """Spray a pest, which spares its predator no more and breeds resistance (Shoemaker, 1973)."""
    side = int(60 * scale**0.5)
    shape = (side, side, 12)
    pest, predator, resistant = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    dose, (weather, breeds) = np.arange(4)[:, None] / 4, np.indices((5, 2)).reshape(2, -1)
    p, q = (pest + 0.5) / side, (predator + 0.5) / side
    growth = 0.9 + 0.2 * np.random.default_rng(seed).random() + 0.15 * (weather - 2)
    grown = p * np.exp(growth * (1 - p) - 1.5 * q) * (1 - dose * (1 - resistant / 14))
    fed = q * np.exp(1.2 * p - 0.4) * (1 - dose / 2) + 0.01 + 0 * weather
    after = (
        (grown * side).astype(int),
        (fed * side).astype(int),
        resistant + breeds * np.where(dose, 1, -1),
    )
    chance = stats.binom.pmf(weather, 4, 0.5) * np.where(breeds, 0.05 + dose / 5, 0.95 - dose / 5)
    successors = np.ravel_multi_index(after, shape, mode="clip")
    return from_outcomes(successors, chance, -(p**2 + 0.1 * dose)[..., 0], 0.98)


def detection(scale: float = 1, seed: int = 0) -> Mdp:
    """Choose which of two lines to watch for a change, or raise an alarm (Shiryaev, 1963)."""
    side = int(300 * scale**0.5)
    first, second = (x.reshape(-1, 1, 1) / (side - 1) for x in np.indices((side, side)))
    onset = 0.01 + 0.005 * np.random.default_rng(seed).random()
    before, since = stats.binom.pmf(np.arange(5), 4, 0.4), stats.binom.pmf(np.arange(5), 4, 0.6)
    act, beliefs = np.arange(4)[:, None], [x + (1 - x) * onset for x in (first, second)]
    watched = np.where(act % 2, *beliefs[::-1])
    chance = watched * since + (1 - watched) * before
    seen = np.where(act < 2, watched * since / chance, 0)
    after = [np.where(act % 2 == k, seen, beliefs[k]) * (side - 1) for k in range(2)]
    successors = np.ravel_multi_index([np.rint(x).astype(int) for x in after], (side, side))
    cost = 0.05 * (first + second) + (act >= 2) * (1.05 - watched)
    return from_outcomes(successors, chance, -cost[..., 0], 0.998)


UNSEEN = {f.__name__: f for f in (hedging, housing, ambulances, glider, pests, detection)}
