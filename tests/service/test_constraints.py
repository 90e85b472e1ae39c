"""Constrained questions, against linear programs over occupancies."""

import numpy as np
import pytest
from problems import policy_value, seeds, sparse_model, stationary
from scipy import optimize
from test_cli import answer, run

import markval

CRITERIA = {"discounted": {"gamma": 0.95}, "average": {"average": True}, "target": {"target": 0}}


def program(P, start, criterion, cost, rows, bounds):
    """The least `cost` over the occupancies `[S, A]` whose `rows` are within their `bounds`."""
    actions, states, _ = P.shape
    leaving = np.repeat(np.eye(states), actions, axis=1)
    entering = P.transpose(2, 1, 0).reshape(states, -1)
    flows, supply = leaving - CRITERIA[criterion].get("gamma", 1) * entering, start
    if criterion == "average":
        flows, supply = np.vstack([flows, np.ones(states * actions)]), np.eye(states + 1)[-1]
    if criterion == "target":
        flows[0], supply = leaving[0], np.r_[0, start[1:]]
    rows = [row.ravel() for row in rows]
    return optimize.linprog(cost.ravel(), rows or None, bounds or None, flows, supply)


def total(P, r, chances, start, criterion):
    if criterion == "average":
        return stationary(np.einsum("sa,asy->sy", chances, P)) @ (chances * r).sum(axis=1)
    if criterion == "target":
        chances = chances * (np.arange(len(r)) > 0)[:, None]
    return start @ policy_value(P, r, chances, CRITERIA[criterion].get("gamma", 1))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_answer_is_that_of_the_linear_program(client, criterion):
    binding = refused = 0
    for seed in seeds(60):
        rng = np.random.default_rng(seed)
        states, actions, count = rng.integers(2, 25), rng.integers(2, 5), rng.integers(1, 4)
        P = 0.97 * sparse_model(rng, states, actions)
        P[:, :, 0] += 0.03
        start, sign = rng.dirichlet(np.ones(states)), rng.choice([-1, 1])
        cost, *others = rng.random((count + 1, states, actions)) * 10 ** rng.uniform(-1, 2)
        named = {f"c{k}": other for k, other in enumerate(others)}
        sides = rng.choice([-1, 1], count)
        rows = [side * other for side, other in zip(sides, others, strict=True)]
        least, most = (
            [s * program(P, start, criterion, s * it, [], []).fun for it in rows] for s in (1, -1)
        )
        bounds = list(least + rng.uniform(-0.05, 0.6, count) * np.subtract(most, least))
        truth = program(P, start, criterion, sign * cost, rows, bounds)

        model = client.create_model(P, {"cost": cost, **named}, start=start, layout="ass")
        asked = {"at_most": {}, "at_least": {}, "minimize": sign > 0, **CRITERIA[criterion]}
        for name, side, bound in zip(named, sides, bounds, strict=True):
            asked["at_most" if side > 0 else "at_least"][name] = side * bound
        if not truth.success:
            refused += 1
            with pytest.raises(markval.MarkvalError, match=r"infeasible.*The nearest has"):
                model.solve(**asked)
            continue
        found = model.solve(**asked)
        value = found.gain if criterion == "average" else found.start_value
        assert abs(value - sign * truth.fun) <= found.error_bound + 1e-8 * abs(value), seed
        for name, r in {"cost": cost, **named}.items():
            own = total(P, r, found.chances, start, criterion)
            assert found.totals[name] == pytest.approx(own, abs=2e-6), seed
        assert (sides * [found.totals[name] for name in named] <= np.add(bounds, 1e-6)).all()
        prices = [found.prices[name] for name in named]
        assert prices == pytest.approx(-truth.ineqlin.marginals, rel=0.02, abs=1e-3), seed
        binding += max(prices) > 0
    assert binding > 20
    assert refused > 2


SPEED = """state,action,next_state,probability,cost,fuel
road,slow,road,0.5,1,0
road,slow,home,0.5,1,0
road,fast,home,1,1,3
"""


def test_constraints_from_a_table():
    command = "solve", "-", "--start", "road", "--target", "home"
    found = answer(*command, "--at-most", "fuel=1.5", input=SPEED)
    assert found["start_value"] == pytest.approx(1.5)
    assert found["totals"] == pytest.approx({"cost": 1.5, "fuel": 1.5})
    assert found["prices"]["fuel"] == pytest.approx(1 / 3)
    assert found["chances"]["road"] == pytest.approx({"slow": 2 / 3, "fast": 1 / 3})
    said = run(*command, "--at-least", "fuel=4", input=SPEED, status=2).stderr
    assert "The nearest has 'fuel' = 3, where at least 4 is asked" in said


