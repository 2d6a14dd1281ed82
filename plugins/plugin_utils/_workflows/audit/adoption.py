"""Variables that describe nodes as they are. The planner confirms that applying them would disturb nothing."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils._errors import Refusal
from ..._components import registry
from ..._components.amd import host as access
from ..._components.kubernetes_support import KubernetesSupport
from ..._core import settings as _settings
from ..._core.plans import PLUGINS_ROLE, Member, Plan, Situation
from ..._kube.pods import COMPONENT
from ..._plan import node as planner
from ..._plan.target import Fleet
from ..._schedulers.kubernetes import occupants, plugins
from ..._schedulers.kubernetes.placement import NodePlacement, pods_of
from . import siblings
from .case import SCOPE, Case

Variables = dict[str, Any]
_SAMPLES = 4
_CONSENT = {"accel_allow_drain": None, "accel_allow_reboot": True, "accel_allow_control_plane": True}


@dataclass
class Group:
    name: str
    description: str
    variables: Variables = field(default_factory=dict)
    hosts: list[str] = field(default_factory=list)
    outliers: dict[str, str] = field(default_factory=dict)  # with the reason
    remarks: list[str] = field(default_factory=list)


def _settings_with(case: Case, variables: Variables) -> _settings.Settings:
    checked = _settings.load(variables)
    values: dict[str, Any] = {name: getattr(checked, name) for name in variables} | _CONSENT
    return replace(case.inventory, **values)


def _plan(case: Case, settings: _settings.Settings) -> Plan:
    target = Fleet({case.host: Member(settings, SCOPE, case.observed)}, []).target(case.host)
    # As if it were idle and in no need of consent, since the question is whether it would be disrupted at all.
    observed = case.observed.copy()
    observed["activity"] = {**observed["activity"], "containers": 0, "holders": [], "slurm": None}
    placement = case.placement
    if isinstance(placement, NodePlacement):
        placement = replace(placement, pods=[pod for pod in placement.pods if not pod.is_workload])
    return planner.plan(Situation(settings, SCOPE, observed, target), placement)


def _obstacle(case: Case, variables: Variables, *, healthy: bool = False) -> str | None:
    """What node_setup.yml would do, beyond holds, files and labels."""
    try:
        settings = _settings_with(case, variables)
        plan = _plan(case, settings)
    except Refusal as refusal:
        return refusal.found
    if disruptive := [change.summary for change in plan.changes if change.disruption]:
        return f"It would need a drain ({'; '.join(disruptive)})"
    faults = list(plan.faults)
    if not any(change.role == PLUGINS_ROLE for change in plan.changes):  # so what it offers stays
        faults += case.placement.faults(case.observed, case.health.offers)
    if plan.quarantine_reason or (healthy and faults):
        return f"node_setup.yml would gate it ({plan.quarantine_reason or faults[0]})"
    return None


def _leaves_plugin(case: Case, vendor: KubernetesSupport) -> bool:
    """Someone else's plugin is in charge, or may be."""
    if case.node is None:
        return case.observed["activity"]["joined"]
    running = [pod for pod in pods_of(case.placement) if any(map(vendor.is_plugin, pod.images))]
    advertised = case.node.advertises(vendor.resource_prefixes)
    return any(COMPONENT not in pod.labels for pod in running) or (advertised and not running)


def _choices(case: Case) -> Iterator[list[Variables]]:
    """For each component. Where the plain declaration would change the node, one with a concession may not."""
    lean = {"kernel_extra_modules": False}
    kernel = {"kernel_version": case.observed["kernel"]}
    yield [kernel | args | extra for args in ({}, {"kernel_vendor_args": False}) for extra in ({}, lean)]
    untested = {"accel_allow_untested": True}
    for vendor in registry.audits_of(case.observed):
        for plain in filter(None, vendor.declarations(case.settings, case.observed)):
            yield [each | concession for concession in ({}, untested, lean, untested | lean) for each in plain]


