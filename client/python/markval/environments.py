"""Gymnasium environments as sources of transitions. Gymnasium itself is never imported."""

from __future__ import annotations

import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markval import _display, _masks
from markval._columns import Columns, Floats, Indices
from markval._progress import is_watched
from markval.errors import InputError
from markval.spaces import Box, env_spaces, flattened, state_key, state_space


class Lanes:
    """An environment or vector environment, in markval's states and actions.

    Whatever its way of resetting, `step` gives just the transitions that really happened.

    Its masks are the ``action_mask`` of its info or of its observations, or come from its method
    ``action_masks``. Where an action has several parts, a mask has a flag for each combination,
    or is a tuple of a mask for each part, or is those one after another.

    Attributes:
        states: Where each lane is.
        allowed: The actions allowed there, if the environment has masks.
        finished: The lane and return of each episode that the last step ended.
    """

    def __init__(self, env: Any, seed: int | None) -> None:
        _check_version(env)
        self._env = env
        self._state_key = state_key(env)
        self._space = state_space(env)
        self._mask_method = _masks.method_of(env)
        self._states, self._actions = env_spaces(env)
        self._mode = _autoreset_mode(env) if hasattr(env, "num_envs") else "single"
        self.count = 1 if self._mode == "single" else int(env.num_envs)
        self._lanes = np.arange(self.count, dtype=np.int32)
        self._returns = np.zeros(self.count)
        self._resetting: NDArray[np.bool_] | None = None
        self.finished: Iterable[tuple[int, float]] = ()
        self._arrive(*env.reset(seed=seed))

    def step(self, actions: NDArray[Any]) -> Columns:
        """The arguments of `Session.send` for one step of every lane."""
        chosen = self._actions.elements(actions)
        if self._mode == "single":
            chosen = tuple(part[0] for part in chosen) if isinstance(chosen, tuple) else chosen[0]
        states = self.states
        seen, reward, terminated, truncated, info = self._env.step(chosen)
        self._arrive(seen, info)
        rows = {
            "state": states,
            "action": actions,
            "reward": np.array(reward, np.float64, ndmin=1),
            "next_state": self.states,
            "terminated": np.array(terminated, np.bool_, ndmin=1),
            "truncated": np.array(truncated, np.bool_, ndmin=1),
            "lane": self._lanes,
        }
        ended = rows["terminated"] | rows["truncated"]
        self._returns += rows["reward"]
        if (resetting := self._resetting) is not None:  # Those lanes took no step.
            self._returns[resetting], self._resetting = 0, None
            rows = {name: column[~resetting] for name, column in rows.items()}
        self.finished = ()
        if ended.any():
            lanes = np.flatnonzero(ended)
            self.finished = list(zip(lanes.tolist(), self._returns[lanes].tolist(), strict=True))
            self._returns[lanes] = 0
            self._restart(ended, info, rows)
        return rows

    def _restart(self, ended: NDArray[np.bool_], info: dict[str, Any], rows: Columns) -> None:
        if self._mode == "single":
            self._arrive(*self._env.reset())
        elif self._mode == "NextStep":
            self._resetting = ended
        elif self._mode == "SameStep":
            rows["next_state"] = rows["next_state"].copy()
            last = [self._state_in(seen) for seen in info["final_obs"][ended]]
            rows["next_state"][ended] = self._convert(last, stack=True)
        else:
            allowed = self.allowed
            self._arrive(*self._env.reset(options={"reset_mask": ended}))
            if allowed is not None and self.allowed is not None:
                self.allowed[~ended] = allowed[~ended]

    def _arrive(self, seen: Any, info: dict[str, Any]) -> None:
        single = self._mode == "single"
        state = self._state_in(seen)
        self.states = self._convert([state] if single else state, stack=single)
        self.allowed: NDArray[np.bool_] | None = None
        given = seen if isinstance(seen, dict) and "action_mask" in seen else info
        if (masks := given.get("action_mask", given.get("action_masks"))) is not None:
            masks = [masks] if single else masks
            self.allowed = _masks.of_lanes(masks, self._actions.sizes, self.count, False)
        elif self._mask_method:
            self.allowed = _masks.of_lanes(
                self._mask_method(), self._actions.sizes, self.count, True
            )

    def _state_in(self, seen: Any) -> Any:
        return seen[self._state_key] if self._state_key else seen

    def _convert(self, batch: Any, stack: bool) -> NDArray[Any]:
        """A copy, since an environment may reuse its arrays."""
        if isinstance(self._states, Box):
            parts = [flattened(self._space, part) for part in (batch if stack else [batch])]
            return parts[0] if len(parts) == 1 else np.vstack(parts)
        return self._states.number(self._states.stack(batch) if stack else batch)


