"""What is installed of HAMi's chart. The archives are synthetic."""

import hashlib
import io
import tarfile
from dataclasses import replace

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami import catalogue, chart

from tests.lab.kits import hami as kit
from tests.unit.observations import settings
from tests.unit.schedulers.kubernetes.hami.test_release import NVIDIA, Api, due, member
from tests.unit.schedulers.kubernetes.hami.test_values import UPSTREAM, built

DIGEST = "@sha256:" + "ab" * 32
SERVICE = b"spec:\n  externalTrafficPolicy: Local\n  type: NodePort\n  ports:\n    - port: 443\n      nodePort: 31998"
SERVICES = ("hami/templates/scheduler/service.yaml", "hami/templates/device-plugin/monitorservice.yaml")


def release(version):
    return catalogue.release(settings(device_plugins_hami_version=version))


def services(version, **variables):
    """Of a chart whose types are no values."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name in SERVICES:
            entry = tarfile.TarInfo(name)
            entry.size = len(SERVICE)
            archive.addfile(entry, io.BytesIO(SERVICE))
    amended = chart.amended(buffer.getvalue(), release(version), built(version, **variables))
    with tarfile.open(fileobj=io.BytesIO(amended)) as archive:
        return [yaml.safe_load(archive.extractfile(name))["spec"] for name in SERVICES]


@pytest.mark.parametrize("version", UPSTREAM["releases"])
def test_no_release_opens_a_port_on_the_nodes(version):
    tree = built(version)
    assert [tree[part].get("service") for part in ("scheduler", "devicePlugin")] == [{"type": "ClusterIP"}] * 2


@pytest.mark.parametrize("version", ["2.4.1", "2.5.0", "2.5.3"])
def test_a_chart_without_that_value_is_amended(version):
    assert services(version) == [{"type": "ClusterIP", "ports": [{"port": 443}]}] * 2


def test_a_port_that_the_inventory_asks_for_is_opened():
    asked = {"devicePlugin": {"service": {"type": "NodePort"}}}
    assert [each["type"] for each in services("2.5.3", device_plugins_hami_values=asked)] == ["ClusterIP", "NodePort"]


@pytest.mark.parametrize("version", ["2.5.3", "2.9.0"])
def test_an_installed_release_with_node_ports_is_upgraded(version):
    api = Api().install(member(version=version))
    (task,) = due(Api(), member(version=version))
    for part in ("scheduler", "devicePlugin"):
        task.values[part].pop("service", None)
    api.record(version, task.values)
    assert [each.title for each in due(api, member(version=version))] == [f"Helm release hami {version}"]


def test_each_release_has_a_checksum_of_its_own():
    assert len({release(version).sha256 for version in UPSTREAM["releases"]} - {""}) == len(UPSTREAM["releases"])


def test_helm_installs_only_an_archive_with_the_known_checksum(tmp_path):
    (archive := tmp_path / "hami.tgz").write_bytes(kit.chart("2.6.1"))
    (program := tmp_path / "helm").write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/calls; echo v3.19.0\n')
    program.chmod(0o755)
    chosen = {"version": "2.6.1", "device_plugins_hami_chart": str(archive), "device_plugins_hami_helm": str(program)}
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    (task,) = due(Api(), member(**chosen))
    with pytest.raises(Refusal, match=f"has the SHA256 {checksum}"):
        task.apply(Api(), dry_run=True)
    assert "install" not in (tmp_path / "calls").read_text()
    rows = {"hami": {"releases": [{"version": "2.6.1", "sha256": checksum}]}}
    (task,) = due(Api(), member(**chosen, accel_catalogue=rows))
    task.apply(Api(), dry_run=True)
    assert "install" in (tmp_path / "calls").read_text()


def test_a_release_that_the_catalogue_lacks_has_no_checksum_to_fail():
    chart.require_checksum(b"anything", replace(release("2.9.0"), sha256=""), "the repository")
    with pytest.raises(Refusal, match="SHA256"):
        chart.require_checksum(b"anything", release("2.9.0"), "the repository")


@pytest.mark.parametrize(
    ("version", "image"), [("2.6.1", f"mirror.example/certgen:v1.1.1{DIGEST}"), ("2.9.0", {"tag": f"v1.1.1{DIGEST}"})]
)
def test_the_hooks_image_takes_a_digest(version, image):
    tree = built(version, device_plugins_hami_values={"scheduler": {"patch": {"imageNew": image}}})
    assert DIGEST in str(tree["scheduler"]["patch"]["imageNew"])


def test_nodes_with_a_closed_toolkit_get_a_plugin_of_their_own_from_2_8():
    second = built("2.8.0")["accelNodesMounts"]["devicePlugin"]
    assert second["deviceListStrategy"] == "volume-mounts"
    assert second["nvidiaNodeSelector"] == {"accel.nodes/hami-nvidia-plugin": "mounts"}
    assert "accelNodesMounts" not in built("2.7.1")


def test_a_release_that_would_strand_those_nodes_is_refused():
    api = Api()
    api.node(dict.fromkeys(NVIDIA, "mounts"))
    assert due(api, member("nvidia", "H100", "2.8.0"))
    with pytest.raises(Refusal, match="allow_unrequested"):
        due(api, member("nvidia", "H100", "2.7.1"))
