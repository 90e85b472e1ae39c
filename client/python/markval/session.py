"""Learners that are fed experience."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markval import _columns
from markval import _wire_pb2 as wire
from markval._columns import Floats, Indices
from markval._connection import Connection, Path, pieces
from markval._producer import BATCH_ROWS, Producer
from markval.errors import InputError, MarkvalError

_Scalar = TypeVar("_Scalar", bound=np.generic)


@dataclass(frozen=True)
class SessionInfo:
    """What a session holds. `episodes` counts the terminated and truncated transitions."""

    method: str
    gamma: float
    states: int
    actions: int
    transitions: int
    episodes: int


class Session:
    """A learner on the server, and one stream to it.

    Queries first wait for all that this object has sent. They take one state or an array of them,
    and answer in the same shape. Threads may share the object, and then take turns.
    """

    def __init__(self, connection: Connection, name: str, streaming: set["Session"]) -> None:
        self.name = name
        self._connection = connection
        self._streaming = streaming  # The sessions that the client must flush when it closes.
        self._lock = threading.Lock()
        self._producer: Producer | None = None

    def __repr__(self) -> str:
        return f"Session({self.name!r})"

    def send(
        self,
        *,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        lane: ArrayLike | None = None,
        probability: ArrayLike | None = None,
    ) -> None:
        """Copies and sends transitions, and blocks only while too much is unacknowledged.

        A bad row raises `InputError` from this call or a later one, with its index and the count
        applied. Nothing sent after it is applied, and the session can be used again.
        """
        try:
            rewards = _columns.floats("reward", reward)
            columns: dict[str, Any] = {"reward": rewards}
            for name, values, convert in (
                ("state", state, _columns.indices),
                ("action", action, _columns.indices),
                ("next_state", next_state, _columns.indices),
                ("terminated", terminated, _columns.flags),
                ("truncated", truncated, _columns.flags),
                ("lane", lane, _columns.indices),
                ("probability", probability, _columns.floats),
            ):
                if values is not None:
                    columns[name] = convert(name, values, len(rewards))
        except InputError as error:
            error.reason, error.applied = "BAD_BATCH", 0
            raise
        with self._stream() as producer:
            for row in range(0, len(rewards), BATCH_ROWS):
                part = _columns.cut(columns, row, row + BATCH_ROWS)
                producer.write(wire.StreamRequest(), part, row)

    def flush(self) -> None:
        """Returns once all that was sent is applied and safe."""
        if self._producer is not None:
            with self._stream() as producer:
                producer.flush()

    def import_log(self, path: Path) -> list[str]:
        """Applies a log file, whole or not at all, and returns its import summary."""
        self.flush()
        with open(path, "rb") as file:
            requests = itertools.chain(
                [wire.ImportLogRequest(session=self.name)],
                (wire.ImportLogRequest(file=piece) for piece in pieces(file)),
            )
            method = "SessionService/ImportLog"
            return list(self._connection.upload(method, requests, wire.ImportLogResponse).notes)

    def act(self, states: ArrayLike, *, explore: bool = True) -> Indices:
        """Actions to take. Without `explore` they are the best known, from all data so far."""
        if not explore:
            best = _columns.join((part.policy for part in self._query(states)), np.int32)
            if best.size == np.size(states) and (best >= 0).all():
                return _shaped(best, states)
        column, parts = _columns.indices("states", np.ravel(states)), []
        with self._stream() as producer:
            for fields in _columns.chunks({"act_on": column}):
                producer.write(wire.StreamRequest(greedy=not explore, **fields))
                parts.append(producer.wait().action)
        return _shaped(_columns.join(parts, np.int32), states)

    def values(self, states: ArrayLike | None = None) -> Floats:
        """The learned values of these states, or of all."""
        return _shaped(_columns.join((p.values for p in self._query(states)), np.float64), states)

    def coverage(self, states: ArrayLike | None = None) -> Floats:
        """From 0 to 1, how much of each value rests on data; see ``QueryResponse``."""
        return _shaped(_columns.join((p.coverage for p in self._query(states)), np.float64), states)

    def labels(self) -> tuple[list[str], list[str]]:
        """The label of each state and of each action, which logs extend."""
        parts, info = self._query(None), self.info()
        states = [label for part in parts for label in part.labels.states]
        actions = [label for part in parts for label in part.labels.actions]
        return (
            states or list(map(str, range(info.states))),
            actions or list(map(str, range(info.actions))),
        )

    def info(self) -> SessionInfo:
        self.flush()
        request = wire.GetSessionRequest(name=self.name)
        reply = self._connection.call("SessionService/GetSession", request, wire.GetSessionResponse)
        session, spec = reply.session, reply.session.spec
        return SessionInfo(
            spec.method,
            spec.gamma,
            spec.states,
            spec.actions,
            session.transitions,
            session.episodes,
        )

    def delete(self) -> None:
        self._drop_stream()
        request = wire.DeleteSessionRequest(name=self.name)
        self._connection.call("SessionService/DeleteSession", request, wire.DeleteSessionResponse)

    def _query(self, states: ArrayLike | None) -> list[wire.QueryResponse]:
        self.flush()
        column = _columns.indices("states", [] if states is None else np.ravel(states))
        requests = [
            wire.QueryRequest(session=self.name, all_states=states is None, **fields)
            for fields in _columns.chunks({"state": column})
        ]
        return list(self._connection.stream("SessionService/Query", requests, wire.QueryResponse))

    @contextmanager
    def _stream(self) -> Iterator[Producer]:
        with self._lock:
            if self._producer is None:
                self._producer = Producer(self._connection, self.name)
                self._streaming.add(self)
            try:
                yield self._producer
            except MarkvalError:
                self._drop_stream()
                raise
            except BaseException:
                self._producer.interrupted = True
                raise

    def _drop_stream(self) -> None:
        self._producer = None
        self._streaming.discard(self)


def _shaped(answers: NDArray[_Scalar], states: ArrayLike | None) -> NDArray[_Scalar]:
    return answers if states is None else answers.reshape(np.shape(states))[()]
