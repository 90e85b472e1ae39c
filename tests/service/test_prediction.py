"""Learning a policy's value from experience."""

import numpy as np
import problems
import pytest
from numpy.testing import assert_allclose

import markval

P, R = problems.random_model(3)
UNIFORM = np.full(R.shape, 1 / 3)
TARGET = np.random.default_rng(0).dirichlet(np.ones(3) * 5, 6)


def learned(client, log, states, **options):
    session = client.create_session(**{"states": states, "actions": 1, "gamma": 1, **options})
    session.send(**log)
    return session


@pytest.mark.parametrize(
    "options",
    [
        {"method": "model"},
        {"method": "lstd"},
        {"method": "lstd", "lambda_": 0.8},
        {"method": "td"},
        {"method": "td", "lambda_": 0.8},
        {"method": "td", "lambda_": 0.8, "replacing_traces": True},
        {"method": "td", "step_size": 0.1, "step_decay": 1e-4},
        {"method": "td", "features": "mlp:16", "feature_table": np.arange(19)},
        {"method": "td", "features": "mlp:8,8", "lambda_": 0.8},
        {"method": "monte-carlo"},
        {"method": "monte-carlo", "every_visit": True},
        {"method": "monte-carlo", "features": "polynomial:1"},
        {"method": "monte-carlo", "features": "knn:5000"},
        {"method": "monte-carlo", "features": "mlp:16", "feature_table": np.arange(19)},
    ],
    ids=lambda options: "-".join(f"{v}" for v in options.values() if np.ndim(v) == 0),
)
def test_the_long_walk(client, options):
    log = problems.walk(client, 19, -1, 1).simulate("uniform", episodes=10_000)
    values = learned(client, log, 19, **options).values()
    assert_allclose(values, np.arange(1, 20) / 10 - 1, rtol=0, atol=0.05)


@pytest.mark.parametrize("method", ["td", "lstd"])
@pytest.mark.parametrize(
    ("lambda_", "weights"), [(0, [1 / 2, 2 / 3]), (0.5, [0.45, 0.7]), (1, [7 / 18, 13 / 18])]
)
def test_the_short_walk_in_two_blocks(client, method, lambda_, weights):
    log = problems.walk(client, 5, 0, 1).simulate("uniform", episodes=100_000)
    session = learned(client, log, 5, method=method, lambda_=lambda_, features=[0, 0, 0, 1, 1])
    assert_allclose(session.weights(), weights, atol=0.01)


@pytest.mark.parametrize("method", ["td", "lstd", "monte-carlo"])
def test_boyan(client, method):
    model, hats = problems.boyan(client)
    log = model.simulate("uniform", episodes=20_000)
    session = learned(client, log, 13, method=method, features=hats)
    assert_allclose(session.weights(), [-24, -16, -8, 0], atol=0.15)
    log["state"], log["next_state"] = hats[log["state"]], hats[log["next_state"]]
    raw = learned(client, log, markval.Box([0] * 4, [1] * 4), method=method, features="raw")
    assert_allclose(raw.weights(), [-24, -16, -8, 0], atol=0.15)


@pytest.mark.parametrize(("method", "a"), [("monte-carlo", 0), ("lstd", 0.75), ("model", 0.75)])
def test_a_then_b(client, method, a):
    log = {
        "state": [0] + [1] * 8,
        "action": [0] * 9,
        "reward": [0, 0] + [1] * 6 + [0],
        "next_state": [1] * 9,
        "terminated": [0] + [1] * 8,
    }
    assert_allclose(learned(client, log, 2, method=method).values(), [a, 0.75], atol=1e-6)


@pytest.mark.parametrize("method", ["lstd", "model"])
def test_the_cycle_gives_its_feature_level_model(client, method):
    state = np.arange(400) % 4
    log = {"state": state, "action": 0 * state, "reward": state < 2, "next_state": (state + 1) % 4}
    session = learned(client, log, 4, method=method, gamma=0.9, features=[0, 0, 1, 1])
    assert_allclose(session.values(), [5.5, 5.5, 4.5, 4.5], atol=1e-6)
    assert_allclose(session.feature_model().reward, [1, 0], atol=1e-9)
    assert_allclose(session.feature_model().transitions.toarray(), np.full((2, 2), 0.5))


@pytest.mark.parametrize("step_size", [None, 0.01])
def test_baird_diverges_and_says_so(client, step_size):
    features = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
    rng = np.random.default_rng(0)
    path = rng.integers(7, size=1_000_001)
    solid = path[1:] == 6
    session = client.create_session(
        states=7,
        actions=2,
        method="td",
        gamma=0.99,
        features=features,
        policy=[1] * 7,
        step_size=step_size,
        initial_weights=[1] * 6 + [10, 1],
    )
    chance = np.where(solid, 1 / 7, 6 / 7)
    session.send(
        state=path[:-1], action=solid, reward=0 * chance, next_state=path[1:], probability=chance
    )
    assert session.info().diverged
    with pytest.warns(markval.EstimateWarning, match="diverged .* off-policy updates"):
        assert np.isfinite(session.values()).all()
    with pytest.raises(markval.InputError, match=r"absolute sums .* would work"):
        client.create_session(states=7, actions=2, method="q", gamma=0.99, features=features)


