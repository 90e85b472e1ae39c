"""Other people's files give their published answers."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
from test_cli import answer, run


@pytest.mark.parametrize(
    ("file", "options", "published"),
    [
        ("robot.tra", ["goal2", "--minimize"], 19 / 15),
        ("robot.tra", ["goal2"], np.inf),
        ("robot.tra", ["goal1", "--minimize"], np.inf),
        ("two_dice.tra", ["done"], 22 / 3),
        ("two_dice.tra", ["done", "--minimize"], 22 / 3),
        ("two_dice.tra", ["two", "--reach"], 1 / 36),
        ("two_dice.tra", ["seven", "--reach", "--minimize"], 6 / 36),
    ],
)
def test_model_checkers_files(public_data, file, options, published):
    found = answer("solve", public_data / "mdp" / file, "--target", *options)
    assert float(found["start_value"]) == pytest.approx(published, abs=1e-6)


def test_two_dice_take_as_long_under_any_policy(public_data):
    question = public_data / "mdp/two_dice.tra", "--target", "done"
    found = answer("evaluate", *question, "--policy", "uniform")
    assert found["start_value"] == pytest.approx(22 / 3, abs=1e-6)


def test_companions_by_option_and_from_python(client, public_data, tmp_path):
    folder = public_data / "mdp"
    (tmp_path / "m.tra.gz").write_bytes(gzip.compress((folder / "robot.tra").read_bytes()))
    labels = shutil.copy(folder / "robot.lab", tmp_path / "names")
    given = "--labels", labels, "--state-rewards", folder / "robot1.srew"
    found = answer("solve", tmp_path / "m.tra.gz", *given, "--target", "goal2", "--minimize")
    assert found["start_value"] == pytest.approx(19 / 15, abs=1e-6)
    for file, target, published in (("robot", "goal2", 19 / 15), ("two_dice", "done", 22 / 3)):
        solved = client.load_model(folder / f"{file}.tra").solve(target=target, minimize=True)
        assert solved.start_value == pytest.approx(published, abs=1e-6)


def test_normalizing_does_not_hide_an_ensemble(public_data):
    file = public_data / "mdp/riverswim_ensemble.csv"
    assert "'idoutcome'" in run("solve", file, "--gamma", 0.9, "--normalize", status=2).stderr


def test_the_course_log(public_data):
    file = public_data / "logs/aa228_small.csv"
    question = "learn", file, "--method", "model", "--gamma", 0.95
    summary = run(*question).stderr
    assert "50000 transitions" in summary
    assert "400 of the 400 pairs" in summary
    assert any("breaks" in line and line.endswith(" 494") for line in summary.splitlines())

    log = pd.read_csv(file)
    counts, paid = np.zeros((100, 4, 100)), np.zeros((100, 4))
    np.add.at(counts, (log.s - 1, log.a - 1, log.sp - 1), 1)
    np.add.at(paid, (log.s - 1, log.a - 1), log.r)
    values = np.zeros(100)
    for _ in range(600):
        values = ((paid + 0.95 * counts @ values) / counts.sum(axis=2)).max(axis=1)
    expected = {str(state + 1): value for state, value in enumerate(values)}
    assert answer(*question, "--caution", 0)["values"] == pytest.approx(expected, abs=1e-5)
