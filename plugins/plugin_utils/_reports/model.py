"""What burn-in and the audit report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import Any, TypeVar, cast


class Status(Enum):
    PASS = "pass"
    WARN = "warn"  # worth reading, and no reason to keep the node out
    FAIL = "fail"
    UNKNOWN = "could not check"  # never a pass

    @property
    def good(self) -> bool:
        return self in (Status.PASS, Status.WARN)


class _Compact:
    """A record of which a large fleet has a million. It has slots, and shares equal values once it is unpickled.

    Each host's results are stored apart, so each host would otherwise bring its own copy of every name and limit.
    """

    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (type(self), *(getattr(self, name) for name in self.__slots__))


@lru_cache(maxsize=2**14, typed=True)
def _shared(value: object) -> object:
    """Return the value, or an equal one that was seen lately."""
    return value


def with_shared_texts(facts: Mapping[str, str]) -> dict[str, str]:
    """Return a copy that shares its names and texts with equal ones, such as those of other hosts' devices."""
    return {
        cast(str, _shared(name)): cast(str, _shared(text)) if type(text) is str else text
        for name, text in facts.items()
    }


def _unpickled(kind: type[_Compact], *values: object) -> _Compact:
    """Return a record with shared texts and numbers. Zeros are left alone, since 0.0 equals -0.0."""
    return kind(*[_shared(value) if value and type(value) in (str, float) else value for value in values])


@dataclass(frozen=True, slots=True)
class Result(_Compact):
    """One check of one node or device. Its text may come from the node."""

    host: str
    check: str
    status: Status
    summary: str = ""
    device: str = ""
    next_step: str = ""
    evidence: str = ""  # the tool's own words, shortened
    value: float | None = None
    unit: str = ""
    limit: float | None = None
    higher_is_better: bool = True
    group: str = ""  # the like hardware that the value is compared with
    attempts: tuple[float | None, ...] = ()  # every sample, where one was retried
    limit_name: str = ""  # if the limit is no plain floor or ceiling
    identity: str = ""  # of the device and its server, as a vendor asks for it; not for a pass


@dataclass(frozen=True, slots=True)
class Link(_Compact):
    """One measurement between two ports."""

    check: str
    rail: str
    host: str
    device: str
    peer: str
    peer_device: str
    round: int
    status: Status
    value: float | None = None
    unit: str = ""
    limit: float | None = None


@dataclass(frozen=True, slots=True)
class Subject:
    """A host of the report. One that could not be reached has only its name."""

    host: str
    node: str = ""
    hardware: str = ""
    stack: dict[str, str] = field(default_factory=dict)
    serials: tuple[str, ...] = ()
    server: str = ""  # its model
    server_serial: str = ""
    devices: tuple[dict[str, str], ...] = ()  # each with its `address`, and what is known of it by name


Record = TypeVar("Record", Subject, Result, Link)


def by_name(record: Subject | Result | Link) -> dict[str, Any]:
    """Return a record's fields by name, in their order."""
    return {name: getattr(record, name) for name in record.__slots__}


@dataclass(frozen=True)
class Report:
    """All that one burn-in or audit found."""

    kind: str  # burn-in or audit
    created: str  # ISO 8601, UTC
    subjects: tuple[Subject, ...]
    results: tuple[Result, ...]
    links: tuple[Link, ...] = ()
    parameters: dict[str, str] = field(default_factory=dict)  # such as the level
    methods: dict[str, str] = field(default_factory=dict)  # by check: where and with which command it measured
