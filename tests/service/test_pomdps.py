"""Solving POMDPs, and their files."""

import csv
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_cli import answer, run

import markval

TIGER = 19.371368


def random_pomdp(seed):
    rng = np.random.default_rng(seed)
    states, actions, observations = rng.integers(2, 5), rng.integers(2, 4), rng.integers(2, 4)
    P = rng.dirichlet(np.full(states, 0.3), (actions, states))
    sights = rng.dirichlet(np.full(observations, 0.5), (actions, states))
    for chances in (P, sights):
        chances[chances < 0.05] = 0
        chances /= chances.sum(axis=2, keepdims=True)
    return P, rng.normal(size=(states, actions)), sights, rng.dirichlet(np.ones(states))


def tree_value(P, r, sights, weights, gamma, steps, choose=None):
    """By every history, for the best policy or for `choose(belief, steps left)`."""
    if steps == 0 or weights.sum() == 0:
        return 0
    actions = range(len(P)) if choose is None else [choose(weights / weights.sum(), steps)]
    return max(
        weights @ r[:, a]
        + gamma
        * sum(
            tree_value(P, r, sights, (weights @ P[a]) * seen, gamma, steps - 1, choose)
            for seen in sights[a].T
        )
        for a in actions
    )


@pytest.mark.parametrize("seed", range(25))
def test_a_horizon_matches_the_tree_and_the_policy_earns_it(client, seed):
    P, r, sights, start = random_pomdp(seed)
    gamma, sign = (1, 0.9)[seed % 2], (1, 1, -1)[seed % 3]
    model = client.create_model(
        P, sign * r, observations=sights, start=start, costs=sign < 0, layout="ass"
    )
    found = model.solve(gamma=gamma, horizon=4, tolerance=1e-7)
    assert (
        found.lower_bound <= sign * tree_value(P, r, sights, start, gamma, 4) <= found.upper_bound
    )
    earned = tree_value(P, r, sights, start, gamma, 4, lambda b, n: found.policy.act(b, 4 - n))
    assert earned >= sign * found.start_value


@pytest.mark.parametrize("seed", range(25))
def test_discounted_bounds_hold_at_every_tolerance(client, seed):
    P, r, sights, start = random_pomdp(seed)
    model = client.create_model(P, r, observations=sights, start=start, layout="ass")
    # 30 steps are within 1e-6 of for ever, and are solved in another way.
    long = model.solve(gamma=0.6, horizon=30, tolerance=1e-4)
    for tolerance in (0.3, 1e-2, 1e-5):
        found = model.solve(gamma=0.6, tolerance=tolerance)
        assert found.lower_bound <= long.upper_bound + 2e-6
        assert long.lower_bound - 2e-6 <= found.upper_bound <= found.lower_bound + tolerance
    short = model.solve(gamma=0.1, tolerance=1e-7)
    assert short.lower_bound == pytest.approx(tree_value(P, r, sights, start, 0.1, 4), abs=3e-4)


def test_tiger(client, tiger, tmp_path):
    model = client.load_model(tiger)
    best = model.solve(save_policy="best")
    assert best.lower_bound <= TIGER <= best.upper_bound <= best.lower_bound + 1e-3
    beliefs = [[0.5, 0.5], [0.85, 0.15], [0.97, 0.03], [0.03, 0.97]]
    assert best.policy.act(np.array(beliefs)).tolist() == [0, 0, 2, 1]
    assert client.policy("best").act(beliefs).tolist() == [0, 0, 2, 1]
    best.policy.save(tmp_path / "tiger.alpha")
    policies = best.policy, client.policy("best"), tmp_path / "tiger.alpha"
    (interval,) = {model.evaluate(policy, episodes=2000).interval for policy in policies}
    assert interval[0] < TIGER < interval[1] < interval[0] + 0.6
    low, high = model.evaluate("uniform", tolerance=0.5).interval
    assert low < -91 / 3 / 0.05 < high
    with pytest.raises(markval.InputError, match="states are hidden"):
        model.evaluate([0, 0])


@pytest.mark.parametrize(
    ("nodes", "value"), [(2, 87.1795), (3, 40.5138), (5, 29.1712), (11, 21.2036), (21, 19.3714)]
)
def test_tiger_on_grids(client, tiger, nodes, value):
    found = client.load_model(tiger).solve(features=f"grid:{nodes}")
    assert found.start_value == pytest.approx(value, abs=1e-4)
    assert found.upper_bound >= TIGER


