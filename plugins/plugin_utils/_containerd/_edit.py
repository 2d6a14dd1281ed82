"""From the observed files and the wanted state to an edit of the root file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._containerd.config_files import CRI_PLUGINS, CRI_V1
from ...module_utils._containerd.reader import Containerd
from ...module_utils._containerd.toml import BOM
from ...module_utils._errors import Refusal
from .._core.model import Diff
from . import _owners
from ._config import CDI, CRI_TABLE, DEFAULT, RUNTIMES, Config, File
from ._settings import BINARY, SYSTEMD, needed
from ._toml import Key, Setting, Table, get, leaves, render, rewrite, updated
from ._wanted import Wanted


@dataclass(frozen=True)
class Edit:
    """An edit of the root file.

    `args` are those of the module `_containerd_config`. They hold no text but what is added.
    """

    args: dict[str, Any]
    summary: str
    diff: Diff
    notes: tuple[str, ...]
    owned: tuple[str, ...]

    @property
    def changed(self) -> bool:
        return bool(self.args["splices"])


def edit(observed: Containerd, wanted: Wanted, *, take_over_option: str = "container_runtime_take_over") -> Edit:
    """Return the edit of the root file that gives the wanted state. It may be empty.

    Refuse a file that another program generates, and an edit that would not take effect. `take_over_option` is the
    name by which the user can have Kubespray's file edited all the same.
    """
    if observed["path"].endswith(".toml.tmpl"):
        raise Refusal(
            f"{observed['path']} is a template of k3s or RKE2, which is never edited",
            "the config.toml that is generated from it",
            "Leave the path unset, to have that file checked and be told what the template needs",
        )
    before = Config.of(observed)
    root = before.root
    owner = observed["owner"]
    foreign = owner is not None and not (owner == "kubespray" and wanted.take_over)
    present = get(before.cri(), RUNTIMES) or {}
    unwanted = [] if foreign else _unwanted(before, wanted, present)
    settings = needed(before, wanted, unwanted, observed["cgroup_driver"])
    if foreign and (settings or any(file.disables_cri for file in before.files)):
        raise _owners.refusal(observed, before, wanted, settings, take_over_option)

    changes = _enable_cri(before) + _placed(before, settings)
    text, splices = rewrite(root.text or "", changes, root.path)
    after = before.with_text(text) if changes else before
    notes = []
    if changes:
        _require_readable(after)
        _require_effect(before, after, settings, unwanted)
        notes = _cgroup_notes(after, observed["cgroup_driver"])
        if owner:
            notes.append(f"Kubespray generates {root.path}, and its next run undoes this edit.")
    return Edit(
        args={
            "path": root.path,
            "checksum": observed["checksum"],
            "splices": splices,
            "expect": _expected(after.cri(), wanted),
            "touched": _touched(settings),
        },
        summary=_summary(before, settings),
        diff=_diff(root, changes),
        notes=tuple(notes),
        owned=tuple(sorted({name for name in wanted.names if name in wanted.owned or name not in present})),
    )


def _unwanted(config: Config, wanted: Wanted, present: Table) -> list[str]:
    """Return the handlers to remove: those that earlier runs added to the root file, and that are wanted no more."""
    in_root = get(Config(config.root, (), config.release).cri(), RUNTIMES) or {}
    return [name for name in wanted.owned if name not in wanted.names and name in present and name in in_root]


def _touched(settings: Sequence[Setting]) -> list[list[str]]:
    """Return the key of each handler other than runc, and of each other setting, that the edit changes."""
    return [list(key) for key in dict.fromkeys(key[:3] for key, _ in settings if not _is_runc(key))]


def _diff(root: File, changes: Sequence[Setting]) -> Diff:
    old = [leaf for key, _ in changes for leaf in leaves(get(root.table, key), key)]
    return Diff(root.path, render(old), render([(key, value) for key, value in changes if value is not None]))


def _is_runc(key: Key) -> bool:
    return key[:3] == (*RUNTIMES, "runc")


def _enable_cri(config: Config) -> list[Setting]:
    for file in config.imports:
        if file.disables_cri:
            raise Refusal(
                f"{file.path}, which {config.root.path} imports, disables the CRI plugin",
                "CRI to be enabled, as kubelet needs it",
                "Take it out of disabled_plugins in that file",
            )
    kept = [name for name in config.root.disabled if name not in CRI_PLUGINS]
    return [(("disabled_plugins",), kept)] if config.root.disables_cri else []


def _placed(config: Config, settings: Sequence[Setting]) -> list[Setting]:
    """Return the settings under the root file's name for the CRI table, after the version line that they need."""
    if not settings:
        return []
    version = _version(config)
    line: list[Setting] = [(("version",), version)] if version != max(config.root.version, 1) else []
    return line + [(("plugins", CRI_TABLE[version], *key), value) for key, value in settings]


