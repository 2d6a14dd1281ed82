"""What burn-in asks of a vendor's sensors and counters."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, TypedDict

from .._system.commands import Output

TIMEOUT = 30


class Reading(TypedDict, total=False):
    temperature: float
    critical: float
    events: int  # a mask of the reasons for lower clocks


@dataclass
class Sensors:
    """The sensors of a node without accelerators. A vendor overrides what it has.

    `names` are the `sensor` of each device in the specification. One without a temperature stops the load.
    """

    run: Callable[..., Output]

    def inspect(self) -> dict[str, object]:
        """Return what the controller needs in order to name the devices to the vendor's load tool."""
        return {}

    def sample(self, names: list[str]) -> dict[str, Reading]:
        """Read the sensors that answer, by name."""
        return {}

    def counter_files(self, function: Path) -> dict[str, str]:
        """Return the text of the driver's own error counters for one PCI function, by name."""
        return {}

    def counter_reports(self, names: list[str]) -> list[str]:
        """Return what the vendor's tool says of the error counters."""
        return []
