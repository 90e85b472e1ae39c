"""What states and actions can be."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markval import _columns, _display, _frames
from markval import _wire_pb2 as wire
from markval.errors import InputError


@dataclass(frozen=True, init=False, repr=False)
class Box(_display.Record):
    """States that are points, with a range for each axis. One outside is moved to the edge."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        for name, corner in (("low", low), ("high", high)):
            object.__setattr__(self, name, tuple(_columns.floats(name, np.ravel(corner)).tolist()))
        if not self.low or len(self.low) != len(self.high):
            raise InputError(
                f"low has {len(self.low)} entries and high has {len(self.high)}; each needs one "
                "for every axis",
                "BAD_OPTION",
            )


def encode_box(box: Box) -> wire.Box:
    return wire.Box(**_columns.fields({"low": np.array(box.low), "high": np.array(box.high)}))


def decode_box(box: wire.Box) -> Box | None:
    return Box(np.frombuffer(box.low, "<f8"), np.frombuffer(box.high, "<f8")) if box.low else None


def _leaves(seen: Any) -> list[NDArray[Any]]:
    """The arrays in an observation of a Dict space, in the order of `_parts`."""
    if isinstance(seen, Mapping):
        seen = tuple(seen[key] for key in sorted(seen) if key != "action_mask")
    return (
        [it for part in seen for it in _leaves(part)]
        if isinstance(seen, tuple)
        else [np.asarray(seen)]
    )


