"""What the cann role refuses, and which installers it runs in which order."""

from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import hccn
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import stack as ascend_stack
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.vendor import Ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._components.base import Stages

from tests.unit.ascend_nodes import ADDRESSES, NODES, bare, devices, install_info, npu_smi, situation, working
from tests.unit.observations import ALL, NEW, OLD, operations, settings, snapshot, summaries

DKMS = ("davinci_ascend",)
PORT = {"cann_hccn_ports": {0: {"address": "10.20.0.11/24"}}}


def changes(observed, **variables):
    return Ascend().changes(situation(observed, **variables))


def installers(stages):
    """Each component, with the flags that choose its action."""
    steps = [step["argv"] for job in operations(stages.configuration, "job") for step in job["steps"]]
    runs = [argv[4:] for argv in steps if len(argv) > 7]
    return [
        " ".join([Path(run[1]).name, *(f for f in run[3:] if "=" not in f and f not in "--nox11 --quiet")])
        for run in runs
    ]


def test_a_first_installation_starts_with_the_account_and_the_driver():
    stages = changes(bare())
    assert summaries(stages.configuration)[:2] == ["create the group HwHiAiUser", "create the user HwHiAiUser"]
    assert installers(stages) == [
        *("driver --full", "firmware --full", "runtime --install"),
        *(f"{name} --install --install-for-all" for name in ("toolkit", "kernels", "toolbox")),
    ]
    assert stages.reboot_reasons


def test_an_upgrade_starts_with_the_firmware_and_gets_the_old_installers_too():
    stages = changes(working(), cann_version="8.5.0")
    assert installers(stages)[:2] == ["firmware --upgrade", "driver --upgrade"]
    assert {("ascend-driver", "25.2.0"), ("cann", "8.2.RC1")} <= {each.installs for each in stages.artifacts}
    stages = changes(working(), cann_version="8.5.0", cann_allow_no_rollback=True)
    assert ("ascend-driver", "25.2.0") not in {each.installs for each in stages.artifacts}


def test_kernels_that_are_left_out_can_still_return_with_their_toolkit():
    stages = changes(working(), cann_version="8.5.0", cann_components=["toolkit"])
    assert ("cann-kernels", "8.2.RC1") in {each.installs for each in stages.artifacts}


@pytest.mark.parametrize("version", ["8.2.RC1", "8.2.rc1"])
def test_a_matching_node_is_left_alone(version):
    assert changes(working(), cann_version=version) == Stages(dkms_modules=DKMS)
    assert situation(working()).target.drivers == ()


def test_nothing_changes_without_a_version_or_outside_the_scope():
    assert changes(bare(), cann_version=None) == changes(bare(), scope=ALL - {"cann"}) == Stages()
    assert Ascend().runtime(situation(working(), cann_version=None)).handlers == {}
    assert Ascend().runtime(situation(bare(), scope={"container_runtime"})).handlers == {}
    assert Ascend().runtime(situation(working(journal__owned__handlers=["ascend"]), cann_version=None)).handlers


@pytest.mark.parametrize(
    ("state", "variables", "expected"),
    [
        ({"npu__marks": ["unfinished-driver"]}, {}, ["driver --upgrade"]),
        ({"npu__built_for": []}, {}, ["driver --upgrade"]),
        ({}, {"cann_install_for_all": True}, ["driver --full --install-for-all"]),
        ({"npu__records__driver": "", "npu__marks": ["for-all"]}, {}, ["driver --full --install-for-all"]),
        ({"npu__install_info": install_info("yes")}, {}, []),
        ({"npu__npu_smi": npu_smi(firmware="7.1.0.6.220")}, {}, ["firmware --upgrade"]),
        ({"npu__npu_smi": npu_smi(firmware="7.1.0.6.220")}, {"cann_components": []}, []),
        (
            {"npu__records__toolkit": "version=8.1.RC1"},
            {},
            ["toolkit --upgrade", "kernels --install --install-for-all"],
        ),
    ],
)
def test_only_what_differs_is_installed(state, variables, expected):
    stages = changes(working(**state), **variables)
    assert installers(stages) == expected
    assert bool(stages.reboot_reasons) == any(run.startswith(("driver", "firmware")) for run in expected)


def test_an_installed_driver_that_does_not_run_yet_needs_only_the_reboot():
    stages = changes(working(npu__npu_smi=npu_smi(driver="25.0.rc1.1")))
    assert (installers(stages), stages.reboot_reasons) == ([], ("driver 25.0.rc1.1 runs, and 25.2.0 is installed",))


def test_dkms_builds_for_a_new_kernel_and_the_installer_waits_for_it():
    assert changes(working(), kernel_version=NEW) == Stages(dkms_modules=DKMS)
    for stages in (changes(working(dkms=[]), kernel_version=NEW), changes(bare(), kernel_version=NEW)):
        assert summaries(stages.after_boot)[-1].startswith("once the new kernel runs, install driver 25.2.0")
        assert (set(installers(stages)) - {"runtime --install"}, stages.dropped_modules) == (set(), DKMS)


