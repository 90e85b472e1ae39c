"""Runs the recipes as they are printed, and follows the links of the docs."""

import contextlib
import itertools
import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page(recipe):
    return (ROOT / "docs/recipes" / f"{recipe}.md").read_text()


def code(recipe, language):
    return "".join(text for kind, text in FENCE.findall(page(recipe)) if kind == language)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Moves to a folder that looks like the repository's root, and may be written to."""
    for name in ("client", "proto"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("SERVER", "TOKEN", "TLS_CA", "TLS_CERT", "TLS_KEY"):
        monkeypatch.delenv(f"MARKVAL_{name}", raising=False)


def run_shell(recipe):
    """Returns the output and errors of the recipe's shell blocks, and ends all they started."""
    out, err = Path("stdout.txt"), Path("stderr.txt")
    with out.open("w") as stdout, err.open("w") as stderr:
        command = ["bash", "-e", "-c", code(recipe, "sh")]
        shell = subprocess.Popen(command, stdout=stdout, stderr=stderr, start_new_session=True)
    try:
        shell.wait(timeout=120)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, err.read_text()
    return out.read_text(), err.read_text()


def run_python(recipe):
    names = {}
    exec(code(recipe, "python"), names)
    return names


def discounted(P, r, gamma):
    return np.linalg.solve(np.eye(len(r)) - gamma * np.array(P), r)


@pytest.mark.usefixtures("checkout")
def test_maintenance():
    # Each condition's decisions, with their mean cost and the chance of each next condition.
    sheet = {
        "As new": {"Keep going": (40, [0.85, 0.15, 0, 0])},
        "Worn": {"Keep going": (195, [0, 0.7, 0.25, 0.05]), "Service": (450, [0.75, 0.25, 0, 0])},
        "Leaking, usable": {
            "Keep going": (862.5, [0, 0, 0.625, 0.375]),
            "Service": (900, [0, 0.6, 0.4, 0]),
            "Overhaul": (2200, [1, 0, 0, 0]),
        },
        "Broken down": {"Overhaul": (3800, [1, 0, 0, 0])},
    }
    values, gains = {}, {}
    for policy in itertools.product(*sheet.values()):
        cost, P = zip(*(sheet[s][a] for s, a in zip(sheet, policy, strict=True)), strict=True)
        values[policy] = discounted(P, cost, 0.99)
        gains[policy] = (np.linalg.matrix_power(P, 4096) @ cost)[0]
    best = min(values, key=lambda policy: values[policy].sum())
    today = ("Keep going", "Keep going", "Service", "Overhaul")

    out, err = run_shell("maintenance")
    assert "4 states" in err
    assert "terminal" not in err
    for state, action, value in zip(sheet, best, values[best], strict=True):
        printed = re.search(rf"^{state} +{action} +(\S+)$", out, re.MULTILINE)
        assert float(printed[1]) == pytest.approx(value, abs=1e-5)
    for state, action, now, least in zip(sheet, best, values[today], values[best], strict=True):
        own = today[list(sheet).index(state)]
        printed = re.search(rf"^{state} +{own} +(\S+) +{action} +(\S+) +(\S+)$", out, re.MULTILINE)
        assert list(map(float, printed.groups())) == pytest.approx([now, least, now - least])

    report = Path("forklift.html").read_text()
    assert not re.search(r"<(script|link|img)\b[^>]*\b(src|href)=[\"'](?!data:)", report)
    reported = [json.loads(column) for column in re.findall(r'"values":(\[[\d.,]+\])', report)]
    assert pytest.approx(values[today]) in reported
    assert pytest.approx(values[best]) in reported
    for name, gain in (("gain", gains[today]), ("best gain", min(gains.values()))):
        assert float(re.search(rf"^{name} +(\S+)$", out, re.MULTILINE)[1]) == pytest.approx(gain)
        assert f"| {gain:.2f} |" in page("maintenance")

    saved = Path("client/examples/forklift.csv").read_bytes()
    assert saved.startswith(code("maintenance", "csv").replace("\n", "\r\n").encode("utf-8-sig"))


@pytest.mark.usefixtures("checkout")
def test_log():
    run_shell("log")
    with pytest.warns(UserWarning, match="'discount' where plan is student"):
        names = run_python("log")
    world = runpy.run_path("client/examples/subscribers.py")

    def truth(policy):
        log = world["simulate"](policy, 10_000, 150, 5)
        return (log.margin * 0.95**log.month).sum() / 10_000

    truths = {}
    for name, policy in [
        ("mailed", names["email"]),
        ("discounted", names["discount"]),
        ("learned", names["policy"].act),
    ]:
        found, truths[name] = names[name], truth(policy)
        assert found.lower < truths[name] < found.upper
        row = re.search(rf"^\| `{name}` \|(.*)\|$", page("log"), re.MULTILINE)[1].split("|")
        figures = found.value, found.lower, found.upper, found.coverage, truths[name]
        assert list(map(float, row)) == pytest.approx(figures, rel=0.03, abs=0.02)
    assert names["gain"].lower < truths["mailed"] - truth(world["as_was"](2)) < names["gain"].upper


def has_ruby():
    if not (shutil.which("ruby") and shutil.which("grpc_tools_ruby_protoc")):
        return False
    return subprocess.run(["ruby", "-e", "require 'grpc'"], capture_output=True).returncode == 0


@pytest.mark.usefixtures("checkout")
def test_simulator():
    if not has_ruby():
        pytest.skip("Ruby's gRPC is not installed (Debian: ruby-grpc and ruby-grpc-tools)")
    out, err = run_shell("simulator")
    assert "reconnecting" in err
    assert Path("build/counter/server.log").read_text().count("listening on") == 2

    steps = pd.read_csv("build/counter/steps.csv")
    assert int(json.loads(out)["transitions"]) == len(steps) == 50_000

    # A batch lost and another counted twice would keep the total, but move these values.
    counts = np.zeros((5, 2, 5))
    np.add.at(counts, (steps.state, steps.action, steps.next_state), 1)
    P = counts / counts.sum(axis=2, keepdims=True)
    r = steps.groupby(["state", "action"]).reward.mean().unstack().to_numpy()
    q = np.zeros((5, 2))
    for _ in range(1000):
        q = r + 0.95 * P @ q.max(axis=1)
    learned = dict(re.findall(r"^(policy|values) (.*)$", err, re.MULTILINE))
    assert json.loads(learned["values"]) == pytest.approx(q.max(axis=1), abs=1e-5)
    assert q[range(5), json.loads(learned["policy"])] == pytest.approx(q.max(axis=1), abs=1e-5)


@pytest.mark.usefixtures("checkout")
def test_robot():
    names = run_python("robot")
    best, history = names["best"], names["history"]

    # The chances of each next state and observation, short of `parked`.
    left = np.array([[1, 0, 0], [0.8, 0.2, 0], [0, 0.8, 0.2]])
    camera = {"left": [0.8, 0.1, 0.05], "centre": [0.15, 0.8, 0.15], "right": [0.05, 0.1, 0.8]}
    steps = {
        "look": {f"see-{where}": np.diag(chances) for where, chances in camera.items()},
        "go-left": {"nothing": left},
        "go-right": {"nothing": left[::-1, ::-1]},
    }
    belief = start = np.array([0.4, 0.2, 0.4])
    assert [action for _, action, _ in history] == ["look", "go-right", "look", "look", "dock"]
    for tracked, action, seen in history:
        assert tracked == pytest.approx([*belief, 0])
        if action != "dock":
            belief = belief @ steps[action][seen]
            belief /= belief.sum()

    # Point-based value iteration on the beliefs within reach, which nears the optimum from below.
    points = start[None]
    for _ in range(6):
        after = np.vstack([points @ step for each in steps.values() for step in each.values()])
        points = np.vstack([points, after / after.sum(axis=1, keepdims=True)])
        points = points[np.unique(points.round(2), axis=0, return_index=True)[1]]
    dock = np.array([[-50.0, 20, -50]])
    vectors = dock
    for _ in range(40):
        plans = [dock]
        for outcomes in steps.values():
            backed = [vectors @ step.T for step in outcomes.values()]
            plans.append(-1 + 0.95 * sum(b[(points @ b.T).argmax(axis=1)] for b in backed))
        plans = np.unique(np.vstack(plans), axis=0)
        vectors = plans[np.unique((points @ plans.T).argmax(axis=1))]
    value = (vectors @ start).max()
    assert best.lower_bound - 1e-3 < value <= best.upper_bound
    assert best.upper_bound - best.lower_bound <= 1e-3
    assert 8.653 <= best.lower_bound <= best.upper_bound <= 8.657


def anchors(path):
    """The anchors that GitHub gives a page's headings."""
    found = set()
    for heading in re.findall(r"^#+ +(.*)$", FENCE.sub("", path.read_text()), re.MULTILINE):
        text = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading).strip().lower()
        slug = re.sub(r"[^\w\- ]", "", text).replace(" ", "-")
        numbered = (f"{slug}-{n}" if n else slug for n in itertools.count())
        found.add(next(anchor for anchor in numbered if anchor not in found))
    return found


