"""Hosted policies, and the forms in which a policy can be given."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markval import _columns, _display, _files, _labels, _state_columns
from markval import _wire_pb2 as wire
from markval._columns import Floats, Indices
from markval._connection import Connection
from markval._files import Path, table_parts
from markval._frames import by_state, is_frame, is_series, label
from markval.environments import Score, score
from markval.errors import InputError, MarkvalError
from markval.features import join_weights
from markval.spaces import by_action, decode_box, state_columns
from markval.vectors import Vectors, join_vectors, vector_chunks


class Policy:
    """A policy on the server: a table, or a rule that a session learned for states in a box.

    Attributes:
        name: Its name in the workspace.
        states: How many states have a row.
        deterministic: Whether each of them has one action.
        stages: Of a table that changes from step to step, how many stages it has; otherwise 0.
        box, features: Of a rule, its states and the spec of its features.
    """

    def __init__(self, connection: Connection, message: wire.Policy, created: bool = False) -> None:
        self._connection = connection
        self._lease = connection.lease("Policy", message.name, created)
        self.name = message.name
        self.states = message.states
        self.deterministic = message.deterministic
        self.stages = message.stages
        self.box = decode_box(message.box)
        self.features = message.features
        self._vectors = message.vectors
        self._columns = message.box.columns

    def __repr__(self) -> str:
        if self._vectors:
            return _display.describe(self, self.name, vectors=self._vectors)
        if self.box:
            return _display.describe(self, self.name, features=self.features)
        return _display.describe(
            self,
            self.name,
            states=self.states,
            deterministic=self.deterministic,
            stages=self.stages or None,
        )

    def act(
        self,
        states: ArrayLike,
        *,
        allowed: ArrayLike | None = None,
        seed: int | None = None,
        stage: int = 0,
    ) -> Any:
        """An action for each state or belief, drawn by its chance. `stage` is for a horizon.

        A table's states are its own indices, or labels. `allowed` has a flag for each state and
        action, which says if it may be taken; a learned policy then takes the best that may.

        Actions are indices into `labels`. A policy on a log's columns also takes a DataFrame, or
        one state as a dict, and then gives labels.
        """
        actions = self.choose(states, allowed=allowed, seed=seed, stage=stage)[0]
        if _state_columns.as_frame(states, self._columns) is None:
            return actions
        return _state_columns.labelled(actions, self._action_labels, states)

    def labels(self) -> tuple[list[str], list[str]]:
        """The label of each of a table's states, and of each action index that `act` gives."""
        labels, states, actions, *_ = self._entries()
        return (
            [] if self.box else _columns.spelled(labels.states, int(states.max(initial=-1)) + 1),
            _columns.spelled(labels.actions, int(actions.max(initial=-1)) + 1),
        )

    @cached_property
    def _action_labels(self) -> list[str]:
        return list(_labels.join_labels(self._read()).actions)

    def choose(
        self,
        states: ArrayLike,
        *,
        allowed: ArrayLike | None = None,
        seed: int | None = None,
        stage: int = 0,
    ) -> tuple[Indices, Floats]:
        """The actions of `act`, and the chance with which each was chosen."""
        if (frame := _state_columns.as_frame(states, self._columns)) is not None:
            states = _state_columns.points_of(frame, self._columns)
        elif not self.box:
            states = _columns.by_label("state", states, lambda: self.labels()[0])
        allowed = by_action(allowed, lambda: self._entries()[0].actions)
        columns, shape = state_columns("state", states, allowed, self.box)
        rng = np.random.default_rng(seed)
        parts = []
        for fields in _columns.chunks(columns):
            request = wire.ActRequest(
                name=self.name, seed=int(rng.integers(2**63)), stage=stage, **fields
            )
            parts.append(self._connection.call("PolicyService/Act", request, wire.ActResponse))
        return join_choices(parts, shape)

    def score(
        self, env: Any, *, episodes: int = 100, seed: int | None = None, max_steps: int = 100_000
    ) -> Score:
        """The mean undiscounted return in a Gymnasium environment or vector environment.

        It obeys the environment's masks. Labels that are all numbers are the environment's indices.
        """
        rng = np.random.default_rng(seed)
        labels = _labels.join_labels(self._read())
        own_state = {index: own for own, index in enumerate(_as_indices(labels.states))}
        env_action = np.array(_as_indices(labels.actions), np.int32)

        def act(states: Any, allowed: Any) -> Any:
            if own_state:
                if unknown := set(states.tolist()) - own_state.keys():
                    raise InputError(
                        f"the policy has no row for state {min(unknown)}", "BAD_POLICY"
                    )
                states = [own_state[state] for state in states.tolist()]
            if allowed is not None and env_action.size:
                allowed = allowed[:, env_action]
            own = self.act(states, allowed=allowed, seed=int(rng.integers(2**63)))
            return env_action[own] if env_action.size else own

        return score(act, env, episodes, seed, max_steps)

    def weights(self) -> Floats:
        """Of a rule, the weights of its action values, as from `Session.weights`."""
        parts = [part.weights for part in self._read()] if self.box else []
        if not any(part.values for part in parts):
            raise MarkvalError(
                "the policy has no weights; read(), vectors() or save() gives it", "NO_ANSWER"
            )
        return join_weights(parts)

    def vectors(self) -> Vectors:
        """Of a POMDP's solved policy, its alpha vectors."""
        if not self._vectors:
            raise MarkvalError("the policy has no alpha vectors", "NO_ANSWER")
        parts = self._read()
        return join_vectors([part.vectors for part in parts], _labels.join_labels(parts))

    def read(self, stage: int | None = None) -> dict[str, dict[str, float]]:
        """Of a table, the chance of each action in each state, by label, at one of its `stage`s."""
        if self.box:
            raise MarkvalError("the policy is a rule; weights() and act() give it", "NO_ANSWER")
        if self.stages and stage not in range(self.stages):
            raise InputError(
                f"give a stage from 0 to {self.stages - 1}; to_pandas() has them all", "BAD_OPTION"
            )
        labels, rows, columns, chances, stages = self._entries()
        if self.stages:
            rows, columns, chances = (it[stages == stage] for it in (rows, columns, chances))
        states, actions = list(labels.states), list(labels.actions)
        table: dict[str, dict[str, float]] = {}
        for state, action, chance in zip(
            rows.tolist(), columns.tolist(), chances.tolist(), strict=True
        ):
            row = table.setdefault(states[state] if states else str(state), {})
            row[actions[action] if actions else str(action)] = chance
        return table

    def to_pandas(self) -> Any:
        """A table's rows of state, action and probability; a rule's weights; or alpha vectors."""
        if self._vectors:
            return self.vectors().to_pandas()
        if self.box:
            return _display.weights_frame(self.weights(), self._action_labels)
        labels, states, actions, chances, stages = self._entries()
        columns = {
            "stage": stages if self.stages else None,
            **_labels.columns("state", states, labels.states),
            **_labels.columns("action", actions, labels.actions),
            "probability": chances,
        }
        return _display.frame(columns)

    def save(self, path: Path) -> None:
        """Writes it whole to a file, for `markval.load_policy` or wherever a policy is taken."""
        with _files.replacing(path) as file:
            method, requests = (
                "PolicyService/ExportPolicy",
                [wire.ExportPolicyRequest(name=self.name)],
            )
            parts = self._connection.stream(method, requests, wire.ExportPolicyResponse)
            file.writelines(part.file for part in parts)

    def delete(self) -> None:
        """Removes the policy from the server, and from its store."""
        request = wire.DeletePolicyRequest(name=self.name)
        self._connection.call("PolicyService/DeletePolicy", request, wire.DeletePolicyResponse)

    def _entries(self) -> tuple[_labels.Labels, Indices, Indices, Floats, Indices]:
        parts = self._read()
        return (
            _labels.join_labels(parts),
            _columns.join(parts, "columns.state", np.int32),
            _columns.join(parts, "columns.action", np.int32),
            _columns.join(parts, "columns.probability", np.float64),
            _columns.join(parts, "columns.stage", np.int32),
        )

    def _read(self) -> list[wire.ReadPolicyResponse]:
        requests = [wire.ReadPolicyRequest(name=self.name, valuations=True)]
        method = "PolicyService/ReadPolicy"
        return list(self._connection.stream(method, requests, wire.ReadPolicyResponse))


