"""Times the command line on large tables, beside pandas followed by the peer.

    ./dev bench files [--scale 1]

Each side is one process from start to end. The peer's time leaves out its imports and compiling,
and it reads with pyarrow, which is the quickest of pandas's engines here.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import families
import ingest
import numba
import numpy as np
import pandas as pd
import peers
from scipy import sparse

ACTIONS = 10


def solve(path, engine):
    table = pd.read_csv(path, engine=engine)
    pair = (table.state * ACTIONS + table.action).to_numpy()
    pairs = np.arange(pair.max() + 1)
    transitions = sparse.csr_matrix((table.probability, (pair, table.next_state)))
    rewards = np.bincount(pair, table.probability * table.reward)
    mdp = families.Mdp(pairs // ACTIONS, pairs % ACTIONS, transitions, rewards, 0.99)
    return peers.quantecon(mdp, "mpi", 3)


@numba.njit
def td(state, reward, next_state, terminated):
    values = np.zeros(max(state.max(), next_state.max()) + 1)
    for i, s in enumerate(state):
        future = 0.0 if terminated[i] else 0.99 * values[next_state[i]]
        values[s] += 0.01 * (reward[i] + future - values[s])
    return values


def learn(path, engine):
    log = pd.read_csv(path, engine=engine)
    return td(*(log[name].to_numpy() for name in ("state", "reward", "next_state", "terminated")))


def write(folder, scale):
    for task in ("solve", "learn"):
        for name, size in ((task, scale), (f"{task}-small", 1e-3)):
            if task == "solve":
                families.garnet(0.46 * size).write_csv(f"{folder}/{name}.csv")
            else:
                log = pd.DataFrame(ingest.transitions(10_000, int(20e6 * size)))
                log.round(6).to_csv(f"{folder}/{name}.csv", index=False)


def measure(*command):
    """What a command prints, its seconds, and its peak memory in MB."""
    timed = ["/usr/bin/time", "--format=%e %M", *command]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    seconds, kilobytes = done.stderr.split()[-2:]
    return done.stdout, float(seconds), int(kilobytes) / 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        task, folder = arguments.peer
        peer = {"solve": solve, "learn": learn}[task]
        peer(f"{folder}/{task}-small.csv", "pyarrow")
        start = time.perf_counter()
        peer(f"{folder}/{task}.csv", "pyarrow")
        print(time.perf_counter() - start)
        return
    with tempfile.TemporaryDirectory() as folder:
        write(folder, arguments.scale)
        for task, options in (("solve", []), ("learn", ["--method=td"])):
            file = Path(folder, f"{task}.csv")
            _, ours, our_memory = measure("markval", task, file, "--gamma=0.99", *options)
            said, _, memory = measure(sys.executable, __file__, "--peer", task, folder)
            print(
                f"{task}, {file.stat().st_size / 1e6:.0f} MB: {ours:.1f} s in {our_memory:.0f} MB; "
                f"the peer {float(said):.1f} s in {memory:.0f} MB: {float(said) / ours:.1f}x"
            )


if __name__ == "__main__":
    main()
