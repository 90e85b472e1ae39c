"""Tables as people keep them give NumPy's answer, or a refusal that names the cause."""

import bz2
import io
import json
import lzma
import pickle
import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from test_cli import HEADER, run
from test_files import GAMMA, text


class Folder:
    """A user's folder, in which commands are run against the shared server."""

    def __init__(self, path, address, workspace):
        self.path, self.remote = path, ("--server", address, "--workspace", workspace)

    def save(self, files):
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            (self.path / name).write_bytes(data)
        return self

    def run(self, command, **options):
        return run(*shlex.split(command), *self.remote, cwd=self.path, **options)

    def answer(self, command, **options):
        return json.loads(self.run(command + " --json", **options).stdout)

    def values(self, command, **options):
        return self.answer(command, **options)["values"]

    def refusal(self, command, **options):
        done = self.run(command, status=2, **options)
        assert done.stdout == ""
        return done.stderr.partition("error: ")[2]


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace)


def cases(name, table):
    """Runs a test once for each value of a dictionary, under the name of its key."""
    return pytest.mark.parametrize(name, table.values(), ids=table)


def near(values):
    return pytest.approx(values, abs=2e-6)


SOLVE = f"solve m.csv --gamma {GAMMA}"
STATES = ["full", "half", "low", "dry"]
ACTIONS = ["hold", "pump"]
P = np.array(
    [
        [[0.5, 0.25, 0.25, 0], [0.125, 0.5, 0.25, 0.125], [0, 0, 1, 0], [0, 0, 0, 1]],
        [[0, 0.75, 0, 0.25], [0, 0, 0.5, 0.5], [0.25, 0, 0, 0.75], [0.5, 0, 0, 0.5]],
    ]
)
R = np.array([[1, 2.5, -1, -4], [6, 1.5, 0.5, -7]])  # By action and state, as P is.
LONG = pd.DataFrame(
    [(STATES[s], ACTIONS[a], STATES[n], P[a, s, n], R[a, s]) for a, s, n in np.argwhere(P)],
    columns=HEADER.strip().split(","),
)
CHAIN = LONG[LONG.action == "hold"].drop(columns="action")
MATRIX = pd.DataFrame(P[0], STATES, STATES)
PAIRS = pd.DataFrame(
    [(s, a, *P[i, j], R[i, j]) for j, s in enumerate(STATES) for i, a in enumerate(ACTIONS)],
    columns=["state", "action", *STATES, "reward"],
)


def optimal(rewards=R, chances=P, best=np.max, labels=STATES):
    values = np.zeros(len(labels))
    for _ in range(60):
        values = best(rewards + GAMMA * chances @ values, axis=0)
    return near(dict(zip(labels, values, strict=True)))


def chances_of_running_dry(labels=STATES):
    chances = np.linalg.solve(np.eye(2) - P[0, :2, :2], P[0, :2, 3])
    return near(dict(zip(labels, [*chances, 0, 1], strict=True)))


def test_a_table_with_no_actions_is_a_chain(folder):
    values = folder.save({"m.csv": text(CHAIN)}).values(SOLVE)
    assert values == optimal(R[:1], P[:1])


def test_rewards_are_needed_only_by_a_question_about_them(folder):
    folder.save({"m.csv": text(CHAIN.drop(columns="reward"))})
    assert folder.values("solve m.csv --target dry --reach") == chances_of_running_dry()
    for question in ("--gamma 0.5", "--average", "--horizon 3", "--target dry"):
        assert "needs rewards" in folder.refusal(f"solve m.csv {question}")


@pytest.mark.parametrize(
    ("table", "column", "header"),
    [
        (LONG, "reward", "profit"),
        (LONG, "action", "decision"),
        (LONG, "probability", "likelihood"),
        (LONG, "next_state", "destination"),
        (PAIRS, "reward", "profit"),
    ],
)
def test_an_unknown_column_that_could_be_the_missing_one_is_asked_about(
    folder, table, column, header
):
    folder.save({"m.csv": text(table.rename(columns={column: header}))})
    for options in ("", "--normalize"):
        refusal = folder.refusal(f"{SOLVE} {options}")
        assert f"'{header}'" in refusal
        assert f"--column {column}=NAME" in refusal
    assert folder.values(f"{SOLVE} --column {column}={header}") == optimal()


def test_an_unknown_column_may_hold_costs_or_nothing_of_use(folder):
    folder.save({"m.csv": text(LONG.rename(columns={"reward": "outlay"}))})
    assert folder.values(f"{SOLVE} --column cost=outlay") == optimal(best=np.min)
    folder.save({"m.csv": text(CHAIN.rename(columns={"reward": "sample size"}))})
    reach = "solve m.csv --target dry --reach --column reward="
    assert folder.values(reach) == chances_of_running_dry()


