"""What a vendor tells the generic code about itself."""

from __future__ import annotations

from typing import Literal, Mapping, NamedTuple, Sequence, TypedDict

from .._hardware.kernel_patterns import Messages

# PCI classes.
VGA = "0300"
CONTROLLER_3D = "0302"
OTHER_DISPLAY = "0380"
PROCESSING_ACCELERATOR = "1200"
ETHERNET = "0200"
INFINIBAND = "0207"
INFINIBAND_BUS = "0c06"

UNKNOWN = "unknown"


class Models(TypedDict):
    """What a node is told of the models in one vendor's catalogue."""

    names: dict[str, str]  # by PCI id, such as 1002:740f
    virtual: list[str]  # the PCI ids of virtual functions, which sysfs does not mark as such in a guest


NO_MODELS = Models(names={}, virtual=[])


class Declaration(NamedTuple):
    """One vendor. A field that a check relies on has no default, so that leaving it out fails at import.

    It lists no model. A device id that the vendor's catalogue lacks counts, as an unknown model, when its class is
    in `classes` and it starts with none of the prefixes that `excluded` has for that class.
    """

    name: str  # also of its reader's module
    pci_id: str
    fact: Literal["accelerators", "rdma_adapters"]
    classes: tuple[str, ...]
    excluded: Mapping[str, tuple[str, ...]]
    compute_nodes: Sequence[str]  # patterns for files in /dev; a node is not idle while a process has one open
    modules: Sequence[str]  # of the kernel, which are compared, loaded against installed
    messages: Messages
    sensors: str | None  # MODULE.CLASS in this package; None for a vendor of adapters
    operations: Mapping[str, str]  # MODULE.FUNCTION in this package, by the name that the controller uses
    # Peculiarities, which most vendors lack.
    switch_pci_ids: Sequence[str] = ()  # other vendor ids that the upstream port of a card's own switch has
    access_nodes: Sequence[str] = ()  # globs for files in /dev whose group and mode the planner manages
    k3s_handlers: Mapping[str, str] = {}  # the program for which k3s and RKE2 add each runtime handler by themselves
    while_configuring: Mapping[str, str] = {}  # files of modprobe.d that exist while a postinst runs, and its package
    skipped_calls: Mapping[str, Sequence[str]] = {}  # by program, arguments with which a package's script fails it
    after_apt: Sequence[Sequence[str]] = ()  # commands that follow every apt transaction
    settings_reader: str = ""  # the module whose `observe(devices)` reads their settings, in an audit
    checked_trees: Sequence[str] = ()  # directories in the node's state, of tarballs whose checksums were checked

    def model(self, device_id: str, device_class: str, models: Mapping[str, Models]) -> str | None:
        """Return the model's name, UNKNOWN for an id that `models` lacks, or None for another kind of device."""
        names = models.get(self.name, NO_MODELS)["names"]
        counts = device_class in self.classes and not device_id.startswith(self.excluded.get(device_class, ()))
        return names.get(f"{self.pci_id}:{device_id}") or (UNKNOWN if counts else None)


class Support(NamedTuple):
    """A vendor's part of a support archive."""

    commands: Mapping[str, Sequence[str]]  # by the name of the output
    devices: Sequence[str]  # globs, which are listed
    units: Sequence[str] = ()  # whose journals are read
    files: Sequence[str] = ()  # globs, which are read
