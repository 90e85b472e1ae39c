"""States that are the columns of a log, between DataFrames and points."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from markval import _display, _files, _frames
from markval import _wire_pb2 as wire
from markval._columns import Floats, Indices
from markval.errors import EstimateWarning, InputError

FramePolicy = Callable[[Any], Any]
"""Gives an action's label for each row of a DataFrame of states."""
Headers = Mapping[str, str | Sequence[str]]

_MISSING = -1e30
# The marks of a missing value that the server knows, and pandas does not.
_MARKS = [
    r"NAN",
    r"NaT",
    r"Null",
    r"\N",
    r"(null)",
    r"#VALUE!",
    r"#REF!",
    r"#DIV/0!",
    r"#NAME?",
    r"#NULL!",
    r"#NUM!",
    r"N.A.",
    r"(blank)",
    r"?",
]


def joined(columns: Headers | None) -> dict[str, str]:
    return {
        own: given if isinstance(given, str) else ",".join(map(_frames.label, given))
        for own, given in (columns or {}).items()
    }


def _actions(policy: FramePolicy, states: Any) -> Any:
    chosen = policy(states)
    if _frames.is_series(chosen) and len(chosen) == len(states):
        chosen = _frames.side_by_side({0: states, 1: chosen})[1].array
    if np.ndim(chosen) == 0:
        chosen = np.full(len(states), chosen)
    if np.shape(chosen) != (len(states),):
        raise InputError(
            f"the policy gave shape {np.shape(chosen)} for {len(states)} states; it must give an "
            "action for each",
            "BAD_POLICY",
        )
    return chosen


def with_policy(
    log: Any, columns: Headers | None, known: Sequence[wire.StateColumn], policy: FramePolicy
) -> tuple[Any, Headers]:
    """The log with a column for the policy's actions, and the headers that say so."""
    frame = _files.as_frame(log)
    if isinstance(frame, str | os.PathLike):
        frame = _display.pandas().read_csv(frame, na_values=_MARKS, skipinitialspace=True)
    columns = dict(columns or {})
    headers = {_frames.label(header): header for header in frame.columns}

    def named(own: str, otherwise: list[str]) -> list[Any]:
        given = columns.get(own, otherwise)
        if isinstance(given, str):
            given = [given] if given in headers else list(filter(None, given.split(",")))
        if missing := [name for name in given if _frames.label(name) not in headers]:
            raise InputError(
                f"the log has no column {missing[0]!r}; name its {own} with columns=. For a policy "
                "that is a function, a file must be plain CSV; give any other as a DataFrame",
                "BAD_FILE",
            )
        return [headers[_frames.label(name)] for name in given]

    def usual(stem: str) -> list[str]:
        return [name for name in headers if name.rstrip("0123456789").rstrip("_") == stem]

    state = named(
        "state", [it.name for it in known if not it.of_policy] or usual("state") or ["state"]
    )
    added = {"policy": _actions(policy, frame[state])}
    if after := named("next_state", usual("next_state")):
        added["next_policy"] = _actions(policy, frame[after].set_axis(state, axis=1))
    frame = frame.assign(**{f"markval {own}": actions for own, actions in added.items()})
    return frame, columns | {own: f"markval {own}" for own in added}


def points_of(
    frame: Any, columns: Sequence[wire.StateColumn], policy: FramePolicy | None = None
) -> Floats:
    """A row for each of a DataFrame's. A category that the log did not have counts as missing."""
    pandas = _display.pandas()
    headers = {_frames.label(header): header for header in frame.columns}
    points = np.empty((len(frame), len(columns)))
    for axis, column in enumerate(columns):
        if column.of_policy and policy is not None:
            own = [headers[it.name] for it in columns[:-1]]
            values = pandas.Series(_actions(policy, frame[own]))
        elif column.name in headers:
            values = frame[headers[column.name]]
        else:
            raise InputError(f"the states have no column {column.name!r}", "BAD_OPTION")
        if not column.categories:
            try:
                seconds = values.dt.total_seconds() if values.dtype.kind == "m" else values
                points[:, axis] = pandas.to_numeric(seconds).to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise InputError(f"{column.name} must be numbers: {error}", "BAD_OPTION") from None
            continue
        codes, distinct = values.factorize()
        index = {text: at for at, text in enumerate(column.categories)}
        texts = [_frames.label(value).strip(" \t") for value in distinct]
        if unknown := [text for text in texts if text and text not in index]:
            message = f"the log never had {column.name} = {unknown[0]!r}, so it counts as missing"
            warnings.warn(message, EstimateWarning, stacklevel=4)
        points[:, axis] = np.array([*(index.get(text, np.nan) for text in texts), np.nan])[codes]
    return np.where(np.isnan(points), _MISSING, points)


def as_frame(states: Any, columns: Sequence[wire.StateColumn]) -> Any:
    """States by name as a DataFrame, or None if they are not by name."""
    if not columns or not (_frames.is_frame(states) or hasattr(states, "keys")):
        return None
    if _frames.is_frame(states):
        return states
    one = all(np.ndim(value) == 0 for _, value in states.items())
    return _display.pandas().DataFrame([dict(states)] if one else states)


def labelled(actions: Indices, labels: Sequence[str], states: Any) -> Any:
    """Actions as labels, which are numbers if all spell one. One state by name gets just one."""
    numbers = _display.pandas().to_numeric(np.array(labels), errors="coerce")
    spelt = [_frames.label(number) for number in numbers] == list(labels)
    found = (numbers if spelt else np.array(labels, object))[actions]
    one = not _frames.is_frame(states) and all(np.ndim(it) == 0 for _, it in states.items())
    return found[0] if one else found


def actions_at(
    policy: FramePolicy, points: Floats, columns: Sequence[wire.StateColumn], labels: Sequence[str]
) -> Indices:
    """The index of the action that a function takes at each point."""
    pandas, states = _display.pandas(), {}
    for column, values in zip(columns, points.T, strict=True):
        if column.categories and not column.of_policy:
            states[column.name] = np.array([*column.categories, None])[
                np.maximum(values, -1).astype(int)
            ]
        elif not column.of_policy:
            written = _frames.as_written(values.astype(np.float32))
            states[column.name] = np.where(values <= np.float32(_MISSING), np.nan, written)
    codes, distinct = pandas.Series(_actions(policy, pandas.DataFrame(states))).factorize(
        use_na_sentinel=False
    )
    texts = list(map(_frames.label, distinct))
    if unknown := set(texts) - set(labels):
        raise InputError(f"against takes {min(unknown)!r}, which the log never does", "BAD_POLICY")
    return np.asarray(np.take([labels.index(text) for text in texts], codes), np.int32)
