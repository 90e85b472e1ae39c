"""The ways in which users hold a model, turned into one row for each state-action pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markval import _columns
from markval import _wire_pb2 as wire
from markval.errors import InputError


def _check_none_stuck(states: Any, kept: Any, reward: float) -> None:
    if len(stuck := np.setdiff1d(states, states[kept])):
        raise InputError(f"every action of state {stuck[0]} pays {reward}", "BAD_MODEL")


@dataclass(frozen=True)
class Pairs:
    """A model's columns: those of `by_pair` have an entry for each row of `matrix`."""

    matrix: Any
    by_pair: _columns.Columns

    @property
    def states(self) -> int:
        return int(self.matrix.shape[1])

    def without(self, reward: float) -> "Pairs":
        """Leaves out the pairs with this reward."""
        kept = self.by_pair["reward"] != reward
        if kept.all():
            return self
        _check_none_stuck(self.by_pair["state"], kept, reward)
        return Pairs(
            self.matrix[kept], {name: column[kept] for name, column in self.by_pair.items()}
        )

    def requests(self) -> Iterator[bytes]:
        """The upload, cut between rows where possible, which saves the server a copy."""
        first = self.matrix.indptr
        entries: _columns.Columns = {
            "next_state": _columns.indices("P's columns", self.matrix.indices),
            "probability": _columns.floats("P", self.matrix.data),
        }
        pair = entry = 0
        while pair < len(first) - 1 or entry < first[-1]:
            reach = first.dtype.type(min(entry + 2 * _columns.ROWS, first[-1]))
            whole = min(int(np.searchsorted(first, reach, "right")) - 1, pair + _columns.ROWS // 2)
            end = int(first[whole]) if whole > pair else int(reach)
            part = _columns.cut(self.by_pair, pair, whole) | _columns.cut(entries, entry, end)
            yield _columns.serialize(wire.CreateModelRequest(), "columns", part)
            pair, entry = whole, end


@dataclass(frozen=True)
class Outcomes:
    """A model's columns, with an entry for each transition."""

    states: int
    columns: _columns.Columns

    def without(self, reward: float) -> "Outcomes":
        """Leaves out the pairs of which some transition has this reward."""
        barred = self.columns["reward"] == reward
        if not barred.any():
            return self
        pairs = self.columns["action"].astype(np.int64) * self.states + self.columns["state"]
        kept = ~np.isin(pairs, pairs[barred])
        _check_none_stuck(self.columns["state"], kept, reward)
        return Outcomes(self.states, {name: column[kept] for name, column in self.columns.items()})

    def requests(self) -> Iterator[bytes]:
        for part in _columns.cuts(self.columns):
            yield _columns.serialize(wire.CreateModelRequest(), "outcomes", part)


def _matrix(name: str, values: Any) -> Any:
    array = values if _columns.is_sparse(values) else _columns.numbers(name, values)
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} has shape {array.shape} and type {array.dtype}; it must be a real matrix",
            "BAD_MODEL",
        )
    return _columns.csr(array)


def _is_stack(values: Any) -> bool:
    """Whether it is a sequence of matrices."""
    sequence = np.iterable(values) and not _columns.is_sparse(values)
    return sequence and len(values) > 0 and np.ndim(values[0]) == 2


def _layers(name: str, stack: Any) -> list[Any]:
    return [_matrix(f"{name}[{action}]", layer) for action, layer in enumerate(stack)]


def _interleave(layers: list[Any]) -> Any:
    """Each action's matrix as one, with its rows in order of state and then action."""
    from scipy import sparse  # Slow to import.

    if len(layers) == 1:
        return layers[0]
    order = np.arange(len(layers) * layers[0].shape[0]).reshape(len(layers), -1).T.ravel()
    return sparse.vstack(layers, format="csr")[order]


def from_rows(
    P: Any, r: ArrayLike, states: ArrayLike, actions: ArrayLike, termination: ArrayLike | None
) -> Pairs:
    """Row k of `P` and `r` belongs to action `actions[k]` in state `states[k]`."""
    matrix = _matrix("P", P)
    size = matrix.shape[0]
    by_pair = {
        "state": _columns.indices("states", states, size),
        "action": _columns.indices("actions", actions, size),
        "reward": _columns.floats("r", r, size),
        "successors": np.diff(matrix.indptr),
    }
    if termination is not None:
        by_pair["termination"] = _columns.floats("termination", termination, size)
    return Pairs(matrix, by_pair)


