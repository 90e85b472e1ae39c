"""A client in a forked process works, or fails at once and says what to do."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

import markval

# Worker k sends ROWS rows from state k, one call at a time, and each row pays k + 1.
WORKERS, ROWS = 3, 20
PRELUDE = f"""
import json, multiprocessing, os, sys
import markval

WORKERS = {WORKERS}
client = markval.connect(sys.argv[1], workspace=sys.argv[2])
session = client.create_session(sys.argv[3], states=WORKERS + 1, actions=1, gamma=0.5)

def send(k, to=session):
    for _ in range({ROWS}):
        to.send(state=k, action=0, reward=k + 1, next_state=k, terminated=True)

def in_forks(work):
    for k in range(WORKERS):
        if os.fork() == 0:
            work(k)
            sys.exit()
    assert [os.wait()[1] for _ in range(WORKERS)] == [0] * WORKERS

def in_processes(work):
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=work, args=[k]) for k in range(WORKERS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0

def in_a_pool(work):
    with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
        pool.map(work, range(WORKERS), 1)

def report():
    print(json.dumps([session.info().transitions, session.values().tolist()]))
"""
EVERY_ROW = [(WORKERS + 1) * ROWS, pytest.approx([1, 2, 3, 4])]


def run(script, address, workspace, name="shared"):
    """The lines that a script prints, as JSON. None of its processes outlasts the call."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), address, workspace, name]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        try:
            out, errors = process.communicate(timeout=60)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, errors
    assert "Traceback" not in errors, errors
    return [json.loads(line) for line in out.splitlines()]


@pytest.mark.parametrize("way", ["in_forks", "in_processes", "in_a_pool"])
def test_workers_that_share_a_session_and_never_flush_lose_no_rows(address, workspace, way):
    assert run(f"{way}(send); send(WORKERS); report()", address, workspace) == [EVERY_ROW]


def test_what_workers_have_flushed_survives_a_kill(server):
    script = """
        def work(k):
            own = client.session("shared") if k else session
            send(k, own)
            own.flush()
        in_processes(work)
    """
    run(script, server.start().address, "default")
    server.stop(signal.SIGKILL)
    with markval.connect(server.start().address) as client:
        assert client.session("shared").info().transitions == WORKERS * ROWS


def test_a_child_leaves_its_parents_private_server_and_scratch_resources_alone():
    script = """
        model = client.create_model([[1]], [3])
        def work(k):
            global model
            send(k)
            assert abs(model.solve(gamma=0.5).values[0] - 6) < 1e-5
            del model
            client.close()
        in_forks(work)
        send(WORKERS)
        report()
        print(model.solve(gamma=0.5).values[0])
    """
    assert run(script, "", "default", name="") == [EVERY_ROW, pytest.approx(6)]


@pytest.mark.parametrize("way", ["in_processes", "in_a_pool"])
def test_a_fork_with_a_stream_open_works_or_says_what_to_do(address, workspace, way):
    script = f"""
        def work(k):
            try:
                send(k)
                said = ""
            except markval.MarkvalError as error:
                said = str(error)
            os.write(1, json.dumps(said).encode() + b"\\n")
        send(WORKERS)
        {way}(work)
        send(WORKERS)
        report()
    """
    *said, (transitions, _) = run(script, address, workspace)
    assert len(said) == WORKERS
    assert all("forked" in text and "spawn" in text for text in said if text)
    assert transitions == (2 + said.count("")) * ROWS


def test_a_child_forked_with_a_stream_open_can_exit(address, workspace):
    script = """
        import signal
        for k in range(5):
            own = client.session("shared")
            own.send(state=0, action=0, reward=1, next_state=0)
            in_forks(lambda k: signal.alarm(3))
    """
    run(script, address, workspace)


@pytest.mark.parametrize("end", ["client.close()", "session.delete()", "session.flush()", "pass"])
def test_a_fork_after_a_stream_works(address, workspace, end):
    script = f"""
        send(0)
        {end}
        in_processes(lambda k: markval.connect(sys.argv[1]).models())
    """
    run(script, address, workspace)


def test_freeing_scratch_does_not_spoil_a_fork(address, workspace):
    script = """
        for _ in range(15):
            client.create_model([[1]], [3]).solve(gamma=0.5)
            in_a_pool(send)
    """
    run(script, address, workspace)
