"""Matplotlib figures of the DataFrames that results give."""

import importlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from markval.errors import InputError

_PANEL_INCHES = 4.2, 3.2
_PANELS_TO_A_ROW = 3
_MOST_PANELS = 9
_MOST_NAMES = 20  # On an axis, or in a legend.
_VALUES = "value", "gain", "bias"


def by_state(table: Any, fixed: Mapping[str, object]) -> Any:
    """A panel for each column, over the one or two levels of the index that have most values."""
    index = table.index.to_frame(index=False)
    if unknown := fixed.keys() - set(index):
        raise InputError(f"{min(unknown)} is not one of {', '.join(index)}", "BAD_OPTION")
    free = sorted((n for n in index if n not in fixed), key=lambda n: -index[n].nunique())
    axes = [name for name in index if name in free[:2]]
    held = {name: fixed.get(name, index[name].iloc[0]) for name in index if name not in axes}
    kept = np.all([np.ones(len(index), bool), *(index[n] == it for n, it in held.items())], axis=0)
    where = ", ".join(f"{name}={value}" for name, value in held.items())
    if not axes or not kept.any():
        raise InputError(f"there is no range of states to draw where {where}", "BAD_OPTION")
    # Each axis has a position for each value that the states have, in order.
    codes, ticks = zip(
        *(index[name][kept].factorize(sort=_is_numeric(index[name])) for name in axes), strict=True
    )
    names = sorted(table, key=lambda name: name not in _VALUES)[:_MOST_PANELS]
    figure, panels = _figure(len(names), where)
    for name, panel in zip(names, panels, strict=True):
        numbers, labels = _as_numbers(table[name][kept])
        grid = np.full([len(it) for it in ticks], np.nan)
        grid[codes] = np.where(np.isfinite(numbers), numbers, np.nan)
        if len(axes) == 1:
            _draw_line(panel, grid, ticks[0], smooth=name in _VALUES)
            _name_ticks(panel.yaxis, labels)
        else:
            colours = _pyplot().get_cmap("viridis", len(labels) or None)
            ends = {"vmin": -0.5, "vmax": len(labels) - 0.5} if labels else {}
            image = panel.imshow(grid.T, colours, origin="lower", aspect="auto", **ends)
            _name_ticks(figure.colorbar(image).ax.yaxis, labels)
            _name_ticks(panel.xaxis, list(ticks[0]))
            _name_ticks(panel.yaxis, list(ticks[1]))
            panel.set_ylabel(_plain(axes[1]))
        panel.set(title=_plain(name), xlabel=_plain(axes[0]))
    return figure


def lines(table: Any, title: str) -> Any:
    """A line for each column, or for those that rise highest."""
    figure, (panel,) = _figure(1, title)
    for name in table.max().nlargest(_MOST_NAMES // 2).index:
        values = zip(table.columns.names, name if isinstance(name, tuple) else [name], strict=True)
        label = ", ".join(f"{axis}={it}" for axis, it in values)
        panel.plot(table.index, table[name], label=_plain(label.removeprefix("state=")))
    panel.set_xlabel(table.index.name)
    if table.shape[1] > 1:
        figure.legend(loc="outside right center", fontsize="small")
    return figure


def draws(table: Any) -> Any:
    """A sweep's result against each column before it or, if there is none, its histogram."""
    result = "gain" if "gain" in table else "start_value"
    varied = list(table)[: list(table).index(result)][:_MOST_PANELS]
    figure, panels = _figure(max(len(varied), 1), "")
    for name, panel in zip(varied, panels, strict=False):
        panel.plot(table[name], table[result], ".")
        panel.set(xlabel=_plain(name), ylabel=result)
    if not varied:
        panels[0].hist(table[result][np.isfinite(table[result])], bins="auto")
        panels[0].set(xlabel=result, ylabel="draws")
    return figure


def _draw_line(panel: Any, heights: Any, ticks: Any, smooth: bool) -> None:
    if not _is_numeric(ticks):
        panel.plot(heights, "o")
        _name_ticks(panel.xaxis, list(ticks))
        return
    panel.plot(ticks, heights, drawstyle="default" if smooth else "steps-mid")
    if ticks.dtype.kind in "iu":
        panel.xaxis.get_major_locator().set_params(integer=True)


def _as_numbers(column: Any) -> tuple[Any, list[Any]]:
    """A column's numbers, or its codes and their labels."""
    if _is_numeric(column):
        return column.to_numpy(float, na_value=np.nan), []
    categories = column.astype("category").cat
    return np.where(categories.codes < 0, np.nan, categories.codes), list(categories.categories)


def _is_numeric(column: Any) -> bool:
    return column.dtype.kind in "iuf"


def _name_ticks(axis: Any, names: list[Any]) -> None:
    if names:
        numeric = not isinstance(names[0], str)
        step = math.ceil(len(names) / (_MOST_NAMES // 2 if numeric else _MOST_NAMES))
        slanted = {"rotation": 45, "ha": "right"} if axis.axis_name == "x" and not numeric else {}
        axis.set_ticks(range(0, len(names), step), list(map(_plain, names[::step])), **slanted)


def _plain(name: object) -> str:
    """Matplotlib would take text between dollar signs for mathematics."""
    return str(name).replace("$", r"\$")


def _figure(count: int, title: str) -> tuple[Any, list[Any]]:
    columns, rows = min(count, _PANELS_TO_A_ROW), math.ceil(count / _PANELS_TO_A_ROW)
    size = columns * _PANEL_INCHES[0], rows * _PANEL_INCHES[1]
    figure = _pyplot().figure(figsize=size, layout="constrained")
    if title:
        figure.suptitle(_plain(title))
    return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def _pyplot() -> Any:
    try:
        return importlib.import_module("matplotlib.pyplot")
    except ImportError as error:
        raise ImportError("plots need Matplotlib: pip install matplotlib") from error