def _check_version(env: Any) -> None:
    """Before 1.0, a vector environment reset within a step, which would pass for a transition."""
    packages = {kind.__module__.partition(".")[0] for kind in type(env).__mro__}
    for package in packages & {"gym", "gymnasium"}:
        version = getattr(sys.modules[package], "__version__", "")
        if re.match(r"0\.", version):
            raise InputError(
                f"the environment is from {package} {version}, and markval needs Gymnasium 1.0 or "
                "later: pip install --upgrade gymnasium",
                "BAD_OPTION",
            )


def _autoreset_mode(env: Any) -> str:
    # A vector environment's `metadata` can be shared with others of its class, and overwritten.
    mode = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode", "NextStep"))
    return str(getattr(mode, "value", mode))


@dataclass(frozen=True, eq=False, repr=False)
class Score(_display.Record):
    """The mean return of some episodes, with a 95% interval by Student's t."""

    mean: float
    lower: float
    upper: float
    returns: Floats = field(repr=False)

    def to_pandas(self) -> Any:
        """The return of each episode."""
        return _display.frame({"return": self.returns}, _display.axis("episode", len(self.returns)))


def score(
    act: Callable[[NDArray[Any], NDArray[np.bool_] | None], NDArray[Any]],
    env: Any,
    episodes: int,
    seed: int | None,
    max_steps: int,
) -> Score:
    """Each lane runs a fixed share of the episodes, so that short ones are not favoured."""
    from scipy.special import stdtrit  # Slow to import.

    if episodes < 2:
        raise InputError(f"episodes is {episodes}; an interval needs at least 2", "BAD_OPTION")
    lanes = Lanes(env, seed)
    owed = (episodes + np.arange(lanes.count)) // lanes.count
    ages = np.zeros(lanes.count, int)
    returns: list[float] = []
    while len(returns) < episodes:
        lanes.step(act(lanes.states, lanes.allowed))
        ages += owed > 0
        for lane, total in lanes.finished:
            if owed[lane] > 0:
                owed[lane] -= 1
                ages[lane] = 0
                returns.append(total)
        if ages.max() > max_steps:
            raise InputError(
                f"an episode has run for max_steps, {max_steps}; give the environment a time limit",
                "BAD_OPTION",
            )
    mean = float(np.mean(returns))
    margin = float(stdtrit(episodes - 1, 0.975) * np.std(returns, ddof=1) / np.sqrt(episodes))
    return Score(mean, mean - margin, mean + margin, np.array(returns))


@dataclass(frozen=True, repr=False)
class Training(_display.Row):
    """How far training has come. `mean_return` is of the last 100 episodes, exploring and all."""

    steps: int
    episodes: int
    mean_return: float | None
    seconds: float


def train(
    exchange: Callable[
        [Columns | None, NDArray[Any], NDArray[np.bool_] | None], tuple[Indices, Floats]
    ],
    lanes: Lanes,
    steps: int,
    progress: bool | Callable[[Training], object],
) -> tuple[Training, Columns | None]:
    """`exchange` sends rows and gets actions and chances. Also returns the rows yet to be sent."""
    start = due = time.monotonic()
    taken = episodes = 0
    recent: deque[float] = deque(maxlen=100)
    rows = None

    def report() -> Training:
        now = Training(
            taken, episodes, float(np.mean(recent)) if recent else None, time.monotonic() - start
        )
        if callable(progress):
            progress(now)
        elif progress:
            show(now, steps)
        return now

    while taken < steps:
        actions, chances = exchange(rows, lanes.states, lanes.allowed)
        rows = lanes.step(actions)
        rows["probability"] = chances[rows["lane"]]
        taken += len(rows["lane"])
        for _, total in lanes.finished:
            episodes += 1
            recent.append(total)
        if progress and time.monotonic() > due and taken < steps:
            report()
            due = time.monotonic() + (0.25 if callable(progress) else seconds_between_lines())
    return report(), rows


def seconds_between_lines() -> float:
    return 0.25 if is_watched() else 10


def show(now: Training, steps: int) -> None:
    text = f"{now.steps / max(steps, 1):4.0%}  {now.steps:,} steps  {now.episodes:,} episodes"
    if now.mean_return is not None:
        text += f"  return {now.mean_return:.6g}"
    end = "\r" if is_watched() and now.steps < steps else "\n"
    print(f"{text:72}", end=end, file=sys.stderr, flush=True)
