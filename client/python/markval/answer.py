"""What a solve returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from markval import _wire_pb2 as wire
from markval._columns import Floats, Indices, join
from markval._connection import optional
from markval.features import FeatureModel, join_model, join_weights
from markval.vectors import join_vectors


@dataclass(frozen=True)
class Progress:
    """How far a running solve has come. `error_bound` is infinite until one is proven."""

    iterations: int
    error_bound: float
    tolerance: float
    seconds: float


@dataclass(frozen=True)
class Approximation:
    """What features cost; see ``Approximation`` in ``solve.proto``."""

    error: float
    least_error: float
    bound: float | None
    rank: int | None


@dataclass(frozen=True, eq=False)
class Answer:
    """Values, and how far to trust them.

    Attributes:
        values: The value of each state; under average reward, its bias. With ``stages=True``, a
            row for each stage.
        policy: From ``solve``, the index of the action to take, shaped like `values`; -1 in a
            terminal state. Empty from ``evaluate``. For a POMDP it is alpha vectors.
        error_bound: A proven bound on the error of every finite value, rounding included. Under
            average reward it bounds the error of `gain`.
        stop_reason: ``"converged"``, ``"time_limit"``, ``"rounding"`` or ``"stalled"``.
        start_value: The mean value over the model's start distribution, if it has one.
        gain: The long-run reward of a step, with ``average=True``.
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
        seconds: The time that the server took.
    """

    values: Floats
    policy: Any
    error_bound: float
    stop_reason: str
    start_value: float | None
    gain: float | None
    lower_bound: float | None
    upper_bound: float | None
    action: int | None
    interval: tuple[float, float] | None
    approximation: Approximation | None
    weights: Floats | None = field(repr=False)
    feature_model: FeatureModel | None = field(repr=False)
    occupancy: Floats | None = field(repr=False)
    occupancy_error: float | None = field(repr=False)
    tolerance: float = field(repr=False)
    iterations: int = field(repr=False)
    seconds: float = field(repr=False)
    _shape: tuple[int, int] = field(repr=False)
    _pairs: tuple[Indices, Indices, Floats] = field(repr=False)
    _labels: wire.Labels = field(repr=False)

    @property
    def converged(self) -> bool:
        """Whether the error bound is within the tolerance."""
        return self.stop_reason == "converged"

    @cached_property
    def q(self) -> Floats:
        """With ``q=True``, the ``[S, A]`` action values; NaN where an action is not available."""
        states, actions, values = self._pairs
        if len(values) == 0:
            raise AttributeError("this answer has no q; ask for it with q=True")
        table = np.full(self._shape, np.nan)
        table[states, actions] = values
        return table

    @cached_property
    def states(self) -> list[str]:
        """The label of each state."""
        return list(self._labels.states or map(str, range(self._shape[0])))

    @cached_property
    def actions(self) -> list[str]:
        """The label of each action index."""
        return list(self._labels.actions or map(str, range(self._shape[1])))


def gather(
    messages: Iterable[wire.Answer], stages: bool, progress: Callable[[Progress], object] | None
) -> Answer:
    """Joins the messages of a solve."""
    summary, labels = wire.Summary(), wire.Labels()
    names = ("values", "policy", "q_state", "q_action", "q", "occupancy")
    parts: dict[str, list[bytes]] = {name: [] for name in names}
    weights: list[wire.Weights] = []
    model: list[wire.FeatureModel] = []
    vectors: list[wire.Vectors] = []
    for message in messages:
        if message.HasField("vectors"):
            vectors.append(message.vectors)
        if progress is not None and message.HasField("progress"):
            now = message.progress
            progress(Progress(now.iterations, now.error_bound, now.tolerance, now.seconds))
        summary.MergeFrom(message.summary)
        labels.MergeFrom(message.labels)
        if message.HasField("weights"):
            weights.append(message.weights)
        if message.HasField("feature_model"):
            model.append(message.feature_model)
        for name, column in parts.items():
            column.append(getattr(message.columns, name))
    shape = (-1, summary.states) if stages else (-1,)
    occupancy = join(parts["occupancy"], np.float64)
    cost = optional(summary, "approximation")
    interval = optional(summary, "interval")
    return Answer(
        values=join(parts["values"], np.float64).reshape(shape),
        policy=join_vectors(vectors) if vectors else join(parts["policy"], np.int32).reshape(shape),
        error_bound=summary.error_bound,
        stop_reason=wire.StopReason.Name(summary.stop_reason).removeprefix("STOP_REASON_").lower(),
        start_value=optional(summary, "start_value"),
        gain=optional(summary, "gain"),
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
        seconds=summary.seconds,
        _shape=(summary.states, summary.actions),
        _pairs=(
            join(parts["q_state"], np.int32),
            join(parts["q_action"], np.int32),
            join(parts["q"], np.float64),
        ),
        _labels=labels,
    )
