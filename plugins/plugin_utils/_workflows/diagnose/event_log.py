"""What a server's BMC has logged since the node was last verified."""

from __future__ import annotations

from typing import NamedTuple

from ....module_utils._errors import Refusal
from ..._components.audit_support import Cause
from ..._core.errors import anything_is_a_refusal
from ..._core.text import some
from ..._flow import bmc
from ..._flow.calls import Ansible
from ..._flow.state import HostState
from ..._redfish.client import NoAnswer


class News(NamedTuple):
    causes: tuple[Cause, ...] = ()
    remark: str = ""  # which fails no host
    entries: str = ""  # for the support archive


def read(ansible: Ansible, host: HostState) -> News:
    """Return the new critical entries as a cause, and the new warnings as a remark."""
    if not host.settings.accel_bmc_address:
        return News()
    try:
        with anything_is_a_refusal():
            news = bmc.new_log_entries(ansible, host)
    except NoAnswer as refusal:
        return News(remark=f"Its event log was not read. {refusal.found}")
    except Refusal as refusal:
        return News((Cause("could not check", refusal.found, refusal.remedy),))
    if news is None:
        return News(remark="Its event log is compared from its next verification on")
    entries, blind_spot = news
    critical = [str(entry) for entry in entries if entry.severity == "Critical"]
    warnings = [str(entry) for entry in entries if entry.severity != "Critical"]
    found = f"Since the last verification or burn-in, the BMC has logged: {some(critical, 3, separator='; ')}"
    fix = "Repair what it names. maintenance.yml empties the node for that, and its release marks the entries as known"
    remarks = [f"New in its event log: {some(warnings, 3, separator='; ')}"] if warnings else []
    remarks += [f"Its event log may have more, since {blind_spot}"] if blind_spot else []
    return News(
        (Cause("hardware event", found, fix),) if critical else (),
        ". ".join(remarks),
        "".join(f"{entry}\n" for entry in entries),
    )
