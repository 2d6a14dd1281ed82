"""The schedulers that the collection knows."""

from __future__ import annotations

from .base import Scheduler
from .kubernetes.scheduler import Kubernetes
from .standalone import Standalone


def create() -> list[Scheduler]:
    """Return a new one of each. A host belongs to the first that claims it, and the last claims every host."""
    return [Kubernetes(), Standalone()]