def test_links_resolve():
    broken, count = [], 0
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        prose = re.sub(r"`[^`]*`", "", FENCE.sub("", path.read_text()))
        for link in re.findall(r"(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)", prose, re.MULTILINE):
            if re.match(r"[a-z]+:", link):
                continue
            count += 1
            name, _, anchor = unquote(link).partition("#")
            target = path.parent / name if name else path
            if not target.exists() or (
                anchor and target.suffix == ".md" and anchor not in anchors(target)
            ):
                broken.append(f"{path.relative_to(ROOT)}: {link}")
    assert count > 0
    assert not broken


def test_perishable():
    names = run_python("perishable")
    chances = names["demand"] / names["demand"].sum()

    # Relative value iteration, with the day's use worked out from running totals of the stock.
    one, two, three, demand = np.indices((11, 11, 11, 25))
    kept = [np.maximum(total - demand, 0) for total in (one, one + two, one + two + three)]
    short = np.maximum(demand - one - two - three, 0)
    cost = (7 * kept[0] + kept[2] - kept[0] + 5 * short) @ chances
    bias = np.zeros((11,) * 4)
    for _ in range(60):
        later = np.einsum("ijkdco,d->ijkco", bias[kept[1] - kept[0], kept[2] - kept[1]], chances)
        change = cost[..., None] + (later + 3 * np.arange(11)).min(-1) - bias
        bias += change - change.flat[0]
    assert np.ptp(change) < 1e-5
    assert names["best"].gain == pytest.approx(change.mean(), abs=1e-5)

    level = min(names["simple"], key=names["simple"].get)
    assert f"costs {change.mean():.2f} a day" in page("perishable")
    assert f"{names['simple'][level]:.2f} a day at its best level, which is {level}" in page(
        "perishable"
    )
    assert "| 20 | {short:.3f} | {expired:.3f} |".format(**names["daily"]) in page("perishable")


def test_queue():
    names = run_python("queue")

    def hourly(helped, full):
        """The cost and the customers lost under two thresholds, from the balance of the flows."""
        waiting = np.arange(full + 1)
        shares = np.cumprod([1, *(5 / np.where(waiting[1:] >= helped, 7, 4))])
        shares /= shares.sum()
        lost = 5 * shares[-1]
        return shares @ (6 * waiting + 30 * (waiting >= helped)) + 20 * lost, lost

    best = min(itertools.product(range(1, 20), repeat=2), key=lambda pair: hourly(*pair))
    assert (names["best"].gain, names["lost"]) == pytest.approx(hourly(*best), abs=2e-6)
    assert "when {} are waiting, and turns customers away when {} are".format(*best) in page(
        "queue"
    )
    for value in names["best"].gain, names["lost"], names["crowded"], names["day"]:
        assert f"| {value:.2f} |" in page("queue")
