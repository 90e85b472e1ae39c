import queue
import threading

import numpy as np
import pytest

import markval
from markval import _wire_pb2 as wire

STEP = {"state": 0, "action": 0, "reward": 0, "next_state": 0}


def session(client, **options):
    return client.create_session(
        **{"states": 1, "actions": 1, "gamma": 0.5, "method": "td"} | options
    )


def producers(client):
    name = session(client).name
    for _ in range(4):
        own = client.session(name)
        own.send(**STEP)
        own.flush()


def streams(client):
    name = session(client, method="q").name
    for own in [client.session(name) for _ in range(4)]:
        own.act(0)


def lanes(client):
    model = client.create_model([[[1]]], [0], observations=[[[1]]], gamma=0.5)
    tracking = client.create_session(model=model)
    tracking.send(action=[0] * 4, observation=[0] * 4, lane=range(4))
    tracking.flush()


@pytest.mark.parametrize(
    ("limit", "exceed"),
    [
        ("memory=3e8", lambda client: session(client, states=50_000_000)),
        ("states=3", lambda client: client.create_model([np.eye(4)], np.zeros(4))),
        ("transitions=3", lambda client: client.create_model([np.eye(4)], np.zeros(4))),
        ("features=3", lambda client: session(client, states=markval.Box(0, 1), features="grid:4")),
        ("sessions=3", lambda client: [session(client) for _ in range(4)]),
        ("producers=3", producers),
        ("streams=3", streams),
        ("lanes=3", lanes),
    ],
)
def test_a_refusal_names_its_limit(server, limit, exceed):
    with markval.connect(server.start("--limit", limit).address) as client:
        with pytest.raises(markval.MarkvalError, match=f"limit `{limit.split('=')[0]}`") as refused:
            exceed(client)
        assert refused.value.reason == "OVER_LIMIT"


def test_solves_queue_only_so_far(server):
    rng, started, done = np.random.default_rng(0), threading.Event(), threading.Event()

    def report(_):
        started.set()
        if done.is_set():
            raise SystemExit

    def solve():
        with pytest.raises(SystemExit):
            model.solve(horizon=2_000_000_000, progress=report)

    with markval.connect(server.start("--limit", "solves=1").address) as client:
        model = client.create_model(rng.dirichlet(np.ones(9), (2, 9)), rng.random((9, 2)))
        solver = threading.Thread(target=solve)
        solver.start()
        started.wait()
        with pytest.raises(markval.MarkvalError, match="limit `solves`"):
            model.solve(gamma=0.5)
        done.set()
        solver.join()


def test_a_silent_upload_is_dropped(server):
    with markval.connect(server.start("--limit", "stall=1").address) as client:
        name = session(client).name
        requests = queue.SimpleQueue()
        requests.put(wire.ImportLogRequest(session=name))
        method = "SessionService/ImportLog"
        call = client._connection.stream(method, iter(requests.get, None), wire.ImportLogResponse)
        with pytest.raises(markval.MarkvalError, match="(?i)cancel"):
            next(call)
        requests.put(None)
        own = client.session(name)
        own.send(**STEP)
        assert own.info().transitions == 1
