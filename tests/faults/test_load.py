"""The server shares its memory and workers fairly, and interrupted work leaves nothing behind."""

import contextlib
import gc
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import markval

ENDLESS = 2_000_000_000  # A horizon that no test waits for.
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def until(condition):
    """Polls for an event that the server does not announce."""
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **PIPES | options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: "stopped" in Path(f"/proc/{server.process.pid}/status").read_text())
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def peak_bytes(pid):
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def small_model(client, name=""):
    rng = np.random.default_rng(0)
    return client.create_model(rng.dirichlet(np.ones(9), (2, 9)), rng.random((9, 2)), name=name)


def ring(client, states, name=""):
    """A chain that pays 1 at every step."""
    after = (np.arange(states) + 1) % states
    P = sparse.csr_array((np.ones(states), after, np.arange(states + 1)))
    return client.create_model([P], np.ones(states), name=name)


@contextlib.contextmanager
def endless_solves(client, count, model=None):
    """Yields once the server lists them all, and checks afterwards that none had ended."""
    model, done = model or small_model(client), threading.Event()

    def report(_):
        if done.is_set():
            raise InterruptedError

    with ThreadPoolExecutor(count) as pool:
        solves = [pool.submit(model.solve, horizon=ENDLESS, progress=report) for _ in range(count)]
        try:
            until(lambda: len(client.solves()) == count)
            yield
        finally:
            done.set()
    assert all(isinstance(solve.exception(), InterruptedError) for solve in solves)


def test_solves_that_fit_only_one_at_a_time_wait_for_memory(server):
    """The values and actions of every stage take 48 MB in each solve."""
    limit = 120e6
    server.start("--workers", "8", "--limit", f"memory={limit}")
    with markval.connect(server.address) as client, ThreadPoolExecutor(8) as pool:
        model = ring(client, 40_000)

        def first_stage(_):
            return model.solve(horizon=100, stages=True).values[0].mean()

        assert list(pool.map(first_stage, range(8))) == pytest.approx([100] * 8)
    assert peak_bytes(server.process.pid) < 1.25 * limit


def test_a_short_solve_ends_while_long_ones_hold_every_worker(server):
    with markval.connect(server.start("--workers", "1").address) as client:
        short = ring(client, 50_000)
        with endless_solves(client, 3):
            assert abs(short.solve(gamma=0.5).values - 2).max() < 1e-5


def test_small_models_take_turns_on_the_workers(server):
    with markval.connect(server.start("--workers", "1").address) as client:
        with endless_solves(client, 4):
            until(lambda: any(not solve.queued for solve in client.solves()))
            # A list is not of one instant, so a turn may pass on while it is made.
            active = [sum(not solve.queued for solve in client.solves()) for _ in range(41)]
        assert np.median(active) <= 1


@pytest.mark.filterwarnings("ignore::markval.NotConvergedWarning")
def test_a_time_limit_ends_a_solve_that_waits_behind_endless_ones(server):
    with markval.connect(server.start("--workers", "1").address) as client:
        model = small_model(client)
        with endless_solves(client, 4):
            answer = model.solve(horizon=ENDLESS, time_limit=0.2)
    assert answer.stop_reason == "time_limit"


def test_a_time_limit_ends_the_wait_for_memory(server):
    server.start("--workers", "2", "--limit", "memory=200e6")
    with markval.connect(server.address) as client:
        large, small = ring(client, 500_000), ring(client, 40_000)
        with endless_solves(client, 1, large):
            until(lambda: client.solves()[0].seconds)
            with pytest.raises(markval.MarkvalError, match="limit `memory`"):
                small.solve(horizon=200, stages=True, time_limit=0.2)
        assert small.solve(horizon=200, stages=True).values[0] == pytest.approx(200)


def exists(get, name):
    try:
        get(name)
    except markval.NotFoundError:
        return False
    return True


def test_a_scratch_resource_goes_with_its_last_handle(client):
    model, policy = small_model(client), client.create_policy([0])
    names, second = (model.name, policy.name), client.model(model.name)
    del model, policy
    gc.collect()
    assert not exists(client.policy, names[1])
    assert second.solve(gamma=0.5).converged
    del second
    assert not exists(client.model, names[0])


def test_a_loop_over_scratch_sessions_needs_room_for_few(server):
    with markval.connect(server.start("--limit", "sessions=2").address) as client:
        for reward in range(8):
            session = client.create_session(states=1, actions=1, gamma=0.5)
            session.send(state=0, action=0, reward=reward, next_state=0)
            assert session.values(0) == pytest.approx(2 * reward, abs=1e-5)


