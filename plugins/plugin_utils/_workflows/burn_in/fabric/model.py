"""What is measured, and between whom."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from ...._core.model import Fault
from ...._core.text import counted
from ...._tools._report import UNREADABLE

NO_TCP = re.compile(r"Couldn't (connect to \S+:\d|listen to port)")  # which says nothing of the RDMA link
_QUOTED_LINES = 8
_KILLED = "137"
TIMED_OUT = "no answer in time"


class Reach(Enum):
    """Who takes part in a test: a port with itself, two nodes, or all."""

    LOOPBACK = "loopback"
    PAIR = "pair"
    ALL = "all"


def spell_size(count: int) -> str:
    """Spell the size of a message exactly, such as `2 bytes` or `1 MiB`."""
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count and count % 2**power == 0:
            return f"{count >> power} {unit}"
    return counted(count, "byte")


def _shortened(text: str) -> str:
    lines = [" ".join(line.split())[:200] for line in text.splitlines() if line.strip(" -*#\t")]
    return "\n".join(lines if len(lines) <= _QUOTED_LINES else [lines[0], "...", *lines[2 - _QUOTED_LINES :]])


@dataclass(frozen=True)
class Sample:
    """One run of one test. It has a value or a problem."""

    client: str
    server: str
    round: int
    value: float | None = None
    problem: str = ""
    evidence: str = ""
    unreadable: bool = False  # the problem is not one that the tool reported
    sweep: tuple[tuple[int, float], ...] = ()  # each message size with its figure

    def filled(self, value: float | None, faults: Sequence[Fault], output: str, quoted: Mapping[str, str]) -> Sample:
        """Return it with a run's outcome. A value counts only if nothing is wrong and `output` ends with `exit 0`."""
        evidence = "\n".join(f"{title}:\n{_shortened(text)}" for title, text in quoted.items() if text)
        reported = [fault.message for fault in faults if fault.check != UNREADABLE]
        status = next(iter(re.findall(r"^exit (\d+)\s*\Z", output, re.MULTILINE)), None)
        if reported or status == _KILLED:
            problem = f"'{reported[0][:120]}'" if reported else TIMED_OUT
            return replace(self, problem=problem, evidence=evidence, unreadable=bool(NO_TCP.search(problem)))
        if faults or value is None or status != "0":
            problem = f"exit status {status}" if status not in (None, "0") else "no complete result"
            return replace(self, problem=problem, evidence=evidence, unreadable=True)
        return replace(self, value=value, evidence=evidence)


@dataclass(eq=False)
class RailTest:
    """One test on one rail, among the hosts that can be each other's partners there."""

    test: str
    reach: Reach
    rail: str
    devices: dict[str, str]  # by host
    limit: float
    unit: str
    group: str = ""  # those of one test, reach and group are like hardware
    gap: float = 0  # the share by which a value may be below the group's median
    samples: list[Sample] = field(default_factory=list)
    options: tuple[str, ...] = ()  # perftest's further ones
    rate_gbps: float = 0  # of its ports

    @property
    def higher_is_better(self) -> bool:
        return self.unit != "us"

    @property
    def check(self) -> str:
        return self.test if self.reach is Reach.PAIR else f"{self.test}_{self.reach.value}"


@dataclass(frozen=True)
class PairTest:
    """Hosts that have each other to themselves for a round. In a loopback test the client is the server."""

    server: str
    clients: tuple[str, ...]
    rail_tests: tuple[RailTest, ...]


Round = list[PairTest]
