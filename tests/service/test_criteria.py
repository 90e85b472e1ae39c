import json
import os

import gymnasium
import numpy as np
import problems
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from test_cli import HEADER, answer, run

import markval


def test_gambler_never_stakes_nothing(client):
    states, stakes = np.array([(s, a) for s in range(1, 100) for a in range(min(s, 100 - s) + 1)]).T
    P = 0.4 * np.eye(101)[states + stakes] + 0.6 * np.eye(101)[states - stakes]
    model = client.create_model(P, P[:, 100], states=states, actions=stakes)
    best = model.solve(gamma=1)
    assert_allclose(best.values[[25, 50, 75]], [0.16, 0.4, 0.64], rtol=0, atol=best.error_bound)
    assert (best.policy[1:100] > 0).all()
    assert_allclose(model.evaluate(best.policy, gamma=1).values, best.values, rtol=0, atol=2e-6)


def test_four_by_four_grid(client):
    P, r = problems.grid(4, wall_reward=-1, step_reward=-1)
    for corner in (0, 15):
        P[:, corner], r[corner] = np.eye(16)[corner], 0
    model = client.create_model(P, r)
    random = model.evaluate("uniform", gamma=1)
    assert_allclose(random.values[:8], [0, -14, -20, -22, -14, -18, -20, -20], rtol=0, atol=1e-6)
    assert_allclose(model.solve(gamma=1).values[:4], [0, -1, -2, -3], rtol=0, atol=1e-6)
    assert model.evaluate(np.zeros(16), gamma=1).values[[4, 1]].round().tolist() == [-1, -np.inf]


