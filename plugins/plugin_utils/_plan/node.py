"""The whole plan of one node: the host's changes, the Node's, and what the gate and the drain have to cover."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils._boot import kernel_args
from ...module_utils._boot import trial as _boot
from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._components import health, registry
from .._components.amd import host as access
from .._core import burn_in_levels
from .._core.model import Change, Disruption, Fault, Health
from .._core.plans import HostPlan, Situation
from .._kube import probe
from .._kube.node import VERIFIED, Node
from .._kube.pods import Pod
from .._schedulers.kubernetes import labels, pending_plugins, plugins
from .._workflows.burn_in import evidence
from .._workflows.burn_in import planning as burn_in
from .._workflows.recover import decision as recovery
from . import forward, rollback
from .consent import require_consent
from .target import observed_stack


@dataclass(frozen=True)
class Circumstances:
    mode: str  # setup, upgrade, rollback, recover, burn-in or role
    node: Node | None = None
    pods: Sequence[Pod] = ()
    is_controller: bool = False
    now: float = 0  # when the host was observed, on the controller's clock

    @property
    def workloads(self) -> int:
        return sum(pod.is_workload for pod in self.pods)

    def is_control_plane(self, observed: Observation) -> bool:
        return observed["activity"]["control_plane"] or bool(self.node and self.node.control_plane)


@dataclass(frozen=True)
class Plan:
    host: HostPlan
    cluster_changes: tuple[Change, ...] = ()
    faults: tuple[Fault, ...] = ()  # that the node has now
    checks_host: bool = True
    certifies: bool = True  # ends with the test pod and the verified label
    gates: bool = False
    condemned: str | None = None  # why it is gated without further ado
    undoing: str | None = None  # why it rolls back unasked
    workloads: int = 0
    control_plane: bool = False

    @property
    def everything(self) -> tuple[Change, ...]:
        return (*self.host.changes, *self.host.after_verification, *self.cluster_changes)

    @property
    def changes(self) -> list[Change]:
        """Those that are shown."""
        return [change for change in self.everything if change.summary]

    @property
    def disruption(self) -> Disruption:
        return max((change.disruption for change in self.everything), default=Disruption.NONE)

    @property
    def touches_host(self) -> bool:
        return bool(self.host.changes or self.host.after_verification)

    @property
    def is_empty(self) -> bool:
        return not (self.touches_host or self.cluster_changes or self.gates)


def fell_back(observed: Observation) -> str | None:
    """The node has booted since a trial was armed, and not into it."""
    change = observed["journal"]["change"]
    trial = change and change["trial"]
    if not change or not trial or trial["boot_id"] == observed["boot_id"]:
        return None
    if _boot.token_argument(trial["token"]) in observed["cmdline"]:
        return None
    kernel = change["target"].get("kernel")
    return f"The trial boot of {kernel} did not last, and the node fell back to {observed['kernel']}"


def _host_plan(situation: Situation, mode: str) -> tuple[HostPlan, str | None]:
    observed, change = situation.observed, situation.open_change
    before = rollback.snapshot(observed["journal"])
    if change and not situation.scope.issuperset(set(change["scope"]) - {burn_in.ROLE}):
        raise Refusal(
            "An earlier change is unfinished", "a run that covers its roles", "Run node_setup.yml without tags"
        )
    if before and mode == "rollback":  # whoever began it, this is what the run asks for
        host = rollback.plan(situation, before)
        earlier = filter(None, [change and change["reason"], fell_back(observed)])
        notes = (*(f"in an earlier run: {text}" for text in earlier), *host.notes)
        return replace(host, notes=notes), rollback.shortfall(observed["journal"])
    if change and change["direction"] == "rollback" and not change["failed"] and before:
        found = "This run only finished a rollback that an earlier run began. Run again to apply the inventory."
        why = f"\nIts reason then: {change['reason']}" if change["reason"] else ""
        return rollback.plan(situation, before), found + why
    if before and fell_back(observed):
        return rollback.plan(situation, before), fell_back(observed)
    if fell_back(observed):
        return HostPlan(observed["kernel"], stack=observed_stack(observed)), fell_back(observed)
    if mode == "rollback":  # nothing is left to undo but the gate
        return HostPlan(observed["kernel"], stack=observed_stack(observed)), None
    host = forward.plan(situation)
    needs_dkms = host.reboot or any(driver.dkms_module for driver in situation.target.drivers)
    if (
        (error := observed.get("dkms_error")) and needs_dkms and not change
    ):  # an open change mends what its cut has left
        raise Refusal(*error)
    again = host.reboot and observed["journal"]["fell_back_from"] == situation.target.record
    if again and not situation.settings.accel_retry_failed:
        raise Refusal(
            f"The node fell back from this very stack ({situation.target.kernel}) before",
            "a decision to try it again",
            "Find the cause (docs/runbooks.md), then set accel_retry_failed=true",
        )
    return host, None


def _cluster_changes(situation: Situation, around: Circumstances, stack: dict[str, str]) -> list[Change]:
    if around.node is None:
        return []
    settings = situation.settings
    changes = labels.changes(around.node, labels.edit(settings, situation.scope, situation.observed, stack))
    return changes + plugins.changes(situation, around.node, around.pods)


def _certifies(situation: Situation, node: Node | None) -> bool:
    """A role that runs alone on a Node that was never verified does its part, and passes no verdict on it."""
    known = node is None or bool(node.state.evidence) or not node.labels.keys().isdisjoint(plugins.SELECTOR_LABELS)
    return "device_plugins" in situation.scope or (bool(situation.observed["journal"]["evidence"]) and known)


def _guards_gpus(situation: Situation, host: HostPlan, faults: Sequence[Fault]) -> bool:
    """GPUs that worked before a reboot have to work after it, whichever roles run."""
    if change := situation.open_change:
        return change["before"]["working"]
    if not host.reboot or not health.has_driver(faults):
        return False
    blind = [fault for fault in faults if fault.check == "rocminfo"]
    if (
        blind
        and host.direction == "forward"
        and not (situation.target.drivers or situation.observed["journal"]["evidence"])
    ):
        raise Refusal(
            f"The GPUs could not be verified after the reboot ({blind[0]})",
            "a working rocminfo on the host",
            "Install it, set rocm_version, or list rocminfo in accel_verify_waive",
        )
    return True


def _recovery(situation: Situation, around: Circumstances, now: Health) -> Plan:
    observed, node = situation.observed, around.node
    decision = recovery.decide(situation.settings, observed, now, node, around.now)
    host = HostPlan(observed["kernel"], stack=observed_stack(observed), notes=tuple(filter(None, [decision.note])))
    if not decision.attempt:
        gates = decision.condemned is not None
        return Plan(
            host, faults=decision.faults, checks_host=gates, certifies=False, gates=gates, condemned=decision.condemned
        )
    result = Plan(
        host,
        cluster_changes=(
            Change("recovery", "reset its devices, and reboot if that is not enough", Disruption.RESTART),
        ),
        faults=decision.faults,
        gates=True,
        workloads=around.workloads,
        control_plane=around.is_control_plane(observed),
    )
    require_consent(situation, around, result)
    return result


def _burn_in(situation: Situation, around: Circumstances, now: Health) -> Plan:
    """Nothing else changes. A node that is under load is judged even if it has broken meanwhile."""
    observed, node = situation.observed, around.node
    host = HostPlan(observed["kernel"], stack=observed_stack(observed))
    change = burn_in.own(situation, node, around.mode)
    if now.faults and change.disruption:
        return Plan(host, faults=now.faults, gates=True, condemned=str(now.faults[0]))
    result = Plan(
        host,
        cluster_changes=(change,),
        certifies=_certifies(situation, node),
        gates=True,
        workloads=around.workloads,
        control_plane=around.is_control_plane(observed),
    )
    if result.disruption:
        require_consent(situation, around, result)
    return result


def _checks_host(situation: Situation, node: Node | None) -> bool:
    """The RDMA stack goes in before the accelerators' driver, so its role alone cannot be judged by them."""
    observed = situation.observed
    judged = {
        registry.of_vendor(device["vendor"]).role for device in observed["accelerators"] or observed["rdma_adapters"]
    }
    return _certifies(situation, node) or not judged.isdisjoint(situation.scope)


