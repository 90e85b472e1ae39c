"""Training and scoring on Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import markval


class Recorded(gymnasium.Wrapper):
    """Writes down each transition that really happens."""

    def __init__(self, env, log):
        super().__init__(env)
        self.log = log

    def reset(self, **options):
        self.state, info = self.env.reset(**options)
        return self.state, info

    def step(self, action):
        after, reward, terminated, truncated, info = self.env.step(action)
        self.log.append((self.state, action, -1 if terminated else after, truncated))
        self.state = after
        return after, reward, terminated, truncated, info


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_every_way_of_resetting_gives_the_true_transitions(client, mode):
    log = []

    def make():
        return Recorded(gymnasium.make("FrozenLake-v1", max_episode_steps=6), log)

    env = SyncVectorEnv([make] * 5, autoreset_mode=mode) if mode else make()
    session = client.create_session(env=env, method="model", gamma=0.9, epsilon=1)
    done = session.train(env, 3000, seed=0, progress=False)
    info = session.info()
    ended = sum(after == -1 or truncated for _, _, after, truncated in log)
    assert (info.transitions, info.episodes, info.breaks) == (len(log), ended, 0)
    assert (done.steps, done.episodes) == (len(log), ended)

    true = np.zeros((16, 4, 17))
    np.add.at(true, tuple(np.transpose(log)[:3]), 1)
    rows, counted = session.save_model().read(), np.zeros_like(true)
    after = np.where(rows["terminated"], -1, rows["next_state"])
    np.add.at(counted, (rows["state"], rows["action"], after), rows["probability"])
    np.testing.assert_allclose(counted * true.sum(axis=2, keepdims=True), true)


def test_taxi_is_learned_within_its_masks(client):
    name = max(name for name in gymnasium.registry if name.startswith("Taxi"))
    env = gymnasium.make_vec(name, 32, vectorization_mode="sync")
    session = client.create_session(env=env, method="q", gamma=0.99)
    shown = []
    session.train(env, 150_000, seed=0, progress=shown.append)
    assert shown[-1].steps >= 150_000
    assert np.nanmin(session.q()) > -100
    for scored in (session, session.save_policy()):
        score = scored.score(env, episodes=500, seed=1)
        # The best policy earns 7.93 on average.
        assert score.lower < score.mean < score.upper
        assert score.mean > 7.4
        assert len(score.returns) == 500


def test_tuples_of_discrete_spaces_are_numbered(client, capsys):
    env = gymnasium.make("Blackjack-v1")
    session = client.create_session(env=env, method="q", gamma=1, epsilon=1)
    session.train(env, 5000, seed=0)
    assert "episodes" in capsys.readouterr().err
    assert session.info().states == 32 * 11 * 2
    twenty = np.ravel_multi_index((20, 10, 0), (32, 11, 2))
    assert session.act(twenty, explore=False) == 0


def test_an_unbounded_box_asks_for_bounds(client):
    env = gymnasium.make_vec("CartPole-v1", 4)
    options = {"env": env, "method": "q", "gamma": 0.99, "features": "grid:5"}
    with pytest.raises(markval.InputError, match="axis 1 of the box is unbounded"):
        client.create_session(**options)
    high = np.array([2.4, 3, 0.21, 3.5])
    session = client.create_session(states=markval.Box(-high, high), **options)
    assert session.train(env, 500, progress=False).steps == session.info().transitions
    assert session.info().breaks == 0


def test_spaces_that_do_not_fit_are_named(client):
    unbounded = gymnasium.make("Pendulum-v1")
    unbounded.action_space = spaces.Box(0, np.inf)
    with pytest.raises(markval.InputError, match=r"the actions are Box.*finite bounds"):
        client.create_session(env=unbounded, gamma=0.9)
    session = client.create_session(states=3, actions=2, method="q", gamma=0.9)
    with pytest.raises(markval.InputError, match="has 16 states and 4 actions"):
        session.train(gymnasium.make("FrozenLake-v1"), 10)


def test_spaces_need_not_count_from_zero(client):
    class Echo(gymnasium.Env):
        observation_space, action_space = spaces.Discrete(2, start=5), spaces.Discrete(2, start=-1)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.state = 5 + self.np_random.integers(2)
            return self.state, {}

        def step(self, action):
            return self.state, float(action == self.state - 6), True, False, {}

    session = client.create_session(env=Echo(), method="sarsa", gamma=1)
    session.train(Echo(), 100, seed=0, progress=False)
    assert session.score(Echo()).mean == 1
