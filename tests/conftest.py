import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import markval

ROOT = Path(__file__).parents[1]
LISTENING = re.compile(r"listening on (\S+)")

# The tests must never reach a server of the developer's own.
for name in ("SERVER", "TOKEN", "TLS_CA", "TLS_CERT", "TLS_KEY"):
    os.environ.pop(f"MARKVAL_{name}", None)


@pytest.fixture(scope="session")
def address():
    """A server on loopback, which must outlive every test and then stop cleanly."""
    command = ["markval", "serve", "--in-memory", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        yield LISTENING.search(server.stderr.readline())[1]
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


def certificate(folder, name):
    files = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN="
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run([*(command + name).split(), *options], check=True, capture_output=True)
    return files


class Server:
    """A durable server on a socket of its own, which can be stopped and started again."""

    def __init__(self, folder):
        self.data, self.address, self.process = folder / "data", f"unix:{folder}/socket", None

    def start(self, *options):
        command = ["markval", "serve", "--data", self.data, "--listen", self.address, *options]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.said = ""
        while not (found := LISTENING.search(line := self.process.stderr.readline())):
            assert line, self.said
            self.said += line
        self.address = found[1]
        self.url = "".join(re.findall(r'http="(.*?)"', line))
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
