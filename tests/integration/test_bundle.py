"""Bundles are built from the lab's repositories and a real registry. Those are then shut down, and the bundles serve.

The tests follow on from each other.
"""

import contextlib
import json
import os
import re
import shutil

import pytest

from tests.integration.burn_in_runs import NO_FABRIC
from tests.integration.fleet import KERNEL, NEW_KERNEL
from tests.integration.offline import Builder, Site, remove_images
from tests.lab import helm, images, rdma_packages
from tests.lab.kits import nvidia
from tests.lab.network import GATEWAY
from tests.lab.registry import Registry

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210", "ubuntu2204-h100-ib", "ubuntu2204-910b", "rocky9-mi210", "ubuntu2204-mi210-ib"]
HOSTS = ["n1", "n2", "n3", "n4", "n5"]
NEWER = {"kernel_version": NEW_KERNEL, "rocm_version": "7.0.2"}
OFFLINE = {"accel_bundle": Site.url}


@pytest.fixture(scope="module")
def registry(fleet):
    for kit in ("burn_in", "hami", "monitoring"):
        fleet.lab.use(kit)
    made = Registry(fleet.lab.state / "registry", f"{GATEWAY}:5000", fleet.lab.network)
    made.start()
    made.push([images.archive(), *map(images.of_kit, ("nvidia", "rdma", "hami", "burn_in", "monitoring"))])
    return made


@pytest.fixture(scope="module")
def builder(fleet, registry):
    made = Builder(fleet.lab, registry)
    shutil.copy(helm.program(3), made.home / "helm")
    plugin = registry.join_platforms(images.PLUGIN, other=images.LABELLER)
    common = {"accel_pool": "{{ inventory_hostname }}", "accel_max_unavailable_per_zone": "100%"}
    hami = {"device_plugins_hami_version": "2.8.3", "device_plugins_hami_helm": str(made.home / "helm")}
    variables = {
        "group_vars/lab": {**common, "device_plugins_amd_image": plugin},
        "host_vars/n2": {"monitoring_enabled": True},
        "host_vars/n3": hami,
        "host_vars/n5": {"mofed_version": rdma_packages.MLNX_OFED.name},
    }
    for name, values in variables.items():
        (path := fleet.lab.inventory / f"{name}.json").parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(values))
    yield made
    if os.environ.get("ACCEL_LAB_KEEP") != "1":
        made.remove()


@pytest.fixture(scope="module")
def site(fleet):
    return Site(fleet.lab)


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def state(fleet):
    return [(fleet.everything(name), fleet.sh(name, "ctr -n k8s.io images ls -q")) for name in HOSTS]


@contextlib.contextmanager
def replaced(path, content):
    kept = path.read_bytes()
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    try:
        yield
    finally:
        path.write_bytes(kept)


def test_the_audit_describes_each_kind(fleet, builder, tmp_path):
    run = fleet.play("audit", audit_kinds=builder.kinds, audit_report_dir=tmp_path)
    assert "Described 4 kinds of node" in run.output  # n1 and n5 differ only in their variables
    for name in HOSTS:
        remove_images(fleet, name)


def test_check_mode_lists_the_contents_and_fetches_no_package(fleet, builder):
    log = fleet.lab.web.daemon.log
    seen = len(log.read_text())
    run = builder.build("--check")
    assert re.search(rf"[\d.]+ [KM]iB +\d+ files  image {re.escape(images.BUSYBOX)}", run.output)
    assert not re.search(r"\.(deb|rpm) HTTP", log.read_text()[seen:])
    folder = builder.home / "bundle"
    assert {name.partition("/")[0] for name in files_in(folder)} == {"lists", ".accel-nodes-bundle"}
    assert nvidia.PLUGIN in (folder / "lists/images.txt").read_text().split()
    urls = (folder / "lists/urls.txt").read_text().split()
    assert fleet.lab.run(["curl", "--fail-early", "-fsI", *urls]).returncode == 0


def test_a_build_that_is_killed_goes_on(fleet, builder):
    folder, log = builder.home / "bundle", fleet.lab.web.daemon.log
    process = builder.start()
    fleet.wait(lambda: any(folder.glob("images/sha256/*")), "the first image", timeout=600)
    fleet.lab.run(["kill", "-KILL", "--", f"-{process.pid}"], check=True)
    process.communicate()
    assert not (folder / "manifest.json").exists()
    (damaged, *_) = sorted(folder.rglob("amdgpu-dkms*.deb"))
    damaged.write_bytes(b"cut")
    seen = len(log.read_text())
    run = builder.build()
    assert [name.rpartition("/")[2] for name in re.findall(r"(\S+\.(?:deb|rpm)) HTTP", log.read_text()[seen:])] == [
        damaged.name.replace(":", "%3A")
    ]
    assert int(re.search(r"largest process: (\d+) MiB", run.output)[1]) < 500
    listed = {name for name in files_in(folder) if not name.startswith((".", "lists/", "manifest.json"))}
    assert listed == manifest(folder)["files"].keys()


