"""Numbers learned from data hold, by default."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from test_cli import answer, run

import markval

pytestmark = pytest.mark.filterwarnings("ignore::markval.EstimateWarning")


def bandit(client, rewards, **options):
    """A session that has seen row a of `rewards` from action a, each in an episode of one step."""
    actions, each = np.shape(rewards)
    session = client.create_session(states=1, actions=actions, gamma=0.9, **options)
    zeros = np.zeros(actions * each, int)
    action = np.repeat(np.arange(actions), each)
    session.send(
        state=zeros, action=action, reward=np.ravel(rewards), next_state=zeros, terminated=zeros + 1
    )
    return session


@pytest.mark.parametrize(
    "draw",
    [lambda rng: rng.normal(1, 5, (12, 40)), lambda rng: 25.0 * (rng.random((12, 40)) < 0.04)],
    ids=["normal", "rare sales"],
)
def test_the_luckiest_of_equal_actions_is_not_flattered(client, draw):
    rng = np.random.default_rng(0)
    sessions = [bandit(client, draw(rng)) for _ in range(150)]
    said = [session.estimate() for session in sessions]
    assert np.mean([one.value for one in said]) == pytest.approx(1, abs=0.25)
    assert np.mean([one.fitted for one in said]) > 2
    assert np.mean([one.lower < 1 < one.upper for one in said]) > 0.92
    assert sessions[0].values(0) == said[0].value == pytest.approx(sessions[0].q(0).max())
    assert said[0].of == "learned"


def test_caution_prefers_what_is_well_tried_and_exploring_does_not(client):
    rng = np.random.default_rng(0)
    well = rng.normal(0, 4, 900)
    log = {"action": [0] * 900 + [1] * 2, "reward": [*(well - well.mean() + 1), 1, 3]}
    log |= {"state": [0] * 902, "next_state": [0] * 902, "terminated": [1] * 902}
    wary, plain = (
        client.create_session(states=1, actions=2, gamma=0.9, epsilon=1e-9, caution=caution)
        for caution in (None, 0)
    )
    for session in (wary, plain):
        session.send(**log)
    assert (wary.act(0, explore=False), wary.act(0), plain.act(0, explore=False)) == (0, 1, 1)
    assert (plain.estimate().value, plain.estimate().lower) == (pytest.approx(2), None)


@pytest.mark.parametrize("method", ["model", "q", "sarsa"])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("header", ["reward", "cost"])
def test_a_state_with_no_data_is_not_a_way_out(method, first, header):
    sign = "-" if header == "reward" else ""
    rows = [f"up,toil,{sign}2,up\n" * 600, f"up,slip,{sign}3,gone\n"]
    log = f"state,action,{header},next_state\n" + "".join(rows[:: -1 if first else 1])
    found = answer("learn", "-", "--method", method, "--gamma", 0.98, input=log)
    assert found["policy"]["up"] == "toil"


@pytest.mark.parametrize("batch", [3000, 7])
def test_states_that_get_data_late_leave_no_profit_behind(client, batch):
    random, rows = np.random.default_rng(3), 3000
    log = {
        "state": random.integers(800, size=rows),
        "action": random.integers(3, size=rows),
        "reward": -random.random(rows),
        "next_state": random.integers(900, size=rows),
    }
    session = client.create_session(states=900, actions=3, gamma=0.95, method="q")
    for begin in range(0, rows, batch):
        session.send(**{name: column[begin : begin + batch] for name, column in log.items()})
    assert np.nanmax(session.q()) <= 0


@pytest.mark.parametrize("method", ["model", "q"])
def test_a_state_where_episodes_often_stop_is_an_end(method):
    log = "state,action,reward,next_state\n" + "a,wait,-1,a\na,go,-4,goal\n" * 200
    found = answer("learn", "-", "--method", method, "--gamma", 0.9, input=log)
    assert (found["policy"]["a"], found["values"]["a"]) == ("go", pytest.approx(-4, abs=0.01))


def test_a_gain_that_was_never_seen_to_end_is_not_endless(client):
    session = client.create_session(states=1, actions=2, gamma=1)
    paid = np.append(np.tile([9, 11], 50), 0.5)
    session.send(
        state=0 * paid, action=paid < 1, reward=paid, next_state=0 * paid, terminated=paid > 1
    )
    assert (session.act(0, explore=False), session.values(0)) == (0, pytest.approx(10, abs=0.2))


def test_the_interval_allows_for_the_declared_rewards_and_states_them(client):
    seen, declared = (
        bandit(client, np.tile([0, 2], (1, 100)), reward_range=ends).estimate()
        for ends in (None, (-400, 2))
    )
    assert (seen.assumed_rewards, declared.assumed_rewards) == ((0, 2), (-400, 2))
    assert 0.8 < seen.lower < 1 - 1.96 / np.sqrt(200)
    # A chance of 1.5% goes unseen in 200 steps once in 20 times.
    assert -9 < declared.lower < 1 - 0.015 * 401


def test_few_ends_leave_a_long_life_possible(client):
    session, step = client.create_session(states=1, actions=1, gamma=1), np.arange(600)
    session.send(
        state=0 * step,
        action=0 * step,
        reward=0 * step + 1,
        next_state=0 * step,
        terminated=step % 50 == 49,
    )
    said = session.estimate(0)
    # Garwood's exact interval for 12 events is from 6.2 to 21.0.
    assert said.lower < 600 / 21 < 600 / 6.2 < said.upper


def test_an_untried_action_does_not_end_the_costs(client):
    session = client.create_session(states=1, actions=2, gamma=0.9, policy=[1], minimize=True)
    session.send(state=[0] * 9, action=[0] * 9, reward=[3] * 9, next_state=[0] * 9)
    said = session.estimate()
    assert (said.value, said.coverage, said.upper) == (pytest.approx(30), 0, np.inf)


@pytest.mark.parametrize("method", ["model", "lstd", "monte-carlo"])
def test_a_difference_leaves_out_the_noise_that_is_shared(client, method):
    rng, size = np.random.default_rng(0), 4000
    action = rng.integers(2, size=size)
    first = pd.DataFrame(
        {"state": 0, "action": action, "reward": rng.normal(action, 0.1), "next_state": 1}
    )
    last = pd.DataFrame(
        {"state": 1, "action": 0, "reward": rng.normal(0, 50, size), "next_state": 1}
    )
    log = pd.concat([first.assign(probability=0.5), last.assign(probability=1)]).sort_index(
        kind="stable"
    )
    session = client.create_session(gamma=1, method=method, policy=[1, 0], states=2, actions=2)
    session.send(**log.assign(terminated=log.state).reset_index(drop=True))
    assert session.estimate(0).upper - session.estimate(0).lower > 3
    for against, gain in (([0, 0], 1), ({0: 1, 1: 0}, 0), ("logged", 0.5)):
        said = session.estimate(0, against=against)
        assert said.lower - 1e-6 <= gain <= said.upper + 1e-6 < said.lower + 0.8


def test_the_cli_compares(tmp_path):
    log = "s,a,r,sp,done\n" + "x,old,1,x,1\nx,old,3,x,1\nx,old,2,x,1\nx,new,6,x,1\n" * 200
    (tmp_path / "p.csv").write_text("state,action\nx,old\n")
    for against, gain in (("logged", 3), (tmp_path / "p.csv", 4), ("uniform", 2)):
        found = answer("learn", "-", "--gamma", 0.9, "--against", against, input=log)
        assert (found["of"], found["start_value"]) == ("learned", pytest.approx(6))
        low, high = found["difference_interval"]
        assert found["difference"] == pytest.approx(gain)
        assert low < gain < high < low + 1
    question = "learn", "-", "--gamma", 0.9, "--method", "td"
    assert "only model" in run(*question, "--against", "logged", input=log, status=2).stderr


def test_whole_episodes_give_an_interval_whatever_the_features(client):
    x = np.random.default_rng(0).random(3000)
    session = client.create_session(
        states=markval.Box(0, 1), actions=1, gamma=1, method="lstd", features="bins:1"
    )
    # Each episode starts below 0.5 and pays 10 there, and then 0 above it.
    path = np.ravel([x / 2, 1 - x / 2], "F")
    session.send(
        state=path,
        action=0 * path,
        reward=20 * x.repeat(2) * (path < 0.5),
        next_state=np.roll(path, -1),
        terminated=path > 0.5,
    )
    said = session.estimate()
    assert (said.of, said.lower < 10 < said.upper < said.lower + 0.6) == ("logged", True)
    assert "where they start" in session.estimate([[0.1]]).no_interval


@pytest.mark.parametrize(
    ("method", "features"),
    [(m, f) for m in ("td", "sarsa") for f in ("tiles:4x4", "fourier:2", "mlp:8")]
    + [("q", "grid:5")],
)
def test_default_steps_with_features_near_gamma_one(client, method, features):
    rng, size = np.random.default_rng(0), 60_000
    x = rng.random(size + 1)
    session = client.create_session(
        states=markval.Box(0, 1), actions=2, gamma=0.999, method=method, features=features
    )
    session.send(
        state=x[:-1],
        action=rng.integers(2, size=size),
        reward=rng.normal(-4 * x[:-1]),
        next_state=x[1:],
    )
    assert session.values(0.5) == pytest.approx(-2000, rel=0.03)


@pytest.mark.parametrize("method", ["td", "sarsa", "q"])
def test_a_state_at_rest_stays_worth_nothing_near_gamma_one(client, method):
    rng, step = np.random.default_rng(0), np.arange(300_000)
    falls = rng.random(len(step)) < 0.005
    state = np.where(np.roll(falls, 1) & ~falls, 20, step % 20)
    after = np.where(falls | (state == 20), 20, (step + 1) % 20)
    session = client.create_session(states=21, actions=1, gamma=0.999, method=method)
    session.send(state=state, action=0 * step, reward=1.0 * (state < 20), next_state=after)
    assert session.values([0, 20]) == pytest.approx([1 / (1 - 0.999 * 0.995), 0], rel=0.1)


def test_values_that_are_still_moving_say_so(client):
    step = np.arange(20_000)
    session = client.create_session(states=10, actions=1, gamma=0.999, method="td", step_size=0.5)
    session.send(state=step % 10, action=0 * step, reward=0 * step + 1, next_state=(step + 1) % 10)
    with pytest.warns(markval.EstimateWarning, match="not settled"):
        said = session.estimate(0)
    assert said.unsettled == pytest.approx(1000 - said.value, rel=0.2)


@pytest.mark.parametrize(
    ("method", "features"),
    [
        ("sarsa", "fourier:1"),
        ("q", "polynomial:1"),
        ("sarsa", "mlp:8"),
        ("model", "grid:2"),
        ("q", "grid:3"),
    ],
)
def test_no_action_is_chosen_far_from_its_data(client, method, features):
    rng = np.random.default_rng(0)
    x = rng.random((20_000, 2))
    action = (x[:, 0] > x[:, 1]) * rng.integers(2, size=len(x))
    session = client.create_session(
        states=markval.Box([0, 0], [1, 1]),
        actions=3,
        gamma=0.5,
        method=method,
        features=features,
        semi_gradient=features == "polynomial:1",
    )
    session.send(state=x, action=action, reward=action, next_state=x, terminated=action >= 0)
    points = [[0.8, 0.2], [0.2, 0.8]]
    policy = session.save_policy()
    assert session.act(points, explore=False).tolist() == policy.act(points).tolist() == [1, 0]
    if features != "mlp:8":
        assert np.isnan(policy.weights()).all(axis=0).tolist() == [False, False, True]


def test_weights_with_untried_actions_can_start_a_session(client):
    weights = bandit(client, [[-5.0]], method="q").weights()
    again = client.create_session(
        states=1, actions=2, gamma=0.9, method="q", initial_weights=[*weights, np.nan]
    )
    assert (again.act(0, explore=False), np.isnan(again.weights()).tolist()) == (0, [[False, True]])


def test_many_clamped_points_are_reported(client):
    session = client.create_session(states=markval.Box(0, 1), actions=1, gamma=0, features="grid:2")
    x = np.linspace(0.01, 2, 100)
    session.send(state=x, action=0 * x, reward=x, next_state=x)
    with pytest.warns(markval.EstimateWarning, match="50% of the transitions were outside"):
        assert session.estimate().clamped == 0.5


@pytest.mark.parametrize("method", ["model", "q"])
@pytest.mark.parametrize("features", [None, "belief", "grid:7"])
def test_a_session_on_beliefs_earns_what_it_says(client, tiger, method, features):
    model = client.load_model(tiger)
    session = client.create_session(model=model, method=method, features=features)
    said, preview = session.estimate(), model.solve(features=features or "visited:100")
    assert said.value == pytest.approx(19.3714, abs=2e-3)
    assert said.lower <= said.value <= said.upper < 19.38
    assert said.fitted == pytest.approx(preview.start_value)
    assert session.weights() == pytest.approx(preview.weights)
    assert model.evaluate(session.save_policy(), episodes=4000).start_value > 18


def test_intervals_hold_in_varied_worlds():
    command = [sys.executable, ROOT / "tests/bench/calibration.py", "--logs", "5"]
    printed = subprocess.check_output(command, text=True)
    held = [int(word[:-1]) for word in printed.split() if word.endswith("%")]
    assert len(held) > 150
    assert np.mean(held) > 93


def test_a_rare_action_is_not_given_the_value_of_a_common_one(client):
    rng, action = np.random.default_rng(0), np.append([0] * 400, np.arange(1, 9).repeat(2))
    said, earned = [], []
    for _ in range(200):
        session = client.create_session(states=1, actions=9, gamma=0)
        reward = rng.normal(0.5 * (action == 0))
        session.send(state=0 * action, action=action, reward=reward, next_state=0 * action)
        said.append(session.values(0))
        earned.append(0.5 * (session.act(0, explore=False) == 0))
    assert np.mean(said) == pytest.approx(np.mean(earned), abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_q_learning_does_not_report_what_noise_adds_to_its_maximum(client, seed):
    # Three actions that are all alike: each pays 1, and ends the episode once in 100.
    rng, zeros = np.random.default_rng(seed), np.zeros(10_000, int)
    session = client.create_session(states=1, actions=3, gamma=1, method="q")
    session.send(
        state=zeros,
        action=rng.integers(3, size=len(zeros)),
        reward=zeros + 1.0,
        next_state=zeros,
        terminated=rng.random(len(zeros)) < 0.01,
    )
    estimate = session.estimate()
    assert estimate.lower <= 100 <= estimate.upper
    assert estimate.value == pytest.approx(100, rel=0.4)
    assert estimate.fitted == session.values(0)
    assert estimate.unsettled >= estimate.fitted - estimate.upper