def test_a_client_that_closes_frees_only_its_own_scratch(client, address, workspace):
    own = small_model(client)
    with markval.connect(address, workspace=workspace) as other:
        model, policy = small_model(other), other.create_policy([0])
        session = other.create_session(states=1, actions=1, gamma=0.5).name
        small_model(other, name="kept")
    assert not exists(client.model, model.name)
    assert not exists(client.policy, policy.name)
    assert not exists(client.session, session)
    assert exists(client.model, own.name)
    assert exists(client.model, "kept")


def test_the_scratch_of_a_killed_process_is_freed(client, address, workspace):
    script = f"""import markval
model = markval.connect({address!r}, workspace={workspace!r}).create_model([[1]], [1])
print(model.name, flush=True)
input()"""
    with running(sys.executable, "-c", script, stdin=subprocess.PIPE) as process:
        name = process.stdout.readline().strip()
        assert exists(client.model, name)
    until(lambda: not exists(client.model, name))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_cli_leaves_no_solve_or_model(client, address, workspace, maintenance, how):
    command = "markval", "solve", maintenance, "--horizon", str(ENDLESS)
    remote = "--server", address, "--workspace", workspace
    # A test run in the background ignores Ctrl-C, and so would its children.
    with running("env", "--default-signal=INT", *command, *remote) as process:
        (solve,) = until(client.solves)
        process.send_signal(how)
        assert process.wait() == -how
    until(lambda: not client.solves() and not exists(client.model, solve.model))


def test_the_timeout_holds_against_a_frozen_server(server, maintenance, tmp_path):
    server.start()
    remote = "--server", server.address, "--timeout", "1"
    with markval.connect(server.address, timeout=1) as client, contextlib.ExitStack() as stack:
        model = small_model(client, "m")
        session = client.create_session("s", states=1, actions=1, gamma=0.5)
        session.act(0)

        def flush():
            session.send(state=0, action=0, reward=1, next_state=0)
            session.flush()

        def cli(*arguments):
            return stack.enter_context(running("markval", *arguments, *remote))

        commands = [cli("solve", "m", "--horizon", str(ENDLESS))]
        until(client.solves)
        calls = [
            client.models,
            flush,
            lambda: model.solve(gamma=0.5),
            lambda: client.load_model(maintenance),
            lambda: client.backup(tmp_path / "saved"),
        ]
        with ThreadPoolExecutor(len(calls)) as pool, frozen(server):
            commands += [cli("models", "list"), cli("solve", maintenance, "--gamma", "0.5")]
            commands.append(cli("backup", tmp_path / "saved"))
            for call in [pool.submit(call) for call in calls]:
                assert isinstance(call.exception(timeout=30), markval.MarkvalError)
            assert [command.wait(timeout=30) for command in commands] == [1] * 4
        assert session.info().transitions == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_simulate_writes_rows_as_they_come(maintenance, form):
    command = "markval", "simulate", maintenance, "--policy", "uniform", "--episodes", str(ENDLESS)
    with running(*command, *form) as process:
        assert len(process.stdout.read(5_000_000)) == 5_000_000
        assert peak_bytes(process.pid) < 300e6


def has_file_open_in(folder, pid):
    with contextlib.suppress(FileNotFoundError):
        return any(link.readlink().parent == folder for link in Path(f"/proc/{pid}/fd").iterdir())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("program", ["cli", "python"])
def test_an_interrupted_backup_leaves_the_folder_as_it_was(server, tmp_path, program, how):
    saved = tmp_path / "saved"
    saved.write_text("the last backup")
    script = f"import markval; markval.connect({server.address!r}).backup({str(saved)!r})"
    commands = {
        "cli": ["markval", "backup", saved, "--server", server.address],
        "python": [sys.executable, "-c", script],
    }
    with frozen(server.start()), running(*commands[program]) as process:
        until(lambda: has_file_open_in(tmp_path, process.pid))
        process.send_signal(how)
        process.wait()
    assert list(tmp_path.iterdir()) == [saved]
    assert saved.read_text() == "the last backup"


@pytest.fixture
def backup(client, tmp_path):
    """A backup of a dozen models of about one size."""
    for number in range(12):
        ring(client, 20_000 + number, name=f"m{number}")
    client.backup(tmp_path / "saved")
    return tmp_path / "saved"


def stored_bytes(server):
    return sum(path.stat().st_size for path in server.data.iterdir())


def test_a_restore_that_fills_the_disk_leaves_nothing(server, backup):
    room = backup.stat().st_size // 3
    with markval.connect(server.start().address, timeout=5) as client:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        with pytest.raises(markval.UnavailableError, match="storage failed"):
            client.restore(backup)
        assert client.models() == []
    server.stop(signal.SIGKILL)
    with markval.connect(server.start().address) as client:
        assert client.models() == []
        assert client.restore(backup)["models"] == 12


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_a_restore_that_meets_a_kill_leaves_all_or_nothing(server, backup, share):
    enough = stored_bytes(server.start()) + share * backup.stat().st_size
    with running("markval", "restore", backup, "--server", server.address) as process:
        while stored_bytes(server) < enough and process.poll() is None:
            pass  # Any pause could miss the writes.
        server.stop(signal.SIGKILL)
    with markval.connect(server.start().address) as client:
        if not client.models():
            client.restore(backup)
        assert sorted(model.info().states for model in client.models()) == [*range(20_000, 20_012)]


