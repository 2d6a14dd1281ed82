"""The host's identity, and the other values that differ between two servers of one model."""

from __future__ import annotations

import hashlib
from typing import Any
from uuid import UUID


class Identity:
    def __init__(self, uuid: str, serial: str) -> None:
        self._seed = f"{uuid} {serial}"
        self._uuid = UUID(uuid)
        mac = f"02{self.digest('mac')[:10]}".upper()
        self._fields = {
            "serial": serial,
            "board_serial": f"B{self.digest('board')[:12]}".upper(),
            "chassis_serial": f"C{self.digest('chassis')[:12]}".upper(),
            "bmc_uuid": str(UUID(self.digest("bmc")[:32])),
            "board_uuid": str(UUID(self.digest("gpu board")[:32])),
            "bare_mac": mac,
            "mac": bytes.fromhex(mac).hex(":").upper(),
            "hash": self.digest("password").upper(),
            "salt": self.digest("salt")[:32].upper(),
        }
        self.swapped = False

    @property
    def swapped(self) -> bool:
        """Whether the UUID's first three fields are shown in the other byte order, as on older Supermicro boards."""
        return self._fields["uuid"] != str(self._uuid)

    @swapped.setter
    def swapped(self, value: bool) -> None:
        shown = str(UUID(bytes=self._uuid.bytes_le) if value else self._uuid)
        self._fields |= {"uuid": shown, "UUID": shown.upper()}

    def digest(self, purpose: str) -> str:
        """Return 64 hexadecimal digits that depend only on the host and the purpose."""
        return hashlib.sha256(f"{self._seed} {purpose}".encode()).hexdigest()

    def fill(self, template: Any, **more: str) -> Any:
        """Replace `{serial}`, `{uuid}`, `{UUID}` and the like in a text, or in the keys and values of a dictionary."""
        if isinstance(template, dict):
            return {self.fill(key, **more): self.fill(value, **more) for key, value in template.items()}
        return template.format(**self._fields, **more) if isinstance(template, str) else template
