"""Measures how often 95% intervals hold the truth, and how wide they are.

    ./dev bench calibration [--logs 200] [--seed 0] [PART OF A WORLD'S NAME ...]

Each log comes from a new draw of its world. The truth is from NumPy's linear solver.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import markval

SIZES = 5, 30, 200, 1000  # Samples of a pair, on average.


@dataclass
class World:
    """`P[s, a]` has the chances of the next states, and then that of the episode's end."""

    P: np.ndarray
    r: np.ndarray
    gamma: float
    noise: Callable  # Draws rewards with the given means.
    options: dict = field(default_factory=dict)
    shares: np.ndarray | None = None  # Of the pairs in a log, if not even.
    cut: int | None = None  # If set, a log is of episodes, each cut after so many steps.

    @property
    def start(self):
        states = len(self.r)
        return np.eye(states)[0] if self.cut else np.full(states, 1 / states)

    def behaviour(self):
        shares = np.ones(self.r.shape) if self.shares is None else self.shares
        return shares / shares.sum(axis=1, keepdims=True)

    def value(self, chances):
        moves = np.einsum("sa,say->sy", chances, self.P[..., :-1])
        pay = (chances * self.r).sum(axis=1)
        return self.start @ np.linalg.solve(np.eye(len(pay)) - self.gamma * moves, pay)

    def step(self, rng, s, a):
        y = draw(rng, self.P[s, a])
        ends = y == len(self.r)
        columns = {"state": s, "action": a, "reward": self.noise(rng, self.r[s, a])}
        return columns | {"next_state": np.where(ends, s, y), "terminated": ends}

    def log(self, rng, each):
        size = each * self.r.size
        if not self.cut:
            shares = None if self.shares is None else self.shares.ravel() / self.shares.sum()
            return self.step(
                rng, *np.divmod(rng.choice(self.r.size, size, p=shares), self.r.shape[1])
            )
        steps, lanes = [], 0
        while (missing := size - sum(len(step["state"]) for step in steps)) > 0:
            lane = lanes + np.arange(2 + missing // self.cut)
            s, lanes = np.zeros_like(lane), lanes + len(lane)
            for t in range(self.cut):
                step = self.step(rng, s, draw(rng, self.behaviour()[s]))
                steps.append(step | {"lane": lane, "truncated": 0 * s + (t + 1 == self.cut)})
                s, lane = step["next_state"][~step["terminated"]], lane[~step["terminated"]]
                if len(s) == 0:
                    break
        return {name: np.concatenate([step[name] for step in steps]) for name in steps[0]}


def draw(rng, chances):
    return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)


def normal(deviation):
    return lambda rng, means: rng.normal(means, deviation)


def mixing(rng, states, actions, ending=0.0):
    P = rng.dirichlet(np.full(states, 0.3), (states, actions))
    ends = np.broadcast_to(ending, (states, actions))[..., None]
    return np.concatenate([P * (1 - ends), ends], axis=2)


def uneven(rng):
    shares = rng.gamma(0.8, size=(25, 3)) + 0.02
    return World(mixing(rng, 25, 3), rng.normal(0, 0.5, (25, 3)), 0.95, normal(1), shares=shares)


def costs(rng):
    """A machine wears, and may be run, serviced or replaced."""
    states, P = 12, np.zeros((12, 3, 13))
    wear = rng.uniform(0.2, 0.5)
    for s in range(states):
        np.add.at(P[s, 0], [s, min(s + 1, 11), min(s + 3, 11)], [0.95 - wear, wear, 0.05])
        np.add.at(P[s, 1], [s, max(s - 2, 0)], [0.3, 0.7])
        P[s, 2, 0] = 1
    r = 10 + np.arange(states)[:, None] * [4.0, 2, 0] + [0, 12, 45]
    return World(P, r, 0.95, lambda rng, means: rng.gamma(4, means / 4), {"minimize": True})


def undiscounted(rng):
    P = mixing(rng, 15, 3, rng.uniform(0.02, 0.2, (15, 3)))
    return World(P, rng.uniform(0, 2, (15, 3)), 1, normal(0.5))


def heavy_tails(rng):
    def noise(rng, means):
        return means * rng.lognormal(-(1.5**2) / 2, 1.5, len(means))

    return World(mixing(rng, 15, 3), rng.uniform(0.5, 2, (15, 3)), 0.9, noise)


def rare_loss(rng):
    def noise(rng, means):
        return means + 1 - 500 * (rng.random(len(means)) < 0.002)

    ranges = {"reward_range": (-500, 2)}
    return World(mixing(rng, 10, 2), rng.uniform(0, 1, (10, 2)), 0.9, noise, ranges)


