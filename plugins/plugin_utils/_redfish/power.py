"""Switching a system off and on. ForceOff and then On is the one cycle that every vendor offers."""

from __future__ import annotations

import contextlib

from ...module_utils._errors import Refusal
from .._core.clock import wait_until
from .client import Client, Document, link, part, text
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
    """Ask the operating system to shut down, and tell whether it has."""
    try:
        _reset(client, system, "GracefulShutdown")
    except Refusal:
        return False
    return _await_state(client, system, "Off", _SHUTDOWN_TIMEOUT) == "Off"


def switch_off(client: Client, system: Document, *, gracefully: bool) -> None:
    """Take the power away. After any Refusal but NoAnswer, it is certainly still on."""
    if gracefully and _shut_down(client, system):
        return
    failure, timeout = Refusal(f"The BMC at {client.url} accepts ForceOff, and does nothing", "", ""), _SWITCH_TIMEOUT
    try:
        _reset(client, system, "ForceOff")
    except Refusal as refusal:  # only its answer may be lost, and Dell and HPE refuse a reset to the present state
        failure, timeout = refusal, _ANSWER_TIMEOUT
    state = _await_state(client, system, "Off", timeout)
    if state != "Off":
        raise failure if state == "On" else client.no_answer("does not show whether the power has gone off")


def switch_on(client: Client, system: Document) -> None:
    """Give a system that is off its power back. A BMC can accept that and do nothing, so it is asked until it has."""
    client.clock.sleep(_STAYS_OFF)
    for _ in range(_ON_ATTEMPTS):
        with contextlib.suppress(Refusal):  # an earlier request may be taking effect
            _reset(client, system, "On")
        if _await_state(client, system, "On", _ANSWER_TIMEOUT) == "On":
            return
    raise client.no_answer("does not switch the power back on")
