import contextlib
import gzip
import json
import resource
import signal
import sqlite3
import stat
import subprocess
from pathlib import Path
from unittest.mock import ANY

import learners
import numpy as np
import pytest
from conftest import ROOT

import markval
from markval import _wire_pb2 as wire

STORES = Path(__file__).with_name("stores")


def fill(client):
    """Every kind of resource."""
    examples = ROOT / "client/examples"
    client.load_model(examples / "maintenance.csv", gamma=0.9, name="mdp").solve(
        save_policy="table"
    )
    client.load_model(examples / "tiger.pomdp", name="pomdp").solve(save_policy="vectors")
    for kind in learners.KINDS:
        session = learners.create(client, kind)
        for number in range(20):
            session.send(**learners.batch(kind, number))
        session.flush()
    client.session("q").save_policy("rule")
    client.session("model.grid").save_policy("fitted")
    client.create_session(
        "follower", policy=client.policy("rule"), features="grid:2", gamma=0.5, **learners.BOX
    )


def survey(client):
    """All that `fill` made, as numbers, after one more batch for each session."""
    points = np.linspace([0, 1], [1, 0], 9)
    found = {
        "mdp": client.model("mdp").evaluate(client.policy("table")).values.tolist(),
        "pomdp": [
            client.model("pomdp").evaluate(client.policy("vectors"), episodes=100).start_value
        ],
        "follower": client.session("follower").act(points).tolist(),
    }
    found |= {name: client.policy(name).weights().ravel().tolist() for name in ("rule", "fitted")}
    for kind in learners.KINDS:
        session = client.session(kind)
        session.send(**learners.batch(kind, 20))
        found[kind] = learners.readings(session)
    return found


def markval_says(*arguments):
    done = subprocess.run(["markval", *arguments], capture_output=True, text=True, check=False)
    return done.returncode, done.stderr


def test_a_backup_and_a_restart_keep_everything(server, client, tmp_path):
    fill(client)
    client.backup(tmp_path / "saved")
    expected = survey(client)
    remote = "--server", server.start().address
    assert markval_says("restore", tmp_path / "saved", *remote)[0] == 0
    assert "already has" in markval_says("restore", tmp_path / "saved", *remote)[1]
    server.stop(signal.SIGKILL)
    server.start()
    assert markval_says("backup", tmp_path / "again", *remote)[0] == 0
    with markval.connect(server.address) as durable:
        assert survey(durable) == expected
    with markval.connect(server.address, workspace="other") as other:
        whole = (tmp_path / "again").read_bytes()
        for damaged in (whole[:-20], whole[:999] + b"\xff" * 64 + whole[1063:]):
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(markval.MarkvalError, match=r"cut short|checksum"):
                other.restore(tmp_path / "damaged")
        assert other.models() == []
        other.restore(tmp_path / "again")
        assert survey(other) == expected
    for path in (server.data, *server.data.iterdir(), tmp_path / "saved", tmp_path / "again"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o77 == 0


def recorded(file):
    """What `survey` found in the release that wrote a file."""
    found = json.loads((STORES / f"{file.name.split('.')[0]}.json").read_text())
    # These values are now planned from the model, or judged on held-out data.
    for name in ("q.beliefs", "model.beliefs", "model.grid"):
        found[name][:3] = [ANY] * 3
    return {
        name: [ANY if x is ANY else pytest.approx(x, abs=1e-5) for x in numbers]
        for name, numbers in found.items()
    }


@pytest.mark.parametrize("store", sorted(STORES.glob("*.db.gz")), ids=lambda path: path.name)
def test_the_stores_of_every_format_open(server, store):
    server.data.mkdir()
    (server.data / "markval.db").write_bytes(gzip.decompress(store.read_bytes()))
    server.start().stop(signal.SIGKILL)  # The first start upgrades it.
    with markval.connect(server.start().address) as client:
        assert survey(client) == recorded(store)


@pytest.mark.parametrize("backup", sorted(STORES.glob("*.backup.gz")), ids=lambda path: path.name)
def test_the_backups_of_every_format_restore(client, tmp_path, backup):
    (tmp_path / "saved").write_bytes(gzip.decompress(backup.read_bytes()))
    client.restore(tmp_path / "saved")
    assert survey(client) == recorded(backup)


def test_logs_and_deletions_last_and_scratch_does_not(tmp_path):
    (tmp_path / "log.csv").write_text("state,action,reward,next_state\nx,go,1,x\n")
    with markval.connect(data=tmp_path / "data") as client:
        client.create_session("kept", gamma=0.5).import_log(tmp_path / "log.csv")
        client.create_session("gone", gamma=0.5).delete()
        client.create_session(gamma=0.5)
        with pytest.raises(markval.MarkvalError, match="another server is using"):
            markval.connect(data=tmp_path / "data")
    with markval.connect(data=tmp_path / "data") as client:
        (session,) = client.sessions()
        assert (session.name, session.labels()) == ("kept", (["x"], ["go"]))
        assert session.values(0) == pytest.approx(2)


def test_a_full_disk_refuses_batches_until_there_is_room(server):
    rows = dict.fromkeys(("state", "action", "reward", "next_state"), np.zeros(50_000, int))
    with markval.connect(server.start().address, timeout=0.5) as client:
        session = client.create_session("s", states=1, actions=1, gamma=0.5)
        session.send(**rows)
        session.flush()
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited))
        session.send(**rows)
        for refused in (session.flush, lambda: client.create_session("t", gamma=0.5)):
            with pytest.raises(markval.UnavailableError, match="storage failed") as error:
                refused()
            assert error.value.reason == "STORAGE_FAILED"
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        session.send(**rows)
        session.flush()
    server.stop(signal.SIGKILL)
    with markval.connect(server.start().address) as client:
        assert [(s.name, s.info().transitions) for s in client.sessions()] == [("s", 150_000)]


