"""Learns to drive Gymnasium's mountain car, from the environment's own starts."""

import gymnasium

import markval

with markval.connect() as client:
    env = gymnasium.make_vec("MountainCar-v0", 16, vectorization_mode="sync")
    session = client.create_session(
        env=env, method="sarsa", features="tiles:8x8", lambda_=0.9, gamma=1, epsilon=0
    )
    session.train(env, 300_000, seed=0)
    score = session.score(env, episodes=100, seed=1)
    print(f"return {score.mean:.1f}, from {score.lower:.1f} to {score.upper:.1f}")
