"""All the installers and tools of a set of versions, whichever of them the node has."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils._errors import Refusal
from ....module_utils._vendors.ascend import PIP, TOOLS
from ..._core.plans import Situation
from ..._core.supplies import Supplies
from . import stack, transition

_PART_OF_EVERY_DEBIAN = ("which", "chkconfig")


def installers(situation: Situation, wanted: Mapping[str, str]) -> Supplies:
    """Return the file of each managed component, and those of other installed versions that a rollback would need."""
    settings, versions = situation.settings, dict(wanted)
    if "firmware" in settings.cann_components:
        versions["firmware"] = wanted["driver"]
    files, unlisted = [], []
    for component, version in versions.items():
        try:
            files.append(stack.artifact(settings, situation.observed, component, version))
        except Refusal as refusal:  # a run refuses this only if the installer is due
            unlisted.append(str(refusal))
    try:
        files += transition.files_for_rollback(situation, list(versions), wanted).values()
    except Refusal as refusal:
        unlisted.append(str(refusal))
    return Supplies(files=tuple(files), unlisted=tuple(unlisted))


def tools(situation: Situation, wanted: Mapping[str, str]) -> tuple[str, ...]:
    """List the distribution's packages whose programs the installers run."""
    left_out = set(_PART_OF_EVERY_DEBIAN if situation.target.platform.family == "deb" else ())
    if wanted.keys().isdisjoint(("toolkit", "kernels")):
        left_out.add(PIP)
    return tuple(name for name in TOOLS if name not in left_out)
