"""The status page and reports, as headless Chromium draws them."""

import html
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from test_cli import answer

import markval

BROWSER = shutil.which("chromium-headless-shell")
MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--<script>"

pytestmark = pytest.mark.skipif(not BROWSER, reason="chromium-headless-shell is not installed")


class Page:
    def __init__(self, url, folder):
        self.picture = folder / "page.png"
        options = "no-sandbox dump-dom enable-logging=stderr virtual-time-budget=1500"
        command = [BROWSER, *(f"--{option}" for option in options.split()), url]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        command += [f"--screenshot={self.picture}", "--window-size=1200,1300"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        # A script's error, or a request that the page's policy blocked, would be logged here.
        assert "CONSOLE" not in done.stderr, done.stderr
        self.body = re.search(r"<body>(.*?)<noscript>", done.stdout, re.S)[1]
        self.charts = re.findall(r'<canvas[^>]* aria-label="(.*?)"[^>]* width=', self.body)
        self.facts = dict(map(self.texts, re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", self.body)))
        rows = re.findall(r"<tr>(.*?)</tr>", self.body)
        self.rows = [self.texts(re.findall(r"<td.*?>(.*?)</td>", row)) for row in rows]

    @staticmethod
    def texts(parts):
        return [html.unescape(re.sub("</?a.*?>", "", part)) for part in parts]

    def middle(self, colour):
        """Where on the page a colour is, on average."""
        pixels = np.asarray(Image.open(self.picture).convert("RGB"), dtype=int)
        down, across = np.nonzero(np.abs(pixels - colour).max(axis=2) <= 1)
        assert len(down) > 500
        return np.median(across), np.median(down)


def report(tmp_path, *command, **options):
    answer(*command, "--report", tmp_path / "report.html", **options)
    return Page((tmp_path / "report.html").as_uri(), tmp_path)


def test_a_report_shows_labels_as_text(tmp_path):
    cell = '"' + MARKUP.replace('"', '""') + '"'
    table = f"s,a,sp,p,cost\n{cell},{cell},{cell},1,1\n{cell},dear,{cell},1,3\n"
    (tmp_path / "today.csv").write_text(f"state,action\n{cell},dear\n")
    page = report(tmp_path, "solve", "-", "--gamma", 0.5, input=table)
    assert [MARKUP, MARKUP, "2"] in page.rows
    assert "<img" not in page.body
    assert (page.facts["goal"], page.facts["stop reason"]) == ("minimise", "converged")
    compared = "evaluate", "-", "--gamma", 0.5, "--policy", tmp_path / "today.csv", "--compare"
    assert [MARKUP, "dear", "6", MARKUP, "2", "4"] in report(tmp_path, *compared, input=table).rows


def test_a_grid_is_a_heat_map(tmp_path):
    cells = [(x, y) for x in range(6) for y in range(4)]
    rows = [f'"({x}, {y})",{"ab"[x % 2]},"({x}, {y})",1,{x - y}' for x, y in cells]
    page = report(tmp_path, "solve", "-", "--gamma", 0.5, input="\n".join(["s,a,sp,p,r", *rows]))
    assert page.charts == ["Policy and value"]
    (least_across, least_down), (most_across, most_down) = (
        page.middle(colour) for colour in ((114, 129, 202), (251, 239, 177))
    )
    assert least_across < most_across
    assert least_down < most_down


def test_a_two_state_pomdp_has_its_value_against_belief(tmp_path, tiger):
    page = report(tmp_path, "solve", tiger)
    assert page.charts == ["Value against belief"]
    assert float(page.facts["lower bound"]) == pytest.approx(19.371, abs=2e-3)


def test_a_report_on_a_log_has_curves_coverage_and_guarantee(tmp_path):
    log = "s,a,r,sp,done\n" + "x,go,1,y,0\ny,go,2,x,1\n" * 500
    page = report(tmp_path, "learn", "-", "--method", "model", "--gamma", 1, input=log)
    assert page.charts == ["Policy and value", "Mean return of an episode", "Coverage"]
    assert (page.facts["start value"], page.facts["start coverage"]) == ("3", "100%")
    assert page.facts["guarantee"]


def test_the_status_page(server, tmp_path, tiger):
    server.start("--http", "127.0.0.1:0")
    with markval.connect(server.address, workspace="lab") as client:
        client.load_model(tiger, name="tiger").solve(save_policy="listener")
        client.create_session("beliefs", model="tiger", method="q")
        box = markval.Box([0, 0], [1, 1])
        session = client.create_session(
            "plane", states=box, actions=2, method="q", features="grid:3", gamma=0.5
        )
        x = np.random.default_rng(0).random((1000, 2))
        ends = {"terminated": [True] * 1000}
        session.send(state=x, action=[0, 1] * 500, reward=x[:, 0], next_state=x, **ends)
        session.flush()
    page = Page(f"{server.url}?workspace=lab&session=plane", tmp_path)
    assert ["plane", "q", "1,000", "1,000"] in [row[:4] for row in page.rows]
    assert ["tiger", "2", "3", "2"] in [row[:4] for row in page.rows]
    assert page.charts == [
        "Policy and value",
        "Mean return of an episode",
        "Coverage",
        "TD error",
        "Value against belief",
    ]
    assert Page(f"{server.url}?workspace=lab", tmp_path).charts[0] == "Value against belief"
    assert "tiger" not in Page(server.url, tmp_path).body


def test_a_report_from_python_slices_variables_and_leads_with_the_answer(client, tmp_path):
    def step(s, a, e, p):
        return {"x": np.clip(s.x + a.push - e.slip, 0, 9)}, {"height": s.x * s.y, "work": a.push}

    states = {"mode": ["on", "off"], "x": range(10), "z": range(3), "y": range(5)}
    start = {"mode": "on", "x": 0, "z": 0, "y": 1}
    rules = {"actions": {"push": range(2)}, "events": {"slip": [0.5, 0.5]}, "start": start}
    model, file = client.define_model(step, states=states, **rules), tmp_path / "report.html"

    def page(ask, **options):
        return ask(report=file, **options), Page(file.as_uri(), tmp_path)

    asked = {"gamma": 0.9, "occupancy": True, "spread": True, "rules": True}
    found, drawn = page(model.solve, at_most={"work": 4}, **asked)
    assert next(iter(drawn.facts)) == "start value"
    assert float(drawn.facts["start value"]) == pytest.approx(found.start_value)
    assert re.findall(r"<label>(\w+) <select>", drawn.body) == ["mode", "z"] * 3
    assert drawn.charts[1:] == [
        "Where the policy spends its time",
        "Standard deviation of the return",
    ]
    assert html.escape(found.rules.lines[0]) in drawn.body
    assert "Mean x by stage" in page(model.solve, horizon=9, occupancy=True)[1].charts
    weights = {"height": 1, "work": -np.arange(20)}
    assert page(model.sweep, gamma=0.9, reward=weights)[1].charts == [
        "By weight.work",
        "Over the draws",
        "Totals",
    ]