BLANKS = MATRIX.replace(0, np.nan)
MATRICES = {
    "zeros": MATRIX.to_csv(),
    "blanks": BLANKS.to_csv(),
    "dashes": BLANKS.to_csv(na_rep="-"),
    "a corner": BLANKS.to_csv(index_label="From \\ To"),
    "semicolons": BLANKS.to_csv(sep=";", decimal=","),
    "tabs": BLANKS.to_csv(sep="\t"),
    "percentages": MATRIX.map("{:.1%}".format).to_csv(),
    "columns in another order": BLANKS.iloc[:, ::-1].to_csv(),
    "prefixes": BLANKS.add_prefix("to_").to_csv(index_label="state"),
    "totals": BLANKS.assign(Total=1).to_csv(),
    "a title": "Reservoir levels,,,,\n,,,,\n" + BLANKS.to_csv(),
    "no row for the last state": BLANKS[:3].to_csv(),
}


@cases("content", MATRICES)
def test_a_labelled_matrix_is_a_chain(folder, content):
    values = folder.save({"m.csv": content}).values("solve m.csv --target dry --reach")
    assert values == chances_of_running_dry()


@pytest.mark.parametrize("labels", ["0123", "SARP", ["AAA", "AA+", "AA-", "D"]], ids="".join)
def test_a_matrix_may_have_numbers_or_letters_for_states(folder, labels):
    folder.save({"m.csv": pd.DataFrame(P[0], list(labels), list(labels)).to_csv()})
    values = folder.values(f"solve m.csv --target {labels[3]} --reach")
    assert values == chances_of_running_dry(labels)


def test_a_matrix_by_columns_is_never_normalised_by_rows(folder):
    folder.save({"m.csv": MATRIX.T.to_csv()})
    for options in ("", "--normalize"):
        assert "swapped" in folder.refusal(f"solve m.csv --target dry --reach {options}")


@cases(
    "table",
    {
        "zeros": PAIRS,
        "blanks": PAIRS.replace(0, np.nan),
        "any order": PAIRS.iloc[::-1, [6, 1, 0, 4, 2, 5, 3]],
        "brackets": PAIRS.rename(columns={state: f"P({state})" for state in STATES}),
    },
)
def test_a_row_for_each_pair_has_a_column_for_each_next_state(folder, table):
    assert folder.save({"m.csv": text(table)}).values(SOLVE) == optimal()


BY_STATE = pd.DataFrame({"state": STATES, "reward": R[0]})
BY_PAIR = PAIRS[["state", "action", "reward"]]
BY_MOVE = np.arange(16.0).reshape(4, 4)
SECOND_TABLES = {
    "by state": (text(BY_STATE[::-1]), optimal(R[0])),
    "by pair": (text(BY_PAIR), optimal()),
    "by transition": (text(LONG.drop(columns="probability")), optimal()),
    "costs": (text(BY_PAIR.rename(columns={"reward": "cost"})), optimal(best=np.min)),
    "a column for each action": (
        pd.DataFrame(R.T, STATES, ACTIONS).to_csv(index_label="state"),
        optimal(),
    ),
    "a column for each next state": (
        pd.DataFrame(BY_MOVE, STATES, STATES).to_csv(),
        optimal((P * BY_MOVE).sum(axis=2)),
    ),
    "rows left out": (text(BY_STATE[:2]), optimal(R[0] * [1, 1, 0, 0])),
}


@cases("case", SECOND_TABLES)
def test_rewards_may_be_in_a_second_table(folder, case):
    rewards, expected = case
    folder.save({"m.csv": text(LONG.drop(columns="reward")), "r.csv": rewards})
    assert folder.values(f"{SOLVE} --state-rewards r.csv") == expected


@pytest.mark.parametrize(
    ("model", "rewards", "message"),
    [
        (LONG, "full,1", "a second table of rewards too"),
        (LONG.iloc[:, :4], "full,1\nfull,2", "line 3: an earlier row gives the same reward"),
        (LONG.iloc[:, :4], "flood,1", "'flood'"),
        (LONG.iloc[:, :4], "Full,1", "'Full' looks like 'full'"),
        (LONG.iloc[:, :4][LONG.state != "dry"], "dry,-4", "would never be paid"),
    ],
)
def test_a_second_table_that_does_not_fit_is_refused(folder, model, rewards, message):
    folder.save({"m.csv": text(model), "r.csv": f"state,reward\n{rewards}\n"})
    assert message in folder.refusal(f"{SOLVE} --state-rewards r.csv")


def paying(cells, delimiter=","):
    """A model in which state i is paid cells[i], once."""
    rows = [f'{i},sell,sold,1,"{cell}"'.split(",", 4) for i, cell in enumerate(cells)]
    return "\n".join(delimiter.join(row) for row in [HEADER.strip().split(","), *rows])


