"""The ways in which users hold a model, turned into one row for each state-action pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markval import _columns, _frames
from markval import _wire_pb2 as wire
from markval.errors import InputError

# Gymnasium's base classes and the wrappers that change no transition or reward. A time limit is
# left out of the model, as its documentation says.
_ONLY_WATCH = {
    *("Env", "Wrapper", "OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "Monitor"),
    *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
}


def _check_none_stuck(states: Any, kept: Any, reward: float) -> None:
    if len(stuck := np.setdiff1d(states, states[kept])):
        raise InputError(f"every action of state {stuck[0]} pays {reward}", "BAD_MODEL")


@dataclass(frozen=True)
class Pairs:
    """A model's columns: those of `by_pair` have an entry for each row of `matrix`."""

    matrix: Any
    by_pair: _columns.Columns
    other_rewards: _columns.Columns = field(default_factory=dict)

    @property
    def states(self) -> int:
        return int(self.matrix.shape[1])

    def paying(self, reward: float, _states: Any, _actions: Any) -> Any:
        """Which of its rows have this reward."""
        return self.by_pair["reward"] == reward

    def without(self, reward: float) -> "Pairs":
        """Leaves out the pairs with this reward."""
        kept = self.by_pair["reward"] != reward
        if kept.all():
            return self
        _check_none_stuck(self.by_pair["state"], kept, reward)
        return Pairs(self.matrix[kept], _some(self.by_pair, kept), _some(self.other_rewards, kept))

    def requests(self) -> Iterator[_columns.Pieces]:
        """The upload, cut between rows where possible, which saves the server a copy."""
        first = self.matrix.indptr
        entries: _columns.Columns = {
            "next_state": _columns.indices("P's columns", self.matrix.indices),
            "probability": _columns.floats("P", self.matrix.data),
        }
        pair = entry = 0
        while pair < len(first) - 1 or entry < first[-1]:
            reach = first.dtype.type(min(entry + 4 * _columns.ROWS, first[-1]))
            whole = min(int(np.searchsorted(first, reach, "right")) - 1, pair + _columns.ROWS // 2)
            end = int(first[whole]) if whole > pair else int(reach)
            part = _columns.cut(self.by_pair, pair, whole) | _columns.cut(entries, entry, end)
            yield _columns.serialize(wire.CreateModelRequest(), "columns", part)
            pair, entry = whole, end
        yield from _reward_requests(self.other_rewards)


@dataclass(frozen=True)
class Outcomes:
    """A model's columns, with an entry for each transition."""

    states: int
    columns: _columns.Columns
    other_rewards: _columns.Columns = field(default_factory=dict)

    def paying(self, reward: float, states: Any, actions: Any) -> Any:
        """Which of some pairs have a transition with this reward."""
        found = self.columns["reward"] == reward
        keys = self.columns["action"][found].astype(np.int64) * self.states
        keys += self.columns["state"][found]
        return np.isin(actions.astype(np.int64) * self.states + states, keys)

    def without(self, reward: float) -> "Outcomes":
        """Leaves out those pairs."""
        if not (self.columns["reward"] == reward).any():
            return self
        kept = ~self.paying(reward, self.columns["state"], self.columns["action"])
        _check_none_stuck(self.columns["state"], kept, reward)
        return Outcomes(self.states, _some(self.columns, kept), _some(self.other_rewards, kept))

    def requests(self) -> Iterator[_columns.Pieces]:
        for part in _columns.cuts(self.columns):
            yield _columns.serialize(wire.CreateModelRequest(), "outcomes", part)
        yield from _reward_requests(self.other_rewards)


def _some(columns: _columns.Columns, kept: Any) -> _columns.Columns:
    return {name: column[kept] for name, column in columns.items()}


def _reward_requests(rewards: _columns.Columns) -> Iterator[_columns.Pieces]:
    for name, column in rewards.items():
        yield from _columns.array_chunks(wire.CreateModelRequest, "rewards", name, column)


def with_named_rewards(each: dict[str, Pairs | Outcomes]) -> Pairs | Outcomes:
    """One model, from a copy of it for each reward. The first reward is its own."""
    whole = next((it for it in each.values() if isinstance(it, Outcomes)), None)

    def reward(one: Pairs | Outcomes) -> Any:
        if isinstance(one, Outcomes):
            return one.columns["reward"]
        own, counts = one.by_pair["reward"], one.by_pair["successors"]
        return np.append(np.repeat(own, counts), own[counts == 0]) if whole else own

    rewards = {name: reward(one) for name, one in each.items()}
    first = next(iter(each))
    own = rewards.pop(first)
    if whole:
        return Outcomes(whole.states, whole.columns | {"reward": own}, rewards)
    return replace(each[first], other_rewards=rewards)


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
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return values.ndim == 3 and len(values) > 0
    sequence = isinstance(values, Sequence | np.ndarray) or np.ndim(values) == 3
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
    P: Any, r: Any, states: ArrayLike, actions: ArrayLike, termination: ArrayLike | None
) -> Pairs | Outcomes:
    """Row k of `P` and `r` belongs to action `actions[k]` in state `states[k]`."""
    matrix = _matrix("P", P)
    size = matrix.shape[0]
    state, action = (
        _columns.indices("states", states, size),
        _columns.indices("actions", actions, size),
    )
    if np.shape(r) == matrix.shape and matrix.shape[1] > 1:
        return _with_rewards(matrix, _matrix("r", r), state, action, termination)
    by_pair = {
        "state": state,
        "action": action,
        "reward": _columns.floats("r", r.todense() if _columns.is_sparse(r) else r, size),
        "successors": np.diff(matrix.indptr),
    }
    if termination is not None:
        by_pair["termination"] = _columns.floats("termination", termination, size)
    return Pairs(matrix, by_pair)


