"""The rows of width.py: how each interface does each thing, and what it is set beside.

A row takes the `Bench` and a size, and gives a `Case`.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import files
import numpy as np
import pandas as pd
import peers
from scipy import sparse
from width_inputs import ACTIONS, GAMMA, SIGNALS, STEPS, csv, log, packed, sea

import markval
from markval import _rules
from markval import _wire_pb2 as wire

MADE = "made"  # The name of whatever a timed call creates. It is deleted after each.
SQUARE = {"low": np.zeros(2), "high": np.ones(2)}


@dataclass
class Case:
    """Each interface must give an answer of `size`. `count` finds that in what the CLI prints."""

    about: str
    size: int
    references: dict[str, Callable]
    python: Callable
    cpp: Sequence = ()
    cli: Sequence = ()
    count: Callable | None = None
    before: Callable = field(default=lambda: None)
    private: bool = False


def fact(name):
    return lambda said: json.loads(said)[name]


def entries(name):
    return lambda said: finite([float(x) for x in json.loads(said).get(name, {}).values()])


def table_rows(said):
    return said.count(b"\n") - 1


def finite(numbers):
    return np.count_nonzero(np.isfinite(numbers))


def flags(options):
    names = {"--" + name.rstrip("_").replace("_", "-"): value for name, value in options.items()}
    return [
        name if value is True else f"{name}={value}" for name, value in names.items() if value != ""
    ]


def fields(options):
    return {name.rstrip("_"): value for name, value in options.items()}


def criterion(bench, states, verb, references, kind="mdp", **options):
    boat = sea(states)
    model, options = bench.model(boat, kind), options | {"time_limit": 5}
    question = wire.Question(model=model.name, **options)
    if "features" in options:
        options["feature_table"] = bench.files.points(boat)
        question.feature_table.file = options["feature_table"].read_bytes()
    policy = ["uniform"] * (verb == "evaluate")
    if policy:
        question = wire.EvaluateRequest(question=question, policy={"uniform": True})
    return Case(
        f"{model.info().transitions:,} transitions",
        0 if kind == "pomdp" else boat.states,
        {name: partial(peer, boat) for name, peer in references.items()} or bench.bare(),
        lambda: finite(getattr(model, verb)(*policy, **options).values),
        [verb, bench.files.message(question)],
        [verb, model.name, "--json", *flags(options), *(f"--policy={p}" for p in policy)],
        entries("values"),
    )


def constrained(bench, states):
    boat, options = sea(states), {"gamma": GAMMA, "time_limit": 20}
    model = bench.model(boat, "two")
    question = wire.Question(model=model.name, at_most=[{"name": "fuel", "value": 10}], **options)
    return Case(
        f"{boat.transitions:,} transitions",
        boat.states,
        bench.bare(),
        lambda: finite(model.solve(at_most={"fuel": 10}, **options).values),
        ["solve", bench.files.message(question)],
        ["solve", model.name, "--json", "--at-most=fuel=10", *flags(options)],
        entries("values"),
    )


def sweep(bench, states):
    boat, prices = sea(states), -np.linspace(0, 1, 20)
    model, weights = bench.model(boat, "two"), {"comfort": np.ones(20), "fuel": prices}
    table = bench.files.write("draws.csv", lambda: csv(weights))
    question = wire.Question(model=model.name, gamma=GAMMA, draw_table={"file": table.read_bytes()})
    mdps = [replace(boat.mdp, rewards=boat.mdp.rewards + price * boat.fuel) for price in prices]
    return Case(
        f"{boat.transitions:,} transitions",
        len(prices),
        {"PETSc PI, bcgs+ilu": lambda: list(map(peers.SOLVE["PETSc PI, bcgs+ilu"], mdps))},
        lambda: finite(model.sweep(gamma=GAMMA, reward=weights)["start_value"]),
        ["solve", bench.files.message(question)],
        ["solve", model.name, "--json", f"--gamma={GAMMA}", f"--sweep={table}"],
        lambda said: len(json.loads(said)["draws"]),
    )


def rules(bench, states):
    """A walk on a square, which is pushed one way or the other along both axes."""
    side = round(states**0.5)

    def step(s, a, e, _):
        after = {n: np.clip(s[n] + e[n] - 2 + a.push, 0, side - 1) for n in "xy"}
        return after, -abs(s.x - s.y) - a.push

    def by_hand():
        x, y, push, east, north = np.indices((side, side, 2, 4, 4), sparse=True)
        across, up = (np.clip(at + e - 2 + push, 0, side - 1) for at, e in ((x, east), (y, north)))
        after = (across * side + up).ravel()
        rows = np.full(len(after), 1 / 16), after, np.arange(0, len(after) + 1, 16)
        return sparse.csr_array(rows).sum_duplicates(), -abs(x - y) - push

    parts = {"states": dict.fromkeys("xy", range(side)), "actions": {"push": range(2)}}
    parts["events"] = dict.fromkeys("xy", [0.25] * 4)
    unused = dict.fromkeys(("given", "allowed", "flow", "start"))
    traced = wire.Rules()
    for part in _rules.trace(step, **parts, **unused, reachable=False):
        traced.MergeFromString(part.SerializeToString())
    return Case(
        f"{side * side:,} states",
        side * side,
        {"NumPy, SciPy": by_hand},
        lambda: bench.client.define_model(step, **parts, name=MADE).info().states,
        ["define", bench.files.message(wire.CreateModelRequest(spec={"name": MADE}, rules=traced))],
    )


def program(bench, states):
    side = round(states**0.5)
    module = """module {0}s {0} : [0..{1}];
        [] true -> 0.6 : ({0}'=min({0}+1,{1})) + 0.4 : ({0}'=max({0}-1,0));
        endmodule
    """
    text = "mdp\n" + "".join(module.format(name, side - 1) for name in "xy")
    path = bench.files.write(f"walk-{side}.prism", lambda: text)
    return Case(
        f"{side * side:,} states",
        side * side,
        bench.bare(),
        lambda: bench.client.load_model(path, name=MADE).info().states,
        ["program", MADE, path],
        ["models", "create", MADE, path, "--json"],
        fact("states"),
    )


def learned(session):
    value, info = session.estimate().value, session.info()
    if info.diverged or not np.isfinite(value):
        raise RuntimeError("diverged, or has no finite estimate")
    return info.transitions


def learner(bench, rows, kind, method, features, peer=None, table=None, **options):
    columns = log(kind, rows)
    options |= {"method": method, "features": features, "gamma": GAMMA}
    if kind == "hidden":
        options["model"] = bench.model(sea(9), "pomdp").name
    spaces, given = {"states": 1024, "actions": ACTIONS} if kind == "finite" else {}, []
    request = wire.CreateSessionRequest(spec={"name": MADE, **spaces, **fields(options)})
    if kind == "points":
        request.spec.MergeFrom(wire.SessionSpec(box=packed(**SQUARE), actions=3))
        spaces, given = {"states": markval.Box(**SQUARE), "actions": 3}, ["--low=0,0", "--high=1,1"]
    if table:
        options["feature_table"] = bench.files.feature_table(table)
        request.feature_table.file = options["feature_table"].read_bytes()

    sent = sum(column.nbytes for column in columns.values())

    def python():
        session = bench.client.create_session(MADE, **spaces, **options)
        session.send(**columns)
        return learned(session)

    return Case(
        f"{rows:,} transitions",
        rows,
        {peer[0]: lambda: peer[1](*columns.values())} if peer else bench.bare(sent),
        python,
        ["learn", bench.files.message(request), bench.files.transitions(kind, rows)],
        ["learn", bench.files.log(kind, rows), "--json", *given, *flags(options)],
        fact("transitions"),
    )


def upload(bench, states):
    boat = sea(states)
    mdp, matrix = boat.mdp, boat.mdp.transitions
    pairs = {"state": mdp.states, "action": mdp.actions, "reward": mdp.rewards}
    rows = {"successors": np.diff(matrix.indptr), "next_state": matrix.indices}
    columns = packed(**pairs, **rows, probability=matrix.data)
    request = wire.CreateModelRequest(spec={"name": MADE, "states": boat.states}, columns=columns)
    create = partial(bench.client.create_model, states=mdp.states, actions=mdp.actions, name=MADE)
    return Case(
        f"{boat.transitions:,} transitions",
        boat.transitions,
        bench.bare(sum(map(len, columns.values()))),
        lambda: create(matrix, mdp.rewards).info().transitions,
        ["create", bench.files.message(request)],
    )


def model_file(bench, states, ending):
    boat = sea(states)
    if ending == ".umb":
        path, others = bench.files.folder / "sea.umb", []
        bench.model(boat).export(path)
    else:
        path, *others = bench.files.model(boat, ending)
    references = {
        ".json": {"json.loads": lambda: json.loads(path.read_bytes())},
        ".tra": {"pandas.read_csv": lambda: pd.read_csv(path, sep=" ", skiprows=1, header=None)},
        ".umb": bench.bare(path.stat().st_size),
        ".pomdp": bench.bare(path.stat().st_size),
    }
    return Case(
        f"{boat.transitions:,} transitions",
        boat.transitions,
        references.get(ending, {"pandas.read_csv": lambda: pd.read_csv(path)}),
        lambda: bench.client.load_model(path, name=MADE).info().transitions,
        ["load", MADE, path, *others],
        ["models", "create", MADE, path, "--json"],
        fact("transitions"),
    )


def policy_file(bench, states):
    path = bench.files.policy(states)
    return Case(
        f"{states:,} states",
        states,
        {"pandas.read_csv": lambda: pd.read_csv(path)},
        lambda: bench.client.create_policy(path, name=MADE).states,
        ["policy", MADE, path],
        ["policies", "create", MADE, path, "--json"],
        fact("states"),
    )


def log_file(bench, rows, kind="finite"):
    path = bench.files.log(kind, rows)
    options = {"method": "td" if kind == "finite" else "model", "gamma": GAMMA}
    peer = {"pandas.read_csv, Numba": lambda: files.learn(path, "c")}

    def python():
        session = bench.client.create_session(MADE, **options)
        session.import_log(path)
        return learned(session)

    return Case(
        f"{rows:,} transitions",
        rows,
        peer if kind == "finite" else bench.bare(path.stat().st_size),
        python,
        ["import", bench.files.message(wire.SessionSpec(name=MADE, **options)), path],
        ["learn", path, "--json", *flags(options)],
        fact("transitions"),
    )


def export(bench, states):
    boat = sea(states)
    model, frame = bench.model(boat), pd.DataFrame(boat.table())
    return Case(
        f"{boat.transitions:,} transitions",
        boat.transitions,
        {"pandas to_csv": lambda: frame.to_csv(index=False)},
        lambda: len(model.read()["state"]),
        ["export", model.name],
        ["models", "export", model.name],
        table_rows,
    )


def values(bench, count):
    box, points = markval.Box(**SQUARE), np.random.default_rng(77).uniform(0.1, 0.9, (count, 2))
    session = bench.session(log("points", 100_000), box, 3, method="q", features="grid:21")
    request = wire.QueryRequest(session=session.name, **packed(state_vector=points))
    return Case(
        f"{count:,} points",
        count,
        bench.bare(points.nbytes),
        lambda: finite(session.values(points)),
        ["values", bench.files.message(request)],
    )


def act(bench, count):
    policy = bench.client.create_policy(bench.files.policy(10_000))
    states = np.random.default_rng(78).integers(10_000, size=count, dtype=np.int32)
    return Case(
        f"{count:,} states",
        count,
        bench.bare(states.nbytes),
        lambda: len(policy.act(states)),
        ["act", bench.files.message(wire.ActRequest(name=policy.name, **packed(state=states)))],
    )


def explore(bench, count):
    session = bench.session(log("finite", 100_000), 1024, ACTIONS, method="q")
    states = np.random.default_rng(79).integers(1024, size=count)
    request = wire.StreamRequest(session=session.name, **packed(act_on=states))
    return Case(
        f"{count:,} round trips",
        count,
        {"bare round trips": partial(bench.bare_trips, count)},
        lambda: sum(session.act(state) >= 0 for state in states.tolist()),
        ["explore", bench.files.message(request)],
    )


def estimate(bench, states):
    boat = sea(states)
    columns = boat.sail(20 * states)
    options = {"method": "model", "policy": "uniform", "reward_range": (-4, 0)}
    session = bench.session(columns, boat.states, ACTIONS, **options)

    def outdate():
        session.send(**{name: column[:STEPS] for name, column in columns.items()})
        session.flush()

    def python():
        found = session.estimate()
        return 0 < found.upper - found.lower < np.inf

    about = f"{boat.states:,} states"
    return Case(about, 1, bench.bare(), python, ["estimate", session.name], before=outdate)


def simulate(bench, rows):
    model, options = bench.model(sea(1024)), {"episodes": rows // STEPS, "max_steps": STEPS}
    request = wire.SimulateRequest(model=model.name, policy={"uniform": True}, **options)
    return Case(
        f"{rows:,} transitions",
        rows,
        {"NumPy": lambda: sea(1024).sail(rows)},
        lambda: len(model.simulate("uniform", **options)["action"]),
        ["simulate", bench.files.message(request)],
        ["simulate", model.name, "--policy=uniform", *flags(options)],
        table_rows,
    )


def update(bench, count):
    boat, rng = sea(49), np.random.default_rng(80)
    model, beliefs = bench.model(boat, "pomdp"), rng.dirichlet(np.ones(49), count)
    action, seen = rng.integers(ACTIONS, size=count), rng.integers(SIGNALS, size=count)
    columns = packed(belief=beliefs, action=action, observation=seen)
    matrices = [boat.mdp.transitions[a::ACTIONS].toarray() for a in range(ACTIONS)]

    def bayes():
        after = boat.sensor.T[seen]
        for a, matrix in enumerate(matrices):
            after[action == a] *= beliefs[action == a] @ matrix
        return after / after.sum(axis=1, keepdims=True)

    return Case(
        f"{count:,} beliefs",
        beliefs.size,
        {"NumPy": bayes},
        lambda: finite(model.update_beliefs(beliefs, action, seen)[0]),
        ["update", bench.files.message(wire.UpdateBeliefsRequest(model=model.name, **columns))],
    )


def track(bench, count):
    model = bench.model(sea(49), "pomdp")
    steps = np.random.default_rng(81).integers([ACTIONS, SIGNALS], size=(count, 2))
    columns = packed(action=steps[:, 0], observation=steps[:, 1])

    def python():
        belief = model.start_belief()
        for action, seen in steps:
            belief, _ = model.update_beliefs(belief, action, seen)
        return finite(belief)

    return Case(
        f"{count:,} steps",
        49,
        {"bare calls": lambda: [bench.bare_call(b"") for _ in steps]},
        python,
        ["track", bench.files.message(wire.UpdateBeliefsRequest(model=model.name, **columns))],
        ["track", model.name, "--json", *steps.ravel()],
        entries("belief"),
    )


def start_up(bench, states):
    boat = sea(states)
    (path,) = bench.files.model(boat, ".csv")

    def python():
        with markval.connect("") as client:
            return finite(client.load_model(path).solve(gamma=GAMMA).values)

    return Case(
        f"{boat.transitions:,} transitions",
        boat.states,
        {"bare server's start and end": bench.bare_start},
        python,
        cli=["solve", path, f"--gamma={GAMMA}", "--json"],
        count=entries("values"),
        private=True,
    )
