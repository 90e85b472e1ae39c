import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import markval

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def address():
    """A server on loopback, which must outlive every test and then stop cleanly."""
    command = ["markval", "serve", "--in-memory", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        yield server.stderr.readline().split()[2]
        server.terminate()
    assert server.returncode == 0


@pytest.fixture
def workspace(request):
    return "".join(c if c.isalnum() else "-" for c in request.node.name)[:128]


@pytest.fixture
def client(address, workspace):
    with markval.connect(address, workspace=workspace) as connected:
        yield connected


@pytest.fixture
def public_data():
    """Other people's files, which are kept beside the checkout and not in it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data files are not beside this checkout")
    return folder


@pytest.fixture
def maintenance():
    return ROOT / "client" / "examples" / "maintenance.csv"


@pytest.fixture
def tiger():
    return ROOT / "client" / "examples" / "tiger.pomdp"


class Server:
    """A durable server on a socket of its own, which can be stopped and started again."""

    def __init__(self, folder):
        self.data, self.address, self.process = folder / "data", f"unix:{folder}/socket", None

    def start(self, *options):
        command = ["markval", "serve", "--data", self.data, "--listen", self.address, *options]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.said = ""
        while not (line := self.process.stderr.readline()).startswith("listening"):
            assert line, self.said
            self.said += line
        self.address = line.split()[2]
        return self

    def stop(self, how=signal.SIGTERM):
        with self.process as process:
            process.send_signal(how)
            self.said += process.stderr.read()
        assert process.returncode == (0 if how == signal.SIGTERM else -how), self.said


@pytest.fixture
def server():
    with tempfile.TemporaryDirectory() as folder:
        made = Server(Path(folder))
        yield made
        if made.process and made.process.returncode is None:
            made.stop()
