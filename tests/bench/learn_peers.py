"""The learners as a practised user would write them, for points of the unit square."""

import numba
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

GAMMA, TILINGS, TILES, NODES = 0.99, 8, 8, 61
SIZE = TILINGS * (TILES + 1) ** 2


@numba.njit(inline="always")
def tiles(x, out):
    u, v = int(x[0] * TILES * TILINGS), int(x[1] * TILES * TILINGS)
    for t in range(TILINGS):
        row, column = (u + t) // TILINGS, (v + 3 * t % TILINGS) // TILINGS
        out[t] = (t * (TILES + 1) + row) * (TILES + 1) + column


@numba.njit(inline="always")
def td_error(weights, own, following, reward, terminated):
    value = future = 0.0
    for t in range(TILINGS):
        value += weights[own[t]]
        future += weights[following[t]]
    return reward + (0 if terminated else GAMMA * future) - value


@numba.njit(fastmath=True)
def numba_td(state, _action, reward, next_state, terminated):
    weights, own, following = (
        np.zeros(SIZE),
        np.empty(TILINGS, np.uint32),
        np.empty(TILINGS, np.uint32),
    )
    for i in range(len(reward)):
        tiles(state[i], own)
        tiles(next_state[i], following)
        step = 0.01 * td_error(weights, own, following, reward[i], terminated[i])
        for k in own:
            weights[k] += step
    return weights


@numba.njit(fastmath=True)
def numba_traces(state, _action, reward, next_state, terminated):
    """The trace is dense, which at this size is quicker than a list of its entries."""
    weights, trace = np.zeros(SIZE), np.zeros(SIZE)
    own, following = np.empty(TILINGS, np.uint32), np.empty(TILINGS, np.uint32)
    for i in range(len(reward)):
        tiles(state[i], own)
        tiles(next_state[i], following)
        step = 0.002 * td_error(weights, own, following, reward[i], terminated[i])
        for k in own:
            trace[k] += 1
        decay = 0 if terminated[i] else GAMMA * 0.9
        for k in range(SIZE):
            weights[k] += step * trace[k]
            trace[k] *= decay
    return weights


@numba.njit(inline="always")
def cell(x):
    position = x * (NODES - 1)
    node = min(int(position), NODES - 2)
    return node, position - node


@numba.njit(fastmath=True)
def numba_q(state, action, reward, next_state, terminated):
    q, visits, sharpness = np.zeros((NODES, NODES, 3)), np.zeros((NODES, NODES, 3)), 1.0
    for t in range(len(reward)):
        if t % 256 == 0:
            sharpness = (1 + t / (100 * q.size)) ** (1 / 6)
        (i, u), (j, v) = cell(next_state[t, 0]), cell(next_state[t, 1])
        best = -1e300
        for a in range(3):
            near, far = (
                (1 - v) * q[i, j, a] + v * q[i, j + 1, a],
                (1 - v) * q[i + 1, j, a] + v * q[i + 1, j + 1, a],
            )
            best = max(best, (1 - u) * near + u * far)
        target = reward[t] + (0 if terminated[t] else GAMMA * best)
        (i, u), (j, v) = cell(state[t, 0]), cell(state[t, 1])
        for di in range(2):
            for dj in range(2):
                w = max(0, 1 - abs(u - di) * sharpness) * max(0, 1 - abs(v - dj) * sharpness)
                at = i + di, j + dj, action[t]
                q[at] += w / (1 + 0.0025 * visits[at]) * (target - q[at])
                visits[at] += w
    return q


@numba.njit
def all_tiles(points):
    out = np.empty((len(points), TILINGS), np.int32)
    for i in range(len(points)):
        tiles(points[i], out[i])
    return out.ravel()


def scipy_lstd(state, _action, reward, next_state, terminated):
    def encode(points, scale):
        rows = np.arange(len(points) + 1, dtype=np.int32) * TILINGS
        return sparse.csr_array(
            (scale.repeat(TILINGS), all_tiles(points), rows), (len(points), SIZE)
        )

    X = encode(state, np.ones(len(reward)))
    A = X.T @ (X - encode(next_state, GAMMA * ~terminated))
    return spsolve((A + 1e-6 * sparse.eye_array(SIZE)).tocsc(), X.T @ reward)


def numpy_lstd(state, _action, reward, next_state, terminated):
    """Each block's cosines come from products of waves, so that nearly all the time is in BLAS."""

    def encode(points):
        u, v = np.exp(1j * np.pi * points.T[..., None] * np.arange(16))
        left, right = np.stack([u.real, -u.imag], axis=2), np.stack([v.real, v.imag], axis=1)
        return (left @ right).reshape(-1, 256)

    A, b = np.zeros((256, 256)), np.zeros(256)
    for at in range(0, len(reward), 2048):
        part = slice(at, at + 2048)
        X, Y = encode(state[part]), encode(next_state[part])
        Y *= -GAMMA * ~terminated[part, None]
        Y += X
        A += X.T @ Y
        b += reward[part] @ X
    return np.linalg.solve(A + 1e-6 * np.eye(256), b)
