"""One simulator's stream to a session."""

import queue
import uuid
from collections import deque

from markval import _wire_pb2 as wire
from markval._columns import Columns, serialize
from markval._connection import Connection, Request
from markval.errors import MarkvalError

BATCH_ROWS = 1 << 16
_BATCHES_TO_A_REPLY = 8
_MOST_UNANSWERED = 1


class Producer:
    """Sends requests ahead of their replies. After an error it is spent. Not thread-safe."""

    def __init__(self, connection: Connection, session: str) -> None:
        self._session = session
        self.interrupted = False  # Once so, what became of its last requests is unknown.
        self._sequence = 0
        self._unanswered = 0
        self._reply = wire.StreamResponse()  # The latest.
        # Where each batch that is not yet acknowledged starts in its caller's arrays.
        self._first_rows: deque[int] = deque()
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._replies = connection.stream(
            "SessionService/Stream", iter(self._requests.get, None), wire.StreamResponse
        )

    def __del__(self) -> None:
        self._requests.put(None)

    def write(
        self,
        request: wire.StreamRequest,
        transitions: Columns | None = None,
        first_row: int = 0,
        reply: bool = False,
    ) -> None:
        self._check()
        if self._session:
            request.session, request.producer, self._session = self._session, uuid.uuid4().hex, ""
        if transitions:
            self._sequence += 1
            request.sequence = self._sequence
            request.quiet = not reply and self._sequence % _BATCHES_TO_A_REPLY != 0
            self._first_rows.append(first_row)
        self._unanswered += not request.quiet
        self._requests.put(
            serialize(request, "transitions", transitions) if transitions else request
        )
        self._wait(_MOST_UNANSWERED)

    def ask(
        self, request: wire.StreamRequest, transitions: Columns | None = None
    ) -> wire.StreamResponse:
        self.write(request, transitions, reply=True)
        self._wait(0)
        return self._reply

    def flush(self) -> None:
        self._check()
        if self._first_rows:
            self.ask(wire.StreamRequest())

    def _wait(self, unanswered: int) -> None:
        """Waits until no more than this many requests lack a reply."""
        while self._unanswered > unanswered:
            self._unanswered -= 1
            try:
                self._reply = next(self._replies)
            except MarkvalError as error:
                if error.row is None or not error.sequence:
                    raise
                applied = self._first_rows[error.sequence - self._sequence - 1]
                row = applied + error.row
                message = (
                    f"row {row}: {error}; {applied} rows of that call were applied, and nothing "
                    "sent since"
                )
                raise type(error)(message, error.reason, row, applied) from None
            while len(self._first_rows) > self._sequence - self._reply.safe_sequence:
                self._first_rows.popleft()

    def _check(self) -> None:
        if self.interrupted:
            raise MarkvalError(
                "the stream was interrupted, and its last transitions may be lost; "
                "info().transitions says how many were applied",
                "CANCELLED",
            )
