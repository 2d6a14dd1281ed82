"""Solve and download a package transaction while the node still serves."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Iterator, Sequence

from .._bundle import access
from .._errors import Refusal
from .._state import journal
from .._system.commands import numbers, run, tail, write
from . import anchors, deb_store, dpkg
from .apt_sources import PrivateApt
from .model import (
    KEYS,
    Database,
    Request,
    Source,
    Transaction,
    Want,
    not_on_offer,
    require_kernels,
    require_space,
    satisfied,
    select,
    strays,
    vendor_versions,
    vet,
)
from .release import Release


def parse_simulation(text: str) -> tuple[dict[str, str], list[str]]:
    """Return what `apt-get -s` would install and remove."""
    installs = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+) ", text, re.MULTILINE)
    return dict(installs), re.findall(r"^(?:Remv|Purg) (\S+)", text, re.MULTILINE)


def available(apt: PrivateApt, *names: str) -> list[tuple[str, str, str]]:
    """Return the name, version and origin of each offer, newest first."""
    listing = apt.ask("apt-cache", "madison", *names) if names else ""
    rows = re.findall(r"^ *(\S+) \| +(\S+) \| (.*) Packages$", listing, re.MULTILINE)
    return [row for row in rows if row[0] in names]


def _argument(apt: PrivateApt, want: Want, vendor: dict[str, str]) -> str | None:
    """Return apt's argument for a wanted package, or None for an optional one that is not on offer."""
    name = want["name"]
    versions = [version for _, version, _ in available(apt, name)]
    if name in vendor and fnmatchcase(vendor[name], want["version"]):
        return f"{name}={vendor[name]}"
    if matching := [version for version in versions if fnmatchcase(version, want["version"])]:
        return name if want["version"] == "*" else f"{name}={matching[0]}"
    if want["optional"]:
        return None
    raise not_on_offer(want, versions, apt.update_errors)


def _mending(database: Database) -> list[str]:
    return ["--fix-broken"] if database["interrupted"] else []


def _updates(apt: PrivateApt, request: Request, database: Database) -> dict[str, str]:
    if request["updates"] == "none":
        return {}
    output = apt.run("apt-get", "-s", "upgrade", "--with-new-pkgs", *_mending(database))
    if apt.update_errors or output.rc != 0:
        raise Refusal(
            f"The pending updates cannot be listed: {apt.update_errors or tail(output.stderr)}",
            "",
            "Fix the repository, or set accel_os_updates=none",
        )
    installed = database["versions"]
    free = installed.keys() - select(installed, [*request["never_update"], *request["families"]])
    pending = {name: version for name, version in parse_simulation(output.stdout)[0].items() if name in free}
    if request["updates"] == "all":
        return pending
    if "-security" not in apt.ask("apt-get", "indextargets", "--format", "$(RELEASE)"):
        raise Refusal(
            "No repository of the node has a -security suite",
            "one, to tell security updates from others",
            "Add it to your mirror, or set accel_os_updates=all",
        )
    # An ordinary update that supersedes a fix contains it, and apt then names only the ordinary suite.
    fixed = {
        name
        for name, version, origin in available(apt, *pending)
        if "-security/" in origin and run(["dpkg", "--compare-versions", version, "gt", installed[name]]).rc == 0
    }
    return {name: pending[name] for name in fixed}


def _members_elsewhere(apt: PrivateApt, request: Request, offered: dict[str, str]) -> list[tuple[str, str]]:
    """Find the wanted release of each family that no planned repository has, such as a distribution's driver."""
    families = [family for family in request["families"] if not select(offered, [family])]
    known = apt.ask("apt-cache", "pkgnames").split() if families else []
    found = []
    for family in families:
        if names := [name for name in known if re.fullmatch(family["names"], name)]:
            found += [row[:2] for row in available(apt, *names) if fnmatchcase(row[1], family["wanted"])]
    return found


def _completed(
    apt: PrivateApt, arguments: dict[str, str], kept: dict[str, str], preferred: dict[str, str]
) -> dict[str, str]:
    """Add what the arguments need and what is in their way, and keep what the interrupted run has unpacked.

    `apt-get install` solves nothing while a dependency is broken, as one is in the middle of most transactions.
    `apt-get satisfy` does.
    """
    exact = dict(argument.split("=") for argument in arguments.values() if "=" in argument)
    apt.prefer({**preferred, **kept, **exact})
    needs = []
    for name, argument in arguments.items():
        if name in exact:
            needs.append(f"{name} (= {exact[name]})")
        else:
            needs.append(name if argument == name else f"Conflicts: {name}")
    needs += [f"{name} (= {version})" for name, version in kept.items()]
    flags = ["-s", "--no-install-recommends", "--allow-downgrades", "--allow-change-held-packages", "--ignore-hold"]
    output = apt.run("apt-get", "satisfy", *flags, *(needs or ["dpkg"]))  # a failure adds nothing, so the first stands
    install, remove = parse_simulation(output.stdout)
    return {
        **{name: f"{name}-" for name in remove},
        **{name: f"{name}={v}" for name, v in install.items()},
        **arguments,
    }


