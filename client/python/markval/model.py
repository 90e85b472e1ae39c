"""Hosted models, and exact questions about them."""

import itertools
import os
import warnings
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from markval import _columns, _display, _files, _frames, _labels, _rules
from markval import _wire_pb2 as wire
from markval._columns import Floats
from markval._connection import Connection, optional
from markval.answer import Answer, Progress, gather
from markval.errors import InputError, NotConvergedWarning
from markval.features import FeaturesLike, TableLike, encode_features, table_chunks
from markval.policy import PolicyLike, sources
from markval.table import Table, join_table


@dataclass(frozen=True, repr=False)
class ModelInfo(_display.Row):
    """What a model holds. `notes` is its import summary.

    `rates` says that time is continuous. `rewards` has the names of its rewards, and `properties`
    the text of each one in the file that came with it.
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
    """Whether learning must converge; see ``InspectModelResponse`` in ``model.proto``."""

    irreducible: bool
    closed_classes: int
    period: int
    distinguishable: list[str]
    resets: list[tuple[str, str]]
    guaranteed: bool
    reason: str


class Question(TypedDict, total=False):
    """The options of `Model.solve` and `Model.evaluate`.

    Attributes:
        gamma: The discount, from 0 to 1; 1 asks for the total reward. It comes from here or from
            the model, never from a default. In continuous time it is for one unit of time.
        horizon: Stop after this many steps or, in continuous time, this much time.
        reward: The name of one of the model's rewards, in place of its first.
        parameters: Other values for some of its parameters, for this question only.
        property: A query in PRISM's language, or the name of one of the model's properties. It says
            all that is asked, and its value is ``start_value``.
        terminal_values: With a horizon, what each state pays when time runs out, as an array or a
            table.
        stages: With a horizon, return a row of values and actions for every stage.
        average: Ask for the long-run average reward of a step or unit of time.
        minimize: Treat the rewards as costs.
        tolerance: The error bound to reach; by default 1e-6, or what rounding allows.
        time_limit: Return the best answer so far after this many seconds, with a warning.
        target: Ask for the total reward until this label or state is reached, or any of a list or
            set of them. A number or a tuple is a label, and an array of flags picks states. It may
            also be a condition, as in ``"won | stock>=3"`` or ``lambda s: s.stock >= 3``.
        reach: Ask instead for the probability of reaching it.
        q: Also return action values.
        occupancy: Also return where the policy spends its time.
        features: Answer as these features would with all the data there is: `evaluate` gives the
            limit of TD(lambda), and `solve` that of anchored Q-learning. See
            `markval.features.FeaturesLike`.
        feature_table: The point of each state, for a spec that needs one.
        lambda_: For `evaluate` with features, from 0 to 1.
        weighting: For the same, ``"stationary"`` (the default) or ``"uniform"`` state weights.
        state_weights: In place of that, a weight for each state.
        feature_model: Also return the feature-level rewards and transitions.
        episodes, seed: For `evaluate` in a POMDP, which simulates; 10,000 by default.
        progress: Called now and then during a long solve. An exception from it cancels the solve.
    """

    gamma: float | None
    horizon: float | None
    reward: str | None
    parameters: Mapping[str, Any] | None
    property: str | None
    terminal_values: TableLike | None
    stages: bool
    average: bool
    minimize: bool
    tolerance: float | None
    time_limit: float | None
    target: object
    reach: bool
    q: bool
    occupancy: bool
    features: FeaturesLike | None
    feature_table: TableLike | None
    lambda_: float | None
    weighting: str
    state_weights: TableLike | None
    feature_model: bool
    episodes: int
    seed: int
    progress: Callable[[Progress], object] | None


_NOT_SCALAR = {
    "target",
    "horizon",
    "parameters",
    "terminal_values",
    "progress",
    "features",
    "feature_table",
    "lambda_",
    "state_weights",
}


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
        )

    def info(self) -> ModelInfo:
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
            list(message.rewards),
            {it.name: it.value for it in message.parameters},
            {it.name: it.text for it in message.properties},
            list(message.notes),
        )

    def solve(self, *, save_policy: str = "", **options: Unpack[Question]) -> Answer:
        """The optimal values and policy. `save_policy` also hosts the policy under that name."""
        requests = [wire.SolveRequest(question=part) for part in self._question(options)]
        requests[0].save_policy = save_policy
        replies = self._connection.stream("SolverService/Solve", requests, wire.SolveResponse)
        return _finish(replies, options)

    def evaluate(
        self,
        policy: PolicyLike | _rules.Function,
        *,
        policy_columns: Mapping[str, str] | None = None,
        **options: Unpack[Question],
    ) -> Answer:
        """The values of a policy, in any of the forms of `markval.policy.PolicyLike`.

        `policy_columns` gives a table's headers that are not the usual ones.
        """
        requests = [wire.EvaluateRequest(question=part) for part in self._question(options)]
        first, *rest = self._sources(policy, policy_columns)
        requests[0].policy.CopyFrom(first)
        requests += [wire.EvaluateRequest(policy=part) for part in rest]
        replies = self._connection.stream("SolverService/Evaluate", requests, wire.EvaluateResponse)
        return _finish(replies, options)

    def simulate(
        self,
        policy: PolicyLike | _rules.Function,
        *,
        episodes: int,
        max_steps: int = 1000,
        seed: int = 0,
        reward: str = "",
        parameters: Mapping[str, Any] | None = None,
        policy_columns: Mapping[str, str] | None = None,
    ) -> Table:
        """A policy's episodes, as the arguments of `Session.send`. ``lane`` numbers them.

        They begin from the model's start distribution or, if it has none, anywhere. In continuous
        time a row is a jump, and has a ``holding_time``.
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
        return _columns.spelled(self._read_labels().observations, self._message.observations)

    def inspect(self) -> ChainReport:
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
        return sources(_labels.policy_table(policy, self._described()), columns, self._exact_labels)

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

    def _targets(self, target: Any) -> list[str]:
        if target is None or callable(target) or (isinstance(target, str) and not target):
            return []
        if isinstance(target, str | tuple) or not np.iterable(target):
            return [_frames.label(target)]
        if isinstance(target, Mapping):
            target = [state for state, flag in target.items() if flag]
        items = list(target)
        # Two numbers may be two states, but more that are all 0 or 1 cannot be.
        flags = len(items) == self._message.states and all(
            isinstance(item, bool | np.bool_)
            or (len(items) > 2 and _frames.label(item) in ("0", "1") and not isinstance(item, str))
            for item in items
        )
        if flags:
            states = self.labels()[0]
            items = list(itertools.compress(states, _frames.in_order("target", target, states)))
        if not items:
            raise InputError("target has no states", "BAD_OPTION")
        return list(map(_frames.label, items))

    def _question(self, options: Question) -> list[wire.Question]:
        if unknown := options.keys() - Question.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}; see markval.model.Question")
        fields: dict[str, Any] = {k: v for k, v in options.items() if k not in _NOT_SCALAR}
        fields["lambda"] = options.get("lambda_")
        fields["parameters"] = self._parameters(options.get("parameters"))
        if (horizon := options.get("horizon")) is not None:
            whole = abs(horizon) < 2**31 and horizon == int(horizon)
            fields |= {"horizon": int(horizon)} if whole else {"duration": horizon}
        target = options.get("target")
        targets = self._targets(target)
        spec, table = encode_features(options.get("features"), options.get("feature_table"))
        weights = table_chunks("state_weights", options.get("state_weights"))
        parts = [
            wire.Question(model=self.name, labels=True, valuations=True, features=spec, **fields)
        ]
        parts += [
            wire.Question(targets=targets[at : at + 1024]) for at in range(0, len(targets), 1024)
        ]
        if callable(target):
            formula = _rules.formulas("target", target, self._described())
            parts += [wire.Question(target_formula=part) for part in formula]
        parts += [wire.Question(feature_table=part) for part in table]
        parts += [wire.Question(state_weights=part) for part in weights]
        terminal = table_chunks("terminal_values", options.get("terminal_values"))
        parts += [wire.Question(terminal_values=part) for part in terminal]
        return parts


def _finish(replies: Generator[Any, None, None], options: Question) -> Answer:
    with closing(replies):
        messages = (reply.answer for reply in replies)
        answer = gather(messages, options.get("stages", False), options.get("progress"))
    if not answer.converged:
        bound, tolerance = answer.error_bound, answer.tolerance
        short = f"at an error bound of {bound:.2g}, short of the tolerance {tolerance:.2g}"
        if bound <= tolerance:
            short = "before the start value, bias or occupancy was accurate enough"
        warnings.warn(
            f"stopped by {answer.stop_reason.replace('_', ' ')} {short}",
            NotConvergedWarning,
            stacklevel=3,
        )
    return answer