@pytest.mark.parametrize(
    ("observed", "variables", "message"),
    [
        (
            bare(),
            {"cann_version": "8.5.0", "cann_driver_version": "24.1.RC1"},
            "not pair CANN 8.5.0 with driver 24.1.rc1",
        ),
        (bare(), {"cann_version": "8.4"}, "no CANN 8.4"),
        (bare(), {"cann_version": 8.5}, "read as the number"),
        (bare(), {"cann_version": "8.0.rc1"}, "no runtime and no toolbox for CANN 8.0.RC1"),
        (bare(), {"cann_version": "8.0.rc1", "cann_components": []}, "910b-npu-driver_24.1.rc1_linux-x86-64.run"),
        (bare(), {"cann_allow_firmware": False}, "cann_allow_firmware=true"),
        (bare(npu__account__uid_owner="ubuntu"), {}, "uid 1000 belongs to ubuntu"),
        (bare(npu__account__gid_owner="ubuntu"), {}, "gid 1000 belongs to ubuntu"),
        (bare(signing__enforced=True), {}, "signing is enforced"),
        (bare(platform__version="24.04"), {}, "does not list ubuntu 24.04 x86_64"),
        (bare(accelerators=devices("310", "19e5:d100", ADDRESSES)), {}, "has Ascend 310"),
        (bare(accelerators=devices("310P", "19e5:d500", ADDRESSES)), PORT, "at most the 0"),
        (working(), {"cann_gid": 2000}, "HwHiAiUser has gid 1000"),
        (working(npu__install_info=install_info(user="root")), {}, "installed for root:root"),
        (working(npu__records__driver="Version=23.0.7"), {}, "driver of 23.0.7, which a rollback would need"),
        (working(dkms=[]), {"cann_version": None, "kernel_version": NEW}, "without DKMS"),
        (bare(), {"cann_checksums": {"../x.run": "0" * 64}}, "name of a .run"),
        (bare(), {"cann_checksums": {"x.run": "abc"}}, "64 hexadecimal"),
        (bare(), {"cann_components": ["kernels"]}, "without toolkit"),
        (bare(), {"cann_hccn_ports": {0: {"address": "10.0.0.1"}}}, "10.20.0.11/24"),
        (bare(), {"cann_hccn_ports": {0: {"address": "10.0.0.1/24", "gateway": "10.9.0.1"}}}, "in that network"),
        (bare(), {"cann_hccn_ports": {n: {"address": "10.0.0.1/24"} for n in (0, 1)}}, "10.0.0.1 twice"),
    ],
)
def test_refusals(observed, variables, message):
    with pytest.raises(Refusal, match=message):
        changes(observed, **variables)


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
@pytest.mark.parametrize("family", ["310P", "910", "910B"])
@pytest.mark.parametrize("version", ["8.1.RC1", "8.2.RC1", "8.3.RC1", "8.5.0", "9.0.0"])
def test_the_catalogue_has_every_file_of_the_recent_releases(version, family, architecture):
    chosen = settings(cann_version=version)
    observed = bare(accelerators=devices(family, "", ADDRESSES), platform__architecture=architecture)
    for component, number in ascend_stack.wanted_versions(chosen).items():
        found = ascend_stack.artifact(chosen, observed, component, number)
        assert f"_{number}_linux-{architecture[:3]}" in found.name
        assert found.source.startswith(f"{ascend_stack.SITE}/") and " " not in found.source


def test_the_users_own_file_is_preferred():
    name = "Atlas-A3-hdk-npu-driver_25.2.0_linux-aarch64.run"
    chosen = settings(cann_checksums={name: "A" * 64}, cann_installer_dir="/srv/ascend/")
    observed = bare(accelerators=devices("910C", "", ADDRESSES), platform__architecture="aarch64")
    found = ascend_stack.artifact(chosen, observed, "driver", "25.2.0")
    assert (found.source, found.sha256) == (f"/srv/ascend/{name}", "a" * 64)


def test_device_nodes_get_what_the_boot_script_gives_them():
    observed = working(npu__install_info=install_info("yes"))
    observed["vendors"]["ascend"]["inodes"] |= {path: [0, 0, 0o600] for path in NODES}
    calls = operations(changes(observed, cann_install_for_all=True).configuration, "commands")
    assert [call["commands"] for call in calls] == [
        [["chown", "HwHiAiUser:HwHiAiUser", *NODES]],
        [["chmod", "666", *NODES]],
    ]


def test_hccn_conf_keeps_what_the_inventory_does_not_cover():
    old = "address_0=1.1.1.1\ntls_enable_0=0\ngateway_0=1.1.1.254\naddress_1=2.2.2.2\n"
    ports = settings(**PORT).cann_hccn_ports
    new = hccn.edited(old, ports)
    assert new == "address_0=10.20.0.11\ntls_enable_0=0\naddress_1=2.2.2.2\nnetmask_0=255.255.255.0\n"
    assert summaries(changes(working(npu__hccn_conf=new), **PORT).configuration) == ["give the chips /etc/hccn.conf"]
    applied = working(npu__hccn_conf=new, npu__hccn={"ip 0": "ipaddr:10.20.0.11\nnetmask:255.255.255.0\n"})
    assert changes(applied, **PORT).configuration == ()


def undo(observed, stack, **variables):
    before = snapshot(stack={"kernel": OLD, **stack}, installers=True)
    return Ascend().undo(situation(observed, **variables), before)


def test_a_rollback_flashes_only_with_consent_and_needs_the_kept_installer():
    stack = Ascend().installed(working()) | {"ascend-driver": "25.0.rc1.1"}
    observed = working(npu__kept={"/a/Ascend-hdk-910b-npu_25.0.rc1.1_linux-x86-64.zip": ["ascend-driver=25.0.rc1.1"]})
    assert installers(undo(observed, stack)) == ["firmware --upgrade", "driver --upgrade"]
    assert installers(undo(observed, stack, cann_allow_firmware=False)) == ["driver --upgrade"]
    with pytest.raises(Refusal, match="does not keep the installer of driver 25"):
        undo(working(), stack)


def test_a_rollback_removes_what_was_added():
    stack = Ascend().installed(working())
    del stack["ascend-toolbox"]
    stages = undo(working(npu__kept={"/a/toolbox.zip": ["ascend-toolbox=7.1.RC1"]}), stack)
    assert (installers(stages), stages.reboot_reasons) == (["toolbox --uninstall"], ())
