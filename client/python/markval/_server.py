"""A server that belongs to one client."""

import os
import shutil
import signal
import subprocess
import tempfile
import warnings
import weakref

from markval.errors import MarkvalError


class PrivateServer:
    """Runs ``markval serve`` on a socket that only this user can open, until closed.

    The server watches its standard input, so it also ends if this process is killed.
    """

    def __init__(self, data: str | os.PathLike[str] | None) -> None:
        program = shutil.which("markval")
        if program is None:
            raise MarkvalError(
                "the markval program is not on PATH; build it with ./dev build and add build/ to "
                "PATH, or pass connect() the address of a running server",
                "UNAVAILABLE",
            )
        folder = tempfile.TemporaryDirectory(prefix="markval-")
        self.address = f"unix:{folder.name}/socket"
        kept = "--in-memory" if data is None else f"--data={os.fspath(data)}"
        process = subprocess.Popen(
            [program, "serve", kept, "--until-stdin-closes", "--listen", self.address],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the call in progress, not for the server.
        )
        self.pid = process.pid
        self._finalizer = weakref.finalize(self, _stop, process, folder, data is not None)
        said = ""
        for line in process.stderr or ():
            if line.startswith("listening on"):
                if said:
                    warnings.warn(said.strip(), stacklevel=4)
                return
            said += line
        self.close()
        raise MarkvalError(f"{program} did not start: {said.strip()}", "UNAVAILABLE")

    def close(self) -> None:
        self._finalizer()


def _stop(
    process: "subprocess.Popen[str]", folder: "tempfile.TemporaryDirectory[str]", durable: bool
) -> None:
    with process, folder:
        process.send_signal(signal.SIGTERM if durable else signal.SIGKILL)
