"""What the Python client shows of its results, and how it finds a server."""

import os
import pickle
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import problems
import pytest
from numpy.testing import assert_allclose

import markval

# At gamma 0.5, keeping a good machine is worth 2 / (1 - 0.5) = 4. A worn one is worth 1 + 0.5 * 4
# if it is fixed, and 2 if it is sold.
TABLE = """state,action,next_state,probability,reward
good,keep,good,1,2
good,sell,sold,1,3
worn,fix,good,1,1
worn,sell,sold,1,2
"""
STATES = ["good", "worn", "sold"]


@pytest.fixture
def machine(client, tmp_path):
    (tmp_path / "machine.csv").write_text(TABLE)
    return client.load_model(tmp_path / "machine.csv", start="worn", name="machine")


def column(frame, name):
    return [None if pd.isna(cell) else cell for cell in frame[name]]


def test_a_discounted_answer(machine):
    best = machine.solve(gamma=0.5, q=True, occupancy=True, tolerance=1e-9)
    frame = best.to_pandas().loc[STATES]
    assert (frame.index.name, list(frame)) == ("state", ["action", "value", "occupancy"])
    assert column(frame, "action") == ["keep", "fix", None]
    assert_allclose(frame[["value", "occupancy"]], [[4, 1], [3, 1], [0, 0]], atol=1e-6)
    q = best.to_pandas("q").loc[STATES, ["keep", "sell", "fix"]]
    assert_allclose(q, [[4, 3, np.nan], [np.nan, 2, 3], [np.nan] * 3])
    assert best.to_pandas("summary").loc[0, "start_value"] == pytest.approx(3)
    assert repr(best).startswith("Answer(values=[4, 0, 3], policy=[0, -1, 2], start_value=3, ")
    assert repr(best).endswith("stop_reason='converged')")


def test_a_frame_is_a_copy_and_can_be_given_back_as_a_policy(client, machine):
    best = machine.solve(gamma=0.5, q=True)
    again = machine.evaluate(best.to_pandas(), gamma=0.5)
    assert list(again.to_pandas()) == ["value"]
    assert "policy" not in repr(again)
    assert_allclose(again.values, best.values, atol=1e-5)
    q, values = best.to_pandas("q"), best.to_pandas()
    q.iloc[0, 0] = values.loc["good", "value"] = 99
    assert best.q[0, 0] == pytest.approx(4) == best.values[0]

    bare = client.create_model([[0, 1]], [5], states=[0], actions=[0])
    frame = bare.solve(gamma=1).to_pandas()
    assert (list(frame.index), column(frame, "action")) == ([0, 1], [0, None])
    assert_allclose(bare.evaluate(frame, gamma=1).values, [5, 0], atol=1e-6)


def test_stages(machine):
    best = machine.solve(horizon=2, stages=True)
    frame = best.to_pandas()
    assert frame.index.names == ["stage", "state"]
    assert column(frame.loc[0].loc[STATES], "action") == ["keep", "fix", None]
    assert column(frame.loc[1].loc[STATES], "action") == ["sell", "sell", None]
    assert_allclose(frame["value"].unstack()[STATES], [[5, 4, 0], [3, 2, 0]])
    assert "values=<2x3 array>" in repr(best)


def test_average_reward(client):
    found = client.create_model([[[0, 1], [1, 0]]], [1, 3]).solve(average=True, occupancy=True)
    assert_allclose(found.to_pandas()[["bias", "occupancy"]], [[0, 0.5], [1, 0.5]], atol=1e-5)
    assert "gain=2," in repr(found)


def test_features(client):
    model = client.create_model([[[0, 1], [1, 0]]], [1, 3])
    found = model.evaluate("uniform", gamma=0.5, features=[0, 0], feature_model=True)
    assert_allclose(found.to_pandas("weights")["weight"], [4])
    assert_allclose(found.feature_model.to_pandas(), [[0, 0, 1]])
    assert repr(found.feature_model) == "FeatureModel(reward=[2], transitions=1)"
    # The exact values are 10/3 and 14/3.
    assert found.approximation.to_pandas().loc[0, "error"] == pytest.approx(2 / 3, abs=1e-5)
    with pytest.raises(markval.InputError, match="'q'; here it must be one of 'values', 'summary'"):
        found.to_pandas("q")


