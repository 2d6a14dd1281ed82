"""The refusals that say nothing about a node's stack. They end a host's turn, and nothing is rolled back for them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Protocol

from ...module_utils._errors import Refusal, described


class Interruption(Refusal):
    """The work had to stop, and the next run carries it on."""


class NotDrained(Interruption):
    """The node is in use."""


class Outage(Interruption):
    """The node, its scheduler or the run's lock cannot be had."""


class LockLost(Outage):
    """Another run holds the cluster or the node."""

    holder_id = ""  # of that run, if it is known


class Unreachable(Outage):
    """SSH does not reach the node."""

    def __init__(self, cause: str, remedy: str = "Run again once SSH reaches it") -> None:
        super().__init__(f"The node is unreachable: {cause.strip()}", "", remedy)


class Hung(Unreachable):
    """The node is connected, and does not answer."""

    def __init__(self, found: str) -> None:
        remedy = "Look in its kernel log or on its console for a blocked task, reboot it, and run again"
        Refusal.__init__(self, f"The node hangs. {found}", "", remedy)


class Refusable(Protocol):
    def refuse(self, reason: object) -> None:
        """End the host as refused, unless it has a verdict already."""


@contextlib.contextmanager
def anything_is_a_refusal() -> Iterator[None]:
    """Turn any error of the block into a Refusal. A host without a verdict would be scheduled without a plan."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(described(error), "", "Fix the cause, or report it") from error


@contextlib.contextmanager
def refusing(*hosts: Refusable) -> Iterator[None]:
    """End these hosts, and no others, with whatever goes wrong in the block."""
    try:
        with anything_is_a_refusal():
            yield
    except Refusal as refusal:
        for host in hosts:
            host.refuse(refusal)
