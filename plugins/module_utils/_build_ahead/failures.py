"""Telling a driver that does not compile from a build that the private view or its limits have spoilt."""

from __future__ import annotations

import re

from .._system.commands import read

_OF_THE_SOURCE = re.compile(r"^.*: (?:fatal )?error: .*$|^ERROR: .*$", re.MULTILINE)
_OF_THE_SURROUNDINGS = re.compile(
    r"Killed|Terminated|[Oo]ut of memory|memory exhausted|Cannot allocate memory|No space left|quota exceeded"
    r"|Resource temporarily unavailable"
    r"|Read-only file system|Permission denied|Operation not permitted|internal compiler error|Error 12[67]$"
    r"|: (?:[Cc]ommand )?not found$|^make\S*: .*No such file or directory$",
    re.MULTILINE,
)
_EXCLUDED = "includes a BUILD_EXCLUSIVE directive"  # DKMS's words from 2.8.1 to 3.2.2


def proof(output: str, log: str) -> str | None:
    """Return the lines which show that the real build would fail too, from DKMS's output and make's log."""
    if _EXCLUDED in " ".join(output.split()):
        return "Its dkms.conf excludes this kernel."
    if _OF_THE_SURROUNDINGS.search(f"{output}\n{log}"):
        return None
    return "\n".join(line[:300] for line in _OF_THE_SOURCE.findall(log)[:5]) or None


def complaint(output: str, log: str) -> str:
    """Return the line that best says why a build has failed which proves nothing."""
    lines = [line for line in f"{log}\n{output}".splitlines() if _OF_THE_SURROUNDINGS.search(line)]
    lines += re.findall(r"^Error! .*", output, re.MULTILINE)
    return lines[0][:200] if lines else "no reason"


def memory_kills() -> int:
    """Count the processes of this unit that were killed for memory, or the node's where no cgroup counts them.

    A driver's configure takes a killed compiler for a kernel that lacks a feature, and says nothing.
    """
    groups = dict(re.findall(r"^\d+:(\w*):(.*)$", read("/proc/self/cgroup") or "", re.MULTILINE))
    counters = (
        f"/sys/fs/cgroup/memory{groups.get('memory')}/memory.oom_control",
        f"/sys/fs/cgroup{groups.get('')}/memory.events",
        "/proc/vmstat",
    )
    found = (re.search(r"^oom_kill (\d+)$", read(path) or "", re.MULTILINE) for path in counters)
    return next((int(each[1]) for each in found if each), 0)
