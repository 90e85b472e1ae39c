"""The forms in which environments say which actions are allowed."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markval.errors import InputError

Flags = NDArray[np.bool_]


def method_of(env: Any) -> Callable[[], Any] | None:
    """The environment's ``action_masks()``, as in Stable-Baselines3, with a mask for each lane."""
    inner = getattr(env, "unwrapped", env)
    for name in ("action_masks", "action_mask"):
        if not hasattr(env, "num_envs"):
            if hasattr(env, "has_wrapper_attr") and env.has_wrapper_attr(name):
                return lambda name=name: [_called(env.get_wrapper_attr(name))]  # type: ignore[misc]
        elif hasattr(inner, "call") and all(inner.call("has_wrapper_attr", name)):
            return lambda name=name: list(inner.call(name))  # type: ignore[misc]
        elif hasattr(inner, name):
            return lambda name=name: _called(getattr(inner, name))  # type: ignore[misc]
    return None


def _called(member: Any) -> Any:
    return member() if callable(member) else member


def _flags(mask: Any) -> Flags:
    """A mask that is added to logits has 0 where an action is allowed, and less elsewhere."""
    array = np.asarray(mask)
    additive = array.dtype.kind in "if" and (array < 0).any()
    return array >= 0 if additive else array.astype(np.bool_)


def of_lanes(masks: Any, sizes: tuple[int, ...], lanes: int, concatenated: bool) -> Flags:
    """A row of flags for each lane, from masks of actions with parts of these `sizes`."""
    if isinstance(masks, tuple):  # Gymnasium batches a tuple part by part.
        masks = list(zip(*masks, strict=True))
    if len(sizes) == 1 and isinstance(masks, np.ndarray) and masks.shape == (lanes, *sizes):
        flags = _flags(masks)
    else:
        flags = np.array([_joint(mask, sizes, concatenated) for mask in masks])
    flags[~flags.any(axis=1)] = True  # As where an episode has ended.
    return flags


def _joint(mask: Any, sizes: tuple[int, ...], concatenated: bool) -> Flags:
    """A flag for each combination of the parts, with the last running fastest."""
    count = int(np.prod(sizes))
    if mask is None:
        return np.ones(count, np.bool_)

    def product(parts: Any) -> Flags:
        flags: Any = (
            np.ones(n) if part is None else _flags(part)
            for part, n in zip(parts, sizes, strict=True)
        )
        return np.ravel(functools.reduce(np.multiply.outer, flags)).astype(np.bool_)

    readings = []
    if len(mask) == len(sizes) and all(
        part is None or np.shape(part) == (size,) for part, size in zip(mask, sizes, strict=True)
    ):
        readings.append(product(mask))
    if not readings or (isinstance(mask, np.ndarray) and mask.dtype.kind != "O"):
        array = _flags(mask)
        if array.shape == (sum(sizes),):
            readings.append(product(np.split(array, np.cumsum(sizes)[:-1])))
        if array.shape in ((count,), sizes) and not (concatenated and readings):
            readings.append(array.ravel())
    if readings and all(np.array_equal(readings[0], other) for other in readings):
        return readings[0]
    fault = "could be one for each part or one for each action" if readings else "does not fit"
    raise InputError(
        f"the action mask {fault}; for actions of sizes {sizes}, give a tuple with a mask for each "
        "part",
        "BAD_OPTION",
    )
