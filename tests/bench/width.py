"""Times every feature through C++, Python and the CLI, at three sizes, and prints a table.

    ./dev bench width [--sizes small,usual,large] [PART OF A ROW'S NAME ...]

Small is a tenth of usual, and large is ten times usual. Each figure is the best of up to three
runs, except that large is run once. Every answer is checked, and a failure is named and not timed.

Each row has a server of its own, whose peak memory is given. All three interfaces use it, and its
model is already hosted. A learner's time runs from
creating its session to its first estimate. The CLI's time is that of the whole command, so it also
starts a process, prints all of its answer and, to learn, reads a log where the others send arrays.
Only the CLI exports text; the others give columns. Start-up includes a private server's.

A reference is a peer, or the quicker of two. Where there is none it is "bare": a gRPC server that
discards as many bytes as the call sends, from Python. That is a floor, and does none of the work.
A file's peer only parses it, and checks nothing.
"""

import argparse
import math
import os
import queue
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import grpc
import learn_peers
import numpy as np
import peers
import width_inputs as inputs
import width_rows as rows
from servers import BARE, MARKVAL, running

import markval
from markval import _wire_pb2 as wire
from markval._connection import _OPTIONS

SCALES = {"small": 0.1, "usual": 1, "large": 10}
STATES, LOG, SHORT_LOG = 6000, 100_000, 20_000


def row(make, size, *arguments, **options):
    return lambda bench, scale: make(bench, round(size * scale), *arguments, **options)


def solve(references, kind="mdp", size=STATES, **options):
    return row(rows.criterion, size, "solve", references, kind, **options)


def evaluate(references, **options):
    return row(rows.criterion, STATES, "evaluate", references, gamma=inputs.GAMMA, **options)


def of_mdp(field, *names):
    return {name: lambda boat, name=name: field[name](boat.mdp) for name in names}


def learn(method, features, kind="points", size=LOG, **options):
    return row(rows.learner, size, kind, method, features, **options)


ROWS = {
    "discounted solve": solve(
        of_mdp(peers.SOLVE, "QuantEcon MPI, k=20", "PETSc PI, bcgs+ilu"), gamma=inputs.GAMMA
    ),
    "discounted evaluate": evaluate(of_mdp(peers.EVALUATE, "SciPy bicgstab", "PETSc bcgs+jacobi")),
    "total": solve({"SciPy value iteration": inputs.total}, "ports", gamma=1),
    "horizon of 100": solve(
        {"QuantEcon": partial(inputs.induct, horizon=100)}, horizon=100, gamma=inputs.GAMMA
    ),
    "average": solve({"SciPy value iteration": inputs.average}, average=True),
    "target": solve({"SciPy value iteration": inputs.target}, "tra", target="port", minimize=True),
    "occupancy": evaluate({"SciPy bicgstab": inputs.occupy}, occupancy=True),
    "POMDP, horizon of 3": solve({}, "pomdp", 400, horizon=3),
    "evaluate with features": evaluate(
        {"NumPy, SciPy": inputs.project}, features="fourier:3", weighting="uniform"
    ),
    "logit choice": solve(
        {"SciPy value iteration": inputs.soft}, gamma=inputs.GAMMA, temperature=1
    ),
    "worst case": solve({}, gamma=inputs.GAMMA, radius=0.1),
    "spread": evaluate({"SciPy bicgstab": inputs.spread}, spread=True),
    "a policy as rules": solve({}, gamma=inputs.GAMMA, rules=True),
    "continuous time": solve({}, "rates", gamma=inputs.GAMMA),
    "constraint": row(rows.constrained, STATES),
    "sweep of 20 draws": row(rows.sweep, STATES),
    "learn: model": learn("model", "tabular", "finite", peer=("SciPy, PETSc", inputs.certain)),
    "learn: monte-carlo": learn("monte-carlo", "tabular", "finite"),
    "learn: td, lambda 0.9": learn(
        "td", "tiles:8x8", peer=("Numba", learn_peers.numba_traces), lambda_=0.9
    ),
    "learn: lstd": learn(
        "lstd", "tiles:8x8", size=SHORT_LOG, peer=("SciPy", learn_peers.scipy_lstd)
    ),
    "learn: q": learn("q", "grid:61", peer=("Numba", learn_peers.numba_q)),
    "learn: sarsa": learn("sarsa", "tiles:8x8"),
    "learn: melo-ribeiro": learn("melo-ribeiro", "grid:21"),
    "learn: interpolated-q": learn("interpolated-q", "grid:21"),
    "learn: soft-aggregation": learn("soft-aggregation", "grid:21"),
    "learn: its own anchors": learn("model", "", size=SHORT_LOG),
    "learn: tiled": learn("tiled", "", size=SHORT_LOG),
    "learn: a log's columns": row(rows.log_file, SHORT_LOG, "columns"),
    # Maps are timed under `td`, except the one that only `monte-carlo` takes.
    "map: tabular": learn("td", "tabular", "finite", peer=("Numba", inputs.table_td)),
    "map: raw, a matrix": learn("td", "raw", "finite", table="matrix"),
    "map: raw, a partition": learn("td", "raw", "finite", table="partition"),
    "map: nearest, 200 anchors": learn("td", "nearest", size=SHORT_LOG, table="anchors"),
    "map: tiles:8x8": learn("td", "tiles:8x8", peer=("Numba", learn_peers.numba_td)),
    **{
        f"map: {spec}": learn("td", spec)
        for spec in (
            "tiles:8x32:hash=4096",
            "raw",
            "bins:20",
            "nearest:21",
            "grid:21",
            "simplex:21",
        )
    },
    **{
        f"map: {spec}": learn("td", spec, size=SHORT_LOG)
        for spec in ("rbf:7", "soft:7", "fourier:5", "polynomial:5", "mlp:16,16")
    },
    "map: knn:10": learn("monte-carlo", "knn:10", size=SHORT_LOG),
    **{
        f"map of beliefs: {spec}": learn("td", spec, "hidden", SHORT_LOG)
        for spec in ("visited:100", "grid:4", "belief")
    },
    "model from arrays": row(rows.upload, STATES),
    "model from rules": row(rows.rules, 10 * STATES),
    "file: PRISM's language": row(rows.program, 10 * STATES),
    "file: UMB": row(rows.model_file, STATES, ".umb"),
    "file: model table": row(rows.model_file, STATES, ".csv"),
    "file: gzip": row(rows.model_file, STATES, ".csv.gz"),
    "file: JSON": row(rows.model_file, STATES / 10, ".json"),
    "file: PRISM .tra": row(rows.model_file, STATES, ".tra"),
    "file: .pomdp": row(rows.model_file, STATES / 3, ".pomdp"),
    "file: policy": row(rows.policy_file, 50_000),
    "file: log": row(rows.log_file, LOG),
    "file: export of a model": row(rows.export, STATES),
    "query: values": row(rows.values, 100_000),
    "query: act, a policy": row(rows.act, 25_000),
    "query: act, a session": row(rows.explore, 100),
    "query: estimate, with interval": row(rows.estimate, 2000),
    "query: simulate": row(rows.simulate, LOG),
    "query: update beliefs": row(rows.update, 500),  # At large, nearly all that a request may hold.
    "query: track a belief": row(rows.track, 50),
    "start-up": row(rows.start_up, 100),
}


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


