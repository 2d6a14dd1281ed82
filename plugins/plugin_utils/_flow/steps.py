"""The steps before and after the waves. Each records its outcome in the run's store, whatever Ansible does next."""

from __future__ import annotations

import contextlib
import getpass
import socket
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...module_utils._errors import Refusal
from .._core import burn_in_levels
from .._kube.lease import Holder, Lease, this_machine
from .._workflows import metrics
from .._workflows.burn_in import planning
from . import observe, prepare, report, schedule, store, survey
from .guards import anything_is_a_refusal, controller_pid, dying_with_the_controller
from .session import Ansible, Result, Session, Unreachable, call, would_change
from .store import Entry, Run, Verdict, Work


def holder() -> Holder:
    pid = controller_pid()
    identity = store.directory().name.removeprefix("ansible-local-")
    return Holder(
        identity, f"{getpass.getuser()}@{socket.gethostname()} (pid {pid}, run {identity})", this_machine(), pid
    )


def end_untouched(entry: Entry, refusal: Refusal) -> None:
    entry.end(Verdict.UNREACHABLE if isinstance(refusal, Unreachable) else Verdict.REFUSED, refusal)


def _name_what_hung(ansible: Ansible, entry: Entry, work: Work) -> None:
    if hung := work.observed.get("hung"):
        ansible.say(f"[{entry.host}] no answer from {', '.join([*hung['programs'], *hung['files']][:5])}")


def _close_store(ansible: Ansible, entry: Entry, work: Work) -> None:
    """Take the stored packages from other users. That disturbs nothing, so it waits for no plan, lock or wave."""
    if not work.observed.get("store_open"):
        return
    if ansible.check_mode:
        entry.notes.append("every user can read its stored packages; a run without --check closes them")
        return
    call(ansible, [("close_store", {})])
    work.observed["store_open"] = False
    entry.done.append("permissions")


def first(ansible: Ansible, host: str, read: Callable[[], Mapping[str, Any]], mode: str, role: str) -> Result:
    entry = Entry(host)
    try:
        with anything_is_a_refusal():
            variables = read()
            scope = observe.scope_of(role, variables["ansible_run_tags"], variables["ansible_skip_tags"])
            observe.observe(ansible, entry, variables, mode, scope)
            if entry.work:
                _name_what_hung(ansible, entry, entry.work)
                _close_store(ansible, entry, entry.work)
    except Refusal as refusal:
        end_untouched(entry, refusal)
    store.save(entry)
    return {"changed": True} if entry.done else {}


def _burn_in_report(entries: Sequence[Entry]) -> str:
    alone = any(entry.work and entry.work.mode == burn_in_levels.MODE for entry in entries)
    if not alone and not any(planning.ROLE in entry.done for entry in entries):
        return ""
    from .._workflows.burn_in.report import publish

    return publish(entries, alone=alone)


def once(ansible: Ansible, step: str, hosts: Sequence[str]) -> Result:
    run = Run(holder(), list(hosts)) if step == "survey" else store.current_run()
    entries, objects = [store.entry(host) for host in run.hosts], []
    if step == "survey":
        survey.survey(ansible, run, entries)
    elif step == "schedule":
        objects = schedule.schedule(ansible, run, entries)
        ansible.say(report.plan_text(run, entries, objects))
        if ansible.check_mode:
            run.waves = ()
            for entry, work in survey.pending(entries):
                plan = work.planned
                faults = plan.condemned or ("" if plan.changes else "; ".join(map(str, plan.faults)))
                entry.end(Verdict.FAILED if faults else Verdict.WOULD_CHANGE, faults and f"It would be gated: {faults}")
    else:
        if objects := survey.settle(ansible, run, entries):
            ansible.say(f"Cluster: apply {', '.join(objects)}")
        if not ansible.check_mode and (findings := _burn_in_report(entries)):
            ansible.say(findings)
        ansible.say(report.table(entries))
        if run.locked and run.cluster:
            with contextlib.suppress(Refusal):  # it expires by itself
                Lease(ansible.connect(run.cluster), run.cluster.accel_namespace, run.holder).release()
    store.save(run)
    for entry in entries:
        store.save(entry)
    return {"changed": bool(objects)}


def _verdict(session: Session | None, entry: Entry) -> Result:
    if session and session.work.locked and entry.verdict is not Verdict.UNREACHABLE:
        with contextlib.suppress(Refusal):  # the next run takes over from a holder that has ended
            session.call(("unlock", {}))
    if session and entry.verdict not in (Verdict.UNREACHABLE, Verdict.SKIPPED, Verdict.REFUSED):
        try:
            metrics.publish(session)
        except Refusal as refusal:
            session.ansible.say(f"{entry.host}: its metrics were not published: {refusal}")
    if entry.verdict is None or not entry.verdict.good:
        label = entry.verdict.value if entry.verdict else "NO VERDICT"
        return {"failed": True, "msg": report.printable(f"{label}: {entry.reason}")}
    if session and entry.verdict is Verdict.WOULD_CHANGE:
        return would_change(session.work)
    return {"msg": entry.verdict.value}


def each(ansible: Ansible, step: str, host: str) -> Result:
    entry = store.entry(host)
    if step != "verdict" and (entry.verdict is not None or entry.work is None):
        return {"skipped": True}
    session = Session(ansible, store.current_run(), entry, entry.work) if entry.work else None
    if step == "verdict" or session is None:
        return _verdict(session, entry)
    try:
        with dying_with_the_controller(ansible.clock), anything_is_a_refusal():
            prepare.prepare(session)
    except Refusal as refusal:
        end_untouched(entry, refusal)
    finally:
        store.save(entry)
    return session.result
