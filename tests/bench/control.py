"""Trains on Gymnasium's environments, and scores the greedy policy over 100 episodes.

./dev bench control [--seeds 5] [CASE ...]
"""

import argparse
import sys
import time

import gymnasium
import numpy as np

import markval

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi"))
POLE = np.array([2.4, 3, 0.21, 3.5])

# The environment, the return to reach, the transitions and the session's options for each case.
CASES = {
    "car-model": ("MountainCar-v0", -105, 100_000, {"method": "model", "features": "grid:81"}),
    "car-q": ("MountainCar-v0", -110, 3_000_000, {"method": "q", "features": "grid:61"}),
    "car-online": (
        "MountainCar-v0",
        -110,
        400_000,
        {"method": "sarsa", "features": "tiles:8x8", "lambda_": 0.9, "epsilon": 0},
    ),
    "pole": (
        "CartPole-v1",
        475,
        300_000,
        {
            "method": "sarsa",
            "features": "tiles:8x6",
            "lambda_": 0.9,
            "states": markval.Box(-POLE, POLE),
        },
    ),
    "acrobot": (
        "Acrobot-v1",
        -100,
        250_000,
        {"method": "sarsa", "features": "tiles:32x2,2,2,2,4,4", "lambda_": 0.8},
    ),
    # The best policy earns 7.93 on average, which is less than the registered threshold of 8.
    "taxi": (TAXI, 7.5, 150_000, {"method": "q"}),
}


def random_car_steps(size, seed):
    """One step of the mountain car from each of many uniformly random states and actions."""
    rng = np.random.default_rng(seed)
    state, action = rng.uniform([-1.2, -0.07], [0.6, 0.07], (size, 2)), rng.integers(3, size=size)
    x, v = state.T
    v = np.clip(v + 0.001 * (action - 1) - 0.0025 * np.cos(3 * x), -0.07, 0.07)
    x = np.clip(x + v, -1.2, 0.6)
    v[(x == -1.2) & (v < 0)] = 0
    return {
        "state": state,
        "action": action,
        "reward": np.full(size, -1),
        "next_state": np.column_stack([x, v]),
        "terminated": (x >= 0.5) & (v >= 0),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    missed = False
    with markval.connect() as client:
        for case in args.case or CASES:
            name, goal, size, options = CASES[case]
            returns, start = [], time.perf_counter()
            for seed in range(args.seeds):
                env = gymnasium.make_vec(name, 25)
                session = client.create_session(env=env, gamma=0.99, seed=seed, **options)
                if case in ("car-model", "car-q"):
                    session.send(**random_car_steps(size, seed))
                else:
                    session.train(env, size, seed=100 * seed, progress=False)
                returns.append(session.score(env, seed=100 * seed + 50).mean)
                session.delete()
            seconds = (time.perf_counter() - start) / args.seeds
            shown = " ".join(f"{value:.1f}" for value in returns)
            print(f"{case:11} goal {goal}: {shown}; {seconds:.1f} s a seed", flush=True)
            missed |= min(returns) < goal
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