def test_a_pomdp(client, tiger):
    model = client.load_model(tiger, name="tiger")
    assert repr(model) == "Model('tiger', states=2, actions=3, pairs=6, observations=2, gamma=0.95)"
    best = model.solve(horizon=1, save_policy="once")
    frame = best.to_pandas()
    assert frame.index.names == ["stage", "action"]
    assert frame.loc[(0, "listen")].to_dict() == pytest.approx({"left": -1, "right": -1})
    assert "lower_bound=-1, upper_bound=-1, action='listen'" in repr(best)
    assert_allclose(client.policy("once").to_pandas(), frame)
    assert repr(client.policy("once")) == f"Policy('once', vectors={len(frame)})"

    forever = model.solve()
    assert (forever.to_pandas() @ [0.5, 0.5]).idxmax() == "listen"
    scored = model.evaluate(forever.policy, episodes=100)
    assert scored.to_pandas().loc[0, "interval"] == scored.interval
    assert "interval=(" in repr(scored)
    assert "error_bound" not in repr(scored)
    grid = model.solve(features="grid:2")
    assert list(grid.to_pandas("weights")) == ["listen", "open-left", "open-right"]
    log = model.simulate("uniform", episodes=1, max_steps=50).to_pandas()
    assert set(log["observation"]) == {"hear-left", "hear-right"}
    assert client.create_session(model="tiger").info().actions == 3


def test_logs_and_model_tables_can_be_read_again(client, machine):
    log = machine.simulate({"good": "sell", "worn": "fix"}, episodes=2)
    assert repr(log).startswith("Table(4 rows of state, action, reward, next_state, terminated")
    frame = log.to_pandas()
    assert frame[["episode", "state", "action", "reward", "next_state"]].to_numpy().tolist() == [
        [episode, *step]
        for episode in (0, 1)
        for step in (["worn", "fix", 1, "good"], ["good", "sell", 3, "sold"])
    ]
    session = client.create_session(gamma=0.5)
    session.import_log(frame)
    assert session.to_pandas().loc["worn", "value"] == pytest.approx(2.5)
    copy = client.load_model(machine.read().to_pandas())
    assert_allclose(copy.solve(gamma=0.5).to_pandas().loc[STATES, "value"], [4, 3, 0], atol=1e-6)


def test_costs_stay_costs(client):
    model = client.create_model([[[1]], [[1]]], [[1, 2]], costs=True)
    copy = client.load_model(model.read().to_pandas())
    assert copy.solve(gamma=0.5).values == pytest.approx([2], abs=1e-6)


def test_results_can_be_pickled(machine, client, tiger):
    results = machine.solve(gamma=0.5), machine.read(), client.load_model(tiger).solve().policy
    for result in results:
        pd.testing.assert_frame_equal(
            pickle.loads(pickle.dumps(result)).to_pandas(), result.to_pandas()
        )


def test_a_hosted_policy(client, machine):
    policy = client.create_policy({"good": {"keep": 0.25, "sell": 0.75}, "worn": "fix"}, name="p")
    assert repr(policy) == "Policy('p', states=2, deterministic=False)"
    frame = policy.to_pandas()
    rows = [["good", "keep", 0.25], ["good", "sell", 0.75], ["worn", "fix", 1]]
    assert frame.to_numpy().tolist() == rows
    actions, chances = policy.choose([0] * 20, seed=0)
    assert_allclose(chances, np.array([0.25, 0.75])[actions])
    odd = {"policy": frame.rename(columns={"state": "wear"}), "policy_columns": {"state": "wear"}}
    # v = 0.25 * (2 + 0.5 * v) + 0.75 * 3 in the good state.
    assert machine.evaluate(**odd, gamma=0.5).values[0] == pytest.approx(22 / 7, abs=1e-6)
    assert len(machine.simulate(**odd, episodes=1)["action"]) >= 2


def test_a_session(client):
    session = client.create_session("s", gamma=0.5)
    assert repr(session) == "Session('s', method='model', gamma=0.5)"
    rows = [("x", "go", 1, "x"), ("y", "stay", 3, "y"), ("y", "go", 0, "x"), ("x", "stay", 0, "x")]
    session.import_log(pd.DataFrame(rows, columns=["state", "action", "reward", "next_state"]))
    frame = session.to_pandas()
    assert frame["action"].to_dict() == {"x": "go", "y": "stay"}
    assert_allclose(frame[["value", "coverage"]], [[2, 1], [6, 1]], atol=1e-5)
    q = session.to_pandas("q", states=[1])
    assert q.loc["y"].to_dict() == pytest.approx({"go": 1, "stay": 6}, abs=1e-5)
    estimate = session.estimate(1)
    assert repr(estimate).startswith("Estimate(value=6, lower=-inf, upper=inf, coverage=1,")
    assert estimate.to_pandas().loc[0, "value"] == estimate.value
    assert "transitions=4," in repr(session.info())


def logged(client, **options):
    """At gamma 0.5, x is worth 2 by going, and y is worth 6 by staying."""
    session = client.create_session(gamma=0.5, **options)
    rows = [("x", "go", 1, "x"), ("y", "stay", 3, "y"), ("y", "go", 0, "x")] * 2
    session.import_log(pd.DataFrame(rows, columns=["state", "action", "reward", "next_state"]))
    return session