def _is_one_array(stack: Any) -> bool:
    """Whether it is one array of three dimensions, and not a list of matrices."""
    if isinstance(stack, np.ndarray):
        return stack.ndim == 3
    return _is_stack(stack) and not hasattr(stack[0], "shape")


def _by_action(P: Any, r: Any, layout: str | None) -> tuple[Any, Any]:
    """`P` as ``[A, S, S]``, and `r` too if it has the same shape."""
    if layout not in (None, "ass", "sas"):
        raise InputError(f"layout is {layout!r}; it must be 'ass' or 'sas'", "BAD_OPTION")
    if not _is_stack(P):
        square = np.ndim(P) == 2 and np.shape(P)[0] == np.shape(P)[1]
        return [P] if square else P, r
    rows, columns = np.shape(P[0])
    if layout is None and len(P) == rows == columns and _is_one_array(P):
        arrays = [_columns.numbers(n, x) for n, x in (("P", P), ("r", r)) if _is_one_array(x)]
        if not all(np.array_equal(array, array.swapaxes(0, 1)) for array in arrays):
            raise InputError(
                f"P has shape {arrays[0].shape}, so its first axis may be the action or the state; "
                'give layout="ass" for P[action, state, next], as in pymdptoolbox, or layout="sas" '
                "for P[state, action, next], as in QuantEcon",
                "BAD_MODEL",
            )
    if layout == "ass" or (layout is None and not len(P) == columns != rows):
        return P, r
    return (
        _columns.numbers("P", P).swapaxes(0, 1),
        _columns.numbers("r", r).swapaxes(0, 1) if _is_stack(r) else r,
    )


def aligned(
    P: Any, by_pair: dict[str, Any], states: Sequence[object], actions: Sequence[object]
) -> tuple[Any, dict[str, Any], list[str]]:
    """`P`, and values for each state or pair, with any pandas labels put in the model's order.

    Also returns the labels of the states, which are empty if no pandas object needs them.
    """
    layers = [P] if _frames.is_frame(P) else P
    frames = isinstance(layers, list | tuple) and any(map(_frames.is_frame, layers))
    if not frames and not any(hasattr(values, "iloc") for values in by_pair.values()):
        return P, by_pair, []
    first = layers[0] if frames or _is_stack(P) else P
    size = np.shape(first)[-1]
    named = (x for x in (first, *by_pair.values()) if hasattr(x, "iloc") and len(x) == size)
    index = next(named).index if _frames.is_frame(first) else range(size)
    if not _frames.is_frame(first):  # Text can only be labels, in the order of P's rows.
        index = next((x.index for x in named if _columns.has_text(x.index)), index)
    rows = list(map(_frames.label, states if len(states) else index))

    def align(name: str, values: Any) -> Any:
        if isinstance(values, list | tuple):
            return [_frames.on_axes(name, layer, rows, rows) for layer in values]
        chain = not _is_stack(layers) or len(layers) == 1
        square = chain and np.shape(values) == (size, size)
        return _frames.on_axes(name, values, rows, rows if square else actions)

    return (
        align("P", layers) if frames else P,
        {name: align(name, values) for name, values in by_pair.items()},
        rows,
    )


