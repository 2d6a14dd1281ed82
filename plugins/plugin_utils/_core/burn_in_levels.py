"""The three levels."""

from __future__ import annotations

from .settings import Settings
from .variables import burn_in

LEVELS = burn_in.LEVELS
MODE = "burn-in"  # of the flow, under burn_in.yml
_SECONDS = {"quick": 120, "standard": 35 * 60, "soak": 72 * 3600}


def asked(settings: Settings) -> tuple[str, int]:
    """The level, and the seconds of sustained load."""
    level = settings.burn_in_level or LEVELS[0]
    return level, settings.burn_in_duration or _SECONDS[level]


def covers(level: str, other: str) -> bool:
    return LEVELS.index(level) >= LEVELS.index(other)


def spell(seconds: float) -> str:
    """Such as 45s, 2m or 71h59m."""
    hours, rest = divmod(int(seconds), 3600)
    parts = [f"{count}{unit}" for count, unit in zip((hours, *divmod(rest, 60)), "hms", strict=True) if count]
    return "".join(parts) or "0s"
