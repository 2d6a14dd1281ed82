"""What a step can do for one host: call its node, reach its scheduler, and show progress."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TypeVar

from ...module_utils._errors import Refusal
from ...module_utils._system.activity import Activity
from ...module_utils._system.job import JobStatus
from .._components import registry
from .._core.clock import Clock
from .._core.errors import Hung, LockLost, Unreachable
from .._core.model import Diff
from .._core.operations import Answer, NodeOperation, Observe, Query, ReadActivity
from .._core.plans import IDLE_BURN_IN
from .._schedulers.base import Scheduler
from . import calls
from .calls import Ansible, Power
from .state import HostState, Run, Verdict

Status = TypeVar("Status", bound=JobStatus)
HEARTBEAT = 30  # seconds between progress lines, and between renewals of the lock
_RECONNECT = 90  # seconds for which a job's node may be out of reach


def progress_line(run: Run, host: HostState, clock: Clock, text: str) -> str:
    """Put the host's wave, its name and the time that it has been at work before a text."""
    minutes, seconds = divmod(int(clock.time() - host.started), 60)
    wave = f"wave {host.wave}/{len(run.waves)}  " if host.wave else ""
    return f"[{wave}{host.name}  {minutes}:{seconds:02}] {text}"


class Session:
    """One host's work in one step."""

    def __init__(
        self, ansible: Ansible, run: Run, host: HostState, *, scheduler: Scheduler, clock: Clock, power: Power
    ) -> None:
        self.ansible = ansible
        self.run = run
        self.host = host
        self.scheduler = scheduler
        self.clock = clock
        self.power = power
        self.settings = host.settings
        self.changed = False
        self.diffs: list[Diff] = []
        self._phase = ""
        self._detail = ""

    def require_lock(self) -> None:
        """Raise LockLost unless this run still holds the locks that it took, and renew them."""
        for scheduler in self.run.schedulers:
            scheduler.require_lock()

    @property
    def gate_reason(self) -> str:
        """What a gated node shows while this run works on it."""
        if self.host.policy.takes_only_idle(self.settings):
            return f"{IDLE_BURN_IN}, by {self.run.holder.name}"
        return f"Being changed and verified by {self.run.holder.name}"

    def _under_the_nodes_lock(self) -> dict[str, object]:
        """Return the options with which a call takes the node's lock. Check mode takes none."""
        if self.ansible.check_mode:
            return {}
        self.host.locked = True
        return {"holder": asdict(self.run.holder), "replaces": self.host.dead_lock_holder}

    def call(self, *operations: NodeOperation) -> None:
        """Run operations on the node, in one call under its lock."""
        calls.run(self.ansible, operations, **self._under_the_nodes_lock())

    def ask(self, query: Query[Answer], after: Sequence[NodeOperation] = (), **options: object) -> Answer:
        """Return the node's answer to a query, which runs under its lock and `after` other operations."""
        return calls.ask(self.ansible, query, after, **options, **self._under_the_nodes_lock())

    def observe(self, after: Sequence[NodeOperation] = ()) -> None:
        """Read the node's state again, in the same call as the operations that come before."""
        earlier = self.host.observed
        # Where a device has hung, the node waits only briefly for devices until its next boot.
        options = {"wary": earlier["boot_id"]} if "hung" in earlier else {}
        observed = self.ask(Observe(registry.observation_arguments(self.settings)), after, **options)
        if observed is None:
            raise Refusal("The node's system is no longer supported", "the one that was planned for", "Run again")
        self.host.observed = observed
        self.host.observed_at = self.clock.time()

    def activity(self) -> Activity:
        """Ask the host what runs on it."""
        return self.ask(ReadActivity())

    def follow(self, status: Status, again: Query[Status], *, patience: float = math.inf) -> Status:
        """Ask `again` until a unit of the node has ended, or for `patience` seconds, and return its last status.

        The unit needs no connection, so a lost one is taken up again.
        """
        contact, timeout = self.clock.monotonic(), self.settings.accel_reboot_timeout
        deadline = contact + patience
        # An OS upgrade replaces Python and sshd, so for a while no module may run.
        replaces_python = "os_readiness" in self.host.observed or "os_progress" in self.host.observed
        outlasted, timeout = (Refusal, timeout) if replaces_python else (Unreachable, min(_RECONNECT, timeout))
        while status["running"] and contact < deadline:
            self.report(status["step"])
            try:
                status = self.ask(again)
                contact = self.clock.monotonic()
            except outlasted as loss:
                if isinstance(loss, Hung | LockLost) or self.clock.monotonic() - contact > timeout:
                    raise
                self.clock.sleep(3)
        return status

    def did(self, what: str, diff: Diff | None = None) -> None:
        """Record that a role or a step has changed something, for the task's result and the closing table."""
        self.changed = True
        self.host.result.done.append(what)
        if diff:
            self.diffs.append(diff)

    def lost(self, workloads: Sequence[str]) -> None:
        """Record the workloads that a drain has evicted."""
        self.did("drain")
        self.host.result.evicted += workloads

    def end(self, verdict: Verdict, reason: object = "") -> None:
        """Give the host its verdict, so that the remaining steps skip it."""
        self.host.result.end(verdict, reason)

    def report(self, detail: str) -> None:
        """Set what the next progress line says of the present phase. An empty text leaves the last one."""
        self._detail = detail or self._detail

    def say(self, text: str) -> None:
        """Print a progress line."""
        self.ansible.say(progress_line(self.run, self.host, self.clock, text))

    def _show_progress(self) -> None:
        self.say(f"{self._phase}: {self._detail}" if self._detail else self._phase)

    @contextlib.contextmanager
    def phase(self, name: str, detail: str = "") -> Iterator[None]:
        """Show progress and keep the run's locks for as long as the block takes. `detail` holds until a `report`."""
        self._phase, self._detail = name, detail
        self._show_progress()

        def beat() -> None:
            self._show_progress()
            with contextlib.suppress(Refusal):  # the step's own next `require_lock` reports it
                self.require_lock()

        with self.clock.repeating(beat, HEARTBEAT):
            yield
