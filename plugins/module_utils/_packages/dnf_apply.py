"""Carry out a prepared dnf transaction from the node's own package store, with no repository involved."""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Mapping, Sequence

from .._boot import dkms, grub_rpm
from .._errors import Refusal
from .._state import journal
from .._system import job
from .._system.commands import check, write
from . import dnf_sources, rpm, rpm_store
from .model import Database, require_files
from .rpm import Rpm

_SCRIPT = journal.STATE / "job.dnf"
# The files were checked when they were stored, and one that was packed on the node has no signature.
_OFFLINE = (*dnf_sources.DNF, "--disablerepo=*", "--setopt=localpkg_gpgcheck=0", "--allowerasing", "--assumeyes")
_SYNC_AND_REMOVE = ("sh", "-c", 'sync && rm -f "$0"')  # rpm does not wait for its files to reach the disk


def require_stored(*, install: dict[str, str]) -> None:
    require_files(install, rpm_store.path)


def _files(versions: Mapping[str, str]) -> list[str]:
    return [str(rpm_store.path(key, version)) for key, version in versions.items()]


def _repairs(torn: Mapping[str, str], installed: Mapping[str, Rpm]) -> list[job.Step]:
    """Return the steps that mend torn packages with rpm.

    dnf cannot: it takes a package that is listed for done, and one that is listed twice for a conflict.
    """
    steps = []
    for flag, kernels in (("--upgrade", False), ("--install", True)):
        if files := _files({key: version for key, version in torn.items() if installed[key].is_kernel == kernels}):
            argv = ["rpm", flag, "--force", "--nodeps", "--nosignature", *files]
            steps.append(job.Step("finishing an interrupted rpm run", argv))
    return steps


def _proofs(install: Mapping[str, str], gone: Sequence[str]) -> list[list[str]]:
    """Return commands that fail unless the transaction was made. dnf's shell exits with 0 whatever happens."""
    new = 'rpm -qp --nosignature "$@" | xargs rpm -q --quiet'
    old = 'for package; do ! rpm -q --quiet "$package" || exit 1; done'
    return [["sh", "-c", test, "sh", *items] for test, items in ((new, _files(install)), (old, gone)) if items]


def _require_fit(install: Sequence[str], remove: Sequence[str], allowed: set[str]) -> None:
    """Refuse a transaction that dnf cannot solve now, or that removes more than is allowed."""
    with tempfile.TemporaryDirectory(prefix="accel-nodes-") as scratch:
        solution = dnf_sources.simulate(_OFFLINE, install, remove, Path(scratch))
    others = sorted({package.key for package in solution.remove} - allowed)
    if solution.error or others:
        raise Refusal(
            f"The prepared transaction no longer fits the node: {solution.error or 'it removes ' + ', '.join(others)}",
            "",
            "Run again, or put the wanted versions in the inventory and run rolling_upgrade.yml",
        )


def _left_to_rpm(install: Mapping[str, str], packages: Sequence[Rpm], database: Database) -> dict[str, str]:
    """Return the torn packages that dnf would not replace: those listed twice, or at the wanted version already."""
    listed = Counter(package.key for package in packages)
    return {
        key: version
        for key, version in install.items()
        if key in database["torn"] and (listed[key] > 1 or database["versions"][key] == version)
    }


def _guard_the_boot() -> list[list[str]]:
    """Keep package scripts from building modules, and return the commands that undo that and restore the default."""
    finally_ = [["rm", "-f", str(dkms.NO_AUTOINSTALL)]] if dkms.suspend_autoinstall() else []
    grub = grub_rpm.find()
    if grub.has_fallback():  # whatever a kernel's scripts did to it
        default = f"saved_entry={grub.environment().get('saved_entry', '')}"
        finally_.append(["grub2-editenv", str(grub.environment_file), "set", default])
    return finally_


def start(
    *,
    install: dict[str, str],
    remove: list[str],
    may_remove: list[str],
    automatic: list[str],
    lock_timeout: int,
    initramfs_follows: str | None = None,
) -> job.JobStatus:
    """Do whatever part of the transaction is not done yet.

    dnf keeps its own record of what is `automatic`, and nothing keeps a kernel's scripts from making its initramfs.
    """
    rpm.wait_for_lock(seconds=lock_timeout)
    packages = rpm.installed()
    unfinished = rpm.unfinished()
    database = rpm.observe(packages)
    torn = _left_to_rpm(install, packages, database)
    todo = {
        key: version for key, version in install.items() if database["versions"].get(key) != version and key not in torn
    }
    going = [package.spec for package in packages if package.key in remove]
    require_stored(install={**torn, **todo})
    leaving = [package for package in packages if package.key in {*torn, *todo, *remove}]
    steps = dkms.registrations(check(["rpm", "-ql", *(package.spec for package in leaving)])) if leaving else []
    steps += _repairs(torn, {package.key: package for package in packages})
    if todo or going:
        # The files to repair are named too: without them, the node as it is now may have no solution.
        files = _files({**torn, **todo})
        _require_fit(files, going, {*remove, *may_remove, *torn})
        write(_SCRIPT, dnf_sources.script(files, going, "run"), 0o600)
        title = f"packages: installing {len(todo)} and removing {len(going)}"
        steps += [job.Step(title, argv) for argv in ([*_OFFLINE, "shell", str(_SCRIPT)], *_proofs(todo, going))]
    if not steps:
        rpm.UNFINISHED.unlink(missing_ok=True)
        return job.start([])
    # What is replaced or removed stays listed until its files are gone, so a cut can tear that too.
    old = [(package.key, package.version) for package in leaving]
    touched = [*(unfinished or ()), *torn.items(), *todo.items(), *old]
    write(rpm.UNFINISHED, json.dumps({"format": 1, "packages": touched}))
    steps.append(job.Step("recording the end of the transaction", [*_SYNC_AND_REMOVE, str(rpm.UNFINISHED)]))
    return job.start(steps, _guard_the_boot())
