"""Calls to a server, and their errors."""

import contextlib
import functools
import os
import pathlib
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import grpc
from google.protobuf.message import Message

from markval import _forks
from markval import _wire_pb2 as wire
from markval._files import Path
from markval._scratch import Lease, Scratch
from markval._watchdog import Watchdog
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
    ("grpc.http2.write_buffer_size", 4 << 20),  # Prepare one chunk while another is on its way.
    ("SingleThreadedUnaryStream", 1),
    ("grpc.use_local_subchannel_pool", 1),  # A forked child must not share its parent's sockets.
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

_SILENCE = re.compile("keepalive watchdog timeout|ping timeout", re.IGNORECASE)
_LEAVING_SECONDS = 2
# Users' text, which is quoted, or else one of the CLI's options that the server's advice names.
_ADVICE = re.compile(
    r"(?<!\w)'(?:[^'\\]|\\.)*'|--column(?: (\w+)=(\w*))?"
    r"|--(normalize|exact-labels|sort|rates)\b|--((?:state|transition)-rewards|labels) FILE"
    r"|--const \S+|--no-build|--low and --high|--re(?:ward|turn)-range"
)
_TAKE_A_POLICY = "/Evaluate", "/Simulate", "/CreateSession"


def in_python(message: str, method: str = "") -> str:
    """The message, with the options that it names spelt as this package's arguments."""
    columns = "policy_columns" if method.endswith(_TAKE_A_POLICY) else "columns"

    def spell(found: re.Match[str]) -> str:
        column, header, flag, file = found.groups()
        if flag or file:
            return (flag or file).replace("-", "_") + ("=True" if flag else "=FILE")
        if found[0].startswith("--column"):
            return f'{columns}={{"{column}": "{header}"}}' if column else f"{columns}="
        if found[0].startswith("--const"):
            return (
                "parameters={" + re.sub(r"(\w+)=", r'"\1": ', found[0][8:]).replace(",", ", ") + "}"
            )
        if found[0] == "--no-build":
            return "build=False"
        if found[0].startswith("--re"):
            return found[0][2:].replace("-", "_")
        return "states=markval.Box(low, high)" if found[0].startswith("--low") else found[0]

    return _ADVICE.sub(spell, message)


