"""Hosted models, and exact questions about them."""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Generator, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from markval import _columns, _display, _files, _frames, _labels, _rules
from markval import _wire_pb2 as wire
from markval._changes import Origin
from markval._columns import Floats
from markval._connection import Connection, optional
from markval._gather import gather, receive
from markval.answer import Answer, Sweep
from markval.errors import InputError, NotConvergedWarning
from markval.policy import PolicyLike, sources
from markval.question import Question, encode, lists_options
from markval.table import Table, join_table


@dataclass(frozen=True, repr=False)
class ModelInfo(_display.Row):
    """What a model holds. `notes` is its import summary.

    `rates` says that time is continuous, and `intervals` that probabilities are known only within
    those. `cluster` says that the ranks of a cluster hold it. `rewards` has the names of its
    rewards, and `properties` the text of each one in the file that came with it.
    """

    states: int
    actions: int
    pairs: int
    transitions: int
    stored_rows: int
    terminal_states: int
    gamma: float | None
    costs: bool
    has_start: bool
    observations: int
    rates: bool
    intervals: bool
    cluster: bool
    rewards: list[str] = field(repr=False)
    parameters: dict[str, float] = field(repr=False)
    properties: dict[str, str] = field(repr=False)
    notes: list[str] = field(repr=False)


@dataclass(frozen=True, repr=False)
class BuildProgress(_display.Row):
    """How far the building of rules has come. More states may yet be found."""

    states_done: int
    states_found: int
    transitions: int


@dataclass(frozen=True, repr=False)
class ChainReport(_display.Row):
    """Whether learning must converge, under a behaviour that gives every action some chance.

    Attributes:
        irreducible: Every state can be reached from every other, and no episode ends.
        closed_classes: How many sets of states, each connected within itself, are never left.
        period: 1 if the chain is aperiodic, and 0 if it is not irreducible.
        distinguishable: In a POMDP, the states that some action and observation make certain.
        resets: The actions and observations after which a belief does not depend on the one before.
        guaranteed: The chain is geometrically ergodic, as the learners' proofs need. If false, that
            is unknown.
        reason: Why, in words.
    """

    irreducible: bool
    closed_classes: int
    period: int
    distinguishable: list[str]
    resets: list[tuple[str, str]]
    guaranteed: bool
    reason: str


