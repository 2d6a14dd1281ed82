"""What the controller and the burn-in's runner tell each other, in files that outlive both."""

from __future__ import annotations

from typing import Any, TypedDict

from .._state.journal import STATE

FORMAT = 1
UNIT = "accel-nodes-burn-in.service"
HOME = STATE / "burn-in"
ENDED = "ended"  # a file that appears in a round's directory however its runner ends
CUT = "\n[the middle of the output was left out]\n"


class LoadInspection(TypedDict):
    """What it takes to plan a node's load."""

    programs: dict[str, str | None]  # the path of each
    free_mib: int
    vendor: dict[str, object]  # from the vendor's sensors, for the same vendor's code on the controller


class Device(TypedDict):
    """An accelerator, or one partition of it."""

    name: str
    address: str
    index: int  # among those that the vendor's runtime lists
    handle: str  # what the vendor's load tool calls it
    sensor: str
    model: str
    pci_id: str
    whole: bool  # no partition and no virtual function


class _Additions(TypedDict, total=False):
    """Keys that the tasks of an earlier release lack."""

    tests: list[str]  # that the tool has to report on, for each device


class Task(_Additions):
    """One script that the runner runs."""

    id: str
    check: str
    tool: str  # empty for a check of the user's
    devices: list[str]
    near: str  # the PCI address whose NUMA node it runs on
    script: str
    files: dict[str, str]
    seconds: int  # that it has to last
    timeout: int
    image: str
    figure: str  # the check that its measurements belong to


class _SpecAdditions(TypedDict, total=False):
    """Keys that the Spec of an earlier release lacks."""

    files: dict[str, str]  # that several tasks share


class Spec(_SpecAdditions):
    """All that one burn-in of a node is to do."""

    format: int
    run: str
    boot_id: str
    identity: str
    level: str
    seconds: int
    vendor: str
    devices: list[Device]
    max_temperature: int | None
    pod_patience: int
    steps: list[list[Task]]  # the tasks of one step run at once
    retries: list[list[Task]]  # shorter tasks, with the ids of those that they repeat
    own_checks: list[dict[str, Any]]
    skipped: list[str]


class Ending(TypedDict):
    """How a task ended."""

    rc: int | None  # None for a task that was ended
    seconds: float
    why: str
    cpus: int  # that it was bound to; 0 if it was not


class Watched(TypedDict):
    """What the sensors showed of one device."""

    peak: float | None
    limit: float
    events: int | None
    link: dict[str, float | None]  # as it was for most of the load; links idle at its start and end
    bridges: list[str]


class Stop(TypedDict):
    """Why the runner ended the load early."""

    check: str
    device: str
    why: str


class RoundStatus(TypedDict):
    """How far a round has come. The runner keeps it up to date."""

    finished: bool
    step: str
    elapsed: float
    stop: Stop | None
    endings: dict[str, Ending]
    devices: dict[str, Watched]
    kernel_log: list[str]
    kernel_log_error: str


class Counters(TypedDict):
    """Error counters, mostly as raw text, which the controller reads."""

    files: dict[str, dict[str, str]]  # by PCI address and by name
    reports: list[str]  # of the vendor's tool
    ports: dict[str, dict[str, int]]


class Round(TypedDict):
    """One start of the runner. The second holds the retries."""

    steps: list[list[Task]]
    status: RoundStatus | None
    outputs: dict[str, str]
    counters: list[Counters]  # before and after


class LoadProgress(TypedDict):
    """All that a burn-in has left on the node so far."""

    active: bool
    boot_id: str
    spec: Spec | None  # None where there is no run
    rounds: list[Round]
