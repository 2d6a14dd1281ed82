"""What burn-in asks of a vendor. Every method is a pure function."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ...module_utils._burn_in.specification import Device, Ending, Task
from ...module_utils._hardware.rdma_ports import PortState
from ...module_utils._observation import Observation
from ...module_utils._packages.model import Family, Selector
from .._core.burn_in_levels import LEVELS
from .._core.burn_in_record import Ids
from .._core.model import Driver, Fault, Package
from .._core.plans import Plan, Situation
from .._core.settings import Settings
from .._tools._report import ToolReport

Stack = Mapping[str, str]
LONG_LEVELS = LEVELS[1:]


def parse(text: object, tool: str) -> ToolReport:
    """Return the report of a tool's output.

    The parsers are imported only now, since every run imports the vendors' classes and few runs have a burn-in.
    """
    from .._tools import registry

    return registry.parse(text, tool)


class DeviceHandle(NamedTuple):
    """How a vendor's tools address one device, or one partition of it. The fields are those of `Device`."""

    address: str
    number: int  # its `index`
    handle: str
    sensor: str
    model: str = ""  # if the tool knows it better than the catalogue


class LoadContext(NamedTuple):
    """What the command of one task is built from."""

    settings: Settings
    devices: Sequence[Device]
    seconds: int  # of sustained load
    free_mib: int
    all_reduce_gib: int  # the message size that the floor was measured with


class Command(NamedTuple):
    """What one task runs. `line` is for sh, so only numbers and the project's own words are put into it."""

    line: str
    files: Mapping[str, str] = {}
    tests: tuple[str, ...] = ()  # that the tool has to report on


class Load(NamedTuple):
    """One use of a tool, as one task for all devices (`together`) or one for each."""

    check: str
    tool: str
    build: Callable[[LoadContext], Command]
    spread: Literal["together", "parallel", "in turn"]
    levels: tuple[str, ...] = LEVELS
    figure: str = ""
    again: Callable[[LoadContext], Command] | None = None  # a quicker way to the same figure
    lasts: Callable[[int], int] = lambda _: 0  # the seconds that it has to take, from those of the sustained load
    helpers: tuple[str, ...] = ()  # further programs that it needs


class PyTorch(NamedTuple):
    """How PyTorch trains on a vendor's devices with results that repeat."""

    kind: str  # its name for the device
    environment: Mapping[str, str]
    precisions: tuple[str, ...] = ("fp32", "tf32", "bf16", "fp16", "fp64")
    extension: str = ""  # the module that provides the device
    command: Callable[[str], Command] = Command  # which makes a line find the vendor's libraries


class AllReduceLibrary:
    """The library of an all-reduce between nodes, and its test program. This one is NCCL, whose interface RCCL has."""

    tool = "all_reduce_perf"
    figure = "bus_bandwidth"
    counts_ranks = True
    uses_fabric_ports = True

    def options(self, interface: str, ports: Sequence[str], accelerators: int) -> tuple[dict[str, str], list[str]]:
        """Return the variables and the arguments of one node's ranks."""
        variables = {"NCCL_SOCKET_IFNAME": f"={interface}"}
        if ports:  # Left to itself the library falls back to sockets, and still prints OK.
            variables |= {"NCCL_NET": "IB", "NCCL_IB_HCA": f"={','.join(ports)}"}
        return variables, ["-g", "1"]


# The same program, among the devices of one node
LOCAL_ALL_REDUCE = Load(
    "all_reduce",
    AllReduceLibrary.tool,
    lambda context: Command(f"all_reduce_perf -b 1G -e {context.all_reduce_gib}G -f 2 -g {len(context.devices)}"),
    "together",
    LONG_LEVELS,
    "all_reduce",
)


@dataclass(frozen=True)
class FabricPort:
    """A port of the compute fabric."""

    device: str
    port: int
    pci_address: str | None
    link_layer: str  # InfiniBand or Ethernet
    rate_gbps: float  # 0 unless it is active
    active: bool
    gid_index: int | None  # of RoCE v2 over IPv4; None on InfiniBand

    @property
    def name(self) -> str:
        """Return the port's name as the all-reduce's library and the node's counters have it."""
        return f"{self.device}:{self.port}"


