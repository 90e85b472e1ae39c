"""Features, simulation and learning on the command line."""

import gzip
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_cli import HEADER, answer, run


@pytest.fixture
def walk(tmp_path):
    """A fair walk on 1 to 5, which is paid 1 for leaving on the right."""
    rows = (f"{s},go,{s + d},0.5,{int(s + d == 6)}\n" for s in range(1, 6) for d in (-1, 1))
    (tmp_path / "walk.csv").write_text(HEADER + "".join(rows))
    return tmp_path / "walk.csv"


@pytest.fixture
def blocks(tmp_path):
    (tmp_path / "blocks.csv").write_text("state,group\n1,low\n2,low\n3,low\n4,high\n5,high\n")
    return tmp_path / "blocks.csv"


def simulate(model, *options):
    return run("simulate", model, "--policy", "uniform", *options).stdout


def test_a_partition_from_the_model_and_from_its_log(walk, blocks):
    options = "--gamma", 1, "--features", blocks, "--lambda", 0.5
    exact = answer("evaluate", walk, "--policy", "uniform", "--start", 3, *options)
    assert [exact["values"][s] for s in "0356"] == pytest.approx([0, 0.45, 0.7, 0], abs=1e-6)
    log = simulate(walk, "--episodes", 30_000, "--start", 3)
    for method in ("td", "lstd"):
        found = answer("learn", "-", "--method", method, *options, input=log)
        assert [found["values"][s] for s in "35"] == pytest.approx([0.45, 0.7], abs=0.02)
        assert "error_bound" not in found
        assert found["interval"][0] < 0.5 < found["interval"][1]  # The truth, not the block's.


def test_a_seed_gives_one_log(walk):
    first, again, other = (simulate(walk, "--episodes", 20, "--seed", s) for s in (1, 1, 2))
    assert first == again != other
    assert first.startswith("state,action,reward,next_state,terminated,truncated,episode,prob")


def test_counts_give_an_interval_and_a_model(walk, tmp_path):
    log = simulate(walk, "--episodes", 2000, "--start", 2)
    counted = tmp_path / "counted.csv"
    options = "--method", "model", "--gamma", 1, "--export-model", counted
    found = answer("learn", "-", *options, input=log)
    low, high = found["interval"]
    assert low < 1 / 3 < high < low + 0.05
    solved = answer("solve", counted, "--gamma", 1)
    assert solved["values"]["2"] == pytest.approx(found["start_value"], abs=1e-5)


@pytest.mark.parametrize(
    "method", ["model", "q", "sarsa", "melo-ribeiro", "interpolated-q", "soft-aggregation"]
)
def test_every_method_of_control_learns_from_points(method):
    rng = np.random.default_rng(0)
    rows = ["state_0,state_1,action,reward,next_state_0,next_state_1,terminated"]
    for x, y, bet in zip(rng.random(20_000), rng.random(20_000), [0, 1] * 10_000, strict=True):
        rows.append(f"{x},{y},{'bet' if bet else 'pass'},{bet * (x - 0.5)},0,0,1")
    box = "--low", "0,0", "--high", "1,1", "--features", "grid:6"
    found = answer("learn", "-", "--method", method, "--gamma", 0.9, *box, input="\n".join(rows))
    assert (found["policy"]["0.2,0.4"], found["policy"]["0.8,0.4"]) == ("pass", "bet")
    assert found["values"]["0.8,0.4"] == pytest.approx(0.3, abs=0.05)


def test_a_learned_policy_is_saved_evaluated_and_exported(maintenance, address, workspace):
    remote = "--server", address, "--workspace", workspace
    log = simulate(maintenance, "--episodes", 100)
    options = "--method", "model", "--gamma", 0.9, "--save-policy", "learned"
    run("learn", "-", *options, *remote, input=log)
    best = answer("solve", maintenance, "--gamma", 0.9)["values"]
    hosted = answer("evaluate", maintenance, "--policy", "learned", "--gamma", 0.9, *remote)
    table = run("policies", "export", "learned", *remote).stdout
    exported = answer("evaluate", maintenance, "--policy", "-", "--gamma", 0.9, input=table)
    assert hosted["values"] == exported["values"] == pytest.approx(best, abs=1e-5)


def test_solving_on_anchors(walk):
    found = answer("solve", walk, "--gamma", 0.9, "--features", "grid:7")
    exact = answer("solve", walk, "--gamma", 0.9)
    assert_allclose(list(found["values"].values()), list(exact["values"].values()), atol=1e-5)


def test_divergence_has_its_own_status(tmp_path):
    (tmp_path / "features.csv").write_text("state,size\na,1\nb,2\n")
    log = "state,action,reward,next_state\n" + "a,go,1,b\n" * 2000
    options = "--method", "td", "--gamma", 0.99, "--features", tmp_path / "features.csv"
    assert "diverged" in run("learn", "-", *options, input=log, status=3).stderr


@pytest.mark.parametrize("ending", ["json", "json.gz"])
def test_a_long_json_log_of_costs_is_minimised(tmp_path, ending):
    costs = np.random.default_rng(0).random(40_000)
    rows = [{"s": 0, "a": i % 2, "cost": i % 2 + it, "sp": 0} for i, it in enumerate(costs)]
    text = json.dumps({"log": rows}).encode()
    (path := tmp_path / f"log.{ending}").write_bytes(
        gzip.compress(text) if "gz" in ending else text
    )
    assert answer("learn", path, "--gamma", 0)["start_value"] == pytest.approx(0.5, abs=0.02)
