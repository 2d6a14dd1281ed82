"""The vocabulary that planners, checks and the flow share."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum

from ...module_utils._state.artifacts import ARTIFACTS
from .operations import Operation

MANAGED = "# Managed by accel.nodes.\n"  # the first line of a file that the collection writes


class Disruption(IntEnum):
    """What a change does to the workloads. Anything but NONE needs a drain."""

    NONE = 0
    RESTART = 1
    REBOOT = 2


@dataclass(frozen=True)
class Diff:
    """What --diff shows for a change. It never holds a secret."""

    title: str
    before: str
    after: str


@dataclass(frozen=True)
class Change:
    """One difference between a node and its stack, with the operation that removes it.

    One with no summary is bookkeeping, and is not shown. One with no operation is carried out by a later step.
    """

    role: str
    summary: str
    disruption: Disruption = Disruption.NONE
    operation: Operation | None = None
    diff: Diff | None = None


class FaultKind(Enum):
    """What a fault means to the flow, which reads no check's name."""

    COUNT = "devices are missing, and no change of software brings them back"
    DRIVER = "no driver works, so there is no stack worth returning to"
    STARTING = "it may go away by itself after a boot"
    UNVERIFIABLE = "the program that opens the devices does not work on the host"
    AGENT = "the scheduler's agent on the host is down"
    OTHER = "anything else"


@dataclass(frozen=True)
class Fault:
    """One failed verification check."""

    check: str
    message: str
    device: str | None = None
    kind: FaultKind = field(default=FaultKind.OTHER, compare=False)
    identity: str = field(default="", compare=False, repr=False)  # the recorded ids of a device that tells none now

    def __str__(self) -> str:
        if not self.device:
            return f"{self.check}: {self.message}"
        device = f"{self.device} ({self.identity})" if self.identity else self.device
        return f"{self.check}: {device}: {self.message}"


@dataclass(frozen=True)
class Platform:
    """ID, VERSION_ID and VERSION_CODENAME of os-release, and the machine type (x86_64, aarch64)."""

    distribution: str
    version: str
    codename: str
    architecture: str

    @property
    def family(self) -> str:
        """Return the format of its packages: deb or rpm."""
        return "deb" if self.distribution in ("debian", "ubuntu") else "rpm"

    def __str__(self) -> str:
        return f"{self.distribution} {self.version} {self.architecture}"


@dataclass(frozen=True)
class Repository:
    """A signed package repository. Any of the fingerprints is accepted; none means that none is known.

    A flat apt repository has the suite `./` and no components. An RPM repository has neither.
    """

    name: str
    url: str
    suite: str
    components: tuple[str, ...]
    key_url: str
    fingerprints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Package:
    """A wanted package. The version is a glob on the package manager's full version."""

    name: str
    version: str = "*"


@dataclass(frozen=True)
class PackageFamily:
    """Packages that are held together and move together.

    An installed package is a member when `names` and `versions` (regular expressions) both match in full.
    A member belongs to the wanted release when its version matches the glob `wanted`. Where versions do not tell
    the release, `anchor` names a wanted package: when that moves, the members take the versions of its repository.
    """

    names: str
    versions: str
    wanted: str
    anchor: str = ""


@dataclass(frozen=True)
class Driver:
    """Packages that are pinned and held together: a vendor's part of an exact stack.

    `role` names its holds and files, and the variables ROLE_repo_url, ROLE_key_url and ROLE_key_fingerprints.
    """

    role: str
    versions: dict[str, str]
    repositories: tuple[Repository, ...]
    apt_preferences: str
    packages: tuple[Package, ...]
    families: tuple[PackageFamily, ...]
    dkms_module: str = ""  # none for user space and for prebuilt modules
    kernel_modules: tuple[str, ...] = ()  # the first is compared, loaded against installed
    module_packages: str = ""  # a regular expression: moving one of these needs a reboot
    module_release: str = ""  # the key in `versions` of the modules' release
    module_streams: tuple[str, ...] = ()  # dnf's, as name:stream
    tools: tuple[str, ...] = ()  # the distribution's packages that it needs: installed if absent, and never held
    variable: str = ""  # that sets the version, if not ROLE_version
    needs_headers: bool = True  # and the kernel's extra modules; false where it only asks for tools


@dataclass(frozen=True)
class Artifact:
    """A file that the controller fetches once and checks, and then gives to each node that needs it."""

    name: str
    source: str  # a URL, or a path on the controller
    sha256: str
    variable: str  # that names its source
    headers: tuple[tuple[str, str], ...] = ()
    installs: tuple[str, str] | None = None  # a key of the stack and its version; pruned once no rollback needs that
    tree: tuple[str, str] | None = None  # if it holds a repository: where a node unpacks it, and how its top is named

    @property
    def path(self) -> str:
        """Return where a node keeps it."""
        return f"{ARTIFACTS}/{self.sha256}/{self.name}"


@dataclass(frozen=True)
class Probe:
    """A non-root pod that proves a resource. It gets the number of units that it claimed as $DEVICES."""

    command: tuple[str, ...]
    image: str | None = None  # accel_verify_image otherwise
    units: int | None = None  # all that are free otherwise
    other_limits: tuple[tuple[str, str], ...] = ()
    gids: tuple[int, ...] = ()
    capabilities: tuple[str, ...] = ()
    runtime_class: str | None = None
    scheduler: str | None = None  # that has to place it, where nodeName will not do
    environment: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Claim:
    """The devices that a DRA driver has to publish."""

    driver: str
    types: tuple[str, ...]  # the values of their attribute `type`
    addresses: tuple[str, ...]  # of the accelerators that they are, or are parts of


@dataclass(frozen=True)
class Offer:
    """A resource that the Node has to advertise, or a DeviceClass that it has to have devices of."""

    resource: str
    allocatable: int
    probes: tuple[Probe, ...]
    sliced: bool = False  # a claim of one unit may hold anything up to a whole device
    claim: Claim | None = None  # if `resource` is a DeviceClass
    replicas: int = 1  # the units of each device, where a pod has to claim them all to be sure of every device


@dataclass(frozen=True)
class Health:
    """A verdict on the host. `allocatable` counts accelerators; it and `serials` are part of the evidence."""

    faults: tuple[Fault, ...] = ()
    warnings: tuple[str, ...] = ()
    allocatable: int = 0
    serials: tuple[str, ...] = ()
    offers: tuple[Offer, ...] = ()
