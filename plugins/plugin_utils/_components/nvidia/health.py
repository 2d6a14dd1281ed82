"""The verdict on a node's NVIDIA GPUs. It judges what is there, whatever the inventory asks for next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....module_utils._observation import Observation
from ..._core.model import Fault, Health
from ..._core.settings import Settings
from ..._core.text import counted
from ..._tools import fabricmanager, kernel_log
from ..._tools._report import UNREADABLE, Advisory, ToolReport, clean, verdict
from . import catalogue, handler, host, mig, stack, state
from .units import FABRIC_MANAGER

SLOW_CHECKS = frozenset(("devices", "gpus", "fabric", "service", "nvlink", "mig"))
_CHECKS = {"throttle": "slowdown", UNREADABLE: "gpus", "driver": "gpus"}  # ours, for the parser's
_COMMANDS = {"query": "-q -x", "listing": "-L", "links": "nvlink --status"}
_FULL_WIDTH = 16
_NARROW_SLOT = 8  # lanes: servers are built with such slots, and a narrower one is a mistake
# From nvidia-smi(1).
_STATUSES = {
    8: "a GPU's power cables are not attached",
    10: "a GPU has an interrupt problem",
    14: "an infoROM is corrupted",
    15: "a GPU has fallen off the bus",
}


def _said(observed: Observation, name: str) -> str:
    """Quote the start of one of nvidia-smi's answers."""
    output = state.of(observed)["smi"].get(name)
    return (" ".join(output["text"].split())[:200] or "it printed nothing") if output else "it was not asked"


def _probe(observed: Observation, name: str) -> Iterator[Fault]:
    """Yield the faults in an answer. A call that failed without naming one is a fault itself."""
    report, output = state.answer(observed, name), state.of(observed)["smi"].get(name)
    if output and (status := output["rc"]) and report.status != "fault":
        why = _STATUSES.get(status) or ("run it to see why" if report.devices else _said(observed, name))
        yield Fault("gpus", f"`nvidia-smi {_COMMANDS[name]}` exited with {status}: {why}")
    else:
        yield from (replace(fault, check=_CHECKS.get(fault.check, fault.check)) for fault in report.faults)


def _driver(observed: Observation) -> Iterator[Fault]:
    """Fault a driver that is not loaded, is not the installed one, or reports no GPU."""
    own = state.of(observed)
    loaded, installed = state.module_version(observed, "loaded"), stack.installed(observed).get(state.DRIVER)
    if "nvidia" not in own["loaded"]:
        why = "nouveau has the GPUs" if "nouveau" in own["loaded"] else f"{installed or 'no driver'} is installed"
        yield Fault(
            "driver", f"the nvidia module is not loaded ({why}); set nvidia_driver_version, or read the kernel log"
        )
    elif installed not in (None, loaded) and own["other_owner"] != "operator":
        yield Fault("driver", f"version mismatch: {loaded} is loaded, and {installed} is installed; reboot the node")
    elif not state.gpus(observed):
        yield Fault("driver", f"nvidia-smi reports no GPU: {_said(observed, 'query')}")


def _figures(report: ToolReport, name: str) -> dict[str | None, float]:
    """Return one measurement of a report, by device."""
    return {each.device: each.value for each in report.measurements if each.name == name}


def _gpus(settings: Settings, observed: Observation, gpus: Sequence[state.NvidiaGpu]) -> Iterator[Fault]:
    """Hold what nvidia-smi reports to the PCI bus and to the MIG layout."""
    query, reported = state.answer(observed, "query"), {gpu.address for gpu in gpus}
    for device in observed["accelerators"]:
        if device["pci_address"] not in reported:
            yield Fault("gpus", "on the bus, but not in nvidia-smi; read the kernel log", device["pci_address"])
    yield from dict.fromkeys([*_probe(observed, "query"), *_probe(observed, "listing")])
    yield from (Advisory(each.check, each.message, each.device) for each in query.warnings if each.check != "pcie")
    if not state.uuids(observed):
        return
    if len(state.uuids(observed)) != len(gpus):
        yield Fault("gpus", f"nvidia-smi lists {counted(len(state.uuids(observed)), 'GPU')} and describes {len(gpus)}")
    unmade = list(mig.faults(settings, observed))
    yield from unmade
    explained = mig.in_the_units(observed) if unmade else {}
    for gpu in gpus:
        if gpu.instances == () and gpu.index not in explained:
            yield Fault("mig", "MIG is on, and there is no instance; set nvidia_mig_layout", gpu.address)


def on_baseboard(settings: Settings, observed: Observation) -> int:
    """Count the SXM modules of the catalogue, or, behind NVSwitches, the GPUs of any model."""
    if state.of(observed)["fabric"]:
        return len(observed["accelerators"]) - len(observed["machine"]["graphics_cards"])
    modules = {pci_id for row in catalogue.load(settings).boards for pci_id in row.pci_ids}
    return sum(device["pci_id"] in modules for device in observed["accelerators"])


def _least_width(tables: catalogue.NvidiaCatalogue, observed: Observation, gpu: state.NvidiaGpu, own: int) -> int:
    """Return the lanes that a GPU has to have, of the `own` that it is built with."""
    machine = observed["machine"]
    board = catalogue.last(row for row in tables.boards if gpu.pci_id in row.pci_ids)
    if board and board.link_width:
        return board.link_width
    listed = catalogue.last(row for row in tables.widths if gpu.pci_id in row.pci_ids)
    # nvidia-smi(1) lets a link narrow at idle, so a graphics card is held only to a figure that NVIDIA gives for it.
    if machine["virtual"] or (gpu.address in machine["graphics_cards"] and not listed):
        return 0
    slot = max(machine["slot_widths"].get(gpu.address, own), _NARROW_SLOT)
    return min(own, slot, listed.least if listed else own)


