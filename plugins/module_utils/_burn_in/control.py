"""Starting, following and collecting a node's burn-in."""

from __future__ import annotations

import json
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any, Callable

from .._errors import Refusal
from .._state import journal
from .._system import detached, platform
from .._system.commands import available_memory, boot_id, check, read, run, search_path, tail, write
from . import evidence, runner, sensors
from .specification import CUT, ENDED, FORMAT, HOME, UNIT, LoadInspection, LoadProgress, Round, Spec, Task

_KEPT = 128 * 1024  # of each end of an output
_LISTING = 900  # seconds for the contents of one package, which may unpack to gigabytes
_REHEARSAL = 300  # seconds, in which PyTorch has to load from a cold or shared disk
_PACKAGE = "accel_nodes_load"  # a namespace package, which holds the runner's copy of the code


def _packed() -> None:
    """Show Ansible the modules that are loaded by name, so that it sends them to the node. It is never called."""
    from .._vendors import payload  # noqa: F401


def inspection(*, vendor: str, programs: list[str], paths: list[str]) -> LoadInspection:
    """Return what it takes to plan the load: each program's path, the free memory, and the vendor's own keys."""
    path = os.pathsep.join([*paths, search_path()])
    return {
        "programs": {name: shutil.which(name, path=path) for name in programs},
        "free_mib": available_memory() >> 20,
        "vendor": sensors.of_vendor(vendor).inspect(),
    }


def rehearse(*, script: str) -> str:
    """Run a script that changes nothing, and return its last words if it fails."""
    output = run(["sh", "-c", script], timeout=_REHEARSAL)
    return (tail(output.stderr, 1) or f"it exited with {output.rc}") if output.rc else ""


def _stored_files(name: str, version: str) -> list[str]:
    if platform.is_rpm():
        from .._packages import rpm_store

        argv = ["rpm", "-qpl", "--nosignature", str(rpm_store.path(name, version))]
        return check(argv, timeout=_LISTING).splitlines()
    from .._packages import deb_store

    listing = check(["dpkg-deb", "--contents", str(deb_store.path(name, version))], timeout=_LISTING)
    return re.findall(r"^[^d].*? \.(/.*?)(?: (?:->|link to) .*)?$", listing, re.MULTILINE)


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def not_packaged(*, programs: list[str], packages: list[list[str]]) -> list[str]:
    """Return the programs that none of these downloaded packages holds. mpirun.openmpi counts, since it gets a link."""
    for name, version in packages:
        if programs:
            held = set(map(_stem, _stored_files(name, version)))
            programs = [program for program in programs if _stem(program) not in held]
    return programs


def undo_with_the_stack(*, packages: list[str]) -> None:
    """Have a rollback of the last change remove these too. They depend on what that change installed."""
    if previous := journal.load()["previous"]:
        previous["packages"] = {**dict.fromkeys(packages), **previous["packages"]}
        previous["drivers"] = sorted({*previous["drivers"], *packages})
        journal.note(top={"previous": previous})


def _load(path: Path) -> Any:
    return json.loads(read(path) or "null")


def _rounds() -> list[Path]:
    return sorted(HOME.glob("round-*"))


def _launch(spec: Spec, steps: list[list[Task]]) -> None:
    directory = HOME / f"round-{len(_rounds()) + 1}"
    write(directory / "steps.json", json.dumps(steps), 0o600)
    for name, content in spec.get("files", {}).items():
        write(directory / name, content, 0o600)
    for_tasks = sum(max(task["timeout"] for task in step) for step in steps)
    for_pods = sum(spec["pod_patience"] for step in steps if step[0]["image"])
    properties = {
        "WorkingDirectory": HOME,
        "RuntimeMaxSec": for_tasks + for_pods + 600,
        "KillMode": "mixed",
        "LimitMEMLOCK": "infinity",
        "ExecStopPost": f"{shutil.which('touch')} {directory / ENDED}",
    }
    detached.start(UNIT, properties, [*detached.command(runner, _PACKAGE), str(directory)])


def _require_idle() -> None:
    if detached.is_active(UNIT):
        raise Refusal(f"{UNIT} is running already", "", f"Wait for it, or `systemctl stop {UNIT}`")


def start(*, spec: Spec, record: dict[str, object]) -> None:
    """Start the load. The journal learns of the run in the same call, so that no load runs without a record."""
    _require_idle()
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir(mode=0o700, parents=True)
    write(HOME / "spec.json", json.dumps(spec), 0o600)
    detached.copy_code(HOME, _PACKAGE)
    journal.note(top={"burn_in": record})
    _launch(spec, spec["steps"])


def retry(*, steps: list[list[Task]]) -> None:
    """Start another round of the same run."""
    _require_idle()
    if not (spec := _spec()):
        raise Refusal(f"{HOME} holds no burn-in", "", "Run burn_in.yml again")
    detached.copy_code(HOME, _PACKAGE)  # the release that started the run may have laid its copy out otherwise
    _launch(spec, steps)


def _spec() -> Spec | None:
    """Return the run's Spec, or None where there is no run. Refuse one of another format."""
    spec: Spec | None = _load(HOME / "spec.json")
    if spec and spec.get("format") != FORMAT:
        found = f"The burn-in in {HOME} has format {spec.get('format')}"
        raise Refusal(found, f"format {FORMAT}", "Use the release that started it, or a later")
    return spec


def _output(path: Path) -> str:
    """Return a log, without its middle if it is long."""
    if path.is_symlink() or not path.is_file():  # a pod can write here too
        return ""
    with path.open("rb") as stream:
        if path.stat().st_size <= 2 * _KEPT:
            return stream.read().decode("utf-8", "replace")
        head = stream.read(_KEPT)
        stream.seek(-_KEPT, os.SEEK_END)
        ends = re.sub(rb"[^\r\n]*\Z", b"", head[-4096:]), re.sub(rb"\A[^\r\n]*", b"", stream.read())
        return (head[:-4096] + ends[0] + CUT.encode() + ends[1]).decode("utf-8", "replace")


def _round(directory: Path, *, whole: bool) -> Round:
    steps = _load(directory / "steps.json") or []
    found = Round(steps=steps, status=_load(directory / "status.json"), outputs={}, counters=[])
    if whole:
        found["outputs"] = {task["id"]: _output(directory / f"{task['id']}.log") for step in steps for task in step}
        found["counters"] = [
            each for name in ("before", "after") if (each := _load(directory / f"counters-{name}.json"))
        ]
    return found


def follow(*, seconds: float) -> LoadProgress:
    """Wait a while for the unit to end. Outputs and counters come once it has."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not all((directory / ENDED).exists() for directory in _rounds()):
        time.sleep(0.2)
    active = detached.is_active(UNIT)
    return {
        "active": active,
        "boot_id": boot_id(),
        "spec": _spec(),
        "rounds": [_round(directory, whole=not active) for directory in _rounds()],
    }


def gather_evidence(*, run_id: str, addresses: list[str], quotes: list[str]) -> evidence.Evidence:
    """Collect the evidence about these devices, with the logs of that run and of no earlier one."""
    spec = _spec() if run_id else None
    if not spec or spec["run"] != run_id:
        return evidence.gather(None, [], addresses, quotes)
    return evidence.gather(spec, [_round(directory, whole=True) for directory in _rounds()], addresses, quotes)


OPERATIONS: dict[str, Callable[..., object]] = {
    "look": inspection,
    "not_packaged": not_packaged,
    "rehearse": rehearse,
    "undo_with_the_stack": undo_with_the_stack,
    "start": start,
    "retry": retry,
    "follow": follow,
    "evidence": gather_evidence,
}
