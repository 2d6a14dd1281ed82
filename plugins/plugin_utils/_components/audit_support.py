"""What the audit asks of a vendor, beyond `Vendor`. Every method is a pure function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils._observation import Observation
from .._core.catalogue.rows import Colour
from .._core.settings import Settings


@dataclass(frozen=True)
class Rating:
    colour: Colour
    reason: str
    source: str = ""


@dataclass(frozen=True)
class Firmware:
    """Devices of one `kind` are siblings. The version is None where the device does not tell."""

    device: str
    kind: str
    part: str
    version: str | None


class AuditSupport:
    runtime = ""  # its key in audit_images

    def stack(self, observed: Observation) -> dict[str, str]:
        """Keys of the stack that its provider tells only once it manages them."""
        return {}

    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        """Of the installed stack. None where there is none to rate."""
        return None

    def serves(self, settings: Settings, observed: Observation, version: str) -> Rating:
        """Whether the node's driver can run an image that has this version of the runtime."""
        raise NotImplementedError

    def firmware(self, observed: Observation) -> list[Firmware]:
        return []

    def stale(self, observed: Observation) -> list[str]:
        """How what runs differs from what is installed, where the modules do not show it."""
        return []

    def foreign_modules(self, observed: Observation) -> list[str]:
        """Modules that an operator's container may have loaded, in place of those on disk."""
        return []

    def mismatches(self, settings: Settings, observed: Observation) -> list[str]:
        """Installed parts that do not belong together."""
        return []

    def handlers(self, observed: Observation) -> list[str]:
        """The containerd handlers that its installed software is useless without, whoever installed it."""
        return []

    def declarations(self, settings: Settings, observed: Observation) -> list[list[dict[str, Any]]]:
        """For each component, the variables that may describe it. The first that the planner accepts is proposed."""
        return []
