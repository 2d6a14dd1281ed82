"""Families whose members' versions do not tell the release, as with OFED: the repository of one package decides."""

from __future__ import annotations

import glob
import re
from fnmatch import fnmatchcase
from typing import Mapping, Sequence

from .model import Database, Family, Request, satisfied, select


def _arriving(
    family: Family, request: Request, offers: Sequence[Mapping[str, str]], database: Database
) -> dict[str, str]:
    """Return the anchor's repository. While the anchor is in place nothing moves, whatever has been published since."""
    wants = [want for want in request["wants"] if want["name"] == family["anchor"]]
    # After a power cut it can be unpacked while its members are still the old release's.
    if all(satisfied(want, database) for want in wants) and family["anchor"] not in database["broken"]:
        return {}
    having = [each for each in offers if family["anchor"] in each]
    # Where repositories of several releases are planned, that of the wanted one decides.
    wanted = [each for each in having if all(fnmatchcase(each[want["name"]], want["version"]) for want in wants)]
    return {name: version for each in wanted or having for name, version in each.items()}


def companions(request: Request, offers: Sequence[Mapping[str, str]], database: Database) -> dict[str, str]:
    """Return all that the repository of a moving anchor has: the versions to take where a dependency asks for one.

    The anchor may need any of them exactly. None is moved for its own sake, since such a repository also has builds of
    DKMS and Open vSwitch.
    """
    anchored = (family for family in request["families"] if family.get("anchor"))
    return {name: v for family in anchored for name, v in _arriving(family, request, offers, database).items()}


def _members(family: Family, request: Request, offers: Sequence[Mapping[str, str]], database: Database) -> list[Family]:
    versions = {**database["versions"], **_arriving(family, request, offers, database)}
    others = select(versions, [other for other in request["families"] if not other.get("anchor")])
    return [
        Family(names=re.escape(name), versions=".*", wanted=glob.escape(versions[name]), anchor="")
        for name in sorted(select(versions, [family]) - others)
    ]


def spelled_out(request: Request, offers: Sequence[Mapping[str, str]], database: Database) -> Request:
    """Return the request with one exact family for each such member. `offers` has each repository's newest versions."""
    result = request.copy()
    result["families"] = []
    for family in request["families"]:
        result["families"] += _members(family, request, offers, database) if family.get("anchor") else [family]
    return result
