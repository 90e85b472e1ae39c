"""Python's values and pandas's indices mean the same labels wherever they are given."""

import decimal
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import markval

SWAP = np.array([[0, 1.0], [1, 0]])  # With rewards 3 and 0 at gamma 0.5, the values are 4 and 2.


def values(model):
    return model.solve(gamma=0.5).values


DAYS = pd.to_datetime(["2020-01-01", "2020-01-02"])
EQUAL = {
    "float32": (np.float32([0.1, 0.2]), [0.2, 0.1]),
    "date-category": (DAYS, pd.Categorical(DAYS[::-1])),
    "decimal": ([decimal.Decimal("1.50"), decimal.Decimal("2.0")], [2, 1.5]),
    "large": ([1e16, 1e22], pd.Categorical([1e22, 1e16])),
    "interval": (pd.cut([1, 6], [0, 5, 10]), pd.cut([6, 1], [0.0, 5.0, 10.0])),
}


@pytest.mark.parametrize("kind", EQUAL)
def test_equal_values_are_one_label(client, kind):
    frame = pd.DataFrame(dict(zip(["state", "next_state"], EQUAL[kind], strict=True)))
    frame = frame.assign(action="go", probability=1, reward=[3, 0])
    assert values(client.load_model(frame)) == pytest.approx([4, 2], abs=1e-5)


PAYS = pd.DataFrame([[0, 3], [0, 0]], list("ab"), list("ab")).iloc[::-1, ::-1]
FRAME = pd.DataFrame(SWAP, list("ab"), list("ab"))
PAIRS = {"states": [0, 1], "actions": [0, 0]}


@pytest.mark.parametrize(
    ("P", "r", "options"),
    [
        (pd.DataFrame(SWAP), pd.Series([0, 3], [1, 0]), PAIRS),
        (pd.DataFrame(SWAP)[[1, 0]], [3, 0], PAIRS),
        (FRAME, PAYS, {}),
        ([FRAME], [PAYS], {}),
    ],
    ids=["pairs-r", "pairs-P", "chain-r", "stack-r"],
)
def test_pandas_arrays_go_by_their_labels(client, P, r, options):
    assert values(client.create_model(P, r, **options)) == pytest.approx([4, 2], abs=1e-5)


def test_two_series_agree_on_their_labels(client):
    r, start = pd.Series({"a": 3, "b": 0}), pd.Series({"b": 0, "a": 1})
    assert client.create_model(SWAP, r, start=start).solve(gamma=0.5).start_value == pytest.approx(
        4, abs=1e-5
    )


def test_initial_weights_go_by_their_index(client):
    options = {"states": 2, "actions": 1, "gamma": 0.5, "method": "td"}
    first = pd.Series([7, 5], [1, 0])
    assert client.create_session(**options, initial_weights=first).weights() == pytest.approx(
        [5, 7], abs=1e-5
    )


def test_observations_and_beliefs_go_by_their_labels(client):
    sensor = pd.DataFrame(np.eye(2), list("ab"), list("uv"))
    labels = {"state_labels": "ab", "observation_labels": "uv"}
    for given, belief in ((sensor[::-1], [1, 0]), (sensor, pd.Series({"b": 0, "a": 1}))):
        model = client.create_model([SWAP], [3, 0], observations=[given], **labels)
        assert model.update_beliefs(belief, 0, "v")[1] == 1


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_column_of_actions_is_a_policy(client):
    model = client.create_model([SWAP, np.eye(2)], [[3, 0], [0, 1]], gamma=0.5)
    policy = np.matrix([[0, 1], [0, 1]]).argmax(axis=1)
    assert model.evaluate(policy).values == pytest.approx([0, 2], abs=1e-5)


@pytest.mark.parametrize("target", [np.array([0, 0, 1]), {0: False, 2: True}])
def test_flags_as_a_target(client, target):
    model = client.create_model(np.eye(3), np.ones(3))
    assert model.solve(target=target, reach=True).values == pytest.approx([0, 0, 1], abs=1e-5)


@pytest.fixture
def taught(client):
    session = client.create_session(states=1, actions=3, gamma=0.5, method="q")
    zeros = [0] * 3
    session.send(
        state=zeros, action=range(3), reward=range(3), next_state=zeros, terminated=[1] * 3
    )
    return session


def test_allowed_goes_by_its_index(taught):
    allowed = pd.Series({2: False, 1: False, 0: True})
    assert taught.act(0, explore=False, allowed=allowed) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("info", "members"),
    [
        ({"action_mask": np.array([0, 0, -np.inf])}, {}),
        ({}, {"action_masks": np.array([1, 1, 0])}),
        ({}, {"action_mask": lambda self: [1, 1, 0]}),
    ],
    ids=["additive", "attribute", "singular-method"],
)
def test_other_masks_are_obeyed(taught, info, members):
    class Once(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)

        def reset(self, *, seed=None, options=None):
            return 0, info

        def step(self, action):
            return 0, int(action), True, False, info

    assert taught.score(type("Masked", (Once,), members)(), episodes=2).mean == pytest.approx(
        1, abs=1e-5
    )


def test_a_subclass_that_changes_step_is_refused(client):
    class Costly(type(gym.make("FrozenLake-v1").unwrapped)):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, reward - 1, *rest

    with pytest.raises(markval.InputError):
        client.model_from_env(Costly())


@pytest.mark.parametrize("labels", [([False, True], [1, 0]), ([(0, True)] * 2, [(0, 1)] * 2)])
def test_a_flag_and_its_number_are_not_two_states(client, labels):
    frame = pd.DataFrame(dict(zip(["state", "next_state"], labels, strict=True)))
    with pytest.raises(markval.InputError, match="look alike"):
        client.load_model(frame.assign(probability=1, reward=1))


def test_a_lone_shuffled_series_of_pairs_is_refused(client):
    with pytest.raises(markval.InputError, match="index of r is shuffled"):
        client.create_model(SWAP, pd.Series([0, 3], [1, 0]), **PAIRS)


def test_a_frames_labels_name_the_states(client):
    model = client.create_model(pd.DataFrame(SWAP, [2, 1], [2, 1]), pd.Series({1: 0, 2: 3}))
    assert model.solve(gamma=0.5).to_pandas().value.to_dict() == pytest.approx({"2": 4, "1": 2})


def test_a_matrix_for_each_action_by_name(client):
    model = client.create_model({"swap": SWAP, "stay": np.eye(2)}, [[3, 0], [0, 9]])
    assert model.solve(gamma=0.5).to_pandas().action.tolist() == ["swap", "stay"]


def test_sent_series_go_by_their_index(client):
    session = client.create_session(states=2, actions=1, gamma=0)
    rewards = pd.Series({1: 5.0, 0: 0.0})
    session.send(state=pd.Series([0, 1]), action=[[0], [0]], reward=rewards, next_state=[0, 1])
    assert session.values() == pytest.approx([0, 5])


def test_a_dict_of_arrays_is_a_log(client):
    points = np.array([[0.0, 0], [1, 1]])
    log = {"observations": points, "actions": [0, 0], "rewards": [1, 2], "terminals": [0, 1]}
    box = markval.Box([0, 0], [1, 1])
    session = client.create_session(states=box, features="bins:2", gamma=0.5)
    session.import_log(log)
    assert session.values(points) == pytest.approx([2, 2], abs=1e-5)


def test_a_handle_cannot_be_pickled(taught):
    with pytest.raises(TypeError, match="connect"):
        pickle.dumps(taught)
