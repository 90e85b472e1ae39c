"""Models that are shared among the ranks of a cluster, beside the same on one machine."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import problems
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from test_docs import run_all

import markval

pytestmark = pytest.mark.skipif(
    not shutil.which("markval-rank"), reason="./dev build --cluster makes markval-rank"
)


def launcher(ranks):
    return (
        "mpiexec --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader "
        f"--mca mpi_yield_when_idle 1 -n {ranks}"
    )


@pytest.fixture(scope="module", params=[1, 2, 4])
def ranks(request):
    with markval.connect(cluster=launcher(request.param)) as client:
        yield client


@pytest.fixture(scope="module")
def two():
    with markval.connect(cluster=launcher(2)) as client:
        yield client


def shop(client, size=30, **options):
    def step(s, a, e, p):
        sold = np.minimum(s.stock + a.order, e.demand + s.busy)
        profit = p.price * sold - 2 * a.order - 0.1 * s.stock
        after = {"stock": s.stock + a.order - sold, "busy": np.where(e.turn, 1 - s.busy, s.busy)}
        return after, {"profit": profit, "sold": sold}

    return client.define_model(
        step,
        states={"stock": range(size), "busy": range(2)},
        actions={"order": range(4)},
        events={"demand": [0.1, 0.3, 0.4, 0.2], "turn": lambda s, a, p: [1 - p.turn, p.turn]},
        parameters={"price": 5.0, "turn": 0.2},
        allowed=lambda s, a, p: s.stock + a.order < size,
        start={"stock": 0, "busy": 0},
        **options,
    )


def queues(client, size, **options):
    """Two queues with one server, which mix slowly."""

    def step(s, a, e, p):
        first = s.first + (e.what == 0) - (e.what == 2) * (a.serve == 0)
        second = s.second + (e.what == 1) - (e.what == 2) * (a.serve == 1)
        after = {"first": np.clip(first, 0, size - 1), "second": np.clip(second, 0, size - 1)}
        return after, (s.first + 2 * s.second) / size

    return client.define_model(
        step,
        states={"first": range(size), "second": range(size)},
        actions={"serve": range(2)},
        events={"what": [0.24, 0.24, 0.52]},
        costs=True,
        **options,
    )


def assert_agree(shared, whole, loss=0):
    assert shared.converged
    assert whole.converged
    slack = shared.error_bound + whole.error_bound + loss
    if whole.gain is None:
        assert_allclose(shared.values, whole.values, rtol=0, atol=slack)
    else:
        assert_allclose(shared.gain, whole.gain, rtol=0, atol=slack)


def processes(mark):
    """The name of each process that has this in its environment, by its number."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "comm").read_text().strip()
        except OSError:
            continue
    return found


def ranks_of(mark):
    return {number for number, name in processes(mark).items() if name == "markval-rank"}


@pytest.fixture
def marked(tmp_path):
    """A client with two ranks of its own, and what marks their processes."""
    mark = f"MARK={tmp_path}/"
    with markval.connect(cluster=f"env {mark} {launcher(2)}") as client:
        yield client, mark
    assert not processes(mark)


@pytest.mark.parametrize("seed", problems.seeds(6))
def test_random_models_have_the_values_that_numpy_finds(ranks, seed):
    rng = np.random.default_rng(seed)
    states, actions = rng.choice([1, 3, 7, 40, 150]), rng.integers(1, 5)
    P = problems.sparse_model(rng, states, actions)
    r = rng.normal(size=(states, actions)) * 10.0 ** rng.integers(-2, 3)
    ending = rng.uniform(0, 0.1, r.shape) * (rng.random(r.shape) < 0.2) * (seed % 2)
    P *= 1 - ending.T[:, :, None]
    start = rng.dirichlet(np.ones(states))
    model = ranks.create_model(P, r, layout="ass", termination=ending, start=start, cluster=True)
    policy = rng.dirichlet(np.ones(actions), states)
    for gamma in (0.5, 0.99, 0.9999):
        for answer, truth in (
            (model.solve(gamma=gamma), problems.optimal_values(P, r, gamma)),
            (model.evaluate(policy, gamma=gamma), problems.policy_value(P, r, policy, gamma)),
        ):
            assert answer.converged
            assert_allclose(answer.values, truth, rtol=1e-11, atol=answer.error_bound)
            assert_allclose(answer.start_value, start @ truth, rtol=1e-11, atol=answer.error_bound)
    values = last = rng.normal(size=states)
    for _ in range(9):
        values = (r + (P @ values).T).min(axis=1)
    answer = model.solve(horizon=9, terminal_values=last, minimize=True)
    assert_allclose(answer.values, values, rtol=1e-12, atol=answer.error_bound)


