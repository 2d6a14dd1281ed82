"""What a step can do: call its node, reach the cluster, and show progress."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from ...module_utils._errors import Refusal
from ...module_utils._system.job import Status
from ...module_utils._system.secrets import scrub
from .._components import registry
from .._components.amd import host
from .._core.clock import Clock
from .._core.model import Diff
from .._core.plans import NODE_MODULE
from .._core.settings import Settings
from .._kube import node, pods
from .._kube.api import Api
from .._kube.gate import Edit
from .._kube.lease import Lease, LeaseLost
from .store import Entry, Run, Work

Call = tuple[str, dict[str, Any]]
Result = dict[str, Any]  # of a task
_HEARTBEAT = 30
_RECONNECT = 90
_SSH_FAILED = 255
_ENDED_FROM_OUTSIDE = {128 + each: each.name for each in (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)}


class Unreachable(Refusal):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The node is unreachable: {cause.strip()}", "SSH to answer", "Run again once it does")


class Hung(Unreachable):
    """The node is connected, and does not answer."""

    def __init__(self, found: str) -> None:
        remedy = "Look in its kernel log or on its console for a blocked task, reboot it, and run again"
        Refusal.__init__(self, f"The node hangs. {found}", "it to answer", remedy)


class Ansible(Protocol):
    """The action plugin's side."""

    @property
    def check_mode(self) -> bool: ...
    @property
    def is_local(self) -> bool: ...
    @property
    def clock(self) -> Clock: ...
    def connect(self, settings: Settings, patience: float = 0) -> Api:
        """Log in to the cluster. `patience` is how many seconds of downtime a request waits out."""

    def module(self, name: str, args: dict[str, Any], *, check: bool = False) -> dict[str, Any]: ...
    def upload(self, source: Path, destination: str) -> None:
        """Copy a file of the controller to the node, as root's."""

    def reboot(self, timeout: int) -> dict[str, Any]: ...
    def say(self, text: str) -> None: ...


def call(ansible: Ansible, calls: Sequence[Call], module: str = NODE_MODULE, **options: Any) -> list[Any]:
    operations = [{"name": name, "args": args} for name, args in calls]
    result = ansible.module(module, {"operations": operations, **options})
    if result.get("refusal"):
        raise (LeaseLost if result["lock_lost"] else Refusal)(*result["refusal"])
    require_success(result)
    answers: list[Any] = result["answers"]
    return answers


def require_contact(result: dict[str, Any]) -> None:
    """Ansible reports a module that is cut off as that module's failure, though it says nothing about the stack."""
    if not (result.get("failed") and "module_stdout" in result):
        return
    status = result.get("rc", 0)
    if status == _SSH_FAILED or status < 0:
        raise Unreachable(str(result.get("module_stderr") or "the connection was lost"))
    if name := _ENDED_FROM_OUTSIDE.get(status):
        raise Unreachable(f"its task got {name}, as in a shutdown or when memory runs out")


def require_success(result: dict[str, Any]) -> None:
    if result.get("hung"):
        raise Hung(result["hung"])
    if result.get("failed"):
        said = (scrub(str(result.get(key) or "")).strip()[-1500:] for key in ("msg", "module_stderr", "module_stdout"))
        detail = " ".join(filter(None, said)) or "it gave no reason"
        raise Refusal(f"A task failed on the node: {detail}", "it to succeed", "Fix the cause and run again")


def observation_call(settings: Settings) -> Call:
    groups = host.wanted_groups(settings)
    return "observe", {
        "sysctls": list(settings.kernel_sysctls),
        "groups": list(groups),
        "gids": [gid for gid in groups.values() if gid is not None],
        "users": settings.device_access_members,
        "containerd_path": settings.container_runtime_config_path,
        "vendors": {
            provider.vendor: arguments
            for provider in registry.ALL
            if (arguments := provider.observation_arguments(settings))
        },
    }


