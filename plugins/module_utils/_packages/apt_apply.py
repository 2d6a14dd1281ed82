"""Carry out a prepared transaction from the node's own package store, with no repository involved."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Sequence

from .._boot import dkms
from .._errors import Refusal
from .._state import journal
from .._system import job
from .._system.commands import run, tail, write
from . import apt_scripts, apt_status, deb_store, dpkg
from .apt_prepare import parse_simulation
from .apt_sources import EXACTLY_AS_ASKED, pins
from .model import Database, require_files

_PINS = journal.STATE / "job.preferences"
_DPKG = ("env", f"PATH={apt_scripts.PATH}", "dpkg")
_INSTALL = (
    "apt-get",
    "install",
    "--yes",
    "--quiet",
    "--reinstall",
    "--allow-downgrades",
    "--allow-change-held-packages",
    "--no-install-recommends",
    "-oDir::Etc::SourceList=/dev/null",
    "-oDir::Etc::SourceParts=/dev/null",
    f"-oDir::Etc::Preferences={_PINS}",
    "-oDir::Etc::PreferencesParts=/dev/null",
    "-oDir::Cache::pkgcache=",
    "-oDir::Cache::srcpkgcache=",
    "-oAPT::Sandbox::User=root",  # only root can read the store, and nothing is fetched
    "-oAPT::Get::AutomaticRemove=false",
    EXACTLY_AS_ASKED,
    f"-oDPkg::Path={apt_scripts.PATH}",
    "-oDpkg::Use-Pty=0",
    "-oDpkg::Options::=--force-confdef",
    "-oDpkg::Options::=--force-confold",
)


def require_stored(*, install: dict[str, str]) -> None:
    require_files(install, deb_store.path)


def _outstanding(install: dict[str, str], remove: list[str], database: Database) -> dict[str, str]:
    """Return what is still to be installed, with each other torn package whose file is stored."""
    todo = {n: v for n, v in install.items() if database["versions"].get(n) != v or n in database["torn"]}
    for name in set(database["torn"]).difference(todo, remove):
        if deb_store.path(name, database["versions"][name]).exists():
            todo[name] = database["versions"][name]
    return todo


def _repairs(install: dict[str, str], torn: list[str], *, interrupted: bool, more_follows: bool) -> list[job.Step]:
    """Return the steps that clear what a cut has left in apt's way. `torn` names half-installed packages that go."""
    steps = []
    if staying := sorted(install.keys() & dpkg.marked_for_removal()):  # by a killed apt; dpkg configures none of them
        argv = ["sh", "-c", 'printf "%s install\\n" "$@" | dpkg --set-selections', "sh", *staying]
        steps.append(job.Step("keeping packages that were to be removed", argv))
    if torn:  # apt would first want to install them again
        argv = [*_DPKG, "--remove", "--force-remove-reinstreq", "--force-depends", *torn]
        steps.append(job.Step("removing half-installed packages", argv))
    if interrupted:
        # A package that cannot be configured may be one that the next step replaces or removes.
        configure = [*_DPKG, "--configure", "--pending", "--force-confdef", "--force-confold"]
        steps.append(job.Step("finishing an interrupted dpkg run", configure, optional=more_follows))
    return steps


def _install_command(todo: dict[str, str], database: Database, lock_timeout: int) -> list[str]:
    argv = [*_INSTALL, f"-oDPkg::Lock::Timeout={lock_timeout}"]
    argv += [str(deb_store.path(name, version)) for name, version in todo.items()]
    if database["interrupted"]:  # given files alone, apt refuses to start from broken dependencies
        argv += [f"{name}={version}" for name, version in todo.items()]
    return argv


def start(
    *,
    install: dict[str, str],
    remove: list[str],
    may_remove: list[str],
    automatic: list[str],
    lock_timeout: int,
    initramfs_follows: str | None = None,
) -> job.JobStatus:
    """Do whatever part of the transaction is not done yet."""
    dpkg.wait_for_lock(seconds=lock_timeout)
    database = dpkg.observe()
    remove = [name for name in remove if name in database["versions"]]
    todo = _outstanding(install, remove, database)
    require_stored(install=todo)
    steps = dkms.registrations(dpkg.dkms_sources({*todo, *remove, *may_remove}))
    torn = [name for name in remove if name in database["torn"]]
    remove = [name for name in remove if name not in torn]
    steps += _repairs(install, torn, interrupted=database["interrupted"], more_follows=bool(todo or remove))
    if todo or remove:
        write(_PINS, pins(todo))  # apt mends a torn package with its candidate only, which an older file is not
        argv = _install_command(todo, database, lock_timeout)
        spare = [name for name in may_remove if name in database["versions"] and name not in torn]
        remove = _removals(argv, remove, spare, gone=torn)
        argv += [f"{name}-" for name in remove]
        steps.append(job.Step(f"packages: installing {len(todo)} and removing {len(remove)}", argv))
    if automatic:
        steps.append(job.Step("marking dependencies", ["apt-mark", "auto", *automatic]))
    # dpkg drops the hold of each package that it replaces.
    holds = [name for name in database["held"] if name in todo]
    finally_ = [["apt-mark", "hold", *holds]] if holds else []
    if steps:
        apt_scripts.guard(initramfs_follows)
        finally_ += map(list, apt_scripts.AFTERWARDS)
        if dkms.suspend_autoinstall():
            finally_.append(["rm", "-f", str(dkms.NO_AUTOINSTALL)])
    return job.start(steps, finally_)


def _removals(argv: Sequence[str], remove: Sequence[str], spare: Sequence[str], *, gone: Sequence[str]) -> list[str]:
    """Simulate on the database as the steps before will leave it, and return all that has to be removed."""
    with tempfile.TemporaryDirectory(prefix="accel-nodes-") as scratch:
        simulation = [*argv, "--simulate", apt_status.option(Path(scratch), without=gone)]
        while True:
            output = run([*simulation, *(f"{name}-" for name in remove)], timeout=600)
            # Where dependencies are broken to begin with, apt only names what is in the way.
            unmet = set(re.findall(r"[\w.+:-]+", output.stdout.partition("unmet dependencies:")[2]))
            if output.rc == 0 or not (more := sorted(unmet.intersection(spare).difference(remove))):
                break
            remove = [*remove, *more]
    removals = parse_simulation(output.stdout)[1]
    if output.rc != 0 or not {*remove, *spare}.issuperset(removals):
        raise Refusal(
            f"The prepared transaction no longer fits the node: {tail(output.stdout + output.stderr)}",
            "",
            "Run again, or put the wanted versions in the inventory and run rolling_upgrade.yml",
        )
    return removals
