"""Comparisons, reports, tables, plots and progress bars in Python."""

import inspect
import pydoc
import sys
import types

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import markval
from markval import _progress

matplotlib.use("agg")
P = np.array([[[0.9, 0.1], [0.0, 1.0]], [[1.0, 0.0], [1.0, 0.0]]])
R = np.array([[5.0, -1.0], [0.0, -3.0]])
NAMES = {"state_labels": ["<b>up", "$do_wn^$"], "action_labels": ["run", "mend"]}


@pytest.fixture
def machine(client):
    yield client.create_model(P, R, layout="ass", start=[1, 0], **NAMES)
    pyplot.close("all")


def grid(client, **sizes):
    def step(s, a, e, p):
        return {}, a.pick * (s.x - 2 * s.y + 10 * s.z)

    states = {name: range(size) for name, size in sizes.items()}
    return client.define_model(step, states=states, actions={"pick": range(2)})


def test_a_comparison_gives_the_loss(machine):
    def values(policy):
        return np.linalg.solve(np.eye(2) - 0.9 * P[policy, [0, 1]], R[[0, 1], policy])

    lazy = machine.evaluate([0, 0], gamma=0.9, compare=True)
    assert lazy.loss == pytest.approx(values([0, 1]) - values([0, 0]))
    assert lazy.to_pandas().best_action.tolist() == ["run", "mend"]
    assert lazy.to_pandas("summary").best_start_value[0] == pytest.approx(values([0, 1])[0])
    assert machine.evaluate([0, 0], average=True, compare=True).loss == pytest.approx([47 / 11] * 2)


def test_health(server):
    with markval.connect(server.start().address, timeout=1) as client:
        assert client.health()
        server.stop()
        assert not client.health()


def test_a_session_writes_a_report_and_draws_its_history(client, machine, tmp_path):
    session = client.create_session(gamma=0.9)
    session.import_log(machine.simulate("uniform", episodes=50, max_steps=40).to_pandas())
    session.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert '"transitions":"2000"' in page
    assert "\\u003cb" in page
    assert "<b>up" not in page
    (line,) = session.plot().axes[0].lines
    assert line.get_ydata() == pytest.approx(session.info().to_pandas().mean_return.dropna().values)


def test_tables_show_labels_as_text(machine):
    for result in machine.solve(gamma=0.9), machine.read():
        assert "&lt;b&gt;up" in result._repr_html_()
    assert "error bound" in machine.solve(gamma=0.9)._repr_html_()


def test_plots_show_the_answers_numbers(client, machine):
    best = machine.solve(gamma=0.9)
    figure = best.plot()
    figure.canvas.draw()  # It would fail on a label that is taken for mathematics.
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx(best.values)
    assert [it.get_text() for it in figure.axes[1].get_yticklabels()] == ["run", "mend"]

    cube = grid(client, x=5, y=4, z=2).solve(gamma=0)
    y, x = np.indices((4, 5))
    for fixed, z in ({}, 0), ({"z": 1}, 1):
        shown = cube.plot(**fixed).axes[0].images[0].get_array()
        assert np.array(shown) == pytest.approx(np.maximum(x - 2 * y + 10 * z, 0))
    with pytest.raises(markval.InputError, match="w is not one of x, y, z"):
        cube.plot(w=1)

    trace = machine.evaluate([0, 0], horizon=2, occupancy=True).plot()
    assert trace.axes[0].lines[0].get_ydata() == pytest.approx([1, 0.9, 0.81])


def test_a_sweep_is_drawn_against_what_varied(client):
    model = client.create_model([[1.0]], {"a": [1.0], "b": [2.0]}, start=[1])
    (points,) = model.sweep(gamma=0.5, reward={"a": 1, "b": [0, 1, 2]}).plot().axes[0].lines
    assert points.get_xydata() == pytest.approx(np.array([[0, 2], [1, 6], [2, 10]]))


def test_a_bar_shows_only_where_it_is_watched(client, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", -1)
    log = pd.DataFrame({"state": [0] * 9, "reward": 1.0, "next_state": 0})

    def shown(**options):
        client.create_session(gamma=0.5).import_log(log, **options)
        return capsys.readouterr().err

    assert shown() == ""
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    assert shown(progress=False) == ""
    _, bar, blank, _ = shown().split("\r")
    assert (bar, blank) == (f"[{'#' * 30}] 9 rows read", " " * len(bar))


@pytest.mark.parametrize("kind", [markval.Client, markval.Model, markval.Session, markval.Policy])
def test_help_explains_each_method_itself(kind):
    text = pydoc.render_doc(kind, renderer=pydoc.plaintext)
    assert ".proto" not in text
    assert "numpy._typing" not in text
    methods = inspect.getmembers(kind, inspect.isfunction)
    assert [name for name, it in methods if name[0] != "_" and not it.__doc__] == []


def test_help_names_every_option():
    for option in markval.question.Question.__annotations__:
        assert option in markval.Model.solve.__doc__
    for method in markval.Client.create_session, markval.Client.create_model:
        for option in list(inspect.signature(method).parameters)[1:]:
            assert option in method.__doc__
