"""The verdict on a node's chips. Whatever is missing or unreadable is a fault."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import SHARED_NODES
from ..._core.model import Fault, Health
from ..._core.text import counted
from ..._tools._report import UNREADABLE, ToolReport, lines
from . import hccn, host, state

SLOW_CHECKS = frozenset(("chips", "npu-smi", "devices", "hccn"))


def _filed_under(check: str, report: ToolReport, device: str | None = None) -> list[Fault]:
    """Return the parser's faults, with those that name no check of ours filed under `check`."""
    return [
        replace(
            fault, check=check if fault.check in (UNREADABLE, "run") else fault.check, device=fault.device or device
        )
        for fault in report.faults
    ]


def _no_driver(observed: Observation) -> Fault:
    said = "; ".join(lines(state.of(observed)["npu_smi"].get("info", ""))[:2])[:200] or "nothing"
    return Fault("driver", f"no Ascend driver answers (npu-smi: {said}); set cann_version, or see the kernel log")


def _counted(observed: Observation, found: list[state.Chip]) -> list[Fault]:
    """Hold the chips that npu-smi lists to those on the PCI bus."""
    listed, expected = Counter(chip.pci_address for chip in found), state.on_the_bus(observed)
    if set(listed) == {""}:  # some boards give NA for every address
        expected = {"": sum(expected.values())}
    return [
        Fault(
            "chips",
            f"npu-smi lists {counted(listed[address], 'chip')}, expected {expected.get(address, 0)}",
            address or None,
        )
        for address in sorted({*listed, *expected})
        if listed[address] != expected.get(address, 0)
    ]


def _table(observed: Observation) -> list[Fault]:
    """Return the faults in npu-smi's table of chips.

    A chip's own health report has the error codes that the table lacks.
    """
    faults = []
    for fault in (
        *_filed_under("npu-smi", state.smi(observed, "info")),
        *_filed_under("npu-smi", state.smi(observed, "mapping")),
    ):
        detail = [each for each in state.smi(observed, f"health {fault.device}").faults if each.check == "health"]
        faults.append(replace(detail[0], device=fault.device) if detail else fault)
    return faults


def _devices(observed: Observation, found: list[state.Chip]) -> list[Fault]:
    """Fault a device node that is missing, or closed to the driver's group."""
    nodes, gid = host.device_nodes(observed), state.of(observed)["account"]["gid"]
    faults = [Fault("devices", "it does not exist", path) for path in state.shared_nodes(found) if path not in nodes]
    if (own := len(nodes.keys() - SHARED_NODES)) < len(found):
        faults.append(Fault("devices", f"found {own} /dev/davinciN for {counted(len(found), 'chip')}"))
    return faults + [
        Fault("devices", f"it has gid {group} and mode {mode:04o}, expected it open to gid {gid}", path)
        for path, (_, group, mode) in nodes.items()
        if mode & 0o006 != 0o006 and (group, mode & 0o060) != (gid, 0o060)
    ]


def _card(card: str, board: ToolReport, ecc: ToolReport) -> list[Fault]:
    """Return the faults in a card's two reports. One that says nothing is a fault itself."""
    faults = [*_filed_under("npu-smi", board, card), *_filed_under("ecc", ecc, card)]
    if not board.faults and not board.devices:
        faults.append(Fault("npu-smi", "found no board report, expected one", card))
    if not ecc.faults and all(each.name != "ecc_uncorrectable" for each in ecc.measurements):
        faults.append(Fault("ecc", "found no counters, expected those of each chip", card))
    return faults


def judge(observed: Observation, count: int) -> Health:
    """Return the verdict. `count` is how many PCI functions the node must have."""
    found, functions = state.chips(observed), len(observed["accelerators"])
    faults = (
        [] if functions == count else [Fault("count", f"{counted(functions, 'NPU')} on the PCI bus, expected {count}")]
    )
    if not state.smi(observed, "info").devices:
        if "| npu-smi" in state.of(observed)["npu_smi"].get("info", ""):  # a driver does answer
            return Health(faults=(*faults, *_filed_under("npu-smi", state.smi(observed, "info"))))
        return Health(faults=(*faults, _no_driver(observed)))
    faults += [*_counted(observed, found), *_table(observed)]
    warnings = [str(each) for each in state.smi(observed, "info").warnings]
    serials = []
    for card in sorted({str(chip.card) for chip in found}):
        board, ecc = state.smi(observed, f"board {card}"), state.smi(observed, f"ecc {card}")
        faults += _card(card, board, ecc)
        warnings += map(str, (*board.warnings, *ecc.warnings))
        serials += [facts["serial"] for facts in board.devices.values() if "serial" in facts]
    faults += [Fault("version", f"{text}; reboot the node") for text in state.stale(observed).values()]
    if "driver" not in state.installed(observed):
        faults.append(Fault("version", "a driver runs, and none is installed; install it before the next boot"))
    faults += [*_devices(observed, found), *hccn.faults(observed)]
    return Health(tuple(faults), tuple(warnings), len(found), tuple(serials))
