"""Passes large requests to a private server through memory, and not through its socket.

``SharedRequest``, in model.proto, has the protocol.
"""

import ctypes
import itertools
import mmap
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markval import _wire_pb2 as wire
from markval._columns import Pieces

_SLOTS = 4
_SLOT_BYTES = 4 << 20
_TICKET_BYTES = 8
_LEAST_BYTES = 1 << 16  # A smaller request gains nothing.
_SECONDS_TO_WAIT = 0.1  # For a free slot, before using the socket.
_CLOSE_ON_EXEC = 1


class SharedMemory:
    """A few slots, each of which holds one request until the server has read it."""

    def __init__(self) -> None:
        # Some builds of Python leave out os.memfd_create.
        self.file: int = ctypes.CDLL(None).memfd_create(b"markval", _CLOSE_ON_EXEC)
        """For the server to inherit, and the caller to close."""
        os.ftruncate(self.file, _SLOTS * _SLOT_BYTES)
        self._bytes = memoryview(mmap.mmap(self.file, _SLOTS * _SLOT_BYTES))
        self._tickets = self._bytes.cast("Q")[:: _SLOT_BYTES // _TICKET_BYTES]
        self._next_ticket = itertools.count(1)
        self._writing = threading.Lock()
        self._owner = os.getpid()

    @contextmanager
    def upload(self) -> Iterator[Callable[[Pieces], bytes]]:
        """Gives a function from a request to the message to send for it, from any thread.

        At the end, the slots that the server has not read are taken back.
        """
        if os.getpid() != self._owner:  # A forked child cannot take turns with its parent.
            yield b"".join
            return
        held: dict[int, int] = {}
        ended = False

        def carry(pieces: Pieces) -> bytes:
            size = sum(map(len, pieces))
            deadline = time.monotonic() + _SECONDS_TO_WAIT
            while _LEAST_BYTES <= size <= _SLOT_BYTES - _TICKET_BYTES:
                with self._writing:
                    if ended or time.monotonic() > deadline:
                        break
                    if 0 in (tickets := self._tickets.tolist()):
                        slot = tickets.index(0)
                        held[slot] = self._tickets[slot] = next(self._next_ticket)
                        return self._write(slot, held[slot], pieces, size)
                time.sleep(1e-4)
            return b"".join(pieces)

        try:
            yield carry
        finally:
            with self._writing:
                ended = True
                for slot, ticket in held.items():
                    if self._tickets[slot] == ticket:
                        self._tickets[slot] = 0

    def _write(self, slot: int, ticket: int, pieces: Pieces, size: int) -> bytes:
        at = slot * _SLOT_BYTES + _TICKET_BYTES
        for piece in pieces:
            self._bytes[at : at + len(piece)] = piece
            at += len(piece)
        place = wire.SharedRequest(offset=slot * _SLOT_BYTES, size=size, ticket=ticket)
        return wire.CreateModelRequest(shared=place).SerializeToString()
