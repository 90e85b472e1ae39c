"""Times mdpsolver on the benchmark families, and Storm on their shortest-path forms, beside us.

    build/peers/bin/pip install mdpsolver "stormpy<2"
    ./dev bench other_peers [FAMILY ...]

A peer's time is that of its solve alone, once it holds the model. Its error is its distance from
our answer. Each runs in a process of its own, for at most 20 seconds.
"""

import itertools
import multiprocessing
import sys
import time

import numpy as np
from families import FAMILIES

import markval


def mdpsolver(mdp):
    import mdpsolver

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


def storm(mdp, sound):
    import stormpy

    builder = stormpy.SparseMatrixBuilder(force_dimensions=False, has_custom_row_grouping=True)
    coo = mdp.transitions.tocoo()
    groups = np.flatnonzero(np.diff(mdp.states, prepend=-1)).tolist()
    builder.add_next_values(coo.row.tolist(), coo.col.tolist(), coo.data.tolist(), groups)
    labels = stormpy.StateLabeling(len(groups))
    for label, states in (
        ("init", [0]),
        ("goal", np.unique(mdp.states[mdp.rewards == 0]).tolist()),
    ):
        labels.add_label(label)
        labels.set_states(label, stormpy.BitVector(len(groups), states))
    costs = stormpy.SparseRewardModel(optional_state_action_reward_vector=(-mdp.rewards).tolist())
    model = stormpy.SparseMdp(stormpy.SparseModelComponents(builder.build(), labels, {"": costs}))
    environment = stormpy.Environment()
    environment.solver_environment.set_force_sound(sound)
    question = stormpy.parse_properties('Rmin=? [F "goal"]')[0]
    start = time.perf_counter()
    result = stormpy.model_checking(model, question, environment=environment)
    return time.perf_counter() - start, -np.array(result.get_values())


def run(peer, family, *options):
    return peer(FAMILIES[family](), *options)


def race(name, family, ours, *call):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            seconds, values = pool.apply_async(run, (call[0], family, *call[1:])).get(20)
        except multiprocessing.TimeoutError:
            return print(f"{family:14}{name:14}over 20 s", flush=True)
    finite = np.isfinite(ours.values)
    error = np.abs(values[finite] - ours.values[finite]).max()
    print(
        f"{family:14}{name:14}{seconds:7.3f} s, error {error:.0e}; ours {ours.seconds:.3f} s",
        flush=True,
    )


def main():
    with markval.connect() as client:
        for family in sys.argv[1:] or FAMILIES:
            mdp = FAMILIES[family]()
            pairs = {"states": mdp.states, "actions": mdp.actions}
            model = client.create_model(mdp.transitions, mdp.rewards, **pairs)

            def best(gamma, model=model):
                return min((model.solve(gamma=gamma) for _ in range(2)), key=lambda a: a.seconds)

            race("mdpsolver", family, best(mdp.gamma), mdpsolver)
            if family in ("maze", "mountain_car"):
                total = best(1)
                race("Storm", family, total, storm, False)
                race("Storm, sound", family, total, storm, True)
            model.delete()


if __name__ == "__main__":
    main()
