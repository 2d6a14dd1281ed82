"""From mofed_version to repositories and packages (inbox, MLNX_OFED or DOCA-OFED), and what is installed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._vendors import mellanox_tarball
from ..._core.catalogue.rows import covers
from ..._core.model import Artifact, Driver, Package, PackageFamily, Platform, Repository
from ..._core.plans import platform
from ..._core.settings import Settings
from ..._core.variables.mofed import DOCA, INBOX, MLNX_OFED
from ..base import Resolution
from . import catalogue
from .catalogue import applying, kind

ROLE = "mofed"
FIRMWARE_UPDATER = "mlnx-fw-updater"  # its install script flashes the adapters
MODULE_PACKAGES = r"mlnx-ofed-kernel-(dkms|modules)|(kmod-)?mlnx-ofa_kernel(-dkms|-modules)?"
_METAPACKAGES = r"doca-ofed|mlnx-ofed-(all|basic|hpc|dpdk|guest|hypervisor|kernel-only)(-.*)?"
_OWN_NAMES = (
    rf"(?!{FIRMWARE_UPDATER})(kmod-)?mlnx-.*|doca-(?!host).*|ofed-scripts|(kmod-)?kernel-mft.*|mft(-.*)?"
    r"|(kmod-)?(iser|isert|srp|knem|xpmem)(-dkms|-modules)?|(fwctl|virtiofs)-(dkms|modules)|dpcp|lib(vma|xlio)(-.*)?"
)
# The distributions have packages of these names too.
_SHARED_NAMES = (
    r"rdma-core(-devel)?|ibverbs-(providers|utils)|lib(ibverbs|ibumad|ibmad|ibnetdisc|rdmacm|opensm|xpmem)\d*(-.*)?"
    r"|infiniband-diags|rdmacm-utils|ibacm|srptools|srp_daemon|python3-pyverbs|opensm(-.*)?|perftest|ucx(-.*)?"
    r"|hcoll|sharp|ibutils2|ibdump|ibsim(-doc)?|ibarr|mpitests|rshim|mstflint|sockperf"
)
_OPEN_MPI = {"deb": "|openmpi", "rpm": ""}  # on RPM that is the distribution's own, which users' programs are linked to
NEVER_UPDATED = (
    PackageFamily(f"{_OWN_NAMES}|{FIRMWARE_UPDATER}", ".*", "*"),
    PackageFamily(_SHARED_NAMES, ".*(mlnx|OFED).*", "*"),
)


def vendor_release(versions: Mapping[str, str]) -> str | None:
    """Return the vendor's stack on a node, as mofed_version would name it where the packages say that much."""
    if found := re.match(rf"(?:\d+:)?({DOCA})", versions.get("doca-ofed", "")):
        return found[1]
    if found := re.match(rf"(?:\d+:)?({MLNX_OFED})", versions.get("mlnx-ofed-basic", "")):
        return found[1]
    return series(versions)


def series(versions: Mapping[str, str]) -> str | None:
    """Return the series of the vendor's kernel modules, such as 24.10."""
    found = (
        re.search(r"OFED\.(\d+\.\d+)", text) for name, text in versions.items() if re.fullmatch(MODULE_PACKAGES, name)
    )
    return next((match[1] for match in found if match), None)


def installed(observed: Observation) -> dict[str, str]:
    """Return the installed release, by its key of the stack.

    A node whose stack the collection has never managed has no key, and so keeps its labels and its evidence.
    """
    journal, change = observed["journal"], observed["journal"]["change"]
    resolved = change["before"]["resolved"] if change and change["direction"] == "rollback" else journal["resolved"]
    return {ROLE: vendor_release(observed["packages"]["versions"]) or INBOX} if ROLE in resolved else {}


def tree(version: str, sha256: str) -> str:
    """Return the name of the directory into which a tarball is unpacked."""
    return f"{version}_{sha256[:12]}"


def package_directory(system: Platform) -> str:
    """Return the tarball's directory that has this system's packages."""
    return "DEBS" if system.family == "deb" else "RPMS"


def _require_pairing(settings: Settings, version: str, system: Platform, kernel: str) -> None:
    """Refuse a release that is known not to build on the kernel."""
    rows = applying(catalogue.load(settings).kernels, version, system)
    row = next((row for row in rows if covers(row.kernels, kernel)), None)
    if row and not row.builds:
        raise Refusal(
            f"mofed_version {version} does not build on kernel {kernel}: {row.reason} ({row.citation})",
            "a release that knows this kernel",
            "Change mofed_version or kernel_version",
        )