class BurnInSupport(ABC):
    """A vendor's part in burn-in. What a node would pass without is abstract, so that an omission fails at import."""

    # The load. These are asked of the vendor of the node's accelerators.

    visible_devices = ""  # the variable that limits a program to one device
    tools_with_device_argument: tuple[str, ...] = ()  # that do not get that variable
    monitor = ""  # the tool that gives the counters' reports and the event masks
    slowdowns: ClassVar[Mapping[int, str]] = {}  # the bits of an event mask that fail a device
    verdict_lines = ""  # a pattern of the lines in which a tool passes a device, whatever its speed
    ecc_file = ""  # the counter file of the memory, which has to be readable where the driver lists it
    optional_files: ClassVar[Mapping[str, str]] = {}  # the check of each that the driver may list and then not read
    all_reduce = AllReduceLibrary()

    @property
    @abstractmethod
    def loads(self) -> Sequence[Load]:
        """The loads of all levels, in their order."""

    @abstractmethod
    def handles(self, observed: Observation, inspection: Mapping[str, object]) -> list[DeviceHandle]:
        """List the devices that the driver has. `inspection` is what the vendor's sensors found on the node."""

    def pytorch(self, models: Sequence[str]) -> PyTorch | None:
        """Return how PyTorch trains on devices of these models, or None if it cannot."""
        return None

    def has_host_libraries(self, situation: Situation) -> bool:
        """Tell whether, in its target state, the host has the driver's libraries that its tools need."""
        return True

    def require_loadable(self, situation: Situation, plan: Plan) -> None:
        """Refuse a node whose devices, after the plan, are divided in a way that its loads cannot test."""

    def read(self, task: Task, ending: Ending | None, output: str, devices: Sequence[Device]) -> ToolReport:
        """Return what a task's output says. `devices` are all those of the node."""
        return parse(output, task["tool"])

    def missing_results(self, task: Task, report: ToolReport, devices: Sequence[Device]) -> list[Fault]:
        """Return a fault for each test that a run without faults has left out. `devices` are those of the task."""
        return []

    def unchecked(self, task: Task, output: str) -> str:
        """Say why a task that ended well proves nothing, if that is so."""
        return ""

    def file_counters(self, name: str) -> dict[str, str]:
        """Return the check of each key in one of the driver's counter files. A bare number has the empty key."""
        return {}

    # Replaced devices

    id_name = "serial number"

    @abstractmethod
    def device_ids(self, observed: Observation) -> list[tuple[str, Ids]]:
        """Return each device's name and ids. The first id is the one that verification stores."""

    def identities(self, observed: Observation) -> dict[str, dict[str, str]]:
        """Return by PCI address what identifies each device for a repair, under the vendor's names for those ids."""
        return {name: {self.id_name: ids[0]} for name, ids in self.device_ids(observed) if ids}

    def descriptions(self, observed: Observation) -> dict[str, dict[str, str]]:
        """Return by PCI address what else a return needs: `part number`, `firmware` and the place on the baseboard."""
        return {}

    def are_comparable(self, stored: Sequence[Ids], present: Sequence[Ids]) -> bool:
        """Tell whether the same devices would show the same ids on both sides."""
        return True

    def further_partitions(self, observed: Observation) -> int:
        """Count the devices that the node has beyond its whole ones, because the collection has divided those."""
        return 0

    # The tools. These are asked of every vendor.

    package_patterns: ClassVar[Mapping[str, str]] = {}  # by program: installed, they show that it is the vendor's build
    stack_keys: ClassVar[Mapping[str, str]] = {}  # by program: the part of the stack that brings it without a package
    tools_hint = ""  # for the refusal of a missing program

    def paths(self, stack: Stack) -> list[str]:
        """List the directories that come before PATH. The stack is empty for an image, which has its own."""
        return []

    def environment(self, stack: Stack) -> dict[str, str]:
        """Return the variables that every task gets. The stack is empty for an image."""
        return {}

    def packages(self, program: str, observed: Observation, stack: Stack, level: str) -> list[Package]:
        """List the packages that a program needs on that stack. There are none for what a site has to build."""
        return []

    def repositories(self, situation: Situation, stack: Stack, wanted: Sequence[Package]) -> Driver | None:
        """Return a driver with the repositories of the wanted packages, if the node may lack some of those."""
        return None

    def kept_families(self, observed: Observation, stack: Stack) -> list[Family]:
        """List the families that the solver has to keep at their installed version while it adds the tools."""
        return []

    def may_bring_tools(self, settings: Settings) -> bool:
        """Tell whether the vendor's variables name further packages, which may hold a tool."""
        return False

    def tied_packages(self, previous: Stack, stack: Stack) -> list[Selector]:
        """Select the packages that would be in the way of a rollback from `stack` to `previous`."""
        return []

    # The fabric. These are asked of every vendor.

    ports_variable = ""  # that declares the fabric's ports

    def fabric_ports(
        self, settings: Settings, observed: Observation, now: Sequence[PortState] | None = None
    ) -> list[FabricPort]:
        """List its ports of the fabric, in rail order: as observed, or as they are `now`, refusing a missing one."""
        return []

    def undeclared_ports(self, settings: Settings, observed: Observation) -> list[PortState]:
        """List the ports that could be the fabric's, up or not, unless the inventory says which are."""
        return []


class WithoutAccelerators(BurnInSupport):
    """A vendor of other devices, and the vendor of a node that has none."""

    loads = ()

    def handles(self, observed: Observation, inspection: Mapping[str, object]) -> list[DeviceHandle]:
        return []

    def device_ids(self, observed: Observation) -> list[tuple[str, Ids]]:
        return []
