"""The verdict on a node's chips. Whatever is missing or unreadable is a fault."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import SHARED_NODES
from ..._core.model import Fault, Health
from ..._tools._report import UNREADABLE, Report, lines
from . import chips, hccn, host, state

SLOW_CHECKS = frozenset(("chips", "npu-smi", "devices", "hccn"))
_MODULES = ("910", "910B", "910C")  # PCI does not tell the few cards with these chips from the baseboards' modules


def on_baseboard(observed: Observation) -> int:
    return sum(device["model"] in _MODULES for device in observed["accelerators"])


def _as(check: str, report: Report, device: str | None = None) -> list[Fault]:
    """The parser's faults, with those that name no check of ours filed under `check`."""
    return [
        replace(
            fault, check=check if fault.check in (UNREADABLE, "run") else fault.check, device=fault.device or device
        )
        for fault in report.faults
    ]


def _no_driver(observed: Observation) -> Fault:
    said = "; ".join(lines(state.of(observed)["npu_smi"].get("info", ""))[:2])[:200] or "nothing"
    return Fault("driver", f"no Ascend driver answers (npu-smi: {said}); set cann_version, or see the kernel log")


def _counted(observed: Observation, found: list[chips.Chip]) -> list[Fault]:
    listed, expected = Counter(chip.pci_address for chip in found), chips.on_the_bus(observed)
    if set(listed) == {""}:  # some boards give NA for every address
        expected = {"": sum(expected.values())}
    return [
        Fault("chips", f"npu-smi lists {listed[address]} chips, expected {expected.get(address, 0)}", address or None)
        for address in sorted({*listed, *expected})
        if listed[address] != expected.get(address, 0)
    ]


def _table(observed: Observation) -> list[Fault]:
    """A chip's own health report has the error codes that the table lacks."""
    faults = []
    for fault in (*_as("npu-smi", state.smi(observed, "info")), *_as("npu-smi", state.smi(observed, "mapping"))):
        detail = [each for each in state.smi(observed, f"health {fault.device}").faults if each.check == "health"]
        faults.append(replace(detail[0], device=fault.device) if detail else fault)
    return faults


def _devices(observed: Observation, found: list[chips.Chip]) -> list[Fault]:
    nodes, gid, count = host.device_nodes(observed), state.of(observed)["account"]["gid"], len(found)
    faults = [Fault("devices", "it does not exist", path) for path in chips.shared_nodes(found) if path not in nodes]
    if (own := len(nodes.keys() - SHARED_NODES)) < count:
        faults.append(Fault("devices", f"there are {own} /dev/davinciN for {count} chips"))
    return faults + [
        Fault("devices", f"it has gid {group} and mode {mode:04o}, expected it open to gid {gid}", path)
        for path, (_, group, mode) in nodes.items()
        if mode & 0o006 != 0o006 and (group, mode & 0o060) != (gid, 0o060)
    ]


def judge(observed: Observation, count: int) -> Health:
    found, functions = chips.chips(observed), len(observed["accelerators"])
    faults = [] if functions == count else [Fault("count", f"{functions} NPUs on the PCI bus, expected {count}")]
    if not state.smi(observed, "info").devices:
        if "| npu-smi" in state.of(observed)["npu_smi"].get("info", ""):  # a driver does answer
            return Health(faults=(*faults, *_as("npu-smi", state.smi(observed, "info"))))
        return Health(faults=(*faults, _no_driver(observed)))
    faults += [*_counted(observed, found), *_table(observed)]
    warnings = [str(each) for each in state.smi(observed, "info").warnings]
    serials = []
    for card in sorted({str(chip.card) for chip in found}):
        board, ecc = state.smi(observed, f"board {card}"), state.smi(observed, f"ecc {card}")
        faults += [*_as("npu-smi", board, card), *_as("ecc", ecc, card)]
        if not board.faults and not board.devices:
            faults.append(Fault("npu-smi", "found no board report, expected one", card))
        if not ecc.faults and all(each.name != "ecc_uncorrectable" for each in ecc.measurements):
            faults.append(Fault("ecc", "found no counters, expected those of each chip", card))
        warnings += map(str, (*board.warnings, *ecc.warnings))
        serials += [facts["serial"] for facts in board.devices.values() if "serial" in facts]
    faults += [Fault("version", f"{text}; reboot the node") for text in state.stale(observed).values()]
    if "driver" not in state.installed(observed):
        faults.append(Fault("version", "a driver runs, and none is installed; install it before the next boot"))
    faults += [*_devices(observed, found), *hccn.faults(observed)]
    return Health(tuple(faults), tuple(warnings), len(found), tuple(serials))