def rare_move(rng):
    """Any step may lead to the last state, which costs much and is hard to leave."""
    P, r = mixing(rng, 12, 2), rng.normal(1, 0.3, (12, 2))
    P[..., 11] = 0
    P /= P.sum(axis=2, keepdims=True)
    chance = rng.uniform(0.001, 0.01, (12, 2))
    chance[11], r[11] = 0.9, -20
    P *= 1 - chance[..., None]
    P[..., 11] = chance
    return World(P, r, 0.95, normal(0.5))


def sales(rng):
    def noise(rng, means):
        return 50.0 * (rng.random(len(means)) < means / 50)

    return World(mixing(rng, 10, 5), rng.uniform(1, 3, (10, 5)), 0.8, noise)


def cut_episodes(rng):
    P = mixing(rng, 20, 3, 0.03)
    return World(P, rng.normal(1, 0.5, (20, 3)), 0.9, normal(1), cut=12)


def whole_episodes(rng):
    P = mixing(rng, 12, 2, rng.uniform(0.05, 0.3, (12, 2)))
    return World(P, rng.normal(-1, 0.5, (12, 2)), 1, normal(1), cut=500)


WORLDS = (
    uneven,
    costs,
    undiscounted,
    heavy_tails,
    rare_loss,
    rare_move,
    sales,
    cut_episodes,
    whole_episodes,
)


def ask(client, world, log, rng):
    """The estimate and the truth, for each question."""
    states, actions = world.r.shape

    def session(**options):
        spaces = {"states": states, "actions": actions, "gamma": world.gamma}
        made = client.create_session(**spaces, **world.options, **options)
        made.send(**log)
        return made

    start = None if world.cut else world.start
    logged = world.value(world.behaviour())
    policy = np.eye(actions)[rng.integers(actions, size=states)]
    given, learner = session(policy=policy), session()
    learned = world.value(np.eye(actions)[learner.act(np.arange(states), explore=False)])
    yield "given", given.estimate(start), world.value(policy)
    yield "given less logged", given.estimate(start, against="logged"), world.value(policy) - logged
    yield "learned", learner.estimate(start), learned
    yield "learned less logged", learner.estimate(start, against="logged"), learned - logged
    if world.cut:
        for method in ("monte-carlo", "lstd", "td"):
            yield method, session(method=method).estimate(), logged
        grouped = session(method="lstd", features=np.arange(states) % 3)
        yield "lstd, 3 features", grouped.estimate(), logged


def time_an_estimate(client, rng, states=10_000, actions=4, each=50):
    s, a = np.divmod(np.arange(states * actions).repeat(each), actions)
    y = rng.integers(states, size=(states, actions, 5))[s, a, rng.integers(5, size=len(s))]
    log = {"state": s, "action": a, "next_state": y}
    log["reward"] = rng.normal(rng.normal(size=(states, actions))[s, a])
    seconds = []
    for caution in (0, None):
        session = client.create_session(states=states, actions=actions, gamma=0.95, caution=caution)
        session.send(**log)
        session.flush()
        began = time.perf_counter()
        session.estimate(0)
        seconds.append(time.perf_counter() - began)
    plain, honest = seconds
    print(f"{states} states: plain {plain:.3f} s, honest {honest:.3f} s, {honest / plain:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--logs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("names", nargs="*", default=[""])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", markval.EstimateWarning)
    rng = np.random.default_rng(arguments.seed)
    print("Share held (median width; median error), at", *SIZES, "samples a pair")
    with markval.connect() as client:
        for make in WORLDS:
            if not any(name in make.__name__ for name in arguments.names):
                continue
            rows = {}
            for each in np.repeat(SIZES, arguments.logs):
                world = make(rng)
                for question, said, truth in ask(client, world, world.log(rng, each), rng):
                    if said.lower is not None:
                        found = (
                            said.lower <= truth <= said.upper,
                            said.upper - said.lower,
                            said.value - truth,
                        )
                        rows.setdefault(question, {}).setdefault(each, []).append(found)
            for question, by_size in rows.items():
                cells = (np.transpose(found) for found in by_size.values())
                text = (
                    f"{h.mean():4.0%} ({np.median(w):7.3g}; {np.median(e):+8.2g})"
                    for h, w, e in cells
                )
                print(f"{make.__name__:15}{question:20}", *text, flush=True)
        time_an_estimate(client, rng)


if __name__ == "__main__":
    main()
