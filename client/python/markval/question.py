"""What may be asked of a model, and how that is sent."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from markval import _columns, _frames, _rules
from markval import _wire_pb2 as wire
from markval._changes import Changes
from markval._columns import Pieces
from markval._files import Path
from markval.answer import Progress
from markval.errors import InputError
from markval.features import FeaturesLike, TableLike, encode_features, table_chunks

if TYPE_CHECKING:
    from markval.model import Model

_Method = TypeVar("_Method")


class Question(TypedDict, total=False):
    """The options of `Model.solve` and `Model.evaluate`.

    Attributes:
        gamma: The discount, from 0 to 1; 1 asks for the total reward. It comes from here or from
            the model, never from a default. In continuous time it is for one unit of time.
        horizon: Stop after this many steps or, in continuous time, this much time.
        reward: The name of one of the model's rewards, in place of its first, or a dict with a
            weight for each of some of them.
        parameters: Other values for some of its parameters, for this question only.
        rewards: Other values for its first reward: an array ``[S]`` or ``[S, A]``, or a number for
            each pair. A dict gives such arrays by name, and so does a table with the header
            ``state[,action],NAME,...``.
        probabilities: Other chances for its transitions: an array shaped like `P`, or a DataFrame
            of transitions. With a horizon, `parameters`, `rewards` and `probabilities` may have one
            more axis in front, for the stage.
        transitions: A DataFrame of transitions, a sparse `P` or `Model.read`. `probabilities` then
            has a number for each of its rows or stored entries, in its order.
        initial_values: Values to start from, such as those of a question much like this one.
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
        occupancy: Also return where the policy spends its time. With a horizon, that is the
            distribution over states at each stage.
        totals: Also return each named reward's start value, or gain, under the policy.
        at_most, at_least: Find the best policy whose totals meet these bounds, given by name.
        temperature: Logit choice, where an action's chance is in proportion to
            ``exp(Q / temperature)``.
        gradient: Also return the derivative of each Q by the weight of each named reward.
        radius: Take the worst case, where each pair's probabilities may move by this L1 distance.
        confidence: For a model of counts, take the worst case within intervals that all hold with
            this probability.
        optimistic: With `radius`, `confidence` or a model of intervals, take the best case instead.
        adversary: Also return the probabilities of that case.
        spread: Also return the standard deviation of the return from each state.
        quantiles: Also simulate the quantiles of the start's return at these levels.
        rules: Also state the policy as a few rules, with what they lose.
        report: Also write a page of HTML about the answer to this path.
        features: Answer as these features would with all the data there is: `evaluate` gives the
            limit of TD(lambda), and `solve` that of anchored Q-learning. They have the same forms
            as in `Client.create_session`.
        feature_table: The point of each state, for a spec that needs one.
        lambda_: For `evaluate` with features, from 0 to 1.
        weighting: How `evaluate` with features weighs states: ``"stationary"``, the default, or
            ``"uniform"``.
        state_weights: In place of `weighting`, a weight for each state.
        feature_model: Also return the feature-level rewards and transitions.
        episodes, seed: For `quantiles`, and for `evaluate` in a POMDP; 10,000 by default.
        at: For a model on a cluster, a list of the only states to return. Each is a label, or a
            dict or tuple of its variables. Asking about other states does not solve again.
        progress: By default, a long solve shows a bar in a terminal or notebook; False hides it.
            A function is called now and then with a `Progress`, and cancels the solve if it raises.
    """

    gamma: float | None
    horizon: float | None
    reward: str | Mapping[str, Any] | None
    parameters: Mapping[str, Any] | None
    rewards: Any
    probabilities: Any
    transitions: Any
    initial_values: TableLike | None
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
    totals: bool
    at_most: Mapping[str, float] | None
    at_least: Mapping[str, float] | None
    temperature: float | None
    gradient: bool
    radius: float | None
    confidence: float | None
    optimistic: bool
    adversary: bool
    spread: bool
    quantiles: ArrayLike | None
    rules: bool
    report: Path | None
    features: FeaturesLike | None
    feature_table: TableLike | None
    lambda_: float | None
    weighting: str
    state_weights: TableLike | None
    feature_model: bool
    episodes: int
    seed: int
    at: Iterable[object] | None
    progress: bool | Callable[[Progress], object] | None


def lists_options(method: _Method) -> _Method:
    """Adds the options of `Question` to a method's docstring."""
    options = (inspect.getdoc(Question) or "").partition("Attributes:")[2]
    method.__doc__ = f"{inspect.getdoc(method)}\n\nOptions, for S states and A actions:{options}"
    return method


