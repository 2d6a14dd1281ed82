"""What a node shows of containerd. Nothing here writes."""

from __future__ import annotations

import glob
import os
import time
from typing import Iterable, TypedDict

from .._errors import Refusal
from . import config_files as config
from . import owners, service
from .change import kept
from .outline import outlines
from .service import Unit

_KUBELET = "kubelet.service"
_KUBELET_CONFIGS = ("/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet-config.yaml")


class Outline(TypedDict):
    path: str
    text: str | None  # None for a file that does not exist


class Containerd(TypedDict):
    binary: str | None  # that can judge the file
    version: str | None
    service: bool
    active: bool
    service_path: str  # the root file that the daemon reads
    in_use: bool  # that is the one at `path`
    path: str
    files: list[Outline]  # the root file first
    checksum: str
    owner: str | None  # the program that generates it
    undiscovered: dict[str, bool]
    fixed_template: str | None
    cgroup_driver: str | None  # the kubelet's
    cri: bool | None  # whether it is up; None where it cannot be asked
    stale: bool  # a file is newer than the daemon
    interrupted: bool  # an edit still awaits its restart


def observe(path: str | None = None) -> Containerd:
    """Return containerd's state, for the file at `path` or else the one in use. Of the texts it has only outlines."""
    if path and not os.path.isabs(path):
        raise Refusal(f"The configuration path is {path!r}", "an absolute path", "Give the full path of config.toml")
    units = service.units(service.UNIT, _KUBELET, *owners.UNITS)
    unit = units[service.UNIT]
    embedded = owners.embedded(units)
    service_path = embedded.path if embedded else service.config_of(unit)
    path = os.path.normpath(path) if path else service_path
    in_use = os.path.realpath(path) == os.path.realpath(service_path)
    owner = owners.of_file(path, config.read(path), units, in_use=in_use)
    reader = embedded if in_use else None
    if reader or owner in owners.EMBEDDING:
        unit = Unit()  # a containerd.service beside them is Docker's, and says nothing about this file
    binary = None if owner in owners.EMBEDDING else owners.binary_for(path, units)
    version = config.version_of(binary) if binary else None
    files = config.load(path, version)
    texts = [each or "" for each in files.values()]
    ctr = service.ctr_command(unit, texts) if unit.active and in_use else None
    return {
        "binary": binary,
        "version": version,
        "service": unit.loaded,
        "active": unit.active,
        "service_path": service_path,
        "in_use": in_use,
        "path": path,
        "files": [{"path": name, "text": each} for name, each in outlines(files).items()],
        "checksum": config.checksum(files),
        "owner": owner,
        "undiscovered": owners.undiscovered(reader, texts) if reader and owner in owners.RANCHER else {},
        "fixed_template": owners.fixed_template(path) if owner in owners.RANCHER else None,
        "cgroup_driver": _cgroup_driver(units[_KUBELET]),
        "cri": service.cri_problem(ctr) is None if ctr else None,
        "stale": unit.active and _changed_since(files, unit.started),
        "interrupted": kept(path, files[path]) is not None,
    }


def client() -> list[str] | None:
    """Return the command that reaches containerd.service, if that runs."""
    unit = service.units(service.UNIT)[service.UNIT]
    return service.ctr_command(unit, [config.read(service.config_of(unit)) or ""]) if unit.active else None


def _cgroup_driver(kubelet: Unit) -> str | None:
    """Return the kubelet's cgroup driver, or None when no kubelet is configured yet."""
    named = service.option(kubelet.argv, "config")
    paths = [path for path in ([named] if named else _KUBELET_CONFIGS) if os.path.exists(path)]
    directory = service.option(kubelet.argv, "config-dir")
    if directory:
        paths += sorted(glob.glob(os.path.join(directory, "*.conf")))
    default = "cgroupfs" if paths else None
    return service.option(kubelet.argv, "cgroup-driver") or owners.setting(paths, "cgroupDriver") or default


def _changed_since(paths: Iterable[str], started: float) -> bool:
    # A time in the future would ask for a restart on every run.
    return any(os.path.exists(path) and started < os.path.getmtime(path) <= time.time() for path in paths)
