"""The settings around the accelerators, against their vendor's requirements and against those of like nodes.

A difference from like nodes is a warning, since no source says which tuning is right for a site.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ....module_utils._hardware import host_settings as names
from ..._components import registry
from ..._components.audit_support import DeviceSettings, Requirement, described
from ..._core.plans import model_names
from ..._core.settings import Settings
from ..._core.text import counted, some
from ..._flow.report import alike
from ..._reports.model import Result, Status
from . import findings, siblings
from .case import Case, Finding

CHECK = "host settings"


@dataclass(frozen=True)
class _Control:
    """How one of the kernel's settings is changed, and by which the inventory declares it."""

    next_step: str
    arguments: tuple[str, ...] = ()  # how they start
    sysctl: str = ""


_IOMMU = _Control(
    "Check the IOMMU in the BIOS, and its arguments in kernel_args, such as iommu=pt",
    ("iommu=", "iommu.", "intel_iommu="),
)
_CONTROLS = {
    names.IOMMU: _IOMMU,
    names.ADAPTERS_IOMMU: _IOMMU,
    names.NUMA_BALANCING: _Control(
        "Set kernel.numa_balancing in kernel_sysctls", ("numa_balancing=",), "kernel.numa_balancing"
    ),
    names.GOVERNOR: _Control(
        "Check tuned and the BIOS's power profile, or set cpufreq.default_governor= in kernel_args",
        ("cpufreq.default_governor=",),
    ),
    names.C_STATES: _Control(
        "See the BIOS and `cpupower idle-info`, or set processor.max_cstate= or intel_idle.max_cstate= in kernel_args",
        ("processor.max_cstate=", "intel_idle.max_cstate=", "idle="),
    ),
    names.HUGE_PAGES: _Control("Check tuned, or set transparent_hugepage= in kernel_args", ("transparent_hugepage=",)),
    names.DEFRAG: _Control("Look for what writes /sys/kernel/mm/transparent_hugepage/defrag, such as tuned"),
    names.RESERVED: _Control(
        "Set hugepagesz= and hugepages= in kernel_args, or vm.nr_hugepages in kernel_sysctls",
        ("hugepages=",),
        "vm.nr_hugepages",
    ),
    names.NEW_MEMORY: _Control("Set memhp_default_state= in kernel_args", ("memhp_default_state=",)),
}


@dataclass(frozen=True)
class _Member:
    """A host or one of its devices, with what is found of it alone."""

    host: str
    settings: DeviceSettings
    compared: Mapping[str, str]
    found: Sequence[Finding]
    next_steps: Mapping[str, str] = field(default_factory=dict)  # where each setting has its own


def _declarations(settings: Settings, name: str) -> list[str]:
    """List what the inventory itself says of a setting, each as NAME=VALUE."""
    control = _CONTROLS[name]
    sysctls = [f"{key}={value}" for key, value in settings.kernel_sysctls.items() if key == control.sysctl]
    return [*(argument for argument in settings.kernel_args if argument.startswith(control.arguments)), *sysctls]


def _label(settings: Settings, name: str) -> str:
    """Name a setting with its declarations, so that only nodes which are told the same are compared in it."""
    declared = " ".join(_declarations(settings, name))
    return f"{name} (with {declared})" if declared else name


def _requirements(case: Case) -> Iterator[tuple[str, Requirement]]:
    """Yield each requirement that holds for the node, with its model. A guest's IOMMU is its hypervisor's affair."""
    observed = case.observed
    for row in (row for vendor in registry.audits_of(observed) for row in vendor.requirements(case.settings)):
        models = [model for model in model_names(observed) if model in row.models]
        is_stated = not row.architectures or observed["platform"]["architecture"] in row.architectures
        if models and is_stated and not (_CONTROLS[row.setting] is _IOMMU and observed["machine"]["virtual"]):
            yield models[0], row


def _unmet(case: Case, model: str, row: Requirement, value: str | None) -> Finding:
    """Return the finding for a requirement. It is drift only where the node's own stack has not taken effect."""
    found = f"{row.setting}: {value or 'not readable here'}, and the {model} requires {' or '.join(row.values)}"
    status, step = Status.WARN, _CONTROLS[row.setting].next_step
    if value is None:
        step = "Check it on the node"
    elif others := [each for each in _declarations(case.settings, row.setting) if each != row.argument]:
        step = f"Check {' '.join(others)} in the inventory"
    elif row.argument in case.observed["cmdline"]:
        found += f", which {row.argument} on the kernel's command line has not brought about"
        step = "Look for what overrides it, such as a later argument, a sysctl file, tuned or the BIOS"
        status = Status.FAIL if row.argument in case.expected_args else Status.WARN
    elif row.argument in case.expected_args:
        step = f"Run rolling_upgrade.yml, which boots the node with {row.argument}"
    elif row.argument:
        step = f"Add {row.argument} to kernel_args, and run rolling_upgrade.yml"
    return Finding(found, step, status, evidence=f"Source: {row.citation}")


