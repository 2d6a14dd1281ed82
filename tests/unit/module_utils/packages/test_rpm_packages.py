"""rpm's listing and version order, dnf's solutions, version locks, and packing an installed package again."""

import os
import shutil
import subprocess
from itertools import pairwise

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import dkms
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._packages import dnf_sources, rpm, rpm_repack, versionlock
from ansible_collections.accel.nodes.plugins.module_utils._packages.rpm import Rpm
from ansible_collections.accel.nodes.plugins.module_utils._state import journal
from ansible_collections.accel.nodes.plugins.module_utils._system import commands, platform
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output

from tests.lab import rpms
from tests.lab.debs import Link

ARCH = os.uname().machine
DRIVER, NEWER = Rpm("driver", "3:570.1-1.el9", ARCH), Rpm("driver", "3:580.1-1.el9", ARCH)
KERNELS = [Rpm("kernel-core", f"5.14.0-{build}.el9", ARCH) for build in (427, 570)]


def test_kernels_and_foreign_architectures_get_keys_of_their_own():
    rows = [
        f"kernel-core\t(none)\t5.14.0\t570.el9\t{ARCH}",
        f"kernel-headers\t0\t5.14.0\t570.el9\t{ARCH}",
        "glibc\t(none)\t2.34\t1\ti686",
        "driver\t3\t570.1\t1\tnoarch",
        "gpg-pubkey\t(none)\tabc\tdef\t(none)",
        "Updating Subscription Management repositories.",
    ]
    assert {package.key: package.version for package, _ in rpm.parse("\n".join(rows))} == {
        f"kernel-core-5.14.0-570.el9.{ARCH}": "5.14.0-570.el9",
        "kernel-headers": "5.14.0-570.el9",
        "glibc:i686": "2.34-1",
        "driver": "3:570.1-1",
    }


def test_versions_are_ordered_as_rpm_orders_them():
    ascending = [
        "1.0~rc1-1",
        "1.0-1",
        "1.0-1.el9",
        "1.0-2",
        "1.0^git-1",
        "1.0.a-1",
        "1.0.1-1",
        "1.9-1",
        "1.10-1",
        "1:0.1-1",
    ]
    assert all(rpm.order(low) < rpm.order(high) for low, high in pairwise(ascending))


@pytest.mark.parametrize(
    ("packages", "unfinished", "side_by_side", "torn", "interrupted"),
    [
        ([DRIVER, *KERNELS], None, [], [], False),
        ([DRIVER, NEWER], None, [], ["driver"], True),
        ([DRIVER, NEWER], None, ["driver"], [], False),
        ([NEWER], [["driver", NEWER.version]], [], ["driver"], True),
        ([DRIVER], [["driver", NEWER.version]], [], [], True),
    ],
)
def test_an_interrupted_transaction_is_noticed(packages, unfinished, side_by_side, torn, interrupted):
    database = rpm.database(packages, unfinished, side_by_side)
    assert (database["torn"], database["interrupted"]) == (torn, interrupted)


def test_a_package_that_is_replaced_by_its_own_name_is_not_a_removal():
    steps = [
        ("a", "1-1", "upgraded"),
        ("a", "1-1", "obsoleted"),
        ("a", "2:2-1", "an upgrade"),
        ("b.c", "1-1", "erased"),
    ]
    text = "".join(f"---> Package {name}.noarch {version} will be {verb}\n" for name, version, verb in steps)
    solution = dnf_sources.parse_solution(Output(0, text, ""))
    assert solution == ([Rpm("a", "2:2-1", "noarch")], [Rpm("b.c", "1-1", "noarch")], "")


@pytest.mark.parametrize("text", ["\n Problem: conflicting requests\n", "Error: Unable to find a match: a\n"])
def test_a_failure_of_dnfs_shell_is_seen_though_it_exits_with_0(text):
    assert dnf_sources.parse_solution(Output(0, text, "")).error == text.strip()


@pytest.mark.parametrize(
    ("line", "holds", "forbids"),
    [
        ("driver-3:570.1-1.el9.*", True, True),
        ("3:driver-570.1-1.el9.*", True, True),
        ("driver-570.*", True, True),
        ("dri*-3:570.1-*", True, True),
        ("!driver-3:580.*", False, True),
        ("driver", False, False),
        ("dri*", False, False),
        ("driver-libs-3:570.1-1.el9.*", False, False),
        ("# driver-3:570.1-1.el9.*", False, False),
    ],
)
def test_each_form_of_lock(line, holds, forbids):
    locks = versionlock.Locks([line])
    assert (locks.holds(DRIVER), locks.forbids(NEWER), locks.forbids(DRIVER)) == (holds, forbids, False)


