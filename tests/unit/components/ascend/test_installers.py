"""The commands and pods of an Ascend node, run against the lab's stand-ins for Huawei's programs."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._state import artifacts
from ansible_collections.accel.nodes.plugins.module_utils._vendors import ascend, ascend_installers
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import installers
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.vendor import Ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import packages
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami.ascend import AscendWithHami

from tests.lab.debs import STANDINS
from tests.lab.kits import ascend as kit
from tests.unit.ascend_nodes import bare, situation, working
from tests.unit.observations import NEW, operations, settings, summaries

VERSION_3 = "version = 3\n[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]\nBinaryName = ''"
LIBRARY = "/usr/local/Ascend/driver/lib64/driver/libascend_hal.so"


@pytest.mark.parametrize("removes", [False, True])
@pytest.mark.parametrize("cgroups", ["cgroup2fs", "tmpfs"])
@pytest.mark.parametrize("containerd", [f'echo "{VERSION_3}"', "exit 127"], ids=["containerd 2", "k3s"])
def test_the_runtimes_installer_accepts_its_scratch_file(tmp_path, monkeypatch, containerd, cgroups, removes):
    (tmp_path / "containerd").write_text(f"#!/bin/sh\n{containerd}\n")
    (tmp_path / "containerd").chmod(0o755)
    monkeypatch.setattr(installers, "_DECOY", scratch := tmp_path / "scratch.toml")
    changes = installers.job(
        bare(), [installers.InstallerRun("runtime", "7.1.RC1", "/a/b.run", removes)], for_all=False
    )
    write, install, _ = (step["argv"] for step in operations(changes, "job")[0]["steps"])
    subprocess.run(write, env={"PATH": f"{tmp_path}:{os.defpath}"}, check=True)
    assert f"--config-file-path={scratch}" in install
    subprocess.run([sys.executable, STANDINS / "ascend/install_helper.py", scratch, cgroups], check=True)


def wanted(observed, **variables):
    return packages.moving(situation(observed, **variables))


def test_pip_is_installed_whenever_the_toolkit_is_and_brings_no_headers():
    lacking = {"npu__missing_packages": ["gcc", "python3-pip"]}
    assert {"gcc", "python3-pip"} <= set(wanted(bare(**lacking)))
    assert "python3-pip" not in wanted(bare(**lacking), cann_components=["runtime"])
    assert wanted(working(**lacking), kernel_version=None) == []
    for due in ({"npu__records__toolkit": ""}, {"npu__records__kernels": ""}, {"npu__marks": ["unfinished-toolkit"]}):
        assert wanted(working(**lacking, **due, packages__versions={}), kernel_version=None) == ["python3-pip"]


def test_huaweis_plugin_runs_under_huaweis_runtime():
    (daemon_set,) = Ascend.kubernetes.plugins(settings(), working()).daemon_sets.values()
    assert daemon_set["spec"]["template"]["spec"].get("runtimeClassName") == "ascend"


@pytest.mark.parametrize("hami", [None, "2.9.0"])
@pytest.mark.parametrize(
    ("visible", "library", "complaint"),
    [
        ("0,1", "ELF", ""),
        ("", "ELF", "ASCEND_VISIBLE_DEVICES"),
        ("0,1", None, "cannot read"),
        ("0,1", "", "cannot read"),
    ],
)
def test_each_test_pod_needs_the_drivers_library(tmp_path, hami, visible, library, complaint):
    """The script's paths are moved below a directory, in which the devices are links to /dev/null."""
    (tmp_path / "dev").mkdir()
    for name in ("davinci0", "davinci1", "davinci_manager", "devmm_svm", "hisi_hdc"):
        (tmp_path / "dev" / name).symlink_to(os.devnull)
    if library is not None:
        Path(f"{tmp_path}{LIBRARY}").parent.mkdir(parents=True)
        Path(f"{tmp_path}{LIBRARY}").write_text(library)
    environment = {"DEVICES": "2", "ASCEND_VNPU_SPECS": "vir05_1c_16g", "ASCEND_VISIBLE_DEVICES": visible}
    (offer,) = AscendWithHami().offers(settings(device_plugins_hami_version=hami), working(), 2).offers
    for probe in offer.probes:
        script = probe.command[-1].replace("/usr/", f"{tmp_path}/usr/").replace(" /dev/", f" {tmp_path}/dev/")
        done = subprocess.run(["sh", "-c", script], env=environment, capture_output=True, text=True, check=False)
        assert (done.returncode, complaint in done.stdout) == (bool(complaint), True)


