"""What the planners read, and what they return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...module_utils._observation import Observation
from ...module_utils._packages.model import Request, Transaction
from ...module_utils._packages.release import Release, ReleaseRequest
from ...module_utils._state.journal import OpenChange
from . import kernel_release
from .model import Artifact, Change, Diff, Disruption, Driver, Fault, Platform
from .operations import Operation, WriteFile
from .policy import Policy
from .settings import Settings

# The roles whose changes decide whether a node is verified again
ACCESS_ROLE = "device_access"
PLUGINS_ROLE = "device_plugins"
BURN_IN_ROLE = "burn_in"
IDLE_BURN_IN = "In burn-in while it is idle"  # how the reason of a gate begins that a timer has closed

MONITORING_ROLE = "monitoring"

Direction = Literal["forward", "rollback"]
# The entry that a reboot takes: the regular one, a trial with a fallback, or a trial with no way back
BootEntry = Literal["default", "one-shot", "permanent"]


@dataclass(frozen=True)
class Member:
    """One host of a run, before its target is known. `scope` has the roles that the run covers."""

    settings: Settings
    scope: frozenset[str]
    observed: Observation
    kernels_on_offer: Sequence[str] = ()
    packages_on_offer: dict[str, str] = field(default_factory=dict)  # versions by name
    next_release: str | None = None  # of the OS, which `observed` then shows in place of the present one

    @property
    def declared_kernel(self) -> str | None:
        """kernel_version, which may be partial. It is None while the run leaves the kernel alone."""
        return self.settings.kernel_version if "kernel" in self.scope else None

    def settled_kernel(self) -> str | None:
        """Return the target kernel, or None if it takes the whole fleet to choose it."""
        declared, running = self.declared_kernel, self.observed["kernel"]
        if declared is None or kernel_release.is_exact(declared):
            return declared or running
        recorded = self.observed["journal"]["resolved"].get("kernel", "")
        return recorded if kernel_release.matches(declared, kernel_release.split(running)[1], recorded) else None


@dataclass(frozen=True)
class Target:
    """The exact stack of one node. `kernel` is the running one when it is not pinned."""

    kernel: str
    platform: Platform
    pinned: bool = False
    kernel_args: tuple[str, ...] = ()
    drivers: tuple[Driver, ...] = ()
    notes: tuple[str, ...] = ()
    unpackaged: dict[str, str] = field(default_factory=dict)  # versions that no package manager installs
    details: dict[str, object] = field(default_factory=dict)  # each component's own, by role
    modes: dict[str, str] = field(default_factory=dict)  # what else names a roll-out: devices' modes, the next OS

    @classmethod
    def unchanged(cls, observed: Observation) -> Target:
        """Return the target of a node on which nothing is managed."""
        return cls(observed["kernel"], platform(observed))

    @property
    def versions(self) -> dict[str, str]:
        """The versions of the parts that are managed, by their key in the stack."""
        versions = {"kernel": self.kernel} if self.pinned else {}
        versions |= self.unpackaged
        for driver in self.drivers:
            versions |= driver.versions
        return versions

    @property
    def record(self) -> dict[str, object]:
        """The form in which the journal keeps it."""
        return {**self.versions, **self.modes, "kernel_args": list(self.kernel_args)}


@dataclass(frozen=True)
class Situation:
    """All that one host is planned from, but for its place in a scheduler."""

    settings: Settings
    scope: frozenset[str]
    observed: Observation
    target: Target
    updates: str = "none"  # the OS updates to apply
    transaction: Transaction | None = None  # once the packages are solved
    policy: Policy = field(default_factory=Policy)
    is_controller: bool = False  # the host runs Ansible
    observed_at: float = 0  # on the controller's clock

    @property
    def open_change(self) -> OpenChange | None:
        """The change that an earlier run began and did not finish, or that this one is making."""
        return self.observed["journal"]["change"]

    def interrupted(self, role: str) -> bool:
        """Tell whether a cut may have come between the role's files and the commands that follow them."""
        change = self.open_change
        return bool(change and change["phase"] == "apply" and role in change["before"]["roles"])


