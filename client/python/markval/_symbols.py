"""Symbols, which record what a function does with them as a graph of expressions."""

import contextlib
import functools
import numbers
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from markval import _wire_pb2 as wire
from markval._frames import label
from markval.errors import InputError

_BRANCH = (
    "a variable has no single value while rules are read, so `if`, `and`, `or`, `not`, `in`, min() "
    "and max() cannot use it; write np.where(condition, a, b), np.minimum, np.maximum, and & | ~ "
    "with each comparison in brackets"
)
INDEX = (
    "a variable has no single value while rules are read, so it cannot be an index or go to a "
    "function of `math` or SciPy; write np.take(table, index), or use NumPy's function"
)


def refuse(text: str) -> NoReturn:
    raise InputError(text, "BAD_MODEL")


class Graph:
    """The nodes of ``Graph`` in ``rules.proto``. Equal ones are made once."""

    def __init__(self) -> None:
        self.nodes: list[wire.Node] = []
        self.table: list[float] = []
        self._known: dict[tuple[Any, ...], int] = {}
        self._tables: dict[bytes, int] = {}

    def add(
        self, operation: str, *operands: "Symbol", binary: bool = False, **fields: Any
    ) -> "Symbol":
        places = [operand.node for operand in operands]
        node = self._known.setdefault((operation, *places, *fields.values()), len(self.nodes))
        if node == len(self.nodes):
            self.nodes.append(
                wire.Node(operation=f"OPERATION_{operation}", operands=places, **fields)
            )
        return Symbol(self, node, binary)

    def symbol(self, value: Any) -> "Symbol":
        """Anything but a number is a label."""
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, Symbol):
            if value.graph is not self:
                refuse("a variable was kept from the rules of another model")
            return value
        if isinstance(value, numbers.Real | np.bool_):
            return self.add("NUMBER", binary=value in (0, 1), number=float(value))
        if value is None or isinstance(value, np.ndarray | list | dict):
            refuse(f"expected one value, and found {'None' if value is None else 'several'}")
        return Symbol(self, self.symbol(0).node, labels=(label(value),))

    def number(self, value: Any) -> "Symbol":
        """The same, where a label may stand only for the index of a variable's value."""
        symbol = self.symbol(value)
        if symbol.labels and self.nodes[symbol.node].operation not in _INPUTS:
            refuse(f"expected a number, and found the label {symbol.labels[0]!r}")
        return symbol

    def take(self, table: Any, index: "Symbol") -> "Symbol":
        entries = np.asarray(table, np.float64)
        if entries.size == 0:
            refuse("np.take has an empty table")
        first = self._tables.setdefault(entries.tobytes(), len(self.table))
        if first == len(self.table):
            self.table += entries.tolist()
        binary = bool(np.isin(entries, (0, 1)).all())
        return self.add("TAKE", index, binary=binary, index=first, size=entries.size)

    def chunks(self) -> Iterator[wire.Graph]:
        step = 1 << 15
        for at in range(0, max(len(self.nodes), len(self.table), 1), step):
            table = np.array(self.table[at : at + step], "<f8").tobytes()
            yield wire.Graph(nodes=self.nodes[at : at + step], table=table)


_INPUTS = (wire.OPERATION_STATE, wire.OPERATION_ACTION)


