"""Verification and release. Nothing here passes by default."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._components import health, registry
from .._core.model import Fault, Health
from .._core.plans import HostPlan
from .._kube import gate, probe
from .._kube.api import Object
from .._kube.node import GATE_TAINT
from .._plan import drivers, forward, rollback
from .._plan.target import observed_stack
from .._schedulers.kubernetes import labels as marks
from .._schedulers.kubernetes import objects, plugins
from .._workflows.burn_in import node as burn_in
from .._workflows.burn_in import planning, replacement
from .._workflows.recover import decision
from . import apply, drain, gatekeeping
from .session import Call, Session
from .store import Verdict, Work

_CONVERGING = ("setup", "upgrade", "role")  # the modes that bring a node to its inventory
_STILL_STARTING = {check for provider in registry.ALL for check in provider.slow_checks}


def _require_none(faults: Sequence[Fault]) -> None:
    if faults:
        found = "; ".join(map(str, faults[:8])) + (f"; and {len(faults) - 8} more" if len(faults) > 8 else "")
        raise health.failure(found)


def _tolerates_gate(daemon_set: Object) -> bool:
    return any(
        toleration.get("key", GATE_TAINT["key"]) == GATE_TAINT["key"]
        and toleration.get("effect") in (None, "NoSchedule")
        for toleration in daemon_set["spec"]["template"]["spec"].get("tolerations", [])
    )


def _admit_daemon_sets(session: Session) -> None:
    """The plugin's labels come first, or verification would wait for a pod that cannot be scheduled."""
    work = session.work
    if not work.node:
        return
    edits = [gate.resume, marks.edit(work.settings, work.scope, work.observed, observed_stack(work.observed))]
    if work.planned.gates and not all(map(_tolerates_gate, session.api.items("/apis/apps/v1/daemonsets"))):
        edits.append(gate.lift_taint)
    session.edit_node(gatekeeping.closed(session), *edits)
    for change in work.planned.cluster_changes:
        session.did(change.role, change.diff)


def _follow_driver(session: Session) -> None:
    """A plugin's configuration can depend on what the new driver shows, such as the names of interfaces."""
    work = session.work
    if work.node and work.begun and plugins.ROLE in work.scope:
        for task in objects.due(session.api, work.settings, plugins.objects(work.settings, work.observed)):
            session.fence()
            task.apply(session.api, dry_run=False)
        if not plugins.selected_labels(work.settings, work.observed).items() <= work.node.labels.items():
            labels = marks.edit(work.settings, work.scope, work.observed, observed_stack(work.observed))
            session.edit_node(gatekeeping.same_node(session), labels)


def _returned_without_rocminfo(work: Work, found: Health) -> bool:
    """Such a node goes back to work as it was before: with no verdict."""
    host = work.planned.host
    return host.direction == "rollback" and "rocm" not in host.stack and {f.check for f in found.faults} == {"rocminfo"}


def _judge_host(session: Session) -> Health:
    work = session.work
    deadline = session.clock.monotonic() + (work.settings.accel_verify_timeout if work.just_booted else 0)
    while True:
        found = health.judge(work.settings, work.observed)
        if not work.planned.checks_host:
            return replace(found, faults=(), warnings=())
        if _returned_without_rocminfo(work, found):
            work.plan = replace(work.planned, certifies=False)
            return replace(found, faults=(), warnings=(*found.warnings, "not verified: the old stack has no rocminfo"))
        # GPUs can come up well after SSH does.
        if (
            not found.faults
            or session.clock.monotonic() >= deadline
            or any(f.check not in _STILL_STARTING for f in found.faults)
        ):
            return found
        session.report(str(found.faults[0]))
        session.clock.sleep(5)
        session.observe()


def _stack_faults(session: Session) -> list[Fault]:
    """What differs from the goal, in any tense."""
    work = session.work
    host, observed = work.planned.host, work.observed
    if host.direction == "rollback":
        stack = observed_stack(observed)
        return [] if stack == host.stack else [Fault("stack", f"the node has {stack} instead of {host.stack}")]
    settled = observed.copy()
    settled["journal"] = observed["journal"].copy()
    settled["journal"]["change"] = None
    left = forward.plan(replace(work.situation(), observed=settled, updates="none", transaction=None))
    return [Fault("stack", f"still has to {c.summary}") for c in (*left.changes, *left.after_verification) if c.summary]


def _running_faults(session: Session) -> list[Fault]:
    """Compare the running kernel and the loaded drivers with the declared ones."""
    work = session.work
    host, observed = work.planned.host, work.observed
    faults = (
        []
        if observed["kernel"] == host.kernel
        else [Fault("kernel", f"{observed['kernel']} runs instead of {host.kernel}")]
    )
    found = [
        f"{name} {module['loaded']} is loaded, and {module['on_disk']} is installed"
        for name, module in observed["modules"].items()
        if module["loaded"] and module["on_disk"] not in (None, module["loaded"])
        if host.reboot and name in (*host.reboot.modules, *host.reboot.loadable)
    ]
    if host.direction == "rollback" and (before := rollback.snapshot(observed["journal"])):
        found = found or drivers.unlike_restored(observed, before)
    elif work.mode in _CONVERGING and not work.planned.undoing:
        found = found or drivers.unlike_declared(observed, work.situation().target.drivers)
    elif work.planned.checks_host:
        found = found or drivers.unlike_installed(observed)
    return faults + [Fault("driver", text) for text in found]


