"""The cluster's half of verification: the Node's labels, its plugins, and the test pod."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._components import registry
from ..._core.clock import until, wait_until
from ..._core.errors import NotDrained
from ..._core.model import Fault, Offer
from ..._core.plans import PLUGINS_ROLE
from ..._kube import claim_probe, gate, probe
from ..._kube.api import Object
from ..._kube.node import GATE_TAINT, edited
from ..._kube.pod_wait import PodWait
from . import kubelet_settings, objects, plugins
from .node_access import NodeAccess
from .operators import drivers, operands, settling, take_over
from .operators.reboot_guard import RebootGuard


def _tolerates_gate(daemon_set: Object) -> bool:
    return any(
        toleration.get("key", GATE_TAINT["key"]) == GATE_TAINT["key"]
        and toleration.get("effect") in (None, "NoSchedule")
        for toleration in daemon_set["spec"]["template"]["spec"].get("tolerations", [])
    )


def _set_labels(access: NodeAccess) -> gate.Edit:
    host = access.host
    return access.placement.labelling(host.settings, host.scope, host.observed, registry.observed_stack(host.observed))


def _admit_operators_drivers(access: NodeAccess, reason: str) -> None:
    """Settle who has the driver, and wait for it where that is an operator."""
    host = access.host
    access.edit(access.keep_gated(reason), take_over.settle(host.planned, host.observed, access.operators.presences))
    access.read_operators()
    drivers.await_loaded(access, reason)


def admit(access: NodeAccess, reason: str) -> None:
    """Label the Node and let DaemonSets in, or verification would wait for a pod that cannot be scheduled."""
    is_operated = bool(access.operators.presences) and access.host.planned.gates
    if is_operated:
        _admit_operators_drivers(access, reason)
    edits = [access.keep_gated(reason), gate.resume, _set_labels(access)]
    if access.host.planned.gates and not all(map(_tolerates_gate, access.api.items("/apis/apps/v1/daemonsets"))):
        edits.append(gate.lift_taint)
    access.edit(*edits)
    if is_operated:
        settling.await_settled(access)


def _follow_driver(access: NodeAccess) -> None:
    """Update the plugins, whose configuration can depend on what the new driver shows, such as interfaces' names."""
    settings, observed = access.host.settings, access.host.observed
    for task in objects.due(access.api, settings, plugins.objects(settings, observed)):
        access.session.require_lock()
        task.apply(access.api, dry_run=False)
    if not plugins.selected_labels(settings, observed).items() <= access.node.labels.items():
        access.edit(access.require_same_node, _set_labels(access))


def _require_undisturbed(access: NodeAccess, faults: Sequence[Fault], offers: Sequence[Offer]) -> None:
    """Read the cluster again, and raise an interruption for what says nothing about the stack."""
    tested = access.node
    access.refresh()
    access.require_same_node(tested)
    if any(fault.check == "pod" for fault in faults) and not access.host.placement.can_be_tested(offers):
        raise NotDrained("Workloads have taken every device", "one for the test pod", "Run again")


def _await_operators_offers(access: NodeAccess, guard: RebootGuard) -> tuple[Sequence[Offer], list[Fault]]:
    """Wait for the devices that an operator or a DRA driver hands out. The Node then tells how they are shared."""
    host, clock = access.host, access.api.clock
    limit = until(clock, host.settings.accel_verify_timeout)
    resume_again = gate.unpause(operands.labels(access.operators.operands))

    def look() -> tuple[Sequence[Offer], list[Fault]]:
        access.refresh()
        guard.check()
        if edited(access.node, resume_again) != access.node:  # a driver's pod has written back the pause that it saw
            access.edit(resume_again)
        if access.operators.dra_version:
            access.read_operators()
        offers = host.placement.judge(host.settings, host.observed).offers
        if faults := host.placement.faults(host.observed, offers):
            access.session.report(f"waiting for this to clear, {limit}: {faults[0]}")
        return offers, faults

    return wait_until(clock, look, lambda found: not found[1], host.settings.accel_verify_timeout, pause=2)


def test_offers(access: NodeAccess, offers: Sequence[Offer], digests: Mapping[str, str]) -> list[Fault]:
    """Wait for the Node and for the collection's plugins that have these digests, and run the offers' test pods.

    Beside an operator the taint is on again afterwards, since a hook or a burn-in may follow.
    """
    host, name, report = access.host, access.node.name, access.session.report
    faults: list[Fault] = []
    guard = RebootGuard(access)
    if offers and access.operators.with_plugin:
        offers, faults = _await_operators_offers(access, guard)
    faults = faults or probe.verify(
        access.api,
        host.settings,
        name,
        boot_id=host.observed["boot_id"],
        offers=[offer for offer in offers if not offer.claim],
        plugins=digests,
        report=report,
        meanwhile=guard.check,
    )
    for offer in offers:
        if offer.claim and not faults:
            wait = PodWait(access.api, host.settings.accel_verify_timeout, guard.check)
            report(f"waiting for the test pod with a claim of {offer.resource}, {wait.limit}")
            faults = claim_probe.verify(access.api, host.settings, access.operators.dra_version, name, offer, wait)
    guard.put_taint()
    return faults


def verify(access: NodeAccess, offers: Sequence[Offer]) -> list[Fault]:
    """Wait for the Node and its plugins, and run the test pods. A Node that the plan does not gate gets no test."""
    host = access.host
    if host.begun and PLUGINS_ROLE in host.scope:
        _follow_driver(access)
    if not host.planned.gates:
        return []
    digests = plugins.digests(host.settings, host.observed, access.pods) if PLUGINS_ROLE in host.scope else {}
    faults = test_offers(access, offers if host.planned.certifies else (), digests)
    _require_undisturbed(access, faults, offers)
    if access.node.boot_id != host.observed["boot_id"]:  # a test pod can outlast a boot
        faults = faults or probe.node_faults(access.node, host.observed["boot_id"], ())
    if faults := faults or kubelet_settings.faults(access.api, host):
        return faults
    # Another owner's plugin may have started once the taint was lifted.
    left = plugins.foreign_changes(host.situation(), access.node, access.pods)
    return [Fault("plugin", f"still has to {change.summary}") for change in left if change.disruption]
