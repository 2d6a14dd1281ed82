"""Maintenance windows: the hours in which a wave may start."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ...module_utils._errors import Refusal

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MINUTES_A_DAY = 24 * 60
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d|24:00"
_FORM = re.compile(rf"(?P<days>[A-Za-z, -]*?) *(?P<start>{_TIME}) *- *(?P<end>{_TIME})(?: +(?P<zone>[\w/+-]+))?")
_EXAMPLES = "a window such as `02:00-04:00` or `Mon-Fri 22:00-05:00 Europe/Berlin`"
_SEARCHED_DAYS = 15  # two of each weekday, since a change of the clocks can skip a window


@dataclass(frozen=True)
class Window:
    """Some hours on some days of the week. One that passes midnight belongs to the day on which it starts."""

    days: frozenset[int]  # Monday is 0
    start: int  # minutes after midnight
    length: int  # minutes
    zone: tzinfo

    def contains(self, moment: float) -> bool:
        local = datetime.fromtimestamp(moment, self.zone)
        since_start = local.hour * 60 + local.minute - self.start
        day = local.weekday() if since_start >= 0 else (local.weekday() - 1) % 7
        return day in self.days and since_start % _MINUTES_A_DAY < self.length


def _day(name: str, typed: str) -> int:
    word = typed.strip().lower()
    for number, day in enumerate(_DAYS):
        if len(word) >= 3 and day.startswith(word):
            return number
    raise Refusal(f"{name} names the day {typed.strip()!r}", "days such as Mon-Fri or Sat,Sun", "Correct it")


def _days(name: str, typed: str) -> frozenset[int]:
    """Return the days of a list of days and ranges. An empty list stands for every day."""
    found: set[int] = set()
    for part in (typed or "Mon-Sun").split(","):
        first_word, _, last_word = part.partition("-")
        first, last = _day(name, first_word), _day(name, last_word or first_word)
        found.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return frozenset(found)


def _minutes(time: str) -> int:
    hours, minutes = time.split(":")
    return int(hours) * 60 + int(minutes)


def _zone(name: str, typed: str | None) -> tzinfo:
    if typed is None or typed.upper() == "UTC":
        return timezone.utc
    try:
        return ZoneInfo(typed)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        found = f"{name} names the time zone {typed!r}, which the controller does not know"
        raise Refusal(found, "one such as Europe/Berlin", "Correct it, or install tzdata") from None


def _parse_one(name: str, typed: object) -> Window:
    text = " ".join(str(typed).replace("\N{EN DASH}", "-").split())
    if not (match := _FORM.fullmatch(text)):
        raise Refusal(f"{name} holds {typed!r}", _EXAMPLES, "Correct it, and give several windows as a list")
    start, end = _minutes(match["start"]), _minutes(match["end"])
    if start in (end, _MINUTES_A_DAY):
        raise Refusal(f"{name} holds {text!r}, which has no length", "", "Write 00:00-24:00 for a whole day")
    length = end - start if end > start else end + _MINUTES_A_DAY - start
    return Window(_days(name, match["days"]), start, length, _zone(name, match["zone"]))


def parse(name: str, value: object) -> tuple[Window, ...]:
    """Return the windows that the variable `name` gives, as one text or a list of them."""
    return tuple(_parse_one(name, each) for each in (value if isinstance(value, list) else [value]))


def next_opening(schedules: Collection[Sequence[Window]], now: float) -> float | None:
    """Return the first moment from `now` on at which each schedule has a window open, or None if there is none."""
    minute = now - now % 60
    for moment in range(int(minute), int(minute) + _SEARCHED_DAYS * _MINUTES_A_DAY * 60, 60):
        if all(any(window.contains(moment) for window in schedule) for schedule in schedules):
            return max(now, moment)
    return None
