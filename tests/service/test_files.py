"""Files as people save them give the clean file's answer, or a refusal that names the cause."""

import csv
import gzip
import io
import itertools
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from test_cli import HEADER, answer, run

import markval

GAMMA = 0.5
MODEL = pd.DataFrame(
    [
        ("new", "run", "new", 0.75, 10.5, False),
        ("new", "run", "worn out", 0.25, 2.0, False),
        ("new", "rest", "new", 1.0, 0.5, False),
        ("worn out", "run", "worn out", 0.5, 4.0, False),
        ("worn out", "run", "cassé", 0.5, -2.25, False),
        ("worn out", "fix", "new", 1.0, -3.0, False),
        ("cassé", "fix", "new", 1.0, -20.0, False),
        ("cassé", "sell", "new", 1.0, 7.0, True),
    ],
    columns=["state", "action", "next_state", "probability", "reward", "terminated"],
)
POLICY = pd.DataFrame(
    [("new", "run", 0.75), ("new", "rest", 0.25), ("worn out", "fix", 1.0), ("cassé", "sell", 1.0)],
    columns=["state", "action", "probability"],
)
LOG = pd.DataFrame(
    [
        (1, "new", "run", 10.5, "worn out", False),
        (1, "worn out", "run", -2.25, "cassé", False),
        (1, "cassé", "sell", 8.0, "new", True),
        (2, "new", "run", 1.0, "new", False),
        (2, "new", "run", 2.0, "worn out", False),
        (2, "worn out", "run", -3.0, "cassé", False),
        (2, "cassé", "sell", 7.0, "new", True),
    ],
    columns=["episode", "state", "action", "reward", "next_state", "terminated"],
)
TABLES = {"model": MODEL, "policy": POLICY, "log": LOG}


def iterate(table, policy=None, best=max):
    """The values of a model, or of the model that a log counts, by value iteration."""
    rows = table.to_dict("records")
    chances = {} if policy is None else {(s, a): p for s, a, p in policy.to_numpy()}
    values = dict.fromkeys([*table.state, *table.next_state], 0.0)
    for _ in range(60):
        sums = {}
        for row in rows:
            later = 0 if row.get("terminated") else GAMMA * values[row["next_state"]]
            pair = sums.setdefault(row["state"], {}).setdefault(row["action"], [0, 0])
            pair[0] += row.get("probability", 1) * (row["reward"] + later)
            pair[1] += row.get("probability", 1)
        for state, pairs in sums.items():
            q = {action: total / weight for action, (total, weight) in pairs.items()}
            mean = sum(chances.get((state, action), 0) * q[action] for action in q)
            values[state] = mean if chances else best(q.values())
    return pytest.approx({str(state): value for state, value in values.items()}, abs=2e-6)


EXPECTED = {"model": iterate(MODEL), "policy": iterate(MODEL, POLICY), "log": iterate(LOG)}


def text(table, **options):
    return table.to_csv(index=False, **options)


def change(table, convert, *columns):
    return table.assign(**{name: table[name].map(convert) for name in columns if name in table})


@pytest.fixture
def command(tmp_path, address, workspace):
    """Saves a table, and gives the arguments that ask for its values."""

    def arguments(kind, content):
        file, model = tmp_path / "table.csv", tmp_path / "model.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        model.write_text(text(MODEL))
        return [
            *{
                "model": ["solve", file],
                "policy": ["evaluate", model, "--policy", file],
                "log": ["learn", file, "--method", "model"],
            }[kind],
            *("--gamma", GAMMA, "--server", address, "--workspace", workspace),
        ]

    return arguments


def renamed(**names):
    return lambda t: text(t.rename(columns=names))


def flags(no, yes):
    return lambda t: text(change(t, {False: no, True: yes}.get, "terminated"))


def titled(title, **options):
    return lambda t: title + text(t, **options)


