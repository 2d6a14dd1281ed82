"""The third step of a wave: check what the boot will load, arm the trial, reboot, and confirm contact."""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._errors import Refusal
from .._core import manual, snapshots
from .._core.clock import retry, until
from .._core.errors import Unreachable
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
)
from .._core.plans import Reboot
from . import apply, prepare
from .session import Session


def _preparations(session: Session, wanted: Reboot) -> list[NodeOperation]:
    """Return the operations that check the boot's modules, and that arm its trial if it has one."""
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


def _restart(session: Session) -> None:
    """Prove the drain once more, and reboot. A trial that has been armed in vain is taken back."""
    host, timeout = session.host, session.settings.accel_reboot_timeout
    try:
        session.scheduler.require_idle(session)
    except Refusal:
        session.call(DisarmTrial(), Note(change={"trial": None}))
        raise
    deadline = session.clock.monotonic() + timeout
    result = session.power.reboot(timeout)
    if result.get("failed") and not result.get("rebooted"):
        raise Refusal(f"The reboot did not start: {result.get('msg')}", "", "Look at the node's journal")
    host.just_booted = True
    session.did("reboot")
    _await_new_boot(session, host.observed["boot_id"], deadline - session.clock.monotonic())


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


def _boot(session: Session, wanted: Reboot, *, continues: bool) -> None:
    """Take the node through one boot. `continues` says that more changes follow it."""
    operations, old_boot = _preparations(session, wanted), session.host.observed["boot_id"]
    if continues:  # a run that takes over after this boot must find the change still being applied
        operations.append(Note(change={"phase": "apply"}))
    limit = until(session.clock, session.settings.accel_reboot_timeout)
    with session.phase(f"reboot into {wanted.kernel}", f"waiting for SSH, {limit}"):
        session.call(*operations)
        _restart(session)
        session.observe(after=[Note(change={"phase": "verify"})] if session.host.begun and not continues else [])
    if reason := snapshots.fell_back(session.host.observed):
        hint = where_to_look(session.ask(ListLoggedBoots()), old_boot, session.host.observed["boot_id"])
        raise Refusal(reason, "", f"{hint}. See {manual.page('runbooks.md')}")
    with session.phase("gate", "checking that it has outlasted the boot"):
        session.scheduler.gate_after_boot(session, session.gate_reason)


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
