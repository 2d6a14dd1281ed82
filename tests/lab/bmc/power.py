"""The server's power, which follows a reset only after a delay."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from .shape import Shape
from .wire import Clock, Refused

# The states that the power goes through, each after so many delays. A restart never shows Off.
_STEPS: dict[str, tuple[tuple[int, bool], ...]] = {
    "On": ((1, True),),
    "ForceOn": ((1, True),),
    "ForceOff": ((1, False),),
    "GracefulShutdown": ((1, False),),
    "ForceRestart": ((1, False), (1, True)),
    "GracefulRestart": ((1, False), (1, True)),
    "PowerCycle": ((1, False), (2, True)),
    "Nmi": (),
}


class Server(Protocol):
    """The machine behind a BMC."""

    @property
    def is_on(self) -> bool: ...

    def power_on(self) -> None: ...

    def power_off(self) -> None: ...


@dataclass
class Switch:
    """A server that is nothing but its power."""

    is_on: bool = True
    boots: int = 0

    def power_on(self) -> None:
        self.is_on = True
        self.boots += 1

    def power_off(self) -> None:
        self.is_on = False


class Power:
    def __init__(self, shape: Shape, server: Server, clock: Clock, on_change: Callable[[bool], None]) -> None:
        self.delay = 2.0
        self.ignores_graceful = False  # as a kernel does that hangs
        self.is_stuck = False  # resets are accepted and do nothing, as in the recorded DGX's TaskService/Tasks/3
        self.resets: list[str] = []
        self._shape = shape.reset
        self._server = server
        self._clock = clock
        self._on_change = on_change
        self._due: list[tuple[float, bool]] = []

    @property
    def state(self) -> str:
        is_on = self._server.is_on
        if self._shape.shows_transitions and self._due and self._due[0][1] != is_on:
            return "PoweringOff" if is_on else "PoweringOn"
        return "On" if is_on else "Off"

    def reset(self, kind: object) -> bool:
        """Accept a reset or refuse it, and return whether the power will change.

        It is judged by the present state. So an `On` that follows a `ForceOff` too soon is needless, and the server
        then goes off and stays off.
        """
        if not isinstance(kind, str) or kind not in self._shape.types:
            raise Refused(400, "Base.1.12.ActionParameterValueNotInList", f"ResetType cannot be {kind!r}.")
        is_on = self._server.is_on
        meant = {"PushPowerButton": "GracefulShutdown" if is_on else "On"}.get(kind, kind)
        is_needless = is_on == (meant in ("On", "ForceOn"))
        if is_needless and self._shape.needless:
            dell = "IDRAC.2.7.PSU501" if is_on else "IDRAC.2.7.PSU502"
            message_id = dell if self._shape.needless == 409 else "iLO.2.15.InvalidOperationForSystemState"
            raise Refused(self._shape.needless, message_id, f"The power is {self.state.lower()}.")
        self.resets.append(kind)
        is_ignored = self.is_stuck or (self.ignores_graceful and is_on and meant.startswith("Graceful"))
        if is_ignored or not _STEPS[meant] or (is_needless and len(_STEPS[meant]) == 1):
            return False
        self._due = [(self._clock() + delays * self.delay, wanted) for delays, wanted in _STEPS[meant]]
        return True

    def tick(self) -> None:
        while self._due and self._due[0][0] <= self._clock():
            _, wanted = self._due.pop(0)
            if wanted != self._server.is_on:
                (self._server.power_on if wanted else self._server.power_off)()
                self._on_change(wanted)