def test_a_second_bundle_has_only_what_the_first_lacks(builder):
    builder.build("--limit", "n1", bundle_dir="second", bundle_base="bundle", **NEWER)
    first, second = files_in(builder.home / "bundle"), files_in(builder.home / "second")
    assert {name for name in first & second if not name.startswith("lists/")} == {
        ".accel-nodes-bundle",
        "manifest.json",
    }
    assert any(NEW_KERNEL in name for name in second)
    assert not any(name.startswith("images/") for name in second)


def test_the_sources_are_shut_down(fleet, registry, builder, site):
    fleet.lab.web.stop()
    registry.stop()
    shutil.rmtree(fleet.lab.state / "artifacts", ignore_errors=True)
    site.unpack(builder.home / "bundle")
    site.serve()
    assert fleet.play("node_setup", "--check", "--limit", "n1").verdicts == {"n1": "REFUSED"}


def test_one_changed_byte_is_refused_with_no_node_touched(fleet, site):
    before, (path, *_) = state(fleet), sorted(site.folder.rglob("rocminfo*.rpm"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    with replaced(path, content):
        run = fleet.play("node_setup", **OFFLINE)
    assert run.verdicts == dict.fromkeys(HOSTS, "REFUSED")
    assert f"{path.relative_to(site.folder)} is damaged" in run.output
    assert state(fleet) == before


def test_one_missing_image_is_refused_with_no_node_touched(fleet, site):
    before, whole = state(fleet), manifest(site.folder)
    blob = whole["images"][nvidia.PLUGIN]["digest"].replace(":", "/")
    with replaced(site.folder / "images" / blob, None):
        run = fleet.play("node_setup", **OFFLINE)
    assert run.verdicts == dict.fromkeys(HOSTS, "REFUSED")
    assert f"{blob}, a part of the image {nvidia.PLUGIN}" in run.output
    del whole["images"][nvidia.PLUGIN]
    with replaced(site.folder / "manifest.json", json.dumps(whole).encode()):
        run = fleet.play("rolling_upgrade", **OFFLINE)
    assert (run.verdicts["n2"], f"lacks the image {nvidia.PLUGIN}" in run.output) == ("REFUSED", True)
    assert state(fleet) == before


@pytest.mark.parametrize(
    ("name", "variables", "words"),
    [
        ("n1", {"kernel_version": NEW_KERNEL}, rf"lacks \S+{NEW_KERNEL}\S+\.deb"),
        ("n1", {"rocm_version": "7.0.2"}, r"lacks the repository \S+30\.10\.2"),
        ("n4", {"kernel_version": "5.14.0-570.49.1.el9_6.x86_64"}, r"lacks \S+570\.49\.1\S+\.rpm"),
        ("n3", {"cann_version": "8.1.RC1", "device_plugins_ascend_enabled": False}, r"lacks Ascend-\S+"),
        ("n3", {}, "HAMi's scheduler could start on n1"),
    ],
)
def test_a_stack_that_it_lacks_is_refused_even_in_check_mode(fleet, name, variables, words):
    run = fleet.play("node_setup", "--check", "--limit", name, **OFFLINE | variables)
    assert (run.verdicts, bool(re.search(words, run.output))) == ({name: "REFUSED"}, True)


def test_bare_nodes_are_set_up_from_the_bundle_alone(fleet):
    assert set(fleet.succeed("node_setup", "--check", **OFFLINE).verdicts.values()) == {"would change"}
    assert fleet.succeed("node_setup", **OFFLINE).verdicts == dict.fromkeys(HOSTS, "verified")
    fleet.assert_serves("n1", KERNEL, "6.4.3")
    assert fleet.node("n2")["status"]["allocatable"]["rdma/ib"] == "63"
    assert fleet.succeed("node_setup", **OFFLINE).changed == 0


def test_the_variable_changes_nothing_that_the_nodes_keep(fleet):
    """So it can be set, or unset, on a converged fleet. An image that the kubelet has collected returns."""
    assert fleet.succeed("node_setup").changed == 0
    before = fleet.everything("n1")
    fleet.sh("n1", f"ctr -n k8s.io images rm --sync {images.BUSYBOX}")
    fleet.succeed("node_setup", accel_allow_drain=False, **OFFLINE)
    assert images.BUSYBOX in fleet.sh("n1", "ctr -n k8s.io images ls -q").split()
    assert fleet.everything("n1") == before


def test_burn_in_gets_its_tools(fleet, tmp_path):
    variables = {"burn_in_duration": "10s", "burn_in_report_dir": tmp_path, **NO_FABRIC, **OFFLINE}
    fleet.succeed("burn_in", "--limit", "n1,n2,n4", accel_allow_drain=True, **variables)
    for name in ("n1", "n2", "n4"):
        assert fleet.journal(name)["burn_in"]["outcome"] == "passed"


def test_the_second_bundle_upgrades_and_the_node_rolls_back(fleet, builder, site):
    site.unpack(builder.home / "second")
    before = fleet.packages("n1")
    assert fleet.succeed("rolling_upgrade", "--limit", "n1", **NEWER, **OFFLINE).verdicts == {"n1": "verified"}
    fleet.assert_serves("n1", NEW_KERNEL, "7.0.2")
    site.server.stop()
    assert fleet.succeed("rollback", "--limit", "n1", **OFFLINE).verdicts == {"n1": "verified"}
    fleet.assert_serves("n1", KERNEL, "6.4.3")
    assert fleet.packages("n1") == before
