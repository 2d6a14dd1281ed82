"""The plan and the closing table, as text."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ...module_utils._system.secrets import scrub
from .._core.model import Disruption
from .._plan.target import model_names, observed_stack
from .store import Entry, Run, Verdict, Work

_SHORT = {
    "device_access": "access",
    "container_runtime": "runtime",
    "node_labels": "labels",
    "device_plugins": "plugins",
}


def printable(text: str) -> str:
    """Remove credentials, and the characters by which text from a node could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", scrub(text))


def _grouped(blocks: Iterable[tuple[str, tuple[str, ...]]], indent: str) -> list[str]:
    """Hosts with the same lines share them."""
    groups = defaultdict(list)
    for host, lines in blocks:
        if lines:
            groups[lines].append(host)
    return [
        indent + line
        for (head, *rest), hosts in groups.items()
        for line in (f"{', '.join(hosts)}: {head}", *(f"  {line}" for line in rest))
    ]


def actions(work: Work) -> str:
    plan = work.planned
    steps = {
        "gate": plan.gates and work.node is not None,
        "drain": plan.disruption > Disruption.NONE and work.node is not None,
        "reboot": plan.host.reboot is not None,
        "roll back": plan.host.direction == "rollback",
        "verify": plan.gates and not plan.condemned,
    }
    return ", ".join(name for name, due in steps.items() if due) or "no disruption"


def _planned(entry: Entry) -> tuple[str, ...]:
    if entry.work is None:
        return ()
    plan = entry.work.planned
    return (
        actions(entry.work),
        *(
            f"- {change.summary}" + (f" [{change.disruption.name.lower()}]" if change.disruption else "")
            for change in plan.changes
        ),
        *(f"! {text}" for text in (plan.condemned, plan.undoing) if text),
        *(f"! {fault}" for fault in plan.faults if not plan.touches_host and not plan.condemned),
        *(f"! {note}" for note in (*plan.host.notes, *entry.notes)),
    )


def plan_text(run: Run, entries: Sequence[Entry], objects: Sequence[str]) -> str:
    by_host = {entry.host: entry for entry in entries}
    lines = [f"Cluster: apply {', '.join(objects)}"] if objects else []
    for number, wave in enumerate(run.waves, 1):
        lines.append(f"Wave {number} of {len(run.waves)}")
        lines += _grouped(((host, _planned(by_host[host])) for host in wave), "  ")
    if left := [entry.host for entry in entries if entry.verdict and not entry.verdict.good]:
        lines.append(f"Left untouched, for the reasons in the report: {', '.join(left)}")
    return printable("\n".join(lines) or "Nothing to change.")


def _hardware(work: Work) -> str:
    observed = work.observed
    parts = (
        [f"{len(observed['accelerators'])} x {'+'.join(model_names(work.settings, observed))}"]
        if observed["accelerators"]
        else []
    )
    parts += [f"{count} x {model}" for model, count in Counter(a["model"] for a in observed["rdma_adapters"]).items()]
    return ", ".join(parts) or "none"


def _changed(entry: Entry, work: Work) -> str:
    if entry.verdict is Verdict.WOULD_CHANGE:
        return f"(planned: {actions(work)})"
    done = [_SHORT.get(what, what) for what in dict.fromkeys(entry.done) if what != "gate"]
    return ", ".join(done) or ("gate" if entry.done else "nothing")


def _row(entry: Entry) -> tuple[str, ...]:
    verdict = entry.verdict.value if entry.verdict else "NO VERDICT"
    if (work := entry.work) is None:
        return entry.host, "-", "-", "nothing", verdict
    stack = work.planned.host.stack if entry.verdict is Verdict.WOULD_CHANGE else observed_stack(work.observed)
    versions = ", ".join(f"{name} {version}" for name, version in stack.items())
    return entry.host, _hardware(work), versions, _changed(entry, work), verdict


def table(entries: Sequence[Entry]) -> str:
    rows = [("NODE", "HARDWARE", "STACK", "CHANGED", "VERDICT"), *map(_row, entries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    remarks = _grouped(((e.host, (*e.reason.splitlines(), *dict.fromkeys(e.notes))) for e in entries), "")
    return printable("\n".join([*lines, *([""] if remarks else []), *remarks]))