def _describe(case: Case, pool: str) -> tuple[Variables, list[str]]:
    """As much of the node as can be declared, and remarks on the rest."""
    variables: Variables = {"accel_device_count": len(case.observed["accelerators"]), "accel_defer_verification": True}
    remarks = []
    if case.settings.accel_pool == _settings.defaults()["accel_pool"] and not case.observed["journal"]["evidence"]:
        variables["accel_pool"] = pool  # the nodes of one pool have to agree on their plugins
    for vendor in plugins.supports(case.observed):
        if vendor.plugin_variable and _leaves_plugin(case, vendor):
            variables[vendor.plugin_variable] = False
            remarks.append(f"{vendor.plugin_variable} is off, which leaves the present plugin in charge.")
    if labels := occupants.labels_to_pause(case.settings, case.observed, pods_of(case.placement)):
        variables["accel_drain_pause_labels"] = sorted({*case.settings.accel_drain_pause_labels, *labels})
        remarks.append("accel_drain_pause_labels stops the DaemonSets that would keep a device open during a drain.")
    if "amd" in case.observed["vendors"] and "rocm" not in case.stack:
        variables["accel_verify_waive"] = sorted({*case.settings.accel_verify_waive, "rocminfo"})
    for choices in _choices(case):
        obstacles = []
        for choice in choices:
            if not (obstacle := _obstacle(case, variables | choice)):
                variables |= choice
                break
            obstacles.append(obstacle)
        else:
            why = next((each for each in obstacles if "untested" not in each), obstacles[0])
            remarks.append(f"{next(iter(choices[0]))} is left unset, so nothing holds that part. {why}")
    if variables.get("kernel_vendor_args") is False:
        remarks.append("The nodes lack their vendor's kernel arguments. Drop kernel_vendor_args at the next upgrade.")
    if variables.get("accel_allow_untested"):
        remarks.append("The vendor has not tested this stack; the audit's matrix check says why.")
    return variables, remarks


def _cautions(cases: Sequence[Case], variables: Variables) -> Iterator[str]:
    defaults = _settings.defaults()
    for name, value in variables.items():
        if any(getattr(case.inventory, name) not in (value, defaults[name]) for case in cases):
            yield f"Your inventory sets {name} too. Remove it there, since group_vars and host_vars outrank this file."
    if any(mode & 0o006 for case in cases for _, mode in case.observed["device_nodes"].values()):
        yield (
            f"Every user can open the devices. {access.ROLE} ends that, and non-root pods then need "
            f"supplementalGroups when they next start. To keep it, run with --skip-tags {access.ROLE}."
        )


def _difference(stack: Mapping[str, str], usual: Mapping[str, str]) -> str:
    parts = (part for part in {**usual, **stack} if stack.get(part) != usual.get(part))
    return ", ".join(f"{part} {stack.get(part, 'none')} instead of {usual.get(part, 'none')}" for part in parts)


def _fill(group: Group, cases: Sequence[Case]) -> None:
    # A proposal that declared such a count would make a dead device the standard.
    group.outliers = {case.host: f"node_setup.yml would refuse it ({case.shortage})" for case in cases if case.shortage}
    if not (cases := [case for case in cases if not case.shortage]):
        return

    def build(case: Case) -> dict[str, str]:
        return case.whole_stack | {"device count": str(len(case.observed["accelerators"]))}

    usual = dict(Counter(tuple(build(case).items()) for case in cases).most_common(1)[0][0])
    matching = [case for case in cases if build(case) == usual]
    group.outliers |= {case.host: f"It has {_difference(build(case), usual)}" for case in cases if build(case) != usual}
    sample = matching[:: -(-len(matching) // _SAMPLES)]
    pool = group.name.removeprefix("accel_").replace("_", "-")
    drafts = {repr(draft[0]): draft for draft in (_describe(case, pool) for case in sample)}
    trials = [
        (variables, remarks, {case.host: _obstacle(case, variables, healthy=True) for case in matching})
        for variables, remarks in drafts.values()
    ]

    def merit(variables: Variables, obstacles: Mapping[str, str | None]) -> tuple[int, ...]:
        """The most complete one that half of the nodes fit, and else the one that most do."""
        fitting = sum(why is None for why in obstacles.values())
        versions = sum(name.endswith("_version") for name in variables)
        return min(2 * fitting, len(obstacles)), versions, fitting, -len(variables)

    group.variables, group.remarks, obstacles = max(trials, key=lambda trial: merit(trial[0], trial[2]))
    group.hosts = [host for host, why in obstacles.items() if why is None]
    group.outliers |= {host: why for host, why in obstacles.items() if why}
    group.remarks += _cautions(matching, group.variables)


def groups(cases: Sequence[Case]) -> list[Group]:
    alike: dict[siblings.Kind, list[Case]] = defaultdict(list)
    for case in cases:
        if case.observed["accelerators"]:
            alike[siblings.kind(case)].append(case)
    found, names = [], Counter[str]()
    for kind, members in alike.items():
        system = f"{kind.platform.distribution}{kind.platform.version.replace('.', '')}"
        name = re.sub(r"[^a-z0-9]+", "_", f"accel {' '.join(kind.models)[:14]} {system[:12]}".lower()).strip("_")
        names[name] += 1
        numbered = name if names[name] == 1 else f"{name}_{names[name]}"
        found.append(Group(numbered, f"{', '.join(kind.models)} on {kind.platform}"))
        _fill(found[-1], members)
    return found
