"""What a server's BMC has logged during its burn-in."""

from __future__ import annotations

from ....module_utils._errors import Refusal
from ..._core.text import counted
from ..._flow import bmc
from ..._flow.session import Session
from ..._reports.model import Result, Status

_CHECK = "BMC log"
_SHOWN = 20


def results(session: Session) -> list[Result]:
    """Warn of the new entries. None fails the node, since vendors also mark routine events as critical."""
    host = session.host
    if not host.settings.accel_bmc_address:
        return []
    try:
        news = bmc.new_log_entries(session.ansible, host)
    except Refusal as refusal:
        return [Result(host.name, _CHECK, Status.WARN, f"it was not read: {refusal.found}")]
    if news is None:
        return [Result(host.name, _CHECK, Status.WARN, "it could not be read before the load")]
    entries, blind_spot = news
    if blind_spot and not entries:
        return [Result(host.name, _CHECK, Status.WARN, blind_spot)]
    if not entries:
        return [Result(host.name, _CHECK, Status.PASS, "no new warning or fault")]
    entries.sort(key=lambda entry: entry.severity != "Critical")
    summary = f"{counted(len(entries), 'new event')}: {entries[0].severity}: {entries[0].message}"
    evidence = "\n".join(map(str, entries[:_SHOWN]))
    return [Result(host.name, _CHECK, Status.WARN, summary, next_step="Read the BMC's event log", evidence=evidence)]
