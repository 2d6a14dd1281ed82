"""The raw state of a node's AMD GPUs. The controller judges it.

Only named files are read. Reading `amdgpu_gpu_recover` in debugfs resets the GPU, and reading `xgmi_error` clears it,
so neither is touched.
"""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path
from typing import Sequence, TypedDict

from .._hardware import kernel_log, pci
from .._system import commands
from .._system.commands import numbers, read_value
from . import amd_partitions
from .amd_declaration import VENDOR
from .declaration import OTHER_DISPLAY, VGA, Support

KFD_NODES = "class/kfd/kfd/topology/nodes"
ROCMINFO_TIMEOUT = 60
_MAX_OUTPUT = 200_000
_XGMI_LINK = 11
# A GPU may lack these files. One that has them fails to answer only during a reset, or once it has left the bus.
_MUST_ANSWER = ("current_compute_partition", "current_memory_partition", "current_link_speed", "current_link_width")
_BAD_PAGE = re.compile(r"0x[0-9a-f]+ : 0x[0-9a-f]+ : ([RPF])")
# These would hide GPUs from rocminfo or rename them.
_RUNTIME_OVERRIDES = ("ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION")
_COUNTER_FILE = re.compile(r"(\w+)_err_count|aca_(\w+)")
_ROCMINFO_LINE = re.compile(r"\S|\s+(Name|Marketing Name|Uuid|Device Type|BDFID|Node|Compute Unit):")


class BadPages(TypedDict):
    states: dict[str, int] | None
    limit: int | None


class GpuState(TypedDict, total=False):
    """What sysfs says of one GPU. The controller uses no key for a GPU that the reader missed."""

    serial: str | None
    unique_id: str | None
    part: str | None  # the board's part number
    vbios: str | None
    compute_partition: str | None
    memory_partition: str | None
    partition_pairs: list[list[str]] | None  # of the listed modes; only where other modes are declared than it has
    ecc: dict[str, dict[str, int] | None]  # by block
    bad_pages: BadPages | None
    unreadable: list[str]  # files that exist and do not answer
    bridges: list[str]
    link: pci.Link
    slot_link: pci.Link | None  # of a card that has a switch of its own
    port_max_speed: float | None


class KfdNode(TypedDict):
    node: int
    pci_address: str
    location_id: int
    gfx_target_version: int | None
    render_minor: int | None
    unique_id: str | None
    hive_id: str | None
    xgmi_peers: list[int]


class RocminfoRun(TypedDict):
    path: str | None
    rc: int
    stdout: str
    stderr: str


_NOT_RUN = RocminfoRun(path=None, rc=commands.NOT_FOUND, stdout="", stderr="")


class AmdState(TypedDict, total=False):
    """The reader gives every key. The controller uses none for a node without AMD's GPUs."""

    module: dict[str, object]
    gpus: dict[str, GpuState]  # by PCI address
    displays: dict[str, str | None]  # the driver of each of AMD's other graphics devices
    kfd: list[KfdNode]
    devices: dict[str, dict[str, object]]  # by path
    rocminfo: RocminfoRun
    kernel_log: kernel_log.Log
    partition_units: amd_partitions.UnitStatus
    mxgpu_host: bool  # the module gim, which hands the GPUs to virtual machines, is loaded


