"""Packages of the host's distribution, unpacked into the cache so that no service starts on the host."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from . import cache, host


def unpack(root: Path, packages: Sequence[str], optional: Sequence[str] = ()) -> None:
    """Download packages and put their files under `root`. An `optional` one is missing from some releases."""
    root.mkdir(exist_ok=True)
    download = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download"]
    if host.run([*download, packages[0]], cwd=root, check=False).returncode:
        host.run(["apt-get", "-qq", "update"])
    for name in packages:
        host.run([*download, name], cwd=root, check=name not in optional)
    for package in list(root.glob("*.deb")):
        host.run(["dpkg-deb", "--extract", package, root])
        package.unlink()


def files(package: str) -> Path:
    """A cached directory with one package's files."""
    return cache.artefact(package, (package,), lambda directory: unpack(directory, [package]))
