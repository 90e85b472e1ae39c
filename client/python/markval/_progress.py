"""A line on standard error that shows how far a long call has come."""

import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

from typing_extensions import Self

from markval import _wire_pb2 as wire
from markval._frames import is_frame

_QUIET_SECONDS = 1  # A call that is over by then shows nothing.
_SECONDS_TO_REDRAW = 0.1
_WIDTH = 30


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, where a line can be redrawn."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class ProgressBar:
    """Use it in a ``with`` block, at the end of which its line is cleared."""

    def __init__(self, wanted: bool) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS if wanted else math.inf
        self._shown = 0  # The length of the line.
        self._first_digits = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._due = math.inf
        if self._shown:
            self._write("")

    def solving(self, now: wire.Progress) -> None:
        """The bar fills as the bound loses digits, from its first value to the tolerance."""
        if now.HasField("building"):
            return self.building(now.building)
        share = 0.0
        if 0 < now.tolerance < now.error_bound < math.inf:
            digits = math.log(now.error_bound / now.tolerance)
            self._first_digits = max(self._first_digits, digits)
            share = 1 - digits / self._first_digits
        proven = now.error_bound < math.inf
        text = f"error bound {now.error_bound:.1e}" if proven else f"{now.iterations:,} steps"
        self._show(share, f"{text} after {now.seconds:.1f} s")

    def building(self, now: wire.BuildProgress) -> None:
        text = f"{now.states_done:,} states built, of {now.states_found:,} found"
        self._show(now.states_done / max(now.states_found, 1), text)

    def sending(self, parts: Iterable[dict[str, Any]], source: Any) -> Iterator[dict[str, Any]]:
        """Passes on the parts of a file or DataFrame."""
        framed = is_frame(source)
        total, sent = len(source) if framed else os.path.getsize(source), 0
        for part in parts:
            yield part
            if framed:
                column = part["frame"].columns[0]
                sent += len(column.number) // 8 + len(column.code) // 4
            else:
                sent += len(part["file"])
            text = f"{sent:,} rows read" if framed else f"{sent / 1e6:,.0f} MB read"
            self._show(sent / total if total else 0, text)  # A pipe has no size.

    def _show(self, share: float, text: str) -> None:
        if time.monotonic() > self._due and is_watched():
            self._due = time.monotonic() + _SECONDS_TO_REDRAW
            self._write(f"[{'#' * int(_WIDTH * min(share, 1)):{_WIDTH}}] {text}")

    def _write(self, line: str) -> None:
        print(f"\r{line:{self._shown}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._shown = len(line)
