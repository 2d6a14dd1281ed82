"""What the lab's web server offers the guests: Debian's kernels, and a driver that really loads."""

from __future__ import annotations

import json
from pathlib import Path, PurePosixPath

from .. import amd_packages
from ..debs import Files
from ..kits import debian13
from ..prebuilt import Prebuilt
from ..repository import URL, SigningKey, Suite
from . import gpus
from .downloads import Debian
from .next_release import NextRelease

_SOURCE = Path(__file__).parent / "amdgpu"
_ARCHIVE = "debian-vm"


def apt_source() -> dict[str, bytes]:
    """The files that point a guest's apt at the kernels."""
    keyring = "/usr/share/keyrings/lab-debian.gpg"
    line = f"deb [signed-by={keyring}] {URL}/{_ARCHIVE} bookworm main\n"
    return {"/etc/apt/sources.list": line.encode(), keyring: SigningKey.of("debian").binary}


def publish(www: Path, debian: Debian) -> None:
    """Offer both kernels, and replace the light nodes' driver in every release."""
    kernels = [*debian.packages(debian.old), *debian.packages(debian.new)]
    Suite(www / _ARCHIVE, "bookworm", "Debian", SigningKey.of("debian")).add(map(Prebuilt.of, kernels))
    for release in amd_packages.RELEASES:
        amd_packages.publish(www, release, module_source(release))


def publish_next_release(www: Path, next_release: NextRelease) -> None:
    """Offer Debian 13, and the ROCm release that AMD supports on it."""
    Suite(www / _ARCHIVE, "trixie", "Debian", SigningKey.of("debian")).add(map(Prebuilt.of, next_release.packages))
    debian13.publish_classic(www, module_source(debian13.CLASSIC))


def module_source(release: amd_packages.Release) -> Files:
    settings = {
        "PACKAGE_NAME": "amdgpu",
        "PACKAGE_VERSION": release.dkms_version,
        "AUTOINSTALL": "yes",
        "BUILT_MODULE_NAME[0]": "amdgpu",
        "DEST_MODULE_LOCATION[0]": "/updates",
        "CLEAN": "true",
    }
    header = (
        f'#define AMDGPU_VERSION "{release.module}"\n'
        f'#define AMDGPU_BUILD "{release.dkms_version}"\n'
        f"#define AMDGPU_DEVICE {gpus.DEVICE:#x}\n"
        f"static struct entry entries[] = {{\n{_entries()}}};\n"
    )
    return {
        **{path.name: path.read_text() for path in sorted(_SOURCE.iterdir())},
        "dkms.conf": "".join(f'{key}="{value}"\n' for key, value in settings.items()),
        "release.h": header,
    }


def _entries() -> str:
    """The GPUs' sysfs files as initializers of the module's `struct entry`."""
    rows: list[str] = []
    for owner, files in gpus.sysfs().items():
        indexes = {PurePosixPath(): -1}
        for file in map(PurePosixPath, files):
            for path in (*reversed(file.parents), file):
                if path not in indexes:
                    indexes[path] = len(rows)
                    text = json.dumps(files[str(file)]) if path == file else "NULL"
                    rows.append(f'\t{{ "{owner}", {indexes[path.parent]}, "{path.name}", {text} }},\n')
    return "".join(rows)
