"""What the flow asks of a vendor. Every method is a pure function, but for `cluster_tasks`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Snapshot
from .._core.model import Artifact, Change, Driver, Family, Fault, Health
from .._core.plans import Member, Situation
from .._core.settings import Settings
from .._kube.api import Api, Object
from .._kube.node import Node
from .._kube.pods import Pod

T = TypeVar("T")


class Peers(Protocol):
    """The whole run, so that a partial version means one release on every node."""

    members: Mapping[str, Member]

    def kernel(self, member: Member) -> str:
        """The kernel that the member will run."""

    def commonest(self, component: str) -> list[str]:
        """The versions of one key of the stack that the fleet records or has, the commonest first."""

    def once(self, key: Hashable, compute: Callable[[], T]) -> T: ...


@dataclass(frozen=True)
class Resolution:
    """A provider's part of the target. `detail` comes back to it as `situation.target.details[role]`."""

    drivers: tuple[Driver, ...] = ()
    unpackaged: dict[str, str] = field(default_factory=dict)
    kernel_args: tuple[str, ...] = ()  # used while kernel_version and kernel_vendor_args are set
    notes: tuple[str, ...] = ()
    detail: Any = None


@dataclass(frozen=True)
class Stages:
    """A provider's changes beside its packages, by their place in the order. A REBOOT change asks for the reboot."""

    artifacts: tuple[Artifact, ...] = ()
    preparation: tuple[Change, ...] = ()  # while the node serves
    before_packages: tuple[Change, ...] = ()
    configuration: tuple[Change, ...] = ()  # after the packages; before containerd, the builds and the initramfs
    reboot_reasons: tuple[str, ...] = ()
    dkms_modules: tuple[str, ...] = ()  # to build for the target, beside those of drivers and those in use
    dropped_modules: tuple[str, ...] = ()  # in use, and going
    rebuilt_modules: tuple[str, ...] = ()  # even where they are built already
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Runtime:
    """What containerd needs. The container_runtime_* variables win."""

    handlers: dict[str, str] = field(default_factory=dict)
    default: str | None = None
    cdi: bool | None = None


@dataclass(frozen=True)
class Plugins:
    """What one node needs in the cluster. The node gets the labels that its DaemonSets select."""

    daemon_sets: dict[str, Object] = field(default_factory=dict)  # by component
    objects: dict[str, Object] = field(default_factory=dict)  # by API path; created first
    charted: dict[str, str] = field(default_factory=dict)  # digests of the components that a Helm chart runs
    rivals: tuple[str, ...] = ()  # components that hand out the same devices, and have to leave under a drain
    variants: dict[str, str] = field(default_factory=dict)  # of charted components: the value of the label they select


class ClusterTask(Protocol):
    """A change to the cluster that is due. It is pickled between steps."""

    @property
    def title(self) -> str: ...

    def apply(self, api: Api, *, dry_run: bool) -> None: ...


class Provider:
    """The defaults do nothing, but for `judge`. Methods from `resolve` on are asked only where it is `present`."""

    role = ""
    vendor = ""  # as accelerator_facts names it
    components: tuple[str, ...] = ()  # of its DaemonSets
    slow_checks: frozenset[str] = frozenset()  # that may fail for a while after a boot
    families: tuple[Family, ...] = ()  # that OS updates leave alone, whoever owns them
    daemons: tuple[str, ...] = ()  # host processes that keep its devices open and do no work on them

    def validate(self, settings: Settings) -> None:
        """Refuse what is wrong on any node, such as rows of accel_catalogue."""

    def observation_arguments(self, settings: Settings) -> dict[str, Any]:
        """For the vendor's `observe` on the node."""
        return {}

    def present(self, observed: Observation) -> bool:
        return any(
            device["vendor"] == self.vendor for device in (*observed["accelerators"], *observed["rdma_adapters"])
        )

    def installed(self, observed: Observation) -> dict[str, str]:
        """Its keys of the stack, from what is on disk. They become labels, and are part of the evidence."""
        return {}

    def model(self, settings: Settings, device: Mapping[str, Any]) -> str:
        return str(device["model"])

    def enquiries(self, member: Member) -> tuple[Driver, ...]:
        """Drivers whose versions are patterns. What the node would install comes back as `packages_on_offer`."""
        return ()

    def resolve(self, member: Member, peers: Peers) -> Resolution:
        """Asked even when the role is out of scope, since someone else's driver has to suit the kernel too."""
        return Resolution()

    def changes(self, situation: Situation) -> Stages:
        """Empty once the node has converged, which verification requires."""
        return Stages()

    def undo(self, situation: Situation, before: Snapshot) -> Stages:
        """What a rollback needs beyond the old packages and files. `situation.target` is empty here."""
        return Stages()

    def runtime(self, situation: Situation) -> Runtime:
        return Runtime()

    def judge(self, settings: Settings, observed: Observation, count: int) -> Health:
        """Judge the vendor's devices. A provider that has a vendor and no judge of its own fails them.

        `count` is how many accelerators the node must have. The checks `count` and `driver` steer the flow.
        """
        unjudged = Fault("vendor", f"nothing checks {self.vendor} devices; {type(self).__name__} needs a `judge`")
        return Health(faults=(unjudged,) if self.vendor else ())

    def on_baseboard(self, settings: Settings, observed: Observation) -> int:
        """Count the accelerators that are modules of a baseboard, as opposed to cards in slots."""
        return 0

    def ports(self, settings: Settings, observed: Observation) -> dict[str, float]:
        """Give the active network ports' rates in Gb/s. A pass records them under `vendor` in the journal's `ports`."""
        return {}

    def description(self, settings: Settings, observed: Observation) -> dict[str, str]:
        """Labels under accel.nodes/, by the rest of their key."""
        return {}

    def labels(self, settings: Settings, observed: Observation) -> dict[str, str]:
        """Labels outside accel.nodes/, which are owned like node_labels_extra."""
        return {}

    def gids(self, settings: Settings, observed: Observation) -> list[int]:
        """The supplemental groups with which a pod opens the devices."""
        return []

    def plugins(self, settings: Settings, observed: Observation) -> Plugins:
        return Plugins()

    def plugin_changes(self, situation: Situation, node: Node, running: Sequence[Pod]) -> list[Change]:
        """Refuses a foreign plugin, or announces what `pause_labels` and `edit_node` do about it."""
        return []

    def pause_labels(self, settings: Settings, node: Node, running: Sequence[Pod]) -> list[str]:
        """Selector labels of other owners' DaemonSets that a drain has to stop."""
        return []

    def before_pause(self, settings: Settings, node: Node, running: Sequence[Pod]) -> None:
        """Edits the Node in the patch that pauses those, after which their pods can no longer be seen."""

    def edit_node(self, settings: Settings, observed: Observation, node: Node) -> None:
        """Further edits of the Node, made with the labels when device_plugins is in scope."""

    def cluster_tasks(self, api: Api, members: Sequence[Member]) -> Mapping[str, Sequence[ClusterTask]]:
        """What is due beyond `plugins`, by pool. It only reads, for all members at once: before the waves and after."""
        return {}
