"""Modules, units and MIG on an NVIDIA node."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._vendors import nvidia
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption

from tests.unit.nvidia_nodes import PROVIDER, bare, query, running, settled, situation
from tests.unit.observations import BOOT, NEXT_BOOT, merged, operations, settings, snapshot, summaries

OFED = {"packages__versions": {"mlnx-ofed-kernel-dkms": "24.10"}}


def stages(observed, **variables):
    return PROVIDER.changes(situation(observed, **variables))


def written(observed, **variables):
    return "".join(each["content"] for each in operations(stages(observed, **variables).configuration, "file"))


def sliced(layout, strategy="mixed"):
    return {"nvidia_mig_layout": layout, "device_plugins_nvidia_mig_strategy": strategy}


def test_an_unmanaged_driver_is_never_changed():
    found = stages(running(query(persistence="Disabled")), nvidia_driver_version=None)
    assert not (found.configuration or found.reboot_reasons or found.dropped_modules)


def test_a_running_driver_is_adopted_without_a_drain_or_a_reload():
    found = stages(running())
    assert not found.reboot_reasons
    assert (found.configuration[-1].summary, found.configuration[-1].disruption) == (
        "start NVIDIA's services",
        Disruption.NONE,
    )
    assert "daemon-reload" not in str(found.configuration[-1].operation.arguments)
    assert not stages(settled(running())).configuration
    edited = settled(running())
    edited["files"]["/etc/systemd/system/accel-nodes-nvidia-persistence.service"] = "older"
    assert stages(edited).configuration[-1].disruption is Disruption.RESTART


def test_lost_persistence_needs_no_drain():
    (change,) = stages(settled(running(query(persistence="Disabled")))).configuration
    assert (change.summary, change.disruption) == ("turn persistence mode on", Disruption.NONE)


def test_a_new_driver_leaves_the_units_to_the_boot():
    assert "start NVIDIA's services" not in summaries(stages(running(), nvidia_driver_version="590").configuration)
    for same_version in ({"nvidia_module_type": "proprietary"}, {"nvidia_driver_source": "distribution"}):
        assert "start NVIDIA's services" not in summaries(stages(running(), **same_version).configuration)
    assert stages(bare(own__loaded=["nouveau"])).reboot_reasons == ("nouveau is loaded",)


def test_what_the_boot_loads_and_starts():
    assert "ib_umad" in written(bare("2901", own__fabric="nvlink5"))
    assert "fabricmanager" not in written(bare(own__fabric=None))
    assert "create-dev-char-symlinks" in written(bare())
    assert "cdi generate" not in written(bare())
    assert "cdi generate" in written(bare(), container_runtime_cdi=True)


def test_peermem_is_built_again_when_it_is_turned_on_and_when_the_ofed_moves():
    found = stages(settled(running(**OFED)), nvidia_gpudirect="peermem")
    assert found.reboot_reasons == ("loading nvidia-peermem",)
    assert "nvidia" in found.rebuilt_modules

    def rebuilt(observed, ofed):
        now = situation(merged(observed, {"journal__resolved": {"mofed": "24.10"}}))
        return PROVIDER.changes(replace(now, target=replace(now.target, unpackaged={"mofed": ofed}))).rebuilt_modules

    using = running(own__loaded=["nvidia", "nvidia_peermem"])
    assert "nvidia" in rebuilt(using, "25.01")
    assert not rebuilt(using, "24.10")
    assert not rebuilt(running(), "25.01")


def test_mig_is_made_by_a_boot_and_then_stays():
    layout = sliced({"all": {"1g.10gb": 1, "3g.40gb": 1}})
    assert "nvidia-smi mig -i 0,1 -cgi 3g.40gb,1g.10gb -C" in written(running(), **layout)
    assert stages(settled(running(), **layout), **layout).reboot_reasons == ("the MIG layout",)
    made = settled(running(instances=("1g.10gb", "3g.40gb")), **layout)
    assert not stages(made, **layout).reboot_reasons
    assert not stages(made).configuration
    assert "-i 0,1 -mig 0" in written(made, nvidia_mig_layout={})
    assert not stages(settled(running(query(device_id="26B9"))), nvidia_mig_layout={}).configuration


@pytest.mark.parametrize(
    ("device_id", "counts"),
    [("2330", {"1g.10gb": 7}), ("2330", {"1g.10gb+me": 1}), ("2335", {"3g.71gb": 2}), ("20b7", {"1g.6gb": 4})],
)
def test_layouts_that_fit(device_id, counts):
    assert stages(bare(device_id), **sliced({"all": counts}, "single")).reboot_reasons == ("the MIG layout",)


@pytest.mark.parametrize(
    ("device_id", "variables", "message"),
    [
        ("2330", sliced({"all": {"1g.5gb": 1}}), "has no profile 1g.5gb"),
        ("2330", sliced({"all": {"4g.40gb": 2}}), "do not fit"),
        ("2330", sliced({"all": {"3g.40gb": 2, "1g.10gb": 1}}), "do not fit"),
        ("2330", sliced({2: {"1g.10gb": 1}}), "names GPU 2"),
        ("2330", sliced({0: {"1g.10gb": 1}}, "single"), "mixes 1g.10gb and a whole GPU"),
        ("26b9", sliced({"all": {"1g.10gb": 1}}), "no MIG profiles"),
    ],
)
def test_layouts_that_are_refused(device_id, variables, message):
    with pytest.raises(Refusal, match=message):
        stages(bare(device_id), **variables)


def test_a_rollback_reboots_once_our_files_have_been_booted():
    before = snapshot(roles=["nvidia"], packages={}, boot_id=BOOT)
    assert PROVIDER.undo(situation(running(boot_id=NEXT_BOOT)), before).reboot_reasons
    assert not PROVIDER.undo(situation(running()), before).reboot_reasons


def test_the_plugins_privileges():
    def context(**variables):
        (body,) = PROVIDER.kubernetes.plugins(settings(**variables), running()).daemon_sets.values()
        return body["spec"]["template"]["spec"]["containers"][0]["securityContext"]

    assert context() == {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    assert context(device_plugins_nvidia_mig_strategy="single") == {"privileged": True}
    assert context(device_plugins_nvidia_compat_with_cpu_manager=True) == {"privileged": True}


def test_an_operators_node_gets_no_handler_and_no_objects():
    variables = {"nvidia_driver_version": None, "device_plugins_nvidia_enabled": False}
    assert not PROVIDER.runtime(situation(running(), **variables)).handlers
    assert not PROVIDER.kubernetes.plugins(settings(**variables), running()).objects


@pytest.mark.parametrize(
    ("vendor", "kind", "vpd", "expected"),
    [
        ("10de", "068000", b"", "nvswitch"),
        ("10de", "030200", b"", None),
        ("15b3", "020700", b"\x82VA\x0bSMDL=SW_MNG", "nvlink5"),
        ("15b3", "020700", b"\x82ConnectX-7", None),
    ],
)
def test_the_fabric_is_found_without_a_driver(tmp_path, vendor, kind, vpd, expected):
    function = tmp_path / "bus/pci/devices/0000:05:00.0"
    function.mkdir(parents=True)
    for name, content in {"vendor": f"0x{vendor}\n".encode(), "class": f"0x{kind}\n".encode(), "vpd": vpd}.items():
        (function / name).write_bytes(content)
    assert nvidia.fabric(tmp_path) == expected
