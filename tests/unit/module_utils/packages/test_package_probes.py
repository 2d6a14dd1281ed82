"""What the node makes of a package tool that fails, and of signatures. All input is synthetic."""

import os
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._packages import (
    apt_prepare,
    apt_scripts,
    apt_sources,
    dnf_sources,
    rpm,
    rpm_store,
    versionlock,
)
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output

from tests.lab import rpms
from tests.lab.repository import SigningKey

URL = "http://mirror.test/vendor"
SOURCE = {"role": "rocm", "name": "main", "url": URL, "suite": "noble", "components": ["main"], "key_url": f"{URL}/key"}
SOURCE |= {"key_path": "/key.gpg", "foreign": True}
SQV = "Sub-process /usr/bin/sqv returned an error code (1), error message is:"
BROKEN = Output(100, "", "E: The package cache file is corrupted")


@pytest.fixture
def apt(tmp_path, monkeypatch):
    """Gives the answers to set, by subcommand."""
    answers = {}

    def run(argv, **_):
        return next((answers[word] for word in argv if word in answers), Output(0, "", ""))

    monkeypatch.setattr(apt_sources, "run", run)
    monkeypatch.setattr(apt_sources, "_ETC", tmp_path / "etc")
    monkeypatch.setattr(apt_sources, "apt_status", SimpleNamespace(option=str))
    return answers


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (f"{SQV} Signing key on AB is not bound: because: SHA1 is not considered secure since 2026", "apt-sequoia"),
        (f"{SQV} Signing key on AB is not bound: because: No binding signature at time 2025", "apt-sequoia"),
        (f"{SQV} Missing key AB, which is needed to verify signature.", "Another key signs it"),
        (
            "The following signatures couldn't be verified because the public key is not available: NO_PUBKEY AB",
            "Another",
        ),
        ("The following signatures were invalid: EXPKEYSIG AB Vendor", "has expired"),
        ("Release file is not valid yet (invalid for another 2h)", "clock"),
        ("404  Not Found", "Check rocm_version"),
    ],
)
def test_the_advice_fits_what_apt_found_wrong_with_that_repository(tmp_path, apt, error, advice):
    others = "W: Failed to fetch http://other.test/InRelease: NO_PUBKEY CD\n" * 6
    apt["update"] = Output(100, "", f"W: {URL} noble InRelease: {error}\n{others}")
    private = apt_sources.PrivateApt(tmp_path, [SOURCE])
    private.update()
    with pytest.raises(Refusal) as caught:
        private.offers(SOURCE)
    assert error in caught.value.found
    assert advice in caught.value.remedy


@pytest.mark.parametrize("failing", ["update", "pkgnames"])
def test_kernels_that_cannot_be_listed_are_not_none(apt, failing):
    apt[failing] = BROKEN
    with pytest.raises(Refusal, match="corrupted"):
        apt_prepare.kernels_on_offer(release=None)


@pytest.mark.parametrize("failing", ["pkgnames", "madison"])
def test_a_failed_search_does_not_make_a_driver_one_to_remove(tmp_path, apt, failing):
    apt.update({"pkgnames": Output(0, "driver\n", ""), failing: BROKEN})
    request = {"families": [{"names": "driver", "versions": ".*", "wanted": "2*"}]}
    with pytest.raises(Refusal, match="corrupted"):
        apt_prepare._members_elsewhere(apt_sources.PrivateApt(tmp_path, []), request, {})


def test_timers_that_cannot_be_read_are_not_off(monkeypatch):
    monkeypatch.setattr(dnf_sources, "run", lambda _: Output(1, "", "Failed to connect to bus"))
    with pytest.raises(Refusal, match="connect to bus"):
        dnf_sources.automatic_updates()


def test_an_rpm_database_that_is_read_in_part_is_refused(tmp_path, monkeypatch):
    (tmp_path / "rpm").write_text("#!/bin/sh\necho 'error: rpmdbNextIterator: skipping h#  7' >&2\n")
    (tmp_path / "rpm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for ask in (rpm.installed, lambda: rpm.observe([])):
        with pytest.raises(Refusal, match="skipping h#"):
            ask()


def test_a_list_of_locks_that_cannot_be_read_is_not_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(versionlock, "_list", lambda: tmp_path)
    with pytest.raises(Refusal, match="cannot be read"):
        versionlock._lines()


def test_dnfs_lock_from_before_a_power_cut_is_not_held_by_whoever_has_its_number_now(tmp_path, monkeypatch):
    lock = tmp_path / "rpmdb_lock.pid"
    monkeypatch.setattr(rpm, "_DNF_LOCK", lock)
    monkeypatch.setattr(rpm, "check", lambda _: str(tmp_path / "none"))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        lock.write_text(str(process.pid))
        with pytest.raises(Refusal, match="is held"):
            rpm.wait_for_lock(seconds=0)
        os.utime(lock, (time.time() - 60,) * 2)
        rpm.wait_for_lock(seconds=0)
    assert not lock.exists()  # or dnf would wait for that process itself


@pytest.mark.skipif(
    not (shutil.which("rpmbuild") and os.geteuid() == 0), reason="needs rpm's tools, and the lab's keys"
)
@pytest.mark.parametrize(
    ("signer", "offering", "accepted"),
    [("amd", "ab", True), ("distribution", "ab", True), ("distribution", "a", False), (None, "ab", False)],
)
def test_a_package_needs_the_key_of_any_repository_that_offers_it(tmp_path, monkeypatch, signer, offering, accepted):
    [file] = rpms.built([rpms.Package("toolkit", "1-1")], signer and SigningKey.of(signer))
    package = rpm.Rpm("toolkit", "1-1", "x86_64")
    for name, owner in (("a", "amd"), ("b", "distribution")):
        (tmp_path / name).write_text(SigningKey.of(owner).armoured)

    def download(*arguments):
        shutil.copy(file, arguments[2].removeprefix("--destdir="))
        return Output(0, "", "")

    sources = [{**SOURCE, "name": name} for name in "ab"]
    dnf = SimpleNamespace(sources=sources, directory=tmp_path, key=lambda s: tmp_path / s["name"], run=download)
    offers = [dnf_sources.Offer(package, f"accel-nodes-rocm-{name}", 1, 1) for name in offering]
    monkeypatch.setattr(rpm_store, "STORE", tmp_path / "store")
    if accepted:
        rpm_store.download(dnf, offers)
    else:
        with pytest.raises(Refusal, match="lack a good signature"):
            rpm_store.download(dnf, offers)
    assert rpm_store.path("toolkit", "1-1").exists() == accepted


@pytest.mark.parametrize(("arguments", "status"), [("-u -k", 0), ("-u -k added", 0), ("-u -k 6.8", 7), ("-u", 7)])
def test_only_amdgpus_calls_of_update_initramfs_with_no_kernel_are_passed_over(
    tmp_path, monkeypatch, arguments, status
):
    real = tmp_path / "update-initramfs"
    real.write_text("#!/bin/sh\nexit 7\n")
    real.chmod(0o755)
    monkeypatch.setattr(apt_scripts, "_GUARDS", tmp_path / "bin")
    monkeypatch.setattr(apt_scripts, "_SYSTEM", str(tmp_path))
    apt_scripts.guard()
    assert subprocess.run([tmp_path / "bin/update-initramfs", *arguments.split()], check=False).returncode == status
