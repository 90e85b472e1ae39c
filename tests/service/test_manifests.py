"""The Kubernetes manifests, against the schemas of the API. No cluster is involved."""

import os
import re

import pytest
import yaml
from conftest import ROOT
from kubernetes_validate import ValidationError, validate

FOLDER = ROOT / "docker" / "kubernetes"
VERSION = "1.29"  # The oldest that the docs allow.
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())


def manifests(kind=None):
    texts = ((FOLDER / name).read_text() for name in KUSTOMIZATION["resources"])
    found = (manifest for text in texts for manifest in yaml.safe_load_all(text))
    return [manifest for manifest in found if kind in (None, manifest["kind"])]


@pytest.mark.parametrize("manifest", manifests(), ids=lambda manifest: manifest["kind"])
def test_each_fits_its_schema(manifest):
    validate(manifest, VERSION, strict=True)


def test_a_misspelt_field_does_not():
    (manifest,) = manifests("StatefulSet")
    (container,) = manifest["spec"]["template"]["spec"]["containers"]
    container["livenesProbe"] = container.pop("livenessProbe")
    with pytest.raises(ValidationError, match="livenesProbe"):
        validate(manifest, VERSION, strict=True)


def test_every_file_is_used():
    (generator,) = KUSTOMIZATION["configMapGenerator"]
    used = {"kustomization.yaml", *KUSTOMIZATION["resources"], *generator["files"]}
    assert used == {path.name for path in FOLDER.iterdir()}


def test_the_proxy_and_the_manifests_agree():
    config = (FOLDER / "nginx.conf").read_text()
    (replicas,), (proxy,) = manifests("StatefulSet"), manifests("Deployment")
    domain = f"{replicas['spec']['serviceName']}.{KUSTOMIZATION['namespace']}.svc.cluster.local"
    (server,) = replicas["spec"]["template"]["spec"]["containers"]
    (nginx,) = proxy["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in nginx["volumeMounts"]}
    port = server["ports"][0]["containerPort"]

    assert f"--listen=0.0.0.0:{port}" in server["args"]
    assert f"grpcs://$replica.{domain}:{port};" in config
    assert f"listen {nginx['ports'][0]['containerPort']} " in config
    assert nginx["args"][-1] == f"{mounts['config']}/nginx.conf"
    assert mounts["tls"] == os.path.normpath(f"{mounts['config']}/../tls")


def test_the_table_places_exact_names_once_on_replicas_that_exist():
    (replicas,) = manifests("StatefulSet")
    homes = {f"{replicas['metadata']['name']}-{n}" for n in range(replicas["spec"]["replicas"])}
    lines = (FOLDER / "placement.map").read_text().splitlines()
    form = re.compile(r"~\^((?:[\w-]|\\\.)+)\$ +(\S+);")
    entries = [form.fullmatch(line) for line in lines if line and not line.startswith("#")]
    assert all(entries)
    assert len({entry[1] for entry in entries}) == len(entries)
    assert {entry[2] for entry in entries} <= {*homes, "moving"}
