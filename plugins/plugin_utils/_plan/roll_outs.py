"""Which hosts rollback.yml takes back: those that the last roll-out changed, in however many runs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from ...module_utils._errors import Refusal
from ...module_utils._state.journal import Attempt, Journal
from .._components import registry
from .target import Fleet


def key(target: Mapping[str, object]) -> str:
    """Return a text by which targets compare."""
    return json.dumps(target, sort_keys=True)


def _runs_of_last(attempts: Sequence[Attempt]) -> set[str]:
    """Return the ids of the runs that make up the newest roll-out.

    One run can have a target for each pool, and one target can take several runs. An earlier run belongs to the
    roll-out if it had one of these targets before it, and no other target has come between on the newest run's hosts.
    """
    newest = max(attempts, key=lambda attempt: attempt["at"])["run"]
    targets: dict[str, set[str]] = defaultdict(set)  # by run
    for attempt in attempts:
        targets[attempt["run"]].update(map(key, (attempt["target"], *attempt.get("planned", ()))))
    began = max(attempt.get("after", 0) for attempt in attempts if attempt["run"] == newest)
    since_then = {attempt["run"] for attempt in attempts if attempt["at"] > began}
    return {newest} | {run for run in since_then if not targets[run].isdisjoint(targets[newest])}


def outside_last(journals: Mapping[str, Journal]) -> set[str]:
    """Name the hosts that the newest roll-out never changed. Undoing their last change would take them back too far."""
    attempts = [attempt for journal in journals.values() if (attempt := journal["last_attempt"])]
    if not attempts:
        return set()
    runs = _runs_of_last(attempts)
    return {
        host
        for host, journal in journals.items()
        if not journal["change"] and journal["previous"] and journal["previous"]["replaced_by"]["run"] not in runs
    }


def declares_previous(fleet: Fleet, host: str) -> bool:
    """Tell whether the inventory has been set back to the versions that the host's last change replaced."""
    observed = fleet.members[host].observed
    if fleet.members[host].next_release:
        return False
    try:
        declared = fleet.target(host).versions
    except Refusal:  # a rollback does not depend on the inventory's versions
        return False
    previous = observed["journal"]["previous"]
    differing = declared.items() - registry.observed_stack(observed).items()
    return bool(previous and differing and differing <= previous["stack"].items())


def staying(fleet: Fleet) -> set[str]:
    """Name the hosts that a rollback leaves as they are.

    Pools, and the vendors within one, are often upgraded one after another. Nothing ties those runs together but the
    inventory, so the last roll-out of each is undone too where the inventory declares what it replaced.
    """
    kinds: dict[Hashable, dict[str, Journal]] = defaultdict(dict)
    for host, member in fleet.members.items():
        vendors = frozenset(device["vendor"] for device in member.observed["accelerators"])
        kinds[member.settings.accel_pool, vendors][host] = member.observed["journal"]
    outside = outside_last({host: member.observed["journal"] for host, member in fleet.members.items()})
    last_of_kind = {host for journals in kinds.values() for host in journals.keys() - outside_last(journals)}
    return {host for host in outside if not (host in last_of_kind and declares_previous(fleet, host))}
