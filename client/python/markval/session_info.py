"""What a session says of itself."""

from dataclasses import dataclass, field

from markval import _wire_pb2 as wire
from markval._connection import optional
from markval.spaces import Box, decode_box


@dataclass(frozen=True)
class Period:
    """A stretch of a session's history; see ``Period`` in ``session.proto``."""

    transitions: int
    mean_return: float | None
    td_error: float


@dataclass(frozen=True)
class SessionInfo:
    """What a session holds; see ``Session`` in ``session.proto``."""

    method: str
    gamma: float
    features: str
    states: int | Box
    actions: int
    transitions: int
    episodes: int
    breaks: int
    clamped: int
    guarantee: str
    diverged: bool
    warning: str
    history: list[Period] = field(repr=False)


@dataclass(frozen=True)
class Estimate:
    """The mean value over some starting states.

    Attributes:
        lower, upper: An approximate 95% interval, or None where the method has no valid one.
        coverage: From 0 to 1, how much of the value rests on data.
        seldom: With an interval, the share of the policy's steps that are on pairs seen under 100
            times. Where it is large, the interval may be too narrow.
    """

    value: float
    lower: float | None
    upper: float | None
    coverage: float
    seldom: float | None


def decode_info(session: wire.Session) -> SessionInfo:
    spec = session.spec
    return SessionInfo(
        spec.method,
        spec.gamma,
        spec.features or "tabular",
        decode_box(spec.box) or spec.states,
        spec.actions,
        session.transitions,
        session.episodes,
        session.breaks,
        session.clamped,
        session.guarantee,
        session.diverged,
        session.warning,
        [Period(p.transitions, optional(p, "mean_return"), p.td_error) for p in session.history],
    )


def decode_estimate(estimate: wire.Estimate) -> Estimate:
    interval = optional(estimate, "interval")
    return Estimate(
        estimate.value,
        interval and interval.low,
        interval and interval.high,
        estimate.coverage,
        optional(estimate, "seldom"),
    )
