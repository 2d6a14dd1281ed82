"""What apt and dnf have in common in an upgrade to the next OS release: the request, and the rules on a solution."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Mapping, Sequence, TypedDict

from .._errors import Refusal
from .model import Database, Source, Transaction, Want, not_on_offer, satisfied


class Release(TypedDict):
    version: str  # VERSION_ID of os-release
    suites: list[str]  # apt's old and new one
    by_command: bool  # the site's command upgrades, so the node's own repositories stay as they are


class ReleaseRequest(TypedDict):
    release: Release
    sources: list[Source]  # of the stack for the new release
    wants: list[Want]  # which only have to be on offer, since that stack is installed afterwards
    additions: list[str]
    leaving: list[str]
    staying: list[str]  # at their versions
    protected: list[str]  # from removal


def choose(wants: Sequence[Want], offered: Mapping[str, Sequence[str]], errors: str) -> dict[str, str]:
    """Return the first version on offer that fits each want, and refuse a want that has none."""
    chosen = {}
    for want in wants:
        available = offered.get(want["name"], ())
        if matching := [version for version in available if fnmatchcase(version, want["version"])]:
            chosen[want["name"]] = matching[0]
        elif not want["optional"]:
            raise not_on_offer(want, available, errors)
    return chosen


def lacking(request: ReleaseRequest, database: Database) -> list[Want]:
    """List the wants that the upgrade leaves to be installed."""
    return [want for want in request["wants"] if want["name"] in request["leaving"] or not satisfied(want, database)]


def transaction(
    install: dict[str, str], remove: list[str], request: ReleaseRequest, database: Database, automatic: list[str]
) -> Transaction:
    """Return a solution as a transaction, unless it takes what the node needs or moves what has to stay."""
    if lost := sorted(set(remove).intersection(request["protected"])):
        raise Refusal(
            f"The upgrade to {request['release']['version']} would remove {', '.join(lost)}",
            "",
            "Give the node a repository that has them for that release, or declare a driver's version",
        )
    if moved := sorted(set(install).intersection(request["staying"]).difference(database["torn"])):
        found = f"The upgrade to {request['release']['version']} would change {', '.join(moved)}"
        raise Refusal(found, "", "Move them to a version that both releases can have")
    return Transaction(
        install=install,
        remove=remove,
        replaced={name: database["versions"].get(name) for name in [*install, *remove]},
        automatic=automatic,
        was_automatic=[],
        drivers=[],
        updates=[],
        stamp=database["stamp"],
    )
