"""Calls of the burn-in's own module, under the same lock as the flow's."""

from __future__ import annotations

from typing import Any

from ..._flow.session import Session


def call(session: Session, operation: str, **arguments: Any) -> Any:
    return session.call((operation, arguments), module="accel.nodes._burn_in")
