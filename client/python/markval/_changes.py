"""Other rewards, probabilities and parameters, for one question or for each draw of a sweep."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markval import _columns, _frames, _rules
from markval import _wire_pb2 as wire
from markval.errors import InputError
from markval.features import table_chunks
from markval.table import Table

if TYPE_CHECKING:
    from markval.model import Model

_UNLISTED = (
    "probabilities is neither shaped like P nor a table of transitions, so it does not say whose "
    "each number is; add transitions=, with the DataFrame or sparse matrix that lists them"
)


@dataclass(frozen=True, eq=False)
class Origin:
    """How a model was given in arrays, so that other numbers may be given in the same way."""

    arrays: bool = False
    """It was given in arrays at all."""
    sorted_chain: bool = False
    """`P` was one matrix, whose entries were stored by row and then column."""
    state_first: bool = False
    """`P` was ``[S, A, S]``."""
    pairs: tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]] | None = None
    """If `P` had a row for each pair: its state, its action, and whether it was left out."""

    @cached_property
    def order(self) -> NDArray[np.intp] | slice:
        """The row of each of the model's pairs, which are sorted by state and action."""
        assert self.pairs is not None
        states, actions, barred = self.pairs
        rows = np.lexsort((actions, states))
        rows = rows[~barred[rows]]
        return slice(None) if np.array_equal(rows, np.arange(len(states))) else rows


