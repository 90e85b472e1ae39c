"""Trains on Gymnasium's environments, and scores the greedy policy over 100 episodes.

./dev bench control [--seeds 5] [--first-seed 0] [CASE ...]

The lander needs `gymnasium[box2d]`, and the inverted pendulum `gymnasium[mujoco]`.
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
    "car": ("MountainCar-v0", -110, 200_000, {}),
    "cartpole": ("CartPole-v1", 475, 200_000, {}),
    "acrobot": ("Acrobot-v1", -100, 200_000, {}),
    "pendulum": ("Pendulum-v1", -200, 200_000, {}),
    "lander": ("LunarLander-v3", 200, 300_000, {"method": "tiled"}),
    # Nothing was tuned on these two. Their goals are Gymnasium's own.
    "car-continuous": ("MountainCarContinuous-v0", 90, 200_000, {}),
    "inverted": ("InvertedPendulum-v5", 950, 200_000, {}),
    "car-model": ("MountainCar-v0", -105, 100_000, {"method": "model", "features": "grid:81"}),
    "car-q": ("MountainCar-v0", -110, 3_000_000, {"method": "q", "features": "grid:61"}),
    "car-online": (
        "MountainCar-v0",
        -110,
        400_000,
        {"method": "sarsa", "features": "tiles:8x8", "lambda_": 0.9, "epsilon": 0},
    ),
    "pole-online": (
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
    "acrobot-online": (
        "Acrobot-v1",
        -100,
        250_000,
        {"method": "sarsa", "features": "tiles:32x2,2,2,2,4,4", "lambda_": 0.8},
    ),
    # The best policy earns 7.93 on average, which is less than the registered threshold of 8.
    "taxi": (TAXI, 7.5, 150_000, {"method": "q"}),
}


class Timed(gymnasium.vector.VectorWrapper):
    """Counts the seconds that the environment itself takes."""

    seconds = 0

    def step(self, actions):
        start = time.perf_counter()
        result = self.env.step(actions)
        self.seconds += time.perf_counter() - start
        return result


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
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    missed = False
    with markval.connect() as client:
        for case in args.case or CASES:
            name, goal, size, options = CASES[case]
            returns, seconds = [], 0
            for seed in range(args.first_seed, args.first_seed + args.seeds):
                env = Timed(gymnasium.make_vec(name, 25))
                start = time.perf_counter()
                session = client.create_session(env=env, gamma=0.99, seed=seed, **options)
                if case in ("car-model", "car-q"):
                    session.send(**random_car_steps(size, seed))
                else:
                    session.train(env, size, seed=100 * seed, progress=False)
                session.save_policy()
                seconds += (time.perf_counter() - start - env.seconds) / args.seeds
                returns.append(session.score(env, seed=100 * seed + 50).mean)
                session.delete()
            shown = " ".join(f"{value:.1f}" for value in returns)
            print(f"{case:14} goal {goal}: {shown}; {seconds:.1f} s of our own", flush=True)
            missed |= min(returns) < goal
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
