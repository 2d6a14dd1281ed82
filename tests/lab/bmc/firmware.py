"""The firmware inventory: what runs, and beside it what is staged, kept as a spare or remembered."""

from __future__ import annotations

from collections.abc import Iterator

from .identity import Identity
from .shape import Part, Shape
from .wire import ROOT, Document, find, resource

INVENTORY = f"{ROOT}/UpdateService/FirmwareInventory"


class Firmware:
    def __init__(self, shape: Shape, identity: Identity) -> None:
        self._shape = shape
        self._identity = identity
        self._versions = {part.id: part.version for part in shape.firmware}
        self._previous = {self.part("bios").id: "1.0.0"}
        self._staged: dict[str, str] = {}

    def part(self, name: str) -> Part:
        """Return the part with an id, or the first with a role."""
        for part in self._shape.firmware:
            if name in (part.id, part.role):
                return part
        raise KeyError(f"the shape {self._shape.name} has no firmware {name}")

    def version(self, name: str) -> str | None:
        return self._versions[self.part(name).id]

    def set(self, name: str, version: str) -> None:
        part = self.part(name).id
        if (old := self._versions[part]) and old != version:
            self._previous[part] = old
        self._versions[part] = version

    def stage(self, name: str, version: str) -> None:
        """Write a version, which runs from the next boot on."""
        self._staged[self.part(name).id] = version

    def note_boot(self) -> None:
        while self._staged:
            self.set(*self._staged.popitem())

    def get(self, path: str) -> Document | None:
        if not path.startswith(INVENTORY):
            return None
        listed = self._dell_members() if self._shape.name == "dell" else self._members()
        members = {name: self._document(name, part, version) for name, part, version in listed}
        return find(path, INVENTORY, "SoftwareInventory", members)

    def _members(self) -> Iterator[tuple[str, Part, str | None]]:
        """Yield each part. That Lenovo's and Supermicro's extra members show a staged version is assumed."""
        for part in self._shape.firmware:
            twin = part.id.removesuffix("-Pending").removeprefix("Staging_")
            staged = self._staged.get(twin) if twin != part.id else None
            yield part.id, part, staged or self._versions[part.id]

    def _dell_members(self) -> Iterator[tuple[str, Part, str | None]]:
        """Yield each part as Installed, some again as Current, and its last version as Previous."""
        twice = {part.id: self._versions[part.id] for part in self._shape.firmware if part.role in ("bios", "nic")}
        for prefix, versions in (("Current", twice), ("Installed", self._versions), ("Previous", self._previous)):
            for name, version in versions.items():
                component, _, device = name.partition("__")
                yield f"{prefix}-{component}-{version}__{device}", self.part(name), version

    def _document(self, name: str, part: Part, version: str | None) -> Document:
        document = resource(f"{INVENTORY}/{name}", "SoftwareInventory", Version=version, Updateable=True)
        document["Name"] = self._identity.fill(part.name)
        return document | ({"Status": {"State": part.state, "Health": "OK"}} if part.state else {})