_TABLES = "state_weights", "terminal_values", "initial_values"
_SCALARS = Question.__annotations__.keys() - {
    *_TABLES,
    *("target", "horizon", "progress", "features", "feature_table", "lambda_", "report"),
    *("reward", "parameters", "rewards", "probabilities", "transitions"),
    *("at_most", "at_least", "quantiles", "at"),
}
_LABELS_OF_A_CHUNK = 1024


def encode(model: "Model", options: Question, sweep: bool = False) -> list[Pieces]:
    """The chunks of a ``Question``. A small one is a single chunk, which is quicker to send."""
    given: dict[str, Any] = {name: it for name, it in options.items() if it is not None}
    if unknown := options.keys() - Question.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}; help(markval.Model.solve) lists them")
    fields = {name: given[name] for name in given.keys() & _SCALARS}
    if several := [name for name, it in fields.items() if hasattr(it, "__len__") and np.ndim(it)]:
        raise InputError(f"{several[0]} must be one value, even in a sweep", "BAD_OPTION")
    fields |= {"lambda": given.get("lambda_"), "report": "report" in given}
    if (horizon := given.get("horizon")) is not None:
        whole = abs(horizon) < 2**31 and horizon == int(horizon)
        fields |= {"horizon": int(horizon)} if whole else {"duration": horizon}
    for name in given.keys() & {"at_most", "at_least"}:
        fields[name] = _bounds(name, given[name])
    if "quantiles" in given:
        fields["quantiles"] = _columns.floats("quantiles", given["quantiles"]).tobytes()
    fields["features"], table = encode_features(given.get("features"), given.get("feature_table"))
    changes = Changes(model, given, sweep)
    first = wire.Question(
        model=model.name, labels=True, valuations=True, **fields, **changes.fields
    )

    messages: dict[str, Any] = {"feature_table": table, "reward_table": changes.reward_table}
    messages |= {name: table_chunks(name, given[name]) for name in given.keys() & _TABLES}
    if callable(target := given.get("target")):
        messages["target_formula"] = _rules.formulas("target", target, model._described())
    columns = [[_chunk(field, part) for part in parts] for field, parts in messages.items()]
    columns += [list(_columns.array_chunks(wire.Question, *array)) for array in changes.arrays]
    columns.append(list(_label_chunks("targets", _targets(model, target))))
    if "at" in given:
        columns.append(list(_label_chunks("at", _chosen(given["at"]))))
    chunks = [[first.SerializeToString()]]
    for column in filter(None, columns):
        if len(column) == 1 and sum(map(len, chunks[0] + column[0])) < _columns.CHUNK_BYTES:
            chunks[0] += column[0]
        else:
            chunks += column
    return chunks


def _chunk(field: str, message: Message) -> Pieces:
    return _columns.within(wire.Question, field, [message.SerializeToString()])


def _bounds(option: str, bounds: Any) -> list[wire.Parameter]:
    if not hasattr(bounds, "items") or any(np.ndim(bound) for _, bound in bounds.items()):
        raise InputError(f"{option} must be a dict from a reward's name to a number", "BAD_OPTION")
    return _rules.parameters(bounds)


def _label_chunks(field: str, labels: list[str]) -> Iterator[Pieces]:
    for at in range(0, len(labels), _LABELS_OF_A_CHUNK):
        part: dict[str, Any] = {field: labels[at : at + _LABELS_OF_A_CHUNK]}
        yield [wire.Question(**part).SerializeToString()]


def _chosen(states: Any) -> list[str]:
    if hasattr(states, "columns"):  # A DataFrame.
        states = states.to_dict("records")
    one = isinstance(states, str | tuple | Mapping) or not np.iterable(states)
    labels = [
        ", ".join(f"{name}={_frames.label(value)}" for name, value in state.items())
        if isinstance(state, Mapping)
        else _frames.label(state)
        for state in ([states] if one else states)
    ]
    if not labels:
        raise InputError("at has no states", "BAD_OPTION")
    return labels


def _targets(model: "Model", target: Any) -> list[str]:
    if target is None or callable(target) or (isinstance(target, str) and not target):
        return []
    if isinstance(target, str | tuple) or not np.iterable(target):
        return [_frames.label(target)]
    if isinstance(target, Mapping):
        target = [state for state, flag in target.items() if flag]
    items = list(target)
    # Two numbers may be two states, but more that are all 0 or 1 cannot be.
    flags = len(items) == model._message.states and all(
        isinstance(item, bool | np.bool_)
        or (len(items) > 2 and _frames.label(item) in ("0", "1") and not isinstance(item, str))
        for item in items
    )
    if flags:
        states = model.labels()[0]
        items = list(itertools.compress(states, _frames.in_order("target", target, states)))
    if not items:
        raise InputError("target has no states", "BAD_OPTION")
    return list(map(_frames.label, items))
