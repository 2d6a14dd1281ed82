"""What the controller can ask of a node in an upgrade to another OS release."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._packages.model import Transaction
from ...module_utils._packages.release import Release, ReleaseRequest
from ...module_utils._state.journal import OsUpgrade, Snapshot
from .operations import Job, NodeOperation, Query


@dataclass(frozen=True)
class ListReleaseOffers(Query[dict[str, str]]):
    name = "release_offers"
    request: ReleaseRequest


@dataclass(frozen=True)
class SolveRelease(Query[Transaction]):
    name = "release_prepare"
    request: ReleaseRequest
    download: bool


@dataclass(frozen=True)
class BeginOsUpgrade(NodeOperation):
    """Record the upgrade, and take its snapshots. With them, a node that loses contact returns after `timeout`."""

    name = "os_begin"
    directories = ("/etc", "/boot")
    record: OsUpgrade
    sizes: Mapping[str, int]  # the bytes for each volume's snapshot
    timeout: int


@dataclass(frozen=True)
class SwitchRepositories(NodeOperation):
    name = "release_switch"
    release: Release


@dataclass(frozen=True)
class RunUpgradeCommand(Job):
    name = "os_run_command"
    needs_package_lock = True
    installs_software = True
    command: str


class RequireSameInterfaces(NodeOperation):
    name = "require_same_interfaces"


@dataclass(frozen=True)
class ArriveInRelease(NodeOperation):
    name = "os_arrive"
    before: Snapshot


class StopReturnTimer(NodeOperation):
    name = "stop_return_timer"


@dataclass(frozen=True)
class ReturnToSnapshots(NodeOperation):
    name = "os_return"
    directories = ("/boot",)
    reason: str


@dataclass(frozen=True)
class EndOsUpgrade(NodeOperation):
    name = "os_end"
    returned: bool
    failed: bool  # so that the next run does not try again unasked
