"""What is safe in a process that was forked from one with clients.

gRPC survives a fork only if no call is under way. So idle streams are closed before one, and the
child opens channels of its own.
"""

import ctypes
import os
import sys
import threading
import time
import weakref
from typing import Any

from markval.errors import MarkvalError

_ADVICE = (
    "this process was forked while a gRPC call was under way in another thread, and gRPC cannot be "
    'used in it; start workers with multiprocessing.get_context("spawn") and call '
    "markval.connect(address) in each"
)
_SECONDS_TO_WIND_DOWN = 2

generation = 0
"""How many forks lie between this process and the one that imported the package."""

open_calls: dict[object, object] = {}
"""For each call under way, gRPC's object for it, if it has one."""

background = threading.Lock()
"""Held during a call that the user did not make, so that a fork waits for it."""

producers: weakref.WeakSet[Any] = weakref.WeakSet()
"""Those that may have a stream open."""

_busy = _forked_mid_call = False


def check() -> None:
    if _forked_mid_call:
        raise MarkvalError(_ADVICE, "FORKED")


def in_worker() -> bool:
    """Whether the process may end without running its exit handlers, and so without flushing."""
    multiprocessing = sys.modules.get("multiprocessing")
    return generation > 0 or bool(multiprocessing and multiprocessing.parent_process())


def _grpc_threads() -> list[threading.Thread]:
    """Those that serve streams, and outlast them for a moment."""
    return [
        thread
        for thread in threading.enumerate()
        if str(getattr(getattr(thread, "_target", None), "__module__", "")).startswith("grpc.")
    ]


def _before_fork() -> None:
    global _busy
    background.acquire()
    for producer in list(producers):
        if producer.generation == generation:
            producer.hang_up()
    deadline = time.monotonic() + (0 if open_calls else _SECONDS_TO_WIND_DOWN)
    for thread in _grpc_threads():
        thread.join(max(deadline - time.monotonic(), 0))
    _busy = bool(open_calls or _grpc_threads())


def _after_fork() -> None:
    global generation, _forked_mid_call
    generation += 1
    _forked_mid_call |= _busy or bool(open_calls)
    background.release()
    # Freeing one of the parent's calls would wait for a lock that no thread here will release.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(open_calls.values())))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=background.release, after_in_child=_after_fork
    )
