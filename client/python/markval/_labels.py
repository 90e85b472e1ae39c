"""The names of states and actions, which may be spelt from the values of variables."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markval import _display, _frames
from markval import _wire_pb2 as wire


def values_of(variable: wire.Variable, index: NDArray[Any]) -> Any:
    """A column of a variable's values, from their indices."""
    if variable.labels == ["false", "true"]:
        return index.astype(bool)
    if variable.labels:
        return _display.pandas().Categorical.from_codes(index, list(variable.labels))
    if not variable.values:
        return index + variable.low
    values = np.frombuffer(variable.values, "<f8")
    whole = (values == np.round(values)).all() and abs(values).max() < 2**53
    return (values.astype(np.int64) if whole else values)[index]


class Spelt(Sequence[str]):
    """Labels such as ``stock=3, coming=1``, each made only when it is asked for."""

    def __init__(self, message: wire.Valuations, keys: bytes) -> None:
        self._message = message
        self.names = [variable.name for variable in message.variables]
        self._keys = np.frombuffer(keys, "<f8").reshape(-1, message.word[-1] + 1)

    def __len__(self) -> int:
        return len(self._keys) or math.prod(it.size for it in self._message.variables)

    def __getitem__(self, at: Any) -> Any:
        rows = range(len(self))[at]
        labels = self.spell(np.atleast_1d(rows))
        return labels if isinstance(at, slice) else labels[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.spell(np.arange(len(self))))

    def columns(self, rows: NDArray[Any]) -> dict[str, Any]:
        """The value of each variable in some rows, of which -1 is missing."""
        columns = {
            it.name: values_of(it, index) for it, index in self._indices(np.maximum(rows, 0))
        }
        if (rows >= 0).all():
            return columns
        pandas = _display.pandas()
        return {
            name: pandas.array(column).take(
                np.where(rows < 0, -1, range(len(rows))), allow_fill=True
            )
            for name, column in columns.items()
        }

    def _indices(self, rows: NDArray[Any]) -> Iterator[tuple[wire.Variable, NDArray[np.int64]]]:
        rows = rows.astype(np.int64)
        keys = self._keys[rows].astype(np.int64) if len(self._keys) else rows[:, None]
        places = zip(self._message.word, self._message.stride, strict=True)
        for variable, (word, stride) in zip(self._message.variables, places, strict=True):
            yield variable, keys[:, word] // stride % variable.size

    def spell(self, rows: NDArray[Any]) -> list[str]:
        parts = []
        for variable, index in self._indices(rows):
            used, place = np.unique(index, return_inverse=True)
            values = (
                [variable.labels[at] for at in used]
                if variable.labels
                else values_of(variable, used)
            )
            parts.append(
                np.array([f"{variable.name}={_frames.label(it)}" for it in values], object)[place]
            )
        return list(map(", ".join, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Labels:
    """A list is empty where each label is its index."""

    states: Sequence[str] = ()
    actions: Sequence[str] = ()
    observations: Sequence[str] = ()


def join_labels(parts: Iterable[Any]) -> Labels:
    """The `labels` of each message, one after another."""
    chunks = [part.labels for part in parts]

    def joined(field: str, valuations: Sequence[wire.Valuations] = ()) -> Sequence[str]:
        if valuations and valuations[0].variables:
            return Spelt(valuations[0], b"".join(part.keys for part in valuations))
        return [text for chunk in chunks for text in getattr(chunk, field)]

    return Labels(
        joined("states", [chunk.state_valuations for chunk in chunks]),
        joined("actions", [chunk.action_valuations for chunk in chunks]),
        joined("observations"),
    )


def columns(name: str, rows: NDArray[Any], labels: Sequence[str]) -> dict[str, Any]:
    """A column of labels or, where they have variables, one for each of those."""
    return (
        labels.columns(rows)
        if isinstance(labels, Spelt)
        else {name: _display.labelled(rows, labels)}
    )


def state_index(count: int, labels: Sequence[str]) -> Any:
    """An index of the states, with a level for each variable."""
    if not isinstance(labels, Spelt):
        return _display.axis("state", count, labels)
    return _display.frame(labels.columns(np.arange(count))).set_index(labels.names).index


def policy_table(policy: Any, model: wire.Model) -> Any:
    """Turns a DataFrame or Series with a model's variables into a table of labels."""
    if not model.state_variables or not (_frames.is_frame(policy) or _frames.is_series(policy)):
        return policy
    frame = policy.reset_index() if any(policy.index.names) else policy
    for header, variables in ("state", model.state_variables), ("action", model.action_variables):
        names = [variable.name for variable in variables]
        if not names or not set(names) <= set(getattr(frame, "columns", ())):
            continue
        frame = frame.dropna(subset=names)
        spelt = [f"{name}=" + frame[name].astype(object).map(_frames.label) for name in names]
        frame = frame.drop(columns=names).assign(
            **{header: sum((", " + part for part in spelt[1:]), spelt[0])}
        )
    return frame if {"state", "action"} <= set(getattr(frame, "columns", ())) else policy
