"""Solve and download apt's upgrade to the next release while the node still serves, and point its sources there."""

from __future__ import annotations

import re

from .._errors import Refusal
from .._state import journal
from .._system.commands import numbers, tail
from . import apt_prepare, apt_sources, deb_store, dpkg, release
from .apt_sources import PrivateApt
from .model import Database, Transaction
from .release import Release, ReleaseRequest


def offers(*, request: ReleaseRequest) -> dict[str, str]:
    """Return the newest version of each package that the stack needs, from the new release's repositories."""
    wants = release.lacking(request, dpkg.observe())
    with apt_prepare.private_apt(request["sources"], request["release"]) as apt:
        for source in request["sources"]:
            apt.offers(source)  # which names the cause if a repository is missing
        offered: dict[str, list[str]] = {}
        for name, version, _ in apt_prepare.available(apt, *(want["name"] for want in wants)):
            offered.setdefault(name, []).append(version)
        return release.choose(wants, offered, apt.update_errors)


def _simulate(apt: PrivateApt, request: ReleaseRequest, database: Database) -> str:
    """Return what apt says it would do. Others' holds become pins, so that only the collection's own give way."""
    versions = database["versions"]
    ours = {name for names in journal.load()["owned"]["holds"].values() for name in names}
    held = set(database["held"]) - ours
    apt.prefer({name: versions[name] for name in {*request["staying"], *held} if name in versions})
    verb = "install" if request["release"]["by_command"] else "dist-upgrade"
    flags = ["-s", "--ignore-hold", "--allow-change-held-packages", "-oAPT::Get::AutomaticRemove=false"]
    flags += ["--fix-broken"] if database["interrupted"] else []
    leaving = [f"{name}-" for name in request["leaving"] if name in versions]
    output = apt.run("apt-get", verb, *flags, *request["additions"], *leaving)
    if output.rc != 0:
        found = f"apt cannot solve the upgrade: {tail(output.stdout + output.stderr)}"
        raise Refusal(found, "", "Resolve the conflict on the node or in your mirror")
    install, remove = apt_prepare.parse_simulation(output.stdout)
    if moved := sorted(held.intersection([*install, *remove])):
        found = f"Someone else holds {', '.join(moved)}, which the upgrade has to change"
        raise Refusal(found, "", f"If they may move, run `apt-mark unhold {' '.join(moved)}` on the node")
    return output.stdout


def _require_whole(said: str, versions: dict[str, str], wanted: str) -> None:
    """Refuse an upgrade that does not reach the release, or that leaves packages behind."""
    if numbers(base := versions.get("base-files", ""))[:1] != numbers(wanted):
        raise Refusal(
            f"With their suites changed, the node's repositories give base-files {base or 'nothing'}",
            f"release {wanted}",
            "Name the suites by their code name, and remove any apt preference for the old one",
        )
    if kept := re.search(r"have been kept back:\n((?: .*\n)+)", said):
        found = f"apt would keep back {', '.join(kept[1].split()[:20])}"
        raise Refusal(found, "", "Release or remove the held packages that they conflict with")


def prepare(*, request: ReleaseRequest, download: bool) -> Transaction:
    """Solve the upgrade, and with `download` store its packages. Before a site's command, only the drivers go."""
    offers(request=request)
    database, goal = dpkg.observe(), request["release"]
    with apt_prepare.private_apt([], goal) as apt:
        if apt.update_errors and not goal["by_command"]:
            found = f"A repository does not serve {goal['suites'][1]}: {apt.update_errors}"
            raise Refusal(found, "", "Add the release to your mirror, or disable that repository")
        said = _simulate(apt, request, database)
        install, remove = apt_prepare.parse_simulation(said)
        if not goal["by_command"]:
            _require_whole(said, {**database["versions"], **install}, goal["version"])
        was_automatic = set(apt.ask("apt-mark", "showauto").split())
        dependencies = install.keys() - request["additions"]
        automatic = sorted(name for name in dependencies if name in was_automatic or name not in database["versions"])
        transaction = release.transaction(install, remove, request, database, automatic)
        apt_prepare.check_space(apt, transaction)
        if download and (complaint := deb_store.download(apt, install)):
            raise Refusal(f"The download failed: {tail(complaint)}", "", "Check the mirror and accel_proxy")
        return transaction


def switch(*, release: Release) -> None:
    for path in apt_sources.foreign_files():
        apt_sources.copy_for(release, path, path.resolve())
