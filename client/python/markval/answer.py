"""What a solve returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markval import _columns, _display, _labels
from markval import _wire_pb2 as wire
from markval._columns import Floats, Indices
from markval._connection import optional
from markval._labels import Labels
from markval.features import FeatureModel, join_model, join_weights
from markval.vectors import Vectors, join_vectors


@dataclass(frozen=True, repr=False)
class Progress(_display.Row):
    """How far a running solve has come. `error_bound` is infinite until one is proven."""

    iterations: int
    error_bound: float
    tolerance: float
    seconds: float


@dataclass(frozen=True, repr=False)
class Phase(_display.Row):
    """What one of the solver's methods did, over all its turns.

    `work` is counted in units of about one entry of a sparse product. `error_bound` is the first
    bound that was proven after its last turn.
    """

    name: str
    steps: int
    work: float
    error_bound: float


@dataclass(frozen=True, repr=False)
class RunningSolve(_display.Row):
    """A solve or evaluation that has no answer yet, as of its latest report."""

    model: str
    evaluate: bool
    queued: bool
    seconds: float
    error_bound: float


@dataclass(frozen=True, repr=False)
class Approximation(_display.Row):
    """What features cost; see ``Approximation`` in ``solve.proto``."""

    error: float
    least_error: float
    bound: float | None
    rank: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """Values, and how far to trust them.

    Attributes:
        values: The value of each state; under average reward, its bias. With ``stages=True``, a
            row for each stage.
        policy: From ``solve``, the index of the action to take, shaped like `values`; -1 in a
            terminal state. Empty from ``evaluate``. For a POMDP it is alpha vectors.
        error_bound: A proven bound on the error of every finite value, rounding included. Under
            average reward it bounds the error of each gain.
        stop_reason: ``"converged"``, ``"time_limit"``, ``"rounding"`` or ``"stalled"``.
        start_value: The mean value over the model's start distribution, if it has one.
        start_error_bound: A proven bound on its error, which can be far below `error_bound`.
        start_range: For a property with several initial states, the least and greatest of their
            values. `start_value` is then None, unless they agree or a filter picks one.
        gains: With ``average=True``, each state's long-run reward of a step or unit of time.
        gain: The start's gain. With no start, it is the one that all states share, if they do.
        occupancy: With ``occupancy=True``, the expected discounted visits to each state, or under
            average reward its long-run share of steps.
        occupancy_error: See ``Summary`` in ``solve.proto``.
        approximation: With features, their error beside the bound that theory gives. `values` are
            then the features', and `error_bound` includes their distance from the exact ones.
        weights: With features. From ``solve`` there is a column for each action.
        feature_model: With ``feature_model=True``.
        lower_bound, upper_bound: For a POMDP, which has no `values`, proven bounds on the optimal
            value at the start belief. The policy earns `start_value`, the worse of them.
        action: For a POMDP, the first action.
        interval: From a POMDP's ``evaluate``, a 95% interval around `start_value`.
        phases: The methods that the solver used, in the order of their first use.
        seconds: The time that the server took.
    """

    values: Floats
    policy: Any
    error_bound: float
    stop_reason: str
    start_value: float | None
    start_error_bound: float | None
    start_range: tuple[float, float] | None
    gain: float | None
    gains: Floats | None
    lower_bound: float | None
    upper_bound: float | None
    action: int | None
    interval: tuple[float, float] | None
    approximation: Approximation | None
    weights: Floats | None
    feature_model: FeatureModel | None
    occupancy: Floats | None
    occupancy_error: float | None
    tolerance: float
    iterations: int
    phases: list[Phase]
    seconds: float
    _shape: tuple[int, int]
    _pairs: tuple[Indices, Indices, Floats]
    _labels: Labels

    def __repr__(self) -> str:
        policy = self.policy if isinstance(self.policy, Vectors) or self.policy.size else None
        values = self.values if self.values.size else None
        return _display.describe(self, values=values, policy=policy, **self._summary())

    @property
    def converged(self) -> bool:
        """Whether the error bound is within the tolerance."""
        return self.stop_reason == "converged"

    @cached_property
    def q(self) -> Floats:
        """With ``q=True``, the ``[S, A]`` action values; NaN where an action is not available."""
        states, actions, values = self._pairs
        if len(values) == 0:
            raise AttributeError(
                "this answer has no q; q=True asks for it, in an MDP with no target"
            )
        table = np.full(self._shape, np.nan)
        table[states, actions] = values
        return table

    @cached_property
    def states(self) -> list[str]:
        """The label of each state."""
        return _columns.spelled(self._labels.states, self._shape[0])

    @cached_property
    def actions(self) -> list[str]:
        """The label of each action index."""
        return _columns.spelled(self._labels.actions, self._shape[1])

    def to_pandas(self, table: str | None = None) -> Any:
        """A DataFrame, by default of the first of these tables that the answer has.

        - ``"values"``: for each state, or stage and state, its `action`, `value` (under average
          reward, `gain` and `bias`) and `occupancy`. Where states and actions have variables, those
          take the places of `state` and `action`.
        - ``"vectors"``: a POMDP's policy; see `Vectors.to_pandas`.
        - ``"summary"``: one row, of the numbers that are about the whole model.
        - ``"q"``: a row for each state, and a column for each action.
        - ``"weights"``: a row for each feature.
        """
        has = {
            "values": self.values.size > 0,
            "vectors": isinstance(self.policy, Vectors),
            "summary": True,
            "q": len(self._pairs[2]) > 0,
            "weights": self.weights is not None,
        }
        tables = [name for name in has if has[name]]
        table = table or tables[0]
        _display.check_table(table, tables)
        pandas, labels = _display.pandas(), self._labels
        if table == "vectors":
            return self.policy.to_pandas()
        if table == "summary":
            return pandas.DataFrame([self._summary()])
        if table == "weights" and self.weights is not None:
            return _display.weights_frame(self.weights, labels.actions)
        index = _labels.state_index(self._shape[0], labels.states)
        if table == "q":
            return _display.by_action(self.q, index, labels.actions)
        if self.values.ndim == 2:
            stages = dict.fromkeys(range(len(self.values)), pandas.DataFrame(index=index))
            index = pandas.concat(stages, names=["stage"]).index
        policy = self.policy.ravel()
        actions = _labels.columns("action", policy, labels.actions) if policy.size else {}
        columns = {
            "gain": self.gains,
            "value" if self.gains is None else "bias": self.values.ravel(),
            "occupancy": self.occupancy,
        }
        taken = {*index.names, *actions}  # A variable keeps its name.
        columns = {name + "_" * (name in taken): column for name, column in columns.items()}
        return _display.frame(actions | columns, index)

    def _summary(self) -> dict[str, object]:
        action: object = self.action
        if self.action is not None and self._labels.actions:
            action = self._labels.actions[self.action]
        facts = {
            "gain": self.gain,
            "start_value": self.start_value,
            "start_range": self.start_range,
            "interval": self.interval,
            "lower_bound": self.lower_bound,
            "upper_bound": self.upper_bound,
            "action": action,
            "error_bound": None if self.interval else self.error_bound,
            "stop_reason": self.stop_reason,
        }
        return {name: fact for name, fact in facts.items() if fact is not None}


def gather(
    messages: Iterable[wire.Answer], stages: bool, progress: Callable[[Progress], object] | None
) -> Answer:
    """Joins the messages of a solve."""
    parts = []
    for message in messages:
        if not message.HasField("progress"):
            parts.append(message)
        elif progress is not None:
            now = message.progress
            progress(Progress(now.iterations, now.error_bound, now.tolerance, now.seconds))

    def given(field: Any) -> list[Any]:
        return [getattr(part, field) for part in parts if part.HasField(field)]

    (summary,), labels = given("summary"), _labels.join_labels(parts)
    weights, model, vectors = given("weights"), given("feature_model"), given("vectors")
    shape = (-1, summary.states) if stages else (-1,)
    occupancy = _columns.join(parts, "columns.occupancy", np.float64)
    gains = _columns.join(parts, "columns.gains", np.float64)
    cost = optional(summary, "approximation")
    interval, ends = optional(summary, "interval"), optional(summary, "start_range")
    return Answer(
        values=_columns.join(parts, "columns.values", np.float64).reshape(shape),
        policy=join_vectors(vectors, labels)
        if vectors
        else _columns.join(parts, "columns.policy", np.int32).reshape(shape),
        error_bound=summary.error_bound,
        stop_reason=wire.StopReason.Name(summary.stop_reason).removeprefix("STOP_REASON_").lower(),
        start_value=optional(summary, "start_value"),
        start_error_bound=optional(summary, "start_error_bound"),
        start_range=ends and (ends.low, ends.high),
        gain=optional(summary, "gain"),
        gains=gains if len(gains) else None,
        lower_bound=optional(summary, "lower_bound"),
        upper_bound=optional(summary, "upper_bound"),
        action=optional(summary, "action"),
        interval=interval and (interval.low, interval.high),
        approximation=cost
        and Approximation(
            cost.error, cost.least_error, optional(cost, "bound"), optional(cost, "rank")
        ),
        weights=join_weights(weights) if weights else None,
        feature_model=join_model(model) if model else None,
        occupancy=occupancy if len(occupancy) else None,
        occupancy_error=optional(summary, "occupancy_error"),
        tolerance=summary.tolerance,
        iterations=summary.iterations,
        phases=[Phase(p.name, p.steps, p.work, p.error_bound) for p in summary.phases],
        seconds=summary.seconds,
        _shape=(summary.states, summary.actions),
        _pairs=(
            _columns.join(parts, "columns.q_state", np.int32),
            _columns.join(parts, "columns.q_action", np.int32),
            _columns.join(parts, "columns.q", np.float64),
        ),
        _labels=labels,
    )
