"""The plan and the closing table, as text."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ...module_utils._system.secrets import scrub
from .._components import registry
from .._core.plans import model_names
from . import runner
from .calls import TaskResult
from .state import HostResult, HostState, Run, Verdict, inspected

_SHORT = {
    "device_access": "access",
    "container_runtime": "runtime",
    "node_labels": "labels",
    "device_plugins": "plugins",
}


def printable(text: str) -> str:
    """Remove credentials, and the characters by which text from a node could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", scrub(text))


def _grouped(blocks: Iterable[tuple[str, Sequence[str]]], indent: str) -> list[str]:
    """Lay out each host's lines under its name. Hosts with the same lines share them."""
    groups = defaultdict(list)
    for name, lines in blocks:
        if lines:
            groups[tuple(lines)].append(name)
    found = []
    for (head, *rest), names in groups.items():
        found.append(f"{indent}{', '.join(names)}: {head}")
        found += [f"{indent}  {line}" for line in rest]
    return found


def _actions(host: HostState) -> str:
    plan, has_gate = host.planned, host.placement.has_gate
    steps = {
        "gate": plan.gates and has_gate,
        "drain": plan.disruption and has_gate,
        "reboot": plan.host.reboot,
        "roll back": plan.host.direction == "rollback",
        "verify": plan.gates and not plan.quarantine_reason,
    }
    return ", ".join(name for name, due in steps.items() if due) or "no disruption"


def _plan_lines(host: HostState) -> list[str]:
    plan, lines = host.planned, [_actions(host)]
    for change in plan.changes:
        disruption = f" [{change.disruption.name.lower()}]" if change.disruption else ""
        lines.append(f"- {change.summary}{disruption}")
    remarks = [text for text in (plan.quarantine_reason, plan.rollback_reason) if text]
    if not plan.touches_host and not plan.quarantine_reason:
        remarks += map(str, plan.faults)
    return lines + [f"! {text}" for text in (*remarks, *plan.host.notes, *host.notes)]


def plan_text(run: Run, results: Sequence[HostResult], shared: Sequence[str]) -> str:
    """Return the plan: the cluster's `shared` objects, each wave's hosts with their changes, and those left out."""
    hosts = {host.name: host for host in inspected(results)}
    lines = [f"Cluster: apply {', '.join(shared)}"] if shared else []
    for number, wave in enumerate(run.waves, 1):
        lines.append(f"Wave {number} of {len(run.waves)}")
        lines += _grouped(((name, _plan_lines(hosts[name])) for name in wave), "  ")
    if left := [result.name for result in results if result.failed]:
        lines.append(f"Left untouched, for the reasons in the report: {', '.join(left)}")
    return printable("\n".join(lines) or "Nothing to change.")


def _hardware(host: HostState) -> str:
    observed, parts = host.observed, []
    if observed["accelerators"]:
        parts.append(f"{len(observed['accelerators'])} x {'+'.join(model_names(observed))}")
    adapters = Counter(adapter["model"] for adapter in observed["rdma_adapters"])
    parts += [f"{count} x {model}" for model, count in adapters.items()]
    return ", ".join(parts) or "none"


def _changed(result: HostResult) -> str:
    """Name what has changed. The gate is named only where nothing else has."""
    done = [_SHORT.get(what, what) for what in dict.fromkeys(result.done) if what != "gate"]
    return ", ".join(done) or ("gate" if result.done else "nothing")


def _row(result: HostResult) -> tuple[str, ...]:
    if (host := result.state) is None:
        return result.name, "-", "-", "nothing", result.verdict_text
    if result.verdict is Verdict.WOULD_CHANGE:
        stack, changed = host.planned.host.stack, f"(planned: {_actions(host)})"
    else:
        stack, changed = registry.observed_stack(host.observed), _changed(result)
    versions = ", ".join(f"{name} {version}" for name, version in stack.items())
    return result.name, _hardware(host), versions, changed, result.verdict_text


def table(results: Sequence[HostResult]) -> str:
    """Return the closing table, and below it each host's reason and notes."""
    rows = [("NODE", "HARDWARE", "STACK", "CHANGED", "VERDICT"), *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    blocks = ((result.name, [*result.reason.splitlines(), *dict.fromkeys(result.notes)]) for result in results)
    if remarks := _grouped(blocks, ""):
        lines += ["", *remarks]
    return printable("\n".join(lines))


def task_result(result: HostResult) -> TaskResult:
    """Return a host's verdict as the result of its last task, which decides the exit code."""
    if not result.succeeded:
        return {"failed": True, "msg": printable(f"{result.verdict_text}: {result.reason}")}
    if result.state and result.verdict is Verdict.WOULD_CHANGE:
        return runner.would_change(result.state)
    return {"msg": result.verdict_text}