SAVINGS = {
    "clean": text,
    "semicolons": lambda t: text(t, sep=";", decimal=","),
    "tabs": lambda t: text(t, sep="\t"),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "quotes": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "spreadsheet": titled("\ufeff", lineterminator="\r\n", quoting=csv.QUOTE_NONNUMERIC),
    "carriage returns": lambda t: text(t, lineterminator="\r"),
    "no last newline": lambda t: text(t).rstrip(),
    "blank rows": lambda t: "\n" + text(t).replace("\n", "\n\n,,\n"),
    "spaces": lambda t: text(t).replace(",", " , "),
    "title": titled("Plant 7, by state\n\n", sep=";", decimal=","),
    "title with a setting": titled("discount: 0.5\n"),
    "title of numbers": titled("2026 10\n"),
    "title of column names": titled("Rows by, state, action\n"),
    "index": lambda t: t.to_csv(),
    "index twice": lambda t: pd.read_csv(io.StringIO(t.to_csv())).to_csv(),
    "order and case": lambda t: text(t.iloc[:, ::-1].rename(columns=str.upper)),
    "notes": lambda t: text(t.assign(note='a "long",\nstory')),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "gzip in parts": lambda t: b"".join(map(gzip.compress, text(t).encode().splitlines(True))),
    "short names": renamed(state="s", action="a", reward="r", next_state="sp", probability="p"),
    "gym names": renamed(state="obs", next_state="next_obs", terminated="done", probability="prob"),
    "flags of digits": flags("0", "1"),
    "flags of floats": flags("0.0", "1.0"),
    "flags of words": flags("no", "Yes"),
    "fractions": lambda t: text(change(t, lambda p: f"{4 * p:.0f}/4", "probability")),
    "percentages": lambda t: text(change(t, "{:.0%}".format, "probability")),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("saving", SAVINGS)
def test_ways_of_saving(command, kind, saving):
    assert answer(*command(kind, SAVINGS[saving](TABLES[kind])))["values"] == EXPECTED[kind]


@pytest.mark.parametrize("kind", TABLES)
def test_standard_input(command, kind, tmp_path):
    arguments = command(kind, SAVINGS["gzip"](TABLES[kind]))
    file = tmp_path / "table.csv"
    with file.open("rb") as piped:
        found = answer(*("-" if word == file else word for word in arguments), stdin=piped)
    assert found["values"] == EXPECTED[kind]


DAMAGE = {
    "latin-1": (lambda t: text(t).encode("latin-1"), r"line \d: .*not UTF-8; save"),
    "utf-16": (lambda t: text(t).encode("utf-16"), "line 1: .*not UTF-8; save"),
    "cut gzip": (lambda t: gzip.compress(text(t).encode())[:-9], "gzip.*cut short"),
    "empty": (lambda t: "", "empty"),
    "header only": (lambda t: text(t[:0]), "no rows"),
    "unknown action": (renamed(action="lever"), "no column action.*'lever'"),
    "two states": (lambda t: text(t.assign(s=1)), "'state' and 's' both"),
    "short row": (lambda t: text(t[:1]) + "new,run\n", "line 3: .*2 cells"),
    "open quote": (lambda t: text(t[:1]) + '"new,run\n', "line 3: .*quot"),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_refusals_name_the_cause(command, kind, damage):
    save, cause = DAMAGE[damage]
    assert re.search(cause, run(*command(kind, save(TABLES[kind])), status=2).stderr)


@pytest.mark.parametrize(
    ("delimiter", "number"), [(",", '"1,250"'), ("\t", "1,250"), (";", "1.250")]
)
def test_a_mark_that_may_part_thousands_is_refused(command, delimiter, number):
    rows = [["s", "a", "r", "sp"], ["x", "go", "980", "y"], ["y", "go", number, "z"]]
    log = "\n".join(map(delimiter.join, rows))
    assert re.search("line 3.*thousands", run(*command("log", log), status=2).stderr)


@pytest.mark.parametrize("kind", ["model", "log"])
def test_columns_by_option_and_costs(command, kind):
    table = TABLES[kind]
    own = text(table.rename(columns={"state": "Stock", "reward": "price"}).assign(s=0))
    assert "--column" in run(*command(kind, own.replace(",s\n", ",x\n")), status=2).stderr
    named = *command(kind, own), "--column", "state=stock", "--column"
    assert answer(*named, "reward=price")["values"] == EXPECTED[kind]
    assert "ignored columns: 's'" in run(*named, "reward=price").stderr
    choices = table.assign(action=table.action.where(table.reward != 1, "rest"))
    least, plain = iterate(choices, best=min), ["--caution", 0] * (kind == "log")
    assert answer(*command(kind, renamed(reward="cost")(choices)), *plain)["values"] == least
    priced = command(kind, renamed(reward="price")(choices))
    assert answer(*priced, *plain, "--column", "cost=price")["values"] == least


def test_a_policys_columns_by_option(command):
    arguments = command("policy", renamed(action="decision")(POLICY))
    assert "--policy-column" in run(*arguments, status=2).stderr
    assert answer(*arguments, "--policy-column", "action=decision")["values"] == EXPECTED["policy"]


def test_a_next_state_under_another_name_is_not_passed_over(command):
    arguments = command("log", renamed(next_state="Next stock")(TABLES["log"]))
    assert re.search("'Next stock'.*--column", run(*arguments, status=2).stderr)


def test_actions_that_look_alike_are_named(command):
    log = "s,a,r,sp\nx,run,1,x\nx,Run,1,x\n"
    assert "'run' and 'Run' look alike" in run(*command("log", log), status=2).stderr
    assert answer(*command("log", "s,a,r,sp\nx,r,1,x\nx,R,2,x\n"))["policy"] == {"x": "R"}
    model = "s,a,sp,p,r\nx,run,y,1,1\ny,Run,x,1,1\n"
    assert "'run' and 'Run' look alike" in run(*command("model", model), status=2).stderr


@pytest.mark.parametrize("kind", TABLES)
def test_a_label_is_the_same_in_either_unicode_form(command, kind):
    column = "state" if kind == "policy" else "next_state"
    table = TABLES[kind].replace({column: {"cassé": unicodedata.normalize("NFD", "cassé")}})
    assert not table.equals(TABLES[kind])
    found = answer(*command(kind, text(table)))["values"]
    assert {unicodedata.normalize("NFC", s): v for s, v in found.items()} == EXPECTED[kind]


@pytest.mark.parametrize(
    ("scale", "cause"), [(0.5, "state 'new', action 'run'.* sum to 0.5"), (8, "line 2")]
)
def test_normalize(command, scale, cause):
    arguments = command("model", text(change(MODEL, lambda p: scale * p, "probability")))
    assert answer(*arguments, "--normalize")["values"] == EXPECTED["model"]
    assert re.search("normali[sz]ed", run(*arguments, "--normalize").stderr)
    assert re.search(cause, run(*arguments, status=2).stderr)


@pytest.mark.parametrize("kind", ["model", "log"])
@pytest.mark.parametrize("labels", [(1, 2, 3), (70, -4, 10**12), ("新", "بالٍ", "a;b, c")])
def test_labels_are_text(command, kind, labels):
    names = dict(zip(["new", "worn out", "cassé"], labels, strict=True))
    table = change(TABLES[kind], names.get, "state", "next_state")
    # The gaps make pandas write 3 as 3.0.
    gaps = table.assign(next_state=table.next_state.mask(table.terminated))
    assert answer(*command(kind, text(gaps)))["values"] == iterate(table)


@pytest.mark.parametrize("kind", ["model", "log"])
@pytest.mark.parametrize(
    ("label", "twin"),
    [
        ("worn out", "Worn Out"),
        ("worn out", "worn  out"),
        ("worn out", "worn\xa0out"),
        ("cassé", "CASSÉ"),
    ],
)
def test_twin_labels_are_refused(command, kind, label, twin):
    table = TABLES[kind].replace({"next_state": {label: twin}})
    refusal = run(*command(kind, text(table)), status=2).stderr
    assert all(part in refusal for part in (f"'{label}'", f"'{twin}'", "look alike"))
    assert twin in answer(*command(kind, text(table)), "--exact-labels")["values"]


INTERLEAVED = LOG.iloc[[0, 3, 4, 1, 5, 2, 6]]


@pytest.mark.parametrize(
    ("log", "dropped"),
    [
        (LOG, ["episode"]),
        (LOG, ["next_state"]),
        (LOG, ["next_state", "episode"]),
        (INTERLEAVED, []),
        (INTERLEAVED, ["next_state"]),
    ],
)
def test_logs_with_less(command, log, dropped):
    found = answer(*command("log", text(log.drop(columns=dropped))))
    assert (found["transitions"], found["episodes"]) == (7, 2)
    assert found["values"] == EXPECTED["log"]


def test_logs_with_no_end_flag(command):
    endless = INTERLEAVED.drop(columns="terminated")
    assert answer(*command("log", text(endless)))["values"] == iterate(endless)
    arguments = command("log", text(endless.drop(columns="next_state")))
    assert answer(*arguments)["values"] == iterate(endless[endless.action != "sell"])
    assert "left out for having none: 2" in run(*arguments).stderr


def test_a_long_log_with_no_next_state(command):
    rng = np.random.default_rng(0)
    size = 9000
    log = pd.DataFrame(
        {
            "episode": rng.integers(40, size=size),
            "state": rng.integers(9, size=size) + np.arange(size) // 5000 * -3,
            "action": rng.integers(2, size=size),
            "reward": rng.integers(5, size=size),
        }
    )
    whole = log.assign(next_state=log.groupby("episode").state.shift(-1)).dropna().astype(int)
    pairs = whole.groupby(["state", "action", "next_state"]).reward
    counted = pairs.agg(reward="mean", probability="size").reset_index()
    assert answer(*command("log", text(log)), "--caution", 0)["values"] == iterate(counted)


def test_a_bad_row_leaves_a_session_as_it_was(command):
    session = "--session", "plant"
    run(*command("log", text(LOG)), *session)
    long = text(pd.concat([LOG.assign(reward=99, state="other")] * 3000))
    refusal = run(*command("log", long + "3,new,run,oops,new,0\n"), *session, status=2)
    assert "line 21002" in refusal.stderr
    found = answer(*command("log", text(LOG)), *session)
    assert found["transitions"] == 14
    assert found["values"] == EXPECTED["log"]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("obs_0,obs_1,a,r,next_obs_0,next_obs_1,done", None),
        ("state[0],state[1],a,r,next_state[0],next_state[1],done", None),
        ("x,v,a,r,x2,v2,done", {"state": "x,v", "next_state": "x2,v2"}),
    ],
)
def test_points_in_columns(client, tmp_path, header, columns):
    (tmp_path / "log.csv").write_text(header + "\n0,1,0,1,1,0,0\n1,0,0,6,1,1,1\n" * 50)
    box = markval.Box([0, 0], [1, 1])
    session = client.create_session(method="lstd", gamma=GAMMA, states=box, features="grid:4")
    session.import_log(tmp_path / "log.csv", columns=columns)
    assert_allclose(session.values([[0, 1], [1, 0]]), [4, 6], atol=1e-3)


