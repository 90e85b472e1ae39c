"""Several servers behind nginx, with the configuration that docker/kubernetes ships."""

import contextlib
import itertools
import os
import queue
import re
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from conftest import ROOT
from scipy import sparse

import markval
from markval import _wire_pb2 as wire

SHIPPED = ROOT / "docker" / "kubernetes"
GUIDE = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "replicas.md").read_text(), re.DOTALL)
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
TOKEN = "t" * 20
CLOCK = 200_000

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def documented(word, folder, replacements=()):
    """Runs the guide's one block of commands that has this word."""
    (script,) = (block for block in GUIDE if word in block)
    for old, new in replacements:
        script = script.replace(old, new)
    environment = os.environ | {"MARKVAL_TOKEN": TOKEN}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr


class Site:
    """A proxy, its replicas, and the name server through which it finds them.

    As pods do, the replicas share a port number, and each start has a new address.
    """

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.tls = folder / "replicas" / "authority.pem"
        self.hosts, self.replicas, self.port, self.proxy = {}, {}, 0, None
        self.fresh_hosts = (f"127.0.0.{number}" for number in itertools.count(2))
        self.names = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.names.bind(("127.0.0.1", 0))
        threading.Thread(target=self.answer_names, daemon=True).start()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.front = free.getsockname()[1]
        self.address = f"localhost:{self.front}"
        documented("openssl", folder, [("markval.markval.svc", "localhost")])
        (folder / "replicas" / "tokens.txt").write_text(f"{TOKEN} write *\n")
        self.table = {}
        (folder / "tls").symlink_to("proxy")
        (folder / "config").mkdir()

    def answer_names(self):
        with contextlib.suppress(OSError):
            while True:
                query, asker = self.names.recvfrom(512)
                question = query[12 : query.index(0, 12) + 5]
                host = self.hosts.get(question[1 : 1 + question[0]].decode())
                record = b""
                if host and question.endswith(b"\0\1\0\1"):
                    record = struct.pack("!3HIH", 0xC00C, 1, 1, 30, 4) + socket.inet_aton(host)
                head = struct.pack("!5H", 0x8180 if host else 0x8183, 1, bool(record), 0, 0)
                self.names.sendto(query[:2] + head + question + record, asker)

    def spawn(self, command, **options):
        process = self.stack.enter_context(subprocess.Popen(command, **options))
        self.stack.callback(process.terminate)
        return process

    def start(self, name, secrets="replicas"):
        host, own = next(self.fresh_hosts), self.folder / secrets / name
        command = ["markval", "serve", "--data", self.folder / name]
        command += ["--listen", f"{host}:{self.port}", "--tokens", own.with_name("tokens.txt")]
        command += ["--tls-cert", f"{own}.pem", "--tls-key", f"{own}.key"]
        log = self.folder / f"{name}.log"
        with log.open("w") as file:
            self.replicas[name] = process = self.spawn(command, stderr=file)

        def listening():
            assert process.poll() is None, log.read_text()
            return re.search(r"listening on (\S+)", log.read_text())

        until(listening)
        self.port = int(re.search(r":(\d+)", listening()[1])[1])
        self.hosts[name] = host

    def kill(self, name):
        self.replicas[name].kill()
        self.replicas[name].wait()

    def workers(self):
        found = set()
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.proxy.pid:
                    found.add(stat.parent.name)
        return found

    def place(self, **changes):
        """Has the proxy load a changed table, and waits for its old workers to end."""
        self.table |= changes
        lines = "".join(f"~^{workspace}$ {name};\n" for workspace, name in self.table.items())
        placement = self.folder / "config" / "placement.map"
        placement.write_text((SHIPPED / "placement.map").read_text() + lines)
        if self.proxy:
            old = self.workers()
            self.proxy.send_signal(signal.SIGHUP)
            until(lambda: not old & self.workers())
            return
        config = (SHIPPED / "nginx.conf").read_text()
        for shipped, local in {
            "listen 50051": f"listen 127.0.0.1:{self.front}",
            "kube-dns.kube-system.svc.cluster.local": f"127.0.0.1:{self.names.getsockname()[1]}",
            ".local:50051": f".local:{self.port}",
            "worker_shutdown_timeout 20s": "worker_shutdown_timeout 200ms",
        }.items():
            assert config.count(shipped) == 1
            config = config.replace(shipped, local)
        path = placement.with_name("nginx.conf")
        path.write_text(config)
        self.proxy = self.spawn([NGINX, "-e", "stderr", "-p", self.folder, "-c", path])
        until(lambda: self.proxy.poll() is not None or len(self.workers()) == 2)
        assert self.proxy.poll() is None

    def connect(self, workspace, token=TOKEN):
        return markval.connect(self.address, workspace=workspace, token=token, tls_ca=self.tls)

    def channel(self, address):
        trust = grpc.ssl_channel_credentials(self.tls.read_bytes())
        options = [("grpc.enable_http_proxy", 0), ("grpc.ssl_target_name_override", "localhost")]
        return grpc.secure_channel(address, trust, options)

    def sessions(self, *workspaces, at=None):
        """One try at listing, with a header for each workspace: the names, or the error's code."""
        headers = [("markval-workspace", workspace) for workspace in workspaces]
        headers.append(("authorization", f"Bearer {TOKEN}"))
        with self.channel(f"{self.hosts[at]}:{self.port}" if at else self.address) as channel:
            try:
                call = channel.unary_unary("/markval.v1.SessionService/ListSessions")
                reply = wire.ListSessionsResponse.FromString(call(b"", 60, headers))
            except grpc.RpcError as error:
                return error.code().name
        return [session.spec.name for session in reply.sessions]

    def forward(self, name):
        """A port of localhost that leads to a replica, as `kubectl port-forward` makes."""
        listener = self.stack.enter_context(socket.create_server(("127.0.0.1", 0)))

        def pump(source, sink):
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)

        def relay():
            with contextlib.suppress(OSError):
                while True:
                    near = listener.accept()[0]
                    far = socket.create_connection((self.hosts[name], self.port))
                    for ends in ((near, far), (far, near)):
                        threading.Thread(target=pump, args=ends, daemon=True).start()

        threading.Thread(target=relay, daemon=True).start()
        return f"localhost:{listener.getsockname()[1]}"


