"""The stored verdict of a node's last burn-in. It is in the node's journal, and its scheduler may keep a copy."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...module_utils._errors import Refusal
from . import burn_in_levels

FORMAT = 1
UNTESTED, LOOPBACK, TESTED = EXTENTS = ("untested", "loopback", "tested")  # how much of a fabric, from the least
Ids = tuple[str, ...]  # of one device; the first is the one that verification stores


class Training:
    """What the training check found, as a record says it."""

    NOT_RUN = "not run"
    NONE_SEEN = "none seen"
    WRONG_DEVICE = "wrong device"
    DIFFERS = "differs from other nodes"
    UNKNOWN = "could not check"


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
    serials: tuple[Ids, ...] = ()  # of the devices that were tested
    training: str = ""  # one of `Training`
    corrupting: tuple[str, ...] = ()  # the ids of the devices that computed wrong results
    besides_fabric: str = ""  # if only the fabric failed: the outcome that a pass of the fabric restores

    @property
    def stored(self) -> dict[str, object]:
        """The stored form. A record that lacks the optional keys is written back as it was."""
        optional = {
            "fabric": self.fabric,
            "serials": list(map(list, self.serials)),
            "training": self.training,
            "corrupting": list(self.corrupting),
            "besides_fabric": self.besides_fabric,
        }
        fields = {name: value for name, value in asdict(self).items() if name not in optional}
        return {"format": FORMAT, **fields, **{name: value for name, value in optional.items() if value}}


def _ids(stored: object) -> Ids:
    if not (isinstance(stored, list) and stored and all(isinstance(each, str) for each in stored)):
        raise TypeError
    return tuple(stored)


def parse(stored: Any, where: str) -> Record:
    """Read a record from JSON or its text. Nothing gives an empty one, and anything else a refusal."""
    try:
        fields = dict(json.loads(stored) if isinstance(stored, str) else stored or {"format": FORMAT})
        if fields.pop("format") == FORMAT:
            fields["serials"] = tuple(map(_ids, fields.get("serials", ())))
            fields["corrupting"] = _ids(fields["corrupting"]) if "corrupting" in fields else ()
            record = Record(**fields)
            judged = record.outcome in ("passed", "failed") and record.level in burn_in_levels.LEVELS
            is_known = record.fabric in ("", *EXTENTS) and record.besides_fabric in ("", "none", "passed")
            if (judged or record.outcome == "none") and is_known:
                return record
    except (ValueError, KeyError, TypeError):
        pass
    raise Refusal(
        f"The burn-in record in {where} cannot be read",
        f"JSON of format {FORMAT}",
        "Use the release that wrote it, or remove the record if it was edited by hand",
    )


def _without_fabric_failure(record: Record) -> Record:
    if record.besides_fabric == "none":
        return Record(run=record.run)
    return replace(record, outcome="passed", reason="", besides_fabric="")


def _best_extent(*records: Record) -> str:
    return max((record.fabric for record in records), key=("", *EXTENTS).index)


def _has_tested_enough(verdict: Record, *, links_asked: bool) -> bool:
    """Tell whether a pass can end a failure of the fabric."""
    return verdict.fabric == TESTED or not links_asked


def after(earlier: Record, verdict: Record, *, expired: bool = False, links_asked: bool = True) -> Record:
    """Return the record that a new verdict leaves.

    A pass of a lower level clears no failure. Unless it is longer, it replaces no pass of the same devices and stack
    that has not `expired`. A device that computed wrong results is on record whatever the level.
    """
    if earlier.besides_fabric and verdict.outcome == "passed":
        record = after(_without_fabric_failure(earlier), verdict, expired=expired)
        if _has_tested_enough(verdict, links_asked=links_asked):
            return record
        return replace(record, outcome="failed", reason=earlier.reason, besides_fabric="passed")
    kept = replace(earlier, run=verdict.run, running=False)
    if earlier.outcome == "failed" and not burn_in_levels.covers(verdict.level, earlier.level):
        if verdict.outcome == "passed" or verdict.besides_fabric:
            return kept
        corrupting = tuple(sorted({*earlier.corrupting, *verdict.corrupting}))
        training = verdict.training if verdict.corrupting or verdict.training == Training.DIFFERS else earlier.training
        return replace(kept, training=training, corrupting=corrupting, besides_fabric="")
    if earlier.outcome == verdict.outcome == "passed" and earlier.identity == verdict.identity:
        strength = [(burn_in_levels.LEVELS.index(record.level), record.seconds) for record in (earlier, verdict)]
        is_stronger = strength[0] > strength[1] and earlier.seconds >= verdict.seconds
        counting = kept if is_stronger and not expired else verdict
        fabric = _best_extent(earlier, verdict)
        return replace(counting, fabric=fabric, serials=verdict.serials, corrupting=verdict.corrupting)
    return verdict


def after_fabric_alone(earlier: Record, verdict: Record, *, links_asked: bool) -> Record:
    """Return the record that a test of the fabric alone leaves. It says nothing new about the devices.

    Its failure suspends a pass, and its pass ends a failure of the fabric, if it tested links where those were asked.
    """
    kept = replace(earlier, run=verdict.run, running=False)
    if earlier.outcome == "failed" and not earlier.besides_fabric:
        return kept
    if verdict.outcome == "failed":
        suspended, level = earlier.besides_fabric or earlier.outcome, earlier.level or burn_in_levels.LEVELS[0]
        return replace(kept, outcome="failed", level=level, reason=verdict.reason, besides_fabric=suspended)
    if earlier.besides_fabric:
        if verdict.fabric == UNTESTED or not _has_tested_enough(verdict, links_asked=links_asked):
            return kept
        kept = _without_fabric_failure(kept)
    is_current = kept.outcome == "passed" and kept.identity == verdict.identity
    return replace(kept, fabric=_best_extent(kept, verdict)) if is_current else kept
