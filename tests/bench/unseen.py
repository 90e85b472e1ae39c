"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import stats


def layoffs(scale: float = 1, seed: int = 0) -> Mdp:
    """Hire, fire or close a firm, when firing is taxed (Hopenhayn and Rogerson, 1993)."""
    sizes, levels = int(800 * scale), 20
    logs, chain = tauchen(levels, 0.93, 0.08 + 0.02 * np.random.default_rng(seed).random())
    staff, z = (x.reshape(-1, 1) for x in np.indices((sizes, levels)))
    steps = np.r_[-sizes, -(2 ** np.arange(8)), 0, 2 ** np.arange(8)]
    kept = np.clip(staff + steps, 0, sizes - 1)
    work = 8 * kept / sizes
    profit = 2 * np.exp(logs[z]) * work**0.64 - work - 0.5 * (kept > 0)
    rewards = profit - 8 * np.maximum(staff - kept, 0) / sizes
    return from_outcomes(kept[..., None] * levels + np.arange(levels), chain[z], rewards, 0.985)


def batches(scale: float = 1, seed: int = 0) -> Mdp:
    """Send a shuttle between two stops now, or wait for more riders (Deb, 1978)."""
    side, trip = int(110 * scale**0.5), 4
    shape = (side, side, 2 * trip)
    first, second, place = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    goes, comes = np.arange(2)[:, None] | (place % trip > 0), np.indices((3, 3)).reshape(2, -1)
    waiting = [
        np.maximum(x - 20 * goes * (place == k * trip), 0) for k, x in enumerate((first, second))
    ]
    after = (waiting[0] + comes[0], waiting[1] + comes[1], (place + goes) % (2 * trip))
    chance = stats.binom.pmf(comes, 2, 0.3 + 0.2 * np.random.default_rng(seed).random((2, 1)))
    cost = 0.02 * sum(waiting) + 3 * goes * (place % trip == 0)
    successors = np.ravel_multi_index(after, shape, mode="clip")
    return from_outcomes(successors, chance.prod(axis=0), -cost[..., 0], 0.997)


def lake(scale: float = 1, seed: int = 0) -> Mdp:
    """Let phosphorus into a lake that can turn murky for good (Carpenter, Ludwig, Brock 1999)."""
    side = int(200 * scale**0.5)
    water, mud = (x.reshape(-1, 1, 1) for x in np.indices((side, side)))
    load, (rain, settles) = np.linspace(0, 0.2, 8)[:, None], np.indices((3, 2)).reshape(2, -1)
    level = 2.5 * water / side
    recycled = (0.7 + 0.5 * mud / side) * level**2 / (1 + level**2)
    rains = 1 + (0.3 + 0.1 * np.random.default_rng(seed).random()) * (rain - 1)
    clouded = np.rint((0.45 * level + recycled + load * rains) * side / 2.5).astype(int)
    after = (clouded, mud + settles * np.where(water > mud, 1, -1))
    successors = np.ravel_multi_index(after, (side, side), mode="clip")
    chance = np.outer([0.25, 0.5, 0.25], [0.7, 0.3]).ravel()
    return from_outcomes(successors, chance, (4 * load - level**2)[..., 0], 0.99)


def caching(scale: float = 1, seed: int = 0) -> Mdp:
    """Choose which page to evict, when requests follow a chain (Karlin et al., 1992)."""
    pages, rng = round(14 + np.log2(scale)), np.random.default_rng(seed)
    bit = 2 ** np.arange(pages)
    held = np.flatnonzero((np.arange(2**pages)[:, None] & bit > 0).sum(axis=1) == 6)
    members = np.nonzero(held[:, None] & bit)[1].reshape(len(held), 1, 6)
    asked, links = np.arange(pages)[:, None], rng.integers(pages, size=(pages, 5))
    hit = held[:, None, None] & bit[asked] > 0
    kept = np.where(hit, held[:, None, None], held[:, None, None] - bit[members] + bit[asked])
    successors = np.searchsorted(held, kept)[..., None] * pages + links[:, None]
    chance = np.tile(rng.dirichlet([2] * 5, pages), (len(held), 1))[:, None]
    rewards = np.broadcast_to(hit - 1.0, kept.shape).reshape(-1, 6)
    return from_outcomes(successors.reshape(-1, 6, 5), chance, rewards, 0.995)


def dividends(scale: float = 1, seed: int = 0) -> Mdp:
    """Pay out an insurer's surplus and reinsure its claims, until ruin (Schmidli, 2008)."""
    size, claims = int(20_000 * scale), np.arange(20)
    surplus = np.arange(size)[:, None, None]
    paid, ceded = np.indices((3, 4)).reshape(2, -1)[..., None]
    paid, unit = np.minimum(paid**2 * size // 200, surplus), size / 500
    chance = stats.geom.pmf(claims + 1, 0.25 + 0.02 * np.random.default_rng(seed).random())
    gain = unit * (3.3 - 0.9 * ceded - (1 - ceded / 4) * claims)
    successors = np.clip(surplus - paid + np.rint(gain).astype(int), 0, size - 1) * (surplus > 0)
    return from_outcomes(successors, chance / chance.sum(), paid[..., 0] / unit, 0.998)


def wildfire(scale: float = 1, seed: int = 0) -> Mdp:
    """Send a crew to one stand of a burning forest that regrows (Bertsimas et al., 2017)."""
    count, rng = round(10 + np.log(scale) / np.log(3.5)), np.random.default_rng(seed)
    here, unit = np.arange(3**count), 3 ** np.arange(count)
    phase = here[:, None] // unit % 3  # Green, burning, or bare.
    near = 1.0 * (np.roll(phase, 1, axis=1) == 1) + (np.roll(phase, -1, axis=1) == 1)
    crew = np.eye(count)[::2] + np.eye(count, k=1)[::2]
    lit = (rng.uniform(0.005, 0.02, count) + 0.4 * near)[:, None] * (1 - 0.8 * crew)
    rates = np.choose(phase[:, None], [lit, 0.2 + 0.6 * crew, 0.05]) / count
    chance = np.concatenate([rates, 1 - rates.sum(axis=2, keepdims=True)], axis=2)
    after = np.column_stack([here[:, None] + np.choose(phase, [1, 1, -2]) * unit, here])
    rewards = np.repeat(((phase == 0) @ rng.random(count))[:, None] / count, len(crew), axis=1)
    return from_outcomes(np.repeat(after[:, None], len(crew), axis=1), chance, rewards, 0.999)


UNSEEN = {f.__name__: f for f in (layoffs, batches, lake, caching, dividends, wildfire)}
