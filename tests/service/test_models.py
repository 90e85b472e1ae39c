import gymnasium
import numpy as np
import problems
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import markval


def test_forest(client):
    best = client.create_model(*problems.forest()).solve(gamma=0.9)
    assert_allclose(best.values, [26.244, 29.484, 33.484], rtol=0, atol=1e-6)
    assert best.policy.tolist() == [0, 0, 0]
    assert best.converged
    assert best.error_bound <= 1e-6
    assert best.start_value is None


def test_five_by_five_grid(client):
    model = client.create_model(*problems.jumping_grid())
    random, best = model.evaluate("uniform", gamma=0.9), model.solve(gamma=0.9)
    assert_allclose(random.values[:5], [3.3090, 8.7893, 4.4276, 5.3224, 1.4922], atol=5e-5)
    assert_allclose(best.values[:5], [21.9775, 24.4194, 21.9775, 19.4194, 17.4775], atol=5e-5)
    assert best.policy[[1, 3, 5, 7]].tolist() == [0, 0, 0, 0], "ties go to the lowest action"


@pytest.mark.parametrize(("name", "value"), [("FrozenLake-v1", 0.5420259), ("Taxi-v4", 6.3274643)])
def test_gymnasium_discounted(client, name, value):
    model = client.model_from_env(gymnasium.make(name))
    best = model.solve(gamma=0.99)
    assert best.start_value == pytest.approx(value, abs=1e-6)
    assert model.evaluate(best.policy, gamma=0.99).start_value == pytest.approx(value, abs=1e-6)


def test_every_layout_gives_the_same_model(client):
    P, r = problems.random_model(1)
    order = np.random.default_rng(0).permutation(r.size)
    states, actions = np.divmod(order, r.shape[1])
    rows = {"states": states, "actions": actions}
    by_transition = r.T[:, :, None] + np.eye(6) - np.einsum("ass->as", P)[:, :, None]
    expected = problems.policy_value(P, r, np.full(r.shape, 1 / 3), 0.9)
    for model in (
        client.create_model(P, r),
        client.create_model(P.tolist(), r.tolist()),
        client.create_model([sparse.coo_array(layer) for layer in P], r),
        client.create_model(P, by_transition),
        client.create_model(P[actions, states], r[states, actions], **rows),
        client.create_model(sparse.csc_matrix(P[actions, states]), r[states, actions], **rows),
    ):
        assert_allclose(model.evaluate("uniform", gamma=0.9).values, expected, rtol=0, atol=1e-6)


def test_every_form_of_policy(client, tmp_path):
    P, r = problems.random_model(2, states=2, actions=2)
    model = client.create_model(
        P, r, layout="ass", state_labels=["x", "y"], action_labels=["left", "right"]
    )
    (tmp_path / "policy.csv").write_text("state,action\ny,left\nx,right\n")
    hosted = client.create_policy({"y": "left", "x": {"right": 1}}, name="mine")
    assert hosted.read() == {"y": {"left": 1}, "x": {"right": 1}}
    expected = problems.policy_value(P, r, np.array([[0, 1], [1, 0]]), 0.5)
    for policy in ([1, 0], [[0, 1], [1, 0]], tmp_path / "policy.csv", client.policy("mine")):
        assert_allclose(model.evaluate(policy, gamma=0.5).values, expected, rtol=0, atol=1e-6)
    hosted.delete()
    assert client.policies() == []


def test_q_costs_termination_and_the_models_own_discount(client):
    model = client.create_model(
        [[0.5, 0], [0, 1]],
        [1, 3],
        states=[0, 0],
        actions=[0, 2],
        termination=[0.5, 0],
        start=[0.5, 0.5],
        gamma=0.8,
        costs=True,
    )
    best = model.solve(q=True, save_policy="cheap")
    assert_allclose(best.q, [[1 / 0.6, np.nan, 3], [np.nan] * 3])
    assert best.policy.tolist() == [0, -1]
    assert best.start_value == pytest.approx(0.5 / 0.6)
    assert client.policy("cheap").read() == {"0": {"0": 1}}
    assert model.info().terminal_states == 1


