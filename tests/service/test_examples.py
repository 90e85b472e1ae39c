import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT

EXAMPLES = ROOT / "client" / "examples"


def test_the_simulator_learns_the_reservoir(address):
    lines = subprocess.check_output(["example_simulator", address], text=True).splitlines()
    # Value iteration on 201 levels, with 400 equally likely inflows.
    levels, inflow = np.linspace(0, 1, 201), -np.log((np.arange(400) + 0.5) / 400) / 10
    released = np.minimum(levels[:, None], 0.05 * np.arange(6))
    water = (levels[:, None] - released)[..., None] + inflow
    reward, values = np.sqrt(released) - 2 * np.maximum(water - 1, 0).mean(axis=2), 0 * levels
    for _ in range(200):
        values = (reward + 0.95 * np.interp(water, levels, values).mean(axis=2)).max(axis=1)
    found = [float(line.split()[-1]) for line in lines]
    assert found == pytest.approx(values[[20, 100, 180]], rel=0.02)


def test_the_mountain_car_reaches_the_goal():
    printed = subprocess.check_output([sys.executable, EXAMPLES / "mountain_car.py"], text=True)
    assert float(printed.split()[1].rstrip(",")) > -125


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_a_client_made_from_the_protos(address):
    found = json.loads(subprocess.check_output([EXAMPLES / "grpcurl.sh", address]))
    # v0 = 10 + (v0 + v1) / 4 and v1 = -2 + v0 / 2.
    assert found["values"] == pytest.approx([15.2, 5.6])
    assert found["policy"] == [0, 1]
