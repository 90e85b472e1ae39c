import contextlib
import os
import re
import subprocess

import grpc
import pytest
from conftest import ROOT, certificate

import markval

WRITER, READER, STRANGER = (letter * 20 for letter in "wrs")
TOKENS = f"# Who may do what\n{WRITER} write *\n{READER} read default\n{STRANGER} write other lab\n"
READS = {
    "ModelService": "GetModel ReadModel ExportModel Simulate UpdateBeliefs InspectModel ListModels "
    "FindCompanions",
    "PolicyService": "GetPolicy ReadPolicy ExportPolicy Act ListPolicies",
    "SessionService": "GetSession ListSessions Stream Query",
    "SolverService": "Solve Evaluate ListSolves",
    "WorkspaceService": "Backup",
}
WRITES = {
    "ModelService": "CreateModel BuildModel DeleteModel",
    "PolicyService": "CreatePolicy DeletePolicy",
    "SessionService": "CreateSession DeleteSession ImportLog Train SavePolicy SaveModel",
    "WorkspaceService": "Restore Leave",
}


def methods(table):
    return {f"{service}/{name}" for service, names in table.items() for name in names.split()}


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens").write_text(TOKENS)
    return "--tokens", tmp_path / "tokens"


def test_every_call_checks_its_token(server, tokens):
    declared = {
        f"{service}/{name}"
        for proto in (ROOT / "proto").rglob("*.proto")
        for service, body in re.findall(r"^service (\w+) {(.*?)^}", proto.read_text(), re.S | re.M)
        for name in re.findall(r"rpc (\w+)", body)
    }
    assert declared == methods(READS) | methods(WRITES)

    def refusal(method, token):
        headers = [("authorization", f"Bearer {token}")] if token else []
        call = channel.stream_stream(f"/markval.v1.{method}")(iter([b""]), metadata=headers)
        with contextlib.suppress(grpc.RpcError):
            list(call)
        code = call.code()
        return {grpc.StatusCode.UNAUTHENTICATED: 401, grpc.StatusCode.PERMISSION_DENIED: 403}.get(
            code
        )

    with grpc.insecure_channel(server.start(*tokens).address) as channel:
        for method in declared:
            found = [refusal(method, t) for t in ("", WRITER[:-1], STRANGER, READER, WRITER)]
            assert found == [401, 401, 403, 403 if method in methods(WRITES) else None, None], (
                method
            )
    server.stop()
    assert WRITER not in server.said


def test_a_reader_can_act_and_solve_but_not_teach_or_save(server, tokens, maintenance):
    server.start(*tokens)
    with markval.connect(server.address, token=WRITER) as client:
        client.load_model(maintenance, name="m")
        client.create_session("s", states=1, actions=1, gamma=0.5)
    with markval.connect(server.address, token=READER) as client:
        assert client.model("m").solve(gamma=0.5).converged
        with pytest.raises(markval.MarkvalError, match="may not change"):
            client.model("m").solve(gamma=0.5, save_policy="p")
        session = client.session("s")
        assert session.act(0) == 0
        session.send(state=0, action=0, reward=0, next_state=0)
        with pytest.raises(markval.MarkvalError, match="may not change"):
            session.flush()
        assert session.info().transitions == 0


def test_tls_with_client_certificates(server, tokens, tmp_path):
    (own, own_key), (known, key), (unknown, other_key) = (certificate(tmp_path, n) for n in "abc")
    server.address = "127.0.0.1:0"
    server.start("--tls-cert", own, "--tls-key", own_key, "--client-ca", known, *tokens)
    good = {"tls_ca": own, "tls_cert": known, "tls_key": key}
    with markval.connect(server.address, token=WRITER, **good) as client:
        assert client.models() == []
    for bad in (
        {},
        {"tls_ca": own},
        good | {"tls_cert": unknown, "tls_key": other_key},
        good | {"tls_ca": known},
    ):
        with (
            markval.connect(server.address, token=WRITER, **bad) as client,
            pytest.raises(markval.UnavailableError),
        ):
            client.models()
    command = ["markval", "models", "list", "--server", server.address]
    command += ["--tls-ca", own, "--tls-cert", known, "--tls-key", key]
    for token, status in ((READER, 0), ("", 1)):
        environment = os.environ | {"MARKVAL_TOKEN": token}
        assert (
            subprocess.run(command, env=environment, capture_output=True, check=False).returncode
            == status
        )


def test_other_machines_need_tls_and_a_credential(tokens, tmp_path, monkeypatch):
    own, key = certificate(tmp_path, "a")
    for name, file in {"CA": own, "CERT": own, "KEY": key}.items():  # These are for clients only.
        monkeypatch.setenv(f"MARKVAL_TLS_{name}", str(file))
    for options in ((), tokens, ("--tls-cert", own, "--tls-key", key)):
        command = ["markval", "serve", "--in-memory", "--listen", "0.0.0.0:0", *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=10, check=False)
        assert (done.returncode, "--insecure" in done.stderr) == (2, True)
