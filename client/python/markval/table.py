"""Transitions as columns: a simulated log, or a model's table."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markval import _columns, _display, _labels
from markval import _wire_pb2 as wire

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("state", "action", "next_state", "lane", "observation"), np.int32),
    **dict.fromkeys(("state_vector", "next_state_vector"), np.float64),
    **dict.fromkeys(("reward", "probability", "low", "high", "holding_time"), np.float64),
    **dict.fromkeys(("terminated", "truncated"), np.bool_),
}


class Table(dict[str, NDArray[Any]]):
    """A dict of columns with a row for each transition, and with indices in place of labels.

    The states of a model that was not built are rows of their variables' values.
    """

    def __init__(
        self, columns: _columns.Columns, labels: _labels.Labels, model: wire.Model
    ) -> None:
        super().__init__(columns)
        self._labels = labels
        self._model = model

    def __repr__(self) -> str:
        rows = len(next(iter(self.values()), ()))
        return f"Table({rows} rows of {', '.join(self)})"

    def _repr_html_(self) -> str | None:
        return _display.html(self, {})

    def to_pandas(self) -> Any:
        """The rows with labels, and with the headers that `import_log` or `load_model` reads.

        Each variable also has a column, such as ``state.stock``.
        """
        labels = {
            "state": self._labels.states,
            "next_state": self._labels.states,
            "action": self._labels.actions,
            "observation": self._labels.observations,
        }
        columns: dict[str, Any] = {}
        variables: dict[str, Any] = {}
        for name, column in self.items():
            own = labels.get(name)
            if column.ndim == 2:
                for it, values in zip(self._model.state_variables, column.T, strict=True):
                    index = values.astype(np.int64) - it.low
                    columns[f"{name}.{it.name}"] = (
                        values if it.values else _labels.values_of(it, index)
                    )
            elif isinstance(own, _labels.Spelt):
                used, codes = np.unique(column, return_inverse=True)
                columns[name] = _display.labelled(codes, own.spell(used))
                variables |= {f"{name}.{n}": c for n, c in own.columns(column).items()}
            else:
                columns[name] = column if own is None else _display.labelled(column, own)
        if self._model.costs and "flow" in columns:  # This header says that flows are costs.
            columns["reward"] = 0.0
        headers = {"lane": "episode", "reward": "cost" if self._model.costs else "reward"}
        return _display.frame(columns | variables).rename(columns=headers)


def join_table(replies: list[Any], field: str, model: wire.Model) -> Table:
    parts = [getattr(reply, field) for reply in replies]
    headers = (
        {"probability": "rate", "reward": "flow"} if model.rates and field == "outcomes" else {}
    )
    columns = {}
    for name in (column.name for column in parts[0].DESCRIPTOR.fields):
        column = _columns.join(parts, name, _TYPES[name])
        if name.endswith("_vector") and len(column):
            column = column.reshape(-1, len(model.state_variables))
        if len(column):
            columns[headers.get(name, name.removesuffix("_vector"))] = column
    return Table(columns, _labels.join_labels(replies), model)
