"""What a solve returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markval import _columns, _display, _labels, _plots
from markval._columns import Floats, Indices
from markval._labels import Labels
from markval.errors import InputError
from markval.features import FeatureModel
from markval.table import Table
from markval.vectors import Vectors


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
    """How much accuracy the features cost.

    Attributes:
        error: The distance of their values from the exact ones.
        least_error: The distance of the exact values from their own projection on the features.
        bound: What theory says that `error` is at most, where it applies.
        rank: From ``evaluate``, how many of the features are independent.
    """

    error: float
    least_error: float
    bound: float | None
    rank: int | None


@dataclass(frozen=True, repr=False)
class Quantile(_display.Row):
    """A point of the distribution of the return, from simulation, with 95% intervals.

    `tail_mean` is the mean of the returns below it or, for a level above 0.5, above it.
    """

    level: float
    value: float
    interval: tuple[float, float]
    tail_mean: float
    tail_interval: tuple[float, float]


@dataclass(frozen=True, repr=False)
class PolicyRules(_display.Row):
    """A policy in a few words. Printing it gives its `lines`.

    Attributes:
        lines: Such as ``replace when mileage >= 74``. The last is for all other states.
        share: The share of states where they take the policy's action.
        loss: How much worse they do than the policy: from the start or, with none, at most.
        error_bound: A proven bound on the error of that.
    """

    lines: list[str]
    share: float
    loss: float
    error_bound: float

    def __str__(self) -> str:
        return "\n".join(self.lines)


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
            average reward its long-run share of steps. With a horizon H it has H + 1 rows: the
            distribution over states at each stage, and at the end.
        occupancy_error: With a discount or a horizon, a bound on the sum of its errors. Otherwise,
            how far it misses its balance equations, in sum.
        approximation: With features, their error beside the bound that theory gives. `values` are
            then the features', and `error_bound` includes their distance from the exact ones.
        weights: With features. From ``solve`` there is a column for each action.
        feature_model: With ``feature_model=True``.
        lower_bound, upper_bound: For a POMDP, which has no `values`, proven bounds on the optimal
            value at the start belief. The policy earns `start_value`, the worse of them.
        action: For a POMDP, the first action.
        interval: From a POMDP's ``evaluate``, a 95% interval around `start_value`. With
            ``confidence``, from the worst to the best start value that the counts allow.
        totals: With ``totals=True`` or constraints, each named reward's start value or gain.
        total_error_bounds: A proven bound on the error of each.
        prices: For each constraint, how much better the answer gets for each unit of easing.
        deviation: With ``spread=True``, the standard deviation of the return from each state.
        quantiles: With ``quantiles``, a `Quantile` for each level.
        rules: With ``rules=True``.
        adversary: With ``adversary=True``, the model of the worst or best case, as from
            `Model.read`. With a horizon it is that of the first stage.
        best: From ``evaluate`` with ``compare=True``, the optimal answer.
        notes: What the answer leaves out.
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
    totals: dict[str, float]
    total_error_bounds: dict[str, float]
    prices: dict[str, float]
    deviation: Floats | None
    quantiles: dict[float, Quantile]
    rules: PolicyRules | None
    adversary: Table | None
    notes: list[str]
    tolerance: float
    iterations: int
    phases: list[Phase]
    seconds: float
    _shape: tuple[int, int]
    _pairs: tuple[Indices, Indices]
    _q: Floats
    _chances: Floats
    _gradient: dict[str, Floats]
    _draws: dict[str, Floats]
    _labels: Labels
    best: Answer | None = None

    def __repr__(self) -> str:
        policy = self.policy if isinstance(self.policy, Vectors) or self.policy.size else None
        values = self.values if self.values.size else None
        more = {"totals": self.totals or None, "notes": self.notes or None}
        return _display.describe(self, values=values, policy=policy, **self._summary(), **more)

    def _repr_html_(self) -> str | None:
        facts = self._summary() | self.totals | {"note": "; ".join(self.notes) or None}
        return _display.html(self, facts)

    @property
    def loss(self) -> Floats:
        """With ``compare=True``, how much worse each state's value, or gain, is than the best."""
        if self.best is None:
            raise AttributeError("this answer has no loss; evaluate's compare=True asks for it")
        own, best = (it.values if it.gains is None else it.gains for it in (self, self.best))
        loss: Floats = abs(np.subtract(own, best, np.zeros_like(own), where=own != best))
        return loss

    def plot(self, **fixed: object) -> Any:
        """A Matplotlib figure of the values and the policy, or of a horizon's occupancy.

        States with two variables give heat maps. Where there are more, or stages too, the rest are
        held at the values in `fixed`, as in ``plot(age=3)``, or else at their first.
        """
        if not self.values.size:
            raise InputError("a POMDP's answer has no values by state to draw", "BAD_OPTION")
        if self.occupancy is not None and self.occupancy.ndim == 2:
            return _plots.lines(self.to_pandas("trace"), "share of the cohort")
        return _plots.by_state(self.to_pandas("values"), fixed)

    @property
    def converged(self) -> bool:
        """Whether the error bound is within the tolerance."""
        return self.stop_reason == "converged"

    @cached_property
    def q(self) -> Floats:
        """With ``q=True``, the ``[S, A]`` action values; NaN where an action is not available."""
        if len(self._q) == 0:
            raise AttributeError(
                "this answer has no q; q=True asks for it, in an MDP with no target"
            )
        return self._by_pair(self._q, np.nan)

    @cached_property
    def chances(self) -> Floats:
        """With constraints or a temperature, the ``[S, A]`` chances of the actions.

        With ``stages=True`` it is ``[H, S, A]``. `policy` has the likeliest actions.
        """
        if len(self._chances) == 0:
            raise AttributeError(
                "this answer has no chances; they need constraints or a temperature"
            )
        return self._by_pair(self._chances.reshape(*self.values.shape[:-1], -1), 0)

    @cached_property
    def gradient(self) -> dict[str, Floats]:
        """For each named reward, the ``[S, A]`` derivatives of Q by its weight.

        They are 0 where an action is not available.
        """
        if not self._gradient:
            raise AttributeError("this answer has no gradient; gradient=True asks for it")
        return {name: self._by_pair(column, 0) for name, column in self._gradient.items()}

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
          reward, `gain` and `bias`), `occupancy` and `deviation`. A random policy has its likeliest
          action, with its `probability`. Where states and actions have variables, those take the
          places of `state` and `action`. A comparison adds the best action and value, and `loss`.
        - ``"vectors"``: a POMDP's policy; see `Vectors.to_pandas`.
        - ``"summary"``: one row, of the numbers that are about the whole model.
        - ``"q"``, ``"chances"``: a row for each state, and a column for each action.
        - ``"trace"``: a horizon's occupancy, with a row for each stage and a column for each state.
        - ``"totals"``, ``"quantiles"``: a row for each reward, or level.
        - ``"weights"``: a row for each feature.
        """
        has = {
            "values": self.values.size > 0,
            "vectors": isinstance(self.policy, Vectors),
            "summary": True,
            "q": len(self._q) > 0,
            "chances": len(self._chances) > 0,
            "trace": self.occupancy is not None and self.occupancy.ndim == 2,
            "totals": bool(self.totals),
            "quantiles": bool(self.quantiles),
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
        if table == "totals":
            totals = {"total": self.totals, "error_bound": self.total_error_bounds}
            return _display.frame(totals | {"price": self.prices or None}).rename_axis("reward")
        if table == "quantiles":
            return pandas.DataFrame(map(vars, self.quantiles.values())).set_index("level")
        index = _labels.state_index(self._shape[0], labels.states)
        if table == "trace":
            return pandas.DataFrame(self.occupancy, columns=index, copy=True).rename_axis("stage")
        if table == "q":
            return _display.by_action(self.q, index, labels.actions)
        if self.values.ndim == 2:
            stages = dict.fromkeys(range(len(self.values)), pandas.DataFrame(index=index))
            index = pandas.concat(stages, names=["stage"]).index
        if table == "chances":
            return _display.by_action(self.chances.reshape(len(index), -1), index, labels.actions)
        policy = self.policy.ravel()
        actions = _labels.columns("action", policy, labels.actions) if policy.size else {}
        columns = {
            "probability": self.chances.max(axis=-1).ravel() if has["chances"] else None,
            "gain": self.gains,
            "value" if self.gains is None else "bias": self.values.ravel(),
            "occupancy": None if has["trace"] else self.occupancy,
            "deviation": self.deviation if self.values.ndim == 1 else None,
        }
        if self.best is not None:
            chosen = _labels.columns("action", self.best.policy.ravel(), labels.actions)
            columns |= {f"best_{name}": column for name, column in chosen.items()}
            columns["best_value"] = self.best.values.ravel() if self.gains is None else None
            columns |= {"best_gain": self.best.gains, "loss": self.loss.ravel()}
        taken = {*index.names, *actions}  # A variable keeps its name.
        columns = {name + "_" * (name in taken): column for name, column in columns.items()}
        return _display.frame(actions | columns, index)

    def _by_pair(self, column: Floats, otherwise: float) -> Floats:
        table = np.full(column.shape[:-1] + self._shape, otherwise, np.float64)
        table[..., self._pairs[0], self._pairs[1]] = column
        return table

    def _shortfall(self) -> str:
        bound, tolerance = self.error_bound, self.tolerance
        short = f"at an error bound of {bound:.2g}, short of the tolerance {tolerance:.2g}"
        if bound <= tolerance:
            short = "before the start value, bias or occupancy was accurate enough"
        return "; ".join([f"stopped by {self.stop_reason.replace('_', ' ')} {short}", *self.notes])

    def _summary(self) -> dict[str, object]:
        action: object = self.action
        if self.action is not None and self._labels.actions:
            action = self._labels.actions[self.action]
        facts = {
            "gain": self.gain,
            "start_value": self.start_value,
            "best_gain": self.best and self.best.gain,
            "best_start_value": self.best and self.best.start_value,
            "start_range": self.start_range,
            "interval": self.interval,
            "lower_bound": self.lower_bound,
            "upper_bound": self.upper_bound,
            "action": action,
            "error_bound": None if self.interval and not self.values.size else self.error_bound,
            "stop_reason": self.stop_reason,
        }
        return {name: fact for name, fact in facts.items() if fact is not None}


class Sweep(dict[str, Floats]):
    """A dict of columns, with a row for each draw.

    They are the parameters that varied; each weight that did, as ``weight.NAME``; ``start_value``
    or ``gain``; its ``error_bound``; ``converged``; the first ``action``, if episodes start in one
    state; the total of each named reward; and each constraint's ``price.NAME``.

    Attributes:
        error_bound: The greatest of any draw.
        converged: Whether every draw did.
        seconds: The time that the server took.
    """

    def __init__(self, answer: Answer) -> None:
        kinds = {"converged": np.bool_, "action": np.int32}
        super().__init__(
            {name: it.astype(kinds.get(name, np.float64)) for name, it in answer._draws.items()}
        )
        self._actions = answer._labels.actions
        self.error_bound = answer.error_bound
        self.converged = answer.converged
        self.seconds = answer.seconds

    def __repr__(self) -> str:
        return f"Sweep({len(self['error_bound'])} draws of {', '.join(self)})"

    def _repr_html_(self) -> str | None:
        return _display.html(self, {"error_bound": self.error_bound, "converged": self.converged})

    def plot(self) -> Any:
        """A Matplotlib figure of the start value, or gain, against each number that varied."""
        return _plots.draws(self.to_pandas())

    def to_pandas(self) -> Any:
        """The columns as a DataFrame, with actions by label."""
        columns: dict[str, Any] = dict(self)
        if "action" in columns:
            own = _labels.columns("action", columns.pop("action"), self._actions)
            columns |= {"action." * (name in columns) + name: it for name, it in own.items()}
        return _display.frame(columns, _display.axis("draw", len(self["error_bound"])))