def _widths(settings: Settings, observed: Observation, gpus: Sequence[state.NvidiaGpu]) -> Iterator[Fault]:
    """Judge the width of each GPU's PCIe link."""
    tables = catalogue.load(settings)
    widths = _figures(state.answer(observed, "query"), "pcie_width")
    built = {device["pci_address"]: device.get("max_link_width") for device in observed["accelerators"]}
    for gpu in (gpu for gpu in gpus if gpu.address in widths):
        width = int(widths[gpu.address])
        own = built.get(gpu.address) or _FULL_WIDTH
        if width < (least := _least_width(tables, observed, gpu, own)):
            yield Fault("pcie", f"the link is x{width}, expected x{least}; reseat the GPU", gpu.address)
        elif width < own:
            why = "is normal in some guests" if observed["machine"]["virtual"] else "will do for this GPU in this slot"
            yield Advisory("pcie", f"the link is x{width} of x{own}, which {why}", gpu.address)


def _links(settings: Settings, observed: Observation, gpus: Sequence[state.NvidiaGpu]) -> Iterator[Fault]:
    """Judge NVLink. A card may lack a bridge, so only boards are held to a number of links."""
    rows, links = catalogue.load(settings).boards, state.answer(observed, "links")
    active = _figures(links, "nvlinks_active")
    # MIG turns NVLink off, also at the far end of a direct link.
    sliced = any(gpu.instances is not None for gpu in gpus)
    has_switches = bool(state.of(observed)["fabric"])
    if len(gpus) < 2 or (sliced and not has_switches):
        return
    for gpu in (gpu for gpu in gpus if gpu.instances is None):
        board = catalogue.last(row for row in rows if gpu.pci_id in row.pci_ids)
        found, expected = active.get(str(gpu.index), 0), board.nvlinks if board else 0
        if not expected and has_switches and not sliced:  # whatever the model, all have as many
            down = sum(fault.check == "nvlink" and fault.device == str(gpu.index) for fault in links.faults)
            expected = int(max(1, found + down, *active.values()))
        if expected and str(gpu.index) not in links.devices:
            yield Fault(
                "nvlink", f"`nvidia-smi nvlink --status` leaves it out: {_said(observed, 'links')}", gpu.address
            )
        elif found < expected:
            links_are = "1 link is" if found == 1 else f"{found} links are"
            yield Fault("nvlink", f"{links_are} active, expected {expected}; reset the GPU", gpu.address)


def _reason(observed: Observation, unit: str) -> str:
    """Quote what a failed unit printed: the fabric manager's first error, or else the last line."""
    said = state.of(observed).get("unit_logs", {}).get(unit, [])
    report = fabricmanager.parse("\n".join(said))
    return f" ({report.faults[0].message if report.status == 'fault' else said[-1]})" if said else ""


def _software(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Judge the fabric manager, the boot units, nvidia-peermem and the container toolkit."""
    own, driver = state.of(observed), state.module_version(observed, "loaded")
    if state.has_fabric_manager(settings, observed) and own["other_owner"] != "operator":
        version = next(state.versions_of(observed, r"nvidia-fabric-?manager(-\d+)?"), driver)
        if version != driver:
            yield Fault("fabric", f"the fabric manager is {version}, expected the driver's {driver}")
        elif (found := own["units"].get(FABRIC_MANAGER)) != "active":
            why = _reason(observed, FABRIC_MANAGER)
            yield Fault("fabric", f"{FABRIC_MANAGER} is {found}{why}; see /var/log/fabricmanager.log")
    for unit, found in own["units"].items():
        if unit != FABRIC_MANAGER and found != "active":
            yield Fault(
                "service", f"{unit} is {found}{_reason(observed, unit)}; see `journalctl -u {unit}`, and restart it"
            )
    if host.loads_peermem(observed) and "nvidia_peermem" not in own["loaded"]:
        yield Fault("peermem", "nvidia-peermem did not load; it has to be built against the OFED that runs")
    if settings.device_plugins_nvidia_enabled and not own["runtime"]:
        yield Fault("toolkit", "there is no nvidia-container-runtime; set nvidia_toolkit_version")
    yield from handler.faults(settings, observed)


def _kernel_log(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Judge the kernel log, with the verdicts of nvidia_xid_verdicts in place of the usual ones."""
    log = state.of(observed)["kernel_log"]
    policy = {f"xid_{number}": kind == "fault" for number, kind in settings.nvidia_xid_verdicts.items()}
    events = kernel_log.events(clean("\n".join(log["lines"])))
    return kernel_log.findings(log, [replace(each, is_fault=policy.get(each.name, each.is_fault)) for each in events])


def judge(settings: Settings, observed: Observation, count: int) -> Health:
    """Return the verdict. Without a working driver, only the count and the kernel log are judged beside it."""
    found, gpus = list(_driver(observed)), state.gpus(observed)
    if not found:
        found = [each for check in (_gpus, _widths, _links) for each in check(settings, observed, gpus)]
        found += _software(settings, observed)
    if (on_the_bus := len(observed["accelerators"])) != count:
        found.insert(0, Fault("count", f"{counted(on_the_bus, 'GPU')} on the PCI bus, expected {count}"))
    found += _kernel_log(settings, observed)
    return replace(verdict(found), allocatable=len(gpus), serials=state.uuids(observed))
