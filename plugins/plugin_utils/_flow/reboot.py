"""The reboot: check what it will load, arm the trial, and confirm contact afterwards."""

from __future__ import annotations

import re
import secrets
from dataclasses import replace

from ...module_utils._errors import Refusal
from .._core.plans import Reboot
from .._plan import after_boot
from .._plan.node import fell_back
from . import apply, drain, gatekeeping, prepare
from .session import Call, Session, Unreachable


def _await_new_boot(session: Session, old: str, deadline: float) -> None:
    """Ansible's reboot can report success while a slow machine is still going down."""
    while True:
        try:
            boot_id = session.call(("confirm_boot", {"previous": old}))
            if boot_id != old and re.fullmatch(r"[0-9a-f-]{36}", boot_id):
                return
        except Unreachable:
            if session.clock.monotonic() >= deadline:
                raise
        if session.clock.monotonic() >= deadline:
            raise Unreachable("it has not rebooted within accel_reboot_timeout")
        session.clock.sleep(3)


def _boot(session: Session, wanted: Reboot, *, continues: bool) -> None:
    work, settings = session.work, session.settings
    old = work.observed["boot_id"]
    modules = {"names": list(wanted.modules), "loadable": list(wanted.loadable), "kernel": wanted.kernel}
    calls: list[Call] = [
        ("require_modules", {**modules, "signed": work.observed["signing"]["enforced"]}),
        ("require_root_drivers", {"kernel": wanted.kernel}),
    ]
    if work.observed["signing"]["enforced"]:
        calls.append(("require_trusted", {"names": list(wanted.modules), "kernel": wanted.kernel}))
    if wanted.entry != "default":
        token = secrets.token_hex(6)
        trial = {"token": token, "timeout": settings.kernel_trial_timeout, "one_shot": wanted.entry == "one-shot"}
        calls += [
            ("note", {"change": {"trial": {"token": token, "boot_id": old}}}),
            ("arm", {"kernel": wanted.kernel, "args": list(wanted.args), **trial}),
        ]
    if continues:  # a run that takes over after this boot must find the change still being applied
        calls.append(("note", {"change": {"phase": "apply"}}))
    with session.phase(f"reboot into {wanted.kernel}"):
        session.call(*calls)
        try:
            drain.prove_drained(session)
        except Refusal:
            session.call(("disarm", {}), ("note", {"change": {"trial": None}}))
            raise
        deadline = session.clock.monotonic() + settings.accel_reboot_timeout
        result = session.ansible.reboot(settings.accel_reboot_timeout)
        if result.get("failed") and not result.get("rebooted"):
            raise Refusal(f"The reboot did not start: {result.get('msg')}", "it to", "Look at the node's journal")
        work.just_booted = True
        session.did("reboot")
        _await_new_boot(session, old, deadline)
        session.observe(*([("note", {"change": {"phase": "verify"}})] if work.begun and not continues else []))
    if reason := fell_back(work.observed):
        raise Refusal(reason, "it to stay up and reachable", "See docs/runbooks.md")
    with session.phase("gate"):
        gatekeeping.close_after_boot(session)


def reboot(session: Session) -> None:
    work = session.work
    if (wanted := work.planned.host.reboot) is None:
        return
    continues = after_boot.is_announced(work.planned.host)
    _boot(session, wanted, continues=continues)
    if continues and work.observed["kernel"] == wanted.kernel:  # under any other, verification fails
        undoing = work.planned.undoing
        prepare.refresh(session)
        plan = prepare.solve(session)
        if plan.host.direction == "rollback":  # the new plan cannot tell this run's rollback from an earlier run's
            work.plan = replace(plan, undoing=undoing)
        apply.apply(session)
        if again := work.planned.host.reboot:
            _boot(session, again, continues=False)
