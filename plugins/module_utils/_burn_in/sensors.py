"""What burn-in watches around its load: temperatures, links, error counters and the kernel log."""

from __future__ import annotations

import re
from typing import Iterable

from .._hardware import kernel_events, pci, rdma_ports
from .._system.commands import read_value, run
from .._vendors import registry
from .specification import Counters
from .vendor_sensors import TIMEOUT, Reading, Sensors

KERNEL_CRASH = r"\bBUG:|Oops|hard LOCKUP|general protection fault.*\[#\d"
_OF_THE_HOST = re.compile(rf"Hardware Error|EDAC|{KERNEL_CRASH}")
_TIME = re.compile(r"^\[[^]]*\]")
_MAX_LINES = 2000
_CURSOR = "-- cursor: "


def _sensors_class(name: str) -> type[Sensors]:
    module, _, member = name.partition(".")
    found: type[Sensors] = getattr(registry.load(module), member)
    return found


# Loaded at import, since the runner's copy of the code holds what is imported when it is made.
_SENSORS = {vendor.name: _sensors_class(vendor.sensors) for vendor in registry.VENDORS if vendor.sensors}


def of_vendor(vendor: str) -> Sensors:
    """Return a vendor's sensors. The name is empty on a node without accelerators."""
    return _SENSORS[vendor](run) if vendor else Sensors(run)


def sample(vendor: str, names: list[str]) -> dict[str, Reading]:
    """Read the named sensors, and perhaps the vendor's others. One that does not answer has no temperature."""
    return of_vendor(vendor).sample(names)


def _least(figures: Iterable[float | None]) -> float | None:
    return min(filter(None, figures), default=None)


def link(address: str) -> dict[str, float | None]:
    """Return the speed and the width of the narrowest point between the device and its slot, now and at best."""
    card, above = pci.card_and_host(pci.function_at(address))
    links = [pci.link(path) for path in card]
    with_slot = links + [pci.link(path) for path in above[:1]]
    return {
        "speed": _least(each["current_link_speed"] for each in links),
        "max_speed": _least(each["max_link_speed"] for each in with_slot),
        "width": _least(each["current_link_width"] for each in links),
        "max_width": _least(each["max_link_width"] for each in with_slot),
    }


def bridges(address: str) -> list[str]:
    """Return the addresses of the bridges above a device."""
    return [bridge.name for bridge in pci.bridges(pci.function_at(address))]


def cpus_near(address: str) -> set[int]:
    """Return the processors of a device's NUMA node; none where the firmware names no node."""
    function = pci.function_at(address)
    spans = re.findall(r"(\d+)(?:-(\d+))?", read_value(function / "local_cpulist"))
    cpus = {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}
    return cpus if read_value(function / "numa_node").isdecimal() else set()


def counters(vendor: str, addresses: list[str], names: list[str]) -> Counters:
    """Read the error counters of the devices that have these addresses and these sensors, and of every RDMA port."""
    sensors = of_vendor(vendor)
    files = {}
    for function in map(pci.function_at, addresses):
        paths = [*function.glob("aer_dev_*"), *function.glob("pcie_replay_count")]
        files[function.name] = {**{path.name: read_value(path) for path in paths}, **sensors.counter_files(function)}
    return Counters(files=files, reports=sensors.counter_reports(names), ports=rdma_ports.counters())


def is_notable(line: str) -> bool:
    """Tell whether a line of the kernel's log reports on the health of the host or of a device."""
    return bool(_OF_THE_HOST.search(line)) or kernel_events.is_event(line)


class KernelLog:
    """The notable lines since it was made: by the journal's cursor, or else from the ring before that wraps."""

    def __init__(self) -> None:
        self.lines: dict[str, str] = {}
        self.error = ""
        self._cursor = ""
        self._journal("--lines=1")
        self._ring = set() if self._cursor else set(self._dmesg())

    def _journal(self, start: str) -> list[str]:
        argv = ["journalctl", "-k", "-b", "--quiet", "--no-pager", "--output=short-monotonic", "--show-cursor", start]
        output = run(argv, timeout=TIMEOUT)
        lines = output.stdout.splitlines()
        # With nothing new, some versions exit with 1 and say nothing.
        self.error = output.stderr.strip()[-200:] if output.rc else ""
        if len(lines) > 1 and lines[-1].startswith(_CURSOR):
            self._cursor = lines.pop()[len(_CURSOR) :]
        return lines

    def _dmesg(self) -> list[str]:
        output = run(["dmesg"], timeout=TIMEOUT)
        self.error = (output.stderr.strip()[-200:] or "dmesg failed") if output.rc else ""
        return output.stdout.splitlines()

    def poll(self) -> None:
        """Add the notable lines that have come since the last call."""
        if self._cursor:
            fresh = self._journal(f"--after-cursor={self._cursor}")
        else:
            ring = self._dmesg()
            fresh = [line for line in ring if line not in self._ring]
            self._ring = set(ring) or self._ring
        for line in fresh:
            if len(self.lines) < _MAX_LINES and is_notable(line):
                self.lines.setdefault(_TIME.sub("", line), line[: kernel_events.MAX_LINE])
        if len(self.lines) >= _MAX_LINES:
            self.error = f"more than {_MAX_LINES} notable lines were logged"
