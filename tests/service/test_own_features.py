"""Sessions on points that choose their own features, and policies as files."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from problems import optimal_values
from scipy.special import ndtr

import markval

GAMMA = 0.9


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def cliff_steps(size, rng):
    """Each step pays the position, and one past 1 ends the episode. The noise is what matters."""
    state, action = rng.random(size), rng.integers(3, size=size)
    after = np.maximum(state + 0.1 * (action - 1) + rng.normal(0, 0.12, size), 0)
    return {
        "state": state,
        "action": action,
        "reward": state,
        "next_state": after,
        "terminated": after > 1,
    }


@pytest.mark.parametrize(("method", "error"), [("model", 0.06), ("tiled", 0.15)])
def test_random_dynamics_keep_their_noise(client, rng, method, error):
    nodes, edges = (np.arange(100) + 0.5) / 100, np.r_[-np.inf, np.arange(1, 101) / 100]
    P = np.array([np.diff(ndtr((edges - nodes[:, None] - move) / 0.12)) for move in (-0.1, 0, 0.1)])
    truth = optimal_values(P, np.repeat(nodes[:, None], 3, axis=1), GAMMA)
    session = client.create_session(
        method=method, states=markval.Box([-np.inf], [np.inf]), actions=3, gamma=GAMMA
    )
    session.send(**cliff_steps(40_000, rng))
    assert session.values(nodes[5:90:7]) == pytest.approx(truth[5:90:7], rel=error)
    assert list(session.save_policy().act([0.1, 0.9])) == [2, 0]


class Homing(gymnasium.Env):
    """A point is pushed towards the origin, and is seen in odd units."""

    observation_space = spaces.Dict(
        {"far": spaces.Box(-np.inf, np.inf, (1,), np.float64), "side": spaces.Discrete(2)}
    )
    action_space = spaces.Box(-1, 1, (1,))

    def seen(self):
        return {"far": np.array([1e6 * abs(self.x)]), "side": int(self.x > 0)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.age = self.np_random.uniform(-1, 1), 0
        return self.seen(), {}

    def step(self, action):
        self.x, self.age = np.clip(self.x + 0.2 * float(action[0]), -2, 2), self.age + 1
        return self.seen(), -abs(self.x), False, self.age == 20, {}


@pytest.mark.parametrize("lanes", [1, 8])
def test_an_environment_needs_no_box_features_or_method(client, lanes, tmp_path):
    env = Homing() if lanes == 1 else gymnasium.vector.SyncVectorEnv([Homing] * lanes)
    session = client.create_session(env=env, gamma=GAMMA)
    session.train(env, 6000, seed=0, progress=False)
    assert markval.actions_of(env).ravel().tolist() == [-1, -0.5, 0, 0.5, 1]
    # Straight home costs about 0.6, and then it is within 0.05 at each step.
    assert session.score(env, seed=1).mean > -1.6
    assert session.act({"side": 1, "far": np.array([8e5])}, explore=False) == 0
    session.save_policy().save(tmp_path / "home.policy")
    assert markval.load_policy(tmp_path / "home.policy").score(env, seed=1).mean > -1.6


def test_a_log_of_sure_motion_is_fitted_with_anchors(client, rng):
    state, action = rng.uniform(-1, 1, (8000, 2)), rng.integers(3, size=8000)
    after = 0.9 * state + 0.1 * (action[:, None] - 1)
    log = {"state": state, "action": action - 1, "reward": -(state**2).sum(1), "next_state": after}
    session = client.create_session(gamma=GAMMA)
    session.import_log(log)
    policy = session.save_policy()
    assert policy.features == "anchors"
    assert policy.act({"state_0": [0.5, -0.5], "state_1": [0.5, -0.5]}).tolist() == [-1, 1]


def test_every_kind_of_policy_comes_back_from_its_file(client, rng, tmp_path):
    path, points = tmp_path / "saved", rng.random(50)
    for options in [{}, {"method": "tiled"}, {"features": "grid:9"}]:
        session = client.create_session(
            states=markval.Box([0], [1]), actions=3, gamma=GAMMA, **options
        )
        session.send(**cliff_steps(3000, rng))
        policy = session.save_policy()
        policy.save(path)
        assert list(client.create_policy(path).act(points)) == list(policy.act(points))
    for given, stage in [
        ({"up": {"go": 0.25, "stay": 0.75}}, None),
        (np.array([[2, 0], [0, 3]]), 1),
    ]:
        policy = client.create_policy(given)
        policy.save(path)
        assert markval.load_policy(path).read(stage) == policy.read(stage)

    whole = path.read_bytes()
    for damaged, message in [
        (whole[:-9], "cut short"),
        (whole[:60] + b"?" + whole[61:], "checksum"),
        (whole.replace(b"policy 2", b"policy 9"), "newer markval"),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(markval.InputError, match=message):
            client.create_policy(path)


def test_features_that_cannot_fit_are_refused_at_once(client):
    box = markval.Box(np.zeros(6), np.ones(6))
    with pytest.raises(markval.MarkvalError, match="weights"):
        client.create_session(states=box, actions=11, gamma=GAMMA, features="grid:21", method="q")


def test_too_many_actions_are_refused_at_once(client):
    with pytest.raises(markval.MarkvalError, match="at most 10000") as refused:
        client.create_session(states=markval.Box([0], [1]), actions=10_001, gamma=0.5)
    assert refused.value.reason == "OVER_LIMIT"
