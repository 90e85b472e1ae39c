"""Functions of a model's variables, as the messages of ``rules.proto``."""

import inspect
import itertools
import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from markval import _columns, _frames
from markval import _wire_pb2 as wire
from markval._symbols import INDEX, Graph, Symbol, Symbols, refuse, taking_symbols
from markval.errors import InputError

Function = Callable[..., Any]


class _UnknownNameError(InputError, AttributeError):
    pass


class _Names:
    """What a function gets as `s`, `a`, `e` or `p`."""

    def __init__(self, kind: str, symbols: Mapping[str, Any]) -> None:
        vars(self).update(symbols)
        self.__kind = kind
        self.__names = list(symbols)

    def __getattr__(self, name: str) -> Any:
        raise _UnknownNameError(_unknown(self.__kind, name, self.__names), "BAD_MODEL")

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __iter__(self) -> Iterator[Any]:
        return (self[name] for name in self.__names)


def _unknown(kind: str, name: object, known: Iterable[str]) -> str:
    names = ", ".join(map(repr, known))
    return f"there is no {kind} {name!r}; " + (
        f"the {kind}s are {names}" if names else "none was given"
    )


def _variable(name: str, values: Any) -> wire.Variable:
    if isinstance(values, str | set | frozenset | Mapping) or not np.iterable(values):
        refuse(f"the variable {name!r} is given as {values!r}; it must be a range or a list")
    if isinstance(values, range) and values.step == 1:
        return wire.Variable(name=name, low=values.start, size=max(values.stop - values.start, 0))
    items = list(values)
    if items == [False, True] and all(isinstance(item, bool | np.bool_) for item in items):
        return wire.Variable(name=name, size=2, labels=["false", "true"])
    if not all(isinstance(item, numbers.Real | np.bool_) for item in items):
        return wire.Variable(name=name, size=len(items), labels=map(_frames.label, items))
    listed = np.array(items, "<f8")
    if (
        items
        and abs(listed[0]) < 2**31
        and (listed == int(listed[0]) + np.arange(len(items))).all()
    ):
        return wire.Variable(name=name, low=int(listed[0]), size=len(items))
    return wire.Variable(name=name, size=len(items), values=listed.tobytes())


def _labels(variable: wire.Variable) -> list[str]:
    """A flag has none, and counts as 0 or 1."""
    return [] if variable.labels == ["false", "true"] else list(variable.labels)


def parameters(
    given: Mapping[str, Any] | None, model: wire.Model | None = None
) -> list[wire.Parameter]:
    """An array's entries are called ``name[0]`` and so on. It must be as long as the model's."""
    flat = []
    for name, value in (given or {}).items():
        array = _columns.numbers(f"the parameter {name!r}", value)
        if array.ndim > 1:
            raise InputError(
                f"the parameter {name!r} must be a number or a list of them", "BAD_OPTION"
            )
        length = sum(it.name.startswith(f"{name}[") for it in model.parameters) if model else 0
        if length and array.shape != (length,):
            raise InputError(f"the parameter {name!r} must be a list of {length}", "BAD_OPTION")
        names = [f"{name}[{at}]" for at in range(array.size)] if array.ndim else [name]
        flat += [
            wire.Parameter(name=n, value=float(x)) for n, x in zip(names, array.flat, strict=True)
        ]
    return flat


class _Tracer:
    """Calls functions on the symbols of a model's state variables and parameters."""

    def __init__(self, states: Sequence[wire.Variable], given: Sequence[wire.Parameter]) -> None:
        self.graph = Graph()
        self.s = self.inputs("state variable", "STATE", states)
        symbols: dict[str, Any] = {}
        for at, parameter in enumerate(given):
            symbol = self.graph.add("PARAMETER", index=at)
            symbol.binary = parameter.value in (0, 1)
            if entry := re.fullmatch(r"(.*)\[\d+\]", parameter.name):
                symbols.setdefault(entry[1], []).append(symbol)
            else:
                symbols[parameter.name] = symbol
        arrays = {
            n: np.array(x, object).view(Symbols) for n, x in symbols.items() if isinstance(x, list)
        }
        self.p = _Names("parameter", symbols | arrays)

    def inputs(self, kind: str, operation: str, variables: Sequence[wire.Variable]) -> _Names:
        symbols = {}
        for at, it in enumerate(variables):
            binary = it.low == 0 and it.size <= 2 and not it.values
            symbols[it.name] = Symbol(
                self.graph, self.graph.add(operation, index=at).node, binary, _labels(it)
            )
        return _Names(kind, symbols)

    def call(self, role: str, function: Function, **arguments: _Names) -> Any:
        try:
            inspect.signature(function).bind(*arguments.values())
        except TypeError:
            refuse(f"{role} must be a function of ({', '.join(arguments)})")
        try:
            with taking_symbols(function):
                return function(*arguments.values())
        except IndexError as error:  # NumPy's, in place of the symbol's own.
            if "valid indices" not in str(error):
                raise
            raise InputError(INDEX, "BAD_MODEL") from error

    def node(self, role: str, value: Any, variable: wire.Variable | None = None) -> int:
        """That of a number, or of a value of `variable`."""
        try:
            if variable is None:
                return self.graph.number(value).node
            return self.graph.symbol(value).index_in(_labels(variable), variable.name).node
        except InputError as error:
            raise InputError(f"{role}: {error}", error.reason) from None


