"""The run that holds a lock."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...module_utils._state import shape
from ...module_utils._state.lock import SHAPE
from ...module_utils._system.commands import boot_id, read_value
from .errors import LockLost

FORMAT = 1


def this_machine() -> str:
    """Name the space in which process ids mean the same."""
    namespace = os.readlink("/proc/self/ns/pid") if Path("/proc/self/ns/pid").exists() else ""
    return f"{socket.gethostname()} {boot_id()} {namespace}"


@dataclass(frozen=True)
class Holder:
    id: str
    name: str
    machine: str = ""
    pid: int = 0

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> Holder:
        return cls(stored["id"], stored["name"], stored["machine"], stored["pid"])

    @classmethod
    def of_record(cls, identity: str, record: Mapping[str, Any]) -> Holder:
        """Return the holder that a record describes. Of a damaged or newer one, only the identity is known."""
        if record.get("format") == FORMAT and record.get("id") == identity and not shape.flaw(record, SHAPE):
            return cls.parse(record)
        return cls(identity, f"the run {identity}, whose record this release cannot read")

    def record(self, **more: object) -> str:
        return json.dumps({"format": FORMAT, **asdict(self), **more})

    @property
    def dead(self) -> bool:
        """Whether it has ended. Only of a run on this machine can that be known."""
        if self.machine != this_machine():
            return False
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            return False
        return read_value(f"/proc/{self.pid}/stat").rpartition(") ")[2].startswith("Z")

    def refusal(self, what: str) -> LockLost:
        refusal = LockLost(
            f"{what} is locked by {self.name}",
            "",
            f"Wait for it. If that run is dead, set accel_lock_takeover={self.id}",
        )
        refusal.holder_id = self.id
        return refusal
