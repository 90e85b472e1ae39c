"""Evaluating a model's policy with features."""

import numpy as np
import problems
import pytest
from numpy.testing import assert_allclose

import markval

BLOCKS = [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("lambda_", "weights"), [(0, [1 / 2, 2 / 3]), (0.5, [0.45, 0.7]), (1, [7 / 18, 13 / 18])]
)
def test_the_short_walk_in_two_blocks(client, lambda_, weights):
    found = problems.walk(client, 5, 0, 1).evaluate(
        "uniform", gamma=1, features=BLOCKS, lambda_=lambda_
    )
    assert_allclose(found.weights, weights, atol=1e-6)
    assert abs(found.values - np.arange(1, 6) / 6).max() <= found.error_bound


def test_the_long_walk_is_linear(client):
    found = problems.walk(client, 19, -1, 1).evaluate("uniform", gamma=1, features="polynomial:1")
    assert_allclose(found.values, np.arange(1, 20) / 10 - 1, atol=1e-6)


@pytest.mark.parametrize("lambda_", [0, 0.7, 1])
def test_boyan(client, lambda_):
    model, hats = problems.boyan(client)
    found = model.evaluate("uniform", gamma=1, features=hats, lambda_=lambda_)
    assert_allclose(found.weights, [-24, -16, -8, 0], atol=1e-5)


def test_a_partition_of_the_cycle_takes_means(client):
    model = problems.chain(client, np.roll(np.eye(4), 1, axis=1), [1, 1, 0, 0])
    found = model.evaluate("uniform", gamma=0.9, features=[0, 0, 1, 1], feature_model=True)
    assert_allclose(found.weights, [5.5, 4.5])
    assert_allclose(found.feature_model.reward, [1, 0], atol=1e-9)
    assert_allclose(found.feature_model.transitions.toarray(), np.full((2, 2), 0.5))


@pytest.mark.parametrize("lambda_", [0, 0.6, 1])
@pytest.mark.parametrize("weighting", ["stationary", "uniform", "given"])
@pytest.mark.parametrize("seed", range(3))
def test_any_features_match_the_equations(client, seed, weighting, lambda_):
    P, r = problems.random_model(seed, states=12)
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12, 4))
    X = np.column_stack([X, X[:, 0] - 2 * X[:, 1]])
    chain, pay = P.mean(axis=0), r.mean(axis=1)
    weights = {"stationary": problems.stationary(chain), "uniform": np.ones(12)}.get(weighting)
    options = {"weighting": weighting}
    if weights is None:
        options = {"state_weights": (weights := 1 + rng.random(12))}
    found = client.create_model(P, r).evaluate(
        "uniform", gamma=0.9, features=X, lambda_=lambda_, feature_model=True, **options
    )
    expected = problems.td_fixed_point(chain, pay, X, weights, 0.9, lambda_)
    assert_allclose(found.values, expected, atol=1e-5)
    assert_allclose(X @ found.weights, expected, atol=1e-5)
    small, cost = found.feature_model, found.approximation
    assert_allclose(
        X @ (small.reward + 0.9 * small.transitions @ found.weights), expected, atol=1e-5
    )
    missed = expected - np.linalg.solve(np.eye(12) - 0.9 * chain, pay)
    assert cost.error == pytest.approx(np.sqrt(np.average(missed**2, weights=weights)), abs=1e-5)
    assert cost.rank == 4
    assert (cost.bound is not None) == (weighting == "stationary" or lambda_ == 1)
    assert cost.bound is None or cost.least_error - 1e-5 <= cost.error <= cost.bound


SPECS = "bins:3 nearest:3 grid:3 simplex:3 tiles:4x2 tiles:4x2:hash=19 rbf:3 soft:3 fourier:2"


@pytest.mark.parametrize("spec", [*SPECS.split(), "polynomial:3"])
def test_model_and_streams_agree_for_every_map(client, spec):
    points = np.transpose(np.divmod(np.arange(25.0), 5))
    model = client.create_model(*problems.jumping_grid())
    found = model.evaluate("uniform", gamma=0.7, features=spec, feature_table=points, lambda_=0.5)
    assert found.approximation.error <= found.approximation.bound
    log = model.simulate("uniform", episodes=1, max_steps=1_000_000)
    log["state"], log["next_state"] = points[log["state"]], points[log["next_state"]]
    for method, tolerance in (("lstd", 0.1), ("td", 0.15)):
        session = client.create_session(
            states=markval.Box([0, 0], [4, 4]),
            actions=4,
            method=method,
            gamma=0.7,
            features=spec,
            lambda_=0.5,
        )
        session.send(**log)
        assert_allclose(session.values(points), found.values, rtol=0, atol=tolerance)


def test_complete_tilings_report_their_rank(client):
    model = problems.walk(client, 41, -1, 1)
    found = model.evaluate("uniform", gamma=0.95, features="tiles:4x5")
    # Four tilings cut the line at 20 places, into 21 stretches.
    assert (len(found.weights), found.approximation.rank) == (24, 21)
    assert len(np.unique(found.values.round(9))) == 21


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("grid:1", "at least 2"),
        ("tile:8x8", "must be one of"),
        ("grid:3,3", "2 numbers for 1 axes"),
        ("mlp:8", "not linear"),
        (np.ones((4, 2)), "4 rows"),
        (np.full((5, 2), np.nan), "nan"),
    ],
)
def test_bad_features_are_named(client, features, message):
    with pytest.raises(markval.InputError, match=message):
        problems.walk(client, 5, 0, 1).evaluate("uniform", gamma=1, features=features)
