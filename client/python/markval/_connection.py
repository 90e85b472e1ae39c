"""Calls to a server, and their errors."""

import os
from collections.abc import Generator, Iterable, Iterator
from typing import Any, BinaryIO, TypeVar

import grpc
from google.protobuf.message import Message

from markval import _wire_pb2 as wire
from markval.errors import InputError, MarkvalError, NotFoundError

Path = str | os.PathLike[str]
Request = Message | bytes
_Response = TypeVar("_Response", bound=Message)

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # It would apply even to localhost.
    ("grpc.http2.write_buffer_size", 4 << 20),  # Prepare one chunk while another is on its way.
    ("SingleThreadedUnaryStream", 1),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_reconnect_backoff_ms", 2_000),
]
_ERRORS = {
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.NOT_FOUND: NotFoundError,
}


class Connection:
    """One workspace of one server. Methods are named like ``ModelService/GetModel``."""

    def __init__(self, address: str, workspace: str) -> None:
        if not (workspace.isascii() and workspace.isprintable()):
            raise InputError(f"the workspace is {workspace!r}; it must be ASCII", "BAD_NAME")
        self.address = address
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self._metadata = (("markval-workspace", workspace),)

    def close(self) -> None:
        self._channel.close()

    def call(self, method: str, request: Message, response: type[_Response]) -> _Response:
        """Sends one request and returns its response."""
        try:
            call: Any = self._channel.unary_unary(f"/markval.v1.{method}")
            reply = call(request.SerializeToString(), metadata=self._metadata)
        except grpc.RpcError as error:
            raise self._decode(error) from None
        return response.FromString(reply)

    def upload(
        self, method: str, requests: Iterable[Request], response: type[_Response]
    ) -> _Response:
        """Sends many requests and returns the one response."""
        (reply,) = self.stream(method, requests, response)
        return reply

    def stream(
        self, method: str, requests: Iterable[Request], response: type[_Response]
    ) -> Generator[_Response, None, None]:
        """Starts a call at once. Closing its iterator, or an interrupt, cancels it."""
        path = f"/markval.v1.{method}"
        serialized = (r if isinstance(r, bytes) else r.SerializeToString() for r in requests)
        # A stream of one request is the same on the wire as a lone one, which needs no threads.
        lone = isinstance(requests, list) and len(requests) == 1
        start: Any = self._channel.unary_stream(path) if lone else self._channel.stream_stream(path)
        call = start(next(serialized) if lone else serialized, metadata=self._metadata)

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
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"cannot reach a server at {self.address} ({message})"
        row = trailers.get("markval-row")
        decoded = _ERRORS.get(error.code(), MarkvalError)(
            message, trailers.get("markval-reason", error.code().name), row and int(row)
        )
        decoded.sequence = int(trailers.get("markval-sequence", 0))
        return decoded


def pieces(file: BinaryIO) -> Iterator[bytes]:
    """The bytes of a file, a message's worth at a time."""
    return iter(lambda: file.read(1 << 20), b"")


def file_pieces(path: Path) -> list[bytes]:
    """The same for a small file. An empty one is a blank line, so that the server says so."""
    with open(path, "rb") as file:
        return list(pieces(file)) or [b"\n"]


def optional(message: Message, field: str) -> Any:
    """A field's value, or None if it is unset."""
    return getattr(message, field) if message.HasField(field) else None
