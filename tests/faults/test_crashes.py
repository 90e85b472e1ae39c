"""Killing the server and cutting connections. MARKVAL_TRIALS multiplies the number of faults."""

import contextlib
import itertools
import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import learners
import numpy as np

import markval

FAULTS = 10 * int(os.environ.get("MARKVAL_TRIALS", "1"))
PRODUCERS, MOST_BATCHES = 3, 100_000
CLOCK = PRODUCERS * MOST_BATCHES


def stamped(mark):
    """With steps of 1, the mark takes the clock's value, and the clock then gains 1.

    So each mark's value is the place of its batch in the order that the session accepted. A batch
    that is lost or counted twice leaves a gap in those places.
    """
    return {"state": [mark, CLOCK], "action": [0, 0], "reward": [0, 1], "next_state": [CLOCK] * 2}


def survive(address, harm, reference):
    done = threading.Event()

    def stamp(producer):
        with markval.connect(address) as client:
            session = client.session("clock")
            ready.wait()
            for count in range(MOST_BATCHES):
                if done.wait(0.001):
                    break
                session.send(**stamped(producer * MOST_BATCHES + count))
                if count % 50 == 0:
                    session.flush()
        return producer * MOST_BATCHES + np.arange(count)

    def teach(sessions):
        ready.wait()
        for count in itertools.count():
            if done.wait(0.01):
                return count
            for session in sessions:
                session.send(**learners.batch(session.name, count))

    ready = threading.Barrier(PRODUCERS + 2)
    with markval.connect(address) as client, ThreadPoolExecutor(PRODUCERS + 1) as pool:
        clock = client.create_session(
            "clock", states=CLOCK + 1, actions=1, method="td", gamma=1, step_size=1
        )
        sessions = [learners.create(client, kind) for kind in learners.KINDS]
        stamps = pool.map(stamp, range(PRODUCERS))
        taught = pool.submit(teach, sessions)
        ready.wait()
        try:
            for pause in np.random.default_rng(0).uniform(0, 0.8, FAULTS):
                time.sleep(pause)
                harm()
        finally:
            done.set()
        marks, count = list(stamps), taught.result()
        for session in sessions:
            session.flush()
        harm()

        places = [clock.values(own) for own in marks]
        assert all((np.diff(own) > 0).all() for own in places)
        assert np.sort(np.concatenate(places)).tolist() == list(range(sum(map(len, marks))))
        assert clock.info().transitions == 2 * sum(map(len, marks)) > 100
        for session in sessions:
            replay = learners.create(reference, session.name)
            for number in range(count):
                replay.send(**learners.batch(session.name, number))
            assert learners.readings(session) == learners.readings(replay), session.name


def test_kills_lose_nothing_and_repeat_nothing(server, client):
    signals = itertools.cycle([signal.SIGKILL] * 4 + [signal.SIGTERM])

    def restart():
        server.stop(signal.SIGKILL)
        server.start()
        if next(signals) == signal.SIGTERM:  # Leaves snapshots for the later kills to start from.
            server.stop()
            server.start()
        assert not server.said

    survive(server.start().address, restart, client)


def test_connections_cut_in_mid_batch(server, client, tmp_path):
    cutting = threading.Event()

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if cutting.is_set() and len(data) > 200:
                    cutting.clear()
                    sink.sendall(data[: len(data) // 2])
                    break
                sink.sendall(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def relay(listener):
        with contextlib.suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
                far.connect(server.address.removeprefix("unix:"))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    server.start()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        survive(f"127.0.0.1:{listener.getsockname()[1]}", cutting.set, client)