@pytest.mark.parametrize("every_visit", [False, True])
def test_a_cut_episode_is_not_a_finished_one(client, every_visit):
    model = problems.chain(client, [[0.9]], [1])
    log = model.simulate("uniform", episodes=100_000, max_steps=5)
    session = learned(client, log, 1, method="monte-carlo", every_visit=every_visit)
    assert session.values(0) == pytest.approx(10, abs=0.15)


@pytest.mark.parametrize("method", ["model", "lstd", "td", "monte-carlo"])
def test_another_policy_is_evaluated(client, method):
    log = client.create_model(P, R).simulate("uniform", episodes=20_000, max_steps=50)
    options = {"states": 6, "actions": 3, "gamma": 0.7, "method": method, "policy": TARGET}
    session = learned(client, log, **options)
    assert_allclose(session.values(), problems.policy_value(P, R, TARGET, 0.7), rtol=0, atol=0.04)
    assert (session.estimate().lower is None) == (method == "td")
    del log["probability"]
    if method in ("model", "lstd"):
        assert_allclose(learned(client, log, **options).values(), session.values())
    else:
        with pytest.raises(markval.InputError, match="probability column"):
            learned(client, log, **options).flush()


def test_wrong_probabilities_are_noticed(client):
    log = problems.experience(P, R, UNIFORM, 20_000) | {"probability": np.full(20_000, 0.5)}
    session = learned(client, log, 6, actions=3, gamma=0.5, method="td", policy=TARGET)
    assert "ratios average 0.6" in session.info().warning


def test_the_interval_covers_95_percent(client):
    rng = np.random.default_rng(0)
    state = np.repeat(np.arange(10), 100)
    covered = 0
    for _ in range(500):
        after = np.clip(state + np.where(rng.random(1000) < 0.6, 1, -1), 0, 9)
        log = {"state": state, "action": 0 * state, "reward": after == 9, "next_state": after}
        session = learned(client, log, 10, method="model", gamma=0.9)
        found = session.estimate(start=np.eye(10)[0])
        covered += found.lower <= 0.439852 <= found.upper
        session.delete()
    assert covered / 500 >= 0.95


def test_what_was_never_seen_widens_the_interval(client):
    log = {"state": [0] * 200, "action": [0] * 200, "reward": [1] * 200, "next_state": [1] * 200}
    options = {"method": "model", "gamma": 0.5, "actions": 2, "policy": [0, 1]}
    with pytest.warns(markval.EstimateWarning, match="pairs with no data"):
        open_ended = learned(client, log, 2, **options).estimate(0)
    assert (open_ended.lower, open_ended.upper) == (-np.inf, np.inf)
    bounded = learned(client, log, 2, reward_range=(1, 3), **options).estimate(0)
    # One step pays 1, and what follows pays from 1 once to 3 for ever.
    # The first step might also pay 3, now and then.
    assert bounded.lower == pytest.approx(1.5, abs=1e-5)
    assert 4 < bounded.upper < 4.1
    assert bounded.lower <= bounded.value <= bounded.upper
    assert bounded.coverage == pytest.approx(0.5)


def test_a_cycle_not_yet_seen_to_end_stays_within_the_declared_range(client):
    log = {"state": [0] * 200 + [1], "action": [0] * 201, "reward": [0.5] * 201}
    log |= {"next_state": [1] * 201, "terminated": [0] + [1] * 199 + [0]}
    with pytest.warns(markval.EstimateWarning, match="pairs with no data"):
        counted = learned(client, log, 2, method="model").estimate(0)
    for found in (counted, learned(client, log, 2, method="lstd").estimate(0)):
        assert (found.value, found.coverage) == pytest.approx((0.5, 0.995))
    loop = {"state": [0] * 50, "action": [0] * 50, "reward": [1] * 50, "next_state": [0] * 50}
    assert learned(client, loop, 1, method="model").estimate(0).value == np.inf
    found = learned(client, log, 2, method="model", return_range=(0, 1)).estimate(0)
    assert 0.49 < found.lower <= found.value < found.upper < 0.52
    assert found.coverage == pytest.approx(0.995)


def test_counts_become_a_model(client):
    log = problems.experience(P, R, UNIFORM, 5000)
    session = learned(client, log, 6, actions=3, method="model", gamma=0.9)
    counts = np.zeros_like(P)
    np.add.at(counts, (log["action"], log["state"], log["next_state"]), 1)
    expected = problems.policy_value(counts / counts.sum(axis=2, keepdims=True), R, UNIFORM, 0.9)
    assert_allclose(session.save_model().evaluate("uniform").values, expected, atol=1e-6)


