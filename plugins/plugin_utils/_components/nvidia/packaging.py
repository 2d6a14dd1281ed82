"""The repositories and packages of one exact driver, and of one exact container toolkit."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core import versions
from ..._core.model import MANAGED, Driver, Package, PackageFamily, Repository
from ..._core.plans import platform
from ..._core.settings import Settings
from . import catalogue, state
from .catalogue import NvidiaCatalogue, NvidiaPlatform, PackageNames, last

DKMS_NAMES = (
    *("nvidia", "nvidia-open", "nvidia-srv"),
    *("nvidia-current", "nvidia-current-open", "nvidia-tesla-470", "nvidia-tesla-535"),  # Debian's own
)
_CUDA = "https://developer.download.nvidia.com/compute/cuda/repos"
_CONTAINER = "https://nvidia.github.io/libnvidia-container"
_ARCHITECTURES = {"x86_64": ("x86_64", "amd64"), "aarch64": ("sbsa", "arm64")}  # in the CUDA repository, and dpkg's
_TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
_MEMBERS = r"(?!nvidia-driver-pinning)(.*nvidia.*|cuda-drivers.*|libcuda.*|libnv.*|libxnvctrl.*)"
_SERVER = r".*nvidia.*-server.*"  # Ubuntu's own
_IN_THE_ARCHIVE = rf"{_SERVER}|(nvidia-fabricmanager(-dev)?|libnvidia-nscq|libnvsdm|nvidia-imex)-\d+"
_APART_IN_THE_ARCHIVE = r"nvidia-settings|nvidia-modprobe|libxnvctrl.*"  # these do not follow the driver there
_APART_IN_DEBIAN = rf"{_APART_IN_THE_ARCHIVE}|nvidia-persistenced|nvidia-xconfig"
# Debian lets these lie beside the wanted modules, and update-alternatives then decides which are loaded.
_RIVALS_IN_DEBIAN = {
    "open": r".*nvidia-tesla.*|nvidia-kernel-(dkms|source|support)",
    "proprietary": r".*nvidia-tesla.*|nvidia-open-kernel-.*",
}
_NO_VERSION = "none"
_DRIVER_VERSIONS = r"(\d+:)?[3-9]\d\d\.\d+(\.\d+)?-.*"


@dataclass(frozen=True)
class DriverChoice:
    """A driver version, and what the GPUs need of it."""

    version: str
    modules: str  # open or proprietary
    imex: bool

    @property
    def branch(self) -> str:
        return self.version.partition(".")[0]


@dataclass(frozen=True)
class _Origin:
    """Where a driver comes from: NVIDIA's repository, or the archive of Ubuntu or Debian."""

    packaging: str  # names the catalogue's rows of packages
    families: tuple[PackageFamily, PackageFamily]
    repositories: tuple[Repository, ...] = ()
    streams: tuple[str, ...] = ()
    apart: tuple[str, ...] = ()  # further packages, whose versions are their own
    variable: str = "nvidia_driver_version"  # what to correct when a package is not on offer


def driver_families(wanted: str, *, from_archive: bool = False) -> tuple[PackageFamily, PackageFamily]:
    """Return the packages of this origin, and those of the other, which go even where they have the wanted version."""
    if from_archive:
        ours, others = _IN_THE_ARCHIVE, f"(?!({_IN_THE_ARCHIVE}|{_APART_IN_THE_ARCHIVE})$){_MEMBERS}"
    else:
        ours, others = f"(?!{_SERVER}){_MEMBERS}", _SERVER
    return PackageFamily(ours, _DRIVER_VERSIONS, wanted), PackageFamily(others, _DRIVER_VERSIONS, _NO_VERSION)


def _debian_families(wanted: str, modules: str) -> tuple[PackageFamily, PackageFamily]:
    """Return the packages of Debian's own driver with this kind of module, and those that have to go for it."""
    rivals = _RIVALS_IN_DEBIAN[modules]
    ours = f"(?!({rivals}|{_APART_IN_DEBIAN})$){_MEMBERS}"
    return PackageFamily(ours, _DRIVER_VERSIONS, wanted), PackageFamily(rivals, _DRIVER_VERSIONS, _NO_VERSION)


