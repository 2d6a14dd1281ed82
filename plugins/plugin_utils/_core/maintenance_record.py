"""The record that a node is out for maintenance. It is in the node's journal, and its scheduler may keep a copy.

Either copy is enough, since a repair can replace the disk, and an operator can delete the Node.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from ...module_utils._errors import Refusal
from ...module_utils._state import shape

FORMAT = 1
_SHAPE = {"host": str, "by": str, "at": str, "reason": str}


@dataclass(frozen=True)
class Maintenance:
    host: str  # its inventory name, by which a run knows it while it is switched off
    by: str
    at: str  # ISO 8601, UTC
    reason: str = ""

    def __str__(self) -> str:
        why = f": {self.reason}" if self.reason else ""
        return f"Out for maintenance since {self.at}, by {self.by}{why}"

    @property
    def stored(self) -> dict[str, object]:
        return {"format": FORMAT, **asdict(self)}


def parse(stored: object, where: str) -> Maintenance | None:
    """Read a record from JSON or its text. Return None where there is none, and refuse a damaged or newer one."""
    if not stored:
        return None
    try:
        fields = json.loads(stored) if isinstance(stored, str) else stored
    except ValueError:
        fields = None
    if isinstance(fields, dict) and fields.get("format") == FORMAT and not shape.flaw(fields, _SHAPE):
        return Maintenance(**{name: fields[name] for name in _SHAPE})
    raise Refusal(
        f"The maintenance record in {where} cannot be read",
        f"JSON of format {FORMAT}",
        "Use the release that wrote it, or remove the record if it was edited by hand",
    )
