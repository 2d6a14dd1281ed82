"""What the steps of one run tell each other, kept in Ansible's private temporary directory on the controller.

Text from nodes never passes through a variable, so it is never templated, and no step scans hostvars. The files hold
the inventory's secrets and outlive a killed run, so they are encrypted.
"""

from __future__ import annotations

import hashlib
import os
import pickle
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from ansible import constants

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._packages.model import Transaction
from .._components.base import ClusterTask
from .._core import redaction
from .._core.plans import Situation, Target
from .._core.settings import Settings
from .._kube.lease import Holder
from .._kube.node import Node
from .._kube.pods import Pod
from .._plan import node as planner
from .._plan.budgets import Policy
from . import sealing


class Verdict(Enum):
    UNCHANGED = "ok"
    SKIPPED = "skipped"
    WOULD_CHANGE = "would change"
    CONFIGURED = "configured"
    HOST_VERIFIED = "host verified, not released"
    VERIFIED = "verified"
    REFUSED = "REFUSED"
    UNREACHABLE = "UNREACHABLE"
    NOT_STARTED = "NOT STARTED"
    INTERRUPTED = "INTERRUPTED"
    ROLLED_BACK = "ROLLED BACK"
    FAILED = "FAILED"

    @property
    def good(self) -> bool:
        return self in _GOOD


# A verdict that is not listed here fails its host and stops a roll-out.
_GOOD = (
    Verdict.UNCHANGED,
    Verdict.SKIPPED,
    Verdict.WOULD_CHANGE,
    Verdict.CONFIGURED,
    Verdict.HOST_VERIFIED,
    Verdict.VERIFIED,
)


@dataclass
class Entry:
    """One host's line in the run. It has no verdict while there is work left."""

    host: str
    verdict: Verdict | None = None
    reason: str = ""
    work: Work | None = None
    done: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def end(self, verdict: Verdict, reason: object = "") -> None:
        self.verdict, self.reason = verdict, str(reason)


@dataclass
class Work:
    """All that is known about a host that has been observed."""

    settings: Settings
    mode: str
    scope: frozenset[str]
    observed: Observation
    is_controller: bool
    observed_at: float = 0
    kernels_on_offer: list[str] = field(default_factory=list)
    packages_on_offer: dict[str, str] = field(default_factory=dict)
    node: Node | None = None
    pods: list[Pod] = field(default_factory=list)
    target: Target | None = None
    transaction: Transaction | None = None
    plan: planner.Plan | None = None
    locked: bool = False
    replaces: str | None = None  # the dead holder of the node's lock
    budgets: tuple[str, ...] = ()
    wave: int = 0
    started: float = 0
    begun: bool = False  # this run has written to the journal
    just_booted: bool = False  # in this run, or in the one that it resumes
    failure: str | None = None  # judged, and waiting for the rescue

    def situation(self) -> Situation:
        updates = self.settings.accel_os_updates if self.mode == "upgrade" else "none"
        target = self.target or Target(self.observed["kernel"])
        return Situation(self.settings, self.scope, self.observed, target, updates, self.transaction)

    def circumstances(self) -> planner.Circumstances:
        return planner.Circumstances(self.mode, self.node, self.pods, self.is_controller, self.observed_at)

    def replan(self) -> planner.Plan:
        self.plan = planner.plan(self.situation(), self.circumstances())
        return self.plan

    @property
    def planned(self) -> planner.Plan:
        return self.plan or self.replan()


@dataclass
class Run:
    holder: Holder
    hosts: list[str]
    cluster: Settings | None = None  # of any host that has joined
    locked: bool = False
    cluster_tasks: dict[str, list[ClusterTask]] = field(default_factory=dict)  # that are due, by pool
    policy: Policy | None = None
    waves: tuple[tuple[str, ...], ...] = ()
    opened: int = 0
    stopped: str | None = None


def directory() -> Path:
    return Path(vars(constants)["DEFAULT_LOCAL_TMP"])


def _path(name: str) -> Path:
    return directory() / f"accel-nodes-{hashlib.sha256(name.encode()).hexdigest()[:24]}"


def get(name: str) -> Any:
    return pickle.loads(sealing.unseal(_path(name).read_bytes())) if _path(name).exists() else None


def put(name: str, item: object) -> None:
    path = _path(name)
    scratch = path.with_suffix(f".{os.getpid()}")
    scratch.touch(0o600)
    scratch.write_bytes(sealing.seal(pickle.dumps(item)))
    scratch.replace(path)


def save(item: Entry | Run) -> None:
    put(f"host {item.host}" if isinstance(item, Entry) else "run", item)


def entry(host: str) -> Entry:
    found: Entry = get(f"host {host}") or Entry(host, Verdict.UNREACHABLE, "It was never observed.")
    if found.work:
        redaction.learn(found.work.settings)
    return found


def run() -> Run | None:
    found: Run | None = get("run")
    return found


def current_run() -> Run:
    found = run()
    if found is None:
        raise Refusal(
            "This step ran before the plan", "the playbook to run from its start", "Do not use --start-at-task"
        )
    return found