AWKWARD = {"new": "=1+1", "worn out": ' @a, "b"\n', "cassé": "'-3", "run": "+go", "fix": "@x"}


@pytest.mark.parametrize("suffix", ["csv", "json"])
@pytest.mark.parametrize("labels", [{}, AWKWARD], ids=["plain", "awkward"])
def test_exports_read_back(client, address, workspace, tmp_path, suffix, labels):
    remote = "--server", address, "--workspace", workspace
    # An apostrophe before a formula's first character is written twice.
    spelled = {name: label.replace("'", "''") for name, label in labels.items()}
    for name, table in TABLES.items():
        (tmp_path / name).write_text(text(table.replace(spelled), quoting=csv.QUOTE_ALL))
    model, policy, log = (table.replace(labels) for table in TABLES.values())
    out = {name: tmp_path / f"{name}.{suffix}" for name in ("m", "p", "best", "q", "counted")}
    for kind, name, file in (("models", "m", "model"), ("policies", "p", "policy")):
        run(kind, "create", name, tmp_path / file, *remote)
        run(kind, "export", name, "--output", out[name], *remote)
    question = "--gamma", GAMMA, *remote
    best = answer("solve", out["m"], *question, "--output", out["best"], "--export-q", out["q"])
    assert best["values"] == iterate(model)
    for file, expected in (("best", iterate(model)), ("p", iterate(model, policy))):
        assert answer("evaluate", "m", "--policy", out[file], *question)["values"] == expected
    run("learn", tmp_path / "log", "--method", "model", *question, "--export-model", out["counted"])
    assert answer("solve", out["counted"], *question)["values"] == iterate(log)
    for file in out.values() if suffix == "csv" else ():
        for cell in itertools.chain(*csv.reader(io.StringIO(file.read_text()))):
            assert not re.match(r"[=+@]|-(?![\d.]+$)", cell), file


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_exported_costs_stay_costs(command, tmp_path, suffix):
    arguments = command("model", renamed(reward="cost")(MODEL))
    remote, out = arguments[-4:], tmp_path / f"out.{suffix}"
    run("models", "create", "m", arguments[1], *remote)
    run("models", "export", "m", "--output", out, *remote)
    assert answer("solve", out, "--gamma", GAMMA)["values"] == iterate(MODEL, best=min)


