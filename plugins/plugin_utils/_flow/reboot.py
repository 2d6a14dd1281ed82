"""The third step of a wave: check what the boot will load, arm the trial, reboot, and confirm contact."""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._core import manual, snapshots
from .._core.clock import retry, until
from .._core.errors import Hung, Unreachable
from .._core.operations import (
    ArmTrial,
    ConfirmBoot,
    DisarmTrial,
    ListLoggedBoots,
    NodeOperation,
    Note,
    RequireModules,
    RequireRootDrivers,
    RequireTrustedModules,
    RunCommands,
)
from .._core.plans import Reboot
from . import apply, power_cycle, prepare
from .power_cycle import NotCycled, PowerCycle
from .session import Session


def _preparations(session: Session, wanted: Reboot) -> list[NodeOperation]:
    """Return the operations that check the boot's modules, and that arm its trial if it has one."""
    if not wanted.is_checked:
        return []
    observed, kernel, modules = session.host.observed, wanted.kernel, list(wanted.modules)
    signed = observed["signing"]["enforced"]
    operations = [RequireModules(modules, list(wanted.loadable), kernel, signed), RequireRootDrivers(kernel)]
    if signed:
        operations.append(RequireTrustedModules(modules, kernel))
    if wanted.entry != "default":
        token, timeout = secrets.token_hex(6), session.settings.kernel_trial_timeout
        operations.append(Note(change={"trial": {"token": token, "boot_id": observed["boot_id"]}}))
        operations.append(ArmTrial(kernel, list(wanted.args), token, timeout, one_shot=wanted.entry == "one-shot"))
    return operations


def _await_new_boot(session: Session, old_boot: str, timeout: float) -> None:
    """Wait for another boot id. Ansible's reboot can report success while a slow machine is still going down."""

    def confirm() -> None:
        boot_id = session.ask(ConfirmBoot(previous=old_boot))
        if boot_id == old_boot or not re.fullmatch(r"[0-9a-f-]{36}", boot_id):
            raise Unreachable("it has not rebooted within accel_reboot_timeout")

    retry(session.clock, confirm, Unreachable, timeout, pause=3)


def _cycle_power(session: Session, cycle: PowerCycle, *, hangs: bool) -> None:
    """Switch the node off and on, and wait for its boot."""
    session.say("no answer in time, so its power is cycled" if hangs else "cycling its power")
    try:
        cycle.run(hangs=hangs)
    except Refusal as refusal:
        if isinstance(refusal, NotCycled) and not hangs:
            raise
        raise power_cycle.unfinished(refusal) from refusal
    session.host.just_booted = True
    session.did(power_cycle.STEP)
    timeout = session.settings.accel_reboot_timeout
    session.report(f"waiting for SSH after the power cycle, {until(session.clock, timeout)}")
    _await_new_boot(session, session.host.observed["boot_id"], timeout)


def _prove_drain(session: Session) -> PowerCycle | None:
    """Prove the drain once more, and return the leave to cycle the power. A trial armed in vain is taken back."""
    cycle = None
    try:
        cycle = power_cycle.allow(session)
        session.scheduler.require_idle(session)
    except Refusal:
        if cycle:
            cycle.withdraw()
        session.call(DisarmTrial(), Note(change={"trial": None}))
        raise
    return cycle


def _restart(session: Session) -> None:
    """Reboot, and wait for the node. If it does not return, its power is cycled once."""
    host, timeout, cycle = session.host, session.settings.accel_reboot_timeout, _prove_drain(session)
    deadline = session.clock.monotonic() + timeout
    try:
        result = session.power.reboot(timeout)
    except Hung:  # SSH connects and blocks, as when the shutdown or the boot is stuck in a driver
        if not cycle:
            raise
        _cycle_power(session, cycle, hangs=True)
        return
    if result.get("failed") and not result.get("rebooted"):
        if cycle:
            cycle.withdraw()
        raise Refusal(f"The reboot did not start: {result.get('msg')}", "", "Look at the node's journal")
    host.just_booted = True
    session.did("reboot")
    try:
        _await_new_boot(session, host.observed["boot_id"], deadline - session.clock.monotonic())
    except Unreachable:
        if not cycle:
            raise
        _cycle_power(session, cycle, hangs=True)
    if cycle:
        cycle.withdraw()