def test_a_session_takes_labels(client):
    session = logged(client)
    for states in (["y", "x"], ["y", 0], np.array(["y", "x"]), pd.Series(["y", "x"])):
        assert_allclose(session.values(states), [6, 2], atol=1e-5)
    assert session.values("y").shape == ()
    assert_allclose(session.q([["y"], ["x"]]), session.q([[1], [0]]))
    assert session.coverage("x") == session.coverage(0)
    assert session.act(["y", "x"], explore=False).tolist() == [1, 0]
    assert session.act("y", allowed=[True, False]) == 0
    assert session.choose("y", explore=False) == (1, 1)
    assert list(session.to_pandas(states=["y"]).index) == ["y"]
    # Several labels are equally likely, where the indices 1 and 0 would be read as chances.
    for start, value in (("y", 6), (["y", "x"], 4), (pd.Series(["y", "x"]), 4), ([1, 0], 2)):
        assert session.estimate(start).value == pytest.approx(value, abs=1e-5)

    for query in (session.values, session.q, session.act, session.estimate):
        with pytest.raises(markval.InputError, match=r"state 'z'; the states are \['x', 'y'\]"):
            query(["x", "z"])
    with pytest.raises(markval.InputError, match="must hold numbers"):
        session.send(state="x", action=0, reward=0, next_state=0)
    row = {"state": "z", "action": "go", "reward": 5, "next_state": "z"}
    session.import_log(pd.DataFrame([row]))
    assert session.values("z") == pytest.approx(10, abs=1e-5)


def test_labels_that_look_like_numbers_are_not_indices(client):
    policy = client.create_policy({"1": "keep", "0": "fix"})
    assert policy.act(["0", 0, "1"]).tolist() == [1, 0, 0]
    assert client.create_policy([2, -1, 1]).act(["2", "0"]).tolist() == [1, 2]
    with pytest.raises(markval.InputError, match="unknown state 'new'"):
        policy.choose("new")
    session = client.create_session(states=2, actions=1, gamma=0)
    session.send(state=1, action=0, reward=7, next_state=1)
    assert session.values("1") == pytest.approx(7)


def test_beliefs_are_updated_by_label(client, tiger):
    model = client.load_model(tiger)
    after, chance = model.update_beliefs([0.5, 0.5], "listen", "hear-left")
    assert_allclose([*after, chance], [0.85, 0.15, 0.5])
    after, _ = model.update_beliefs([[0.5, 0.5]] * 2, ["listen", "open-left"], ["hear-right", 0])
    assert_allclose(after, [[0.15, 0.85], [0.5, 0.5]])
    with pytest.raises(markval.InputError, match="unknown action 'look'; the actions are"):
        model.update_beliefs([0.5, 0.5], "look", 0)
    with pytest.raises(markval.InputError, match="unknown observation 'roar'"):
        model.update_beliefs([0.5, 0.5], 0, "roar")


def test_indices_fetch_no_labels(client, tiger, monkeypatch):
    session, model, policy = logged(client), client.load_model(tiger), client.create_policy([0])
    for owner, fetch in ((session, "_state_labels"), (model, "_read_labels"), (policy, "_read")):
        monkeypatch.setattr(owner, fetch, lambda: pytest.fail("labels were fetched"))
    for query in (session.values, session.q, session.act, session.estimate, policy.act):
        query(0)
    session.values(np.array([0, 1], object))
    model.update_beliefs([0.5, 0.5], 0, 0)


@pytest.mark.filterwarnings("error::markval.EstimateWarning")
def test_an_unbounded_interval_is_explained(client):
    blind = {"x": "stay", "y": "go"}
    session = logged(client, policy=blind)
    with pytest.warns(markval.EstimateWarning, match="no data; return_range") as warned:
        assert session.estimate("y").upper == np.inf
    assert [warning.filename for warning in warned] == [__file__]
    assert logged(client, policy=blind, reward_range=(0, 3)).estimate("y").coverage < 1
    assert logged(client, policy={"x": "go", "y": "go"}).estimate("y").coverage == 1


def test_a_session_on_a_box(client):
    box = markval.Box([0], [1])
    session = client.create_session(states=box, actions=2, features="bins:2", gamma=0)
    x = [0.25, 0.25, 0.75, 0.75]
    session.send(state=x, action=[0, 1, 0, 1], reward=[1, 2, 4, 3], next_state=x)
    frame = session.to_pandas(states=[0.1, 0.9])
    assert frame["action"].to_dict() == {0.1: 1, 0.9: 0}
    assert_allclose(frame["value"], [2, 4])
    for weights in (session.to_pandas("weights"), session.save_policy().to_pandas()):
        assert_allclose(weights, [[1, 2], [4, 3]])