def _miscounted(situation: Situation, around: Circumstances, faults: tuple[Fault, ...]) -> Plan | None:
    """Plan for a node that lacks devices, unless a change may bring them back."""
    observed, target = situation.observed, situation.target
    miscounted = [fault for fault in faults if fault.check == "count"]
    # A kernel or its arguments can hide a GPU, so a node that is out for that may still get others.
    other_boot = target.kernel != observed["kernel"] or kernel_args.lacking(observed["cmdline"], target.kernel_args)
    gated = bool(around.node and around.node.gated)
    if not miscounted or situation.open_change or around.mode == "rollback" or (gated and other_boot):
        return None
    return Plan(HostPlan(observed["kernel"]), faults=faults, gates=True, condemned=str(miscounted[0]))


def _is_released(observed: Observation, now: Health, node: Node | None) -> bool:
    return health.has_passed(observed, now, node) and (
        not node or (not node.gated and node.labels.get(VERIFIED) == "true")
    )


def _with_verification(situation: Situation, around: Circumstances, now: Health, result: Plan, passed: bool) -> Plan:
    """Gate a node that has to be verified or disrupted, and see that the test pod finds a device."""
    host, certifies = result.host, result.certifies
    unproven = bool(result.faults) or situation.open_change is not None or (certifies and not passed)
    unproven |= any(change.role == "device_plugins" for change in result.cluster_changes)
    unproven |= certifies and any(change.role == access.ROLE and change.diff for change in host.changes)
    probes = unproven and certifies and not result.faults
    if probes and any(probe.free_devices(offer, around.pods) < 1 for offer in now.offers):
        gated = around.node and around.node.gated
        untried = not (situation.observed["journal"]["evidence"] or gated or situation.open_change or result.disruption)
        if untried and situation.settings.accel_defer_verification:
            note = "not verified: workloads hold every device; a run that finds one free verifies it"
            return replace(result, host=replace(host, notes=(*host.notes, note)), certifies=False)
        freeing = Change("verification", "free a device for the test pod", Disruption.RESTART)
        result = replace(result, cluster_changes=(*result.cluster_changes, freeing))
    return replace(result, gates=unproven or bool(result.disruption))


