"""More families on which the solver was tuned, mostly from textbooks."""

from __future__ import annotations

import numpy as np
from families import Mdp, from_outcomes
from scipy import sparse, spatial, stats


def engine(scale: float = 1, seed: int = 0) -> Mdp:
    """Keep or replace an engine whose mileage creeps up, under a wandering price: very patient."""
    miles, prices = int(5000 * scale), 40
    x, p = np.divmod(np.arange(miles * prices), prices)
    after = np.minimum(np.stack([x, 0 * x], axis=1)[..., None] + np.arange(3), miles - 1)
    price = np.clip(p[:, None] + np.array([-1, 0, 1]), 0, prices - 1)
    successors = (after[..., None] * prices + price[:, None, None, :]).reshape(len(x), 2, 9)
    wear = np.random.default_rng(seed).dirichlet([30, 50, 10])
    rewards = -np.column_stack([x / miles, 50 + 2.0 * p])
    return from_outcomes(successors, np.outer(wear, [0.2, 0.6, 0.2]).ravel(), rewards, 0.9995)


def roads(scale: float = 1, seed: int = 0) -> Mdp:
    """Drive between scattered points to the nearest of a few depots, with wrong turns."""
    rng, n = np.random.default_rng(seed), int(100_000 * scale)
    points = rng.random((n, 2))
    length, near = (a[:, 1:] for a in spatial.KDTree(points).query(points, 7))
    successors = np.stack([near, np.roll(near, 1, axis=1), np.roll(near, 3, axis=1)], axis=2)
    rewards = -length * n**0.5
    successors[:5], rewards[:5] = np.arange(5)[:, None, None], 0
    return from_outcomes(successors, np.array([0.85, 0.1, 0.05]), rewards, 0.995)


def dense(scale: float = 1, seed: int = 0) -> Mdp:
    """Every state can follow every other."""
    rng, n = np.random.default_rng(seed), int(1000 * scale**0.5)
    successors = np.tile(np.arange(n), (n, 8, 1))
    return from_outcomes(successors, rng.dirichlet(np.ones(n), (n, 8)), rng.random((n, 8)), 0.95)