def by_label(owner, values):
    return dict(zip(owner.labels()[0], values, strict=True))


FRAMES = {
    "plain": lambda t: t,
    "indexed": lambda t: t.set_index(["state", "action"]),
    "index kept as a column": lambda t: t.set_index("state", drop=False),
    "categories": lambda t: t.astype({"state": "category", "action": "category"}),
    "nullable": lambda t: t.convert_dtypes(),
}


@pytest.mark.parametrize("form", FRAMES)
def test_data_frames(client, form):
    frame = FRAMES[form]
    model = client.load_model(frame(MODEL))
    assert by_label(model, model.solve(gamma=GAMMA).values) == EXPECTED["model"]
    assert by_label(model, model.evaluate(frame(POLICY), gamma=GAMMA).values) == EXPECTED["policy"]
    session = client.create_session(gamma=GAMMA)
    session.import_log(frame(LOG))
    assert by_label(session, session.values()) == EXPECTED["log"]


@pytest.mark.parametrize("costs", [False, True])
@pytest.mark.parametrize("layout", ["ass", "sparse", "sas", "square sas", "pairs", "by transition"])
def test_array_layouts_with_unavailable_actions(client, layout, costs):
    rng = np.random.default_rng(1)
    size, count = 4, 4 if layout == "square sas" else 3
    P, r = rng.dirichlet(np.ones(size), (size, count)), rng.normal(size=(size, count))
    r[0, 0] = r[2, 1:] = -np.inf
    values = np.zeros(size)
    for _ in range(60):
        values = (r + GAMMA * P @ values).max(axis=1)
    if costs:
        r, values = -r, -values
    states, actions = np.divmod(np.arange(size * count), count)
    P, r, options = {
        "ass": (P.swapaxes(0, 1), r, {}),
        "sparse": ([sparse.csr_matrix(layer) for layer in P.swapaxes(0, 1)], r, {}),
        "sas": (P * np.isfinite(r)[..., None], r, {}),
        "square sas": (P, r, {"layout": "sas"}),
        "pairs": (P.reshape(-1, size), r.ravel(), {"states": states, "actions": actions}),
        "by transition": (P.swapaxes(0, 1), np.repeat(r.T[..., None], size, axis=2), {}),
    }[layout]
    model = client.create_model(P, r, costs=costs, **options)
    assert_allclose(model.solve(gamma=GAMMA).values, values, atol=2e-6)


