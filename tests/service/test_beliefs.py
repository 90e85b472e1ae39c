"""Tracking beliefs, and learning on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_pomdps import TIGER, random_pomdp

import markval


def play_tiger(session, steps, seed, lanes=100):
    """A simulator that knows nothing of beliefs. Returns the mean reward."""
    rng, lane, total = np.random.default_rng(seed), np.arange(lanes), 0
    side = rng.integers(2, size=lanes)
    for _ in range(steps // lanes):
        action = session.act(lane=lane)
        reward = np.where(action == 0, -1, np.where(action - 1 == side, -100, 10))
        side = np.where(action == 0, side, rng.integers(2, size=lanes))
        wrong = rng.random(lanes) > np.where(action == 0, 0.85, 0.5)
        session.send(action=action, observation=side ^ wrong, reward=reward, lane=lane)
        total += reward.sum()
    return total / steps


def heard(lead):
    odds = (0.85 / 0.15) ** np.asarray(lead, float)
    return np.stack([odds, np.ones_like(odds)], axis=-1) / (1 + odds[..., None])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("method", ["model", "q"])
def test_an_outside_simulator_teaches_the_tiger(client, tiger, method, seed):
    session = client.create_session(model=client.load_model(tiger), method=method, seed=seed)
    play_tiger(session, 20_000, seed)
    assert session.act(heard([-2, -1, 0, 1, 2]), explore=False).tolist() == [1, 0, 0, 0, 2]
    assert session.estimate().value == pytest.approx(TIGER, abs=2.5)


@pytest.mark.parametrize("features", [None, "grid:21"])
@pytest.mark.parametrize(
    "method", ["model", "q", "melo-ribeiro", "interpolated-q", "soft-aggregation"]
)
def test_every_anchored_method_finds_the_values(client, tiger, method, features):
    model = client.load_model(tiger)
    session = client.create_session(model=model, method=method, features=features)
    session.send(**model.simulate("uniform", episodes=500))
    assert session.values([0.5, 0.5]) == pytest.approx(TIGER, abs=0.6)


def test_sarsa_learns_the_tiger(client, tiger):
    model = client.load_model(tiger)
    options = {"method": "sarsa", "lambda_": 0.5, "exploration_decay": 1e-4}
    session = client.create_session(model=model, **options)
    play_tiger(session, 100_000, 0)
    assert session.act(heard([-2, -1, 0, 1, 2]), explore=False).tolist() == [1, 0, 0, 0, 2]


@pytest.mark.parametrize("method", ["model", "q"])
@pytest.mark.parametrize(("name", "optimum"), [("cheese.95", 3.4862), ("4x3.95", 1.8899)])
def test_mazes_are_learned_to_within_3_percent(client, public_data, name, optimum, method):
    model = client.load_model(public_data / f"pomdp/{name}.pomdp")
    session = client.create_session(model=model, method=method)
    session.send(**model.simulate("uniform", episodes=40_000, max_steps=50))
    assert model.evaluate(session.save_policy(), episodes=10_000).start_value > 0.97 * optimum
    assert session.estimate().value == pytest.approx(
        optimum, rel=0.03 if method == "model" else 0.08
    )


@pytest.mark.parametrize("method", ["model", "td", "lstd", "monte-carlo"])
def test_a_solved_policy_acts_on_a_stream_and_is_evaluated(client, tiger, method):
    model = client.load_model(tiger)
    policy = model.solve().policy
    session = client.create_session(model=model, method=method, policy=policy)
    session.send(**model.simulate(policy, episodes=200))
    assert session.estimate().value == pytest.approx(TIGER, abs=0.5)
    if method == "model":
        assert play_tiger(session, 30_000, 0) > 0.7


def test_beliefs_follow_bayes_rule_in_batches_and_in_lanes(client):
    P, r, sights, start = random_pomdp(1)
    model = client.create_model(P, r, observations=sights, start=start, layout="ass")
    log = model.simulate("uniform", episodes=50, max_steps=6)
    session = client.create_session(model=model, gamma=0.9)
    beliefs = np.tile(model.start_belief(), (50, 1))
    assert_allclose(session.beliefs(7), start)
    for step in range(5):
        action, seen = log["action"][step::6], log["observation"][step::6]
        joint = np.einsum("is,isy->iy", beliefs, P[action]) * sights[action, :, seen]
        beliefs, chances = model.update_beliefs(beliefs, action, seen)
        assert_allclose(beliefs * chances[:, None], joint, atol=1e-15)
        session.send(action=action, observation=seen, lane=np.arange(50))
        assert_allclose(session.beliefs(np.arange(50)), beliefs, atol=1e-15)
    session.send(action=log["action"][5], observation=log["observation"][5], truncated=True)
    assert_allclose(session.beliefs([0, 1]), [start, beliefs[1]], atol=1e-15)


def test_an_impossible_observation_leaves_the_belief(client):
    model = client.create_model([np.eye(2)], [0, 1], observations=[np.eye(2)], gamma=0.9)
    with pytest.raises(markval.ImpossibleObservationError, match="row 1: observation '1'"):
        model.update_beliefs([[0.5, 0.5], [1, 0]], [0, 0], [1, 1])
    session = client.create_session(model=model)
    session.send(action=0, observation=0)
    session.send(action=[0, 0], observation=[1, 1], lane=[1, 0])
    with pytest.raises(markval.ImpossibleObservationError) as refused:
        session.flush()
    assert (refused.value.row, refused.value.reason) == (1, "IMPOSSIBLE_OBSERVATION")
    assert session.beliefs([0, 1]).tolist() == [[1, 0], [0.5, 0.5]]
    assert session.info().transitions == 1
    with pytest.raises(markval.InputError, match="must sum to 1"):
        session.values([0.5, 0.6])
