import re

import pytest
from conftest import ROOT
from test_cli import answer


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_python_example_runs():
    names = {}
    exec(block("docs/api.md", "python"), names)
    assert names["best"].policy.tolist() == [0, 1]


def test_the_model_example_solves():
    values = answer("solve", "-", "--gamma", 0.5, input=block("docs/files.md", "csv"))["values"]
    assert values == pytest.approx({"working": 200, "broken": 400, "sold": 0})