def observe(
    devices: list[pci.PciDevice],
    sysfs: Path = pci.SYSFS,
    dev: Path = Path("/dev"),
    opt: Path = Path("/opt"),
    *,
    partitions: Sequence[str] = (),
) -> AmdState:
    """Read everything that the health verdict needs. What is absent or broken is reported, never raised.

    `partitions` are the declared modes.
    """
    was_running = amd_partitions.unit_status()["running"]
    accelerators = {device["pci_address"] for device in devices}
    functions = [function for function in pci.functions(sysfs) if pci.identifier(function, "vendor") == VENDOR.pci_id]
    gpus = {function.name: _gpu(function, sysfs) for function in functions if function.name in accelerators}
    displays = {
        function.name: pci.driver(function)
        for function in functions
        if function.name not in accelerators and pci.identifier(function, "class")[:4] in (VGA, OTHER_DISPLAY)
    }
    bridges = {bridge.name for function in functions if function.name in gpus for bridge in pci.bridges(function)}
    for address, gpu in gpus.items():
        function = pci.function_at(address, sysfs)
        lacks_modes = set(partitions) - {gpu["compute_partition"], gpu["memory_partition"]}
        if lacks_modes and pci.driver(function) == "amdgpu" and not was_running:
            gpu["partition_pairs"] = amd_partitions.offered_pairs(function)
    found: AmdState = {
        "module": _module(sysfs / "module/amdgpu"),
        "gpus": gpus,
        "displays": displays,
        "kfd": _kfd_nodes(sysfs / KFD_NODES, {*gpus, *displays}),
        "devices": _device_nodes(dev),
        "rocminfo": _NOT_RUN if was_running else _rocminfo(opt),  # it would hold the GPUs
        "kernel_log": kernel_log.read([*VENDOR.messages.subjects, *gpus, *bridges]),
        "mxgpu_host": os.path.isdir(sysfs / "module/gim"),
        "partition_units": amd_partitions.unit_status(),
    }
    found["partition_units"]["running"] |= was_running
    return found


def support() -> Support:
    return Support(commands={"rocminfo": [find_program("rocminfo") or "rocminfo"]}, devices=("/dev/kfd", "/dev/dri"))


def _module(directory: Path) -> dict[str, object]:
    """Describe the loaded module. The distribution's own amdgpu has no version."""
    return {
        "loaded": os.path.isdir(directory),
        "version": read_value(directory / "version") or None,
        "srcversion": read_value(directory / "srcversion") or None,
    }


def _gpu(function: Path, sysfs: Path) -> GpuState:
    # A card can have a PCIe switch of its own. Then the link that crosses the slot is that switch's.
    card, above = pci.card_and_host(function)
    return {
        "serial": read_value(function / "serial_number") or None,
        "unique_id": read_value(function / "unique_id") or None,
        "part": read_value(function / "product_number") or None,
        "vbios": read_value(function / "vbios_version") or None,
        "compute_partition": read_value(function / "current_compute_partition") or None,
        "memory_partition": read_value(function / "current_memory_partition") or None,
        "ecc": {block: _parse_numbers(text) or None for block, text in error_counters(function).items()},
        "bad_pages": _bad_pages(function, sysfs),
        "unreadable": [name for name in _MUST_ANSWER if _refuses(function / name)],
        "bridges": [bridge.name for bridge in (*card[1:], *above)],
        "link": pci.link(function),
        "slot_link": pci.link(card[-1]) if len(card) > 1 else None,
        "port_max_speed": pci.link(above[0])["max_link_speed"] if above else None,
    }


def error_counters(function: Path) -> dict[str, str]:
    """Return the text of each block's error counters, by the block's name, such as `umc` or `xgmi_wafl`.

    A driver names the file `umc_err_count` or, with ACA (MI300 onwards), `aca_umc`. Both show the same counts in
    `ue`, `ce` and perhaps `de` lines. The text is empty when the block cannot be queried, as during a reset.
    """
    blocks: dict[str, str] = {}
    for path in pci.entries(function / "ras"):
        match = _COUNTER_FILE.fullmatch(path.name)
        if match and not blocks.get(match[1] or match[2]):
            text = read_value(path)
            blocks[match[1] or match[2]] = text if "ue" in _parse_numbers(text) else ""
    return blocks


def _refuses(path: Path) -> bool:
    return os.path.lexists(path) and commands.read(path) is None


def _bad_pages(function: Path, sysfs: Path) -> BadPages | None:
    """Count the GPU's bad memory pages in each state, and find the driver's limit. None without such a list.

    The states are R (retired), P (pending) and F (failed). `states` is None when the list cannot be read.
    """
    path = function / "ras/gpu_vram_bad_pages"
    if not os.path.lexists(path):
        return None
    text = commands.read(path)
    pages = [_BAD_PAGE.fullmatch(line.strip()) for line in (text or "").splitlines() if line.strip()]
    flags = [page[1] for page in pages if page]
    # By default the parameter is -1, and only debugfs tells what the driver makes of that for this GPU.
    minors = [card.name[4:] for card in pci.entries(function / "drm") if card.name.startswith("card")]
    places = [sysfs / f"kernel/debug/dri/{minor}/ras/bad_page_cnt_threshold" for minor in minors]
    limits = map(read_value, [*places, sysfs / "module/amdgpu/parameters/bad_page_threshold"])
    return {
        "states": {flag: flags.count(flag) for flag in "RPF"} if text is not None and all(pages) else None,
        "limit": next((int(limit) for limit in limits if limit.isdecimal() and int(limit)), None),
    }


