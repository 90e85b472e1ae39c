"""A server that belongs to one client."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import warnings
import weakref
from pathlib import Path
from typing import IO

from markval._shared import SharedMemory
from markval.errors import MarkvalError

_MISSING = """\
this markval package is only the client, and the program, which is the server, is not on PATH. \
Do one of these:
  - on Linux, install a package that has the program: the manylinux wheel, or `pip install git+URL`;
  - build the program with `./dev build` in markval's source, and put build/ on PATH;
  - use a running server: pass connect() its address, or set MARKVAL_SERVER."""
_MOST_LEVELS = 4  # From lib/python3.N/site-packages/markval up to the prefix.


def _find_program() -> str | None:
    """The one that was installed with this package, even if it is not on PATH; else one that is."""
    for prefix in Path(__file__).parents[1 : 1 + _MOST_LEVELS]:
        folder = prefix / "libexec" / "markval"
        # Above a folder of `pip install --target` may be one that anybody can write to.
        if folder.is_dir() and folder.stat().st_uid == Path(__file__).stat().st_uid:
            return shutil.which(prefix / "bin" / "markval")
    return shutil.which("markval")


class PrivateServer:
    """Runs ``markval serve`` on a socket that only this user can open, until closed.

    The server watches its standard input, so it also ends if this process is killed.
    """

    def __init__(self, data: str | os.PathLike[str] | None, cluster: str = "") -> None:
        program = _find_program()
        if program is None:
            raise MarkvalError(_MISSING, "UNAVAILABLE")
        # A socket's path has at most 107 bytes, and gRPC reads its address as a URI.
        usual = tempfile.gettempdir()
        fits = re.fullmatch(r"[\w/.-]{1,80}", usual, re.ASCII)
        folder = tempfile.mkdtemp(prefix="markval-", dir=usual if fits else "/tmp")
        self.address = f"unix:{folder}/socket"
        kept = "--in-memory" if data is None else f"--data={os.fspath(data)}"
        self.memory = SharedMemory()
        options = [kept, f"--shared-memory={self.memory.file}", "--until-stdin-closes"]
        options += [f"--cluster={cluster}"] if cluster else []
        with open(self.memory.file, "rb"):
            process = subprocess.Popen(
                [program, "serve", *options, "--listen", self.address],
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[self.memory.file],
                errors="replace",
                start_new_session=True,  # Ctrl-C is for the call in progress, not for the server.
            )
        self.pid = process.pid
        gently = data is not None or bool(cluster)
        self._finalizer = weakref.finalize(self, _stop, process, folder, gently, os.getpid())
        assert process.stderr is not None
        said = ""
        for line in process.stderr:
            if "listening on" in line:
                break
            said += line
        else:
            self.close()
            raise MarkvalError(f"{program} did not start: {said.strip()}", "UNAVAILABLE")
        # The thread takes the pipe over, so that nothing closes it under a read.
        log, process.stderr = process.stderr, None
        threading.Thread(target=_drain, args=(log,), name="markval-log", daemon=True).start()
        if said:
            warnings.warn(said.strip(), stacklevel=3)

    def close(self) -> None:
        self._finalizer()


def _drain(log: IO[str]) -> None:
    """Discards the rest of the server's log, since a full pipe would stall the server."""
    with log:
        for _ in log:
            pass


def _stop(process: "subprocess.Popen[str]", folder: str, gently: bool, owner: int) -> None:
    if os.getpid() != owner:  # A forked child leaves its parent's server alone.
        return
    with process:
        process.send_signal(signal.SIGTERM if gently else signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)
