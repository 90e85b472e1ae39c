"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import stats


def transplant(scale: float = 1, seed: int = 0) -> Mdp:
    """Accept an organ or wait, as health declines and rank rises (Sandikci et al., 2008)."""
    rng, healths, ranks, organs = np.random.default_rng(seed), int(120 * scale), 30, 15
    h, k, q = (x.reshape(-1, 1) for x in np.indices((healths, ranks, organs)))
    gone, offered = len(h), stats.binom.pmf(np.arange(organs), organs - 1, 0.1 + 0.4 * k / ranks)
    health = np.clip(h + np.array([-1, 0, 2]), 0, healths - 1)[:, :, None]
    rank = np.minimum(k + np.array([0, 1]), ranks - 1)[:, None]
    after = ((health * ranks + rank) * organs)[..., None] + np.arange(organs)
    dies = 0.0005 + (0.02 + 0.005 * rng.random()) * (h / healths) ** 3
    chance = np.outer([0.2, 0.55, 0.25], [0.9, 0.1])[..., None] * offered[:, None, None]
    chance = np.hstack([(1 - dies) * chance.reshape(gone, -1), dies])
    waits = np.hstack([after.reshape(gone, -1), 0 * h + gone])
    successors = np.stack([waits, 0 * waits + gone], axis=1)
    rewards = np.hstack([0 * h + 0.01, 30 * (q / organs) * (1 - 0.5 * h / healths)])
    return from_outcomes(
        np.vstack([successors, 0 * successors[:1] + gone]),
        np.vstack([chance, chance[:1]])[:, None],
        np.vstack([rewards, [0, 0]]),
        0.999,
    )


def bandit(scale: float = 1, seed: int = 0) -> Mdp:
    """Two arms with unknown chances, learned for a fixed number of pulls (Bellman, 1956)."""
    pulls = int(50 * scale**0.25)
    counts = np.indices([pulls + 1] * 4).reshape(4, -1).T
    counts = counts[counts.sum(axis=1) <= pulls]
    number = np.zeros([pulls + 1] * 4, int)
    number[tuple(counts.T)] = np.arange(len(counts))
    learns = counts.sum(axis=1, keepdims=True) < pulls
    after = [number[tuple((counts + learns * step).T)] for step in np.eye(4, dtype=int)]
    believed = (counts + 1 + np.random.default_rng(seed).random(4)).reshape(-1, 2, 2)
    believed /= believed.sum(axis=2, keepdims=True)
    return from_outcomes(np.column_stack(after).reshape(-1, 2, 2), believed, believed[..., 0], 0.98)


def routing(scale: float = 1, seed: int = 0) -> Mdp:
    """Send bursty arrivals to a quick or a slow server, or turn them away (Hajek, 1984)."""
    side = int(200 * scale**0.5)
    a, b, z = (x.reshape(-1, 1) for x in np.indices((side, side, 3)))

    def number(a: np.ndarray, b: np.ndarray, z: np.ndarray) -> np.ndarray:
        return (np.clip(a, 0, side - 1) * side + np.clip(b, 0, side - 1)) * 3 + z % 3

    others = [number(a - 1, b, z), number(a, b - 1, z), number(a, b, z + 1), number(a, b, z)]
    joined = number(a + np.array([1, 0, 0]), b + np.array([0, 1, 0]), z)
    successors = np.stack(np.broadcast_arrays(joined, *others), axis=2)
    arrive = 0.2 + (0.14 + 0.02 * np.random.default_rng(seed).random()) * z
    rates = np.hstack([arrive, 0 * z + np.array([0.28, 0.14, 0.01]), 0.57 - arrive])
    rewards = 3 * arrive * np.hstack([a < side - 1, b < side - 1, 0 * a]) - (a + b) / side
    return from_outcomes(successors, rates[:, None], rewards, 0.998)


def cash(scale: float = 1, seed: int = 0) -> Mdp:
    """Move money in or out of a till at a fixed cost, as interest varies (Eppen and Fama, 1969)."""
    size, levels = int(2000 * scale), 9
    logs, chain = tauchen(levels, 0.95, 0.1 + 0.02 * np.random.default_rng(seed).random())
    held, z = (x.reshape(-1, 1) for x in np.indices((size, levels)))
    chosen = np.hstack([held, 0 * held + np.linspace(0.2, 0.6, 12) * size]).astype(int)
    flow = np.arange(-3, 4)
    after = np.clip(chosen[..., None] + flow * max(size // 150, 1) + np.sign(flow), 0, size - 1)
    chance = stats.binom.pmf(flow + 3, 6, 0.5)[:, None] * chain[z]
    balance = chosen / size - 0.25
    cost = np.maximum(np.exp(logs[z]) * balance, -6 * balance) + 2 * (chosen != held)
    successors = (after[..., None] * levels + np.arange(levels)).reshape(len(z), 13, -1)
    return from_outcomes(successors, chance.reshape(len(z), 1, -1), -cost, 0.995)


def transmitter(scale: float = 1, seed: int = 0) -> Mdp:
    """Spend harvested energy to send packets over a fading channel (Sharma et al., 2010)."""
    side, levels = int(70 * scale**0.5), 6
    logs, chain = tauchen(levels, 0.7, 0.4)
    energy, queue, z = (x.reshape(-1, 1) for x in np.indices((side, side, levels)))
    spent = np.minimum(np.arange(6), energy)
    left = np.maximum(queue - np.log2(1 + 3 * spent * np.exp(logs[z])).astype(int), 0)
    gained, come = np.indices((2, 2)).reshape(2, -1)
    after = np.minimum((energy - spent)[..., None] + 3 * gained, side - 1) * side
    after += np.minimum(left[..., None] + 4 * come, side - 1)
    busy = 0.45 + 0.05 * np.random.default_rng(seed).random()
    chance = np.outer([0.55, 0.45], [1 - busy, busy]).reshape(4, 1) * chain[z]
    successors = (after[..., None] * levels + np.arange(levels)).reshape(len(z), 6, -1)
    return from_outcomes(successors, chance.reshape(len(z), 1, -1), -left / side, 0.99)


def sailing(scale: float = 1, seed: int = 0) -> Mdp:
    """Cross a lake in a shifting wind (Vanderbei, 1996)."""
    side, heading = int(100 * scale**0.5), np.arange(8)
    x, y, wind = (a.reshape(-1, 1) for a in np.indices((side, side, 8)))
    east, north = np.rint([np.sin(heading * np.pi / 4), np.cos(heading * np.pi / 4)]).astype(int)
    to = np.clip(x + east, 0, side - 1) * side + np.clip(y + north, 0, side - 1)
    successors = to[..., None] * 8 + ((wind + np.array([-1, 0, 1])) % 8)[:, None]
    pace = np.array([1, 2, 3, 4, 40, 4, 3, 2])[(heading - wind) % 8]
    rewards = -pace * np.hypot(east, north)
    successors[-8:], rewards[-8:] = len(x) - 1, 0
    shifts = np.random.default_rng(seed).dirichlet([30, 40, 30], 8)
    return from_outcomes(successors, shifts[wind], rewards, 0.999)


UNSEEN = {f.__name__: f for f in (transplant, bandit, routing, cash, transmitter, sailing)}
