"""Times markval beside the best tuned peer, in one run, and rechecks every answer.

    ./dev bench compare solve [--seed 1] [--set unseen] [--shuffle] [FAMILY ...]

Both sides pass the same test: Bellman residual / (1 - gamma) within 1e-6.
A peer's time runs from arrays in memory to values. Ours is taken on a freshly
uploaded model, twice over: "call" is the client's wall time for the solve alone,
"whole" adds the upload. Each figure is the best of three.
"""

from __future__ import annotations

import argparse
import signal
import sys
import time
from statistics import geometric_mean

import numpy as np
import peers
from families import FAMILIES, Mdp
from more_families import MORE
from scipy import sparse
from unseen import UNSEEN

PEER_SECONDS = 30
REPEATS = 3
# task: (geometric mean of "call" ratios, worst "call" ratio, geometric mean of "whole" ratios)
GOALS = {"solve": (8.0, 2.0, 3.5), "evaluate": (5.0, 1.5, 2.0)}
OTHER_GOALS = {"solve": (4.0, 1.5, 1.0), "evaluate": (3.0, 1.0, 1.0)}
SETS = {"main": FAMILIES, "more": MORE, "unseen": UNSEEN}
EVERY_FAMILY = FAMILIES | MORE | UNSEEN


def shuffled(mdp: Mdp, seed: int = 0) -> Mdp:
    """The same model with its states numbered at random."""
    renamed = np.random.default_rng(seed).permutation(mdp.transitions.shape[1])
    order = np.argsort(renamed[mdp.states], kind="stable")
    rows = mdp.transitions[order]
    matrix = sparse.csr_matrix((rows.data, renamed[rows.indices], rows.indptr), shape=rows.shape)
    matrix.sort_indices()
    states = renamed[mdp.states][order]
    return Mdp(states, mdp.actions[order], matrix, mdp.rewards[order], mdp.gamma)


def error_bound(task: str, mdp: Mdp, values: np.ndarray) -> float:
    if task == "solve":
        return mdp.optimality_bound(values)
    chain, rewards = mdp.uniform_policy_chain()
    return float(np.abs(rewards + mdp.gamma * (chain @ values) - values).max() / (1 - mdp.gamma))


def give_up(*_: object) -> None:
    raise TimeoutError


def time_peer(peer: peers.Peer, task: str, mdp: Mdp, limit: float) -> float:
    """Seconds to a correct answer; infinite where it is late or wrong."""
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        start = time.perf_counter()
        values = peer(mdp)
        seconds = time.perf_counter() - start
    except TimeoutError:
        return np.inf
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds if error_bound(task, mdp, values) <= peers.TOLERANCE else np.inf


def best_peer(task: str, mdp: Mdp, sample: Mdp) -> tuple[str, float]:
    """Ranks the peers on a small instance, which also warms them, then races the best three."""
    field = peers.SOLVE if task == "solve" else peers.EVALUATE
    ranking = sorted(
        field, key=lambda name: min(time_peer(field[name], task, sample, 10) for _ in range(2))
    )
    times: dict[str, float] = {}
    for name in ranking[:3]:
        times[name] = time_peer(
            field[name], task, mdp, min([PEER_SECONDS, *(1.3 * t for t in times.values())])
        )
    name = min(times, key=times.__getitem__)
    again = [time_peer(field[name], task, mdp, PEER_SECONDS) for _ in range(REPEATS - 1)]
    return name, min(times[name], *again, PEER_SECONDS)


def time_markval(task: str, mdp: Mdp) -> tuple[float, float]:
    import markval

    calls, wholes = [], []
    with markval.connect() as client:
        for _ in range(REPEATS):
            start = time.perf_counter()
            model = client.create_model(
                mdp.transitions, mdp.rewards, states=mdp.states, actions=mdp.actions
            )
            uploaded = time.perf_counter()
            options = {"gamma": mdp.gamma, "tolerance": peers.TOLERANCE}
            answer = (
                model.solve(**options) if task == "solve" else model.evaluate("uniform", **options)
            )
            values, end = np.asarray(answer.values), time.perf_counter()
            model.delete()
            bound = error_bound(task, mdp, values)
            if not (bound <= 1.05 * peers.TOLERANCE and answer.error_bound <= peers.TOLERANCE):
                sys.exit(
                    f"wrong answer: claimed bound {answer.error_bound:.1e}, rechecked {bound:.1e}"
                )
            calls.append(end - uploaded)
            wholes.append(end - start)
    return min(calls), min(wholes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=GOALS)
    parser.add_argument("family", nargs="*", help=f"any of {', '.join(EVERY_FAMILY)}")
    parser.add_argument("--set", choices=SETS, default="main")
    parser.add_argument("--shuffle", action="store_true", help="number the states at random")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers-only", action="store_true")
    args = parser.parse_intermixed_args()
    call_ratios, whole_ratios = [], []

    def make(family: str, scale: float) -> Mdp:
        mdp = EVERY_FAMILY[family](scale, args.seed)
        return shuffled(mdp) if args.shuffle else mdp

    for family in args.family or SETS[args.set]:
        mdp = make(family, args.scale)
        ours = None if args.peers_only else time_markval(args.task, mdp)
        name, seconds = best_peer(args.task, mdp, make(family, args.scale / 10))
        line = f"{family:17}{name:28}{seconds:7.3f} s"
        if ours:
            call_ratios.append(seconds / ours[0])
            whole_ratios.append(seconds / ours[1])
            line += f"   call {ours[0]:.3f} s {call_ratios[-1]:5.1f}x"
            line += f"   whole {ours[1]:.3f} s {whole_ratios[-1]:5.1f}x"
        print(line, flush=True)
    if args.peers_only:
        return 0
    got, goal = (
        (geometric_mean(call_ratios), min(call_ratios), geometric_mean(whole_ratios)),
        (GOALS if args.set == "main" and not args.shuffle else OTHER_GOALS)[args.task],
    )
    print(
        ", ".join(
            f"{label} {g:.1f}x (goal {w:g}x)"
            for label, g, w in zip(("mean", "worst", "whole"), got, goal, strict=True)
        )
    )
    return int(any(g < w for g, w in zip(got, goal, strict=True)))


if __name__ == "__main__":
    sys.exit(main())
