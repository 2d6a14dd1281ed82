"""What a node's last burn-in proves. The record is in the node's journal, with a copy on the Node."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import health
from ..._core import burn_in_levels
from ..._core.settings import Settings
from ..._kube.node import PREFIX, Node
from . import replacement
from .fabric.model import EXTENTS

FORMAT = 1
KEY = f"{PREFIX}burn-in"  # the annotation holds the record, and the label the level that has been passed
FABRIC = f"{KEY}-fabric"  # a label beside that one, with the record's `fabric`
State = Literal["none", "passed", "failed", "stale"]


@dataclass(frozen=True)
class Record:
    """The last verdict. It stays while the next run goes on."""

    outcome: str = "none"  # or passed, or failed
    level: str = ""
    seconds: int = 0
    at: str = ""  # ISO 8601, UTC
    identity: str = ""  # a hash of the machine id, the devices' serials and the stack
    reason: str = ""
    run: str = ""  # the id of the latest run
    running: bool = False  # that run has not been judged
    fabric: str = ""  # one of EXTENTS
    serials: tuple[replacement.Ids, ...] = ()  # of the devices that were tested

    @property
    def stored(self) -> dict[str, Any]:
        """A record that lacks `fabric` and `serials` is written back as it was."""
        optional = {"fabric": self.fabric, "serials": list(map(list, self.serials))}
        fields = {name: value for name, value in asdict(self).items() if name not in optional}
        return {"format": FORMAT, **fields, **{name: value for name, value in optional.items() if value}}


def _ids(stored: Any) -> replacement.Ids:
    if not (isinstance(stored, list) and stored and all(isinstance(each, str) for each in stored)):
        raise TypeError
    return tuple(stored)


def _parse(stored: Any, where: str) -> Record:
    try:
        fields = dict(json.loads(stored) if isinstance(stored, str) else stored or {"format": FORMAT})
        if fields.pop("format") == FORMAT:
            fields["serials"] = tuple(map(_ids, fields.get("serials", ())))
            record = Record(**fields)
            judged = record.outcome in ("passed", "failed") and record.level in burn_in_levels.LEVELS
            if (judged or record.outcome == "none") and record.fabric in ("", *EXTENTS):
                return record
    except (ValueError, KeyError, TypeError):
        pass
    raise Refusal(
        f"The burn-in record in {where} cannot be read",
        f"JSON of format {FORMAT}",
        "Use the release that wrote it, or remove the record if it was edited by hand",
    )


def recorded(observed: Observation, node: Node | None) -> Record:
    """The journal decides. The Node's copy outlives a reinstalled host, and then can only count against it."""
    journal: Any = observed["journal"]
    own = _parse(journal.get("burn_in"), "the journal")
    copy = _parse(node.annotations.get(KEY), f"the annotation {KEY} of Node {node.name}") if node else Record()
    if own.run:
        return replace(own, running=own.running or (copy.running and copy.run == own.run))
    return replace(copy, identity="", running=False)


def identity(settings: Settings, observed: Observation) -> str:
    """Without the Node's UID, so that a host can be burnt in before it joins."""
    return health.evidence(observed, health.judge(settings, observed), None)


def state(settings: Settings, observed: Observation, node: Node | None) -> State:
    """A failure never goes stale: only a later pass ends it. `recorded` has the level, the time and the reason."""
    record = recorded(observed, node)
    if record.outcome == "passed":
        return "passed" if record.identity == identity(settings, observed) else "stale"
    return "failed" if record.outcome == "failed" else "none"


def suffices(settings: Settings, observed: Observation, node: Node | None) -> bool:
    """For the level and the duration that the inventory asks for."""
    record, (level, seconds) = recorded(observed, node), burn_in_levels.asked(settings)
    return (
        state(settings, observed, node) == "passed"
        and burn_in_levels.covers(record.level, level)
        and record.seconds >= seconds
    )


def untested_devices(record: Record, observed: Observation) -> list[replacement.Replacement]:
    """Those that have come since a pass. Without ids of its own, it is taken to be of the verified devices."""
    if record.outcome != "passed":
        return []
    return replacement.since(record.serials, observed) if record.serials else replacement.since_verification(observed)


def after(earlier: Record, verdict: Record) -> Record:
    """A pass of a lower level neither clears a failure nor replaces a pass of the same devices and stack."""
    kept = replace(earlier, run=verdict.run, running=False)
    if earlier.outcome == "failed" and not burn_in_levels.covers(verdict.level, earlier.level):
        return kept
    if earlier.outcome == verdict.outcome == "passed" and earlier.identity == verdict.identity:
        strength = [(burn_in_levels.LEVELS.index(record.level), record.seconds) for record in (earlier, verdict)]
        fabric = max(earlier.fabric, verdict.fabric, key=("", *EXTENTS).index)
        return replace(kept if strength[0] > strength[1] else verdict, fabric=fabric, serials=verdict.serials)
    return verdict


def reflect(settings: Settings, observed: Observation, node: Node, record: Record | None = None) -> None:
    """Copy the record to the Node, with the label only for a pass that still holds."""
    record = record or recorded(observed, node)
    if record.run:
        node.annotations[KEY] = json.dumps(record.stored, sort_keys=True)
    holds = record.outcome == "passed" and not record.running and record.identity == identity(settings, observed)
    for key, value in ((KEY, record.level), (FABRIC, record.fabric)):
        if holds and value:
            node.labels[key] = value
        else:
            node.labels.pop(key, None)
