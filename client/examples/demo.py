"""When should a machine be serviced? Solves the model, then learns the same from experience."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import markval

TABLE = Path(__file__).with_name("maintenance.csv")
GAMMA = 0.95


class Workshop:
    """Simulates many machines at once, from the rows of the table."""

    def __init__(self, states: list[str], actions: list[str], machines: int) -> None:
        self._random = np.random.default_rng(0)
        self.chance = np.zeros((len(states), len(actions), len(states)))
        self._reward = np.zeros_like(self.chance)
        with TABLE.open(newline="") as file:
            for state, action, after, chance, reward in list(csv.reader(file))[1:]:
                index = states.index(state), actions.index(action), states.index(after)
                self.chance[index], self._reward[index] = float(chance), float(reward)
        self._state = self._random.integers(len(states), size=machines)

    def run(self, policy: NDArray[np.float64], weeks: int, session: markval.Session) -> None:
        for _ in range(weeks):
            state = self._state
            # Some machines are second-hand, so that every state keeps being seen.
            state[:100] = self._random.integers(len(self.chance), size=100)
            action = self._draw(policy[state])
            self._state = after = self._draw(self.chance[state, action])
            reward = self._reward[state, action, after]
            session.send(state=state, action=action, reward=reward, next_state=after)

    def _draw(self, chances: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.nonzero(self._random.multinomial(1, chances))[1]


def main() -> None:
    with markval.connect() as client:
        best = client.load_model(TABLE).solve(gamma=GAMMA)
        print(f"The best policy, with values proven to within {best.error_bound:.0e}:\n")
        for state, action, value in zip(best.states, best.policy, best.values, strict=True):
            print(f"  {state:8} {best.actions[action]:8} {value:9.2f}")

        workshop = Workshop(best.states, best.actions, machines=1000)
        allowed = workshop.chance.sum(axis=2)
        plans = {
            "model": allowed / allowed.sum(axis=1, keepdims=True),
            "td": np.eye(len(best.actions))[best.policy],
        }
        sessions = [
            client.create_session(
                states=len(best.states), actions=len(best.actions), method=method, gamma=GAMMA
            )
            for method in plans
        ]
        print("\nThe largest error of the values learned from a stream of simulated weeks.")
        print("`model` sees random actions; `td` watches the best policy.\n")
        print(f"  {'transitions':>11} {'model':>9} {'td':>9}")
        for weeks in (1, 9, 90, 900):
            errors = []
            for session, plan in zip(sessions, plans.values(), strict=True):
                workshop.run(plan, weeks, session)
                errors.append(np.abs(session.values() - best.values).max())
            print(f"  {sessions[0].info().transitions:11,} {errors[0]:9.2f} {errors[1]:9.2f}")
        learned = sessions[0].act(np.arange(len(best.states)), explore=False)
        print("\nThe learned policy:", ", ".join(best.actions[action] for action in learned))


if __name__ == "__main__":
    main()
