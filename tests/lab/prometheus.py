"""Prometheus' programs, unpacked into the cache so that no service starts on the host."""

from __future__ import annotations

import shutil
from pathlib import Path

from . import cache, conda, host_packages

_PACKAGES = ("prometheus", "prometheus-node-exporter", "promtool")  # promtool is a package of its own after Debian 12


def server() -> Path:
    """conda-forge's, since Debian builds it without Kubernetes discovery."""
    return conda.programs("prometheus-server", ("prometheus",), ("prometheus",)) / "prometheus"


def programs() -> Path:
    """A directory with Debian's promtool and prometheus-node-exporter."""

    def build(directory: Path) -> None:
        host_packages.unpack(directory / "root", _PACKAGES, optional=("promtool",))
        for name in _PACKAGES[1:]:
            (directory / "root/usr/bin" / name).rename(directory / name)
        shutil.rmtree(directory / "root")

    return cache.artefact("prometheus", _PACKAGES, build)


def alertmanager() -> list[str | Path]:
    """The command that starts Debian's Alertmanager. It has to find its templates in /usr/share, so it gets its own."""
    usr = host_packages.files("prometheus-alertmanager") / "usr"
    script = 'mount --bind "$0" /usr/share && exec "$@"'
    private = ["unshare", "--mount", "--propagation", "private"]
    return [*private, "sh", "-c", script, usr / "share", usr / "bin/prometheus-alertmanager"]
