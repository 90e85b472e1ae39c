"""Times mdpsolver on the benchmark families, beside us.

    build/peers/bin/pip install mdpsolver
    ./dev bench other_peers FAMILY ...

Its time is that of its solve alone, once it holds the model. Its error is its distance from our
answer.
"""

import itertools
import multiprocessing
import sys
import time

import numpy as np
from compare import EVERY_FAMILY

import markval

MOST_SECONDS = 30


def by_mdpsolver(family):
    import mdpsolver

    mdp = EVERY_FAMILY[family]()
    csr = mdp.transitions
    first_pair = np.flatnonzero(np.diff(mdp.states, prepend=-1, append=-1)).tolist()

    def by_state(pairs):
        return [pairs[a:b] for a, b in itertools.pairwise(first_pair)]

    def by_pair(entries):
        flat, first = entries.tolist(), csr.indptr.tolist()
        return [flat[a:b] for a, b in itertools.pairwise(first)]

    model = mdpsolver.model()
    model.mdp(
        discount=mdp.gamma,
        rewards=by_state(mdp.rewards.tolist()),
        tranMatProbs=by_state(by_pair(csr.data)),
        tranMatColumns=by_state(by_pair(csr.indices)),
    )
    start = time.perf_counter()
    model.solve(tolerance=1e-6)
    return time.perf_counter() - start, np.array(model.getValueVector())


def race(family, ours):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            seconds, values = pool.apply_async(by_mdpsolver, [family]).get(MOST_SECONDS)
        except multiprocessing.TimeoutError:
            return f"over {MOST_SECONDS} s"
    return f"{seconds:.3f} s, error {np.abs(values - ours.values).max():.0e}"


def main():
    with markval.connect() as client:
        for family in sys.argv[1:]:
            mdp = EVERY_FAMILY[family]()
            pairs = {"states": mdp.states, "actions": mdp.actions}
            model = client.create_model(mdp.transitions, mdp.rewards, **pairs)
            ours = min((model.solve(gamma=mdp.gamma) for _ in range(2)), key=lambda a: a.seconds)
            print(f"{family:14}ours {ours.seconds:.3f} s; its {race(family, ours)}", flush=True)


if __name__ == "__main__":
    main()
