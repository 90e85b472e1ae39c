from concurrent.futures import ThreadPoolExecutor

import numpy as np
import problems
import pytest
from numpy.testing import assert_allclose

import markval

P, R = problems.random_model(3)
UNIFORM = np.full(R.shape, 1 / 3)
TARGET = np.random.default_rng(0).dirichlet(np.ones(3), 6)
SPACES = {"states": 6, "actions": 3, "gamma": 0.8}


@pytest.mark.parametrize("method", ["td", "model"])
def test_a_given_policy_is_evaluated_from_other_behaviour(client, method):
    session = client.create_session(method=method, policy=TARGET, **SPACES)
    session.send(**problems.experience(P, R, UNIFORM, 600_000), probability=np.full(600_000, 1 / 3))
    assert_allclose(session.values(), problems.policy_value(P, R, TARGET, 0.8), rtol=0, atol=0.03)
    taken = np.bincount(session.act(np.zeros(100_000, int))) / 100_000
    assert_allclose(taken, TARGET[0], atol=0.01)


def test_td_will_not_answer_for_the_wrong_policy(client):
    session = client.create_session(method="td", policy=TARGET, **SPACES)
    session.send(**problems.experience(P, R, UNIFORM, 10))
    with pytest.raises(markval.InputError, match="probability column"):
        session.flush()


def test_several_streams_teach_one_session_while_it_is_queried(client):
    session = client.create_session("shared", method="model", **SPACES)

    def feed(seed):
        own = client.session("shared")
        for part in range(20):
            own.send(**problems.experience(P, R, UNIFORM, 5000, seed=20 * seed + part))
            assert np.isfinite(session.values()).all()
        own.flush()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(feed, range(4)))
    best = client.create_model(P, R).solve(gamma=0.8)
    assert session.info().transitions == 400_000
    assert_allclose(session.values(), best.values, rtol=0, atol=0.02)
    assert session.act(np.arange(6), explore=False).tolist() == best.policy.tolist()
    assert session.act(2, explore=False) == best.policy[2]
    explored = session.act(np.zeros(50_000, int))
    assert np.mean(explored != best.policy[0]) == pytest.approx(0.1 * 2 / 3, abs=0.01)


def test_a_bad_row_gives_its_index_and_the_count_applied(client):
    session = client.create_session(method="td", **SPACES)
    batch = problems.experience(P, R, UNIFORM, 200_000)
    batch["next_state"][150_000] = 6

    def send_twice():
        session.send(**batch)
        session.send(state=0, action=0, reward=0, next_state=0)
        session.flush()

    with pytest.raises(markval.InputError, match="row 150000: next_state is 6") as refused:
        send_twice()
    assert refused.value.row == 150_000
    assert 0 < refused.value.applied == session.info().transitions <= 150_000
    session.send(state=0, action=0, reward=0, next_state=0, terminated=True)
    assert session.info().transitions == refused.value.applied + 1
    assert session.info().episodes == 1


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"state": [0]}, r"state has shape \(1,\)"),
        ({"action": [0, 0.5]}, "row 1: action is 0.5"),
        ({"terminated": [0, 2]}, "row 1: terminated is 2"),
        ({"reward": ["a", "b"]}, "reward has type"),
    ],
)
def test_columns_are_never_stretched_or_rounded(client, column, message):
    session = client.create_session(method="td", **SPACES)
    with pytest.raises(markval.InputError, match=message):
        session.send(**{**problems.experience(P, R, UNIFORM, 2), **column})
    assert session.info().transitions == 0


def test_send_copies_and_closing_flushes(client, address, workspace):
    batch = problems.experience(P, R, UNIFORM, 300_000)
    with markval.connect(address, workspace=workspace) as other:
        other.create_session("kept", method="td", **SPACES).send(**batch)
        batch["reward"][:] = np.nan
    assert client.session("kept").info().transitions == 300_000


def test_logs_extend_the_labels(client, tmp_path):
    session = client.create_session(method="model", gamma=0.5)
    for rows in ("x,go,1,x", "y,stay,3,y"):
        (tmp_path / "log.csv").write_text(f"state,action,reward,next_state\n{rows}\n")
        session.import_log(tmp_path / "log.csv")
    assert session.labels() == (["x", "y"], ["go", "stay"])
    assert_allclose(session.values(), [2, 6], atol=1e-6)
    session.delete()
    assert client.sessions() == []


def test_bad_options_and_states_are_named(client):
    with pytest.raises(markval.InputError, match="method is 'tdd'; it must be one of"):
        client.create_session(method="tdd", **SPACES)
    with pytest.raises(markval.InputError, match="state is 6; it must be from 0 to 5"):
        client.create_session(method="td", **SPACES).values([0, 6])


@pytest.mark.parametrize("step_size", [None, 0.0005])
def test_td_weighs_actions_by_their_full_ratio(client, step_size):
    action = np.arange(90_000) % 3
    spaces = {"states": 1, "actions": 3, "gamma": 0}
    session = client.create_session(
        method="td", policy=[[0, 0.9, 0.1]], step_size=step_size, **spaces
    )
    same = {"state": 0 * action, "next_state": 0 * action, "probability": np.full(90_000, 1 / 3)}
    session.send(action=action, reward=action == 1, **same)
    assert session.values(0) == pytest.approx(0.9, abs=0.001)


def test_a_bad_question_loses_no_transitions(client):
    session = client.create_session(method="model", **SPACES)
    session.send(**problems.experience(P, R, UNIFORM, 200_000))
    with pytest.raises(markval.InputError, match="whole number"):
        session.act([0.5])
    assert session.info().transitions == 200_000
