"""PRISM's language, against answers worked out by hand or by SciPy."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.stats import binom
from test_tables import Folder, cases, near

import markval


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace)


@pytest.fixture(params=[True, False], ids=["built", "unbuilt"])
def ask(request, client, tmp_path):
    """The answer to a property of a program."""

    def answer(program, query, **parameters):
        (tmp_path / "m.prism").write_text(program)
        model = client.load_model(tmp_path / "m.prism", parameters=parameters, build=request.param)
        return model.solve(property=query)

    return answer


# A walk from 2 that stops at 0 or at 4.
WALK = """dtmc
const double up = 0.4;
const int N = 4;
formula inside = x > 0 & x < N;
module walk
  x : [0..N] init 2;
  [move] inside -> up : (x'=x+1) + 1-up : (x'=x-1);
endmodule
label "top" = x = N;
rewards "moves" [move] true : 1; endrewards
rewards "height" true : x; endrewards
"""
STEP = np.diag([0, 0.4, 0.4, 0.4], 1) + np.diag([0.6, 0.6, 0.6, 0], -1) + np.diag([1, 0, 0, 0, 1])
AFTER = [np.linalg.matrix_power(STEP, steps)[2] for steps in range(9)]
HEIGHTS = np.arange(5)
TOP = 0.16 / 0.52


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ('P=? [ F "top" ]', TOP),
        ("P=? [ x>1 U x=N ]", 0.16 / 0.76),
        ('P=? [ F<=4 "top" ]', AFTER[4][4]),
        ('P=? [ F<4 "top" ]', AFTER[3][4]),
        ("P=? [ F<=(N-2) x=0 ]", 0.36),
        ("P=? [ F[3,3] x=3 ]", AFTER[3][3]),
        ("P=? [ F=3 x=3 ]", AFTER[3][3]),
        ("P=? [ inside U>=3 x=4 ]", TOP - 0.16),
        ("P=? [ inside U[3,4] x=4 ]", 0.48 * 0.16),
        ('P=? [ F "deadlock" ]', 1),
        ('P=? [ F !"init" & x=2 ]', 0),
        ("R=? [ F !inside ]", 2 / 0.52),
        ('R{"height"}=? [ C<=5 ]', sum(AFTER[:5]) @ HEIGHTS),
        ("R{2}=? [ I=5 ]", AFTER[5] @ HEIGHTS),
        ('R{"height"}=? [ S ]', 4 * TOP),
        ('R=? [ F "top" ]', np.inf),
        ("R=? [ C ]", 2 / 0.52),
        ("T=? [ F !inside ]", 2 / 0.52),
        ('S=? [ "top" ]', TOP),
        ('filter(max, P=? [ F "top" ], inside)', 0.4 + 0.6 * TOP),
        ('filter(avg, P=? [ F "top" ], x=0 | x=4)', 0.5),
    ],
)
def test_properties_of_a_chain(ask, query, value):
    assert ask(WALK, query).start_value == near(value)


# A job is done at once for 5, or is tried for 1 and may then be done, lost or tried again.
JOB = """mdp
module job
  s : [0..2];
  [sure] s=0 -> (s'=1);
  [try] s=0 -> 0.3 : (s'=1) + 0.2 : (s'=2) + 0.5 : true;
  [wait] s=0 -> true;
endmodule
rewards [sure] true : 5; [try] true : 1; endrewards
"""


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("Pmax=? [ F s=2 ]", 0.4),
        ("Pmin=? [ F s=1 ]", 0),
        ("Pmax=? [ F<=2 s=2 ]", 0.3),
        ("Rmin=? [ F s=1 ]", 5),  # Only a policy that is sure to arrive counts.
        ("Rmin=? [ F s>0 ]", 2),
        ("Rmax=? [ F s>0 ]", np.inf),
        ("Rmax=? [ C<=2 ]", 5),
        ("Tmin=? [ F s>0 ]", 1),
        ("Smax=? [ s=2 ]", 0.4),
    ],
)
def test_properties_with_choices(ask, query, value):
    assert ask(JOB, query).start_value == near(value)


# Two modules take part in a service, whose rate is the product of theirs.
QUEUE = """ctmc
module queue
  n : [0..3];
  [] n<3 -> 2 : (n'=n+1);
  [serve] n>0 -> 1.5 : (n'=n-1);
endmodule
module server
  [serve] true -> 2 : true;
endmodule
rewards "length" true : n; endrewards
rewards "served" [serve] true : 1; endrewards
"""
Q = np.diag([2.0] * 3, 1) + np.diag([3.0] * 3, -1) - np.diag([2, 5, 5, 3])
FULL_STOPS = Q * np.array([[1], [1], [1], [0]])
SHARES = np.array([27, 18, 12, 8]) / 65
TIME_SPENT = expm(np.block([[Q, np.eye(4)], [np.zeros((4, 8))]]) * 1.5)[0, 4:]


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("S=? [ n=3 ]", SHARES[3]),
        ('R{"served"}=? [ S ]', 3 * (1 - SHARES[0])),
        ("P=? [ F<=1.5 n=3 ]", expm(1.5 * FULL_STOPS)[0, 3]),
        ("P=? [ F[1,1.5] n=3 ]", expm(Q)[0] @ expm(0.5 * FULL_STOPS)[:, 3]),
        ("P=? [ n<3 U>=1 n=3 ]", 1 - expm(FULL_STOPS)[0, 3]),
        ("R=? [ I=1.5 ]", expm(1.5 * Q)[0] @ np.arange(4)),
        ("R=? [ C<=1.5 ]", TIME_SPENT @ np.arange(4)),
        ('R{"served"}=? [ C<=1.5 ]', 3 * TIME_SPENT[1:].sum()),
        ("T=? [ F n=3 ]", np.linalg.solve(-Q[:3, :3], np.ones(3))[0]),
    ],
)
def test_properties_in_continuous_time(ask, query, value):
    assert ask(QUEUE, query).start_value == near(value)


def test_a_rare_event_has_its_own_digits(ask):
    program = "dtmc module m n : [0..30]; [] n<30 -> 0.1 : (n'=n+1) + 0.9 : true; endmodule"
    found = ask(program, "P=? [ F<=40 n=30 ]").start_value
    assert found == pytest.approx(binom.sf(29, 40, 0.1), rel=1e-6, abs=0)


COINS = """dtmc
global heads : [0..2];
module first
  a : [0..2];
  [] a=0 -> 0.3 : (a'=1) & (heads'=heads+1) + 0.7 : (a'=2);
  [again] a>0 & b>0 -> 0.5 : (a'=1) + 0.5 : (a'=2);
endmodule
module second = first [a=b, b=a] endmodule
"""


def test_modules_are_renamed_and_share_globals_and_actions(ask):
    assert ask(COINS, "P=? [ F heads=2 ]").start_value == near(0.09)
    # Of two commands that are enabled, a chain takes each with the same chance.
    assert ask(COINS, "P=? [ F<=1 a=1 ]").start_value == near(0.15)
    assert ask(COINS, "S=? [ a=1 & b=2 ]").start_value == near(0.25)


def test_several_initial_states_give_a_range(ask):
    program = WALK.replace(" init 2", "") + "init inside endinit"
    assert ask(program, 'P=? [ F "top" ]').start_range == near((0.4 * TOP, 0.4 + 0.6 * TOP))


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("7/2", 3.5),
        ("2+3*4-1-1", 12),
        ("-2*-3", 6),
        ("mod(-7, 3)", 2),
        ("floor(-1.5) + ceil(1.2) + round(2.5)", 3),
        ("pow(2, 10) + log(8, 2)", 1027),
        ("2^3", 8),
        ("max(1, 5, 3) - min(4, 2)", 3),
        ("func(max, 1, 2)", 2),
        ("true => false ? 1 : 2", 2),
        ("!1=2 & (false <=> false) | false ? 1 : 0", 1),
        ("1e1 + .5", 10.5),
    ],
)
def test_expressions(ask, expression, value):
    program = f"dtmc module m x : bool; endmodule rewards true : {expression}; endrewards"
    assert ask(program, "R=? [ I=0 ]").start_value == near(value)


def test_a_question_may_change_the_constants(client, tmp_path):
    (tmp_path / "m.prism").write_text(WALK.replace(" = 0.4", "").replace(" = 4", ""))
    with pytest.raises(markval.InputError, match=r"(?=.*up)(?=.*N)"):
        client.load_model(tmp_path / "m.prism")
    model = client.load_model(tmp_path / "m.prism", parameters={"up": 0.4, "N": 4})
    assert model.solve(property='P=? [F "top"]').start_value == near(TOP)
    fair = model.solve(property='P=? [F "top"]', parameters={"up": 0.5, "N": 10})
    assert fair.start_value == near(0.2)


PROPERTIES = """const int k;
label "low" = x < 2;
// The chance of a win.
"win": P=? [ F "top" ];
P=? [ F<=k "low" ]
"""


def test_a_file_of_properties(folder, client):
    folder.save({"m.prism": WALK, "m.props": PROPERTIES})
    command = "solve m.prism --properties m.props --const k=1"
    assert folder.answer(command + " --property win")["start_value"] == near(TOP)
    rows = folder.answer(command)["properties"]
    assert [row["start_value"] for row in rows] == near([TOP, 0.6])
    assert "0.307692" in folder.run(command).stdout
    model = client.load_model(folder.path / "m.prism", properties=folder.path / "m.props")
    assert model.solve(property="2", parameters={"k": 1}).start_value == near(0.6)


def test_results_name_the_variables(folder):
    folder.save({"m.prism": JOB}).run("solve m.prism --target s=1 --reach --output best.csv")
    assert "s=0,sure" in (folder.path / "best.csv").read_text()
    again = folder.answer("evaluate m.prism --policy best.csv --target s=1")
    assert again["start_value"] == near(5)


@cases(
    "content",
    {
        "Windows": b"\xef\xbb\xbf" + WALK.replace("\n", "\r\n").encode(),
        "an old Mac": ("// A walk\n" + WALK).replace("\n", "\r").encode(),
        "a comment in Latin-1": "// Café\n".encode("latin-1") + WALK.encode(),
        "gzip": gzip.compress(WALK.encode()),
        "the type last": WALK.replace("dtmc", "") + "probabilistic",
    },
)
def test_a_program_as_people_save_it(folder, content):
    answer = folder.save({"m.txt": content}).answer("solve m.txt --target top --reach")
    assert answer["start_value"] == near(TOP)


def module(body, kind="dtmc"):
    return f"{kind}\nmodule m\n  x : [0..2];\n  {body}\nendmodule\n"


@cases(
    "case",
    {
        "a missing semicolon": (module("[] x=0 -> (x'=1)"), "line 5, column 1"),
        "an unknown name": (module("[] y=0 -> (x'=1);"), "line 4, column 6.*'y'"),
        "a number as a guard": (module("[] x+1 -> (x'=1);"), "line 4"),
        "a fraction in an integer": (module("[] true -> (x'=(x+1)/2);"), "line 4"),
        "out of range": (module("[] true -> (x'=x+1);"), "(?=.*x=2)(?=.*line 4)"),
        "short of 1": (module("[] true -> 0.5 : (x'=1);"), "(?=.*0.5)(?=.*line 4)"),
        "a negative rate": (module("[] true -> -1 : (x'=1);", "ctmc"), "(?=.*-1)(?=.*line 4)"),
        "a name used twice": (module("x : bool;"), "line 4.*'x'"),
        "a circle of formulas": (
            module("[] f -> true;") + "formula f = g; formula g = f;",
            "itself",
        ),
        "another's variable": (module("") + "module n [] true -> (x'=1); endmodule", "line 6"),
        "clocks": (module("c : clock;", "pta"), "line 1, column 1.*pta"),
        "observables": (module("", "pomdp"), "line 1, column 1.*pomdp"),
        "a system": (module("") + "system m endsystem", "line 6, column 1.*system"),
        "intervals": (module("[] true -> [0.1,0.9] : (x'=1);"), "x=0.*highs to 0.9"),
        "deep brackets": (module(f"[] {'(' * 10**5}true -> true;"), "deep|nested"),
    },
)
def test_a_program_is_refused_with_its_place(client, tmp_path, case):
    program, message = case
    (tmp_path / "m.prism").write_text(program)
    with pytest.raises(markval.InputError, match=message):
        client.load_model(tmp_path / "m.prism")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("P=? [ F s=1 ]", "Pmin|Pmax"),
        ("P>=0.5 [ F s=1 ]", "column 2"),
        ("Pmax=? [ G s=1 ]", "column 10.*G"),
        ("Pmax=? [ X s=1 ]", "column 10.*X"),
        ("multi(Pmax=? [ F s=1 ], R<=2 [ C ])", "multi"),
        ('Pmax=? [ F "won" ]', "won"),
        ('R{"fuel"}max=? [ F s=1 ]', "fuel"),
        ("Pmax=? [ F<=1.5 s=1 ]", "whole|int"),
        ("Pmax=? [ F<=s s=1 ]", "constant"),
    ],
)
def test_a_property_is_refused_by_name(ask, query, message):
    with pytest.raises(markval.InputError, match=message):
        ask(JOB, query)


def test_properties_are_asked_of_any_model(client):
    model = client.create_model(STEP, HEIGHTS, start=np.eye(5)[2], state_labels=list("abcde"))
    assert model.solve(property='P=? [ !"b" U "e" ]').start_value == near(0.16 / 0.76)


@pytest.mark.parametrize("weight", ["probability", "rate"])
def test_a_terminal_state_stays_where_it_is(client, weight):
    rows = [("ok", "use", "dead", 0.25), ("ok", "use", "sold", 0.75), ("ok", "sell", "sold", 1)]
    table = pd.DataFrame(rows, columns=["state", "action", "next_state", weight])
    model = client.load_model(table, start="ok")
    for query in 'Smax=? [ "dead" ]', 'Pmax=? [ F>=50 "dead" ]', 'Pmax=? [ F[50,50] "dead" ]':
        answer = model.solve(property=query)
        assert answer.start_value == near(0.25)
        assert answer.policy.tolist() == [0, -1, -1]
    assert model.solve(property='Smin=? [ "sold" ]').start_value == near(0.75)
    assert model.evaluate("uniform", property='S=? [ "dead" ]').start_value == near(0.125)
    with pytest.raises(markval.MarkvalError, match="end the episode"):
        client.load_model(table.assign(terminated=True)).solve(property='Smax=? [ "dead" ]')
