"""Transitions as columns: a simulated log, or a model's table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markval import _columns, _display
from markval import _wire_pb2 as wire

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("state", "action", "next_state", "lane", "observation"), np.int32),
    **dict.fromkeys(("reward", "probability"), np.float64),
    **dict.fromkeys(("terminated", "truncated"), np.bool_),
}


class Table(dict[str, NDArray[Any]]):
    """A dict of columns with a row for each transition, and with indices in place of labels."""

    def __init__(self, columns: _columns.Columns, labels: wire.Labels, costs: bool) -> None:
        super().__init__(columns)
        self._labels = labels
        self._headers = {"lane": "episode", "reward": "cost" if costs else "reward"}

    def __repr__(self) -> str:
        rows = len(next(iter(self.values()), ()))
        return f"Table({rows} rows of {', '.join(self)})"

    def to_pandas(self) -> Any:
        """The rows with labels, and with the headers that `import_log` or `load_model` reads."""
        labels = {
            "state": self._labels.states,
            "next_state": self._labels.states,
            "action": self._labels.actions,
            "observation": self._labels.observations,
        }
        columns = {
            n: _display.labelled(c, labels[n]) if n in labels else c for n, c in self.items()
        }
        return _display.frame(columns).rename(columns=self._headers)


def join_table(replies: list[Any], field: str, costs: bool) -> Table:
    parts = [getattr(reply, field) for reply in replies]
    names = (column.name for column in parts[0].DESCRIPTOR.fields if column.name in _TYPES)
    columns = {name: _columns.join(parts, name, _TYPES[name]) for name in names}
    filled = {name: column for name, column in columns.items() if len(column)}
    return Table(filled, _columns.join_labels(replies), costs)
