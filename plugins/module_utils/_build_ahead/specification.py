"""What the controller, the module and the builder tell each other about a build ahead, and where it is kept.

All of it belongs to one transient unit. When that ends, systemd removes HOME and the unit's private /var/tmp. After a
power cut, the next boot does.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypedDict

from .._system.commands import read
from .._system.job import JobStatus

FORMAT = 1
UNIT = "accel-nodes-build.service"
HOME = Path("/run/accel-nodes-build")
SPEC = HOME / "spec.json"
STATUS = HOME / "status.json"
KEPT = HOME / "kept"  # a link into the unit's /var/tmp, with a directory KERNEL/NAME for each build


class Module(TypedDict):
    name: str
    version: str | None  # of the source that is installed now
    due: list[str]  # the kernels for which it needs a build even if that source stays


class Work(TypedDict):
    modules: list[Module]  # in the order of their builds
    kernels: list[str]  # the target, and then the fallback, for which a build may fail
    files: list[str]  # the package files to unpack
    leaving: list[str]  # the installed packages that are replaced or removed


class Spec(TypedDict):
    format: int
    work: Work
    run: str  # the id of the run that asked for it
    jobs: int  # how many compilers may run at once


class Progress(JobStatus):
    """`error` proves that the real build would fail too."""

    obstacle: str | None  # why some build is left to the drain


def stored_spec() -> Spec | None:
    """Return what the unit was asked for, unless there is none, or it is of another format."""
    spec: Spec | None = json.loads(read(SPEC) or "null")
    return spec if spec and spec["format"] == FORMAT else None


def stored_progress() -> Progress | None:
    progress: Progress | None = json.loads(read(STATUS) or "null")
    return progress
