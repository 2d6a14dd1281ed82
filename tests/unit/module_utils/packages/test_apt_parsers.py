"""dpkg's and apt's text. All of it is synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._packages import apt_prepare, apt_sources, dpkg, model


def database(*rows):
    return dpkg.parse("".join("\t".join(row) + "\n" for row in rows), "amd64")


@pytest.mark.parametrize(
    ("status", "lists"),
    [
        ("install ok installed", ["versions"]),
        ("hold ok installed", ["versions", "held"]),
        ("install ok half-configured", ["versions", "broken"]),
        ("install ok unpacked", ["versions", "broken"]),
        ("install reinstreq half-installed", ["versions", "broken", "torn"]),
        ("deinstall ok config-files", []),
    ],
)
def test_a_version_alone_does_not_mean_installed(status, lists):
    found = database(("p", "all", "1", status, ""))
    assert [key for key in ("versions", "held", "broken", "torn") if "p" in found[key]] == lists


def test_another_architecture_is_another_package():
    found = database(*(("libc6", arch, "2", "install ok installed", "") for arch in ("amd64", "i386")))
    assert found["versions"] == {"libc6": "2", "libc6:i386": "2"}


def test_metapackages_are_found_by_what_they_depend_on():
    depends = {
        "linux-generic-hwe-22.04": "linux-image-generic-hwe-22.04 (= 6.8.0-60.63)",
        "linux-image-generic-hwe-22.04": "linux-image-6.8.0-60-generic, linux-firmware",
        "linux-headers-cloud-amd64": "linux-headers-6.12.48+deb13-cloud-amd64 (= 6.12.48-1)",
        "linux-image-6.8.0-60-generic": "kmod, linux-modules-6.8.0-60-generic",
        "linux-firmware": "",
    }
    found = database(*((name, "amd64", "1", "install ok installed", needs) for name, needs in depends.items()))
    assert found["kernel_metapackages"] == sorted(list(depends)[:3])


def test_someone_elses_hold_is_neither_taken_nor_lifted():
    assert model.hold_changes(["theirs", "shared", "stale"], ["stale"], {"shared", "new"}) == (["new"], ["stale"])


def test_a_simulation_gives_installs_and_removals():
    text = (
        "Remv old [1.0]\n"
        "Inst libssl3 [3.0.2-1] (3.0.2-2 Ubuntu:22.04/jammy-updates, Ubuntu:22.04/jammy-security [amd64]) []\n"
        "Inst libc6:i386 [2.36-8] (2.36-9 Debian-Security:12/stable-security [i386])\n"
        "Inst amdgpu-dkms (1:6.12.12.60403-1 repo.radeon.com:6.4.3/jammy [all]) [rocminfo:amd64 ]\n"
        "Conf pending (1 Ubuntu:22.04/jammy [all])\n"
    )
    assert apt_prepare.parse_simulation(text) == (
        {"libssl3": "3.0.2-2", "libc6:i386": "2.36-9", "amdgpu-dkms": "1:6.12.12.60403-1"},
        ["old"],
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("deb [arch=amd64 signed-by=/k] https://m.example/a/ jammy main", [["https://m.example/a", "jammy"]]),
        ("deb https://ann:hunter2@m.example jammy main", [["https://m.example", "jammy"]]),
        ("# deb https://m.example jammy main\ndeb-src https://m.example jammy main", []),
        ("Types: deb deb-src\nURIs: http://m\nSuites: a b\n", [["http://m", "a"], ["http://m", "b"]]),
        ("Types: deb\nURIs: http://m\nSuites: a\nEnabled: no\n", []),
    ],
)
def test_sources_in_both_formats(text, expected):
    assert apt_sources.parse(text) == expected
