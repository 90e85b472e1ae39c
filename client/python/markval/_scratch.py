"""Frees a client's scratch resources once nothing refers to them."""

import contextlib
import queue
import threading
import weakref
from collections.abc import Callable

from markval import _forks
from markval.errors import MarkvalError


class Lease:
    """Shared by the handles of one scratch resource, which is freed when the last of them goes.

    Attributes:
        on_end: What is then called, in any thread and at any point. None of it may block.
    """

    def __init__(self, *on_end: Callable[[], object]) -> None:
        self.on_end = steps = list(on_end)
        self._finalizer = weakref.finalize(self, lambda: [step() for step in steps])
        self._finalizer.atexit = False  # Closing the client frees them all at once.

    def cancel(self) -> None:
        """Leaves the resource until it is deleted, or its client closes."""
        self._finalizer.detach()


class Scratch:
    """The leases of one client.

    The garbage collector may end a lease in any thread at any point, even inside gRPC. So that only
    queues the deletion, for a thread of its own or the client's next call, whichever comes first.
    """

    def __init__(self) -> None:
        self._leases: weakref.WeakValueDictionary[str, Lease] = weakref.WeakValueDictionary()
        self._due: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._alarm: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._deleting = threading.RLock()
        self._thread: threading.Thread | None = None
        self._closed = False

    def lease(self, name: str, delete: Callable[[], object]) -> Lease:
        """For a resource that this client has just made."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="markval-scratch", daemon=True)
            self._thread.start()
        generation = _forks.generation

        def end() -> None:
            if generation == _forks.generation:  # Otherwise the resource is the parent's.
                self._due.put(delete)
                self._alarm.put(True)

        lease = self._leases[name] = Lease(end)
        return lease

    def find(self, name: str) -> Lease | None:
        return self._leases.get(name)

    def free_due(self) -> None:
        with self._deleting:
            while not self._closed and not self._due.empty():
                # One that fails now goes when the client does.
                with contextlib.suppress(MarkvalError):
                    self._due.get()()

    def close(self) -> None:
        for lease in list(self._leases.values()):
            lease.cancel()
        self._alarm.put(False)
        with self._deleting:  # No deletion may outlast the client's channel.
            self._closed = True

    def _work(self) -> None:
        while self._alarm.get():
            with _forks.background:
                self.free_due()