def _as_indices(labels: Sequence[str]) -> list[int]:
    """The numbers that labels spell, or none if some label does not."""
    return list(map(int, labels)) if all(text.isdecimal() for text in labels) else []


def join_choices(replies: list[Any], shape: tuple[int, ...]) -> tuple[Indices, Floats]:
    actions = _columns.join(replies, "action", np.int32)
    chances = _columns.join(replies, "probability", np.float64)
    return actions.reshape(shape)[()], chances.reshape(shape)[()]


PolicyLike = Policy | Vectors | Path | Mapping[Any, Any] | ArrayLike
"""``"uniform"``; a hosted policy; alpha vectors; a file's path or a DataFrame; an action index
for each state, with -1 for none; an ``[S, A]`` array of chances; a Series or a mapping from state
label to action label; or a mapping from state label to a mapping from action label to chance.
A model from rules also takes a function of the state, and a DataFrame with its variables. For a
horizon H, either array may have a first axis of H stages, and a table a column ``stage``."""

_BY_STAGE = np.dtype(np.int32, metadata={"by_stage": True})


def _could_be_chances(table: NDArray[Any]) -> bool:
    return table.shape[1] == 1 or bool(
        table.min(initial=0) >= 0 and table.sum(1).max(initial=0) < 2
    )