def test_states_outside_the_box_are_clamped_and_counted(client):
    log = {"state": [0.5, 7, -1], "action": [0] * 3, "reward": [1, 2, 3], "next_state": [0.5] * 3}
    session = learned(client, log, markval.Box(0, 1), method="lstd", gamma=0, features="grid:3")
    assert_allclose(session.values([-5, 0.5, 1]), [3, 1, 2], atol=1e-6)
    assert session.info().clamped == 2


@pytest.mark.parametrize("spec", ["grid:1000", "tiles:64x1000", "fourier:99", "mlp:999999,999999"])
def test_too_many_features_are_refused(client, spec):
    box = markval.Box([0] * 4, [1] * 4)
    with pytest.raises(markval.MarkvalError) as refused:
        client.create_session(states=box, actions=1, method="td", gamma=0.9, features=spec)
    assert refused.value.reason == "OVER_LIMIT"


def test_the_history_is_bounded_and_adds_up(client):
    log = problems.walk(client, 5, 0, 1).simulate("uniform", episodes=50_000)
    info = learned(client, log, 5, method="td").info()
    assert (info.transitions, info.episodes, info.breaks) == (len(log["reward"]), 50_000, 0)
    assert 128 <= len(info.history) <= 256
    assert info.history[-1].transitions == info.transitions
    assert np.mean([p.mean_return for p in info.history[:-1]]) == pytest.approx(0.5, abs=0.02)
    assert info.history[-2].td_error > 0.1


def test_sampled_starts_count_in_the_interval(client):
    state = np.arange(1000) % 2
    log = {"state": state, "action": 0 * state, "reward": 10 * state, "next_state": 0 * state + 2}
    found = learned(client, log | {"terminated": state >= 0}, 3, method="model").estimate()
    assert found.value == pytest.approx(5)
    assert 1 < (found.upper - found.value) / (1.96 * 5 / np.sqrt(999)) < 1.15


def test_descent_learns_from_episodes_that_are_all_cut(client):
    log = problems.chain(client, [[1]], [1]).simulate("uniform", episodes=500, max_steps=20)
    session = learned(client, log, 1, method="monte-carlo", gamma=0.95, step_size=0.1)
    assert session.values(0) == pytest.approx(20, abs=0.01)


def test_returns_that_seldom_follow_the_policy_are_not_trusted(client):
    log = client.create_model(P, R).simulate("uniform", episodes=100)
    options = {"actions": 3, "gamma": 0.99, "policy": [0] * 6}
    assert (
        "weights of the returns"
        in learned(client, log, 6, method="monte-carlo", **options).info().warning
    )


def test_lstd_coverage_looks_ahead(client):
    log = {"state": [0, 1], "action": [0, 0], "reward": [1, 1], "next_state": [1, 0]}
    session = learned(client, log, 2, actions=2, gamma=0.9, method="lstd", policy=[0, 1])
    assert session.coverage(0) == pytest.approx(0.1)


@pytest.mark.parametrize("features", [0.01 * np.eye(2), [[1, 0], [1, 100]]])
def test_raw_vectors_need_no_scaling(client, features):
    path = np.random.default_rng(0).integers(2, size=100_001)
    x = np.array(features)[path]
    log = {"state": x[:-1], "action": 0 * path[1:], "reward": path[:-1], "next_state": x[1:]}
    box = markval.Box([-np.inf] * 2, [np.inf] * 2)
    session = learned(client, log, box, method="td", gamma=0.9, features="raw")
    assert_allclose(session.values(features), [4.5, 5.5], atol=0.1)


def test_the_starts_of_both_infinities_have_no_mean(client):
    log = {"state": [0, 1], "action": [0, 0], "reward": [1, -1], "next_state": [0, 1]}
    log = {name: 20 * column for name, column in log.items()}
    with pytest.raises(markval.MarkvalError, match="both signs"):
        learned(client, log, 2, method="model").estimate([0.5, 0.5])


def test_a_state_with_no_point_borrows_no_value(client, tmp_path):
    (tmp_path / "points.csv").write_text("state,x\n0,0\n1,1\n")
    log = {"state": [0, 1], "action": [0, 0], "reward": [5, 1], "next_state": [2, 2]}
    options = {"features": "grid:2", "feature_table": tmp_path / "points.csv", "gamma": 0.5}
    assert_allclose(learned(client, log, 3, method="lstd", **options).values(), [5, 1, 0])


def test_raw_features_learn_in_a_box_far_wider_than_the_data(client):
    x = np.random.default_rng(0).uniform(-1, 1, (5000, 1))
    log = {"state": x, "action": [0] * 5000, "reward": 3 * x[:, 0], "next_state": x}
    box = markval.Box([-1000], [1000])
    session = learned(client, log, box, method="td", features="raw", gamma=0)
    assert session.values([[1]])[0] == pytest.approx(3, abs=0.05)