def tauchen(size: int, persistence: float, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    """A grid and a chain that stand for an AR(1) process (Tauchen, 1986)."""
    grid = np.linspace(-3, 3, size) * deviation / np.sqrt(1 - persistence**2)
    edges = np.r_[-np.inf, (grid[1:] + grid[:-1]) / 2, np.inf]
    chain = np.diff(stats.norm.cdf((edges - persistence * grid[:, None]) / deviation), axis=1)
    chain[chain < 1e-9] = 0
    return grid, chain / chain.sum(axis=1, keepdims=True)


def job_search(scale: float = 1, seed: int = 0) -> Mdp:
    """Accept or refuse persistent wage offers, in jobs that can be lost (McCall, 1970)."""
    n = int(1500 * scale**0.5)
    logs, chain = tauchen(n, 0.9, 0.2)
    loss = 0.04 + 0.01 * np.random.default_rng(seed).random()
    offers, stay = sparse.csr_matrix(chain), sparse.identity(n)
    search = sparse.hstack([offers, sparse.csr_matrix((n, n))])
    work = sparse.hstack([loss * offers, (1 - loss) * stay])
    order = np.r_[np.arange(2 * n).reshape(2, n).T.ravel(), 2 * n + np.arange(n)]
    rows = sparse.vstack([search, work, work]).tocsr()[order]
    rewards = np.r_[np.full(n, 1.0), np.exp(logs), np.exp(logs)][order]
    states = np.r_[np.repeat(np.arange(n), 2), n + np.arange(n)]
    return Mdp(states, np.r_[np.tile([0, 1], n), np.zeros(n, int)], rows, rewards, 0.98)


def reservoir(scale: float = 1, seed: int = 0) -> Mdp:
    """Release water for power, with seasonal inflows (Little, 1955): the weeks form a cycle."""
    levels, weeks = int(600 * scale), 52
    week, level = np.divmod(np.arange(weeks * levels), levels)
    release, inflow = np.arange(0, 24, 2), np.arange(24)
    mean = 8 + (5 + np.random.default_rng(seed).random()) * np.sin(
        2 * np.pi * np.arange(weeks) / weeks
    )
    chance = stats.poisson.pmf(inflow, mean[:, None])
    chance /= chance.sum(axis=1, keepdims=True)
    used = np.minimum(release, level[:, None])
    after = np.minimum((level[:, None] - used)[..., None] + inflow, levels - 1)
    price = 1 + 0.4 * np.cos(2 * np.pi * week / weeks)
    rewards = price[:, None] * np.sqrt(used) * (1 + level[:, None] / levels) / 10
    return from_outcomes(
        ((week + 1) % weeks * levels)[:, None, None] + after, chance[week][:, None], rewards, 0.999
    )


def epidemic(scale: float = 1, seed: int = 0) -> Mdp:
    """Choose how far to distance, in an epidemic with waning immunity (Lefevre, 1981)."""
    size = int(600 * scale**0.5)
    s, i = (a.ravel() for a in np.indices((size + 1, size + 1)))
    s, i = s[s + i <= size], i[s + i <= size]
    number = np.zeros((size + 2, size + 2), int)
    number[s, i] = np.arange(len(s))
    contact = (2.5 + 0.3 * np.random.default_rng(seed).random()) * np.array([1, 0.6, 0.3])
    infect = contact * (s * (i + 0.1) / size)[:, None]
    rates = np.stack(
        [infect, 0 * infect + i[:, None], 0 * infect + 0.1 * (size - s - i)[:, None]], axis=2
    ) / (1.6 * size)
    rates = np.concatenate([rates, 1 - rates.sum(axis=2, keepdims=True)], axis=2)
    to = np.stack(
        [
            number[np.maximum(s - 1, 0), i + 1],
            number[s, np.maximum(i - 1, 0)],
            number[s + 1, i],
            number[s, i],
        ],
        axis=1,
    )
    rewards = -((i / size)[:, None] ** 2 * 20 + np.array([0, 0.1, 0.4]))
    return from_outcomes(np.repeat(to[:, None], 3, axis=1), rates, rewards / 10, 0.9995)


def machines(scale: float = 1, seed: int = 0) -> Mdp:
    """Replace any of five parts that wear, with a shared cost of stopping (Ozekici, 1988)."""
    ages, parts = round(8 * scale**0.2), 5
    age = np.indices([ages] * parts).reshape(parts, -1).T
    chosen = np.indices([2] * parts).reshape(parts, -1).T
    kept = age[:, None] * (1 - chosen)
    stride = ages ** np.arange(parts)[::-1]
    wear = 0.08 + 0.08 * np.random.default_rng(seed).random(parts)
    here = kept @ stride
    successors = np.concatenate(
        [here[..., None] + (kept < ages - 1) * stride, here[..., None]], axis=2
    )
    rewards = -((kept / ages) ** 3).sum(axis=2) - chosen.sum(axis=1) - 3 * chosen.any(axis=1)
    return from_outcomes(successors, np.append(wear, 1 - wear.sum()), rewards, 0.99)


def racetrack(scale: float = 1, seed: int = 0) -> Mdp:
    """Accelerate round a bend, with controls that can fail (Barto, Bradtke and Singh, 1995)."""
    side = int(50 * scale**0.5)
    x, y, u, v = (a.reshape(-1, 1) for a in np.indices((side, side, 9, 9)))
    push = np.indices((3, 3)).reshape(2, -1) - 1

    def moved(du, dv):
        u2, v2 = np.clip(u + du, 0, 8), np.clip(v + dv, 0, 8)
        x2, y2 = x + u2 - 4, y + v2 - 4
        on = (x2 >= 0) & (y2 >= 0) & (x2 < side) & (y2 < side) & (np.hypot(x2, y2) > 0.6 * side)
        return np.where(
            on, ((x2 * side + y2) * 9 + u2) * 9 + v2, ((side - 1) * side * 9 + 4) * 9 + 4
        )

    successors = np.stack([moved(*push), moved(0 * push[0], 0 * push[1])], axis=2)
    done = np.flatnonzero((x < 3) & (y > 0.6 * side))
    successors[done] = done[:, None, None]
    rewards = np.full(successors.shape[:2], -1.0)
    rewards[done] = 0
    fail = 0.1 + 0.05 * np.random.default_rng(seed).random()
    return from_outcomes(successors, np.array([1 - fail, fail]), rewards, 0.995)


def investment(scale: float = 1, seed: int = 0) -> Mdp:
    """Adjust capital at a cost, under shocks to demand (Cooper and Haltiwanger, 2006)."""
    grid, levels = int(2000 * scale), 15
    logs, chain = tauchen(levels, 0.88 + 0.02 * np.random.default_rng(seed).random(), 0.1)
    k, z = np.divmod(np.arange(grid * levels), levels)
    capital = np.exp(np.linspace(-1, 3, grid))
    moves = np.r_[-20, -5, np.arange(0, 140, 10)]
    after = np.clip(k[:, None] + moves - 10, 0, grid - 1)
    spent = capital[after] - np.exp(-40 / grid) * capital[k, None]
    rewards = (0.15 * np.exp(logs[z]) * capital[k] ** 0.6)[:, None] - spent - 0.01 * (moves != 0)
    return from_outcomes(
        after[..., None] * levels + np.arange(levels), chain[z][:, None], rewards, 0.96
    )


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
    """Admit calls of three widths to a link, or save room for dearer ones (Ross, Tsang 1989)."""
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


def growth(scale: float = 1, seed: int = 0) -> Mdp:
    """Consume or invest, as productivity varies (Brock and Mirman, 1972)."""
    size, levels = int(2500 * scale), 7
    logs, chain = tauchen(levels, 0.9, 0.02 + 0.01 * np.random.default_rng(seed).random())
    held, z = (x.reshape(-1, 1) for x in np.indices((size, levels)))
    kept = np.clip(held + np.arange(-20, 21) * max(size // 1000, 1), 0, size - 1)
    capital = np.linspace(20, 55, size)
    eaten = np.exp(logs[z]) * capital[held] ** 0.36 + 0.975 * capital[held] - capital[kept]
    successors = kept[..., None] * levels + np.arange(levels)
    return from_outcomes(successors, chain[z], -1 / eaten, 0.99)


def echelons(scale: float = 1, seed: int = 0) -> Mdp:
    """Stock a depot, and a shop from it (Clark and Scarf, 1960)."""
    side, demand = int(110 * scale**0.5), np.arange(14)
    depot, shop = (x.reshape(-1, 1) for x in np.indices((side, side)))
    order, sent = np.indices((4, 8)).reshape(2, -1) * np.array([[12], [3]])
    sent = np.minimum(sent, np.minimum(depot, side - 1 - shop))
    chance = stats.poisson.pmf(demand, 5 + np.random.default_rng(seed).random())
    chance /= chance.sum()
    left = (shop + sent)[..., None] - demand
    cost = (
        np.maximum(0.2 * left, -5 * left) @ chance + 0.05 * depot + 8 * (order > 0) + 2 * (sent > 0)
    )
    stored = np.minimum(depot - sent + order, side - 1)
    return from_outcomes(stored[..., None] * side + np.maximum(left, 0), chance, -cost, 0.99)


def heating(scale: float = 1, seed: int = 0) -> Mdp:
    """Switch a heater through the day, as the weather drifts (Abate et al., 2008)."""
    warmths, weathers, hours = int(120 * scale), 11, 48
    shape = (hours, weathers, 2, warmths)
    hour, weather, on, warmth = (x.reshape(-1, 1, 1) for x in np.indices(shape))
    power, (drift, upper) = np.arange(3)[:, None], np.indices((3, 2)).reshape(2, -1)
    inside, outside = 10 + 15 * warmth / warmths, weather - 4 * np.cos(2 * np.pi * hour / hours)
    place = (inside + 0.04 * (outside - inside) + 0.6 * power - 10) * warmths / 15
    place = np.clip(place, 0, warmths - 1)
    after = (
        (hour + 1) % hours,
        np.clip(weather + drift - 1, 0, weathers - 1),
        np.minimum(power, 1),
        np.minimum(place.astype(int) + upper, warmths - 1),
    )
    drifts = np.random.default_rng(seed).dirichlet([10, 80, 10])
    chance = drifts[drift] * np.where(upper, place % 1, 1 - place % 1)
    cost = 0.05 * (inside - 20) ** 2 * (hour > 12) + 0.1 * power + 0.2 * (power > 0) * (1 - on)
    return from_outcomes(np.ravel_multi_index(after, shape), chance, -cost[..., 0], 0.998)


def pursuit(scale: float = 1, seed: int = 0) -> Mdp:
    """Catch a prey that wanders on a grid (Eaton and Zadeh, 1962)."""
    side = int(18 * scale**0.25)
    cells, moves = side * side, np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    near = np.clip(np.indices((side, side)).reshape(2, -1).T[:, None] + moves, 0, side - 1)
    near = near @ np.array([side, 1])
    hunter, prey = np.divmod(np.arange(cells * cells), cells)
    successors = near[hunter][..., None] * cells + near[prey][:, None]
    successors[hunter == prey] = 0
    rewards = np.repeat(-1.0 * (hunter != prey)[:, None], len(moves), axis=1)
    return from_outcomes(successors, np.random.default_rng(seed).dirichlet([20] * 5), rewards, 0.99)


def reentrant(scale: float = 1, seed: int = 0) -> Mdp:
    """One machine does a job's first and last steps, and another its second (Kumar, 1993)."""
    side = int(48 * scale ** (1 / 3))
    jobs = np.indices([side] * 3).reshape(3, -1).T
    steps = np.array([(1, 0, 0), (-1, 1, 0), (0, -1, 1), (0, 0, -1), (0, 0, 0)])
    after = jobs[:, None] + steps
    fits = ((after >= 0) & (after < side)).all(axis=2, keepdims=True)
    successors = np.where(fits, after, jobs[:, None]) @ side ** np.arange(2, -1, -1)
    arrive = 0.13 + 0.01 * np.random.default_rng(seed).random()
    rates = np.array([[arrive, 0.35, 0.16, 0], [arrive, 0, 0.16, 0.35]])
    chance = np.column_stack([rates, 1 - rates.sum(axis=1)])
    rewards = np.repeat(-jobs.sum(axis=1, keepdims=True) / side, 2, axis=1)
    return from_outcomes(np.repeat(successors[:, None], 2, axis=1), chance, rewards, 0.998)


def inspection(scale: float = 1, seed: int = 0) -> Mdp:
    """Run, test or renew a machine whose fault is hidden, on a grid of beliefs (Ross, 1971)."""
    size, fails = int(200_000 * scale), 0.002 + 0.001 * np.random.default_rng(seed).random()
    belief = np.linspace(0, 1, size)[:, None, None]
    if_good = np.array([[0.52, 0.48], [0.9, 0.1], [0.5, 0.5]])
    signal = (1 - belief) * if_good + belief * if_good[:, ::-1]
    after = belief * if_good[:, ::-1] / signal * np.array([[1], [1], [0]])
    successors = np.rint((after + (1 - after) * fails) * (size - 1)).astype(int)
    return from_outcomes(successors, signal, -belief[..., 0] - np.array([0, 0.5, 20]), 0.995)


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


MORE = {
    f.__name__: f
    for f in (
        engine,
        roads,
        dense,
        job_search,
        reservoir,
        epidemic,
        machines,
        racetrack,
        investment,
        car_rental,
        lost_sales,
        knapsack,
        sysadmin,
        battery,
        freshness,
        harvest,
        option,
        dual_sourcing,
        polling,
        taxi,
        labour,
        transplant,
        bandit,
        routing,
        cash,
        transmitter,
        sailing,
        mining,
        collision,
        trunks,
        gambler,
        spares,
        dealer,
        growth,
        echelons,
        heating,
        pursuit,
        reentrant,
        inspection,
        menu_costs,
        bookings,
        assembly,
        pig,
        borrowing,
        patches,
        flights,
        windy,
        storage,
        dairy,
        servers,
        paging,
        retirement,
        signals,
        streaming,
        mailings,
        remanufacturing,
        cart,
        hedging,
        housing,
        ambulances,
        glider,
        pests,
        detection,
        layoffs,
        batches,
        lake,
        caching,
        dividends,
        wildfire,
    )
}
