"""The messages of a solve, joined into its answer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from markval import _columns, _labels
from markval import _wire_pb2 as wire
from markval._connection import optional
from markval._progress import ProgressBar
from markval.answer import Answer, Approximation, Phase, PolicyRules, Progress, Quantile
from markval.features import join_model, join_weights
from markval.policy import as_stages
from markval.table import join_table
from markval.vectors import join_vectors

_STOP_REASONS = {
    n: name.removeprefix("STOP_REASON_").lower() for name, n in wire.StopReason.items()
}


def receive(
    messages: Iterable[wire.Answer], progress: bool | Callable[[Progress], object] | None
) -> list[wire.Answer]:
    """Reports the messages of progress, and returns the rest."""
    parts = []
    with ProgressBar(progress is None or progress is True) as bar:
        for message in messages:
            if not message.HasField("progress"):
                parts.append(message)
                continue
            bar.solving(now := message.progress)
            if callable(progress):
                progress(Progress(now.iterations, now.error_bound, now.tolerance, now.seconds))
    return parts


def _ends(message: wire.Range) -> tuple[float, float]:
    return message.low, message.high


def gather(parts: list[wire.Answer], stages: bool, model: wire.Model) -> Answer:
    def given(field: Any) -> list[Any]:
        return [getattr(part, field) for part in parts if part.HasField(field)]

    def column(field: str, kind: Any = np.float64) -> Any:
        return _columns.join(columns, field, kind)

    (summary,), columns, labels = given("summary"), given("columns"), _labels.join_labels(parts)
    weights, seen, vectors = given("weights"), given("feature_model"), given("vectors")
    shape = (-1, summary.states) if stages else (-1,)
    occupancy, gains, deviation = column("occupancy"), column("gains"), column("deviation")
    if len(occupancy) > summary.states:
        occupancy = occupancy.reshape(-1, summary.states)
    policy = column("policy", np.int32).reshape(shape)
    cost, rules = optional(summary, "approximation"), optional(summary, "rules")
    interval, ends = optional(summary, "interval"), optional(summary, "start_range")
    return Answer(
        values=column("values").reshape(shape),
        policy=join_vectors(vectors, labels)
        if vectors
        else as_stages(policy)
        if stages
        else policy,
        error_bound=summary.error_bound,
        stop_reason=_STOP_REASONS[summary.stop_reason],
        start_value=optional(summary, "start_value"),
        start_error_bound=optional(summary, "start_error_bound"),
        start_range=ends and _ends(ends),
        gain=optional(summary, "gain"),
        gains=gains if len(gains) else None,
        lower_bound=optional(summary, "lower_bound"),
        upper_bound=optional(summary, "upper_bound"),
        action=optional(summary, "action"),
        interval=interval and _ends(interval),
        approximation=cost
        and Approximation(
            cost.error, cost.least_error, optional(cost, "bound"), optional(cost, "rank")
        ),
        weights=join_weights(weights) if weights else None,
        feature_model=join_model(seen) if seen else None,
        occupancy=occupancy if len(occupancy) else None,
        occupancy_error=optional(summary, "occupancy_error"),
        totals={it.name: it.value for it in summary.totals},
        total_error_bounds={it.name: it.error_bound for it in summary.totals},
        prices={it.name: it.price for it in summary.totals if it.HasField("price")},
        deviation=deviation if len(deviation) else None,
        quantiles={
            it.level: Quantile(
                it.level, it.value, _ends(it.interval), it.tail_mean, _ends(it.tail_interval)
            )
            for it in summary.quantiles
        },
        rules=rules and PolicyRules(list(rules.lines), rules.share, rules.loss, rules.error_bound),
        adversary=join_table(parts, "adversary", model) if given("adversary") else None,
        notes=list(summary.notes),
        tolerance=summary.tolerance,
        iterations=summary.iterations,
        phases=[Phase(p.name, p.steps, p.work, p.error_bound) for p in summary.phases],
        seconds=summary.seconds,
        _shape=(summary.states, summary.actions),
        _pairs=(column("q_state", np.int32), column("q_action", np.int32)),
        _q=column("q"),
        _chances=column("chances"),
        _gradient=_columns.join_arrays(it for part in parts for it in part.gradient),
        _draws=_columns.join_arrays(it for part in parts for it in part.draws),
        _labels=labels,
    )