def test_an_installer_without_room_to_unpack_itself_is_refused_before_it_runs(tmp_path, monkeypatch):
    name, content = next(each for each in kit.installers().items() if each[0].endswith("firmware_7.7.0.1.231.run"))
    file = tmp_path / hashlib.sha256(content).hexdigest() / Path(name).name
    file.parent.mkdir()
    file.write_bytes(content)
    disk = SimpleNamespace(total=3 << 20, free=3 << 20)
    monkeypatch.setattr(artifacts, "ARTIFACTS", tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    ascend_installers.unpack(file=str(file), component="firmware", pattern="*.run")
    disk.free = 1 << 20  # more than the file, and less than what it holds
    with pytest.raises(Refusal, match=r"/root has 1 MiB free.*2 MiB"):
        ascend_installers.unpack(file=str(file), component="firmware", pattern="*.run")


@pytest.mark.parametrize(
    ("make", "trusted"),
    [
        ('MAKE[0]="make KERNEL_UNAME=${kernelver}"', True),
        ("MAKE='make -C $kernel_source_dir'", True),
        ("", True),
        ('# built for $kernelver\nMAKE[0]="make -C /lib/modules/$(uname -r)/build"', False),
        ('MAKE[0]="./build.sh"', False),
    ],
)
def test_dkms_builds_for_another_kernel_only_if_the_drivers_recipe_takes_one(make, trusted):
    observed = working(npu__dkms_conf=f'PACKAGE_NAME="davinci_ascend"\n{make}\n')
    stages = Ascend().changes(situation(observed, kernel_version=NEW))
    assert stages.dkms_modules == ("davinci_ascend",) * trusted
    assert any("once the new kernel runs" in text for text in summaries(stages.after_boot)) != trusted


@pytest.mark.parametrize(
    ("handler", "variables", "is_refused"),
    [
        ("runc", {"cann_version": None}, True),
        ("runc", {"cann_components": ["toolkit"]}, True),
        ("runc", {}, False),
        ("runc", {"cann_version": None, "container_runtime_handlers": {"ascend": "/opt/runtime"}}, False),
        ("ascend", {"cann_version": None}, False),
    ],
)
def test_a_node_that_would_lack_the_handler_is_refused_at_the_plan(handler, variables, is_refused):
    """Huawei's own installer, up to v26.0, edits runc and adds no handler."""
    text = f'version = 2\n[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.{handler}]\nruntime_type = "x"\n'
    files = [{"path": "/etc/containerd/config.toml", "text": text}]
    observed = working(containerd={"files": files, "version": "1.7.24", "in_use": True}, npu__records__runtime="")
    planned = situation(observed, **variables)
    if is_refused:
        with pytest.raises(Refusal, match="no runtime handler ascend"):
            Ascend.kubernetes.plugin_changes(planned, Node("n"), [])
    else:
        assert Ascend.kubernetes.plugin_changes(planned, Node("n"), []) == []
        assert any(
            path.endswith("runtimeclasses/ascend")
            for path in Ascend.kubernetes.plugins(planned.settings, observed).objects
        )


def test_a_minimal_system_gets_what_the_drivers_installer_checks_for(monkeypatch):
    """scripts/package/custom/driver/common/scripts/check_tools.conf of hicann/driver@ef377e9 has the list."""
    absent = {"which", "chattr", "chkconfig", "pip3"}
    monkeypatch.setattr(ascend, "which", lambda name: name not in absent)
    assert sorted(ascend.missing_packages()) == ["e2fsprogs", "python3-pip", "which"]
    absent.add("update-rc.d")
    assert "chkconfig" in ascend.missing_packages()