@dataclass(frozen=True)
class Reboot:
    """A reboot that a plan needs."""

    kernel: str
    modules: tuple[str, ...]  # DKMS packages that must be built for it
    loadable: tuple[str, ...]  # kernel modules that it must be able to load
    args: tuple[str, ...] = ()
    entry: BootEntry = "default"
    is_checked: bool = True  # false where the boot brings up another system than the one that runs


@dataclass(frozen=True)
class HostPlan:
    """What changes on the host itself."""

    kernel: str
    direction: Direction = "forward"
    artifacts: tuple[Artifact, ...] = ()
    preparation: tuple[Change, ...] = ()  # harmless; done once the artifacts are there, before the solver runs
    request: Request | None = None  # for the solver
    release: Release | None = None  # of the OS that `changes` lead to, under which the node is planned again
    release_request: ReleaseRequest | None = None
    changes: tuple[Change, ...] = ()
    reboot: Reboot | None = None
    continues_after_boot: bool = False  # some work needs the new kernel, so the node is planned again under it
    after_verification: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    stack: dict[str, str] = field(default_factory=dict)  # afterwards

    @property
    def all_changes(self) -> tuple[Change, ...]:
        return (*self.changes, *self.after_verification)

    @property
    def changes_access(self) -> bool:
        """Whether it changes who may open the devices, which only a test pod can judge."""
        return any(change.role == ACCESS_ROLE and change.diff for change in self.changes)


@dataclass(frozen=True)
class Plan:
    """The whole plan of one node: its changes, and the gate and verification that go with them."""

    host: HostPlan
    cluster_changes: tuple[Change, ...] = ()  # to how it serves: its labels, its plugins, and tests
    faults: tuple[Fault, ...] = ()  # that the node has now
    checks_host: bool = True  # its devices have to pass the vendor's checks
    certifies: bool = True  # it ends with the test pod and a recorded pass
    gates: bool = False  # it takes no new workloads until it is verified
    quarantine_reason: str | None = None  # why it is gated and left so, with no attempt at a change
    stays_out: bool = False  # it is drained for someone else's work, and so not verified
    rollback_reason: str | None = None  # why it rolls back unasked
    workloads: int = 0
    control_plane: bool = False

    @property
    def all_changes(self) -> tuple[Change, ...]:
        return (*self.host.all_changes, *self.cluster_changes)

    @property
    def changes(self) -> list[Change]:
        """The changes that are shown, which leaves out the bookkeeping."""
        return [change for change in self.all_changes if change.summary]

    @property
    def disruption(self) -> Disruption:
        return max((change.disruption for change in self.all_changes), default=Disruption.NONE)

    @property
    def touches_host(self) -> bool:
        return bool(self.host.all_changes)

    @property
    def is_empty(self) -> bool:
        return not (self.all_changes or self.gates)

    @property
    def burns_in(self) -> bool:
        return any(change.role == BURN_IN_ROLE for change in self.cluster_changes)

    @property
    def rejoins_burn_in(self) -> bool:
        """Whether its burn-in is one that an earlier run started, for which it is drained already."""
        return any(change.role == BURN_IN_ROLE and not change.disruption for change in self.cluster_changes)


def operations_of(changes: Sequence[Change]) -> list[Operation]:
    return [change.operation for change in changes if change.operation]


def platform(observed: Observation) -> Platform:
    return Platform(**observed["platform"])


def model_names(observed: Observation) -> tuple[str, ...]:
    """List the models of a host's accelerators, each once."""
    return tuple(sorted({device["model"] for device in observed["accelerators"]}))


def file_change(role: str, observed: Observation, path: str, content: str | None) -> list[Change]:
    """Return the change that gives a file this content, or removes it for None. There is none if it is so already."""
    current = observed["files"].get(path)
    if current == content:
        return []
    summary = f"{'remove' if content is None else 'write'} {path}"
    return [Change(role, summary, operation=WriteFile(path, content), diff=Diff(path, current or "", content or ""))]
