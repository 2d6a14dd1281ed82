"""Power-cycling a gated node through its BMC: when its boot hangs, and as the last step of a recovery.

The scheduler has the record of an awaited boot from before the reboot, and learns of a cycle before the power goes.
With that, lost_hosts.py finishes what a killed run began.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

from ...module_utils._errors import Refusal
from .._core.awaited_boot import AwaitedBoot
from .._core.clock import retry
from .._core.errors import Outage, Unreachable
from .._core.model import Disruption
from .._core.operations import NodeOperation, Note
from .._core.settings import Settings
from .._core.text import some
from .._redfish import inventory, power, updates
from .._redfish.client import Client, Document, NoAnswer
from .._redfish.system import Identity
from .._schedulers.base import BootWatch
from . import bmc
from .calls import Ansible
from .session import Session
from .state import HostState

STEP = "power cycle"
_BMC_OUTAGE = 900  # seconds for which a BMC that does not answer is tried again; it may be restarting


class NotCycled(Refusal):
    """The power was not switched, and will not be by a later run."""


def _require_no_update(client: Client, system: Document) -> None:
    """Refuse while firmware or BIOS settings are being written, or will be in the next boot."""
    if found := updates.unfinished(client):
        raise Refusal(f"The BMC at {client.url} reports an update: {some(found, 2, separator='; ')}", "", "")
    if inventory.bios(client, system)[1]:
        raise Refusal("It has pending BIOS changes", "", "")


@dataclass(frozen=True)
class PowerCycle:
    """The leave to cycle one node's power, once."""

    ansible: Ansible
    settings: Settings
    watch: BootWatch

    def _switch_off(self, client: Client, system: Document, record: AwaitedBoot, *, hangs: bool) -> None:
        if power.is_off(system):
            if not record.cycling:
                raise Refusal("Someone else has switched it off", "", "")
            return
        _require_no_update(client, system)
        self.watch.require_vacant(silent=hangs)
        self.watch.write(replace(record, cycling=True, since=self.ansible.clock.time()))
        power.switch_off(client, system, gracefully=not hangs)

    def _attempt(self, *, hangs: bool) -> None:
        if not (record := self.watch.read()):
            raise NotCycled("It has booted meanwhile, or has lost the record of its awaited boot", "", "")
        with bmc.visit(self.ansible, self.settings, Identity(record.uuid, record.serial)) as (client, system):
            try:
                self._switch_off(client, system, record, hangs=hangs)
            except (NoAnswer, Outage):
                raise
            except Refusal as refusal:
                if record.cycling:  # an earlier request may still take the power away
                    raise
                self.watch.write(None)
                raise NotCycled(refusal.found, "", "") from refusal
            power.switch_on(client, system)
        self.withdraw()

    def withdraw(self) -> None:
        """Remove the record of a boot that has come, or was called off. The next run does so if this cannot."""
        with contextlib.suppress(Refusal):
            self.watch.write(None)

    def run(self, *, hangs: bool) -> None:
        """Switch the node off and on. After any error but NotCycled the record stays, for the next run."""
        retry(self.ansible.clock, lambda: self._attempt(hangs=hangs), NoAnswer, _BMC_OUTAGE, pause=10)


def unfinished(refusal: Refusal) -> Unreachable:
    """Return the error for a node that hangs or is off after a cycle has failed."""
    if isinstance(refusal, NotCycled):
        return Unreachable(f"it did not come back in time, and was not power-cycled. {refusal.found}")
    return Unreachable(f"its power cycle is unfinished, and it may be off. {refusal.found}", "Run again to finish it")


def check(session: Session) -> None:
    """Before the drain for a reboot, refuse a BMC that is wrong, and note one that does not answer."""
    host = session.host
    if not host.settings.accel_bmc_address or host.planned.disruption < Disruption.REBOOT:
        return
    if not host.placement.has_gate:
        host.notes.append("its BMC is not used, since nothing can show that a host in no cluster is idle once it hangs")
        return
    try:
        with bmc.visit(session.ansible, host.settings, bmc.identity(host.observed)) as (client, system):
            pending = inventory.bios(client, system)[1]
    except Refusal as refusal:
        if not (isinstance(refusal, NoAnswer) or host.policy.mends_faults):  # a faulty node must not go on serving
            raise
        host.notes.append(f"it goes on without its BMC: {refusal.found}")
        return
    host.has_bmc = True
    if pending:
        host.notes.append(f"its reboot applies pending BIOS changes: {some(sorted(pending), 4)}")


def note_firmware_step(host: HostState) -> list[NodeOperation]:
    """Return the operation that records that the next boot may activate firmware, and so must not be cut short."""
    if not host.settings.accel_bmc_address:
        return []
    host.flashed_in = host.observed["boot_id"]
    return [Note(top={"flashed_in": host.flashed_in})]


def _require_plain_boot(session: Session) -> None:
    """Refuse if the next boot may write or activate firmware."""
    host = session.host
    if host.observed["boot_id"] in (host.flashed_in, host.observed["journal"].get("flashed_in")):
        raise Refusal("Its firmware may have been changed in this boot", "", "")
    with bmc.visit(session.ansible, host.settings, bmc.identity(host.observed)) as (client, system):
        _require_no_update(client, system)


def allow(session: Session) -> PowerCycle | None:
    """Record that a boot is awaited, and return the leave to cut it short, unless there is a reason against that."""
    host = session.host
    if not (host.has_bmc and (watch := session.scheduler.watch_boot(session))):
        return None
    try:
        _require_plain_boot(session)
    except Refusal as refusal:
        host.notes.append(f"it is not power-cycled in this boot: {refusal.found}")
        return None
    uuid, serial = bmc.identity(host.observed)
    watch.write(AwaitedBoot(host.name, uuid, serial, [host.observed["boot_id"]], session.clock.time()))
    return PowerCycle(session.ansible, host.settings, watch)
