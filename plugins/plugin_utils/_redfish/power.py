"""Switching a system off and on. ForceOff and then On is the one cycle that every vendor offers."""

from __future__ import annotations

import contextlib

from ...module_utils._errors import Refusal
from .._core.clock import wait_until
from .client import Client, Document, NoAnswer, link, part, text
from .system import RESET

_SHUTDOWN_TIMEOUT = 300
_SWITCH_TIMEOUT = 120
_ON_ATTEMPTS = 10
_ANSWER_TIMEOUT = 30  # for a request that may have come to nothing
_STAYS_OFF = 10  # seconds, in which the devices lose their power


def is_off(system: Document) -> bool:
    return text(system, "PowerState") == "Off"


def _reset(client: Client, system: Document, kind: str) -> None:
    client.post(text(part(system, "Actions", RESET), "target"), {"ResetType": kind})


def _await_state(client: Client, system: Document, wanted: str, timeout: float) -> str:
    """Wait for a state of the power, and return the last one. It is empty if the BMC no longer answers."""

    def read() -> str:
        try:
            return text(client.get(link(system)), "PowerState")
        except Refusal:
            return ""

    return wait_until(client.clock, read, lambda state: state == wanted, timeout, pause=2)


def _shut_down(client: Client, system: Document) -> bool:
    """Ask the operating system to shut down, and wait for that. Tell whether the BMC may have taken the request."""
    try:
        _reset(client, system, "GracefulShutdown")
    except Refusal as refusal:
        return isinstance(refusal, NoAnswer)
    _await_state(client, system, "Off", _SHUTDOWN_TIMEOUT)
    return True


def switch_off(client: Client, system: Document, *, gracefully: bool) -> None:
    """Take the power away. After any Refusal but NoAnswer, it is certainly on, and no request is left to end that."""
    is_asked = gracefully and _shut_down(client, system)
    if is_asked and _await_state(client, system, "Off", 0) == "Off":
        return
    try:
        _reset(client, system, "ForceOff")
    except Refusal as refusal:  # only its answer may be lost, and Dell and HPE refuse a reset to the present state
        state = _await_state(client, system, "Off", _ANSWER_TIMEOUT)
        if state == "On" and not is_asked:
            raise
        cause = f"does not show that the power has gone off ({refusal.found})"
    else:
        state, cause = (
            _await_state(client, system, "Off", _SWITCH_TIMEOUT),
            "accepts ForceOff, and does not show it done",
        )
    if state != "Off":
        raise client.no_answer(cause)


def switch_on(client: Client, system: Document) -> None:
    """Give a system that is off its power back. A BMC can accept that and do nothing, so it is asked until it has."""
    client.clock.sleep(_STAYS_OFF)
    for _ in range(_ON_ATTEMPTS):
        with contextlib.suppress(Refusal):  # an earlier request may be taking effect
            _reset(client, system, "On")
        if _await_state(client, system, "On", _ANSWER_TIMEOUT) == "On":
            return
    raise client.no_answer("does not switch the power back on")
