"""The forms in which features are given, and the models that they see."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markval import _columns, _display
from markval import _wire_pb2 as wire
from markval._columns import Floats
from markval._files import Path, table_parts
from markval._frames import by_state, is_frame, is_series
from markval.errors import InputError

TableLike = Path | ArrayLike
"""The path of a table, a DataFrame, a Series by state label, or a NumPy or SciPy matrix."""

FeaturesLike = str | TableLike
"""A spec such as ``"grid:81"``, as `Client.create_session` lists them; a matrix with a row for
each state, or for each pair (also as ``[S, A, K]``); the number of each state's group, for a
partition; or the `pathlib.Path` of a table."""


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """The weights w solve ``w = reward + gamma * transitions @ w``. `transitions` is sparse."""

    reward: Floats
    transitions: Any

    def __repr__(self) -> str:
        return _display.describe(self, reward=self.reward, transitions=self.transitions.nnz)

    def to_pandas(self) -> Any:
        """A row for each entry of `transitions` other than zero."""
        entries = self.transitions.tocoo()
        return _display.frame(
            {"feature": entries.row, "next_feature": entries.col, "transition": entries.data}
        )


def table_chunks(name: str, table: TableLike | None) -> list[wire.NumberTable]:
    if table is None:
        return []
    if is_series(table):
        table = by_state(table, "value", "value")
    if isinstance(table, str | os.PathLike) or is_frame(table):
        return [wire.NumberTable(**part) for part in table_parts(table)]
    array: Any = table if _columns.is_sparse(table) else _columns.numbers(name, table)
    if array.ndim == 0 or 0 in array.shape or array.dtype.kind not in "biuf":
        raise InputError(f"{name} has shape {array.shape}; it must be a real matrix", "BAD_OPTION")
    if isinstance(array, np.ndarray) and array.ndim == 1:  # This needs no SciPy.
        ones = np.ones(len(array), np.int32)
        column: _columns.Columns = {
            "entries": ones,
            "column": 0 * ones,
            "value": array.astype(np.float64),
        }
        return [wire.NumberTable(columns=1, **c) for c in _columns.chunks(column)]
    matrix = _columns.csr(array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1))
    columns = {
        "entries": np.diff(matrix.indptr),
        "column": matrix.indices,
        "value": matrix.data.astype(np.float64, copy=False),
    }
    return [wire.NumberTable(columns=matrix.shape[1], **c) for c in _columns.chunks(columns)]


def encode_features(
    features: FeaturesLike | None, table: TableLike | None
) -> tuple[str, list[wire.NumberTable]]:
    """The spec, and the chunks of the table."""
    if features is None or isinstance(features, str):
        return features or ("" if table is None else "raw"), table_chunks("feature_table", table)
    if table is not None:
        raise InputError("features and feature_table are both tables; give one", "BAD_OPTION")
    given: Any = by_state(features, "group", "group") if is_series(features) else features
    if not isinstance(given, os.PathLike) and not _columns.is_sparse(given) and np.ndim(given) == 1:
        groups = _columns.indices("features, as each state's group,", given)
        if len(groups) == 0 or groups.min() < 0:
            raise InputError("a partition needs a group from 0 up for each state", "BAD_OPTION")
        given = _columns.csr((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))
    return "raw", table_chunks("features", given)


def join_weights(parts: list[wire.Weights]) -> Floats:
    """A row for each feature, where it has a weight for each action."""
    values = _columns.join(parts, "values", np.float64)
    features = max(part.features for part in parts)
    return values.reshape(features, -1) if 0 < features < len(values) else values


def join_model(parts: list[wire.FeatureModel]) -> FeatureModel:
    from scipy import sparse  # Slow to import.

    reward = _columns.join(parts, "reward", np.float64)
    rows = _columns.join(parts, "row", np.int32)
    columns = _columns.join(parts, "column", np.int32)
    values = _columns.join(parts, "transition", np.float64)
    return FeatureModel(reward, sparse.csr_array((values, (rows, columns)), (len(reward),) * 2))