def where_to_look(logged: Sequence[str], before: str, after: str) -> str:
    """Say what systemd's journal has of a trial that came between these two boots."""
    before, after = before.replace("-", ""), after.replace("-", "")
    if before not in logged or after not in logged:
        return "The node's journal does not reach back to the trial, so look at its console's log"
    if between := logged[logged.index(before) + 1 : logged.index(after)]:
        return f"Read the trial's log with `journalctl -b {between[0]}` on the node"
    return (
        "The trial left no journal, so its kernel probably panicked or found no root disk. "
        "Look at the node's console log or in /sys/fs/pstore"
    )


def require_no_return(observed: Observation) -> None:
    """Refuse a node that has left its OS upgrade by itself."""
    if "os_progress" in observed and (reason := observed["os_progress"]["return_reason"]):
        raise Refusal(reason, "", f"See {manual.page('os-releases.md')}")


def _keep_gate(session: Session) -> None:
    with session.phase("gate", "checking that it has outlasted the boot"):
        session.scheduler.gate_after_boot(session, session.gate_reason)


def _boot(session: Session, wanted: Reboot, *, continues: bool) -> None:
    """Take the node through one boot. `continues` says that more changes follow it."""
    operations, old_boot = _preparations(session, wanted), session.host.observed["boot_id"]
    if continues:  # a run that takes over after this boot must find the change still being applied
        operations.append(Note(change={"phase": "apply"}))
    limit = until(session.clock, session.settings.accel_reboot_timeout)
    with session.phase(f"reboot into {wanted.kernel}", f"waiting for SSH, {limit}"):
        if operations:
            session.call(*operations)
        _restart(session)
        session.observe(after=[Note(change={"phase": "verify"})] if session.host.begun and not continues else [])
    if session.host.planned.host.direction == "forward":
        require_no_return(session.host.observed)
    if reason := snapshots.fell_back(session.host.observed):
        hint = where_to_look(session.ask(ListLoggedBoots()), old_boot, session.host.observed["boot_id"])
        if power_cycle.STEP in session.host.result.done:
            reason = f"{reason}. It hung, and was power-cycled through its BMC"
        raise Refusal(reason, "", f"{hint}. See {manual.page('runbooks.md')}")
    _keep_gate(session)


def _continue_under_new_kernel(session: Session) -> None:
    """Plan again, make the changes that needed the new kernel, and boot once more if they ask for it."""
    host = session.host
    rollback_reason = host.planned.rollback_reason
    prepare.refresh(session)
    plan = prepare.solve(session)
    if plan.host.direction == "rollback":  # the new plan cannot tell this run's rollback from an earlier run's
        host.plan = replace(plan, rollback_reason=rollback_reason)
    apply.apply(session)
    if again := plan.host.reboot:
        _boot(session, again, continues=False)


def reboot(session: Session) -> None:
    """Reboot the node if its plan says so."""
    plan = session.host.planned.host
    if plan.reboot is None:
        return
    _boot(session, plan.reboot, continues=plan.continues_after_boot)
    # Under any other kernel, verification fails.
    if plan.continues_after_boot and session.host.observed["kernel"] == plan.reboot.kernel:
        _continue_under_new_kernel(session)


def after_a_command(session: Session) -> None:
    """Boot whatever a site's command has prepared. Nothing cuts that boot short, since leapp does its work in it."""
    host, has_bmc = session.host, session.host.has_bmc
    host.has_bmc = False
    try:
        _boot(session, Reboot("the new release", (), (), is_checked=False), continues=True)
    finally:
        host.has_bmc = has_bmc


def cold_boot(session: Session) -> None:
    """Shut a drained node down and switch it on again, if its BMC allows. A note says why it does not."""
    if session.host.planned.control_plane:  # the record by which a killed run is finished could go off with it
        session.host.notes.append("it was not power-cycled, since it is a control-plane host")
        return
    try:
        with session.phase(power_cycle.STEP):
            session.call(RunCommands([["sync"]]))
            session.scheduler.require_idle(session)
            if not (cycle := power_cycle.allow(session)):
                return
            _cycle_power(session, cycle, hangs=False)
            session.observe()
    except NotCycled as refusal:
        session.host.notes.append(f"it was not power-cycled: {refusal.found}")
        return
    _keep_gate(session)