def test_rows_and_labels_larger_than_a_message(client):
    size = 600_000
    P = sparse.vstack([np.full((1, size), 1 / size), sparse.eye(size).tocsr()[1:]])
    labels = [f"state number {i}" for i in range(size)]
    pairs = {"states": np.arange(size), "actions": np.zeros(size)}
    best = client.create_model(P, np.ones(size), **pairs, state_labels=labels).solve(gamma=0.5)
    assert_allclose(best.values, 2, rtol=0, atol=1e-6)
    assert best.states == labels


def changed(array, index, value):
    copy = array.astype(float)
    copy[index] = value
    return copy


P, R = problems.forest()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"r": changed(R, (2, 1), np.nan)}, "state 2, action 1: reward is nan"),
        ({"P": changed(P, (0, 1, 0), np.nan)}, "state 1, action 0: probability is nan"),
        ({"P": changed(P, (1, 2, 0), 0.9)}, "state 2, action 1: the probabilities sum to 0.9"),
        ({"r": R.T}, r"r has shape \(2, 3\); it must be \[S, A\]"),
        ({"P": P[:, :2]}, r"P\[0\] has shape \(2, 3\)"),
        ({"P": P[0, 0]}, r"P must have shape"),
        ({"start": [1, 0]}, r"start has shape \(2,\)"),
        ({"gamma": 1.5}, "gamma is 1.5"),
        ({"state_labels": ["a", "b"]}, "2 state labels"),
        ({"name": "no spaces"}, "the model name is 'no spaces'"),
        ({"P": P[0], "r": R[:, 0], "states": [0, 1, 2**32], "actions": [0] * 3}, "row 2: states"),
        ({"P": P[0], "r": R[:, 0], "states": [0, 1, 1], "actions": [0] * 3}, "already given"),
    ],
)
def test_a_bad_model_is_named_and_not_stored(client, arguments, message):
    with pytest.raises(markval.InputError, match=message):
        client.create_model(**{"P": P, "r": R, "name": "m", **arguments})
    assert client.models() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "there is no discount"),
        ({"gamma": np.nan}, "gamma is nan"),
        ({"gamma": 0.9, "tolerance": 0}, "tolerance is 0"),
        ({"gamma": 0.9, "time_limit": -1}, "time_limit is -1"),
    ],
)
def test_a_bad_question_is_named(client, options, message):
    with pytest.raises(markval.InputError, match=message):
        client.create_model(P, R).solve(**options)


@pytest.mark.parametrize(
    ("columns", "chances", "message"),
    [
        ([9, 3], [0.25, 0.75], None),
        ([3, 3], [0.25, 0.75], None),
        ([3, 9], [0.25, 0.75 + 1e-10], None),
        ([3, 9], [0, 1], None),
        ([3, 9], [0.25, 0.5], "sum to 0.75"),
        ([3, 9], [-0.25, 1.25], "probability is -0.25"),
        ([3, 9], [np.nan, 1], "probability is nan"),
    ],
)
def test_an_odd_row_after_many_plain_ones(client, columns, chances, message):
    size, odd = 100_000, 90_000
    rng = np.random.default_rng(0)
    successors = rng.integers(size // 2, size=(size, 2)) + np.array([0, size // 2])
    weights, rewards = rng.dirichlet([1, 1], size), rng.random(size)
    successors[odd], weights[odd] = columns, chances
    matrix = sparse.csr_matrix(
        (weights.ravel(), successors.ravel(), 2 * np.arange(size + 1)), (size, size)
    )
    pairs = {"states": np.arange(size), "actions": np.zeros(size, int)}
    if message:
        with pytest.raises(markval.InputError, match=f"state .?{odd}.*{message}"):
            client.create_model(matrix, rewards, **pairs)
    else:
        found = client.create_model(matrix, rewards, **pairs).solve(horizon=2)
        assert_allclose(found.values, rewards + matrix @ rewards)


def test_names(client):
    client.create_model(P, R, name="forest")
    with pytest.raises(markval.MarkvalError, match="already has a model") as taken:
        client.create_model(P, R, name="forest")
    assert taken.value.reason == "ALREADY_EXISTS"
    client.model("forest").delete()
    with pytest.raises(markval.NotFoundError, match="no model named 'forest'"):
        client.model("forest")


def test_rewards_by_transition_follow_the_renormalised_row(client):
    model = client.create_model(np.full((1, 3, 3), 0.333333), np.full((1, 3, 3), 100))
    assert_allclose(model.solve(gamma=0.99).values, 10_000, rtol=0, atol=1e-6)
