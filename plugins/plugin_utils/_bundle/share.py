"""The part of a bundle that concerns one host."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._bundle import access
from ...module_utils._bundle.access import Access
from ...module_utils._bundle.images import Image
from ...module_utils._errors import Refusal
from .._core.model import Platform
from .served import Bundle


@dataclass
class Share:
    access: Access
    images: dict[str, Image]  # for its architecture
    files: list[str]  # the paths of the installers

    @classmethod
    def of(cls, bundle: Bundle, host: str, system: Platform) -> Share:
        """Return a host's share. One that came after the description gets that of the first kind with its system."""
        kinds = [kind for kind in bundle.manifest["kinds"] if kind["system"] == str(system)]
        if not kinds:
            have = ", ".join(dict.fromkeys(kind["system"] for kind in bundle.manifest["kinds"]))
            raise Refusal(f"The bundle is for {have}", f"one for {system}", access.REBUILD)
        kind = next((each for each in kinds if host in each["hosts"]), kinds[0])
        return cls(
            Access(url=bundle.url, own=kind["repositories"], vendors=bundle.manifest["vendors"]),
            bundle.images(system.architecture),
            [path for path in bundle.manifest["files"] if path.startswith("files/")],
        )