def _simulate(
    apt: PrivateApt, arguments: dict[str, str], request: Request, database: Database, preferred: dict[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Return what apt would install and remove for these arguments, or refuse where it finds no solution."""
    flags = ["-s", "--reinstall", "--no-install-recommends", "--allow-downgrades", "--allow-change-held-packages"]
    flags.append("--ignore-hold")  # so that a held package can give way to its rival; _vet guards others' holds
    flags += _mending(database)
    output = apt.run("apt-get", "install", *flags, *arguments.values())
    if output.rc != 0 and database["interrupted"]:
        staying = {want["name"] for want in request["wants"]}.union(database["broken"]).difference(arguments)
        kept = {name: version for name, version in database["versions"].items() if name in staying}
        completed = _completed(apt, arguments, kept, preferred)
        output = apt.run("apt-get", "install", *flags, *completed.values())
    if output.rc != 0:
        raise Refusal(
            f"apt cannot install the stack: {tail(output.stdout + output.stderr)}",
            "",
            "Resolve the conflict on the node or in your mirror",
        )
    return parse_simulation(output.stdout)


def solve(apt: PrivateApt, request: Request, database: Database) -> Transaction:
    """Return the transaction that fulfils a request on a system with this database, or refuse."""
    offers = [sorted(apt.offers(source), key=lambda offer: numbers(offer[1])) for source in request["sources"]]
    newest = [dict(each) for each in offers]
    companions = anchors.companions(request, newest, database)
    request = anchors.spelled_out(request, newest, database)
    offered = [offer for each in offers for offer in each]
    offered += _members_elsewhere(apt, request, dict(offered))
    vendor = vendor_versions(sorted(offered, key=lambda offer: numbers(offer[1])), request, database)
    apt.prefer(vendor)
    moving = strays(request["families"], database)
    arguments = {name: f"{name}={vendor[name]}" if name in vendor else f"{name}-" for name in moving}
    arguments.update({name: name for name in database["torn"] if name not in arguments})
    for want in request["wants"]:
        if not satisfied(want, database) and (argument := _argument(apt, want, vendor)):
            arguments[want["name"]] = argument
    updates = _updates(apt, request, database)
    apt.prefer({**companions, **vendor})  # only now, or they would count as updates
    arguments = {**{name: f"{name}={version}" for name, version in updates.items()}, **arguments}
    install, remove = _simulate(apt, arguments, request, database, {**companions, **vendor})
    _require_mended(database, {*install, *remove})
    _vet(install, remove, request, database, set(arguments))
    was_automatic = set(apt.ask("apt-mark", "showauto").split())
    named = {want["name"] for want in request["wants"]}
    return Transaction(
        install=install,
        remove=remove,
        replaced={name: database["versions"].get(name) for name in [*install, *remove]},
        automatic=sorted(n for n in install.keys() - named if n in was_automatic or n not in database["versions"]),
        was_automatic=sorted(was_automatic.intersection([*install, *remove])),
        drivers=sorted(select({**database["versions"], **install}, request["families"]) & {*install, *remove}),
        updates=sorted(updates),
        stamp=database["stamp"],
    )


def _require_mended(database: Database, moving: set[str]) -> None:
    torn = (name for name in database["torn"] if name not in moving)
    if lost := [name for name in torn if not deb_store.path(name, database["versions"][name]).exists()]:
        raise Refusal(
            f"dpkg was interrupted in {', '.join(lost)}, which no repository has",
            "a file to install it from again",
            "Install or remove it with dpkg",
        )


def _vet(install: dict[str, str], remove: list[str], request: Request, database: Database, named: set[str]) -> None:
    moving = {*install, *remove}.intersection(database["held"])
    if held := sorted(moving and moving.difference(*journal.load()["owned"]["holds"].values())):
        raise Refusal(
            f"Someone else holds {', '.join(held)}, which the stack has to change",
            "",
            f"If they may move, run `apt-mark unhold {' '.join(held)}` on the node",
        )
    vet(install, remove, request, database, named, manager="apt", image="linux-image-.*", hold="apt-mark hold")


def check_space(apt: PrivateApt, transaction: Transaction) -> None:
    if not transaction["install"]:
        return
    records = apt.ask("apt-cache", "show", *map("=".join, transaction["install"].items()))
    unpacked = 1024 * sum(map(int, re.findall(r"^Installed-Size: (\d+)", records, re.MULTILINE)))
    packed = sum(map(int, re.findall(r"^Size: (\d+)", records, re.MULTILINE)))
    require_space(packed=packed, unpacked=unpacked)


@contextlib.contextmanager
def private_apt(sources: Sequence[Source], release: Release | None = None) -> Iterator[PrivateApt]:
    with tempfile.TemporaryDirectory(prefix="accel-nodes-") as scratch:
        os.chmod(scratch, 0o755)  # apt fetches and verifies as its own user
        apt = PrivateApt(Path(scratch), sources, release)
        apt.update()
        yield apt


def prepare(*, request: Request, download: bool) -> Transaction:
    """Solve a request. With `download`, store what it installs, and what a rollback would need."""
    with private_apt(request["sources"]) as apt:
        transaction = solve(apt, request, dpkg.observe())
        check_space(apt, transaction)
        if access.current:
            access.require_files(deb_store.urls(apt, transaction["install"]))
        if not download:
            return transaction
        if complaint := deb_store.download(apt, transaction["install"]):
            raise Refusal(f"The download failed: {tail(complaint)}", "", "Check the mirror and accel_proxy")
        deb_store.keep_installed(apt, {name: old for name, old in transaction["replaced"].items() if old})
        for key in apt.keys.glob("accel-nodes-*"):
            write(KEYS / key.name, key.read_bytes())
        return transaction


def kernels_on_offer(*, release: Release | None) -> list[str]:
    """List the kernel releases for which the node's repositories have both the image and the headers."""
    with private_apt([], release) as apt:
        return kernels_in(apt)


def kernels_in(apt: PrivateApt) -> list[str]:
    names = set(apt.ask("apt-cache", "pkgnames", "linux-").split())
    releases = (name[len("linux-image-") :] for name in names if re.match(r"linux-image-\d", name))
    return require_kernels(sorted(each for each in releases if f"linux-headers-{each}" in names), apt.update_errors)