def test_a_random_policy_is_saved_whole(client, tmp_path):
    (tmp_path / "m.csv").write_text(SPEED)
    model = client.load_model(tmp_path / "m.csv", start="road")
    model.solve(target="home", at_most={"fuel": 1.5}, save_policy="thrifty")
    again = model.evaluate(client.policy("thrifty"), target="home", totals=True)
    assert again.totals == pytest.approx({"cost": 1.5, "fuel": 1.5})
    command = tmp_path / "m.csv", "--start", "road", "--target", "home"
    for file in tmp_path / "p.csv", tmp_path / "p.json":
        run("solve", *command, "--at-most", "fuel=1.5", "--output", file)
        assert answer("evaluate", *command, "--policy", file)["start_value"] == pytest.approx(1.5)


def test_a_mixture_that_no_table_can_play_is_not_called_converged(client):
    """Each of two states pays its own reward for staying, and moving pays nothing."""
    P = np.array([np.eye(2), np.eye(2)[::-1]])
    rewards = {"left": [[1.0, 0], [0, 0]], "right": [[0, 0], [1.0, 0]]}
    model = client.create_model(P, rewards, start=[1, 0], layout="ass")
    with pytest.warns(markval.NotConvergedWarning, match="draw lots once"):
        model.solve(average=True, at_least={"right": 0.5})


def test_a_cycle_that_pays_is_gone_round_as_often_as_the_linear_program_says(client):
    solved = 0
    for seed in seeds(80):
        rng = np.random.default_rng(seed)
        states, actions = rng.integers(2, 9), rng.integers(2, 4)
        P = sparse_model(rng, states, actions)
        P[0] *= 0.7
        P[0, :, 0] += 0.3
        P[-1, :, 0] = 0
        P[-1] += np.diag(1 - P[-1].sum(axis=1))
        start = np.r_[0, rng.dirichlet(np.ones(states - 1))]
        cost, output = rng.random((2, states, actions)) + 0.1
        model = client.create_model(P, {"cost": cost, "output": output}, start=start, layout="ass")
        size = rng.uniform(3, 60)
        for asked, sign, first, row in [
            ({"minimize": True, "at_least": {"output": size}}, 1, cost, -output),
            ({"reward": "output", "at_most": {"cost": size}}, -1, -output, cost),
        ]:
            truth = program(P, start, "target", first, [row], [-sign * size])
            if truth.success:
                found = model.solve(target=0, **asked)
                assert found.start_value == pytest.approx(sign * truth.fun, abs=2e-6), seed
                solved += 1
    assert solved > 100


def test_an_average_may_draw_which_closed_class_to_enter(client):
    P = np.array([np.eye(3)[[1, 1, 2]], np.eye(3)[[2, 1, 2]]])
    rewards = {"cost": np.array([0, 1, 4]), "fuel": np.array([0, 5, 1])}
    model = client.create_model(P, rewards, start=[1, 0, 0], costs=True)
    found = model.solve(average=True, at_most={"fuel": 3})
    assert found.gain == pytest.approx(2.5)
    assert model.evaluate(found.to_pandas("chances"), average=True).gain == pytest.approx(2.5)
    with pytest.raises(markval.InputError, match="sum"):
        model.evaluate(found.to_pandas(), average=True)


def test_a_loop_of_negative_cost_makes_the_least_cost_to_a_target_infinite(client):
    model = client.create_model(np.array([np.eye(2), [[0, 1]] * 2]), np.array([[-1, 3], [0, 0]]))
    assert model.solve(target=1, minimize=True).values[0] == -np.inf


@pytest.mark.parametrize("criterion", ["discounted", "average"])
def test_a_policy_that_visits_few_states_is_still_the_best_of_all(client, criterion):
    """A queue that may turn arrivals away, where one far state pays for going there."""
    for seed in seeds(6):
        rng, size = np.random.default_rng(seed), 60
        length, arrives = np.arange(size), rng.uniform(0.4, 0.48)
        up, down = (
            np.eye(size)[np.minimum(length + 1, size - 1)],
            np.eye(size)[(length - 1).clip(0)],
        )
        P = np.array([arrives * up, arrives * np.eye(size)]) + (1 - arrives) * down
        refused, start = np.tile([0.0, 1], (size, 1)), np.eye(size)[0]
        cost = length[:, None] + 4 * refused  # The first policy stays below 3.
        cost[20] -= 1e5 * (seed % 2)
        limit = rng.uniform(0.01, 0.05) * (1 if criterion == "average" else 20)
        truth = program(P, start, criterion, cost, [refused], [limit])
        model = client.create_model(P, {"cost": cost, "refused": refused}, start=start, costs=True)
        found = model.solve(at_most={"refused": limit}, **CRITERIA[criterion])
        value = found.gain if criterion == "average" else found.start_value
        assert found.converged
        assert value == pytest.approx(truth.fun, rel=1e-4), seed
        assert total(P, refused, found.chances, start, criterion) <= limit + 1e-6
