"""What a step can ask of Ansible, and calling a node's operations through it."""

from __future__ import annotations

import signal
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypedDict, cast

from ...module_utils._errors import Refusal
from ...module_utils._system.secrets import scrub
from .._core.clock import Clock
from .._core.errors import Hung, LockLost, Unreachable
from .._core.operations import Answer, NodeOperation, Query
from .._redfish.client import Access, Transport
from .._schedulers.base import Scheduler

TaskResult = dict[str, object]  # what a step returns to Ansible
_SSH_FAILED = 255
_ENDED_FROM_OUTSIDE = {128 + each: each.name for each in (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)}


class ModuleResult(TypedDict, total=False):
    """The keys that steps read of what a module or a built-in action returns."""

    failed: bool
    msg: str
    rc: int
    module_stdout: str
    module_stderr: str
    rebooted: bool
    # Of the collection's own modules
    answers: list[object]
    refusal: list[str]
    lock_lost: bool
    hung: str
    texts: dict[str, str]


class Power(Protocol):
    """A way to restart a host."""

    def reboot(self, timeout: int) -> ModuleResult:
        """Restart the host, and wait up to `timeout` seconds for it to answer again."""


class Ansible(Power, Protocol):
    """The action plugin of the task that a step runs in. A step has no other way to the time or to any machine."""

    @property
    def check_mode(self) -> bool: ...

    @property
    def is_local(self) -> bool:
        """Whether the task's host is reached without a connection."""

    @property
    def clock(self) -> Clock: ...

    @property
    def batch(self) -> list[str]:
        """The hosts that the task runs for."""

    def read_variables(self) -> Mapping[str, object]: ...

    def schedulers(self) -> list[Scheduler]:
        """Return a new one of each scheduler, in the order in which they are asked to claim a host."""

    def module(self, name: str, args: Mapping[str, object], *, check: bool = False) -> ModuleResult:
        """Run a module on the task's host. `check` asks for check mode even in a real run."""

    def upload(self, source: Path, destination: str) -> None:
        """Copy a file of the controller to the node, as root's."""

    def reach_bmc(self, access: Access) -> Transport: ...

    def say(self, text: str) -> None: ...


class Play(Ansible, Protocol):
    """What the steps of the whole run also ask of the play and of the controller."""

    def other_batches(self) -> tuple[list[str], list[str]]:
        """Return the hosts that come before and after the task's own, if the play has a `serial`."""

    def ends_for(self, failures: int) -> bool:
        """Tell whether Ansible ends the play when so many of the task's hosts fail."""

    def read_variable(self, name: str) -> object:
        """Return one variable of the task's host, or None if it is unset or cannot be evaluated."""

    def task_file(self, path: str) -> str:
        """Return where a hook's file is. Refuse one that is missing, or that Ansible cannot load."""

    def output_file(self, path: str) -> Path:
        """Return where to write a file that a variable names."""

    def repeat_beyond_the_task(self, action: Callable[[], bool], seconds: float) -> None:
        """Run `action` at that interval in the background, until it returns False or ansible-playbook ends."""


def require_contact(result: ModuleResult) -> None:
    """Raise Unreachable for a module that was cut off. Ansible reports that as the module's own failure."""
    if not (result.get("failed") and "module_stdout" in result):
        return
    status = result.get("rc", 0)
    if status == _SSH_FAILED or status < 0:
        raise Unreachable(str(result.get("module_stderr") or "the connection was lost"))
    if name := _ENDED_FROM_OUTSIDE.get(status):
        raise Unreachable(f"its task got {name}, as in a shutdown or when memory runs out")


def require_success(result: ModuleResult) -> None:
    """Raise a refusal with the end of what a failed module said."""
    if result.get("hung"):
        raise Hung(result["hung"])
    if result.get("failed"):
        said = (scrub(str(result.get(key) or "")).strip()[-1500:] for key in ("msg", "module_stderr", "module_stdout"))
        detail = " ".join(filter(None, said)) or "it gave no reason"
        raise Refusal(f"A task failed on the node: {detail}", "", "Fix the cause and run again")


def run(ansible: Ansible, operations: Sequence[NodeOperation], **options: object) -> list[object]:
    """Run operations of one module in one call, and return their answers. This takes no lock."""
    result = ansible.module(operations[0].module, {"operations": [each.serialise() for each in operations], **options})
    if result.get("refusal"):
        error = LockLost if result["lock_lost"] else Refusal
        raise error(*result["refusal"])
    require_success(result)
    return result["answers"]


def ask(ansible: Ansible, query: Query[Answer], after: Sequence[NodeOperation] = (), **options: object) -> Answer:
    """Return the answer to a query, which runs in the same call as the operations that it comes `after`."""
    return cast(Answer, run(ansible, [*after, query], **options)[-1])
