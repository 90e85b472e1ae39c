"""What the Python and C++ producers must both do with their batches after an error."""

import subprocess

import numpy as np
import pytest

import markval


class InPython:
    def __init__(self, address):
        self.client = markval.connect(address)
        self.session = self.client.session("fed")

    def order(self, verb, rows=0, bad=-1):
        zeros, reward = np.zeros(rows, int), np.where(np.arange(rows) == bad, np.nan, 1)
        try:
            if verb == "send":
                self.session.send(state=zeros, action=zeros, reward=reward, next_state=zeros)
            else:
                self.session.flush()
        except markval.MarkvalError as error:
            return f"{error.reason} {error}"
        return ""

    def close(self):
        self.client.close()


class InCpp:
    def __init__(self, address):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(["producer_driver", address, "fed"], **pipes)

    def order(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def close(self):
        self.process.communicate()


def create(server):
    with markval.connect(server.address) as client:
        client.create_session("fed", states=1, actions=1, gamma=0.5, method="q")


def transitions(server):
    with markval.connect(server.address) as client:
        return client.session("fed").info().transitions


def deliver(producer, rows, bad=-1):
    return producer.order("send", rows, bad) or producer.order("flush")


@pytest.fixture(params=[InPython, InCpp])
def producer(request, server):
    create(server.start("--limit", "streams=3"))
    made = request.param(server.address)
    yield made
    made.close()


@pytest.mark.parametrize(("bad", "applied"), [(3, 0), (70_000, 65_536)])
def test_a_bad_row_ends_its_call_and_the_next_goes_on(server, producer, bad, applied):
    said = deliver(producer, 100_000, bad)
    assert said.startswith(f"BAD_BATCH row {bad}: reward is nan")
    assert f"; {applied} rows of that call were applied" in said
    assert deliver(producer, 10) == ""
    assert transitions(server) == applied + 10


def test_batches_for_a_deleted_session_do_not_reach_its_namesake(server, producer):
    assert deliver(producer, 5) == ""
    with markval.connect(server.address) as client:
        client.session("fed").delete()
    assert deliver(producer, 7).startswith("NOT_FOUND")
    create(server)
    assert deliver(producer, 2) == ""
    assert transitions(server) == 2


def test_batches_are_kept_through_a_refusal_that_is_not_about_them(server, producer):
    with markval.connect(server.address) as other:
        holders = [other.session("fed") for _ in range(3)]
        for holder in holders:
            holder.act(0)
        assert "limit `streams`" in deliver(producer, 4)
    server.stop()
    server.start()
    assert producer.order("flush") == ""
    assert transitions(server) == 4


def test_batches_count_once_through_a_restart(server, producer):
    assert deliver(producer, 1) == producer.order("send", 20_000, -1) == ""
    server.stop()
    server.start()
    assert deliver(producer, 20_000) == ""
    assert transitions(server) == 40_001
