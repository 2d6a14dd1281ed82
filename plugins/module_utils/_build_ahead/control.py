"""Starting, following and ending a node's build ahead."""

from __future__ import annotations

import json
import os
import shutil
import time
from typing import Mapping

from .._boot import dkms
from .._errors import Refusal
from .._system import detached, job, platform
from .._system.commands import available_memory, run, write
from . import builder, reuse
from .specification import FORMAT, HOME, SPEC, UNIT, Module, Progress, Spec, Work, stored_progress, stored_spec

_PACKAGE = "accel_nodes_build"
_MOST_MEMORY = 64 << 30
_MEMORY_PER_JOB = 1 << 30
# Weights count only among siblings, so the unit stands beside the pods' slice and not within the system's.
_PROPERTIES = {
    "Slice": "-.slice",
    "CPUWeight": 1,
    "IOWeight": 1,
    "Nice": 19,
    "CPUSchedulingPolicy": "idle",
    "IOSchedulingClass": "idle",
    "OOMScoreAdjust": 1000,
    "CapabilityBoundingSet": "~CAP_SYS_MODULE CAP_SYS_BOOT",
    "ProtectSystem": "strict",
    "PrivateTmp": "yes",
    "RuntimeDirectory": HOME.name,
    "RuntimeDirectoryMode": "0700",
    "WorkingDirectory": HOME,
}


def _given_up(obstacle: str) -> Progress:
    return Progress(running=False, step="", error=None, obstacle=obstacle)


def _stored_files(versions: Mapping[str, str]) -> list[str]:
    if platform.is_rpm():
        from .._packages.rpm_store import path
    else:
        from .._packages.deb_store import path  # type: ignore[assignment]
    return [str(path(name, version)) for name, version in versions.items()]


def _launch(work: Work, run_id: str, lifetime: int) -> None:
    memory = min(available_memory() // 4, _MOST_MEMORY)
    jobs = max(1, min(len(os.sched_getaffinity(0)), memory // _MEMORY_PER_JOB))
    HOME.mkdir(mode=0o700)
    write(SPEC, json.dumps(Spec(format=FORMAT, work=work, run=run_id, jobs=jobs)))
    detached.copy_code(HOME, _PACKAGE)
    # Drivers that choose their own number of jobs ask nproc, which answers with OMP_NUM_THREADS.
    environment = " ".join(f"{name}={value}" for name, value in {**job.ENVIRONMENT, "OMP_NUM_THREADS": jobs}.items())
    limits = {"MemoryMax": memory, "RuntimeMaxSec": lifetime, "Environment": environment}
    detached.start(UNIT, {**_PROPERTIES, **limits}, detached.command(builder, _PACKAGE))


def _serves(work: Work, run_id: str) -> bool:
    """Tell whether the unit does this work already. What has failed in an earlier run may have been mended since."""
    spec, progress = stored_spec(), stored_progress()
    if not (spec and spec["work"] == work and detached.is_active(UNIT)):
        return False
    return spec["run"] == run_id or not (progress and (progress["error"] or progress["obstacle"]))


def start(
    *,
    due: dict[str, list[str]],
    kernels: list[str],
    unpack: dict[str, str],
    leaving: list[str],
    run_id: str,
    lifetime: int,
) -> Progress:
    """Have the node build ahead, unless it does so already. The unit ends by itself after `lifetime` seconds."""
    if dkms.is_moved():
        return _given_up("DKMS has its trees in another place")
    versions = dkms.source_versions(list(due))
    modules = [Module(name=name, version=versions.get(name), due=due[name]) for name in due]
    work = Work(modules=modules, kernels=kernels, files=_stored_files(unpack), leaving=leaving)
    if not _serves(work, run_id):
        stop()
        try:
            _launch(work, run_id, lifetime)
        except Refusal as refusal:
            stop()
            return _given_up(refusal.found)
    return wait(seconds=0)


def wait(*, seconds: float = 20) -> Progress:
    """Wait a while for the builds to end, and return their progress."""
    deadline = time.monotonic() + seconds
    while True:
        progress = stored_progress() or Progress(running=True, step="", error=None, obstacle=None)
        if not (progress["running"] and SPEC.exists() and time.monotonic() < deadline):
            break
        time.sleep(0.2)
    if progress["running"] and not detached.is_active(UNIT):
        return _given_up("the build was ended, perhaps by its memory limit or a reboot")
    return progress


def stop() -> None:
    """End the unit, and with it all that it has built."""
    if HOME.exists():
        run(reuse.STOP, timeout=600)
        shutil.rmtree(HOME, ignore_errors=True)  # if no unit came to own it