class _Traced:
    """Hands NumPy's functions to those of this module."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        operation = _UFUNCS.get(ufunc.__name__) or _unknown(f"np.{ufunc.__name__}")
        if method == "__call__":  # An `out` comes from `+=`, which binds its name to the result.
            return _elementwise(operation, *inputs)
        if method not in ("reduce", "accumulate"):
            _unknown(f"np.{ufunc.__name__}.{method}")
        pairwise = getattr(np.frompyfunc(operation, 2, 1), method)
        return _wrapped(pairwise(_objects(inputs[0]), axis=options.get("axis", 0)))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function.__name__ in _FUNCTIONS:
            return _FUNCTIONS[function.__name__](*arguments, **options)
        if isinstance(self, Symbols):
            return _wrapped(
                np.ndarray.__array_function__(self, function, (np.ndarray,), arguments, options)
            )
        return _unknown(f"np.{function.__name__}")


class Symbol(_Traced, NDArrayOperatorsMixin):
    """One node of a graph. If `binary`, it can only be 0 or 1. It may be an index of `labels`."""

    def __init__(
        self, graph: Graph, node: int, binary: bool = False, labels: Sequence[str] = ()
    ) -> None:
        self.graph = graph
        self.node = node
        self.binary = binary
        self.labels = tuple(labels)

    def __repr__(self) -> str:
        return "<a symbol, which stands for every value>"

    def __bool__(self) -> NoReturn:
        refuse(_BRANCH)

    def __index__(self) -> NoReturn:
        refuse(INDEX)

    __hash__ = __index__

    def __round__(self, decimals: int = 0) -> Any:
        return _round(self, decimals)

    def astype(self, kind: Any) -> Any:
        code = np.dtype(kind).kind
        return self != 0 if code == "b" else self if code == "f" or self.binary else np.trunc(self)

    def index_in(self, labels: Sequence[str], name: str) -> "Symbol":
        """The place of its label among those of the variable `name`."""
        if not self.labels or self.labels == tuple(labels):
            return Symbol(self.graph, self.node, self.binary)
        for own in self.labels:
            if own not in labels:
                refuse(f"{own!r} is not a value of {name}, which has {list(labels) or 'numbers'}")
        return self.graph.take([labels.index(own) for own in self.labels], self)


class Symbols(_Traced, np.ndarray):
    """An array of symbols and numbers."""


def _unknown(name: str) -> NoReturn:
    refuse(f"rules cannot use {name}; they may use arithmetic, comparisons, and NumPy's {_OFFERED}")


def _objects(value: Any) -> Any:
    return np.asarray(value, object)


def _wrapped(result: Any) -> Any:
    is_array = isinstance(result, np.ndarray) and result.dtype == object
    return result.view(Symbols) if is_array else result


def _elementwise(operation: Callable[..., Any], *inputs: Any) -> Any:
    if not any(isinstance(one, np.ndarray | list) for one in inputs):
        return operation(*inputs)
    return _wrapped(np.frompyfunc(operation, len(inputs), 1)(*map(_objects, inputs)))


def _graph_of(*values: Any) -> Graph | None:
    return next((value.graph for value in values if isinstance(value, Symbol)), None)


def _node(operation: str, plain: Any, binary: Callable[[Any], bool] | None = None) -> Any:
    """`binary` says, from whether each operand is, whether the result is."""

    def apply(*inputs: Any) -> Any:
        if (graph := _graph_of(*inputs)) is None:
            return plain(*inputs)
        operands = [graph.number(one) for one in inputs]
        return graph.add(
            operation, *operands, binary=bool(binary and binary([one.binary for one in operands]))
        )

    return apply


def _always(_: Any) -> bool:
    return True


def _common_labels(graph: Graph, a: Any, b: Any) -> tuple[Symbol, Symbol, tuple[str, ...]]:
    first, second = graph.symbol(a), graph.symbol(b)
    if not (first.labels and second.labels):
        return graph.number(first), graph.number(second), first.labels or second.labels
    labels = tuple(dict.fromkeys(first.labels + second.labels))
    return first.index_in(labels, ""), second.index_in(labels, ""), labels


def _equal(a: Any, b: Any) -> Any:
    if (graph := _graph_of(a, b)) is None:
        return a == b
    first, second = graph.symbol(a), graph.symbol(b)
    if first.labels and second.labels and not set(first.labels) & set(second.labels):
        refuse(
            f"{list(first.labels)} and {list(second.labels)} are compared, "
            "and have no label in common"
        )
    return graph.add("EQUAL", *_common_labels(graph, first, second)[:2], binary=True)


def _choose(condition: Any, a: Any, b: Any) -> Any:
    if not isinstance(condition, Symbol):
        return a if condition else b
    graph = condition.graph
    first, second, labels = _common_labels(graph, a, b)
    node = graph.add("WHERE", graph.number(condition), first, second).node
    return Symbol(graph, node, first.binary and second.binary, labels)


def _subtract(a: Any, b: Any) -> Any:
    opposite = not isinstance(a, Symbol) and a == 1
    return _node("SUBTRACT", np.subtract, lambda both: opposite and both[1])(a, b)


def _power(a: Any, b: Any) -> Any:
    return a * a if not isinstance(b, Symbol) and b == 2 else _node("POWER", np.float_power)(a, b)


def _of_truths(sign: str, operation: Any) -> Any:
    """On other numbers, Python's operator would work on their bits."""

    def apply(*inputs: Any) -> Any:
        if not all(one.binary if isinstance(one, Symbol) else one in (0, 1) for one in inputs):
            refuse(
                f"{sign} takes truth values, with each comparison in brackets, "
                "as in (s.x > 0) & (s.y > 0)"
            )
        return operation(*inputs)

    return apply


def _rint(x: Any) -> Any:
    """Halves go to the even neighbour."""
    up = np.floor(x + 0.5)
    return up - ((up - x == 0.5) & (up % 2 == 1))


def _round(x: Any, decimals: int = 0) -> Any:
    return np.rint(x * 10.0**decimals) / 10.0**decimals if decimals else np.rint(x)


def _clip(x: Any, low: Any = None, high: Any = None, **named: Any) -> Any:
    low, high = (
        named.get("a_min", named.get("min", low)),
        named.get("a_max", named.get("max", high)),
    )
    x = x if low is None else _elementwise(_UFUNCS["maximum"], x, low)
    return x if high is None else _elementwise(_UFUNCS["minimum"], x, high)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _elementwise(_choose, condition, choice, default)
    return default


