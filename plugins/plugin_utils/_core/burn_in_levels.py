"""The three levels of burn-in, and how long each loads a node."""

from __future__ import annotations

from .settings import Settings
from .variables import burn_in

LEVELS = burn_in.LEVELS
_SECONDS = {"quick": 120, "standard": 35 * 60, "soak": 72 * 3600}


def asked(settings: Settings) -> tuple[str, int]:
    """Return the level that the inventory asks for, and the seconds of sustained load."""
    level = settings.burn_in_level or LEVELS[0]
    return level, settings.burn_in_duration or _SECONDS[level]


def is_fabric_alone(settings: Settings) -> bool:
    """Tell whether the inventory asks for the fabric's tests with no load on the nodes."""
    return "load" in settings.burn_in_skip


def covers(level: str, other: str) -> bool:
    return LEVELS.index(level) >= LEVELS.index(other)


def spell(seconds: float) -> str:
    """Spell a duration, such as 45s, 2m or 71h59m."""
    hours, rest = divmod(int(seconds), 3600)
    parts = [f"{count}{unit}" for count, unit in zip((hours, *divmod(rest, 60)), "hms", strict=True) if count]
    return "".join(parts) or "0s"
