"""The result of stack_info: one host's target as a run over that host alone resolves it, and its supplies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from ....module_utils._errors import Refusal
from ..._core.catalogue.rows import Colour
from ..._core.plans import Member, Target
from ..._core.supplies import Supplies
from ..._flow import observe, survey
from ..._flow.calls import Ansible, TaskResult
from ..._flow.session import Session
from ..._flow.state import HostState
from ..._plan import forward
from ..._plan import supplies as host_supplies
from ..._plan.target import Fleet
from ..._schedulers.kubernetes import supplies as cluster_supplies
from ..._schedulers.kubernetes.placement import node_of
from ..._schedulers.kubernetes.scheduler import Kubernetes
from ..burn_in import supplies as burn_in_supplies
from . import reading

_Stacks = Sequence[Mapping[str, str]]


def _stacks_elsewhere(session: Session) -> _Stacks:
    """Return the stacks that the host's scheduler has recorded. If it cannot be asked, say so in a note."""
    try:
        return survey.recorded_stacks(reading.place(session))
    except Refusal as refusal:
        session.host.notes.append(f"a partial version was resolved without the cluster's other nodes: {refusal.found}")
        return []


def _resolve(name: str, member: Member, elsewhere: _Stacks) -> Target:
    return Fleet({name: member}, elsewhere).target(name)


def _doubts(host: HostState, elsewhere: _Stacks) -> list[str]:
    """Say why the host's target is yellow. So is one that has no note, and would be refused without consent."""
    situation = host.situation()
    doubts = [*forward.require_known_release(situation), *situation.target.notes]
    if doubts or not host.settings.accel_allow_untested:
        return doubts
    cautious = replace(host.member(), settings=replace(host.settings, accel_allow_untested=False))
    try:
        _resolve(host.name, cautious, elsewhere)
    except Refusal as refusal:
        return [f"untested: {refusal.found}"]
    return []


def _colour(target: Target, doubts: Sequence[str]) -> Colour | None:
    """Return the colour of a target that was not refused. A kernel alone has none."""
    if doubts:
        return "yellow"
    return "green" if target.versions.keys() - {"kernel"} else None


def _cluster_version(session: Session) -> str:
    if not isinstance(session.scheduler, Kubernetes):
        raise Refusal("The host is in no cluster", "", "Join it to one")
    return session.scheduler.version


def _supplies(session: Session) -> Supplies:
    host = session.host
    situation = host.situation()
    parts = [
        host_supplies.of_host(situation),
        cluster_supplies.of(host.member(), node_of(host.placement), partial(_cluster_version, session)),
        burn_in_supplies.of(situation),
    ]
    return Supplies.combined(parts)


def _as_result(supplies: Supplies) -> dict[str, object]:
    """Return the supplies under the keys that the module documents."""
    repositories = [
        {
            "name": source["name"],
            "url": source["url"],
            "suite": source["suite"],
            "components": source["components"],
            "key_url": source["key_url"],
            "fingerprints": source["fingerprints"],
        }
        for source in supplies.repositories
    ]
    # Several parts may ask for one package, and it is optional only if all can do without.
    optional: dict[tuple[str, str], bool] = {}
    for want in supplies.packages:
        key = want["name"], want["version"]
        optional[key] = optional.get(key, True) and want["optional"]
    return {
        "repositories": repositories,
        "packages": [
            {"name": name, "version": version, "optional": each} for (name, version), each in sorted(optional.items())
        ],
        "files": [
            {"name": file.name, "url": file.source, "sha256": file.sha256, "headers": dict(file.headers)}
            for file in supplies.files
        ],
        "images": list(supplies.images),
        "charts": [asdict(chart) for chart in supplies.charts],
        "unlisted": list(supplies.unlisted),
    }


def info(ansible: Ansible, name: str) -> TaskResult:
    """Observe a host, resolve its stack or refuse it, and return the task's result."""
    result = reading.observe_host(ansible, name)
    if not ((host := result.state) and host.is_pending):  # a run skips it, and so gives it nothing
        notes = [result.reason, *result.notes]
        return {"versions": {}, "kernel_args": [], "colour": None, "notes": notes, "supplies": _as_result(Supplies())}
    observe.ask_repositories(ansible, host)
    session = reading.open_session(ansible, host)
    elsewhere = _stacks_elsewhere(session)
    host.target = target = _resolve(name, host.member(), elsewhere)
    doubts = _doubts(host, elsewhere)
    return {
        "versions": target.versions,
        "kernel_args": list(target.kernel_args),
        "colour": _colour(target, doubts),
        "notes": [*doubts, *host.notes],
        "supplies": _as_result(_supplies(session)),
    }
