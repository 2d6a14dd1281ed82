"""Logs and tool output for a support archive. Only what is listed here, or in a vendor's `support`, is read."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Sequence

from .._containerd.toml import secrets_in
from .._state.journal import STATE
from .._vendors import registry
from .._vendors.declaration import Support
from . import secrets
from .commands import NOT_FOUND, read_end, run

_LIMIT = 1 << 20  # of each text, its end
_UNITS = ("containerd", "kubelet", "k3s", "k3s-agent", "rke2-agent")
_COMMANDS = {"dmesg": ["dmesg"], "dkms": ["dkms", "status"], "lspci": ["lspci", "-nnk"]}
_FILES = (f"{STATE}/job.log", "/var/lib/dkms/*/*/build/make.log")
# Never archived. Their secrets are learnt, so that they can be removed from the logs.
_HOLDING_SECRETS = (
    "/etc/containerd/**/*.toml",
    "/etc/k0s/**/*.toml",
    "/etc/rancher/*/*.yaml",
    "/var/lib/rancher/*/agent/etc/containerd/**/*.toml",
    "/var/snap/microk8s/current/args/**/*.toml",
    "/var/lib/kubelet/config.json",
    "/root/.docker/config.json",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d/*",
    "/etc/apt/apt.conf.d/*",
    "/etc/apt/sources.list.d/*",
    "/etc/yum.repos.d/*",
    "/etc/dnf/dnf.conf",
    "/etc/environment",
    "/etc/systemd/system/*.service.d/*.conf",
)


def _packed() -> None:
    """Show Ansible the modules that are loaded by name, so that it sends them to the node. It is never called."""
    from .._vendors import payload  # noqa: F401


def _commands(parts: Sequence[Support]) -> dict[str, Sequence[str]]:
    devices = " ".join(pattern for part in parts for pattern in part.devices)
    units = [*_UNITS, *(unit for part in parts for unit in part.units)]
    return {
        **_COMMANDS,
        "devices": ["sh", "-c", f"ls -ln {devices} 2>/dev/null"],
        **{name: argv for part in parts for name, argv in part.commands.items()},
        **{unit: ["journalctl", "-b", "-q", "--no-pager", "--lines=2000", f"--unit={unit}"] for unit in units},
    }


def _contents(patterns: Iterable[str]) -> dict[str, str]:
    paths = (path for pattern in patterns for path in sorted(Path("/").glob(pattern[1:])))
    return {str(path): read_end(path, _LIMIT) for path in paths if path.is_file()}


def known_secrets() -> set[str]:
    """Return the credentials in the node's own files, which a log could quote."""
    known: set[str] = set()
    for path, text in _contents(_HOLDING_SECRETS).items():
        known |= secrets_in(text) if path.endswith(".toml") else secrets.find(text)
    return known


def gather() -> dict[str, str]:
    """Return the texts by name, with credentials removed. Every vendor is asked, as a device may have left the bus."""
    parts: list[Support] = [registry.load(vendor.name).support() for vendor in registry.VENDORS]
    files = [*_FILES, *(pattern for part in parts for pattern in part.files)]
    texts = {path[1:].replace("/", "_"): text for path, text in _contents(files).items()}
    for name, argv in _commands(parts).items():
        output = run(argv, timeout=60)
        if output.rc != NOT_FOUND and (output.stdout or output.stderr):
            texts[f"{name}.txt"] = (output.stdout + output.stderr)[-_LIMIT:]
    known = known_secrets()
    return {name: secrets.scrub(text, known) for name, text in texts.items()}
