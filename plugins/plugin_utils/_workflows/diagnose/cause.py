"""One reason for which there is no device."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Cause:
    name: str
    found: str
    fix: str

    def __str__(self) -> str:
        return f"{self.name}: {self.found.rstrip('.')}.\n  Fix: {self.fix.rstrip('.')}."
