"""Waiting for a verification's test pods, which share one deadline."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._core.clock import until, wait_until
from .api import Api, Object

_DELETED: Object = {"status": {"phase": "Failed", "message": "it was deleted"}}
_PAUSE = 0.5


class PodWait:
    """Ends `timeout` seconds from now. `meanwhile` is called at each look at a pod."""

    def __init__(self, api: Api, timeout: float, meanwhile: Callable[[], None] = lambda: None) -> None:
        self._api = api
        self._deadline = api.clock.monotonic() + timeout
        self._meanwhile = meanwhile
        self.limit = until(api.clock, timeout)

    @property
    def seconds_left(self) -> float:
        return self._deadline - self._api.clock.monotonic()

    def _read(self, path: str) -> Object | None:
        self._meanwhile()
        return self._api.get(path)

    def for_state(self, path: str, is_reached: Callable[[Object], bool]) -> Object:
        """Return a pod once it has reached a state, or as it is at the deadline. One that has gone has failed."""
        return wait_until(self._api.clock, lambda: self._read(path) or _DELETED, is_reached, self.seconds_left, _PAUSE)

    def for_removal(self, paths: Sequence[str]) -> None:
        """Wait until these pods have gone, or for the deadline."""
        wait_until(self._api.clock, lambda: not any(map(self._read, paths)), bool, self.seconds_left, _PAUSE)
