"""What the vendors' accelerators have in common."""

from __future__ import annotations

import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

CLEAN_LOG = {"source": "journalctl", "error": None, "lines": [], "dropped": 0, "wrapped": False}
LINK = {"current_link_speed": 16.0, "current_link_width": 16, "max_link_speed": 16.0, "max_link_width": 16}


class Devices(ABC):
    vendor: str
    model: str
    pci_id: str
    resource: str
    driver: str  # the name of its DKMS package
    plugin: str  # part of the device plugin's image
    nodes: tuple[str, ...]  # globs for its files in /dev
    count = 2

    def __init__(self, machine) -> None:
        self.machine, self.files, self.dkms = machine, machine.files, machine.dkms
        self.lost: dict[int, bool] = {}  # whether each comes back with a reboot
        self.replacements = [0] * self.count  # how often the card in each slot has been exchanged

    @property
    def present(self) -> list[int]:
        """The devices that are on the bus."""
        return [index for index in range(self.count) if index not in self.lost]

    @property
    def loaded(self) -> str | None:
        return self.dkms.loaded.get(self.driver)

    @property
    def usable(self) -> int:
        """How many devices a container could use."""
        return len(self.present) if self.loaded else 0

    def address(self, index: int) -> str:
        return f"0000:{11 + index}:00.0"

    def serial(self, index: int) -> str:
        return f"{self.machine.machine_id[:12]}{self.replacements[index]:02}{index + 1:02}"

    def discover(self, models: Mapping) -> dict:
        """Return what `pci.discover` would."""
        names = {pci_id: name for own in models.values() for pci_id, name in own["names"].items()}
        kind = {
            "vendor": self.vendor,
            "model": names.get(self.pci_id, "unknown"),
            "pci_id": self.pci_id,
            "numa_node": 0,
        }
        state = {"driver": self.driver if self.loaded else None, "virtual_function": False, **LINK}
        found = [{**kind, "pci_address": self.address(index), **state} for index in self.present]
        return {"accelerators": found, "rdma_adapters": []}

    def describe_machine(self, accelerators) -> dict:
        """Return what `machine.observe` would."""
        links = {"slot_widths": {}, "graphics_cards": []}
        return {"product": f"SIM-{self.model}", "virtual": False, **links, **self.machine.dmi}

    def bridges(self, function) -> list:
        return []

    def kernel_log(self, subjects) -> dict:
        return CLEAN_LOG

    def condition(self) -> tuple:
        """Return what the vendor's tools show that is in no file."""
        return self.loaded, tuple(self.lost), tuple(self.replacements)

    def boot(self) -> None:
        self.lost = {index: False for index, returns in self.lost.items() if not returns}
        bans = (self.files.read(path) for path in self.files.glob("/etc/modprobe.d/*.conf"))
        if not any(f"blacklist {self.driver}\n" in text for text in bans):
            self.dkms.load(self.driver)
        self.probe()

    def probe(self) -> None:
        """Make /dev show the devices that the driver has."""
        for path in [path for pattern in self.nodes for path in self.files.glob(pattern)]:
            self.files.remove(path)
        for path in self.paths() if self.loaded else ():
            self.files.write(path, mode=0o660, kind=stat.S_IFCHR)
        self.set_permissions()

    def reset(self, *_):
        self.machine.record("reset", self.machine.name)
        yield 5

    def is_plugin(self, pod: Mapping) -> bool:
        return self.plugin in (image := pod["spec"]["containers"][0]["image"]) and "labeller" not in image

    def start_error(self, pod: Mapping) -> str | None:
        """Say why the runtime cannot give this pod its devices, if it cannot."""
        return None

    def open_error(self, pod: Mapping) -> str | None:
        """Say which device file the pod's user cannot open, if there is one."""
        context = pod["spec"].get("securityContext", {})
        gids = (context.get("runAsGroup", 0), *context.get("supplementalGroups", ()))
        for path in self.paths():
            inode = self.files.inodes.get(path)
            if not (inode and (not context.get("runAsUser") or inode.st_mode & 0o006 or inode.st_gid in gids)):
                return f"cannot open {path}"
        return None

    def differences_in_modules(self, version: str) -> Iterator[str]:
        """Compare the loaded driver, and the one that the next boot loads, with this DKMS version."""
        if self.loaded != version:
            yield f"{self.driver} {self.loaded} is loaded, not {version}"
        if (built := self.dkms.builds.get((self.driver, self.machine.next_kernel))) != version:
            yield f"the next boot loads {self.driver} {built}, not {version}"

    @abstractmethod
    def paths(self) -> list[str]:
        """Return the device files that a loaded driver makes."""

    @abstractmethod
    def set_permissions(self) -> None: ...

    @abstractmethod
    def stack(self) -> dict[str, str]: ...

    @abstractmethod
    def differences(self, variables: Mapping) -> Iterator[str]:
        """Say how the driver and its user space differ from what these variables declare."""