def as_stages(actions: Indices) -> Indices:
    """Marks an ``[H, S]`` array of actions, if it could be taken for ``[S, A]`` chances."""
    return actions.view(_BY_STAGE) if _could_be_chances(actions) else actions


def _has_stages(table: NDArray[Any], shape: tuple[int, int] | None) -> bool:
    if table.ndim != 2 or table.dtype.kind not in "iu":
        return False
    if table.dtype.metadata == _BY_STAGE.metadata:
        return True
    if shape and table.shape[1] != shape[0]:
        return False
    return not _could_be_chances(table) or bool(shape and table.shape != shape)


def sources(
    policy: PolicyLike,
    columns: Mapping[str, str] | None,
    exact_labels: bool,
    shape: tuple[int, int] | None = None,
) -> list[wire.PolicySource]:
    """The chunks of a policy in any of its forms, for a model of `shape` ``(S, A)``, if known.

    `columns` and `exact_labels` say how to read a table.
    """
    wide: Any = policy
    if is_frame(wide) and wide.columns.name == "action":  # A column for each action.
        policy = wide.stack().loc[lambda chance: chance != 0]
    if is_series(policy):
        policy = by_state(policy, "action", "probability")
    if callable(policy):
        raise InputError(
            "only evaluate, simulate and train take a function as a policy",
            "BAD_POLICY",
        )
    if isinstance(policy, Policy):
        return [wire.PolicySource(name=policy.name)]
    if isinstance(policy, Vectors):
        return [wire.PolicySource(vectors=part) for part in vector_chunks(policy)]
    if isinstance(policy, str) and policy == "uniform":
        return [wire.PolicySource(uniform=True)]
    if isinstance(policy, str | os.PathLike) or is_frame(policy):
        parts = [wire.PolicySource(**part) for part in table_parts(policy)]
        parts[0].exact_labels = exact_labels
        parts[0].file_columns.update(columns or {})
        return parts
    if isinstance(policy, Mapping):
        return _labelled(policy)
    table = _columns.numbers("policy", policy)
    if _has_stages(table, shape):
        stages, states = np.nonzero(table != -1)
        return _table(states, table[stages, states], [], stages)
    if table.ndim == 3:
        stages, states, actions = np.nonzero(table)
        return _table(states, actions, table[stages, states, actions], stages)
    if table.shape[1:] == (1,) and table.dtype.kind in "iu":  # As from a matrix's ``argmax``.
        table = table.ravel()
    if table.ndim == 2:
        states, actions = np.nonzero(table)
        return _table(states, actions, table[states, actions])
    chosen = _columns.indices("policy", table)
    states = np.flatnonzero(chosen != -1)
    return _table(states, chosen[states], [])


def _table(
    states: ArrayLike, actions: ArrayLike, chances: ArrayLike, stages: ArrayLike = ()
) -> list[wire.PolicySource]:
    columns: _columns.Columns = {
        "state": _columns.indices("policy", states),
        "action": _columns.indices("policy", actions),
        "probability": _columns.floats("policy", chances),
        "stage": _columns.indices("policy", stages),
    }
    return [wire.PolicySource(columns=c) for c in _columns.chunks(columns)]


def _labelled(policy: Mapping[Any, Any]) -> list[wire.PolicySource]:
    index: dict[str, int] = {}
    rows = [
        (state, index.setdefault(label(action), len(index)), chance)
        for state, choice in enumerate(policy.values())
        for action, chance in (choice.items() if isinstance(choice, Mapping) else [(choice, 1)])
    ]
    if not rows:
        raise InputError("the policy has no rows", "BAD_POLICY")
    labels = _columns.label_chunks(states=list(policy), actions=list(index))
    return _table(*zip(*rows, strict=True)) + [wire.PolicySource(labels=part) for part in labels]