def _repository(system: Platform, url: str, key_url: str, fingerprints: list[str]) -> Repository:
    return Repository(ROLE, url, "./" if system.family == "deb" else "", (), key_url, tuple(fingerprints))


def _doca(settings: Settings, version: str, system: Platform) -> tuple[Repository, None, tuple[str, ...]]:
    """Return DOCA's repository, no tarball, and the doubts about its place."""
    download = applying(catalogue.load(settings).downloads, version, system)[0]
    place, notes = catalogue.place(settings, version, system)
    root = (settings.mofed_repo_url or download.url).rstrip("/")
    url = f"{root}/{download.path.format(**place)}"
    key = f"{url}/{download.key.format(**place)}"
    # A mirror may sign with a key of its own, which a node that has it goes on trusting.
    known = [] if settings.mofed_repo_url or settings.mofed_key_url else list(download.fingerprints)
    return (
        _repository(system, url, settings.mofed_key_url or key, settings.mofed_key_fingerprints or known),
        None,
        notes,
    )


def _mlnx_ofed(settings: Settings, version: str, system: Platform) -> tuple[Repository, Artifact, tuple[str, ...]]:
    """Return the local repository of MLNX_OFED, the tarball that it is made of, and the doubts about its place."""
    source, sha256 = settings.mofed_tarball_url, settings.mofed_tarball_sha256
    notes: tuple[str, ...] = ()
    if source is None:
        download = applying(catalogue.load(settings).downloads, version, system)[0]
        place, notes = catalogue.place(settings, version, system)
        source = f"{download.url}/{download.path.format(**place)}"
    if sha256 is None:
        raise Refusal(
            f"mofed_version {version} is MLNX_OFED, and {source} has no checksum in the inventory",
            "the SHA256 from NVIDIA's download page",
            "Set mofed_tarball_sha256",
        )
    root = mellanox_tarball.TREES / tree(version, sha256)
    scheme = "file:" if system.family == "deb" else "file://"  # as each package manager spells it back
    url = f"{scheme}{root}/{package_directory(system)}"
    # The key comes out of the tarball, so the checksum vouches for it.
    repository = _repository(system, url, f"file://{root}/{mellanox_tarball.KEY}", [])
    variables = "mofed_tarball_url or mofed_tarball_sha256"
    unpacked = str(root), mellanox_tarball.TOP
    return repository, Artifact(f"MLNX_OFED_LINUX-{version}.tgz", source, sha256, variables, tree=unpacked), notes


def resolve(settings: Settings, observed: Observation, version: str, kernel: str) -> Resolution:
    """Return the packages of one release. The detail is MLNX_OFED's tarball."""
    system, versions = platform(observed), observed["packages"]["versions"]
    _require_pairing(settings, version, system, kernel)
    row = applying(catalogue.load(settings).packages, version, system)[0]
    plain = Driver(ROLE, {ROLE: version}, (), "", tuple(map(Package, row.names)), ())
    if version == INBOX:
        if found := vendor_release(versions):
            raise Refusal(
                f"mofed_version is inbox, and the node has the vendor's stack {found}",
                "the distribution's packages alone",
                "Name that release in mofed_version, or remove it first (rollback.yml does, if it was the last change)",
            )
        return Resolution((plain,))
    repository, tarball, notes = (_doca if kind(version) == "doca" else _mlnx_ofed)(settings, version, system)
    notes = (*catalogue.notes(settings, version, system, is_installed=vendor_release(versions) == version), *notes)
    anchor = Package(row.names[0], f"{version}-*" if kind(version) == "doca" else f"{version}*")
    # The members' versions say nothing about the release, so its repository decides them.
    families = [
        PackageFamily(_METAPACKAGES, ".*", anchor.version),
        PackageFamily(f"{_OWN_NAMES}|{_SHARED_NAMES}{_OPEN_MPI[system.family]}", ".*", "*", anchor=anchor.name),
    ]
    if FIRMWARE_UPDATER in versions:
        families.append(PackageFamily(FIRMWARE_UPDATER, ".*", versions[FIRMWARE_UPDATER]))
    driver = replace(
        plain,
        repositories=(repository,),
        packages=(anchor, *plain.packages[1:]),
        families=tuple(families),
        dkms_module=row.dkms,
        kernel_modules=("mlx5_core",),
        module_packages=f"{MODULE_PACKAGES}|{re.escape(anchor.name)}",
        module_release=ROLE,
    )
    return Resolution((driver,), notes=notes, detail=tarball)
