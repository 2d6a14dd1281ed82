"""The BIOS's attributes, and the changes that wait for a boot."""

from __future__ import annotations

from typing import Any

from .firmware import Firmware
from .identity import Identity
from .shape import Shape
from .wire import Document, Refused, link, resource


class Bios:
    def __init__(self, shape: Shape, identity: Identity, firmware: Firmware) -> None:
        self.changed: dict[str, Any] = {}
        self.pending: dict[str, Any] = {}
        self._shape = shape.bios
        self._identity = identity
        self._firmware = firmware

    @property
    def attributes(self) -> dict[str, Any]:
        return {
            **self._identity.fill(self._shape.attributes, bios=self._firmware.version("bios") or ""),
            **self.changed,
        }

    def apply_pending(self) -> None:
        self.changed |= self.pending
        self.pending = {}

    def is_pending_object(self, path: str) -> bool:
        return _names(path, self._shape.pending_path)

    def patch(self, request: Document, *, has_if_match: bool) -> None:
        if self._shape.needs_if_match and not has_if_match:
            raise Refused(428, "Base.1.12.PreconditionRequired", "The request has no If-Match.")
        changes = request.get("Attributes")
        if not isinstance(changes, dict):
            raise Refused(400, "Base.1.12.PropertyMissing", "The request has no Attributes.")
        if unknown := changes.keys() - self.attributes.keys():
            raise Refused(400, "Base.1.12.PropertyUnknown", f"There is no attribute {min(unknown)}.")
        self.pending |= changes

    def get(self, path: str) -> Document | None:
        if _names(path, self._shape.path):
            settings = {"SettingsObject": link(self._shape.pending_path)}
            return resource(self._shape.path, "Bios", Attributes=self.attributes) | {"@Redfish.Settings": settings}
        if not self.is_pending_object(path):
            return None
        document = resource(self._shape.pending_path, "Bios")
        if self._shape.pending_holds == "everything":
            document["Attributes"] = self.attributes | self.pending
        elif self.pending or self._shape.pending_holds == "changes":
            document["Attributes"] = dict(self.pending)
        return document


def _names(path: str, own: str) -> bool:
    """Compare paths. HPE links its BIOS in lower case, and libredfish's src/hpe.rs reads it in mixed case."""
    return (path.lower() if own.islower() else path) == own.rstrip("/")
