"""Logs and tool output for a support archive. Only what is listed here is read."""

from __future__ import annotations

from pathlib import Path

from .._containerd.toml import secrets_in
from .._state.journal import STATE
from .._vendors import amd
from . import secrets
from .commands import NOT_FOUND, read_end, run

_LIMIT = 1 << 20  # of each text, its end
_UNITS = ("containerd", "kubelet", "k3s", "k3s-agent", "rke2-agent", "nvidia-fabricmanager", "nvidia-persistenced")
_COMMANDS = {
    "dmesg": ["dmesg"],
    "dkms": ["dkms", "status"],
    "lspci": ["lspci", "-nnk"],
    "devices": ["sh", "-c", "ls -ln /dev/kfd /dev/dri /dev/nvidia* /dev/davinci* /dev/infiniband 2>/dev/null"],
    "nvidia-smi": ["nvidia-smi", "-q"],
    "npu-smi": ["npu-smi", "info"],
    "ibstat": ["ibstat"],
    **{unit: ["journalctl", "-b", "-q", "--no-pager", "--lines=2000", f"--unit={unit}"] for unit in _UNITS},
}
_FILES = (f"{STATE}/job.log", "/var/lib/dkms/*/*/build/make.log", "/var/log/ascend_seclog/ascend_install.log")
# Never archived. Their secrets are learnt, so that they can be removed from the logs.
_HOLDING_SECRETS = (
    *(
        "/etc/containerd/**/*.toml",
        "/etc/k0s/**/*.toml",
        "/etc/rancher/*/*.yaml",
        "/var/lib/rancher/*/agent/etc/containerd/**/*.toml",
        "/var/snap/microk8s/current/args/**/*.toml",
        "/var/lib/kubelet/config.json",
        "/root/.docker/config.json",
    ),
    *("/etc/apt/auth.conf", "/etc/apt/auth.conf.d/*", "/etc/apt/apt.conf.d/*", "/etc/apt/sources.list.d/*"),
    *("/etc/yum.repos.d/*", "/etc/dnf/dnf.conf", "/etc/environment", "/etc/systemd/system/*.service.d/*.conf"),
)


def _contents(patterns: tuple[str, ...]) -> dict[str, str]:
    paths = (path for pattern in patterns for path in sorted(Path("/").glob(pattern[1:])))
    return {str(path): read_end(path, _LIMIT) for path in paths if path.is_file()}


def gather() -> dict[str, str]:
    """Texts by name, with credentials removed."""
    texts = {path[1:].replace("/", "_"): text for path, text in _contents(_FILES).items()}
    for name, argv in {**_COMMANDS, "rocminfo": [amd.find_program("rocminfo") or "rocminfo"]}.items():
        output = run(argv, timeout=60)
        if output.rc != NOT_FOUND and (output.stdout or output.stderr):
            texts[f"{name}.txt"] = (output.stdout + output.stderr)[-_LIMIT:]
    known: set[str] = set()
    for path, text in _contents(_HOLDING_SECRETS).items():
        known |= secrets_in(text) if path.endswith(".toml") else secrets.find(text)
    return {name: secrets.scrub(text, known) for name, text in texts.items()}
