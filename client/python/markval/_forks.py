"""What is safe in a process that was forked from one with clients.

gRPC survives a fork only if no call was under way. Then the child opens channels of its own.
"""

import os
import sys

from markval.errors import MarkvalError

_ADVICE = (
    "this process was forked while a markval call or a session's stream was open, and gRPC cannot "
    'be used in it; start workers with multiprocessing.get_context("spawn") and call '
    "markval.connect(address) in each, or fork before the first send or act"
)

generation = 0
"""How many forks lie between this process and the one that imported the package."""

open_calls: set[object] = set()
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


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
