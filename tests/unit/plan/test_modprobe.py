"""Drivers that a node is told not to load, on synthetic observations and configuration."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import modprobe
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward

from tests.unit import nvidia_nodes
from tests.unit.observations import NEW, bare, converged, on_trial, operations, situation

UNIT = "/etc/systemd/system/accel-nodes-load-rocm-amdgpu.service"
SITE = "/etc/modprobe.d/site.conf"


def plan(observed, **variables):
    return forward.plan(situation(observed, **variables))


def booting_with(*args):
    return {"cmdline": ["ro", *args], "boot__next_args": ["ro", *args]}


def units(found):
    """What the plan writes for loading modules, by path."""
    files = operations(found.changes, "file")
    return {file["path"]: file["content"] for file in files if "accel-nodes-load-" in file["path"]}


@pytest.mark.parametrize(
    ("changes", "variables"),
    [
        (booting_with("modprobe.blacklist=amdgpu"), {}),
        (booting_with("modprobe.blacklist=ast,amdgpu"), {}),
        (booting_with("rd.driver.blacklist=amdgpu"), {}),
        ({"boot__next_args": ["modprobe.blacklist=amdgpu"]}, {}),
        ({"boot__modprobe__blacklisted": {"amdgpu": SITE}}, {}),
        ({}, {"kernel_args": "modprobe.blacklist=amdgpu"}),
    ],
)
def test_a_blacklisted_driver_is_loaded_by_a_unit_before_the_kubelet(changes, variables):
    written = units(plan(bare(**changes), **variables))
    assert "\nExecStart=/sbin/modprobe amdgpu\n" in written.pop(UNIT)
    ((path, text),) = written.items()
    assert "/multi-user.target.d/" in path
    assert text.endswith("Wants=accel-nodes-load-rocm-amdgpu.service\n")


@pytest.mark.parametrize("arg", ["modprobe.blacklist=amdgpu_old", "modprobe.blacklist=ast", "amdgpu.blacklist=amdgpu"])
def test_other_arguments_need_no_unit(arg):
    assert units(plan(bare(**booting_with(arg)))) == {}


def test_a_serving_node_gets_the_unit_without_disruption_and_only_once():
    observed = converged(**booting_with("modprobe.blacklist=amdgpu"))
    found = plan(observed)
    assert found.reboot is None
    assert not any(change.disruption for change in found.changes)
    observed["files"] |= units(found)
    assert UNIT in observed["files"]
    assert plan(observed).changes == ()


def test_a_blacklist_that_ends_with_the_reboot_leaves_nothing_to_do_after_it():
    assert plan(converged() | {"files": converged()["files"] | {UNIT: "as written"}}).changes == ()


def test_someone_elses_driver_is_left_alone_with_a_warning():
    found = plan(converged(boot__modprobe__blacklisted={"amdgpu": SITE}), rocm_version=None, kernel_version=NEW)
    assert units(found) == {}
    assert any("amdgpu" in note and SITE in note for note in found.notes)


@pytest.mark.parametrize(
    ("changes", "variables", "place"),
    [
        (booting_with("module_blacklist=amdgpu"), {}, "module_blacklist=amdgpu"),
        ({}, {"kernel_args": "module_blacklist=amdgpu"}, "module_blacklist=amdgpu"),
        ({"boot__modprobe__disabled": {"amdgpu": SITE}}, {}, SITE),
    ],
)
def test_a_driver_that_nothing_can_load_is_refused(changes, variables, place):
    with pytest.raises(Refusal, match=f"amdgpu cannot be loaded.*{place}"):
        plan(bare(**changes), **variables)


def test_a_ban_that_the_reboot_lifts_is_no_obstacle():
    assert plan(bare(cmdline=["module_blacklist=amdgpu"])).reboot
    assert plan(
        bare(**booting_with("module_blacklist=amdgpu"), journal__owned__kernel_args=["module_blacklist=amdgpu"])
    )
    assert plan(on_trial(boot__next_args=["module_blacklist=amdgpu"]), kernel_version=NEW).after_verification


def test_a_ban_that_waits_for_the_next_boot_is_named():
    found = plan(converged(boot__modprobe__disabled={"amdgpu": SITE}))
    assert found.changes == ()
    assert any(SITE in note for note in found.notes)


def test_nvidias_modules_are_loaded_too_and_a_unit_goes_with_its_module():
    peermem = "/etc/systemd/system/accel-nodes-load-nvidia-nvidia_peermem.service"
    observed = nvidia_nodes.bare(**booting_with("modprobe.blacklist=nouveau,nvidia,nvidia-uvm"), files={peermem: "old"})
    written = units(forward.plan(replace(nvidia_nodes.situation(observed), scope=frozenset({"nvidia"}))))
    assert written.pop(peermem) is None
    commands = [line for text in written.values() for line in text.splitlines() if line.startswith("ExecStart=")]
    assert commands == ["ExecStart=/sbin/modprobe nvidia", "ExecStart=/sbin/modprobe nvidia_uvm"]


def test_the_configuration_is_read_as_kmod_reads_it(tmp_path, monkeypatch):
    files = {
        "etc/site.conf": "# blacklist ast\n  blacklist\t\\\n amdgpu # why\ninstall mlx5-core /bin/false\n"
        "alias nvidia off\n",
        "etc/hidden.conf": "",
        "etc/old.conf.bak": "blacklist ast\n",
        "lib/hidden.conf": "blacklist ast\n",
        "lib/vendor.conf": "blacklist nvidia-uvm\ninstall nvidia_uvm modprobe -i nvidia-current-uvm || true\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(modprobe, "_DIRECTORIES", [tmp_path / name for name in ("etc", "run", "lib")])
    site, vendor = str(tmp_path / "etc/site.conf"), str(tmp_path / "lib/vendor.conf")
    assert modprobe.observe() == {
        "blacklisted": {"amdgpu": site, "nvidia_uvm": vendor},
        "disabled": {"mlx5_core": site, "nvidia": site},
    }


def test_the_blacklist_that_a_cut_leaves_in_amds_package_script_needs_no_unit():
    left = {"boot__modprobe__blacklisted": {"amdgpu": "/etc/modprobe.d/blacklist-amdgpu.conf"}}
    assert units(plan(bare(**left, packages__broken=["amdgpu-dkms"]))) == {}
    assert UNIT in units(plan(bare(**left)))


def test_that_blacklist_hides_no_lasting_one(tmp_path, monkeypatch):
    monkeypatch.setattr(modprobe, "_DIRECTORIES", (tmp_path,))
    for name in ("blacklist-amdgpu.conf", "site.conf"):
        (tmp_path / name).write_text("blacklist amdgpu\n")
    assert modprobe.observe()["blacklisted"] == {"amdgpu": str(tmp_path / "site.conf")}
