"""Metrics, the log, and who may see the pages."""

import base64
import http.client
import json
import shlex
import ssl
import subprocess
import threading
from contextlib import closing, suppress
from urllib.parse import urlsplit

import grpc
import pytest
from conftest import certificate
from prometheus_client.parser import text_string_to_metric_families

import markval

EVERYONE, PLANT = "e" * 20, "p" * 20
HTTP = ("--http", "127.0.0.1:0")


def get(server, path, method="GET", tls=None, **headers):
    place = urlsplit(server.url).netloc
    connection = (
        http.client.HTTPSConnection(place, context=tls, timeout=20)
        if tls
        else http.client.HTTPConnection(place, timeout=20)
    )
    with closing(connection):
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def scrape(server):
    families = text_string_to_metric_families(get(server, "/metrics")[1])
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_count_what_happened_under_labels_that_no_client_chose(server, maintenance):
    server.start(*HTTP)
    with markval.connect(server.address, workspace="secret") as client:
        client.load_model(maintenance, name="secret").solve(gamma=0.5)
        with pytest.raises(markval.NotFoundError):
            client.model("secret2")
        session = client.create_session("secret", states=1, actions=1, gamma=0.5)
        session.send(state=[0] * 7, action=[0] * 7, reward=[1] * 7, next_state=[0] * 7)
        session.flush()
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary("/secret/secret")(b"")
    found = scrape(server)
    assert found["markval_requests_total", "OK", "Solve"] == 1
    assert found["markval_requests_total", "GetModel", "NOT_FOUND"] == 1
    assert found["markval_request_seconds_count", "Solve"] == 1
    assert found["markval_transitions_total",] == 7
    assert found["markval_commits_total",] == 1
    assert found["markval_uncommitted_bytes",] == found["markval_queued_solves",] == 0
    assert found["markval_resources", "session"] == 1
    assert 1e6 < found["markval_memory_bytes",] < found["markval_memory_limit_bytes",]
    assert all(key[0].startswith("markval_") and "secret" not in str(key) for key in found)


def test_solves_are_listed_while_they_run_or_wait(server):
    server.start(*HTTP, "--workers", "1")
    done = threading.Event()

    def solve(model):
        def progress(_):
            if done.is_set():
                raise InterruptedError

        with suppress(InterruptedError):
            model.solve(horizon=2_000_000_000, progress=progress)

    with markval.connect(server.address) as client:
        table = "s,a,sp,p,r\n" + "".join(f"{s},0,{s},1,1\n" for s in range(20_000))
        (server.data.parent / "m.csv").write_text(table)
        model = client.load_model(server.data.parent / "m.csv", name="long")
        threads = [threading.Thread(target=solve, args=[model]) for _ in range(2)]
        turns = [("long", False), ("long", True)]
        for thread in threads:
            thread.start()
        try:
            # The one worker takes them in turns, and between two turns both wait.
            while sorted((one.model, one.queued) for one in client.solves()) != turns:
                assert all(thread.is_alive() for thread in threads)
            while (found := scrape(server))["markval_queued_solves",] != 1:
                assert found["markval_running_solves",] <= 1
            command = ["markval", "solves", "list", "--json", "--server", server.address]
            assert len(json.loads(subprocess.check_output(command))["solves"]) == 2
            assert json.loads(get(server, "/status.json?workspace=other")[1])["solves"] == []
        finally:
            done.set()
            for thread in threads:
                thread.join()


def test_each_event_is_one_line_of_fields(server):
    server.start("--log-level", "debug")
    with markval.connect(server.address) as client, pytest.raises(markval.NotFoundError):
        client.model('x" level=error\nmsg="forged')
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary("/markval.v1.ModelService/GetModel")(b"\xff")
    subprocess.run(["markval", "health", "--server", server.address], check=True)
    server.stop()
    lines = [dict(f.split("=", 1) for f in shlex.split(line)) for line in server.said.splitlines()]
    assert [(line["level"], line.get("method"), line.get("code")) for line in lines] == [
        ("debug", "GetModel", "NOT_FOUND"),
        ("debug", "GetModel", "INTERNAL"),
        ("debug", "Check", "OK"),
        ("info", None, None),
    ]
    assert subprocess.run(["markval", "health", "--server", server.address]).returncode == 1


def test_pages_follow_the_tokens(server, tmp_path):
    (tmp_path / "tokens").write_text(f"{EVERYONE} read *\n{PLANT} write plant\n")
    server.start(*HTTP, "--tokens", tmp_path / "tokens")
    for path, expected in {
        "/": [401, 401, 200, 200],
        "/metrics": [401, 401, 403, 200],
        "/status.json": [401, 401, 403, 200],
        "/status.json?workspace=plant": [401, 401, 200, 200],
        "/status.json?workspace=*": [401, 401, 400, 400],
        "/status.json?workspace=plant%00&session=%ff": [401, 401, 400, 400],
        "/../data/markval.db": [401, 401, 404, 404],
    }.items():
        for header in (
            lambda token: f"Bearer {token}",
            lambda token: "Basic " + base64.b64encode(f"me:{token}".encode()).decode(),
        ):
            tokens = "", PLANT[:-1], PLANT, EVERYONE
            assert [get(server, path, Authorization=header(t))[0] for t in tokens] == expected, path
    server.stop()
    assert PLANT[:-1] not in server.said


def test_pages_are_read_only_and_answer_only_to_their_own_names(server):
    server.start(*HTTP, "--http-host", "Plant.example")
    for host in ("localhost", "127.0.0.1:1", "[::1]:80", "plant.example:8080"):
        assert get(server, "/", Host=host)[0] == 200
    for host in ("other.example", "127.0.0.1.other.example", "localhost.other.example", ""):
        assert get(server, "/status.json", Host=host)[0] == 421
    assert {get(server, "/", method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
    assert get(server, "/status.json", Authorization="Basic Ov8KAA==")[0] == 200


@pytest.mark.parametrize("address", ["0.0.0.0:0", "unix:socket"])
def test_pages_are_not_opened_by_accident(address):
    command = ["markval", "serve", "--in-memory", "--listen", "127.0.0.1:0", "--http", address]
    done = subprocess.run(command, capture_output=True, text=True, timeout=10)
    assert (done.returncode, "--http" in done.stderr) == (2, True)


def test_pages_use_the_same_certificates(server, tmp_path):
    (own, key), known, unknown = (certificate(tmp_path, name) for name in "abc")
    server.start(*HTTP, "--tls-cert", own, "--tls-key", key, "--client-ca", known[0])

    def visit(files):
        tls = ssl.create_default_context(cafile=own)
        if files:
            tls.load_cert_chain(*files)
        return get(server, "/metrics", tls=tls)[0]

    assert [visit(files) for files in (known, None, unknown)] == [200, 403, 403]
