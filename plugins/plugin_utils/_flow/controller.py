"""The ansible-playbook process that a step belongs to. Each step runs in a fork of it."""

from __future__ import annotations

import contextlib
import getpass
import multiprocessing
import os
import socket
from collections.abc import Iterator

from .._core.clock import Clock
from .._core.holder import Holder, this_machine
from . import store


def _pid() -> int:
    """Return the controller's process id as it was at the fork. If it has died since, the worker has another parent."""
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def holder() -> Holder:
    """Return the identity under which this run takes locks."""
    identity = store.directory().name.removeprefix("ansible-local-")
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