def _chances(name: str, given: Any) -> list[Any]:
    indexed = _frames.is_series(given) and list(given.index) != list(range(len(given)))
    if isinstance(given, Mapping | Symbol) or indexed or np.asarray(given, object).ndim != 1:
        refuse(
            f"the event {name!r} needs a list with the chances of 0, 1, 2, ...; "
            f"np.take(values, e.{name}) then gives it other values"
        )
    return list(given)


def _start(states: Sequence[wire.Variable], start: Mapping[str, Any]) -> bytes:
    names = [variable.name for variable in states]
    if not isinstance(start, Mapping) or set(start) != set(names):
        refuse(f"start must be a dict with a value for each of {names}")
    values = []
    for variable in states:
        value, labels = start[variable.name], _labels(variable)
        if labels and _frames.label(value) not in labels:
            refuse(f"{variable.name} starts at {value!r}; it must be one of {labels}")
        values.append(labels.index(_frames.label(value)) if labels else value)
    return _columns.floats("start", values).tobytes()


def _rewards(tracer: _Tracer, paid: Mapping[str, Any]) -> list[wire.Reward]:
    """`paid` has what each field of a reward is given as. One with no name belongs to the first."""
    named = [part for part in paid.values() if isinstance(part, Mapping)]
    rewards = {str(name): wire.Reward(name=str(name)) for name in itertools.chain(*named)}
    rewards = rewards or {"": wire.Reward()}
    for field, part in paid.items():
        for name, value in (
            part if isinstance(part, Mapping) else {next(iter(rewards)): part}
        ).items():
            role = "flow" if field == "flow" else "step's reward"
            setattr(rewards[str(name)], field, tracer.node(f"{role} {name}".strip(), value))
    return list(rewards.values())


def trace(
    step: Function,
    *,
    states: Mapping[str, Any],
    actions: Mapping[str, Any],
    events: Mapping[str, Any],
    given: Mapping[str, Any] | None,
    allowed: Function | None,
    flow: Function | None,
    start: Mapping[str, Any] | None,
    reachable: bool,
) -> list[wire.Rules]:
    """The chunks of the rules that `Client.define_model` is given."""
    for role, table in ("states", states), ("actions", actions), ("events", events):
        if not isinstance(table, Mapping) or not all(isinstance(name, str) for name in table):
            refuse(f'{role} must be a dict by name, such as {{"x": ...}}')
    rules = wire.Rules(
        states=itertools.starmap(_variable, states.items()),
        actions=itertools.starmap(_variable, actions.items()),
        parameters=parameters(given),
        reachable=reachable,
    )
    tracer = _Tracer(rules.states, rules.parameters)
    s, a, p = tracer.s, tracer.inputs("action variable", "ACTION", rules.actions), tracer.p
    for name, chances in events.items():
        role = f"the event {name!r}"
        listed = _chances(
            name, tracer.call(role, chances, s=s, a=a, p=p) if callable(chances) else chances
        )
        rules.events.add(name=name, chances=[tracer.node(role, chance) for chance in listed])
    e = tracer.inputs(
        "event", "EVENT", [wire.Variable(name=it.name, size=len(it.chances)) for it in rules.events]
    )

    result = tracer.call("step", step, s=s, a=a, e=e, p=p)
    if not (
        isinstance(result, tuple | list)
        and len(result) in (2, 3)
        and isinstance(result[0], Mapping)
    ):
        refuse(
            "step must return a dict of the variables that change, the reward, "
            "and perhaps whether the episode ends"
        )
    places = {name: at for at, name in enumerate(states)}
    for name, value in result[0].items():
        if name not in places:
            refuse("step: " + _unknown("state variable", name, states))
        rules.updates.add(
            variable=places[name],
            value=tracer.node(f"the next {name}", value, rules.states[places[name]]),
        )
    paid = {"step": result[1]} | (
        {"flow": tracer.call("flow", flow, s=s, a=a, p=p)} if flow else {}
    )
    rules.rewards.extend(_rewards(tracer, paid))
    if len(result) == 3:
        rules.ends = tracer.node("whether the episode ends", result[2])
    if allowed is not None:
        rules.allowed = tracer.node("allowed", tracer.call("allowed", allowed, s=s, a=a, p=p))
    if start is not None:
        rules.start = _start(rules.states, start)
    return [rules, *(wire.Rules(graph=part) for part in tracer.graph.chunks())]


def formulas(role: str, function: Function, model: wire.Model) -> list[wire.Formulas]:
    """The chunks of a ``"target"`` or a ``"policy"``, which is a function of (s) or of (s, p)."""
    actions = model.action_variables
    if not model.state_variables or (role == "policy" and not actions):
        raise InputError(f"a {role} can be a function only in a model from rules", "BAD_OPTION")
    tracer = _Tracer(model.state_variables, model.parameters)
    required = [
        it for it in inspect.signature(function).parameters.values() if it.default is it.empty
    ]
    result = tracer.call(
        role, function, s=tracer.s, **({"p": tracer.p} if len(required) == 2 else {})
    )
    if role == "target":
        results = [tracer.node(role, result)]
    else:
        names = [variable.name for variable in actions]
        chosen = result if isinstance(result, Mapping) else {names[0]: result}
        if set(chosen) != set(names):
            raise InputError(f"the policy must return a dict with each of {names}", "BAD_POLICY")
        results = [tracer.node(f"the policy's {it.name}", chosen[it.name], it) for it in actions]
    return [
        wire.Formulas(results=results),
        *(wire.Formulas(graph=part) for part in tracer.graph.chunks()),
    ]