class Changes:
    """Sorts the options that change numbers into plain `fields` and `arrays` of a ``Question``."""

    def __init__(self, model: "Model", options: Mapping[str, Any], sweep: bool) -> None:
        self._model, self._sweep = model, sweep
        self._states, self._actions = model._message.states, model._message.actions
        self.fields: dict[str, Any] = {}
        self.arrays: list[tuple[str, str, NDArray[Any]]] = []
        """The field, name and numbers of each."""
        self.reward_table: list[wire.NumberTable] = []
        if isinstance(reward := options.get("reward", ""), str):
            self.fields["reward"] = reward
        else:
            self._add_weights(reward)
        if "parameters" in options:
            self._add_parameters(options["parameters"])
        if "rewards" in options:
            self._add_rewards(options["rewards"])
        if "probabilities" in options:
            given, listed = options["probabilities"], options.get("transitions")
            chances = self._chances(given) if listed is None else self._listed(given, listed)
            self.arrays.append(("probabilities", "", chances))
        elif "transitions" in options:
            raise InputError("transitions goes with probabilities", "BAD_OPTION")
        if sweep:
            draws = self.fields["draws"] = max(
                (len(a) for *_, a in self.arrays if a.ndim), default=0
            )
            self.arrays = [
                (field, name, np.repeat(a, draws, axis=0) if a.ndim > 1 and len(a) == 1 else a)
                for field, name, a in self.arrays
            ]
        if sweep and not self.fields["draws"]:
            raise InputError(
                "a sweep needs an array with a row for each draw, in parameters, rewards, "
                "probabilities or the weights of reward",
                "BAD_OPTION",
            )

    def _add_weights(self, weights: Any) -> None:
        if not hasattr(weights, "items") or len(weights) == 0:
            raise InputError("reward must be a name, or a dict of names and weights", "BAD_OPTION")
        fixed = self.fields["mixture"] = []
        for name, weight in weights.items():
            array = _columns.numbers(f"the weight of {name!r}", weight)
            if array.ndim:
                self.arrays.append(("varied_mixture", name, array))
            else:
                fixed.append(wire.Parameter(name=name, value=float(array)))

    def _add_parameters(self, given: Any) -> None:
        model, fixed = self._model._described(), {}
        for name, value in given.items():
            array = _columns.numbers(f"the parameter {name!r}", value)
            length = sum(it.name.startswith(f"{name}[") for it in model.parameters)
            if array.ndim <= bool(length):
                fixed[name] = array
            elif not length:
                self.arrays.append(("varied", name, array))
            elif array.shape[-1] == length:
                self.arrays += [("varied", f"{name}[{i}]", array[..., i]) for i in range(length)]
            else:
                raise InputError(f"the parameter {name!r} must be a list of {length}", "BAD_OPTION")
        self.fields["parameters"] = _rules.parameters(fixed, model)

    def _add_rewards(self, given: Any) -> None:
        if isinstance(given, str | os.PathLike) or "state" in getattr(given, "columns", ()):
            self.reward_table = table_chunks("rewards", given)
            return
        for name, values in given.items() if isinstance(given, Mapping) else [("", given)]:
            self.arrays.append(("rewards", name, self._reward(name or "rewards", values)))

    def _reward(self, name: str, values: Any) -> NDArray[Any]:
        if _frames.is_series(values) and values.index.nlevels == 2 and not self._sweep:
            values = values.unstack()
        if hasattr(values, "iloc"):
            states, actions = self._model.labels()
            by_draw = self._sweep and _frames.is_frame(values)
            values = (
                _frames.in_order(name, values, states, axis=1)
                if by_draw
                else _frames.on_axes(name, values, states, actions)
            )
        array = _columns.numbers(name, values.toarray() if _columns.is_sparse(values) else values)
        origin, pairs = self._model._origin, self._model._message.pairs
        by_pair = array.shape[-1:] == (pairs,) and pairs not in (self._states, self._actions)
        if by_pair and not (origin.arrays or self._has_rules):
            raise InputError(
                f"{name} does not say which pair each number is for; give a table with state and "
                "action, or an array [S, A] in the order of labels()",
                "BAD_OPTION",
            )
        if origin.pairs is None or array.shape[-1:] != origin.pairs[0].shape:
            return array
        array = array[..., origin.order]
        if array.shape[-1] != self._states:
            return array
        table = np.zeros(
            (*array.shape[:-1], self._states, self._actions)
        )  # Not one for each state.
        table[..., origin.pairs[0][origin.order], origin.pairs[1][origin.order]] = array
        return table

    @property
    def _has_rules(self) -> bool:
        """If so, the model's own order is the only one that its user has seen."""
        return bool(self._model._described().state_variables)

    @cached_property
    def _transitions(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The action, state and next state of each of the model's transitions."""
        table = self._model.read()
        axes = table["action"], table["state"], table["next_state"]
        keys = np.ravel_multi_index(axes, (self._actions, self._states, self._states))
        if table.get("terminated", np.False_).any() or len(np.unique(keys)) < len(keys):
            raise InputError(
                "the model has transitions that end the episode, or two to one next state; give "
                "a number for each row of model.read(), with transitions=model.read()",
                "BAD_OPTION",
            )
        return axes

    def _chances(self, given: Any) -> NDArray[Any]:
        """An entry for each transition, after any axes for the draw and the stage."""
        size, count = self._states, self._actions
        if _frames.is_series(given):
            raise InputError(_UNLISTED, "BAD_OPTION")
        if "next_state" in getattr(given, "columns", ()):
            return self._by_label(given)
        if isinstance(given, Mapping):
            by_action = {_frames.label(action): layer for action, layer in given.items()}
            actions = self._model.labels()[1]
            if by_action.keys() != set(actions):
                raise InputError("probabilities needs a matrix for each action", "BAD_OPTION")
            states = [self._model.labels()[0]] * 2
            given = [_frames.on_axes("probabilities", by_action[a], *states) for a in actions]
            if not _has_sparse(given):
                return self._gather(np.vstack(given), stacked=True)
        if _frames.is_frame(given) and given.shape == (size, size) and not self._sweep:
            given = _frames.on_axes("probabilities", given, *[self._model.labels()[0]] * 2)
        if _has_sparse(given):
            if _columns.is_sparse(given):
                return self._gather(given)
            if count > 1 and all(np.shape(layer) == (size, size) for layer in given):
                from scipy import sparse  # Slow to import.

                return self._gather(sparse.vstack(given), stacked=True)
            return np.stack([self._chances(part) for part in given])
        array = _columns.numbers("probabilities", given)
        shape = array.shape[self._sweep :]
        if shape[-3:] == (size, count, size) and (size != count or self._model._origin.state_first):
            array = array.swapaxes(-3, -2)
        elif shape[-3:] != (count, size, size):
            pairs = self._model._origin.pairs
            whole = len(shape) > 1 and shape[-1] == size
            is_matrix = whole and shape[-2] == (len(pairs[0]) if pairs else size * (count == 1))
            if not (is_matrix or self._model._origin.sorted_chain or self._has_rules):
                raise InputError(_UNLISTED, "BAD_OPTION")
            return self._gather(array) if is_matrix else array
        return self._gather(array.reshape(*array.shape[:-3], count * size, size), stacked=True)

    def _listed(self, given: Any, transitions: Any) -> NDArray[Any]:
        """The same, from numbers whose last axis follows the rows or entries of `transitions`."""
        array = _columns.numbers("probabilities", given)
        if isinstance(transitions, Table):
            transitions = transitions.to_pandas()
            if transitions.equals(self._model.read().to_pandas()):
                return array
        if _frames.is_frame(transitions):
            count = len(transitions)
            numbered = transitions.assign(probability=np.arange(1, count + 1))
        elif _columns.is_sparse(transitions):
            numbered = transitions.tocoo(copy=True)
            count = numbered.nnz
            numbered.data = np.arange(1, count + 1)
        else:
            raise InputError(
                "transitions must be a DataFrame, a sparse matrix or model.read()", "BAD_OPTION"
            )
        if array.shape[-1:] != (count,):
            raise InputError(
                f"transitions lists {count}, and probabilities has the shape {array.shape}",
                "BAD_OPTION",
            )
        # Those that never happen may be missing from the model. Number 0 is for any left out.
        possible = np.flatnonzero(array.reshape(-1, count).any(axis=0))
        if _frames.is_frame(numbered):
            numbers = self._by_label(numbered.iloc[possible])
        else:
            numbered.data[np.setdiff1d(np.arange(count), possible)] = 0
            numbers = self._gather(numbered)
        return np.where(numbers > 0, array[..., numbers.astype(np.intp) - 1], 0)

    def _by_label(self, table: Any) -> NDArray[Any]:
        """From a DataFrame of transitions, where one that is left out has no chance."""
        own = self._model.read().to_pandas()
        names = ["state", "action", "next_state"] if self._actions > 1 else ["state", "next_state"]
        names += [name for name in ["terminated"] if name in own and name in table]
        if missing := [name for name in [*names, "probability"] if name not in table]:
            raise InputError(f"probabilities has no column {missing[0]}", "BAD_OPTION")
        ours, given = (
            it.set_index([it[n].map(_frames.label) for n in names]) for it in (own, table)
        )
        chances = given["probability"].loc[lambda chance: chance != 0]
        if not (ours.index.is_unique and chances.index.is_unique):
            raise InputError(
                "two transitions have the same labels; give a number for each row of "
                "model.read(), with transitions=model.read()",
                "BAD_OPTION",
            )
        if len(unknown := chances.index.difference(ours.index)):
            raise InputError(
                f"probabilities has a transition that the model lacks: {unknown[0]}", "BAD_OPTION"
            )
        return _columns.numbers("probabilities", chances.reindex(ours.index, fill_value=0))

    def _gather(self, matrix: Any, stacked: bool = False) -> NDArray[Any]:
        """From rows for each action and state if `stacked`, or else as the model was given."""
        actions, states, successors = self._transitions
        origin, size = self._model._origin, self._states
        rows, height = actions.astype(np.int64) * size + states, self._actions * size
        if origin.pairs is not None and not stacked:
            height = len(origin.pairs[0])
            rows = np.arange(height)[origin.order][np.cumsum(np.diff(rows, prepend=rows[0]) != 0)]
        if matrix.shape[-2:] != (height, size):
            raise InputError("probabilities must have the shape of P", "BAD_OPTION")
        if _columns.is_sparse(matrix):
            matrix = _columns.csr(matrix)
            found, all_ = np.asarray(matrix[rows, successors]).ravel(), matrix[np.unique(rows)]
            outside = all_.count_nonzero() > np.count_nonzero(found)
        else:
            found = matrix[..., rows, successors]
            used = np.unique(rows)
            whole = matrix if len(used) == height else matrix[..., used, :]
            outside = np.count_nonzero(whole) > np.count_nonzero(found)
        if outside:
            raise InputError(
                "probabilities has a transition that the model lacks; create the model with a "
                "chance above 0 for each one that may happen",
                "BAD_OPTION",
            )
        return np.asarray(found)


def _has_sparse(given: Any) -> bool:
    while isinstance(given, list | tuple) and given:
        given = given[0]
    return _columns.is_sparse(given)