@pytest.fixture
def site(tmp_path):
    with contextlib.ExitStack() as stack:
        made = Site(tmp_path, stack)
        for number in range(3):
            made.start(f"markval-{number}")
        made.place(plant="markval-1", Plant="markval-2")
        yield made


def test_each_workspace_reaches_its_own_replica_or_none(site):
    homes = {"default": "markval-0", "plant": "markval-1", "Plant": "markval-2"}
    for workspace, home in homes.items():
        with site.connect(workspace) as client:
            client.create_session(home, states=1, actions=1, gamma=0.5)
        for name in homes.values():
            assert site.sessions(workspace, at=name) == ([home] if name == home else [])
    assert site.sessions() == site.sessions("") == ["markval-0"]
    # A replica that read the other header would find no sessions there.
    assert site.sessions("plant", "Plant") == ["markval-1"]
    assert site.sessions("Plant", "plant") == ["markval-2"]
    for unplaced in ("PLANT", "plan", "plants", "Plant,plant", "markval-1"):
        assert site.sessions(unplaced) == "FAILED_PRECONDITION", unplaced
    with site.connect("lab") as client, pytest.raises(markval.MarkvalError) as refusal:
        client.create_session("s", states=1, actions=1, gamma=0.5)
    assert refusal.value.reason == "NOT_PLACED"


def test_it_is_closed(site):
    with site.connect("Plant", token="") as client, pytest.raises(markval.MarkvalError) as refusal:
        client.models()
    assert refusal.value.reason == "NO_TOKEN"
    with (
        markval.connect(site.address, token=TOKEN) as in_clear,
        pytest.raises(markval.UnavailableError),
    ):
        in_clear.models()

    # A stale address, which now leads to a replica that the proxy knows under another name.
    assert site.sessions("Plant") == []
    site.hosts["markval-1"] = site.hosts["markval-2"]
    assert {site.sessions("plant") for _ in range(8)} == {"UNAVAILABLE"}

    # The right name, from another authority.
    (site.folder / "other").mkdir()
    documented("openssl", site.folder / "other")
    shutil.copy(site.folder / "replicas" / "tokens.txt", site.folder / "other" / "replicas")
    site.start("markval-3", secrets="other/replicas")
    site.place(lab="markval-3", nowhere="markval-9")
    assert site.sessions("lab") == site.sessions("nowhere") == "UNAVAILABLE"


