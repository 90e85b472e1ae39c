"""Large models reach a private server through shared memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import markval
from markval import _wire_pb2 as wire

STATES, WIDTH = 60_000, 10


def chain(seed):
    """A random chain, with rewards made from the values that it must have at gamma 0.5."""
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(STATES), WIDTH)
    chances = rng.dirichlet(np.ones(WIDTH), STATES).ravel()
    P = sparse.csr_array((chances, (rows, rng.integers(STATES, size=len(rows)))))
    values = rng.random(STATES)
    return P, values - 0.5 * (P @ values), values


def upload(client, P, r):
    return client.create_model(P, r, states=np.arange(STATES), actions=np.zeros(STATES, int))


def check(client, seed):
    P, r, values = chain(seed)
    assert_allclose(upload(client, P, r).solve(gamma=0.5).values, values, rtol=0, atol=1e-6)


@pytest.fixture
def private():
    with markval.connect("") as client:
        yield client


def test_threads_share_the_slots(private):
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda seed: check(private, seed), range(6)))
    assert next(private._server.memory._next_ticket) > 6


def test_a_refused_upload_gives_its_slots_back(private):
    P, r, _ = chain(0)
    P.data[3] += 0.5
    for _ in range(3):
        with pytest.raises(markval.InputError, match="sum to 1"):
            upload(private, P, r)
    assert not any(private._server.memory._tickets)
    check(private, 1)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"offset": 4}, "must lie within"),
        ({"offset": 16 << 20}, "must lie within"),
        ({"size": 2**64 - 1}, "must lie within"),
        ({"offset": 2**64 - 8}, "must lie within"),
        ({"ticket": 7}, "another ticket"),
        ({"ticket": 0}, "another ticket"),
    ],
)
def test_a_wrong_place_is_refused(private, client, place, cause):
    requests = [wire.CreateModelRequest(spec={"states": 1}), wire.CreateModelRequest(shared=place)]
    for asked, message in (private, cause), (client, "of 0 bytes"):
        with pytest.raises(markval.InputError, match=message):
            asked._connection.upload(
                "ModelService/CreateModel", lambda: requests, wire.CreateModelResponse
            )
