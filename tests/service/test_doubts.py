"""Where a file could be read in two ways, it is read as it was meant or the doubt is named."""

import numpy as np
import pandas as pd
import pytest
from test_tables import Folder, cases, near

LEARN = "learn f.csv --method model --gamma 0.5"
SOLVE = "solve f.csv --gamma 0.5"
REACH = "solve f.csv --target b --reach"
H = "state,action,next_state,probability,reward\n"
BARE = "state,action,next_state,probability\na,x,a,.5\na,x,b,.5\na,y,b,1\nb,x,b,1\n"
SECOND = SOLVE + " --state-rewards r.csv"
TRA = "3 3\n0 1 0.5\n0 2 0.5\n1 1 1\n"
ORDERED = {"s0": 0.5, "s1": 1, "s2": 0}


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace)


def log(header, times, order=(0, 1, 2), expected=ORDERED):
    rows = "".join(f"1,{times[i]},s{i},go,{i}\n" for i in order)
    return LEARN, {"f.csv": f"episode,{header},state,action,reward\n{rows}"}, expected


def one(command, content, expected, **others):
    return (
        command,
        {"f.csv": content} | {k.replace("_", "."): v for k, v in others.items()},
        expected,
    )


def ends(flags, cells, value):
    return one(
        LEARN,
        f"state,action,reward,next_state,{flags}\nup,go,1,up,{cells}\n",
        value if isinstance(value, str) else {"up": value},
    )


def structure(name, body):
    return f"# Reward structure{name}\n3 1\n{body}\n"


MIXED = (1, 0, 2)
# A command, its files, and the right values or else words of the refusal.
DOUBTFUL = {
    "sorted, year and period": log("year,period", ["2023,11", "2023,12", "2024,1"]),
    "sorted, day and step": log("day,step", ["1,1", "1,2", "2,0"]),
    "sorted, months wrap": log("month", ["Nov", "Dec", "Jan"]),
    "sorted, past midnight": log("time", ["23:50", "23:59", "00:05"]),
    "sorted, am and pm": log("time", ["9am", "11am", "1pm"]),
    "sorted, units": log("time", ["6 weeks", "3 months", "1 year"]),
    "sorted, negative days": log("day", ["day -2", "day -1", "day 0"]),
    "sorted, thousands": log("step", ['"999"', '"1,000"', '"1,001"']),
    "sorted, yy-mm-dd": log("date", ["23-12-31", "24-01-01", "24-01-02"]),
    **{
        f"order by {h}": log(h, [0, 1, 2], MIXED, "--column step=NAME")
        for h in ("step_count", "time_ms", "visit", "round", "epoch", "stage", "seq")
    },
    "order by visit_date": log("visit_date", ["2024-01-01", "2024-01-02", "2024-01-03"], MIXED),
    "hour and minute": log("hour,minute", ["1,10", "1,30", "2,0"], MIXED),
    "weekdays": log("day", ["Mon", "Tue", "Wed"], MIXED),
    "foreign months": log("date", ["okt 2023", "dez 2023", "mai 2024"], MIXED, "'dez 2023'"),
    **{
        f"episode in {h}": one(
            LEARN,
            f"{h},state,action,reward\n1,a,x,1\n1,b,x,2\n2,c,x,2\n2,d,x,1\n",
            {"a": 1, "b": 0, "c": 2, "d": 0},
        )
        for h in ("episode_num", "Episode #")
    },
    "panel with an unknown id": one(
        LEARN,
        "store,month,state,action,reward\np,1,a,x,1\nq,1,c,x,2\np,2,b,x,2\nq,2,d,x,1\n",
        "--column episode=NAME",
    ),
    "time limit in infos": ends("dones,infos", "True,\"{'TimeLimit.truncated': True}\"", 2),
    "done beside is_terminal": ends("done,is_terminal", "1,0", 2),
    "absorbing": ends("absorbing,last", "1,1", 1),
    "end": ends("end", "1", "--column done=NAME"),
    "not done": ends("not_done", "0", 1),
    "masks": ends("masks", "0", "--column continues=NAME"),
    "missing states within a log": one(
        LEARN, "state,action,reward\na,go,1\n?,go,0\na,go,1\n", "missing value"
    ),
    "is_terminal in a model": one(
        SOLVE, H.strip() + ",is_terminal\na,x,a,1,1,True\n", "--column terminated=NAME"
    ),
    **{
        f"second table {h}": one(SECOND, BARE, "cost if less is", r_csv=f"state,{h}\na,1\nb,2\n")
        for h in ("Cost ($)", "annual_cost", "loss")
    },
    "second table by next state": one(
        SECOND, BARE, {"a": 4, "b": 4}, r_csv="next_state,reward\na,1\nb,2\n"
    ),
    "second table by numbered action": one(
        SECOND,
        "state,action,next_state,probability\n0,0,0,1\n0,1,0,1\n1,0,1,1\n",
        {"0": 10, "1": 2},
        r_csv="action,reward\n0,1\n1,5\n",
    ),
    "second table with an unknown action column": one(
        SECOND, BARE, "seems to hold actions", r_csv="state,decision,reward\na,x,1\nb,x,2\n"
    ),
    "second table with no such pair": one(
        SECOND, BARE, "no row in the model", r_csv="state,action,reward\na,x,1\nb,y,30\n"
    ),
    "second table, states or actions": one(
        SECOND,
        "state,action,next_state,probability\n0,0,0,.5\n0,0,1,.5\n0,1,1,1\n1,0,1,1\n1,1,0,1\n",
        "actions or next states",
        r_csv=",0,1\n0,1,3\n1,5,2\n",
    ),
    "R header with a dot": one(
        SOLVE, "state,new,worn.out,reward\nnew,.5,.5,1\nworn out,0,1,2\n", "in the place of"
    ),
    "a column of row counts": one(
        SOLVE + " --normalize",
        "state,new,worn,reward,n\nnew,5,5,1,10\nworn,0,4,2,4\n",
        {"new": 8 / 3, "worn": 4},
    ),
    "pandas index name": one(REACH, "to,a,b\nfrom,,\na,.5,.5\nb,,1\n", {"a": 1, "b": 1}),
    "rates in the corner": one(
        REACH + " --normalize", "rate per hour,a,b\na,-,2\nb,1,-\n", "seems to hold rates"
    ),
    "decimal labels": one(SOLVE, H + "1.5,x,1.50,1,1\n", "look alike"),
    "stray bracket": one(SOLVE, H + "good,x,good),1,1\n", "look alike"),
    **{
        f"missing {m}": one(SOLVE, H + f"a,x,{m},1,1\n", "missing value")
        for m in ("#NUM!", "N.A.", "(blank)")
    },
    "stages in columns": one(
        "evaluate f.csv --gamma .5 --policy p.csv",
        H + "a,x,a,1,1\na,y,a,1,2\n",
        "several stages",
        p_csv="state,action,action.1\na,x,y\n",
    ),
    "occupancy with no rewards": one("solve f.csv --average --occupancy", BARE, "needs rewards"),
    "half a structure": one(
        "solve m.tra --gamma .5 --state-rewards m1.srew",
        "",
        {"0": 5.5, "1": 0, "2": 2},
        m_tra=TRA,
        m1_srew=structure(' "a"', "2 1"),
        m2_trew=structure(' "a"', "0 1 10"),
        m2_srew=structure(' "b"', "2 3"),
    ),
    "unnamed and named structures added": one(
        "solve m.tra --gamma .5",
        "",
        "several reward structures",
        m_tra=TRA,
        m_srew=structure("", "2 1"),
        m_trew=structure(' "b"', "0 1 10"),
    ),
}
BOTH = {"a": 1, "b": 1}
ORDINARY = {
    "R write.table matrix": one(REACH, '"a" "b"\n"a" 0.5 0.5\n"b" 0 1\n', BOTH),
    "matrix from cell B2": one(REACH, ",,,\n,,a,b\n,a,.5,.5\n,b,,1\n", BOTH),
    "a state called total": one(
        SOLVE,
        "state,partial,total,reward\npartial,.5,.5,1\ntotal,0,1,2\n",
        {"partial": 8 / 3, "total": 4},
    ),
    "wide with notes": one(
        SOLVE,
        "state,action,a,b,reward,notes\na,x,.5,.5,1,hello\nb,x,0,1,2,\n",
        {"a": 8 / 3, "b": 4},
    ),
    "header comment with no space": one(SOLVE, "#" + H + "0,0,0,1,1\n", {"0": 2}),
    "R next.state": one(SOLVE, H.replace("next_", "next.") + "a,x,a,1,1\n", {"a": 2}),
    "second table from a Series": one(SECOND, BARE, {"a": 3, "b": 4}, r_csv=",0\na,1\nb,2\n"),
    "second table by action, blank corner": one(
        SECOND, BARE, {"a": 5, "b": 4}, r_csv=",x,y\na,1,3\nb,2,\n"
    ),
    "blank time-limit flag": ends("done,TimeLimit.truncated", "True,", 1),
    "Excel months": log("month", ["Dec-23", "Jan-24", "Feb-24"], MIXED),
    "equal dates with next states": one(
        LEARN,
        "episode,date,state,action,reward,next_state\n1,2024-01-02,b,0,1,a\n1,2024-01-01,a,0,1,a\n1,2024-01-01,a,0,1,b\n",
        {"a": 2, "b": 2},
    ),
}


