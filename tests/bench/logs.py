"""Estimates from logs with mixed columns, in worlds whose values can be simulated.

    ./dev bench logs [--logs 40] [--scale 1] [WORLD ...]

For a given policy, its gain over the logged one, and a learned policy, it prints the share of 95%
intervals that held the truth, which comes from 400,000 simulated episodes.
"""

import argparse
import time

import numpy as np
import pandas as pd
from log_worlds import WORLDS

import markval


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


def worth(world, policy, episodes, seed=1):
    most = int(np.log(1e-4) / np.log(world.gamma))
    rows = steps(world, policy, episodes, most, np.random.default_rng(seed))
    return sum(world.gamma**t * part.reward.sum() for t, part in enumerate(rows)) / episodes


def judge(client, world, logs, scale):
    rng = np.random.default_rng(0)

    def logged(states):
        return world.logged(states, rng)

    truth, before = worth(world, world.proposed, 400_000), worth(world, logged, 400_000)
    found = []
    for seed in range(logs):
        log = pd.concat(steps(world, logged, scale * world.episodes, world.watched, rng))
        log = log.sort_values(["episode", "step"], ignore_index=True)
        start = time.perf_counter()
        given, learner = (
            client.create_session(gamma=world.gamma, policy=it) for it in (world.proposed, None)
        )
        given.import_log(log, columns={"state": list(world.start(1, rng))})
        own, seconds = given.estimate(), time.perf_counter() - start
        learner.import_log(log, columns={"state": list(world.start(1, rng))})
        earned = worth(world, learner.save_policy().act, 5000 * scale, seed)
        pairs = (
            (own, truth),
            (given.estimate(against="logged"), truth - before),
            (learner.estimate(), earned),
        )
        held = [it.lower is not None and it.lower <= true <= it.upper for it, true in pairs]
        width = np.nan if own.lower is None else (own.upper - own.lower) / 2 / abs(truth)
        found.append([*held, width, own.value / truth - 1, earned, seconds])
    value, gain, learned, width, bias, earned, seconds = np.nanmean(found, axis=0)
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
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    args = parser.parse_args()
    with markval.connect() as client:
        for name in args.worlds:
            judge(client, WORLDS[name], args.logs, args.scale)


if __name__ == "__main__":
    main()
