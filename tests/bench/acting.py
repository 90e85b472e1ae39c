"""Times a simulator's round trips, alone and beside a large solve, and vectorised training.

./dev bench acting
"""

import queue
import subprocess
import threading
import time

import grpc
import gymnasium
import numpy as np
from families import FAMILIES
from responsiveness import seconds, upload
from servers import BARE, MARKVAL, running

import markval
from markval import _wire_pb2 as wire
from markval._connection import _OPTIONS

POINT = np.array([[0.3, 0.6]])


def python_bare(address):
    requests = queue.SimpleQueue()
    request = wire.StreamRequest(act_on_vector=POINT.tobytes()).SerializeToString()
    with grpc.insecure_channel(address, [*_OPTIONS, ("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.stream_stream("/markval.v1.SessionService/Stream")
        replies = call(iter(requests.get, None))
        times = seconds(lambda: (requests.put(request), next(replies)), 2000)
        requests.put(None)
        return times


def cpp(address, *target):
    return np.array(subprocess.check_output(["bench_act", address, *target]).split(), float)


def round_trips(client, address, sink):
    box = markval.Box([0, 0], [1, 1])
    session = client.create_session(
        states=box, actions=3, method="q", features="grid:61", gamma=0.9
    )
    ways = {
        "C++": (lambda: cpp(sink), lambda: cpp(address, session.name)),
        "Python": (lambda: python_bare(sink), lambda: seconds(lambda: session.act(POINT), 2000)),
    }
    for language, both in ways.items():
        bare, ours = 1e6 * np.median([[np.median(way()) for way in both] for _ in range(5)], axis=0)
        print(f"{language}: round trip {ours:.0f} us, a bare one {bare:.0f}: {ours / bare:.2f}x")

    mdp = FAMILIES["tandem"](4)
    model, done = upload(client, mdp), threading.Event()

    def keep_solving():
        while not done.is_set():
            model.solve(gamma=mdp.gamma)

    solver = threading.Thread(target=keep_solving)
    solver.start()
    for language, (_, ours) in ways.items():
        times = np.concatenate([ours() for _ in range(5)])
        print(f"{language}: beside a solve, 99% take under {np.quantile(times, 0.99) * 1e3:.2f} ms")
    done.set()
    solver.join()


def training(client, name, mode, features, box=None):
    env = gymnasium.make_vec(name, 256, vectorization_mode=mode)
    session = client.create_session(env=env, states=box, method="q", features=features, gamma=0.99)
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(200, 256))
    bare = ours = 0
    for _ in range(3):
        env.reset(seed=0)
        start = time.perf_counter()
        for row in actions:
            env.step(row)
        bare = max(bare, actions.size / (time.perf_counter() - start))
        done = session.train(env, actions.size, progress=False)
        # As in the bare count, a lane that only resets has stepped.
        ours = max(ours, (done.steps + done.episodes) / done.seconds)
    print(f"{name}, {mode}: {ours:,.0f} steps a second, {ours / bare:.0%} of bare stepping")


def main():
    with (
        running(*BARE) as (sink, _),
        running(*MARKVAL) as (address, _),
        markval.connect(address) as client,
    ):
        round_trips(client, address, sink)
        training(client, "MountainCar-v0", "sync", "grid:61")
        pole = markval.Box([-2.4, -3, -0.21, -3.5], [2.4, 3, 0.21, 3.5])
        for mode in ("sync", "vector_entry_point"):
            training(client, "CartPole-v1", mode, "simplex:7", pole)


if __name__ == "__main__":
    main()
