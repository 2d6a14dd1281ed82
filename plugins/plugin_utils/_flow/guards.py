"""What a step runs inside."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
from collections.abc import Iterator

from ...module_utils._errors import Refusal, described
from .._core.clock import Clock


def controller_pid() -> int:
    """As it was at the fork. A worker whose controller has died since has another parent."""
    parent = multiprocessing.parent_process()
    return (parent.pid if parent else None) or os.getpid()


@contextlib.contextmanager
def dying_with_the_controller(clock: Clock) -> Iterator[None]:
    """A worker outlives a killed ansible-playbook, and would go on changing its node beside the next run."""
    controller = controller_pid()

    def check() -> None:
        if controller not in (os.getppid(), os.getpid()):
            os._exit(1)

    check()
    with clock.repeating(check, 0.2):
        yield


@contextlib.contextmanager
def anything_is_a_refusal() -> Iterator[None]:
    """Before the waves, a host needs a verdict whatever goes wrong, or it would be scheduled without a plan."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(described(error), "the host to be inspected", "Mend the cause, or report it") from error