@pytest.mark.parametrize(
    ("delimiter", "amounts"),
    [
        (",", {"$4,200": 4200, "-$35": -35, "$-8": -8}),
        (",", {" $ 4,200.75 ": 4200.75, " $ (35.00)": -35, "($1,000.00)": -1000, " $ -   ": 0}),
        (",", {"4,200": 4200, "0.5": 0.5}),
        (",", {"4,200": 4200, "3,000,000": 3e6}),
        (",", {"4.200": 4.2, "7": 7}),
        (",", {"(12)": -12, "12-": -12, "\u221212": -12}),
        (",", {"₹12,34,567": 1234567}),
        (",", {"CHF 4'200.50": 4200.5}),
        (";", {"4.200,50 €": 4200.5, "-1.000 €": -1000}),
        (";", {"4\u202f200,5": 4200.5, "1\u00a0000": 1000}),
        (";", {"4,200": 4.2, "7": 7}),
    ],
)
def test_amounts_are_read_as_accounts_write_them(folder, delimiter, amounts):
    values = folder.save({"m.csv": paying(amounts, delimiter)}).values(SOLVE)
    assert [values[str(i)] for i in range(len(amounts))] == near(list(amounts.values()))


@pytest.mark.parametrize(
    ("delimiter", "cells", "message"),
    [
        (",", ["4,200", "7"], "'4,200' may be a decimal mark"),
        (";", ["4.200", "7"], "'4.200' may be a decimal mark"),
        (",", ["$4.200", "$7"], "'$4.200' may be a decimal mark"),
        (",", ["4.5", "4,5"], "one decimal mark"),
        (",", ["$4", "€4"], "one currency"),
        (",", ["-(4)"], "'-(4)'"),
        (",", ["$4k"], "'$4k'"),
        (",", ["1,23,4"], "'1,23,4'"),
    ],
)
def test_an_amount_in_doubt_is_refused(folder, delimiter, cells, message):
    assert message in folder.save({"m.csv": paying(cells, delimiter)}).refusal(SOLVE)


def test_only_rounding_may_leave_a_probability_below_zero(folder):
    rest = 1 - 0.9 - 0.1
    assert rest < 0
    rows = "up,go,up,{},1\nup,go,down,0.1,1\nup,go,lost,{},1\n"
    folder.save({"m.csv": HEADER + rows.format(0.9, rest)})
    assert folder.values(SOLVE)["up"] == near(1 / (1 - GAMMA * 0.9))
    folder.save({"m.csv": HEADER + rows.format(0.91, -0.01)})
    assert "line 4: probability is -0.01" in folder.refusal(SOLVE)


def saved(write):
    """The bytes that a function writes to a file."""
    file = io.BytesIO()
    write(file)
    return file.getvalue()


NUMBERED = np.array([(s, a, n, P[a, s, n], R[a, s]) for a, s, n in np.argwhere(P)])
NAMES = list(LONG.columns)
# R starts each row with its number, in quotes.
R_ROWS = [[f'"{i}"', *(f"{cell:g}" for cell in row)] for i, row in enumerate(NUMBERED, start=1)]


def savetxt(header, **options):
    return saved(lambda file: np.savetxt(file, NUMBERED, header=header, **options))


def from_r(names, delimiter):
    return "\n".join(map(delimiter.join, [[f'"{name}"' for name in names], *R_ROWS]))


@cases(
    "content",
    {
        "CRAAM": savetxt(
            "idstatefrom,idaction,idstateto,probability,reward",
            fmt="%g",
            delimiter=",",
            comments="",
        ),
        "savetxt": savetxt(" ".join(NAMES)),
        "savetxt with commas": savetxt(",".join(NAMES), delimiter=","),
        "savetxt with commas only in the header": savetxt(", ".join(NAMES), fmt="%.4f"),
        "savetxt with remarks": savetxt("A reservoir\n" + " ".join(NAMES), footer="The end"),
        "R write.csv": from_r(["", *NAMES], ","),
        "R write.table": from_r(NAMES, " "),
    },
)
def test_the_headers_of_other_programs_are_known(folder, content):
    assert folder.save({"m.csv": content}).values(SOLVE) == optimal(labels="0123")


LOOK_ALIKES = [
    ("In use", "in use"),
    ("in use", "in_use"),
    ("in use", "in  use"),
    ("in-use", "inuse"),
    ("idle", "idle."),
    ("Été", "été"),
    ("7", "07"),
]