def toolkit_family(wanted: str) -> PackageFamily:
    return PackageFamily(r"nvidia-container-toolkit.*|libnvidia-container.*", ".*", wanted)


def _system(tables: NvidiaCatalogue, settings: Settings, observed: Observation) -> NvidiaPlatform:
    """Return the row of the node's system. Refuse one that has none, or an unconfirmed one without consent."""
    node = platform(observed)
    row = catalogue.system(tables, observed)
    if row is None or node.architecture not in _ARCHITECTURES:
        raise Refusal(
            f"The catalogue has no NVIDIA packages for {node}",
            f"{', '.join(name for row in tables.platforms for name in row.os)}, on x86_64 or aarch64",
            "Leave nvidia_driver_version unset, or add a row to accel_catalogue.nvidia.platforms",
        )
    if row.unconfirmed and not settings.accel_allow_untested:
        raise Refusal(f"NVIDIA's packages for {node} are unconfirmed", "", "Set accel_allow_untested=true")
    return row


def _names(tables: NvidiaCatalogue, packaging: str, choice: DriverChoice) -> PackageNames:
    """Return the row that names a driver's packages, or refuse."""
    rows = [row for row in tables.packages if row.packaging == packaging]
    if not rows:
        raise Refusal(
            f"The catalogue has no driver packages of the kind {packaging}",
            "NVIDIA's repository on this system",
            "Set nvidia_driver_source=nvidia",
        )
    if row := last(row for row in rows if versions.within(choice.version, row.branches)):
        return row
    raise Refusal(
        f"The catalogue has no {packaging} packages for branch {choice.branch}",
        f"a branch in {', '.join(row.branches for row in rows)}",
        "Correct nvidia_driver_version, or add a row to accel_catalogue.nvidia.packages",
    )


def _repository(observed: Observation, name: str, url: str, key_url: str, fingerprints: tuple[str, ...]) -> Repository:
    if platform(observed).family == "rpm":
        return Repository(name, url, "", (), key_url, fingerprints)
    # NVIDIA's own lists spell a flat repository `/`. One that the node has already is used as it is.
    return Repository(name, url, "/" if [url, "/"] in observed["foreign_sources"] else "./", (), key_url, fingerprints)


def _companions(
    settings: Settings, observed: Observation, names: PackageNames, choice: DriverChoice
) -> tuple[list[str], list[str]]:
    """List the packages for NVLink: those at exactly the driver's version, and those with versions of their own."""
    exact = [f"nvidia-imex{names.companions}"] if choice.imex else []
    if not state.has_fabric_manager(settings, observed):
        return exact, []
    exact += [names.fabric_manager, f"libnvidia-nscq{names.companions}"]
    if state.of(observed)["fabric"] != "nvlink5":
        return exact, []
    if platform(observed).architecture == "x86_64":
        exact.append(f"libnvsdm{names.companions}")
    return exact, ["nvlsm"]


def _cuda_repository(settings: Settings, observed: Observation, row: NvidiaPlatform) -> Repository:
    machine = _ARCHITECTURES[platform(observed).architecture][0]
    url = f"{(settings.nvidia_repo_url or _CUDA).rstrip('/')}/{row.directory}/{machine}"
    trusted = tuple(settings.nvidia_key_fingerprints) or row.fingerprints
    return _repository(observed, "cuda", url, settings.nvidia_key_url or f"{url}/{row.key}", trusted)


def _origin(
    tables: NvidiaCatalogue, settings: Settings, observed: Observation, choice: DriverChoice, wanted: str
) -> _Origin:
    """Return what follows from nvidia_driver_source on this system."""
    from_archive = settings.nvidia_driver_source == "distribution"
    if from_archive and platform(observed).distribution == "debian":  # whether or not NVIDIA builds for this release
        return _Origin(
            "debian-archive",
            _debian_families(wanted, choice.modules),
            apart=("nvidia-persistenced", "nvidia-modprobe"),
            variable="nvidia_driver_version or apt's components (contrib, non-free and non-free-firmware)",
        )
    row = _system(tables, settings, observed)
    if from_archive:
        return _Origin(f"{row.packaging}-archive", driver_families(wanted, from_archive=True))
    stream = f"nvidia-driver:{choice.branch}-{'open' if choice.modules == 'open' else 'dkms'}"
    repository = _cuda_repository(settings, observed, row)
    return _Origin(row.packaging, driver_families(wanted), (repository,), (stream,) if row.streams else ())