def two_steps(lanes, step):
    """Step 0 or 1 of some episodes. In state 0, episode k's return is 1 + k / 2."""
    lanes = np.array(lanes)
    each = np.ones_like(lanes)
    return {
        "state": step * each,
        "action": 0 * each,
        "reward": lanes if step else each,
        "next_state": each,
        "terminated": step * each,
        "lane": lanes,
    }


def test_a_batch_past_the_lanes_limit_is_refused_and_cuts_no_episode(server):
    with markval.connect(server.start("--limit", "lanes=4").address) as client:
        session = client.create_session(states=2, actions=1, gamma=0.5, method="monte-carlo")
        session.send(**two_steps(range(4), 0))
        session.send(**two_steps([4], 0))
        with pytest.raises(markval.MarkvalError, match="limit `lanes`"):
            session.flush()
        session.send(**two_steps(range(4), 1))
        session.send(**two_steps([4], 0))
        session.send(**two_steps([4], 1))
        assert session.values() == pytest.approx([2, 2])
        assert (session.info().episodes, session.info().breaks) == (5, 0)


@pytest.mark.parametrize("columns", [[], ["step"]])
def test_a_log_past_the_lanes_limit_is_refused_or_read_whole(server, columns):
    log = pd.concat(pd.DataFrame(two_steps(range(9), step)) for step in (0, 1))
    log = log.rename(columns={"lane": "episode"}).assign(**dict.fromkeys(columns, log.state))
    with markval.connect(server.start("--limit", "lanes=4").address) as client:
        session = client.create_session(gamma=0.5, method="monte-carlo")
        try:
            session.import_log(log)
            refusal = ""
        except markval.MarkvalError as error:
            refusal = str(error)
        if refusal:
            assert "limit `lanes`" in refusal
            assert session.info().transitions == 0
        else:
            assert session.values() == pytest.approx([3, 4])


@pytest.mark.parametrize("tcp", [False, True])
def test_the_timeout_holds_during_a_large_upload(server, tcp):
    server.address = "127.0.0.1:0" if tcp else server.address
    with markval.connect(server.start().address, timeout=1) as client:
        client.models()
        with ThreadPoolExecutor(1) as pool, frozen(server):
            error = pool.submit(ring, client, 500_000).exception(timeout=15)
        assert isinstance(error, markval.UnavailableError)


def test_the_clis_timeout_holds_during_a_large_upload(server, tmp_path):
    rows = "".join(f"{i},0,{i},1,1\n" for i in range(1_500_000))
    (tmp_path / "m.csv").write_text("state,action,next_state,probability,reward\n" + rows)
    before = peak_bytes(server.start().process.pid)
    remote = "--server", server.address, "--timeout", "1"
    with running("markval", "solve", tmp_path / "m.csv", "--gamma", "0.5", *remote) as process:
        until(lambda: peak_bytes(server.process.pid) > before + 5e6)
        with frozen(server):
            assert process.wait(timeout=15) == 1


@pytest.mark.parametrize("question", ["features", "target"])
def test_every_solve_stays_near_the_memory_limit(server, question):
    n, rng = 100_000, np.random.default_rng(0)
    P = [
        sparse.csr_array((np.full(3 * n, 1 / 3), rng.integers(n, size=3 * n), np.arange(n + 1) * 3))
        for _ in range(2)
    ]
    server.start("--workers", "8", "--limit", "memory=150e6")
    with markval.connect(server.address) as client, ThreadPoolExecutor(8) as pool:
        model = client.create_model(P, rng.random((n, 2)))
        options = {"features": np.arange(n) % 1500, "lambda_": 0.5, "weighting": "uniform"}
        ask = {
            "features": lambda: model.evaluate("uniform", gamma=0.9, **options),
            "target": lambda: model.solve(target=0, minimize=True),
        }[question]
        refused = [solve.exception() for solve in [pool.submit(ask) for _ in range(8)]]
    assert peak_bytes(server.process.pid) < 1.25 * 150e6, refused


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_python_backup_interrupted_late_leaves_nothing(client, address, workspace, tmp_path, how):
    ring(client, 1_000_000, "m")
    script = f"markval.connect({address!r}, workspace={workspace!r}).backup('{tmp_path}/b')"
    with running(sys.executable, "-c", "import markval; " + script) as process:
        while not os.listdir(tmp_path):
            pass
        process.send_signal(how)
        process.wait()
    assert os.listdir(tmp_path) in ([], ["b"])
