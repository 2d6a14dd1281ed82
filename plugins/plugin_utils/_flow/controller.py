"""The ansible-playbook process that a step belongs to. Each step runs in a fork of it."""

from __future__ import annotations

import contextlib
import getpass
import multiprocessing
import os
import socket
from collections.abc import Callable, Iterator

from .._core.clock import Clock, wait_until
from .._core.holder import Holder, this_machine
from . import store


def _pid() -> int:
    """Return the controller's process id as it was at the fork. If it has died since, the worker has another parent."""
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def _id() -> str:
    return store.directory().name.removeprefix("ansible-local-")


def ids_of_tasks() -> str:
    """Return how the id starts of each run that lies within one task of this ansible-playbook."""
    return f"{_id()}-"


def holder() -> Holder:
    """Return the identity under which this run takes locks."""
    identity = ids_of_tasks() + store.compartment() if store.compartment() else _id()
    name = f"{getpass.getuser()}@{socket.gethostname()} (pid {_pid()}, run {identity})"
    return Holder(identity, name, this_machine(), _pid())


@contextlib.contextmanager
def dying_with_it(clock: Clock) -> Iterator[None]:
    """End this worker if the controller is killed during the block. It would go on beside the next run otherwise."""
    controller = _pid()

    def check() -> None:
        if controller not in (os.getppid(), os.getpid()):
            os._exit(1)

    check()
    with clock.repeating(check, 0.2):
        yield


def _detach() -> None:
    """Let go of the worker's terminal, pipes and sockets, on which Ansible and its caller would wait."""
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        os.dup2(nothing, descriptor)  # a closed one's number would be reused under the object that still has it


def repeat_while_it_lives(clock: Clock, action: Callable[[], bool], seconds: float) -> None:
    """Run `action` at that interval in a process of its own, until it returns False or the controller ends."""
    controller = holder()
    if os.fork():
        return
    try:
        _detach()
        while not wait_until(clock, lambda: controller.dead, bool, seconds, pause=0.5) and action():
            pass
    finally:
        os._exit(0)
