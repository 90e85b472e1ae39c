"""POMDPs that were timed before they had any influence on the solver.

Each gives its transitions [A, S, S], observations [A, S, Z], rewards [A, S] and start belief.
"""

import numpy as np
from scipy.stats import binom, poisson


def upkeep(levels=12):
    """A machine wears unseen. Run it and count faulty parts, inspect it, or replace it."""
    wear = np.arange(levels)
    run = np.zeros((levels, levels))
    for step, chance in enumerate([0.8, 0.15, 0.05]):
        np.add.at(run, (wear, np.minimum(wear + step, levels - 1)), chance)
    faults = binom.pmf(np.arange(4), 3, (0.03 + 0.6 * wear / levels)[:, None])
    seen = [faults, np.eye(4)[wear * 4 // levels], np.eye(4)[0 * wear]]
    rewards = [10 - 1.5 * wear, np.full(levels, -1), np.full(levels, -25)]
    return [run, np.eye(levels), np.eye(levels)[0 * wear]], seen, rewards, np.eye(levels)[0]


def shelf(room=24):
    """Some stock goes missing unseen, and the shop sees only whether its shelf is low or bare."""
    stock, moves, rewards = np.arange(room + 1), [], []
    taken = poisson.pmf(stock, 3) / poisson.cdf(room, 3)
    for order in 0, 4, 8, 16:
        full = np.minimum(stock + order, room)[:, None]
        left = np.maximum(full - stock, 0)
        moves.append(np.einsum("sdn,d->sn", np.eye(room + 1)[left], taken))
        rewards.append(3.6 * (full - left) @ taken - 1.5 * order - 2 * (order > 0) - 0.15 * stock)
    seen = 0.85 * np.eye(3)[np.digitize(stock, [1, 5])] + 0.05
    return moves, [seen] * 4, rewards, np.full(room + 1, 1 / (room + 1))


def search(side=7):
    """A drone looks for an animal that wanders on a torus, and hears which way it lies."""
    cells = side * side
    offset = np.column_stack(np.divmod(np.arange(cells), side))
    steps = np.array([[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0]])
    moves = np.zeros((5, cells, cells))
    for own, flight in zip(moves, steps, strict=True):
        for walk, chance in zip(steps, [0.4, 0.25, 0.15, 0.1, 0.1], strict=True):
            own[np.arange(cells), (offset + walk - flight) % side @ [side, 1]] += chance
    moves[0, 0] = 1 / cells  # It is tagged, and another is sought.
    seen = 0.6 * np.eye(5)[(offset <= side // 2) @ [2, 1]] + [0.1, 0.1, 0.1, 0.1, 0]
    seen[0] = np.eye(5)[4]
    rewards = np.full((5, cells), -1.0)
    rewards[0] = 20 * np.eye(cells)[0] - 0.5
    return moves, [seen] * 5, rewards, np.full(cells, 1 / cells)


def write(make, folder):
    """Writes one in Cassandra's format, and returns the path."""
    moves, seen, rewards, start = map(np.array, make())

    def rows(matrix):
        return "".join(" ".join(f"{x:.12f}" for x in row) + "\n" for row in matrix)

    text = f"discount: 0.95\nvalues: reward\nstates: {len(start)}\nactions: {len(moves)}\n"
    text += f"observations: {seen.shape[2]}\nstart: {rows([start])}"
    for a, own in enumerate(rewards):
        text += f"T: {a}\n{rows(moves[a])}O: {a}\n{rows(seen[a])}"
        text += "".join(f"R: {a} : {s} : * : * {reward:.6f}\n" for s, reward in enumerate(own))
    path = folder / f"{make.__name__}.pomdp"
    path.write_text(text)
    return path


MODELS = upkeep, shelf, search
