"""Solve and download dnf's upgrade to a later minor release while the node still serves, and pin the node to that."""

from __future__ import annotations

import re

from .._errors import Refusal
from .._system.commands import write
from . import dnf_prepare, dnf_sources, model, release, rpm, rpm_store, versionlock
from .dnf_sources import RELEASEVER, Offer, PrivateDnf, Solution
from .model import Transaction
from .release import Release, ReleaseRequest
from .rpm import Rpm

_RELEASE_PACKAGE = r"(redhat|rocky|almalinux)-release"


def offers(*, request: ReleaseRequest) -> dict[str, str]:
    """Return the newest version of each package that the stack needs, from the new release's repositories."""
    with dnf_prepare.private_dnf(request["sources"], request["release"]) as dnf:
        offered: dict[str, list[str]] = {}
        for offer in reversed(dnf.offers()):
            offered.setdefault(offer.package.key, []).append(offer.package.version)
        return release.choose(release.lacking(request, rpm.observe(rpm.installed())), offered, dnf.errors)


def _upgrade(dnf: PrivateDnf, request: ReleaseRequest, offered: list[Offer]) -> Solution:
    """Solve for all but the kernel, what has to stay, and what someone else has locked."""
    if dnf.errors:
        raise Refusal(f"A repository does not serve the release: {dnf.errors}", "", "Fix or disable that repository")
    locks, staying = versionlock.foreign(), set(request["staying"])
    packages = {offer.package for offer in offered}
    hidden = {each.name for each in packages if each.is_kernel or each.key in staying}
    hidden |= {each.spec for each in packages if locks.forbids(each)}
    exclusions = [f"--exclude={name}" for name in sorted(hidden)]
    output = dnf.run("--assumeno", "--setopt=debuglevel=6", "upgrade", *exclusions)
    if output.rc != 0 and "Operation aborted" not in output.stderr:
        found = f"dnf cannot solve the upgrade: {dnf_sources.complaint(output)}"
        raise Refusal(found, "", "Resolve the conflict on the node or in your mirror")
    if skipped := re.search(r"^ *Problem.*(?:\n +- .*)*", output.stderr + output.stdout, re.MULTILINE):
        found = f"dnf would leave packages behind: {' '.join(skipped[0].split())[:600]}"
        raise Refusal(found, "", "Release or remove the packages that they conflict with")
    return dnf_sources.parse_solution(output)


def _removal(dnf: PrivateDnf, going: list[Rpm]) -> Solution:
    if not going:
        return Solution([], [], "")
    solution = dnf_sources.simulate([*dnf.argv, "--allowerasing"], [], [each.spec for each in going], dnf.directory)
    if solution.error:
        raise Refusal(f"dnf cannot remove the drivers: {solution.error}", "", "Resolve the conflict on the node")
    return solution


def _require_release(versions: dict[str, str], wanted: str) -> None:
    found = [version for name, version in versions.items() if re.fullmatch(_RELEASE_PACKAGE, name)]
    if not any(re.match(rf"(\d+:)?{re.escape(wanted)}-", version) for version in found):
        raise Refusal(
            f"The node's repositories give the release package {', '.join(found) or 'nothing'}",
            f"release {wanted}",
            "Point them at that release, as with $releasever in their URLs or `subscription-manager release --set`",
        )


def prepare(*, request: ReleaseRequest, download: bool) -> Transaction:
    """Solve the upgrade, and with `download` store its packages. Before a site's command, only the drivers go."""
    offers(request=request)
    packages, goal = rpm.installed(), request["release"]
    database = rpm.observe(packages)
    with dnf_prepare.private_dnf([], goal) as dnf:
        offered = [] if goal["by_command"] else dnf.offers()
        going = [package for package in packages if package.key in request["leaving"]]
        solution = _removal(dnf, going) if goal["by_command"] else _upgrade(dnf, request, offered)
        remove = [package.key for package in solution.remove]
        install = {key: database["versions"][key] for key in database["torn"] if key not in remove}
        install.update({package.key: package.version for package in solution.install})
        if not goal["by_command"]:
            _require_release({**database["versions"], **install}, goal["version"])
        transaction = release.transaction(install, remove, request, database, [])
        chosen = set(solution.install)
        new = [offer for offer in offered if offer.package in chosen]
        sizes = {offer.package: offer for offer in new}.values()
        model.require_space(packed=sum(each.packed for each in sizes), unpacked=sum(each.unpacked for each in sizes))
        if download:
            rpm_store.download(dnf, new)
        return transaction


def switch(*, release: Release) -> None:
    write(RELEASEVER, f"{release['version']}\n")
