"""Ends the uploads to a server that has frozen behind a Unix socket.

gRPC's pings wait behind a write that is stuck, which only TCP times out.
"""

import threading
import weakref
from typing import Any

import grpc


class Watchdog:
    """While any of its calls is under way, checks that the server still answers.

    Attributes:
        abandoned: The calls that it has cancelled.
    """

    def __init__(self, channel: grpc.Channel, timeout: float, needed: bool) -> None:
        self.abandoned: weakref.WeakSet[Any] = weakref.WeakSet()
        self._calls: list[weakref.ref[Any]] = []
        self._channel = channel
        self._timeout = min(max(timeout, 1), 1e6)
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._running = False
        if not needed:
            self.stop()

    def watch(self, call: Any) -> None:
        if self._stopped.is_set():
            return
        with self._lock:
            self._calls.append(weakref.ref(call))
            if not self._running:
                self._running = True
                threading.Thread(target=self._work, name="markval-watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _work(self) -> None:
        while not self._stopped.wait(min(self._timeout / 4, 60)) and self._has_calls():
            try:
                check: Any = self._channel.unary_unary("/grpc.health.v1.Health/Check")
                check(b"", self._timeout * 0.75)
            except ValueError:  # The channel has been closed.
                return
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    self._abandon()

    def _has_calls(self) -> bool:
        with self._lock:
            self._calls = [ref for ref in self._calls if (call := ref()) and not call.done()]
            self._running = bool(self._calls)
            return self._running

    def _abandon(self) -> None:
        for ref in list(self._calls):
            if call := ref():
                self.abandoned.add(call)
                call.cancel()
