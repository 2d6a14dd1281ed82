"""The Kubernetes distributions that generate containerd's configuration, and how a node shows them.

Sources: k0sproject/k0s@dff90cee pkg/component/worker/containerd; canonical/microk8s@d099c907
run-containerd-with-args; canonical/k8sd@1417866 pkg/k8sd/setup/containerd.go; siderolabs/talos@ad882317
pkg/machinery/constants; awslabs/amazon-eks-ami@81fec2e8 nodeadm; k3s-io/k3s@19e02598 pkg/agent/containerd.
"""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass
from typing import Iterable, Mapping

from .._system import commands
from .._vendors import registry
from . import service
from .service import Unit
from .toml import flatten

RANCHER = ("k3s", "rke2")
EMBEDDING = (*RANCHER, "k0s", "microk8s", "k8s-snap", "talos")  # each runs a containerd of its own
# The handlers that k3s and RKE2 add by themselves when, as they start, they find the program on their PATH.
DISCOVERED = {
    "crun": "crun",
    **{name: program for vendor in registry.VENDORS for name, program in vendor.k3s_handlers.items()},
}
# These run the kubelet too.
SERVERS = {
    "k3s.service": "k3s",
    "k3s-agent.service": "k3s",
    "rke2-server.service": "rke2",
    "rke2-agent.service": "rke2",
    "k0sworker.service": "k0s",
    "k0scontroller.service": "k0s",
}
_SERVICES = {
    **SERVERS,
    "snap.microk8s.daemon-containerd.service": "microk8s",
    "snap.k8s.containerd.service": "k8s-snap",
}
NODEADM = "nodeadm-config.service"
UNITS = (*_SERVICES, NODEADM)
_PATHS = {
    **{name: rf"/rancher/{name}/agent/etc/containerd/config[^/]*$" for name in RANCHER},
    "microk8s": r"/snap/microk8s/[^/]+/args/containerd\.toml$",
    "talos": r"/etc/cri/(containerd|conf\.d/cri)\.toml$",
}
_K0S_CONFIG = "/etc/k0s/containerd.toml"
_KUBESPRAY_FILES = ("/etc/kubernetes/kubelet.env", "/etc/kubernetes/kubelet-config.yaml")


@dataclass(frozen=True)
class Embedded:
    """A distribution's own containerd. `binary` is known where the operator can take the file over."""

    name: str
    unit: Unit
    path: str
    binary: str | None = None


def setting(paths: Iterable[str], key: str) -> str | None:
    """Return the last value that these YAML or JSON files give a key."""
    pattern = re.compile(rf"""(?:^|[{{,])[ \t]*"?{key}"?[ \t]*:[ \t]*["']?([^\s"',}}#]+)""", re.MULTILINE)
    values = [value for path in paths for value in pattern.findall(re.sub(r"#.*", "", commands.read(path) or ""))]
    return values[-1] if values else None


def _rancher(name: str, unit: Unit) -> Embedded | None:
    settings = [f"/etc/rancher/{name}/config.yaml", *sorted(glob.glob(f"/etc/rancher/{name}/config.yaml.d/*"))]
    if service.option(unit.argv, "container-runtime-endpoint") or setting(settings, "container-runtime-endpoint"):
        return None
    data = service.option(unit.argv, "data-dir", "d") or setting(settings, "data-dir") or f"/var/lib/rancher/{name}"
    return Embedded(name, unit, os.path.join(data, "agent/etc/containerd/config.toml"))


def _k0s(name: str, unit: Unit) -> Embedded | None:
    works = any(re.fullmatch(r"worker|--(enable-worker|single)(=true)?", word) for word in unit.argv)
    if not works or service.option(unit.argv, "cri-socket"):
        return None
    data = service.option(unit.argv, "data-dir") or "/var/lib/k0s"
    return Embedded(name, unit, _K0S_CONFIG, commands.which(os.path.join(data, "bin/containerd")))


def _snap(name: str, unit: Unit) -> Embedded:
    if name == "microk8s":
        return Embedded(name, unit, "/var/snap/microk8s/current/args/containerd.toml")
    arguments = (commands.read("/var/snap/k8s/common/args/containerd") or "").replace('"', "").split()
    return Embedded(name, unit, service.option(arguments, "config") or service.DEFAULT_CONFIG)


_FINDERS = {"k3s": _rancher, "rke2": _rancher, "k0s": _k0s, "microk8s": _snap, "k8s-snap": _snap}


def embedded(units: Mapping[str, Unit]) -> Embedded | None:
    """Find the distribution that runs a containerd of its own here."""
    for unit_name, name in _SERVICES.items():
        unit = units[unit_name]
        if (unit.active or unit.enabled) and (found := _FINDERS[name](name, unit)):
            return found
    return None


def binary_for(path: str, units: Mapping[str, Unit]) -> str | None:
    """Find the containerd that can judge this file."""
    running = embedded(units)
    if running and os.path.realpath(path) == os.path.realpath(running.path):
        return running.binary
    return service.binary_of(units[service.UNIT])


def of_file(path: str, text: str | None, units: Mapping[str, Unit], *, in_use: bool) -> str | None:
    """Name the program that generates this file. k0s leaves one without its marker to the operator."""
    if text is None and path.endswith(_K0S_CONFIG):
        return "k0s"
    text = text or ""
    if text.splitlines()[:1] == ["# k0s_managed=true"]:
        return "k0s"
    if in_use and (running := embedded(units)):
        return None if running.name == "k0s" else running.name
    if banner := re.search(r"^# File generated by (k3s|rke2)\. DO NOT EDIT", text, re.MULTILINE):
        return banner.group(1)
    if named := next((name for name, pattern in _PATHS.items() if re.search(pattern, path)), None):
        return named
    if path == service.DEFAULT_CONFIG and units[NODEADM].enabled:
        return "nodeadm"
    # Kubespray's template has no banner. kind also has a cri-base.json, but does not set the line size.
    spec = os.path.join(os.path.dirname(path), "cri-base.json")
    if spec in text and "max_container_log_line_size" in text and os.path.exists(spec):
        return "kubespray"
    return "kubespray" if text and in_use and all(map(os.path.exists, _KUBESPRAY_FILES)) else None


def fixed_template(path: str) -> str | None:
    """Find a template of the operator's that keeps k3s or RKE2 from adding handlers."""
    for name in ("config-v3.toml.tmpl", "config.toml.tmpl"):
        template = os.path.join(os.path.dirname(path), name)
        if (text := commands.read(template)) is not None:
            return None if re.search(r'template\s+"base"|\.ExtraRuntimes', text) else template
    return None


def undiscovered(running: Embedded, texts: Iterable[str]) -> dict[str, bool]:
    """List the handlers that k3s or RKE2 could add and has not, each with whether a start may yet add it.

    One that started after the program came, and did not find it, would not find it the next time either.
    """
    present = {key[-2] for text in texts for key in flatten(text) if key[-3:-2] == ("runtimes",)}

    def is_awaited(program: str) -> bool:
        found = commands.which(program)
        return not (found and running.unit.active and os.stat(found).st_ctime < running.unit.started)

    adds = not fixed_template(running.path)
    return {name: adds and is_awaited(program) for name, program in DISCOVERED.items() if name not in present}
