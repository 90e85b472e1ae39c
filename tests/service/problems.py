"""Textbook problems as `[A, S, S]` transitions and `[S, A]` rewards, and answers by NumPy."""

import os

import numpy as np

MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def forest():
    """Wait, and risk a fire, or cut."""
    wait = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]]
    return np.array([wait, [[1, 0, 0]] * 3]), np.array([[0, 0], [0, 1], [4, 2]])


def grid(side, wall_reward, step_reward):
    P, r = np.zeros((4, side**2, side**2)), np.full((side**2, 4), float(step_reward))
    for state, action in np.ndindex(r.shape):
        row, column = np.add(divmod(state, side), MOVES[action])
        inside = 0 <= row < side and 0 <= column < side
        P[action, state, row * side + column if inside else state] = 1
        if not inside:
            r[state, action] = wall_reward
    return P, r


def jumping_grid():
    """Example 3.5 of Sutton and Barto's Reinforcement Learning."""
    P, r = grid(5, wall_reward=-1, step_reward=0)
    for state, target, reward in ((1, 21, 10), (3, 13, 5)):
        P[:, state], r[state] = np.eye(25)[target], reward
    return P, r


def random_model(seed, states=6, actions=3):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(states), (actions, states)), rng.normal(size=(states, actions))


def seeds(count):
    return range(count * int(os.environ.get("MARKVAL_TRIALS", 1)))


def sparse_model(rng, states, actions, successors=3):
    P = np.zeros((actions, states, states))
    for pair in np.ndindex(actions, states):
        reached = rng.choice(states, rng.integers(1, min(successors, states) + 1), replace=False)
        P[pair][reached] = rng.dirichlet(np.ones(len(reached)))
    return P


def optimal_values(P, r, gamma):
    values = np.zeros(len(r))
    for _ in range(100):
        best = np.eye(len(P))[(r + gamma * (P @ values).T).argmax(axis=1)]
        values = policy_value(P, r, best, gamma)
    return values


def policy_value(P, r, policy, gamma):
    chain = np.einsum("sa,asy->sy", policy, P)
    return np.linalg.solve(np.eye(len(r)) - gamma * chain, (policy * r).sum(axis=1))


def experience(P, r, behaviour, size, seed=0):
    """Independent transitions from uniform states, as the arguments of `Session.send`."""
    rng = np.random.default_rng(seed)
    state = rng.integers(len(r), size=size)
    action = rng.multinomial(1, behaviour[state]).argmax(axis=1)
    after = rng.multinomial(1, P[action, state]).argmax(axis=1)
    return {"state": state, "action": action, "reward": r[state, action], "next_state": after}


def chain(client, P, r, start=None):
    """Hosts a chain with one action, whose rows end the episode with the chance that they lack."""
    P = np.asarray(P, float)
    ending = np.maximum(1 - P.sum(axis=1, keepdims=True), 0)
    start = None if start is None else np.eye(len(P))[start]
    return client.create_model(P[None], np.asarray(r, float), termination=ending, start=start)


def walk(client, size, left, right):
    """A fair walk from the middle, which is paid for leaving on either side."""
    r = np.zeros(size)
    r[[0, -1]] = left / 2, right / 2
    return chain(client, (np.eye(size, k=1) + np.eye(size, k=-1)) / 2, r, start=size // 2)


def boyan(client):
    """Boyan's chain, and its four hat features."""
    P = (np.eye(13, k=-1) + np.eye(13, k=-2)) / 2
    P[1, 0] = 1
    hats = np.maximum(0, 1 - abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4)
    return chain(client, P, [0, -2] + [-3] * 11, start=12), hats


def td_fixed_point(P, r, X, weights, gamma, lambda_):
    """The values at which TD(lambda) settles on a chain, by the textbook's equations."""
    eye = np.eye(len(P))
    Z = X.T * weights @ np.linalg.inv(eye - gamma * lambda_ * P)
    return X @ np.linalg.lstsq(Z @ (eye - gamma * P) @ X, Z @ r, rcond=1e-11)[0]


def stationary(P):
    return np.linalg.matrix_power((P + np.eye(len(P))) / 2, 1 << 16)[0]