def test_forest_average_and_occupancy(client):
    P, r = problems.forest()
    model = client.create_model(P, r, start=[1, 0, 0])
    best = model.solve(average=True, occupancy=True)
    assert best.gain == pytest.approx(3.24, abs=best.error_bound)
    assert_allclose(best.values + best.gain, r[:, 0] + P[0] @ best.values, atol=1e-6)
    assert_allclose(best.occupancy, [0.1, 0.09, 0.81])
    assert model.solve(average=True, minimize=True).gain == pytest.approx(0, abs=1e-6)
    visits = model.evaluate([0, 0, 0], gamma=0.9, occupancy=True).occupancy
    assert_allclose(visits, np.linalg.inv(np.eye(3) - 0.9 * P[0])[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [("FrozenLake-v1", 14 / 17), ("FrozenLake8x8-v1", 1), ("CliffWalking-v1", -13)],
)
def test_gymnasium_total(client, name, value):
    model = client.model_from_env(gymnasium.make(name))
    best = model.solve(gamma=1)
    assert best.start_value == pytest.approx(value, abs=best.error_bound)
    assert model.evaluate(best.policy, gamma=1).start_value == pytest.approx(value, abs=2e-6)


def test_icu_sepsis(client, public_data):
    data = np.load(public_data / "mdp/icu_sepsis.npz")
    P = sparse.csr_matrix((data["data"], data["indices"], data["indptr"]), shape=(17_900, 716))
    states, actions = np.divmod(np.arange(17_900), 25)
    r = P @ data["next_state_reward"]
    model = client.create_model(P, r, states=states, actions=actions, start=data["start"])
    found = [model.evaluate(p, gamma=1).start_value for p in ("uniform", data["expert_policy"])]
    found.append(model.solve(gamma=1).start_value)
    assert_allclose(found, [0.7800709, 0.7818449, 0.8751417], rtol=0, atol=1e-6)


def test_horizon_matches_backward_induction(client):
    P, r = problems.random_model(4)
    values = np.arange(6.0)
    found = client.create_model(P, r).solve(
        horizon=5, gamma=0.9, minimize=True, terminal_values=values, stages=True
    )
    for stage in reversed(range(5)):
        q = r + 0.9 * (P @ values).T
        values = q.min(axis=1)
        assert_allclose(found.values[stage], values)
        assert found.policy[stage].tolist() == q.argmin(axis=1).tolist()


def test_stopping_short_warns_and_its_bound_holds(client):
    P, r = problems.random_model(5)
    exact = problems.policy_value(P, r, np.full(r.shape, 1 / 3), 0.99)
    model = client.create_model(P, r)
    for option, reason in (({"time_limit": 0}, "time_limit"), ({"tolerance": 1e-18}, "rounding")):
        with pytest.warns(markval.NotConvergedWarning, match=reason.replace("_", " ")):
            found = model.evaluate("uniform", gamma=0.99, **option)
        assert (found.converged, found.stop_reason) == (False, reason)
        assert np.abs(found.values - exact).max() <= found.error_bound


def test_cancelled_solves_free_their_workers(client):
    size = 20_000
    pairs = {"states": np.arange(size), "actions": np.zeros(size)}
    model = client.create_model(sparse.eye(size), np.ones(size), **pairs)

    def interrupt(progress):
        assert progress.iterations > 0
        raise KeyboardInterrupt

    for _ in range(len(os.sched_getaffinity(0)) + 1):
        with pytest.raises(KeyboardInterrupt):
            model.solve(horizon=2_000_000_000, progress=interrupt)
    assert_allclose(model.solve(horizon=3).values, 3)


def test_cli_criteria(tmp_path):
    table = HEADER + "a,cash,a,1,1\na,invest,b,1,-1\nb,cash,b,1,2\n"
    output = tmp_path / "stages.csv"
    staged = answer("solve", "-", "--horizon", 4, "--output", output, input=table)
    assert staged["policy"] == {"a": "invest", "b": "cash"}
    rows = output.read_text().splitlines()
    assert [rows[0], rows[1], rows[-2]] == [
        "stage,state,action,value",
        "0,a,invest,5",
        "3,a,cash,1",
    ]
    run("solve", "-", "--horizon", 4, "--output", tmp_path / "stages.json", input=table)
    stages = json.loads((tmp_path / "stages.json").read_text())["stage_policy"]
    assert [stages[stage]["a"] for stage in "0123"] == ["invest", "cash", "cash", "cash"]

    assert answer("solve", "-", "--average", input=table)["gain"] == pytest.approx(2)
    assert answer("solve", "-", "--gamma", 1, input=table)["values"]["a"] == "Infinity"
    least = answer("solve", "-", "--average", "--minimize", input=table)
    assert least["gains"] == pytest.approx({"a": 1, "b": 2})
    assert "gain" not in least


def load(client, tmp_path, rows, **options):
    (tmp_path / "model.csv").write_text(HEADER + rows)
    return client.load_model(tmp_path / "model.csv", **options)


def test_each_state_has_its_own_gain(client, tmp_path):
    rows = "new,try,rich,0.25,0\nnew,try,poor,0.75,0\nnew,quit,poor,1,9\n"
    rows += "rich,on,rich,1,5\npoor,on,poor,1,1\n"
    best = load(client, tmp_path, rows, start="new").solve(average=True)
    assert best.converged
    assert best.gains == pytest.approx([2, 5, 1])
    assert best.gain == pytest.approx(2)
    assert best.actions[best.policy[0]] == "try"
    assert list(best.to_pandas()) == ["action", "gain", "bias"]


def test_a_small_probability_has_a_bound_of_its_own(client, tmp_path):
    rows = "".join(f"{i},go,{i - 1},0.9,0\n{i},go,{i + 1},0.1,0\n" for i in range(1, 30))
    exact = 8 / (9**30 - 1)
    found = load(client, tmp_path, rows, start="1").solve(target="30", reach=True)
    assert abs(found.start_value - exact) <= found.start_error_bound <= 1e-6 * exact
    text = run("solve", tmp_path / "model.csv", "--start", 1, "--target", 30, "--reach").stdout
    assert f"start value         {exact:.4g}" in text
    assert "start error bound" in text


def test_a_solve_explains_itself(client):
    rng = np.random.default_rng(0)
    best = client.create_model(rng.dirichlet(np.ones(90), (90, 2)), rng.random((90, 2))).solve(
        gamma=0.9
    )
    assert best.phases[0].name == "backup"
    assert all(phase.work > 0 for phase in best.phases)
    assert sum(phase.steps for phase in best.phases) == best.iterations
    assert best.phases[0].error_bound == best.error_bound
    table = HEADER + "a,go,b,1,1\nb,go,a,1,0\n"
    text = run("solve", "-", "--gamma", 0.9, "--explain", input=table).stdout
    assert "phase" in text
    assert "elimination" in text
    assert (
        answer("solve", "-", "--gamma", 0.9, "--explain", input=table)["phase_steps"]["backup"] > 0
    )


def test_the_policy_earns_its_values_where_rounding_relaxes_the_tolerance(client):
    P = np.array([[[1, 0, 0], [0, 7.5e-7, 1 - 7.5e-7], [0, 0, 1]], np.eye(3)])
    model = client.create_model(P, [[-3, 4], [-4, 0], [0, 5]], layout="ass")
    for digits in range(7, 12):
        assert model.solve(gamma=1 - 10.0**-digits).policy.tolist() == [1, 0, 1]


@pytest.mark.parametrize(("goal", "chance"), [(10_000, 0.495), (20_000, 0.5), (300, 0.2)])
def test_a_long_ruin_with_choices_has_six_digits(client, goal, chance):
    wealth = np.arange(goal + 1)
    up, down = (sparse.eye(goal + 1, k=step, format="lil") for step in (1, -1))
    for moves in up, down:
        moves[0], moves[goal] = 0, 0
        moves[0, 0] = moves[goal, goal] = 1
    P = [(p * up + (1 - p) * down).tocsr() for p in (chance - 0.001, chance)]
    model = client.create_model(P, 0.0 * wealth, start=1.0 * (wealth == 1))
    best = model.solve(target=goal, reach=True)
    odds = (1 - chance) / chance
    exact = 1 / goal if odds == 1 else (odds - 1) / (odds**goal - 1)
    assert best.converged
    assert best.start_value == pytest.approx(exact, rel=1e-6, abs=0)


def test_a_target_that_can_be_avoided_has_probability_zero(client, tmp_path):
    rows = "s,safe,t,0.5,0\ns,safe,dead,0.5,0\ns,risky,goal,0.5,0\ns,risky,dead,0.5,0\n"
    rows += "t,safe,s,0.5,0\nt,safe,dead,0.5,0\n"
    least = load(client, tmp_path, rows, start="s").solve(target="goal", reach=True, minimize=True)
    assert least.converged
    assert least.start_value == least.start_error_bound == 0


def test_an_average_that_is_cut_short_is_bounded_by_the_rewards(client):
    P, r = problems.random_model(3, states=200)
    with pytest.warns(markval.NotConvergedWarning):
        found = client.create_model(P, r).solve(average=True, time_limit=1e-9)
    assert found.error_bound <= 1.001 * np.ptp(r)


def test_components_that_are_solved_side_by_side(client):
    """Rings of 100 states in layers, each of which leaks into two of the next."""
    random, ring, rings = np.random.default_rng(0), 100, 12
    P = np.zeros((rings * (ring + 1) + 1,) * 2)
    for k in range(rings):
        own, door = np.arange(ring) + k * (ring + 1), k * (ring + 1) + ring
        P[own, np.roll(own, 1)], P[own, np.roll(own, -1)], P[own, door] = 0.6, 0.39, 0.01
        later = (k // 3 + 1) * 3 + random.choice(3, 2, replace=False)
        np.add.at(P[door], np.minimum(later * (ring + 1), len(P) - 1), 0.5)
    P[-1, -1], r = 1, np.append(random.random(len(P) - 1), 0)
    answer = client.create_model(P, r).solve(gamma=1)
    expected = np.linalg.solve(np.eye(len(P) - 1) - P[:-1, :-1], r[:-1])
    assert np.abs(answer.values[:-1] - expected).max() <= answer.error_bound + 1e-10 < 1e-6
