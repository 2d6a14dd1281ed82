"""What a guest on LVM needs from Debian's archive: LVM itself, and all that its upgrade to Debian 13 installs."""

from __future__ import annotations

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import cache, debian_archive
from . import kernels
from .downloads import Debian


@dataclass(frozen=True)
class NextRelease:
    directory: Path

    @property
    def lvm(self) -> Path:
        """The directory with Debian 12's lvm2, and what it needs."""
        return self.directory / "lvm"

    @property
    def packages(self) -> list[Path]:
        return sorted((self.directory / "trixie").iterdir())

    @property
    def kernel(self) -> str:
        (image,) = (self.directory / "trixie").glob("linux-image-6*")
        return image.name.partition("_")[0].removeprefix("linux-image-")


def _download(apt: debian_archive.Apt, destination: Path, *requests: list[str]) -> None:
    for request in requests:
        apt.run("apt-get", "--yes", "--download-only", "--no-install-recommends", *request)
    destination.mkdir()
    for package in apt.archives.glob("*.deb"):
        shutil.move(package, destination)


def fetch(debian: Debian) -> NextRelease:
    """The host's apt solves for the guest's own packages, so the lab serves a small part of the archive."""

    def build(directory: Path) -> None:
        status, keys = debian.tree / "var/lib/dpkg/status", debian_archive.keyring()
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            old, new = (
                debian_archive.Apt(Path(scratch, suite), debian_archive.sources(suite), keys, status)
                for suite in ("bookworm", "trixie")
            )
            _download(old, directory / "lvm", ["install", "lvm2"])
            release = re.findall(r"linux-image-(6\S+)", new.run("apt-cache", "depends", "linux-image-amd64"))[0]
            extras = ["lvm2", f"linux-image-{release}", f"linux-headers-{release}"]
            _download(new, directory / "trixie", ["dist-upgrade"], ["dist-upgrade", *extras])
        for package in (directory / "trixie").glob("linux-*"):
            if package.name.startswith(("linux-image-", "linux-headers-")):
                kernels.slim(package, release)

    return NextRelease(cache.artefact("vm-next-release", (debian, Path(__file__).read_text()), build))
