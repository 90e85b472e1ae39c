"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen


def flights(scale: float = 1, seed: int = 0) -> Mdp:
    """Open or close fares on two legs and the trip over both (Talluri and van Ryzin, 1998)."""
    seats, periods = int(30 * scale ** (1 / 3)), int(120 * scale ** (1 / 3))
    shape = (periods, seats, seats)
    left, first, second = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    opened = np.c_[np.indices((2, 2, 2)).reshape(3, -1).T, np.zeros(8, int)]
    uses = np.array([[1, 0, 1, 0], [0, 1, 1, 0]])
    sold = opened * (first >= uses[0]) * (second >= uses[1]) * (left > 0)
    after = (np.maximum(left - 1, 0), first - sold * uses[0], second - sold * uses[1])
    asks = np.random.default_rng(seed).dirichlet([25, 25, 20, 30])
    rewards = sold @ (asks * [1, 1.2, 1.7, 0])
    return from_outcomes(np.ravel_multi_index(after, shape), asks, rewards, 0.999)


def windy(scale: float = 1, seed: int = 0) -> Mdp:
    """Cross a grid by king's moves in gusts of wind, again and again (Sutton and Barto, 2018)."""
    side = int(300 * scale**0.5)
    x, y = (a.reshape(-1, 1, 1) for a in np.indices((side, side)))
    dx, dy = np.delete(np.indices((3, 3)).reshape(2, -1) - 1, 4, axis=1)[..., None]
    wind = np.random.default_rng(seed).choice(3, side, p=[0.5, 0.4, 0.1])[x]
    blown = np.clip(y + dy + wind + (wind > 0) * np.arange(-1, 2), 0, side - 1)
    there = (x >= 0.9 * side) & (abs(y - 0.7 * side) < 0.05 * side)
    successors = np.where(there, side // 3, np.clip(x + dx, 0, side - 1) * side + blown)
    rewards = np.broadcast_to(np.where(there, 300.0, -np.hypot(dx, dy)), (side * side, 8, 1))
    return from_outcomes(successors, np.full(3, 1 / 3), rewards, 0.998)


def storage(scale: float = 1, seed: int = 0) -> Mdp:
    """Eat or store a crop whose harvests are persistent (Deaton and Laroque, 1996)."""
    size, levels = int(2000 * scale), 9
    logs, chain = tauchen(levels, 0.6, 0.1 + 0.03 * np.random.default_rng(seed).random())
    held, z = (x.reshape(-1, 1) for x in np.indices((size, levels)))
    at_hand = 2 * held / size + np.exp(logs[z])
    stored = at_hand * np.linspace(0, 0.7, 24)
    place = np.minimum(0.97 * stored * size / 2, size - 1.001)[..., None, None]
    upper = np.arange(2)[:, None]
    successors = (place.astype(int) + upper) * levels + np.arange(levels)
    chance = np.where(upper, place % 1, 1 - place % 1) * chain[z][:, :, None]
    rows = (*stored.shape, -1)
    rewards = -((at_hand - stored) ** -2) / 2
    return from_outcomes(successors.reshape(rows), chance.reshape(rows), rewards, 0.98)


def dairy(scale: float = 1, seed: int = 0) -> Mdp:
    """Keep, inseminate or replace a cow, week by week (Kristensen, 1987)."""
    yields = int(15 * scale)
    shape = (10, 36, 41, yields)
    parity, empty, carrying, level = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    act, (drift, takes) = np.arange(3)[:, None], np.indices((3, 2)).reshape(2, -1)
    conceives = (act == 1) * takes * (empty > 6)
    calves, weeks = carrying == 40, np.where(carrying > 0, carrying + 1, conceives)
    after = (parity + calves, (empty + (weeks == 0)) * ~calves, weeks * ~calves, level + drift - 1)
    goes = (act == 2) | (after[0] == shape[0]) | (after[1] == shape[1])
    successors = np.where(goes, yields // 2, np.ravel_multi_index(after, shape, mode="clip"))
    chance = np.outer(np.random.default_rng(seed).dirichlet([5, 90, 5]), [0.87, 0.13]).ravel()
    milk = (0.7 + 0.6 * level / yields) * np.exp(-(empty + carrying) / 60 - (parity - 3) ** 2 / 90)
    rewards = milk - 0.4 - np.array([[0], [0.05], [9]])
    return from_outcomes(successors, chance, rewards[..., 0], 0.998)


def servers(scale: float = 1, seed: int = 0) -> Mdp:
    """Turn servers on, which takes a while, or off to save power (Maccio and Down, 2015)."""
    most = int(40 * scale**0.5)
    shape = (5 * most, most + 1, 6)
    jobs, on, warming = (x.reshape(-1, 1) for x in np.indices(shape))
    on = np.maximum(on - np.array([0, 0, 1]), 0)
    warming = np.minimum(warming + np.array([0, 1, 0]), np.minimum(5, most - on))
    moves = np.array([(1, -1, 0, 0), (0, 0, 1, 0), (0, 0, -1, 0)])
    after = [x[..., None] + move for x, move in zip((jobs, on, warming), moves, strict=True)]
    arrive = most * (0.5 + 0.1 * np.random.default_rng(seed).random()) + 0 * on
    rates = np.stack([arrive, np.minimum(jobs, on), 0.2 * warming], axis=-1) / (1.6 * most + 1)
    chance = np.concatenate([rates, 1 - rates.sum(axis=-1, keepdims=True)], axis=-1)
    successors = np.ravel_multi_index(after, shape, mode="clip")
    return from_outcomes(successors, chance, -(jobs + 2.0 * (on + warming)) / most, 0.9995)


def paging(scale: float = 1, seed: int = 0) -> Mdp:
    """Report a wandering phone's place, or pay to search for it (Madhow et al., 1995)."""
    reach = int(200 * scale**0.5)
    shape, moves = (
        (2 * reach + 1,) * 2,
        np.array([(1, -1, 0, 0, 1, -1, 0), (0, 0, 1, -1, -1, 1, 0)]),
    )
    x, y = (a.reshape(-1, 1, 1) for a in np.indices(shape) - reach)
    kept = np.array([[1], [0]]) * np.ones(7, int)
    kept[0, 6] = 0  # A call finds it.
    after = (kept * (x + moves[0]) + reach, kept * (y + moves[1]) + reach)
    calls = 1e-4 * (1 + np.random.default_rng(seed).random())
    chance = np.r_[np.full(6, (1 - calls) / 6), calls]
    rings = (abs(x) + abs(y) + abs(x + y)) / 2
    cost = np.hstack([calls * rings**2, np.full(rings.shape, reach**2 / 20)])[..., 0]
    return from_outcomes(
        np.ravel_multi_index(after, shape, mode="clip"), chance, -cost / 100, 0.999
    )


UNSEEN = {f.__name__: f for f in (flights, windy, storage, dairy, servers, paging)}