@pytest.mark.parametrize(("one", "other"), LOOK_ALIKES)
@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("states", "{0},go,end,0.5,1\n{1},go,end,0.5,1\n"),
        ("actions", "up,{0},end,0.5,1\nup,{1},end,0.5,1\n"),
    ],
    ids=["states", "actions"],
)
def test_look_alikes_are_named_before_the_sums_that_they_break(folder, kind, rows, one, other):
    refusal = folder.save({"m.csv": HEADER + rows.format(one, other)}).refusal(SOLVE)
    assert all(part in refusal for part in (kind, f"'{one}'", f"'{other}'", "look alike"))
    assert "sum" not in refusal


LEARN = f"learn t.csv --method model --gamma {GAMMA}"
EVALUATE = f"evaluate m.csv --gamma {GAMMA} --policy t.csv"


@cases(
    "case",
    {
        "a matrix": ("solve t.csv --target up --reach", ",Up,down\nup,1,\ndown,1,\n"),
        "a log's states": (LEARN, "state,action,reward,next_state\nup,go,1,Up\n"),
        "a log's actions": (LEARN, "state,action,reward,next_state\ns,up,1,s\ns,Up,1,s\n"),
        "a policy's states": (EVALUATE, "state,action\nUp,up\n"),
        "a policy's actions": (EVALUATE, "state,action,probability\nup,up,0.5\nup,Up,0.5\n"),
        "terminal values": ("solve m.csv --horizon 2 --terminal-values t.csv", "state,value\nUp,1"),
    },
)
def test_look_alikes_are_named_in_every_table(folder, case):
    command, table = case
    refusal = folder.save({"m.csv": HEADER + "up,up,up,1,1\n", "t.csv": table}).refusal(command)
    assert "'up'" in refusal
    assert "'Up'" in refusal


@pytest.mark.parametrize(
    ("one", "other", "options"),
    [
        ("a", "A", ""),
        ("δ", "Δ", ""),
        ("B+", "B-", ""),
        ("1", "-1", ""),
        ("1 12", "11 2", ""),
        ("Aa", "AA", "--exact-labels"),
        ("NA", "None", "--exact-labels"),
    ],
)
def test_labels_that_are_meant_stay_apart(folder, one, other, options):
    rows = [(one, one, one, 1), (one, other, other, 1), (other, one, other, 3)]
    log = pd.DataFrame(rows, columns=["state", "action", "next_state", "reward"])
    folder.save({"t.csv": text(log), "m.csv": text(log.assign(probability=1))})
    for command in (SOLVE, LEARN):
        result = folder.answer(f"{command} {options}")
        assert result["values"] == near({one: 4, other: 6})
        assert result["policy"] == {one: other, other: one}


@pytest.mark.parametrize("mark", ["NA", "nan", "NULL", "#N/A", "<NA>", "None", "-", "?"])
def test_the_mark_of_a_missing_value_is_not_a_state(folder, mark):
    table = f"state,action,next_state,probability,reward,terminated\nup,go,{mark},1,3,"
    for command in (SOLVE, LEARN):
        refusal = folder.save({"m.csv": table + "0", "t.csv": table + "0"}).refusal(command)
        assert f"'{mark}'" in refusal
        assert "missing value" in refusal
    assert folder.save({"m.csv": table + "1"}).values(SOLVE)["up"] == near(3)


def workbook(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")


FOREIGN = {
    ".npy": saved(lambda file: np.save(file, P)),
    ".npz": saved(lambda file: np.savez(file, P=P)),
    "MATLAB": saved(lambda file: savemat(file, {"P": P})),
    "pickle": pickle.dumps(P),
    "Excel": saved(workbook),
    "bzip2": bz2.compress(text(LONG).encode()),
    "xz": lzma.compress(text(LONG).encode()),
    "UTF-16": text(LONG).encode("utf-16"),
    "DRN": "@type: DTMC\n@parameters\n\n@nr_states\n1\n@model\nstate 0 init\n",
    "JANI": '{"jani-version": 1, "name": "coin", "type": "dtmc"}',
    "POMDPX": '<?xml version="1.0"?>\n<pomdpx version="1.0">\n</pomdpx>\n',
    "PDDL": "(define (domain tanks)\n  (:requirements :probabilistic-effects))\n",
    "RDDL": "domain tanks {\n  pvariables {\n  };\n}\n",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_format_that_is_not_read_is_named(folder, name):
    assert name in folder.save({"m.csv": FOREIGN[name]}).refusal(SOLVE)


@pytest.mark.parametrize("file", ["p.csv", "p.json"])
def test_a_policy_with_stages_is_never_cut_to_its_first(folder, file):
    folder.save({"m.csv": text(LONG)}).run(f"solve m.csv --horizon 3 --output {file}")
    for question in ("--gamma 0.5", "--horizon 2"):
        assert "has 3 stages" in folder.refusal(f"evaluate m.csv {question} --policy {file}")
