"""NumPy arrays to and from the packed columns of the wire."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike, NDArray

from markval import _display
from markval import _wire_pb2 as wire
from markval._frames import label
from markval.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Columns = dict[str, NDArray[Any]]
Pieces = list[Any]
"""Buffers of bytes, which make a message when they are joined."""
_Scalar = TypeVar("_Scalar", bound=np.generic)

_WIRE_TYPES = {"b": "?", "i": "<i4", "f": "<f8"}

ROWS = 1 << 15
"""The rows of a chunk, which with every column stays well under gRPC's limit on size."""
CHUNK_BYTES = 2 << 20


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")


def csr(*arguments: Any) -> Any:
    """A SciPy matrix, which shares the arrays of one that is already in compressed rows."""
    from scipy import sparse  # Slow to import.

    return sparse.csr_matrix(*arguments)


def numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    """An array of real numbers of any shape and type."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}", "BAD_OPTION") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} has type {array.dtype}; it must hold numbers", "BAD_OPTION")
    return array


def has_text(values: ArrayLike) -> bool:
    array = np.asarray(values)
    return array.dtype.kind in "UTO" and any(isinstance(item, str) for item in array.flat)


def by_label(kind: str, values: ArrayLike, labels: Callable[[], Sequence[str]]) -> ArrayLike:
    """`values`, with each text replaced by its index in `labels()`, which is called only then."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        return values  # For `numbers` to refuse.
    if not has_text(array):
        return array
    index = {text: at for at, text in enumerate(labels())}
    items = np.asarray(values, object).flat  # `array` has made text of any index among labels.
    try:
        found = [index[str(item)] if isinstance(item, str) else item for item in items]
    except KeyError as error:
        known = _display.brief(list(index))
        raise InputError(f"unknown {kind} {error}; the {kind}s are {known}", "BAD_OPTION") from None
    return np.reshape(found, array.shape)


def _vector(name: str, values: ArrayLike, size: int | None) -> NDArray[Any]:
    array = np.atleast_1d(numbers(name, values))
    # A column is a vector, and so is a row in SciPy's form.
    if array.shape[1:] == (1,) or (isinstance(values, np.matrix) and 1 in array.shape):
        array = array.ravel()
    if array.ndim != 1 or size not in (None, len(array)):
        wanted = "one dimension" if size is None else f"shape ({size},)"
        raise InputError(f"{name} has shape {array.shape}; it must have {wanted}", "BAD_OPTION")
    return array


def _exactly(name: str, array: NDArray[Any], kind: type[_Scalar], rule: str) -> NDArray[_Scalar]:
    with np.errstate(invalid="ignore"):
        result = array.astype(kind, copy=False)
    if result is not array and not (same := result == array).all():
        row = int(same.argmin())
        raise InputError(f"row {row}: {name} is {array[row]}; it must be {rule}", "BAD_OPTION", row)
    return result


def floats(name: str, values: ArrayLike, size: int | None = None) -> Floats:
    return _vector(name, values, size).astype(np.float64, copy=False)


def indices(name: str, values: ArrayLike, size: int | None = None) -> NDArray[np.integer[Any]]:
    """Integers that fit 32 bits. Wider ones are narrowed by `cut`, a chunk at a time."""
    array = _vector(name, values, size)
    if array.dtype == np.int64 and array.view(np.uint64).max(initial=0) < 2**31:
        return array
    return _exactly(name, array, np.int32, "a whole number below 2**31")


def flags(name: str, values: ArrayLike, size: int | None = None) -> NDArray[np.bool_]:
    return _exactly(name, _vector(name, values, size), np.bool_, "true or false")


def cut(columns: Columns, begin: int, end: int) -> Columns:
    """Rows `begin` to `end` of each column, laid out as on the wire."""
    return {
        name: np.ascontiguousarray(column[begin:end], _WIRE_TYPES[column.dtype.kind])
        for name, column in columns.items()
    }


def rows_within(columns: Columns, most: int) -> int:
    """How many rows fit in a message, from 1 to `most`."""
    width = sum(column.itemsize * math.prod(column.shape[1:]) for column in columns.values())
    return max(1, min(most, CHUNK_BYTES // width))


def cuts(columns: Columns) -> Iterator[Columns]:
    """The rows of one message after another; always at least one."""
    rows = rows_within(columns, ROWS)
    for begin in range(0, max(1, *map(len, columns.values())), rows):
        yield cut(columns, begin, begin + rows)


def fields(columns: Columns) -> dict[str, Any]:
    """The columns as the fields of one message."""
    return {
        n: c.astype(_WIRE_TYPES[c.dtype.kind], copy=False).tobytes() for n, c in columns.items()
    }


def chunks(columns: Columns) -> Iterable[dict[str, Any]]:
    """The same for as many messages as they need; always at least one."""
    if sum([column.size for column in columns.values()]) <= ROWS:  # As in every round trip.
        return [fields(columns)]
    return map(fields, cuts(columns))


def serialize(request: Message, field: str, columns: Columns) -> Pieces:
    """`request`, with columns from `cut` as the message in `field`.

    This copies no data, where filling in the message and serializing it would four times.
    """
    inner: Any = request.DESCRIPTOR.fields_by_name[field].message_type
    parts: Pieces = []
    for name, column in columns.items():
        parts += _field(inner.fields_by_name[name].number, [column.reshape(-1).view(np.uint8)])
    return [request.SerializeToString(), *within(type(request), field, parts)]


def within(message: type[Message], field: str, pieces: Pieces) -> Pieces:
    """A message whose `field` is the one that `pieces` make."""
    return _field(message.DESCRIPTOR.fields_by_name[field].number, pieces)


def _field(number: int, pieces: Pieces) -> Pieces:
    heading = []
    for varint in number << 3 | 2, sum(map(len, pieces)):
        while varint > 127:
            heading.append(varint & 127 | 128)
            varint >>= 7
        heading.append(varint)
    return [bytes(heading), *pieces]


def array_chunks(message: type[Message], field: str, name: str, array: Any) -> Iterator[Pieces]:
    """Messages whose `field` has a chunk of an array, as ``Numbers``; always at least one."""
    data = np.ascontiguousarray(array, "<f8").reshape(-1).view(np.uint8)
    heading = wire.Numbers(name=name, shape=np.shape(array)).SerializeToString()
    for at in range(0, max(len(data), 1), CHUNK_BYTES):
        values = within(wire.Numbers, "values", [data[at : at + CHUNK_BYTES]])
        yield within(message, field, [heading, *values])


def join_arrays(chunks: Iterable[wire.Numbers]) -> dict[str, Floats]:
    """The array of each name, as a vector."""
    named: dict[str, list[wire.Numbers]] = {}
    for chunk in chunks:
        named.setdefault(chunk.name, []).append(chunk)
    return {name: join(parts, "values", np.float64) for name, parts in named.items()}


def label_chunks(**labels: Sequence[object]) -> Iterator[wire.Labels]:
    step = 1024  # A label has at most 1000 bytes.
    for begin in range(0, max(map(len, labels.values())), step):
        part: dict[str, Any] = {k: map(label, v[begin : begin + step]) for k, v in labels.items()}
        yield wire.Labels(**part)


def spelled(labels: Sequence[str], count: int) -> list[str]:
    """The labels, which the wire leaves out where each is its index."""
    return list(labels or map(str, range(count)))


def join(parts: Iterable[Message], field: str, kind: type[_Scalar]) -> NDArray[_Scalar]:
    """The column that a field, such as ``columns.state``, holds over some messages."""
    return np.frombuffer(bytearray().join(map(operator.attrgetter(field), parts)), kind)
