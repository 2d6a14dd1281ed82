"""Transient systemd units, which outlive SSH, and a copy of the collection's code for them to run."""

from __future__ import annotations

import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Mapping, Sequence

from .commands import check, run, write

_MODULE_UTILS = __name__.rsplit(".", 2)[0]


def _in_the_copy(module: str, package: str) -> str:
    return module.replace(_MODULE_UTILS, package, 1)


def copy_code(directory: Path, package: str) -> None:
    """Copy the imported modules into a namespace package. So a program has to import at its start all that it needs."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{_MODULE_UTILS}.") and not hasattr(module, "__path__"):
            path = _in_the_copy(name, package).replace(".", "/")
            write(directory / f"{path}.py", inspect.getsource(module))


def command(program: ModuleType, package: str) -> list[str]:
    """Return the command that runs a module from the copy, whose directory has to be the working one."""
    return [sys.executable, "-B", "-m", _in_the_copy(program.__name__, package)]


def start(unit: str, properties: Mapping[str, object], argv: Sequence[str]) -> None:
    options = [f"--property={name}={value}" for name, value in properties.items()]
    check(["systemd-run", "--quiet", "--collect", f"--unit={unit}", *options, *argv])


def is_active(unit: str) -> bool:
    return run(["systemctl", "is-active", unit]).stdout.strip() not in ("inactive", "failed")