def state_column(
    name: str, states: ArrayLike, box: Box | None
) -> tuple[NDArray[Any], tuple[int, ...]]:
    """States as indices or as a row for each point, and the shape of one answer for each."""
    if box and isinstance(states, Mapping):
        parts = _leaves(states)
        count = max(sum(part.size for part in parts) // len(box.low), 1)
        states = np.hstack([part.reshape(count, -1) for part in parts])[
            0 if count == 1 else slice(None)
        ]
    array = _columns.numbers(name, states)
    if box is None:
        return _columns.indices(name, array.ravel()), array.shape
    axes = len(box.low)
    if axes == 1 and (array.ndim < 2 or array.shape[-1] != 1):
        array = array[..., None]
    if array.shape[-1:] != (axes,):
        raise InputError(
            f"{name} has shape {array.shape}; each point needs {axes} numbers", "BAD_OPTION"
        )
    return array.astype(np.float64, copy=False).reshape(-1, axes), array.shape[:-1]


def by_action(allowed: Any, labels: Callable[[], Sequence[str]]) -> Any:
    """A mask with its last axis in the order of the actions, if it is a Series or DataFrame."""
    if not hasattr(allowed, "iloc"):
        return allowed
    actions = _columns.spelled(labels(), allowed.shape[-1])
    return _frames.in_order("allowed", allowed, actions, axis=allowed.ndim - 1)


def state_columns(
    field: str, states: ArrayLike, allowed: ArrayLike | None, box: Box | None
) -> tuple[_columns.Columns, tuple[int, ...]]:
    """The columns of a request about some states, and the shape of its answers."""
    if box and isinstance(states, list) and not states:
        states = np.empty((0, len(box.low)))
    column, shape = state_column("states", states, box)
    columns = {field + ("_vector" if box else ""): column}
    if allowed is not None and len(column) > 0:
        if np.shape(allowed)[:-1] != shape or np.size(allowed) == 0:
            raise InputError(
                f"allowed has shape {np.shape(allowed)}; it needs a row for each state",
                "BAD_OPTION",
            )
        flags = _columns.flags("allowed", np.ravel(allowed))
        columns["allowed"] = flags.reshape(len(column), -1)
    return columns, shape


class Finite:
    """Numbers the elements of a Gymnasium space that is Discrete, or a product of such."""

    def __init__(self, space: Any, role: str) -> None:
        self._tuple = hasattr(space, "spaces") and isinstance(space.spaces, tuple)
        parts = space.spaces if self._tuple else (space,)
        self._scalar = not self._tuple and not hasattr(space, "nvec")
        if hasattr(space, "nvec") and space.nvec.ndim == 1:
            self.sizes, self._first = tuple(space.nvec.tolist()), np.asarray(space.start)
        elif all(hasattr(part, "n") and hasattr(part, "start") for part in parts):
            self.sizes = tuple(int(part.n) for part in parts)
            self._first = np.array([part.start for part in parts])
        else:
            kinds = "Discrete, a tuple of those, or a Box" + (
                " or Dict" if role == "states" else ""
            )
            raise InputError(f"the {role} are {space}; they must be {kinds}", "BAD_OPTION")
        self.size = math.prod(self.sizes)

    def number(self, batch: Any) -> NDArray[Any]:
        """The index of each element of a vector environment's batch."""
        if self._scalar:
            return np.subtract(batch, self._first[0])  # type: ignore[no-any-return]
        columns = np.asarray(batch) if self._tuple else np.transpose(batch)
        return np.asarray(np.ravel_multi_index(tuple(columns - self._first[:, None]), self.sizes))

    def elements(self, indices: NDArray[Any]) -> Any:
        """The inverse of `number`."""
        if self._scalar:
            return indices + self._first[0]
        columns = np.unravel_index(indices, self.sizes) + self._first[:, None]
        return tuple(columns) if self._tuple else columns.T

    def stack(self, elements: list[Any]) -> Any:
        """Single elements as a batch."""
        return np.transpose(elements) if self._tuple else np.asarray(elements)


class Levels:
    """A few points that stand for a Box of actions, with the same methods as `Finite`.

    One axis has 5 evenly spaced levels, and two or three have 3 each. With more, there is the
    centre, and each axis alone at either end.
    """

    def __init__(self, space: Any) -> None:
        low, high = (np.ravel(end).astype(np.float64) for end in (space.low, space.high))
        if not np.isfinite(high - low).all():
            raise InputError(f"the actions are {space}; they need finite bounds", "BAD_OPTION")
        axes = len(low)
        if axes <= 3:
            levels = np.linspace(0, 1, 5 if axes == 1 else 3)
            shares = np.array(list(itertools.product(levels, repeat=axes)))
        else:
            shares = 0.5 + np.vstack([np.zeros(axes), -np.eye(axes), np.eye(axes)]) / 2
        self._points = (low + shares * (high - low)).astype(space.dtype).reshape(-1, *space.shape)
        self.size = len(shares)
        self.sizes = (self.size,)

    def elements(self, indices: NDArray[Any]) -> Any:
        return self._points[indices]


def _parts(space: Any) -> dict[Any, Any]:
    """Those of a Dict or Tuple, in order of key or place, without a mask of actions."""
    parts = getattr(space, "spaces", ())
    keyed = parts if isinstance(parts, Mapping) else dict(enumerate(parts))
    return {key: keyed[key] for key in sorted(keyed) if key != "action_mask"}


def _bounds(space: Any) -> NDArray[np.float64]:
    """The low and the high end of each number in an element."""
    if parts := _parts(space):
        return np.hstack([_bounds(part) for part in parts.values()])
    if hasattr(space, "low"):
        return np.array([np.ravel(space.low), np.ravel(space.high)], np.float64)
    if not (hasattr(space, "n") or hasattr(space, "nvec")):
        raise InputError(f"the states have {space}, which is not of numbers", "BAD_OPTION")
    return np.repeat([[-np.inf], [np.inf]], math.prod(space.shape), axis=1)


def flattened(space: Any, batch: Any) -> NDArray[np.float64]:
    """A copy of a batch of observations, with a row of numbers for each."""
    if parts := _parts(space):
        return np.hstack([flattened(part, batch[key]) for key, part in parts.items()])
    return np.array(batch, np.float64).reshape(-1, math.prod(space.shape))


def state_key(env: Any) -> str | None:
    """Where an observation is a dict of an ``action_mask`` and the state, the state's key."""
    space = env.single_observation_space if hasattr(env, "num_envs") else env.observation_space
    parts = getattr(space, "spaces", None)
    if not isinstance(parts, dict) or len(parts) != 2 or "action_mask" not in parts:
        return None
    return next(str(key) for key in parts if key != "action_mask")


def state_space(env: Any) -> Any:
    space = env.single_observation_space if hasattr(env, "num_envs") else env.observation_space
    return space[key] if (key := state_key(env)) else space


def env_spaces(env: Any) -> tuple[Finite | Box, Finite | Levels]:
    """The states and actions of a Gymnasium environment or vector environment."""
    own = env.single_action_space if hasattr(env, "num_envs") else env.action_space
    actions = Levels(own) if hasattr(own, "low") else Finite(own, "actions")
    states = state_space(env)
    parts = getattr(states, "spaces", ())
    discrete = isinstance(parts, tuple) and all(
        hasattr(part, "start") and not part.shape for part in parts
    )
    if discrete and not hasattr(states, "low"):
        return Finite(states, "states"), actions
    # Some environments spell "unbounded" as the largest 32-bit float.
    low, high = (np.where(abs(x) < 1e30, x, np.copysign(np.inf, x)) for x in _bounds(states))
    return Box(low, high), actions


def actions_of(env: Any) -> Any:
    """The environment's own action for each of markval's indices."""
    actions = env_spaces(env)[1]
    elements = actions.elements(np.arange(actions.size))
    return list(zip(*elements, strict=True)) if isinstance(elements, tuple) else elements
