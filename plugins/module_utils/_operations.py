"""The operations that the controller can ask of a node, by name.

A node compiles what it imports on every call, so each operation's module is imported when it is asked for.
"""

from __future__ import annotations

import importlib
from pathlib import Path
from types import ModuleType
from typing import Callable, Mapping

from ._system.commands import check, write


def _packed() -> None:
    """Show Ansible the modules that are loaded by name, so that it sends them to the node. It is never called."""
    from . import _observation  # noqa: F401
    from ._boot import dkms, initramfs, secure_boot, trial  # noqa: F401
    from ._build_ahead import control  # noqa: F401
    from ._bundle import images, system  # noqa: F401
    from ._kubelet import change  # noqa: F401
    from ._os_upgrade import interfaces, steps, way_back  # noqa: F401
    from ._packages import managers, model, private_store  # noqa: F401
    from ._state import artifacts, journal, lock  # noqa: F401
    from ._system import activity, job, uninstall, writable  # noqa: F401
    from ._vendors import payload  # noqa: F401


def _module(name: str) -> ModuleType:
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


def _run_job(*, steps: list[Mapping[str, object]]) -> object:
    job = _module("_system.job")
    return job.start([job.Step(**step) for step in steps])


_OWN: dict[str, Callable[..., object]] = {"file": _file, "key": _key, "commands": _commands, "job": _run_job}
FUNCTIONS = {
    "observe": "_observation.observe",
    "activity": "_system.activity.observe",
    "build": "_boot.dkms.start",
    **{f"{name}_build_ahead": f"_build_ahead.control.{name}" for name in ("start", "wait", "stop")},
    "wait_for_job": "_system.job.wait",
    "require_modules": "_boot.dkms.require",
    "require_root_drivers": "_boot.initramfs.require_root_drivers",
    "require_trusted": "_boot.secure_boot.require_trusted",
    "confirm_boot": "_boot.trial.confirm",
    **{name: f"_boot.trial.{name}" for name in ("pin", "arm", "disarm", "commit", "logged_boots")},
    **{name: f"_state.journal.{name}" for name in ("begin", "note", "restore_files", "close")},
    "restart_kubelet": "_kubelet.change.restart",
    **{f"os_{name}": f"_os_upgrade.steps.{name}" for name in ("begin", "run_command", "arrive", "end")},
    "stop_return_timer": "_system.job.stop_return_timer",
    "os_return": "_os_upgrade.way_back.go",
    "require_same_interfaces": "_os_upgrade.interfaces.require_same_names",
    "describe_system": "_bundle.system.describe",
    "load_image": "_bundle.images.load",
    "close_store": "_packages.private_store.close",
    "require_writable": "_system.writable.require",
    "unlock": "_state.lock.release",
    "lacking_artifacts": "_state.artifacts.lacking",
    "make_room": "_state.artifacts.make_room",
    "tag_artifacts": "_state.artifacts.tag",
    "prune_artifacts": "_state.artifacts.prune",
    **{name: f"_system.uninstall.{name}" for name in ("traces", "release_boot", "remove_files", "forget")},
}
OF_THE_MANAGER = {
    "wait_for_apt": "wait_for_lock",
    "transaction": "start",
    **{name: name for name in ("kernels_on_offer", "prepare", "require_stored", "prune", "hold")},
}
OF_THE_UPGRADER = {f"release_{name}": name for name in ("offers", "prepare", "switch")}


def _location(name: str) -> str:
    """Return MODULE.FUNCTION for an operation that is generic or a vendor's."""
    if name in FUNCTIONS:
        return FUNCTIONS[name]
    from ._vendors.registry import VENDORS

    operations = {operation: place for vendor in VENDORS for operation, place in vendor.operations.items()}
    return f"_vendors.{operations[name]}"


def find(name: str) -> Callable[..., object]:
    """Return the function of an operation."""
    found: Callable[..., object]
    if name in _OWN:
        found = _OWN[name]
    elif name in OF_THE_MANAGER:
        found = getattr(_module("_packages.managers").current(), OF_THE_MANAGER[name])
    elif name in OF_THE_UPGRADER:
        found = getattr(_module("_packages.managers").upgrader(), OF_THE_UPGRADER[name])
    else:
        module, _, function = _location(name).rpartition(".")
        found = getattr(_module(module), function)
    return found
