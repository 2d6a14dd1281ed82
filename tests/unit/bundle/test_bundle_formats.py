"""A description and a manifest of format 1, shortened. Never edit them: every release must open them."""

from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._bundle import access
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._bundle import manifest
from ansible_collections.accel.nodes.plugins.plugin_utils._bundle.served import Bundle
from ansible_collections.accel.nodes.plugins.plugin_utils._bundle.share import Share
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Platform
from ansible_collections.accel.nodes.plugins.plugin_utils._plan.target import Fleet
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.bundle import gathering, kinds, needs

from tests.unit.observations import INVENTORY, ROCM, converged, settings

SAMPLES = Path(__file__).parent / "format_1"


def needs_of(observed=None, **variables):
    description = kinds.read(SAMPLES / "kinds.json")
    ((kind, (host,)),) = gathering.by_kind({"n1": settings(**INVENTORY | variables)}, description)
    host.observed = observed or host.observed
    host.target = Fleet({"n1": host.member()}, []).target("n1")
    return needs.of(host, kind["kubernetes"])


def wanted(need):
    return {want["name"]: want["version"] for want in need.request["wants"]}


def test_a_description_gives_the_stack_its_images_and_burn_ins_tools():
    stack, *burn_in = needs_of(mofed_version="inbox", monitoring_enabled=True)
    assert {"amdgpu-dkms", "rdma-core", f"linux-headers-{INVENTORY['kernel_version']}"} <= wanted(stack).keys()
    for part in ("busybox", "k8s-device-plugin", "rdma-shared", "exporter"):
        assert any(part in name for name in stack.supplies.images)
    assert [("stress-ng" in wanted(need), need.extra) for need in burn_in] == [(True, "burn-in's tools")] * 3


def test_the_tools_of_the_inventorys_level_are_no_extra():
    assert [need.extra for need in needs_of(burn_in_level="quick")[:3]] == ["", "", "burn-in's tools"]


def test_a_stack_that_is_replaced_is_kept_for_the_way_back():
    observed = converged()
    assert ROCM.items() <= observed["packages"]["versions"].items()
    (previous,) = (need for need in needs_of(observed, rocm_version="7.0.2") if need.extra == "the previous stack")
    assert ("60403" in wanted(previous)["amdgpu-dkms"], previous.supplies.unlisted) == (True, ())
    assert "the previous stack" not in [need.extra for need in needs_of(observed)]


def test_a_host_that_was_not_described_is_refused():
    with pytest.raises(Refusal, match="lacks n9"):
        gathering.by_kind({"n1": settings(), "n9": settings()}, kinds.read(SAMPLES / "kinds.json"))


def test_only_an_earlier_description_is_replaced(tmp_path):
    (path := tmp_path / "inventory.json").write_text('{"all": {}}')
    with pytest.raises(Refusal, match="is no description"):
        kinds.write(path, [], [])
    path.write_bytes((SAMPLES / "kinds.json").read_bytes())
    kinds.write(path, [], ["cpu1"])
    assert kinds.read(path)["skipped"] == ["cpu1"]


def test_a_manifest_gives_a_node_its_repositories_and_images_at_the_same_paths():
    stored = manifest.parse((SAMPLES / "manifest.json").read_bytes(), "the sample")
    share = Share.of(Bundle("http://site", stored), "a later node", Platform("ubuntu", "22.04", "jammy", "x86_64"))
    assert [each["suite"] for each in share.access["own"]] == ["jammy", "jammy-updates", "jammy-security"]
    assert list(share.images) == ["registry.lab.test/library/busybox:1.36"]
    assert f"{access.repository_path(share.access['vendors'][0])}/dists/jammy/InRelease" in stored["files"]
    assert access.key_path("http://10.77.0.1:8080/radeon/rocm/rocm.gpg.key") in stored["files"]
    with pytest.raises(Refusal, match="one for debian 12"):
        Share.of(Bundle("http://site", stored), "n1", Platform("debian", "12", "bookworm", "x86_64"))
