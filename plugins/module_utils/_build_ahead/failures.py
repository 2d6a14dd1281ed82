"""Telling a driver that does not compile from a build that the private view or its limits have spoilt."""

from __future__ import annotations

import re

_OF_THE_SOURCE = re.compile(r"^.*: (?:fatal )?error: .*$|^ERROR: .*$", re.MULTILINE)
_OF_THE_SURROUNDINGS = re.compile(
    r"Killed|Terminated|[Oo]ut of memory|memory exhausted|Cannot allocate memory|No space left|quota exceeded"
    r"|Read-only file system|Permission denied|Operation not permitted|internal compiler error|Error 12[67]$"
    r"|: (?:[Cc]ommand )?not found$|^make\S*: .*No such file or directory$",
    re.MULTILINE,
)
_EXCLUDED = "includes a BUILD_EXCLUSIVE directive"  # DKMS's words from 2.8.1 to 3.2.2


def proof(output: str, log: str) -> str | None:
    """Return the lines which show that the real build would fail too, from DKMS's output and make's log."""
    if _EXCLUDED in " ".join(output.split()):
        return "Its dkms.conf excludes this kernel."
    if _OF_THE_SURROUNDINGS.search(log):
        return None
    return "\n".join(line[:300] for line in _OF_THE_SOURCE.findall(log)[:5]) or None