def test_the_maze_on_grids(client, public_data):
    model = client.load_model(public_data / "pomdp/cheese.95.pomdp")
    found = [model.solve(features=spec).start_value for spec in ("belief", "grid:4", "visited:99")]
    assert_allclose(found, [3.5216, 3.5216, 3.4862], atol=1e-4)


@pytest.mark.filterwarnings("ignore::markval.NotConvergedWarning")
def test_the_public_models_agree_with_sarsop(client, public_data):
    with (public_data / "pomdp/sarsop.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == 22
    for row in rows:
        model = client.load_model(public_data / "pomdp" / row["file"])
        info = model.info()
        sizes = [int(row[name]) for name in ("states", "actions", "observations")]
        assert [info.states, info.actions, info.observations] == sizes
        if not row["lower"]:
            with pytest.raises(markval.InputError, match="discount"):
                model.solve()
            assert model.solve(horizon=4).converged
            continue
        low, high = float(row["lower"]), float(row["upper"])
        found = model.solve(tolerance=max(high - low, 1e-3))
        assert found.converged, row["file"]
        digits = 1e-5 * abs(high)
        assert found.lower_bound - digits <= high, row["file"]
        assert found.upper_bound + digits >= low, row["file"]
        score = model.evaluate(found.policy, episodes=100 if info.gamma > 0.98 else 400)
        assert score.start_value + 2 * (score.interval[1] - score.start_value) >= found.lower_bound


def test_an_mdp_in_cassandras_format(public_data):
    found = answer("solve", public_data / "mdp/corner.MDP")
    # One step to a corner, which succeeds with 0.8 and only then is paid for.
    assert_allclose(
        list(found["values"].values()), [0, *[-0.8 / (1 - 0.95 * 0.2)] * 2, 0], atol=1e-6
    )


def test_the_command_line(tiger, tmp_path):
    found = answer("solve", tiger, "--output", tmp_path / "tiger.alpha")
    assert found["lower_bound"] <= TIGER <= found["upper_bound"]
    assert found["action"] == "listen"
    blocks = (tmp_path / "tiger.alpha").read_text().strip().split("\n\n")
    assert max(np.mean(np.array(b.split()[1:], float)) for b in blocks) == pytest.approx(
        TIGER, abs=1e-3
    )
    low, high = answer("evaluate", tiger, "--policy", tmp_path / "tiger.alpha")["interval"]
    assert low - 0.1 < TIGER < high + 0.1
    run("solve", tiger, "--time-limit", 0, status=3)
    staged = run("solve", tiger, "--horizon", 3, "--output", tmp_path / "cut.alpha", status=2)
    assert "several stages" in staged.stderr
    assert answer("track", tiger, "listen", "hear-left")["belief"]["left"] == pytest.approx(0.85)
    assert answer("inspect", tiger)["convergence"] == "guaranteed"
    log = run("simulate", tiger, "--policy", "uniform", "--episodes", 200).stdout
    learned = answer("learn", "-", "--model", tiger, "--method", "model", input=log)
    assert learned["start_value"] == pytest.approx(TIGER, abs=1)


def test_reports(client, tiger):
    report = client.load_model(tiger).inspect()
    assert (report.period, report.distinguishable, report.guaranteed) == (1, [], True)
    assert set(report.resets) == set(
        itertools.product(["open-left", "open-right"], ["hear-left", "hear-right"])
    )
    cycle, lazy, r = np.roll(np.eye(3), 1, axis=1), 0.5 * np.eye(3) + 0.5 / 3, np.zeros(3)
    assert client.create_model([cycle], r).inspect().period == 3
    assert client.create_model([np.eye(3)], r).inspect().closed_classes == 3
    assert client.create_model([lazy], r).inspect().guaranteed
    assert not client.create_model([lazy], r, observations=[lazy]).inspect().guaranteed
    report = client.create_model([lazy], r, observations=[[[1, 0], [1, 0], [0.5, 0.5]]]).inspect()
    assert (report.distinguishable, report.resets) == (["2"], [("0", "1")])


def test_bad_observations_are_named(client):
    with pytest.raises(markval.InputError, match=r"state '1', action '0'.* sum to 0.9"):
        client.create_model([np.eye(2)], [0, 0], observations=[[[1, 0], [0.4, 0.5]]])
    with pytest.raises(markval.InputError, match="have 3 rows"):
        client.create_model([np.eye(2)], [0, 0], observations=[np.eye(3)])
