"""The record that a run waits for a node's boot, and may cut its power. With it, a later run can finish that.

Only the scheduler keeps it, since the node cannot be asked while it hangs or is off.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from ...module_utils._state import shape

FORMAT = 1
_SHAPE = {"host": str, "uuid": str, "serial": str, "boot_ids": [str], "since": (int, float), "cycling": bool}


@dataclass(frozen=True)
class AwaitedBoot:
    host: str  # its inventory name
    uuid: str
    serial: str
    boot_ids: list[str]  # that it is known to have had; under any other it has come back, and the record is void
    since: float  # on the controller's clock
    cycling: bool = False  # the run may have switched it off

    @property
    def stored(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, sort_keys=True)


def parse(stored: str) -> AwaitedBoot | None:
    """Read a record. One that is absent, damaged or newer gives None, so that no power is switched on its word."""
    try:
        fields = json.loads(stored)
    except ValueError:
        return None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT or shape.flaw(fields, _SHAPE):
        return None
    return AwaitedBoot(**{name: fields[name] for name in _SHAPE})
