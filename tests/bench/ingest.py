"""Times tabular ingest beside a bare gRPC sink, from C++ and from Python, over loopback TCP.

    ./dev bench ingest [--states 10000]

The transitions come from a random model with 4 actions and 4 successors a pair. The sink's rate is
that of its best message size. Each figure is the best of five, taken in turns.
"""

import argparse
import subprocess
import sys
import tempfile
import time

import grpc
import numpy as np
from servers import BARE, MARKVAL, running

import markval
from markval import _wire_pb2 as wire
from markval._connection import _OPTIONS

ROWS, REPEATS, ACTIONS = 1 << 21, 16, 4


def transitions(states, size=ROWS):
    rng = np.random.default_rng(0)
    successors = rng.integers(states, size=(states, ACTIONS, 4), dtype=np.int32)
    state = rng.integers(states, size=size, dtype=np.int32)
    action = rng.integers(ACTIONS, size=size, dtype=np.int32)
    return {
        "state": state,
        "action": action,
        "reward": rng.random(size),
        "next_state": successors[state, action, rng.integers(4, size=size)],
        "terminated": rng.random(size) < 0.01,
    }


def python_bare(address, columns, rows, repeats=REPEATS):
    size = len(columns["reward"])
    requests = (
        wire.StreamRequest(
            transitions={name: column[at : at + rows].tobytes() for name, column in columns.items()}
        ).SerializeToString()
        for _ in range(repeats)
        for at in range(0, size, rows)
    )
    with grpc.insecure_channel(address, [*_OPTIONS, ("grpc.enable_http_proxy", 0)]) as channel:
        start = time.perf_counter()
        list(channel.stream_stream("/markval.v1.SessionService/Stream")(requests))
        return repeats * size / (time.perf_counter() - start)


def python_session(session, columns):
    start = time.perf_counter()
    for _ in range(REPEATS):
        session.send(**columns)
    session.flush()
    return REPEATS * ROWS / (time.perf_counter() - start)


def cpp(address, folder, *target):
    return float(subprocess.check_output(["bench_feed", address, folder, str(REPEATS), *target]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, default=10_000)
    states = parser.parse_args().states
    columns, rates = transitions(states), {}

    def record(key, rate):
        rates[key] = max(rates.get(key, 0), rate / 1e6)

    with (
        running(*BARE) as (sink, _),
        running(*MARKVAL) as (address, _),
        markval.connect(address) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name, column in columns.items():
            column.tofile(f"{folder}/{name}")
        for _ in range(5):
            for rows in (4096, 32768, 65536):
                record(("C++", "bare"), cpp(sink, folder, "bare", str(rows)))
                record(("Python", "bare"), python_bare(sink, columns, rows))
            for method in ("td", "model"):
                session = client.create_session(
                    states=states, actions=ACTIONS, method=method, gamma=0.99
                )
                record(("C++", method), cpp(address, folder, "session", session.name))
                record(("Python", method), python_session(session, columns))
                assert session.info().transitions == 2 * REPEATS * ROWS
                session.delete()
    shares = {key: rate / rates[key[0], "bare"] for key, rate in rates.items()}
    for (language, method), rate in sorted(rates.items()):
        print(f"{language:8}{method:7}{rate:6.1f} million/s {shares[language, method]:5.0%}")
    return int(min(shares.values()) < 0.5)


if __name__ == "__main__":
    sys.exit(main())