def aligned_pairs(
    P: Any, by_pair: dict[str, Any], states: Sequence[object]
) -> tuple[Any, dict[str, Any]]:
    """The same for a row to each pair, whose order is that of the first pandas object."""
    if _frames.is_frame(P):
        wanted = states if len(states) else range(P.shape[1])
        P = _frames.in_order("P", P, list(map(_frames.label, wanted)), axis=1)
    columns = _frames.side_by_side({"P": P, **by_pair})
    indexed = [name for name, values in columns.items() if hasattr(values, "iloc")]
    if len(indexed) == 1 and indexed != ["P"]:
        own = columns[indexed[0]].index
        if (
            own.dtype.kind == "i"
            and (own != np.sort(own)).any()
            and own.isin(range(len(own))).all()
        ):
            raise InputError(
                f"the index of {indexed[0]} is shuffled; give its .to_numpy() if it is in the "
                "order of P's rows, or its .sort_index() if the index numbers them",
                "BAD_MODEL",
            )
    return columns.pop("P"), columns


def from_stack(
    P: Any, r: Any, termination: ArrayLike | None, layout: str | None
) -> Pairs | Outcomes:
    """`P[a][s, y]`, with `r[s, a]`, `r[s]` or `r[a][s, y]`, and `termination[s, a]`."""
    P, r = _by_action(P, r, layout)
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
        if array.shape == (size,) or (isinstance(values, np.matrix) and array.size == size):
            return np.repeat(array, count)
        if array.shape != (size, count):
            raise InputError(
                f"{name} has shape {array.shape}; it must be [S, A] = {(size, count)}", "BAD_MODEL"
            )
        return array.ravel()

    states, actions = np.divmod(np.arange(size * count), count)
    if count == 1 and size > 1 and not _is_stack(r) and np.shape(r) == (size, size):
        r = [r]
    if _is_stack(r):
        rewards = _layers("r", r)
        if [reward.shape for reward in rewards] != [layer.shape for layer in layers]:
            raise InputError("r has three dimensions, so it must have the shape of P", "BAD_MODEL")
        return _with_rewards(
            _interleave(layers), _interleave(rewards), states, actions, termination
        )
    ends = None if termination is None else by_pair("termination", termination)
    return from_rows(_interleave(layers), by_pair("r", r), states, actions, ends)


def _with_rewards(
    matrix: Any, rewards: Any, states: Any, actions: Any, termination: ArrayLike | None
) -> Outcomes:
    """`rewards` has the shape of `matrix`, whose rows are pairs."""
    if termination is not None:
        raise InputError("with termination, r must be each pair's expected reward", "BAD_MODEL")
    # A row with no entries gets a zero, so that its sum is refused and not taken for terminal.
    entries, empty = matrix.tocoo(), np.flatnonzero(np.diff(matrix.indptr) == 0)
    pair, successor = np.append(entries.row, empty), np.append(entries.col, states[empty])
    chance = np.append(entries.data, 0.0 * empty)
    pays = np.asarray(rewards[pair, successor]).ravel()
    return _outcomes(matrix.shape[1], states[pair], actions[pair], successor, chance, pays)


def _outcomes(states: int, *columns: ArrayLike) -> Outcomes:
    kinds: dict[str, Any] = {
        **dict.fromkeys(("state", "action", "next_state"), _columns.indices),
        **dict.fromkeys(("probability", "reward"), _columns.floats),
        "terminated": _columns.flags,
    }
    given = zip(kinds.items(), columns, strict=False)
    return Outcomes(states, {name: convert(name, column) for (name, convert), column in given})


def _check_unchanged(env: Any) -> None:
    """Refuses a wrapper whose own `step` or `reset` may depart from the environment's table."""
    while env is not getattr(env, "unwrapped", env):
        for kind in type(env).__mro__:
            if vars(kind).keys() & {"step", "reset"} and kind.__name__ not in _ONLY_WATCH:
                raise InputError(
                    f"the wrapper {type(env).__name__} may change the environment, and its table P "
                    "does not show that; learn the wrapped environment with "
                    "create_session(env=env) and train",
                    "BAD_MODEL",
                )
        env = env.env


def from_env(env: Any) -> tuple[Outcomes, ArrayLike | None]:
    """The table of a Gymnasium toy-text environment, and its start distribution."""
    inner = getattr(env, "unwrapped", env)
    if not isinstance(table := getattr(inner, "P", None), dict):
        raise InputError(f"{inner} has no transition table P; stream it to a session", "BAD_MODEL")
    _check_unchanged(env)
    stepping = [kind for kind in type(inner).__mro__ if "step" in vars(kind)]
    if any(kind.__module__.startswith("gymnasium.envs") for kind in stepping[1:]):
        raise InputError(
            f"{stepping[0].__name__} has a step of its own, which the table P may not show; "
            "learn it with create_session(env=env) and train",
            "BAD_MODEL",
        )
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