def test_the_history_of_learning(client):
    session = client.create_session(states=1, actions=1, method="td", gamma=0.5)
    assert list(session.info().to_pandas()) == ["mean_return", "td_error"]
    zeros = np.zeros(1000)
    session.send(
        state=zeros, action=zeros, reward=zeros + 7, next_state=zeros, terminated=zeros + 1
    )
    history = session.info().to_pandas()
    assert (history.index.name, history.index[-1]) == ("transitions", 1000)
    assert_allclose(history["mean_return"].dropna(), 7)


def test_reprs_are_short_and_need_no_server(address, workspace):
    with markval.connect(
        address, workspace=workspace, token="a-secret-of-twenty-letters"
    ) as client:
        labels = [f"{i:0900}" for i in range(300)]
        P, r = problems.random_model(0, states=300)
        model = client.create_model(P, r, state_labels=labels)
        session = client.create_session(
            states=markval.Box([0] * 500, [1] * 500),
            actions=1,
            method="td",
            features="raw",
            gamma=0,
        )
        shown = [
            client,
            model,
            model.info(),
            model.inspect(),
            model.read(),
            session,
            session.info(),
        ]
        shown += [model.solve(gamma=0.5, q=True), model.solve(horizon=50, stages=True)]
        shown += [model.simulate("uniform", episodes=9), client.create_policy([0] * 300)]
        shown += [markval.Score(1, 0, 2, np.ones(999)), markval.Vectors(P[0], np.zeros(300, int))]
    for text in map(repr, shown):
        assert len(text) < 300, text
        assert "\n" not in text
        assert "secret" not in text
    assert repr(client) == f"Client(server='{address}', workspace='{workspace}')"


def test_a_missing_pandas_is_explained(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        machine.solve(gamma=0.5).to_pandas()


def test_heavy_modules_are_not_imported_until_needed(maintenance):
    script = f"""if True:
        import sys, markval
        with markval.connect("") as client:
            repr(client.load_model({str(maintenance)!r}).solve(gamma=0.5))
            session = client.create_session(states=1, actions=1, gamma=0.5)
            session.send(state=0, action=0, reward=0, next_state=0)
        assert not {{"scipy", "pandas", "gymnasium"}} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-W", "error::ResourceWarning", "-c", script], check=True)


def test_the_version_is_the_programs():
    said = subprocess.check_output(["markval", "--version"], text=True)
    assert said.split()[:2] == ["markval", markval.__version__]


def test_the_server_and_token_come_from_the_environment(server, tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text(f"{'t' * 20} write *\n")
    server.start("--tokens", tmp_path / "tokens")
    monkeypatch.setenv("MARKVAL_SERVER", server.address)
    monkeypatch.setenv("MARKVAL_TOKEN", "t" * 20 + "\n")
    with markval.connect() as client:
        client.create_model(*problems.forest(), name="forest")
        client.backup(tmp_path / "backup")
    with markval.connect(server.address) as client:
        assert [model.name for model in client.models()] == ["forest"]
    with markval.connect(token="") as client, pytest.raises(markval.MarkvalError) as refused:
        client.models()
    assert refused.value.reason == "NO_TOKEN"
    for private in ({"address": ""}, {"data": tmp_path / "data"}):
        with markval.connect(**private) as client:
            assert repr(client) == "Client(server='private', workspace='default')"
            assert client.restore(tmp_path / "backup") == {
                "models": 1,
                "policies": 0,
                "sessions": 0,
            }
    monkeypatch.setenv("MARKVAL_TLS_CA", str(tmp_path / "absent.pem"))
    with pytest.raises(FileNotFoundError, match=r"absent\.pem"):
        markval.connect()


def test_a_missing_program_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(markval.MarkvalError) as missing:
        markval.connect("")
    for way in ("wheel", "pip install git+", "./dev build", "build/ on PATH", "MARKVAL_SERVER"):
        assert way in str(missing.value)


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a script in place of the server."""

    def write(script):
        (tmp_path / "markval").write_text(f"#!/bin/sh\nexec >&2\n{script}\n")
        (tmp_path / "markval").chmod(0o700)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return write


@pytest.mark.parametrize("ready", ["listening on x", 'level=info msg="listening on x"'])
def test_a_private_servers_log_never_fills_its_pipe(program, tmp_path, ready):
    done = tmp_path / "done"
    program(f"echo early; echo '{ready}'; printf '\\377'; seq 300000; : >'{done}'; exec cat")
    with pytest.warns(UserWarning, match="^early$") as warned:
        client = markval.connect("")
    with client:
        deadline = time.monotonic() + 30
        while not done.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert done.exists()
    assert warned[0].filename == __file__


def test_a_server_that_does_not_start_is_quoted(program):
    program("echo no room; exit 1")
    with pytest.raises(markval.MarkvalError, match="did not start: no room"):
        markval.connect("")
