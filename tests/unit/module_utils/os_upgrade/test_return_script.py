"""The real script on real files, with programs that stand for LVM's and write down what they are asked."""

import os
import subprocess
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._os_upgrade import way_back
from ansible_collections.accel.nodes.plugins.module_utils._system import job

OLD = {"vmlinuz-6.1": "old", "initrd 6.1": "proven", "grub/grub.cfg": "old menu", "efi/EFI/debian/grub.cfg": "stub"}
NEW = {"vmlinuz-6.1": "old", "initrd 6.1": "rebuilt", "grub/grub.cfg": "new menu", "vmlinuz-6.12": "new"}
LOADER = ("grub/i386-pc/normal.mod", "grub/x86_64-efi/core.mod", "efi/EFI/BOOT/BOOTX64.EFI")


def fill(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


class Node:
    def __init__(self, top):
        self.top, self.boot = top, top / "boot"
        fill(top / "copy", OLD | dict.fromkeys(LOADER, "2.06"))
        fill(self.boot, NEW | dict.fromkeys(LOADER, "2.12"))
        (top / "copy/vmlinuz").symlink_to("vmlinuz-6.1")
        (self.boot / "vmlinuz").symlink_to("vmlinuz-6.12")
        fill(top, {"vg/root-accel-nodes": "  swi-a-s---", "vg/var-accel-nodes": "  swi-a-s---", "merged": ""})
        programs = {"lvs": 'cat "$4"', "lvconvert": 'echo "$3" >>merged; echo "  Swi-a-s---" >"$3"'}
        for name, body in (programs | dict.fromkeys(("mountpoint", "systemctl", "sync"), ":")).items():
            fill(top, {f"bin/{name}": f"#!/bin/sh\n{body}\n"})
            (top / "bin" / name).chmod(0o755)

    def run(self, *reason):
        (self.top / "return.sh").write_text(way_back.script(["vg/root", "vg/var"], self.boot, self.top / "copy"))
        environment = {"PATH": f"{self.top}/bin:{os.environ['PATH']}"}
        argv = ["sh", "return.sh", *reason]
        return subprocess.run(argv, cwd=self.top, env=environment, capture_output=True, text=True, check=False)

    def files(self):
        return {str(path.relative_to(self.boot)): path.read_text() for path in self.boot.rglob("*") if path.is_file()}

    def merged(self):
        return (self.top / "merged").read_text().split()


@pytest.fixture
def node(tmp_path, monkeypatch):
    fill(tmp_path, {"job.log": "E: Sub-process dpkg failed\n", "job.result": "1\n"})
    monkeypatch.setattr(job, "LOG", tmp_path / "job.log")
    monkeypatch.setattr(job, "RESULT", tmp_path / "job.result")
    return Node(tmp_path)


def test_it_restores_boot_but_for_the_loaders_programs_and_merges_each_volume_once(node):
    reason = 'It said "$(no)" and `no`; twice'
    assert node.run(reason).returncode == 0
    assert node.run("a later reason").returncode == 0
    record = {way_back.REASON.name: f"{reason}\n", way_back.LOG.name: "E: Sub-process dpkg failed\n"}
    assert node.files() == OLD | dict.fromkeys(LOADER, "2.12") | record | {"vmlinuz": "old"}
    assert (node.boot / "vmlinuz").readlink() == Path("vmlinuz-6.1")
    assert (node.boot / way_back.LOG.name).stat().st_mode & 0o077 == 0
    assert node.merged() == ["vg/root-accel-nodes", "vg/var-accel-nodes"]


@pytest.mark.parametrize("state", ["  swi-I-s---", ""], ids=["full", "gone"])
def test_without_every_snapshot_it_changes_nothing(node, state):
    fill(node.top, {"vg/var-accel-nodes": state})
    before, result = node.files(), node.run("why")
    assert (result.returncode, result.stderr) == (1, "The snapshot of vg/var is full or gone\n")
    assert (node.files(), node.merged()) == (before, [])


def test_a_return_that_was_cut_after_one_volume_goes_on_with_the_other(node):
    fill(node.top, {"vg/root-accel-nodes": "", f"boot/{way_back.REASON.name}": "why"})
    assert node.run().returncode == 0
    assert node.merged() == ["vg/var-accel-nodes"]


@pytest.mark.parametrize("result", ["0", "1"])
def test_the_timers_reason_quotes_a_job_that_has_failed(node, result):
    fill(node.top, {"job.result": result})
    node.run()
    reason = node.files()[way_back.REASON.name]
    assert "returned by itself" in reason
    assert ("Sub-process dpkg failed" in reason) == (result == "1")


def test_on_a_full_boot_it_makes_room_for_the_old_files(node):
    fill(node.top, {"bin/cp": '#!/bin/sh\n[ ! -e boot/vmlinuz-6.12 ] && exec /bin/cp "$@"\n'})
    (node.top / "bin/cp").chmod(0o755)
    assert node.run("why").returncode == 0
    assert OLD.items() <= node.files().items()
    assert len(node.merged()) == 2


@pytest.mark.parametrize(
    ("step", "broken", "returns"),
    [("true", "", False), ("false", "", True), ("true", "sshd", True), ("true", "python3", True)],
)
def test_a_job_starts_the_timer_if_no_run_may_reach_the_node_afterwards(node, monkeypatch, step, broken, returns):
    programs = {"sshd": ":", "python3": ":", "systemctl": 'echo "$@" >started', broken or "unused": "exit 1"}
    for name, body in programs.items():
        fill(node.top, {f"bin/{name}": f"#!/bin/sh\n{body}\n", "return.timer": "", "started": ""})
        (node.top / "bin" / name).chmod(0o755)
    monkeypatch.setattr(job.sys, "executable", str(node.top / "removed-python"))
    monkeypatch.setattr(job, "RETURN_TIMER", node.top / "return.timer")
    monkeypatch.setattr(job, "_STEP", node.top / "step")
    script = job.script([job.Step("upgrading", [step])], [])
    subprocess.run(["sh", "-c", script], cwd=node.top, env={"PATH": f"{node.top}/bin:/bin"}, check=True)
    assert (node.top / "started").read_text() == ("start return.timer\n" if returns else "")
