"""One session of each kind, with seeded batches for it, and all that can be read of it."""

import warnings

import numpy as np
from conftest import ROOT

import markval

BOX = {"states": markval.Box([0, 0], [1, 1]), "actions": 2}
FINITE = {"states": 5, "actions": 2}
KINDS = {
    "model": FINITE | {"policy": np.full((5, 2), 0.5), "reward_range": (-9, 9)},
    "model.grid": BOX | {"features": "grid:3"},
    "monte-carlo": BOX | {"features": "tiles:2x2"},
    "monte-carlo.knn": BOX | {"features": "knn:3"},
    "monte-carlo.step": FINITE | {"step_size": 0.1, "step_decay": 0.01},
    "td": BOX | {"features": "tiles:4x2", "lambda_": 0.8},
    "td.mlp": BOX | {"features": "mlp:3", "lambda_": 0.5},
    "lstd": BOX | {"features": "fourier:1", "lambda_": 0.5},
    "lstd.matrix": FINITE | {"features": [0, 0, 1, 1, 2]},
    "q": BOX | {"features": "grid:3", "lambda_": 0.5},
    "q.semi": BOX | {"features": "rbf:2", "semi_gradient": True, "initial_weights": np.ones(8)},
    "q.beliefs": {"features": "grid:5"},
    "sarsa": BOX | {"features": "tiles:2x2", "lambda_": 0.8, "exploration_decay": 0.01},
    "melo-ribeiro": BOX | {"features": "simplex:3"},
    "interpolated-q": BOX | {"features": "nearest", "feature_table": [[0, 0], [1, 1]]},
    "soft-aggregation": BOX | {"features": "soft:2"},
    "model.beliefs": {},
}


def create(client, kind):
    options = KINDS[kind]
    if "states" not in options:
        options = options | {"model": client.load_model(ROOT / "client/examples/tiger.pomdp")}
    return client.create_session(kind, method=kind.split(".")[0], gamma=0.9, **options)


def batch(kind, number):
    """Twelve steps in three lanes, whose episodes run on from one batch into the next."""
    step = np.arange(12 * number, 12 * number + 12)
    columns = {"action": step // 5 % 2, "reward": np.sin(step), "lane": step % 3}
    columns |= {"terminated": step % 17 == 0, "truncated": step % 29 == 0}
    if "states" not in KINDS[kind]:
        return columns | {"observation": step // 7 % 2, "action": step % 11 // 9 * (1 + step % 2)}

    def place(t):
        return t * t % 5 if KINDS[kind]["states"] == 5 else t[:, None] * [0.618, 0.414] % 1

    return columns | {"state": place(step), "next_state": place(step + 3)}


def readings(session):
    states = KINDS[session.name].get("states")
    probes = np.arange(5) if states == 5 else [[0.5, 0.5], [0.15, 0.85], [1, 0]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", markval.EstimateWarning)
        info = session.info()
        return [*session.values(probes).tolist(), info.transitions, info.episodes, info.breaks]
