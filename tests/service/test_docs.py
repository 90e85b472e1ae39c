import re

import numpy as np
import pytest
from conftest import ROOT
from scipy import sparse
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


def test_the_learning_example_crosses_the_lake():
    names = {}
    exec(block("docs/learning.md", "python"), names)
    assert names["score"].mean > 0.6


def test_the_sepsis_recipe(public_data, tmp_path, monkeypatch):
    data = np.load(public_data / "mdp/icu_sepsis.npz")
    P = sparse.csr_matrix((data["data"], data["indices"], data["indptr"]), shape=(17_900, 716))
    P = P.toarray().reshape(716, 25, 716)
    r = np.broadcast_to(data["next_state_reward"], P.shape)
    monkeypatch.chdir(tmp_path)
    np.savez("dynamics", tx_mat=P, r_mat=r, d_0=data["start"], expert_policy=data["expert_policy"])
    names = {}
    exec(block("docs/recipes/sepsis.md", "python"), names)
    found = names["found"]
    assert found.lower < 0.8751417 < found.upper < found.lower + 0.05
