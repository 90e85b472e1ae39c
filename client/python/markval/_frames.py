"""pandas objects as typed columns, and Python values as labels."""

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markval import _display
from markval import _wire_pb2 as wire
from markval.errors import InputError

_CHUNK_BYTES = 2 << 20
_MOST_ROWS = 1 << 16
_LARGEST_EXACT = 2**53


def is_frame(value: object) -> bool:
    return hasattr(value, "to_csv") and hasattr(value, "columns")


def is_series(value: object) -> bool:
    return hasattr(value, "to_frame") and hasattr(value, "iloc")


def label(value: object) -> str:
    """The label of a value. Equal values have one label: 3, 3.0 and ``np.int8(3)`` are ``3``."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, tuple | list):
        parts = [repr(str(part)) if isinstance(part, str) else label(part) for part in value]
        return f"({', '.join(parts)}{',' if len(parts) == 1 else ''})"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return str(value)
    whole = isinstance(value, numbers.Integral) or float(value).is_integer()
    return str(int(value)) if whole else repr(float(value))  # type: ignore[call-overload]


def by_state(series: Any, header: str, header_by_pair: str) -> Any:
    """A Series as a table. Its index has states or, if its last level is `action`, pairs."""
    index = series.index
    by_pair = index.nlevels > 1 and index.names[-1] == "action"
    columns = {"state": (index.droplevel(-1) if by_pair else index).to_flat_index()}
    if by_pair:
        columns["action"] = index.get_level_values(-1)
    return _display.frame(columns | {header_by_pair if by_pair else header: series.array})


def in_order(name: str, values: Any, labels: Sequence[str], axis: int = 0) -> Any:
    """A Series or DataFrame, with an axis in the order of some labels. Any other value as it is.

    An axis that only counts from 0 goes by position, unless those numbers are the labels.
    """
    if not (is_frame(values) or (is_series(values) and axis == 0)):
        return values
    own = list(map(label, values.axes[axis]))
    if sorted(own) == sorted(labels):
        position = {text: at for at, text in enumerate(own)}
        return values.take([position[text] for text in labels], axis=axis)
    if _display.numbered(own) or (_display.numbered(labels) and not any(map(str.isdigit, own))):
        return values
    raise InputError(
        f"{name} has the labels {_display.brief(own)}; they must be {_display.brief(list(labels))}",
        "BAD_OPTION",
    )


def chances(name: str, series: Any, labels: Sequence[str]) -> NDArray[np.float64]:
    """A Series of chances as one for each label, which is 0 where it has none."""
    position = {text: at for at, text in enumerate(labels)}
    if not all(label(key) in position for key in series.index):
        return np.asarray(in_order(name, series, labels), np.float64)
    places = [position[label(key)] for key in series.index]
    return np.bincount(places, series, len(labels)).astype(np.float64)


class _Column:
    """Numbers, or else codes of texts."""

    def __init__(self, name: str, values: Any) -> None:
        self._name = name
        self._texts: list[str] | None = None
        kind = getattr(values.dtype, "kind", "O")
        if kind == "m":
            values, kind = values.dt.total_seconds(), "f"
        if kind == "f" or (kind in "iu" and not (values.abs() > _LARGEST_EXACT).any()):
            plain = isinstance(values.dtype, np.dtype)
            self._values = values.to_numpy() if plain else values.to_numpy(float, na_value=np.nan)
            self.row_bytes = 8
            return
        try:
            self._values, distinct = values.factorize()
        except TypeError:  # Lists and arrays have no hash.
            self._values, distinct = values.map(label, na_action="ignore").factorize()
        texts = distinct.astype(str) if kind == "M" else map(label, distinct)
        self._texts = [text.strip(" \t") for text in texts]
        sizes = [len(text.encode()) + 4 for text in self._texts]
        self.row_bytes = 4 + (0 if sum(sizes) < 1000 else max(sizes))

    def chunk(self, begin: int, end: int) -> wire.FrameColumn:
        values = self._values[begin:end]
        if self._texts is None:
            return wire.FrameColumn(name=self._name, number=values.astype("<f8").tobytes())
        codes, used = _display.pandas().factorize(values)
        text = [self._texts[code] if code >= 0 else "" for code in used.tolist()]
        return wire.FrameColumn(name=self._name, code=codes.astype("<i4").tobytes(), text=text)


def frame_chunks(frame: Any) -> Iterator[wire.Frame]:
    """A DataFrame's columns, with those of its index that have names or that label a matrix."""
    headers = list(map(label, frame.columns))
    columns = [_Column(header, frame.iloc[:, at]) for at, header in enumerate(headers)]
    index = frame.index
    for level, name in reversed(list(enumerate(index.names))):
        labels_rows = name is None and len(index) <= len(headers) and index.nlevels == 1
        if (name is not None and label(name) not in headers) or labels_rows:
            values = index.get_level_values(level).to_series()
            columns.insert(0, _Column("" if name is None else label(name), values))
    if not columns:
        raise InputError("the DataFrame has no columns", "BAD_FILE")
    rows = max(1, min(_MOST_ROWS, _CHUNK_BYTES // sum(column.row_bytes for column in columns)))
    return (
        wire.Frame(columns=[column.chunk(begin, begin + rows) for column in columns])
        for begin in range(0, max(len(frame), 1), rows)
    )