def test_large_messages_and_trailers_pass(site):
    states = 1_000_000
    rewards = np.arange(states, dtype=float)
    with site.connect("plant") as client:
        model = client.create_model([sparse.identity(states, format="csr")], rewards)
        np.testing.assert_allclose(model.solve(gamma=0.5).values, 2 * rewards, atol=1e-5)

        session = client.create_session("s", states=2, actions=1, gamma=0.5)
        assert session.act(0) == 0
        session.send(state=[0, 2], action=[0, 0], reward=[0, 0], next_state=[0, 0])
        with pytest.raises(markval.InputError) as refusal:
            session.flush()
        assert (refusal.value.reason, refusal.value.row) == ("BAD_BATCH", 1)


def test_a_stream_that_is_refused_while_open_keeps_its_status(site):
    with site.channel(site.address) as channel:
        for workspace, code in [("plant", "UNAUTHENTICATED"), ("lab", "FAILED_PRECONDITION")] * 10:
            requests = queue.SimpleQueue()
            call = channel.stream_stream("/markval.v1.SessionService/Stream")(
                iter(requests.get, None), 60, [("markval-workspace", workspace)]
            )
            found = call.code().name
            requests.put(None)
            assert found == code


def test_one_client_holds_many_streams_open(site):
    with site.connect("plant") as client, ThreadPoolExecutor(1) as pool:
        client.create_session("s", states=1, actions=1, gamma=0.5)
        sessions = [client.session("s") for _ in range(150)]
        try:
            assert list(pool.map(lambda session: session.act(0), sessions, timeout=60)) == [0] * 150
        finally:
            client.close()


def test_a_kill_a_new_replica_and_a_move_lose_nothing_and_repeat_nothing(site):
    done, sent, streams = threading.Event(), {}, {}

    def stamp(workspace):
        """Each mark takes the clock's value, and the clock then gains 1, as in test_crashes.py."""
        with site.connect(workspace) as client:
            session = client.create_session(
                "clock", states=CLOCK + 1, actions=1, method="td", gamma=1, step_size=1
            )
            for mark in range(CLOCK):
                if done.wait(0.002):
                    break
                rows = {"state": [mark, CLOCK], "reward": [0, 1], "next_state": [CLOCK] * 2}
                session.send(action=[0, 0], **rows)
                if mark % 20 == 19:
                    session.flush()
                    sent[workspace] = mark
        return mark

    def advance(*workspaces):
        """Waits until each of these, or of all, has had more batches acknowledged."""
        goals = {w: sent.get(w, 0) + 40 for w in workspaces or streams}

        def reached():
            for stream in streams.values():
                assert not stream.done(), stream.result()
            return all(sent.get(workspace, 0) >= goal for workspace, goal in goals.items())

        until(reached)

    with ThreadPoolExecutor(4) as pool:
        try:
            streams |= {w: pool.submit(stamp, w) for w in ("default", "plant", "Plant")}
            advance()

            site.kill("markval-1")
            assert site.sessions("plant") == "UNAVAILABLE"
            advance("default", "Plant")
            site.start("markval-1")
            advance()

            site.start("markval-3")
            site.place(lab="markval-3")
            streams["lab"] = pool.submit(stamp, "lab")
            advance()

            site.place(plant="moving")
            assert site.sessions("plant") == "UNAVAILABLE"
            ports = [("localhost:50061", site.forward("markval-1"))]
            ports += [("localhost:50063", site.forward("markval-3"))]
            documented("markval backup", site.folder, ports)
            advance("default", "Plant", "lab")
            site.place(plant="markval-3")
            site.kill("markval-1")
            advance()
        finally:
            done.set()

    with contextlib.ExitStack() as stack:
        clocks = {w: stack.enter_context(site.connect(w)).session("clock") for w in streams}
        site.kill("markval-3")
        site.start("markval-3")
        for workspace, clock in clocks.items():
            count = streams[workspace].result()
            assert clock.values(np.arange(count)).tolist() == list(range(count))
            assert clock.info().transitions == 2 * count
    assert site.sessions("plant", at="markval-3") == ["clock"]
