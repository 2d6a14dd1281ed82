"""A private copy of the collection's node side, whose files, clock and programs are those of a simulated machine.

All of it is the product's own source, but for the functions named in `_REPLACED`.
"""

from __future__ import annotations

import builtins
import functools
import importlib
import importlib.machinery
import operator
import pathlib
import sys
import types

from ansible_collections.accel.nodes.plugins.module_utils import _errors

from . import library
from .paths import current, open_file

_PACKAGE = "simulated_plugins"
# By module: each function, and the machine's method that takes its place.
_REPLACED = {
    "_system.commands": {"run": "shell.run", "which": "shell.which", "write": "write", "read_bytes": "read_bytes"},
    "_system.job": {"start": "job.start", "wait": "job.wait", "running": "job.is_running", "forget": "job.forget"},
    "_os_upgrade.volumes": {"device_of": "device_of"},
    "_bundle.images": {"observe": "images.observe", "load": "images.load"},
    "_hardware.pci": {"discover": "devices.discover", "bridges": "devices.bridges"},
    "_hardware.machine": {"observe": "devices.describe_machine"},
    "_system.activity": {"observe": "activity"},
    "_packages.apt_sources": {"PrivateApt": "apt.private"},
    "_packages.apt_status": {"option": "apt.status_option"},
    "_packages.dpkg": {"observe": "dpkg.database", "lock_holder": "dpkg.lock_holder"},
    "_boot.dkms": {
        name: f"dkms.{name}" for name in ("survey", "module", "start", "require", "registrations", "source_versions")
    },
    "_build_ahead.control": {name: f"ahead.{name}" for name in ("start", "wait", "stop")},
    "_boot.initramfs": {"require_root_drivers": "grub.require_initramfs"},
    "_vendors.amd": {"observe": "devices.observe"},
    "_vendors.nvidia": {"fabric": "devices.fabric"},
    "_hardware.kernel_log": {"read": "devices.kernel_log"},
}
# For speed: functions of their arguments alone, and functions that also read files and ask the machine's programs.
_PURE = {
    "_operations": ("find",),  # since every machine has the same package manager
    "_containerd.config_files": ("_imports",),
    "_boot.grub_config": ("entries",),
    "_containerd.outline": ("outlines",),
    "_containerd.toml": ("flatten",),
}
_OBSERVERS = {
    **dict.fromkeys(
        (
            "_vendors.ascend",
            "_boot.trial",
            "_containerd.reader",
            "_boot.modprobe",
            "_vendors.nvidia",
            "_system.platform",
        ),
        ("observe",),
    ),
    "_boot.secure_boot": ("signing",),
    "_packages.apt_sources": ("foreign", "automatic_updates"),
}
_DIGITS = b"0123456789abcdef"


def _of_the_machine(method: str):
    find = operator.attrgetter(method)

    def call(*arguments, **options):
        return find(current.machine)(*arguments, **options)

    return call


def _until_a_change(function):
    def remembered(*arguments, **options):
        machine, compute = current.machine, functools.partial(function, *arguments, **options)
        return machine.files.derive(function, (arguments, options, machine.condition()), compute)

    return remembered


def _pure(function):
    answers = {}

    def remembered(argument):
        key = tuple(argument.items()) if isinstance(argument, dict) else argument
        if key not in answers:
            if len(answers) > 1000:
                answers.clear()
            answers[key] = function(argument)
        return answers[key]

    return remembered


def _check_each_shape_once(journal) -> None:
    """Spare the check of a journal that differs only in its digits from one that has passed."""
    shapes, passed = journal.shape, set()

    def flaw(value, shape):
        key = hash(journal.JOURNAL.read_bytes().translate(None, _DIGITS))
        if key in passed or not (found := shapes.flaw(value, shape)):
            return passed.add(key)
        return found

    journal.shape = library.Module("_shape", flaw=flaw)


def _import(name, globals=None, locals=None, fromlist=(), level=0):
    if level == 0 and name in library.MODULES:
        return library.MODULES[name]
    return builtins.__import__(name, globals, locals, fromlist, level)


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import, "open": open_file}
        super().exec_module(module)
        short = module.__name__.removeprefix(f"{_PACKAGE}.module_utils.")
        for name, method in _REPLACED.get(short, {}).items():
            getattr(module, name)  # one that was renamed would otherwise run unreplaced
            setattr(module, name, _of_the_machine(method))
        for table, wrap in ((_PURE, _pure), (_OBSERVERS, _until_a_change)):
            for name in table.get(short, ()):
                setattr(module, name, wrap(getattr(module, name)))
        if short == "_system.watchdog":  # nothing hangs here, so the work needs no process of its own
            module.supervise = lambda calls, wary=False: [call.function() for call in calls]
        if short == "_state.journal":
            _check_each_shape_once(module)


class _Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if not name.startswith(f"{_PACKAGE}."):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


def _install() -> None:
    package = sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    package.__path__ = [str(pathlib.Path(_errors.__file__).parents[1])]
    sys.modules[f"{_PACKAGE}.module_utils._errors"] = _errors  # so that there is one Refusal
    sys.meta_path.insert(0, _Finder)


@functools.cache
def load(name: str, directory: str = "module_utils") -> types.ModuleType:
    """Return the private copy of a module, such as `_state.journal`. It works within `paths.current.pointed_at`."""
    return importlib.import_module(f"{_PACKAGE}.{directory}.{name}")


_install()
