"""Policies over the beliefs of a POMDP."""

from __future__ import annotations

import pathlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markval import _columns, _display
from markval import _wire_pb2 as wire
from markval._columns import Floats, Indices
from markval._files import Path
from markval._labels import Labels
from markval.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Vectors(_display.Record):
    """Alpha vectors. The policy takes the action of the one that is greatest at the belief.

    Attributes:
        values: A row for each vector. Costs count as negative rewards.
        actions: The action of each.
        stages: With a horizon, the step at which each is used.
    """

    values: Floats
    actions: Indices
    stages: Indices | None = None
    _labels: Labels = field(default_factory=Labels, repr=False)

    def act(self, beliefs: ArrayLike, stage: int = 0) -> Indices:
        """The action at one belief or at each of many, worked out here and not on the server."""
        used = self._used(stage)
        values = np.asarray(beliefs, float) @ self.values[used].T
        actions: Indices = self.actions[used][values.argmax(axis=-1)]
        return actions

    def save(self, path: Path, stage: int | None = None) -> None:
        """Writes a pomdp-solve ``.alpha`` file, which holds only one stage."""
        if stage is None and self.stages is not None and self.stages[-1] > 0:
            raise InputError("the policy has several stages; say which to save", "BAD_OPTION")
        used = self._used(stage or 0)
        rows = zip(self.actions[used].tolist(), self.values[used].tolist(), strict=True)
        pathlib.Path(path).write_text(
            "".join(f"{a}\n{' '.join(map(repr, v))}\n\n" for a, v in rows)
        )

    def to_pandas(self) -> Any:
        """A column for each state, and a row for each vector, indexed by its stage and action."""
        values = np.asarray(self.values)
        actions = _display.labelled(np.asarray(self.actions), self._labels.actions)
        keys = _display.frame({"stage": self.stages, "action": actions})
        index = keys.set_index(list(keys)).index
        states = _display.axis("state", values.shape[1], self._labels.states)
        return _display.pandas().DataFrame(values, index, states, copy=True)

    def _used(self, stage: int) -> slice:
        if self.stages is None:
            return slice(None)
        if not 0 <= stage <= self.stages[-1]:
            raise InputError(
                f"stage is {stage}; it must be from 0 to {self.stages[-1]}", "BAD_OPTION"
            )
        return slice(*np.searchsorted(self.stages, [stage, stage + 1]))


def join_vectors(parts: list[wire.Vectors], labels: Labels) -> Vectors:
    stages = _columns.join(parts, "stage", np.int32)
    return Vectors(
        _columns.join(parts, "values", np.float64).reshape(-1, parts[0].states),
        _columns.join(parts, "action", np.int32),
        stages if len(stages) else None,
        labels,
    )


def vector_chunks(vectors: Vectors) -> list[wire.Vectors]:
    columns: _columns.Columns = {
        "values": _columns.floats("values", np.ravel(vectors.values)),
        "action": _columns.indices("actions", vectors.actions),
        "stage": _columns.indices("stages", [] if vectors.stages is None else vectors.stages),
    }
    states = np.shape(vectors.values)[-1]
    return [wire.Vectors(states=states, **part) for part in _columns.chunks(columns)]
