"""Models from the literature, on which the solver was not tuned.

Once one has guided a change to the solver, the whole set moves to more_families.py.
"""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from more_families import tauchen
from scipy import stats


def menu_costs(scale: float = 1, seed: int = 0) -> Mdp:
    """Keep a price that inflation erodes, or pay to reset it (Golosov and Lucas, 2007)."""
    prices, levels, resets = int(1200 * scale), 21, 8
    logs, chain = tauchen(levels, 0.95, 0.03 + 0.01 * np.random.default_rng(seed).random())
    held, z = (x.reshape(-1, 1) for x in np.indices((prices, levels)))
    posted = np.hstack([held, np.linspace(0.2, 0.8, resets) * prices + 0 * held]).astype(int)
    price = np.exp(np.linspace(-0.6, 0.9, prices))[posted]
    profit = price**-5 * (price - np.exp(-logs[z])) - 0.01 * (np.arange(resets + 1) > 0)
    eroded = np.maximum(posted - max(prices // 600, 1), 0)
    return from_outcomes(eroded[..., None] * levels + np.arange(levels), chain[z], profit, 0.996)


def bookings(scale: float = 1, seed: int = 0) -> Mdp:
    """Book waiting patients into the coming days, or work overtime (Patrick et al., 2008)."""
    slots, waits = round(9 * scale**0.2), round(20 * scale**0.2)
    shape = (slots, slots, slots, waits)
    first, second, third, waiting = (x.reshape(-1, 1) for x in np.indices(shape))
    soon, late, extra = np.indices((3, 3, 2)).reshape(3, -1) * np.array([[2], [slots // 3], [3]])
    soon = np.minimum(soon, np.minimum(slots - 1 - second, waiting))
    late = np.minimum(late, waiting - soon)
    extra = np.minimum(extra, waiting - soon - late)
    left, arrivals = waiting - soon - late - extra, np.arange(12)
    chance = stats.poisson.pmf(arrivals, 5 + np.random.default_rng(seed).random())
    booked = ((second + soon) * slots + third) * slots + np.minimum(late, slots - 1)
    successors = booked[..., None] * waits + np.minimum(left[..., None] + arrivals, waits - 1)
    cost = 2 * left + late + 6 * extra + 0.5 * (slots - 1 - first)
    return from_outcomes(successors, chance / chance.sum(), -cost, 0.99)


def assembly(scale: float = 1, seed: int = 0) -> Mdp:
    """Make three parts to stock, and assemble one of each to order (Benjaafar, ElHafsi 2006)."""
    side = int(36 * scale ** (1 / 3))
    stock, stride = np.indices([side] * 3).reshape(3, -1).T, side ** np.arange(2, -1, -1)
    here, making = stock @ stride, np.indices((2, 2, 2)).reshape(3, -1).T
    made = here[:, None, None] + making * (stock < side - 1)[:, None] * stride
    ready = stock.min(axis=1) > 0
    sold = np.broadcast_to((here - ready * stride.sum())[:, None, None], (len(here), 8, 1))
    rates = np.r_[1 + 0.2 * np.random.default_rng(seed).random(3), 1]
    rewards = np.repeat((3.0 * ready - stock @ [0.02, 0.03, 0.01])[:, None], 8, axis=1)
    return from_outcomes(np.concatenate([made, sold], 2), rates / rates.sum(), rewards, 0.999)


def pig(scale: float = 1, seed: int = 0) -> Mdp:
    """Roll a die again, or bank the turn's points, in games without end (Neller, Presser 2004)."""
    goal = int(500 * scale**0.5)
    score, turn = np.nonzero(np.add.outer(np.arange(goal), np.arange(goal)) < goal)
    number = np.zeros((2 * goal, goal + 6), int)  # A win starts a new game.
    number[score, turn] = np.arange(len(score))
    rolled = number[score[:, None], (turn[:, None] + np.arange(1, 7)) * (np.arange(6) > 0)]
    banked = np.repeat(number[score + turn, 0][:, None], 6, axis=1)
    die = np.random.default_rng(seed).dirichlet([100] * 6)
    wins = ((score + turn)[:, None] + np.arange(2, 7) >= goal) @ die[1:]
    rewards = np.column_stack([30 * wins - 0.1 * die[0], np.full(len(score), -0.1)])
    return from_outcomes(np.stack([rolled, banked], axis=1), die, rewards, 0.999)


def borrowing(scale: float = 1, seed: int = 0) -> Mdp:
    """Roll a country's debt over, or default and be shut out for a while (Arellano, 2008)."""
    debts, levels = int(400 * scale), 25
    logs, chain = tauchen(levels, 0.945, 0.02 + 0.01 * np.random.default_rng(seed).random())
    owed, z = (x.reshape(-1, 1) for x in np.indices((debts + 1, levels)))  # The last is shut out.
    sold = np.clip(owed + np.arange(-15, 16) * max(debts // 200, 1), 0, debts - 1)
    debt, income = np.linspace(0, 0.5, debts + 1), np.exp(logs[z])
    eaten = income - debt[owed] + debt[sold] * (0.985 - 0.3 * (debt[sold] / income) ** 3)
    out = (owed == debts) | (np.arange(sold.shape[1]) == sold.shape[1] - 1)
    after = np.stack([np.where(out, debts, sold), np.where(out, 0, sold)], axis=-1)
    successors = (after[..., None] * levels + np.arange(levels)).reshape(*sold.shape, -1)
    chance = np.concatenate([0.72 * chain[z], 0.28 * chain[z]], axis=-1)
    rewards = -1 / np.where(out, np.minimum(income, 0.9), np.maximum(eaten, 0.01))
    return from_outcomes(successors, chance, rewards, 0.98)


def patches(scale: float = 1, seed: int = 0) -> Mdp:
    """Guard one of a species' patches, which die out and are resettled (Possingham, 1996)."""
    count, rng = round(14 + np.log2(scale)), np.random.default_rng(seed)
    here, bit = np.arange(2**count), 2 ** np.arange(count)
    lived = (here[:, None] & bit > 0).astype(float)
    settling = 0.01 + lived @ rng.uniform(0, 1.5 / count, (count, count))
    dying = rng.uniform(0.3, 0.8, count) * (1 - 0.9 * np.eye(count))
    rates = np.where(lived[:, None], dying, settling[:, None]) / (1.6 * count)
    chance = np.concatenate([rates, 1 - rates.sum(axis=2, keepdims=True)], axis=2)
    successors = np.repeat((here[:, None] ^ np.r_[bit, 0])[:, None], count, axis=1)
    rewards = np.sqrt(lived.sum(axis=1, keepdims=True)) - rng.uniform(0, 0.1, count)
    return from_outcomes(successors, chance, rewards, 0.999)


UNSEEN = {f.__name__: f for f in (menu_costs, bookings, assembly, pig, borrowing, patches)}
