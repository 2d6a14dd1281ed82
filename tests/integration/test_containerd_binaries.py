"""Edits of synthetic configurations, judged by real containerd binaries. No daemon is started."""

from __future__ import annotations

import os
import re
import subprocess

import pytest
import tomlkit
from ansible_collections.accel.nodes.plugins.module_utils._containerd import service
from ansible_collections.accel.nodes.plugins.module_utils._containerd.change import apply
from ansible_collections.accel.nodes.plugins.module_utils._containerd.reader import observe
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._containerd import Wanted, edit

from tests.integration import containerd_binaries
from tests.integration.containerd_binaries import without_zeros
from tests.unit.containerd_samples import DOCKER, KUBEADM, LAYOUTS, NVIDIA, PASSWORD, V2

WANTED = Wanted((NVIDIA,), default="nvidia")


class Containerd:
    def __init__(self, binary, path):
        self.binary = binary
        self.path = path
        self.series = tuple(map(int, re.findall(r" v?(\d+)\.(\d+)\.", self.output("--version"))[0]))
        self.is_1x = self.series < (2, 0)

    def output(self, *arguments):
        return subprocess.run([self.binary, *arguments], cwd="/", capture_output=True, text=True, check=True).stdout

    def effective(self):
        """The dump, and the CRI table in it."""
        path = self.path if self.path.exists() else os.devnull
        dump = tomlkit.parse(self.output("--config", path, "config", "dump")).unwrap()
        dump["imports"] = sorted(set(dump["imports"]) - {str(path)})
        dump["plugins"].pop("cri", None)
        return dump, dump["plugins"].get("io.containerd.grpc.v1.cri" if self.is_1x else "io.containerd.cri.v1.runtime")

    def converge(self, wanted=WANTED):
        result = apply(**edit(observe(str(self.path)), wanted).args)
        assert result["validated"]
        return result["changed"]

    def assert_only_gains_the_handler(self, *, systemd):
        before, _ = self.effective()
        assert self.converge()
        after, cri = self.effective()
        handler = cri["containerd"]["runtimes"].pop("nvidia")
        assert handler["runtime_type"] == "io.containerd.runc.v2"
        assert handler["options"]["BinaryName"] == "/usr/bin/nvidia-container-runtime"
        assert handler["options"].get("SystemdCgroup", False) is systemd
        assert cri["containerd"]["default_runtime_name"] == "nvidia"
        cri["containerd"]["default_runtime_name"] = "runc"
        assert without_zeros(after) == without_zeros(before)
        assert not self.converge()


@pytest.fixture(params=containerd_binaries.SUITES)
def containerd(request, tmp_path, monkeypatch):
    binary = containerd_binaries.binary(request.param)
    monkeypatch.setattr(service, "units", lambda *names: dict.fromkeys(names, service.Unit()))
    monkeypatch.setattr(service, "binary_of", lambda _: str(binary))
    return Containerd(binary, tmp_path / "config.toml")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(containerd, layout):
    containerd.path.write_bytes(LAYOUTS[layout].encode())
    containerd.assert_only_gains_the_handler(systemd=True)


@pytest.mark.parametrize("text", [None, "", "version = 2\n", "oom_score = 5\n"])
def test_the_built_in_runc_stays(containerd, text):
    if text is not None:
        containerd.path.write_text(text)
    containerd.assert_only_gains_the_handler(systemd=False)


def test_the_default_configuration(containerd):
    containerd.path.write_text(containerd.output("config", "default"))
    containerd.assert_only_gains_the_handler(systemd=False)


def test_a_file_that_imports_itself(containerd):
    containerd.path.write_text(f'imports = ["{containerd.path}"]\n{KUBEADM}')
    containerd.assert_only_gains_the_handler(systemd=True)


@pytest.mark.parametrize("entry", ["conf.d/a.toml", "conf.d/*.toml", "{directory}/conf.d/*"])
def test_relative_imports_and_globs(containerd, tmp_path, entry):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/a.toml").write_text("version = 2\noom_score = 7\n")
    containerd.path.write_text(f'imports = ["{entry.format(directory=tmp_path)}"]\n{KUBEADM}')
    assert (containerd.effective()[0]["oom_score"] == 7) is (len(observe(str(containerd.path))["files"]) == 2)
    containerd.assert_only_gains_the_handler(systemd=True)