def _numbers(path: Path) -> dict[str, int]:
    return _parse_numbers(read_value(path))


def _parse_numbers(text: str) -> dict[str, int]:
    """Parse the `key value` or `key: value` lines of a text."""
    return {key: int(value) for key, value in re.findall(r"^(\w+):? +(\d+) *$", text, re.MULTILINE)}


def _kfd_nodes(directory: Path, addresses: set[str]) -> list[KfdNode]:
    """Return one entry for each GPU or partition. Ids are strings because JSON readers round 64-bit numbers."""
    nodes: list[KfdNode] = []
    for path in pci.numbered(directory):
        properties = _numbers(path / "properties")
        if not (properties.get("simd_count") or properties.get("gfx_target_version")):
            continue
        links = [_numbers(link / "properties") for link in pci.entries(path / "io_links")]
        location = properties.get("location_id", 0)
        nodes.append(
            {
                "node": int(path.name),
                "pci_address": _address(properties.get("domain", 0), location, addresses),
                "location_id": location,
                "gfx_target_version": properties.get("gfx_target_version"),
                "render_minor": properties.get("drm_render_minor"),
                "unique_id": f"{properties['unique_id']:016x}" if properties.get("unique_id") else None,
                "hive_id": str(properties["hive_id"]) if properties.get("hive_id") else None,
                "xgmi_peers": sorted(link.get("node_to", -1) for link in links if link.get("type") == _XGMI_LINK),
            }
        )
    return nodes


def _address(domain: int, location: int, addresses: set[str]) -> str:
    """Return a KFD node's PCI address.

    KFD puts a partition's number into the function bits (kfd_topology_add_device).
    """
    slot = f"{domain:04x}:{location >> 8 & 0xFF:02x}:{location >> 3 & 0x1F:02x}"
    exact = f"{slot}.{location & 7}"
    return exact if exact in addresses else f"{slot}.0"


def _device_nodes(dev: Path) -> dict[str, dict[str, object]]:
    """Describe the character devices. A container's bind mount can leave a directory called /dev/kfd."""
    nodes = {}
    for path in [dev / "kfd", *pci.entries(dev / "dri")]:
        try:
            status = os.stat(path)
        except OSError:
            continue
        if stat.S_ISCHR(status.st_mode):
            mode = f"{stat.S_IMODE(status.st_mode):04o}"
            nodes[f"/dev/{path.relative_to(dev)}"] = {"gid": status.st_gid, "mode": mode}
    return nodes


def _rocminfo(opt: Path) -> RocminfoRun:
    program = find_program("rocminfo", opt)
    if program is None:
        return _NOT_RUN
    unset = [word for name in _RUNTIME_OVERRIDES for word in ("-u", name)]
    output = commands.run(["env", *unset, program], timeout=ROCMINFO_TIMEOUT)
    lines = [line.rstrip() for line in output.stdout.splitlines() if _ROCMINFO_LINE.match(line)]
    return {
        "path": program,
        "rc": output.rc,
        "stdout": "\n".join(lines)[:_MAX_OUTPUT],
        "stderr": commands.tail(output.stderr)[-2000:],
    }


def find_program(name: str, opt: Path = Path("/opt")) -> str | None:
    """Find one of ROCm's programs. The Core SDK has /opt/rocm/bin only with the package amdrocm-core."""

    def newest_first(directory: Path, prefix: str) -> list[Path]:
        found = [path for path in pci.entries(directory) if path.name.startswith(prefix)]
        return sorted(found, key=lambda path: numbers(path.name), reverse=True)

    for root in [opt / "rocm", *newest_first(opt, "rocm"), *newest_first(opt / "rocm", "core-")]:
        program = root / "bin" / name
        if os.path.isfile(program) and os.access(program, os.X_OK):
            return str(program)
    return commands.which(name)
