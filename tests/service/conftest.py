import subprocess
from pathlib import Path

import pytest

import markval

ROOT = Path(__file__).parents[2]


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