def _host(case: Case, values: Mapping[str, str | None]) -> _Member:
    """Judge the kernel's settings. One that is wrong is not compared, so that it cannot outvote a right one."""
    unmet = [
        (row.setting, _unmet(case, model, row, values[row.setting]))
        for model, row in _requirements(case)
        if row.setting in values and values[row.setting] not in row.values
    ]
    labels = {name: _label(case.settings, name) for name in values if name not in dict(unmet)}
    compared = {label: value for name, label in labels.items() if (value := values[name])}
    next_steps = {label: _CONTROLS[name].next_step for name, label in labels.items()}
    settings = DeviceSettings(check=CHECK, device="", place="", values=values, summary=described(values), next_step="")
    return _Member(case.host, settings, compared, [finding for _, finding in unmet], next_steps)


def _device(case: Case, settings: DeviceSettings) -> _Member:
    found = []
    if settings.problem:
        extent = "Partly readable" if any(settings.values.values()) else "Not readable"
        found.append(Finding(f"{extent} here: {settings.problem}", settings.remedy, Status.WARN))
    if changes := [f"{name} from {settings.values[name]} to {value}" for name, value in settings.pending.items()]:
        step = "Reboot the node in a maintenance, or set them back. Some settings need a power cycle"
        found.append(
            Finding(f"The next boot changes {some(changes, 4)}", step, Status.WARN, evidence="\n".join(changes))
        )
    return _Member(case.host, settings, {name: value for name, value in settings.values.items() if value}, found)


def _members(case: Case) -> list[_Member]:
    if not (read := case.observed.get("host_settings")):
        return []
    devices = (each for vendor in registry.audits_of(case.observed) for each in vendor.device_settings(case.observed))
    return [_host(case, read["kernel"]), *(_device(case, each) for each in devices)]


@lru_cache(maxsize=4096)
def _meaning(value: str) -> str:
    """Return the number of a value such as ETH(2). Releases of a tool may have different words for it."""
    found = re.fullmatch(r"\w+\((\d+)\)", value)
    return found[1] if found else value


def _difference(member: _Member, name: str, counts: Counter[str], spellings: Mapping[str, str]) -> Finding | None:
    """Warn of a value that is not the commonest, and of each side where several are equally common."""
    value, usual = member.compared[name], siblings.commonest(counts)
    if usual == [_meaning(value)]:
        return None
    shown = [spellings[each] for each in usual]
    step = member.next_steps.get(name, member.settings.next_step)
    if len(usual) > 1:
        summary = f"{name}: {value}; like nodes are split evenly between {' and '.join(map(repr, shown))}"
        return Finding(summary, f"Decide which is right. {step.format(name=name, value='VALUE')}", Status.WARN)
    summary = f"{name}: {value}, where {counts[usual[0]]} of {counts.total()} like nodes have {shown[0]}"
    return Finding(summary, step.format(name=name, value=usual[0]), Status.WARN)


def _compared(group: Sequence[_Member]) -> Iterator[Result]:
    """Yield each member's findings, and its values whether it has any or not."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for values, count in Counter(tuple(member.compared.items()) for member in group).items():
        for name, value in values:
            counts[name][_meaning(value)] += count
            spellings[name].setdefault(_meaning(value), value)
    disputed = [name for name in counts if len(counts[name]) > 1]
    others = sum(bool(member.compared) for member in group) - 1
    for member in group:
        settings = member.settings
        shared = (name for name in disputed if name in member.compared)
        differences = (_difference(member, name, counts[name], spellings[name]) for name in shared)
        found = [*member.found, *filter(None, differences)]
        if any(settings.values.values()):
            evidence = f"Compared with {counted(others, 'like node')}" if others > 0 else "No like node to compare with"
            found.append(Finding(settings.summary, status=Status.PASS, evidence=evidence))
        for each in found:
            yield findings.result(member.host, settings.check, replace(each, device=settings.device))


def results(cases: Sequence[Case]) -> Iterator[Result]:
    """Judge each host and device by itself, and beside its counterparts on siblings that are the same server."""
    groups: dict[Hashable, list[_Member]] = defaultdict(list)
    for case in cases:
        machine = case.observed["machine"]
        kind = siblings.kind(case), machine["product"], machine["virtual"], case.observed["cpu_vendor"]
        for member in _members(case):
            groups[kind, member.settings.check, member.settings.place].append(member)
    for group in groups.values():
        yield from _compared(group)


def unread_lines(cases: Sequence[Case]) -> Iterator[str]:
    """Yield the settings that kernels and drivers do not show. They get no warning, which nobody could clear."""
    hosts = defaultdict(list)
    for case in cases:
        quiet = (member.settings for member in _members(case) if not member.settings.problem)
        if unread := tuple(dict.fromkeys(name for each in quiet for name, value in each.values.items() if not value)):
            hosts[unread].append(case.host)
    for unread, own in hosts.items():
        yield f"Not readable on {alike.named(own, 12)}, and so not compared: {', '.join(unread)}"
