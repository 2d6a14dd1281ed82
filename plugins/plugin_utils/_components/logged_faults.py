"""The kernel log's faults for which a node was gated. They count until its next boot, though the log may lose them."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._observation import Observation
from .._core.model import Fault, Health
from .._tools.kernel_log import UNREAD, WRAPPED

_KEY, _CHECK = "logged_faults", "kernel_log"
_KEPT = 8


def _shown(parts: Sequence[Health]) -> list[Fault]:
    logged = (fault for part in parts for fault in part.faults if fault.check == _CHECK)
    return [fault for fault in logged if not fault.message.startswith(UNREAD)]


def lost(observed: Observation, parts: Sequence[Health]) -> list[Fault]:
    """Return this boot's recorded faults if the log shows none, and has lost its beginning."""
    record = observed["journal"].get("logged_faults")
    wrapped = any(str(WRAPPED) in part.warnings for part in parts)
    if not (record and wrapped and record["boot_id"] == observed["boot_id"]) or _shown(parts):
        return []
    return [
        Fault(_CHECK, f"{each['message']}; the log has since lost this line, which counts until a boot", each["device"])
        for each in record["faults"]
    ]


def remembered(observed: Observation, parts: Sequence[Health]) -> dict[str, object]:
    """Return the journal's key that records the faults which the log shows now, unless it has them."""
    faults = [{"message": fault.message, "device": fault.device} for fault in _shown(parts)[:_KEPT]]
    record = {"boot_id": observed["boot_id"], "faults": faults}
    return {_KEY: record} if faults and record != observed["journal"].get("logged_faults") else {}


def forgotten(observed: Observation) -> dict[str, object]:
    """Return the journal's key that clears the record, for a node that passes."""
    return {_KEY: None} if observed["journal"].get("logged_faults") else {}
