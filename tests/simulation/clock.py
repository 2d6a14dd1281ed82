"""A controller's clock, on the simulated timeline."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import Clock

from .timeline import Timeline

_LONGEST_OVERSLEEP = 30


class _BeatGivenUpError(BaseException):
    """A background action has to wait, which its real thread does without holding up the step."""


class SimulatedClock(Clock):
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.skew = 0.0
        self.in_background = False
        self.slept = 0.0  # in the present step

    def time(self) -> float:
        return self.timeline.now + self.skew

    def monotonic(self) -> float:
        return self.timeline.now

    def sleep(self, seconds: float) -> None:
        """Sleep for longer as a wait drags on, as a busy machine may. The default time-outs then cost few polls."""
        if self.in_background:
            raise _BeatGivenUpError
        seconds = max(seconds, min(self.slept / 2, _LONGEST_OVERSLEEP))
        self.slept += seconds
        self.timeline.advance(seconds)

    @contextlib.contextmanager
    def repeating(self, action: Callable[[], None], seconds: float) -> Iterator[None]:
        if seconds < 1:  # a worker's watch on its parent; a killed controller's calls end by themselves here
            yield
            return

        def beat() -> None:
            nonlocal timer
            timer = self.timeline.after(seconds, beat)
            self.in_background = True
            try:
                with contextlib.suppress(_BeatGivenUpError):
                    action()
            finally:
                self.in_background = False

        timer = self.timeline.after(seconds, beat)
        try:
            yield
        finally:
            timer.cancel()
