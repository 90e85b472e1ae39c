"""The questions of ranks.sh, which gives the launcher and the stem of its control groups."""

import os
import re
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import markval

SIZE, QUEUES, GAMMA = 200, ("first", "second", "third"), 0.95
CHOSEN = [(0, 0, 0), (49, 7, 199), (50, 3, 3), (120, 199, 0), (199, 199, 199)]
MOST_SHARE = 0.35


def step(s, a, e, p):
    after = {
        name: np.clip(s[name] + (e.what == i) - (e.what == 3) * (a.serve == i), 0, SIZE - 1)
        for i, name in enumerate(QUEUES)
    }
    return after, np.sqrt(s.first + 2 * s.second + 3 * s.third)


def solve(client, cluster):
    start = time.perf_counter()
    model = client.define_model(
        step,
        states=dict.fromkeys(QUEUES, range(SIZE)),
        actions={"serve": range(3)},
        events={"what": [0.15, 0.15, 0.15, 0.55]},
        costs=True,
        cluster=cluster,
    )
    answer = model.solve(gamma=GAMMA, at=CHOSEN if cluster else None)
    assert answer.converged
    print(f"{model.info().transitions:,} transitions in {time.perf_counter() - start:.1f} s")
    return answer


def peaks(program, numbers):
    """The most megabytes that each has held, of these processes that run the program."""
    texts = [Path(f"/proc/{number}/status").read_text() for number in numbers]
    own = [text for text in texts if text.startswith(f"Name:\t{program}\n")]
    return [int(re.search(r"VmHWM:\s+(\d+)", text)[1]) >> 10 for text in own]


def children():
    return [
        n for file in Path("/proc/self/task").glob("*/children") for n in file.read_text().split()
    ]


def counts_past_32_bits(client):
    size, moves = 3_000_000, 200
    model = client.define_model(
        lambda s, a, e, p: ({"x": np.minimum(s.x + a.push + e.move, size - 1)}, s.x),
        states={"x": range(size)},
        actions={"push": range(4)},
        events={"move": np.full(moves, 1 / moves)},
        cluster=True,
    )
    print(f"{model.info().transitions:,} transitions are counted")
    assert model.info().transitions > 2**31
    places = np.array([0, size // 2, size - 1000])
    answer = model.solve(horizon=2, at=[{"x": int(x)} for x in places])
    assert abs(answer.values - (2 * places + 3 + (moves - 1) / 2)).max() <= answer.error_bound


def passes_on_in_pieces(launcher):
    """The server holds little of a model that comes as arrays, or as a UMB file."""
    size, width = 2_000_000, 20
    columns = np.sort(np.random.default_rng(0).integers(size // width, size=(size, width)))
    columns += np.arange(width) * (size // width)
    entries = (np.full(columns.size, 1 / width), columns.ravel(), np.arange(size + 1) * width)
    model = sparse.csr_matrix(entries), np.ones(size)
    pairs = {"states": np.arange(size), "actions": np.zeros(size, int)}
    with markval.connect("") as client:
        client.create_model(*model, **pairs).export("large.umb")
    with markval.connect(cluster=launcher) as client:
        for load in (
            partial(client.create_model, *model, **pairs),
            partial(client.load_model, "large.umb"),
        ):
            shared = load(cluster=True)
            assert np.allclose(shared.solve(gamma=0.5, at=["7"]).values, 2)
            shared.delete()
        (held,) = peaks("markval", children())
    megabytes = 12 * columns.size >> 20
    print(f"the server held {held} MB of a model of {megabytes}")
    assert held < megabytes / 4


launcher, groups = sys.argv[1], Path(sys.argv[2])
with markval.connect("") as client:
    whole = solve(client, cluster=False)
    (needed,) = peaks("markval", children())
with markval.connect(cluster=launcher) as client:
    shared = solve(client, cluster=True)
    members = [file.read_text() for file in groups.parent.glob(f"{groups.name}-*/cgroup.procs")]
    held, server = peaks("markval-rank", " ".join(members).split()), peaks("markval", children())
print(f"one process needs {needed} MB; the ranks hold {held}, and their server {server}")
assert len(held) == 4
assert max(held) <= MOST_SHARE * needed
expected = whole.values.reshape((SIZE,) * 3)[tuple(np.transpose(CHOSEN))]
assert abs(shared.values - expected).max() <= shared.error_bound + whole.error_bound
del whole
with markval.connect(cluster=launcher) as client:
    counts_past_32_bits(client)
passes_on_in_pieces(launcher)

Path(f"{groups}-alone/cgroup.procs").write_text(str(os.getpid()))
with markval.connect("") as client:
    try:
        solve(client, cluster=False)
    except markval.MarkvalError as refusal:
        print("one process under the cap:", refusal)
        sys.exit(refusal.reason != "OVER_LIMIT")
sys.exit("one process under the cap did not refuse")