def _entry(entries: Any, index: Any) -> Any:
    """One of a flat array."""
    if not isinstance(index, Symbol):
        return entries[index]
    graph = index.graph
    if all(isinstance(entry, numbers.Real | np.bool_) for entry in entries):
        return graph.take(entries, graph.number(index))
    place = graph.take(np.arange(len(entries)), graph.number(index))  # Undefined outside the table.
    chosen = entries[0] if len(entries) > 1 else _choose(place, entries[0], entries[0])
    for at in range(1, len(entries)):
        chosen = _choose(place == at, entries[at], chosen)
    return chosen


def _take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    if not isinstance(indices, _Traced):
        return _wrapped(_NUMPY_TAKE(np.asarray(a), indices, axis, out, mode))  # type: ignore[call-overload]
    table = np.asarray(a)
    table = table.ravel() if axis is None else np.moveaxis(table, axis, -1)
    size = table.shape[-1]
    index = (
        indices % size
        if mode == "wrap"
        else _clip(indices, 0, size - 1)
        if mode == "clip"
        else indices
    )
    if table.ndim == 1:
        return _elementwise(functools.partial(_entry, table), index)
    if isinstance(index, Symbols):
        _unknown("np.take of several rows")
    rows = [_entry(row, index) for row in table.reshape(-1, size)]
    return _wrapped(_objects(rows).reshape(table.shape[:-1]))


_NOT = _node("NOT", np.logical_not, _always)
_AND = _node("AND", np.logical_and, _always)
_OR = _node("OR", np.logical_or, _always)
_LESS = _node("LESS", np.less, _always)
_AT_MOST = _node("LESS_EQUAL", np.less_equal, _always)
_UFUNCS: dict[str, Callable[..., Any]] = {
    **{
        name: _node(name.upper(), getattr(np, name))
        for name in ("add", "divide", "floor", "exp", "log", "sqrt", "sin", "cos")
    },
    **{
        name: _node(name.upper(), getattr(np, name), all)
        for name in ("multiply", "minimum", "maximum")
    },
    **dict.fromkeys(("absolute", "fabs"), _node("ABS", np.abs, all)),
    **dict.fromkeys(("power", "float_power"), _power),
    "true_divide": _node("DIVIDE", np.divide),
    "remainder": _node("MODULO", np.remainder),
    "subtract": _subtract,
    "equal": _equal,
    "not_equal": lambda a, b: _NOT(_equal(a, b)),
    "less": _LESS,
    "less_equal": _AT_MOST,
    "greater": lambda a, b: _LESS(b, a),
    "greater_equal": lambda a, b: _AT_MOST(b, a),
    "logical_not": _NOT,
    "logical_and": _AND,
    "logical_or": _OR,
    "logical_xor": lambda a, b: _NOT(_equal(_NOT(a), _NOT(b))),
    "invert": _of_truths("~", _NOT),
    "bitwise_and": _of_truths("&", _AND),
    "bitwise_or": _of_truths("|", _OR),
    "bitwise_xor": _of_truths("^", lambda a, b: _NOT(_equal(a, b))),
    "negative": lambda x: 0 - x,
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) * 1.0 - (x < 0),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: np.sign(x) * np.floor(abs(x)),
    "rint": _rint,
    "floor_divide": lambda a, b: np.floor((a - a % b) / b + 0.5),
    "log2": lambda x: np.log(x) / np.log(2),
    "log10": lambda x: np.log(x) / np.log(10),
    "log1p": lambda x: np.log(1 + x),
    "tanh": lambda x: 1 - 2 / (np.exp(2 * x) + 1),
    "clip": _clip,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": functools.partial(_elementwise, _choose),
    "clip": _clip,
    "select": _select,
    "round": _round,
    "around": _round,
    "take": _take,
}
_OFFERED = (
    "where, select, minimum, maximum, clip, abs, exp, log, sqrt, sin, cos, floor, ceil, round "
    "and take"
)
_NUMPY_TAKE = np.take
_TAKE_LOCK = threading.RLock()


@contextlib.contextmanager
def taking_symbols(function: Any) -> Iterator[None]:
    """Lets ``np.take`` have a symbol as its index while `function` runs.

    NumPy offers that function only to its table. So its name is bound to one that passes all other
    calls on.
    """

    def take(a: Any, indices: Any, *rest: Any, **options: Any) -> Any:
        function: Any = _take if isinstance(indices, _Traced) else _NUMPY_TAKE
        return function(a, indices, *rest, **options)

    with _TAKE_LOCK:
        scopes = vars(np), getattr(function, "__globals__", {})
        bound = [scope for scope in scopes if scope.get("take") is _NUMPY_TAKE]
        for scope in bound:
            scope["take"] = take
        try:
            yield
        finally:
            for scope in bound:
                scope["take"] = _NUMPY_TAKE
