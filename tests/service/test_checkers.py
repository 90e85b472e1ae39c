"""The explicit files of PRISM and Storm give one whole reward structure, or a refusal."""

import numpy as np
import pytest
from test_files import GAMMA
from test_tables import Folder, cases, near

SOLVE = f"solve m.tra --gamma {GAMMA}"
# State 2 is a deadlock, which has no line in the file and stays where it is.
TRANSITIONS = "0 1 0.75\n0 2 0.25\n1 0 0.5\n1 2 0.5\n"
P = np.array([[0, 0.75, 0.25], [0.5, 0, 0.5], [0, 0, 1]])
# Each structure's rewards of states, and of transitions.
STRUCTURES = {
    "time": ({0: 1, 2: 3}, {(0, 1): 8}),
    "energy": ({1: 20}, {(0, 2): 40, (1, 0): 60}),
}


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace).save({"m.tra": "3 4\n" + TRANSITIONS})


def prism(name, kind, lines, declared):
    comments = f'# Reward structure "{name}"\n# {kind} rewards\n' if declared else ""
    return f"{comments}3 {len(lines)}\n" + "".join(lines)


def srew(name, declared=True):
    return prism(name, "State", [f"{s} {r}\n" for s, r in STRUCTURES[name][0].items()], declared)


def trew(name, declared=True):
    lines = [f"{s} {n} {r}\n" for (s, n), r in STRUCTURES[name][1].items()]
    return prism(name, "Transition", lines, declared)


def expected(states=None, transitions=None):
    """The values under one structure's rewards of states, and one's of transitions."""
    rewards = np.zeros(3)
    for s, reward in STRUCTURES[states][0].items() if states else ():
        rewards[s] += reward
    for (s, n), reward in STRUCTURES[transitions][1].items() if transitions else ():
        rewards[s] += P[s, n] * reward
    return near(dict(zip("012", np.linalg.solve(np.eye(3) - GAMMA * P, rewards), strict=True)))


def two_structures(declared=True):
    return {
        f"m{i}.{write.__name__}": write(name, declared)
        for i, name in enumerate(STRUCTURES, start=1)
        for write in (srew, trew)
    }


@cases(
    "files",
    {
        "declared": {"m.srew": srew("time"), "m.trew": trew("time")},
        "undeclared": {"m.srew": srew("time", False), "m.trew": trew("time", False)},
        "numbered": {"m1.srew": srew("time"), "m1.trew": trew("time")},
        "Storm": {
            "m.tra": "dtmc\n" + TRANSITIONS,
            "m.state.rew": "0 1\n2 3\n",
            "m.trans.rew": "0 1 8\n",
        },
    },
)
def test_a_structure_is_taken_whole_even_if_one_file_is_named(folder, files):
    *_, states, transitions = files
    folder.save(files)
    for options in ("", f"--state-rewards {states}", f"--transition-rewards {transitions}"):
        assert folder.values(f"{SOLVE} {options}") == expected("time", "time")


@pytest.mark.parametrize("declared", [True, False])
def test_one_of_several_structures_must_be_chosen(folder, declared):
    files = two_structures(declared)
    refusal = folder.save(files).refusal(SOLVE)
    assert all(f"'{name}'" in refusal for name in files)
    assert folder.values(f"{SOLVE} --state-rewards m1.srew") == expected("time", "time")
    assert folder.values(f"{SOLVE} --transition-rewards m2.trew") == expected("energy", "energy")


def test_two_structures_are_never_added(folder):
    folder.save({"m.srew": srew("time"), "m.trew": trew("energy")})
    for options in ("", "--state-rewards m.srew --transition-rewards m.trew"):
        refusal = folder.refusal(f"{SOLVE} {options}")
        assert "'time'" in refusal
        assert "'energy'" in refusal
    assert folder.values(f"{SOLVE} --state-rewards m.srew") == expected(states="time")
    assert folder.values(f"{SOLVE} --transition-rewards m.trew") == expected(transitions="energy")


def test_a_probability_needs_no_choice_of_structure(folder):
    values = folder.save(two_structures()).values("solve m.tra --target 1 --reach")
    assert values == near({"0": 0.75, "1": 1, "2": 0})


def test_the_files_of_another_model_are_left_alone(folder):
    folder.save({"m.srew": srew("time"), "m2.tra": "3 4\n" + TRANSITIONS, "m2.trew": trew("time")})
    assert folder.values(SOLVE) == expected(states="time")


def test_a_deadlock_goes_on_earning_its_reward(folder):
    folder.save({"m.srew": srew("time")})
    assert folder.values(SOLVE)["2"] == near(3 / (1 - GAMMA))
    assert folder.values("solve m.tra --horizon 4")["2"] == near(12)
    folder.save({"m.tra": "3 2 2\n0 0 1 1 left\n0 1 2 1 right\n"})
    result = folder.answer(SOLVE)
    assert result["values"] == near({"0": 4, "1": 0, "2": 6})
    assert result["policy"]["0"] == "right"


@cases(
    "case",
    {
        "two files of labels": ({"m.lab": '0="init"\n', "m.old.lab": '0="init"\n'}, "--labels"),
        "a reward twice": ({"m.srew": "3 2\n0 1\n0 2\n"}, "given twice"),
        "no such transition": ({"m.trew": "3 1\n0 0 5\n"}, "no such transition"),
        "another model's size": ({"m.srew": "4 1\n0 1\n"}, "a model of 3 states"),
        "rewards cut short": ({"m.srew": "3 2\n0 1\n"}, "the first line promises"),
        "two transitions that fit": (
            {"m.tra": "2 2\n0 1 0.5 send\n0 1 0.5 drop\n", "m.trew": "2 1\n0 1 5\n"},
            "fits several transitions",
        ),
    },
)
def test_files_that_leave_a_doubt_are_refused(folder, case):
    files, message = case
    assert message in folder.save(files).refusal(SOLVE)
