"""What a session says of itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from markval import _display, _plots
from markval import _wire_pb2 as wire
from markval._connection import optional
from markval.spaces import Box, decode_box


@dataclass(frozen=True, repr=False)
class Period(_display.Row):
    """A stretch of a session's history.

    Attributes:
        transitions: How many the session had seen at its end.
        mean_return: The mean undiscounted return of the whole episodes that ended in it.
        td_error: The root mean square of the errors that the learner stepped by, or 0.
    """

    transitions: int
    mean_return: float | None
    td_error: float


@dataclass(frozen=True, repr=False)
class SessionInfo(_display.Record):
    """What a session holds.

    Attributes:
        episodes: The transitions that were marked as terminated or truncated.
        breaks: Those whose state was not the next state of the one before in their lane.
        clamped: Those with a state outside the box.
        guarantee: What theory promises for these settings. It starts with ``none`` if nothing.
        diverged: The weights ran away. The session keeps the last finite ones, and learns no more.
        warning: Why the values cannot be trusted; empty if there is no sign of that.
        history: Up to 256 periods of learning.
    """

    method: str
    gamma: float
    features: str
    states: int | Box
    actions: int
    transitions: int
    episodes: int
    breaks: int = field(repr=False)
    clamped: int = field(repr=False)
    guarantee: str = field(repr=False)
    diverged: bool
    warning: str
    history: list[Period] = field(repr=False)

    def plot(self) -> Any:
        """As `Session.plot`."""
        history = self.to_pandas()
        name = "mean_return" if history.mean_return.notna().any() else "td_error"
        return _plots.lines(history[[name]].dropna(), name.replace("_", " "))

    def to_pandas(self) -> Any:
        """The history, with a row for each period, indexed by the transitions at its end."""
        types = {"transitions": int, "mean_return": float, "td_error": float}
        history = _display.pandas().DataFrame(list(map(vars, self.history)), columns=list(types))
        return history.astype(types).set_index("transitions")


@dataclass(frozen=True, repr=False)
class LearnedRules(_display.Row):
    """A learned policy in a few `lines`, of which the first that holds decides.

    Attributes:
        share: Of the log's states, those where they take the policy's action.
        loss: An estimate of how much worse they do, from where episodes start. It can be below 0.
    """

    lines: list[str]
    share: float
    loss: float

    def __str__(self) -> str:
        return "\n".join(self.lines)


@dataclass(frozen=True, repr=False)
class Estimate(_display.Row):
    """The mean value over some starting states or, in a comparison, the difference of two.

    Attributes:
        value: For a policy that ``model`` learns, it is judged on data that did not choose it.
        lower, upper: An approximate 95% interval, or None where there is no valid one.
        coverage: From 0 to 1, how much of the value rests on data.
        seldom: With an interval from counts, the share of the policy's steps that are on pairs seen
            under 100 times.
        of: Whose value it is: ``"given"``, ``"logged"`` or ``"learned"``.
        fitted: For a learned policy, the figure that chose it, which flatters it.
        assumed_rewards: The least and greatest reward that the interval allows for. Each is as
            ``reward_range`` declares, or else the most extreme seen.
        no_interval: Why there is none.
        unsettled: For a method that takes steps, about how far its values have yet to move.
        clamped: The share of the transitions that were outside the box.
        importance: From a log's columns, each one's share of how the values vary.
        rules: With ``rules=True``.
    """

    value: float
    lower: float | None
    upper: float | None
    coverage: float
    seldom: float | None
    of: str
    fitted: float | None
    assumed_rewards: tuple[float, float] | None
    no_interval: str | None
    unsettled: float | None
    clamped: float
    importance: dict[str, float] | None = field(default=None, repr=False)
    rules: LearnedRules | None = field(default=None, repr=False)


def decode_info(session: wire.Session) -> SessionInfo:
    spec = session.spec
    return SessionInfo(
        spec.method,
        spec.gamma,
        spec.features or ("" if spec.box.low and not spec.model else "tabular"),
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


def decode_estimate(reply: wire.QueryResponse) -> Estimate:
    estimate, rules = reply.estimate, optional(reply, "rules")
    interval, rewards = optional(estimate, "interval"), optional(estimate, "assumed_rewards")
    return Estimate(
        estimate.value,
        interval and interval.low,
        interval and interval.high,
        estimate.coverage,
        optional(estimate, "seldom"),
        estimate.of,
        optional(estimate, "fitted"),
        rewards and (rewards.low, rewards.high),
        estimate.no_interval or None,
        optional(estimate, "unsettled"),
        estimate.clamped,
        {column.name: column.value for column in estimate.importance} or None,
        rules and LearnedRules(list(rules.lines), rules.share, rules.loss),
    )
