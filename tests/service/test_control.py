"""Learning the best policy."""

import numpy as np
import problems
import pytest
from numpy.testing import assert_allclose

import markval

P, R = problems.random_model(5, states=9)
UNIFORM = np.full(R.shape, 1 / 3)
METHODS = ["model", "q", "melo-ribeiro", "interpolated-q", "soft-aggregation", "sarsa"]

# Action 0 goes to state 1, and action 1 goes back. Each has one feature.
TWO_P, TWO_R = np.array([[[0, 1]] * 2, [[1, 0]] * 2]), np.array([[0, 0], [1, 0]])
TWO_FEATURES = np.array([[[0.5, 0], [0, 1]], [[1, 0], [0, 1]]])


def hats(states, nodes):
    return np.maximum(0, 1 - abs(np.linspace(0, nodes - 1, states)[:, None] - np.arange(nodes)))


def fixed_point(P, r, X, anchors, gamma):
    """The weights of q = GHq, by plain iteration."""
    weights = np.zeros((X.shape[1], r.shape[1]))
    for _ in range(2000):
        weights = (r + gamma * (P @ (X @ weights).max(axis=1)).T)[anchors]
    return weights


def two_states(client, **options):
    log = client.create_model(TWO_P, TWO_R, layout="ass").simulate(
        [[0.1, 0.9]] * 2, episodes=1, max_steps=10**6
    )
    session = client.create_session(
        states=2, actions=2, gamma=0.95, features=TWO_FEATURES, **options
    )
    session.send(**log)
    return session


@pytest.mark.parametrize("method", ["q", "melo-ribeiro"])
def test_anchors_converge_where_plain_q_learning_does_not(client, method):
    session = two_states(client, method=method)
    assert_allclose(session.weights(), [20, 9.5], atol=0.01)
    assert session.info().guarantee.startswith("converges to the fixed point")


def test_plain_q_learning_diverges(client):
    info = two_states(client, method="q", semi_gradient=True, step_size=0.01).info()
    assert info.diverged
    assert info.guarantee.startswith("none")
    assert "semi-gradient" in info.warning


def test_the_two_state_fixed_point_and_its_bound(client):
    found = client.create_model(TWO_P, TWO_R, layout="ass").solve(gamma=0.95, features=TWO_FEATURES)
    assert_allclose(found.weights, [20, 9.5], atol=1e-5)
    cost = found.approximation
    assert (cost.error, cost.bound) == pytest.approx((9, 180), abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_learned_weights_approach_the_computed_fixed_point(client, seed):
    P, r = problems.random_model(seed, states=9)
    model = client.create_model(P, r)
    expected = fixed_point(P, r, hats(9, 3), [0, 4, 8], 0.8)
    found = model.solve(gamma=0.8, features="grid:3")
    assert_allclose(found.weights, expected, atol=1e-5)
    error = abs(hats(9, 3) @ expected - model.solve(gamma=0.8, q=True).q).max()
    assert found.approximation.error == pytest.approx(error, abs=1e-4)
    assert error <= found.approximation.bound
    log = model.simulate("uniform", episodes=1, max_steps=1_000_000, seed=seed)
    for method in ("q", "melo-ribeiro"):
        session = client.create_session(
            states=9, actions=3, method=method, gamma=0.8, features="grid:3"
        )
        session.send(**log)
        assert_allclose(session.weights(), expected, rtol=0, atol=0.1)


@pytest.mark.parametrize("method", ["interpolated-q", "soft-aggregation", "model"])
def test_fixed_kernels_reach_their_own_limits(client, method):
    X, weights = hats(9, 3), np.zeros((3, 3))
    for _ in range(500):
        best = (X @ weights).max(axis=1) if method == "interpolated-q" else X @ weights.max(axis=1)
        weights = (X / X.sum(axis=0)).T @ (R + 0.8 * (P @ best).T)
    session = client.create_session(states=9, actions=3, method=method, gamma=0.8, features=X)
    session.send(**problems.experience(P, R, UNIFORM, 2_000_000))
    assert_allclose(session.weights(), weights, rtol=0, atol=0.05)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"lambda_": 0.7}, {"lambda_": 0.7, "replacing_traces": True}, {"semi_gradient": True}],
    ids=str,
)
def test_tabular_q_finds_the_optimum(client, options, minimize):
    model = client.create_model(P, R)
    best = model.solve(gamma=0.8, q=True, minimize=minimize)
    session = client.create_session(
        states=9, actions=3, method="q", gamma=0.8, minimize=minimize, **options
    )
    session.send(**model.simulate("uniform", episodes=10, max_steps=100_000))
    assert_allclose(session.q(), best.q, rtol=0, atol=0.1)
    saved = model.evaluate(session.save_policy("learned"), gamma=0.8)
    assert_allclose(saved.values, best.values, rtol=0, atol=0.1)


@pytest.mark.parametrize("lambda_", [0, 0.7])
def test_sarsa_learns_the_values_of_the_behaviour(client, lambda_):
    model = client.create_model(P, R)
    session = client.create_session(states=9, actions=3, method="sarsa", gamma=0.8, lambda_=lambda_)
    session.send(**model.simulate("uniform", episodes=10, max_steps=100_000))
    expected = R + 0.8 * (P @ problems.policy_value(P, R, UNIFORM, 0.8)).T
    assert_allclose(session.q(), expected, rtol=0, atol=0.05)


