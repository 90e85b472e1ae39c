"""What people hold in pandas, SciPy and Gymnasium means the same to the server as to them."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from problems import policy_value, random_model
from scipy import sparse

import markval

GAMMA = 0.8
NAMES = np.array(["pier", "barn", "mill", "dock"])
VERBS = np.array(["sell", "hold", "buy"])
SHUFFLED = [2, 0, 3, 1]
P, R = random_model(5, states=4, actions=3)


def close(expected):
    return pytest.approx(np.asarray(expected), abs=1e-5)


def optimum(P, r):
    values = np.zeros(len(r))
    for _ in range(150):
        values = (r + GAMMA * (P @ values).T).max(axis=1)
    return values


def table(states=NAMES, actions=VERBS):
    """The model as a DataFrame, with its rows in no order."""
    a, s, y = np.indices(P.shape).reshape(3, -1)
    columns = {"state": states[s], "action": actions[a], "next_state": states[y]}
    frame = pd.DataFrame(columns | {"probability": P.ravel(), "reward": R[s, a]})
    return frame.sample(frac=1, random_state=1)


def by_name(answer, names=NAMES):
    return answer.values[[answer.states.index(str(name)) for name in names]]


def shuffled(values, names=NAMES):
    return pd.Series(values, names).iloc[SHUFFLED]


@pytest.fixture(params=["named", "numbered"])
def names(request):
    return NAMES if request.param == "named" else np.arange(4)


@pytest.fixture
def model(client, names):
    labels = {"state_labels": NAMES, "action_labels": VERBS} if names is NAMES else {}
    return client.create_model(P, R, gamma=GAMMA, **labels)


@pytest.mark.parametrize("kind", [float, "float32", "Int64", "Float64", "category", object, str])
@pytest.mark.parametrize("states", [[0, 1, 2, 3], [-5, 40, 7, 1_000_000]])
def test_equal_numbers_of_any_type_are_one_state(client, kind, states):
    frame = table(np.array(states)).astype({"next_state": kind})
    answer = client.load_model(frame).solve(gamma=GAMMA)
    assert len(answer.states) == 4
    assert by_name(answer, states) == close(optimum(P, R))


def test_one_column_may_mix_types(client):
    frame = table(np.array([10, 20, 30, 40]))
    kinds = [int, float, np.int8, np.float32, str]
    mixed = [kinds[row % 5](state) for row, state in enumerate(frame.state)]
    answer = client.load_model(frame.assign(state=pd.Series(mixed, frame.index, object)))
    assert by_name(answer.solve(gamma=GAMMA), [10, 20, 30, 40]) == close(optimum(P, R))


@pytest.mark.parametrize("kinds", [(bool, "boolean"), (bool, object), ("category", bool)])
def test_flags_of_any_type_are_one_state(client, kinds):
    frame = pd.DataFrame({"state": [False, True], "next_state": [True, False], "reward": [9, 0]})
    frame = frame.astype(dict(zip(frame, kinds, strict=False))).assign(action="go", probability=1)
    assert client.load_model(frame).solve(gamma=GAMMA).values == close([25, 20])


def test_categories_go_by_value_and_not_by_code(client):
    frame = table().astype(
        {"state": pd.CategoricalDtype([*NAMES, "unused"]), "next_state": "category"}
    )
    answer = client.load_model(frame).solve(gamma=GAMMA)
    assert sorted(answer.states) == sorted(NAMES)
    assert by_name(answer) == close(optimum(P, R))


def test_a_log_whose_gaps_made_floats_of_its_states(client):
    log = pd.DataFrame(
        {"state": [11, 12], "action": 0, "reward": [1, 5], "next_state": [12, None]}
    ).assign(terminated=[False, True])
    session = client.create_session(gamma=GAMMA)
    session.import_log(log)
    assert session.values(["11", "12"]) == close([1 + GAMMA * 5, 5])


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_value_is_not_a_state(client, missing):
    frame = table().astype({"state": object})
    frame.iloc[3, 0] = missing
    with pytest.raises(markval.InputError, match="state"):
        client.load_model(frame)


def test_a_policy_series_goes_by_its_index(client, model, names):
    chosen = np.array([2, 0, 1, 1])
    policy = shuffled(VERBS[chosen] if names is NAMES else chosen, names)
    expected = close(policy_value(P, R, np.eye(3)[chosen], GAMMA))
    assert model.evaluate(policy).values == expected
    assert model.evaluate(client.create_policy(policy)).values == expected


def test_a_series_of_chances_goes_by_state_and_action(client):
    chances = np.random.default_rng(0).dirichlet(np.ones(3), 4)
    index = pd.MultiIndex.from_product([NAMES, VERBS], names=["state", "action"])
    policy = pd.Series(chances.ravel(), index).sample(frac=1, random_state=0)
    answer = client.load_model(table()).evaluate(policy, gamma=GAMMA)
    assert by_name(answer) == close(policy_value(P, R, chances, GAMMA))


def test_rewards_and_a_start_go_by_their_index(client, names):
    start = np.array([0.1, 0.2, 0.3, 0.4])
    labels = {"state_labels": NAMES, "action_labels": VERBS} if names is NAMES else {}
    by_pair = pd.DataFrame(R, names, labels.get("action_labels")).iloc[SHUFFLED, ::-1]
    for given, r in ((shuffled(R[:, 0], names), R[:, :1]), (by_pair, R)):
        model = client.create_model(P, given, start=shuffled(start, names), **labels)
        answer = model.solve(gamma=GAMMA)
        assert answer.values == close(optimum(P, r))
        assert answer.start_value == close(start @ optimum(P, r))


def test_a_series_of_rewards_completes_a_table(client, names):
    frame = table(names).drop(columns="reward")
    model = client.load_model(frame, state_rewards=shuffled(R[:, 0], names))
    assert by_name(model.solve(gamma=GAMMA), names) == close(optimum(P, R[:, :1]))


def test_a_series_with_other_labels_is_refused(client):
    rewards = pd.Series(R[:, 0], ["pier", "barn", "mill", "shed"])
    with pytest.raises(markval.InputError, match="shed"):
        client.create_model(P, rewards, state_labels=NAMES)


def test_terminal_values_go_by_their_index(model, names):
    last = np.array([7.0, -3, 0, 11])
    answer = model.solve(horizon=1, terminal_values=shuffled(last, names))
    assert answer.values == close((R + GAMMA * (P @ last).T).max(axis=1))


def test_state_weights_go_by_their_index(model, names):
    weights = np.array([0.6, 0.05, 0.1, 0.25])
    answer = model.evaluate(
        "uniform", features=np.ones((4, 1)), lambda_=1, state_weights=shuffled(weights, names)
    )
    assert answer.weights == close([weights @ policy_value(P, R, np.full((4, 3), 1 / 3), GAMMA)])


def test_a_sessions_start_goes_by_its_index(client, names):
    log = pd.DataFrame({"state": names, "action": 0, "reward": [1, 2, 4, 8], "next_state": names})
    session = client.create_session(gamma=0.5)
    session.import_log(log)
    assert session.estimate(shuffled([0.5, 0.25, 0.25, 0], names)).value == close(4)


def test_as_many_states_as_actions_needs_a_layout(client):
    P, r = random_model(1, states=3, actions=3)
    for ambiguous in (P, P.tolist()):
        with pytest.raises(markval.InputError, match=r'layout="ass".*layout="sas"'):
            client.create_model(ambiguous, r)
    for given, layout in ((P, "ass"), (P.swapaxes(0, 1), "sas"), (list(P), None)):
        answer = client.create_model(given, r, layout=layout).solve(gamma=GAMMA)
        assert answer.values == close(optimum(P, r))


def test_rewards_of_transitions_follow_the_layout(client):
    P, _ = random_model(2, states=3, actions=3)
    r = np.random.default_rng(2).normal(size=P.shape)
    model = client.create_model(P.swapaxes(0, 1), r.swapaxes(0, 1), layout="sas")
    assert model.solve(gamma=GAMMA).values == close(optimum(P, (P * r).sum(axis=2).T))


def test_parquet_files_are_read_by_path(client, tmp_path):
    chosen = np.array([1, 1, 0, 2])
    log = {"state": ["up", "down"], "action": "go", "reward": [9, 0], "next_state": ["down", "up"]}
    table().to_parquet(tmp_path / "model.parquet")
    pd.DataFrame({"state": NAMES, "action": VERBS[chosen]}).to_parquet(tmp_path / "policy.pq")
    pd.DataFrame(log).to_parquet(tmp_path / "log.parquet")
    model = client.load_model(str(tmp_path / "model.parquet"), gamma=GAMMA)
    assert by_name(model.solve()) == close(optimum(P, R))
    answer = model.evaluate(tmp_path / "policy.pq")
    assert by_name(answer) == close(policy_value(P, R, np.eye(3)[chosen], GAMMA))
    session = client.create_session(gamma=GAMMA)
    session.import_log(tmp_path / "log.parquet")
    assert session.values(["up", "down"]) == close([25, 20])


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_numpy_matrices_are_arrays(client):
    column = np.matrix(R[:, :1])
    for layers, r, expected in (
        (list(map(np.matrix, P)), np.matrix(R), optimum(P, R)),
        (list(map(np.matrix, P)), column.T, optimum(P, R[:, :1])),
        (np.matrix(P[0]), column, optimum(P[:1], R[:, :1])),
    ):
        model = client.create_model(layers, r, start=np.matrix([0, 0, 1, 0]))
        answer = model.solve(gamma=GAMMA)
        assert answer.values == close(expected)
        assert answer.start_value == close(expected[2])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
def test_rewards_of_transitions_may_be_sparse(client, form):
    r = np.random.default_rng(3).normal(size=P.shape).clip(min=0)
    expected = close(optimum(P, (P * r).sum(axis=2).T))
    stacked = client.create_model(list(map(form, P)), list(map(form, r)))
    assert stacked.solve(gamma=GAMMA).values == expected
    actions, states = np.divmod(np.arange(12), 4)
    rows = client.create_model(
        form(P.reshape(12, 4)), form(r.reshape(12, 4)), states=states, actions=actions
    )
    assert rows.solve(gamma=GAMMA).values == expected


@pytest.mark.parametrize(
    ("target", "goals"),
    [
        (0, [0]),
        (np.int64(2), [2]),
        (3.0, [3]),
        ([0, 3], [0, 3]),
        ({1, "2"}, [1, 2]),
        (range(2), [0, 1]),
        (np.array([3, 1]), [1, 3]),
        (np.arange(4) > 1, [2, 3]),
        (shuffled([True, False, False, False], range(4)), [0]),
    ],
)
def test_a_target_may_be_a_number_or_a_collection(client, target, goals):
    on_the_way = ~np.isin(np.arange(4), goals)
    steps = np.linalg.solve(np.eye(4) - on_the_way[:, None] * P[0], on_the_way)
    assert client.create_model(P[0], np.ones(4)).solve(target=target).values == close(steps)


@pytest.mark.parametrize("target", [[], 4, [1, 9], 1.5])
def test_a_target_that_names_no_state_is_refused(client, target):
    with pytest.raises(markval.InputError, match="target"):
        client.create_model(P[0], np.ones(4)).solve(target=target)


class Doors(gym.Env):
    """Three rooms in a row, with six doors each. A door pays its number, and some are locked."""

    OPEN = np.array([[1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 0], [1, 0, 0, 1, 0, 0]], np.int8)
    BEST = 1 + 4 + 3

    def __init__(self, place, form):
        self.place, self.form = place, form
        self.observation_space = spaces.Discrete(3)
        single = form in ("integers", "flags", "list")
        self.action_space = spaces.Discrete(6) if single else spaces.MultiDiscrete([2, 3])
        if place == "observation":
            self.observation_space = spaces.Dict(
                observation=spaces.Discrete(3), action_mask=spaces.MultiBinary(6)
            )
        if place == "method":
            self.action_masks = self.mask

    def mask(self):
        flat = self.OPEN[self.room]
        parts = flat.reshape(2, 3).max(axis=1), flat.reshape(2, 3).max(axis=0)
        forms = {"flags": flat > 0, "list": flat.tolist(), "grid": flat.reshape(2, 3)}
        return (forms | {"parts": parts, "joined": np.concatenate(parts)}).get(self.form, flat)

    def look(self):
        if self.place == "observation":
            return {"observation": self.room, "action_mask": self.mask()}, {}
        return self.room, {} if self.place == "method" else {self.place: self.mask()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room = 0
        return self.look()

    def step(self, action):
        door = int(action if np.ndim(action) == 0 else 3 * action[0] + action[1])
        assert self.OPEN[self.room, door], f"door {door} of room {self.room} is locked"
        self.room = (self.room + 1) % 3
        seen, info = self.look()
        return seen, door, self.room == 0, False, info


def taught_every_door(client, method):
    """A session whose best door, everywhere, is one that is always locked."""
    session = client.create_session(states=3, actions=6, gamma=GAMMA, method=method)
    room, door = np.divmod(np.arange(18), 6)
    session.send(state=room, action=door, reward=door, next_state=room, terminated=[True] * 18)
    return session


@pytest.mark.parametrize("reset", [None, *gym.vector.AutoresetMode])
@pytest.mark.parametrize(
    ("place", "form"),
    [
        ("action_mask", "integers"),
        ("action_mask", "list"),
        ("action_mask", "parts"),
        ("action_mask", "grid"),
        ("action_masks", "flags"),
        ("observation", "integers"),
        ("observation", "combinations"),
        ("method", "flags"),
        ("method", "joined"),
    ],
)
def test_every_form_of_mask_is_obeyed(client, place, form, reset):
    def make():
        return gym.wrappers.TimeLimit(Doors(place, form), 9)

    env = gym.vector.SyncVectorEnv([make] * 2, autoreset_mode=reset) if reset else make()
    session = taught_every_door(client, "q")
    for scored in (session, session.save_policy()):
        assert scored.score(env, episodes=4).returns.tolist() == [Doors.BEST] * 4
    exploring = client.create_session(env=env, gamma=GAMMA, method="q", epsilon=1)
    exploring.train(env, 90, seed=0, progress=False)
    assert (exploring.q()[Doors.OPEN > 0] >= 0).all()


@pytest.mark.parametrize("method", ["q", "sarsa", "model"])
def test_acting_takes_the_best_that_is_allowed(client, method):
    session = taught_every_door(client, method)
    assert session.act([0, 1, 2], explore=False).tolist() == [5, 5, 5]
    assert session.act([0, 1, 2], explore=False, allowed=Doors.OPEN).tolist() == [1, 4, 3]
    assert session.save_policy().act([0, 1, 2], allowed=Doors.OPEN).tolist() == [1, 4, 3]
    rooms = np.arange(300) % 3
    assert Doors.OPEN[rooms, session.act(rooms, allowed=Doors.OPEN[rooms])].all()


def test_a_given_policy_is_conditioned_on_the_mask_or_refused(client):
    policy = client.create_policy([[0.1, 0.3, 0.6, 0]])
    actions, chances = policy.choose([0] * 50, allowed=[[1, 1, 0, 1]] * 50, seed=0)
    assert set(actions) == {0, 1}
    assert chances == close(np.where(actions == 0, 0.25, 0.75))
    with pytest.raises(markval.InputError, match="allowed"):
        policy.act(0, allowed=[0, 0, 0, 1])


def test_an_old_gymnasium_is_refused(client, monkeypatch):
    env, session = Doors("method", "flags"), taught_every_door(client, "q")
    monkeypatch.setattr(gym, "__version__", "0.29.1")
    for use in (lambda env: session.train(env, 5), session.score, session.save_policy().score):
        with pytest.raises(markval.InputError, match=r"0\.29\.1.*upgrade gymnasium"):
            use(env)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: gym.wrappers.TransformReward(env, lambda reward: reward - 1),
        lambda env: gym.wrappers.TransformAction(env, lambda action: 3 - action, None),
        lambda env: gym.wrappers.TransformObservation(env, lambda state: 15 - state, None),
        lambda env: gym.wrappers.StickyAction(env, 0.25),
    ],
)
def test_no_table_is_read_under_a_wrapper_that_changes_it(client, wrap):
    changed = wrap(gym.make("FrozenLake-v1"))
    with pytest.raises(markval.InputError, match=f"wrapper {type(changed).__name__}"):
        client.model_from_env(gym.wrappers.RecordEpisodeStatistics(changed))


def test_the_table_is_read_under_wrappers_that_only_watch(client):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1", is_slippery=False))
    assert client.model_from_env(env).solve(gamma=GAMMA).start_value == close(GAMMA**5)
