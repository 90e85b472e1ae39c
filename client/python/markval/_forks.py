"""What is safe in a process that was forked from one with clients.

gRPC survives a fork only if no call was under way. Then the child opens channels of its own.
"""

import ctypes
import os
import sys
import threading
from typing import Any

from markval.errors import MarkvalError

_ADVICE = (
    "this process was forked while a markval call or a session's stream was open, and gRPC cannot "
    'be used in it; start workers with multiprocessing.get_context("spawn") and call '
    "markval.connect(address) in each, or fork before the first send or act"
)

generation = 0
"""How many forks lie between this process and the one that imported the package."""

open_calls: dict[object, tuple[object, Any]] = {}
"""The channel of each call under way, and gRPC's object for the call, if it has one."""

background = threading.Lock()
"""Held during a call that the user did not make, so that a fork waits for it."""

_forked_mid_call = False


def check() -> None:
    if _forked_mid_call:
        raise MarkvalError(_ADVICE, "FORKED")


def in_worker() -> bool:
    """Whether the process may end without running its exit handlers, and so without flushing."""
    multiprocessing = sys.modules.get("multiprocessing")
    return generation > 0 or bool(multiprocessing and multiprocessing.parent_process())


def _after_fork() -> None:
    global generation, _forked_mid_call
    generation += 1
    _forked_mid_call |= bool(open_calls)
    background.release()
    # Freeing one of the parent's calls would wait for a lock that no thread here will release.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(open_calls.values())))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=background.acquire, after_in_parent=background.release, after_in_child=_after_fork
    )
