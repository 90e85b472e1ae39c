"""Calls to a server, and their errors."""

import os
import pathlib
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from markval import _wire_pb2 as wire
from markval._files import Path
from markval.errors import (
    ImpossibleObservationError,
    InputError,
    MarkvalError,
    NotFoundError,
    UnavailableError,
)

Request = Message | bytes
Headers = list[tuple[str, str]]
_Result = TypeVar("_Result")
_Response = TypeVar("_Response", bound=Message)

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # It would apply even to localhost.
    ("grpc.http2.write_buffer_size", 4 << 20),  # Prepare one chunk while another is on its way.
    ("SingleThreadedUnaryStream", 1),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
]
_ERRORS = {
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.UNAVAILABLE: UnavailableError,
}
_LOCAL = re.compile(r"unix:.*|(localhost|127(\.\d+){3}|\[::1\]):\d+")


class Patience:
    """Pauses between tries while a server that has once been reached is away."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self._deadline = time.monotonic() + connection.timeout
        self._pause = 0.01

    def wait_or_raise(self, error: UnavailableError) -> None:
        if not self._connection.reached or time.monotonic() > self._deadline:
            raise error
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, 0.25)


class Connection:
    """One workspace of one server. Methods are named like ``ModelService/GetModel``."""

    def __init__(
        self,
        address: str,
        workspace: str,
        timeout: float,
        token: str = "",
        tls: bool = False,
        tls_ca: Path | None = None,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
    ) -> None:
        if not all(word.isascii() and word.isprintable() for word in (workspace, token)):
            raise InputError("the workspace and the token must be ASCII", "BAD_NAME")
        self.address = address
        self.workspace = workspace
        self.timeout = timeout
        self.reached = False
        self._metadata = [("markval-workspace", workspace)]
        if token:
            self._metadata.append(("authorization", f"Bearer {token}"))
        files = tls_ca, tls_key, tls_cert
        if bool(tls_key) != bool(tls_cert):
            raise InputError("tls_cert and tls_key go together", "BAD_OPTION")
        if tls or any(files) or (token and not _LOCAL.fullmatch(address)):
            texts = [pathlib.Path(file).read_bytes() if file else None for file in files]
            self._channel = grpc.secure_channel(
                address, grpc.ssl_channel_credentials(*texts), _OPTIONS
            )
        else:
            self._channel = grpc.insecure_channel(address, _OPTIONS)

    def close(self) -> None:
        self.reached = False
        self._channel.close()

    def retrying(self, attempt: Callable[[Headers], _Result]) -> _Result:
        """Repeats a call while the server is away. With the headers given, it creates only once."""
        headers, patience = [("markval-request", os.urandom(16).hex())], None
        while True:
            try:
                result = attempt(headers)
            except UnavailableError as error:
                patience = patience or Patience(self)
                patience.wait_or_raise(error)
            else:
                self.reached = True
                return result

    def call(self, method: str, request: Message, response: type[_Response]) -> _Response:
        """Sends one request and returns its response."""
        timeout = None if "/Save" in method else self.timeout  # Saving waits for a solve.

        def attempt(headers: Headers) -> Any:
            try:
                call: Any = self._channel.unary_unary(f"/markval.v1.{method}")
                return call(request.SerializeToString(), timeout, self._metadata + headers)
            except grpc.RpcError as error:
                raise self._decode(error) from None

        return response.FromString(self.retrying(attempt))

    def upload(
        self, method: str, requests: Callable[[], Iterable[Request]], response: type[_Response]
    ) -> _Response:
        """Creates a resource from many requests, which may be asked for more than once."""
        (reply,) = self.retrying(lambda ids: list(self.stream(method, requests(), response, ids)))
        return reply

    def stream(
        self,
        method: str,
        requests: Iterable[Request],
        response: type[_Response],
        headers: Sequence[tuple[str, str]] = (),
    ) -> Generator[_Response, None, None]:
        """Starts a call at once. Closing its iterator, or an interrupt, cancels it."""
        path = f"/markval.v1.{method}"
        serialized = (r if isinstance(r, bytes) else r.SerializeToString() for r in requests)
        # A stream of one request is the same on the wire as a lone one, which needs no threads.
        lone = isinstance(requests, list) and len(requests) == 1
        start: Any = self._channel.unary_stream(path) if lone else self._channel.stream_stream(path)
        call = start(next(serialized) if lone else serialized, metadata=[*self._metadata, *headers])

        def responses() -> Generator[_Response, None, None]:
            try:
                yield from map(response.FromString, call)
            except grpc.RpcError as error:
                raise self._decode(error) from None
            finally:
                call.cancel()

        return responses()

    def list(self, method: str, request: Any, response: type[Message]) -> Iterator[Any]:
        """Every page of a list."""
        token = ""
        while True:
            page: Any = self.call(method, request(page=wire.Page(token=token)), response)
            yield page
            if not (token := page.next_page_token):
                return

    def _decode(self, error: grpc.RpcError) -> MarkvalError:
        metadata: Any = error.trailing_metadata()
        trailers = dict(metadata or ())
        message = error.details() or ""
        reason = trailers.get("markval-reason", error.code().name)
        kind = _ERRORS.get(error.code(), MarkvalError)
        # A server that stops cancels the calls that outlast its deadline, and a proxy resets the
        # streams of one that has died.
        if reason in ("UNAVAILABLE", "CANCELLED") or (
            reason == "INTERNAL" and "RST_STREAM" in message
        ):
            kind, message = UnavailableError, f"cannot reach a server at {self.address} ({message})"
        elif reason == "IMPOSSIBLE_OBSERVATION":
            kind = ImpossibleObservationError
        row, sequence = trailers.get("markval-row"), trailers.get("markval-sequence")
        decoded = kind(message, reason, row and int(row))
        decoded.sequence = sequence and int(sequence)
        return decoded


def optional(message: Message, field: str) -> Any:
    """A field's value, or None if it is unset."""
    return getattr(message, field) if message.HasField(field) else None
