"""Times the learners beside their references, in process and through the Python client.

    ./dev bench learn [--scale 1] [CASE ...]

Each figure is in million transitions a second, and is the best of three, taken in turns.
"""

import argparse
import subprocess
import tempfile
import time

import ingest
import learn_peers
import numpy as np
from servers import BARE, MARKVAL, running

import markval

# The method, features, lambda, transitions and references of each case.
CASES = {
    "td": ("td", "tiles:8x8", 0, 1 << 22, [learn_peers.numba_td]),
    "td-traces": ("td", "tiles:8x8", 0.9, 1 << 22, [learn_peers.numba_traces]),
    "td-large": ("td", "tiles:8x256", 0.9, 1 << 22, []),
    "counts": ("model", "tabular", 0, 1 << 23, ["std", "absl"]),
    "lstd-sparse": ("lstd", "tiles:8x8", 0, 1 << 20, [learn_peers.scipy_lstd]),
    "lstd-dense": ("lstd", "fourier:15", 0, 1 << 18, [learn_peers.numpy_lstd]),
    "q": ("q", "grid:61", 0, 1 << 22, [learn_peers.numba_q]),
}


def wandering(size):
    """A point that drifts and jitters in the unit square, in episodes of 200 steps."""
    rng = np.random.default_rng(0)
    action = rng.integers(3, size=(size // 200 + 1, 201, 1), dtype=np.int32)
    moves = 0.02 * (action - 1) + rng.normal(0.004, 0.02, (*action.shape[:2], 2))
    path = abs((2 * rng.random((len(moves), 1, 2)) + moves.cumsum(axis=1)) % 2 - 1)
    state, after = path[:, :-1].reshape(-1, 2)[:size], path[:, 1:].reshape(-1, 2)[:size]
    return {
        "state": state,
        "action": action[:, 1:].ravel()[:size],
        "reward": np.sin(6 * after[:, 0]) * after[:, 1],
        "next_state": after,
        "terminated": np.arange(size) % 200 == 199,
    }


def rate(size, work):
    start = time.perf_counter()
    work()
    return size / (time.perf_counter() - start)


def measure(case, scale, client, sink, folder):
    method, features, lambda_, size, peers = CASES[case]
    size = int(size * scale)
    states = 10_000 if features == "tabular" else 0
    columns = ingest.transitions(states, size) if states else wandering(size)
    wired = {name + "_vector" * (column.ndim - 1): column for name, column in columns.items()}
    for name, column in wired.items():
        column.tofile(f"{folder}/{name}")

    def program(*arguments):
        return float(subprocess.check_output([str(word) for word in arguments]))

    def through_python():
        spaces = {"states": states or markval.Box([0, 0], [1, 1]), "actions": 4 if states else 3}
        session = client.create_session(
            method=method, features=features, lambda_=lambda_, gamma=0.99, **spaces
        )
        session.send(**columns)
        session.weights() if method == "lstd" else session.flush()
        session.delete()

    for _ in range(3):
        arguments = method, features, lambda_, 4 if states else 3, states
        yield "in process", program("bench_learn", folder, *arguments)
        yield "Python client", rate(size, through_python)
        yield "bare stream", ingest.python_bare(sink, wired, 1 << 15, repeats=1)
        for peer in peers:
            if isinstance(peer, str):
                yield f"{peer} hash map", program("bench_tally", folder, peer)
            else:
                yield peer.__name__, rate(size, lambda peer=peer: peer(*columns.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case", nargs="*")
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    with (
        running(*BARE) as (sink, _),
        running(*MARKVAL) as (address, _),
        markval.connect(address) as client,
    ):
        for case in args.case or CASES:
            best = {}
            with tempfile.TemporaryDirectory() as folder:
                for name, figure in measure(case, args.scale, client, sink, folder):
                    best[name] = max(best.get(name, 0), figure / 1e6)
            print(f"{case:12}", "; ".join(f"{k} {v:.3g}" for k, v in best.items()), flush=True)


if __name__ == "__main__":
    main()
