import http.client
import queue
import re
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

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


def walk(client, size, **options):
    """Its rows are all different, and it reaches all its states."""
    return client.define_model(
        lambda s, a, e, p: ({"x": (s.x * (3 + a.u) + e.d) % size}, 0),
        states={"x": range(size)},
        actions={"u": range(9)},
        events={"d": [0.1] * 10},
        start={"x": 0},
        **options,
    )


@pytest.mark.parametrize(
    ("limit", "exceed"),
    [
        ("memory=3e8", lambda client: walk(client, 10**8)),
        ("memory=3e8", lambda client: walk(client, 10**12, reachable=True)),
        ("states=99", lambda client: walk(client, 100, reachable=True)),
        ("transitions=99", lambda client: walk(client, 100)),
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
    with (
        pytest.raises(markval.MarkvalError, match=f"limit `{limit.split('=')[0]}`") as refused,
        markval.connect(server.start("--limit", limit).address) as client,
    ):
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
        with pytest.raises(markval.MarkvalError, match=r"(?i)cancel"):
            next(call)
        requests.put(None)
        own = client.session(name)
        own.send(**STEP)
        assert own.info().transitions == 1


def test_the_lanes_of_departed_clients_make_way(server):
    with markval.connect(server.start("--limit", "lanes=3").address) as client:
        model = client.create_model([[[1]]], [0], observations=[[[1]]], gamma=0.5)
        name = client.create_session(model=model).name
        for _ in range(5):
            own = client.session(name)
            own.send(action=[0, 0], observation=[0, 0], lane=[0, 1])
            own.flush()
        assert own.info().transitions == 10


@pytest.mark.parametrize(
    "text",
    [
        "states: 100000 actions: 1 observations: 1 start: uniform "
        + "".join(f"T:0:{state} reset " for state in range(150)),
        "states: 2 actions: 20000 observations: 2 T:* uniform O:* uniform R:0:0:*:* 1",
    ],
    ids=["resets", "actions"],
)
def test_a_small_file_cannot_take_much_memory(server, tmp_path, text):
    (tmp_path / "m.pomdp").write_text("discount: 0.9 values: reward " + text)
    with markval.connect(server.start("--limit", "memory=1e8").address) as client:
        with pytest.raises(markval.MarkvalError, match="limit `memory`"):
            client.load_model(tmp_path / "m.pomdp").solve()
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) < 120_000


def test_long_episodes_stop_at_the_time_limit(client, tiger):
    with pytest.raises(markval.MarkvalError, match="time limit came before"):
        client.load_model(tiger).evaluate("uniform", gamma=1 - 1e-9, time_limit=0.01)


def test_a_page_whose_calls_fail_holds_no_memory(server):
    server.start("--http", "127.0.0.1:0")
    with markval.connect(server.address) as client:
        client.create_session("empty", states=1, actions=1, gamma=0.5)  # It has no estimate.
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=20)) as page:

        def memory_after(looks):
            for path in ["/status.json"] * looks + ["/metrics"]:
                page.request("GET", path)
                text = page.getresponse().read().decode()
            return float(re.search(r"^markval_memory_bytes (\S+)", text, re.MULTILINE)[1])

        before = memory_after(200)
        assert memory_after(1500) < before + 8e6