@pytest.mark.parametrize("features", [None, "grid:2"])
@pytest.mark.parametrize("method", METHODS)
def test_an_unseen_action_is_not_preferred_for_its_zero(client, method, features):
    session = client.create_session(
        states=2, actions=3, method=method, gamma=0.9, features=features
    )
    state = np.arange(200) % 2
    session.send(state=state, action=state + 1, reward=np.full(200, -1), next_state=1 - state)
    assert session.act([0, 1], explore=False).tolist() == [1, 2]
    assert np.isnan(session.q(0)).tolist() == [True, False, True]
    assert session.values(0) < -5


@pytest.mark.parametrize(
    ("method", "features", "message"),
    [
        ("q", "tiles:8x8", "overlapping tiles .* grid:21"),
        ("melo-ribeiro", "fourier:3", "peak at 1"),
        ("interpolated-q", "soft:5", "peak at 1"),
        ("soft-aggregation", "rbf:5", "sum to 1.* soft:9"),
    ],
)
def test_features_that_break_the_conditions_are_refused(client, method, features, message):
    with pytest.raises(markval.InputError, match=message):
        client.create_session(
            states=markval.Box(0, 1), actions=2, method=method, gamma=0.9, features=features
        )


def bandit(client, **options):
    session = client.create_session(states=1, actions=3, method="q", gamma=0, **options)
    session.send(state=[0] * 3, action=[0, 1, 2], reward=[0, 1, 2], next_state=[0] * 3)
    return session


@pytest.mark.parametrize(
    ("options", "allowed", "chances"),
    [
        ({"epsilon": 0.3}, None, [0.1, 0.1, 0.8]),
        ({"epsilon": 0.3}, [1, 1, 0], [0.15, 0.85, 0]),
        ({"epsilon": 0.6, "exploration_decay": 1}, None, [0.05, 0.05, 0.9]),
        ({"temperature": 1 / np.log(2)}, None, [1 / 7, 2 / 7, 4 / 7]),
        ({"temperature": 1 / np.log(2), "minimize": True}, [0, 1, 1], [0, 2 / 3, 1 / 3]),
    ],
)
def test_actions_come_with_their_chances(client, options, allowed, chances):
    mask = allowed and np.tile(allowed, (100_000, 1))
    actions, reported = bandit(client, **options).choose(np.zeros(100_000, int), allowed=mask)
    assert_allclose(reported, np.take(chances, actions))
    assert_allclose(np.bincount(actions, minlength=3) / 100_000, chances, atol=0.01)


def test_a_mask_limits_the_greedy_action(client):
    session = bandit(client)
    assert session.act([0, 0], explore=False, allowed=[[1, 1, 0], [1, 0, 0]]).tolist() == [1, 0]
    with pytest.raises(markval.InputError, match="no action is allowed"):
        session.act([0], allowed=[[0, 0, 0]])


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_rule_stays_as_it_was(client, method):
    rng = np.random.default_rng(0)
    x, action = rng.random((50_000, 6)), rng.integers(2, size=50_000)
    log = {"state": x, "action": action, "next_state": x, "terminated": action >= 0}
    box = markval.Box([0] * 6, [1] * 6)
    session = client.create_session(
        states=box, actions=2, method=method, gamma=0.9, features="simplex:2"
    )
    session.send(reward=action * (x[:, 0] - 0.5), **log)
    ends = np.array([[0.1] + [0.5] * 5, [0.9] + [0.5] * 5])
    policy = session.save_policy("rule")
    assert_allclose(policy.weights(), session.weights())
    session.send(reward=-100 * action, **log)
    assert session.act(ends, explore=False).tolist() == [0, 0]
    assert client.policy("rule").act(ends).tolist() == [0, 1]


def test_anchors_with_little_data_are_listed(client):
    session = client.create_session(
        states=markval.Box(0, 2), actions=1, method="q", gamma=0.5, features="grid:3"
    )
    x = np.array([0.0] * 50 + [1.0] * 3)
    session.send(state=x, action=0 * x, reward=x, next_state=x)
    assert session.thin_anchors().tolist() == [[1], [2]]


def test_a_cell_learns_though_its_anchor_is_never_visited(client):
    session = client.create_session(states=2, actions=1, method="q", gamma=0.5, features=[0, 0])
    session.send(state=[1] * 999, action=[0] * 999, reward=[1] * 999, next_state=[1] * 999)
    assert session.values(1) == pytest.approx(2, abs=0.01)


def test_the_tail_of_a_bell_does_not_make_an_action_tried(client):
    x = np.random.default_rng(0).random(5000)
    session = client.create_session(
        states=markval.Box(0, 1), actions=2, method="sarsa", gamma=0.9, features="rbf:9"
    )
    session.send(state=x, action=x > 0.5, reward=0 * x - 1, next_state=x, terminated=x >= 0)
    assert session.act([0.05, 0.3, 0.7, 0.95], explore=False).tolist() == [0, 0, 1, 1]
