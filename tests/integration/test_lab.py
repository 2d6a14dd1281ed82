"""The lab's own test: a node behaves as the playbooks expect a real one to. It uses none of the collection."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.lab import Lab, Node, amd_packages, images
from tests.lab.host import wait_for

BARE, TARGET = "5.15.0-119-generic", "6.8.0-60-generic"
GPU = "/sys/bus/pci/devices/0000:33:00.0"


@pytest.fixture(scope="module")
def own_lab() -> Iterator[Lab]:
    lab = Lab(f"selftest-{os.getpid()}")
    lab.up(1)
    cgroups = json.loads((lab.node("n1").directory / "cgroups.json").read_text())
    yield lab
    lab.down()
    assert not [path for path in (*cgroups, lab.state) if Path(path).exists()]
    assert str(lab.state) not in Path("/proc/mounts").read_text()


@pytest.fixture(scope="module")
def installed(own_lab: Lab) -> Node:
    """The node, after an installation by hand and a reboot into the newest kernel."""
    node, url = own_lab.node("n1"), amd_packages.RADEON_URL
    assert node.run("uname -r").stdout.strip() == BARE
    node.remote.write("/etc/apt/trusted.gpg.d/rocm.asc", amd_packages.signing_key().armoured)
    sources = f"deb {url}/amdgpu/6.4.3/ubuntu jammy main\ndeb {url}/rocm/apt/6.4.3 jammy main\n"
    node.remote.write("/etc/apt/sources.list.d/rocm.list", sources)
    node.remote.write("/etc/apt/preferences.d/rocm", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n")
    kernel = " ".join(f"linux-{part}-{TARGET}" for part in ("image", "headers", "modules-extra"))
    node.run(f"apt-get update --error-on=any && apt-get install -y {kernel} amdgpu-dkms rocm-hip-runtime")
    node.run("test ! -e /dev/kfd && test ! -e /sys/class/kfd")
    node.reboot()
    return node


@pytest.fixture
def node(installed: Node) -> Iterator[Node]:
    yield installed
    installed.repair()


def create_pod(lab: Lab, name: str, container: dict[str, Any], **spec: Any) -> None:
    spec["containers"] = [{"name": "main", **container}]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    lab.kubectl("create", "-f", "-", input=json.dumps(pod))


def field(lab: Lab, thing: str, path: str) -> str:
    return lab.kubectl("get", thing, f"--output=jsonpath={{{path}}}").stdout


def test_the_driver_loads_at_boot(node: Node) -> None:
    assert node.run("uname -r; cat /sys/module/amdgpu/version").stdout.split() == [TARGET, "6.12.12"]
    assert f"{TARGET}, x86_64: installed" in node.run("dkms status").stdout
    assert "Signature key" in node.run(f"modinfo -k {TARGET} -F signer amdgpu").stdout
    assert node.run("/opt/rocm/bin/rocminfo").stdout.count("Marketing Name:          AMD Instinct MI210") == 2
    assert node.run("journalctl -q -k -b", check=False).stdout == ""


@pytest.mark.parametrize(
    ("kind", "symptom"),
    [
        ("gpu-missing", f"test ! -e {GPU}"),
        ("probe-failed", f"test -e {GPU} -a ! -e {GPU}/driver && dmesg | grep 'failed with error -12'"),
        ("ecc", f"grep 'ue: [1-9]' {GPU}/ras/umc_err_count"),
        ("pcie-degraded", f"grep -x 8 {GPU}/current_link_width"),
        ("xgmi-down", "! grep -rx 'type 11' /sys/class/kfd/kfd/topology"),
        ("kernel-log", "dmesg --level=err | grep uncorrectable"),
        ("rocminfo-broken", "! rocminfo"),
        ("secure-boot", "mokutil --sb-state | grep enabled"),
        ("grubenv-on-lvm", "grub-probe --target=abstraction /boot/grub | grep lvm"),
        ("no-network", "ip link show host0 | grep DOWN"),
    ],
)
def test_a_fault_shows_until_repaired(node: Node, kind: str, symptom: str) -> None:
    node.fault(kind, when_driver="7.0.2")
    assert node.console(symptom, check=False).returncode
    node.fault(kind, when_kernel=TARGET)
    node.console(symptom)
    node.repair()
    assert node.run(symptom, check=False).returncode == 1


def test_pods_get_devices_by_group_and_never_privilege(own_lab: Lab, node: Node) -> None:
    paths = {"plugins": "/var/lib/kubelet/device-plugins", "sys": "/sys"}
    mounts = [{"name": name, "mountPath": path} for name, path in paths.items()]
    volumes = [{"name": name, "hostPath": {"path": path}} for name, path in paths.items()]
    plugin = {"image": images.PLUGIN, "securityContext": {"privileged": True}, "volumeMounts": mounts}
    create_pod(own_lab, "plugin", plugin, volumes=volumes)
    assert field(own_lab, "pod/plugin", ".spec.containers[0].securityContext.privileged") == "false"
    allocatable = (f"node/{node.kubernetes_name}", r".status.allocatable.amd\.com/gpu")
    wait_for(lambda: field(own_lab, *allocatable) == "2", "two GPUs", interval=1)

    node.remote.write("/etc/udev/rules.d/70-test.rules", 'SUBSYSTEM=="kfd|drm", GROUP="4242", MODE="0660"\n')
    node.run("udevadm control --reload && udevadm trigger && udevadm settle")
    command = ["sh", "-c", "for d in /dev/kfd /dev/dri/*; do true <> $d || exit; done; echo opened"]
    user = {"image": images.BUSYBOX, "command": command, "resources": {"limits": {"amd.com/gpu": 1}}}
    for name, groups in (("member", [4242]), ("stranger", [])):
        context = {"runAsUser": 1000, "runAsGroup": 1000, "supplementalGroups": groups}
        create_pod(own_lab, name, user, securityContext=context, restartPolicy="Never")
    for name, phase, output in (("member", "Succeeded", "opened"), ("stranger", "Failed", "Permission denied")):
        own_lab.kubectl("wait", f"pod/{name}", f"--for=jsonpath={{.status.phase}}={phase}", "--timeout=90s")
        assert output in own_lab.kubectl("logs", name).stdout


def test_a_one_shot_boot_that_panics_falls_back(node: Node) -> None:
    node.run("echo GRUB_DEFAULT=saved > /etc/default/grub.d/test.cfg && update-grub && grub-set-default 0")
    node.run(["grub-reboot", f"Advanced options for Ubuntu>Ubuntu, with Linux {BARE}"])
    node.fault("kernel-panics", when_kernel=BARE)
    node.reboot()
    assert [(boot["kernel"], boot["panicked"]) for boot in node.boots()[-2:]] == [(BARE, True), (TARGET, False)]


def test_packages_come_and_go(own_lab: Lab, node: Node) -> None:
    own_lab.publish()
    upgrade = node.run("apt-get update --error-on=any && apt-get -s dist-upgrade").stdout
    for name in ("linux-image-6.8.0-65-generic", "amdgpu-dkms", "rocm-core", "nano", "rsync"):
        assert f"Inst {name} " in upgrade
    own_lab.withdraw("rocm", "6.4.3")
    assert "404" in node.run("apt-get update", check=False).stdout


def test_reset_gives_a_bare_node(own_lab: Lab, node: Node, tmp_path: Path) -> None:
    own_lab.reset()
    assert node.run("uname -r; dkms status").stdout.split() == [BARE]
    tasks = [{"ansible.builtin.ping": {}}, {"ansible.builtin.assert": {"that": "rocm_version == expected"}}]
    (tmp_path / "ping.yml").write_text(json.dumps([{"hosts": "lab", "gather_facts": False, "tasks": tasks}]))
    result = own_lab.playbook(tmp_path / "ping.yml", expected="6.4.3")
    assert result.returncode == 0, result.stdout