def _dkms_name(observed: Observation, names: PackageNames, choice: DriverChoice, packages: list[str]) -> str:
    """Return the driver's name in DKMS. One that is installed knows its own name better than the catalogue does."""
    built = {build["name"] for build in observed["dkms"] if build["version"] == choice.version}.intersection(DKMS_NAMES)
    listed = names.open_dkms if choice.modules == "open" else names.proprietary_dkms
    is_installed = all(name in observed["packages"]["versions"] for name in packages)
    return min(built) if built and is_installed and listed not in built else listed


def driver(tables: NvidiaCatalogue, settings: Settings, observed: Observation, choice: DriverChoice) -> Driver:
    """Return the repositories, packages and modules of one exact driver."""
    node = platform(observed)
    wanted = f"*{choice.version}-*" if node.family == "rpm" else f"{choice.version}-*"  # some of the RPMs have an epoch
    origin = _origin(tables, settings, observed, choice, wanted)
    names = _names(tables, origin.packaging, choice)
    exact, free = _companions(settings, observed, names, choice)
    if exact and not names.fabric_manager:
        raise Refusal(
            f"This node's NVLink switches need NVIDIA's fabric services, which the archive of {node} lacks",
            "NVIDIA's repository on such a node",
            "Set nvidia_driver_source=nvidia",
        )
    own = names.open if choice.modules == "open" else names.proprietary
    exact = [name.format(branch=choice.branch) for name in (*own, *exact)]
    pin = f"Package: *nvidia* cuda-drivers* libcuda* libnv* libxnvctrl*\nPin: version {wanted}\nPin-Priority: 1001\n"
    peermem = ("nvidia-peermem",) if settings.nvidia_gpudirect == "peermem" else ()
    return Driver(
        role="nvidia",
        versions={state.DRIVER: choice.version},
        repositories=origin.repositories,
        apt_preferences=MANAGED + pin if node.family == "deb" else "",
        packages=(*(Package(name, wanted) for name in exact), *map(Package, (*free, *origin.apart))),
        families=origin.families,
        dkms_module=_dkms_name(observed, names, choice, exact),
        kernel_modules=("nvidia", "nvidia-uvm", *peermem),
        # The companions start at boot, in order, and only beside the module of their own version.
        module_packages=f"{state.MODULE_PACKAGES}|nvidia-fabric-?manager.*|nvidia-imex.*",
        module_release=state.DRIVER,
        module_streams=origin.streams,
        tools=("infiniband-diags",) if free else (),  # for nvlsm
        variable=origin.variable,
    )


def toolkit(tables: NvidiaCatalogue, settings: Settings, observed: Observation, version: str) -> Driver:
    """Return the repository and the packages of one exact container toolkit."""
    node, root = platform(observed), (settings.nvidia_toolkit_repo_url or _CONTAINER).rstrip("/")
    machine = node.architecture
    if node.family == "deb" and machine in _ARCHITECTURES:
        machine = _ARCHITECTURES[machine][1]
    key_url = settings.nvidia_toolkit_key_url or f"{root}/gpgkey"
    trusted = tuple(settings.nvidia_toolkit_key_fingerprints) or tables.toolkits[-1].fingerprints
    return Driver(
        role="nvidia_toolkit",
        versions={state.TOOLKIT: version},
        repositories=(_repository(observed, "toolkit", f"{root}/stable/{node.family}/{machine}", key_url, trusted),),
        apt_preferences="",
        packages=tuple(Package(name, f"{version}-1") for name in _TOOLKIT),
        families=(toolkit_family(f"{version}-1"),),
    )
