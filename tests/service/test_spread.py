"""The spread of the return, and policies stated as rules."""

import numpy as np
import pytest
from problems import policy_value, seeds, sparse_model
from scipy import stats
from test_cli import answer
from test_what_if import near


@pytest.mark.parametrize("asked", [{"gamma": 0.9}, {"gamma": 0.9, "horizon": 6}, {"target": 0}])
def test_deviations_against_second_moments(client, asked):
    for seed in seeds(20):
        rng = np.random.default_rng(seed)
        P, r = 0.9 * sparse_model(rng, 8, 2), rng.random((2, 8, 8))
        P[:, :, 0] += 0.1
        policy, gamma = rng.dirichlet([1, 1], 8), asked.get("gamma", 1)
        found = client.create_model(P, r).evaluate(policy, spread=True, **asked)
        flow = policy.T[:, :, None] * P
        flow[:, 0] *= "target" not in asked
        mean = square = np.zeros(8)
        for _ in range(asked.get("horizon", 500)):
            square = (flow * (r**2 + 2 * gamma * r * mean + gamma**2 * square)).sum((0, 2))
            mean = (flow * (r + gamma * mean)).sum((0, 2))
        assert found.deviation == near(np.sqrt(square - mean**2))
        assert not found.notes


def test_mean_rewards_are_said_to_leave_some_spread_out(client):
    found = client.create_model(np.eye(1), [1.0]).solve(gamma=0.5, spread=True)
    assert found.deviation[0] == near(0)
    assert "leaves out" in found.notes[0]


def test_the_intervals_of_quantiles_hold_the_truth(client):
    """The time to pass three stages at rate 2 has a gamma distribution."""
    model = client.create_model(2 * np.eye(4, k=1), np.ones(4), rates=True, start=np.eye(4)[0])
    time = stats.gamma(3, scale=0.5)
    truth = {0.05: (time.ppf(0.05), time.expect(ub=time.ppf(0.05), conditional=True))}
    truth[0.9] = time.ppf(0.9), time.expect(lb=time.ppf(0.9), conditional=True)
    held = []
    for seed in range(150):
        found = model.solve(target=3, quantiles=list(truth), episodes=2000, seed=seed)
        for level, (value, tail) in truth.items():
            it = found.quantiles[level]
            held += (
                it.interval[0] <= value <= it.interval[1],
                it.tail_interval[0] <= tail <= it.tail_interval[1],
            )
    assert found.deviation[0] == near(time.std())
    assert 0.92 <= np.mean(held) <= 0.99
    assert found.to_pandas("quantiles").loc[0.9, "value"] == it.value


def test_spread_from_the_command_line():
    table = "state,action,next_state,probability,reward\ns,a,s,0.5,1\ns,a,end,0.5,1\n"
    command = "solve", "-", "--start", "s", "--gamma", 1, "--quantiles", "0.3,0.9"
    found = answer(*command, input=table)
    assert found["deviation"]["s"] == near(2**0.5)
    assert found["quantiles"] == {"0.3": 1, "0.9": 4}


def test_a_threshold_is_one_rule(client):
    def step(s, a, e, p):
        worn = np.minimum(np.where(a.do == "replace", 0, s.mileage) + e.miles, 99)
        return {"mileage": worn, "colour": e.miles}, np.where(
            a.do == "replace", -9, -0.01 * s.mileage
        )

    model = client.define_model(
        step,
        states={"colour": range(2), "mileage": range(100)},
        actions={"do": ["keep", "replace"]},
        events={"miles": [0.4, 0.6]},
    )
    found = model.solve(gamma=0.99, rules=True)
    first = found.policy.argmax()
    assert 0 < first < 99
    assert found.rules.lines[0].endswith(f"replace when mileage >= {first}")
    assert (len(found.rules.lines), found.rules.share, found.rules.loss) == (2, 1, 0)


def test_rules_that_do_not_fit_say_what_they_lose(client):
    for seed in seeds(10):
        rng = np.random.default_rng(seed)
        P, r = sparse_model(rng, 200, 3), rng.random((200, 3))
        found = client.create_model(P, r, start=np.ones(200) / 200).solve(gamma=0.9, rules=True)
        *lines, rest = found.rules.lines
        actions = np.full(200, int(rest.split()[0]))
        for line in lines:
            action, condition = line.split(" when ")
            actions[[eval(condition.replace(" = ", " == "), {"state": s}) for s in range(200)]] = (
                action
            )
        assert found.rules.share == pytest.approx((actions == found.policy).mean())
        earned = policy_value(P, r, np.eye(3)[actions], 0.9).mean()
        assert found.rules.loss == near(found.start_value - earned)
