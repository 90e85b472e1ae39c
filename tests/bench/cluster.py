"""Solves on two ranks, beside two threads and beside PETSc policy iteration on two ranks.

    ./dev bench cluster [--seed 0] [--scale 1] [FAMILY ...]

Times are of the call alone, and the best of three. Every answer's bound is rechecked. Then four
ranks solve the model while PETSc counts what they exchange.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from compare import EVERY_FAMILY, REPEATS
from families import Mdp
from peers import TOLERANCE

import markval

# The peers have an MPI of their own, which is first on the PATH.
LAUNCHER = "PATH=/usr/bin:/bin mpiexec --allow-run-as-root --oversubscribe"
COUNTED_RANKS = 4
FAMILIES = ["garnet", "inventory", "savings", "pendulum", "clusters", "tandem"]


def host(client: markval.Client, mdp: Mdp, cluster: bool) -> markval.Model:
    pairs = {"states": mdp.states, "actions": mdp.actions}
    return client.create_model(mdp.transitions, mdp.rewards, cluster=cluster, **pairs)


def seconds(mdp: Mdp, cluster: bool) -> float:
    times = []
    with markval.connect(cluster=f"{LAUNCHER} -n 2") as client:
        for _ in range(REPEATS):
            model = host(client, mdp, cluster)
            start = time.perf_counter()
            values = model.solve(gamma=mdp.gamma, tolerance=TOLERANCE).values
            times.append(time.perf_counter() - start)
            model.delete()
            if not mdp.optimality_bound(values) <= 1.05 * TOLERANCE:
                sys.exit("wrong answer")
    return min(times)


def counts(mdp: Mdp, solves: bool) -> np.ndarray:
    """The most bytes that a rank sends, the reductions, and the iterations."""
    with tempfile.TemporaryDirectory() as folder:
        log, iterations = Path(folder, "log"), 0
        launcher = f"PETSC_OPTIONS='-log_view :{log}' {LAUNCHER} -n {COUNTED_RANKS}"
        with markval.connect(cluster=launcher) as client:
            model = host(client, mdp, cluster=True)
            if solves:
                asked = {"gamma": mdp.gamma, "tolerance": TOLERANCE, "at": [0]}
                iterations = model.solve(**asked).iterations
        found = re.findall(r"^MPI (?:Msg Len.*?|Reductions): +(\S+)", log.read_text(), re.MULTILINE)
        return np.array([*map(float, found), iterations])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("family", nargs="*", default=FAMILIES)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_intermixed_args()
    for family in args.family:
        mdp = EVERY_FAMILY[family](args.scale, args.seed)
        ranks, threads = seconds(mdp, cluster=True), seconds(mdp, cluster=False)
        command = [
            Path(sys.executable).with_name("mpiexec"),
            "--allow-run-as-root",
            "--oversubscribe",
        ]
        command += ["--mca", "btl", "self,sm"]
        command += ["-n", "2", sys.executable, Path(__file__).with_name("madupite_peer.py")]
        command += [family, str(args.scale), str(args.seed)]
        alone = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        peer = json.loads(subprocess.check_output(command, env=alone))
        sent, reductions, iterations = counts(mdp, solves=True) - counts(mdp, solves=False)
        print(
            f"{family:14}{mdp.transitions.shape[1]:9,} states   two ranks {ranks:.3f} s   "
            f"two threads {threads:.3f} s ({ranks / threads:.2f})   "
            f"PETSc {peer['default']:.2f} s, at best {peer['best']:.2f} s with {peer['setting']} "
            f"({peer['best'] / ranks:.1f}x)   {iterations:.0f} iterations, each with "
            f"{sent / iterations:,.0f} bytes from a rank and "
            f"{reductions / iterations:.1f} reductions",
            flush=True,
        )


if __name__ == "__main__":
    main()
