"""Estimates from logs with mixed columns, in worlds that nothing was tuned on.

    ./dev bench logs [--logs 40] [--scale 1]

For a given policy, its gain over the logged one, and a learned policy, it prints the share of 95%
intervals that held the truth, which comes from 100,000 simulated episodes.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import markval


class Loans:
    """Each month a debtor in arrears is left alone, called or offered a plan. Sums are cents."""

    gamma, episodes, watched = 0.97, 6000, 30
    actions = np.array(["wait", "call", "plan"])

    def start(self, n, rng):
        income = rng.lognormal(12.5, 0.5, n)
        return {
            "owed": rng.lognormal(13, 0.6, n),
            "late": np.ones(n, int),
            "income": np.where(rng.random(n) < 0.25, np.nan, income),
            "product": rng.choice(["card", "car", "personal"], n),
            "on_plan": np.zeros(n, bool),
            "branch": rng.choice(list("abcdefghijkl"), n),
        }

    def step(self, s, action, rng):
        n, call = len(s), action == "call"
        plan = s.on_plan | (action == "plan")
        strain = np.log(s.owed / s.income.fillna(2e5))
        keen = 0.9 - 0.6 * strain - 0.35 * s.late + 0.9 * call * (s.late > 1) + 1.1 * plan
        pays = rng.random(n) < expit(keen + 0.5 * (s["product"] == "car"))
        paid = pays * np.minimum(s.owed, np.where(plan, 3e4, 6e4))
        after = s.assign(owed=s.owed - paid, late=np.where(pays, 0, s.late + 1), on_plan=plan)
        return (
            after,
            paid - 2500 * call - 4000 * (action == "plan"),
            (after.owed == 0) | (after.late > 4),
        )

    def logged(self, s, rng):
        return np.where(rng.random(len(s)) < 0.45, rng.choice(self.actions, len(s)), "wait")

    def proposed(self, s):
        return np.select([(s.late >= 3) & ~s.on_plan, s.late >= 2], ["plan", "call"], "wait")


class Ponds:
    """Each week a pond of fish is fed little or much, or is harvested. Units are tonnes."""

    gamma, episodes, watched = 0.9, 2000, 40
    actions = np.array(["little", "much", "harvest"])

    def start(self, n, rng):
        return {
            "mass": rng.uniform(0.001, 0.01, n),
            "oxygen": rng.uniform(5, 9, n),
            "warmth": rng.normal(291, 3, n),
            "species": rng.choice(["carp", "trout"], n),
            "aerated": rng.random(n) < 0.5,
        }

    def step(self, s, action, rng):
        n, much, harvest = len(s), action == "much", action == "harvest"
        ideal = np.where(s.species == "carp", 294, 288)
        growth = (
            (0.12 + 0.2 * much) * np.exp(-(((s.warmth - ideal) / 7) ** 2)) * (1 - s.mass / 0.03)
        )
        dies = rng.random(n) < 0.3 * expit(2 * (4 - s.oxygen))
        mass = np.where(harvest, 0.003, s.mass * (1 + growth) * np.where(dies, 0.5, 1))
        oxygen = 0.6 * s.oxygen + 3 + s.aerated - 90 * s.mass - 0.7 * much + rng.normal(0, 0.5, n)
        warmth = 291 + 0.9 * (s.warmth - 291) + rng.normal(0, 1.3, n)
        pay = harvest * (s.mass * rng.lognormal(0, 0.2, n) - 0.0035) - 0.0003 * much
        return s.assign(mass=mass, oxygen=oxygen, warmth=warmth), pay, np.zeros(n, bool)

    def logged(self, s, rng):
        fed = np.where(rng.random(len(s)) < 0.5, "much", "little")
        return np.where(rng.random(len(s)) < 0.05 + 12 * s.mass, "harvest", fed)

    def proposed(self, s):
        return np.select([s.mass > 0.011, s.oxygen > 5.5], ["harvest", "much"], "little")


def steps(world, policy, episodes, most, rng):
    states = pd.DataFrame(world.start(episodes, rng))
    for step in range(most):
        action = np.asarray(policy(states))
        after, reward, ended = world.step(states, action, rng)
        yield states.assign(
            episode=states.index, step=step, action=action, reward=reward, terminated=ended
        )
        if (states := after[~ended]).empty:
            return


def worth(world, policy, episodes):
    most = int(np.log(1e-4) / np.log(world.gamma))
    rows = steps(world, policy, episodes, most, np.random.default_rng(1))
    return sum(world.gamma**t * part.reward.sum() for t, part in enumerate(rows)) / episodes


def judge(client, world, logs, scale):
    rng = np.random.default_rng(0)

    def logged(states):
        return world.logged(states, rng)

    truth, before = worth(world, world.proposed, 100_000), worth(world, logged, 100_000)
    found = []
    for _ in range(logs):
        log = pd.concat(steps(world, logged, scale * world.episodes, world.watched, rng))
        log = log.sort_values(["episode", "step"], ignore_index=True)
        start = time.perf_counter()
        given, learner = (
            client.create_session(gamma=world.gamma, policy=it) for it in (world.proposed, None)
        )
        given.import_log(log, columns={"state": list(world.start(1, rng))})
        own, seconds = given.estimate(), time.perf_counter() - start
        learner.import_log(log, columns={"state": list(world.start(1, rng))})
        earned = worth(world, learner.save_policy().act, 5000 * scale)
        pairs = (
            (own, truth),
            (given.estimate(against="logged"), truth - before),
            (learner.estimate(), earned),
        )
        held = [it.lower is not None and it.lower <= true <= it.upper for it, true in pairs]
        found.append(
            [*held, (own.upper - own.lower) / 2 / truth, own.value / truth - 1, earned, seconds]
        )
    value, gain, learned, width, bias, earned, seconds = np.mean(found, axis=0)
    print(
        f"{type(world).__name__}: {len(log)} rows in {seconds:.2f} s; held {value:.0%}, "
        f"{gain:.0%} and {learned:.0%}; half-width {width:.1%}, bias {bias:+.1%}; "
        f"logged {before:.4g}, proposed {truth:.4g}, learned {earned:.4g}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--logs", type=int, default=40)
    parser.add_argument("--scale", type=int, default=1)
    args = parser.parse_args()
    with markval.connect() as client:
        for world in Loans(), Ponds():
            judge(client, world, args.logs, args.scale)


if __name__ == "__main__":
    main()
