"""One simulator's stream to a session."""

import queue
import uuid
from collections import deque

from markval import _wire_pb2 as wire
from markval._columns import Columns, serialize
from markval._connection import Connection, Request
from markval.errors import MarkvalError

_MOST_UNANSWERED = 8


class Producer:
    """Sends requests ahead of their replies. After an error it is spent. Not thread-safe."""

    def __init__(self, connection: Connection, session: str) -> None:
        self._session = session
        self.interrupted = False  # Once so, what became of its last requests is unknown.
        self._sequence = 0
        self._unanswered: deque[int] = deque()  # The first row of each, in the caller's arrays.
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._replies = connection.stream(
            "SessionService/Stream", iter(self._requests.get, None), wire.StreamResponse
        )

    def __del__(self) -> None:
        self._requests.put(None)

    def write(
        self, request: wire.StreamRequest, transitions: Columns | None = None, first_row: int = 0
    ) -> None:
        self._check()
        if self._session:
            request.session, request.producer, self._session = self._session, uuid.uuid4().hex, ""
        if transitions:
            self._sequence += 1
            request.sequence = self._sequence
        self._unanswered.append(first_row)
        self._requests.put(
            serialize(request, "transitions", transitions) if transitions else request
        )
        self.wait(_MOST_UNANSWERED)

    def wait(self, unanswered: int = 0) -> wire.StreamResponse:
        """Waits until no more than this many requests lack a reply, and returns the last reply."""
        self._check()
        reply = wire.StreamResponse()
        while len(self._unanswered) > unanswered:
            applied = self._unanswered.popleft()
            try:
                reply = next(self._replies)
            except MarkvalError as error:
                if error.row is None:
                    raise
                row = applied + error.row
                message = (
                    f"row {row}: {error}; {applied} rows of that call were applied, and nothing "
                    "sent since"
                )
                raise type(error)(message, error.reason, row, applied) from None
        return reply

    def _check(self) -> None:
        if self.interrupted:
            raise MarkvalError(
                "the stream was interrupted, and its last transitions may be lost; "
                "info().transitions says how many were applied",
                "CANCELLED",
            )