def _version(config: Config) -> int:
    """Return the config version to write in.

    A file without a version line is version 1. It becomes version 2 when that changes no name's meaning.
    """
    root = config.root
    if root.version > 1:
        return root.version
    if not root.table:
        return config.newest_version
    if any("." in name for name in root.plugins):
        raise Refusal(
            f"{root.path} is config version 1, as it has no higher version line, but uses later plugin names",
            "a version line that matches them, without which containerd can ignore those tables",
            f"Check their settings, then put version = {3 if CRI_TABLE[3] in root.plugins else 2} at the top",
        )
    names = [name for name in root.disabled if name != CRI_V1]
    for file in config.files:
        names += [*file.plugins, *file.table.get("required_plugins", []), *(file.disabled if file is not root else [])]
    if all("." in name for name in names):
        return 2
    if (2, 0) <= config.series < (2, 3):
        raise Refusal(
            f"{root.path} is config version 1, whose runtime settings containerd 2.0 to 2.2 ignore",
            "config version 2 or later",
            f"Put version = 2 at the top and use full plugin names, such as {CRI_TABLE[2]} for cri",
        )
    return 1


def _require_readable(config: Config) -> None:
    """Refuse files that this release of containerd would not start with."""
    root = config.root
    if config.release and root.version > config.newest_version:
        raise Refusal(
            f"{root.path} is config version {root.version}, and containerd is {'.'.join(map(str, config.release))}",
            f"version {config.newest_version} or lower",
            "Upgrade containerd, or restore the file that belongs to this release",
        )
    for file in config.files:
        if config.release and config.series >= (2, 0) and (file.text or "").startswith(BOM):
            raise Refusal(
                f"{file.path} starts with a byte order mark, which containerd 2 rejects",
                "UTF-8 without one",
                "Save the file without it and run again",
            )
        if config.series >= (2, 3) and 0 < root.version < file.version:
            raise Refusal(
                f"{file.path} is config version {file.version}, and {root.path} is version {root.version}",
                "no import newer than the root file, as containerd does not start otherwise",
                "Give both files the same version",
            )


def _require_effect(before: Config, after: Config, settings: Sequence[Setting], removed: Sequence[str]) -> None:
    """Refuse an edit whose effect, with the imports, is other than the settings."""
    # A handler that an import defines as well is not ours to remove there.
    ignore: list[Setting] = [((*RUNTIMES, name), None) for name in removed]
    if dict(leaves(updated(after.cri(), ignore))) == dict(leaves(updated(before.cri(), settings))):
        return
    root = after.root
    culprits = [
        file.path
        for file in after.imports
        if file.plugins.keys() & set(CRI_PLUGINS) or file.version not in (0, root.version)
    ]
    if after.series < (2, 0):
        rule = "containerd 1.x takes the whole CRI table from the last file that has one"
    else:
        rule = "imports override the root file, and files of different config versions hide each other's runtimes"
    lines = render([(key, value) for key, value in settings if value is not None])
    steps = [f"remove the handler {name}" for name in removed] + ([f"set in the CRI table\n{lines}"] if lines else [])
    raise Refusal(
        f"An edit of {root.path} would not take effect as meant, because of {', '.join(culprits) or 'its layout'}: "
        + rule,
        "",
        f"Move those settings into {root.path}, or in {(culprits or [root.path])[-1]} {' and '.join(steps)}",
    )


def _expected(cri: Table, wanted: Wanted) -> list[dict[str, object]]:
    """Return the values that containerd must report after the edit."""
    keys = [(*RUNTIMES, name, *key) for name in wanted.names for key in (("runtime_type",), BINARY, SYSTEMD)]
    keys += [key for key, value in ((DEFAULT, wanted.default), (CDI, wanted.cdi)) if value is not None]
    return [{"key": list(key), "value": get(cri, key)} for key in keys if get(cri, key) is not None]


def _cgroup_notes(config: Config, cgroup_driver: str | None) -> list[str]:
    runtimes = get(config.cri(), RUNTIMES) or {"runc": {}}
    if cgroup_driver is None or "runc" not in runtimes:
        return []
    systemd = cgroup_driver == "systemd"
    if bool(get(runtimes["runc"], SYSTEMD)) == systemd:
        return []
    return [
        f"kubelet's cgroup driver is {cgroup_driver} and runc's is not, which can make pods restart. runc is left "
        f"as it is: set SystemdCgroup = {str(systemd).lower()} in its options in {config.root.path}."
    ]


def _summary(config: Config, settings: Sequence[Setting]) -> str:
    parts = ["enable CRI"] if config.root.disables_cri else []
    for key, value in settings:
        if key == DEFAULT:
            parts.append(f"make {value} the default runtime")
        elif key == CDI:
            parts.append("enable CDI" if value else "disable CDI")
        elif not _is_runc(key):
            verb = "update" if get(config.cri(), key[:3]) else "add"
            parts.append(f"remove runtime {key[2]}" if value is None else f"{verb} runtime {key[2]}")
    return ", ".join(dict.fromkeys(parts))
