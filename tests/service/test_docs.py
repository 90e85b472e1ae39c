import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from scipy import sparse
from test_cli import answer
from test_rules import SHOP, arrays, optimum


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def run_all(page):
    names = {}
    exec("".join(re.findall("```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)), names)
    return names


def test_the_page_on_writing_models():
    names = run_all("docs/models.md")
    assert names["best"].values == optimum(arrays(**SHOP))
    assert names["dearer"].start_value > names["best"].start_value > names["simple"].start_value
    assert names["uptime"] == pytest.approx(15 / 16)


def test_the_page_on_prisms_language(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "client/examples", tmp_path / "client/examples")
    monkeypatch.chdir(tmp_path)
    names = run_all("docs/prism.md")
    assert [names[n].start_value for n in ("litres", "gentler")] == pytest.approx([100, 200])
    commands = "".join(
        re.findall("```sh\n(.*?)```", (ROOT / "docs/prism.md").read_text(), re.DOTALL)
    )
    done = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True, check=True)
    assert len(re.findall(r"\b0\.040*\b", done.stdout)) == 2


def test_the_python_example_runs():
    names = {}
    exec(block("docs/api.md", "python"), names)
    assert names["best"].policy.tolist() == [0, 1]


def test_the_model_example_solves():
    values = answer("solve", "-", "--gamma", 0.5, input=block("docs/files.md", "csv"))["values"]
    assert values == pytest.approx({"working": 200, "broken": 400, "sold": 0})


def test_the_learning_example_climbs_the_mountain():
    names = {}
    blocks = re.findall("```python\n(.*?)```", (ROOT / "docs/learning.md").read_text(), re.DOTALL)
    exec(next(text for text in blocks if "gymnasium" in text), names)
    assert names["score"].mean > -150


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


def test_the_page_of_questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_all("docs/questions.md")
    names["client"].close()
    assert names["best"].totals == pytest.approx({"profit": 85.1, "repairs": 0.826}, rel=1e-3)
    assert names["thrifty"].totals["repairs"] == pytest.approx(0.6)
    assert (tmp_path / "machine.html").stat().st_size > 10_000


def test_the_recipe_of_a_constrained_queue():
    best = run_all("docs/recipes/admission.md")["best"]
    assert (best.gain, best.prices["refused"]) == pytest.approx((9.3965, 72.6), rel=1e-3)
    assert (best.chances.max(axis=1) < 1).sum() == 1


def test_the_recipe_of_a_treatment():
    names = run_all("docs/recipes/treatment.md")
    names["client"].close()

    def totals(drug, onset=0.05, relative_risk=0.7, care=3000, quality=0.6):
        well, sick, sums = 1, 0, 0
        for year, dies in enumerate(0.005 * 1.07 ** np.arange(40)):
            sums += np.array([900 * drug * well + care * sick, well + quality * sick]) / 1.03**year
            sickens = onset * relative_risk**drug
            well, sick = well * (1 - sickens - dies), sick * (1 - 4 * dies) + well * sickens
        return sums

    assert names["added"].tolist() == pytest.approx(totals(1) - totals(0))
    for draw in 0, 999:
        own = {name: it[draw] for name, it in names["drawn"].items() if it.ndim == 1}
        benefit = (totals(1, **own) - totals(0, **own)) @ [-1, 20_000]
        assert names["benefit"][draw] == pytest.approx(benefit)
    assert (names["benefit"] > 0).mean() == pytest.approx(0.92, abs=0.005)


def test_the_recipe_of_bus_engines(public_data, tmp_path, monkeypatch):
    shutil.copy(public_data / "logs/rust_group4.csv", tmp_path / "buses.csv")
    monkeypatch.chdir(tmp_path)
    fit = run_all("docs/recipes/buses.md")["fit"]
    assert [*fit.x, fit.fun] == pytest.approx([10.0749, 2.2931, 163.5843], abs=2e-3)


def test_the_readme_prints_what_it_says(capsys):
    run_all("README.md")
    assert f"It prints `{capsys.readouterr().out.strip()}`" in (ROOT / "README.md").read_text()


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = run_all("docs/tutorial.md")
    values, chances = np.zeros(13), [0.1, 0.2, 0.3, 0.2, 0.1, 0.1]
    stock, pairs, demand = np.indices((13, 7, 6))
    shelf = stock + 2 * pairs
    sold = np.minimum(shelf, demand)
    profit = np.where(shelf > 12, -np.inf, 5 * sold - 4 * pairs - 4 * (pairs > 0) - 0.2 * stock)
    for _ in range(600):
        values = ((profit + 0.95 * values[np.minimum(shelf - sold, 12)]) @ chances).max(axis=1)
    assert names["best"].values == pytest.approx(values)
    for name in "best", "habit", "dearer", "kinder":
        assert f"# {names[name].start_value:.2f}" in (ROOT / "docs/tutorial.md").read_text()
    assert names["learned"].lower < 86.28 < names["learned"].upper
    assert capsys.readouterr().out.endswith("order=8\n")
