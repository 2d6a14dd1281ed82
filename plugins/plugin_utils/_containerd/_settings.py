"""Which settings of the CRI table have to change."""

from __future__ import annotations

from ...module_utils._errors import Refusal
from ._config import CDI, DEFAULT, RUNTIMES, Config
from ._toml import Key, Setting, Table, get, leaves, updated
from ._wanted import Handler, Wanted

RUNC_TYPE = "io.containerd.runc.v2"
_RUNC_TYPES = (RUNC_TYPE, "io.containerd.runc.v1")
BINARY: Key = ("options", "BinaryName")
SYSTEMD: Key = ("options", "SystemdCgroup")

# 1.x drops its built-in runc as soon as a file names any runtime. This is the built-in one, written out. It has an
# option because containerd guesses the cgroup driver of a runtime that has none.
_RUNC: list[Setting] = [((*RUNTIMES, "runc", "runtime_type"), RUNC_TYPE), ((*RUNTIMES, "runc", *BINARY), "")]


def needed(config: Config, wanted: Wanted, unwanted: list[str], cgroup_driver: str | None) -> list[Setting]:
    """Return the settings that give the wanted state and remove the unwanted handlers, with keys from the CRI table."""
    cri = config.cri()
    runtimes = get(cri, RUNTIMES) or {}
    settings: list[Setting] = [((*RUNTIMES, name), None) for name in unwanted]
    for handler in dict.fromkeys(wanted.handlers):
        settings += _handler(handler, runtimes.get(handler.name), _model(cri), cgroup_driver)
    if settings and runtimes.keys() <= set(unwanted):
        settings = _RUNC + settings
    settings += _default(config, updated(cri, settings), wanted, unwanted)
    return settings + _cdi(config, cri, wanted.cdi)


def _model(cri: Table) -> Table:
    """Return the runtime that new handlers take after: runc, or else a default that is like it."""
    for name in ("runc", get(cri, DEFAULT)):
        runtime = get(cri, (*RUNTIMES, name))
        if runtime and runtime.get("runtime_type", RUNC_TYPE) in _RUNC_TYPES:
            return dict(runtime)
    return {}


def _handler(handler: Handler, present: Table | None, model: Table, cgroup_driver: str | None) -> list[Setting]:
    values = dict(leaves(model)) if present is None else {}
    kind = (model if present is None else present).get("runtime_type") or RUNC_TYPE
    if kind not in _RUNC_TYPES:
        raise Refusal(
            f"The runtime handler {handler.name} exists with runtime_type {kind}",
            f"{RUNC_TYPE}, the type that takes a binary",
            "Choose another name, or remove that handler",
        )
    values.update({("runtime_type",): kind, BINARY: handler.binary})
    systemd = get(model, SYSTEMD)
    if systemd is None and cgroup_driver and get(present, SYSTEMD) is None:
        systemd = cgroup_driver == "systemd"
    if systemd is not None and (present is None or systemd != bool(get(present, SYSTEMD))):
        values[SYSTEMD] = systemd
    ordered = sorted(values.items(), key=lambda setting: len(setting[0]))
    return [((*RUNTIMES, handler.name, *key), value) for key, value in ordered if get(present, key) != value]


def _default(config: Config, cri: Table, wanted: Wanted, unwanted: list[str]) -> list[Setting]:
    current = get(cri, DEFAULT) or "runc"
    default = wanted.default or ("runc" if current in unwanted else None)
    if default is None:
        return []
    names = set(get(cri, RUNTIMES) or {})
    if not names or config.series >= (2, 0):
        names.add("runc")
    if default not in names:
        raise Refusal(
            f"The default runtime would be {default}, which {config.root.path} would not define",
            f"one of {', '.join(sorted(names))}",
            "Set container_runtime_default to one of them, or add it to container_runtime_handlers",
        )
    if default != current and get(cri, ("containerd", "default_runtime", "runtime_type")) and config.series < (2, 0):
        raise Refusal(
            f"{config.root.path} fills the deprecated table default_runtime, which overrides default_runtime_name",
            "that table to be empty",
            "Move its settings to a table under runtimes and run again",
        )
    return [] if default == current else [(DEFAULT, default)]


def _cdi(config: Config, cri: Table, wanted: bool | None) -> list[Setting]:
    if config.series < (1, 7):
        if wanted:
            raise Refusal(
                f"CDI is wanted, and containerd is {'.'.join(map(str, config.series))}",
                "containerd 1.7 or later",
                "Upgrade containerd, or unset container_runtime_cdi",
            )
        return []
    return [] if wanted in (None, cri.get(CDI[0], config.series >= (2, 0))) else [(CDI, wanted)]
