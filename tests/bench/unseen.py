"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen


def mining(scale: float = 1, seed: int = 0) -> Mdp:
    """Publish a private chain of blocks, or keep it back (Sapirshtein et al., 2016)."""
    side, share = int(300 * scale**0.5), 0.38 + 0.04 * np.random.default_rng(seed).random()
    own, other, fork = (x.reshape(-1, 1) for x in np.indices((side, side, 2)))

    def number(own: np.ndarray, other: np.ndarray, fork: int) -> np.ndarray:
        return (np.clip(own, 0, side - 1) * side + np.clip(other, 0, side - 1)) * 2 + fork

    def mine(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        theirs = number(own, other + 1, 1)
        return np.hstack([number(own + 1, other, 0), theirs, theirs])

    room = np.maximum(own, other) < side - 1
    leads, ties = own > other, room & (own >= other) & (fork == 1)
    adopt, wait = mine(0 * own, 0 * own), mine(own, other)
    match = np.hstack([wait[:, :2], number(own - other, 0 * own + 1, 1)])
    override = mine(own - other - 1, 0 * own)
    others = [np.where(*pair, adopt) for pair in ((leads, override), (ties, match), (room, wait))]
    lost, won = -0.5 * other, 0.5 * (other + 1)
    gains = np.hstack([lost, won, 0.25 * (1 - share) * other, 0 * own])
    rewards = np.where(np.hstack([own >= 0, leads, ties, room]), gains, lost)
    chance = np.array([share, (1 - share) / 2, (1 - share) / 2])
    return from_outcomes(np.stack([adopt, *others], axis=1), chance, rewards, 0.999)


def collision(scale: float = 1, seed: int = 0) -> Mdp:
    """Advise a pilot to climb or descend as an intruder nears (Kochenderfer et al., 2011)."""
    heights, rates, times = int(61 * scale), 9, 30
    shape = (times, heights, rates, rates)
    time, height, own, other = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    push, turn, upper = np.indices((2, 3, 2)).reshape(3, -1)
    advice = np.array([0, 1, -1])[:, None]
    place = np.clip(height + 0.37 * (other - own), 0, heights - 1)
    after = (
        (time - 1) % times,
        np.minimum(place.astype(int) + upper, heights - 1),
        np.clip(own + advice * push, 0, rates - 1),
        np.clip(other + turn - 1, 0, rates - 1),
    )
    turns = np.random.default_rng(seed).dirichlet([20, 60, 20])
    chance = np.where(push, 0.8, 0.2) * turns[turn] * np.where(upper, place % 1, 1 - place % 1)
    hits = (time == 0) & (np.abs(height - heights // 2) <= heights // 20)
    rewards = -(hits + 0.002 * np.abs(advice))[..., 0]
    return from_outcomes(np.ravel_multi_index(after, shape), chance, rewards, 0.99)


def trunks(scale: float = 1, seed: int = 0) -> Mdp:
    """Admit calls of three widths to a link, or keep room for dearer ones (Ross and Tsang, 1989)."""
    room, width = int(150 * scale ** (1 / 3)), np.array([1, 2, 3])
    calls = np.indices(room // width + 1).reshape(3, -1).T
    calls = calls[calls @ width <= room]
    number = np.zeros(room // width + 2, int)
    number[tuple(calls.T)] = here = np.arange(len(calls))
    more, fewer = (
        np.column_stack([number[tuple((calls + sign * step).T)] for step in np.eye(3, dtype=int)])
        for sign in (1, -1)
    )
    arrive = (0.07 + 0.01 * np.random.default_rng(seed).random(3)) * np.array([2, 1, 0.7])
    leave = calls * np.array([0.5, 0.4, 0.3]) / room
    wanted = np.indices((2, 2, 2)).reshape(3, -1).T
    enter = arrive * wanted * (calls @ width + width[:, None] <= room).T[:, None]
    moves = np.concatenate(np.broadcast_arrays(enter, leave[:, None]), axis=2)
    chance = np.concatenate([moves, 1 - moves.sum(axis=2, keepdims=True)], axis=2)
    successors = np.broadcast_to(np.column_stack([more, fewer, here])[:, None], chance.shape)
    return from_outcomes(successors, chance, enter @ np.array([1, 4, 9]), 0.999)


def gambler(scale: float = 1, seed: int = 0) -> Mdp:
    """Stake part of a fortune on an unfair game, to reach a goal (Dubins and Savage, 1965)."""
    goal, wins = int(50_000 * scale), 0.45 + 0.04 * np.random.default_rng(seed).random()
    fortune = np.arange(goal + 1)[:, None]
    stake = np.ceil(np.minimum(fortune, goal - fortune) * np.geomspace(0.01, 0.5, 20)).astype(int)
    successors = np.stack([fortune + stake, fortune - stake], axis=2)
    rewards = wins * (stake > 0) * (fortune + stake == goal)
    return from_outcomes(successors, np.array([wins, 1 - wins]), 100 * rewards, 0.999)


def spares(scale: float = 1, seed: int = 0) -> Mdp:
    """Replace two wearing parts from a stock that must be ordered (Olde Keizer et al., 2017)."""
    wear, most = int(50 * scale**0.5), 5
    shape = (wear, wear, most, 2, 2)
    a, b, stock, soon, later = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    first, second, order = np.indices((2, 2, 2)).reshape(3, -1, 1)
    first = first * (stock > 0)
    second = second * (stock > first)
    step = np.indices((3, 3)).reshape(2, -1)
    after = (
        np.minimum(a * (1 - first) + step[0], wear - 1),
        np.minimum(b * (1 - second) + step[1], wear - 1),
        np.minimum(stock - first - second + soon, most - 1),
        later,
        order,
    )
    steps = np.random.default_rng(seed).dirichlet([50, 35, 15], 2)
    failed = (a == wear - 1) * (1 - first) + (b == wear - 1) * (1 - second)
    cost = 20 * failed + 2 * (first + second) + 3 * (first | second) + order + 0.05 * stock
    return from_outcomes(
        np.ravel_multi_index(after, shape), np.outer(*steps).ravel(), -cost[..., 0], 0.995
    )


def dealer(scale: float = 1, seed: int = 0) -> Mdp:
    """Quote a bid and an ask while holding a risky position (Ho and Stoll, 1981)."""
    size, levels = int(1500 * scale), 11
    logs, chain = tauchen(levels, 0.9, 0.1 + 0.02 * np.random.default_rng(seed).random())
    held, z = (x.reshape(-1, 1) for x in np.indices((size, levels)))
    bid, ask = 0.5 + 0.5 * np.indices((4, 4)).reshape(2, -1)
    buys = 0.3 * np.exp(logs[z] - bid) * (held < size - 1)
    sells = 0.3 * np.exp(-logs[z] - ask) * (held > 0)
    chance = np.stack([buys, sells, 1 - buys - sells], axis=2)[..., None] * chain[z][:, :, None]
    after = np.clip(held + np.array([1, -1, 0]), 0, size - 1)[..., None] * levels + np.arange(
        levels
    )
    successors = np.broadcast_to(after[:, None], chance.shape).reshape(len(z), len(bid), -1)
    rewards = buys * bid + sells * ask - 10 * (held / size - 0.5) ** 2
    return from_outcomes(successors, chance.reshape(successors.shape), rewards, 0.999)


UNSEEN = {f.__name__: f for f in (mining, collision, trunks, gambler, spares, dealer)}
