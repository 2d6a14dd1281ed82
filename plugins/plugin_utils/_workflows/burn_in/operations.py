"""What the controller can ask of burn-in's own module on a node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._burn_in.evidence import Evidence
from ....module_utils._burn_in.specification import LoadInspection, LoadProgress, Spec, Task
from ..._core.operations import Answer, Query


class _BurnInQuery(Query[Answer]):
    module = "accel.nodes._burn_in"


@dataclass(frozen=True)
class Inspect(_BurnInQuery[LoadInspection]):
    """Find the devices, the free memory, and the path of each program."""

    name = "look"
    vendor: str
    programs: Sequence[str]
    paths: Sequence[str]


@dataclass(frozen=True)
class ListNotPackaged(_BurnInQuery[list[str]]):
    """Name the programs that none of these downloaded packages holds."""

    name = "not_packaged"
    programs: Sequence[str]
    packages: Sequence[Sequence[str]]  # each a name and a version


@dataclass(frozen=True)
class Rehearse(_BurnInQuery[str]):
    """Run a script that changes nothing, and answer with its last words if it fails."""

    name = "rehearse"
    script: str


@dataclass(frozen=True)
class UndoWithTheStack(_BurnInQuery[None]):
    """Have a rollback of the last change remove these packages too."""

    name = "undo_with_the_stack"
    packages: Sequence[str]


@dataclass(frozen=True)
class StartLoad(_BurnInQuery[None]):
    name = "start"
    spec: Spec
    record: Mapping[str, object]


@dataclass(frozen=True)
class RetryTasks(_BurnInQuery[None]):
    name = "retry"
    steps: Sequence[Sequence[Task]]


@dataclass(frozen=True)
class FollowLoad(_BurnInQuery[LoadProgress]):
    """Wait that long for the load to end, and answer with all that it has left so far."""

    name = "follow"
    seconds: int


@dataclass(frozen=True)
class GatherEvidence(_BurnInQuery[Evidence]):
    """Collect the logs of that run, if it is the node's last, and the kernel's lines about the devices."""

    name = "evidence"
    run_id: str
    addresses: Sequence[str]
    quotes: Sequence[str]  # from the results, for the node to clean
