"""With no tokens, a server admits only the user who runs it."""

import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import pytest

import markval

LOOPBACK = "127.0.0.1"
PAGES = ["", "status.json", "metrics"]
TOKEN = "k" * 24
# Prints the status and text of a page. It imports all that it needs before it changes user, since
# the interpreter's files may be closed to others.
VISIT = """
import encodings.idna, http.client, os, pwd, sys, urllib.parse
url, token = urllib.parse.urlsplit(sys.argv[1]), sys.argv[2]
os.setuid(pwd.getpwnam("nobody").pw_uid)
page = http.client.HTTPConnection(url.netloc, timeout=60)
page.request("GET", url.path, headers={"Authorization": "Bearer " + token} if token else {})
reply = page.getresponse()
print(reply.status, reply.read().decode())
"""


def serve(server, *options, host=LOOPBACK):
    server.address = f"{host}:0"
    server.start("--http", f"{host}:0", *options)
    with markval.connect(server.address, token=TOKEN if "--tokens" in options else "") as client:
        client.create_model([[1]], [1], name="payroll")
    return server


def pages(server):
    return [f"{server.url.rstrip('/')}/{page}" for page in PAGES]


def visit_as_another(url, token=""):
    command = [sys.executable, "-S", "-c", VISIT, url, token]
    status, _, text = subprocess.check_output(command, text=True).partition(" ")
    return int(status), text


@pytest.fixture(scope="module")
def as_another():
    """Runs the CLI as the user `nobody`, from a copy that it can reach."""
    if os.geteuid() != 0:
        pytest.skip("only root can run a client as another user")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        program = shutil.copy(shutil.which("markval"), folder)

        def run(server, *arguments, token=""):
            return subprocess.run(
                [program, *arguments, "--server", server.address],
                user="nobody",
                cwd=folder,
                env=os.environ | {"MARKVAL_TOKEN": token},
                capture_output=True,
                text=True,
                errors="replace",
            )

        yield run


@pytest.mark.parametrize("host", [LOOPBACK, "localhost", "127.0.0.2"])
def test_the_owner_needs_no_token(server, host):
    serve(server, host=host)
    with markval.connect(server.address) as client:
        assert [model.name for model in client.models()] == ["payroll"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for url in pages(server):
        with direct.open(url) as reply:
            assert reply.status == 200


def test_another_user_can_neither_read_nor_delete(server, as_another):
    serve(server)
    for arguments in (
        "models list",
        "models delete payroll",
        "models get payroll",
        "solve payroll",
    ):
        done = as_another(server, *arguments.split(), token=TOKEN)
        assert (done.returncode != 0, done.stdout) == (True, "")
        assert "--tokens" in done.stderr
        assert "--all-users" in done.stderr
    for url in pages(server):
        status, text = visit_as_another(url)
        assert status == 403
        assert "--all-users" in text
    with markval.connect(server.address) as client:
        assert [model.name for model in client.models()] == ["payroll"]


def test_the_owner_can_admit_all_users(server, as_another):
    serve(server, "--all-users")
    assert "payroll" in as_another(server, "models", "list").stdout
    assert [visit_as_another(url)[0] for url in pages(server)] == [200] * 3


def test_a_token_admits_another_user(server, as_another, tmp_path):
    (tmp_path / "tokens").write_text(f"{TOKEN} write *\n")
    serve(server, "--tokens", tmp_path / "tokens")
    assert "payroll" in as_another(server, "models", "list", token=TOKEN).stdout
    assert as_another(server, "models", "list").returncode != 0
    status_page = pages(server)[1]
    assert "payroll" in visit_as_another(status_page, TOKEN)[1]
    assert visit_as_another(status_page)[0] == 401


@pytest.mark.parametrize("options", [[], ["--all-users"]])
def test_a_unix_socket_follows_the_same_rule_whatever_the_umask(server, as_another, options):
    server.data.parent.chmod(0o755)
    usual = os.umask(0o077 if options else 0)
    try:
        server.start(*options)
    finally:
        os.umask(usual)
    assert (as_another(server, "models", "list").returncode == 0) == bool(options)
