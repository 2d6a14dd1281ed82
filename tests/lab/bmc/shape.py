"""The ways in which vendors' services differ. A text may hold the fields that `Identity.fill` replaces."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from .wire import ROOT, Document

PartRole = Literal["bios", "bmc", "gpu", "nic", "other"]


@dataclass(frozen=True)
class Member:
    """A member of Systems, Managers or Chassis."""

    name: str  # as in Systems/1
    properties: Document = field(default_factory=dict)
    logs_of: str | None = None  # the member whose LogServices it links; by default its own, if it has logs

    @property
    def path(self) -> str:
        return f"{ROOT}/{self.name}"


@dataclass(frozen=True)
class LogShape:
    owner: str
    id: str
    # What is written to it: the tests' entries about the server or a GPU, or an entry for each login or boot.
    role: Literal["events", "gpu", "logins", "boots", "none"] = "none"
    history: tuple[tuple[str | None, str], ...] = ()  # severities and messages; each boot repeats those of "boots"
    kind: str | None = None  # LogEntryType
    entry_type: str = "Event"
    capacity: int = 1024
    state: Literal["readable", "no entries link", "broken"] = "readable"
    order: Literal["oldest first", "newest first", "ids as text"] = "oldest first"
    ids: Literal["counted", "by position", "by boot"] = "counted"
    omits: tuple[str, ...] = ()
    adds: Document = field(default_factory=dict)
    counts_repeats: bool = False  # a repeated message changes its old entry and adds none
    clock_error: float = 0


@dataclass(frozen=True)
class Part:
    """A member of the firmware inventory."""

    id: str
    name: str
    version: str | None
    role: PartRole = "other"
    state: str | None = "Enabled"


@dataclass(frozen=True)
class BiosShape:
    path: str
    pending_path: str
    pending_holds: Literal["changes", "changes or no Attributes", "everything"]
    attributes: dict[str, Any]  # `{bios}` is the BIOS's version
    example: tuple[str, Any]  # a setting and a value that it does not have, for tests that take any shape
    needs_if_match: bool = False


@dataclass(frozen=True)
class ResetShape:
    types: tuple[str, ...]
    listed: Literal["inline", "action info", "both"]
    accepted: int  # the status of a reset that is accepted
    needless: int | None = None  # the status of one that the power state rules out; None if it is accepted too
    shows_transitions: bool = False


@dataclass(frozen=True)
class Shape:
    name: str
    root: Document
    members: tuple[Member, ...]  # the first system, manager and chassis are the host's, and link each other
    reset: ResetShape
    bios: BiosShape
    firmware: tuple[Part, ...]
    logs: tuple[LogShape, ...]
    update_service: Document
    session_timeout: int
    lockout: tuple[int, int] | None = None  # after so many wrong passwords, for so many seconds
    page_size: int | None = None
    zone: str = "+00:00"

    def members_of(self, collection: str) -> list[Member]:
        return [member for member in self.members if member.name.startswith(f"{collection}/")]

    @property
    def system(self) -> str:
        """The path of the host's system."""
        return self.members_of("Systems")[0].path
