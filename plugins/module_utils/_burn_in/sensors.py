"""What burn-in watches around its load: temperatures, links, error counters and the kernel log."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, TypedDict

from .._hardware import kernel_events, pci
from .._system.commands import read_value, run, which
from .._vendors import amd, mellanox_ports

_TIMEOUT = 30
# The first name is deprecated, and the second unknown to old drivers. One unknown field fails the whole query.
_NVIDIA_MASKS = (",clocks_throttle_reasons.active", ",clocks_event_reasons.active", "")
_NVIDIA_ROW = re.compile(r"^\w*(\w{4}:\w\w:\w\w\.\d), *(\d+)(?:, *(0x[0-9A-Fa-f]+))?", re.MULTILINE)
_NPU_ROWS = re.compile(
    r"^\| *(\d+) +\|?[^|]+\|[^|]+\| *\S+ +(\d+) .*\n\| *(?:(\d+)\b[^|]*|\| *)\| *(?:\w{4}:|NA)", re.MULTILINE
)
KERNEL_CRASH = r"\bBUG:|Oops|hard LOCKUP|general protection fault.*\[#\d"
_OF_THE_HOST = re.compile(rf"Hardware Error|EDAC|{KERNEL_CRASH}")
_TIME = re.compile(r"^\[[^]]*\]")
_MAX_LINES = 2000
_CURSOR = "-- cursor: "


class Reading(TypedDict, total=False):
    temperature: float
    critical: float
    events: int  # NVIDIA's reasons for lower clocks


def _function(address: str) -> Path:
    return pci.SYSFS / "bus/pci/devices" / address


def npu_smi(*arguments: str) -> str:
    output = run([which("npu-smi") or "/usr/local/Ascend/driver/tools/npu-smi", *arguments], timeout=_TIMEOUT)
    return output.stdout + output.stderr


def _hwmon(address: str) -> Reading:
    """The junction sensor where there is one. The others have limits of their own, and run cooler."""
    sensors = {
        read_value(str(path).replace("_input", "_label")): str(path)
        for path in sorted(_function(address).glob("hwmon/hwmon*/temp*_input"))
    }
    path = sensors.get("junction") or next(iter(sensors.values()), "")
    value, critical = read_value(path), read_value(path.replace("_input", "_crit"))
    reading = Reading(temperature=int(value) / 1000) if value.isdecimal() else Reading()
    if critical.isdecimal() and int(critical):
        reading["critical"] = int(critical) / 1000
    return reading


def parse_nvidia(text: str) -> dict[str, Reading]:
    readings = {}
    for address, temperature, mask in _NVIDIA_ROW.findall(text):
        readings[address.lower()] = reading = Reading(temperature=float(temperature))
        if mask:
            reading["events"] = int(mask, 16)
    return readings


def parse_ascend(text: str) -> dict[str, Reading]:
    """The 950's table has no chip number."""
    rows = _NPU_ROWS.findall(text)
    return {f"{card}/{chip or 0}": Reading(temperature=float(degrees)) for card, degrees, chip in rows}


def _nvidia() -> dict[str, Reading]:
    for mask in _NVIDIA_MASKS:
        query = ["nvidia-smi", f"--query-gpu=pci.bus_id,temperature.gpu{mask}", "--format=csv,noheader,nounits"]
        output = run(query, timeout=_TIMEOUT)
        if "not a valid field" not in output.stdout + output.stderr:
            break
    return parse_nvidia(output.stdout)


def sample(vendor: str, sensors: list[str]) -> dict[str, Reading]:
    """A sensor is a PCI address, or an Ascend card and chip."""
    if vendor == "nvidia":
        return _nvidia()
    return parse_ascend(npu_smi("info")) if vendor == "ascend" else {address: _hwmon(address) for address in sensors}


def link(address: str) -> dict[str, float | None]:
    """The narrowest point between the device and its slot, now and at best."""
    card, above = pci.card_and_host(_function(address))
    links = [pci.link(path) for path in card]
    slot = [pci.link(path) for path in above[:1]]
    found = {}
    for figure in ("speed", "width"):
        for name, tense, parts in ((figure, "current", links), (f"max_{figure}", "max", links + slot)):
            found[name] = min(filter(None, (part[f"{tense}_link_{figure}"] for part in parts)), default=None)
    return found


def bridges(address: str) -> list[str]:
    return [bridge.name for bridge in pci.bridges(_function(address))]


def cpus_near(address: str) -> set[int]:
    """Empty where the firmware names no NUMA node."""
    function = _function(address)
    spans = re.findall(r"(\d+)(?:-(\d+))?", read_value(function / "local_cpulist"))
    cpus = {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}
    return cpus if read_value(function / "numa_node").isdecimal() else set()


def _counter_files(function: Path) -> dict[str, str]:
    """The text of each, by its name. amdgpu's go by their older names, whichever the driver uses."""
    paths = [*function.glob("aer_dev_*"), *function.glob("pcie_replay_count")]
    blocks = {f"{block}_err_count": text for block, text in amd.error_counters(function).items()}
    return {**{path.name: read_value(path) for path in paths}, **blocks}


def counters(vendor: str, addresses: list[str], cards: list[str]) -> dict[str, Any]:
    """Raw text, which the controller reads."""
    files = {address: _counter_files(_function(address)) for address in addresses}
    reports = [npu_smi("info", "-t", "ecc", "-i", card) for card in cards]
    if vendor == "nvidia":
        reports.append(re.sub(r">\s+<", "><", run(["nvidia-smi", "-q", "-x"], timeout=4 * _TIMEOUT).stdout))
    return {"files": files, "reports": reports, "ports": mellanox_ports.counters()}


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
        output = run(argv, timeout=_TIMEOUT)
        lines = output.stdout.splitlines()
        # With nothing new, some versions exit with 1 and say nothing.
        self.error = output.stderr.strip()[-200:] if output.rc else ""
        if len(lines) > 1 and lines[-1].startswith(_CURSOR):
            self._cursor = lines.pop()[len(_CURSOR) :]
        return lines

    def _dmesg(self) -> list[str]:
        output = run(["dmesg"], timeout=_TIMEOUT)
        self.error = (output.stderr.strip()[-200:] or "dmesg failed") if output.rc else ""
        return output.stdout.splitlines()

    def poll(self) -> None:
        if self._cursor:
            fresh = self._journal(f"--after-cursor={self._cursor}")
        else:
            ring = self._dmesg()
            fresh = [line for line in ring if line not in self._ring]
            self._ring = set(ring) or self._ring
        for line in fresh:
            if len(self.lines) < _MAX_LINES and (_OF_THE_HOST.search(line) or kernel_events.is_event(line)):
                self.lines.setdefault(_TIME.sub("", line), line[: kernel_events.MAX_LINE])
        if len(self.lines) >= _MAX_LINES:
            self.error = f"more than {_MAX_LINES} notable lines were logged"
