"""A server that belongs to one client."""

import shutil
import subprocess
import tempfile
import weakref

from markval.errors import MarkvalError


class PrivateServer:
    """Runs ``markval serve`` on a socket that only this user can open, until closed.

    The server watches its standard input, so it also ends if this process is killed.
    """

    def __init__(self) -> None:
        program = shutil.which("markval")
        if program is None:
            raise MarkvalError(
                "the markval program is not on PATH; build it with ./dev build and add build/ to "
                "PATH, or pass connect() the address of a running server",
                "UNAVAILABLE",
            )
        folder = tempfile.TemporaryDirectory(prefix="markval-")
        self.address = f"unix:{folder.name}/socket"
        process = subprocess.Popen(
            [program, "serve", "--in-memory", "--until-stdin-closes", "--listen", self.address],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the call in progress, not for the server.
        )
        self.pid = process.pid
        self._finalizer = weakref.finalize(self, _stop, process, folder)
        said = ""
        for line in process.stderr or ():
            if line.startswith("listening on"):
                return
            said += line
        self.close()
        raise MarkvalError(f"{program} did not start: {said.strip()}", "UNAVAILABLE")

    def close(self) -> None:
        self._finalizer()


def _stop(process: "subprocess.Popen[str]", folder: "tempfile.TemporaryDirectory[str]") -> None:
    with process, folder:
        process.kill()  # It holds nothing that is meant to last.