def to_target(P, r, target):
    """A chain's chance of reaching the target, and its reward until then, infinite if unsure."""
    size = len(P)
    P = P * ~target[:, None]
    leads = np.linalg.matrix_power(np.eye(size) + P, size) > 0
    able = leads[:, target].any(axis=1)
    sure = ~leads[:, ~able].any(axis=1)
    chance = np.linalg.solve(np.eye(size) - P * able[:, None], target.astype(float))
    reward = np.linalg.solve(np.eye(size) - P * sure[:, None], r * (sure & ~target))
    return {True: chance, False: np.where(sure, reward, np.inf)}


@pytest.mark.parametrize("seed", range(40))
def test_targets_against_every_policy(client, tmp_path, seed):
    rng = np.random.default_rng(seed)
    size, every = 6, np.arange(6)
    P = np.zeros((size, 2, size))
    for s, a in np.ndindex(size, 2):
        np.add.at(P[s, a], rng.integers(size, size=rng.choice([1, 2, 4])), 1)
    P /= P.sum(axis=2, keepdims=True)
    r = rng.choice([0, 0, 1, 5], (size, 2))
    target = every >= rng.choice([4, 5])
    entries = [(f"{s} {a} {y}", P[s, a, y], r[s, a]) for s, a, y in np.argwhere(P)]
    (tmp_path / "m.tra").write_text("mdp\n" + "".join(f"{at} {p}\n" for at, p, _ in entries))
    (tmp_path / "m.trans.rew").write_text("".join(f"{at} {pay}\n" for at, _, pay in entries))
    goals = "".join(f"{s} goal\n" for s in every[target])
    (tmp_path / "m.lab").write_text("#DECLARATION\ninit goal\n#END\n0 init\n" + goals)
    model = client.load_model(tmp_path / "m.tra")

    def follow(policy):
        return to_target(P[every, policy], r[every, policy], target)

    outcomes = [follow(list(policy)) for policy in itertools.product(range(2), repeat=size)]
    uniform = to_target(P.mean(axis=1), r.mean(axis=1), target)
    for reach in (False, True):
        question = {"target": "goal", "reach": reach}
        assert_allclose(model.evaluate("uniform", **question).values, uniform[reach], atol=1e-5)
        for minimize, best in ((False, np.max), (True, np.min)):
            expected = best([outcome[reach] for outcome in outcomes], axis=0)
            solved = model.solve(minimize=minimize, **question)
            assert_allclose(solved.values, expected, atol=1e-5)
            assert_allclose(follow(solved.policy)[reach], expected, atol=1e-5)


def test_a_state_of_a_table_as_the_target():
    table = HEADER + "a,safe,b,1,4\na,bold,goal,0.5,1\na,bold,lost,0.5,1\nb,go,goal,1,2\n"
    question = "solve", "-", "--target", "goal", "--minimize"
    assert answer(*question, input=table)["values"]["a"] == pytest.approx(6)
    assert answer(*question, "--reach", input=table)["values"]["a"] == pytest.approx(0.5)
    assert "'gaol'" in run("solve", "-", "--target", "gaol", input=table, status=2).stderr
