"""The controller's time. Steps are given a clock, and neither read the time nor sleep by themselves."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator


class Clock:
    def time(self) -> float:
        """Return the seconds since the epoch, which another machine may count differently."""
        return time.time()

    def monotonic(self) -> float:
        """Return seconds that only ever grow, for deadlines."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    @contextlib.contextmanager
    def repeating(self, action: Callable[[], None], seconds: float) -> Iterator[None]:
        """Run `action` at that interval, in the background, for as long as the block takes."""
        stop = threading.Event()

        def loop() -> None:
            while not stop.wait(seconds):
                action()

        threading.Thread(target=loop, daemon=True).start()
        try:
            yield
        finally:
            stop.set()


SYSTEM = Clock()
