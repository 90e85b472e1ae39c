import os
import subprocess
import sys

import grpc
import problems
import pytest
from conftest import ROOT
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import markval


def test_health_and_reflection(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING
        services = set(ProtoReflectionDescriptorDatabase(channel).get_services())
    assert {f"markval.v1.{n}Service" for n in ("Model", "Policy", "Session", "Solver")} <= services


def test_a_private_server_ends_with_its_client():
    with markval.connect() as client:
        assert client.create_model(*problems.forest()).info().states == 3
        pid = client._server.pid
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_server_can_follow_its_parent(tmp_path):
    command = ["markval", "serve", "--until-stdin-closes", "--listen", f"unix:{tmp_path}/socket"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        server.stderr.readline()
        second = subprocess.run(command, input=b"", capture_output=True)
        assert b"in use" in second.stderr
    assert server.returncode == 0


def test_a_missing_program_is_explained(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(markval.MarkvalError, match="not on PATH"):
        markval.connect()


def test_the_demo_converges():
    shown = subprocess.check_output([sys.executable, ROOT / "client/examples/demo.py"], text=True)
    rows = [line.split() for line in shown.splitlines() if ",000 " in line]
    for column in (1, 2):
        assert float(rows[-1][column]) < float(rows[0][column]) / 5