def _watching(timeout: float) -> list[tuple[str, int]]:
    """Options that end any call whose server leaves a ping or a handshake unanswered that long."""
    total = int(1000 * min(max(timeout, 1), 1e6))
    return [
        ("grpc.keepalive_time_ms", min(total // 4, 60_000)),
        ("grpc.keepalive_timeout_ms", total - total // 4),
        ("grpc.http2.ping_timeout_ms", total - total // 4),
        ("grpc.min_reconnect_backoff_ms", min(total, 20_000)),
    ]


@functools.cache
def _keep_grpc_running() -> grpc.Channel:
    """gRPC shuts down in the background when its last channel closes, and a fork then hangs.

    So this one, which never connects, stays open.
    """
    return grpc.insecure_channel("localhost:1")


def _this_process() -> list[tuple[str, str]]:
    """The header by which a server on this machine can tell when the process has ended."""
    try:
        boot = pathlib.Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return [("markval-process", f"{boot}/{os.readlink('/proc/self/ns/pid')}/{os.getpid()}")]
    except OSError:
        return []


class Patience:
    """Pauses between tries while a server that has once been reached is away."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self._deadline = time.monotonic() + connection.timeout
        self._pause = 0.01

    def wait_or_raise(self, error: UnavailableError) -> None:
        silent = _SILENCE.search(str(error))  # That has already lasted for the timeout.
        if silent or not self._connection.reached or time.monotonic() > self._deadline:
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
        self._headers = [("markval-workspace", workspace)]
        if token:
            self._headers.append(("authorization", f"Bearer {token}"))
        files = tls_ca, tls_key, tls_cert
        if bool(tls_key) != bool(tls_cert):
            raise InputError("tls_cert and tls_key go together", "BAD_OPTION")
        self._tls = None
        if tls or any(files) or (token and not _LOCAL.fullmatch(address)):
            self._tls = [pathlib.Path(file).read_bytes() if file else None for file in files]
        self._inherited: list[grpc.Channel] = []
        self._open()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a markval client and its handles cannot be sent to another process; send the address "
            "and a name, and there call markval.connect(address).session(name)"
        )

    def _open(self) -> None:
        _forks.check()
        _keep_grpc_running()
        local = bool(_LOCAL.fullmatch(self.address))
        # The environment's HTTP proxy would otherwise apply even to localhost.
        options = [*_OPTIONS, *_watching(self.timeout), ("grpc.enable_http_proxy", int(not local))]
        if self._tls:
            credentials = grpc.ssl_channel_credentials(*self._tls)
            self._channel = grpc.secure_channel(self.address, credentials, options)
        else:
            self._channel = grpc.insecure_channel(self.address, options)
        self._metadata = [*self._headers, ("markval-client", os.urandom(16).hex())]
        self._metadata += _this_process() if local else []
        self._generation = _forks.generation
        self._scratch = Scratch()
        self._watchdog = Watchdog(self._channel, self.timeout, self.address.startswith("unix:"))
        self._has_scratch = self._closed = False

    def _ready(self) -> None:
        """Before each call. In a forked child, it opens a channel and leaves the parent's alone."""
        if self._closed:
            raise MarkvalError("the client is closed", "CLOSED")
        if self._generation != _forks.generation:
            self._inherited.append(self._channel)
            self._open()
        self._scratch.free_due()

    def close(self) -> None:
        if self._closed or self._generation != _forks.generation:
            return
        self._scratch.close()
        if self._has_scratch:
            with contextlib.suppress(MarkvalError):
                wait = min(self.timeout, _LEAVING_SECONDS)
                self._call_once("WorkspaceService/Leave", b"", wait, [])
        self.reached, self._closed = False, True
        self._watchdog.stop()
        self._channel.close()

    def will_create(self, name: str) -> None:
        """To be called first, since a call that is interrupted may yet create its resource."""
        self._ready()
        self._has_scratch |= not name

    def lease(self, kind: str, name: str, created: bool) -> Lease | None:
        """For a handle to hold, if its resource is a scratch one of this client's."""
        if not created or not name.startswith("_"):
            return self._scratch.find(name)
        request = wire.DeleteModelRequest(name=name).SerializeToString()  # All kinds' are alike.
        method = f"{kind}Service/Delete{kind}"
        delete = functools.partial(self._call_once, method, request, self.timeout, [])
        return self._scratch.lease(name, delete)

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
        self._ready()
        attempt = functools.partial(self._call_once, method, request.SerializeToString(), timeout)
        return response.FromString(self.retrying(attempt))

    def _call_once(
        self,
        method: str,
        request: bytes,
        timeout: float | None,
        headers: Headers,
        package: str = "markval.v1",
    ) -> Any:
        if self._closed:
            raise MarkvalError("the client is closed", "CLOSED")
        call: Any = self._channel.unary_unary(f"/{package}.{method}")
        _forks.open_calls[call] = None
        try:
            return call(request, timeout, self._metadata + headers)
        except grpc.RpcError as error:
            raise self._decode(error, method) from None
        finally:
            _forks.open_calls.pop(call, None)

    def is_serving(self) -> bool:
        """By gRPC's standard health check, whose reply is the one field ``status: SERVING``."""
        self._ready()
        try:
            reply = self._call_once("Health/Check", b"", self.timeout, [], "grpc.health.v1")
        except MarkvalError:
            return False
        return bool(reply == b"\x08\x01")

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
        self._ready()
        path = f"/markval.v1.{method}"
        serialized = (r if isinstance(r, bytes) else r.SerializeToString() for r in requests)
        # A stream of one request is the same on the wire as a lone one, which needs no threads.
        lone = isinstance(requests, list) and len(requests) == 1
        start: Any = self._channel.unary_stream(path) if lone else self._channel.stream_stream(path)
        generation = _forks.generation

        def responses() -> Generator[Any, None, None]:
            call = None
            _forks.open_calls[start] = None
            try:
                metadata = [*self._metadata, *headers]
                call = start(next(serialized) if lone else serialized, metadata=metadata)
                _forks.open_calls[start] = call
                if not lone:
                    self._watchdog.watch(call)
                yield  # From here on, the generator cannot go without running `finally`.
                yield from map(response.FromString, call)
            except grpc.RpcError as error:
                if call in self._watchdog.abandoned:
                    text = f"cannot reach a server at {self.address} (ping timeout)"
                    raise UnavailableError(text, "UNAVAILABLE") from None
                raise self._decode(error, method) from None
            finally:
                if call is not None and generation == _forks.generation:
                    call.cancel()
                _forks.open_calls.pop(start, None)

        next(started := responses())
        return started

    def list(self, method: str, request: Any, response: type[Message]) -> Iterator[Any]:
        """Every page of a list."""
        token = ""
        while True:
            page: Any = self.call(method, request(page=wire.Page(token=token)), response)
            yield page
            if not (token := page.next_page_token):
                return

    def _decode(self, error: grpc.RpcError, method: str) -> MarkvalError:
        metadata: Any = error.trailing_metadata()
        trailers = dict(metadata or ())
        message = in_python(error.details() or "", method)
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