def edit(server, statement):
    with contextlib.closing(sqlite3.connect(server.data / "markval.db")) as database, database:
        return database.execute(statement).fetchall()


def test_one_damaged_resource_is_named_and_the_rest_work(server, maintenance):
    with markval.connect(server.start().address) as client:
        for name in ("bad", "good"):
            client.load_model(maintenance, name=name)
        learners.create(client, "td").send(**learners.batch("td", 0))
    server.stop()
    assert edit(server, "SELECT count(*) FROM batches") == [(0,)]
    edit(server, "UPDATE pieces SET bytes = x'00' WHERE blob = 1")
    assert "model 'bad' of workspace 'default'" in server.start().said
    with markval.connect(server.address) as client:
        with pytest.raises(markval.MarkvalError, match=r"'bad' .* checksum"):
            client.model("bad")
        assert client.model("good").solve(gamma=0.5).converged
    assert markval_says("models", "delete", "bad", "--server", server.address)[0] == 0


def test_a_newer_format_is_refused_untouched(server):
    server.start().stop()
    edit(server, "PRAGMA user_version = 3")
    before = (server.data / "markval.db").read_bytes()
    status, said = markval_says("serve", "--data", server.data, "--listen", server.address)
    assert (status, "format 3, from a newer markval" in said) == (1, True)
    assert (server.data / "markval.db").read_bytes() == before


def test_a_repeated_create_makes_one_resource(server):
    def create(request):
        spec = wire.SessionSpec(name="once", method="td", gamma=0.5)
        with markval.connect(server.address) as client:
            method, headers = "SessionService/CreateSession", [("markval-request", request)]
            requests = [wire.CreateSessionRequest(spec=spec)]
            return list(
                client._connection.stream(method, requests, wire.CreateSessionResponse, headers)
            )

    server.start()
    first = create("a")
    server.stop(signal.SIGKILL)
    server.start()
    assert create("a") == first
    with pytest.raises(markval.MarkvalError, match="already has"):
        create("b")


def test_a_stored_session_keeps_all_its_counts(client, tmp_path):
    (tmp_path / "saved").write_bytes(gzip.decompress((STORES / "1.backup.gz").read_bytes()))
    client.restore(tmp_path / "saved")
    counted = client.session("model.grid").save_model().solve().values[:4]
    assert counted == pytest.approx(
        [0.139483, 0.156964, 0.215327, 0.11068], abs=2e-6
    )  # As in 0.1.0.


def test_rules_outlast_a_restart_and_a_backup(server, client, tmp_path):
    def step(s, a, e, p):
        return {"x": np.clip(s.x + a.u - e.d, 0, 29)}, {"paid": -s.x, "held": p.k * s.x}

    def readings(client):
        simulated = client.model("unbuilt").simulate("uniform", episodes=2, seed=1)
        return [
            *client.model("rules").solve(gamma=0.9).values,
            *client.model("rules").solve(gamma=0.9, parameters={"k": 9}, reward="held").values,
            *client.model("rates").solve(average=True, parameters={"k": 9}).gains,
            client.model("program")
            .solve(property="most_litres", parameters={"wear": 0.1})
            .start_value,
            *simulated["reward"],
            client.model("rules").labels(),
        ]

    parts = {"states": {"x": range(30)}, "actions": {"u": range(3)}, "parameters": {"k": 2}}
    examples = ROOT / "client/examples"
    with markval.connect(server.start().address) as durable:
        for name, options in {
            "rules": {},
            "rates": {"rates": True},
            "unbuilt": {"build": False},
        }.items():
            durable.define_model(step, **parts, events={"d": [0.2, 0.3, 0.5]}, name=name, **options)
        pump = {"parameters": {"wear": 0.2}, "properties": examples / "pump.props"}
        durable.load_model(examples / "pump.prism", **pump, name="program")
        expected = readings(durable)
    server.stop(signal.SIGKILL)
    with markval.connect(server.start().address) as durable:
        assert readings(durable) == expected
        durable.backup(tmp_path / "saved")
    client.restore(tmp_path / "saved")
    assert readings(client) == expected
