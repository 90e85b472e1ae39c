"""One simulator's stream to a session."""

import contextlib
import os
import queue
import threading
from collections import deque
from typing import NamedTuple

from markval import _forks
from markval import _wire_pb2 as wire
from markval._columns import Columns, serialize
from markval._connection import Connection, Patience, Request
from markval.errors import MarkvalError, UnavailableError

BATCH_ROWS = 1 << 16
_BATCHES_TO_A_REPLY = 8
_MOST_REPLIES_DUE = 1
_MOST_KEPT_BYTES = 128 << 20
# The fields `quiet` and `hurry`, set to false, which a message would leave out.
_PLAINLY = bytes(
    [wire.StreamRequest.QUIET_FIELD_NUMBER << 3, 0, wire.StreamRequest.HURRY_FIELD_NUMBER << 3, 0]
)


class _Batch(NamedTuple):
    sequence: int
    first_row: int  # In its caller's arrays.
    message: bytes
    quiet: bool


class _Stream:
    def __init__(self, connection: Connection, first: wire.StreamRequest) -> None:
        self.sent = 0  # The last batch.
        self.due = 0
        self.requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self.requests.put(first)
        self.replies = connection.stream(
            "SessionService/Stream", iter(self.requests.get, None), wire.StreamResponse
        )

    def __del__(self) -> None:
        self.requests.put(None)


class Producer:
    """Keeps each batch until the server has it safe, and sends it again if the stream breaks.

    Attributes:
        lock: To be held while it is used.
        kept: The batches that may not be safe yet.
        sequence: The number of the last batch taken.
    """

    def __init__(self, connection: Connection, session: str) -> None:
        self.lock = threading.Lock()
        self.generation = _forks.generation
        self.kept: deque[_Batch] = deque()
        self.sequence = 0
        self._connection = connection
        self._first = wire.StreamRequest(session=session, producer=os.urandom(16).hex(), quiet=True)
        self._kept_bytes = 0
        self._stream: _Stream | None = None
        self._reply = wire.StreamResponse()  # The latest.
        _forks.producers.add(self)

    def write(self, transitions: Columns, first_row: int) -> None:
        quiet = (self.sequence + 1) % _BATCHES_TO_A_REPLY != 0
        self._keep(wire.StreamRequest(quiet=quiet, hurry=True), transitions, first_row)
        self._deliver(None, _MOST_REPLIES_DUE)

    def ask(
        self, request: wire.StreamRequest, transitions: Columns | None = None
    ) -> wire.StreamResponse:
        if transitions:
            self._keep(wire.StreamRequest(quiet=True), transitions, 0)
        self._deliver(request.SerializeToString(), 0)
        return self._reply

    def flush(self) -> None:
        if self.kept:
            self._deliver(b"", 0)

    def await_applied(self) -> None:
        """Returns once the server has every batch, whether or not its disk does."""
        self._deliver(wire.StreamRequest(hurry=True).SerializeToString(), 0)

    def hang_up(self) -> None:
        """Closes the stream, unless it is in use. The next call sends again what was kept."""
        if self.lock.acquire(blocking=False):
            self._stream = None
            self.lock.release()

    def _keep(self, request: wire.StreamRequest, transitions: Columns, first_row: int) -> None:
        if self._kept_bytes > _MOST_KEPT_BYTES:
            self.flush()
        request.sequence = self.sequence + 1
        message = b"".join(serialize(request, "transitions", transitions))
        self.kept.append(_Batch(request.sequence, first_row, message, request.quiet))
        self.sequence += 1
        self._kept_bytes += len(message)

    def _deliver(self, question: bytes | None, due: int) -> None:
        """Sends what this stream has not had, and waits until at most so many replies are due."""
        patience = None
        while True:
            # The stream is put back only if all goes well, so that even an interrupt loses nothing.
            stream, self._stream = self._stream or _Stream(self._connection, self._first), None
            try:
                self._send(stream, question, due)
            except UnavailableError as error:
                patience = patience or Patience(self._connection)
                patience.wait_or_raise(error)
                question, due = question or b"", 0  # Only a reply shows that a new stream works.
            except MarkvalError as error:
                if error.sequence is None:  # The server alone decides that batches are given up.
                    raise
                raise self._refused(error, error.sequence) from None
            else:
                self._stream = stream
                return

    def _send(self, stream: _Stream, question: bytes | None, due: int) -> None:
        kept = self.kept
        while kept and stream.sent < self.sequence:
            stream.sent = max(stream.sent + 1, kept[0].sequence)
            batch = kept[stream.sent - self.sequence - 1]
            if question is not None and batch.quiet and stream.sent == self.sequence:
                # Messages that are joined merge, so the two travel as one.
                question = b"".join([batch.message, _PLAINLY, question])
                break
            stream.requests.put(batch.message)
            stream.due += not batch.quiet
            self._read(stream, _MOST_REPLIES_DUE)
        if question is not None:
            stream.requests.put(question)
            stream.due += 1
        self._read(stream, due)

    def _read(self, stream: _Stream, due: int) -> None:
        while stream.due > due:
            stream.due -= 1
            self._reply = next(stream.replies)
            while self.kept and self.kept[0].sequence <= self._reply.safe_sequence:
                self._kept_bytes -= len(self.kept.popleft().message)

    def _refused(self, error: MarkvalError, last: int) -> MarkvalError:
        """Forgets the batches after `last`, and places the error in the caller's arrays."""
        if last == 0:  # A namesake that is restored may know the old name.
            self._first.producer = os.urandom(16).hex()
        self.sequence, applied = last, 0
        while self.kept and self.kept[-1].sequence > self.sequence:
            _, applied, message, _ = self.kept.pop()
            self._kept_bytes -= len(message)
        if error.row is None:
            return error
        row = applied + error.row
        text = (
            f"row {row}: {error}; {applied} rows of that call were applied, and nothing sent since"
        )
        placed = type(error)(text, error.reason, row, applied)
        placed.sequence = last
        return placed


class Unflushed:
    """The producers that a client must flush when it closes."""

    def __init__(self) -> None:
        self.producers: set[Producer] = set()

    def flush(self) -> None:
        with contextlib.ExitStack() as flushing:  # It takes every step, even if one fails.
            for producer in list(self.producers):
                if producer.generation == _forks.generation:  # Otherwise it is the parent's.
                    flushing.callback(self.flush_one, producer)

    def flush_one(self, producer: Producer) -> None:
        with producer.lock:
            producer.flush()
            self.producers.discard(producer)
