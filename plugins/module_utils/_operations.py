"""The operations that the controller can ask of a node, by name.

A node compiles what it imports on every call, so each operation's module is imported when it is asked for.
"""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Callable

from ._system.commands import check, write


def _packed() -> None:
    """Never called: Ansible sends a node the modules that it sees imported."""
    from . import _observation  # noqa: F401
    from ._boot import dkms, initramfs, trial  # noqa: F401
    from ._packages import managers, model  # noqa: F401
    from ._state import artifacts, journal, lock  # noqa: F401
    from ._system import activity, job, uninstall, writable  # noqa: F401
    from ._vendors import ascend, mellanox, nvidia  # noqa: F401


def _module(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{name}")


def _file(*, path: str, content: str | None, mode: int = 0o644) -> None:
    if content is None:
        Path(path).unlink(missing_ok=True)
    else:
        write(path, content, mode)


def _key(*, path: str) -> None:
    write(path, (_module("_packages.model").KEYS / Path(path).name).read_bytes())


def _commands(*, commands: list[list[str]]) -> None:
    for argv in commands:
        check(argv, timeout=300)


def _run_job(*, steps: list[dict[str, Any]]) -> Any:
    job = _module("_system.job")
    return job.start([job.Step(**step) for step in steps])


_OWN: dict[str, Callable[..., Any]] = {"file": _file, "key": _key, "commands": _commands, "job": _run_job}
FUNCTIONS = {
    "observe": "_observation.observe",
    "activity": "_system.activity.observe",
    "build": "_boot.dkms.start",
    "wait_for_job": "_system.job.wait",
    "require_modules": "_boot.dkms.require",
    "require_root_drivers": "_boot.initramfs.require_root_drivers",
    "require_trusted": "_boot.secure_boot.require_trusted",
    "confirm_boot": "_boot.trial.confirm",
    **{name: f"_boot.trial.{name}" for name in ("pin", "arm", "disarm", "commit")},
    **{name: f"_state.journal.{name}" for name in ("begin", "note", "restore_files", "close")},
    "close_store": "_packages.private_store.close",
    "require_writable": "_system.writable.require",
    "unlock": "_state.lock.release",
}
OF_THE_MANAGER = {
    "wait_for_apt": "wait_for_lock",
    "transaction": "start",
    **{name: name for name in ("kernels_on_offer", "prepare", "require_stored", "prune", "hold")},
}
_WITH_TABLES = ("_state.artifacts", "_vendors.ascend", "_vendors.nvidia", "_vendors.mellanox", "_system.uninstall")


def find(name: str) -> Callable[..., Any]:
    found: Callable[..., Any]
    if name in FUNCTIONS:
        module, function = FUNCTIONS[name].rsplit(".", 1)
        found = getattr(_module(module), function)
    elif name in OF_THE_MANAGER:
        found = getattr(_module("_packages.managers").current(), OF_THE_MANAGER[name])
    else:
        tables = (_module(module).OPERATIONS for module in _WITH_TABLES)
        found = _OWN.get(name) or next(table[name] for table in tables if name in table)
    return found
