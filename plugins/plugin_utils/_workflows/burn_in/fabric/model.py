"""What is measured, and between whom."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import Enum

NO_TCP = re.compile(r"Couldn't (connect to \S+:\d|listen to port)")  # which says nothing of the RDMA link


class Reach(Enum):
    LOOPBACK = "loopback"
    PAIR = "pair"
    ALL = "all"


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


@dataclass(eq=False)
class Lane:
    """One test on one rail, among the hosts that can be each other's partners there."""

    test: str
    reach: Reach
    rail: str
    devices: dict[str, str]  # by host
    limit: float
    unit: str
    group: str = ""  # lanes of one test, reach and group are like hardware
    gap: float = 0  # the share by which a value may be below the group's median
    samples: list[Sample] = field(default_factory=list)

    @property
    def higher_is_better(self) -> bool:
        return self.unit != "us"

    @property
    def check(self) -> str:
        return self.test if self.reach is Reach.PAIR else f"{self.test}_{self.reach.value}"


@dataclass(frozen=True)
class Meeting:
    """Hosts that have each other to themselves for a round. In a loopback test the client is the server."""

    server: str
    clients: tuple[str, ...]
    lanes: tuple[Lane, ...]


Round = list[Meeting]
