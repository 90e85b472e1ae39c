"""The two Python packages, which state their needs apart."""

import tomllib
from conftest import ROOT

import markval


def test_both_packages_agree_with_each_other_and_the_build():
    whole, client = (
        tomllib.loads((ROOT / it / "pyproject.toml").read_text()) for it in (".", "client/python")
    )
    for key in "name", "requires-python", "dependencies", "optional-dependencies":
        assert whole["project"][key] == client["project"][key]
    assert whole["project"]["version"] == markval.__version__
    packages = " ".join((ROOT / "docker/build-packages.txt").read_text().split())
    assert f"install {packages}\n" in whole["tool"]["scikit-build"]["messages"]["after-failure"]
