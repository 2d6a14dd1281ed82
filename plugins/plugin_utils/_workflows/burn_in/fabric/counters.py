"""The growth of a port's error counters during the tests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from .....module_utils._burn_in.fabric import Inspection
from .....module_utils._hardware.rdma_ports import LINK_ERRORS
from ...._core.variables.burn_in_fabric import PORT_ERRORS
from ...._reports.model import Result, Status
from . import needs
from .fabric_nodes import FabricNode

LIMIT = 10.0  # rdma-core's infiniband-diags/etc/error_thresholds
_FLAPS = ("link_downed", "link_error_recovery")
# These grow on a healthy port too when its partner or the network is at fault.
_LOSSES = ("out_of_sequence", "packet_seq_err", "local_ack_timeout_err", "roce_adp_retrans")
# A counter of 8 or 16 bits stops at its maximum, and would then hide any growth.
_CEILINGS = {**dict.fromkeys(_FLAPS, 255), "symbol_error": 65535, "port_rcv_errors": 65535}
_CABLE = "Check the cable, the optics and the switch port, then run burn-in again."


def _listed(growth: Mapping[str, int]) -> str:
    return ", ".join(f"{name} +{count}" for name, count in growth.items())


def _among(growth: Mapping[str, int], names: Iterable[str]) -> dict[str, int]:
    return {name: growth[name] for name in names if name in growth}


def _readings(watched: Iterable[str], before: Mapping[str, int], after: Mapping[str, int]) -> str:
    """Return both readings of the watched counters, and of the losses that have changed."""
    shown = [*watched, *(name for name in _LOSSES if before.get(name) != after.get(name))]
    return "\n".join(f"{name} {before.get(name, 'missing')}, then {after.get(name, 'missing')}" for name in shown)


def judge(host: str, port: str, before: Mapping[str, int], after: Mapping[str, int], limit: float) -> Result:
    """Judge one port's counters. A flap fails it, and so do more than `limit` errors."""

    watched = [name for name in LINK_ERRORS if name in before or name in after]

    def result(status: Status, summary: str, next_step: str = "", value: int | None = None) -> Result:
        evidence = "" if status is Status.PASS else _readings(watched, before, after)
        return Result(
            host, PORT_ERRORS, status, summary, port, next_step, evidence, value, limit=limit, higher_is_better=False
        )

    growth = {name: after[name] - count for name, count in before.items() if after.get(name, count) > count}
    errors, losses = _among(growth, LINK_ERRORS), _among(growth, _LOSSES)
    total = sum(errors.values())
    if total > limit or errors.keys() & _FLAPS:
        return result(Status.FAIL, f"{_listed(errors)}; expected no flap and at most {limit:g} errors", _CABLE, total)
    if not watched or any(name not in before or after.get(name, -1) < before[name] for name in watched):
        remedy = f"Run burn-in again, or put {PORT_ERRORS} in burn_in_skip if the adapter has no such counters."
        return result(Status.UNKNOWN, "The link's error counters cannot be read, or were reset meanwhile", remedy)
    if stuck := [name for name in watched if before[name] == after[name] == _CEILINGS.get(name)]:
        summary = f"{stuck[0]} stands at its maximum of {after[stuck[0]]}, and cannot show growth"
        return result(Status.UNKNOWN, summary, "Reset the port's counters, then run burn-in again.")
    if errors or losses:
        remedy = _CABLE if errors else "Check the network's congestion control and the partners' ports."
        return result(Status.WARN, _listed(errors | losses), remedy, total)
    return result(Status.PASS, "No link errors during the fabric tests", value=0)


def results(node: FabricNode, before: Inspection, after: Inspection) -> Iterator[Result]:
    """Yield a result for each port, or the failure of a node that has rebooted meanwhile."""
    if before["boot_id"] != after["boot_id"]:
        remedy = "Read the kernel log of the boot before, then run burn-in again."
        yield Result(node.host, "fabric", Status.FAIL, "The node rebooted during the fabric tests", next_step=remedy)
    elif needs.wanted(node.settings, PORT_ERRORS):
        limit = node.settings.burn_in_limits.get(PORT_ERRORS, LIMIT)
        for port in node.ports:
            first, last = (each["counters"].get(port.name, {}) for each in (before, after))
            yield judge(node.host, port.name, first, last, limit)