def _convergence(situation: Situation, around: Circumstances, now: Health) -> Plan:
    """Plan a set-up, an upgrade, a rollback or a role."""
    observed, node = situation.observed, around.node
    checks_host = _checks_host(situation, node)
    faults = now.faults if checks_host else ()
    if kept_out := _miscounted(situation, around, faults):
        return kept_out
    host, undoing = _host_plan(situation, around.mode)
    if undoing and host.direction == "forward":
        return Plan(host, faults=faults, gates=True, condemned=undoing)
    passed = _is_released(observed, now, node)
    cluster_changes = tuple(_cluster_changes(situation, around, host.stack))
    cluster_changes += burn_in.asked(situation, node, around.mode, host.stack)
    faults += burn_in.failure(observed, node)
    if node and passed:
        # A plugin that is about to be replaced may advertise other resources, and that is no fault.
        replaced = any(change.role == plugins.ROLE and change.disruption for change in cluster_changes)
        faults += tuple(probe.node_faults(node, observed["boot_id"], () if replaced else now.offers))
    host, cluster_changes = pending_plugins.settle(
        situation, around, host, cluster_changes, proven=passed and not faults
    )
    result = Plan(
        host=host,
        cluster_changes=cluster_changes,
        faults=faults,
        checks_host=_guards_gpus(situation, host, now.faults) or checks_host,
        certifies=_certifies(situation, node),
        undoing=undoing,
        workloads=around.workloads,
        control_plane=around.is_control_plane(observed),
    )
    result = _with_verification(situation, around, now, result, passed)
    if result.disruption:
        require_consent(situation, around, result)
    return result


def plan(situation: Situation, around: Circumstances) -> Plan:
    """Raises for everything that can be refused, so that it is refused before the first change."""
    now = health.judge(situation.settings, situation.observed)
    if around.mode == "recover":
        return _recovery(situation, around, now)
    if around.mode == burn_in_levels.MODE or evidence.recorded(situation.observed, around.node).running:
        return _burn_in(situation, around, now)
    return _convergence(situation, around, now)
