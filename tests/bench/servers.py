"""Servers on loopback for a benchmark to measure."""

import re
import subprocess
from contextlib import contextmanager

MARKVAL = ("markval", "serve", "--in-memory", "--until-stdin-closes", "--listen", "127.0.0.1:0")
BARE = ("bench_bare",)


@contextmanager
def running(*command):
    """Yields the server's address and process id."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as it:
        yield re.search(r"listening on (\S+)", it.stderr.readline())[1], it.pid