@cases("case", DOUBTFUL | ORDINARY)
def test_read_or_refused(folder, case):
    command, files, expected = case
    if isinstance(expected, str):
        assert expected in folder.save(files).refusal(command)
    else:
        assert folder.save(files).values(command) == near(expected)


@pytest.mark.parametrize("arrangement", ["by episode", "by time", "shuffled"])
@pytest.mark.parametrize("column", ["step", "date"])
def test_a_gap_in_a_panel_is_not_one_step(folder, column, arrangement):
    rng = np.random.default_rng(0)
    whole = pd.DataFrame({"episode": np.repeat(range(30), 12), "step": np.tile(range(12), 30)})
    # The states go round in a ring, so any other move is one across a gap.
    whole = whole.assign(state=(whole.episode + whole.step) % 3, reward=lambda t: t.state)
    whole["date"] = [f"2030-{step + 1:02}-01" for step in whole.step]
    kept = whole[rng.random(len(whole)) > 0.15]
    arranged = {
        "by episode": kept,
        "by time": kept.sort_values("step", kind="stable"),
        "shuffled": kept.sample(frac=1, random_state=0),
    }[arrangement]
    folder.save({"f.csv": arranged[["episode", column, "state", "reward"]].to_csv(index=False)})
    ring = np.linalg.solve(np.eye(3) - 0.5 * np.roll(np.eye(3), 1, axis=1), range(3))
    assert folder.values(LEARN) == near(dict(zip("012", ring, strict=True)))
    assert f"gaps in '{column}'" in folder.run(LEARN).stderr


def test_a_probability_is_not_negative(folder):
    assert folder.save({"m.tra": TRA}).values("solve m.tra --target 2 --reach")["1"] == 0
