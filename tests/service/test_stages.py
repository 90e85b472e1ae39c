"""Policies, rewards and probabilities that change from stage to stage, and traces."""

import numpy as np
import pytest
from problems import seeds, sparse_model
from test_cli import answer, run
from test_what_if import near, redrawn

import markval


def test_numbers_by_stage_against_backward_induction(client):
    for seed in seeds(40):
        rng = np.random.default_rng(seed)
        steps, states, actions = rng.integers(1, 5, 3) + np.array([0, 1, 0])
        support, start = sparse_model(rng, states, actions), rng.dirichlet(np.ones(states))
        P, r = redrawn(rng, support, steps), rng.normal(size=(steps, states, actions))
        model = client.create_model(support, r[0], start=start, layout="ass")
        values = last = rng.normal(size=states)
        asked = {"horizon": steps, "gamma": 0.9, "probabilities": P, "rewards": r}
        best = model.solve(stages=True, occupancy=True, terminal_values=last, **asked)
        trace = [start]
        for stage in range(steps):
            trace.append(trace[-1] @ P[stage, best.policy[stage], range(states)])
        assert best.occupancy == near(np.array(trace))
        for stage in reversed(range(steps)):
            values = (r[stage] + 0.9 * (P[stage] @ values).T).max(axis=1)
            assert best.values[stage] == near(values)
        for policy in best.policy, np.eye(actions)[best.policy], client.create_policy(best.policy):
            assert model.evaluate(policy, terminal_values=last, **asked).values == near(values)


def offers(client):
    """Take the offer at hand, or wait for one of 1, 2 or 6. The last step takes anything."""

    def step(s, a, e, p):
        return {"offer": e.offer}, a.take * np.take([1, 2, 6], s.offer) - p.fee, a.take == 1

    return client.define_model(
        step,
        states={"offer": range(3)},
        actions={"take": [False, True]},
        events={"offer": [0.5, 0.25, 0.25]},
        parameters={"fee": 0.0},
        start={"offer": 1},
    )


def test_a_policy_with_stages_is_saved_exported_and_simulated(client):
    model = offers(client)
    best = model.solve(horizon=3, stages=True)
    assert best.policy.tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 1]]
    assert model.solve(horizon=3, save_policy="patient").policy.tolist() == [0, 0, 1]
    saved = client.policy("patient")
    assert [saved.act(0, stage=stage) for stage in range(saved.stages)] == [0, 0, 1]
    assert saved.read(stage=2)["offer=0"] == {"take=true": 1}
    for policy in saved, saved.to_pandas(), best.to_pandas(), best.policy.astype(int):
        assert model.evaluate(policy, horizon=3).start_value == near(best.start_value)
    log = model.simulate(saved, episodes=20_000)
    assert log["reward"].sum() / 20_000 == pytest.approx(best.start_value, abs=0.06)
    for misuse in (
        lambda: model.evaluate(saved, horizon=4),
        lambda: model.evaluate(saved, gamma=0.9),
        lambda: client.create_session(states=3, actions=2, gamma=0.9, method="td", policy=saved),
        saved.read,
    ):
        with pytest.raises(markval.InputError, match="stage"):
            misuse()


def test_parameters_by_stage_and_by_draw(client):
    model = offers(client)
    assert model.solve(horizon=2, parameters={"fee": [0, 0.25]}).start_value == near(2.25)
    draws = model.sweep(horizon=2, parameters={"fee": [[0, 0.25], [0, 1], [1, 0]]})
    assert draws["start_value"] == near([2.25, 2, 1.5])


@pytest.mark.parametrize("file", ["p.csv", "p.json"])
def test_stages_through_files(maintenance, tmp_path, file):
    question = maintenance, "--horizon", 6
    best = answer("solve", *question)
    run("solve", *question, "--output", tmp_path / file)
    again = answer("evaluate", *question, "--policy", tmp_path / file, "--occupancy")
    assert again["values"] == near(best["values"])
    assert [sum(stage.values()) for stage in again["trace"].values()] == near([1] * 7)
    log = run("simulate", maintenance, "--policy", tmp_path / file, "--episodes", 2).stdout
    assert len(log.splitlines()) == 1 + 2 * 6