def _commit(session: Session) -> None:
    work = session.work
    changes = work.planned.host.after_verification
    if any(change.disruption for change in changes):
        drain.empty(session, keep_plugins=True)
    if changes:
        apply.carry_out(session, changes, first=[("note", {"change": {"phase": "commit", "trial": None}})])
        session.observe()
    if work.begun:
        _require_none(_stack_faults(session))


def _closing(session: Session, top: dict[str, object]) -> list[Call]:
    work, stack = session.work, observed_stack(session.work.observed)
    if not work.begun:
        return [("note", {"top": top})] if top else []
    if work.planned.host.direction == "forward" and work.just_booted:
        top = {**top, "fell_back_from": None}
    closing = {"stack": stack, "by": session.run.holder.name, "top": top}
    return [("close", closing), ("prune", {}), ("prune_artifacts", {"stack": stack})]


def _settle(session: Session) -> None:
    """End the change without a release. What burn-in finds from here on is not rolled back."""
    work = session.work
    if work.begun:
        session.observe(*_closing(session, {}))
    work.begun = work.just_booted = False
    work.plan = replace(work.planned, host=HostPlan(work.observed["kernel"], stack=observed_stack(work.observed)))


def _release(session: Session, found: Health) -> None:
    work, plan = session.work, session.work.planned
    stack, certified = observed_stack(work.observed), plan.certifies and plan.gates
    evidence = health.evidence(work.observed, found, work.node)
    top: dict[str, object] = (
        {"evidence": evidence, "device_count": len(work.observed["accelerators"])} if certified else {}
    )
    if certified:
        top |= {"serials": list(found.serials), "recoveries": decision.ended(work.observed, decision.RETURNED)}
        top |= health.baseline(work.settings, work.observed, passes=True)
        top |= replacement.remembered(work.observed, session.clock.time())
        session.entry.notes += replacement.notes(work.observed)
    top = {
        key: value for key, value in top.items() if work.observed["journal"].get(key) != value
    }  # the disk may be full
    session.call(*_closing(session, top), ("unlock", {}))
    work.locked = False
    if certified:
        session.edit_node(gatekeeping.same_node(session), gate.record(evidence, stack), gate.release(verified=True))
    elif plan.gates:
        session.edit_node(gate.release(verified=False))
    if plan.gates:
        session.did("gate")
    if plan.undoing:
        session.entry.end(Verdict.ROLLED_BACK, f"{plan.undoing}\nThe node was rolled back to its previous stack.")
    elif not plan.certifies:
        session.entry.end(Verdict.CONFIGURED)
    else:
        session.entry.end(Verdict.VERIFIED if work.node else Verdict.HOST_VERIFIED)
    if work.node and work.node.state.gated:
        session.entry.notes.append("it stays gated until node_setup.yml verifies it")
    elif work.node and work.node.unschedulable:
        session.entry.notes.append("someone else's cordon stays")


def verify(session: Session) -> None:
    work, plan = session.work, session.work.planned
    if planning.attaches(plan.cluster_changes):
        return burn_in.inline(session, verify)
    with session.phase("verify"):
        if work.begun and not plan.host.reboot:
            session.observe()
        _admit_daemon_sets(session)
        found = _judge_host(session)
        _require_none([*_running_faults(session), *found.faults])
        _follow_driver(session)
        if work.node and plan.gates:
            faults = probe.verify(
                session.api,
                work.settings,
                work.node.name,
                boot_id=work.observed["boot_id"],
                offers=found.offers if work.planned.certifies else (),
                plugins=plugins.digests(work.settings, work.observed, work.pods) if plugins.ROLE in work.scope else {},
                report=session.report,
            )
            gatekeeping.require_undisturbed(session, faults, found.offers)
            _require_none(faults)
            # Another owner's plugin may have started once the taint was lifted.
            left = plugins.foreign_changes(work.situation(), work.node, work.pods)
            _require_none([Fault("plugin", f"still has to {change.summary}") for change in left if change.disruption])
        _commit(session)
        session.entry.notes += found.warnings
    if planning.is_due(plan.cluster_changes):
        _settle(session)
        return burn_in.inline(session, verify)
    if failed := planning.failure(work.observed, work.node):
        _settle(session)
        session.edit_node(gate.condemn(str(failed[0])))
        return session.entry.end(Verdict.FAILED, "\n".join(filter(None, [plan.undoing, str(failed[0])])))
    return _release(session, found)
