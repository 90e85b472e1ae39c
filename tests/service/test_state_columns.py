"""Logs whose states are several columns, against the exact values of the model behind them."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from problems import optimal_values, policy_value
from test_cli import answer, run

import markval

GAMMA = 0.9
KINDS, ACTIONS = ["pump", "fan", "mill"], ["run", "mend"]
COLUMNS = {"state": ["wear", "kind", "hum, dB", "spare"]}
# A machine's wear is from 0 to 9, and is logged in other units. Only it and the kind matter.
WEAR, KIND = np.array(list(itertools.product(range(10), range(3)))).T
FAILS = np.array([0.02 + 0.002 * WEAR**2, np.full(30, 0.02)])  # [action, state]
PAY = np.column_stack([(10 - WEAR) * (1.0 + KIND), np.full(30, -4.0)])  # [state, action]
P = np.zeros((2, 30, 30))
for s in range(30):
    P[0, s, s] += 0.4
    P[0, s, s + 3 * (WEAR[s] < 9)] += 0.6
    P[1, s, KIND[s]] = 1
P *= 1 - FAILS[:, :, None]
START = (WEAR == 0) / 3
HABIT = np.column_stack([0.85 - 0.04 * WEAR, 0.15 + 0.04 * WEAR])


def frame_of(states, rng):
    return pd.DataFrame(
        {
            "wear": 1e4 * WEAR[states] + 5e5,
            "kind": np.array(KINDS)[KIND[states]],
            "hum, dB": np.where(
                rng.random(len(states)) < 0.2, np.nan, rng.normal(size=len(states))
            ),
            "spare": rng.random(len(states)) < 0.5,
        }
    )


EVERY = frame_of(np.arange(30), np.random.default_rng(0))


def make_log(episodes, seed, habit=HABIT):
    rng, parts = np.random.default_rng(seed), []
    state, alive = rng.integers(3, size=episodes), np.arange(episodes)
    while len(alive):
        action = (rng.random(len(state)) < habit[state, 1]).astype(int)
        after = (P[action, state].cumsum(axis=1) < rng.random((len(state), 1))).sum(axis=1)
        parts.append(
            frame_of(state, rng).assign(
                episode=alive,
                step=len(parts),
                action=np.array(ACTIONS)[action],
                reward=PAY[state, action] + rng.normal(0, 3, len(state)),
                terminated=after == 30,
            )
        )
        state, alive = after[after < 30], alive[after < 30]
    return pd.concat(parts).sort_values(["episode", "step"], ignore_index=True)


def late(frame):
    return np.where(
        frame["wear"] >= np.where(frame["kind"] == "mill", 5.35e5, 5.55e5), "mend", "run"
    )


def worth(policy):
    return START @ policy_value(P, PAY, np.eye(2)[(policy(EVERY) == "mend").astype(int)], GAMMA)


def fed(client, log, **options):
    session = client.create_session(gamma=GAMMA, **options)
    session.import_log(log, columns=COLUMNS)
    return session


def test_intervals_hold_the_value_and_the_gain(client):
    truth, logged = worth(late), START @ policy_value(P, PAY, HABIT, GAMMA)
    held = []
    for seed in range(15):
        session = fed(client, make_log(600, seed), policy=late)
        own, gain = session.estimate(), session.estimate(against="logged")
        held += [own.lower < truth < own.upper, gain.lower < truth - logged < gain.upper]
        assert own.upper - own.lower < 0.15 * truth
    assert np.mean(held) > 0.8
    assert (own.of, own.coverage) == ("given", 1)
    assert list(own.importance)[:2] == ["kind", "wear"]
    exact = policy_value(P, PAY, np.eye(2)[(late(EVERY) == "mend").astype(int)], GAMMA)
    assert session.values(EVERY[:12]) == pytest.approx(exact[:12], abs=0.1 * exact.max())


def test_a_learned_policy_is_nearly_the_best_and_says_what_it_earns(client):
    session = fed(client, make_log(2000, 0))
    policy, found = session.save_policy(), session.estimate(rules=True)
    earned = worth(policy.act)
    assert earned > 0.99 * START @ optimal_values(P, PAY, GAMMA)
    assert found.of == "learned"
    assert found.value == pytest.approx(earned, abs=found.upper - found.lower)
    assert "mend when" in str(found.rules)
    assert "wear >=" in str(found.rules)
    assert found.rules.share > 0.95
    assert list(session.act(EVERY, explore=False)) == list(policy.act(EVERY))
    assert policy.act({"wear": 5.9e5, "kind": "fan", "hum, dB": None, "spare": True}) == "mend"
    gain = session.estimate(against=late)
    assert gain.value == pytest.approx(earned - worth(late), abs=gain.upper - gain.lower)


def test_costs_are_minimised(client):
    log = make_log(1000, 1)
    costs = log.assign(reward=-log.reward).rename(columns={"reward": "cost"})
    best, least = fed(client, log), fed(client, costs, minimize=True)
    assert least.estimate().value == pytest.approx(-best.estimate().value)
    assert list(least.save_policy().act(EVERY)) == list(best.save_policy().act(EVERY))


def test_a_policy_that_leaves_the_log_is_told_where(client):
    habit = np.where((KIND == 2)[:, None], [1.0, 0.0], HABIT)
    log = make_log(1500, 0, habit)
    with pytest.warns(markval.EstimateWarning, match="'mend' where kind is mill"):
        found = fed(client, log, policy=late).estimate()
    assert found.coverage < 0.95
    assert found.lower < worth(late) < found.upper
    assert set(fed(client, log).save_policy().act(EVERY[KIND == 2])) == {"run"}


def test_a_missing_column_is_noticed(client):
    session = client.create_session(gamma=GAMMA, policy=lambda frame: "run")
    session.import_log(make_log(1500, 0), columns={"state": ["wear", "spare"]})
    with pytest.warns(markval.EstimateWarning, match="not Markov"):
        assert session.estimate().lower is None


def test_a_few_episodes_get_no_interval(client):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = fed(client, make_log(5, 0), policy=late).estimate()
    assert "5 episodes" in found.no_interval


def test_a_saved_policy_is_evaluated_on_a_log_with_other_labels_first(client, tmp_path):
    fed(client, make_log(1000, 0)).save_policy().save(tmp_path / "mend.policy")
    policy = markval.load_policy(tmp_path / "mend.policy")
    log = make_log(1000, 1).sort_values(["kind", "action"], ascending=False)
    session = client.create_session(gamma=GAMMA, policy=tmp_path / "mend.policy")
    session.import_log(log)
    found = session.estimate()
    assert found.value == pytest.approx(worth(policy.act), abs=found.upper - found.lower)
    other = client.create_session(gamma=GAMMA, policy=policy.act)
    other.import_log(log, columns={"state": COLUMNS["state"][::-1]})
    assert other.estimate(against=tmp_path / "mend.policy").value == 0


def test_the_command_line_agrees_with_python(client, tmp_path):
    log = make_log(500, 0)
    log.assign(proposed=late(log)).to_csv(tmp_path / "log.csv", index=False)
    learn = (
        "learn",
        tmp_path / "log.csv",
        "--gamma",
        GAMMA,
        "--column",
        "state=wear,kind,hum, dB,spare",
    )
    found = answer(*learn, "--column", "policy=proposed", "--against", "logged")
    session = fed(client, log, policy=late)
    assert found["start_value"] == pytest.approx(session.estimate().value)
    assert found["difference"] == pytest.approx(session.estimate(against="logged").value)
    page, saved = tmp_path / "page.html", tmp_path / "own.policy"
    assert "mend when" in run(*learn, "--rules", "--export-policy", saved, "--report", page).stdout
    assert answer(*learn, "--policy", saved)["of"] == "given"


def test_a_session_takes_more_logs_and_survives_a_backup(client, tmp_path):
    log = make_log(600, 0)
    session = client.create_session("wear", gamma=GAMMA)
    session.import_log(log[log.episode < 300], columns=COLUMNS)
    session.import_log(log[log.episode >= 300][log.columns[::-1]])
    found, actions = session.estimate(), session.save_policy("wear").act(EVERY)
    assert found == fed(client, log).estimate()
    client.backup(tmp_path / "backup")
    session.delete()
    client.policy("wear").delete()
    client.restore(tmp_path / "backup")
    assert client.session("wear").estimate() == found
    assert list(client.policy("wear").act(EVERY)) == list(actions)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.assign(kind=[f"id{i}" for i in log.index]), "different texts"),
        (lambda log: log.assign(kind=log.kind.mask(log.episode == 9, "Pump")), "column 'kind'"),
        (
            lambda log: log.assign(wear=log.wear.astype(object).mask(log.episode == 290, "?!")),
            "wear is '..'",
        ),
        (lambda log: log.assign(spare=["about 3", *log.index[1:]]), "spare is 'about 3'"),
        (lambda log: log.assign(action=log.action + "s"), "none of the log's actions"),
    ],
)
def test_a_bad_log_is_refused_and_changes_nothing(client, change, message):
    log = make_log(300, 0)
    session = client.create_session(gamma=GAMMA, policy=lambda frame: "run")
    with pytest.raises(markval.MarkvalError, match=message):
        session.import_log(change(log), columns=COLUMNS)
    session.import_log(log, columns=COLUMNS)
    assert session.info().transitions == len(log)


def test_labels_that_leave_something_out_are_noticed_too(client):
    log = make_log(1000, 0)
    whole, part = (client.create_session(gamma=GAMMA) for _ in range(2))
    whole.import_log(log.assign(state=log.kind + log.wear.astype(str)))
    assert whole.estimate().lower is not None
    part.import_log(log.assign(state=log.wear))
    with pytest.warns(markval.EstimateWarning, match="not Markov"):
        assert part.estimate().lower is None


def test_records_that_stop_early_do_not_mislead(client):
    log = make_log(6000, 0).query("step < 12")
    found = fed(client, log, policy=late).estimate()
    assert found.lower < worth(late) < found.upper
    aged = client.create_session(gamma=GAMMA, policy=late)
    aged.import_log(log.assign(age=log.step), columns={"state": ["wear", "kind", "age"]})
    with pytest.warns(markval.EstimateWarning, match="any action where .*age >= 11"):
        found = aged.estimate()
    assert found.lower < worth(late) < found.upper
