"""Results as short text, as pandas DataFrames, and as a notebook shows them."""

import dataclasses
import importlib.util
from collections.abc import Collection, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markval.errors import InputError

_MOST_ITEMS = 5
_MOST_LETTERS = 60
_MOST_ROWS = 24


def describe(owner: object, /, *first: object, **fields: object) -> str:
    """A repr of bounded length, without the fields that are None."""
    named = (f"{name}={brief(value)}" for name, value in fields.items() if value is not None)
    return f"{type(owner).__name__}({', '.join([*map(brief, first), *named])})"


def brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    if isinstance(value, str):
        return repr(value if len(value) <= _MOST_LETTERS else value[:_MOST_LETTERS] + "...")
    if isinstance(value, np.ndarray) and value.ndim != 1:
        return f"<{'x'.join(map(str, value.shape))} array>"
    if isinstance(value, np.ndarray | list | tuple):
        more = [f"... {len(value)} in all"] if len(value) > _MOST_ITEMS else []
        text = ", ".join([*map(brief, value[:_MOST_ITEMS]), *more])
        return f"({text})" if isinstance(value, tuple) else f"[{text}]"
    return str(value)


class Record:
    """The base of results that are dataclasses, which must be declared with ``repr=False``."""

    def __repr__(self: Any) -> str:
        shown = (field.name for field in dataclasses.fields(self) if field.repr)
        return describe(self, **{name: getattr(self, name) for name in shown})


class Row(Record):
    """A result that is one row of a table."""

    def to_pandas(self) -> Any:
        """One row, with a column for each attribute."""
        return pandas().DataFrame([vars(self)])


def html(result: Any, facts: Mapping[str, object]) -> str | None:
    """A line of facts over a result's table. Without pandas, None has a notebook show its repr."""
    if importlib.util.find_spec("pandas") is None:
        return None
    line = ", ".join(
        f"{name.replace('_', ' ')} {fact if isinstance(fact, str) else brief(fact)}"
        for name, fact in facts.items()
        if fact is not None
    )
    table = result.to_pandas().to_html(max_rows=_MOST_ROWS, max_cols=_MOST_ROWS, notebook=True)
    return f"<p>{escape(line)}</p>{table}"


def pandas() -> Any:
    try:
        return importlib.import_module("pandas")
    except ImportError as error:
        raise ImportError(
            "tables and plots need pandas: pip install pandas", name="pandas"
        ) from error


def check_table(table: str, tables: Collection[str]) -> None:
    if table not in tables:
        choices = ", ".join(map(repr, tables))
        raise InputError(f"table is {table!r}; here it must be one of {choices}", "BAD_OPTION")


def numbered(labels: Sequence[str]) -> bool:
    return len(labels) == 0 or (
        labels[0] == "0" and all(x == str(at) for at, x in enumerate(labels))
    )


def axis(name: str, count: int, labels: Sequence[str] = ()) -> Any:
    """An index of labels or, where they are just the indices, of those."""
    return pandas().Index(range(count) if numbered(labels) else list(labels), name=name)


def labelled(indices: NDArray[Any], labels: Sequence[str]) -> Any:
    """A column of the same, in which -1 is missing."""
    if not numbered(labels):
        return pandas().Categorical.from_codes(indices, list(labels))
    missing = indices < 0
    return pandas().arrays.IntegerArray(indices, missing) if missing.any() else indices


def frame(columns: Mapping[str, Any], index: Any = None) -> Any:
    """A copy of the columns that are not None."""
    return pandas().DataFrame({n: c for n, c in columns.items() if c is not None}, index)


def by_action(values: NDArray[Any], index: Any, actions: Sequence[str]) -> Any:
    return pandas().DataFrame(values, index, axis("action", values.shape[1], actions), copy=True)


def weights_frame(weights: NDArray[Any], actions: Sequence[str]) -> Any:
    index = axis("feature", len(weights))
    return (
        by_action(weights, index, actions)
        if weights.ndim == 2
        else frame({"weight": weights}, index)
    )