def _by_action(P: Any, layout: str | None) -> Any:
    """`P` as ``[A, S, S]``."""
    if layout not in (None, "ass", "sas"):
        raise InputError(f"layout is {layout!r}; it must be 'ass' or 'sas'", "BAD_OPTION")
    if layout is None and _is_stack(P):
        rows, columns = np.shape(P[0])
        layout = "sas" if len(P) == columns != rows else "ass"
    return _columns.numbers("P", P).swapaxes(0, 1) if layout == "sas" else P


def from_stack(
    P: Any, r: Any, termination: ArrayLike | None, layout: str | None
) -> Pairs | Outcomes:
    """`P[a][s, y]`, with `r[s, a]`, `r[s]` or `r[a][s, y]`, and `termination[s, a]`."""
    P = _by_action(P, layout)
    if not _is_stack(P):
        raise InputError(
            "P must have shape [A, S, S], or else a row for each pair, with states= and actions=",
            "BAD_MODEL",
        )
    layers = _layers("P", P)
    count, size = len(layers), layers[0].shape[1]
    for action, layer in enumerate(layers):
        if layer.shape != (size, size):
            raise InputError(
                f"P[{action}] has shape {layer.shape}; for [A, S, S] it must be {(size, size)}",
                "BAD_MODEL",
            )

    def by_pair(name: str, values: Any) -> Any:
        array = _columns.numbers(name, values.toarray() if _columns.is_sparse(values) else values)
        if array.shape == (size,):
            return np.repeat(array, count)
        if array.shape != (size, count):
            raise InputError(
                f"{name} has shape {array.shape}; it must be [S, A] = {(size, count)}", "BAD_MODEL"
            )
        return array.ravel()

    if _is_stack(r):
        if termination is not None:
            raise InputError("with termination, r must be the expected reward [S, A]", "BAD_MODEL")
        return _with_rewards(layers, r)
    states, actions = np.divmod(np.arange(size * count), count)
    ends = None if termination is None else by_pair("termination", termination)
    return from_rows(_interleave(layers), by_pair("r", r), states, actions, ends)


def _with_rewards(layers: list[Any], r: Any) -> Outcomes:
    rewards = _layers("r", r)
    if [reward.shape for reward in rewards] != [layer.shape for layer in layers]:
        raise InputError("r has three dimensions, so it must have the shape of P", "BAD_MODEL")
    parts = []
    for action, (layer, reward) in enumerate(zip(layers, rewards, strict=True)):
        # A row with no entries gets a zero, so that its sum is refused and not taken for terminal.
        entries, empty = layer.tocoo(), np.flatnonzero(np.diff(layer.indptr) == 0)
        state, successor = np.append(entries.row, empty), np.append(entries.col, empty)
        chance = np.append(entries.data, 0.0 * empty)
        pays = np.asarray(reward[state, successor]).ravel()
        parts.append((state, np.full(len(state), action), successor, chance, pays))
    return _outcomes(layers[0].shape[1], *map(np.concatenate, zip(*parts, strict=True)))


def _outcomes(states: int, *columns: ArrayLike) -> Outcomes:
    kinds: dict[str, Any] = {
        **dict.fromkeys(("state", "action", "next_state"), _columns.indices),
        **dict.fromkeys(("probability", "reward"), _columns.floats),
        "terminated": _columns.flags,
    }
    given = zip(kinds.items(), columns, strict=False)
    return Outcomes(states, {name: convert(name, column) for (name, convert), column in given})


def from_env(env: Any) -> tuple[Outcomes, ArrayLike | None]:
    """The table of a Gymnasium toy-text environment, and its start distribution."""
    inner = getattr(env, "unwrapped", env)
    if not isinstance(table := getattr(inner, "P", None), dict):
        raise InputError(f"{inner} has no transition table P; stream it to a session", "BAD_MODEL")
    if getattr(inner, "fickle_passenger", False):
        raise InputError("a fickle passenger's moves are not in Taxi's table P", "BAD_MODEL")
    rows = [(s, a, *outcome) for s in table for a in table[s] for outcome in table[s][a]]
    state, action, chance, successor, reward, ends = np.array(rows, dtype=float).T
    start = getattr(inner, "initial_state_distrib", None)
    return _outcomes(len(table), state, action, successor, chance, reward, ends), start


def sensor_rows(observations: Any) -> Any:
    """`O[a][y, z]` as a row for each next state and action."""
    if not _is_stack(observations):
        raise InputError("observations must have shape [A, S, Z]", "BAD_MODEL")
    layers = _layers("observations", observations)
    if len({layer.shape for layer in layers}) != 1:
        raise InputError("the matrices of observations must have one shape", "BAD_MODEL")
    return _interleave(layers)
