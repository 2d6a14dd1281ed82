"""What has to go before a toolkit is installed, so that every default path then leads to that one.

Before CANN 8.5, ascend-toolkit/latest is a directory of links. From then on it is a link to `cann`, through which an
older installer would write into the newer release.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import Toolkit
from ..._core import versions
from ..._core.variables.cann import release
from ..._tools import ascend_files
from . import state


@dataclass(frozen=True)
class Clearance:
    """A toolkit that is in the way."""

    name: str
    uninstaller: str | None  # None leaves its files, and takes only the default paths from it

    def __str__(self) -> str:
        return f"remove toolkit {self.name}" if self.uninstaller else f"unlink toolkit {self.name}, whose files stay"


def is_unified(version: str) -> bool:
    """Whether the release lives in cann-VERSION, and has ops in place of kernels."""
    return versions.within(version, "8.5..")


def _version(toolkit: Toolkit) -> str | None:
    facts = ascend_files.parse_version(toolkit["record"]).facts
    return release(facts["version"]) if facts else None


def _in_other_layout(toolkit: Toolkit, wanted: str) -> bool:
    version, place = _version(toolkit), PurePosixPath(toolkit["directory"]).parent.name
    return (is_unified(version) if version else place != "ascend-toolkit") != is_unified(wanted)


def has_stray(observed: Observation, wanted: str) -> bool:
    """Whether a default path leads to a toolkit of the other layout, which no installer of this one would change."""
    return any(_in_other_layout(each, wanted) for each in state.of(observed)["toolkits"])


def in_the_way(observed: Observation, wanted: str) -> tuple[Clearance, ...]:
    """Only the toolkit that is being replaced is removed. Another may be someone else's."""
    present, found = state.installed(observed).get("toolkit"), []
    for each in state.of(observed)["toolkits"]:
        version = _version(each)
        uninstaller = each["uninstaller"] if version and version == present else None
        is_newer = version and versions.key(version) > versions.key(wanted)
        if _in_other_layout(each, wanted) or (uninstaller and is_newer):
            found.append(Clearance(version or each["directory"], uninstaller))
    return tuple(found)