def proxy_options(settings: Settings) -> dict[str, Any]:
    return {"proxy": settings.accel_proxy, "no_proxy": settings.accel_no_proxy}


def as_diffs(diffs: Sequence[Diff]) -> list[dict[str, str]]:
    return [{"before_header": d.title, "after_header": d.title, "before": d.before, "after": d.after} for d in diffs]


def would_change(work: Work) -> Result:
    return {"changed": True, "diff": as_diffs([change.diff for change in work.planned.changes if change.diff])}


class Session:
    """One host's work in one step."""

    def __init__(self, ansible: Ansible, run: Run, entry: Entry, work: Work) -> None:
        self.ansible = ansible
        self.clock = ansible.clock
        self.run = run
        self.entry = entry
        self.work = work
        self.settings = work.settings
        self.changed = False
        self.diffs: list[Diff] = []
        self._phase = self._detail = ""

    @cached_property
    def api(self) -> Api:
        rebooting_api = self.work.plan is not None and self.work.plan.control_plane
        return self.ansible.connect(self.settings, self.settings.accel_verify_timeout if rebooting_api else 60)

    @property
    def result(self) -> Result:
        return {"changed": self.changed, "diff": as_diffs(self.diffs)}

    def fence(self) -> None:
        """Stop unless this run still holds the cluster."""
        if self.run.locked and self.run.cluster:
            Lease(self.api, self.run.cluster.accel_namespace, self.run.holder).keep()

    def call(self, *calls: Call, **options: Any) -> Any:
        """Run operations under the node's lock, and give the last one's answer."""
        if not self.ansible.check_mode:
            options |= {"holder": asdict(self.run.holder), "replaces": self.work.replaces}
            self.work.locked = True
        return call(self.ansible, calls, **options)[-1]

    def observe(self, *first: Call) -> None:
        options = {"wary": self.work.observed["boot_id"]} if "hung" in self.work.observed else {}
        self.work.observed = self.call(*first, observation_call(self.settings), **options)
        self.work.observed_at = self.clock.time()

    def read_cluster(self) -> None:
        if self.work.node:
            self.work.node = node.read(self.api, self.work.node.name)
            self.work.pods = pods.live(self.api, self.work.node.name)

    def edit_node(self, *edits: Edit) -> None:
        if self.work.node:
            self.fence()
            self.work.node = node.update(self.api, self.work.node.name, *edits)

    def follow(self, status: Status) -> Status:
        """Wait for the node's job. It does not need the connection, so a lost one is taken up again."""
        contact = self.clock.monotonic()
        while status["running"]:
            self.report(status["step"])
            try:
                status, contact = self.call(("wait_for_job", {})), self.clock.monotonic()
            except Unreachable as loss:
                patience = min(_RECONNECT, self.settings.accel_reboot_timeout)
                if isinstance(loss, Hung) or self.clock.monotonic() - contact > patience:
                    raise
                self.clock.sleep(3)
        return status

    def did(self, what: str, diff: Diff | None = None) -> None:
        """`what` is a role or a step, for the closing table."""
        self.changed = True
        self.entry.done.append(what)
        self.diffs += [diff] if diff else []

    def report(self, detail: str) -> None:
        self._detail = detail

    def _say(self) -> None:
        elapsed = int(self.clock.time() - self.work.started)
        wave = f"wave {self.work.wave}/{len(self.run.waves)}  " if self.work.wave else ""
        detail = f": {self._detail}" if self._detail else ""
        self.ansible.say(f"[{wave}{self.entry.host}  {elapsed // 60}:{elapsed % 60:02}] {self._phase}{detail}")

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Show progress and keep the cluster's lock for as long as the block takes."""
        self._phase, self._detail = name, ""
        self._say()

        def beat() -> None:
            self._say()
            with contextlib.suppress(Refusal):  # the step's own next fence reports it
                self.fence()

        with self.clock.repeating(beat, _HEARTBEAT):
            yield
