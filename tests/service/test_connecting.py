"""Joining a server through a proxy, from a system that is not Unix, and from asyncio."""

import asyncio
import contextlib
import inspect
import os
import socket
import socketserver
import subprocess
import sys
import threading

import pytest

import markval
import markval.aio

JOB = """
import sys, markval
with markval.connect(sys.argv[1], timeout=5) as client:
    session = client.create_session(states=1, actions=1, gamma=0.5)
    session.send(state=[0], action=[0], reward=[1], next_state=[0])
    session.save_policy().save(sys.argv[2])
    print(round(client.create_model([[1.0]], [1.0]).solve(gamma=0.5).values[0]))
"""


def relay(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def proxy(address):
    """An HTTP proxy that leads to the test's server, whatever host it is asked for."""
    asked = []

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline().split()[1].decode())
            while self.rfile.readline().strip():
                pass
            with socket.create_connection(address.split(":")) as server:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=relay, args=(server, self.request), daemon=True).start()
                relay(self.request, server)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        plain = {name: it for name, it in os.environ.items() if "proxy" not in name.lower()}
        yield plain | {"https_proxy": f"http://127.0.0.1:{listener.server_address[1]}"}, asked
        listener.shutdown()


@pytest.mark.parametrize("interface", ["python", "cli"])
def test_only_a_remote_server_is_reached_by_the_proxy(address, proxy, interface, tmp_path):
    environment, asked = proxy
    for target in address, "plant.invalid:50051":
        command = {
            "python": [sys.executable, "-c", JOB, target, tmp_path / "saved.policy"],
            "cli": ["markval", "health", "--server", target],
        }
        subprocess.run(command[interface], env=environment, check=True)
    assert set(asked) == {"plant.invalid:50051"}


def test_joining_needs_nothing_that_only_unix_has(address, tmp_path):
    without = """
import os, signal, sys, grpc, numpy.random, scipy.sparse
for name in "fork register_at_fork getuid O_TMPFILE memfd_create setsid killpg".split():
    vars(os).pop(name, None)
del signal.SIGKILL
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "resource", "termios"]))
"""
    command = [sys.executable, "-c", without + JOB, address, tmp_path / "saved.policy"]
    assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout == b"2\n"


def test_tasks_feed_one_session_and_query_it(address, workspace):
    async def feed(client, state):
        own = await client.session("shared")
        for _ in range(20):
            await own.send(state=[state], action=[0], reward=[state], next_state=[state])
        await own.flush()

    async def main():
        async with await markval.aio.connect(address, workspace=workspace) as client:
            session = await client.create_session("shared", states=8, actions=1, gamma=0.5)
            await asyncio.gather(*(feed(client, state) for state in range(8)))
            model, policy = await session.save_model(), await session.save_policy()
            with pytest.raises(markval.NotFoundError):
                await client.model("missing")
            return (await session.info()).transitions, (await model.evaluate(policy)).values

    transitions, values = asyncio.run(main())
    assert transitions == 160
    assert values == pytest.approx([2 * state for state in range(8)])


def test_cancelling_a_task_stops_its_solve(address, workspace):
    async def main():
        async with await markval.aio.connect(address, workspace=workspace) as client:
            ring = await client.define_model(
                lambda s, a, e, p: ({"x": (s.x + 1) % 50_000}, s.x), states={"x": range(50_000)}
            )
            task = asyncio.create_task(ring.solve(horizon=100_000_000))
            while not await client.solves():
                assert not task.done()
            task.cancel()
            while await client.solves():
                await asyncio.sleep(0.01)
            return task.cancelled()

    assert asyncio.run(main())


@pytest.mark.parametrize("name", ["Client", "Model", "Policy", "Session"])
def test_asyncio_has_every_method(name):
    def methods(module, test):
        return {n for n, _ in inspect.getmembers(getattr(module, name), test) if n[0] != "_"}

    wanted = methods(markval, inspect.isfunction)
    assert methods(markval.aio, inspect.iscoroutinefunction) == wanted
