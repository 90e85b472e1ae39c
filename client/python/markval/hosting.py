"""The ways to give a server a model."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markval import _columns, _companions, _display, _files, _frames, _layouts, _rules
from markval import _wire_pb2 as wire
from markval._changes import Origin
from markval._connection import Connection, Headers, Request
from markval._files import Path, pieces, table_parts
from markval._progress import ProgressBar
from markval._server import PrivateServer
from markval.errors import InputError
from markval.features import table_chunks
from markval.model import BuildProgress, Model


class Hosting:
    """The part of `markval.Client` that makes models."""

    _connection: Connection
    _server: PrivateServer | None

    def create_model(
        self,
        P: Any,
        r: Any,
        *,
        states: ArrayLike | None = None,
        actions: ArrayLike | None = None,
        termination: ArrayLike | None = None,
        observations: Any = None,
        start: ArrayLike | None = None,
        gamma: float | None = None,
        costs: bool = False,
        layout: str | None = None,
        normalize: bool = False,
        rates: bool = False,
        state_labels: Sequence[object] = (),
        action_labels: Sequence[object] = (),
        observation_labels: Sequence[object] = (),
        cluster: bool = False,
        name: str = "",
    ) -> Model:
        """Hosts a model held in NumPy or SciPy arrays.

        Below, S, A and Z are the numbers of states, actions and observations.

        Args:
            P: The probabilities: ``[A, S, S]``, ``[S, A, S]``, a list or dict of A matrices, or
                one matrix for a chain. With `states` and `actions`, a row for each pair.
            r: The rewards: ``[S, A]``, ``[S]``, one for each row of `P`, or the shape of `P`, for
                each transition. Minus infinity, or an infinite cost, marks an action that is not
                available. A dict gives named rewards, of which questions are about the first.
            states, actions: Row k of `P` is that of ``actions[k]`` in ``states[k]``. A state with
                no row is terminal.
            termination: For each pair, the chance that the episode ends. It is part of a row's sum.
            observations: Makes it a POMDP. It is ``[A, S, Z]``, by action and next state.
            start: The chance of starting in each state.
            gamma: The discount for questions that give none.
            costs: The rewards are costs, so questions minimise them.
            layout: Where S equals A, ``"ass"`` for ``[A, S, S]`` or ``"sas"`` for ``[S, A, S]``.
            normalize: Divide each row by its sum, so that it may have counts or weights.
            rates: Time is continuous, and `P` has rates or is a generator. An `r` for each pair is
                paid for each unit of time, and one with the shape of `P` at each jump.
            state_labels, action_labels, observation_labels: Names, in place of 0, 1, 2, ...
            cluster: Share it among the ranks of the server's cluster. It can then be solved and
                evaluated, for a discount, a horizon or the average.
            name: Keeps the model under this name. With none, it goes when its handle does.
        """
        named = r if isinstance(r, Mapping) and not _is_by_action(r, P) else {"": r}
        if not named or not all(isinstance(name, str) for name in named):
            raise InputError("the keys of r must be the names of rewards", "BAD_MODEL")
        if isinstance(P, Mapping):
            named = {
                n: [it[a] for a in P] if _is_by_action(it, P) else it for n, it in named.items()
            }
            P, action_labels = list(P.values()), list(P)
        if (states is None) != (actions is None):
            raise InputError("give both states and actions, or neither", "BAD_MODEL")
        rows: list[str] = []
        each = {}
        for reward, values in named.items():
            given = {"r": values, "termination": termination}
            if states is not None:
                given = {"states": states, "actions": actions, **given}
                matrix, given = _layouts.aligned_pairs(P, given, state_labels)
                each[reward] = _layouts.from_rows(matrix, **given)
                continue
            matrix, given, own_rows = _layouts.aligned(P, given, state_labels, action_labels)
            each[reward] = _layouts.from_stack(matrix, given["r"], given["termination"], layout)
            rows = own_rows or rows
            if not len(state_labels) and not _display.numbered(rows):
                state_labels = rows
        pairs = _layouts.with_named_rewards(each)
        barred = np.inf if costs else -np.inf
        if states is None:
            by_row = getattr(P, "format", "") == "csr" and P.has_sorted_indices
            origin = Origin(arrays=True, sorted_chain=bool(by_row), state_first=layout == "sas")
        else:
            state, action = (np.ravel(given[it]) for it in ("states", "actions"))
            origin = Origin(arrays=True, pairs=(state, action, pairs.paying(barred, state, action)))
        if _frames.is_series(start):
            own = state_labels if len(state_labels) else rows or range(pairs.states)
            start = _frames.chances("start", start, list(map(_frames.label, own)))
        pairs = pairs.without(barred)
        spec = wire.ModelSpec(name=name, gamma=gamma, costs=costs, normalize=normalize, rates=rates)
        spec.cluster = _on_cluster(cluster)
        labels = _columns.label_chunks(
            states=state_labels, actions=action_labels, observations=observation_labels
        )
        first = [wire.CreateModelRequest(labels=part) for part in labels]
        if observations is not None:
            if isinstance(observations, list | tuple):
                own = state_labels if len(state_labels) else range(pairs.states)
                observations = [
                    _frames.on_axes("observations", layer, own, observation_labels)
                    for layer in observations
                ]
            parts = table_chunks("observations", _layouts.sensor_rows(observations))
            first += [wire.CreateModelRequest(observations=part) for part in parts]
        if list(named) != [""]:
            first.append(wire.CreateModelRequest(rewards=[wire.Numbers(name=n) for n in named]))
        model = self._create(spec, pairs, start, first)
        model._origin = origin
        return model

    def define_model(
        self,
        step: _rules.Function,
        *,
        states: Mapping[str, Any],
        actions: Mapping[str, Any] | None = None,
        events: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        allowed: _rules.Function | None = None,
        start: Mapping[str, Any] | None = None,
        reachable: bool = False,
        rates: bool = False,
        flow: _rules.Function | None = None,
        gamma: float | None = None,
        costs: bool = False,
        build: bool = True,
        cluster: bool = False,
        progress: bool | Callable[[BuildProgress], object] | None = True,
        name: str = "",
    ) -> Model:
        """Hosts a model from its rules, which the server then builds.

        Each function is called once, on symbols. It may use arithmetic, comparisons, ``& | ~`` and
        NumPy's functions, such as ``where``, ``minimum`` and ``take``, but not ``if``.

        Args:
            step: A function of the state, action, events and parameters, ``(s, a, e, p)``. It
                returns a dict of the variables that change, the reward or a dict of named rewards,
                and perhaps whether the episode ends.
            states, actions: The values of each variable, as a range or a list. States and actions
                are all their combinations, with the last variable running fastest.
            events: For each independent event, the chances of 0, 1, 2, ..., as a list or as a
                function of ``(s, a, p)``.
            parameters: Numbers, or lists of them, which a question may change.
            allowed: A function of ``(s, a, p)``. A state that allows no action is terminal.
            start: The value of each state variable where episodes start.
            reachable: Keep only the states that `start` can reach.
            rates: Time is continuous. The one event has rates, and `step` says what each jump does.
            flow: With rates, a function of ``(s, a, p)`` that is paid for each unit of time.
            build: If false, the states are not listed, so there may be any number of them. The
                model can then only be simulated, or train a session.
            progress: By default, a long build shows a bar in a terminal or notebook; False hides
                it. A function is called now and then, and cancels the build if it raises.
            gamma, costs, cluster, name: As in `create_model`.
        """
        parts = _rules.trace(
            step,
            states=states,
            actions=actions or {},
            events=events or {},
            given=parameters,
            allowed=allowed,
            flow=flow,
            start=start,
            reachable=reachable,
        )
        spec = wire.ModelSpec(name=name, gamma=gamma, costs=costs, rates=rates, unbuilt=not build)
        spec.cluster = _on_cluster(cluster)
        requests = [wire.CreateModelRequest(rules=part) for part in parts]
        requests[0].spec.CopyFrom(spec)
        return self._build(spec, lambda _: requests, progress)

    def model_from_env(self, env: Any, *, name: str = "") -> Model:
        """Hosts the table of a Gymnasium toy-text environment, without its time limit.

        One under a wrapper that may change its steps or rewards is refused.
        """
        return self._create(wire.ModelSpec(name=name), *_layouts.from_env(env), first=[])

    def load_model(
        self,
        path: Any,
        *,
        gamma: float | None = None,
        costs: bool = False,
        start: object = "",
        columns: Mapping[str, str] | None = None,
        normalize: bool = False,
        exact_labels: bool = False,
        labels: Path | None = None,
        state_rewards: Any = None,
        transition_rewards: Any = None,
        rates: bool = False,
        parameters: Mapping[str, Any] | None = None,
        properties: Path | None = None,
        build: bool = True,
        cluster: bool = False,
        progress: bool | Callable[[BuildProgress], object] | None = True,
        name: str = "",
    ) -> Model:
        """Hosts the model in a file, or in a pandas DataFrame with the columns of a table.

        Args:
            start: The label of the state where episodes start.
            columns: Headers that are not the usual ones, as in ``{"state": "stock"}``. An empty one
                says that the table has no such column.
            normalize: Take each pair's probabilities as counts or weights.
            exact_labels: Take labels as written, even if they look alike or like missing values.
            labels: For a ``.tra`` file, in place of the one beside it.
            state_rewards, transition_rewards: The same or, for a table with no rewards, a second
                table that has them. That may also be a DataFrame, a Series or a mapping.
            rates: Take the numbers of a table or ``.tra`` file as rates, in continuous time.
            parameters: The values of the constants of a file in PRISM's language.
            properties: A file of PRISM's properties, which questions may then name.
            build, progress: As in `define_model`. Only PRISM's language may be left unbuilt.
            gamma, costs, cluster, name: As in `create_model`.
        """
        path = _files.as_frame(path)
        given = {"state_rewards_": state_rewards, "transition_rewards_": transition_rewards}
        rewards = {prefix: _reward_table(one) for prefix, one in given.items() if one is not None}
        found, nearby = _companions.find(self._connection, path, [*rewards.values()], bool(labels))
        labels = labels or found

        def data(bar: ProgressBar) -> Iterator[wire.CreateModelRequest]:
            parts = [table_parts(table, prefix) for prefix, table in rewards.items()]
            if labels:
                parts.append({"labels_file": piece} for piece in pieces(labels))
            parts.append({"nearby_files": {f.name: piece}} for f in nearby for piece in pieces(f))
            parts.append(bar.sending(table_parts(path), path))
            return (
                wire.CreateModelRequest(**part)
                for part in itertools.chain([{"spec": spec}], *parts)
            )

        spec = wire.ModelSpec(
            name=name,
            gamma=gamma,
            costs=costs,
            start="" if start is None else _frames.label(start),
            columns=columns,
            normalize=normalize,
            exact_labels=exact_labels,
            rates=rates,
            parameters=_rules.parameters(parameters),
            properties=b"".join(pieces(properties)) if properties else b"",
            unbuilt=not build,
            cluster=_on_cluster(cluster),
        )
        return self._build(spec, data, progress)

    def _create(
        self,
        spec: wire.ModelSpec,
        pairs: _layouts.Pairs | _layouts.Outcomes,
        start: ArrayLike | None,
        first: list[wire.CreateModelRequest],
    ) -> Model:
        spec.states = pairs.states
        if isinstance(pairs, _layouts.Pairs):
            spec.expected_pairs, spec.expected_transitions = pairs.matrix.shape[0], pairs.matrix.nnz
        if spec.states == 0:
            raise InputError("P has no columns; it needs one for each state", "BAD_MODEL")
        if start is not None:
            chances = {"start": _columns.floats("start", start, spec.states)}
            first += [wire.CreateModelRequest(columns=part) for part in _columns.chunks(chances)]
        with self._server.memory.upload() if self._server else nullcontext(b"".join) as carry:

            def requests() -> Iterable[Request]:
                opening = wire.CreateModelRequest(spec=spec)
                return itertools.chain([opening], first, map(carry, pairs.requests()))

            self._connection.will_create(spec.name)
            method = "ModelService/CreateModel"
            reply = self._connection.upload(method, requests, wire.CreateModelResponse)
        return Model(self._connection, reply.model, created=True)

    def _build(
        self,
        spec: wire.ModelSpec,
        parts: Callable[[ProgressBar], Iterable[wire.CreateModelRequest]],
        progress: bool | Callable[[BuildProgress], object] | None,
    ) -> Model:
        def attempt(headers: Headers) -> wire.Model:
            requests = (wire.BuildModelRequest(part=part) for part in parts(bar))
            method = "ModelService/BuildModel"
            replies = self._connection.stream(method, requests, wire.BuildModelResponse, headers)
            with closing(replies):
                for reply in replies:
                    if not reply.HasField("progress"):
                        continue
                    bar.building(now := reply.progress)
                    if callable(progress):
                        progress(BuildProgress(now.states_done, now.states_found, now.transitions))
            return reply.model

        self._connection.will_create(spec.name)
        with ProgressBar(progress is True) as bar:
            model = self._connection.retrying(attempt)
        return Model(self._connection, model, created=True, exact_labels=spec.exact_labels)


def _is_by_action(rewards: Any, P: Any) -> bool:
    return isinstance(rewards, Mapping) and isinstance(P, Mapping) and P.keys() <= rewards.keys()


def _reward_table(rewards: Any) -> Any:
    if isinstance(rewards, Mapping):
        rewards = _display.pandas().Series(rewards)
    if not _frames.is_series(rewards):
        return rewards
    header = "cost" if rewards.name in ("cost", "costs") else "reward"
    return _frames.by_state(rewards, header, header)


def _on_cluster(cluster: object) -> bool:
    if isinstance(cluster, str):
        raise InputError("cluster is True or False here; connect takes the launcher", "BAD_OPTION")
    return bool(cluster)