def test_holds_follow_the_installed_versions_and_leave_other_lines_alone(tmp_path, monkeypatch):
    stored, listing, installed = journal.empty(), tmp_path / "versionlock.list", [DRIVER, *KERNELS]
    theirs = ["# ours", "kernel-core-0:5.14.0-427.el9.*", "!bash-0:9-1.*"]
    listing.write_text("\n".join(theirs))
    monkeypatch.setattr(versionlock, "_SETTINGS", tmp_path / "versionlock.conf")
    monkeypatch.setattr(journal, "load", lambda: stored)
    monkeypatch.setattr(journal, "save", lambda _: None)
    monkeypatch.setattr(rpm, "installed", lambda: installed)
    monkeypatch.setattr(rpm, "observe", lambda packages: rpm.database(packages, None, []))
    monkeypatch.setattr(rpm, "wait_for_lock", lambda seconds: None)

    def hold(names):
        versionlock.hold(owner="role", selectors=[{"names": names, "versions": ".*"}], lock_timeout=1)
        return listing.read_text().splitlines()

    assert hold(".*") == [*theirs, "driver-3:570.1-1.el9.*", "kernel-core-0:5.14.0-570.el9.*"]
    assert not versionlock.foreign().forbids(NEWER) and versionlock.foreign().forbids(KERNELS[1])
    installed[0] = NEWER
    assert hold("driver") == [*theirs, "driver-3:580.1-1.el9.*"]
    assert hold("") == theirs
    (tmp_path / "versionlock.conf").write_text("[main]\nenabled = 0\n")
    with pytest.raises(Refusal, match="turns dnf's versionlock plugin off"):
        hold("driver")


@pytest.mark.parametrize(
    ("name", "version", "reason"),
    [
        *((name, version, None) for name in ("rhel", "rocky", "almalinux") for version in ("8.10", "9.6", "10.0")),
        ("openEuler", "22.03", None),
        ("openEuler", "24.03", None),
        ("kylin", "V10", None),
        ("centos", "7", "past its end of life"),
        ("rhel", "7.9", "past its end of life"),
        ("centos", "9", "publish no drivers"),
        ("openEuler", "20.03", "does not know"),
        ("sles", "15.6", "does not know"),
    ],
)
def test_supported_systems(monkeypatch, name, version, reason):
    monkeypatch.setattr(platform, "which", str)
    refusal = platform.unsupported({"distribution": name, "version": version})
    assert refusal is None if reason is None else reason in refusal.found


def test_a_weak_link_is_in_use_but_is_no_build():
    text = "amdgpu/1, 5.14.0-2.el9.x86_64, x86_64: installed-weak from 5.14.0-1.el9.x86_64\n"
    assert (len(dkms.parse_status(text)), dkms.parse_status(text, weak=False)) == (1, [])


def test_under_selinux_a_file_and_its_new_directories_are_labelled(tmp_path, monkeypatch):
    ran = []
    monkeypatch.setattr(commands, "run", ran.append)
    monkeypatch.setattr(commands, "_SELINUX", tmp_path / "enforce")
    commands.write(tmp_path / "enforce", "1")
    ran.clear()
    commands.write(tmp_path / "a/b/file", "")
    assert ran == [["restorecon", *(str(tmp_path / name) for name in ("a", "a/b", "a/b/file"))]]


@pytest.mark.skipif(not shutil.which("createrepo_c") or os.geteuid() != 0, reason="needs root and the lab's RPM tools")
def test_a_repacked_package_installs_with_its_files_and_scripts(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ACCEL_LAB_HOME", str(tmp_path / "lab"))
    (tmp_path / ".rpmmacros").write_text(f"%_dbpath {tmp_path}/database\n")
    root = tmp_path / "root"
    files = {"tool": "#!/bin/sh\n", "edited": "a", "deleted": "b", "link": Link("tool")}
    package = rpms.Package(
        "a", "2:1-1", (), {f"{root}/{n}": v for n, v in files.items()}, {"post": f"touch {root}/ran"}
    )
    subprocess.run(["rpm", "-i", "--nodeps", *rpms.built([package], None)], check=True)
    (root / "edited").write_text("longer")
    (root / "deleted").unlink()
    rpm_repack.repack(Rpm("a", "2:1-1", "x86_64"), tmp_path / "a.rpm")
    subprocess.run(["rpm", "-e", "a"], check=True)
    shutil.rmtree(root)

    subprocess.run(["rpm", "-i", "--nodeps", tmp_path / "a.rpm"], check=True)
    assert {path.name: path.read_text() for path in root.iterdir()} == {
        "tool": "#!/bin/sh\n",
        "link": "#!/bin/sh\n",
        "edited": "longer",
        "ran": "",
    }
    assert (root / "link").is_symlink() and os.access(root / "tool", os.X_OK)
    assert rpm.installed() == [Rpm("a", "2:1-1", "x86_64")]
