"""Measures what a solve costs besides its time: memory, overhead, cancelling, and a busy core.

./dev bench responsiveness [--scale 1] [FAMILY ...]
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import grpc
import numpy as np
from families import FAMILIES
from servers import BARE, MARKVAL, running

import markval


def upload(client, mdp):
    return client.create_model(mdp.transitions, mdp.rewards, states=mdp.states, actions=mdp.actions)


def seconds(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def small_solve():
    with running(*BARE) as (bare, _), running(*MARKVAL) as (address, _):
        with grpc.insecure_channel(bare, [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_unary("/markval.v1.SessionService/GetSession")
            trip = statistics.median(seconds(lambda: call(b""), 1000))
        with markval.connect(address) as client:
            rng = np.random.default_rng(0)
            model = client.create_model(rng.dirichlet(np.ones(25), (4, 25)), rng.random((25, 4)))
            solve = statistics.median(seconds(lambda: model.solve(gamma=0.99), 1000))
    print(f"25 states: a solve takes {solve * 1e3:.2f} ms, a bare round trip {trip * 1e3:.2f} ms")


def resident_peak(pid):
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def peak_memory(mdp):
    """The server's peak during a solve and an evaluation, as a share of what is allowed."""
    csr = mdp.transitions
    allowed = 2.5 * (csr.data.nbytes + csr.indices.nbytes + csr.indptr.nbytes) + 200 * csr.shape[1]
    with running(*MARKVAL) as (address, pid), markval.connect(address) as client:
        idle = resident_peak(pid)
        model = upload(client, mdp)
        model.solve(gamma=mdp.gamma)
        model.evaluate("uniform", gamma=mdp.gamma)
        peak = resident_peak(pid)
    shares = f"{peak / allowed:4.0%} of the allowance, {(peak - idle) / allowed:4.0%} above idle"
    return f"peak {peak / 1e6:5.0f} MB, {shares}"


def cancellation(mdp):
    """With one worker, the next solve starts only once the cancelled one has stopped."""
    with running(*MARKVAL, "--workers", "1") as (address, _), markval.connect(address) as client:
        model = upload(client, mdp)
        following = upload(client, FAMILIES["garnet"](0.002))
        whole = min(seconds(lambda: model.solve(gamma=mdp.gamma), 2))
        delays = []
        for share in np.linspace(0.05, 0.8, 12):
            request = markval._wire_pb2.SolveRequest(
                question={"model": model.name, "gamma": mdp.gamma}
            ).SerializeToString()
            solve = client._connection._channel.stream_stream("/markval.v1.SolverService/Solve")
            call = solve(iter([request]))
            time.sleep(share * whole)
            call.cancel()
            delays += seconds(lambda: following.solve(horizon=1), 1)
    return whole, f"cancelled within {max(delays) * 1e3:3.0f} ms"


def beside_a_busy_core(mdp, one_thread):
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        os.sched_setaffinity(busy.pid, [min(os.sched_getaffinity(0))])
        with running(*MARKVAL) as (address, _), markval.connect(address) as client:
            model = upload(client, mdp)
            taken = statistics.median(seconds(lambda: model.solve(gamma=mdp.gamma), 5))
    finally:
        busy.kill()
    return f"beside a busy core {taken / one_thread:.1f} times one thread"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("family", nargs="*")
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    small_solve()
    for family in args.family or FAMILIES:
        mdp = FAMILIES[family](args.scale)
        one_thread, cancelled = cancellation(mdp)
        figures = peak_memory(mdp), cancelled, beside_a_busy_core(mdp, one_thread)
        print(f"{family:13}", "; ".join(figures), flush=True)


if __name__ == "__main__":
    main()