@pytest.mark.parametrize("seed", problems.seeds(4))
def test_large_random_models_agree_with_one_machine(ranks, seed):
    rng = np.random.default_rng(seed)
    states, actions, width = 6000, 3, 4
    reach = rng.choice([2, 50, states])
    own = np.repeat(np.arange(states), actions * width)
    after = (own + rng.integers(-reach, reach + 1, len(own))) % states
    after[::width] = (own[::width] + 1) % states  # So that every policy has one gain.
    chances = rng.dirichlet(np.ones(width), states * actions).ravel()
    P = sparse.csr_matrix((chances, (np.arange(len(own)) // width, after)))
    pairs = dict(zip(("states", "actions"), divmod(np.arange(P.shape[0]), actions), strict=True))
    r = rng.normal(size=P.shape[0])
    shared, whole = (ranks.create_model(P, r, cluster=on, **pairs) for on in (True, False))
    for question in ({"gamma": 0.999}, {"horizon": 20}, {"average": True}):
        assert_agree(shared.solve(**question), whole.solve(**question))
        assert_agree(shared.evaluate("uniform", **question), whole.evaluate("uniform", **question))


@pytest.mark.parametrize(
    "question",
    [
        {"gamma": 0.95},
        {"gamma": 0.95, "reward": "sold"},
        {"gamma": 0.95, "parameters": {"price": 9}},
        {"gamma": 0.95, "parameters": {"turn": 0.6}},
        {"horizon": 5, "stages": True},
        {"average": True},
    ],
    ids=str,
)
def test_rules_agree_with_one_machine(ranks, question):
    shared, whole = shop(ranks, cluster=True), shop(ranks)
    assert shared.info().cluster
    assert shared.info().transitions == whole.info().transitions
    best = shared.solve(**question)
    assert_agree(best, whole.solve(**question))
    if "stages" not in question:
        assert_agree(best, whole.evaluate(best.policy, **question), loss=3 * best.tolerance)
        for policy in (best.policy, lambda s: np.maximum(2 - s.stock, 0)):
            assert_agree(shared.evaluate(policy, **question), whole.evaluate(policy, **question))


def test_chosen_states(two):
    model = shop(two, cluster=True)
    every = model.solve(gamma=0.9)
    some = model.solve(gamma=0.9, at=[{"stock": 29, "busy": 1}, (2, 0)])
    assert_array_equal(some.values, every.values[[59, 4]])
    assert_array_equal(some.policy, every.policy[[59, 4]])
    assert some.to_pandas().equals(every.to_pandas().iloc[[59, 4]])
    with pytest.raises(markval.InputError, match="stock is a whole number from 0 to 29"):
        model.solve(gamma=0.9, at=[(30, 0)])


@pytest.mark.parametrize("reachable", [False, True])
def test_a_function_is_given_the_values_of_variables(two, reachable):
    model = two.define_model(
        lambda s, a, e, p: ({"x": np.minimum(s.x + 1, 12)}, a.u),
        states={"x": range(5, 13), "y": range(1)},
        actions={"u": range(2)},
        parameters={"least": 11},
        start={"x": 10, "y": 0},
        reachable=reachable,
        cluster=True,
    )
    assert_allclose(model.evaluate(lambda s, p: s.x >= p.least, gamma=0.5).values[-3:], [1, 2, 2])


def test_gains_that_differ_are_refused(two):
    model = two.create_model(np.eye(2)[None], np.array([[1.0], [3.0]]), cluster=True)
    with pytest.raises(markval.MarkvalError, match=r"one gain.* from 1 to 3"):
        model.solve(average=True)


def test_files_through_the_command(two, maintenance, tmp_path):
    def run(*words):
        done = subprocess.run(["markval", *words], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("export", maintenance, "--output", tmp_path / "model.umb")
    for path in (maintenance, tmp_path / "model.umb"):
        asked = ["solve", path, "--gamma", "0.9", "--json"]
        shared, whole = json.loads(run(*asked, "--cluster", launcher(2))), json.loads(run(*asked))
        assert shared["policy"] == whole["policy"]
        assert shared["values"] == pytest.approx(
            whole["values"], abs=shared["error_bound"] + whole["error_bound"]
        )
        loaded = two.load_model(path, cluster=True).solve(gamma=0.9)
        assert_agree(loaded, two.load_model(path).solve(gamma=0.9))


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ({"gamma": 1}, "gamma = 1"),
        ({"target": lambda s: s.stock == 3}, "target"),
        ({"gamma": 0.9, "q": True}, "q"),
        ({"gamma": 0.9, "temperature": 1}, "temperature"),
        ({"gamma": 0.9, "at_most": {"sold": 3}}, "at_most"),
    ],
)
def test_other_questions_are_refused_by_name(two, question, name):
    with pytest.raises(markval.InputError, match=f"{name}.* a model on a cluster"):
        shop(two, cluster=True).solve(**question)


def test_other_uses_are_refused(two):
    model = shop(two, cluster=True)
    for use in (model.read, lambda: model.simulate("uniform", episodes=1, max_steps=5)):
        with pytest.raises(markval.MarkvalError, match="cluster"):
            use()


def test_a_fault_in_the_last_rank_is_named(two):
    P, r = problems.random_model(0)
    P[1, 5] *= 0.5
    with pytest.raises(markval.InputError, match=r"5.*0\.5"):
        two.create_model(P, r, cluster=True)
    with pytest.raises(markval.InputError, match="x=9"):
        two.define_model(
            lambda s, a, e, p: ({"x": s.x + 1}, 1), states={"x": range(10)}, cluster=True
        )
    assert shop(two, cluster=True).solve(gamma=0.5).converged


def test_a_server_needs_a_launcher_that_works(client):
    with pytest.raises(markval.MarkvalError, match="--cluster"):
        shop(client, cluster=True)
    with markval.connect(cluster="no-such-launcher") as broken:
        with pytest.raises(markval.MarkvalError, match="no-such-launcher"):
            shop(broken, cluster=True)
        assert shop(broken).solve(gamma=0.5).converged


def test_the_launcher_and_the_flag_are_not_confused(client):
    with pytest.raises(markval.InputError, match="launcher"):
        markval.connect(cluster=True)
    with pytest.raises(markval.InputError, match="launcher"):
        shop(client, cluster="mpiexec")


def test_time_limits_and_cancelling_leave_the_ranks_up(marked):
    client, mark = marked
    model = queues(client, 200, cluster=True)
    before = ranks_of(mark)
    truth = queues(client, 200).solve(gamma=0.9999)
    with pytest.warns(markval.NotConvergedWarning, match="time limit"):
        short = model.solve(gamma=0.9999, time_limit=0.01)
    assert not short.converged
    assert_allclose(short.values, truth.values, rtol=0, atol=short.error_bound + truth.error_bound)

    def stop(progress):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        model.solve(horizon=1_000_000, progress=stop)
    assert_agree(model.solve(gamma=0.9999), truth)
    assert len(before) == 2
    assert ranks_of(mark) == before


@pytest.mark.parametrize("which", [min, max])
def test_the_ranks_start_again_after_one_dies(marked, which):
    client, mark = marked
    P, r = problems.random_model(1)
    rules, upload = queues(client, 100, cluster=True), client.create_model(P, r, cluster=True)
    local, before = queues(client, 100), ranks_of(mark)
    victims = [which(before)]

    def kill(progress):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with pytest.raises(markval.MarkvalError, match="ranks have ended") as failure:
        rules.solve(horizon=1_000_000, progress=kill)
    assert failure.value.reason == "RANKS_FAILED"
    assert not processes(mark)
    assert_agree(rules.solve(gamma=0.99), local.solve(gamma=0.99))
    assert_allclose(upload.solve(gamma=0.9).values, problems.optimal_values(P, r, 0.9), atol=1e-5)
    assert len(ranks_of(mark) - before) == 2


def test_named_models_outlive_a_killed_server_and_its_ranks_do_not(server, tmp_path):
    mark = f"MARK={tmp_path}/"
    options = ("--cluster", f"env {mark} {launcher(2)}")
    P, r = problems.random_model(2)
    with markval.connect(server.start(*options).address) as client:
        first = shop(client, cluster=True, name="shop").solve(gamma=0.9)
        client.create_model(P, r, cluster=True, name="upload")
    server.stop(signal.SIGKILL)
    for _ in range(300):
        time.sleep(0.1 * bool(processes(mark)))
    assert not processes(mark)
    with markval.connect(server.start(*options).address) as client:
        assert_agree(client.model("shop").solve(gamma=0.9), first)
        values = client.model("upload").solve(gamma=0.9).values
        assert_allclose(values, problems.optimal_values(P, r, 0.9), atol=1e-5)


def test_the_page_on_clusters(monkeypatch):
    for name in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"):
        monkeypatch.setenv(f"OMPI_{name}", "1")
    best = run_all("docs/cluster.md")["best"]
    assert best.converged
    assert best.policy.tolist() == [0, 1]  # The dearer queue goes first.