class Bench:
    """The servers, the three ways to reach ours, and the inputs that rows share."""

    def __init__(self, stack, files):
        self.files = files
        self.address, self.pid = stack.enter_context(running(*MARKVAL))
        self.client = stack.enter_context(markval.connect(self.address))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.driver = stack.enter_context(subprocess.Popen(["bench_width", self.address], **pipes))
        sink, _ = stack.enter_context(running(*BARE))
        channel = stack.enter_context(
            grpc.insecure_channel(sink, [*_OPTIONS, ("grpc.enable_http_proxy", 0)])
        )
        self.bare_call = channel.unary_unary("/markval.v1.SessionService/GetSession")
        self.bare_stream = channel.stream_stream("/markval.v1.SessionService/Stream")
        self.models = {}

    def model(self, boat, kind="mdp"):
        """Hosts it plain, with `ports` terminal, `rates`, `two` rewards, or from a file."""
        name, mdp = f"{kind}-{boat.states}", boat.mdp
        if name in self.models:
            return self.models[name]
        if kind in ("tra", "pomdp"):
            model = self.client.load_model(self.files.model(boat, f".{kind}")[0], name=name)
        else:
            kept = ~np.isin(mdp.states, boat.ports if kind == "ports" else [])
            pairs = {"states": mdp.states[kept], "actions": mdp.actions[kept], "name": name}
            rewards = mdp.rewards[kept]
            if kind == "two":
                rewards = {"comfort": rewards, "fuel": boat.fuel}
                pairs["start"] = np.full(boat.states, 1 / boat.states)
            matrix = mdp.transitions[kept]
            model = self.client.create_model(matrix, rewards, rates=kind == "rates", **pairs)
        return self.models.setdefault(name, model)

    def session(self, columns, states, actions, **options):
        spaces = {"states": states, "actions": actions, "gamma": inputs.GAMMA}
        session = self.client.create_session(**spaces, **options)
        session.send(**columns)
        session.flush()
        return session

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def bare(self, size=0):
        """The reference that only sends so many bytes."""

        def send():
            pieces = (bytes(min(size - at, 1 << 20) // 8 * 8) for at in range(0, size, 1 << 20))
            requests = (wire.StreamRequest(transitions={"reward": piece}) for piece in pieces)
            return list(self.bare_stream(request.SerializeToString() for request in requests))

        return {"bare stream": send} if size else {"bare call": lambda: self.bare_call(b"")}

    def bare_trips(self, count):
        requests = queue.SimpleQueue()
        request = wire.StreamRequest(act_on=bytes(4)).SerializeToString()
        replies = self.bare_stream(iter(requests.get, None))
        for _ in range(count):
            requests.put(request)
            next(replies)
        requests.put(None)

    def bare_start(self):
        with running(*BARE):
            pass

    def cpp(self, case):
        print(*case.cpp, sep="\t", file=self.driver.stdin, flush=True)
        seconds, _, size = self.driver.stdout.readline().strip().partition(" ")
        if seconds in ("error", ""):
            raise RuntimeError(size or "bench_width has ended")
        return float(seconds), int(size)

    def python(self, case):
        return timed(case.python)

    def cli(self, case):
        server = [] if case.private else [f"--server={self.address}"]
        command = ["markval", *map(str, case.cli), *server]
        seconds, done = timed(lambda: subprocess.run(command, capture_output=True, check=False))
        if done.returncode:
            raise RuntimeError(f"status {done.returncode}: {done.stderr.decode().strip()}")
        return seconds, case.count(done.stdout)

    def best(self, way, case, runs):
        """The least seconds of so many runs, or of fewer if they are slow."""
        times = []
        while len(times) < runs and sum(times) < 0.25:
            case.before()
            try:
                seconds, size = getattr(self, way)(case)
            finally:
                for made in self.client.models() + self.client.policies() + self.client.sessions():
                    if made.name == rows.MADE:
                        made.delete()
            if size != case.size:
                raise RuntimeError(f"the answer has size {size}, and should have {case.size}")
            times.append(seconds)
        return min(times)


def reference(case):
    """The quickest one's name and seconds. A first run may compile, so there are at least two."""
    times = {}
    for name, call in case.references.items():
        runs = [timed(call)[0], timed(call)[0]]
        times[name] = min(*runs, timed(call)[0] if runs[1] < 0.1 else math.inf)
    return min(times.items(), key=lambda item: item[1])


def figure(number, factor=1e3):
    if number is None:
        return "-"
    number *= factor
    return "failed" if math.isnan(number) else f"{number:.{(number < 10) + (number < 1)}f}"


def measure(bench, name, sizes, shown):
    """A row's cells after its name. What fails is reported, and is not tried at a larger size."""
    times, failed = {}, set()
    for size in sizes:
        case, times[size] = ROWS[name](bench, SCALES[size]), []
        for way in ("cpp", "python", "cli"):
            seconds = math.nan if getattr(case, way) else None
            try:
                if seconds and way not in failed:
                    seconds = bench.best(way, case, 1 if size == "large" else 3)
            except (RuntimeError, markval.MarkvalError) as error:
                failed.add(way)
                print(f"{name}, {size}, {way}: {error}", file=sys.stderr)
            times[size].append(seconds)
        if size == shown:
            about, (peer, its_seconds) = case.about, reference(case)
    cells = [about, *(" / ".join(map(figure, times[size])) for size in sizes)]
    cells += [peer, figure(its_seconds)]
    if "usual" in sizes and "large" in sizes:
        both = zip(times["usual"], times["large"], strict=True)
        cells.append(" / ".join(figure(usual and large / usual, 1) for usual, large in both))
    return [*cells, "-" if case.private else f"{bench.peak_megabytes():.0f}"], bool(failed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", nargs="*", help="run only the rows whose names have one of these")
    parser.add_argument("--sizes", default=",".join(SCALES), help="with commas between")
    arguments = parser.parse_intermixed_args()
    if not set(asked := arguments.sizes.split(",")) <= SCALES.keys():
        parser.error(f"the sizes are {', '.join(SCALES)}")
    parts = [part.lower() for part in arguments.part] or [""]
    if not (names := [name for name in ROWS if any(part in name.lower() for part in parts)]):
        parser.error(f"no row fits; they are {'; '.join(ROWS)}")
    sizes = [size for size in SCALES if size in asked]
    shown = "usual" if "usual" in sizes else sizes[0]
    header = ["Feature", f"Input, {shown}", *(f"{size.title()}, ms" for size in sizes)]
    header += ["Reference", f"Its ms, {shown}", *["Growth"] * ({"usual", "large"} <= set(sizes))]
    header.append("Peak MB")
    print("Where a cell has three figures, they are for C++ / Python / CLI.\n")
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    for variable in [name for name in os.environ if name.startswith("MARKVAL_")]:
        del os.environ[variable]  # They are for some other server.
    warnings.simplefilter("ignore", markval.EstimateWarning)  # Many maps suit these logs badly.
    failures, start = 0, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        files = inputs.Files(Path(folder))
        for name in names:
            try:
                with ExitStack() as stack:
                    cells, failed = measure(Bench(stack, files), name, sizes, shown)
            except markval.MarkvalError as error:
                print(f"{name}, while preparing: {error}", file=sys.stderr)
                cells, failed = ["failed"], True
            failures += failed
            print("|", " | ".join([name, *cells]), "|", flush=True)
    seconds = time.perf_counter() - start
    print(f"{len(names)} rows in {seconds:.0f} s; {failures} failed", file=sys.stderr)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
