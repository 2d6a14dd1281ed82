"""The plan: what a run will cost, what each kind of node gets, the waves, and what stands in the way."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..._core.pod_notes import Evictions, Obstacle, PodNote
from ..._core.text import counted, some
from ..._plan.waves import Wave
from ..state import HostResult, HostState, Run, inspected
from . import alike, changes
from .folding import printable

_LONGEST_FINDING = 200  # characters


def _notes(host: HostState) -> tuple[str, ...]:
    return (*host.planned.host.notes, *host.notes)


def _leaving(host: HostState) -> Sequence[str]:
    """List the pods that a host's drain would evict. A scheduler that forecasts nothing evicts all."""
    if not host.planned.disruption:
        return ()
    if forecast := [note for note in _notes(host) if isinstance(note, PodNote)]:
        return [pod for note in forecast if isinstance(note, Evictions) for pod in note.pods]
    return host.placement.workloads


def _obstacles(host: HostState) -> list[Obstacle]:
    return [note for note in _notes(host) if isinstance(note, Obstacle)]


def _totals(waves: Sequence[Wave], working: Sequence[HostState], left_out: int) -> str:
    if not working:
        return f"Plan: no node changes, {left_out:,} left out." if left_out else "Plan: no node changes."
    parts = [
        f"{counted(len(working), 'node')} in {counted(len(waves), 'wave')}",
        f"{sum('drain' in changes.steps(host) for host in working):,} to drain",
        f"{sum('reboot' in changes.steps(host) for host in working):,} to reboot",
        f"{counted(sum(len(_leaving(host)) for host in working), 'pod')} to evict",
    ]
    if waiting := sum(bool(_obstacles(host)) for host in working):
        parts.append(f"{counted(waiting, 'drain')} may be held up")
    if left_out:
        parts.append(f"{left_out:,} left out")
    return f"Plan: {', '.join(parts)}."


def _change_lines(host: HostState) -> list[str]:
    lines = []
    for change in host.planned.changes:
        disruption = f" [{change.disruption.name.lower()}]" if change.disruption else ""
        lines.append(f"- {change.summary}{disruption}")
    return lines


def _remark_lines(host: HostState) -> list[str]:
    notes = [note for note in _notes(host) if not isinstance(note, PodNote)]
    return [f"! {note}" for note in notes]


def _fault_lines(host: HostState) -> tuple[str, ...]:
    """Say why a host is gated or rolled back. Unlike a remark, this is never left to a like host's line."""
    plan = host.planned
    reasons = [text for text in (plan.quarantine_reason, plan.rollback_reason) if text]
    if not plan.touches_host and not plan.quarantine_reason:
        reasons += map(str, plan.faults)
    return tuple(f"! {text}" for text in reasons)


def _kinds(working: Sequence[HostState]) -> list[list[str]]:
    """Return a block for each group of hosts that get the same steps, versions and changes."""
    groups: dict[tuple[str, str, tuple[str, ...]], dict[str, HostState]] = defaultdict(dict)
    for host in working:
        versions = ", ".join(changes.moves(host, host.planned.host.stack).values())
        groups[", ".join(changes.steps(host)), versions, _fault_lines(host)][host.name] = host
    blocks = []
    for (steps, versions, faults), hosts in groups.items():
        to_do = {name: _change_lines(host) for name, host in hosts.items()}
        for names in alike.by_shape(to_do):
            lines = [versions] if versions else []
            lines += alike.shared({name: to_do[name] for name in names}, len(working))
            lines += faults
            lines += alike.shared({name: _remark_lines(hosts[name]) for name in names}, len(working))
            blocks.append(alike.block(names, [steps, *lines], alike.SMALL_FLEET))
    return blocks


def _waves(waves: Sequence[Wave], hosts: Mapping[str, HostState]) -> list[str]:
    """Name each wave's hosts, and the pods that leave them. A large fleet's pods are only counted."""
    leaving = {name: pods for wave in waves for name in wave if (pods := _leaving(hosts[name]))}
    names_pods = len(leaving) <= alike.SMALL_FLEET
    lines = []
    for number, wave in enumerate(waves, 1):
        head, losing = f"Wave {number} of {len(waves)}: {alike.named(wave)}", [n for n in wave if n in leaving]
        if names_pods or not losing:
            lines += [head, *(f"  {alike.named([name])}: evicts {', '.join(leaving[name])}" for name in losing)]
        else:
            lines.append(f"{head} (evicts {counted(sum(len(leaving[name]) for name in losing), 'pod')})")
    if not names_pods:
        namespaces = Counter(pod.rpartition("/")[0] or "none" for pods in leaving.values() for pod in pods)
        counts = [f"{name} {count:,}" for name, count in namespaces.most_common()]
        lines.append(f"Pods to evict, by namespace: {some(counts, 12)}; {alike.THE_REST}.")
    return lines


def held_up(working: Sequence[HostState]) -> list[str]:
    """List every obstacle to a drain with all its hosts. Where there are many hosts, their pods go unnamed."""
    found = [(host.name, obstacle) for host in working for obstacle in _obstacles(host)]
    if not found:
        return []
    names_pods = len({name for name, _ in found}) <= alike.SMALL_FLEET
    texts = [(name, obstacle if names_pods else obstacle.without_pods()) for name, obstacle in found]
    return ["What may hold up a drain:", *alike.paragraphs(dict.fromkeys(texts), "  ")]


def _finding(result: HostResult) -> str:
    """Return the start of a reason, which says what was found. The closing table has the rest."""
    found = printable(result.reason).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    if len(found) > _LONGEST_FINDING:
        found = f"{found[:_LONGEST_FINDING].rpartition(' ')[0]} ..."
    return f"{result.verdict_text}: {found}"


def _left_out(failed: Sequence[HostResult], *, table_is_next: bool) -> list[str]:
    if not failed:
        return []
    if table_is_next:
        return [f"Left out, for the reasons below: {alike.named((each.name for each in failed), alike.SMALL_FLEET)}"]
    findings = alike.paragraphs(((each.name, _finding(each)) for each in failed), "  ")
    return ["Left out (the closing table says what to do):", *findings]


def plan_text(run: Run, results: Sequence[HostResult], shared: Sequence[str]) -> str:
    """Return the plan. `shared` has the titles of the cluster's objects that the run applies."""
    hosts = {host.name: host for host in inspected(results)}
    working = [hosts[name] for wave in run.waves for name in wave]
    failed = [result for result in results if result.failed]
    if not (working or failed or shared):
        return "Nothing to change."
    head = [_totals(run.waves, working, len(failed))]
    if shared:
        head.append(f"Cluster: apply {', '.join(shared)}")
    blocks = [
        head,
        *_kinds(working),
        _waves(run.waves, hosts),
        held_up(working),
        _left_out(failed, table_is_next=not working),
    ]
    return printable("\n\n".join("\n".join(block) for block in blocks if block))
