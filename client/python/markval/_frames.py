"""pandas objects as typed columns, and Python values as labels."""

import datetime
import decimal
import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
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
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if hasattr(value, "closed_left"):  # An interval, as from ``pd.cut``.
        return re.sub(r"\.0\b", "", str(value))
    if isinstance(value, bool) or not isinstance(value, numbers.Real | decimal.Decimal):
        return str(value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    number = as_written(np.array(value)) if isinstance(value, np.float32) else value
    return repr(float(number) + 0.0).removesuffix(".0")


def as_written(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """Single floats as doubles, with 0.1 as 0.1 wherever six digits give the number back."""
    wide = values.astype(np.float64)
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(5 - np.floor(np.log10(np.abs(wide))), 0, 22)
        short = np.round(wide * scale) / scale
        return np.where(short.astype(np.float32) == values, short, wide)


def frame_of(arrays: Mapping[str, Any]) -> Any:
    """Arrays of one length as a DataFrame. One of two dimensions gives numbered columns."""
    columns: dict[str, Any] = {}
    for name, values in arrays.items():
        if np.ndim(values) == 2:
            columns |= {f"{name}_{i}": part for i, part in enumerate(np.transpose(values))}
        else:
            columns[name] = values
    try:
        return _display.frame(columns)
    except ValueError as error:
        raise InputError(f"the arrays do not make a table: {error}", "BAD_FILE") from None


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


def on_axes(name: str, values: Any, *labels: Sequence[object]) -> Any:
    """`in_order` on each axis that the value has. With no labels, an axis is numbered from 0."""
    for axis, own in enumerate(labels[: values.ndim] if hasattr(values, "iloc") else ()):
        wanted = own if len(own) else range(values.shape[axis])
        values = in_order(name, values, list(map(label, wanted)), axis)
    return values


def side_by_side(columns: dict[Any, Any]) -> dict[Any, Any]:
    """A table's columns, where a Series with the first one's index in another order follows it."""
    indexed = [name for name, values in columns.items() if hasattr(values, "iloc")]
    moved = {}
    for name in indexed[1:]:
        first, own = columns[indexed[0]].index, columns[name].index
        alike = len(own) == len(first) and not own.equals(first) and own.is_unique
        if alike and first.is_unique and own.isin(first).all():
            moved[name] = columns[name].reindex(first)
    return columns | moved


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
            if str(values.dtype).lower() == "float32":
                self._values = as_written(self._values.astype(np.float32))
            self.row_bytes = 8
            return
        try:
            self._values, distinct = values.factorize()
        except TypeError:  # Lists and arrays have no hash.
            self._values, distinct = values.map(label, na_action="ignore").factorize()
        self._texts = [label(value).strip(" \t") for value in distinct]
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
