"""The seeded inputs of width.py, their files, and peers for them."""

import gzip
import json
from functools import cache

import files
import numpy as np
import peers
from families import Mdp, from_outcomes
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse
from scipy.sparse.linalg import bicgstab

from markval import _wire_pb2 as wire

GAMMA, ACTIONS, SIGNALS, STEPS = 0.99, 4, 4, 50
MODEL_HEADER = ("state", "action", "next_state", "probability", "reward")


def thousandths(rng, weights, shape):
    """Random distributions near `weights`, with no zeros, which three decimals hold exactly."""
    return (1 + rng.multinomial(1000 - len(weights), rng.dirichlet(weights, shape))) / 1000


class Sea:
    """A boat on a torus. Local currents bend each heading, and a rare storm drops it far away.

    Steps cost more in rough patches. About one cell in a hundred is a port, which matters only to
    the total reward and to targets. As a POMDP, it sees a noisy sign of its cell.
    """

    def __init__(self, states):
        rng, side = np.random.default_rng([71, states]), round(states**0.5)
        self.states = n = side * side
        cell = np.column_stack(np.divmod(np.arange(n), side))
        heading = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
        drift = np.array([[0, 0], [1, 1], [-1, 1], [0, -2], [0, 0]])
        current = rng.choice([-1, 1], (n, 1, 1, 2))
        after = (cell[:, None, None] + heading[:, None] + current * drift) % side
        self.successors = after @ [side, 1]
        self.successors[..., -1] = rng.integers(n, size=(n, ACTIONS))
        self.chances = thousandths(rng, [12, 3, 3, 2, 0.4], (n, ACTIONS))
        self.roughness = (1.5 + np.sin(cell / 5).prod(axis=1) + rng.random(n)).round(3)
        self.rewards = -(self.roughness[:, None] + 0.3 * rng.random((n, ACTIONS))).round(3)
        self.mdp = from_outcomes(self.successors.copy(), self.chances, self.rewards, GAMMA)
        self.points = (cell / (side - 1)).round(6)
        self.ports = np.sort(rng.choice(n, 1 + n // 100, replace=False))
        self.sensor = thousandths(rng, [0.4] * SIGNALS, n)
        self.fuel = (self.mdp.actions == 0) * 1.0  # Only one heading needs the engine.
        self.transitions = self.mdp.transitions.nnz

    def table(self):
        entries, mdp = self.mdp.transitions.tocoo(), self.mdp
        pair = entries.row
        columns = mdp.states[pair], mdp.actions[pair], entries.col, entries.data, mdp.rewards[pair]
        return dict(zip(MODEL_HEADER, columns, strict=True))

    def sail(self, rows):
        """A log of the uniform policy, with all its episodes stepped at once."""
        rng, episodes = np.random.default_rng(72), rows // STEPS
        path, sums = np.empty((STEPS + 1, episodes), np.int32), self.chances.cumsum(axis=2)
        path[0] = rng.integers(self.states, size=episodes)
        action = rng.integers(ACTIONS, size=(STEPS, episodes), dtype=np.int32)
        for t, taken in enumerate(action):
            drawn = (sums[path[t], taken, :-1] < rng.random((episodes, 1))).sum(axis=1)
            path[t + 1] = self.successors[path[t], taken, drawn]
        return as_log(path, action, self.rewards[path[:-1], action])


def as_log(path, action, reward):
    """Columns, one episode after another, from arrays by step and then episode."""
    ends = np.zeros(action.shape, bool)
    ends[-1] = True
    columns = {"state": path[:-1], "action": action, "reward": reward, "next_state": path[1:]}
    return {
        name: column.swapaxes(0, 1).reshape(-1, *column.shape[2:])
        for name, column in (columns | {"terminated": ends}).items()
    }


def eddy(rows):
    """A log of a leaf in an eddy of the unit square, which is nudged in, not at all, or out."""
    rng, episodes = np.random.default_rng(73), rows // STEPS
    path = np.empty((STEPS + 1, episodes, 2))
    path[0] = rng.uniform(0.001, 0.999, (episodes, 2))
    action = rng.integers(3, size=(STEPS, episodes), dtype=np.int32)
    for t, taken in enumerate(action):
        out = path[t] - 0.5
        move = 0.2 * out[:, ::-1] * [1, -1] + 0.08 * (taken[:, None] - 1) * out
        path[t + 1] = np.clip(path[t] + move + rng.normal(0, 0.03, out.shape), 0.001, 0.999)
    reward = np.cos(5 * path[1:, :, 0]) - path[1:, :, 1] ** 2 - 0.1 * (action != 1)
    return as_log(path.round(6), action, reward.round(4))


sea = cache(Sea)


@cache
def log(kind, rows):
    """Transitions on `points`, on mixed `columns`, on 1024 `finite` states, or among 9 `hidden`."""
    if kind == "points":
        return eddy(rows)
    if kind == "finite":
        return sea(1024).sail(rows)
    if kind == "columns":
        steps = eddy(rows)
        for name in "state", "next_state":
            steps[name + "_2"] = np.where(steps[name][:, 0] > 0.5, "east", "west")
        return steps
    steps = sea(9).sail(rows)
    sums = sea(9).sensor.cumsum(axis=1)[steps["next_state"], :-1]
    seen = (sums < np.random.default_rng(74).random((rows, 1))).sum(axis=1, dtype=np.int32)
    return {"action": steps["action"], "observation": seen, "terminated": steps["terminated"]}


def lines(form, *columns):
    return "".join(map(form.__mod__, zip(*(c.tolist() for c in columns), strict=True)))


def csv(columns):
    """A table, in which a column of points becomes numbered columns."""
    flat = {}
    for name, column in columns.items():
        axes = {f"{name}_{i}": axis for i, axis in enumerate(column.T)} if column.ndim > 1 else {}
        flat |= axes or {name: column}
    form = ",".join(
        {"f": "%.6g", "U": "%s"}.get(column.dtype.kind, "%d") for column in flat.values()
    )
    return ",".join(flat) + "\n" + lines(form + "\n", *flat.values())


def packed(**columns):
    """The fields of a message, from arrays."""
    return {
        name: column.astype({"b": "?", "i": "<i4", "f": "<f8"}[column.dtype.kind]).tobytes()
        for name, column in columns.items()
    }


def prism(boat):
    n, ports = boat.states, boat.ports
    return {
        ".tra": f"{n} {n * ACTIONS} {boat.transitions}\n"
        + lines("%d %d %d %.6g\n", *list(boat.table().values())[:4]),
        ".lab": '0="init" 1="port"\n' + lines("%d: 1\n", ports),
        ".srew": f"{n} {n}\n" + lines("%d %.6g\n", np.arange(n), boat.roughness),
    }


def cassandra(boat):
    rows, mdp = boat.table(), boat.mdp
    return (
        f"discount: {GAMMA}\nvalues: reward\nstates: {boat.states}\n"
        f"actions: {ACTIONS}\nobservations: {SIGNALS}\n"
        + lines(
            "T: %d : %d : %d %.6g\n",
            *(rows[name] for name in ("action", "state", "next_state", "probability")),
        )
        + lines("O: * : %d\n" + "%.6g " * SIGNALS + "\n", np.arange(boat.states), *boat.sensor.T)
        + lines("R: %d : %d : * : * %.6g\n", mdp.actions, mdp.states, mdp.rewards)
    )


class Files:
    """Writes each input once, when it is first asked for."""

    def __init__(self, folder):
        self.folder, self.messages = folder, 0

    def write(self, name, make):
        path = self.folder / name
        if not path.exists():
            content = make()
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def message(self, message):
        self.messages += 1
        return self.write(f"{self.messages}.message", message.SerializeToString)

    def model(self, boat, ending):
        """The model's file, and then those that go with it."""
        name = f"sea-{boat.states}-model"
        if ending == ".tra":
            texts = cache(lambda: prism(boat))
            endings = ".tra", ".lab", ".srew"
            return [self.write(name + end, lambda end=end: texts()[end]) for end in endings]
        row = json.dumps(dict.fromkeys(MODEL_HEADER, "%.6g")).replace('"%.6g"', "%.6g") + ",\n"
        makers = {
            ".csv": lambda: csv(boat.table()),
            ".csv.gz": lambda: gzip.compress(self.model(boat, ".csv")[0].read_bytes(), 1),
            ".json": lambda: '{"model": [' + lines(row, *boat.table().values())[:-2] + "]}",
            ".pomdp": lambda: cassandra(boat),
        }
        return [self.write(name + ending, makers[ending])]

    def log(self, kind, rows):
        return self.write(f"{kind}-{rows}.csv", lambda: csv(log(kind, rows)))

    def transitions(self, kind, rows):
        def make():
            columns = {n + "_vector" * (c.ndim - 1): c for n, c in log(kind, rows).items()}
            return wire.Transitions(**packed(**columns)).SerializeToString()

        return self.write(f"{kind}-{rows}.message", make)

    def policy(self, states):
        actions = np.random.default_rng(75).integers(ACTIONS, size=states)
        columns = {"state": np.arange(states), "action": actions}
        return self.write(f"policy-{states}.csv", lambda: csv(columns))

    def points(self, boat):
        columns = {"state": np.arange(boat.states), "x": boat.points}
        return self.write(f"points-{boat.states}-states.csv", lambda: csv(columns))

    def feature_table(self, kind):
        """For the logs: `anchors` in the square, or a `matrix` or `partition` of finite states."""
        rng, states = np.random.default_rng(76), {"state": np.arange(1024)}
        columns = {
            "anchors": {"x": rng.random((200, 2))},
            "matrix": states | {"f": rng.random((1024, 12))},
            "partition": states | {"group": rng.integers(64, size=1024)},
        }
        return self.write(f"{kind}.csv", lambda: csv(columns[kind]))


def iterate(boat, rewards, relative=False):
    """Value iteration until a port, or else relative to state 0."""
    values, spread = np.zeros(boat.states), np.inf
    by_action = np.arange(boat.states * ACTIONS).reshape(-1, ACTIONS).T.ravel()
    matrix, rewards = boat.mdp.transitions[by_action], rewards[by_action]
    while spread > (1e-6 if relative else 1e-8):  # A port is tens of steps away.
        best = (rewards + matrix @ values).reshape(ACTIONS, -1).max(axis=0)
        if not relative:
            best[boat.ports] = 0
        spread, values = np.ptp(best - values), best - relative * best[0]
    return values


def total(boat):
    return iterate(boat, boat.mdp.rewards)


def average(boat):
    return iterate(boat, boat.mdp.rewards, relative=True)


def target(boat):
    return -iterate(boat, -boat.roughness.repeat(ACTIONS))


def soft(boat):
    """Logit choice at a temperature of 1, until the span proves 1e-6."""
    values, spread = np.zeros(boat.states), np.inf
    by_action = np.arange(boat.states * ACTIONS).reshape(-1, ACTIONS).T.ravel()
    matrix, rewards = GAMMA * boat.mdp.transitions[by_action], boat.mdp.rewards[by_action]
    while spread * GAMMA / (1 - GAMMA) > 2e-6:
        q = (rewards + matrix @ values).reshape(ACTIONS, -1)
        top = q.max(axis=0)
        best = top + np.log(np.exp(q - top).sum(axis=0))
        spread, values = np.ptp(best - values), best
    return values


def spread(boat):
    """The uniform policy's values, and the second moments of its returns."""
    mdp, values = boat.mdp, peers.evaluate(boat.mdp, "scipy")
    paid = mdp.rewards * (mdp.rewards + 2 * GAMMA * (mdp.transitions @ values))
    matrix = peers.bellman_matrix(mdp.uniform_policy_chain()[0], GAMMA**2)
    squares, failure = bicgstab(matrix, paid.reshape(-1, ACTIONS).mean(axis=1), rtol=1e-10)
    assert not failure
    return np.sqrt(squares - values**2)


def induct(boat, horizon):
    mdp = boat.mdp
    problem = DiscreteDP(mdp.rewards, mdp.transitions, GAMMA, mdp.states, mdp.actions)
    return backward_induction(problem, horizon)[0][0]


def occupy(boat):
    matrix = peers.bellman_matrix(boat.mdp.uniform_policy_chain()[0], GAMMA)
    start = np.full(boat.states, 1 / boat.states)
    # From zero, the first residual would be an eigenvector, on which the method breaks down.
    visits, failure = bicgstab(matrix.T, start, start / (1 - GAMMA), rtol=1e-8)
    assert not failure
    return peers.evaluate(boat.mdp, "scipy"), visits


def project(boat):
    """TD's limit on `fourier:3` and, as markval also finds them, the exact values."""
    chain, rewards = boat.mdp.uniform_policy_chain()
    basis = np.cos(np.pi * boat.points @ np.indices((4, 4)).reshape(2, -1))
    weights = np.linalg.solve(basis.T @ (basis - GAMMA * (chain @ basis)), basis.T @ rewards)
    return basis @ weights, peers.evaluate(boat.mdp, "scipy")


def certain(state, action, reward, next_state, terminated):
    """Counts a finite log, and solves the model that the counts estimate."""
    pair, pairs = state * ACTIONS + action, np.arange(1024 * ACTIONS)
    share = 1 / np.bincount(pair)[pair]
    matrix = sparse.csr_matrix((share * ~terminated, (pair, next_state)), (len(pairs), 1024))
    rewards = np.bincount(pair, share * reward, len(pairs))
    mdp = Mdp(pairs // ACTIONS, pairs % ACTIONS, matrix, rewards, GAMMA)
    return peers.SOLVE["PETSc PI, bcgs+ilu"](mdp)


def table_td(state, _action, reward, next_state, terminated):
    return files.td(state, reward, next_state, terminated)