class Model:
    """A Markov decision process on the server."""

    def __init__(
        self,
        connection: Connection,
        message: wire.Model,
        created: bool = False,
        exact_labels: bool = False,
        listed: bool = False,
    ) -> None:
        self._connection = connection
        self._lease = connection.lease("Model", message.name, created)
        self._exact_labels = exact_labels
        self._message = message
        self._listed = listed  # Its message then lacks its names.
        self._origin = Origin()
        self.name = message.name

    def __repr__(self) -> str:
        it = self._message
        sizes = {"states": it.states, "actions": it.actions, "pairs": it.pairs}
        return _display.describe(
            self,
            self.name,
            **sizes,
            observations=it.observations or None,
            gamma=optional(it, "gamma"),
            cluster=it.cluster or None,
        )

    def info(self) -> ModelInfo:
        """Its sizes, its named rewards and parameters, and the summary of its import."""
        message = self._described()
        return ModelInfo(
            message.states,
            message.actions,
            message.pairs,
            message.transitions,
            message.stored_rows,
            message.terminal_states,
            optional(message, "gamma"),
            message.costs,
            message.has_start,
            message.observations,
            message.rates,
            message.intervals,
            message.cluster,
            list(message.rewards),
            {it.name: it.value for it in message.parameters},
            {it.name: it.text for it in message.properties},
            list(message.notes),
        )

    @lists_options
    def solve(self, *, save_policy: str = "", **options: Unpack[Question]) -> Answer:
        """The optimal values and policy. `save_policy` also hosts the policy under that name."""
        return self._ask(options, save_policy=save_policy)

    @lists_options
    def evaluate(
        self,
        policy: PolicyLike | _rules.Function,
        *,
        policy_columns: Mapping[str, str] | None = None,
        compare: bool = False,
        **options: Unpack[Question],
    ) -> Answer:
        """The values of a policy.

        Args:
            policy: ``"uniform"``; an action index for each state, with -1 for none; an ``[S, A]``
                array of chances; a mapping or Series from state label to action label; a mapping
                from state label to the chances of action labels; a table, as a DataFrame or a path;
                a hosted `Policy`; or a POMDP's `Vectors`. A model from rules also takes a function
                of the state. For a horizon, an array may have a first axis of stages.
            policy_columns: A table's headers that are not the usual ones, as in
                ``{"state": "stock"}``.
            compare: Also solve the model. The answer's `best` is then the optimal answer, and its
                `loss` says how much the policy gives up in each state.
        """
        answer = self._ask(options, self._sources(policy, policy_columns))
        if not compare:
            return answer
        options.update({"quantiles": None, "episodes": 0, "seed": 0, "report": None})
        return replace(answer, best=self._ask(options))

    @lists_options
    def sweep(
        self,
        policy: PolicyLike | _rules.Function | None = None,
        *,
        policy_columns: Mapping[str, str] | None = None,
        **options: Unpack[Question],
    ) -> Sweep:
        """One question for each of many draws. It evaluates a `policy`, or else solves.

        What varies has the draw as its first axis: `rewards`, `probabilities`, some `parameters` (a
        DataFrame will do), or some weights of `reward`.
        """
        given = None if policy is None else self._sources(policy, policy_columns)
        return Sweep(self._ask(options, given, sweep=True))

    def simulate(
        self,
        policy: PolicyLike | _rules.Function,
        *,
        episodes: int,
        max_steps: int | None = None,
        seed: int = 0,
        reward: str = "",
        parameters: Mapping[str, Any] | None = None,
        policy_columns: Mapping[str, str] | None = None,
    ) -> Table:
        """A policy's episodes, as the arguments of `Session.send`. ``lane`` numbers them.

        They begin from the model's start distribution or, if it has none, anywhere, and are cut
        after `max_steps`: by default 1,000, or a policy's stages. In continuous time a row is a
        jump, and has a ``holding_time``.
        """
        first = wire.SimulateRequest(
            model=self.name,
            episodes=episodes,
            max_steps=max_steps,
            seed=seed,
            reward=reward,
            parameters=self._parameters(parameters),
            valuations=True,
        )
        rest = [wire.SimulateRequest(policy=part) for part in self._sources(policy, policy_columns)]
        method = "ModelService/Simulate"
        replies = self._connection.stream(method, [first, *rest], wire.SimulateResponse)
        return join_table(list(replies), "transitions", self._described())

    def read(self) -> Table:
        """The columns of a model table, with a row for each transition."""
        return join_table(list(self._read()), "outcomes", self._described())

    def export(self, path: _files.Path) -> None:
        """Writes a ``.umb`` file, which PRISM, Storm and `Client.load_model` read."""
        if not os.fspath(path).endswith(".umb"):
            raise InputError(
                "export writes a .umb file; for a table, use read().to_pandas().to_csv()",
                "BAD_OPTION",
            )
        with _files.replacing(path) as file:
            method, requests = "ModelService/ExportModel", [wire.ExportModelRequest(name=self.name)]
            parts = self._connection.stream(method, requests, wire.ExportModelResponse)
            file.writelines(part.file for part in parts)

    def labels(self) -> tuple[list[str], list[str]]:
        """The label of each state and of each action."""
        labels = self._read_labels()
        return (
            _columns.spelled(labels.states, self._message.states),
            _columns.spelled(labels.actions, self._message.actions),
        )

    def observation_labels(self) -> list[str]:
        """The label of each observation of a POMDP."""
        return _columns.spelled(self._read_labels().observations, self._message.observations)

    def inspect(self) -> ChainReport:
        """Whether the model's structure guarantees that learning converges."""
        request = wire.InspectModelRequest(name=self.name)
        it = self._connection.call("ModelService/InspectModel", request, wire.InspectModelResponse)
        resets = list(zip(it.reset_action, it.reset_observation, strict=True))
        return ChainReport(
            it.irreducible,
            it.closed_classes,
            it.period,
            list(it.distinguishable),
            resets,
            it.guaranteed,
            it.reason,
        )

    def start_belief(self) -> Floats:
        """A POMDP's chance of starting in each state."""
        return _columns.join([self._update({})], "belief", np.float64)

    def update_beliefs(
        self, beliefs: ArrayLike, action: ArrayLike, observation: ArrayLike
    ) -> tuple[Floats, Floats]:
        """For one belief of a POMDP or many, the next belief and the observation's chance.

        Actions and observations are indices or labels.
        """
        states = self._message.states
        if isinstance(axes := getattr(beliefs, "axes", None), list):  # A Series or DataFrame.
            beliefs = _frames.in_order("beliefs", beliefs, self.labels()[0], len(axes) - 1)
        points = _columns.numbers("beliefs", beliefs).astype(np.float64, copy=False)
        if points.shape[-1:] != (states,):
            raise InputError(
                f"beliefs has shape {points.shape}; each needs {states} numbers", "BAD_BATCH"
            )
        count = points.size // states
        action = _columns.by_label("action", action, lambda: self.labels()[1])
        observation = _columns.by_label("observation", observation, self.observation_labels)
        columns: _columns.Columns = {
            "belief": points.reshape(count, states),
            "action": _columns.indices("action", np.ravel(action), count),
            "observation": _columns.indices("observation", np.ravel(observation), count),
        }
        replies: list[wire.UpdateBeliefsResponse] = []
        try:
            replies.extend(map(self._update, _columns.chunks(columns)))
        except InputError as error:
            if error.row is None:
                raise
            row = error.row + sum(len(reply.probability) // 8 for reply in replies)
            raise type(error)(f"row {row}: {error}", error.reason, row) from None
        after = _columns.join(replies, "belief", np.float64)[: points.size]
        chances = _columns.join(replies, "probability", np.float64)
        return after.reshape(points.shape), chances.reshape(points.shape[:-1])[()]

    def delete(self) -> None:
        """Removes the model from the server, and from its store."""
        request = wire.DeleteModelRequest(name=self.name)
        self._connection.call("ModelService/DeleteModel", request, wire.DeleteModelResponse)

    def _described(self) -> wire.Model:
        if self._listed:
            request = wire.GetModelRequest(name=self.name)
            reply = self._connection.call("ModelService/GetModel", request, wire.GetModelResponse)
            self._message, self._listed = reply.model, False
        return self._message

    def _parameters(self, given: Mapping[str, Any] | None) -> list[wire.Parameter]:
        return _rules.parameters(given, self._described()) if given else []

    def _sources(
        self, policy: PolicyLike | _rules.Function, columns: Mapping[str, str] | None
    ) -> list[wire.PolicySource]:
        if callable(policy):
            parts = _rules.formulas("policy", policy, self._described())
            return [wire.PolicySource(formulas=part) for part in parts]
        model = self._described()
        table = _labels.policy_table(policy, model)
        return sources(table, columns, self._exact_labels, (model.states, model.actions))

    def _update(self, fields: dict[str, Any]) -> wire.UpdateBeliefsResponse:
        request = wire.UpdateBeliefsRequest(model=self.name, **fields)
        return self._connection.call(
            "ModelService/UpdateBeliefs", request, wire.UpdateBeliefsResponse
        )

    def _read(self) -> Generator[wire.ReadModelResponse, None, None]:
        requests = [wire.ReadModelRequest(name=self.name, valuations=True)]
        return self._connection.stream("ModelService/ReadModel", requests, wire.ReadModelResponse)

    def _read_labels(self) -> _labels.Labels:
        with closing(self._read()) as replies:
            return _labels.join_labels(itertools.takewhile(lambda r: r.HasField("labels"), replies))

    def _ask(
        self,
        options: Question,
        policy: list[wire.PolicySource] | None = None,
        save_policy: str = "",
        sweep: bool = False,
    ) -> Answer:
        """Evaluates a `policy`, or else solves."""
        kind, method = (
            (wire.EvaluateRequest, "Evaluate") if policy else (wire.SolveRequest, "Solve")
        )
        requests = [
            _columns.within(kind, "question", part) for part in encode(self, options, sweep)
        ]
        rest = [wire.EvaluateRequest(policy=part).SerializeToString() for part in policy or ()]
        if save_policy:
            requests[0].append(wire.SolveRequest(save_policy=save_policy).SerializeToString())
        if len(rest) == 1 and len(rest[0]) < _columns.CHUNK_BYTES // 2:
            requests[0].append(rest.pop())
        messages = [*map(b"".join, requests), *rest]
        report = options.get("report")
        # Both kinds of response are alike.
        replies = self._connection.stream(f"SolverService/{method}", messages, wire.SolveResponse)
        with closing(replies), _files.replacing(report) if report else nullcontext() as page:
            parts = receive((reply.answer for reply in replies), options.get("progress"))
            if page:
                page.writelines(part.page for part in parts)
        answer = gather(parts, bool(options.get("stages")), self._message)
        if not answer.converged:
            warnings.warn(answer._shortfall(), NotConvergedWarning, stacklevel=3)
        return answer
