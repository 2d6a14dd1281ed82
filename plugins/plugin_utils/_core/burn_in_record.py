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

    @property
    def stored(self) -> dict[str, object]:
        """The stored form. A record that lacks `fabric` and `serials` is written back as it was."""
        optional = {"fabric": self.fabric, "serials": list(map(list, self.serials))}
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


def after(earlier: Record, verdict: Record) -> Record:
    """Return the record that a new verdict leaves.

    A pass of a lower level neither clears a failure nor replaces a pass of the same devices and stack.
    """
    kept = replace(earlier, run=verdict.run, running=False)
    if earlier.outcome == "failed" and not burn_in_levels.covers(verdict.level, earlier.level):
        return kept
    if earlier.outcome == verdict.outcome == "passed" and earlier.identity == verdict.identity:
        strength = [(burn_in_levels.LEVELS.index(record.level), record.seconds) for record in (earlier, verdict)]
        fabric = max(earlier.fabric, verdict.fabric, key=("", *EXTENTS).index)
        return replace(kept if strength[0] > strength[1] else verdict, fabric=fabric, serials=verdict.serials)
    return verdict