def test_a_drop_in_with_the_cri_table(containerd, tmp_path):
    (tmp_path / "site.toml").write_text(KUBEADM)
    containerd.path.write_text('version = 2\nimports = ["site.toml"]\n')
    if containerd.is_1x:
        with pytest.raises(Refusal, match=r"because of .*/site\.toml"):
            containerd.converge()
    else:
        containerd.assert_only_gains_the_handler(systemd=True)


@pytest.mark.parametrize("directory", ["config.d", "conf.d"])
def test_the_drop_in_of_nvidia_ctk(containerd, tmp_path, directory):
    """It holds the whole CRI table, and the handler as a copy of runc."""
    document = tomlkit.parse(KUBEADM).unwrap()
    runtimes = document["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]["runtimes"]
    runtimes["nvidia"] = runtimes["runc"] | {"options": runtimes["runc"]["options"] | {"BinaryName": NVIDIA.binary}}
    drop_in = tmp_path / directory / "99-nvidia.toml"
    drop_in.parent.mkdir()
    drop_in.write_text(written := tomlkit.dumps(document))
    containerd.path.write_text(root := f'imports = ["{drop_in.parent}/*.toml"]\n{KUBEADM}')
    before, cri = containerd.effective()
    assert cri["containerd"]["runtimes"]["nvidia"]["options"]["BinaryName"] == NVIDIA.binary
    assert not containerd.converge(Wanted((NVIDIA,)))
    assert containerd.path.read_text() == root
    try:
        containerd.converge()
    except Refusal as refusal:  # the drop-in would hide a new default
        assert "99-nvidia.toml" in str(refusal)
        assert containerd.path.read_text() == root
    else:
        cri["containerd"]["default_runtime_name"] = "nvidia"
    assert containerd.effective()[0] == before
    assert drop_in.read_text() == written


def test_version_1(containerd):
    containerd.path.write_text(KUBEADM.replace("version = 2", "").replace(V2, "plugins.cri"))
    if not (2, 0) <= containerd.series < (2, 3):
        containerd.assert_only_gains_the_handler(systemd=True)
    else:
        with pytest.raises(Refusal, match="config version 1"):
            containerd.converge()


@pytest.mark.parametrize("wanted", [Wanted(), WANTED])
def test_dockers_file(containerd, wanted):
    containerd.path.write_text(DOCKER)
    assert containerd.converge(wanted)
    dump, cri = containerd.effective()
    assert dump["disabled_plugins"] == []
    assert set(cri["containerd"]["runtimes"]) == {"runc", *wanted.names}


def test_removal_restores_the_effective_configuration(containerd):
    containerd.path.write_text("version = 2\n")
    before, _ = containerd.effective()
    containerd.converge()
    containerd.converge(Wanted(owned=("nvidia",)))
    assert without_zeros(containerd.effective()[0]) == without_zeros(before)


def test_cdi(containerd):
    containerd.path.write_text(KUBEADM)
    default = containerd.effective()[1].get("enable_cdi")
    if default is None:
        with pytest.raises(Refusal, match="CDI is wanted"):
            containerd.converge(Wanted(cdi=True))
        return
    assert not containerd.converge(Wanted(cdi=default))
    assert containerd.converge(Wanted(cdi=not default))
    assert containerd.effective()[1]["enable_cdi"] is not default


def test_a_file_that_the_binary_rejects_is_left_alone(containerd):
    text = f'oom_score = "{PASSWORD}"\n{KUBEADM}'
    containerd.path.write_text(text)
    with pytest.raises(Refusal, match="rejects the planned") as refusal:
        containerd.converge()
    assert PASSWORD not in str(refusal.value)
    assert containerd.path.read_text() == text


@pytest.mark.parametrize(
    ("override", "message"), [({"splices": []}, "BinaryName would not be"), ({"touched": []}, "would change")]
)
def test_a_wrong_plan_is_caught_by_the_dump(containerd, override, message):
    containerd.path.write_text(KUBEADM)
    with pytest.raises(Refusal, match=message):
        apply(**{**edit(observe(str(containerd.path)), WANTED).args, **override})
    assert containerd.path.read_text() == KUBEADM
